//! Settles each column's type from the survey of the whole table.

use super::is_id_name;
use super::survey::{Survey, Tally};
use crate::values::classify::*;
use crate::{Error, Result};

/// What the user or a model says that a column is.
#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Text, as written.
    Verbatim,
    /// Text, but with whole numbers spelt alike if the column is named like an id.
    Text,
    /// Numbers or booleans if that merges only their spellings (`7.0`, `7`), and else text.
    Category,
    /// Numbers, dates or times; any other cell is an error.
    Number,
    /// Dates and times alone. A number could be in any unit.
    Time,
}

/// How a column is parsed.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    /// Text, as written.
    Text,
    /// Whole numbers as text: `7.0` is `7`, `1,005` is `1005`, and `NA` is missing.
    Id,
    /// 64-bit integers.
    Integer,
    /// Floats with a decimal point.
    Float,
    /// Floats with a decimal comma.
    CommaFloat,
    /// `true` and `false`, in any case.
    Boolean,
    /// Days.
    Date,
    /// Dates with times, in no zone.
    Datetime,
    /// Dates with times, some of which have a zone.
    Utc,
    /// Times of day.
    Time,
}

impl Type {
    pub(super) fn decimal(self) -> u8 {
        if self == Self::CommaFloat { b',' } else { b'.' }
    }
}

/// The kinds that show the decimal mark to be a point.
const POINTS: Kinds = POINT | WHOLE;

impl Survey {
    /// Each column's type, and warnings about doubtful ones.
    ///
    /// `decimal` is the user's decimal mark, and `paths` names the parts of the table.
    pub fn decide(
        &self,
        names: &[String],
        roles: &[Option<Role>],
        separator: &str,
        decimal: Option<char>,
        paths: &[String],
    ) -> Result<(Vec<Type>, Vec<String>)> {
        let numeric = self.columns.iter().filter(|t| t.others == 0 && t.kinds & CODE == 0);
        let table = numeric.fold(0, |kinds, tally| kinds | tally.kinds);
        let mut warnings = Vec::new();
        let types = self.columns.iter().zip(names).zip(roles).map(|((tally, name), &role)| {
            Column { tally, name, table, separator, decimal, paths }.decide(role, &mut warnings)
        });
        Ok((types.collect::<Result<_>>()?, warnings))
    }
}

struct Column<'a> {
    tally: &'a Tally,
    name: &'a str,
    /// The kinds in all the numeric columns.
    table: Kinds,
    separator: &'a str,
    decimal: Option<char>,
    paths: &'a [String],
}

