//! What the prior mean of a row is regressed on: `z = (1, ln(1 + n), direction of its pattern)`,
//! made orthonormal, so that `mean(z z') = I` over the training rows.
//!
//! A row without ratings has `z = (1, 0, ..., 0)`, the mean row. Extrapolating `ln(1 + n)` to it
//! would predict worse than the global mean.

use super::linalg::Cholesky;
use super::table::{Table, set_length};
use crate::Result;
use crate::file::{Reader, Writer, check};

/// The map from a row's count and pattern vector to its covariates.
#[derive(Clone, Debug)]
pub(super) struct Design {
    /// Makes the leading dimensions of the training rows' patterns orthonormal.
    whitening: Table,
    /// Makes the covariates orthonormal. With one column, `z = (1)`.
    mixing: Table,
    /// The least and the greatest count in training.
    counts: [f32; 2],
}

impl Design {
    /// `z = (1)`.
    pub(super) fn constant() -> Self {
        let mixing = Table::build(1, 1, |_, row| row[0] = 1.0);
        Self { whitening: Table::default(), mixing, counts: [0.0; 2] }
    }

    /// Uses the counts, and every column of `patterns`.
    pub(super) fn fit(counts: &[f32], patterns: &Table) -> Self {
        let seen = || counts.iter().copied().filter(|&count| count > 0.0);
        let whitening = match patterns.width() {
            0 => Table::default(),
            _ => Cholesky::of(patterns, 1e-10).whitening(1.0),
        };
        let mut design = Self {
            mixing: Table::zeros(0, 2 + whitening.width()),
            whitening,
            counts: [seen().fold(f32::MAX, f32::min), seen().fold(0.0, f32::max)],
        };
        let factor = Cholesky::of(&design.raw(counts, patterns), 1e-6);
        design.mixing = factor.whitening((seen().count() as f64).sqrt());
        design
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

    /// The covariates of each row. With fewer ratings than any training row had, a pattern is
    /// noisier than the regression expects, so they shrink towards the mean row.
    pub(super) fn apply(&self, counts: &[f32], patterns: &Table) -> Table {
        let mut z = self.raw(counts, patterns).times(&self.mixing);
        for (i, &count) in counts.iter().enumerate() {
            let row = z.row_mut(i);
            row[0] = 1.0;
            if count < self.counts[0] {
                row[1..].iter_mut().for_each(|value| *value *= count / self.counts[0]);
            }
        }
        z
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.entry("width", &self.width());
        writer.array("counts", &self.counts);
        self.whitening.write("whitening", writer);
        self.mixing.write("mixing", writer);
    }

    pub(super) fn read(reader: &Reader<'_>) -> Result<Self> {
        let width: usize = reader.entry("width")?;
        let counts = reader.floats::<f32>("counts", 2)?;
        check(width > 0 && 0.0 <= counts[0] && counts[0] <= counts[1], "the covariates")?;
        let dimensions = width.saturating_sub(2);
        Ok(Self {
            whitening: Table::read("whitening", dimensions, dimensions, reader)?,
            mixing: Table::read("mixing", width, width, reader)?,
            counts: [counts[0], counts[1]],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn covariates_are_orthonormal_and_unseen_rows_are_the_mean() {
        let counts: Vec<f32> = (0..300).map(|i| (i % 7) as f32).collect();
        let patterns = Table::random(&counts, 5, 5, 0.01, 3);
        let z = Design::fit(&counts, &patterns).apply(&counts, &patterns);
        let seen: Vec<_> = (0..300).filter(|i| i % 7 > 0).map(|i| z.row(i)).collect();
        for (a, b) in (0..7).flat_map(|a| (0..7).map(move |b| (a, b))) {
            let mean = seen.iter().map(|z| z[a] * z[b]).sum::<f32>() / seen.len() as f32;
            assert!((mean - f32::from(a == b)).abs() < 1e-4, "({a}, {b}): {mean}");
        }
        assert_eq!(z.row(7), [1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
    }
}
