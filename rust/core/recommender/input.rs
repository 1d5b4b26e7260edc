//! Encodes a log, and a table of its items, from rows in memory or from a text file.

use std::path::Path;

use super::{LogColumns, RecommenderParams};
use crate::data::{ColumnKind, Encoder};
use crate::text::{ReadOptions, TextFile};
use crate::values::Type;
use crate::{Data, Dataset, Encoding, Examples, Result, Task};

type Columns = [(String, bool)];

fn in_memory<'a>(data: Data<'a>, encoding: &Encoding) -> Result<Dataset<'a>> {
    Dataset::new(Examples::unlabelled(data), Task::Regression, encoding)
}

fn from_file(
    paths: &[impl AsRef<Path>],
    options: &ReadOptions,
    encoding: &dyn Fn(&Columns) -> Result<Encoding>,
) -> Result<Dataset<'static>> {
    let file = TextFile::open(paths, options)?;
    let is_instant = |kind| matches!(kind, Type::Date | Type::Datetime | Type::Utc);
    let columns = file.columns().map(String::from).zip(file.types().into_iter().map(is_instant));
    let builder = Dataset::builder(Task::Regression, &encoding(&Vec::from_iter(columns))?);
    builder.read_unlabelled(&file)?.finish()
}

impl RecommenderParams {
    /// Encodes a log with an event on each row. Only its user, item and time are read.
    pub fn events<'a>(&self, log: Data<'a>) -> Result<Dataset<'a>> {
        let encoding = self.log_encoding(&log.names_and_times())?;
        in_memory(log, &encoding)
    }

    /// [`events`](Self::events) from a text file, or from the parts of one table.
    pub fn read_events(
        &self,
        paths: &[impl AsRef<Path>],
        options: &ReadOptions,
    ) -> Result<Dataset<'static>> {
        from_file(paths, options, &|columns| self.log_encoding(columns))
    }

    /// Encodes a table of the items of `events`. One column has their ids: that which is named as in
    /// the log, or like an item's id, or else the first. The others are their features.
    pub fn items<'a>(&self, events: &Dataset<'_>, table: Data<'a>) -> Result<Dataset<'a>> {
        let encoding = self.item_encoding(events, &table.names_and_times())?;
        in_memory(table, &encoding)
    }

    /// [`items`](Self::items) from a text file.
    pub fn read_items(
        &self,
        events: &Dataset<'_>,
        paths: &[impl AsRef<Path>],
        options: &ReadOptions,
    ) -> Result<Dataset<'static>> {
        from_file(paths, options, &|columns| self.item_encoding(events, columns))
    }

    /// How to encode a log with these columns: each one's name, and whether it holds instants.
    #[doc(hidden)]
    pub fn log_encoding(&self, columns: &Columns) -> Result<Encoding> {
        let LogColumns { user, item, time } = LogColumns::find(columns, self)?;
        let others = (0..columns.len()).filter(|&at| at != user && at != item && Some(at) != time);
        let name = |at: usize| columns[at].0.clone();
        Ok((Encoding::default().categorical(vec![name(user), name(item)]))
            .ignore(others.map(name).collect())
            .drop_row_ids(false)
            .derived_features(false))
    }

    /// How to encode a table of items with these columns.
    #[doc(hidden)]
    pub fn item_encoding(&self, events: &Dataset<'_>, columns: &Columns) -> Result<Encoding> {
        let in_log = events.encoder().name(self.fields(events.encoder())?.item);
        let names: Vec<_> = columns.iter().map(|column| column.0.clone()).collect();
        let id = names.get(LogColumns::find_item_id(&names, &in_log));
        Ok(Encoding::default().categorical(Vec::from_iter(id.cloned())).drop_row_ids(false))
    }

    /// The fields of an encoded log.
    pub(super) fn fields(&self, encoder: &Encoder) -> Result<LogColumns> {
        let fields = encoder.primary_fields().iter().enumerate();
        let columns = fields.map(|(at, field)| (encoder.name(at), field.kind == ColumnKind::Time));
        LogColumns::find(&Vec::from_iter(columns), self)
    }
}
