//! Rows and ids as they are in a request. Text without escapes is borrowed from the body.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use factorwood::Value;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// Parses a body. Checking all its UTF-8 at once is faster than checking each string.
pub fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> serde_json::Result<T> {
    std::str::from_utf8(body).map_or_else(|_| serde_json::from_slice(body), serde_json::from_str)
}

/// Any JSON value.
pub enum Cell<'a> {
    Plain(Value<'a>),
    /// Text that had escapes; or an integer from 2^63 on, which would lose digits as a float.
    Owned(String),
    List(Vec<Cell<'a>>),
    Object,
}

impl Cell<'_> {
    /// The value, unless it is a list or an object.
    pub fn single(&self) -> Option<Value<'_>> {
        match self {
            Self::Plain(value) => Some(*value),
            Self::Owned(text) => Some(Value::Text(text)),
            Self::List(_) | Self::Object => None,
        }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Cell<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(CellVisitor)
    }
}

struct CellVisitor;

impl<'de> Visitor<'de> for CellVisitor {
    type Value = Cell<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E: Error>(self) -> Result<Cell<'de>, E> {
        Ok(Cell::Plain(Value::Missing))
    }

    fn visit_bool<E: Error>(self, truth: bool) -> Result<Cell<'de>, E> {
        Ok(Cell::Plain(truth.into()))
    }

    fn visit_i64<E: Error>(self, integer: i64) -> Result<Cell<'de>, E> {
        Ok(Cell::Plain(integer.into()))
    }

    fn visit_u64<E: Error>(self, integer: u64) -> Result<Cell<'de>, E> {
        i64::try_from(integer)
            .map_or_else(|_| Ok(Cell::Owned(integer.to_string())), |i| self.visit_i64(i))
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Cell<'de>, E> {
        Ok(Cell::Plain(number.into()))
    }

    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<Cell<'de>, E> {
        Ok(Cell::Plain(text.into()))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Cell<'de>, E> {
        Ok(Cell::Owned(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Cell<'de>, A::Error> {
        let all = std::iter::from_fn(|| items.next_element().transpose());
        all.collect::<Result<_, _>>().map(Cell::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Cell<'de>, A::Error> {
        IgnoredAny.visit_map(entries).map(|_| Cell::Object)
    }
}

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

type Entry<'a> = (Name<'a>, Cell<'a>);

/// Reads an object of columns' names and their values, and appends them.
struct AppendRow<'v, 'a>(&'v mut Vec<Entry<'a>>);

impl<'de: 'a, 'a> DeserializeSeed<'de> for AppendRow<'_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de: 'a, 'a> Visitor<'de> for AppendRow<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of columns and their values")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(entry) = entries.next_entry()? {
            self.0.push(entry);
        }
        Ok(())
    }
}

/// The columns that all of a request's rows share.
#[derive(Default)]
pub struct Context<'a>(Vec<Entry<'a>>);

impl Context<'_> {
    pub fn row(&self) -> Row<'_> {
        Row(&self.0)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Context<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut entries = Vec::new();
        AppendRow(&mut entries).deserialize(deserializer).map(|()| Self(entries))
    }
}

/// A list of rows. Their entries lie end to end, so that a row needs no allocation of its own.
#[derive(Default)]
pub struct Rows<'a> {
    entries: Vec<Entry<'a>>,
    spans: Vec<Range<usize>>,
}

impl Rows<'_> {
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        self.spans.iter().map(|span| Row(&self.entries[span.clone()]))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Rows<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Rows<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of rows")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut rows: A) -> Result<Self, A::Error> {
        let mut start = 0;
        while rows.next_element_seed(AppendRow(&mut self.entries))?.is_some() {
            self.spans.push(start..self.entries.len());
            start = self.entries.len();
        }
        Ok(self)
    }
}

#[derive(Clone, Copy)]
pub struct Row<'s>(&'s [Entry<'s>]);

impl<'s> Row<'s> {
    pub fn len(self) -> usize {
        self.0.len()
    }

    /// Appends the items of this row's lists, which their values will borrow.
    pub fn gather_items(self, items: &mut Vec<Value<'s>>) -> Result<(), String> {
        for (Name(name), cell) in self.0 {
            let nested = || format!("column {name:?} must hold a value or a flat list of values");
            match cell {
                Cell::Object => return Err(nested()),
                Cell::List(list) => {
                    for item in list {
                        items.push(item.single().ok_or_else(nested)?);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Appends the named values. Each list takes its items off the front of those gathered.
    pub fn append_to(self, items: &mut &'s [Value<'s>], out: &mut Vec<(&'s str, Value<'s>)>) {
        out.extend(self.0.iter().map(|(Name(name), cell)| match cell {
            Cell::List(list) => {
                (&**name, Value::List(items.split_off(..list.len()).unwrap_or_default()))
            }
            _ => (&**name, cell.single().unwrap_or(Value::Missing)),
        }));
    }
}
