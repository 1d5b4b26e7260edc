//! Infers each column's [`Spelling`] from the survey of the whole table.

mod dates;
mod frames;
mod numbers;

pub(crate) use frames::FrameColumn;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::ReadOptions;
use super::batch::Field;
use super::part::Part;
use super::statistics::{Example, Statistics};
use super::survey::{Survey, is_totals_label};
use super::units::is_unit;
use crate::values::classify::*;
use crate::values::counts::{Frequencies, Histogram};
use crate::values::{
    DateFormat, Spelling, Type, is_id_name, is_log, is_version_name, no_such_column, normalized,
};
use crate::{Error, Result};

/// What the user or a model says that a column is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Whatever its cells show.
    #[default]
    Any,
    /// Text, as written.
    Verbatim,
    /// Text, but with whole numbers spelt alike if the column is named like an id.
    Text,
    /// Numbers or booleans if that merges only their spellings (`7.0`, `7`), and else text.
    Category,
    /// Numbers, dates or times; any other cell is an error.
    Number,
    /// Dates and times, or numbers if the model can tell their unit.
    Time,
    /// The classes of a first fit: as `Any`, but only ISO 8601 makes dates, and no name counts.
    Label,
}

/// A column's role, and its spelling in training if a model stores one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hint(pub Role, pub Option<Spelling>);

/// The columns that a file is expected to have. Those that it lacks are passed over.
pub type Hints = HashMap<String, Hint>;

/// The key of the hint for every column that has none of its own. No column has this name.
pub const OTHER_COLUMNS: &str = "";

/// The columns of a table whose first part is `first`.
pub(super) fn fields(
    first: &Part,
    survey: &Survey,
    options: &ReadOptions,
    hints: &Hints,
    warnings: &mut Vec<String>,
) -> Result<Vec<Field>> {
    let (names, separator) = (&first.layout.names, &first.layout.dialect.separator);
    let mut listed = options.text.iter().chain(&options.numeric).filter(|_| !names.is_empty());
    if let Some(name) = listed.find(|name| !names.contains(name)) {
        let absent = no_such_column(name, names.iter().map(String::as_str)).replace('"', "'");
        return Err(Error::data(format!("{}: {absent}", first.source.name)));
    }
    let numeric = survey.columns.iter().filter(|seen| seen.others == 0 && seen.kinds & CODE == 0);
    let table = numeric.fold(0, |kinds, seen| kinds | seen.kinds);
    let is_unnamed = |at: usize| first.layout.header.get(at).is_some_and(String::is_empty);
    // A separator at the end of each line makes no column.
    let last = (0..names.len()).rfind(|&at| !is_unnamed(at) || survey.columns[at].kinds != 0);
    let (date_format, may_count) =
        (first.date_format.as_ref(), !is_log(names.iter().map(|n| &**n)));
    let respelt = |name: &str| {
        let mut others = hints.iter().filter(|_| !name.is_ascii());
        others.find(|(other, _)| normalized(other) == normalized(name)).map(|(_, hint)| hint)
    };
    let field = |(position, (name, seen)): (usize, (&String, _))| {
        let hint = hints.get(name).or_else(|| respelt(name)).or(hints.get(OTHER_COLUMNS));
        let (role, stored) = hint.map_or((Role::Any, None), |h| (h.0, h.1.as_ref()));
        let role = match role {
            _ if options.text.contains(name) => Role::Verbatim,
            _ if options.numeric.contains(name) => Role::Number,
            role => role,
        };
        let may_be_serials = first.layout.serials.contains(&position);
        let evidence = Evidence {
            name,
            seen,
            table,
            separator,
            options,
            date_format,
            stored,
            may_count,
            may_be_serials,
        };
        let mut spelling = evidence.infer(role, warnings)?;
        // pandas and R write the row numbers under an empty name. As ids, models leave them out.
        if (position, role, spelling.kind) == (0, Role::Any, Type::Integer) && is_unnamed(0) {
            spelling.kind = Type::NumberId;
        }
        Ok(Field { name: name.clone(), position, spelling })
    };
    names.iter().zip(&survey.columns).enumerate().take(last.unwrap_or(0) + 1).map(field).collect()
}

/// All that bears on one column's spelling.
struct Evidence<'a> {
    name: &'a str,
    seen: &'a Statistics,
    /// The kinds in all the numeric columns.
    table: Kinds,
    separator: &'a str,
    options: &'a ReadOptions,
    /// The user's, or that of training.
    date_format: Option<&'a DateFormat>,
    stored: Option<&'a Spelling>,
    /// Whether the column may hold counts although it is named like an id.
    may_count: bool,
    /// Whether its first numbers could all be a spreadsheet's serial dates.
    may_be_serials: bool,
}

