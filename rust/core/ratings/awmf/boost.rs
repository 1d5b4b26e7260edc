//! Boosting: trains the stages in turn, each on the residuals of those before it.

use super::Settings;
use super::side::Side;
use super::stage_weights::{FittedStage, LeaveOneOutMoments};
use super::sweep::AdamStep;
use crate::Result;
use crate::linalg::{RowMatrix, dot, dot3};
use crate::random::keyed;
use crate::ratings::covariates::CovariateMap;
use crate::ratings::csr::CsrRatings;
use crate::ratings::factors::{Factors, StageSnapshot};
use crate::ratings::patterns::PatternSvd;
use crate::ratings::predictor::{Interaction, Predictor, mean_squared_error};
use crate::ratings::prior::Prior;
use crate::ratings::training::{Checkpoint, FitContext, check_divergence};
use crate::ratings::triplets::{ITEMS, USERS};

/// Epochs of a stage before its prior and the adaptive weights start to be updated.
const WARM_UP_EPOCHS: usize = 5;
/// After this many dropped stages in a row, the remaining ones aren't trained.
const PATIENCE: usize = 2;

struct Booster<'a> {
    settings: &'a Settings<'a>,
    context: &'a FitContext<'a>,
    sides: [Side<'a>; 2],
    precision: f32,
    /// The kept stages' factors, with room for all stages.
    matrices: [RowMatrix; 2],
    priors: [Prior; 2],
    kept_stages: Vec<FittedStage>,
    /// The weight of each kept stage.
    stage_weights: Vec<f64>,
    /// The approximate leave-one-out error of the kept stages.
    loss: f64,
    history: Vec<Checkpoint>,
}

/// Fits the model. The covariates are the counts and the first `dimensions` pattern components;
/// `None` means no covariates.
pub(super) fn boost(
    settings: &Settings<'_>,
    csr: &[CsrRatings; 2],
    patterns: &PatternSvd,
    dimensions: Option<usize>,
    context: &FitContext<'_>,
) -> Result<(Predictor, Vec<Checkpoint>)> {
    let columns: usize = settings.ranks.iter().sum();
    let [(users, user_prior), (items, item_prior)] = [0, 1].map(|side| {
        let (counts, vectors) =
            (&csr[side].counts, patterns.vectors[side].with_width(dimensions.unwrap_or(0)));
        let (covariate_map, covariates) = match dimensions {
            Some(_) => CovariateMap::fit(counts, &vectors),
            None => {
                (CovariateMap::constant(), RowMatrix::build(counts.len(), 1, |_, z| z[0] = 1.0))
            }
        };
        let coefficients = RowMatrix::zeros(covariate_map.width(), 1 + columns);
        let side = Side::new(&csr[side], covariates);
        (side, Prior { covariate_map, coefficients, variances: vec![0.0], information: Vec::new() })
    });
    let mut booster = Booster {
        settings,
        context,
        sides: [users, items],
        precision: 1.0,
        matrices: [0, 1].map(|side| RowMatrix::zeros(csr[side].rows(), columns)),
        priors: [user_prior, item_prior],
        kept_stages: Vec::new(),
        stage_weights: Vec::new(),
        loss: f64::INFINITY,
        history: Vec::new(),
    };
    let (mut stages, mut dropped) = (Vec::new(), 0);
    for (stage, &rank) in settings.ranks.iter().enumerate() {
        if dropped < PATIENCE {
            dropped = if booster.add_stage(stage, rank)? { 0 } else { dropped + 1 };
        }
        if settings.boosted {
            stages.push(StageSnapshot {
                column_weights: booster.column_weights(),
                biases: booster.sides.each_ref().map(Side::biases),
            });
        }
    }
    Ok(booster.finish(stages))
}

