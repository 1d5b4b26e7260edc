//! Sparse input, and the map from its indices to compact *slots*.
//!
//! Only indices that occur in training get a slot, so memory follows the features present.

use std::borrow::Cow;

use hashbrown::HashMap;

use super::block::UNSEEN;
use super::encoder::Encoder;
use super::input::{Data, Form};
use crate::file::{Reader, Writer, check};
use crate::{Error, Result};

/// Fields are numbered below this.
const MAX_FIELDS: i64 = 1 << 16;

#[derive(Clone, Debug)]
pub(super) struct Csr<'a> {
    starts: Cow<'a, [i64]>,
    indices: Cow<'a, [i64]>,
    values: Cow<'a, [f64]>,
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

impl<'a> Csr<'a> {
    pub(super) fn new(
        starts: Cow<'a, [i64]>,
        indices: Cow<'a, [i64]>,
        values: Cow<'a, [f64]>,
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
        if let Some(index) = indices.iter().find(|&&index| index as u64 >= limit) {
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
            index: self.indices[at] as u64,
            value: self.values[at],
            field: self.fields.as_ref().map_or(0, |fields| fields[at] as u32),
        }));
    }
}

/// Sorts a row by index, adds up repeats and drops zeros.
pub(super) fn canonicalize(entries: &mut Vec<Entry>) {
    if !entries.is_sorted_by(|a, b| a.index < b.index) {
        entries.sort_unstable_by(|a, b| a.index.cmp(&b.index).then(a.value.total_cmp(&b.value)));
        entries.dedup_by(|later, kept| {
            let same = later.index == kept.index;
            kept.value += if same { later.value } else { 0.0 };
            same
        });
    }
    entries.retain(|entry| entry.value != 0.0);
}

/// The slots of a sparse model.
#[derive(Clone, Debug, Default)]
pub(crate) struct Slots {
    /// The width of the training matrix, if it had one.
    pub(crate) columns: Option<usize>,
    /// Each slot's index in the input; with hashing, its bucket.
    pub(crate) indices: Vec<u64>,
    /// Each slot's field where it was first met, if the input named fields.
    pub(crate) fields: Option<Vec<u32>>,
    low: Vec<u32>,
    high: HashMap<u64, u32>,
}

impl Slots {
    /// Indices below this are looked up in an array.
    const LOW: u64 = 1 << 20;

    pub(super) fn new(columns: Option<usize>, has_fields: bool) -> Self {
        Self { columns, fields: has_fields.then(Vec::new), ..Self::default() }
    }

    /// The slot of an index, or `UNSEEN`.
    #[inline]
    pub(crate) fn get(&self, index: u64) -> u32 {
        let slot =
            if index < Self::LOW { self.low.get(index as usize) } else { self.high.get(&index) };
        slot.copied().unwrap_or(UNSEEN)
    }

    #[inline]
    pub(super) fn insert(&mut self, index: u64, field: u32) -> u32 {
        let known = self.get(index);
        if known != UNSEEN {
            return known;
        }
        let slot = self.indices.len() as u32;
        if index < Self::LOW {
            self.low.resize(self.low.len().max(index as usize + 1), UNSEEN);
            self.low[index as usize] = slot;
        } else {
            self.high.insert(index, slot);
        }
        self.indices.push(index);
        if let Some(fields) = &mut self.fields {
            fields.push(field);
        }
        slot
    }

    pub(super) fn field(&self, slot: usize) -> u32 {
        self.fields.as_ref().map_or(0, |fields| fields[slot])
    }

    /// These slots, numbered in this order.
    pub(super) fn select(&self, slots: &[usize]) -> Self {
        let mut chosen = Self::new(self.columns, self.fields.is_some());
        for &slot in slots {
            chosen.insert(self.indices[slot], self.field(slot));
        }
        chosen
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.entry("columns", &self.columns);
        writer.array("indices", &self.indices);
        if let Some(fields) = &self.fields {
            writer.array("fields", fields);
        }
    }

    pub(super) fn read(reader: &Reader<'_>) -> Result<Self> {
        let indices: Vec<u64> = reader.array("indices")?;
        let mut slots = Self::new(reader.entry("columns")?, reader.has("fields"));
        let fields = match slots.fields {
            Some(_) => reader.array_of("fields", indices.len())?,
            None => vec![0u32; indices.len()],
        };
        for (slot, (&index, &field)) in indices.iter().zip(&fields).enumerate() {
            let fits = i64::from(field) < MAX_FIELDS
                && index < slots.columns.map_or(u64::MAX, |columns| columns as u64);
            check(fits && slots.insert(index, field) as usize == slot, "the sparse indices")?;
        }
        Ok(slots)
    }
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
        let indices = match &data.form {
            Form::Sparse(matrix) => &matrix.indices[..],
            _ => &[],
        };
        let (width, sparse_width) = (self.input_width(), self.slots.as_ref().map(|s| s.columns));
        let Some(found) = data.width() else {
            let is_shifted = sparse_width != Some(None)
                && indices.contains(&(width as i64))
                && indices.iter().all(|index| (1..=width as i64).contains(index));
            return is_shifted.then(|| {
                format!(
                    "the file's indices seem to count from 1 to {width}, but the model was trained \
                     on a matrix, whose columns count from 0; load the file as that matrix was loaded"
                )
            });
        };
        let uses_zero = || match data.as_dense() {
            Some(dense) => (0..dense.rows).any(|row| dense.get(row, 0) != 0.0),
            None => indices.contains(&0),
        };
        (self.counts_from_one() && (found + 1 == width || uses_zero())).then(|| {
            "the training file's indices count from 1, but this matrix seems to hold its feature 1 \
             in column 0; give the model the file's path, or load it with zero_based=True"
                .into()
        })
    }
}
