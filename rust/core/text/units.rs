//! A row of units under the header, as instruments and lab sheets write one.

use super::infer::{Hint, Hints, Role};
use super::part::Part;
use super::sample::{Class, Row, Sampled};
use super::{ReadOptions, line_error};

/// The units that are recognised bare. Any short text in brackets is taken for one too.
const UNITS: &str = "% a ah atm au bar bpm c cal cd cm count counts d day days db deg degc degf \
                     degree degrees eur f fraction ft g gal gbp h ha hours hp hpa hr hz in index \
                     j k kcal kg khz kj km kmh kn kpa kph kv kw kwh l lb lbs lux m ma mbar mg \
                     mhz mi min minutes mj ml mm mmhg mmol mol mpa mpg mph ms mv mw mwh n ng nm \
                     ns ntu ohm oz pa pcs percent ppb ppm psi psu rad rpm s sec seconds t ug um \
                     us usd v w wh y years yr µg µm µs μg μm μs ω";

/// With this many rows of numbers below them, any words are taken for units.
const MIN_ROWS_BELOW: usize = 5;

/// A row that holds the units of the columns.
#[derive(Clone, Debug)]
pub(super) struct UnitsRow {
    pub line: u64,
    pub next_line: u64,
    /// The position and the unit of each column that otherwise holds only numbers.
    pub units: Vec<(usize, String)>,
}

impl Part {
    /// Whether there is a row of units, and neither the user nor the model reads them as cells.
    pub(super) fn should_skip_units(&self, options: &ReadOptions, hints: &Hints) -> bool {
        let is_cell = |(at, unit): &(usize, String)| {
            let name = &self.layout.names[*at];
            // A model of format 1 was fitted with this row, and so took the column for text.
            let was_text = matches!(hints.get(name), Some(Hint(Role::Text, None)));
            was_text || options.text.contains(name) || options.missing.contains(unit)
        };
        self.layout.units.as_ref().is_some_and(|row| !row.units.iter().all(is_cell))
    }

    pub(super) fn skips_units(&self) -> bool {
        self.layout.units.as_ref().is_some_and(|row| row.next_line == self.layout.line)
    }

    /// Starts the rows below the units, if it should, and returns a warning of that.
    pub(super) fn skip_units(&mut self, options: &ReadOptions, hints: &Hints) -> Option<String> {
        let row = self.layout.units.as_ref().filter(|_| self.should_skip_units(options, hints))?;
        let (at, unit) = &row.units[0];
        let message = format!(
            "this line is skipped as a row of units, since column {:?} has {unit:?} above numbers; \
             if it is the header, pass skip_lines={}; to keep it, list such cells in missing=",
            self.layout.names[*at],
            row.line - 1
        );
        self.layout.line = row.next_line;
        Some(line_error(&self.source.name, row.line, message).to_string())
    }
}

/// The first row of `body`, if it has no values, and units above the columns of numbers.
pub(super) fn detect(body: &[Row], width: usize) -> Option<UnitsRow> {
    let (row, rest) = body.split_first().filter(|(row, _)| row.cells.len() == width)?;
    let has_numbers = |at: usize| {
        let below = || rest.iter().filter_map(|row| Some(row.cells.get(at)?.class));
        below().any(|class| class == Class::Number) && below().all(|class| class != Class::Word)
    };
    // A dash is the unit of a pure number. A row of data wouldn't write its gaps in two ways.
    let is_dash = |cell: &Sampled| cell.text == "-";
    let has_only_dashes = row.cells.iter().all(|cell| is_dash(cell) || cell.text.is_empty())
        && !row.cells.iter().all(is_dash)
        && !rest.iter().any(|row| row.cells.iter().any(is_dash));
    let words = row
        .cells
        .iter()
        .enumerate()
        .filter(|(_, cell)| cell.class == Class::Word || has_only_dashes && is_dash(cell));
    let has_value = row.cells.iter().any(|cell| match cell.class {
        // 1 is the unit of a ratio.
        Class::Number => cell.text != "1",
        class => class == Class::OtherValue,
    });
    let (units, others): (Vec<_>, Vec<_>) =
        words.filter(|_| !has_value).partition(|&(at, _)| has_numbers(at));
    // No row of data has a different word in each of several columns of numbers, and no number.
    let are_all_words = rest.len() >= MIN_ROWS_BELOW
        && row.count(Class::Number) == 0
        && units.iter().any(|(_, cell)| cell.text != units[0].1.text);
    let is_known = |cell: &Sampled| has_only_dashes || are_all_words || is_unit(&cell.text);
    let known = units.iter().filter(|(_, cell)| is_known(cell)).count();
    // One letter above numbers may be a slip in a row of data, if the row's words recur below.
    let recurs = |&(at, cell): &(usize, &Sampled)| {
        rest.iter().any(|row| row.cells.get(at).is_some_and(|own| own.text == cell.text))
    };
    let is_data = others.iter().any(recurs) || (known < 2 && row.count(Class::Number) > 0);
    let units = Vec::from_iter(units.iter().map(|(at, cell)| (*at, cell.text.clone())));
    let (line, next_line) = (row.line, row.next_line);
    (known > 0 && 2 * known >= units.len() && !is_data).then_some(UnitsRow {
        line,
        next_line,
        units,
    })
}

/// `kg`, `m/s²`, `°C`, `[mol m-2]`.
pub(super) fn is_unit(cell: &str) -> bool {
    let is_bracketed = cell.starts_with(['[', '(']) && cell.ends_with([']', ')']);
    let lower = cell.to_lowercase();
    let mut factors =
        lower.split(|c: char| !c.is_alphabetic() && c != '%').filter(|f| !f.is_empty());
    let is_known = |factor| UNITS.split(' ').any(|unit| unit == factor);
    cell.chars().count() <= 20
        && !cell.starts_with(|c: char| c.is_ascii_digit() && !cell.starts_with("1/"))
        && (is_bracketed
            || cell.contains(['°', '$', '€', '£', '‰']) && !cell.contains(char::is_numeric)
            || factors.next().is_some_and(is_known) && factors.all(is_known))
}
