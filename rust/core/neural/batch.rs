//! A borrowed range of rows.

use crate::data::span;
use crate::sgd::Rows;

#[derive(Clone, Copy, Debug)]
pub(super) struct Row<'a> {
    pub(super) ids: &'a [u32],
    /// Empty if every value is 1.
    pub(super) values: &'a [f32],
}

impl Row<'_> {
    #[inline(always)]
    pub(super) fn value(self, at: usize) -> f32 {
        self.values.get(at).copied().unwrap_or(1.0)
    }

    #[inline(always)]
    pub(super) fn entries(self) -> impl Iterator<Item = (usize, f32)> {
        self.ids.iter().enumerate().map(move |(at, &id)| (id as usize, self.value(at)))
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Batch<'a> {
    rows: &'a Rows,
    start: usize,
    end: usize,
}

impl<'a> Batch<'a> {
    pub(super) fn new(rows: &'a Rows) -> Self {
        Self { rows, start: 0, end: rows.len() }
    }

    pub(super) fn len(self) -> usize {
        self.end - self.start
    }

    /// Sub-batch number `index`, for sub-batches of `size` rows. The last may be shorter.
    pub(super) fn part(self, index: usize, size: usize) -> Self {
        let start = self.start + index * size;
        Self { start, end: self.end.min(start + size), ..self }
    }

    pub(super) fn parts(self, size: usize) -> impl Iterator<Item = Self> {
        (0..self.len().div_ceil(size)).map(move |index| self.part(index, size))
    }

    #[inline(always)]
    pub(super) fn row(self, index: usize) -> Row<'a> {
        let (ids, values) = self.rows.row(self.start + index);
        Row { ids, values: values.unwrap_or_default() }
    }

    #[inline(always)]
    pub(super) fn iter(self) -> impl Iterator<Item = Row<'a>> {
        (0..self.len()).map(move |index| self.row(index))
    }

    /// The feature ids of all its rows. The batch must not be empty.
    pub(super) fn ids(self) -> &'a [u32] {
        &self.rows.ids[span(&self.rows.ends, self.start).start..self.rows.ends[self.end - 1]]
    }

    pub(super) fn targets(self) -> &'a [f32] {
        &self.rows.targets[self.start..self.end]
    }

    pub(super) fn weights(self) -> &'a [f32] {
        &self.rows.weights[self.start..self.end]
    }
}
