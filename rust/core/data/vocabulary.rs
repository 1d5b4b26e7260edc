//! Keys and their codes, which count from zero in the order of insertion.

mod numbers;

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::OnceLock;

use hashbrown::{DefaultHashBuilder, HashTable};

use self::numbers::NumberIndex;
pub(super) use self::numbers::rounded_fraction;
use super::block::span;
use crate::Result;
use crate::file::{Reader, Writer, check};
use crate::values::{KeyBuffer, KeyType, Spelling, Value, normalized};

/// A slot of the hash table. `fingerprint` and `len` identify a key of up to eight bytes, which
/// saves a cache miss on its text.
#[derive(Clone, Copy, Debug)]
struct Entry {
    fingerprint: u64,
    len: u32,
    code: u32,
}

/// The fingerprint and the length of a key that they identify.
#[derive(Clone, Copy)]
pub(super) struct ShortKey(u64, u32);

/// The distinct categories of a column.
#[derive(Clone, Debug, Default)]
pub struct Vocabulary {
    text: String,
    ends: Vec<usize>,
    table: HashTable<Entry>,
    hasher: DefaultHashBuilder,
    key_type: KeyType,
    /// Whether keys are compared [`normalized`]. They are still stored as they were written.
    ignores_padding: bool,
    /// It is made on first use.
    by_number: OnceLock<NumberIndex>,
}

impl Vocabulary {
    pub(crate) fn new(key_type: KeyType) -> Self {
        Self { key_type, ..Self::default() }
    }

    pub(super) fn ignoring_padding(self, ignores_padding: bool) -> Self {
        Self { ignores_padding, ..self }
    }

    /// The keys of these codes, numbered in this order.
    pub(super) fn select(&self, codes: &[usize]) -> Self {
        let mut chosen = Self::new(self.key_type).ignoring_padding(self.ignores_padding);
        chosen.extend(codes.iter().map(|&code| self.key(code)));
        chosen
    }

