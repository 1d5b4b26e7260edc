//! The contributions of a blend: the weighted sum of its members'.
//!
//! Boosted trees and FMs give their own, which are exact. The other members are explained together,
//! by sampled Shapley values ([Štrumbelj and Kononenko, 2014](https://doi.org/10.1007/s10115-013-0679-x)).
//! A *walk* turns a background row into the row column by column, and credits each column with the
//! change that it makes. The changes of a walk add up to the whole difference, so only their split
//! among the columns is an estimate. Every second walk takes the order of the one before in reverse.

use super::background::rows_for;
use super::bag::{Bag, FoldModel, Scratch};
use super::link::raw_width;
use super::model::Auto;
use crate::data::{Cells, Encoder, Features, SparseRows, span};
use crate::model::{ContributionRows, Explainer, raw_score};
use crate::random::keyed;
use crate::sort::sort_descending;
use crate::{Control, Result};

pub(super) struct BlendExplainer<'a> {
    encoder: &'a Encoder,
    /// Each model that is explained exactly, with its explainer and its weight.
    exact: Vec<(&'a FoldModel, Box<dyn Explainer + 'a>, f64)>,
    sampled: Vec<&'a Bag>,
    background: &'a Features,
    /// The sampled members' score of each background row.
    starts: Vec<f64>,
    /// The index of the raw score, and its sign.
    score: (usize, f64),
    bias: f64,
}

impl<'a> BlendExplainer<'a> {
    pub(super) fn new(model: &'a Auto, output: usize) -> Result<Self> {
        let (encoder, score) = (&*model.encoder, raw_score(&model.encoder, output));
        let (own, sampled): (Vec<&Bag>, _) =
            model.bags.iter().partition(|bag| bag.member.is_explained_exactly());
        let mut exact = Vec::new();
        for (bag, one) in own.iter().flat_map(|bag| bag.models.iter().map(move |one| (bag, one))) {
            exact.push((one, one.model.family().explainer(output)?, bag.model_weight()));
        }
        let of_exact: f64 =
            exact.iter().map(|(_, explainer, weight)| weight * explainer.bias()).sum();
        let (background, bias) = (&model.background.0, score.1 * model.offsets[score.0] + of_exact);
        let mut explainer =
            Self { encoder, exact, sampled, background, starts: Vec::new(), score, bias };
        explainer.starts = explainer.sampled_scores(background, &mut Scratch::default());
        explainer.bias += explainer.starts.iter().sum::<f64>() / explainer.starts.len() as f64;
        Ok(explainer)
    }

    /// The sampled members' part of each row's score. Of several classes' scores, the mean is taken out.
    fn sampled_scores(&self, rows: &Features, scratch: &mut Scratch) -> Vec<f64> {
        let (width, (index, sign)) = (raw_width(self.encoder), self.score);
        let mut raw = vec![0.0; rows.rows() * width];
        self.sampled.iter().for_each(|bag| bag.add_raw(rows, scratch, &mut raw));
        let common =
            |raw: &[f64]| if width > 1 { raw.iter().sum::<f64>() / width as f64 } else { 0.0 };
        raw.chunks(width).map(|raw| sign * (raw[index] - common(raw))).collect()
    }

    /// The columns or slots in which a row differs from a background row, in the order of a walk.
    fn order(&self, (rows, row): (&Features, usize), walk: usize) -> Vec<usize> {
        let mut columns = match (rows, self.background) {
            (Features::Columns(own), Features::Columns(start)) => {
                let mut differs = vec![false; self.encoder.primary_width()];
                for (field, (own, start)) in own.iter().zip(start).enumerate() {
                    differs[self.encoder.primary_of(field)] |= !is_same((own, row), (start, walk));
                }
                Vec::from_iter((0..differs.len()).filter(|&column| differs[column]))
            }
            (Features::Sparse(own), _) => {
                own.row(row).0.iter().map(|&slot| slot as usize).collect()
            }
            _ => Vec::new(),
        };
        let direction = if walk.is_multiple_of(2) { 1.0 } else { -1.0 };
        sort_descending(&mut columns, |&column| {
            direction * keyed(walk as u64 / 2, column as u64) as f64
        });
        columns
    }

