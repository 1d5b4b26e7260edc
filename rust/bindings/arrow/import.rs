//! A polars Series as a column for the core.

use std::marker::PhantomData;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::ffi::{Borrowed, Chunk, Schema, read_stream};
use crate::input::{OwnedColumn, Values};

pub fn import<'py>(series: &Bound<'py, PyAny>) -> PyResult<OwnedColumn<'py>> {
    match read_stream(series)?.and_then(|(schema, chunks)| convert(&schema, chunks)) {
        Some(column) => Ok(column),
        None => Err(PyTypeError::new_err(format!(
            "column {} has the type {}, but a column must hold numbers, text, booleans, times or \
             lists of them; convert it, or list it in ignore",
            series.getattr("name")?.repr()?,
            series.getattr("dtype")?
        ))),
    }
}

fn convert<'py>(schema: &Schema, chunks: Vec<Chunk>) -> Option<OwnedColumn<'py>> {
    use OwnedColumn::{ArrowTexts, Bools, Digits, Floats, Integers, Times};
    let (format, detail) = schema.format().split_once(':').unwrap_or((schema.format(), ""));
    if let Some(words) = schema.dictionary() {
        let key_bytes = ["C", "S", "I"].iter().position(|key| *key == format).map(|at| 1 << at);
        let texts = ArrowTexts(chunks, key_bytes.filter(|_| words.format() == "vu")?);
        return Some(OwnedColumn::Categorical(texts.into()));
    }
    let seconds = || -> Option<Values<'py, f64>> {
        let per = 1000i64.pow("smun".find(format.get(2..)?)? as u32);
        // Whole seconds and the rest apart, so that an instant is the same float in any unit.
        let second =
            |ticks: i64| ticks.div_euclid(per) as f64 + ticks.rem_euclid(per) as f64 / per as f64;
        Some(Box::new(mapped(&chunks, second)))
    };
    let wide_digits = || Digits(mapped(&chunks, |bytes| i128::from_ne_bytes(bytes).to_string()));
    let column = match format {
        "n" => return Some(OwnedColumn::Absent(chunks.iter().map(Chunk::len).sum())),
        "vu" => return Some(ArrowTexts(chunks, 0)),
        "+L" | "+w" => return lists(schema.child()?, detail.parse().ok(), &chunks),
        "b" => Bools(Box::new(Vec::from_iter(chunks.iter().flat_map(|chunk| chunk.bits(1))))),
        "g" => Floats(borrowed(&chunks)),
        "f" => OwnedColumn::Float32(Floats(Box::new(mapped::<f32, _>(&chunks, f64::from))).into()),
        "e" => Floats(Box::new(mapped(&chunks, half_float))),
        "l" => Integers(borrowed(&chunks)),
        "i" => Integers(Box::new(mapped::<i32, _>(&chunks, i64::from))),
        "s" => Integers(Box::new(mapped::<i16, _>(&chunks, i64::from))),
        "c" => Integers(Box::new(mapped::<i8, _>(&chunks, i64::from))),
        "I" => Integers(Box::new(mapped::<u32, _>(&chunks, i64::from))),
        "S" => Integers(Box::new(mapped::<u16, _>(&chunks, i64::from))),
        "C" => Integers(Box::new(mapped::<u8, _>(&chunks, i64::from))),
        "L" => match mapped(&chunks, u64::cast_signed) {
            signed if signed.iter().all(|&x| x >= 0) => Integers(Box::new(signed)),
            _ => Digits(mapped(&chunks, |x: u64| x.to_string())),
        },
        // Arrow has no 128-bit integers, so these two formats are polars' own.
        "_pli128" => wide_digits(),
        "_plu128" => Digits(mapped(&chunks, |bytes| u128::from_ne_bytes(bytes).to_string())),
        // A decimal's detail is its precision, its scale, and its bits if they aren't 128.
        "d" => match detail.trim_end_matches(",128").split_once(',')?.1.parse().ok()? {
            0 => wide_digits(),
            scale => {
                let unit = 10f64.powi(scale);
                Floats(Box::new(mapped(&chunks, |bytes| i128::from_ne_bytes(bytes) as f64 / unit)))
            }
        },
        "tdD" => Times(Box::new(mapped(&chunks, |days: i32| f64::from(days) * 86_400.0))),
        "tss" | "tsm" | "tsu" | "tsn" => Times(seconds()?),
        "tDs" | "tDm" | "tDu" | "tDn" | "ttu" | "ttn" => Floats(seconds()?),
        _ => return None,
    };
    if !chunks.iter().any(Chunk::has_nulls) {
        return Some(column);
    }
    let present = Vec::from_iter(chunks.iter().flat_map(validity));
    Some(OwnedColumn::Masked(Box::new(present), Box::new(column)))
}

