//! The interaction term `sum_f w_f U_if V_jf` of PMF, RSVD, AWMF and MRMF.

use super::prior::Prior;
use super::storage::{read_matrix, read_sides, write_sides};
use super::triplets::{ITEMS, USERS, insert, insert_rows};
use crate::Result;
use crate::file::{Reader, Writer, check};
use crate::linalg::{RowMatrix, dot3};

#[derive(Clone, Debug)]
pub(super) struct Factors {
    /// `U` and `V`, with the columns of the kept stages side by side.
    pub(super) matrices: [RowMatrix; 2],
    /// `w`: for each column, the weight of its stage (`gains` in the model file).
    pub(super) column_weights: Vec<f32>,
    /// `a` and `b`: the adaptive weight of each user and of each item.
    pub(super) row_weights: [Vec<f32>; 2],
    /// `tau`: the precision of the noise.
    pub(super) precision: f32,
    pub(super) priors: [Prior; 2],
    /// Empty for a model that isn't boosted.
    pub(super) stages: Vec<StageSnapshot>,
}

/// The column weights and biases at the end of a stage. Later stages change both.
#[derive(Clone, Debug)]
pub(super) struct StageSnapshot {
    /// One for each column of the stages so far. A dropped stage adds none.
    pub(super) column_weights: Vec<f32>,
    pub(super) biases: [Vec<f32>; 2],
}

impl Factors {
    /// Wraps factors that were fitted without a prior. Folding in needs one, so it is estimated
    /// from their empirical moments. `noise` is the variance of the errors.
    pub(super) fn with_empirical_prior(
        matrices: [RowMatrix; 2],
        biases: &[Vec<f32>; 2],
        counts: &[Vec<f32>; 2],
        noise: f64,
    ) -> Self {
        Self {
            column_weights: vec![1.0; matrices[USERS].width()],
            row_weights: [0, 1].map(|side| vec![1.0; matrices[side].rows()]),
            precision: noise.max(1e-4).recip() as f32,
            priors: [0, 1].map(|s| Prior::empirical(&biases[s], &matrices[s], &counts[s])),
            stages: Vec::new(),
            matrices,
        }
    }

    pub(super) fn rank(&self) -> usize {
        self.column_weights.len()
    }

    #[inline]
    pub(super) fn product(&self, user: usize, item: usize) -> f32 {
        dot3(&self.column_weights, self.matrices[USERS].row(user), self.matrices[ITEMS].row(item))
    }

    /// The final weight of each stage, and 0 for a dropped one.
    pub(super) fn stage_weights(&self) -> Vec<f64> {
        let mut start = 0;
        let weight = |stage: &StageSnapshot| {
            let columns = std::mem::replace(&mut start, stage.column_weights.len())
                ..stage.column_weights.len();
            self.column_weights[columns]
                .first()
                .map_or(0.0, |&column_weight| f64::from(column_weight))
        };
        self.stages.iter().map(weight).collect()
    }

    /// The root mean square of each column of a side.
    pub(super) fn column_rms(&self, side: usize) -> Vec<f32> {
        let matrix = &self.matrices[side];
        let mut sums = vec![0.0; self.rank()];
        for i in 0..matrix.rows() {
            sums.iter_mut().zip(matrix.row(i)).for_each(|(sum, &u)| *sum += f64::from(u * u));
        }
        sums.iter().map(|sum: &f64| (sum / matrix.rows() as f64).sqrt() as f32).collect()
    }

    /// Adds rows that were folded in.
    pub(super) fn insert(&mut self, side: usize, biases: &[f32], factors: &RowMatrix) {
        insert_rows(&mut self.matrices[side], factors);
        insert(&mut self.row_weights[side], biases.iter().map(|_| 1.0));
        for stage in &mut self.stages {
            insert(&mut stage.biases[side], biases.iter().copied());
        }
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.array("gains", &self.column_weights);
        writer.array("precision", &[self.precision]);
        write_sides(writer, |side, writer| {
            writer.array("values", &self.matrices[side].data);
            writer.array("weights", &self.row_weights[side]);
            writer.scope("prior", |writer| self.priors[side].write(writer));
        });
        writer.entry("stages", &self.stages.len());
        for (index, stage) in self.stages.iter().enumerate() {
            writer.scope(&format!("stage{index}"), |writer| {
                writer.array("gains", &stage.column_weights);
                write_sides(writer, |side, writer| writer.array("biases", &stage.biases[side]));
            });
        }
    }

    pub(super) fn read(reader: &Reader<'_>, sizes: [usize; 2]) -> Result<Self> {
        let rank = reader.array::<f32>("gains")?.len();
        let (mut stages, mut columns) = (Vec::new(), 0);
        for index in 0..reader.entry::<usize>("stages")? {
            let reader = reader.scope(&format!("stage{index}"));
            let end = reader.array::<f32>("gains")?.len();
            check((columns..=rank).contains(&end), "the stages")?;
            columns = end;
            stages.push(StageSnapshot {
                column_weights: reader.floats("gains", end)?,
                biases: read_sides(&reader, |side, r| r.floats("biases", sizes[side]))?,
            });
        }
        let factors = Self {
            matrices: read_sides(reader, |side, r| read_matrix("values", sizes[side], rank, r))?,
            column_weights: reader.floats("gains", rank)?,
            row_weights: read_sides(reader, |side, r| r.floats("weights", sizes[side]))?,
            precision: reader.floats("precision", 1)?[0],
            priors: read_sides(reader, |_, r| Prior::read(&r.scope("prior"), rank))?,
            stages,
        };
        let non_negative = factors
            .column_weights
            .iter()
            .chain(factors.row_weights.iter().flatten())
            .all(|&x| x >= 0.0);
        check(rank > 0 && factors.precision > 0.0 && non_negative, "the factors")?;
        Ok(factors)
    }
}
