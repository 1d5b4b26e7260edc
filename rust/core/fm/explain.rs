//! Explains an FM's scores on given rows: contributions by column, pairwise interactions, and
//! the effects of exchanging a column.
#![allow(missing_docs)]

use hashbrown::HashMap;

use super::model::{Fm, FmNetwork};
use super::records::WEIGHT;
use crate::data::{Features, RowScratch};
use crate::error::require;
use crate::model::{ContributionRows, Explainer, raw_score};
use crate::sgd::{RowPair, Rows, SgdModel};
use crate::{Control, Data, Result};

/// The most pairs tracked at once. Beyond that, the half with the smaller magnitudes is dropped.
const MAX_PAIRS: usize = 2_000_000;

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

/// Calls `visit` with the terms of each row, for one raw score.
fn for_each_row(
    SgdModel { encoder, layout, network, .. }: &SgdModel<FmNetwork>,
    features: &Features,
    output: usize,
    visit: &mut dyn FnMut(&[Term<'_>]) -> Result<()>,
) -> Result<()> {
    let (shape, mut rows, mut factors) = (network.shape, Rows::default(), Vec::new());
    layout.pack(features, &mut rows);
    for row in 0..rows.len() {
        let scaled =
            |id: usize, x: f32, at: usize| f64::from(network.feature(id)[at]) * f64::from(x);
        factors.clear();
        for (id, x) in rows.entries(row) {
            factors.extend((0..shape.rank).map(|f| scaled(id, x, shape.factor(output, f))));
        }
        let term = |(at, (id, x)): (usize, (usize, f32))| Term {
            id: id as u32,
            column: if encoder.is_sparse() { id } else { layout.field_of(id as u32) },
            linear: scaled(id, x, shape.tail(output, 0) + WEIGHT),
            factors: &factors[at * shape.rank..][..shape.rank],
        };
        visit(&rows.entries(row).enumerate().map(term).collect::<Vec<_>>())?;
    }
    Ok(())
}

/// A column's contribution is its linear terms plus half of each pairwise term that it is in.
pub(super) struct FmExplainer<'a> {
    pub(super) model: &'a SgdModel<FmNetwork>,
    pub(super) output: usize,
}

impl Explainer for FmExplainer<'_> {
    fn bias(&self) -> f64 {
        let (score, sign) = raw_score(&self.model.encoder, self.output);
        let (mean, scale) = self.model.objective.mean_and_scale();
        sign * (mean + scale * f64::from(self.model.network.bias[score]))
    }

    fn columns(&self) -> usize {
        self.model.encoder.fields().len()
    }

    fn explain(
        &self,
        rows: &Features,
        control: &Control,
        out: &mut ContributionRows,
    ) -> Result<()> {
        let (score, sign) = raw_score(&self.model.encoder, self.output);
        let scale = sign * self.model.objective.mean_and_scale().1;
        let (mut q, mut entries) = (vec![0.0; self.model.network.shape.rank], Vec::new());
        for_each_row(self.model, rows, score, &mut |terms| {
            q.fill(0.0);
            terms.iter().for_each(|term| q.iter_mut().zip(term.factors).for_each(|(q, v)| *q += v));
            entries.clear();
            entries.extend(terms.iter().map(|term| {
                let pairs = dot(term.factors, &q) - dot(term.factors, term.factors);
                (self.model.encoder.position(term.column), scale * (term.linear + 0.5 * pairs))
            }));
            out.push(&mut entries);
            control.check()
        })
    }
}

impl FmNetwork {
    /// [`Network::score_changes`](crate::sgd::Network::score_changes), in one pass over the pair.
    ///
    /// A score is `bias + Σ (w - |v|² / 2) + |q|² / 2` with `q = Σ v`, over the row's weights `w` and
    /// factors `v` times their values. If a column moves `q` by `d`, the last term gains `d · (q + d / 2)`.
    pub(super) fn changes(&self, pair: &RowPair, out: &mut [f32]) {
        let shape = self.shape;
        let (mut q, mut d) = (vec![0.0; shape.rank], vec![0.0; shape.rank]);
        for output in 0..shape.outputs {
            let offsets: Vec<usize> = (0..shape.rank).map(|f| shape.factor(output, f)).collect();
            // Adds `sign * v` to `sum`, and returns `sign * (w - |v|² / 2)`.
            let add = |sum: &mut [f32], (id, x): (u32, f32), sign: f32| {
                let (record, mut squares) = (self.feature(id as usize), 0.0);
                for (sum, &at) in sum.iter_mut().zip(&offsets) {
                    *sum += sign * x * record[at];
                    squares += record[at] * record[at];
                }
                sign * x * (record[shape.tail(output, 0) + WEIGHT] - 0.5 * x * squares)
            };
            q.fill(0.0);
            pair.own().for_each(|entry| _ = add(&mut q, entry, 1.0));
            for (column, out) in out[output..].iter_mut().step_by(shape.outputs).enumerate() {
                d.fill(0.0);
                let own_terms =
                    pair.exchanged(column).map(|(entry, sign)| add(&mut d, entry, sign));
                *out = own_terms.sum();
                *out += d.iter().zip(&q).map(|(d, q)| d * (q + 0.5 * d)).sum::<f32>();
            }
        }
    }
}

impl Fm {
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
        let (encoder, binding) = (&self.0.encoder, self.0.encoder.bind(data)?);
        require(output < encoder.outputs(), "the output", output, "one of the model's")?;
        let (score, sign) = raw_score(encoder, output);
        let mut add_row = |terms: &[Term<'_>]| {
            for (at, first) in terms.iter().enumerate() {
                for second in terms[at + 1..].iter().filter(|second| second.column != first.column)
                {
                    let effect = sign * target_scale * dot(first.factors, second.factors);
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
            control.check()
        };
        let (mut scratch, mut features) = (RowScratch::default(), Features::default());
        let mut unseen = vec![(0, 0); encoder.fields().len().max(1)];
        for first in (0..data.rows()).step_by(256) {
            let listed: Vec<usize> = (first..data.rows().min(first + 256)).collect();
            binding.encode(&listed, &mut scratch, &mut features, &mut unseen)?;
            for_each_row(&self.0, &features, score, &mut add_row)?;
        }
        Ok(())
    }
}
