//! Trains the stages in turn, each on the residual of those before it.

use super::Settings;
use super::side::Side;
use super::stage_weights::{Member, Moments};
use super::sweep::Adam;
use crate::Result;
use crate::linalg::{Table, dot, dot3};
use crate::random::keyed;
use crate::ratings::covariates::Design;
use crate::ratings::csr::Lists;
use crate::ratings::factors::{Factors, Stage};
use crate::ratings::patterns::Patterns;
use crate::ratings::predictor::{Interaction, Predictor, mean_squared_error};
use crate::ratings::prior::Prior;
use crate::ratings::training::{Checkpoint, Context, sound};
use crate::ratings::triplets::{ITEMS, USERS};

/// Epochs of a stage before its prior and the weights start to learn.
const WARM_UP: usize = 5;
/// After this many dropped stages in a row, nothing is left to find, and the rest aren't trained.
const PATIENCE: usize = 2;

struct Booster<'a> {
    settings: &'a Settings<'a>,
    context: &'a Context<'a>,
    sides: [Side<'a>; 2],
    precision: f32,
    /// The kept stages' factors, with room for all stages.
    tables: [Table; 2],
    priors: [Prior; 2],
    members: Vec<Member>,
    /// One for each member.
    weights: Vec<f64>,
    loss: f64,
    history: Vec<Checkpoint>,
}

/// Fits the model with covariates from the first `dimensions` of the patterns and the counts, or
/// with none at all.
pub(super) fn boost(
    settings: &Settings<'_>,
    lists: &[Lists; 2],
    patterns: &Patterns,
    dimensions: Option<usize>,
    context: &Context<'_>,
) -> Result<(Predictor, Vec<Checkpoint>)> {
    let columns: usize = settings.ranks.iter().sum();
    let [(users, user_prior), (items, item_prior)] = [0, 1].map(|side| {
        let (counts, vectors) =
            (&lists[side].counts, patterns.vectors[side].with_width(dimensions.unwrap_or(0)));
        let (design, covariates) = match dimensions {
            Some(_) => Design::fit(counts, &vectors),
            None => (Design::constant(), Table::build(counts.len(), 1, |_, z| z[0] = 1.0)),
        };
        let coefficients = Table::zeros(design.width(), 1 + columns);
        let side = Side::new(&lists[side], covariates);
        (side, Prior { design, coefficients, variances: vec![0.0], information: Vec::new() })
    });
    let mut booster = Booster {
        settings,
        context,
        sides: [users, items],
        precision: 1.0,
        tables: [0, 1].map(|side| Table::zeros(lists[side].rows(), columns)),
        priors: [user_prior, item_prior],
        members: Vec::new(),
        weights: Vec::new(),
        loss: f64::INFINITY,
        history: Vec::new(),
    };
    let (mut stages, mut dropped) = (Vec::new(), 0);
    for (stage, &rank) in settings.ranks.iter().enumerate() {
        if dropped < PATIENCE {
            dropped = if booster.add_stage(stage, rank)? { 0 } else { dropped + 1 };
        }
        if settings.boosted {
            stages.push(Stage {
                gains: booster.gains(),
                biases: booster.sides.each_ref().map(Side::biases),
            });
        }
    }
    Ok(booster.finish(stages))
}

