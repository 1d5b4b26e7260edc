//! Chooses the terms of a text column that become features: those that go with the target.
//!
//! A node draws a few features of all, so thousands of useless terms would crowd out the other
//! columns. A permutation test finds the useful ones, in bands of terms of like frequency. A term
//! is kept if it alone scores far above chance, and a whole band if the rest of it together does.
//!
//! Rare terms are never chosen one by one on weak evidence. That would keep just those whose few
//! rows happen to agree, and flatter every out-of-bag score.

use rand::seq::SliceRandom;

use crate::data::{Cells, Dataset, Features, span};
use crate::random::{keyed, stream};
use crate::{Control, Result, parallel};

/// Where the bands begin, among the terms in descending order of frequency.
const BAND_STARTS: [usize; 5] = [0, 16, 64, 256, 1024];
/// How many shuffles of the targets show what chance gives.
const SHUFFLES: u64 = 24;
/// A band is kept if its score is this many standard deviations above the shuffles' mean.
const MIN_DEVIATIONS: f64 = 4.0;
/// Rows are sampled, so that they hold about this many terms at most.
const MAX_ENTRIES: u64 = 1 << 21;

/// Those of a field's `terms` that are worth a feature, ascending as they came.
pub(super) fn associated(
    data: &Dataset,
    field: usize,
    mut terms: Vec<u32>,
    control: &Control,
) -> Result<Vec<u32>> {
    // A few terms crowd out little, and a lone column has nothing to crowd out.
    if terms.len() <= BAND_STARTS[1] || data.encoder().primary_width() == 1 {
        return Ok(terms);
    }
    terms.sort_by_key(|&term| std::cmp::Reverse(data.counts(field)[term as usize]));
    let sample = Sample::new(data, field, &terms, control)?;
    let scores = parallel::try_map(0..=SHUFFLES, |shuffle| {
        let mut targets = sample.targets.clone();
        if shuffle > 0 {
            targets.shuffle(&mut stream(0, field as u64, shuffle));
        }
        control.check().map(|()| sample.scores(&targets))
    })?;

    let mut kept = Vec::new();
    let ends = BAND_STARTS[1..].iter().chain([&usize::MAX]).map(|&end| end.min(terms.len()));
    for band in BAND_STARTS.into_iter().zip(ends).map(|(start, end)| start..end) {
        let by_chance = scores[1..].iter().flat_map(|scores| band.clone().map(|at| scores[at]));
        let highest_by_chance = by_chance.fold(0.0, f64::max);
        let (strong, weak): (Vec<_>, Vec<_>) =
            band.partition(|&at| scores[0][at] > highest_by_chance);
        let totals = scores.iter().map(|scores| weak.iter().map(|&at| scores[at]).sum());
        kept.extend(strong.iter().map(|&at| terms[at]));
        if stands_out(&Vec::from_iter(totals)) {
            kept.extend(weak.iter().map(|&at| terms[at]));
        }
    }
    kept.sort_unstable();
    Ok(kept)
}

/// Whether the first of the totals is far above the others.
fn stands_out(totals: &[f64]) -> bool {
    let (others, count) = (&totals[1..], totals.len() as f64 - 1.0);
    let mean = others.iter().sum::<f64>() / count;
    let variance = others.iter().map(|total| (total - mean).powi(2)).sum::<f64>() / (count - 1.0);
    totals[0] - mean > MIN_DEVIATIONS * variance.sqrt()
}

/// Some training rows: their targets, and the rows that hold each term.
struct Sample {
    /// Classes, or values less their mean.
    targets: Vec<f64>,
    rows_by_term: Vec<Vec<u32>>,
    /// The rows of each class. Empty for regression.
    class_sizes: Vec<u32>,
}

impl Sample {
    fn new(data: &Dataset, field: usize, terms: &[u32], control: &Control) -> Result<Self> {
        let counts = data.counts(field);
        let entries: u64 = terms.iter().map(|&term| counts[term as usize]).sum();
        let mut places = vec![None; counts.len()];
        terms.iter().enumerate().for_each(|(at, &term)| places[term as usize] = Some(at));
        let (mut targets, mut rows_by_term) = (Vec::new(), vec![Vec::new(); terms.len()]);
        data.for_each_block(|first, block| {
            let Features::Columns(fields) = &block.features else { return Ok(()) };
            let Cells::Lists { ends, codes } = &fields[field] else { return Ok(()) };
            let is_sampled = |row: &usize| keyed(0, (first + row) as u64) % entries < MAX_ENTRIES;
            for row in (0..block.rows()).filter(is_sampled) {
                for at in codes[span(ends, row)].iter().filter_map(|&c| *places.get(c as usize)?) {
                    rows_by_term[at].push(targets.len() as u32);
                }
                targets.push(block.targets[row]);
            }
            control.check()
        })?;
        let mut class_sizes = vec![0; data.encoder().classes().map_or(0, |classes| classes.len())];
        if class_sizes.is_empty() {
            let mean = targets.iter().sum::<f64>() / targets.len() as f64;
            targets.iter_mut().for_each(|target| *target -= mean);
        } else {
            targets.iter().for_each(|&class| class_sizes[class as usize] += 1);
        }
        Ok(Self { targets, rows_by_term, class_sizes })
    }

    /// For each term, how far the targets of its rows are from those of all rows: in squared error
    /// for values, and in log likelihood (the G statistic) for classes, which heeds rare ones too.
    fn scores(&self, targets: &[f64]) -> Vec<f64> {
        let (all, mut counts) = (targets.len() as f64, vec![0u32; self.class_sizes.len()]);
        let score = |rows: &Vec<u32>| {
            let (own, size) = (rows.iter().map(|&row| targets[row as usize]), rows.len() as f64);
            if rows.is_empty() || rows.len() == targets.len() {
                return 0.0;
            }
            let gain = if counts.is_empty() {
                own.sum::<f64>().powi(2) / size
            } else {
                own.clone().for_each(|class| counts[class as usize] += 1);
                // A class is counted at its first row, which also clears it for the next term.
                let of_class = |class: f64| match std::mem::take(&mut counts[class as usize]) {
                    0 => 0.0,
                    found => {
                        let expected = size * f64::from(self.class_sizes[class as usize]) / all;
                        f64::from(found) * (f64::from(found) / expected).ln()
                    }
                };
                own.map(of_class).sum()
            };
            gain / (1.0 - size / all)
        };
        self.rows_by_term.iter().map(score).collect()
    }
}