impl Evidence<'_> {
    fn infer(&self, role: Role, warnings: &mut Vec<String>) -> Result<Spelling> {
        let Statistics { numbers, others, kinds, .. } = *self.seen;
        let fix = "correct it, leave the cell empty, or list it in missing=";
        let (is_id, all_numbers) =
            (is_id_name(self.name), others == 0 && numbers > 0 && !self.has(CODE));
        // As numbers, the versions 1.1 and 1.10 would merge.
        let are_amounts = all_numbers && !(self.has(PADDED) && self.has(FRACTION));
        let is_boolean = self.only(BOOLEAN);
        let times = self.times(role).filter(|_| role != Role::Label || !self.has(NON_ISO));
        let kind = match (role, self.stored, times) {
            (Role::Verbatim, ..) => Type::Text,
            // The encoder reads a model's categories. Only what needs the file's dialect is done here.
            (Role::Text | Role::Category, Some(stored), times) => match (stored.kind, times) {
                (Type::NumberId | Type::Integer, _) => return self.id(),
                (Type::TextId, _) => self.id().map(|_| Type::Text)?,
                (Type::Float, _) if all_numbers => return self.number(),
                (_, Some(Ok(times)))
                    if stored.has_dates() && times.date_order != stored.date_order =>
                {
                    return Ok(times);
                }
                _ => Type::Text,
            },
            (Role::Any | Role::Label, ..)
                if is_id && are_amounts && self.has(FRACTION) && !self.has(ROUNDED) =>
            {
                return self.number();
            }
            (Role::Any, ..) if is_id && self.holds_counts(warnings) => return self.number(),
            (Role::Any | Role::Label | Role::Text, ..) if is_id => return self.id(),
            (Role::Text, ..) => Type::Text,
            (Role::Category, _, Some(_)) if !is_id => return Ok(self.dates_as_categories()),
            _ if is_boolean => Type::Boolean,
            (Role::Category, ..) if are_amounts && !self.has(REAL) => return self.number(),
            (Role::Category, ..) if is_id => Type::TextId,
            (Role::Category, ..) => Type::Text,
            // The user's format leaves no doubt, so a column that contradicts it is an error.
            (Role::Any, _, Some(Err(why)))
                if self.date_format.and_then(DateFormat::order).is_none() =>
            {
                warnings.push(frames::as_text(&why));
                Type::Text
            }
            (_, _, Some(times)) => return times,
            (Role::Label, ..) if self.has(NON_ISO) && numbers == 0 => Type::Text,
            (Role::Time, Some(_), _) if all_numbers => return self.number(),
            (Role::Time, ..) if numbers + others > 0 => {
                let what = format!(
                    "which is not a date or time such as 2024-03-01 12:30; {fix}; \
                     date_format= reads other forms"
                );
                Err(self.error(self.stray() & !(INSTANT | TIME_OF_DAY) | NUMBER, &what))?
            }
            (Role::Number, ..) if others > 0 => {
                Err(self.error(self.stray(), &format!("which is not a number; {fix}")))?
            }
            (Role::Any | Role::Label, ..) if !all_numbers && kinds != 0 => self.text(warnings)?,
            _ => {
                warnings.extend(self.dates_as_numbers().filter(|_| role == Role::Any));
                return self.number();
            }
        };
        Ok(self.spelling(kind, None))
    }

    fn spelling(&self, kind: Type, decimal_comma: Option<bool>) -> Spelling {
        let (separator, missing) =
            (Some(self.separator.to_owned().into()), self.options.missing.clone());
        let spelling = Spelling { kind, decimal_comma, separator, missing, ..Spelling::default() };
        let has_times = spelling.has_dates() || kind == Type::Time;
        Spelling { date_format: self.date_format.filter(|_| has_times).cloned(), ..spelling }
    }

    /// Whether a column that is named like an id holds counts.
    fn holds_counts(&self, warnings: &mut Vec<String>) -> bool {
        let histogram = self.seen.histogram.as_ref().filter(|_| self.may_count);
        let frequencies = histogram.map_or(Frequencies::Ids, Histogram::frequencies);
        warnings.extend((frequencies == Frequencies::Doubtful).then(|| {
            format!(
                "column {:?} is named like an id and is read as one, but its small numbers may be \
                 counts; list it in numeric= if they are, and else in a model's categorical=",
                self.name
            )
        }));
        frequencies == Frequencies::Counts
    }

    fn has(&self, kinds: Kinds) -> bool {
        self.seen.kinds & kinds != 0
    }

    /// Whether there are values, and all are of these kinds.
    fn only(&self, allowed: Kinds) -> bool {
        self.has(!MISSING_WORD) && !self.has(!(MISSING_WORD | allowed))
    }

    /// The kinds that don't belong among this column's numbers or dates.
    fn stray(&self) -> Kinds {
        let among_dates = self.seen.numbers == 0 && self.seen.words > 0;
        WORD | MIXED | if among_dates { 0 } else { BOOLEAN | TIME_OF_DAY | INSTANT }
    }

    fn id(&self) -> Result<Spelling> {
        let name = self.name;
        if self.seen.others == 0 && self.has(ROUNDED) {
            let fix =
                format!("export the ids as text, or pass text=[{name:?}] or numeric=[{name:?}]");
            return Err(
                self.error(ROUNDED, &format!("which is how a spreadsheet rounds a long id; {fix}"))
            );
        }
        // 1.005 may be an id in its own right, unless it stands among integers.
        let points = self.has(INTEGER) && self.separator != "," && !self.has(WHOLE);
        let grouped = SPACED | POINT | EITHER_COMMA | if points { EITHER_POINT | COMMA } else { 0 };
        let is_whole =
            self.only(INTEGER | WHOLE | grouped | if self.has(WHOLE) { 0 } else { PADDED });
        Ok(self.spelling(if is_whole { Type::NumberId } else { Type::TextId }, None))
    }

    /// Makes sure that a column with words or codes in it is meant to be text.
    fn text(&self, warnings: &mut Vec<String>) -> Result<Type> {
        let Statistics { numbers, others, words, .. } = *self.seen;
        let keep = format!("or pass text=[{:?}]", self.name);
        let (fix, coded) =
            (format!("correct it, list it in missing=, {keep}"), self.has(CODE | MIXED | LETTERED));
        let among_dates = self.has(INSTANT) && numbers == 0 && words > 0;
        // 3:05 PM among numbers is a cell with letters, like any other.
        let coded = coded || self.has(NON_ISO) && self.has(TIME_OF_DAY);
        if !coded && others > 0 && others * 99 < numbers {
            return Err(self.error(self.stray(), &format!("among numbers; {fix}")));
        } else if among_dates && words * 100 < others && !self.has(NON_ISO) {
            return Err(self.error(self.stray(), &format!("among dates; {fix}")));
        }
        // A few codes in capitals among whole numbers are ordinary: postcodes, ISBNs.
        let prose = self.example(MIXED | NON_ISO).is_some_and(|example| {
            example.kinds & MIXED == 0 || example.quoted.contains(char::is_lowercase)
        });
        let mut warn = |kinds, what: String| warnings.push(self.error(kinds, &what).to_string());
        if others > 0 && others * 9 <= numbers && (!coded || prose || self.has(FRACTION)) {
            warn(self.stray(), format!("so its {numbers} numbers are read as text; {fix}"));
        } else if self.has(UNIT) && !coded {
            warn(UNIT, format!("so it is read as text; write amounts without symbols, {keep}"));
        } else if self.has(INSTANT) && words + numbers > 0 && (words + numbers) * 9 <= others {
            let what =
                format!("so its dates are read as text; {fix}; date_format= reads other forms");
            warn(WORD | MIXED | NUMBER | BOOLEAN | TIME_OF_DAY, what);
        } else if self.looks_like_dates() && !is_version_name(self.name) {
            let what = "so it is read as text; if it holds dates, pass their form as date_format=";
            warn(DATE_LIKE | DATE_PROOF, format!("{what}, {keep}"));
        }
        Ok(Type::Text)
    }

    /// The first cell that has one of `kinds`.
    fn example(&self, kinds: Kinds) -> Option<&Example> {
        self.seen.examples.iter().find(|example| example.kinds & kinds != 0)
    }

    /// An error about that cell.
    fn error(&self, kinds: Kinds, what: &str) -> Error {
        let Example { place, quoted, .. } =
            self.example(kinds).or(self.example(!0)).cloned().unwrap_or_default();
        let cell = quoted.trim_matches('"');
        let note = match (is_totals_label(cell.as_bytes()), place == "row 0" && is_unit(cell)) {
            (true, _) => "; if this line holds totals, delete it",
            (_, true) => "; if this row holds units, leave it out when the frame is read",
            _ => "",
        };
        Error::data(format!("{place}: column {:?} has {quoted}, {what}{note}", self.name))
    }
}
