//! One polars Series through the Arrow C stream interface, which runs no query and so works in a
//! forked child.

use std::ffi::{c_int, c_void};

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, from_ffi_and_data_type};
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, make_array};
use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{DataType, Field, TimeUnit};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::input::{OwnedColumn, Values};

/// The start of the C struct `ArrowArrayStream`. arrow-array reads only streams of whole tables.
#[repr(C)]
struct Stream {
    get_schema: unsafe extern "C" fn(*mut Self, *mut FFI_ArrowSchema) -> c_int,
    get_next: unsafe extern "C" fn(*mut Self, *mut FFI_ArrowArray) -> c_int,
    rest: [*mut c_void; 3],
}

/// Arrow has no 128-bit integers. Decimals of these precisions, which are laid out alike, stand in.
const INT128: DataType = DataType::Decimal128(0, 0);
const UINT128: DataType = DataType::Decimal128(0, 1);

fn data_type(schema: &FFI_ArrowSchema) -> Option<DataType> {
    let item = || Some(Field::new_list_field(data_type(schema.child(0))?, true).into());
    match schema.format().split_once(':').unwrap_or((schema.format(), "")) {
        ("_pli128", _) => Some(INT128),
        ("_plu128", _) => Some(UINT128),
        ("+L", _) => Some(DataType::LargeList(item()?)),
        ("+w", size) => Some(DataType::FixedSizeList(item()?, size.parse().ok()?)),
        _ => DataType::try_from(schema).ok(),
    }
}

pub fn import<'py>(series: &Bound<'py, PyAny>) -> PyResult<OwnedColumn<'py>> {
    let capsule = series.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast::<Stream>().as_ptr();
    // SAFETY: a capsule of this name holds a live stream, which it releases when it is dropped, and
    // whose arrays have the type that its schema states.
    let read = || unsafe {
        let (mut schema, mut chunks) = (FFI_ArrowSchema::empty(), Vec::new());
        (((*stream).get_schema)(stream, &mut schema) == 0).then_some(())?;
        let data_type = data_type(&schema)?;
        loop {
            let mut array = FFI_ArrowArray::empty();
            (((*stream).get_next)(stream, &mut array) == 0).then_some(())?;
            if array.is_released() {
                return convert(&data_type, chunks);
            }
            chunks.push(match data_type {
                DataType::Null => arrow_array::new_null_array(&data_type, array.len()),
                _ => make_array(from_ffi_and_data_type(array, data_type.clone()).ok()?),
            });
        }
    };
    match read() {
        Some(column) => Ok(column),
        None => Err(PyTypeError::new_err(format!(
            "column {} has the type {}, but a column must hold numbers, text, booleans, times or \
             lists of them; convert it, or list it in ignore",
            series.getattr("name")?.repr()?,
            series.getattr("dtype")?
        ))),
    }
}

