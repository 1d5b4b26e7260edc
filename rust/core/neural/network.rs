//! DeepFM and Wide & Deep as the FM's trainer sees them. They differ only in their [`Design`].

use std::marker::PhantomData;

use super::averaged::{Scratch, Served};
use super::batch::Batch;
use super::config::Plan;
use super::fields::Fields;
use super::step::{Lesson, Workspace};
use super::training::Trainee;
use crate::file::{Reader, Writer};
use crate::sgd::{Link, Network, NetworkParams, Rows, Shape, Start};
use crate::{Control, Error, Result};

/// Parameters that describe a [`Net`].
pub(crate) trait Design: NetworkParams + 'static {
    const KIND: &'static str;

    fn given_fields(&self) -> Option<&[u32]>;

    /// A copy with the open choices made from the data.
    fn settled(&self, fields: &Fields, start: &Start<'_>) -> Self;

    /// Checks settled parameters, and says what they build.
    fn plan(&self, fields: &Fields, shape: &Shape<'_>) -> Result<Plan>;
}

#[derive(Clone, Debug)]
pub(crate) struct Net<D> {
    plan: Plan,
    fields: Fields,
    served: Served,
    /// Empty in a model that was saved without its optimizer's state. That one is never trained.
    trainee: Trainee,
    design: PhantomData<D>,
}

impl<D: Design> Network for Net<D> {
    const KIND: &'static str = D::KIND;
    /// The running average goes on improving by a little for many epochs, and each is costly.
    const TOLERANCE: f64 = 5e-3;
    type Params = D;
    type Scratch = Scratch;
    type Workspace = Workspace;

    fn candidates(params: &D, start: &Start<'_>) -> Result<Vec<D>> {
        let fields = Fields::new(&start.shape, params.given_fields())?;
        let settled = params.settled(&fields, start);
        settled.plan(&fields, &start.shape)?;
        Ok(vec![settled])
    }

    fn new(params: &D, start: &Start<'_>) -> Result<Self> {
        let fields = Fields::new(&start.shape, params.given_fields())?;
        let plan = params.plan(&fields, &start.shape)?;
        plan.check_memory(fields.features(), fields.len(), start.rows)?;
        let trainee = Trainee::new(&plan, &fields, start.priors, start.rows as u64);
        let served = Served::zeros(&plan, &fields);
        Ok(Self { plan, fields, served, trainee, design: PhantomData })
    }

    fn batch_rows(&self) -> usize {
        self.plan.batch_size
    }

    fn train(
        &mut self,
        rows: &Rows,
        link: Link,
        work: &mut Workspace,
        control: &Control<'_>,
    ) -> Result<f64> {
        let lesson = Lesson { plan: &self.plan, fields: &self.fields, link, control };
        let mut loss = 0.0;
        for batch in Batch::new(rows).parts(self.plan.batch_size) {
            loss += self.trainee.step(lesson, batch, work)?;
            if self.trainee.average_is_due(&self.served) {
                self.trainee.average_into(&self.plan, &mut self.served);
            }
        }
        // A loss comes before its step, so it can't show that the last step overflowed.
        Ok(if self.trainee.tower.is_finite() { loss } else { f64::NAN })
    }

    fn settle(&mut self) {
        self.trainee.average_into(&self.plan, &mut self.served);
    }

    fn score(&self, rows: &Rows, scratch: &mut Scratch, out: &mut [f32]) {
        self.served.score(&self.plan, &self.fields, Batch::new(rows), scratch, out);
    }

    fn grown(&self, moves: &[u32], shape: &Shape<'_>) -> Result<Self> {
        let (plan, features) = (&self.plan, shape.features());
        let mut grown = if moves.len() == features {
            self.clone()
        } else {
            let fields = self.fields.grown(shape)?;
            plan.check_memory(features, fields.len(), plan.batch_size)?;
            let served = self.served.grown(plan, moves, features);
            let trainee = self.trainee.grown(plan, moves, features);
            Self { plan: plan.clone(), fields, served, trainee, design: PhantomData }
        };
        grown.trainee.clock.streaming = true;
        Ok(grown)
    }

    fn merge(&mut self, shards: &[&Self], rows: &[usize]) {
        let (mut trainees, mut total) = (Vec::new(), 0);
        for (shard, &rows) in shards.iter().zip(rows).filter(|(_, rows)| **rows > 0) {
            total += rows;
            let share = rows as f32 / total as f32;
            self.served.mix(&shard.served, share);
            trainees.push((&shard.trainee, share));
        }
        if !trainees.is_empty() {
            self.trainee = Trainee::merged(&self.plan, &trainees);
        }
    }

    fn embedding(&self, feature: usize, out: &mut Vec<f32>) {
        if let Some(deep) = &self.plan.deep {
            out.extend_from_slice(&self.served.vectors[feature * deep.stride()..][..deep.rank]);
        }
    }

    fn linear(&self, feature: usize, output: usize) -> f32 {
        self.plan.wide.as_ref().map_or(0.0, |wide| {
            self.served.linear
                [(wide.crosses.first_feature() + feature) * self.plan.outputs + output]
        })
    }

    fn write(&self, writer: &mut Writer, resumable: bool) {
        self.served.write(&self.plan, writer);
        if resumable {
            writer.scope("training", |writer| self.trainee.write(&self.plan, writer));
        }
    }

    fn read(params: &D, shape: &Shape<'_>, reader: &Reader<'_>, resumable: bool) -> Result<Self> {
        let fields = Fields::new(shape, params.given_fields()).map_err(damaged)?;
        let plan = params.plan(&fields, shape).map_err(damaged)?;
        let served = Served::read(&plan, &fields, reader)?;
        let trainee = resumable.then(|| Trainee::read(&plan, &fields, &reader.scope("training")));
        let trainee = trainee.transpose()?.unwrap_or_default();
        Ok(Self { plan, fields, served, trainee, design: PhantomData })
    }
}

/// The error for parameters in a file that no fit would have accepted.
pub(super) fn damaged(cause: Error) -> Error {
    Error::model_file(format!("the file is damaged ({cause})"))
}
