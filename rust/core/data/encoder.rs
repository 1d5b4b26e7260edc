//! What a model knows about its columns and its target, and how that is saved.

use super::block::{Cells, MISSING};
use super::cells::KeyBuffers;
use super::derived::{Part, TimeRange};
use super::sparse::Slots;
use super::target::Task;
use super::vocabulary::Vocabulary;
use crate::Result;
use crate::file::{Reader, Writer, check};
use crate::limits::{MAX_CLASSES, MAX_COLUMNS};
use crate::values::{KeyType, Spelling, Value};

/// How a model reads a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ColumnKind {
    /// As a number.
    Number,
    /// As an instant, in seconds since 1970.
    Time,
    /// As one category.
    Category,
    /// As a set of categories.
    List,
    /// Not at all, because it was asked to leave the column out.
    Ignored,
    /// Not at all, because every training row had its own category.
    RowId,
    /// As a set of words or tags, and as one category too unless few rows share a value.
    Text,
}

impl ColumnKind {
    /// The position in this list is the kind's number in a model file.
    const ALL: [Self; 7] = [
        Self::Number,
        Self::Time,
        Self::Category,
        Self::List,
        Self::Ignored,
        Self::RowId,
        Self::Text,
    ];

    pub(crate) fn is_read(self) -> bool {
        !matches!(self, Self::Ignored | Self::RowId)
    }

    pub(crate) fn is_numeric(self) -> bool {
        matches!(self, Self::Number | Self::Time)
    }
}

/// A column that the model reads, or a part of one.
#[derive(Clone, Debug)]
pub(crate) struct Field {
    /// Its position among all the columns of the training input.
    pub(crate) position: usize,
    pub(crate) part: Part,
    /// How a model reads it. That is never `Text`: terms are a `List`.
    pub(crate) kind: ColumnKind,
    /// Empty for numbers. With hashing, the keys are buckets: `#0`, `#1` and so on.
    pub(crate) vocabulary: Vocabulary,
    /// `None` in a model of format 1.
    pub(super) spelling: Option<Spelling>,
    /// The instants of a time field in a first fit. It is not saved.
    pub(super) time_range: TimeRange,
}

impl Field {
    /// The field of a column of this kind, in a first fit.
    pub(super) fn new(position: usize, kind: ColumnKind, spelling: Spelling) -> Self {
        let kind = if kind == ColumnKind::Text { ColumnKind::Category } else { kind };
        let vocabulary = Vocabulary::default().ignoring_padding(true);
        Self { vocabulary, spelling: Some(spelling), ..Self::empty(position, Part::Whole, kind) }
    }

    fn empty(position: usize, part: Part, kind: ColumnKind) -> Self {
        let (vocabulary, time_range) = Default::default();
        Self { position, part, kind, vocabulary, spelling: None, time_range }
    }

    /// A new field for another part of this one's column.
    pub(super) fn derived(&self, part: Part) -> Self {
        let kind = if part.is_terms() { ColumnKind::List } else { ColumnKind::Number };
        Self { spelling: self.spelling.clone(), ..Self::empty(self.position, part, kind) }
    }

