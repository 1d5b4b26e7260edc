//! Infers the type of a frame's column by a file's rules.
//!
//! A frame's reader has already chosen text, and its user may have too. So nothing is refused here,
//! and the column stays as it is unless its cells show that the reader failed to parse them.

use super::{Evidence, Role};
use crate::text::{ReadOptions, Statistics};
use crate::values::classify::*;
use crate::values::{DateFormat, Spelling, Type, is_id_name, is_version_name};

/// What is known of a frame's column, beside its cells.
#[derive(Clone, Copy)]
pub(crate) struct FrameColumn<'a> {
    pub name: &'a str,
    pub role: Role,
    /// Whether it has the type of text. The numbers of a categorical column are no amounts.
    pub is_plain_text: bool,
    /// Whether it may hold counts although it is named like an id.
    pub may_count: bool,
}

impl Statistics {
    /// The spelling of a frame's column, if it holds dates, times, counts, or numbers as text.
    pub(crate) fn frame_spelling(
        &self,
        column: FrameColumn<'_>,
        date_format: &Option<DateFormat>,
        warnings: &mut Vec<String>,
    ) -> Option<Spelling> {
        let FrameColumn { name, role, is_plain_text, may_count } = column;
        let options = &ReadOptions::default().date_format(date_format.clone().map(Into::into));
        let date_format = date_format.as_ref();
        // No separator tells a frame's decimal mark.
        let (table, separator, stored) = (0, "\0", None);
        let evidence = Evidence {
            name,
            seen: self,
            table,
            separator,
            options,
            date_format,
            stored,
            may_count,
            may_be_serials: false,
        };
        let found = match (role, evidence.times(role)) {
            (Role::Any, _) if is_id_name(name) => {
                return evidence.holds_counts(warnings).then(|| Spelling::plain(Type::Integer));
            }
            (Role::Category, _) => Some(evidence.dates_as_categories()).filter(Spelling::has_dates),
            (_, Some(times)) => times.map_err(|why| warnings.push(as_text(&why))).ok(),
            (Role::Any, None) if is_plain_text => evidence.numbers_as_text(warnings),
            _ => None,
        };
        found.map(|spelling| Spelling { separator: None, ..spelling })
    }
}

/// The warning for a column that can't be typed for this reason.
pub(super) fn as_text(why: &crate::Error) -> String {
    format!("{why}. The column is read as text")
}

impl Evidence<'_> {
    fn numbers_as_text(&self, warnings: &mut Vec<String>) -> Option<Spelling> {
        let name = self.name;
        if self.seen.others > 0 || self.has(CODE) {
            let found = self.text(warnings);
            warnings.extend(found.err().map(|why| as_text(&why)));
            return None;
        }
        if self.seen.numbers == 0 || is_version_name(name) {
            return None;
        }
        // Any reader parses these, so someone made text of them, as one does to get categories.
        if !self.has(!(INTEGER | WHOLE)) {
            warnings.extend((self.seen.numbers >= 100 && name != "column_1").then(|| {
                format!(
                    "column {name:?} holds whole numbers as text, and is read as categories; \
                     list it in numeric= if they are amounts, and else in categorical="
                )
            }));
            return None;
        }
        self.number().map_err(|why| warnings.push(as_text(&why))).ok()
    }
}