impl Booster<'_> {
    /// For each column of the kept stages, its stage's weight.
    fn column_weights(&self) -> Vec<f32> {
        let kept_stages = self.kept_stages.iter().zip(&self.stage_weights);
        kept_stages
            .flat_map(|(kept_stage, &weight)| {
                kept_stage.columns.clone().map(move |_| weight as f32)
            })
            .collect()
    }

    /// Trains a stage, and keeps it only if it lowers the approximate leave-one-out error.
    fn add_stage(&mut self, stage: usize, rank: usize) -> Result<bool> {
        let before = (
            self.sides.each_ref().map(|side| side.states.clone()),
            self.precision,
            self.stage_weights.clone(),
        );
        let column_weights = self.column_weights();
        self.train(stage, rank, &column_weights)?;
        let columns = column_weights.len()..column_weights.len() + rank;
        for (matrix, side) in self.matrices.iter_mut().zip(&self.sides) {
            (0..matrix.rows()).for_each(|i| {
                matrix.row_mut(i)[columns.clone()].copy_from_slice(side.posterior(i).0)
            });
        }
        self.kept_stages.push(FittedStage::new(columns.clone(), &self.sides, self.precision));
        self.stage_weights.push(1.0);
        let control = self.context.control;
        let moments = LeaveOneOutMoments::new(
            &self.kept_stages,
            &self.stage_weights,
            &self.matrices,
            &self.sides,
            self.precision,
            control,
        )?;
        if self.settings.em {
            moments.maximize(&mut self.stage_weights);
        }
        let loss = check_divergence(moments.loss(&self.stage_weights), self.history.len())?;
        let kept = loss < self.loss;
        if kept {
            self.loss = loss;
            for (prior, side) in self.priors.iter_mut().zip(&self.sides) {
                for (c, &bias_coefficient) in side.bias_coefficients.iter().enumerate() {
                    let row = prior.coefficients.row_mut(c);
                    row[0] = bias_coefficient;
                    row[1..][columns.clone()].copy_from_slice(&side.coefficients.row(c)[..rank]);
                }
                prior.variances[0] = side.bias_variance;
                prior.variances.extend(&side.variances[..rank]);
                prior.information.extend(side.information());
            }
        } else {
            self.kept_stages.pop();
            let states;
            (states, self.precision, self.stage_weights) = before;
            self.sides.iter_mut().zip(states).for_each(|(side, states)| side.states = states);
        }
        Ok(kept)
    }

    /// Trains one AWMF on the residuals of the earlier stages. The biases, adaptive weights and
    /// noise precision carry over.
    fn train(&mut self, stage: usize, rank: usize, column_weights: &[f32]) -> Result<()> {
        let (settings, context, matrices) = (self.settings, self.context, &self.matrices);
        let earlier = |i: usize, j: usize| {
            dot3(column_weights, matrices[USERS].row(i), matrices[ITEMS].row(j))
        };
        for (index, side) in self.sides.iter_mut().enumerate() {
            context.control.check()?;
            let csr = side.csr;
            csr.update(&mut side.targets, index, |target, k, i, j| {
                *target = csr.values[k] - earlier(i, j)
            });
            side.start_stage(rank, keyed(keyed(settings.seed, 4 + index as u64), stage as u64));
        }
        let total = self.sides[USERS].csr.total_weight();
        for epoch in 1..=settings.epochs {
            let (adam, warmed_up) = (adam_step(settings, rank, epoch), epoch > WARM_UP_EPOCHS);
            let mut residuals = 0.0;
            for index in [ITEMS, USERS] {
                let [users, items] = &mut self.sides;
                let (side, other) = if index == USERS { (users, items) } else { (items, users) };
                let totals = side.sweep(other, self.precision, adam, warmed_up, context.control)?;
                if index == USERS {
                    self.precision = (total / totals.error).min(1e4) as f32;
                    residuals = check_divergence(totals.residuals / total, self.history.len() + 1)?;
                }
                if stage == 0 {
                    side.learn_bias_prior();
                }
                if warmed_up && settings.adaptive_weights {
                    side.learn_weights(&totals, self.precision);
                }
            }
            let [users, items] = &self.sides;
            let predict = |i: usize, j: usize| {
                let biases = users.states[i].bias + items.states[j].bias;
                biases + earlier(i, j) + dot(users.posterior(i).0, items.posterior(j).0)
            };
            let valid = context
                .validation
                .map(|ratings| mean_squared_error(ratings, context.range, predict));
            let step = context.checkpoint(stage + 1, self.history.len() + 1, residuals, valid);
            context
                .control
                .report(step.progress("epoch", settings.epochs * settings.ranks.len()))?;
            self.history.push(step);
        }
        Ok(())
    }

    fn finish(self, stages: Vec<StageSnapshot>) -> (Predictor, Vec<Checkpoint>) {
        let column_weights = self.column_weights();
        let biases = self.sides.each_ref().map(Side::biases);
        let row_weights = self.sides.map(|side| side.states.iter().map(|row| row.weight).collect());
        let truncate = |matrix: RowMatrix, width| {
            if matrix.width() == width { matrix } else { matrix.with_width(width) }
        };
        let factors = Factors {
            matrices: self.matrices.map(|matrix| truncate(matrix, column_weights.len())),
            priors: self.priors.map(|prior| Prior {
                coefficients: truncate(prior.coefficients, 1 + column_weights.len()),
                ..prior
            }),
            column_weights,
            row_weights,
            precision: self.precision,
            stages,
        };
        (Predictor { biases, interaction: Interaction::Factors(Box::new(factors)) }, self.history)
    }
}

/// Adam's settings for an epoch. The learning rate decays linearly over the second half of a stage.
/// All factors of a row move at once, so above rank 8 a scaled step is also multiplied by
/// `sqrt(8 / rank)`; without that, training diverges.
fn adam_step(settings: &Settings<'_>, rank: usize, epoch: usize) -> AdamStep {
    let decay_factor = (2.0 * (1.0 - (epoch - 1) as f64 / settings.epochs as f64)).min(1.0);
    let rank_factor = if settings.scaled_steps { (8.0 / rank as f64).sqrt().min(1.0) } else { 1.0 };
    AdamStep {
        step: (settings.learning_rate * decay_factor * rank_factor) as f32,
        decays: settings.decays.map(|decay| decay as f32),
        corrections: settings.decays.map(|decay| (1.0 - decay.powf(epoch as f64)).recip() as f32),
        scaled: settings.scaled_steps,
    }
}
