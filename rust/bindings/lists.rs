//! The ids and top-N lists of rating models and recommenders. A `side` is 0 for the users and 1 for
//! the items, and ids are passed as codes.

use factorwood::internal::{Filter, KeyBuffer, TopLists, Vocabulary};
use factorwood::ratings::RatingModel;
use factorwood::recommender::Recommender;
use factorwood::{Control, Value};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::raise;
use crate::input::OwnedColumn;
use crate::keys;
use crate::model::Model;
use crate::params::parse;
use crate::run::{Run, serially};

pub type Array<'py, T> = Bound<'py, PyArray1<T>>;
type Codes<'py> = PyReadonlyArray1<'py, u32>;
/// Some codes and, unless all lists share them, where each list's start and end among them.
type ItemSets<'py> = (Codes<'py>, Option<[PyReadonlyArray1<'py, usize>; 2]>);
/// The candidates and the exclusions.
type Filters<'py> = [Option<ItemSets<'py>>; 2];
/// The lists' lengths, items and scores.
type Found<'py> = (Array<'py, u32>, Array<'py, u32>, Array<'py, f64>);
type Finder<'a> = Box<dyn FnMut(Value<'_>) -> Result<Option<u32>, String> + 'a>;

/// A recommender makes this many lists sooner than a pool of threads starts.
const FEW_LISTS: usize = 4;

#[pyclass(frozen, module = "factorwood._core")]
pub struct Lists(Model);

fn found(py: Python<'_>, TopLists { lengths, items, scores }: TopLists) -> Found<'_> {
    (lengths.into_pyarray(py), items.into_pyarray(py), scores.into_pyarray(py))
}

impl Lists {
    fn side(&self, side: usize) -> PyResult<(&Vocabulary, Finder<'_>)> {
        let side = side.min(1);
        if let Some(model) = self.0.0.downcast::<Recommender>() {
            return Ok((model.ids(side), Box::new(model.finder(side))));
        }
        let model: &RatingModel = self.0.family()?;
        Ok((model.ids(side), Box::new(model.finder(side))))
    }

    fn filter(&self, filters: Filters<'_>, lists: usize) -> PyResult<Filter> {
        let (mut shared, mut each) = ([None, None], [None, None]);
        for (at, sets) in filters.iter().enumerate() {
            let Some((codes, bounds)) = sets else { continue };
            let codes = codes.as_slice()?;
            let Some([starts, ends]) = bounds else {
                shared[at] = Some(codes.to_vec());
                continue;
            };
            let own = |(&start, &end)| codes.get(start..end).unwrap_or_default().to_vec();
            each[at] = Some(starts.as_slice()?.iter().zip(ends.as_slice()?).map(own).collect());
        }
        Filter::new((shared, each), lists, self.count(1)?).map_err(raise)
    }
}

#[pymethods]
impl Lists {
    #[new]
    fn new(model: &Model) -> Self {
        Self(Model(model.0.clone()))
    }

    /// The name of that side's column.
    fn column(&self, side: usize) -> PyResult<String> {
        let (encoder, ids) = (self.0.0.encoder(), self.side(side)?.0);
        Ok(encoder.name(usize::from(std::ptr::eq(encoder.vocabulary(1), ids))))
    }

    fn count(&self, side: usize) -> PyResult<usize> {
        Ok(self.side(side)?.0.len())
    }

    /// The code of each id in a column, and the key of each one that is unknown.
    fn codes<'py>(
        &self,
        side: usize,
        ids: &Bound<'py, PyAny>,
    ) -> PyResult<(Array<'py, u32>, Vec<Option<String>>)> {
        let (mut find, owned) = (self.side(side)?.1, OwnedColumn::new(ids)?);
        let (column, mut buffer, mut unknown) = (owned.view()?, KeyBuffer::default(), Vec::new());
        let code = |row: usize| {
            let invalid = |message| PyValueError::new_err(format!("id number {row}: {message}"));
            let key = column.value(row).key(&mut buffer).map_err(invalid)?;
            Ok(find(column.value(row)).map_err(invalid)?.unwrap_or_else(|| {
                unknown.push(key.map(str::to_owned));
                u32::MAX
            }))
        };
        let codes: Vec<_> = (0..column.len()).map(code).collect::<PyResult<_>>()?;
        Ok((codes.into_pyarray(ids.py()), unknown))
    }

    /// The ids of these codes, which must all be known.
    fn ids<'py>(&self, side: usize, codes: Codes<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let vocabulary = self.side(side)?.0;
        let all = codes.as_slice()?.iter().map(|&code| code as usize);
        keys::to_python(codes.py(), vocabulary, all.filter(|&code| code < vocabulary.len()))
    }

    /// Recommendations for users, or items similar to items.
    fn top<'py>(
        &self,
        side: usize,
        queries: Codes<'py>,
        filters: Filters<'py>,
        options: &str,
        run: &Run,
    ) -> PyResult<Found<'py>> {
        let (py, queries) = (queries.py(), queries.as_slice()?);
        let filter = self.filter(filters, queries.len())?;
        let lists = if let Some(model) = self.0.0.downcast::<Recommender>() {
            let options = parse(options)?;
            let make = |control: &Control<'_>| match side {
                0 => model.recommend_codes(queries, &filter, &options, control),
                _ => model.similar_codes(queries, &filter, &options, control),
            };
            match queries.len() {
                ..=FEW_LISTS => serially(py, || make(&Control::default())),
                _ => run.execute(py, make),
            }
        } else {
            let (model, options) = (self.0.family::<RatingModel>()?, parse(options)?);
            run.execute(py, |control| match side {
                0 => model.recommend_codes(queries, &filter, &options, control),
                _ => model.similar_codes(queries, &filter, &options, control),
            })
        };
        Ok(found(py, lists?))
    }

    /// A recommender's list for one history, whose times may be given as a column.
    fn for_history<'py>(
        &self,
        items: Codes<'py>,
        times: Option<&Bound<'py, PyAny>>,
        filters: Filters<'py>,
        options: &str,
    ) -> PyResult<Found<'py>> {
        let (py, items, options) = (items.py(), items.as_slice()?, parse(options)?);
        let (model, filter) = (self.0.family::<Recommender>()?, self.filter(filters, 1)?);
        let owned = times.map(OwnedColumn::new).transpose()?;
        let times = owned.as_ref().map(OwnedColumn::view).transpose()?;
        let list =
            serially(py, || model.recommend_for_codes(items, times.as_ref(), &filter, &options));
        Ok(found(py, list?))
    }
}
