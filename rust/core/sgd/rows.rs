//! Rows as lists of feature ids: the input of every network.

use crate::data::span;

/// Compressed sparse rows. For a table, a row's features are ordered by field.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rows {
    pub(crate) ends: Vec<usize>,
    pub(crate) ids: Vec<u32>,
    /// A value for each id, or none at all if the layout's values are always 1.
    pub(crate) values: Vec<f32>,
    /// In training, a standardised value or the index of a class for each row.
    pub(crate) targets: Vec<f32>,
    /// In training, a weight for each row. Their mean is about 1.
    pub(crate) weights: Vec<f32>,
}

impl Rows {
    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    /// A row's ids, and its values unless they are all 1.
    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> (&[u32], Option<&[f32]>) {
        let range = span(&self.ends, row);
        (&self.ids[range.clone()], (!self.values.is_empty()).then(|| &self.values[range]))
    }

    /// A row's ids, each with its value.
    pub(crate) fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f32)> + Clone {
        span(&self.ends, row)
            .map(|at| (self.ids[at] as usize, self.values.get(at).copied().unwrap_or(1.0)))
    }

    pub(crate) fn clear(&mut self) {
        self.ends.clear();
        self.ids.clear();
        self.values.clear();
        self.targets.clear();
        self.weights.clear();
    }
}
