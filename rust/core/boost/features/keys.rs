//! Groups the training rows by a *key*: a category, a day, a number, or a pair of those.

use hashbrown::HashMap;

use crate::boost::monotone::Constraint;
use crate::data::{Cells, ColumnKind, Features, Part};
use crate::random::keyed;
use crate::{Control, Dataset, Result};

/// The most distinct values of a number that is a key, and the most days of a time.
const MAX_NUMBERS: usize = 256;
const MAX_DAYS: usize = 1 << 14;
const MIN_ID_KEYS: usize = 30;

/// A field that gives a key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct KeyField {
    pub(super) index: usize,
    pub(super) kind: ColumnKind,
}

impl KeyField {
    #[inline]
    pub(super) fn key(self, all: &[Cells], row: usize) -> u64 {
        let number = match &all[self.index] {
            Cells::Numbers(numbers) if numbers[row].is_nan() => return u64::MAX,
            Cells::Numbers(numbers) => numbers[row],
            cells => return cells.codes()[row].into(),
        };
        let value =
            if self.kind == ColumnKind::Time { (number / 86_400.0).floor() } else { number };
        (value + 0.0).to_bits()
    }
}

/// The key of a pair. Model files depend on it.
#[inline]
pub(super) fn pair_key(first: u64, second: u64) -> u64 {
    keyed(first, second)
}

/// The index of each row's key, in one byte where that will do.
pub(super) enum Ids {
    Narrow(Vec<u8>),
    Wide(Vec<u32>),
}

impl Ids {
    #[inline(always)]
    pub(super) fn get(&self, row: usize) -> usize {
        match self {
            Self::Narrow(ids) => ids[row].into(),
            Self::Wide(ids) => ids[row] as usize,
        }
    }

    #[inline]
    fn push(&mut self, id: u32) {
        match (&mut *self, u8::try_from(id)) {
            (Self::Narrow(ids), Ok(id)) => ids.push(id),
            (Self::Narrow(ids), Err(_)) => {
                *self = Self::Wide(ids.iter().map(|&id| id.into()).chain([id]).collect());
            }
            (Self::Wide(ids), _) => ids.push(id),
        }
    }
}

/// The rows' keys of one field or of a pair.
pub(super) struct Keys {
    pub(super) fields: (KeyField, Option<KeyField>),
    /// The distinct keys, and the rows that have each.
    pub(super) keys: Vec<u64>,
    pub(super) counts: Vec<u32>,
    pub(super) ids: Ids,
    /// Whether the trees have this field as a flag.
    is_flag: bool,
}

impl Keys {
    fn new(fields: (KeyField, Option<KeyField>), is_flag: bool) -> Self {
        Self { fields, keys: Vec::new(), counts: Vec::new(), ids: Ids::Narrow(Vec::new()), is_flag }
    }

    #[inline]
    fn push(&mut self, key: u64, ids: &mut HashMap<u64, u32>) {
        let id = *ids.entry(key).or_insert_with(|| {
            self.keys.push(key);
            self.counts.push(0);
            self.keys.len() as u32 - 1
        });
        self.counts[id as usize] += 1;
        self.ids.push(id);
    }

    /// The keys of each category, each time with calendar parts, and each number with few values.
    /// A constrained field has none, and without a category or a time no field has.
    pub(super) fn of_fields(
        data: &Dataset<'_>,
        constraints: &[Constraint],
        control: &Control<'_>,
    ) -> Result<Vec<Self>> {
        let (fields, mut open) = (data.encoder().fields(), Vec::new());
        let extra = &fields[data.encoder().primary_fields().len()..];
        for (index, field) in fields.iter().enumerate() {
            let limit = match field.kind {
                _ if constraints[index] != Constraint::Free => continue,
                ColumnKind::Category => usize::MAX,
                ColumnKind::Time if extra.iter().any(|part| part.position == field.position) => {
                    MAX_DAYS
                }
                ColumnKind::Number if field.part != Part::DayOfYear => MAX_NUMBERS,
                _ => continue,
            };
            let is_flag = field.kind == ColumnKind::Category && field.vocabulary.len() <= 2;
            let keys = Self::new((KeyField { index, kind: field.kind }, None), is_flag);
            open.push((keys, HashMap::new(), limit));
        }
        if open.iter().all(|(keys, ..)| keys.is_number()) {
            return Ok(Vec::new());
        }
        data.for_each_block(|_, block| {
            let Features::Columns(all) = &block.features else { return Ok(()) };
            open.retain_mut(|(keys, ids, limit)| {
                (0..block.rows()).all(|row| {
                    keys.push(keys.fields.0.key(all, row), ids);
                    ids.len() <= *limit
                })
            });
            control.check()
        })?;
        Ok(open.into_iter().map(|(keys, ..)| keys).filter(Self::is_informative).collect())
    }

    /// The keys of the pair of `self` and `other`, for the first `rows` rows of every `step`.
    pub(super) fn paired(&self, other: &Self, rows: usize, step: usize) -> Self {
        let mut pair = Self::new((self.fields.0, Some(other.fields.0)), false);
        let mut ids = HashMap::with_capacity((self.keys.len() * other.keys.len()).min(rows / step));
        for row in (0..rows).step_by(step) {
            pair.push(
                pair_key(self.keys[self.ids.get(row)], other.keys[other.ids.get(row)]),
                &mut ids,
            );
        }
        pair
    }

    pub(super) fn is_number(&self) -> bool {
        self.fields.0.kind == ColumnKind::Number && self.fields.1.is_none()
    }

    /// Whether this is a category with many keys.
    pub(super) fn is_id(&self) -> bool {
        self.fields.0.kind == ColumnKind::Category && self.keys.len() >= MIN_ID_KEYS
    }

    /// Whether the keys vary, and more than one row in twenty shares its key.
    pub(super) fn is_informative(&self) -> bool {
        let rows: u64 = self.counts.iter().map(|&count| u64::from(count)).sum();
        self.keys.len() > 1 && (20 * self.keys.len() as u64 <= 19 * rows || rows < 100)
    }

    /// Whether the trees can read this field only through its statistics.
    pub(super) fn needs_statistics(&self) -> bool {
        !self.is_number() && !self.is_flag
    }
}
