//! Rows from Python. `factorwood._inputs` describes them as tagged tuples; here their memory is
//! kept alive in an `Owned...` type, whose `view` the core borrows.

use factorwood::internal::Numbers;
use factorwood::{Column, Data, Examples};
use numpy::{
    Element, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArrayDyn, PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::arrow;
use crate::errors::raise;
use crate::text::{FrameSurvey, TextBatch};

/// A slice of values, whoever owns it.
pub type Values<'py, T> = Box<dyn AsRef<[T]> + 'py>;

struct Numpy<'py, T: Element>(PyReadonlyArrayDyn<'py, T>);

impl<T: Element> AsRef<[T]> for Numpy<'_, T> {
    fn as_ref(&self) -> &[T] {
        self.0.as_slice().expect("checked in `values`")
    }
}

fn values<'py, T: Element + 'py>(array: &Bound<'py, PyAny>) -> PyResult<Values<'py, T>> {
    let array: PyReadonlyArrayDyn<'py, T> = array.extract()?;
    if !array.is_c_contiguous() {
        return Err(PyValueError::new_err("the array must be in C order"));
    }
    array.as_slice()?;
    Ok(Box::new(Numpy(array)))
}

/// An array of the narrow type or of the wide one.
pub enum Either<'py, Narrow, Wide> {
    Narrow(Values<'py, Narrow>),
    Wide(Values<'py, Wide>),
}

impl<'py, Narrow: Element + 'py, Wide: Element + Clone + 'py> Either<'py, Narrow, Wide> {
    fn new(array: &Bound<'py, PyAny>) -> PyResult<Self> {
        values(array).map(Self::Narrow).or_else(|_| values(array).map(Self::Wide))
    }

    fn view(&self) -> Numbers<'_, Narrow, Wide> {
        match self {
            Self::Narrow(values) => Numbers::Narrow(slice(values)),
            Self::Wide(values) => Numbers::Wide(slice(values).into()),
        }
    }
}

fn slice<'a, T>(values: &'a Values<'_, T>) -> &'a [T] {
    (**values).as_ref()
}

pub enum OwnedColumn<'py> {
    Absent(usize),
    Floats(Values<'py, f64>),
    Times(Values<'py, f64>),
    Integers(Values<'py, i64>),
    Bools(Values<'py, bool>),
    Texts(Vec<PyBackedStr>),
    /// String views, or dictionaries of them whose keys have this many bytes.
    ArrowTexts(Vec<arrow::Chunk>, usize),
    Digits(Vec<String>),
    Coded(Values<'py, i64>, Box<Self>),
    Masked(Values<'py, bool>, Box<Self>),
    Lists(Vec<usize>, Box<Self>),
    Text(TextBatch),
    Categorical(Box<Self>),
    Float32(Box<Self>),
}

impl<'py> OwnedColumn<'py> {
    pub fn new(spec: &Bound<'py, PyAny>) -> PyResult<Self> {
        let (tag, first) = (spec.get_item(0)?.extract::<PyBackedStr>()?, spec.get_item(1)?);
        let inner = || Self::new(&spec.get_item(2)?).map(Box::new);
        Ok(match &*tag {
            "absent" => Self::Absent(first.extract()?),
            "floats" => Self::Floats(values(&first)?),
            "times" => Self::Times(values(&first)?),
            "integers" => Self::Integers(values(&first)?),
            "bools" => Self::Bools(values(&first)?),
            "texts" => Self::Texts(first.extract()?),
            "digits" => Self::Digits(first.extract()?),
            "coded" => Self::Coded(values(&first)?, inner()?),
            "masked" => Self::Masked(values(&first)?, inner()?),
            "lists" => Self::Lists(first.extract()?, inner()?),
            "text" => Self::Text(first.cast::<TextBatch>()?.get().clone()),
            "categorical" => Self::Categorical(Self::new(&first)?.into()),
            "float32" => Self::Float32(Self::new(&first)?.into()),
            "arrow" => arrow::import(&first)?,
            other => return Err(PyTypeError::new_err(format!("no column is tagged {other}"))),
        })
    }

    pub fn view(&self) -> PyResult<Column<'_>> {
        Ok(match self {
            Self::Absent(rows) => Column::absent(*rows),
            Self::Floats(values) => Column::floats(slice(values)),
            Self::Times(values) => Column::times(slice(values)),
            Self::Integers(values) => Column::integers(slice(values)),
            Self::Bools(values) => Column::bools(slice(values).iter().copied()),
            Self::Texts(texts) => Column::texts(texts.iter().map(|text| &**text)),
            Self::ArrowTexts(chunks, key_bytes) => Column::texts(arrow::texts(chunks, *key_bytes)),
            Self::Text(TextBatch(batch, index)) => batch.column_at(*index).map_err(raise)?,
            Self::Categorical(inner) => inner.view()?.categorical(),
            Self::Float32(inner) => inner.view()?.float32(),
            Self::Digits(digits) => Column::digits(digits.clone()),
            Self::Coded(codes, inner) => Column::coded(slice(codes), inner.view()?),
            Self::Masked(present, inner) => {
                inner.view()?.masked(slice(present).iter().copied()).map_err(raise)?
            }
            Self::Lists(ends, items) => {
                Column::lists(ends.clone(), items.view()?).map_err(raise)?
            }
        })
    }
}

pub enum OwnedData<'py> {
    F32(Values<'py, f32>, usize),
    F64(Values<'py, f64>, usize),
    U8(Values<'py, u8>, usize),
    Sparse {
        starts: Values<'py, i64>,
        indices: Either<'py, i32, i64>,
        values: Either<'py, f32, f64>,
        columns: usize,
    },
    /// A batch of a text file, without these columns.
    Text(TextBatch, Vec<String>),
    Table(Option<Vec<PyBackedStr>>, Vec<OwnedColumn<'py>>),
    /// The first batch of a stream, and what the whole stream holds.
    Surveyed(Box<Self>, PyRef<'py, FrameSurvey>),
}

impl<'py> OwnedData<'py> {
    pub fn new(spec: &Bound<'py, PyAny>) -> PyResult<Self> {
        let (tag, first) = (spec.get_item(0)?.extract::<PyBackedStr>()?, spec.get_item(1)?);
        Ok(match &*tag {
            "dense" => match (
                first.extract::<PyReadonlyArray2<f64>>(),
                first.extract::<PyReadonlyArray2<f32>>(),
            ) {
                (Ok(array), _) => Self::F64(values(&first)?, array.shape()[1]),
                (_, Ok(array)) => Self::F32(values(&first)?, array.shape()[1]),
                _ => Self::U8(values(&first)?, first.extract::<PyReadonlyArray2<u8>>()?.shape()[1]),
            },
            "sparse" => Self::Sparse {
                starts: values(&first)?,
                indices: Either::new(&spec.get_item(2)?)?,
                values: Either::new(&spec.get_item(3)?)?,
                columns: spec.get_item(4)?.extract()?,
            },
            "text" => {
                Self::Text(first.cast::<TextBatch>()?.get().clone(), spec.get_item(2)?.extract()?)
            }
            "table" => {
                let columns =
                    spec.get_item(2)?.try_iter()?.map(|column| OwnedColumn::new(&column?));
                Self::Table(first.extract()?, columns.collect::<PyResult<_>>()?)
            }
            "surveyed" => Self::Surveyed(Self::new(&first)?.into(), spec.get_item(2)?.extract()?),
            other => return Err(PyTypeError::new_err(format!("no input is tagged {other}"))),
        })
    }

    pub fn view(&self) -> PyResult<Data<'_>> {
        match self {
            Self::F32(values, columns) => Data::dense(slice(values), *columns),
            Self::F64(values, columns) => Data::dense(slice(values), *columns),
            Self::U8(values, columns) => Data::dense(slice(values), *columns),
            Self::Sparse { starts, indices, values, columns } => {
                Data::sparse_of(slice(starts).into(), indices.view(), values.view(), Some(*columns))
            }
            Self::Text(TextBatch(batch, _), without) => {
                batch.data(&Vec::from_iter(without.iter().map(String::as_str)))
            }
            Self::Surveyed(data, survey) => Ok(data.view()?.surveyed(&survey.columns)),
            Self::Table(names, columns) => {
                let columns =
                    columns.iter().map(OwnedColumn::view).collect::<PyResult<Vec<_>>>()?;
                match names {
                    Some(names) => Data::table(names.iter().map(|name| &**name).zip(columns)),
                    None => Data::unnamed(columns),
                }
            }
        }
        .map_err(raise)
    }
}

/// From the tuple `(data, target, weights or None, the target's name or None)`.
pub struct OwnedExamples<'py> {
    data: OwnedData<'py>,
    target: OwnedColumn<'py>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    target_name: Option<String>,
}

impl<'py> OwnedExamples<'py> {
    pub fn new(spec: &Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(Self {
            data: OwnedData::new(&spec.get_item(0)?)?,
            target: OwnedColumn::new(&spec.get_item(1)?)?,
            weights: spec.get_item(2)?.extract()?,
            target_name: spec.get_item(3)?.extract()?,
        })
    }

    pub fn view(&self) -> PyResult<Examples<'_>> {
        let mut examples = Examples::new(self.data.view()?, self.target.view()?);
        if let Some(weights) = &self.weights {
            examples = examples.weights(weights.as_slice()?);
        }
        Ok(self.target_name.iter().fold(examples, Examples::target_name))
    }
}
