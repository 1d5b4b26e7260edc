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
            let views = Vec::from_iter(spans.iter().map(|&span| view(batch.text(span), &mut long)));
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
    (!values.iter().all(&is_present)).then(|| values.iter().map(is_present).collect())
}

/// A string view: the length, then up to 12 bytes of text, or else four and an offset into `long`.
#[inline]
fn view(cell: &str, long: &mut Vec<u8>) -> u128 {
    let bytes = cell.as_bytes();
    let word = |at: usize| u128::from(u32::from_le_bytes([0, 1, 2, 3].map(|i| bytes[at + i])));
    // Loads that overlap are faster than a copy of varying length.
    let text = match bytes.len() {
        0 => 0,
        n @ 1..4 => {
            [0, n / 2, n - 1].iter().fold(0, |all, &at| all | u128::from(bytes[at]) << (8 * at))
        }
        n @ 4..=12 => [0, n / 2 - 2, n - 4].iter().fold(0, |all, &at| all | word(at) << (8 * at)),
        _ => {
            long.extend_from_slice(bytes);
            word(0) | ((long.len() - bytes.len()) as u128) << 64
        }
    };
    bytes.len() as u128 | text << 32
}
