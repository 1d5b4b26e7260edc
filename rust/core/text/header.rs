//! Tells a header from a first row of data.

use super::Names;
use super::sample::{Class, Row, Sampled};

/// A cell of the first row, with the cells below it.
struct Headed<'a> {
    top: &'a Sampled,
    below: Vec<&'a Sampled>,
}

/// The first row's cells that aren't missing: words above values, values, and words above words.
fn sort<'a>(first: &'a Row, body: &'a [Row]) -> [Vec<Headed<'a>>; 3] {
    let (mut sorted, width) = ([const { Vec::new() }; 3], first.cells.len());
    // A thousand columns from each end are enough to judge by.
    for at in (0..width).filter(|at| *at < 1000 || at + 1000 >= width) {
        let below = body.iter().filter(|row| row.cells.len() == width).map(|row| &row.cells[at]);
        let column = Headed { top: &first.cells[at], below: below.collect() };
        let count = |class| column.below.iter().filter(|cell| cell.class == class).count();
        let mostly_values = 2 * count(Class::Word) + count(Class::Missing) < column.below.len();
        // Dates name the columns of a table that has one for each day.
        let is_name = count(Class::OtherValue) == 0 && count(Class::Missing) < column.below.len();
        match column.top.class {
            Class::Missing => {}
            Class::OtherValue if is_name => sorted[if mostly_values { 0 } else { 2 }].push(column),
            Class::Word if mostly_values && !column.is_like_data() => sorted[0].push(column),
            Class::Word => sorted[2].push(column),
            _ => sorted[1].push(column),
        }
    }
    sorted
}

/// Whether `first` is plainly a header: names above values, and no values itself.
pub(super) fn shows_header(first: &Row, body: &[Row]) -> bool {
    let [names, values, _] = sort(first, body);
    !names.is_empty() && values.is_empty()
}

/// Whether `first` names the columns, some of which are `known`. It is an error if that can't
/// be told.
pub(super) fn is_header(first: &Row, body: &[Row], known: &Names) -> Result<bool, String> {
    let is_positional = |name: &str| name.strip_prefix("column_").is_some_and(is_digits);
    let named: hashbrown::HashSet<_> =
        known.iter().map(String::as_str).filter(|name| !is_positional(name)).collect();
    let found: Vec<_> =
        first.cells.iter().filter(|cell| named.contains(cell.text.trim())).collect();
    if found.len() >= named.len().max(1)
        || found.iter().any(|cell| cell.class == Class::Word)
        || first.cells.iter().all(|cell| is_positional(&cell.text))
    {
        return Ok(true);
    }
    let [names, values, texts] = sort(first, body);
    let numbers: Vec<f64> = values.iter().map(|column| number(column.top)).collect();
    let like_data = texts.iter().filter(|column| column.is_like_data()).count();
    if !names.is_empty() {
        // Numbers can be names too, as years and wavelengths are. They come in order.
        let ordered = numbers.is_sorted_by(|a, b| a < b);
        let word = names.iter().map(|column| &*column.top.text).find(|name| !has_digit(name));
        let is_header =
            names.len() > numbers.len() || (ordered && (word.is_some() || numbers.len() > 2));
        let Some(word) = word.filter(|_| !is_header) else { return Ok(is_header) };
        return Err(format!(
            "'{word}' stands above numbers, as in a header, but the line also holds numbers, \
             as a row does; pass header=True or header=False"
        ));
    }
    if !numbers.is_empty() {
        return Ok(like_data == 0 && are_positions_or_years(&values, &numbers));
    }
    let gaps = first.cells.iter().filter(|cell| cell.class == Class::Missing).count();
    let expects_none = named.is_empty() && !known.is_empty();
    Ok(!expects_none && 3 * like_data < texts.len() && 2 * gaps <= first.cells.len())
}

/// Whether a row's numbers are the positions that pandas writes, or years above amounts.
fn are_positions_or_years(values: &[Headed<'_>], numbers: &[f64]) -> bool {
    let any = |column: &Headed<'_>, test: &dyn Fn(f64) -> bool| {
        column.below.iter().any(|c| test(number(c)))
    };
    let stands_out = |(column, &top): (&Headed<'_>, &f64)| {
        let within = any(column, &|x| x <= top) && any(column, &|x| x >= top);
        let fits_in = within && any(column, &|x| x.fract() == 0.0);
        !column.below.is_empty() && !fits_in
    };
    let mut columns = values.iter().zip(numbers);
    let counts = numbers.len() > 1 && numbers.is_sorted_by(|a, b| *b == *a + 1.0);
    if !counts || !values.iter().all(|column| is_digits(&column.top.text)) {
        false
    } else if numbers[0] == 0.0 {
        let fractions = values.iter().any(|column| any(column, &|x| x.fract().abs() > 0.0));
        // The last column may be a label, among which its position is at home.
        let odd = fractions && columns.rev().skip(1).all(stands_out);
        values[0].below.len() > 4 && (numbers.len() > 4 || odd)
    } else {
        (1900.0..=2100.0).contains(&numbers[0]) && columns.all(stands_out)
    }
}

impl Headed<'_> {
    /// Whether the top cell recurs below, or has the pattern of the codes there: `u17`, `u5`.
    fn is_like_data(&self) -> bool {
        let pattern = |cell: &str| {
            let mut letters: Vec<u8> =
                cell.bytes().map(|b| if b.is_ascii_digit() { b'0' } else { b }).collect();
            letters.dedup_by(|a, b| a == b && *a == b'0');
            letters
        };
        let (top, below) = (&self.top.text, || self.below.iter().map(|cell| &cell.text));
        // Hashes and other codes share only their length.
        let has_word = top.split(|c: char| !c.is_alphabetic()).any(|run| run.chars().count() > 2);
        let is_hex = top.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        let fits =
            |cell: &String| cell.len() == top.len() && cell.chars().all(char::is_alphanumeric);
        let is_code = top.len() > 4 && has_digit(top) && (is_hex || !has_word) && fits(top);
        let own = pattern(top);
        below().any(|cell| pattern(cell) == own)
            || (is_code && below().len() > 1 && below().all(fits))
    }
}

fn number(cell: &Sampled) -> f64 {
    cell.text.parse().unwrap_or(f64::NAN)
}

fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
