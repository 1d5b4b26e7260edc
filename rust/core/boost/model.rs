//! The fitted model: scoring, importances and its part of the model file.

use std::sync::Arc;

use super::features::FeatureMapper;
use super::member::{Member, read_trees, write_trees};
use super::objective::Objective;
use super::params::BoostParams;
use crate::data::{Dense, Encoder, Features, HeldOutScore, with_cells};
use crate::file::{Reader, Writer, check};
use crate::model::{Explainer, Family, fitted, raw_score};
use crate::tree::{Players, TreeEnsemble, TreeExplainer, TreeScore, WalkScratch};
use crate::{Result, SaveOptions};

/// The losses after one round of one fold's model.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Round {
    /// The fold, counted from 0.
    pub fold: usize,
    /// The round, counted from 1.
    pub round: usize,
    /// The loss on the training rows.
    pub train_loss: f64,
    /// The loss on the validation rows, if there are any.
    pub valid_loss: Option<f64>,
}

/// Fitted gradient-boosted trees. A raw score is a base value plus one leaf of each of its trees.
#[derive(Clone, Debug)]
pub struct Boost {
    pub(super) encoder: Arc<Encoder>,
    params: BoostParams,
    objective: Objective,
    pub(super) features: FeatureMapper,
    pub(super) base: Vec<f64>,
    /// The trees of each raw score, those of all folds together.
    pub(super) trees: Vec<TreeEnsemble>,
    /// Each field's share of the splits' gain.
    importances: Vec<f64>,
    /// For each fold, the rounds that it ran and those that it kept.
    rounds: Vec<[u32; 2]>,
    /// The training and the validation loss of each round that was run.
    history: Vec<[f64; 2]>,
    held_out: Option<HeldOutScore>,
}

impl Boost {
    /// The mean of the members, with only the features that their trees read.
    pub(super) fn new(
        encoder: Arc<Encoder>,
        params: BoostParams,
        features: &FeatureMapper,
        members: Vec<Member>,
        held_out: Option<HeldOutScore>,
    ) -> Result<Self> {
        let objective = params.objective(encoder.classes().map(|classes| classes.len()));
        let (outputs, share) = (objective.outputs(), 1.0 / members.len() as f64);
        let (mut base, mut trees) =
            (vec![0.0; outputs], vec![TreeEnsemble::new(false, 1); outputs]);
        let (mut importances, mut is_used) =
            (vec![0.0; encoder.width()], vec![false; features.width()]);
        for member in &members {
            base.iter_mut().zip(&member.base).for_each(|(base, own)| *base += share * own);
            trees.iter_mut().zip(&member.trees).try_for_each(|(all, own)| all.append(own))?;
            for (feature, gain) in member.gains.iter().enumerate().filter(|(_, gain)| **gain > 0.0)
            {
                let (first, second) = features.sources(feature);
                importances[first] += gain / 2.0;
                importances[second.unwrap_or(first)] += gain / 2.0;
            }
        }
        let total = importances.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        importances.iter_mut().for_each(|gain| *gain /= total);
        for feature in trees.iter().flat_map(|trees| trees.features(features.width())) {
            is_used[feature as usize] = true;
        }
        let (features, new_index) = features.select(&is_used);
        for trees in &mut trees {
            trees.scale(share);
            trees.remap(|feature| new_index[feature as usize]);
        }
        let rounds = members.iter().map(|m| [m.history.len() as u32, m.rounds() as u32]).collect();
        let history = members.into_iter().flat_map(|member| member.history).collect();
        Ok(Self {
            encoder,
            params,
            objective,
            features,
            base,
            trees,
            importances,
            rounds,
            history,
            held_out,
        })
    }

    /// Each column that the model reads, by its position in the training input, with its share of
    /// the splits' gain. A feature of two columns counts half for each.
    pub fn feature_importances(&self) -> Vec<(usize, f64)> {
        self.encoder.sum_by_column(&self.importances)
    }

    /// The number of rounds that each fold's model has kept.
    pub fn rounds(&self) -> Vec<usize> {
        self.rounds.iter().map(|&[_, kept]| kept as usize).collect()
    }

    /// The losses of every round that was run, fold after fold.
    pub fn history(&self) -> impl Iterator<Item = Round> {
        let numbers = self.rounds.iter().enumerate();
        let numbers =
            numbers.flat_map(|(fold, run)| (1..=run[0] as usize).map(move |at| (fold, at)));
        numbers.zip(&self.history).map(|((fold, round), &[train_loss, valid])| Round {
            fold,
            round,
            train_loss,
            valid_loss: (!valid.is_nan()).then_some(valid),
        })
    }

    pub(crate) fn held_out_score(&self) -> Option<&HeldOutScore> {
        self.held_out.as_ref()
    }

