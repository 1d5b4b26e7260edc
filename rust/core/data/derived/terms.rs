//! Reading a raw column into a field of terms.

use super::tokenizer::Tokenizer;
use crate::Result;
use crate::data::block::{Cells, UNSEEN, end_list};
use crate::data::encoder::Field;
use crate::data::input::{Data, Form};
use crate::values::{KeyBuffer, Spelling, Value};

/// Buffers that the encoding of terms reuses.
#[derive(Default)]
pub(in crate::data) struct TermBuffers {
    key: KeyBuffer,
    tokenizer: Tokenizer,
}

impl Field {
    /// A cell's text as a category would have it. That of a missing one is empty.
    fn text<'a>(&'a self, value: Value<'a>, buffer: &'a mut KeyBuffer) -> Result<&'a str, String> {
        let spelling = self.spelling.as_ref().unwrap_or(Spelling::unknown());
        Ok(spelling.key(value, buffer)?.unwrap_or_default())
    }

    /// Visits the text of some rows of the column at `position` of a table or dense matrix.
    pub(super) fn for_each_text(
        &self,
        (data, position, rows): (&Data<'_>, usize, &[usize]),
        buffer: &mut KeyBuffer,
        visit: &mut dyn FnMut(&str),
    ) -> Result<()> {
        for &row in rows {
            let value = match &data.form {
                Form::Table { columns, .. } => columns[position].value(row),
                Form::Dense(dense) => dense.get(row, position).into(),
                Form::Sparse(_) => unreachable!("sparse rows are not read by column"),
            };
            visit(self.text(value, buffer).map_err(|why| data.cell_error(position, row, why))?);
        }
        Ok(())
    }

    fn push_text(&self, text: &str, tokenizer: &mut Tokenizer, cells: &mut Cells) {
        let Cells::Lists { ends, codes } = cells else { unreachable!("terms are a list") };
        let code = |term: &str| self.vocabulary.get(term).unwrap_or(UNSEEN);
        tokenizer.terms(self.part, text, &mut |term| codes.push(code(term)));
        end_list(ends, codes);
    }

    /// Appends the terms of one cell to `cells`.
    pub(in crate::data) fn push_terms(
        &self,
        value: Value<'_>,
        buffers: &mut TermBuffers,
        cells: &mut Cells,
    ) -> Result<(), String> {
        self.push_text(self.text(value, &mut buffers.key)?, &mut buffers.tokenizer, cells);
        Ok(())
    }

    /// Appends the terms of some rows of a column to `cells`.
    pub(in crate::data) fn extend_terms(
        &self,
        rows: (&Data<'_>, usize, &[usize]),
        TermBuffers { key, tokenizer }: &mut TermBuffers,
        cells: &mut Cells,
    ) -> Result<()> {
        self.for_each_text(rows, key, &mut |text| self.push_text(text, tokenizer, cells))
    }
}
