//! A parsed column as an Arrow array, for polars to take over.

use std::ffi::CStr;

use factorwood::internal::Type;
use factorwood::text::{Batch, Values};

use super::ffi::{Array, Buffer, Schema, bits};

/// After the label of a sparse file come the lists of its values, indices and fields.
pub fn export(batch: &Batch, index: usize) -> Option<(Schema, Array)> {
    let column = |format: &'static CStr, present, buffers| {
        Some((Schema::new(format, None), Array::new(batch.rows(), present, buffers, None)))
    };
    if let Some(rows) = batch.sparse().filter(|_| index > 0) {
        let (format, items): (_, Buffer) = match index {
            1 => (c"g", rows.values.clone().into()),
            2 => (c"l", rows.indices.clone().into()),
            _ => (c"l", rows.fields.clone()?.into()),
        };
        let items = Array::new(rows.values.len(), None, vec![items], None);
        let lists = Array::new(batch.rows(), None, vec![rows.starts.clone().into()], Some(items));
        return Some((Schema::new(c"+L", Some(Schema::new(format, None))), lists));
    }
    match batch.parsed(index)? {
        (_, Values::Texts(spans)) => {
            let mut long = Vec::new();
            let views = Vec::from_iter(
                spans.iter().map(|&span| view(batch.text().as_bytes(), span, &mut long)),
            );
            let sizes = vec![long.len() as i64];
            let present = present(spans, |[start, end]| start < end);
            column(c"vu", present, vec![views.into(), long.into(), sizes.into()])
        }
        (_, Values::Floats(values)) => {
            column(c"g", present(values, |x| !x.is_nan()), vec![values.clone().into()])
        }
        (spelling, Values::Integers(values, missing)) => {
            let each = values.iter();
            let (format, buffer) = match spelling.kind {
                Type::Boolean => (c"b", bits(&Vec::from_iter(each.map(|&value| value == 1)))),
                Type::Date => {
                    (c"tdD", Vec::from_iter(each.map(|t| (t / 86_400_000_000) as i32)).into())
                }
                Type::Time => (c"ttn", Vec::from_iter(each.map(|time| time * 1000)).into()),
                Type::Datetime => (c"tsu:", values.clone().into()),
                Type::Utc => (c"tsu:UTC", values.clone().into()),
                _ => (c"l", values.clone().into()),
            };
            let present = (!missing.is_empty()).then(|| Values::present(missing, values.len()));
            column(format, present, vec![buffer])
        }
    }
}

/// Whether each value is present, unless all are.
fn present<T>(values: &[T], is_present: impl Fn(&T) -> bool) -> Option<Vec<bool>> {
    let count = values.iter().filter(|value| is_present(value)).count();
    (count < values.len()).then(|| values.iter().map(is_present).collect())
}

/// A string view: the length, then up to 12 bytes of text, or else four and an offset into `long`.
#[inline]
fn view(text: &[u8], [start, end]: [u32; 2], long: &mut Vec<u8>) -> u128 {
    let (onward, length) = (&text[start as usize..], (end - start) as usize);
    // Loading 16 bytes and masking them is faster than a copy of varying length.
    let padded = || std::array::from_fn(|at| onward.get(at).copied().unwrap_or(0));
    let first = u128::from_le_bytes(onward.first_chunk().copied().unwrap_or_else(padded));
    if length <= 12 {
        return length as u128 | (first & ((1 << (8 * length)) - 1)) << 32;
    }
    long.extend_from_slice(&onward[..length]);
    length as u128 | u128::from(first as u32) << 32 | ((long.len() - length) as u128) << 96
}
