//! Window scanners, which turn a sequence or an image into features.
//!
//! A fitted scanner is one [`Scan`] for each window size. A scan's features come region by region.

mod crf;
mod geometry;
mod kernels;
mod multi_grained;
mod signals;
mod standalone;

use serde::{Deserialize, Serialize};

pub use crf::CrfScannerParams;
pub use multi_grained::MultiGrainedScannerParams;
pub(super) use signals::{Scaler, Signals, position};
pub use standalone::Scanner;

use super::targets::Targets;
use crate::data::Dataset;
use crate::error::require;
use crate::file::{Reader, Writer};
use crate::random::keyed;
use crate::{Control, Error, Result};
use crf::Crf;
use geometry::{Geometry, Shape};
use multi_grained::MultiGrainedScan;

/// One of the window scanners.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ScannerParams {
    /// Distances to the leaves of a completely random forest.
    Crf(CrfScannerParams),
    /// Class vectors of forests.
    MultiGrained(MultiGrainedScannerParams),
}

impl From<CrfScannerParams> for ScannerParams {
    fn from(params: CrfScannerParams) -> Self {
        Self::Crf(params)
    }
}

impl From<MultiGrainedScannerParams> for ScannerParams {
    fn from(params: MultiGrainedScannerParams) -> Self {
        Self::MultiGrained(params)
    }
}

impl ScannerParams {
    /// Checks the parameters, and returns the number of channels.
    fn check(&self, columns: usize) -> Result<usize> {
        let (shape, channels) = match self {
            Self::Crf(params) => params.geometry(columns).map(|_| (&params.shape, params.channels)),
            Self::MultiGrained(params) => {
                params.geometries(columns).map(|_| (&params.shape, params.channels))
            }
        }?;
        Ok(Shape::new(shape, channels, columns)?.channels)
    }

    /// Fits a scan of each window size on `rows`.
    pub(super) fn train(
        &self,
        signals: &Signals,
        (targets, rows): (&Targets, &[u32]),
        seed: u64,
        control: &Control,
    ) -> Result<Vec<FittedScan>> {
        let params = match self {
            Self::Crf(params) => {
                let scan = Scan::Crf(params.fit(signals, seed, control)?);
                return Ok(vec![FittedScan { scan, folds: Vec::new() }]);
            }
            Self::MultiGrained(params) => params,
        };
        let folds = targets.folds(rows, params.cv, seed);
        let mut fold_of = vec![0; targets.rows()];
        for (f, rows) in folds.iter().enumerate() {
            rows.iter().for_each(|&row| fold_of[row as usize] = f as u32);
        }
        let multi_grained = |(size, geometry): (u64, Geometry)| {
            let multi_grained =
                params.fit(geometry, signals, (targets, &folds), keyed(seed, size), control)?;
            Ok(FittedScan { scan: Scan::MultiGrainedScan(multi_grained), folds: fold_of.clone() })
        };
        (0..).zip(params.geometries(signals.columns())?).map(multi_grained).collect()
    }
}

/// Checks the scanners (one or more) against the data, and reads its rows as signals.
pub(super) fn read_signals(
    scanners: &[ScannerParams],
    data: &Dataset,
    control: &Control,
) -> Result<(Scaler, Signals)> {
    let columns = signals::signal_len(data.encoder())?;
    let channels: Vec<usize> =
        scanners.iter().map(|scanner| scanner.check(columns)).collect::<Result<_>>()?;
    let agreed = channels.iter().all(|&count| count == channels[0]);
    require(agreed, "channels", format!("{channels:?}"), "the same for every scanner")?;
    Signals::fit(data, channels[0], control)
}

/// A scan, and the fold of each of its training rows if it learned from their labels.
pub(super) struct FittedScan {
    pub(super) scan: Scan,
    folds: Vec<u32>,
}

impl FittedScan {
    /// The out-of-fold features of a training row, which don't depend on its label.
    pub(super) fn held_out(
        &self,
        signals: &Signals,
        row: usize,
        scratch: &mut Scratch,
        out: &mut [f32],
    ) {
        let fold = self.folds.get(row).map(|&fold| fold as usize);
        self.scan.apply(signals.row(row), fold, scratch, out);
    }
}

#[derive(Default)]
pub(super) struct Scratch {
    crf: kernels::Scratch,
    multi_grained: multi_grained::Scratch,
}

#[derive(Clone)]
pub(super) enum Scan {
    Crf(Crf),
    MultiGrainedScan(MultiGrainedScan),
}

impl Scan {
    /// The windows, and the number of features for each of their regions.
    fn parts(&self) -> (&Geometry, usize) {
        match self {
            Self::Crf(crf) => (&crf.geometry, crf.per_region()),
            Self::MultiGrainedScan(multi_grained) => {
                (&multi_grained.geometry, multi_grained.per_region())
            }
        }
    }

    pub(super) fn width(&self) -> usize {
        self.parts().0.regions() * self.parts().1
    }

    /// The features of a new row.
    pub(super) fn transform(&self, signal: &[f32], scratch: &mut Scratch, out: &mut [f32]) {
        self.apply(signal, None, scratch, out);
    }

    fn apply(&self, signal: &[f32], fold: Option<usize>, scratch: &mut Scratch, out: &mut [f32]) {
        match self {
            Self::Crf(crf) => crf.transform(signal, &mut scratch.crf, out),
            Self::MultiGrainedScan(multi_grained) => {
                multi_grained.transform(signal, fold, &mut scratch.multi_grained, out)
            }
        }
    }

    /// Attributes the importance of each feature to the values of the signal that it was made from.
    pub(super) fn distribute(&self, importances: &[f64], out: &mut [f64]) {
        let (geometry, per_region) = self.parts();
        let by_region: Vec<f64> =
            importances.chunks(per_region).map(|part| part.iter().sum()).collect();
        geometry.distribute(&by_region, out);
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        let kind = match self {
            Self::Crf(crf) => (crf.write(writer), "crf").1,
            Self::MultiGrainedScan(multi_grained) => {
                (multi_grained.write(writer), "multi_grained").1
            }
        };
        writer.entry("kind", &kind);
    }

    pub(super) fn read(reader: &Reader, columns: usize, outputs: usize) -> Result<Self> {
        match reader.entry::<String>("kind")?.as_str() {
            "crf" => Crf::read(reader, columns).map(Self::Crf),
            "multi_grained" => {
                MultiGrainedScan::read(reader, columns, outputs).map(Self::MultiGrainedScan)
            }
            kind => Err(Error::model_file(format!(
                "it has a scanner of the unknown kind {kind:?}; upgrade factorwood"
            ))),
        }
    }
}
