//! A scanner as a model of its own, whose scores are its features.

use std::sync::Arc;

use super::signals::{Scaler, Signals};
use super::{FittedScan, Scan, ScannerParams, read_signals};
use crate::cascade::binning::compute_rows;
use crate::cascade::targets::Targets;
use crate::data::{Dataset, Encoder, Features};
use crate::file::{Reader, Writer, check};
use crate::model::{Family, fitted};
use crate::{Control, Result, SaveOptions};

/// A fitted window scanner. A row's scores are its features: size by size, and region by region.
#[derive(Clone)]
pub struct Scanner {
    encoder: Arc<Encoder>,
    params: ScannerParams,
    scaler: Scaler,
    scans: Vec<Scan>,
}

fitted!(Scanner);

impl ScannerParams {
    /// Fits the scanner alone. The CRF transform ignores the target.
    pub fn fit(&self, data: &Dataset<'_>, seed: u64) -> Result<Scanner> {
        self.fit_with(data, seed, &Control::default())
    }

    /// [`fit`](Self::fit), with cancellation.
    pub fn fit_with(
        &self,
        data: &Dataset<'_>,
        seed: u64,
        control: &Control<'_>,
    ) -> Result<Scanner> {
        self.fit_and(data, seed, control, |_, _| Ok(())).map(|(scanner, ())| scanner)
    }

    /// The scanner, and the features of the training rows, row after row. A row's features are out
    /// of fold, so they are the ones to train the next model on.
    pub fn fit_transform(
        &self,
        data: &Dataset<'_>,
        seed: u64,
        control: &Control<'_>,
    ) -> Result<(Scanner, Vec<f32>)> {
        self.fit_and(data, seed, control, |scans, signals| {
            let compute = |row: usize, scratch: &mut super::Scratch, mut out: &mut [f32]| {
                for fitted_scan in scans {
                    let part;
                    (part, out) = out.split_at_mut(fitted_scan.scan.width());
                    fitted_scan.held_out(signals, row, scratch, part);
                }
            };
            let width = scans.iter().map(|fitted_scan| fitted_scan.scan.width()).sum();
            compute_rows(&Vec::from_iter(0..data.rows() as u32), width, &compute, control)
        })
    }

    fn fit_and<T>(
        &self,
        data: &Dataset,
        seed: u64,
        control: &Control,
        then: impl FnOnce(&[FittedScan], &Signals) -> Result<T>,
    ) -> Result<(Scanner, T)> {
        let (scaler, signals) = read_signals(std::slice::from_ref(self), data, control)?;
        let targets = Targets::new(data, control)?;
        let scans = self.train(&signals, (&targets, &targets.all_rows()), seed, control)?;
        let result = then(&scans, &signals)?;
        let scans = scans.into_iter().map(|fitted_scan| fitted_scan.scan).collect();
        Ok((
            Scanner { encoder: data.encoder().clone(), params: self.clone(), scaler, scans },
            result,
        ))
    }
}

impl Scanner {
    pub(crate) fn read(encoder: Arc<Encoder>, reader: &Reader<'_>) -> Result<Self> {
        let scaler = Scaler::read(&reader.scope("signal"), &encoder)?;
        let count: usize = reader.entry("scans")?;
        check(count > 0, "the scans")?;
        let scan = |index| {
            Scan::read(&reader.scope(&format!("scan{index}")), scaler.len(), encoder.outputs())
        };
        let scans = (0..count).map(scan).collect::<Result<_>>()?;
        Ok(Self { params: reader.entry("params")?, encoder, scaler, scans })
    }
}

#[derive(Default)]
pub(crate) struct Scratch {
    signals: Signals,
    scan: super::Scratch,
    numbers: Vec<f32>,
}

impl Family for Scanner {
    type Scratch = Scratch;

    fn kind(&self) -> &'static str {
        match self.params {
            ScannerParams::Crf(_) => "crf-scanner",
            ScannerParams::MultiGrained(_) => "multi-grained-scanner",
        }
    }

    fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    fn params(&self) -> serde_json::Value {
        match &self.params {
            ScannerParams::Crf(params) => serde_json::json!(params),
            ScannerParams::MultiGrained(params) => serde_json::json!(params),
        }
    }

    fn outputs(&self) -> usize {
        self.scans.iter().map(Scan::width).sum()
    }

    fn block_rows(&self) -> usize {
        32
    }

    fn score(&self, features: &Features, scratch: &mut Scratch, out: &mut [f64]) {
        self.scaler.load(&self.encoder, features, 0..features.rows(), &mut scratch.signals);
        let (mut first, width) = (0, self.outputs());
        for scan in &self.scans {
            scratch.numbers.resize(scan.width(), 0.0);
            for (row, out) in out.chunks_exact_mut(width).enumerate() {
                scan.transform(scratch.signals.row(row), &mut scratch.scan, &mut scratch.numbers);
                out[first..].iter_mut().zip(&scratch.numbers).for_each(|(out, &x)| *out = x.into());
            }
            first += scan.width();
        }
    }

    fn write(&self, writer: &mut Writer, _: &SaveOptions) {
        writer.entry("params", &self.params);
        writer.entry("scans", &self.scans.len());
        writer.scope("signal", |writer| self.scaler.write(writer));
        for (index, scan) in self.scans.iter().enumerate() {
            writer.scope(&format!("scan{index}"), |writer| scan.write(writer));
        }
    }
}

impl std::fmt::Debug for Scanner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scanner").field("params", &self.params).finish_non_exhaustive()
    }
}
