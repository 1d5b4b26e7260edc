//! Reading one raw column into one field's cells.

use std::fmt::Write;
use std::ops::Deref;

use itoa::Buffer;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::block::{Cells, MISSING, UNSEEN, end_list};
use super::column::{Origin, Raw};
use super::dense::DenseCells;
use super::encoder::{ColumnKind, Field};
use super::input::{Data, Form};
use super::vocabulary::{ShortKey, Vocabulary, rounded_fraction};
use crate::Result;
use crate::values::{KeyBuffer, Spelling, Type, Value, finite, normalized};

/// The seed of every hash that a model file depends on.
const HASH_SEED: u64 = 0x6661_6374_6f72_776f;

pub(super) fn bucket(bytes: &[u8], buckets: u32) -> u64 {
    xxh3_64_with_seed(bytes, HASH_SEED) % u64::from(buckets)
}

/// What is wrong with a large id of 32 bits.
pub(super) const ROUNDED_ID: &str = "a 32-bit float beyond 2^24, where different ids look alike; \
                                     give ids as integers or text";

impl Data<'_> {
    /// The first of these rows, with its value, in which a 32-bit float is too large to be exact.
    pub(super) fn rounded_id(
        &self,
        position: usize,
        rows: impl Iterator<Item = usize>,
    ) -> Option<(usize, f64)> {
        let value = |row: usize| match &self.form {
            Form::Table { columns, .. } => columns[position].value(row),
            Form::Dense(dense) => dense.get(row, position).into(),
            Form::Sparse(_) => Value::Missing,
        };
        let has_32_bits = match &self.form {
            Form::Table { columns, .. } => columns[position].origin == Origin::Float32,
            Form::Dense(dense) => matches!(dense.cells, DenseCells::F32(_)),
            Form::Sparse(_) => false,
        };
        rows.take_while(|_| has_32_bits).find_map(|row| match value(row) {
            Value::Number(id) if id.abs() > 16_777_216.0 && id.is_finite() => Some((row, id)),
            _ => None,
        })
    }
}

/// A vocabulary that is fixed, or one that grows.
pub(super) trait Keys: Deref<Target = Vocabulary> {
    /// The code of a key that is not in the vocabulary as it is written.
    fn new_code(&mut self, key: &str) -> u32;
}

impl Keys for &Vocabulary {
    fn new_code(&mut self, key: &str) -> u32 {
        self.find(key).unwrap_or(UNSEEN)
    }
}

impl Keys for &mut Vocabulary {
    fn new_code(&mut self, key: &str) -> u32 {
        self.insert(key)
    }
}

/// Buffers for the text of a key and of its hash bucket.
#[derive(Default)]
pub(super) struct KeyBuffers {
    key: KeyBuffer,
    bucket: String,
}

/// Turns one field's values into numbers or codes.
pub(super) struct FieldEncoder<'a, K> {
    pub kind: ColumnKind,
    /// `None` in a model of format 1, whose keys are the cells exactly as written.
    pub spelling: Option<&'a Spelling>,
    pub keys: K,
    pub buckets: Option<u32>,
    /// Whether a new key is first tried in its other spellings. In a first fit it isn't.
    pub is_fitted: bool,
    pub buffers: &'a mut KeyBuffers,
}

impl Field {
    pub(super) fn encoder<'a>(
        &'a self,
        buckets: Option<u32>,
        buffers: &'a mut KeyBuffers,
    ) -> FieldEncoder<'a, &'a Vocabulary> {
        let (kind, spelling) = (self.kind, self.spelling.as_ref());
        FieldEncoder { kind, spelling, keys: &self.vocabulary, buckets, is_fitted: true, buffers }
    }
}