    pub(super) fn empty_cells(&self) -> Cells {
        match self.kind {
            ColumnKind::Category => Cells::Codes(Vec::new()),
            ColumnKind::List => Cells::Lists { ends: Vec::new(), codes: Vec::new() },
            _ => Cells::Numbers(Vec::new()),
        }
    }
}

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
    /// Whether most training rows had a value in each column. Empty in a model of format 1.
    pub(super) filled: Vec<bool>,
    pub(super) fields: Vec<Field>,
    /// How many of the last fields are extra ones, derived from a column that also has an earlier.
    pub(super) extra_fields: usize,
    pub(super) slots: Option<Slots>,
    pub(super) hash_buckets: Option<u32>,
    pub(super) min_count: u64,
    pub(super) target_name: Option<String>,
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
    pub(crate) fn primary_width(&self) -> usize {
        self.width() - self.extra_fields
    }

    /// The number of columns of the training input. For a sparse file, its highest index and one.
    pub fn input_width(&self) -> usize {
        let Some(slots) = &self.slots else { return self.kinds.len() };
        slots.columns.unwrap_or_else(|| slots.indices.iter().max().map_or(0, |&i| i as usize + 1))
    }

    /// Whether the training input was a sparse matrix.
    pub fn is_sparse(&self) -> bool {
        self.slots.is_some()
    }

    pub(crate) fn is_hashed(&self) -> bool {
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

    /// Whether this reads the same columns as `earlier`, and gives its categories the same codes.
    pub(crate) fn extends(&self, earlier: &Self) -> bool {
        let slots = match (&self.slots, &earlier.slots) {
            (Some(own), Some(earlier)) => own.indices.starts_with(&earlier.indices),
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
            && fields.all(|(own, earlier)| own.vocabulary.starts_with(&earlier.vocabulary))
    }

    pub(crate) fn write(&self, writer: &mut Writer) {
        writer.entry("hash_buckets", &self.hash_buckets);
        writer.entry("min_count", &self.min_count);
        writer.entry("target", &self.target_name);
        if let Some(spelling) = &self.target_spelling {
            writer.entry("target_spelling", spelling);
        }
        if let Some(classes) = &self.classes {
            classes.write("classes", writer);
        }
        if let Some(slots) = &self.slots {
            return writer.scope("sparse", |writer| slots.write(writer));
        }
        if self.named {
            writer.strings("names", self.names.keys());
        }
        let kinds: Vec<u8> = self.kinds.iter().map(|&kind| kind as u8).collect();
        writer.array("kinds", &kinds);
        self.write_labels(writer);
        self.write_filled(writer);
        if self.fields.iter().any(|field| field.part != Part::Whole) {
            let extra = &self.fields[self.primary_fields().len()..];
            writer.array("parts", &Vec::from_iter(self.fields.iter().map(|f| f.part as u8)));
            writer.array("extra_columns", &Vec::from_iter(extra.iter().map(|f| f.position as u32)));
        }
        self.write_spellings(writer);
        let vocabularies = self
            .fields
            .iter()
            .filter(|field| !field.kind.is_numeric())
            .map(|field| &field.vocabulary);
        let (types, sizes): (Vec<u8>, Vec<u32>) =
            vocabularies.clone().map(|keys| (keys.key_type() as u8, keys.len() as u32)).unzip();
        writer.array("key_types", &types);
        writer.array("key_counts", &sizes);
        writer.strings("keys", vocabularies.flat_map(Vocabulary::keys));
    }

    pub(crate) fn read(reader: &Reader<'_>) -> Result<Self> {
        let classes = reader.has("classes.type").then(|| Vocabulary::read("classes", reader));
        let mut encoder = Self {
            hash_buckets: reader.entry("hash_buckets")?,
            min_count: reader.entry("min_count")?,
            target_name: reader.entry("target")?,
            target_spelling: reader
                .has("target_spelling")
                .then(|| reader.entry("target_spelling"))
                .transpose()?,
            classes: classes.transpose()?,
            ..Self::default()
        };
        check(encoder.hash_buckets != Some(0), "the hash buckets")?;
        check((1..=MAX_CLASSES).contains(&encoder.outputs()), "the classes")?;
        if reader.has("sparse.indices") {
            encoder.slots = Some(Slots::read(&reader.scope("sparse"))?);
        } else {
            encoder.read_columns(reader)?;
            encoder.read_labels(reader)?;
            encoder.read_filled(reader)?;
            encoder.read_fields(reader)?;
            encoder.read_spellings(reader)?;
            encoder.read_vocabularies(reader)?;
        }
        Ok(encoder)
    }

    fn read_columns(&mut self, reader: &Reader<'_>) -> Result<()> {
        let numbers: Vec<u8> = reader.array("kinds")?;
        self.kinds =
            numbers.iter().filter_map(|&n| ColumnKind::ALL.get(usize::from(n))).copied().collect();
        check(self.kinds.len() == numbers.len() && numbers.len() <= MAX_COLUMNS, "the columns")?;
        self.named = reader.has("names.text");
        if self.named {
            reader.strings("names", |name| self.names.read_key(name))?;
        } else {
            self.names = positional_names(numbers.len());
        }
        check(self.names.len() == numbers.len(), "the columns")
    }

    fn read_fields(&mut self, reader: &Reader<'_>) -> Result<()> {
        let mut positions: Vec<usize> =
            (0..self.kinds.len()).filter(|&position| self.kinds[position].is_read()).collect();
        let primary = positions.len();
        let mut parts = vec![Part::Whole as u8; primary];
        if reader.has("parts") {
            positions.extend(reader.array::<u32>("extra_columns")?.iter().map(|&at| at as usize));
            parts = reader.array_of("parts", positions.len())?;
        }
        let field = |(at, (&position, &number)): (usize, (&usize, &u8))| {
            let part = Part::from_number(number)?;
            let fits = part.is_terms() || (part == Part::Whole) == (at < primary);
            let kind = part.field_kind(*self.kinds.get(position)?).filter(|_| fits)?;
            Some(Field::empty(position, part, kind))
        };
        self.fields = positions.iter().zip(&parts).enumerate().map_while(field).collect();
        self.extra_fields = positions.len() - primary;
        check(primary > 0 && self.fields.len() == positions.len(), "the columns")
    }

    fn read_vocabularies(&mut self, reader: &Reader<'_>) -> Result<()> {
        let mut fields: Vec<&mut Field> =
            self.fields.iter_mut().filter(|field| !field.kind.is_numeric()).collect();
        let types: Vec<u8> = reader.array_of("key_types", fields.len())?;
        let sizes: Vec<u32> = reader.array_of("key_counts", fields.len())?;
        for (field, &number) in fields.iter_mut().zip(&types) {
            check(usize::from(number) < KeyType::ALL.len(), "the types of the keys")?;
            field.vocabulary = Vocabulary::new(KeyType::ALL[usize::from(number)])
                .ignoring_padding(field.spelling.is_some());
        }
        let mut owners =
            sizes.iter().enumerate().flat_map(|(at, &size)| std::iter::repeat_n(at, size as usize));
        reader.strings("keys", |key| match owners.next() {
            Some(at) => fields[at].vocabulary.read_key(key),
            None => check(false, "the vocabularies"),
        })?;
        let typed = fields.iter().all(|field| field.vocabulary.fits_type(0));
        check(owners.next().is_none() && typed, "the vocabularies")
    }
}

pub(super) fn positional_names(columns: usize) -> Vocabulary {
    let names: Vec<String> = (0..columns).map(|position| format!("x{position}")).collect();
    Vocabulary::of(KeyType::Text, names.iter().map(String::as_str))
}
