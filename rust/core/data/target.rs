//! What is predicted: a value, or one of some classes.

use serde::{Deserialize, Serialize};

use super::block::{Block, Features};
use super::column::Column;
use super::dataset::Dataset;
use super::encoder::Encoder;
use super::vocabulary::Vocabulary;
use crate::limits::MAX_CLASSES;
use crate::values::{KeyBuffer, KeyType, Spelling, Value, quoted};
use crate::{Error, Result};

/// Whether a model predicts a class or a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Task {
    /// One of the classes seen in training. A model gives a probability for each.
    Classification,
    /// A number.
    Regression,
}

/// Weights that multiply the rows of each class. They bias the probabilities.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ClassWeight {
    /// Every class gets the same total weight.
    Balanced,
    /// These labels get these weights, and the others 1.
    ByLabel(Vec<(String, f64)>),
}

impl ClassWeight {
    /// The weight of each class. `totals` are the classes' summed row weights.
    pub(crate) fn resolve(&self, classes: &Vocabulary, totals: &[f64]) -> Result<Vec<f64>> {
        let Self::ByLabel(listed) = self else {
            let present = totals.iter().filter(|&&total| total > 0.0).count();
            let share = totals.iter().sum::<f64>() / present as f64;
            return Ok(totals.iter().map(|&t| if t > 0.0 { share / t } else { 1.0 }).collect());
        };
        let mut weights = vec![None; classes.len()];
        let mut unknown = None;
        for (label, weight) in listed {
            if !(0.0..=1e30).contains(weight) {
                return Err(Error::parameter(
                    "class_weight",
                    weight,
                    "from 0 to 1e30 for each class",
                ));
            }
            match find_class(classes, label) {
                Some(class) => weights[class as usize] = Some(*weight),
                None => unknown = Some(label),
            }
        }
        // A fold may lack a class, so an unknown label is an error only if a class has no weight.
        if let Some(label) = unknown.filter(|_| weights.contains(&None)) {
            let expected = format!("keyed by the classes ({})", listing(classes));
            return Err(Error::parameter("class_weight", quoted(label), expected));
        }
        let weights: Vec<f64> = weights.iter().map(|weight| weight.unwrap_or(1.0)).collect();
        if weights.iter().zip(totals).all(|(weight, total)| weight * total == 0.0) {
            return Err(Error::parameter("class_weight", "only zeros", "positive for some class"));
        }
        Ok(weights)
    }
}

/// A label's class. As in Python, 0 and 1 are the same labels as `false` and `true`.
fn find_class(classes: &Vocabulary, label: &str) -> Option<u32> {
    classes.find(label).or_else(|| match (classes.key_type(), label) {
        (KeyType::Bool, "0") => classes.get("false"),
        (KeyType::Bool, "1") => classes.get("true"),
        (KeyType::Integer | KeyType::Float, "false") => classes.get("0"),
        (KeyType::Integer | KeyType::Float, "true") => classes.get("1"),
        _ => None,
    })
}

/// The first few keys, for a message.
pub(super) fn listing(keys: &Vocabulary) -> String {
    let first: Vec<String> = keys.keys().take(10).map(quoted).collect();
    first.join(", ") + if keys.len() > first.len() { ", ..." } else { "" }
}

fn cell_error(row: usize, message: String) -> Error {
    Error::Cell { column: "the target".into(), row: row as u64, message }
}

const MISSING_TARGET: &str = "it is missing (NaN or null); drop the row or give it a target";

impl Column<'_> {
    /// Whether each row has a target. A word like `NA` is a gap among numbers, but may be a class.
    #[doc(hidden)]
    pub fn has_targets(&self, task: Task) -> Vec<bool> {
        let is_present = |value| match (value, task) {
            (Value::Text(label), Task::Classification) => !label.is_empty(),
            _ => !Spelling::unknown().number(value, false).is_ok_and(f64::is_nan),
        };
        (0..self.len()).map(|row| is_present(self.value(row))).collect()
    }
}

impl Encoder {
    /// The targets to score against: each row's value, or the position of its class. A label that
    /// is none of the classes gets the position after the last.
    pub fn targets(&self, target: &Column<'_>, rows: &[usize]) -> Result<Vec<f64>> {
        let Some(classes) = &self.classes else {
            return values(target, rows, &self.target_spelling);
        };
        indices(
            target,
            rows,
            |label| Ok(find_class(classes, label).unwrap_or(classes.len() as u32)),
        )
    }
}

impl Dataset<'_> {
    /// Records that this many rows were left out for having no target.
    #[doc(hidden)]
    pub fn count_unlabelled(&mut self, rows: u64) {
        self.totals.unlabelled += rows;
    }

    #[doc(hidden)]
    pub fn unlabelled_warning(&self) -> Option<String> {
        let (name, rows) = (self.encoder.target_name().unwrap_or("y"), self.totals.unlabelled);
        unlabelled_warning(name, rows)
    }
}

/// Says how many rows were left out for having no target, if any were.
pub(super) fn unlabelled_warning(target: &str, rows: u64) -> Option<String> {
    let which = if rows == 1 { "row, which is" } else { "rows, which are" };
    (rows > 0)
        .then(|| format!("the target {} is missing in {rows} {which} left out", quoted(target)))
}

pub(super) fn values(
    target: &Column<'_>,
    rows: &[usize],
    spelling: &Option<Spelling>,
) -> Result<Vec<f64>> {
    let spelling = spelling.as_ref().unwrap_or(Spelling::unknown());
    let read = |&row: &usize| match spelling.number(target.value(row), false) {
        Ok(value) if value.abs() <= 1e150 => Ok(value),
        Ok(value) if value.is_nan() => Err(cell_error(row, MISSING_TARGET.into())),
        Ok(value) => Err(cell_error(row, format!("found {value:e}, and the limit is 1e150"))),
        Err(message) => Err(cell_error(row, message)),
    };
    rows.iter().map(read).collect()
}