    /// The rows of a walk: the one at `i` has the row's own values in `order[..=i]`.
    fn steps(&self, (rows, row): (&Features, usize), walk: usize, order: &[usize]) -> Features {
        let mut firsts = Vec::from_iter(order.iter().copied().zip(0usize..));
        firsts.sort_unstable();
        match (rows, self.background) {
            (Features::Columns(own), Features::Columns(start)) => {
                let field = |(field, (own, start)): (usize, (&Cells, &Cells))| {
                    let found =
                        firsts.binary_search_by_key(&self.encoder.primary_of(field), |pair| pair.0);
                    let (first, mut cells) = (found.map_or(0, |at| firsts[at].1), own.emptied());
                    cells.extend_from(start, std::iter::repeat_n(walk, first));
                    cells.extend_from(own, std::iter::repeat_n(row, order.len() - first));
                    cells
                };
                Features::Columns(own.iter().zip(start).enumerate().map(field).collect())
            }
            (Features::Sparse(own), _) => {
                let mut steps = SparseRows::default();
                for step in 0..order.len() {
                    for (&(slot, _), &x) in
                        firsts.iter().zip(own.row(row).1).filter(|(pair, _)| pair.1 <= step)
                    {
                        steps.slots.push(slot as u32);
                        steps.values.push(x);
                    }
                    steps.ends.push(steps.slots.len());
                }
                Features::Sparse(steps)
            }
            _ => Features::default(),
        }
    }
}

fn is_same((a, i): (&Cells, usize), (b, j): (&Cells, usize)) -> bool {
    match (a, b) {
        (Cells::Numbers(a), Cells::Numbers(b)) => a[i].to_bits() == b[j].to_bits(),
        (Cells::Codes(a), Cells::Codes(b)) => a[i] == b[j],
        // A background row's lists are empty.
        (Cells::Lists { ends, .. }, _) => span(ends, i).is_empty(),
        _ => false,
    }
}

impl Explainer for BlendExplainer<'_> {
    fn bias(&self) -> f64 {
        self.bias
    }

    fn columns(&self) -> usize {
        let of_exact = self.exact.iter().map(|(_, explainer, _)| explainer.columns());
        of_exact.fold(self.encoder.fields().len(), usize::max)
    }

    fn explain(
        &self,
        rows: &Features,
        control: &Control,
        out: &mut ContributionRows,
    ) -> Result<()> {
        let (mut entries, mut masked) = (vec![Vec::new(); rows.rows()], Features::default());
        for (model, explainer, weight) in &self.exact {
            let mut own = ContributionRows::default();
            explainer.explain(model.absent.masked(rows, &mut masked), control, &mut own)?;
            for (entries, own) in entries.iter_mut().zip(own.rows()) {
                entries.extend(own.iter().map(|&(position, value)| (position, weight * value)));
            }
        }
        let walks = if self.sampled.is_empty() { 0 } else { rows_for(self.encoder) };
        let mut scratch = Scratch::default();
        for (row, entries) in entries.iter_mut().enumerate() {
            for walk in 0..walks {
                control.check()?;
                let order = self.order((rows, row), walk);
                if order.is_empty() {
                    continue;
                }
                let scores =
                    self.sampled_scores(&self.steps((rows, row), walk, &order), &mut scratch);
                let mut before = self.starts[walk % self.starts.len()];
                for (column, after) in order.into_iter().zip(scores) {
                    entries.push((self.encoder.position(column), (after - before) / walks as f64));
                    before = after;
                }
            }
            out.push(entries);
        }
        Ok(())
    }
}
