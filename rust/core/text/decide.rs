//! Settles each column's type from the survey of the whole table.

use super::cell::*;
use super::is_id_name;
use super::survey::{Survey, Tally};
use crate::{Error, Result};

/// What the user or a model says that a column is.
#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Text, as written.
    Text,
    /// Categories that were not text in training, so `7.0` is `7` and `TRUE` is `true`.
    Category,
    /// Numbers, dates or times; any other cell is an error.
    Number,
}

/// How a column is parsed.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    /// Text, as written.
    Text,
    /// Whole numbers as text: `7.0` is `7`, and `NA` is missing.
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
        let (kinds, name) = (kinds & !ABSENT, self.name);
        let only = |allowed: Kinds| kinds != 0 && kinds & !allowed == 0;
        let id = is_id_name(name) && role != Some(Role::Number);
        if role == Some(Role::Category) && only(BOOLEAN) {
            return Ok(Type::Boolean);
        }
        if id || matches!(role, Some(Role::Text | Role::Category)) {
            let whole = only(INTEGER | WHOLE) && (id || role == Some(Role::Category));
            return Ok(if whole { Type::Id } else { Type::Text });
        }
        let uniform = [
            (BOOLEAN, Type::Boolean),
            (DATE, Type::Date),
            (DATE | LOCAL_TIME, Type::Datetime),
            (INSTANT, Type::Utc),
            (TIME_OF_DAY, Type::Time),
        ];
        if let Some(&(_, found)) = uniform.iter().find(|(allowed, _)| only(*allowed)) {
            return Ok(found);
        }
        let stray = if numbers == 0 && kinds & (WORD | MIXED) != 0 { 0 } else { INSTANT };
        let stray = stray | WORD | MIXED | BOOLEAN | TIME_OF_DAY;
        if role == Some(Role::Number) {
            let remedy = "which is not a number or an ISO date; correct it, or leave the cell \
                          empty, or list it in missing=";
            return if others > 0 { Err(self.error(stray, remedy)) } else { self.number() };
        }
        let coded = kinds & (CODE | MIXED) != 0;
        if !coded && others == 0 && (numbers > 0 || self.tally.kinds == 0) {
            return self.number();
        }
        let remedy = format!("correct it, list it in missing=, or pass text=[{name:?}]");
        if !coded && others > 0 && others * 99 < numbers {
            return Err(self.error(stray, &format!("among numbers; {remedy}")));
        }
        // Whole numbers with a few codes among them are ordinary: postcodes, ISBNs.
        if others > 0 && others * 9 <= numbers && (!coded || kinds & FRACTION != 0) {
            let what = format!("so its {numbers} numbers are read as text; {remedy}");
            warnings.push(self.error(stray, &what).to_string());
        } else if kinds & UNIT != 0 && !coded {
            let what = format!(
                "so it is read as text; write amounts without symbols, or pass text=[{name:?}]"
            );
            warnings.push(self.error(UNIT, &what).to_string());
        }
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
