//! Sparse input, and the warnings about how it numbers its features.

mod slots;

use std::borrow::Cow;

use hashbrown::HashMap;

pub(crate) use slots::Slots;

use super::block::UNSEEN;
use super::builder::DatasetBuilder;
use super::encoder::Encoder;
use super::input::{Data, Form};
use crate::{Error, Result};

/// Fields are numbered below this.
const MAX_FIELDS: i64 = 1 << 16;

/// The indices or the values of a sparse matrix, at either width.
#[derive(Clone, Debug)]
pub enum Numbers<'a, Narrow, Wide: Clone> {
    /// 32 bits each.
    Narrow(&'a [Narrow]),
    /// 64 bits each.
    Wide(Cow<'a, [Wide]>),
}

impl<Narrow: Copy + Into<Wide>, Wide: Copy> Numbers<'_, Narrow, Wide> {
    fn len(&self) -> usize {
        match self {
            Self::Narrow(all) => all.len(),
            Self::Wide(all) => all.len(),
        }
    }

    #[inline(always)]
    fn get(&self, at: usize) -> Wide {
        match self {
            Self::Narrow(all) => all[at].into(),
            Self::Wide(all) => all[at],
        }
    }

    fn find(&self, is_wanted: impl Fn(&Wide) -> bool) -> Option<Wide> {
        match self {
            Self::Narrow(all) => all.iter().map(|&x| x.into()).find(is_wanted),
            Self::Wide(all) => all.iter().copied().find(is_wanted),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Csr<'a> {
    starts: Cow<'a, [i64]>,
    indices: Numbers<'a, i32, i64>,
    values: Numbers<'a, f32, f64>,
    pub(super) fields: Option<Cow<'a, [i64]>>,
    pub(super) columns: Option<usize>,
}

/// One stored cell of a row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) index: u64,
    pub(super) value: f64,
    pub(super) field: u32,
}

impl Entry {
    /// The field of an entry whose input names none.
    pub(super) const NO_FIELD: u32 = u32::MAX;

    /// The entry that `score_row` names `x17`, `17`, or with its field `3:17`. It has no value yet.
    pub(super) fn named(name: &str) -> Option<Self> {
        let (field, index) = match name.split_once(':') {
            Some((field, index)) => (u32::from(field.parse::<u16>().ok()?), index),
            None => (Self::NO_FIELD, name.strip_prefix('x').unwrap_or(name)),
        };
        Some(Self { index: index.parse().ok()?, value: 0.0, field })
    }
}

impl<'a> Csr<'a> {
    pub(super) fn new(
        starts: Cow<'a, [i64]>,
        indices: Numbers<'a, i32, i64>,
        values: Numbers<'a, f32, f64>,
        columns: Option<usize>,
    ) -> Result<Self> {
        let stored = indices.len().min(values.len()) as i64;
        let within = starts.first() >= Some(&0) && starts.last() <= Some(&stored);
        if !within || !starts.is_sorted() {
            return Err(Error::data(
                "the row starts of a sparse matrix must not fall, and must lie within its entries",
            ));
        }
        let limit = columns.map_or(1 << 63, |columns| columns as u64);
        if let Some(index) = indices.find(|&index| index as u64 >= limit) {
            return Err(Error::data(format!("the index {index} is outside the sparse matrix")));
        }
        Ok(Self { starts, indices, values, fields: None, columns })
    }

    pub(super) fn set_fields(&mut self, fields: Cow<'a, [i64]>) -> Result<()> {
        if fields.len() != self.indices.len() || fields.iter().any(|f| !(0..MAX_FIELDS).contains(f))
        {
            return Err(Error::data(format!(
                "each entry of a sparse matrix needs one field, from 0 to {}",
                MAX_FIELDS - 1
            )));
        }
        self.fields = Some(fields);
        Ok(())
    }

    pub(super) fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// Appends a row's entries as they are stored.
    pub(super) fn row(&self, row: usize, out: &mut Vec<Entry>) {
        out.extend((self.starts[row] as usize..self.starts[row + 1] as usize).map(|at| Entry {
            index: self.indices.get(at) as u64,
            value: self.values.get(at),
            field: self.fields.as_ref().map_or(Entry::NO_FIELD, |fields| fields[at] as u32),
        }));
    }
}

/// Sorts a row by index, adds up repeats and drops zeros.
/// With `by_field`, an index in another field is no repeat.
pub(super) fn canonicalize(entries: &mut Vec<Entry>, by_field: bool) {
    let key = |entry: &Entry| (entry.index, if by_field { entry.field } else { 0 });
    if !entries.is_sorted_by(|a, b| key(a) < key(b)) {
        entries.sort_unstable_by(|a, b| key(a).cmp(&key(b)).then(a.value.total_cmp(&b.value)));
        entries.dedup_by(|later, kept| {
            let same = key(later) == key(kept);
            kept.value += if same { later.value } else { 0.0 };
            same
        });
    }
    entries.retain(|entry| entry.value != 0.0);
}

impl Encoder {
    /// Whether the training input was a libsvm or libffm file whose indices may count from 1.
    pub fn counts_from_one(&self) -> bool {
        let from_file = self.slots.as_ref().filter(|slots| slots.columns.is_none());
        !self.is_hashed() && from_file.is_some_and(|slots| slots.get(0) == UNSEEN)
    }

    /// A warning if `data` seems to number its features one off from the training input. Most
    /// libsvm files count from 1, and scikit-learn loads feature 1 into column 0.
    pub fn index_warning(&self, data: &Data<'_>) -> Option<String> {
        let has_index = |is_wanted: &dyn Fn(&i64) -> bool| match &data.form {
            Form::Sparse(matrix) => matrix.indices.find(is_wanted).is_some(),
            _ => false,
        };
        let (width, sparse_width) = (self.input_width(), self.slots.as_ref().map(|s| s.columns));
        let Some(found) = data.width() else {
            let is_shifted = sparse_width != Some(None)
                && has_index(&|&index| index == width as i64)
                && !has_index(&|index| !(1..=width as i64).contains(index));
            return is_shifted.then(|| {
                format!(
                    "the file's indices seem to count from 1 to {width}, but the model was trained \
                     on a matrix, whose columns count from 0; load the file as that matrix was loaded"
                )
            });
        };
        let uses_zero = || match data.as_dense() {
            Some(dense) => (0..dense.rows).any(|row| dense.get(row, 0) != 0.0),
            None => has_index(&|&index| index == 0),
        };
        (self.counts_from_one() && (found + 1 == width || uses_zero())).then(|| {
            "the training file's indices count from 1, but this matrix seems to hold its feature 1 \
             in column 0; give the model the file's path, or load it with zero_based=True"
                .into()
        })
    }
}

impl DatasetBuilder {
    /// Warns once if hashing, which goes by the index alone, would merge features of two fields.
    pub(super) fn check_hashed_fields(&mut self, data: &Data<'_>, rows: &[usize]) {
        const WARNING: &str = "some indices are used in several fields, but hash_buckets hashes \
                               the index alone and so merges them; leave it unset, or give each \
                               field indices of its own";
        let Form::Sparse(matrix) = &data.form else { return };
        let is_warned = self.warnings.iter().any(|warning| warning == WARNING);
        if !self.encoder.is_hashed() || matrix.fields.is_none() || is_warned {
            return;
        }
        let (mut entries, mut fields) = (Vec::new(), HashMap::new());
        rows.iter().take(1000).for_each(|&row| matrix.row(row, &mut entries));
        // Indices that are hashes themselves collide now and then.
        let is_moved =
            |entry: &&Entry| *fields.entry(entry.index).or_insert(entry.field) != entry.field;
        if 20 * entries.iter().filter(is_moved).count() > entries.len() {
            self.warnings.push(WARNING.into());
        }
    }
}
