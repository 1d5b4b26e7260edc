//! Datasets of some of another's rows, which share its encoder.

use super::block::{Block, Cells, Features, SparseRows, UNSEEN, span};
use super::dataset::{CodeCounts, Dataset};
use super::encoder::{ColumnKind, Encoder};
use super::store::Store;
use crate::file::{Reader, Writer, check};
use crate::{Control, Result};

/// The bytes that a subset of rows in memory may keep there. The rest goes to disk.
const SUBSET_BUDGET: usize = 256 << 20;

impl Dataset<'_> {
    /// No rows, but this encoder and `validate_by` column. `budget` is the bytes of rows that may
    /// stay in memory, unless this dataset's have not.
    pub(super) fn emptied(&self, budget: usize) -> Dataset<'static> {
        let zeros =
            |seen: &CodeCounts| CodeCounts { counts: vec![0; seen.counts.len()], missing: 0 };
        let mut empty = Dataset {
            code_counts: self.code_counts.iter().map(zeros).collect(),
            split_column: self.split_column.clone(),
            ..Dataset::frozen(self.encoder.clone())
        };
        if !self.is_spilled() {
            empty.store = Store::new(budget);
        }
        empty
    }

    pub(super) fn add_block(&mut self, block: Block) -> Result<()> {
        for (field, seen) in self.code_counts.iter_mut().enumerate() {
            let codes = match &block.features {
                Features::Columns(fields) => fields[field].codes(),
                Features::Sparse(sparse) => &sparse.slots,
            };
            seen.add(codes, seen.counts.len());
        }
        self.totals.add(&block, self.encoder.classes().map(|classes| classes.len()));
        self.store.push(block)
    }

    /// The rows that are not `held_out` (an ascending list), with those as their validation rows.
    /// A category that only held-out rows have is unseen there, as it would be in new data.
    pub(crate) fn without(
        &self,
        held_out: &[u32],
        control: &Control<'_>,
    ) -> Result<(Dataset<'static>, AbsentCategories)> {
        let part = |is_held_out: bool, absent: &AbsentCategories| -> Result<_> {
            let (mut part, mut rest) = (self.emptied(SUBSET_BUDGET), held_out);
            self.for_each_block(|first, block| {
                let is_wanted = |&row: &usize| {
                    let is_next = rest.first() == Some(&((first + row) as u32));
                    rest = &rest[usize::from(is_next)..];
                    is_next == is_held_out
                };
                let rows = Vec::from_iter((0..block.rows()).filter(is_wanted));
                if !rows.is_empty() {
                    let mut block =
                        block.select(&rows, rows.iter().map(|&at| block.weight(at)).collect());
                    absent.mask(&mut block.features);
                    part.add_block(block)?;
                }
                control.check()
            })?;
            Ok(part)
        };
        let mut training = part(false, &AbsentCategories::default())?;
        let absent = AbsentCategories::of(&training);
        training.validation = Some(Box::new(part(true, &absent)?));
        Ok((training, absent))
    }
}

/// The categories of an encoder that none of a model's training rows had. The model must read them
/// as unseen, since whatever it holds for them is untrained.
#[derive(Clone, Debug, Default)]
pub(crate) struct AbsentCategories {
    /// For each field that has any, its index and their codes, ascending.
    fields: Vec<(usize, Vec<u32>)>,
}

impl AbsentCategories {
    fn of(data: &Dataset<'_>) -> Self {
        let fields = data.encoder.fields().iter().enumerate();
        let absent = |field: usize| (0..).zip(data.counts(field)).filter(|(_, rows)| **rows == 0);
        let categories = fields.filter(|(_, field)| field.kind == ColumnKind::Category);
        let lists =
            categories.map(|(at, _)| (at, Vec::from_iter(absent(at).map(|(code, _)| code))));
        Self { fields: lists.filter(|(_, codes)| !codes.is_empty()).collect() }
    }

    fn mask(&self, features: &mut Features) {
        let Features::Columns(all) = features else { return };
        for (field, absent) in &self.fields {
            let Cells::Codes(codes) = &mut all[*field] else { continue };
            let known = codes.iter_mut().filter(|code| absent.binary_search(code).is_ok());
            known.for_each(|code| *code = UNSEEN);
        }
    }

