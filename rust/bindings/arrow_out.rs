//! A parsed column as an Arrow array, for polars to take over.

use std::sync::Arc;

use arrow_array::builder::StringViewBuilder;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::*;
use factorwood::internal::Type;
use factorwood::text::{Batch, Values};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

/// After the label of a sparse file come the lists of its values, indices and fields.
pub fn column(batch: &Batch, index: usize) -> Option<ArrayRef> {
    if let Some(rows) = batch.sparse().filter(|_| index > 0) {
        return Some(match index {
            1 => lists::<Float64Type>(&rows.starts, &rows.values),
            2 => lists::<Int64Type>(&rows.starts, &rows.indices),
            _ => lists::<Int64Type>(&rows.starts, rows.fields.as_ref()?),
        });
    }
    let (spelling, values) = batch.parsed(index)?;
    let (values, missing) = match values {
        Values::Texts(spans) => {
            let mut texts = StringViewBuilder::with_capacity(spans.len());
            let cells = spans.iter().map(|&span| batch.text(span));
            cells.for_each(|cell| texts.append_option(Some(cell).filter(|cell| !cell.is_empty())));
            return Some(Arc::new(texts.finish()));
        }
        Values::Floats(values) => {
            let present = || Vec::from_iter(values.iter().map(|x| !x.is_nan())).into();
            let nulls = values.iter().any(|x| x.is_nan()).then(present);
            return Some(Arc::new(Float64Array::new(values.clone().into(), nulls)));
        }
        Values::Integers(values, missing) => (values, missing),
    };
    let nulls = (!missing.is_empty()).then(|| Values::present(missing, values.len()).into());
    let each = values.iter();
    Some(match spelling.kind {
        Type::Boolean => Arc::new(BooleanArray::new(each.map(|&v| v == 1).collect(), nulls)),
        Type::Date => {
            Arc::new(Date32Array::new(each.map(|v| (v / 86_400_000_000) as i32).collect(), nulls))
        }
        Type::Time => Arc::new(Time64NanosecondArray::new(each.map(|v| v * 1000).collect(), nulls)),
        Type::Datetime | Type::Utc => {
            let zone = (spelling.kind == Type::Utc).then_some("UTC");
            Arc::new(
                TimestampMicrosecondArray::new(values.clone().into(), nulls)
                    .with_timezone_opt(zone),
            )
        }
        _ => Arc::new(Int64Array::new(values.clone().into(), nulls)),
    })
}

fn lists<T: ArrowPrimitiveType>(starts: &[i64], items: &[T::Native]) -> ArrayRef {
    let row =
        |ends: &[i64]| Some(items[ends[0] as usize..ends[1] as usize].iter().copied().map(Some));
    Arc::new(LargeListArray::from_iter_primitive::<T, _, _>(starts.windows(2).map(row)))
}

/// The capsules of the schema and of the array, as `__arrow_c_array__` returns them.
pub fn export<'py>(
    py: Python<'py>,
    array: &ArrayRef,
) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
    let (array, schema) =
        ffi::to_ffi(&array.to_data()).map_err(|e| PyValueError::new_err(e.to_string()))?;
    let schema = PyCapsule::new_with_value(py, schema, c"arrow_schema")?;
    Ok((schema, PyCapsule::new_with_value(py, array, c"arrow_array")?))
}