impl<K: Keys> FieldEncoder<'_, K> {
    /// Whether a cell that equals a key is that key, so that most cells need only a look-up.
    fn keys_are_cells(&self) -> bool {
        self.buckets.is_none() && self.spelling.is_none_or(|spelling| spelling.kind != Type::Float)
    }

    #[inline(always)]
    pub(super) fn code(&mut self, value: Value<'_>) -> Result<u32, String> {
        match value {
            Value::Text(cell) if self.keys_are_cells() => self.keys.get(cell),
            _ => None,
        }
        .map_or_else(|| self.code_by_spelling(value), Ok)
    }

    #[inline(never)]
    fn code_by_spelling(&mut self, value: Value<'_>) -> Result<u32, String> {
        let KeyBuffers { key: buffer, bucket: hashed } = &mut *self.buffers;
        let key = match self.spelling {
            Some(spelling) => spelling.key(value, buffer)?,
            None => value.key(buffer)?,
        };
        let Some(mut key) = key else { return Ok(MISSING) };
        let ids = self.spelling.filter(|spelling| spelling.kind == Type::TextId);
        let digits = || ids.and_then(|spelling| spelling.whole(key));
        // The number that the key is one way to write: an instant, or a float of any precision.
        let meant = || match (value, self.spelling) {
            (Value::Number(number), _) => Some(number),
            (Value::Integer(integer), _) => Some(integer as f64),
            (_, Some(spelling)) if spelling.kind == Type::TextDate => spelling.seconds(key, true),
            (_, Some(spelling)) if spelling.kind == Type::Float => key.parse().ok(),
            _ => None,
        };
        if let Some(buckets) = self.buckets {
            let kind = self.spelling.map(|spelling| spelling.kind);
            let mut other = KeyBuffer::default();
            let number = match kind {
                Some(Type::TextDate) => meant(),
                Some(Type::Float) => meant().and_then(rounded_fraction).map(f64::from),
                _ => None,
            };
            let key = number.and_then(|x| Value::Number(x).key(&mut other).ok()?).unwrap_or(key);
            let number = bucket(digits().as_deref().unwrap_or(key).as_bytes(), buckets);
            hashed.clear();
            write!(hashed, "#{number}").expect("a string takes any text");
            return Ok(self.keys.new_code(hashed));
        }
        let by_number = |number: f64| {
            // Dates that `partial_fit` brought as instants have their seconds as keys.
            let as_instant =
                || self.keys.get(Value::Number(number).key(&mut KeyBuffer::default()).ok()??);
            self.keys.find_number(number, self.spelling).or_else(as_instant)
        };
        let respelt = || match value {
            _ if !self.is_fitted => None,
            // A frame's reader may have made numbers of `007`, `1.10` or dates.
            Value::Number(_) | Value::Integer(_) => self.keys.find_number(meant()?, self.spelling),
            _ if self.spelling.is_none() => None,
            _ => self.keys.find(digits().as_deref().unwrap_or(key)).or_else(|| by_number(meant()?)),
        };
        if let Some(code) = self.keys.get(key).or_else(respelt) {
            return Ok(code);
        }
        let dates =
            self.spelling.filter(|s| s.has_dates() && s.date_order.is_none() && self.is_fitted);
        if let Some(fault) = dates.and_then(|spelling| spelling.order_fault(key)) {
            return Err(fault);
        }
        // Padding and the form of accents never count, but ids are given back as first written.
        if let Value::Text(cell) = value
            && self.spelling.is_some_and(Spelling::is_text)
            && normalized(cell) == key
        {
            key = cell;
        }
        Ok(self.keys.new_code(key))
    }

    /// Appends one row to `cells`.
    pub(super) fn push(&mut self, value: Value<'_>, cells: &mut Cells) -> Result<(), String> {
        match cells {
            Cells::Numbers(numbers) => {
                let spelling = self.spelling.unwrap_or(Spelling::unknown());
                numbers.push(spelling.number(value, self.kind == ColumnKind::Time)?);
            }
            Cells::Codes(codes) => codes.push(self.code(value)?),
            Cells::Lists { ends, codes } => {
                let items = if let Value::List(items) = value { items } else { &[value][..] };
                for &item in items {
                    codes.push(self.code(item)?);
                }
                end_list(ends, codes);
            }
        }
        Ok(())
    }

    /// Refuses ids that were exact in training and have been rounded to 32-bit floats since.
    fn check_precision(&self, (data, position, rows): (&Data<'_>, usize, &[usize])) -> Result<()> {
        let were_exact = self.spelling.is_some_and(|spelling| spelling.kind != Type::Float);
        let found = (were_exact && !self.kind.is_numeric())
            .then(|| data.rounded_id(position, rows.iter().copied()));
        let Some((row, id)) = found.flatten() else { return Ok(()) };
        Err(data.cell_error(position, row, format!("found {id}, {ROUNDED_ID}")))
    }

    /// Appends the rows' codes. `code` gives those that aren't found by a `short` key.
    ///
    /// Making a key branches on its length. The look-ups come in a loop of their own, which has no
    /// such branch, so that their cache misses overlap.
    #[inline(always)]
    fn extend_codes(
        &mut self,
        rows: &[usize],
        short: impl Fn(&Vocabulary, usize) -> Option<ShortKey>,
        code: impl Fn(&mut Self, usize) -> Result<u32>,
        codes: &mut Vec<u32>,
    ) -> Result<()> {
        const STRIP: usize = 64;
        let mut shorts = [None; STRIP];
        codes.reserve(rows.len());
        for rows in rows.chunks(STRIP) {
            let (keys, start) = (&*self.keys, codes.len());
            shorts.iter_mut().zip(rows).for_each(|(key, &row)| *key = short(keys, row));
            let found = shorts[..rows.len()].iter().map(|&key| keys.get_short(key?));
            codes.extend(found.map(|code| code.unwrap_or(UNSEEN)));
            for (found, &row) in codes[start..].iter_mut().zip(rows).filter(|(c, _)| **c == UNSEEN)
            {
                *found = code(self, row)?;
            }
        }
        Ok(())
    }

    /// Appends some rows of the column at `position` of a table or dense matrix to `cells`.
    pub(super) fn extend(
        &mut self,
        (data, position, rows): (&Data<'_>, usize, &[usize]),
        cells: &mut Cells,
    ) -> Result<()> {
        let located = |row| move |why| data.cell_error(position, row, why);
        let each = |read: &mut dyn FnMut(usize) -> Result<(), String>| {
            rows.iter().try_for_each(|&row| read(row).map_err(located(row)))
        };
        let all_finite = |numbers: &[f64]| match numbers.iter().position(|x| x.is_infinite()) {
            Some(at) => finite(numbers[at]).map(drop).map_err(located(rows[at])),
            None => Ok(()),
        };
        let is_typed_time = match &data.form {
            Form::Table { columns, .. } => {
                matches!(columns[position].raw.innermost(), Raw::Times(_))
            }
            _ => false,
        };
        // Any other number in a column of times may be in another unit than seconds.
        let keeps_numbers = self
            .spelling
            .is_none_or(|spelling| spelling.missing.is_empty() && self.kind != ColumnKind::Time);
        self.check_precision((data, position, rows))?;
        let column = match (&data.form, &mut *cells) {
            (Form::Table { columns, .. }, _) => &columns[position].raw,
            (Form::Dense(dense), Cells::Numbers(numbers)) if keeps_numbers => {
                let start = numbers.len();
                dense.gather(position, rows, numbers);
                return all_finite(&numbers[start..]);
            }
            (Form::Dense(dense), _) => {
                return each(&mut |row| self.push(dense.get(row, position).into(), cells));
            }
            (Form::Sparse(_), _) => unreachable!("sparse rows are not read by column"),
        };
        // The commonest pairs get loops of their own, in which the type is known.
        match (column, &mut *cells) {
            (Raw::Floats(values) | Raw::Times(values), Cells::Numbers(numbers))
                if keeps_numbers || is_typed_time =>
            {
                let start = numbers.len();
                numbers.extend(rows.iter().map(|&row| values[row]));
                all_finite(&numbers[start..])
            }
            (_, Cells::Numbers(numbers)) if is_typed_time && !column.is_list() => {
                each(&mut |row| {
                    numbers.push(Spelling::unknown().number(column.value(row), false)?);
                    Ok(())
                })
            }
            (Raw::Integers(values), Cells::Numbers(numbers)) if keeps_numbers => {
                numbers.extend(rows.iter().map(|&row| values[row] as f64));
                Ok(())
            }
            (Raw::Texts(values), Cells::Codes(codes)) if self.keys_are_cells() => {
                let code = |own: &mut Self, row: usize| {
                    own.code(Value::Text(values[row])).map_err(located(row))
                };
                self.extend_codes(rows, |keys, row| keys.short_key(values[row]), code, codes)
            }
            (Raw::Integers(values), Cells::Codes(codes)) if self.buckets.is_none() => {
                let short = |keys: &Vocabulary, row: usize| {
                    keys.short_key(Buffer::new().format(values[row]))
                };
                let code = |own: &mut Self, row: usize| match own
                    .keys
                    .get(Buffer::new().format(values[row]))
                {
                    Some(code) => Ok(code),
                    None => own.code_by_spelling(Value::Integer(values[row])).map_err(located(row)),
                };
                self.extend_codes(rows, short, code, codes)
            }
            (_, Cells::Lists { ends, codes }) => each(&mut |row| {
                let (items, range) = column.items(row);
                for item in range {
                    codes.push(self.code(items.value(item))?);
                }
                end_list(ends, codes);
                Ok(())
            }),
            _ => each(&mut |row| self.push(column.value(row), cells)),
        }
    }
}
