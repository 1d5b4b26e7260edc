//! One raw value, and how it is read as a category or as a number.

use std::fmt::Write;

use chrono::{DateTime, NaiveDate, NaiveDateTime};

/// One field of a raw row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// No value. NaN and empty text mean the same.
    Missing,
    /// A number. For a date or time column, seconds since 1970 in UTC.
    Number(f64),
    /// A whole number.
    Integer(i64),
    /// A truth value.
    Bool(bool),
    /// Text. A numeric column parses it, and a date or time column reads it as ISO 8601.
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

/// Room to spell a number as a key.
#[derive(Clone, Default)]
pub struct KeyBuffer {
    integer: itoa::Buffer,
    float: String,
}

const LARGEST_EXACT: f64 = (1u64 << 53) as f64;
const MISSING_WORDS: [&str; 7] = ["", "?", "na", "n/a", "nan", "null", "none"];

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

    /// This value as a finite number, or NaN if it is missing.
    #[inline(always)]
    pub(crate) fn number(self, is_time: bool) -> Result<f64, String> {
        match self {
            Self::Missing => Ok(f64::NAN),
            Self::Number(number) => finite(number),
            Self::Integer(integer) => Ok(integer as f64),
            Self::Bool(truth) => Ok(f64::from(u8::from(truth))),
            Self::Text(text) => parse(text.trim(), is_time),
            Self::List(_) => Err("found a list, but this column holds numbers".into()),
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
        buffer.float.clear();
        write!(buffer.float, "{number}").expect("a string takes any text");
        Ok(Some(&buffer.float))
    }
}

fn parse(text: &str, is_time: bool) -> Result<f64, String> {
    if let Ok(number) = text.parse() {
        finite(number)
    } else if MISSING_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text)) {
        Ok(f64::NAN)
    } else if is_time {
        instant(text).ok_or_else(|| {
            format!(
                "found {}, but this column holds times, such as 2024-03-01T12:30:00Z",
                quoted(text)
            )
        })
    } else {
        Err(format!("found {}, but this column holds numbers", quoted(text)))
    }
}

/// Seconds since 1970. A time with no zone is in UTC.
fn instant(text: &str) -> Option<f64> {
    const LOCAL: [&str; 4] =
        ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M"];
    let time = (text.parse::<DateTime<chrono::FixedOffset>>().ok().map(|time| time.naive_utc()))
        .or_else(|| LOCAL.iter().find_map(|form| NaiveDateTime::parse_from_str(text, form).ok()))
        .or_else(|| text.parse::<NaiveDate>().ok()?.and_hms_opt(0, 0, 0))?
        .and_utc();
    Some(time.timestamp() as f64 + f64::from(time.timestamp_subsec_nanos()) / 1e9)
}

/// A user's text for a message: in quotes, escaped, and cut if it is long.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
