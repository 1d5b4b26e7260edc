//! `partial_fit`: one pass over new rows, for a model whose vocabularies have changed with them.

use super::fit::one_pass;
use super::fitted::SgdModel;
use super::holdout::{Packer, Subset};
use super::network::{Network, NetworkParams, Shape};
use super::packed::UnseenMasking;
use super::statistics::Statistics;
use super::trainer::{Checkpoint, Trainer};
use super::unseen::masking_probabilities;
use crate::random::keyed;
use crate::{Control, Dataset, Error, Result};

impl<N: Network> SgdModel<N> {
    /// A copy of this model after one epoch on `data`, whose encoder must extend the model's. It
    /// has this `half_life` from now on.
    pub(crate) fn partial_fit(
        &self,
        data: &Dataset<'_>,
        half_life: Option<f64>,
        control: &Control<'_>,
    ) -> Result<Self> {
        let weight_factors = self.weight_factors.as_ref().ok_or_else(|| {
            Error::unsupported(
                "this model was saved without its optimizer's state, so it can't train on; \
                 save it with resumable=True (on the command line, --resumable)",
            )
        })?;
        let params = self.params.clone().with_half_life(half_life);
        params.trainer_params().check()?;
        let encoder = data.encoder();
        if !encoder.extends(&self.encoder) {
            return Err(Error::data(
                "partial_fit needs a dataset that this model's more_rows began",
            ));
        }
        let statistics = Statistics::of(data, control)?;
        let (layout, new_ids) = self.layout.updated(&self.encoder, encoder, &statistics)?;
        let network = self
            .network
            .grown(&new_ids, &Shape { encoder, layout: &layout, objective: self.objective })?;
        // A category from an earlier batch is less rare than this batch suggests, so mask it less.
        let mut probabilities = masking_probabilities(&layout, &statistics);
        new_ids.iter().for_each(|&known| {
            probabilities.get_mut(known as usize).into_iter().for_each(|p| *p /= 64)
        });

        let epoch = self.history.last().map_or(0.0, |last| last.epoch.ceil());
        let seed = keyed(params.trainer_params().random_state, 3 + epoch as u64);
        let rows =
            Packer { layout: &layout, objective: self.objective, weight_factors, may_spill: true }
                .pack(data, control)?;
        let masking = UnseenMasking { layout: &layout, probabilities: &probabilities };
        let trainer =
            Trainer { half_life, ..one_pass(Subset::all(&rows), masking, self.objective, seed) };
        let outcome =
            trainer.run(network, control).map_err(|error| error.offset_epoch(epoch as usize))?;
        let later =
            outcome.history.iter().map(|point| Checkpoint { epoch: epoch + point.epoch, ..*point });
        let importances = self.importances.as_ref().map(|earlier| match encoder.is_sparse() {
            true => earlier.of_slots(&new_ids, encoder.width()),
            false => earlier.clone(),
        });
        let model = Self {
            encoder: encoder.clone(),
            layout,
            objective: self.objective,
            params,
            network: outcome.network,
            history: self.history.iter().copied().chain(later).collect(),
            held_out: None,
            importances,
            weight_factors: self.weight_factors.clone(),
        };
        model.with_importances(&rows, rows.rows(), seed, control)
    }
}