fn validity(chunk: &Chunk) -> Vec<bool> {
    if chunk.has_nulls() { chunk.bits(0).collect() } else { vec![true; chunk.len()] }
}

/// IEEE 754's 16 bits: a sign, five of exponent and ten of fraction.
fn half_float(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023));
    let size = match exponent {
        0 => fraction * 2f64.powi(-24),
        31 => f64::INFINITY * if fraction == 0.0 { 1.0 } else { f64::NAN },
        _ => (1024.0 + fraction) * 2f64.powi(exponent - 25),
    };
    if bits >> 15 == 1 { -size } else { size }
}

fn mapped<T: Copy, U>(chunks: &[Chunk], map: impl Fn(T) -> U) -> Vec<U> {
    let mut all = Vec::with_capacity(chunks.iter().map(Chunk::len).sum());
    chunks.iter().for_each(|chunk| all.extend(chunk.values().iter().map(|&value| map(value))));
    all
}

fn borrowed<'py, T: Copy + 'static>(chunks: &[Chunk]) -> Values<'py, T> {
    match chunks {
        [only] => Box::new(Borrowed(only.clone(), PhantomData)),
        _ => Box::new(mapped(chunks, |value: T| value)),
    }
}

/// `size` is that of every list, if the type fixes it.
fn lists<'py>(item: &Schema, size: Option<usize>, chunks: &[Chunk]) -> Option<OwnedColumn<'py>> {
    let (mut ends, mut present, mut items) = (Vec::new(), Vec::new(), Vec::new());
    for chunk in chunks.iter().filter(|chunk| chunk.len() > 0) {
        let starts: Vec<usize> = match size {
            Some(size) => (0..=chunk.len()).map(|row| (chunk.start() + row) * size).collect(),
            None => chunk.offsets().iter().map(|&start| start as usize).collect(),
        };
        for (pair, is_valid) in starts.windows(2).zip(validity(chunk)) {
            present.resize(present.len() + pair[1] - pair[0], is_valid);
            ends.push(present.len());
        }
        items.push(chunk.items(starts[0]..starts[chunk.len()])?);
    }
    let items = convert(item, items).filter(|items| !matches!(items, OwnedColumn::Lists(..)))?;
    let items = OwnedColumn::Masked(Box::new(present), Box::new(items));
    Some(OwnedColumn::Lists(ends, Box::new(items)))
}

/// The cells of text chunks, with empty text for null. A dictionary's keys have `key_bytes` bytes.
pub fn texts(chunks: &[Chunk], key_bytes: usize) -> Vec<&str> {
    let mut all = Vec::with_capacity(chunks.iter().map(Chunk::len).sum());
    for chunk in chunks {
        let (text, one) = (chunk.text_reader(), std::slice::from_ref(chunk));
        let keys = match key_bytes {
            0 => None,
            1 => Some(mapped::<u8, _>(one, usize::from)),
            2 => Some(mapped::<u16, _>(one, usize::from)),
            _ => Some(mapped(one, |key: u32| key as usize)),
        };
        let cell = |row: usize| text(keys.as_ref().map_or(row, |keys| keys[row]));
        if chunk.has_nulls() {
            all.extend(
                chunk.bits(0).enumerate().map(|(row, valid)| if valid { cell(row) } else { "" }),
            );
        } else {
            all.extend((0..chunk.len()).map(cell));
        }
    }
    all
}
