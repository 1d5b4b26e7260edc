//! Encoded training rows.

use std::sync::Arc;

use super::block::{Block, Cells, Features};
use super::builder::DatasetBuilder;
use super::dense::Dense;
use super::encode::RowScratch;
use super::encoder::Encoder;
use super::encoding::Encoding;
use super::holdout::{GroupCache, SplitColumn};
use super::input::Examples;
use super::store::{STREAM_BUDGET, Store};
use super::target::{self, Task, Totals};
use crate::random::keyed;
use crate::{Control, Error, Result};

/// Training rows, encoded once. Any model can be fitted to it, any number of times.
///
/// The same rows give the same model however they were cut into batches.
#[derive(Debug)]
pub struct Dataset<'a> {
    pub(super) encoder: Arc<Encoder>,
    /// With a matrix here, the blocks hold only targets and weights.
    pub(super) dense: Option<Dense<'a>>,
    pub(super) store: Store,
    pub(super) totals: Totals,
    pub(super) code_counts: Vec<CodeCounts>,
    pub(super) warnings: Vec<String>,
    pub(super) validation: Option<Box<Dataset<'static>>>,
    pub(super) split_column: Option<SplitColumn>,
    /// The `validate_by` keys of the rows that are appended, if an earlier pass has read them.
    pub(super) given_keys: Vec<u64>,
    pub(super) group_cache: GroupCache,
    /// Rows given so far, those of weight zero included.
    pub(super) rows_given: u64,
}

/// How often a field's categories occur, or a sparse model's slots.
#[derive(Clone, Debug, Default)]
pub(super) struct CodeCounts {
    pub(super) counts: Vec<u64>,
    pub(super) missing: u64,
}

/// Rows in a block of this many fields.
pub(super) fn block_rows(fields: usize) -> usize {
    ((1 << 20) / fields.max(1)).clamp(16, 1 << 15)
}

/// Turns an error's row number within a batch into its number within the whole input.
pub(super) fn offset_rows(earlier_rows: u64) -> impl Fn(Error) -> Error {
    move |mut error| {
        if let Error::Cell { row, .. } = &mut error {
            *row += earlier_rows;
        }
        error
    }
}

impl<'a> Dataset<'a> {
    /// Encodes rows that are in memory. A dense matrix of numbers is borrowed, not copied.
    pub fn new(examples: Examples<'a>, task: Task, encoding: &Encoding) -> Result<Self> {
        DatasetBuilder::new(task, encoding).finish_with(examples, &Control::default())
    }

    /// Starts a dataset whose rows come in batches. Beyond 32 MB they are kept in an unnamed
    /// temporary file, so memory doesn't grow with them.
    pub fn builder(task: Task, encoding: &Encoding) -> DatasetBuilder {
        DatasetBuilder::new(task, encoding)
    }

    /// No rows yet, and an encoder that stays as it is.
    #[doc(hidden)]
    pub fn frozen(encoder: Arc<Encoder>) -> Self {
        Self {
            encoder,
            dense: None,
            store: Store::new(STREAM_BUDGET),
            totals: Totals::default(),
            code_counts: Vec::new(),
            warnings: Vec::new(),
            validation: None,
            split_column: None,
            given_keys: Vec::new(),
            group_cache: GroupCache::default(),
            rows_given: 0,
        }
    }

    /// Adds rows to a [`frozen`](Self::frozen) dataset.
    #[doc(hidden)]
    pub fn append(&mut self, examples: &Examples<'_>) -> Result<()> {
        self.group_cache = GroupCache::default();
        let located = offset_rows(self.rows_given);
        let kept = examples.kept_rows().map_err(&located)?;
        let binding = self.encoder.bind(&examples.data)?;
        let fields = self.encoder.fields.len();
        let (mut scratch, mut unseen) = (RowScratch::default(), vec![(0, 0); fields.max(1)]);
        let encode = |rows: &[usize]| {
            let mut features = Features::default();
            binding.encode(rows, &mut scratch, &mut features, &mut unseen)?;
            let targets = match self.encoder.classes() {
                Some(classes) => target::known_classes(&examples.target, rows, classes)?,
                None => target::values(&examples.target, rows, &self.encoder.target_spelling)?,
            };
            Ok(Block { features, targets, weights: examples.weights_of(rows), split_keys: None })
        };
        let blocks: Result<Vec<Block>> = kept.chunks(block_rows(fields)).map(encode).collect();
        for mut block in blocks.map_err(located)? {
            block.split_keys = self.next_keys(block.rows())?;
            self.totals.add(&block, self.encoder.classes().map(|classes| classes.len()));
            self.store.push(block)?;
        }
        self.rows_given += examples.data.rows() as u64;
        Ok(())
    }

