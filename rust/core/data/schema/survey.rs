//! The survey of a frame's columns, which finds the dates, amounts and counts that its types hide.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::Result;
use crate::data::column::{Column, Raw};
use crate::data::input::{Data, Form};
use crate::data::{ColumnKind, Encoding};
use crate::text::{Role, Statistics};
use crate::values::{DateFormat, KeyBuffer, is_id_name, may_name_counts, unpadded};

/// The role of a column for which the caller chose this kind, unless its cells don't matter.
pub(super) fn role(chosen: Option<ColumnKind>) -> Option<Role> {
    match chosen {
        None => Some(Role::Any),
        Some(ColumnKind::Category) => Some(Role::Category),
        Some(ColumnKind::Number) => Some(Role::Number),
        Some(_) => None,
    }
}

impl Column<'_> {
    /// What the whole column holds, or else this batch; `None` if its type says it all.
    pub(super) fn statistics(
        &self,
        name: &str,
        format: Option<&DateFormat>,
    ) -> Option<Cow<'_, Statistics>> {
        self.surveyed.map(Cow::Borrowed).or_else(|| {
            let mut seen = self
                .may_hide_values(name, format)
                .then(|| Statistics::new(name, format.is_some()))?;
            self.survey(&mut seen, format, 0);
            Some(Cow::Owned(seen))
        })
    }

    fn may_hide_values(&self, name: &str, format: Option<&DateFormat>) -> bool {
        match self.raw.innermost() {
            _ if self.raw.is_list() || self.spelling.is_some() => false,
            Raw::Times(_) | Raw::Bools(_) | Raw::Absent(_) => false,
            _ if is_id_name(name) => may_name_counts(name),
            Raw::Texts(_) => true,
            _ => format.is_some(),
        }
    }

    /// Adds these cells, until the rest can't matter. Returns whether later ones can.
    fn survey(&self, seen: &mut Statistics, format: Option<&DateFormat>, first_row: u64) -> bool {
        let (has_text, mut buffer) =
            (matches!(self.raw.innermost(), Raw::Texts(_)), KeyBuffer::default());
        for row in 0..self.len() {
            if seen.is_prose() || !(has_text || seen.needs_numbers()) {
                return false;
            }
            let cell = self.value(row).key(&mut buffer).unwrap_or(Some("inf")).map(unpadded);
            if let Some(cell) = cell.filter(|cell| !cell.is_empty()) {
                seen.add_cell(cell, format, &|| format!("row {}", first_row + row as u64));
            }
        }
        seen.is_open()
    }
}

impl<'a> Data<'a> {
    /// Adds one batch of a stream, which starts at `first_row`, to the statistics of its columns.
    /// Returns the columns whose types the later batches could still change.
    #[doc(hidden)]
    pub fn survey(
        &self,
        encoding: &Encoding,
        first_row: u64,
        seen: &mut HashMap<String, Statistics>,
    ) -> Result<Vec<String>> {
        let Form::Table { columns, .. } = &self.form else { return Ok(Vec::new()) };
        let (format, mut open) = (DateFormat::of(&encoding.date_format)?, Vec::new());
        for (position, column) in columns.iter().enumerate() {
            let name = self.name(position);
            let is_read = !encoding.ignore.contains(&name) && !encoding.text.contains(&name)
                || encoding.validate_by.as_ref() == Some(&name);
            if is_read && column.may_hide_values(&name, format.as_ref()) {
                let blank = || Statistics::new(&name, format.is_some());
                let seen = seen.entry(name.clone()).or_insert_with(blank);
                // Among categories, only dates are looked for.
                let is_open = column.survey(seen, format.as_ref(), first_row)
                    && (seen.may_be_dates() || !encoding.categorical.contains(&name));
                open.extend(is_open.then_some(name));
            }
        }
        Ok(open)
    }

    /// This first batch of a stream, with the statistics of the whole.
    #[doc(hidden)]
    #[must_use]
    pub fn surveyed(mut self, seen: &'a HashMap<String, Statistics>) -> Self {
        if let Form::Table { names: Some(names), columns } = &mut self.form {
            columns.iter_mut().zip(names.keys()).for_each(|(c, name)| c.surveyed = seen.get(name));
        }
        self
    }
}