    pub(super) fn compared<'a>(&self, key: &'a str) -> Cow<'a, str> {
        if self.ignores_padding { normalized(key) } else { key.into() }
    }

    /// The distinct ones of `keys`, in order.
    pub(crate) fn of<'a>(key_type: KeyType, keys: impl IntoIterator<Item = &'a str>) -> Self {
        let mut vocabulary = Self::new(key_type);
        vocabulary.extend(keys);
        vocabulary
    }

    /// How many keys there are.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The bytes of all the keys.
    pub(super) fn bytes(&self) -> usize {
        self.text.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The type that the keys had in training.
    pub fn key_type(&self) -> KeyType {
        self.key_type
    }

    /// The key of a code below `len()`.
    #[inline]
    pub fn key(&self, code: usize) -> &str {
        &self.text[span(&self.ends, code)]
    }

    /// Every key, in the order of the codes.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|code| self.key(code))
    }

    pub(super) fn starts_with(&self, other: &Self) -> bool {
        self.text.starts_with(&other.text) && self.ends.starts_with(&other.ends)
    }

    /// The code of exactly this key, which must be normalized if keys are compared so.
    #[inline(always)]
    pub fn get(&self, key: &str) -> Option<u32> {
        if let Some(short) = self.short_key(key) {
            return self.get_short(short);
        }
        let fingerprint = self.fingerprint(key.as_bytes());
        let found = self.table.find(self.hasher.hash_one(fingerprint), |entry| {
            let stored = || self.key(entry.code as usize);
            entry.fingerprint == fingerprint && (stored() == key || self.compared(stored()) == key)
        });
        found.map(|entry| entry.code)
    }

    /// The key in a form that is looked up without its text, if it has at most eight bytes.
    #[inline(always)]
    pub(super) fn short_key(&self, key: &str) -> Option<ShortKey> {
        (key.len() <= 8).then(|| ShortKey(self.fingerprint(key.as_bytes()), key.len() as u32))
    }

    #[inline(always)]
    pub(super) fn get_short(&self, ShortKey(fingerprint, len): ShortKey) -> Option<u32> {
        let is_it = |entry: &Entry| (entry.fingerprint, entry.len) == (fingerprint, len);
        self.table.find(self.hasher.hash_one(fingerprint), is_it).map(|entry| entry.code)
    }

    /// The code of this key, or of the same value spelt as this vocabulary spells it: `True` finds
    /// `true`, and `7.0` finds the number 7.
    #[inline(always)]
    pub fn find(&self, key: &str) -> Option<u32> {
        self.get(&self.compared(key)).or_else(|| self.other_spelling(key))
    }

    /// The code of the one key that is another way to write this number or instant. `spelling` is
    /// that of the vocabulary's field.
    pub(super) fn find_number(&self, number: f64, spelling: Option<&Spelling>) -> Option<u32> {
        let may_differ = match self.key_type {
            KeyType::Text => number.abs() < 2f64.powi(53),
            key_type => key_type == KeyType::Float && number.fract() != 0.0,
        };
        may_differ
            .then(|| self.by_number.get_or_init(|| NumberIndex::of(self, spelling)))?
            .find(number)
    }

    /// The code of `key`, which is added unless [`find`](Self::find) finds it.
    #[inline(always)]
    pub(crate) fn insert(&mut self, key: &str) -> u32 {
        match self.get(&self.compared(key)) {
            Some(code) => code,
            None if self.key_type == KeyType::Text => self.add(key),
            None => self.other_spelling(key).unwrap_or_else(|| self.add(key)),
        }
    }

    /// Inserts each key, and then [widens](Self::widen_type) the type if need be.
    pub(crate) fn extend<'a>(&mut self, keys: impl IntoIterator<Item = &'a str>) {
        let start = self.len();
        for key in keys {
            self.insert(key);
        }
        self.widen_type(start);
    }

    /// Inserts the keys of another, and returns their codes here.
    pub(super) fn merge(&mut self, other: &Self) -> Vec<u32> {
        self.adopt_type(other.key_type);
        let start = self.len();
        let codes = other.keys().map(|key| self.insert(key)).collect();
        self.widen_type(start);
        codes
    }

    /// An empty vocabulary takes the type of the keys that are about to come.
    pub(super) fn adopt_type(&mut self, key_type: KeyType) {
        if self.is_empty() {
            self.key_type = key_type;
        }
    }

    /// Makes the keys text if one from `start` on is not of the earlier ones' type.
    pub(super) fn widen_type(&mut self, start: usize) {
        if !self.fits_type(start) {
            self.key_type = KeyType::Text;
        }
    }

    /// Whether the key type can stand for every key from `start` on.
    pub(super) fn fits_type(&self, start: usize) -> bool {
        (start..self.len()).map(|code| self.key(code)).all(|key| match self.key_type {
            KeyType::Text => true,
            KeyType::Bool => key.parse::<bool>().is_ok(),
            KeyType::Float => key.parse::<f64>().is_ok_and(f64::is_finite),
            KeyType::Integer => {
                let digits = key.strip_prefix('-').unwrap_or(key).as_bytes();
                matches!(digits, [b'0'] | [b'1'..=b'9', ..])
                    && digits.iter().all(u8::is_ascii_digit)
            }
        })
    }

    #[cold]
    fn add(&mut self, key: &str) -> u32 {
        let (code, compared) = (self.ends.len() as u32, self.compared(key));
        self.by_number.get_mut().into_iter().for_each(|index| index.add(key, code));
        let entry = Entry {
            fingerprint: self.fingerprint(compared.as_bytes()),
            len: compared.len() as u32,
            code,
        };
        let hash = |entry: &Entry| self.hasher.hash_one(entry.fingerprint);
        self.table.insert_unique(hash(&entry), entry, hash);
        self.text.push_str(key);
        self.ends.push(self.text.len());
        code
    }

    #[cold]
    fn other_spelling(&self, key: &str) -> Option<u32> {
        for spellings in [["true", "True", "TRUE"], ["false", "False", "FALSE"]] {
            if key == spellings[0] || (self.key_type == KeyType::Bool && spellings.contains(&key)) {
                return spellings.iter().find_map(|spelling| self.get(spelling));
            }
        }
        if matches!(self.key_type, KeyType::Integer | KeyType::Float) && key.contains('.') {
            let number = Value::Number(key.parse().ok()?);
            return self.get(number.key(&mut KeyBuffer::default()).ok()??);
        }
        None
    }

    /// With the length, this is the key itself up to eight bytes, and a hash beyond.
    #[inline(always)]
    fn fingerprint(&self, key: &[u8]) -> u64 {
        match (key.len(), key.first_chunk(), key.last_chunk()) {
            (9.., _, _) => self.hasher.hash_one(key),
            (_, Some(&first), Some(&last)) => {
                u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << 32
            }
            (0, _, _) => 0,
            (len, _, _) => {
                u64::from_le_bytes([key[0], key[len / 2], key[len - 1], len as u8, 0, 0, 0, 0])
            }
        }
    }

    pub(crate) fn write(&self, name: &str, writer: &mut Writer) {
        writer.strings(name, self.keys());
        writer.entry(&format!("{name}.type"), &self.key_type);
    }

    pub(crate) fn read(name: &str, reader: &Reader<'_>) -> Result<Self> {
        let mut vocabulary = Self::new(reader.entry(&format!("{name}.type"))?);
        reader.strings(name, |key| vocabulary.read_key(key))?;
        check(vocabulary.fits_type(0), "a key is not of its type")?;
        Ok(vocabulary)
    }

    pub(super) fn read_key(&mut self, key: &str) -> Result<()> {
        check(self.get(&self.compared(key)).is_none(), "a key is listed twice")?;
        self.add(key);
        Ok(())
    }
}
