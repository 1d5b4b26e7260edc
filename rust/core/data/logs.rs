//! What an event log and its table of items need of the encoder. Neither has a target.

use super::builder::DatasetBuilder;
use super::column::Column;
use super::encoder::{ColumnKind, Encoder};
use super::encoding::Encoding;
use super::input::{Data, Examples, Form};
use crate::text::{TextFile, default_blocking};
use crate::values::{KeyType, Spelling};
use crate::{Control, Result};

impl<'a> Examples<'a> {
    /// Rows that have no target.
    pub(crate) fn unlabelled(data: Data<'a>) -> Self {
        let zeros = Column::floats(vec![0.0; data.rows()]);
        Self::new(data, zeros)
    }
}

impl Column<'_> {
    /// Whether a model would read it as dates: by its type, or by its text.
    #[doc(hidden)]
    pub fn holds_instants(&self) -> bool {
        let mut schema = Encoder::default();
        let alone = Data::table([("column", self.clone())]);
        let inferred = alone.and_then(|data| schema.infer_schema(&data, &Encoding::default()));
        inferred.is_ok() && schema.kinds[0] == ColumnKind::Time
    }
}

impl Data<'_> {
    /// Each column's name, and whether it holds instants.
    pub(crate) fn names_and_times(&self) -> Vec<(String, bool)> {
        let is_time = |position: usize| match &self.form {
            Form::Table { columns, .. } => columns[position].holds_instants(),
            _ => false,
        };
        (0..self.width().unwrap_or(0)).map(|at| (self.name(at), is_time(at))).collect()
    }
}

impl DatasetBuilder {
    /// Adds the rows of an opened file that has no target.
    pub(crate) fn read_unlabelled(mut self, file: &TextFile) -> Result<Self> {
        let file = file.with_hints(&self.hints()?, default_blocking(), &Control::default())?;
        self.warnings.extend_from_slice(file.warnings());
        for batch in file.batches() {
            let pushed = self.push(&Examples::unlabelled(batch?.data(&[])?));
            self = pushed.map_err(|error| file.located(error, 0))?;
        }
        Ok(self)
    }
}

impl Encoder {
    /// A copy that reads only these primary fields, and ignores the other columns.
    pub(crate) fn only(&self, fields: &[usize]) -> Self {
        let mut encoder = self.clone();
        for at in (0..self.primary_fields().len()).filter(|at| !fields.contains(at)) {
            encoder.kinds[self.fields[at].position] = ColumnKind::Ignored;
        }
        encoder.fields.truncate(self.primary_fields().len());
        encoder.fields.retain(|field| encoder.kinds[field.position].is_read());
        Self { extra_fields: 0, ..encoder }
    }

    /// Adds to a field the categories of another encoder's field, and returns their codes here.
    pub(crate) fn add_categories(&mut self, field: usize, other: (&Self, usize)) -> Vec<u32> {
        let other = &other.0.fields[other.1];
        let mut find = self.finder(field);
        let known = other.vocabulary.keys().map(|key| find(key.into()).ok().flatten());
        let known: Vec<_> = known.collect();
        drop(find);
        let own = &mut self.fields[field];
        let (start, keys) = (own.vocabulary.len(), other.vocabulary.keys().zip(known));
        let codes = keys.map(|(key, code)| code.unwrap_or_else(|| own.vocabulary.insert(key)));
        let codes = codes.collect();
        own.vocabulary.widen_type(start);
        if own.vocabulary.len() > start && own.vocabulary.key_type() == KeyType::Text {
            own.merge_spelling(other);
        }
        codes
    }

    /// How a field's cells are written.
    pub(crate) fn spelling(&self, field: usize) -> &Spelling {
        self.fields[field].spelling.as_ref().unwrap_or(Spelling::unknown())
    }
}