fn convert<'py>(data_type: &DataType, chunks: Vec<ArrayRef>) -> Option<OwnedColumn<'py>> {
    use OwnedColumn::{Bools, Digits, Floats, Integers, Times};
    let seconds = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    };
    let in_seconds = |per: i64| -> Values<'py, f64> {
        let ticks = chunks
            .iter()
            .flat_map(|chunk| chunk.to_data().buffer::<i64>(0)[..chunk.len()].to_vec());
        // Whole seconds and the rest apart, so that an instant is the same float in any unit.
        let second =
            |ticks: i64| ticks.div_euclid(per) as f64 + ticks.rem_euclid(per) as f64 / per as f64;
        Box::new(ticks.map(second).collect::<Vec<_>>())
    };
    let column = match data_type {
        DataType::Null => {
            return Some(OwnedColumn::Absent(chunks.iter().map(|chunk| chunk.len()).sum()));
        }
        DataType::Utf8View => return Some(OwnedColumn::ArrowTexts(chunks)),
        DataType::Dictionary(_, values) if **values == DataType::Utf8View => {
            return Some(OwnedColumn::ArrowTexts(chunks));
        }
        DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            return lists(item.data_type(), &chunks);
        }
        DataType::Boolean => Bools(Box::new(
            chunks.iter().flat_map(|chunk| chunk.as_boolean().values()).collect::<Vec<_>>(),
        )),
        DataType::Float64 => Floats(borrowed::<Float64Type>(&chunks)),
        DataType::Float32 => Floats(Box::new(mapped::<Float32Type, _>(&chunks, f64::from))),
        DataType::Float16 => Floats(Box::new(mapped::<Float16Type, _>(&chunks, f64::from))),
        DataType::Int64 => Integers(borrowed::<Int64Type>(&chunks)),
        DataType::Int32 => Integers(Box::new(mapped::<Int32Type, _>(&chunks, i64::from))),
        DataType::Int16 => Integers(Box::new(mapped::<Int16Type, _>(&chunks, i64::from))),
        DataType::Int8 => Integers(Box::new(mapped::<Int8Type, _>(&chunks, i64::from))),
        DataType::UInt32 => Integers(Box::new(mapped::<UInt32Type, _>(&chunks, i64::from))),
        DataType::UInt16 => Integers(Box::new(mapped::<UInt16Type, _>(&chunks, i64::from))),
        DataType::UInt8 => Integers(Box::new(mapped::<UInt8Type, _>(&chunks, i64::from))),
        DataType::UInt64 => match mapped::<UInt64Type, _>(&chunks, u64::cast_signed) {
            signed if signed.iter().all(|&x| x >= 0) => Integers(Box::new(signed)),
            _ => Digits(mapped::<UInt64Type, _>(&chunks, |x| x.to_string())),
        },
        &UINT128 => Digits(mapped::<Decimal128Type, _>(&chunks, |x| x.cast_unsigned().to_string())),
        DataType::Decimal128(_, 0) => {
            Digits(mapped::<Decimal128Type, _>(&chunks, |x| x.to_string()))
        }
        DataType::Decimal128(_, scale) => {
            let unit = 10f64.powi(i32::from(*scale));
            Floats(Box::new(mapped::<Decimal128Type, _>(&chunks, |x| x as f64 / unit)))
        }
        DataType::Date32 => {
            Times(Box::new(mapped::<Date32Type, _>(&chunks, |days| f64::from(days) * 86_400.0)))
        }
        DataType::Timestamp(unit, _) => Times(in_seconds(seconds(unit))),
        DataType::Duration(unit) | DataType::Time64(unit) => Floats(in_seconds(seconds(unit))),
        _ => return None,
    };
    if chunks.iter().all(|chunk| chunk.null_count() == 0) {
        return Some(column);
    }
    let present = chunks.iter().flat_map(|chunk| (0..chunk.len()).map(|row| chunk.is_valid(row)));
    Some(OwnedColumn::Masked(Box::new(present.collect::<Vec<_>>()), Box::new(column)))
}

fn mapped<T: ArrowPrimitiveType, U>(chunks: &[ArrayRef], map: impl Fn(T::Native) -> U) -> Vec<U> {
    let mut all = Vec::with_capacity(chunks.iter().map(|chunk| chunk.len()).sum());
    for chunk in chunks {
        all.extend(chunk.as_primitive::<T>().values().iter().map(|&value| map(value)));
    }
    all
}

fn borrowed<'py, T: ArrowPrimitiveType>(chunks: &[ArrayRef]) -> Values<'py, T::Native> {
    match chunks {
        [only] => Box::new(only.as_primitive::<T>().values().clone()),
        _ => Box::new(mapped::<T, _>(chunks, |value| value)),
    }
}

fn lists<'py>(item: &DataType, chunks: &[ArrayRef]) -> Option<OwnedColumn<'py>> {
    let (mut ends, mut present, mut items) = (Vec::new(), Vec::new(), Vec::new());
    for chunk in chunks {
        let (values, starts): (_, Vec<usize>) = match chunk.as_fixed_size_list_opt() {
            Some(list) => (
                list.values(),
                (0..=list.len()).map(|row| row * list.value_length() as usize).collect(),
            ),
            None => {
                let list = chunk.as_list::<i64>();
                (list.values(), list.offsets().iter().map(|&start| start as usize).collect())
            }
        };
        for (row, pair) in starts.windows(2).enumerate() {
            present.resize(present.len() + pair[1] - pair[0], chunk.is_valid(row));
            ends.push(present.len());
        }
        items.push(values.slice(starts[0], starts[chunk.len()] - starts[0]));
    }
    let items =
        Some(convert(item, items)?).filter(|items| !matches!(items, OwnedColumn::Lists(..)))?;
    Some(OwnedColumn::Lists(
        ends,
        Box::new(OwnedColumn::Masked(Box::new(present), Box::new(items))),
    ))
}

/// The cells of text or dictionary chunks, with empty text for null.
pub fn texts(chunks: &[ArrayRef]) -> Vec<&str> {
    let mut all = Vec::with_capacity(chunks.iter().map(|chunk| chunk.len()).sum());
    for chunk in chunks {
        match chunk.as_any_dictionary_opt() {
            None => all.extend(chunk.as_string_view().iter().map(Option::unwrap_or_default)),
            Some(coded) if coded.values().is_empty() => all.resize(all.len() + chunk.len(), ""),
            Some(coded) => {
                let words = coded.values().as_string_view();
                let word = |(row, code)| if chunk.is_valid(row) { words.value(code) } else { "" };
                all.extend(coded.normalized_keys().into_iter().enumerate().map(word));
            }
        }
    }
    all
}
