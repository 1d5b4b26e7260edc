//! The labels of columns that are matched by position, such as the integers of a pandas frame.
//!
//! They let a caller notice the same columns in another order. Scoring never reads them.

use super::builder::DatasetBuilder;
use super::encoder::Encoder;
use crate::Result;
use crate::file::{Reader, Writer, check};

impl DatasetBuilder {
    /// Records a label for each column of an input that has no names.
    #[doc(hidden)]
    #[must_use]
    pub fn labels(mut self, labels: Vec<String>) -> Self {
        self.encoder.labels = labels;
        self
    }
}

impl Encoder {
    /// A label for each column, or none.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    pub(super) fn write_labels(&self, writer: &mut Writer) {
        if !self.labels.is_empty() {
            writer.strings("labels", self.labels.iter().map(String::as_str));
        }
    }

    pub(super) fn read_labels(&mut self, reader: &Reader<'_>) -> Result<()> {
        if !reader.has("labels.text") {
            return Ok(());
        }
        reader.strings("labels", |label| {
            self.labels.push(label.into());
            Ok(())
        })?;
        check(self.labels.len() == self.kinds.len(), "the labels")
    }
}
