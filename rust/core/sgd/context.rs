//! What a first fit settles before any row is learned.

use std::sync::Arc;

use super::fitted::Machine;
use super::holdout::{Packer, Part, dropout_chances, weight_factors};
use super::layout::Layout;
use super::network::{Network, NetworkParams, Shape, Start};
use super::objective::Link;
use super::packed::{Dropout, Packed};
use super::rows::Rows;
use super::statistics::Statistics;
use super::trainer::Checkpoint;
use crate::Result;
use crate::data::Encoder;
use crate::file::{Reader, Writer};

const SAMPLE_ROWS: usize = 20_000;

pub(super) struct Ground {
    pub(super) encoder: Arc<Encoder>,
    pub(super) layout: Layout,
    pub(super) link: Link,
    pub(super) factors: Vec<f64>,
    pub(super) chances: Vec<u16>,
    pub(super) rows: usize,
    priors: Vec<f32>,
}

impl Ground {
    pub(super) fn new(
        params: &impl NetworkParams,
        encoder: &Arc<Encoder>,
        statistics: &Statistics,
    ) -> Result<Self> {
        let schedule = params.schedule();
        schedule.check()?;
        let layout = Layout::new(encoder, statistics, schedule.bins)?;
        let link = Link::new(encoder, &statistics.totals);
        let factors =
            weight_factors(&schedule, &Shape { encoder, layout: &layout, link }, statistics)?;
        let classes: Vec<f64> =
            statistics.totals.classes.iter().zip(&factors).map(|(a, b)| a * b).collect();
        let chances = dropout_chances(&layout, statistics);
        Ok(Self {
            encoder: encoder.clone(),
            rows: statistics.totals.rows,
            priors: link.priors(&classes),
            layout,
            link,
            factors,
            chances,
        })
    }

    pub(super) fn packer(&self) -> Packer<'_> {
        Packer { layout: &self.layout, link: self.link, factors: &self.factors, may_spill: true }
    }

    pub(super) fn dropout(&self) -> Dropout<'_> {
        Dropout { layout: &self.layout, chances: &self.chances }
    }

    pub(super) fn sample(&self, packed: &Packed, seed: u64) -> Result<Rows> {
        let part = Part::all(packed).about(SAMPLE_ROWS.min((1 << 22) / packed.row_words() + 1));
        let mut sample = Rows::default();
        part.feed(Dropout { chances: &[], ..self.dropout() }, seed)
            .fill(part.rows(), &mut sample)?;
        Ok(sample)
    }

    pub(super) fn start<'a>(&'a self, rows: usize, sample: &'a Rows) -> Start<'a> {
        let shape = Shape { encoder: &self.encoder, layout: &self.layout, link: self.link };
        Start { shape, rows, sample, priors: &self.priors }
    }

    pub(super) fn machine<N: Network>(
        &self,
        params: N::Params,
        network: N,
        history: Vec<Checkpoint>,
    ) -> Machine<N> {
        let (encoder, layout, factors) =
            (self.encoder.clone(), self.layout.clone(), Some(self.factors.clone()));
        Machine { encoder, layout, link: self.link, params, network, history, factors }
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.scope("encoder", |writer| self.encoder.write(writer));
        self.layout.write(writer);
        self.link.write(writer);
        writer.array("factors", &self.factors);
        writer.array("chances", &self.chances);
        writer.array("priors", &self.priors);
        writer.entry("rows", &self.rows);
    }

    pub(super) fn read(reader: &Reader<'_>) -> Result<Self> {
        let encoder = Arc::new(Encoder::read(&reader.scope("encoder"))?);
        Ok(Self {
            layout: Layout::read(&encoder, reader)?,
            link: Link::read(&encoder, reader)?,
            encoder,
            factors: reader.array("factors")?,
            chances: reader.array("chances")?,
            priors: reader.array("priors")?,
            rows: reader.entry("rows")?,
        })
    }
}
