//! Encoding batches of rows while the vocabularies grow.

use super::block::{Block, Features, MISSING, SparseRows};
use super::cells::{FieldEncoder, KeyBuffers};
use super::column::Column;
use super::dataset::{CodeCounts, Dataset, block_rows, offset_rows};
use super::derived::{Derivation, Text, rows_to_next_check};
use super::encoder::{ColumnKind, Encoder, Field};
use super::encoding::{Encoding, Extent};
use super::finalize::{ROW_ID_ROWS, TargetCopies};
use super::holdout::SplitColumn;
use super::input::{Data, Examples, Form};
use super::store::{STREAM_BUDGET, Store};
use super::target::{self, Task, Totals};
use super::vocabulary::Vocabulary;
use crate::limits::{MAX_CATEGORIES, check_memory};
use crate::{Control, Error, Result, parallel};

/// Builds a [`Dataset`] batch by batch. The first batch decides how each column is read.
#[derive(Debug)]
pub struct DatasetBuilder {
    pub(super) encoder: Encoder,
    /// The caller's choices; `None` when a fitted model's encoder is being extended.
    pub(super) encoding: Option<Encoding>,
    pub(super) extent: Extent,
    pub(super) classes_are_fixed: bool,
    /// For each field, or once for sparse rows: how many codes a fitted model already had.
    pub(super) inherited: Vec<usize>,
    pub(super) code_counts: Vec<CodeCounts>,
    pub(super) derivation: Derivation,
    pub(super) store: Store,
    pub(super) totals: Totals,
    pub(super) target_copies: TargetCopies,
    pub(super) split_column: Option<SplitColumn>,
    pub(super) rows_given: u64,
    pub(super) warnings: Vec<String>,
}

impl DatasetBuilder {
    pub(super) fn new(task: Task, encoding: &Encoding) -> Self {
        let classes = (task == Task::Classification).then(Vocabulary::default);
        Self {
            encoding: Some(encoding.clone()),
            classes_are_fixed: false,
            ..Self::extending(&Encoder { classes, ..Encoder::default() })
        }
    }

    /// More rows for a fitted model. Its columns and classes stay, and its vocabularies grow.
    #[doc(hidden)]
    pub fn extending(encoder: &Encoder) -> Self {
        let mut encoder = encoder.clone();
        let mut builder = Self {
            derivation: Derivation::take_from(&mut encoder),
            encoder,
            encoding: None,
            extent: Extent::All,
            classes_are_fixed: true,
            inherited: Vec::new(),
            code_counts: Vec::new(),
            store: Store::new(STREAM_BUDGET),
            totals: Totals::default(),
            target_copies: TargetCopies::default(),
            split_column: None,
            rows_given: 0,
            warnings: Vec::new(),
        };
        builder.start_counts();
        builder
    }

    /// Says which of the training rows are to come.
    #[doc(hidden)]
    #[must_use]
    pub fn extent(mut self, extent: Extent) -> Self {
        if let Some(encoding) = &mut self.encoding {
            encoding.drop_row_ids &= extent == Extent::All;
            if extent == Extent::Shard {
                (encoding.min_count, encoding.max_categories) = (1, None);
            }
        }
        Self { extent, ..self }
    }

    /// Records the name of the weights' column in the model, so that updates use it again.
    #[doc(hidden)]
    #[must_use]
    pub fn weight_name(mut self, name: &str) -> Self {
        self.encoder.weight_name = Some(name.into());
        self
    }

    fn start_counts(&mut self) {
        self.inherited = match &self.encoder.slots {
            Some(slots) => vec![slots.indices.len()],
            None => self.encoder.fields.iter().map(|field| field.vocabulary.len()).collect(),
        };
        let seen = |&codes: &usize| CodeCounts { counts: vec![0; codes], missing: 0 };
        self.code_counts = self.inherited.iter().map(seen).collect();
    }

