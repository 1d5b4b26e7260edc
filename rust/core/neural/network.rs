//! The [`Network`] behind both DeepFM and Wide & Deep, which differ only in their [`Architecture`].

use std::marker::PhantomData;

use super::averaged::{AveragedModel, Scratch};
use super::batch::Batch;
use super::config::Config;
use super::deep::MANY_ROWS;
use super::fields::Fields;
use super::step::{StepContext, Workspace};
use super::training::TrainingState;
use crate::file::{Reader, Writer};
use crate::sgd::{
    Forgetting, InitContext, Network, NetworkParams, Objective, Rows, Shape, StoppingRule,
    is_unchanged,
};
use crate::{Control, Error, Result};

/// Parameters that describe a [`Net`].
pub(crate) trait Architecture: NetworkParams + 'static {
    const KIND: &'static str;

    fn given_fields(&self) -> Option<&[u32]>;

    /// A copy with the data-dependent defaults filled in.
    fn resolved(&self, fields: &Fields, init: &InitContext<'_>) -> Self;

    /// Validates resolved parameters, and returns the network's configuration.
    fn config(&self, fields: &Fields, shape: &Shape<'_>) -> Result<Config>;
}

#[derive(Clone, Debug)]
pub(crate) struct Net<D> {
    pub(super) config: Config,
    fields: Fields,
    averaged: AveragedModel,
    /// Empty in a model that was saved without its optimizer's state. That one is never trained.
    pub(super) state: TrainingState,
    architecture: PhantomData<D>,
}

impl<D: Architecture> Network for Net<D> {
    const KIND: &'static str = D::KIND;
    /// The averaged model improves slightly for many costly epochs, so the tolerance is higher.
    const STOPPING: StoppingRule = StoppingRule { tolerance: 5e-3, many_rows: MANY_ROWS };
    type Params = D;
    type Scratch = Scratch;
    type Workspace = Workspace;

    fn candidates(params: &D, init: &InitContext<'_>) -> Result<Vec<D>> {
        let fields = Fields::new(&init.shape, params.given_fields())?;
        let resolved = params.resolved(&fields, init);
        resolved.config(&fields, &init.shape)?;
        Ok(vec![resolved])
    }

    fn new(params: &D, init: &InitContext<'_>) -> Result<Self> {
        let fields = Fields::new(&init.shape, params.given_fields())?;
        let config = params.config(&fields, &init.shape)?;
        config.check_memory(fields.features(), fields.len(), init.rows)?;
        let state = TrainingState::new(&config, &fields, init.base_scores, init.rows as u64);
        let averaged = AveragedModel::zeros(&config, &fields);
        Ok(Self { config, fields, averaged, state, architecture: PhantomData })
    }

    fn batch_rows(&self) -> usize {
        self.config.batch_size
    }

    fn train(
        &mut self,
        rows: &Rows,
        objective: Objective,
        work: &mut Workspace,
        control: &Control<'_>,
    ) -> Result<f64> {
        let context =
            StepContext { config: &self.config, fields: &self.fields, objective, control };
        let mut loss = 0.0;
        for batch in Batch::new(rows).parts(self.config.batch_size) {
            loss += self.state.step(context, batch, work)?;
            if self.state.average_is_due(&self.averaged) {
                self.state.average_into(&self.config, &mut self.averaged);
            }
        }
        // The loss is computed before each update, so check separately that the last one didn't
        // overflow.
        Ok(if self.state.tower.is_finite() { loss } else { f64::NAN })
    }

    fn prepare_to_score(&mut self) {
        self.state.average_into(&self.config, &mut self.averaged);
    }

    fn forget(&mut self, forgetting: Forgetting) {
        self.state.forget(&self.config, forgetting);
    }

    fn score(&self, rows: &Rows, scratch: &mut Scratch, out: &mut [f32]) {
        self.averaged.score(&self.config, &self.fields, Batch::new(rows), scratch, out);
    }

    fn grown(&self, new_ids: &[u32], shape: &Shape<'_>) -> Result<Self> {
        let (config, features) = (&self.config, shape.features());
        let mut grown = if is_unchanged(new_ids, features) {
            self.clone()
        } else {
            let fields = self.fields.grown(shape)?;
            config.check_memory(features, fields.len(), config.batch_size)?;
            let averaged = self.averaged.grown(config, new_ids, features);
            let state = self.state.grown(config, new_ids, features);
            Self { config: config.clone(), fields, averaged, state, architecture: PhantomData }
        };
        grown.state.clock.streaming = true;
        Ok(grown)
    }

    fn embedding(&self, feature: usize, out: &mut Vec<f32>) {
        if let Some(deep) = &self.config.deep {
            out.extend_from_slice(&self.averaged.vectors[feature * deep.stride()..][..deep.rank]);
        }
    }

    fn linear(&self, feature: usize, output: usize) -> f32 {
        self.config.wide.as_ref().map_or(0.0, |wide| {
            self.averaged.linear
                [(wide.crosses.first_feature() + feature) * self.config.outputs + output]
        })
    }

    fn write(&self, writer: &mut Writer, resumable: bool) {
        self.averaged.write(&self.config, writer);
        if resumable {
            writer.scope("training", |writer| self.state.write(&self.config, writer));
        }
    }

    fn read(params: &D, shape: &Shape<'_>, reader: &Reader<'_>, resumable: bool) -> Result<Self> {
        let fields = Fields::new(shape, params.given_fields()).map_err(damaged)?;
        let config = params.config(&fields, shape).map_err(damaged)?;
        let averaged = AveragedModel::read(&config, &fields, reader)?;
        let state =
            resumable.then(|| TrainingState::read(&config, &fields, &reader.scope("training")));
        let state = state.transpose()?.unwrap_or_default();
        Ok(Self { config, fields, averaged, state, architecture: PhantomData })
    }
}

/// The error for parameters in a file that no fit would have accepted.
pub(super) fn damaged(cause: Error) -> Error {
    Error::model_file(format!("the file is damaged ({cause})"))
}