/// Each row's class, as `class` gives it for the row's label.
fn indices(
    target: &Column<'_>,
    rows: &[usize],
    mut class: impl FnMut(&str) -> Result<u32, String>,
) -> Result<Vec<f64>> {
    let mut buffer = KeyBuffer::default();
    let mut read = |value: Value<'_>| match value {
        Value::Number(number) if number.is_finite() && number.fract() != 0.0 => Err(format!(
            "Unknown label type: continuous. Found {number}, but a classifier needs classes; \
             use a regressor for numbers"
        )),
        _ => class(value.key(&mut buffer)?.ok_or(MISSING_TARGET)?).map(f64::from),
    };
    rows.iter().map(|&row| read(target.value(row)).map_err(|why| cell_error(row, why))).collect()
}

pub(super) fn known_classes(
    target: &Column<'_>,
    rows: &[usize],
    classes: &Vocabulary,
) -> Result<Vec<f64>> {
    indices(target, rows, |label| {
        find_class(classes, label).ok_or_else(|| {
            format!("found the new class {}; the classes are {}", quoted(label), listing(classes))
        })
    })
}

pub(super) fn growing_classes(
    target: &Column<'_>,
    rows: &[usize],
    classes: &mut Vocabulary,
) -> Result<Vec<f64>> {
    classes.adopt_type(target.key_type());
    let start = classes.len();
    let found = indices(target, rows, |label| match classes.insert(label) {
        class if (class as usize) < MAX_CLASSES => Ok(class),
        _ => Err(format!("found more than {MAX_CLASSES} classes; use a regressor for numbers")),
    });
    classes.widen_type(start);
    found
}

/// A warning if the classes of `rows` rows look like amounts: many numbers, which are either rare
/// or, if very many, not consecutive.
pub(super) fn amounts_warning(classes: &Vocabulary, rows: usize) -> Option<String> {
    let count = classes.len();
    if count <= 100 || !matches!(classes.key_type(), KeyType::Integer | KeyType::Float) {
        return None;
    }
    let numbers = || classes.keys().filter_map(|key| key.parse::<f64>().ok());
    let span = numbers().fold(f64::MIN, f64::max) - numbers().fold(f64::MAX, f64::min);
    (rows < 10 * count || (count > 1000 && span >= count as f64)).then(|| {
        format!(
            "the target has {count} different numbers in {rows} rows, and each is taken for a \
             class; if they are amounts, use a regressor"
        )
    })
}

/// The codes of the classes, in the order of their values.
pub(super) fn sorted(classes: &Vocabulary) -> Vec<usize> {
    let is_number = matches!(classes.key_type(), KeyType::Integer | KeyType::Float);
    let number = |key: &str| if is_number { key.parse().unwrap_or(0.0) } else { 0.0f64 };
    let mut order: Vec<usize> = (0..classes.len()).collect();
    order.sort_by(|&a, &b| {
        let (a, b) = (classes.key(a), classes.key(b));
        number(a).total_cmp(&number(b)).then(a.cmp(b))
    });
    order
}

/// Sums over the rows, taken one by one so that they don't depend on the batch size.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub(crate) rows: usize,
    /// The sum of the rows' weights.
    pub(crate) weight: f64,
    /// That sum for each class.
    pub(crate) classes: Vec<f64>,
    /// The weighted mean of a regression target.
    pub(crate) mean: f64,
    squares: f64,
    /// For each field: the rows that have no value in it.
    pub(super) gaps: Vec<usize>,
    /// The rows that were left out for having no target. Nothing else here counts them.
    unlabelled: u64,
}

impl Totals {
    pub(super) fn add(&mut self, block: &Block, classes: Option<usize>) {
        self.rows += block.rows();
        if let Features::Columns(fields) = &block.features {
            self.add_gaps(&Vec::from_iter(fields.iter().map(|cells| cells.gaps())));
        }
        self.classes.resize(classes.unwrap_or(0), 0.0);
        for (row, &target) in block.targets.iter().enumerate() {
            let weight = f64::from(block.weight(row));
            if classes.is_some() {
                self.weight += weight;
                self.classes[target as usize] += weight;
            } else {
                self.add_group(weight, target, 0.0);
            }
        }
    }

    /// Adds the totals of other rows, whose class `c` is `classes[c]` here.
    pub(super) fn merge(&mut self, other: &Self, classes: &[u32]) {
        self.rows += other.rows;
        self.unlabelled += other.unlabelled;
        self.add_gaps(&other.gaps);
        self.add_group(other.weight, other.mean, other.squares);
        for (&class, total) in classes.iter().zip(&other.classes) {
            self.classes.resize(self.classes.len().max(class as usize + 1), 0.0);
            self.classes[class as usize] += total;
        }
    }

    pub(super) fn add_gaps(&mut self, gaps: &[usize]) {
        self.gaps.resize(self.gaps.len().max(gaps.len()), 0);
        self.gaps.iter_mut().zip(gaps).for_each(|(total, more)| *total += more);
    }

    /// Adds a group with this weight, mean and sum of squared deviations (Chan's update).
    fn add_group(&mut self, weight: f64, mean: f64, squares: f64) {
        let (before, gap) = (self.weight, mean - self.mean);
        self.weight += weight;
        let share = weight / self.weight;
        self.mean += gap * share;
        self.squares += squares + gap * gap * before * share;
    }

    /// The weighted standard deviation of a regression target.
    pub(crate) fn deviation(&self) -> f64 {
        (self.squares / self.weight).sqrt()
    }
}
