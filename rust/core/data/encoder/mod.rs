//! What a model knows about its columns and its target.

mod field;
mod storage;

pub use field::ColumnKind;
pub(crate) use field::Field;

use super::block::{MISSING, UNSEEN};
use super::cells::KeyBuffers;
use super::derived::Part;
use super::drift::TrainingShares;
use super::pruning::Usage;
use super::sparse::Slots;
use super::target::Task;
use super::vocabulary::Vocabulary;
use crate::Result;
use crate::values::{KeyType, Spelling, Value};

/// A function that gives a category's code, or `None` if it is missing or unseen.
pub trait Finder: FnMut(Value<'_>) -> Result<Option<u32>, String> {}

impl<F: FnMut(Value<'_>) -> Result<Option<u32>, String>> Finder for F {}

/// Turns raw rows into features. A model of a table has fields; a sparse model has slots instead.
#[derive(Clone, Debug, Default)]
pub struct Encoder {
    /// The names of all the columns of the training input, read or not.
    pub(super) names: Vocabulary,
    /// Whether the input gave those names. If not, columns are matched by position.
    pub(super) named: bool,
    /// What the input called the columns, if those were no names.
    pub(super) labels: Vec<String>,
    pub(super) kinds: Vec<ColumnKind>,
    pub(super) shares: TrainingShares,
    pub(super) fields: Vec<Field>,
    /// How many of the last fields are extra ones, derived from a column that also has an earlier.
    pub(super) extra_fields: usize,
    pub(super) slots: Option<Slots>,
    pub(super) slot_usage: Usage,
    pub(super) hash_buckets: Option<u32>,
    pub(super) min_count: u64,
    pub(super) max_categories: Option<usize>,
    pub(super) target_name: Option<String>,
    pub(super) weight_name: Option<String>,
    /// That of a regression target.
    pub(super) target_spelling: Option<Spelling>,
    pub(super) classes: Option<Vocabulary>,
}

impl Encoder {
    /// The number of fields, or of slots.
    pub fn width(&self) -> usize {
        self.slots.as_ref().map_or(self.fields.len(), |slots| slots.indices.len())
    }

    /// The number of columns that are read, or of slots.
    pub fn primary_width(&self) -> usize {
        self.width() - self.extra_fields
    }

    /// The number of columns of the training input. For a sparse file, its highest index and one.
    pub fn input_width(&self) -> usize {
        let Some(slots) = &self.slots else { return self.kinds.len() };
        slots.columns.unwrap_or_else(|| slots.indices.iter().max().map_or(0, |&i| i as usize + 1))
    }

    /// A bound on every [`position`](Self::position): the input's width, or more if the indices of
    /// a sparse input were hashed, since their positions are then buckets.
    pub fn positions(&self) -> usize {
        let slots = self.slots.iter().filter(|_| self.is_hashed());
        let buckets = slots.flat_map(|slots| &slots.indices);
        buckets.map(|&bucket| bucket as usize + 1).fold(self.input_width(), usize::max)
    }

    /// Whether the training input was a sparse matrix.
    pub fn is_sparse(&self) -> bool {
        self.slots.is_some()
    }

    /// Whether categories or indices are hashed into buckets.
    pub fn is_hashed(&self) -> bool {
        self.hash_buckets.is_some()
    }

    /// Whether the training input named its columns.
    pub fn is_named(&self) -> bool {
        self.named
    }

    /// Every column of the training table, read or not.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, ColumnKind)> {
        self.names.keys().zip(self.kinds.iter().copied())
    }

    /// The position in the training input of a field or slot.
    pub fn position(&self, index: usize) -> usize {
        match &self.slots {
            Some(slots) => slots.indices[index] as usize,
            None => self.fields[index].position,
        }
    }

    /// What a field reads of its column. A slot is whole.
    pub fn part(&self, index: usize) -> Part {
        self.fields.get(index).map_or(Part::Whole, |field| field.part)
    }

    /// The name of a field or slot: that of its column, and for an extra field `column.part`.
    pub fn name(&self, index: usize) -> String {
        match self.part(index).name().filter(|_| index >= self.primary_fields().len()) {
            Some(part) => format!("{}.{part}", self.column_name(index)),
            None => self.column_name(index),
        }
    }

    /// The name of the column that a field or slot reads.
    pub fn column_name(&self, index: usize) -> String {
        match (&self.slots, self.hash_buckets) {
            (Some(slots), Some(_)) => format!("#{}", slots.indices[index]),
            (Some(slots), None) => slots.name(index),
            (None, _) => self.names.key(self.fields[index].position).into(),
        }
    }

    /// The categories of a field.
    pub fn vocabulary(&self, field: usize) -> &Vocabulary {
        &self.fields[field].vocabulary
    }

    /// Looks up the categories of a field.
    pub fn finder(&self, field: usize) -> impl Finder {
        let mut buffers = KeyBuffers::default();
        move |value: Value<'_>| {
            let code = self.fields[field].encoder(self.hash_buckets, &mut buffers).code(value)?;
            Ok((code < MISSING).then_some(code))
        }
    }

    /// The sorted classes, or `None` for regression.
    pub fn classes(&self) -> Option<&Vocabulary> {
        self.classes.as_ref()
    }

    /// The name of the target's column in training, if it had one.
    pub fn target_name(&self) -> Option<&str> {
        self.target_name.as_deref()
    }

    /// The name of the column that last gave the rows their weights, if one did.
    pub fn weight_name(&self) -> Option<&str> {
        self.weight_name.as_deref()
    }

    /// Whether the target is a class or a value.
    pub fn task(&self) -> Task {
        if self.classes.is_some() { Task::Classification } else { Task::Regression }
    }

    /// Scores for a row: a probability for each class, or one value.
    pub(crate) fn outputs(&self) -> usize {
        self.classes.as_ref().map_or(1, Vocabulary::len)
    }

    pub(crate) fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// One field for each column that is read, in their order. The extra fields come after them.
    pub(crate) fn primary_fields(&self) -> &[Field] {
        &self.fields[..self.fields.len() - self.extra_fields]
    }

    /// The index of the primary field of the column at `position`.
    pub(crate) fn primary_index(&self, position: usize) -> usize {
        self.primary_fields().partition_point(|field| field.position < position)
    }

    /// The primary field of a field's column. A slot is its own.
    pub(crate) fn primary_of(&self, index: usize) -> usize {
        if index < self.primary_width() { index } else { self.primary_index(self.position(index)) }
    }

    /// The position of each column or slot that is read, with the sum of its fields' `values`.
    pub(crate) fn sum_by_column(&self, values: &[f64]) -> Vec<(usize, f64)> {
        let (primary, extra) = values.split_at(self.primary_width());
        let mut sums: Vec<_> =
            primary.iter().enumerate().map(|(at, &value)| (self.position(at), value)).collect();
        for (field, value) in self.fields[self.primary_fields().len()..].iter().zip(extra) {
            sums[self.primary_index(field.position)].1 += value;
        }
        sums
    }

    pub(crate) fn slots(&self) -> Option<&Slots> {
        self.slots.as_ref()
    }

    /// Whether this reads the same columns as `earlier`, and gives its categories the same codes
    /// unless it evicts some.
    pub(crate) fn extends(&self, earlier: &Self) -> bool {
        let slots = match (&self.slots, &earlier.slots) {
            (Some(own), Some(earlier)) => {
                self.evicts() || own.indices.starts_with(&earlier.indices)
            }
            (own, earlier) => own.is_none() && earlier.is_none(),
        };
        let classes = match (&self.classes, &earlier.classes) {
            (Some(own), Some(earlier)) => own.len() == earlier.len() && own.starts_with(earlier),
            (own, earlier) => own.is_none() && earlier.is_none(),
        };
        let mut fields = self.fields.iter().zip(&earlier.fields);
        slots
            && classes
            && self.kinds == earlier.kinds
            && self.fields.iter().map(|f| f.part).eq(earlier.fields.iter().map(|f| f.part))
            && self.names.starts_with(&earlier.names)
            && (self.evicts()
                || fields.all(|(own, earlier)| own.vocabulary.starts_with(&earlier.vocabulary)))
    }

    /// For each category of a field of `earlier`, or each of its slots: the code that it has in
    /// this encoder, which [extends](Self::extends) that one, or `UNSEEN` if it was evicted.
    pub(crate) fn new_codes(&self, earlier: &Self, field: usize) -> Vec<u32> {
        if let Some((own, slots)) = self.slots.as_ref().zip(earlier.slots.as_ref()) {
            let find = |(slot, &index)| own.find(index, slots.field(slot));
            return slots.indices.iter().enumerate().map(find).collect();
        }
        let own = self.vocabulary(field);
        let find = |(code, key): (usize, &str)| match code < own.len() && own.key(code) == key {
            true => code as u32,
            false => own.get(&own.compared(key)).unwrap_or(UNSEEN),
        };
        earlier.vocabulary(field).keys().enumerate().map(find).collect()
    }
}

pub(super) fn positional_names(columns: usize) -> Vocabulary {
    let names: Vec<String> = (0..columns).map(|position| format!("x{position}")).collect();
    Vocabulary::of(KeyType::Text, names.iter().map(String::as_str))
}