impl Column<'_> {
    fn decide(&self, role: Option<Role>, warnings: &mut Vec<String>) -> Result<Type> {
        let Tally { numbers, others, kinds, .. } = *self.tally;
        let fix = "correct it, leave the cell empty, or list it in missing=";
        match (role, self.uniform()) {
            (Some(Role::Verbatim), _) => Ok(Type::Text),
            (Some(Role::Text) | None, _) if is_id_name(self.name) => self.id(),
            (Some(Role::Text), _) => Ok(Type::Text),
            (Some(Role::Category), Some(Type::Boolean)) => Ok(Type::Boolean),
            (Some(Role::Category), _) => {
                let versions = kinds & PADDED != 0 && kinds & FRACTION != 0;
                let text = others > 0 || numbers == 0 || kinds & (CODE | REAL) != 0 || versions;
                if text { Ok(Type::Text) } else { self.number() }
            }
            (_, Some(found)) => Ok(found),
            (Some(Role::Time), _) if numbers + others > 0 => Err(self.error(
                !(INSTANT | ABSENT),
                &format!("which is not an ISO date or time such as 2024-03-01 12:30; {fix}"),
            )),
            (Some(_), _) if others > 0 => {
                Err(self.error(self.stray(), &format!("which is not a number; {fix}")))
            }
            (Some(_), _) => self.number(),
            (None, _) if others == 0 && kinds & CODE == 0 && kinds != ABSENT => self.number(),
            (None, _) => self.text(warnings),
        }
    }

    /// Whether there are values, and all are of these kinds.
    fn only(&self, allowed: Kinds) -> bool {
        self.tally.kinds & !ABSENT != 0 && self.tally.kinds & !(ABSENT | allowed) == 0
    }

    fn uniform(&self) -> Option<Type> {
        let types = [
            (BOOLEAN, Type::Boolean),
            (DATE, Type::Date),
            (DATE | LOCAL_TIME, Type::Datetime),
            (INSTANT, Type::Utc),
            (TIME_OF_DAY, Type::Time),
        ];
        types.into_iter().find(|&(allowed, _)| self.only(allowed)).map(|(_, found)| found)
    }

    /// The kinds that don't belong among this column's numbers or dates.
    fn stray(&self) -> Kinds {
        let Tally { numbers, words, .. } = *self.tally;
        if numbers == 0 && words > 0 {
            WORD | MIXED
        } else {
            WORD | MIXED | BOOLEAN | TIME_OF_DAY | INSTANT
        }
    }

    fn id(&self) -> Result<Type> {
        let Tally { others, kinds, .. } = *self.tally;
        if others == 0 && kinds & ROUNDED != 0 {
            let name = self.name;
            let what = format!(
                "which is how a spreadsheet rounds a long id; export the ids as text, \
                 or pass text=[{name:?}] or numeric=[{name:?}]"
            );
            return Err(self.error(ROUNDED, &what));
        }
        // 1.005 may be an id in its own right, unless it stands among integers.
        let points = kinds & INTEGER != 0 && self.separator != "," && kinds & WHOLE == 0;
        let grouped = SPACED | POINT | EITHER_COMMA | if points { EITHER_POINT | COMMA } else { 0 };
        let padded = if kinds & WHOLE == 0 { PADDED } else { 0 };
        Ok(if self.only(INTEGER | WHOLE | grouped | padded) { Type::Id } else { Type::Text })
    }

    /// Makes sure that a column with words or codes in it is meant to be text.
    fn text(&self, warnings: &mut Vec<String>) -> Result<Type> {
        let Tally { numbers, others, words, kinds, .. } = *self.tally;
        let keep = format!("or pass text=[{:?}]", self.name);
        let fix = format!("correct it, list it in missing=, {keep}");
        let coded = kinds & (CODE | MIXED) != 0;
        if !coded && others > 0 && others * 99 < numbers {
            return Err(self.error(self.stray(), &format!("among numbers; {fix}")));
        }
        if kinds & INSTANT != 0 && numbers == 0 && words > 0 && words * 100 < others {
            return Err(self.error(self.stray(), &format!("among dates; {fix}")));
        }
        // A few codes in capitals among whole numbers are ordinary: postcodes, ISBNs.
        let prose = self.tally.example(MIXED).is_some_and(|e| e.cell.contains(char::is_lowercase));
        let doubt = if others > 0
            && others * 9 <= numbers
            && (!coded || prose || kinds & FRACTION != 0)
        {
            Some((self.stray(), format!("so its {numbers} numbers are read as text; {fix}")))
        } else if kinds & UNIT != 0 && !coded {
            Some((UNIT, format!("so it is read as text; write amounts without symbols, {keep}")))
        } else if kinds & LOCAL_DATE != 0 && !coded {
            Some((LOCAL_DATE, format!("so it is read as text; write dates as 2024-03-01, {keep}")))
        } else {
            None
        };
        warnings.extend(doubt.map(|(kinds, what)| self.error(kinds, &what).to_string()));
        Ok(Type::Text)
    }

    /// The type of a column of numbers.
    fn number(&self) -> Result<Type> {
        let kinds = self.tally.kinds;
        let comma = self.has_decimal_comma()?;
        let (wrong, either) = if comma { (POINTS, EITHER_COMMA) } else { (COMMA, EITHER_POINT) };
        if kinds & wrong != 0 {
            let cause = match self.tally.example((POINTS | COMMA) & !wrong) {
                Some(other) => format!("line {} has {}", other.line, other.cell),
                None => format!("decimal={:?} was given", if comma { "," } else { "." }),
            };
            let name = self.name;
            let what = format!("but {cause}; use one decimal mark, or pass text=[{name:?}]");
            return Err(self.error(wrong, &what));
        }
        let whole = kinds & NUMBER != 0 && kinds & (FRACTION | WHOLE | REAL | CODE | either) == 0;
        Ok(match (whole, comma) {
            (true, _) => Type::Integer,
            (_, true) => Type::CommaFloat,
            _ => Type::Float,
        })
    }

    /// Goes by the user, else this column, else the other columns, else the separator.
    fn has_decimal_comma(&self) -> Result<bool> {
        if let Some(mark) = self.decimal {
            return Ok(mark == ',');
        }
        let kinds = self.tally.kinds;
        if let Some(first) = self.tally.example(POINTS | COMMA) {
            return Ok(self.tally.example(COMMA).is_some_and(|comma| std::ptr::eq(comma, first)));
        }
        let either = kinds & (EITHER_POINT | EITHER_COMMA);
        match (self.table & POINTS != 0, self.table & COMMA != 0, either, self.separator) {
            (_, _, 0, _) | (true, false, ..) => Ok(false),
            (false, true, ..) | (false, false, EITHER_COMMA, ";") => Ok(true),
            (_, _, _, ",") => Ok(false),
            // With semicolons, 987 beside 1.234 is how thousands are written in much of Europe.
            (_, _, EITHER_POINT, separator) if separator != ";" || kinds & INTEGER == 0 => {
                Ok(false)
            }
            _ => Err(self.error(
                either,
                "whose mark may be decimal or may group thousands; \
                 pass decimal=\".\" or decimal=\",\"",
            )),
        }
    }

    /// An error about the first cell that has one of `kinds`.
    fn error(&self, kinds: Kinds, what: &str) -> Error {
        let name = self.name;
        Error::data(match self.tally.example(kinds).or(self.tally.example(!ABSENT)) {
            Some(found) => {
                let (place, cell) = (found.place(self.paths), &found.cell);
                format!("{place}: column {name:?} has {cell}, {what}")
            }
            None => format!("column {name:?} has a cell {what}"),
        })
    }
}
