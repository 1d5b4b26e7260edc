//! `/score` and `/explain`.

use std::cell::RefCell;
use std::time::Instant;

use factorwood::internal::{EncodedRows, KeyBuffer};
use factorwood::{Contributions, Control, Model, Scratch};
use serde::{Deserialize, Serialize, Serializer};

use crate::answer::{Answer, MAX_VALUES, Refusal, json};
use crate::json::{Cell, Context, Row, Rows, parse};
use crate::served::Served;

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request<'a> {
    #[serde(borrow)]
    pub rows: Rows<'a>,
    #[serde(borrow, default)]
    context: Context<'a>,
    /// The class to explain.
    #[serde(borrow)]
    label: Option<Cell<'a>>,
}

impl<'a> Request<'a> {
    pub fn parse(body: &'a [u8], max_rows: usize) -> Result<Self, Refusal> {
        let request: Self = parse(body)?;
        Refusal::check_count(request.rows.len(), "rows", max_rows)?;
        Ok(request)
    }

    /// Scores the rows, and gives them to `finish` with their scores.
    fn scored(
        &self,
        served: &Served,
        control: &Control<'_>,
        finish: impl FnOnce(&mut EncodedRows<'_>, &[f64]) -> Result<Answer, Refusal>,
    ) -> Result<Answer, Refusal> {
        let (model, started, mut items) = (&served.model, Instant::now(), Vec::new());
        Refusal::check_answer(self.rows.len(), model.outputs())?;
        let refusal = |place: String, why| Refusal::unprocessable(format!("{place}: {why}"));
        let shared = self.context.row();
        shared.gather_items(&mut items).map_err(|why| refusal("context".into(), why))?;
        for (at, row) in self.rows.iter().enumerate() {
            row.gather_items(&mut items).map_err(|why| refusal(format!("row {at}"), why))?;
        }
        let all = || [shared].into_iter().chain(self.rows.iter());
        let (mut items, mut cells) = (&items[..], Vec::with_capacity(all().map(Row::len).sum()));
        all().for_each(|row| row.append_to(&mut items, &mut cells));
        let (context, mut rest) = cells.split_at(shared.len());
        let rows = &mut self.rows.iter().map(|row| rest.split_off(..row.len()).unwrap_or_default());

        SCRATCH.with_borrow_mut(|scratch| {
            let mut encoded = model.encode_rows(context, rows, scratch)?;
            let mut scores = vec![0.0; self.rows.len() * model.outputs()];
            encoded.score(&mut scores, control)?;
            served.traffic.add_scored(&encoded, (&scores, self.rows.len()), started.elapsed());
            finish(&mut encoded, &scores)
        })
    }
}

/// Values row after row, as a list of lists of this length.
struct Table<'a>(&'a [f64], usize);

impl Serialize for Table<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.chunks(self.1.max(1)))
    }
}

#[derive(Serialize)]
struct Scores<'a> {
    classes: Vec<&'a str>,
    scores: Table<'a>,
}

impl<'a> Scores<'a> {
    fn of(model: &'a Model, scores: &'a [f64]) -> Self {
        Self { classes: model.classes(), scores: Table(scores, model.outputs()) }
    }
}

pub fn score(
    served: &Served,
    request: &Request<'_>,
    control: &Control<'_>,
) -> Result<Answer, Refusal> {
    if request.label.is_some() {
        return Err(Refusal::unprocessable(
            "`label` names the class to explain, and goes to /explain",
        ));
    }
    request.scored(served, control, |_, scores| Ok(json(&Scores::of(&served.model, scores))))
}

#[derive(Serialize)]
struct Explained<'a> {
    #[serde(flatten)]
    scores: Scores<'a>,
    label: Option<&'a str>,
    bias: f64,
    contributions: Vec<ByColumn<'a>>,
}

/// One row's contributions, as an object by the columns' names. A sparse model has no `names`.
struct ByColumn<'a> {
    values: &'a [(usize, f64)],
    names: &'a [&'a str],
    prefix: char,
}

impl Serialize for ByColumn<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let values = self.values.iter();
        match self.names {
            [] => serializer
                .collect_map(values.map(|(at, value)| (format!("{}{at}", self.prefix), value))),
            names => serializer.collect_map(values.map(|(at, value)| (names[*at], value))),
        }
    }
}

pub fn explain(
    served: &Served,
    request: &Request<'_>,
    control: &Control<'_>,
) -> Result<Answer, Refusal> {
    let model = &served.model;
    let output = output_of(model, request.label.as_ref())?;
    let names = Vec::from_iter(model.columns().map(|(name, _)| name));
    Refusal::check_answer(request.rows.len(), names.len())?;
    request.scored(served, control, |encoded, scores| {
        let found: Contributions = encoded.contributions(output, MAX_VALUES, control)?;
        let prefix = if model.encoder().is_hashed() { '#' } else { 'x' };
        Ok(json(&Explained {
            scores: Scores::of(model, scores),
            label: model.classes().get(output).copied(),
            bias: found.bias(),
            contributions: found
                .rows()
                .map(|values| ByColumn { values, names: &names, prefix })
                .collect(),
        }))
    })
}

/// The index of the class to explain: by default the second of two. A regressor has 0.
fn output_of(model: &Model, label: Option<&Cell<'_>>) -> Result<usize, Refusal> {
    let (classes, mut buffer) = (model.encoder().classes(), KeyBuffer::default());
    let found = match label {
        None => Some(classes.map_or(0, |all| all.len() - 1)).filter(|&last| last <= 1),
        Some(label) => (label.single().and_then(|label| label.key(&mut buffer).ok()?))
            .and_then(|key| Some(classes?.find(key)? as usize)),
    };
    found.ok_or_else(|| {
        Refusal::unprocessable(match classes {
            Some(_) => "`label` must be one of the classes, which /model lists",
            None => "the model has no classes, so it takes no `label`",
        })
    })
}