    /// Names every class before the first batch, for a model that will meet some only in a later
    /// `partial_fit`. Any other label is then an error.
    pub fn classes(mut self, labels: &Column<'_>) -> Result<Self> {
        let rows: Vec<usize> = (0..labels.len()).collect();
        match &mut self.encoder.classes {
            Some(classes) if self.classes_are_fixed => {
                target::known_classes(labels, &rows, classes)
            }
            Some(classes) => target::growing_classes(labels, &rows, classes),
            None => Err(Error::data("a regression target has no classes")),
        }
        .map_err(|error| match error {
            Error::Cell { message, .. } => Error::data(format!("classes: {message}")),
            other => other,
        })?;
        self.classes_are_fixed = true;
        Ok(self)
    }

    /// Adds a batch of rows.
    pub fn push(self, examples: &Examples<'_>) -> Result<Self> {
        self.push_with(examples, &Control::default())
    }

    #[doc(hidden)]
    pub fn push_with(mut self, examples: &Examples<'_>, control: &Control<'_>) -> Result<Self> {
        self.add(examples, false, control).map_err(offset_rows(self.rows_given))?;
        self.rows_given += examples.data.rows() as u64;
        Ok(self)
    }

    /// Takes all the rows at once, and keeps them in memory.
    #[doc(hidden)]
    pub fn finish_with<'a>(
        mut self,
        examples: Examples<'a>,
        control: &Control<'_>,
    ) -> Result<Dataset<'a>> {
        self.store = Store::new(usize::MAX);
        let kept = self.add(&examples, true, control)?;
        let dense = match (examples.data.form, kept) {
            (Form::Dense(dense), Some(kept)) if kept.len() < dense.rows => Some(dense.pick(&kept)),
            (Form::Dense(dense), Some(_)) => Some(dense),
            _ => None,
        };
        self.rows_given = examples.target.len() as u64;
        self.finalize(dense, control)
    }

    /// Ends the input.
    pub fn finish(self) -> Result<Dataset<'static>> {
        self.finish_watched(&Control::default())
    }

    #[doc(hidden)]
    pub fn finish_watched(self, control: &Control<'_>) -> Result<Dataset<'static>> {
        self.finalize(None, control)
    }

    /// Encodes a batch. If it is a dense matrix that is borrowed instead of copied, this returns
    /// its rows of positive weight.
    fn add(
        &mut self,
        examples: &Examples<'_>,
        may_borrow: bool,
        control: &Control<'_>,
    ) -> Result<Option<Vec<usize>>> {
        let data = &examples.data;
        if let Some(encoding) = self.encoding.as_ref().filter(|_| self.code_counts.is_empty()) {
            self.warnings.extend(self.encoder.infer_schema(data, encoding)?);
            self.split_column = SplitColumn::new(data, encoding)?;
            self.encoder.target_name.clone_from(&examples.target_name);
            if self.encoder.classes.is_none() {
                self.encoder.target_spelling = Some(examples.target.infer_spelling("", true));
            }
            self.target_copies = TargetCopies::new(&self.encoder);
            self.start_counts();
            self.start_hashed_texts();
        }
        let kept = examples.kept_rows()?;
        let binding = self.encoder.bind(data)?;
        let borrowed =
            match binding.dense().filter(|_| may_borrow && self.derivation.extra.is_empty()) {
                // Infinity is harmless in a row of weight zero, and the general path tells which it is.
                Some(dense) => dense.first_infinity().is_none(),
                None => false,
            };
        let positions = binding.positions;
        self.target_copies.compare(examples, &positions, &kept);

        let mut rest = &kept[..];
        while !rest.is_empty() {
            control.check()?;
            let to_check = rows_to_next_check(self.totals.rows);
            let most = block_rows(positions.len()).min(to_check);
            let rows = rest.split_off(..most.min(rest.len())).unwrap_or_default();
            let targets = match &mut self.encoder.classes {
                Some(classes) if self.classes_are_fixed => {
                    target::known_classes(&examples.target, rows, classes)
                }
                Some(classes) => target::growing_classes(&examples.target, rows, classes),
                None => target::values(&examples.target, rows, &self.encoder.target_spelling),
            }?;
            let features = match &data.form {
                _ if borrowed => Features::default(),
                _ if self.encoder.is_sparse() => self.sparse_rows(data, rows)?,
                Form::Sparse(_) => self.densified(data, rows)?,
                _ => self.columns(data, &positions, rows)?,
            };
            let split_keys = self.split_column.as_mut().map(|c| c.keys(data, rows)).transpose()?;
            let block = Block { features, targets, weights: examples.weights_of(rows), split_keys };
            self.totals.add(&block, self.encoder.classes().map(Vocabulary::len));
            self.store.push(block)?;
            if rows.len() == to_check {
                self.find_texts(false);
            }
            if self.totals.rows == ROW_ID_ROWS {
                self.find_row_ids();
            }
        }
        self.check_size()?;
        Ok(borrowed.then_some(kept))
    }

    fn columns(
        &mut self,
        data: &Data<'_>,
        positions: &[usize],
        rows: &[usize],
    ) -> Result<Features> {
        let (buckets, is_fitted) = (self.encoder.hash_buckets, self.encoding.is_none());
        type Reading<'a> = (((&'a mut Field, &'a mut CodeCounts), &'a usize), Option<&'a mut Text>);
        let encode = |(((field, seen), &position), text): Reading<'_>| {
            if let Some(text) = text {
                return text.read(field, (data, position, rows));
            }
            let mut cells = field.empty_cells();
            if field.kind == ColumnKind::RowId {
                return Ok(cells);
            }
            let (vocabulary, start) = (&mut field.vocabulary, seen.counts.len());
            vocabulary.adopt_type(data.key_type(position));
            let (kind, spelling) = (field.kind, field.spelling.as_ref());
            let (keys, buffers) = (&mut *vocabulary, &mut KeyBuffers::default());
            FieldEncoder { kind, spelling, keys, buckets, is_fitted, buffers }
                .extend((data, position, rows), &mut cells)?;
            vocabulary.widen_type(start);
            seen.add(cells.codes(), vocabulary.len());
            if kind == ColumnKind::Time {
                field.time_range.extend(cells.numbers());
            }
            Ok(cells)
        };
        let mut texts = self.derivation.texts.iter_mut().peekable();
        let texts = (0..).map(|at| texts.next_if(|text| *text.0 == at).map(|text| text.1));
        let fields = self.encoder.fields.iter_mut().zip(&mut self.code_counts).zip(positions);
        let all = parallel::map(fields.zip(texts), encode);
        all.into_iter().collect::<Result<_>>().map(Features::Columns)
    }

    fn sparse_rows(&mut self, data: &Data<'_>, rows: &[usize]) -> Result<Features> {
        self.check_hashed_fields(data, rows);
        let (mut sparse, mut entries) = (SparseRows::default(), Vec::new());
        for &row in rows {
            self.encoder.entries(data, row, &mut entries)?;
            if let Some(slots) = &mut self.encoder.slots {
                sparse
                    .slots
                    .extend(entries.iter().map(|entry| slots.insert(entry.index, entry.field)));
            }
            sparse.values.extend(entries.iter().map(|entry| entry.value));
            sparse.ends.push(sparse.slots.len());
        }
        self.code_counts[0].add(&sparse.slots, self.encoder.width());
        Ok(Features::Sparse(sparse))
    }

    /// Sparse rows for a model of numeric columns.
    fn densified(&self, data: &Data<'_>, rows: &[usize]) -> Result<Features> {
        let mut features = Features::default();
        self.encoder.bind(data)?.encode(rows, &mut Default::default(), &mut features, &mut [])?;
        Ok(features)
    }

    pub(super) fn check_size(&self) -> Result<()> {
        let categories: usize = self.code_counts.iter().map(|seen| seen.counts.len()).sum();
        if categories > MAX_CATEGORIES {
            return Err(Error::data(format!(
                "found more than {MAX_CATEGORIES} categories; cap them with hash_buckets"
            )));
        }
        // A table that doubles holds its old and its new entries at once.
        let what =
            format!("growing a vocabulary of {categories} categories (hash_buckets caps it)");
        check_memory(&what, 48.0 * categories as f64)
    }
}

impl CodeCounts {
    pub(super) fn add(&mut self, codes: &[u32], known: usize) {
        self.counts.resize(known, 0);
        for &code in codes {
            match self.counts.get_mut(code as usize) {
                Some(count) => *count += 1,
                None => self.missing += u64::from(code == MISSING),
            }
        }
    }
}
