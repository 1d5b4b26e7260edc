//! Detects a table's dialect, where its rows begin and its column names, from its first lines.

use hashbrown::{HashMap, HashSet};

use super::blocks::Block;
use super::header::{is_digits, is_header, shows_header};
use super::records::Dialect;
use super::sample::{Class, Row, SAMPLE_ROWS, Sampled, informative, sample, usual_width};
use super::units::{self, UnitsRow};
use super::{Names, ReadOptions, line_error, separator};
use crate::limits::MAX_COLUMNS;
use crate::{Error, Result};

/// How a table is written.
#[derive(Clone, Debug, Default)]
pub(super) struct Layout {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// The header's cells, or none.
    pub header: Vec<String>,
    /// The line on which the rows begin.
    pub line: u64,
    pub warning: Option<String>,
    pub units: Option<UnitsRow>,
    /// The columns whose first numbers could all be a spreadsheet's serial dates of recent years.
    pub serials: Vec<usize>,
}

/// The layout, or `None` if the file has no values. `known` names are expected as columns.
pub(super) fn detect(
    head: &Block,
    is_whole: bool,
    name: &str,
    options: &ReadOptions,
    known: &Names,
) -> Result<Option<Layout>> {
    // Excel's own way to name the separator.
    let top = head.text.split(['\n', '\r']).next().unwrap_or("").trim_matches('"');
    let told = top.strip_prefix("sep=").filter(|told| told.chars().count() == 1);
    let told = told.filter(|_| options.skip_lines.is_none());
    let split = |separator: &str| sample(head, is_whole, &options.dialect(separator));
    let separator = options.separator.as_deref().or(told).unwrap_or_else(|| {
        let is_possible = |s: &str| (s == "\0" || head.text.contains(s)) && s != options.quote;
        separator::detect(|s| is_possible(s).then(|| split(s)), known)
    });
    let mut rows = split(separator);
    rows.retain(|row| told.is_none() || row.line > head.line);
    if !rows.iter().any(|row| row.is_filled(0)) {
        let error =
            Error::data(format!("{name} has no values in its first lines; pass skip_lines="));
        return if is_whole && rows.len() < SAMPLE_ROWS { Ok(None) } else { Err(error) };
    }
    let mut body =
        rows.split_off(if options.skip_lines.is_none() { table_start(&rows) } else { 0 });
    let is_half = |row: &Row| row.count(Class::Number) == row.cells.len() && row.cells.len() <= 2;
    if let Some(above) = rows.last().filter(|_| options.separator.is_none() && separator == ",")
        && (above.cells.len() == 1 && above.starts_with_one_word() && !above.is_comment())
        && body.iter().all(|row| is_half(row) && !row.cells[0].text.contains('.'))
    {
        let (word, line) = (&above.cells[0].text, above.line);
        let what = "may be a title above two columns, or the header of one with decimal commas";
        let message = format!("'{word}' {what}; pass skip_lines={line} or separator=\";\"");
        return Err(line_error(name, line, message));
    }
    let is_detected = options.skip_lines.is_none() && options.header.is_none();
    if is_detected && starts_with_groups(&body, known) {
        rows.push(body.remove(0));
    }
    let mut top = body.remove(0);
    let error = |line, message: String| line_error(name, line, message);
    if top.cells.len() > MAX_COLUMNS {
        return Err(error(top.line, format!("more than the limit of {MAX_COLUMNS} columns")));
    }
    body.retain(|row| row.is_filled(0));
    let doubt = align_header(&mut top, &body, separator).map(|what| error(top.line, what.into()));
    let has_header = options.header.map_or_else(|| is_header(&top, &body, known), Ok);
    let has_header = has_header.map_err(|why| error(top.line, why))?;
    let header = Vec::from_iter(top.cells.iter().filter(|_| has_header).map(|c| c.text.clone()));
    let names = column_names(&header, top.cells.len()).map_err(|why| error(top.line, why))?;
    // With no header and no title, lines of separators at the top are rows like any other.
    let untitled = rows.iter().all(|row| row.cells.len() > 1 && !row.is_filled(0));
    let first = rows.first().filter(|_| untitled).unwrap_or(&top);
    let line = if has_header { top.next_line } else { first.line };
    let warning = doubt.map(|doubt| doubt.to_string());
    let units = has_header.then(|| units::detect(&body, names.len())).flatten();
    let serials = (0..names.len()).filter(|&at| looks_like_serials(&body, at)).collect();
    let dialect = options.dialect(separator);
    Ok(Some(Layout { dialect, names, header, line, warning, units, serials }))
}

