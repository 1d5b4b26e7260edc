//! Feature layout, objective and class weights, fixed by the first fit.

use std::sync::Arc;

use super::fitted::SgdModel;
use super::holdout::{Packer, Subset, weight_factors};
use super::layout::Layout;
use super::network::{InitContext, Network, Shape, TrainerParams};
use super::objective::Objective;
use super::packed::{PackedRows, UnseenMasking};
use super::rows::Rows;
use super::statistics::Statistics;
use super::trainer::Checkpoint;
use super::unseen::masking_probabilities;
use crate::Result;
use crate::data::Encoder;
use crate::file::{Reader, Writer};

/// The approximate size of the sample that initialises a network.
const SAMPLE_ROWS: usize = 20_000;

/// Everything that is derived from the data's statistics before training starts.
pub(super) struct FitContext {
    pub(super) encoder: Arc<Encoder>,
    pub(super) layout: Layout,
    pub(super) objective: Objective,
    /// The multiplier of the sample weights, for each class.
    pub(super) weight_factors: Vec<f64>,
    /// Each feature's masking probability; see [`UnseenMasking`].
    pub(super) probabilities: Vec<u16>,
    pub(super) rows: usize,
    /// The best constant raw scores.
    base_scores: Vec<f32>,
}

impl FitContext {
    pub(super) fn new(
        settings: &TrainerParams,
        encoder: &Arc<Encoder>,
        statistics: &Statistics,
    ) -> Result<Self> {
        settings.check()?;
        let layout = Layout::new(encoder, statistics, settings.bins)?;
        let objective = Objective::new(encoder, &statistics.totals);
        let weight_factors =
            weight_factors(settings, &Shape { encoder, layout: &layout, objective }, statistics)?;
        let classes: Vec<f64> =
            statistics.totals.classes.iter().zip(&weight_factors).map(|(a, b)| a * b).collect();
        let probabilities = masking_probabilities(&layout, statistics);
        Ok(Self {
            encoder: encoder.clone(),
            rows: statistics.totals.rows,
            base_scores: objective.base_scores(&classes),
            layout,
            objective,
            weight_factors,
            probabilities,
        })
    }

    pub(super) fn packer(&self) -> Packer<'_> {
        Packer {
            layout: &self.layout,
            objective: self.objective,
            weight_factors: &self.weight_factors,
            may_spill: true,
        }
    }

    pub(super) fn masking(&self) -> UnseenMasking<'_> {
        UnseenMasking { layout: &self.layout, probabilities: &self.probabilities }
    }

    pub(super) fn sample(&self, packed: &PackedRows, seed: u64) -> Result<Rows> {
        let subset =
            Subset::all(packed).subsample(SAMPLE_ROWS.min((1 << 22) / packed.row_words() + 1));
        let mut sample = Rows::default();
        subset
            .loader(UnseenMasking { probabilities: &[], ..self.masking() }, seed)
            .fill(subset.rows(), &mut sample)?;
        Ok(sample)
    }

    pub(super) fn init<'a>(&'a self, rows: usize, sample: &'a Rows) -> InitContext<'a> {
        let shape =
            Shape { encoder: &self.encoder, layout: &self.layout, objective: self.objective };
        InitContext { shape, rows, sample, base_scores: &self.base_scores }
    }

    pub(super) fn model<N: Network>(
        &self,
        params: N::Params,
        network: N,
        history: Vec<Checkpoint>,
    ) -> SgdModel<N> {
        let (encoder, layout, weight_factors) =
            (self.encoder.clone(), self.layout.clone(), Some(self.weight_factors.clone()));
        SgdModel {
            encoder,
            layout,
            objective: self.objective,
            params,
            network,
            history,
            held_out: None,
            importances: None,
            weight_factors,
        }
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.scope("encoder", |writer| {
            self.encoder.write(writer);
            self.encoder.write_usage(writer);
        });
        self.layout.write(writer);
        self.objective.write(writer);
        writer.array("factors", &self.weight_factors);
        writer.array("chances", &self.probabilities);
        writer.array("priors", &self.base_scores);
        writer.entry("rows", &self.rows);
    }

    pub(super) fn read(reader: &Reader<'_>) -> Result<Self> {
        let encoder = Arc::new(Encoder::read(&reader.scope("encoder"))?);
        Ok(Self {
            layout: Layout::read(&encoder, reader)?,
            objective: Objective::read(&encoder, reader)?,
            encoder,
            weight_factors: reader.array("factors")?,
            probabilities: reader.array("chances")?,
            base_scores: reader.array("priors")?,
            rows: reader.entry("rows")?,
        })
    }
}
