//! What the prior mean of a row is regressed on: `z = (1, ln(1 + n), direction of its pattern)`,
//! made orthonormal, so that `mean(z z') = I` over the training rows.
//!
//! An unknown id gets the *centre*. An id that is new may turn out as popular as any, so it is like
//! the mean of `z` over the ratings. One that training missed for being rare is more like the mean
//! over the rows, `(1, 0, ..., 0)`. The centre mixes the two by how often each is to be expected.
//! The second alone predicts new items worse than the global mean does.

use super::storage::read_matrix;
use crate::Result;
use crate::file::{Reader, Writer, check};
use crate::linalg::{Cholesky, Table, set_length};

/// The share of future ratings that is assumed to come from new ids. That from rare ones is the
/// share of training ratings that are their row's only one (Good and Turing).
const NEW: f64 = 0.05;

/// The map from a row's count and pattern vector to its covariates.
#[derive(Clone, Debug)]
pub(super) struct Design {
    /// Makes the leading dimensions of the training rows' patterns orthonormal.
    whitening: Table,
    /// Makes the covariates orthonormal. With one column, `z = (1)`.
    mixing: Table,
    /// The least and the greatest count in training.
    counts: [f32; 2],
    /// The median count in training.
    median: f32,
    centre: Vec<f32>,
}

impl Design {
    /// `z = (1)`.
    pub(super) fn constant() -> Self {
        let mixing = Table::build(1, 1, |_, row| row[0] = 1.0);
        Self {
            whitening: Table::default(),
            mixing,
            counts: [1.0; 2],
            median: 1.0,
            centre: vec![1.0],
        }
    }

    /// Uses the counts, and every column of `patterns`. Returns the rows' covariates too.
    pub(super) fn fit(counts: &[f32], patterns: &Table) -> (Self, Table) {
        let seen = || counts.iter().copied().filter(|&count| count > 0.0);
        let whitening = match patterns.width() {
            0 => Table::default(),
            _ => Cholesky::of(patterns, 1e-10).whitening(1.0),
        };
        let mut sorted: Vec<_> = seen().collect();
        sorted.sort_unstable_by(f32::total_cmp);
        let mut design = Self {
            mixing: Table::zeros(0, 2 + whitening.width()),
            whitening,
            counts: [sorted[0], sorted[sorted.len() - 1]],
            median: sorted[sorted.len() / 2],
            centre: Vec::new(),
        };
        let raw = design.raw(counts, patterns);
        design.mixing = Cholesky::of(&raw, 1e-6).whitening((sorted.len() as f64).sqrt());
        let mut z = raw.times(&design.mixing);
        let (mut sums, total) = (vec![0.0; z.width()], seen().map(f64::from).sum::<f64>());
        for (i, &count) in counts.iter().enumerate() {
            sums.iter_mut().zip(z.row(i)).for_each(|(sum, z)| *sum += f64::from(count * z));
        }
        let rare = seen().filter(|&count| count <= 1.0).count() as f64 / total;
        design.centre = sums.iter().map(|sum| (NEW / (NEW + rare) * sum / total) as f32).collect();
        design.centre[0] = 1.0;
        for i in (0..counts.len()).filter(|&i| counts[i] == 0.0) {
            z.row_mut(i).copy_from_slice(&design.centre);
        }
        (design, z)
    }

    pub(super) fn width(&self) -> usize {
        self.mixing.width()
    }

    fn raw(&self, counts: &[f32], patterns: &Table) -> Table {
        let directions = patterns.with_width(self.whitening.rows()).times(&self.whitening);
        Table::build(counts.len(), self.width(), |i, row| {
            if counts[i] > 0.0 {
                row[0] = 1.0;
                if let [_, count, direction @ ..] = row {
                    *count = counts[i].clamp(self.counts[0], self.counts[1]).ln_1p();
                    direction.copy_from_slice(directions.row(i));
                    set_length(direction, 1.0);
                }
            }
        })
    }

    /// How far each covariate of a new row with `count` ratings is believed, from 0 to 1. Its
    /// ratings so far are a small sample of those to come, so they say less than a training row's.
    pub(super) fn belief(&self, count: f32, column: usize) -> f32 {
        let half = self.median * [0.0, 1.0, 0.3][column.min(2)];
        if count > 0.0 { count / (count + half) } else { 0.0 }
    }

    /// The covariates of new rows, drawn towards the centre as far as they aren't believed.
    pub(super) fn apply(&self, counts: &[f32], patterns: &Table) -> Table {
        let mut z = self.raw(counts, patterns).times(&self.mixing);
        for (i, &count) in counts.iter().enumerate() {
            for (column, (z, centre)) in z.row_mut(i).iter_mut().zip(&self.centre).enumerate() {
                *z = centre + self.belief(count, column) * (*z - centre);
            }
        }
        z
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.array("centre", &self.centre);
        writer.array("counts", &[self.counts[0], self.median, self.counts[1]]);
        writer.array("whitening", &self.whitening.data);
        writer.array("mixing", &self.mixing.data);
    }

    pub(super) fn read(reader: &Reader<'_>) -> Result<Self> {
        let width = reader.array::<f32>("centre")?.len();
        let counts = reader.floats::<f32>("counts", 3)?;
        check(width > 0 && counts[0] > 0.0 && counts.is_sorted(), "the covariates")?;
        let dimensions = width.saturating_sub(2);
        Ok(Self {
            whitening: read_matrix("whitening", dimensions, dimensions, reader)?,
            mixing: read_matrix("mixing", width, width, reader)?,
            counts: [counts[0], counts[2]],
            median: counts[1],
            centre: reader.floats("centre", width)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn covariates_are_orthonormal_and_unseen_rows_are_the_centre() {
        let counts: Vec<f32> = (0..300).map(|i| (i % 7) as f32).collect();
        let patterns = Table::random(&counts, 5, 5, 0.01, 3);
        let (design, z) = Design::fit(&counts, &patterns);
        let seen: Vec<_> = (0..300).filter(|i| i % 7 > 0).map(|i| z.row(i)).collect();
        for (a, b) in (0..7).flat_map(|a| (0..7).map(move |b| (a, b))) {
            let mean = seen.iter().map(|z| z[a] * z[b]).sum::<f32>() / seen.len() as f32;
            assert!((mean - f32::from(a == b)).abs() < 1e-4, "({a}, {b}): {mean}");
        }
        let weighted =
            (0..300).map(|i| counts[i] * z.row(i)[1]).sum::<f32>() / counts.iter().sum::<f32>();
        assert!(0.0 < z.row(7)[1] && z.row(7)[1] < weighted);

        // Folded in, a training row gets its own covariates back, as far as they are believed.
        let again = design.apply(&counts, &patterns);
        for (i, column) in (0..14).flat_map(|i| (0..7).map(move |column| (i, column))) {
            let (centre, belief) = (z.row(7)[column], design.belief(counts[i], column));
            assert!(
                (again.row(i)[column] - centre - belief * (z.row(i)[column] - centre)).abs() < 1e-5
            );
        }
    }
}
