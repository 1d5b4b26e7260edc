//! Explains an FM's scores on given rows: contributions by column, and pairwise interactions.
#![allow(missing_docs)]

use hashbrown::HashMap;

use super::model::Fm;
use crate::data::{Features, RowScratch};
use crate::error::require;
use crate::sgd::Rows;
use crate::{Control, Data, Result};

/// The most pairs tracked at once. Beyond that, the half with the smaller magnitudes is dropped.
const MAX_PAIRS: usize = 2_000_000;

/// Each column's contribution to each row's raw score, as compressed sparse rows.
#[derive(Default)]
pub struct Contributions {
    pub ends: Vec<i64>,
    /// Primary fields, or slots. A column with extra fields occurs once for each, to be added up.
    pub columns: Vec<i64>,
    pub values: Vec<f64>,
    /// The intercept: a row's score is this plus its contributions.
    pub bias: f64,
}

/// A feature pair's total effect on the scores of the rows that contain both.
#[derive(Clone, Copy, Default)]
pub struct Pair {
    pub rows: u64,
    pub sum: f64,
    pub magnitude: f64,
}

/// The totals of each pair, accumulated over batches.
#[derive(Default)]
pub struct Pairs(HashMap<(u32, u32), Pair>);

impl Pairs {
    /// The pairs of the largest summed magnitude, largest first.
    pub fn top(&self, count: usize) -> Vec<((u32, u32), Pair)> {
        let mut all: Vec<_> = self.0.iter().map(|(&ids, &pair)| (ids, pair)).collect();
        all.sort_unstable_by(|a, b| b.1.magnitude.total_cmp(&a.1.magnitude).then(a.0.cmp(&b.0)));
        all.truncate(count);
        all
    }
}

/// One feature of a row: its id, its column, its linear term, and its factors times its value.
struct Term<'a> {
    id: u32,
    column: usize,
    linear: f64,
    factors: &'a [f64],
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Fm {
    /// A column's contribution is its linear terms plus half of each pairwise term that it is in.
    #[doc(hidden)]
    pub fn contributions(
        &self,
        data: &Data<'_>,
        output: usize,
        control: &Control<'_>,
    ) -> Result<Contributions> {
        let (target_mean, target_scale) = self.0.objective.mean_and_scale();
        let (mut contributions, mut q) =
            (Contributions::default(), vec![0.0; self.0.network.shape.rank]);
        let encoder = &self.0.encoder;
        let primary = |field| match field < encoder.primary_width() {
            true => field,
            false => encoder.primary_index(encoder.position(field)),
        };
        self.for_each_row(data, output, control, |terms| {
            q.fill(0.0);
            terms.iter().for_each(|term| q.iter_mut().zip(term.factors).for_each(|(q, v)| *q += v));
            let contribution = |term: &Term<'_>| {
                term.linear + 0.5 * (dot(term.factors, &q) - dot(term.factors, term.factors))
            };
            for column in terms.chunk_by(|a, b| a.column == b.column) {
                contributions.columns.push(primary(column[0].column) as i64);
                contributions
                    .values
                    .push(target_scale * column.iter().map(contribution).sum::<f64>());
            }
            contributions.ends.push(contributions.values.len() as i64);
            Ok(())
        })?;
        Ok(Contributions {
            bias: target_mean + target_scale * f64::from(self.0.network.bias[output]),
            ..contributions
        })
    }

    /// Adds the pairs of features from different fields in these rows to `pairs`.
    #[doc(hidden)]
    pub fn add_pairs(
        &self,
        data: &Data<'_>,
        output: usize,
        pairs: &mut Pairs,
        control: &Control<'_>,
    ) -> Result<()> {
        let target_scale = self.0.objective.mean_and_scale().1;
        self.for_each_row(data, output, control, |terms| {
            for (at, first) in terms.iter().enumerate() {
                for second in terms[at + 1..].iter().filter(|second| second.column != first.column)
                {
                    let effect = target_scale * dot(first.factors, second.factors);
                    let pair = pairs.0.entry((first.id, second.id)).or_default();
                    *pair = Pair {
                        rows: pair.rows + 1,
                        sum: pair.sum + effect,
                        magnitude: pair.magnitude + effect.abs(),
                    };
                }
                if pairs.0.len() > MAX_PAIRS {
                    control.check()?;
                    pairs.0 = pairs.top(MAX_PAIRS / 2).into_iter().collect();
                }
            }
            Ok(())
        })
    }

    fn for_each_row(
        &self,
        data: &Data<'_>,
        output: usize,
        control: &Control<'_>,
        mut visit: impl FnMut(&[Term<'_>]) -> Result<()>,
    ) -> Result<()> {
        let (encoder, layout, network) = (&self.0.encoder, &self.0.layout, &self.0.network);
        let (shape, binding) = (network.shape, encoder.bind(data)?);
        require(output < shape.outputs, "the output", output, "one of the model's")?;
        let (mut scratch, mut features, mut rows) =
            (RowScratch::default(), Features::default(), Rows::default());
        let (mut unseen, mut factors) = (vec![(0, 0); encoder.fields().len().max(1)], Vec::new());
        for first in (0..data.rows()).step_by(256) {
            let listed: Vec<usize> = (first..data.rows().min(first + 256)).collect();
            binding.encode(&listed, &mut scratch, &mut features, &mut unseen)?;
            layout.pack(&features, &mut rows);
            for row in 0..rows.len() {
                control.check()?;
                let scaled = |id: usize, x: f32, at: usize| {
                    f64::from(network.feature(id)[at]) * f64::from(x)
                };
                factors.clear();
                for (id, x) in rows.entries(row) {
                    factors.extend((0..shape.rank).map(|f| scaled(id, x, shape.factor(output, f))));
                }
                let term = |(at, (id, x)): (usize, (usize, f32))| Term {
                    id: id as u32,
                    column: if encoder.is_sparse() { id } else { layout.field_of(id as u32) },
                    linear: scaled(id, x, shape.tail(output, 0) + super::records::WEIGHT),
                    factors: &factors[at * shape.rank..][..shape.rank],
                };
                visit(&rows.entries(row).enumerate().map(term).collect::<Vec<_>>())?;
            }
        }
        Ok(())
    }
}
