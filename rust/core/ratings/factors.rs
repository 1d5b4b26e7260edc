//! The interaction `sum_f gain_f U_if V_jf`, which PMF, RSVD, AWMF and MRMF share.

use super::prior::Prior;
use super::storage::{read_matrix, read_sides, write_sides};
use super::triplets::{ITEMS, USERS, insert, insert_rows};
use crate::Result;
use crate::file::{Reader, Writer, check};
use crate::linalg::{Table, dot3};

#[derive(Clone, Debug)]
pub(super) struct Factors {
    /// `U` and `V`, with the columns of the kept stages side by side.
    pub(super) tables: [Table; 2],
    /// For each column, the weight of its stage.
    pub(super) gains: Vec<f32>,
    /// The weight of each row: `a` and `b`.
    pub(super) weights: [Vec<f32>; 2],
    /// One over the variance of the noise: `tau`.
    pub(super) precision: f32,
    pub(super) priors: [Prior; 2],
    /// Empty for a model that isn't boosted.
    pub(super) stages: Vec<Stage>,
}

/// The model as it stood when a stage ended. Later stages change the biases and the gains.
#[derive(Clone, Debug)]
pub(super) struct Stage {
    /// One for each column that there was. A dropped stage adds none.
    pub(super) gains: Vec<f32>,
    pub(super) biases: [Vec<f32>; 2],
}

impl Factors {
    /// Factors that were fitted without a prior, with one estimated from their spread. `noise` is
    /// the variance of the errors.
    pub(super) fn plain(
        tables: [Table; 2],
        biases: &[Vec<f32>; 2],
        counts: &[Vec<f32>; 2],
        noise: f64,
    ) -> Self {
        Self {
            gains: vec![1.0; tables[USERS].width()],
            weights: [0, 1].map(|side| vec![1.0; tables[side].rows()]),
            precision: noise.max(1e-4).recip() as f32,
            priors: [0, 1].map(|s| Prior::of_spread(&biases[s], &tables[s], &counts[s])),
            stages: Vec::new(),
            tables,
        }
    }

    pub(super) fn rank(&self) -> usize {
        self.gains.len()
    }

    #[inline]
    pub(super) fn product(&self, user: usize, item: usize) -> f32 {
        dot3(&self.gains, self.tables[USERS].row(user), self.tables[ITEMS].row(item))
    }

    /// The final weight of each stage, and 0 for a dropped one.
    pub(super) fn stage_weights(&self) -> Vec<f64> {
        let mut start = 0;
        let weight = |stage: &Stage| {
            let columns = std::mem::replace(&mut start, stage.gains.len())..stage.gains.len();
            self.gains[columns].first().map_or(0.0, |&gain| f64::from(gain))
        };
        self.stages.iter().map(weight).collect()
    }

    /// The root mean square of each column of a side.
    pub(super) fn column_sizes(&self, side: usize) -> Vec<f32> {
        let table = &self.tables[side];
        let mut sums = vec![0.0; self.rank()];
        for i in 0..table.rows() {
            sums.iter_mut().zip(table.row(i)).for_each(|(sum, &u)| *sum += f64::from(u * u));
        }
        sums.iter().map(|sum: &f64| (sum / table.rows() as f64).sqrt() as f32).collect()
    }

    pub(super) fn insert(&mut self, side: usize, biases: &[f32], factors: &Table) {
        insert_rows(&mut self.tables[side], factors);
        insert(&mut self.weights[side], biases.iter().map(|_| 1.0));
        for stage in &mut self.stages {
            insert(&mut stage.biases[side], biases.iter().copied());
        }
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.array("gains", &self.gains);
        writer.array("precision", &[self.precision]);
        write_sides(writer, |side, writer| {
            writer.array("values", &self.tables[side].data);
            writer.array("weights", &self.weights[side]);
            writer.scope("prior", |writer| self.priors[side].write(writer));
        });
        writer.entry("stages", &self.stages.len());
        for (index, stage) in self.stages.iter().enumerate() {
            writer.scope(&format!("stage{index}"), |writer| {
                writer.array("gains", &stage.gains);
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
            stages.push(Stage {
                gains: reader.floats("gains", end)?,
                biases: read_sides(&reader, |side, r| r.floats("biases", sizes[side]))?,
            });
        }
        let factors = Self {
            tables: read_sides(reader, |side, r| read_matrix("values", sizes[side], rank, r))?,
            gains: reader.floats("gains", rank)?,
            weights: read_sides(reader, |side, r| r.floats("weights", sizes[side]))?,
            precision: reader.floats("precision", 1)?[0],
            priors: read_sides(reader, |_, r| Prior::read(&r.scope("prior"), rank))?,
            stages,
        };
        let signs = factors.gains.iter().chain(factors.weights.iter().flatten()).all(|&x| x >= 0.0);
        check(rank > 0 && factors.precision > 0.0 && signs, "the factors")?;
        Ok(factors)
    }
}
