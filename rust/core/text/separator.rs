//! Chooses a table's separator, by the evidence of its header and of its cells' types.

use super::Names;
use super::sample::{Class, Row, Sampled, informative, usual_width};

/// The separators that are tried. Of two that fit equally well the earlier wins, as it is less
/// likely to be part of a cell. Then come runs of spaces, and NUL for a file of one column.
const MARKS: [&str; 5] = ["\t", "::", ";", "|", ","];

/// The separator that fits best. `split` gives the first rows under one, if the file can have it.
pub(super) fn detect(split: impl Fn(&str) -> Option<Vec<Row>>, known: &Names) -> &'static str {
    let tried = MARKS.into_iter().chain([" ", "\0"]);
    let splits: Vec<_> =
        tried.filter_map(|separator| Some((separator, split(separator)?))).collect();
    let has_parts = match column_of_times(&splits) {
        Some(Header::OneName) => return "\0",
        header => header.is_some(),
    };
    let mut fits: Vec<_> = splits.iter().filter_map(|(s, rows)| Fit::of(s, rows)).collect();
    // A title or a bad line may cost the right separator a row or two that a wrong one keeps.
    let most =
        fits.iter().filter(|fit| fit.separator != "\0").map(|fit| fit.regular).fold(0.0, f64::max);
    fits.retain(|fit| fit.regular >= 0.7 * most);
    let names_known = |fit: &Fit| fit.top.cells.iter().any(|cell| known.contains(&cell.text));
    // Any file is regular as one column, so that wins over a mark only under a known name.
    let has_mark = fits.iter().any(|fit| MARKS.contains(&fit.separator));
    fits.retain(|fit| fit.separator != "\0" || !(has_mark || has_parts) || names_known(fit));
    let score = |fit: &Fit| {
        // Under a wrong separator, the header has another width than the rows, or is left unsplit.
        let lines = || fits.iter().map(|other| other.top.line);
        let starts_first =
            lines().min() == Some(fit.top.line) && lines().max() > Some(fit.top.line);
        let rarer = MARKS.split(|mark| *mark == fit.separator).next().unwrap_or_default();
        let is_name = |cell: &Sampled| cell.class == Class::Word && !cell.holds(rarer);
        let header = match &fit.top.cells[..] {
            [_] => 0.5 * f64::from(fit.top.starts_with_one_word()),
            cells => 0.25 + 0.75 * f64::from(cells.iter().all(is_name)),
        };
        let is_unsplit = |row: &Row| {
            row.count(Class::Word) == row.cells.len() && row.cells.iter().any(|c| c.holds(&MARKS))
        };
        // Cells hardly ever hold tabs or double colons, and often hold spaces.
        let prior = match fit.separator {
            "\t" | "::" => 1.0,
            " " if has_mark && (is_unsplit(fit.top) || is_unsplit(fit.next)) => -1.0,
            _ => 0.0,
        };
        fit.clean + header * f64::from(starts_first) + f64::from(names_known(fit)) + prior
    };
    let best = fits.iter().rev().max_by(|a, b| score(a).total_cmp(&score(b)));
    best.map_or("\0", |fit| fit.separator)
}

/// What stands above lines that are each one date, such as `Dec 17, 2024`.
enum Header {
    /// One name, or none.
    OneName,
    /// A name for each part of the date.
    NamesOfParts,
}

/// The header, if the other lines are such dates.
fn column_of_times(splits: &[(&str, Vec<Row>)]) -> Option<Header> {
    let Some(("\0", lines)) = splits.last() else { return None };
    let body = lines.get(1..).unwrap_or_default();
    let is_gap = |line: &Row| line.count(Class::Missing) == line.cells.len();
    let names_parts = |(_, rows): &(&str, Vec<Row>)| match &rows[..] {
        [top, next, ..] if top.cells.len() > 1 && top.cells.len() == next.cells.len() => {
            !lines[0].is_one_time() && !top.cells.iter().any(|cell| cell.text == "of")
        }
        _ => false,
    };
    let has_times = lines.iter().any(Row::is_one_time)
        && body.iter().all(|line| line.is_one_time() || is_gap(line));
    has_times.then(|| {
        if splits.iter().any(names_parts) { Header::NamesOfParts } else { Header::OneName }
    })
}

/// How well a separator splits the first rows.
struct Fit<'a> {
    separator: &'static str,
    /// The share of rows that have the usual width.
    regular: f64,
    /// The first such row that another follows, and that other.
    top: &'a Row,
    next: &'a Row,
    /// The share of cells that are values, less that of cells still to be split.
    clean: f64,
}

impl Sampled {
    /// Whether it looks like several cells that one of these separators would have parted.
    fn holds(&self, marks: &[&str]) -> bool {
        let is_split =
            self.class == Class::Word && marks.iter().any(|mark| self.text.contains(mark));
        !self.quoted && (is_split || self.text.ends_with(','))
    }
}

impl<'a> Fit<'a> {
    fn of(separator: &'static str, rows: &'a [Row]) -> Option<Self> {
        let rows = informative(rows);
        let parted = |row: &&Row| row.cells.len() > 1 || separator == "\0";
        let parted: Vec<&Row> = rows.iter().copied().filter(parted).collect();
        let width = usual_width(&parted);
        let fits = |at: usize| rows.get(at).is_none_or(|row| row.cells.len() == width);
        let start = (0..rows.len()).find(|&at| fits(at) && fits(at + 1)).unwrap_or(0);
        let (top, next) = (rows.get(start)?, rows.get(start + 1).or(rows.last())?);
        let cells = || parted.iter().flat_map(|row| &row.cells);
        let share = |count: usize| count as f64 / cells().count() as f64;
        let values = share(cells().filter(|cell| cell.class != Class::Word).count());
        let clean = values - share(cells().filter(|cell| cell.holds(&MARKS)).count());
        let regular = (0..rows.len()).filter(|&at| fits(at)).count() as f64 / rows.len() as f64;
        // Spaces are common in text, so they must part every row alike, or else part numbers.
        let is_prose = separator == " " && regular < 1.0 && (regular < 0.5 || values < 0.3);
        (2 * parted.len() >= rows.len() && !is_prose).then_some(Self {
            separator,
            regular,
            top,
            next,
            clean,
        })
    }
}
