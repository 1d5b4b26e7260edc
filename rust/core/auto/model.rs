//! The fitted blend: scoring, its leaderboard and its part of the model file.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::background::Background;
use super::bag::{self, Bag};
use super::explain::BlendExplainer;
use super::link::{raw_width, write_scores};
use super::params::AutoParams;
use crate::data::{Encoder, Features, HeldOutScore};
use crate::file::{Reader, Writer, check};
use crate::model::{Explainer, Family, fitted};
use crate::{Result, SaveOptions};

/// How one member did, or the best constant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LeaderboardEntry {
    /// Its name, such as `"boost"`, `"deepfm"` or `"constant"`.
    pub member: String,
    /// Its log loss or RMSE on the held-out rows, if there were any. For a member that was dropped
    /// early, it is an estimate from the first folds.
    pub loss: Option<f64>,
    /// Its share of the blend. The shares add up to one.
    pub weight: f64,
    /// The time that its fits took. Only a resumable file keeps it, so that the same fit always
    /// gives the same file.
    pub seconds: Option<f64>,
    /// The folds that it was fitted for.
    pub folds: usize,
}

/// A fitted blend of models of several families.
#[derive(Clone, Debug)]
pub struct Auto {
    pub(super) encoder: Arc<Encoder>,
    pub(super) params: AutoParams,
    /// A row's raw scores are these plus each bag's part.
    pub(super) offsets: Vec<f64>,
    pub(super) bags: Vec<Bag>,
    pub(super) background: Background,
    /// The importance of each column that is read.
    pub(super) importances: Vec<f64>,
    pub(super) leaderboard: Vec<LeaderboardEntry>,
    pub(super) warnings: Vec<String>,
    pub(crate) held_out: Option<HeldOutScore>,
}

fitted!(Auto);

impl Auto {
    /// The members that were tried and the best constant, the lowest loss first.
    pub fn leaderboard(&self) -> &[LeaderboardEntry] {
        &self.leaderboard
    }

    /// What looked wrong in the fit, such as a column that predicts the target almost perfectly.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Each column that the model reads, by its position in the training input, with the mean of
    /// the members' importances by their weights.
    pub fn feature_importances(&self) -> Vec<(usize, f64)> {
        self.importances.iter().enumerate().map(|(at, &x)| (self.encoder.position(at), x)).collect()
    }

    pub(crate) fn read(encoder: Arc<Encoder>, r: &Reader<'_>) -> Result<Self> {
        let bag = |index| Bag::read(&encoder, &r.scope(&format!("member{index}")));
        let offsets: Vec<f64> = r.floats("offsets", raw_width(&encoder))?;
        check(
            encoder.classes().is_none() || offsets.iter().all(|x| x.abs() < 1e200),
            "the offsets",
        )?;
        Ok(Self {
            params: r.entry("params")?,
            bags: (0..r.entry::<usize>("members")?).map(bag).collect::<Result<_>>()?,
            background: Background::read(&encoder, &r.scope("background"))?,
            importances: r.floats("importances", encoder.primary_width())?,
            leaderboard: r.entry("leaderboard")?,
            warnings: r.entry("warnings")?,
            held_out: HeldOutScore::read(r)?,
            offsets,
            encoder,
        })
    }
}

#[derive(Default)]
pub(crate) struct Scratch {
    members: bag::Scratch,
    raw: Vec<f64>,
}

impl Family for Auto {
    type Scratch = Scratch;

    fn kind(&self) -> &'static str {
        "auto"
    }

    fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    fn params(&self) -> serde_json::Value {
        serde_json::json!(self.params)
    }

    fn block_rows(&self) -> usize {
        128
    }

    fn longest_block(&self) -> usize {
        1024
    }

    fn score(&self, features: &Features, Scratch { members, raw }: &mut Scratch, out: &mut [f64]) {
        raw.clear();
        raw.extend(self.offsets.iter().cycle().take(features.rows() * self.offsets.len()));
        self.bags.iter().for_each(|bag| bag.add_raw(features, members, raw));
        write_scores(&self.encoder, raw, out);
    }

    fn explainer(&self, output: usize) -> Result<Box<dyn Explainer + '_>> {
        Ok(Box::new(BlendExplainer::new(self, output)?))
    }

    fn write(&self, w: &mut Writer, options: &SaveOptions) {
        let mut leaderboard = self.leaderboard.clone();
        leaderboard
            .iter_mut()
            .for_each(|entry| entry.seconds = entry.seconds.filter(|_| options.resumable));
        w.entry("params", &self.params);
        w.entry("members", &self.bags.len());
        w.entry("leaderboard", &leaderboard);
        w.entry("warnings", &self.warnings);
        w.array("offsets", &self.offsets);
        w.array("importances", &self.importances);
        w.scope("background", |w| self.background.write(w));
        HeldOutScore::write(&self.held_out, w);
        for (index, bag) in self.bags.iter().enumerate() {
            w.scope(&format!("member{index}"), |w| bag.write(w));
        }
    }
}