    /// `features` with these categories unseen. If that takes a copy, it is made in `copy`, without
    /// allocating once that has held as much.
    pub(crate) fn masked<'a>(
        &self,
        features: &'a Features,
        copy: &'a mut Features,
    ) -> &'a Features {
        let Features::Columns(all) = features else { return features };
        if self.fields.is_empty() {
            return features;
        }
        let kind = std::mem::discriminant::<Cells>;
        match copy {
            Features::Columns(own) if own.iter().map(kind).eq(all.iter().map(kind)) => {
                for (own, cells) in own.iter_mut().zip(all) {
                    own.clear();
                    own.extend_from(cells, 0..features.rows());
                }
            }
            _ => *copy = features.clone(),
        }
        self.mask(copy);
        copy
    }

    pub(crate) fn write(&self, w: &mut Writer) {
        let sizes =
            self.fields.iter().flat_map(|(field, codes)| [*field as u32, codes.len() as u32]);
        w.array("fields", &Vec::from_iter(sizes));
        w.array("codes", &Vec::from_iter(self.fields.iter().flat_map(|field| &field.1).copied()));
    }

    pub(crate) fn read(r: &Reader<'_>, encoder: &Encoder) -> Result<Self> {
        let (codes, mut fields) = (r.array::<u32>("codes")?, Vec::new());
        let mut rest = &codes[..];
        for &[field, len] in r.array::<u32>("fields")?.as_chunks().0 {
            let own = rest.split_off(..len as usize).unwrap_or_default();
            let is_valid = (field as usize) < encoder.fields().len() && own.len() == len as usize;
            check(is_valid && own.is_sorted(), "the absent categories")?;
            fields.push((field as usize, own.to_vec()));
        }
        Ok(Self { fields })
    }
}

impl Cells {
    /// Appends some rows of `other`, a field of the same kind.
    pub(crate) fn extend_from(&mut self, other: &Self, rows: impl Iterator<Item = usize>) {
        match (self, other) {
            (Self::Codes(own), Self::Codes(codes)) => own.extend(rows.map(|row| codes[row])),
            (Self::Numbers(own), Self::Numbers(all)) => own.extend(rows.map(|row| all[row])),
            (Self::Lists { ends: own_ends, codes: own }, Self::Lists { ends, codes }) => {
                for row in rows {
                    own.extend_from_slice(&codes[span(ends, row)]);
                    own_ends.push(own.len());
                }
            }
            _ => unreachable!("the fields are of one kind"),
        }
    }

    /// A field of this kind with no rows.
    pub(crate) fn emptied(&self) -> Self {
        match self {
            Self::Codes(_) => Self::Codes(Vec::new()),
            Self::Numbers(_) => Self::Numbers(Vec::new()),
            Self::Lists { .. } => Self::Lists { ends: Vec::new(), codes: Vec::new() },
        }
    }
}

impl Block {
    /// Some of these rows, with new weights.
    pub(super) fn select(&self, rows: &[usize], weights: Vec<f32>) -> Self {
        let cells = |cells: &Cells| {
            let mut selected = cells.emptied();
            selected.extend_from(cells, rows.iter().copied());
            selected
        };
        let features = match &self.features {
            Features::Columns(fields) => Features::Columns(fields.iter().map(cells).collect()),
            Features::Sparse(all) => {
                let mut selected = SparseRows::default();
                for (slots, values) in rows.iter().map(|&row| all.row(row)) {
                    selected.slots.extend_from_slice(slots);
                    selected.values.extend_from_slice(values);
                    selected.ends.push(selected.slots.len());
                }
                Features::Sparse(selected)
            }
        };
        Self {
            features,
            targets: rows.iter().map(|&row| self.targets[row]).collect(),
            weights: weights.iter().any(|&weight| weight != 1.0).then_some(weights),
            split_keys: self
                .split_keys
                .as_ref()
                .map(|keys| rows.iter().map(|&row| keys[row]).collect()),
        }
    }
}