impl Booster<'_> {
    /// For each column of the kept stages, its stage's weight.
    fn gains(&self) -> Vec<f32> {
        let members = self.members.iter().zip(&self.weights);
        members
            .flat_map(|(member, &weight)| member.columns.clone().map(move |_| weight as f32))
            .collect()
    }

    /// Trains a stage, and keeps it only if it lowers the approximate leave-one-out error.
    fn add_stage(&mut self, stage: usize, rank: usize) -> Result<bool> {
        let before = (
            self.sides.each_ref().map(|side| side.scalars.clone()),
            self.precision,
            self.weights.clone(),
        );
        let gains = self.gains();
        self.train(stage, rank, &gains)?;
        let columns = gains.len()..gains.len() + rank;
        for (table, side) in self.tables.iter_mut().zip(&self.sides) {
            (0..table.rows()).for_each(|i| {
                table.row_mut(i)[columns.clone()].copy_from_slice(side.posterior(i).0)
            });
        }
        self.members.push(Member::new(columns.clone(), &self.sides, self.precision));
        self.weights.push(1.0);
        let control = self.context.control;
        let moments = Moments::new(
            &self.members,
            &self.weights,
            &self.tables,
            &self.sides,
            self.precision,
            control,
        )?;
        if self.settings.em {
            moments.maximize(&mut self.weights);
        }
        let loss = sound(moments.loss(&self.weights), self.history.len())?;
        let kept = loss < self.loss;
        if kept {
            self.loss = loss;
            for (prior, side) in self.priors.iter_mut().zip(&self.sides) {
                for (c, &of_bias) in side.bias_coefficients.iter().enumerate() {
                    let row = prior.coefficients.row_mut(c);
                    row[0] = of_bias;
                    row[1..][columns.clone()].copy_from_slice(&side.coefficients.row(c)[..rank]);
                }
                prior.variances[0] = side.bias_variance;
                prior.variances.extend(&side.variances[..rank]);
                prior.information.extend(side.information());
            }
        } else {
            self.members.pop();
            let scalars;
            (scalars, self.precision, self.weights) = before;
            self.sides.iter_mut().zip(scalars).for_each(|(side, scalars)| side.scalars = scalars);
        }
        Ok(kept)
    }

    /// One AWMF, on what the earlier stages leave. The biases, weights and precision carry over.
    fn train(&mut self, stage: usize, rank: usize, gains: &[f32]) -> Result<()> {
        let (settings, context, tables) = (self.settings, self.context, &self.tables);
        let earlier = |i: usize, j: usize| dot3(gains, tables[USERS].row(i), tables[ITEMS].row(j));
        for (index, side) in self.sides.iter_mut().enumerate() {
            context.control.check()?;
            let lists = side.lists;
            lists.update(&mut side.targets, index, |target, k, i, j| {
                *target = lists.values[k] - earlier(i, j)
            });
            side.start_stage(rank, keyed(keyed(settings.seed, 4 + index as u64), stage as u64));
        }
        let total = self.sides[USERS].lists.total();
        for epoch in 1..=settings.epochs {
            let (adam, warm) = (adam(settings, rank, epoch), epoch > WARM_UP);
            let mut residuals = 0.0;
            for index in [ITEMS, USERS] {
                let [users, items] = &mut self.sides;
                let (side, other) = if index == USERS { (users, items) } else { (items, users) };
                let totals = side.sweep(other, self.precision, adam, warm, context.control)?;
                if index == USERS {
                    self.precision = (total / totals.error).min(1e4) as f32;
                    residuals = sound(totals.residuals / total, self.history.len() + 1)?;
                }
                if stage == 0 {
                    side.learn_bias_prior();
                }
                if warm && settings.adaptive_weights {
                    side.learn_weights(&totals, self.precision);
                }
            }
            let [users, items] = &self.sides;
            let predict = |i: usize, j: usize| {
                let biases = users.scalars[i].bias + items.scalars[j].bias;
                biases + earlier(i, j) + dot(users.posterior(i).0, items.posterior(j).0)
            };
            let valid = context
                .validation
                .map(|ratings| mean_squared_error(ratings, context.range, predict));
            let step = context.step(stage + 1, self.history.len() + 1, residuals, valid);
            context
                .control
                .report(step.progress("epoch", settings.epochs * settings.ranks.len()))?;
            self.history.push(step);
        }
        Ok(())
    }

    fn finish(self, stages: Vec<Stage>) -> (Predictor, Vec<Checkpoint>) {
        let gains = self.gains();
        let biases = self.sides.each_ref().map(Side::biases);
        let weights = self.sides.map(|side| side.scalars.iter().map(|row| row.weight).collect());
        let cut = |table: Table, width| {
            if table.width() == width { table } else { table.with_width(width) }
        };
        let factors = Factors {
            tables: self.tables.map(|table| cut(table, gains.len())),
            priors: self.priors.map(|prior| Prior {
                coefficients: cut(prior.coefficients, 1 + gains.len()),
                ..prior
            }),
            gains,
            weights,
            precision: self.precision,
            stages,
        };
        (Predictor { biases, interaction: Interaction::Factors(Box::new(factors)) }, self.history)
    }
}

/// The step falls linearly through the second half of a stage. All factors of a row move at once,
/// so above rank 8 a scaled step also shrinks with the root of the rank; without that it diverges.
fn adam(settings: &Settings<'_>, rank: usize, epoch: usize) -> Adam {
    let fade = (2.0 * (1.0 - (epoch - 1) as f64 / settings.epochs as f64)).min(1.0);
    let cap = if settings.scaled_steps { (8.0 / rank as f64).sqrt().min(1.0) } else { 1.0 };
    Adam {
        step: (settings.learning_rate * fade * cap) as f32,
        decays: settings.decays.map(|decay| decay as f32),
        corrections: settings.decays.map(|decay| (1.0 - decay.powf(epoch as f64)).recip() as f32),
        scaled: settings.scaled_steps,
    }
}
