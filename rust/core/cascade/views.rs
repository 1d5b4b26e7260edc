//! The blocks of binned features that levels read: the table's own columns, or scans.
//!
//! All that a cascade's trees read lies in one row of codes: the linear vector, the class vectors
//! of the level before, and then each view. A feature's *position* is its index in that row.

use std::ops::Range;

use super::binning::bin_rows;
use super::params::{DeepForestParams, ScanSchedule};
use super::scan::{self, Scaler, Scan, Signals};
use super::targets::Lesson;
use crate::data::{Dataset, Encoder};
use crate::file::{Reader, Writer};
use crate::random::keyed;
use crate::tree::{Binned, Bins};
use crate::{Control, Result};

/// Levels whose fresh scans a level reads, its own included.
const FRESH_LEVELS: usize = 3;

#[derive(Clone)]
pub(super) struct View {
    /// `None` for the table's own columns.
    pub(super) scan: Option<Scan>,
    pub(super) bins: Bins,
}

impl View {
    /// Adds each feature's importance to the fields or slots of the encoder that it came from.
    pub(super) fn credit(&self, importances: &[f64], encoder: &Encoder, out: &mut [f64]) {
        let Some(scan) = &self.scan else {
            importances.iter().enumerate().for_each(|(j, share)| out[self.bins.source(j)] += share);
            return;
        };
        let mut places = vec![0.0; encoder.input_width()];
        scan.spread(importances, &mut places);
        out.iter_mut()
            .enumerate()
            .for_each(|(index, out)| *out += places[scan::place(encoder, index)]);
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
            return Ok(Self { scan: None, bins: Bins::read(&reader.scope("bins"), encoder)? });
        };
        let scan = Scan::read(&reader.scope("scan"), scaler.len(), encoder.outputs())?;
        Ok(Self {
            bins: Bins::read_numbers(&reader.scope("bins"), scan.width())?,
            scan: Some(scan),
        })
    }
}

/// The views of the training rows.
pub(super) struct Views<'a> {
    params: &'a DeepForestParams,
    lesson: &'a Lesson,
    pub(super) scaler: Option<Scaler>,
    /// Held only while scanners may still be fitted.
    signals: Option<Signals>,
    pub(super) views: Vec<View>,
    codes: Vec<Binned>,
    /// The views that one fit of the scanners gives.
    each_round: usize,
}

impl<'a> Views<'a> {
    pub(super) fn new(
        params: &'a DeepForestParams,
        data: &Dataset,
        lesson: &'a Lesson,
        control: &Control,
    ) -> Result<Self> {
        let mut all = Self {
            params,
            lesson,
            scaler: None,
            signals: None,
            views: vec![],
            codes: vec![],
            each_round: 1,
        };
        if params.scanner.is_empty() {
            let (bins, binned) = Bins::fit(data, params.random_state, control)?;
            (all.views, all.codes) = (vec![View { scan: None, bins }], vec![binned]);
            return Ok(all);
        }
        (all.scaler, all.signals) =
            Some(scan::read_signals(&params.scanner, data, control)?).unzip();
        all.scan(&lesson.all_rows(), control)?;
        all.each_round = all.views.len();
        all.signals.take_if(|_| params.scan_schedule != ScanSchedule::Fresh);
        Ok(all)
    }

    fn scan(&mut self, rows: &[u32], control: &Control) -> Result<()> {
        let Some(signals) = &self.signals else { return Ok(()) };
        for scanner in &self.params.scanner {
            let seed = keyed(!self.params.random_state, self.views.len() as u64);
            for trained in scanner.train(signals, (self.lesson, rows), seed, control)? {
                let make = |row, scratch: &mut _, out: &mut _| {
                    trained.held_out(signals, row, scratch, out)
                };
                let (bins, binned) =
                    bin_rows(self.lesson.rows(), rows, trained.scan.width(), make, control)?;
                self.views.push(View { scan: Some(trained.scan), bins });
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
        let each = self.each_round;
        if self.signals.is_none() {
            let cycles = self.params.scan_schedule == ScanSchedule::Cycle;
            return Ok(if cycles { level % each..level % each + 1 } else { 0..each });
        }
        // What an earlier cascade scanned for later levels holds its own rows, not these.
        self.views.truncate(level.max(1) * each);
        self.codes.truncate(self.views.len());
        if level > 0 {
            self.scan(rows, control)?;
        }
        Ok((level + 1).saturating_sub(FRESH_LEVELS) * each..self.views.len())
    }

    /// Some views side by side.
    pub(super) fn joined(&self, views: Range<usize>) -> Binned {
        self.codes[views.start + 1..views.end]
            .iter()
            .fold(self.codes[views.start].clone(), |all, next| all.join(next))
    }

    /// The positions of the class vectors. Those before them are the linear vector's.
    pub(super) fn vector_positions(&self) -> Range<usize> {
        let first = self.lesson.outputs();
        first..first + self.params.level().len() * self.lesson.outputs()
    }

    /// The position of a view's first feature.
    pub(super) fn start(&self, view: usize) -> usize {
        self.vector_positions().end
            + self.views[..view].iter().map(|view| view.bins.width()).sum::<usize>()
    }
}
