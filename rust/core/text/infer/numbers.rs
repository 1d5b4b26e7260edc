//! The type and the decimal mark of a column of numbers.

use super::Evidence;
use crate::Result;
use crate::text::statistics::Example;
use crate::values::classify::*;
use crate::values::{Spelling, Type};

impl Evidence<'_> {
    pub(super) fn number(&self) -> Result<Spelling> {
        // A file with training's separator is taken to be written as training's was.
        let is_alike =
            |stored: &&Spelling| stored.separator.as_ref().is_none_or(|s| s == self.separator);
        let stored = self.stored.filter(is_alike);
        let given = self.options.decimal.as_ref().map(|mark| mark == ",");
        let fitted = stored.and_then(|stored| stored.decimal_comma).filter(|_| given.is_none());
        let comma =
            given.or(fitted).map_or_else(|| self.decimal_comma(), |comma| Ok(Some(comma)))?;
        let (mark, wrong, either) = match comma {
            Some(true) => (",", POINTS, EITHER_COMMA),
            _ => (".", COMMA, EITHER_POINT),
        };
        if self.has(wrong) && (fitted.is_none() || self.has(EITHER)) {
            let fix = format!("use one decimal mark, or pass text=[{:?}]", self.name);
            let what = match self.example((POINTS | COMMA) & !wrong) {
                Some(Example { place, quoted, .. }) => {
                    format!("but {} has {quoted}; {fix}", place.rsplit(", ").next().unwrap_or(""))
                }
                None if given.is_some() => format!("but decimal={mark:?} was given; {fix}"),
                None => format!(
                    "but the model was fitted with decimal={mark:?}; pass this file's as decimal="
                ),
            };
            return Err(self.error(wrong, &what));
        }
        let is_whole = self.has(NUMBER) && !self.has(FRACTION | WHOLE | REAL | CODE | either);
        Ok(self.spelling(if is_whole { Type::Integer } else { Type::Float }, comma))
    }

    /// Goes by this column's cells, else the other columns', else the separator and the model.
    fn decimal_comma(&self) -> Result<Option<bool>> {
        if let Some(Example { kinds, .. }) = self.example(POINTS | COMMA) {
            return Ok(Some(kinds & COMMA != 0));
        }
        let (either, stored) =
            (self.seen.kinds & EITHER, self.stored.and_then(|s| s.decimal_comma));
        Ok(match (self.table & POINTS != 0, self.table & COMMA != 0, either, self.separator) {
            (true, false, ..) => Some(false),
            (false, true, ..) | (false, false, EITHER_COMMA, ";") => Some(true),
            (.., EITHER_POINT, ",") => Some(false),
            (.., ",") => stored.or(Some(false)),
            _ if stored.is_some() || either == 0 => stored,
            // With semicolons, 987 beside 1.234 is how thousands are written in much of Europe.
            (.., EITHER_POINT, separator) if separator != ";" || !self.has(INTEGER) => Some(false),
            _ => {
                let fix = "pass decimal=\".\" or decimal=\",\"";
                Err(self.error(
                    either,
                    &format!("whose mark may be decimal or may group thousands; {fix}"),
                ))?
            }
        })
    }
}
