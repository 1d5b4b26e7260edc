//! Which field each feature belongs to.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::data::quoted;
use crate::error::require;
use crate::sgd::Shape;
use crate::{Error, Result};

/// A table's fields are its columns. Sparse input numbers its own, or else is all one field.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fields {
    /// Each feature's field. Fields are counted in the order of their first features.
    pub(super) field_of: Vec<u32>,
    /// A lower bound on each field's ids. A feature's offset from it is stable as vocabularies
    /// grow.
    pub(super) first_ids: Vec<u32>,
    /// Each field's number in the input.
    labels: Vec<u32>,
    given: Option<Arc<[u32]>>,
}

impl Fields {
    /// `given` holds the field of each column of a sparse matrix.
    pub(super) fn new(shape: &Shape<'_>, given: Option<&[u32]>) -> Result<Self> {
        let Some(given) = given else {
            return Ok(Self::of(shape.fields().unwrap_or_else(|| vec![0; shape.features()])));
        };
        let (encoder, found) = (shape.encoder, format!("{} of them", given.len()));
        let plain = encoder.is_sparse() && !encoder.is_hashed();
        require(plain, "fields", &found, "None unless X is sparse and hash_buckets is None")?;
        let (width, exact) =
            (encoder.input_width(), encoder.slots().is_some_and(|s| s.columns.is_some()));
        let covered = (0..shape.features()).all(|slot| encoder.position(slot) < given.len());
        let fits = covered && (given.len() == width || !exact);
        require(fits, "fields", &found, &format!("a number for each of the {width} columns"))?;
        let Self { field_of, labels, .. } = Self::of(given.to_vec());
        let field_of = (0..shape.features()).map(|slot| field_of[encoder.position(slot)]).collect();
        Ok(Self { field_of, first_ids: vec![0; labels.len()], labels, given: Some(given.into()) })
    }

    /// Builds the fields from each feature's field number in the input.
    pub(super) fn of(mut field_of: Vec<u32>) -> Self {
        let (mut numbers, mut first_ids, mut labels) = (HashMap::new(), Vec::new(), Vec::new());
        for (id, field) in field_of.iter_mut().enumerate() {
            *field = *numbers.entry(*field).or_insert_with(|| {
                first_ids.push(id as u32);
                labels.push(*field);
                first_ids.len() as u32 - 1
            });
        }
        if field_of.is_empty() {
            (first_ids, labels) = (vec![0], vec![0]);
        }
        Self { field_of, first_ids, labels, given: None }
    }

    pub(super) fn len(&self) -> usize {
        self.first_ids.len()
    }

    pub(super) fn features(&self) -> usize {
        self.field_of.len()
    }

    /// These fields extended to the features of `shape`. A new field is an error.
    pub(super) fn grown(&self, shape: &Shape<'_>) -> Result<Self> {
        let grown = Self::new(shape, self.given.as_deref())?;
        match grown.labels.get(self.len()) {
            None => Ok(grown),
            Some(label) => Err(Error::data(format!(
                "field {label} is new, and the first fit fixed the fields; \
                 give the first batch a feature of every field"
            ))),
        }
    }

    /// A column's name, or for sparse input the field's number.
    pub(super) fn name(&self, field: usize, shape: &Shape<'_>) -> String {
        if shape.encoder.is_sparse() {
            self.labels[field].to_string()
        } else {
            shape.encoder.name(field)
        }
    }

    /// Resolves each cross, given as column names or positions, to field indices.
    pub(super) fn find(&self, crosses: &[Vec<String>], shape: &Shape<'_>) -> Result<Vec<Vec<u32>>> {
        // A name wins over another column's position.
        let mut named = HashMap::new();
        if !shape.encoder.is_sparse() && !crosses.is_empty() {
            named.extend(
                (0..shape.encoder.primary_fields().len())
                    .map(|f| (shape.encoder.position(f).to_string(), f as u32)),
            );
        }
        named.extend((0..self.len()).map(|field| (self.name(field, shape), field as u32)));
        let find = |name: &String| {
            named.get(name).copied().ok_or_else(|| {
                let some = (0..self.len().min(12)).map(|field| self.name(field, shape));
                let mut some = some.collect::<Vec<_>>().join(", ");
                some.push_str(if self.len() > 12 { ", ..." } else { "" });
                let expected = format!("made of fields that the model reads ({some})");
                Error::parameter("crosses", quoted(name), expected)
            })
        };
        crosses.iter().map(|cross| cross.iter().map(find).collect()).collect()
    }
}
