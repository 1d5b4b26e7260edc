//! The map from sparse indices to compact *slots*.
//!
//! Only indices that occur in training get a slot, so memory follows the features present. In
//! libffm's format a field belongs to an entry, so an index gets a slot for each of its fields.

use hashbrown::{HashMap, HashSet};

use super::{Entry, MAX_FIELDS};
use crate::Result;
use crate::data::block::UNSEEN;
use crate::file::{Reader, Writer, check};

/// The slots of a sparse model.
#[derive(Clone, Debug, Default)]
pub(crate) struct Slots {
    /// The width of the training matrix, if it had one.
    pub(crate) columns: Option<usize>,
    /// Each slot's index in the input; with hashing, its bucket.
    pub(crate) indices: Vec<u64>,
    /// Each slot's field, if the input named fields.
    pub(crate) fields: Option<Vec<u32>>,
    /// Whether an index has a slot for each of its fields. With hashing, and in a model of format
    /// 1, it has one slot, in the field where it was first met.
    pub(in crate::data) by_field: bool,
    /// Each index's first slot.
    low: Vec<u32>,
    high: HashMap<u64, u32>,
    /// The further slots, by index and field; and the indices that have some.
    further: HashMap<(u64, u32), u32>,
    shared: HashSet<u64>,
}

impl Slots {
    /// Indices below this are looked up in an array.
    const LOW: u64 = 1 << 20;

    pub(in crate::data) fn new(columns: Option<usize>, has_fields: bool, by_field: bool) -> Self {
        Self {
            columns,
            fields: has_fields.then(Vec::new),
            by_field: has_fields && by_field,
            ..Self::default()
        }
    }

    /// The first slot of an index, or `UNSEEN`.
    #[inline]
    pub(crate) fn get(&self, index: u64) -> u32 {
        let slot =
            if index < Self::LOW { self.low.get(index as usize) } else { self.high.get(&index) };
        slot.copied().unwrap_or(UNSEEN)
    }

    /// The slot of an index in a field, or `UNSEEN`.
    #[inline]
    pub(crate) fn find(&self, index: u64, field: u32) -> u32 {
        let first = self.get(index);
        if !self.by_field || first == UNSEEN || self.field(first as usize) == field {
            return first;
        }
        self.further.get(&(index, field)).copied().unwrap_or(UNSEEN)
    }

    /// Gives each entry that names no field the one that its index had in training.
    pub(in crate::data) fn fill_fields(&self, entries: &mut [Entry]) -> Result<(), (u64, String)> {
        let is_open = |entry: &&mut Entry| entry.field == Entry::NO_FIELD && entry.value != 0.0;
        for entry in entries.iter_mut().filter(is_open) {
            if self.shared.contains(&entry.index) {
                let why = "training had this index in several fields, so it needs its field; give \
                           the rows in libffm's format";
                return Err((entry.index, why.into()));
            }
            let slot = self.get(entry.index);
            entry.field = if slot == UNSEEN { 0 } else { self.field(slot as usize) };
        }
        Ok(())
    }

    /// `x17`, or `3:17` if other fields have that index too.
    pub(in crate::data) fn name(&self, slot: usize) -> String {
        match self.indices[slot] {
            index if self.shared.contains(&index) => format!("{}:{index}", self.field(slot)),
            index => format!("x{index}"),
        }
    }

    #[inline]
    pub(in crate::data) fn insert(&mut self, index: u64, field: u32) -> u32 {
        let field = if field == Entry::NO_FIELD { 0 } else { field };
        let known = self.find(index, field);
        if known != UNSEEN {
            return known;
        }
        let slot = self.indices.len() as u32;
        if self.get(index) != UNSEEN {
            self.further.insert((index, field), slot);
            self.shared.insert(index);
        } else if index < Self::LOW {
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

    pub(crate) fn field(&self, slot: usize) -> u32 {
        self.fields.as_ref().map_or(0, |fields| fields[slot])
    }

    /// These slots, numbered in this order.
    pub(in crate::data) fn select(&self, slots: &[usize]) -> Self {
        let mut chosen = Self::new(self.columns, self.fields.is_some(), self.by_field);
        for &slot in slots {
            chosen.insert(self.indices[slot], self.field(slot));
        }
        chosen
    }

    pub(in crate::data) fn write(&self, writer: &mut Writer) {
        writer.entry("columns", &self.columns);
        writer.array("indices", &self.indices);
        if let Some(fields) = &self.fields {
            writer.array("fields", fields);
        }
        if self.by_field {
            writer.entry("by_field", &true);
        }
    }

    pub(in crate::data) fn read(reader: &Reader<'_>) -> Result<Self> {
        let indices: Vec<u64> = reader.array("indices")?;
        let by_field = reader.has("by_field") && reader.entry("by_field")?;
        let mut slots = Self::new(reader.entry("columns")?, reader.has("fields"), by_field);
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