    pub(crate) fn read(encoder: Arc<Encoder>, r: &Reader<'_>) -> Result<Self> {
        let params: BoostParams = r.entry("params")?;
        check(params.check(encoder.task()).is_ok(), "the parameters")?;
        let objective = params.objective(encoder.classes().map(|classes| classes.len()));
        let features = FeatureMapper::read(&r.scope("features"), &encoder)?;
        let rounds = r.array::<u32>("rounds")?.as_chunks().0.to_vec();
        let run: usize = rounds.iter().map(|&[run, _]: &[u32; 2]| run as usize).sum();
        let base: Vec<f64> = r.floats("base", objective.outputs())?;
        check(base.iter().all(|base| base.abs() < 1e200), "the base scores")?;
        Ok(Self {
            trees: read_trees(r, objective.outputs(), features.width())?,
            importances: r.floats("importances", encoder.width())?,
            history: r.array_of::<f64>("history", 2 * run)?.as_chunks().0.to_vec(),
            held_out: HeldOutScore::read(r)?,
            encoder,
            params,
            objective,
            features,
            base,
            rounds,
        })
    }

    /// Scores `out`'s rows a block at a time. `encode(first, rows, codes)` bins a block.
    fn score_blocks(
        &self,
        scratch: &mut BoostScratch,
        out: &mut [f64],
        encode: &dyn Fn(usize, usize, &mut [u8]),
    ) {
        let BoostScratch { codes, starts, walk, sums, raw } = scratch;
        let (width, outputs) = (self.features.width(), self.encoder.outputs());
        let block = TreeEnsemble::block_rows(width).min(2048);
        for (index, out) in out.chunks_mut(block * outputs).enumerate() {
            let rows = out.len() / outputs;
            codes.resize(rows * width, 0);
            encode(index * block, rows, codes);
            starts.clear();
            starts.extend((0..rows).map(|row| (row * width) as u32));
            sums.resize(rows * self.base.len(), 0.0);
            for ((sums, trees), &base) in sums.chunks_mut(rows).zip(&self.trees).zip(&self.base) {
                sums.fill(base);
                trees.add_sums(codes, starts, walk, sums);
            }
            for (row, out) in out.chunks_mut(outputs).enumerate() {
                raw.clear();
                raw.extend(sums[row..].iter().step_by(rows));
                self.objective.link(raw, out);
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct BoostScratch {
    codes: Vec<u8>,
    starts: Vec<u32>,
    walk: WalkScratch,
    /// The raw scores of a block, score after score, and those of one row.
    sums: Vec<f64>,
    raw: Vec<f64>,
}

impl Family for Boost {
    type Scratch = BoostScratch;

    fn kind(&self) -> &'static str {
        "boost"
    }

    fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    fn params(&self) -> serde_json::Value {
        let mut params = serde_json::json!(self.params);
        params["monotone"] = serde_json::json!({ "by_label": self.params.monotone });
        params
    }

    fn block_rows(&self) -> usize {
        128
    }

    fn longest_block(&self) -> usize {
        // A block can't be cancelled, so it is shorter where there are many trees.
        let trees: usize = self.trees.iter().map(TreeEnsemble::len).sum();
        TreeEnsemble::block_rows(self.features.width()).min((1 << 22) / trees.max(1))
    }

    fn score(&self, features: &Features, scratch: &mut BoostScratch, out: &mut [f64]) {
        self.score_blocks(scratch, out, &|first, rows, codes| {
            self.features.encode(features, first..first + rows, codes);
        });
    }

    fn score_dense(&self, dense: &Dense<'_>, scratch: &mut BoostScratch, out: &mut [f64]) -> bool {
        let Some(bins) = self.features.only_bins() else { return false };
        self.score_blocks(scratch, out, &|first, rows, codes| {
            with_cells!(dense.slice(first..first + rows), values => {
                bins.encode_numbers(values, dense.columns, bins.width(), codes);
            });
        });
        true
    }

    fn explainer(&self, output: usize) -> Result<Box<dyn Explainer + '_>> {
        let columns = |feature| {
            let (first, second) = self.features.sources(feature);
            [first, second.unwrap_or(first)].map(|field| self.encoder.position(field))
        };
        let players = Players::new(&Vec::from_iter((0..self.features.width()).map(columns)));
        let (raw, sign) = raw_score(&self.encoder, output);
        let (trees, base) = (&self.trees[raw], sign * self.base[raw]);
        let score = TreeScore { trees, output: 0, base, scale: sign };
        let encode = |features: &Features, rows, codes: &mut [u8]| {
            self.features.encode(features, rows, codes);
        };
        Ok(Box::new(TreeExplainer::new(score, players, Box::new(encode))?))
    }

    fn write(&self, w: &mut Writer, _options: &SaveOptions) {
        w.entry("params", &self.params);
        w.scope("features", |w| self.features.write(w));
        w.array("base", &self.base);
        write_trees(&self.trees, w);
        w.array("importances", &self.importances);
        w.array("rounds", self.rounds.as_flattened());
        w.array("history", self.history.as_flattened());
        HeldOutScore::write(&self.held_out, w);
    }
}

fitted!(Boost);
