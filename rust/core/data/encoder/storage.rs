//! Writes an encoder to a model file, and checks it when it is read.

use super::{ColumnKind, Encoder, Field, positional_names};
use crate::Result;
use crate::data::derived::Part;
use crate::data::sparse::Slots;
use crate::data::vocabulary::Vocabulary;
use crate::file::{Reader, Writer, check};
use crate::limits::{MAX_CLASSES, MAX_COLUMNS};
use crate::values::KeyType;

impl Encoder {
    pub(crate) fn write(&self, writer: &mut Writer) {
        writer.entry("hash_buckets", &self.hash_buckets);
        writer.entry("min_count", &self.min_count);
        writer.entry("target", &self.target_name);
        self.target_spelling.iter().for_each(|spelling| writer.entry("target_spelling", spelling));
        self.weight_name.iter().for_each(|name| writer.entry("weight", name));
        self.max_categories.iter().for_each(|max| writer.entry("max_categories", max));
        self.write_shares(writer);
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
            target_spelling: reader.optional_entry("target_spelling")?,
            weight_name: reader.optional_entry("weight")?,
            max_categories: reader.optional_entry("max_categories")?,
            classes: classes.transpose()?,
            ..Self::default()
        };
        check(encoder.hash_buckets != Some(0), "the hash buckets")?;
        check(encoder.max_categories != Some(0), "the limit on categories")?;
        check((1..=MAX_CLASSES).contains(&encoder.outputs()), "the classes")?;
        if reader.has("sparse.indices") {
            encoder.slots = Some(Slots::read(&reader.scope("sparse"))?);
        } else {
            encoder.read_columns(reader)?;
            encoder.read_labels(reader)?;
            encoder.read_fields(reader)?;
            encoder.read_spellings(reader)?;
            encoder.read_vocabularies(reader)?;
        }
        encoder.read_shares(reader)?;
        encoder.read_usage(reader)?;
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
