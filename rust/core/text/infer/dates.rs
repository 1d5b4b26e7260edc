//! Whether a column holds dates or times, and in which order of day and month.

use super::{Evidence, Role};
use crate::Result;
use crate::values::classify::*;
use crate::values::dates::DateOrder;
use crate::values::{DateFormat, Spelling, Type, is_date_name, is_version_name};

impl Evidence<'_> {
    /// The spelling of a column of dates alone or of times alone, or why they can't be read.
    pub(super) fn times(&self, role: Role) -> Option<Result<Spelling>> {
        let (formatted, as_dates) = self.seen.formatted;
        let are_digits = formatted > 0 && formatted == self.seen.numbers;
        let kinds = match self.seen.kinds & !MISSING_WORD {
            kinds if are_digits => {
                as_dates | kinds & (INSTANT | TIME_OF_DAY | WORD | MIXED | BOOLEAN)
            }
            kinds => kinds,
        };
        let types = [
            (DATE, Type::Date),
            (DATE | LOCAL_TIME, Type::Datetime),
            (INSTANT, Type::Utc),
            (TIME_OF_DAY, Type::Time),
        ];
        let fits =
            |&(allowed, _): &(Kinds, Type)| kinds != 0 && kinds & !(allowed | DATE_FORM) == 0;
        let (_, kind) = types.into_iter().find(fits)?;
        let is_declared = role == Role::Time || self.date_format.is_some();
        let may_be_versions = kinds & (NON_ISO | LETTERED) == NON_ISO && is_version_name(self.name);
        if may_be_versions && role != Role::Time {
            return None;
        }
        let spelling = |date_order| Spelling { date_order, ..self.spelling(kind, None) };
        Some(self.date_order(is_declared).map(spelling))
    }

    /// Goes by the user's format, else by the model, else by the cells.
    fn date_order(&self, is_declared: bool) -> Result<Option<DateOrder>> {
        let given = self.date_format.and_then(DateFormat::order);
        if let Some(order) = given.or(self.stored.and_then(|stored| stored.date_order)) {
            let source = match self.options.date_format {
                Some(_) => "date_format= gives",
                None => "the model was fitted with",
            };
            let what = format!(
                "but {source} dates as {}; if this table's are not, read it with their own date_format=",
                order.name()
            );
            let wrong = order.contradiction();
            return if self.has(wrong) { Err(self.error(wrong, &what)) } else { Ok(Some(order)) };
        }
        let shown = DateOrder::shown_by(self.seen.kinds);
        // In 24/12/17 the day is the number that takes more values.
        let [first, last] = self.seen.outer;
        let may_start_with_year = shown != Some(DateOrder::MonthFirst)
            && last & !0xffff_fffe == 0
            && first.count_ones() <= last.count_ones();
        let (kinds, doubt) = match self.example(MONTH_FIRST).filter(|_| self.has(DAY_FIRST)) {
            Some(other) => {
                let line = other.place.rsplit(", ").next().unwrap_or("");
                let what = format!(
                    "which is day/month, but {line} has {}, which is month/day; \
                     date_format= reads one order only, so write them alike",
                    other.quoted
                );
                return Err(self.error(DAY_FIRST, &what));
            }
            None if shown.is_none() && self.has(ANY_ORDER) => {
                (ANY_ORDER, "may be day/month or month/day")
            }
            None if self.has(SHORT_YEAR) && may_start_with_year => {
                (SHORT_YEAR, "may start or end with its year")
            }
            None if is_declared => return Ok(shown),
            None if self.has(OPEN_CENTURY) => (OPEN_CENTURY, "may be in either of two centuries"),
            None if self.has(NON_ISO) && !self.has(DATE_PROOF) => (NON_ISO, "may not be a date"),
            None => return Ok(shown),
        };
        let fix = r#"pass its form as date_format=, such as "%d/%m/%Y" or "%m/%d/%y""#;
        Err(self.error(kinds, &format!("which {doubt}; {fix}")))
    }

    /// The spelling of dates that are to be categories, or else of text.
    pub(super) fn dates_as_categories(&self) -> Spelling {
        match self.times(Role::Category) {
            Some(Ok(times)) if times.has_dates() => Spelling { kind: Type::TextDate, ..times },
            _ => self.spelling(Type::Text, None),
        }
    }

    /// Whether a column of text starts with something like a date, or is mostly dates.
    pub(super) fn looks_like_dates(&self) -> bool {
        let (cells, strays) =
            (self.seen.others + self.seen.numbers, self.seen.words + self.seen.numbers);
        self.example(!MISSING_WORD).is_some_and(|first| first.kinds & DATE_LIKE != 0)
            || self.has(DATE_PROOF) && 2 * strays < cells
    }

    /// A warning if this column's numbers look like dates. One will do under the name of a date.
    pub(super) fn dates_as_numbers(&self) -> Option<String> {
        let first =
            self.example(NUMBER).filter(|_| self.may_be_serials || is_date_name(self.name))?;
        let what = match first.quoted.trim_matches('"').replace(',', ".").parse().ok()? {
            10_000.0..70_000.0 => {
                "which may be a spreadsheet's serial date, but is read as a number; \
                 save it as dates if it is, and else list it in numeric="
            }
            19_000_101.0..21_001_232.0 => {
                r#"which is read as a number; if it is a date, pass date_format="%Y%m%d""#
            }
            _ => return None,
        };
        Some(self.error(NUMBER, what).to_string())
    }
}