    /// Adds a batch of rows that early stopping monitors, in place of rows held out from
    /// training. They are encoded as new data would be.
    pub fn add_validation(&mut self, examples: &Examples<'_>) -> Result<()> {
        let empty = || Box::new(Dataset::frozen(self.encoder.clone()));
        self.validation.get_or_insert_with(empty).append(examples)
    }

    /// The number of rows of positive weight.
    pub fn rows(&self) -> usize {
        self.totals.rows
    }

    /// What looked wrong but didn't stop the work, such as a column of row ids that was left out.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    #[doc(hidden)]
    pub fn encoder(&self) -> &Arc<Encoder> {
        &self.encoder
    }

    pub(crate) fn totals(&self) -> &Totals {
        &self.totals
    }

    pub(crate) fn validation(&self) -> Option<&Dataset<'static>> {
        self.validation.as_deref().filter(|rows| rows.rows() > 0)
    }

    /// The rows that hold each category of a field. For sparse rows, field 0 counts the slots.
    pub(crate) fn counts(&self, field: usize) -> &[u64] {
        self.code_counts.get(field).map_or(&[], |seen| &seen.counts)
    }

    /// The rows in which a category field is missing.
    pub(crate) fn missing(&self, field: usize) -> u64 {
        self.code_counts.get(field).map_or(0, |seen| seen.missing)
    }

    /// Whether the rows went to a temporary file. Copies of them should then go to disk too.
    pub(crate) fn is_spilled(&self) -> bool {
        self.store.is_spilled()
    }

    /// The features, if they came as one dense matrix whose columns are the fields, all numbers.
    pub(crate) fn dense(&self) -> Option<&Dense<'a>> {
        self.dense.as_ref()
    }

    /// Calls `visit(first row's number, block)` for each block, in order.
    pub(crate) fn for_each_block(
        &self,
        mut visit: impl FnMut(usize, &Block) -> Result<()>,
    ) -> Result<()> {
        self.visit_blocks(&mut visit)
    }

    fn visit_blocks(&self, visit: &mut dyn FnMut(usize, &Block) -> Result<()>) -> Result<()> {
        let mut first = 0;
        self.store.for_each(|block| {
            let rows = first..first + block.rows();
            first = rows.end;
            let Some(dense) = &self.dense else { return visit(rows.start, block) };
            let listed: Vec<usize> = rows.clone().collect();
            let mut columns = vec![Vec::new(); dense.columns];
            for strip in listed.chunks(64) {
                columns
                    .iter_mut()
                    .enumerate()
                    .for_each(|(j, numbers)| dense.gather(j, strip, numbers));
            }
            let features = Features::Columns(columns.into_iter().map(Cells::Numbers).collect());
            visit(rows.start, &Block { features, ..block.clone() })
        })
    }

    /// Every row's target, and its weight if any were given.
    pub(crate) fn targets(&self) -> Result<(Vec<f64>, Option<Vec<f32>>)> {
        let (mut targets, mut weights) = (Vec::with_capacity(self.rows()), None::<Vec<f32>>);
        self.store.for_each(|block| {
            if block.weights.is_some() || weights.is_some() {
                let all = weights.get_or_insert_with(|| vec![1.0; targets.len()]);
                all.extend((0..block.rows()).map(|row| block.weight(row)));
            }
            targets.extend_from_slice(&block.targets);
            Ok(())
        })?;
        Ok((targets, weights))
    }

    /// For each field, its numbers in about `rows` rows, which are chosen by their numbers alone.
    /// Missing values are left out, and the lists of categories are empty.
    pub(crate) fn samples(&self, rows: usize, control: &Control<'_>) -> Result<Vec<Vec<f64>>> {
        let mut samples = vec![Vec::new(); self.encoder.fields.len()];
        if !self.encoder.fields.iter().any(|field| field.kind.is_numeric()) {
            return Ok(samples);
        }
        let chosen = |row: usize| keyed(0, row as u64) % self.rows() as u64 <= rows as u64;
        if let Some(dense) = &self.dense {
            let picked: Vec<usize> = (0..dense.rows).filter(|&row| chosen(row)).collect();
            for strip in picked.chunks(64) {
                samples
                    .iter_mut()
                    .enumerate()
                    .for_each(|(j, sample)| dense.gather(j, strip, sample));
            }
        } else {
            self.for_each_block(|first, block| {
                control.check()?;
                let Features::Columns(all) = &block.features else { return Ok(()) };
                let picked: Vec<usize> =
                    (0..block.rows()).filter(|row| chosen(first + row)).collect();
                for (sample, cells) in samples.iter_mut().zip(all) {
                    if let Cells::Numbers(numbers) = cells {
                        sample.extend(picked.iter().map(|&row| numbers[row]));
                    }
                }
                Ok(())
            })?;
        }
        samples.iter_mut().for_each(|sample| sample.retain(|x| !x.is_nan()));
        Ok(samples)
    }
}
