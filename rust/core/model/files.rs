//! Scoring a text file.

use std::path::Path;

use super::Model;
use crate::Result;
use crate::text::{ReadOptions, TextFile};

impl Model {
    /// The scores of every row of a text file, or of the parts of one table, row after row.
    ///
    /// Columns are found by name, and read as they were in training.
    pub fn predict_file(
        &self,
        paths: &[impl AsRef<Path>],
        options: &ReadOptions,
    ) -> Result<Vec<f64>> {
        let file = TextFile::open_for(paths, options, &self.encoder().hints())?;
        let mut scores = Vec::new();
        for batch in file.batches() {
            let earlier = (scores.len() / self.outputs()) as i64;
            let found = self.predict(&batch?.data(&[])?);
            scores.extend(found.map_err(|error| file.located(error, earlier))?);
        }
        Ok(scores)
    }
}
