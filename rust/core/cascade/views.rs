//! The features that levels read. A *view* is a block of binned features: the table's own columns,
//! or the output of one scan.
//!
//! All that a cascade's trees read lies in one row of codes: the linear vector, the class vectors
//! of the level before, and then each view. A feature's *position* is its index in that row.

use std::ops::Range;

use super::binning::bin_rows;
use super::lineup::Lineup;
use super::params::{DeepForestParams, ScanSchedule};
use super::scan::{self, Scaler, Scan, Signals};
use super::screen::MAX_WHITENED;
use super::targets::Targets;
use crate::data::{Dataset, Encoder};
use crate::file::{Reader, Writer};
use crate::random::keyed;
use crate::tree::{BinMapper, BinnedMatrix};
use crate::{Control, Result};

/// With `ScanSchedule::Fresh`, a level reads the scans of this many levels, its own included.
const FRESH_LEVELS: usize = 3;

#[derive(Clone)]
pub(super) struct View {
    /// `None` for the table's own columns.
    pub(super) scan: Option<Scan>,
    pub(super) bins: BinMapper,
}

impl View {
    /// Adds each feature's importance to the fields or slots of the encoder that it came from.
    pub(super) fn add_importances(&self, importances: &[f64], encoder: &Encoder, out: &mut [f64]) {
        let Some(scan) = &self.scan else {
            importances.iter().enumerate().for_each(|(j, share)| out[self.bins.source(j)] += share);
            return;
        };
        let mut positions = vec![0.0; encoder.input_width()];
        scan.distribute(importances, &mut positions);
        out[..encoder.primary_width()]
            .iter_mut()
            .enumerate()
            .for_each(|(index, out)| *out += positions[scan::position(encoder, index)]);
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.scope("bins", |writer| self.bins.write(writer));
        if let Some(scan) = &self.scan {
            writer.scope("scan", |writer| scan.write(writer));
        }
    }

    pub(super) fn read(
        reader: &Reader,
        encoder: &Encoder,
        scaler: Option<&Scaler>,
    ) -> Result<Self> {
        let Some(scaler) = scaler else {
            return Ok(Self { scan: None, bins: BinMapper::read(&reader.scope("bins"), encoder)? });
        };
        let scan = Scan::read(&reader.scope("scan"), scaler.len(), encoder.outputs())?;
        Ok(Self {
            bins: BinMapper::read_numbers(&reader.scope("bins"), scan.width())?,
            scan: Some(scan),
        })
    }
}

/// The views of the training rows.
pub(super) struct Views<'a> {
    params: &'a DeepForestParams,
    targets: &'a Targets,
    pub(super) scaler: Option<Scaler>,
    /// Held only while scanners may still be fitted.
    signals: Option<Signals>,
    pub(super) views: Vec<View>,
    codes: Vec<BinnedMatrix>,
    /// The number of views that one fit of the scanners gives.
    views_per_fit: usize,
}

impl<'a> Views<'a> {
    pub(super) fn new(
        params: &'a DeepForestParams,
        data: &Dataset,
        targets: &'a Targets,
        control: &Control,
    ) -> Result<Self> {
        let mut all = Self {
            params,
            targets,
            scaler: None,
            signals: None,
            views: vec![],
            codes: vec![],
            views_per_fit: 1,
        };
        if params.scanner.is_empty() {
            let (bins, binned) = BinMapper::fit(data, params.random_state, control)?;
            (all.views, all.codes) = (vec![View { scan: None, bins }], vec![binned]);
            return Ok(all);
        }
        (all.scaler, all.signals) =
            Some(scan::read_signals(&params.scanner, data, control)?).unzip();
        all.scan(&targets.all_rows(), control)?;
        all.views_per_fit = all.views.len();
        all.signals.take_if(|_| params.scan_schedule != ScanSchedule::Fresh);
        Ok(all)
    }

    fn scan(&mut self, rows: &[u32], control: &Control) -> Result<()> {
        let Some(signals) = &self.signals else { return Ok(()) };
        for scanner in &self.params.scanner {
            let seed = keyed(!self.params.random_state, self.views.len() as u64);
            for fitted_scan in scanner.train(signals, (self.targets, rows), seed, control)? {
                let compute = |row, scratch: &mut _, out: &mut _| {
                    fitted_scan.held_out(signals, row, scratch, out)
                };
                let (bins, binned) = bin_rows(
                    self.targets.rows(),
                    rows,
                    fitted_scan.scan.width(),
                    compute,
                    control,
                )?;
                self.views.push(View { scan: Some(fitted_scan.scan), bins });
                self.codes.push(binned);
            }
        }
        Ok(())
    }

    /// The views that `level` reads, which `rows` have reached.
    pub(super) fn for_level(
        &mut self,
        level: usize,
        rows: &[u32],
        control: &Control,
    ) -> Result<Range<usize>> {
        let per_fit = self.views_per_fit;
        if self.signals.is_none() {
            let cycles = self.params.scan_schedule == ScanSchedule::Cycle;
            return Ok(if cycles { level % per_fit..level % per_fit + 1 } else { 0..per_fit });
        }
        // Drop the scans that the depth search made for later levels: they cover other rows.
        self.views.truncate(level.max(1) * per_fit);
        self.codes.truncate(self.views.len());
        if level > 0 {
            self.scan(rows, control)?;
        }
        Ok((level + 1).saturating_sub(FRESH_LEVELS) * per_fit..self.views.len())
    }

    /// The concatenated features of some views.
    pub(super) fn joined(&self, views: Range<usize>) -> BinnedMatrix {
        self.codes[views.start + 1..views.end]
            .iter()
            .fold(self.codes[views.start].clone(), |all, next| all.join(next))
    }

    /// The number of features of some views.
    pub(super) fn width(&self, views: Range<usize>) -> usize {
        self.views[views].iter().map(|view| view.bins.width()).sum()
    }

    /// The positions of the class vectors. Those before them are the linear vector's. Both have room
    /// for the most that a level may need, and the fitted model drops the rest.
    pub(super) fn vector_positions(&self) -> Range<usize> {
        let first = self.targets.outputs().max(MAX_WHITENED);
        first..first + Lineup::most_learners(self.params) * self.targets.outputs()
    }

    /// The position of a view's first feature.
    pub(super) fn start(&self, view: usize) -> usize {
        self.vector_positions().end + self.width(0..view)
    }
}