/// Whether the first row names groups of columns, as merged cells leave it, and the second the columns.
fn starts_with_groups(rows: &[Row], known: &Names) -> bool {
    let [groups, names, body @ ..] = rows else { return false };
    let (width, gaps) = (names.cells.len(), groups.count(Class::Missing));
    let distinct = HashSet::<_>::from_iter(names.cells.iter().map(|cell| &cell.text)).len();
    gaps >= 2
        && groups.count(Class::Word) + gaps == width
        && distinct == width
        && names.cells[1..].iter().all(|cell| cell.class == Class::Word)
        && shows_header(names, body)
        && units::detect(&rows[1..], width).is_none()
        && !groups.cells.iter().any(|cell| known.contains(&cell.text))
}

/// Whether a column starts with ten different numbers or more, all days from 1990 to 2034.
fn looks_like_serials(body: &[Row], at: usize) -> bool {
    let cells =
        body.iter().filter_map(|row| row.cells.get(at)).filter(|c| c.class != Class::Missing);
    let is_serial = |cell: &Sampled| {
        cell.text
            .replace(',', ".")
            .parse()
            .is_ok_and(|day: f64| (32_874.0..49_310.0).contains(&day))
    };
    cells.clone().all(is_serial)
        && HashSet::<_>::from_iter(cells.map(|cell| &cell.text)).len() >= 10
}

fn column_names(header: &[String], width: usize) -> Result<Vec<String>, String> {
    let (mut names, mut places) = (Vec::new(), HashMap::new());
    for at in 1..=width {
        let given = header.get(at - 1).map(|cell| cell.trim()).filter(|name| !name.is_empty());
        let name = given.map_or(format!("column_{at}"), Into::into);
        if let Some(first) = places.insert(name.clone(), at) {
            let fix = "rename one, or pass header=False if this line is data";
            return Err(format!(
                "the header has '{name}' twice, as columns {first} and {at}; {fix}"
            ));
        }
        names.push(name);
    }
    Ok(names)
}

/// Gives the first row a cell for each column, where a program writes one more or one fewer.
/// Returns a warning if that was a guess.
fn align_header(top: &mut Row, body: &[Row], separator: &str) -> Option<&'static str> {
    let (width, firsts) = (top.cells.len(), || body.iter().map(|row| &row.cells[0]));
    if !body.is_empty() && body.iter().all(|row| row.cells.len() == width + 1) {
        // R starts each row with a name, which is unique. Where cells often hold the separator, only
        // its quotes or its numbering tell that from a cell that was split by mistake.
        let unique = firsts().map(|cell| &cell.text).collect::<HashSet<_>>().len() == body.len();
        let is_name = |cell: &Sampled| match separator {
            "," => cell.quoted,
            " " => cell.quoted || is_digits(&cell.text),
            _ => true,
        };
        if !body.iter().any(|row| row.is_filled(width)) {
            top.cells.push(Sampled::default());
        } else if unique
            && body.len() > 1
            && top.count(Class::Word) == width
            && firsts().all(is_name)
        {
            top.cells.insert(0, Sampled::default());
            let guess = "the header is one name short, so the first column is read as row names; \
                         if it is another that lacks its name, add that";
            return Some(guess).filter(|_| !firsts().all(|cell| cell.quoted));
        }
    }
    // numpy writes its header as a comment.
    if top.cells[0].text == "#" && body.first().is_some_and(|row| row.cells.len() + 1 == width) {
        top.cells.drain(..usize::from(separator == " "));
    } else if let Some(name) = top.cells[0].text.strip_prefix("# ") {
        top.cells[0].text = name.into();
    }
    None
}

/// How many rows are titles and comments. A row that may be data is never skipped.
fn table_start(rows: &[Row]) -> usize {
    let width = usual_width(&informative(rows));
    let is_full = |row: &Row| row.cells.len() == width && row.is_filled(1) && !row.is_comment();
    let is_data = |row: &Row| row.count(Class::Number) > 1 && row.count(Class::Word) == 0;
    if let Some(at) = rows.iter().position(is_full)
        && shows_header(&rows[at], &rows[at + 1..])
        && !rows[..at].iter().any(is_data)
    {
        return at;
    }
    let comments_are_data = 2 * rows.iter().filter(|row| row.is_comment()).count() > rows.len()
        && rows.iter().all(|row| row.cells.len() == width);
    let starts_table = |pair: &[Row]| {
        let (row, next, cells) = (&pair[0], &pair[1], pair[0].cells.len());
        if row.is_comment() && !comments_are_data {
            let fits = cells == width || (cells == width + 1 && row.cells[0].text == "#");
            let more_follows = next.is_comment() || (width == 1 && next.is_title());
            return fits && !more_follows && (width > 1 || row.starts_with_one_word());
        }
        // One word and then gaps is more likely a row with missing values than a title.
        let may_be_row = cells == width && row.starts_with_one_word();
        row.is_filled(0) && (width == 1 || !row.is_title() || may_be_row)
    };
    rows.windows(2).position(starts_table).unwrap_or(rows.len() - 1)
}
