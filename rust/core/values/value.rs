//! One raw value, and how it is read as a category or as a number.

use std::borrow::Cow;
use std::fmt::Write;

/// One field of a raw row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// No value. NaN and empty text mean the same.
    Missing,
    /// A number. For a date or time column, seconds since 1970 in UTC, unless its size shows it to be
    /// in milliseconds, microseconds or nanoseconds, or it is a date like 20240105.
    Number(f64),
    /// A whole number.
    Integer(i64),
    /// A truth value.
    Bool(bool),
    /// Text, which is read as the same cell of a file would be.
    Text(&'a str),
    /// The categories of a multi-valued column.
    List(&'a [Value<'a>]),
}

macro_rules! conversions {
    ($($type:ty => $variant:ident),*) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
conversions!(f64 => Number, f32 => Number, i64 => Integer, i32 => Integer, u32 => Integer,
    bool => Bool, &'a str => Text);

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}

/// The type that categories had in training, so that they can be given back in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyType {
    /// Text.
    #[default]
    Text,
    /// Whole numbers, of any size.
    Integer,
    /// Floats.
    Float,
    /// `false` and `true`.
    Bool,
}

impl KeyType {
    pub(crate) const ALL: [Self; 4] = [Self::Text, Self::Integer, Self::Float, Self::Bool];
}

/// A buffer for the text of a number's key.
#[derive(Clone, Default)]
pub struct KeyBuffer {
    integer: itoa::Buffer,
    pub(super) text: String,
}

impl KeyBuffer {
    /// Keeps a key alive, unless it is borrowed.
    #[inline]
    pub(super) fn hold<'a>(&'a mut self, key: Cow<'a, str>) -> &'a str {
        match key {
            Cow::Borrowed(key) => key,
            Cow::Owned(key) => {
                self.text = key;
                &self.text
            }
        }
    }
}

pub(super) const LARGEST_EXACT: f64 = (1u64 << 53) as f64;

impl<'a> Value<'a> {
    /// The text that identifies this value as a category, or `None` if it is missing.
    /// Integers and whole floats use their decimal form.
    #[doc(hidden)]
    #[inline(always)]
    pub fn key<'b>(self, buffer: &'b mut KeyBuffer) -> Result<Option<&'b str>, String>
    where
        'a: 'b,
    {
        match self {
            Self::Missing | Self::Text("") => Ok(None),
            Self::Text(text) => Ok(Some(text)),
            Self::Integer(integer) => Ok(Some(buffer.integer.format(integer))),
            Self::Bool(truth) => Ok(Some(if truth { "true" } else { "false" })),
            Self::Number(number) => float_key(number, buffer),
            Self::List(_) => Err("found a list, but this column holds one value a row".into()),
        }
    }
}

#[inline(always)]
pub(crate) fn finite(number: f64) -> Result<f64, String> {
    if number.is_infinite() {
        return Err("found infinity; use a finite number, or NaN for a missing one".into());
    }
    Ok(number)
}

fn float_key(number: f64, buffer: &mut KeyBuffer) -> Result<Option<&str>, String> {
    if finite(number)?.is_nan() {
        Ok(None)
    } else if number.abs() > LARGEST_EXACT {
        Err(format!(
            "the float {number:e} is beyond 2^53, where different ids look alike; \
             give ids as integers or text"
        ))
    } else if number.fract() == 0.0 {
        Ok(Some(buffer.integer.format(number as i64)))
    } else {
        buffer.text.clear();
        write!(buffer.text, "{number}").expect("a string takes any text");
        Ok(Some(&buffer.text))
    }
}

/// A user's text for a message: in quotes, escaped, and cut if it is long.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
