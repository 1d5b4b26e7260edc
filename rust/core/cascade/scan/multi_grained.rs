//! Multi-grained scanning: forests, shared by all positions, turn each window into class vectors.
//!
//! Zhou and Feng, "Deep Forest" (2017), <https://arxiv.org/abs/1702.08835>. Every window takes its
//! row's label. Folds are assigned by row, so a training row is described by forests that saw none
//! of its windows. Windows are read in place from the binned signals.

use std::sync::Arc;

use rand::RngExt;

use super::geometry::{Geometry, Shape};
use super::signals::Signals;
use crate::cascade::targets::Targets;
use crate::data::training_rows;
use crate::error::require;
use crate::file::{Reader, Writer, check};
use crate::forest::{ForestKind, TreeParams};
use crate::params::params;
use crate::random::{keyed, stream};
use crate::tree::{BinMapper, BinnedMatrix, TreeEnsemble, WalkScratch};
use crate::{Control, Error, Result, parallel};

const KINDS: [ForestKind; 2] = [ForestKind::Random, ForestKind::CompletelyRandom];
/// The default stride is the least that leaves a row this many windows at most.
const MAX_WINDOWS_PER_ROW: usize = 256;

params! {
    /// The supervised window transform: a random and a completely random forest for each size.
    pub struct MultiGrainedScannerParams {
        /// `[length]`, `[height, width]` or `[height, width, channels]`. Empty: one sequence.
        shape: Vec<usize> = Vec::new(),
        /// Values at each position, side by side in the row.
        channels: usize = 1,
        /// The windows' sizes, each for both axes or for each. Empty: a sixteenth, an eighth and
        /// a quarter of the row.
        windows: Vec<Vec<usize>> = Vec::new(),
        /// The step between windows. `None`: the least that leaves a row 256 windows at most.
        stride: Option<usize> = None,
        /// Regions along each axis, within which class vectors are averaged. With as many regions
        /// as positions, nothing is pooled. Empty: 8 for a sequence, and 5 by 5 for an image.
        pooling: Vec<usize> = Vec::new(),
        /// The forests of one size learn from about this many windows, drawn from all positions.
        max_windows: usize = 100_000,
        /// Trees in each forest of each fold.
        n_estimators: usize = 30,
        /// The depth limit of the trees.
        max_depth: Option<usize> = None,
        /// The fewest windows in a leaf.
        min_samples_leaf: usize = 10,
        /// Folds for the class vectors of training rows.
        cv: usize = 3,
    }
}

impl MultiGrainedScannerParams {
    /// These parameters, with the first of the default windows alone.
    pub(crate) fn smallest_window(self) -> Result<Self> {
        let (window, _) = Shape::sixteenth(&self.shape)?;
        Ok(self.windows(vec![window]))
    }

    pub(super) fn geometries(&self, columns: usize) -> Result<Vec<Geometry>> {
        for (name, value) in [
            ("stride", self.stride.unwrap_or(1)),
            ("max_windows", self.max_windows),
            ("n_estimators", self.n_estimators),
            ("max_depth", self.max_depth.unwrap_or(1)),
            ("min_samples_leaf", self.min_samples_leaf),
        ] {
            require(value >= 1, name, value, "at least 1")?;
        }
        require(self.cv >= 2, "cv", self.cv, "at least 2")?;
        let shape = Shape::new(&self.shape, self.channels, columns)?;
        let given = self.windows.iter().map(|window| shape.window("windows", window));
        let mut windows: Vec<_> = given.collect::<Result<_>>()?;
        if windows.is_empty() {
            windows.extend([16.0, 8.0, 4.0].map(|parts| shape.fraction(parts)));
            windows.dedup();
        }
        let regions = match self.pooling[..] {
            [] if shape.is_sequence() => [8, 8],
            [] => [5, 5],
            _ => shape.per_axis("pooling", &self.pooling)?,
        };
        let geometry = |window: [usize; 2]| {
            let within_limit = |&stride: &usize| {
                shape.positions(window, stride).iter().product::<usize>() <= MAX_WINDOWS_PER_ROW
            };
            let stride = self.stride.or_else(|| (1..).find(within_limit)).unwrap_or(1);
            Geometry::new(shape, window, stride, regions)
        };
        Ok(windows.into_iter().map(geometry).collect())
    }

    /// Fits the forests of one window size on the rows of `folds`.
    pub(super) fn fit(
        &self,
        geometry: Geometry,
        signals: &Signals,
        (targets, folds): (&Targets, &[Vec<u32>]),
        seed: u64,
        control: &Control,
    ) -> Result<MultiGrainedScan> {
        let (len, channels) = (signals.columns(), signals.channels());
        let mut rows = folds.concat();
        rows.sort_unstable();
        if rows.len() * len > u32::MAX as usize {
            return Err(Error::data(
                "multi-grained scanning takes 2^32 values at most; use fewer rows",
            ));
        }
        let bins = BinMapper::from_samples(channels, |channel| {
            let mut rng = stream(seed, 0, channel as u64);
            let mut draw = || {
                let row = signals.row(rows[rng.random_range(0..rows.len())] as usize);
                f64::from(row[rng.random_range(0..len / channels) * channels + channel])
            };
            (0..(rows.len() * len).min(1 << 16)).map(|_| draw()).collect()
        });
        let mut cells = vec![0; rows.len() * len];
        parallel::try_for_each(cells.chunks_mut(len).zip(&rows), |(cells, &row)| {
            encode(&bins, signals.row(row as usize), cells);
            if row % 256 == 0 { control.check() } else { Ok(()) }
        })?;
        let cells = Arc::new(cells);

        // Training windows come from every position, whatever the stride.
        let positions = geometry.with_stride(1);
        let positions = positions.layout().starts;
        let per_row = self.max_windows.div_ceil(rows.len()).min(positions.len());
        let offsets: Vec<u32> = geometry.offsets().map(|offset| offset as u32).collect();
        let offset_channels: Vec<u32> =
            offsets.iter().map(|offset| offset % channels as u32).collect();
        let mut forests = Vec::new();
        for f in 0..folds.len() {
            let (mut starts, mut source_rows) = (Vec::new(), Vec::new());
            let (train_rows, mut rng) = (training_rows(folds, f), stream(seed, 1, f as u64));
            let share = (self.max_windows as f64 / (per_row * rows.len()) as f64).min(1.0);
            for (i, &row) in train_rows.iter().enumerate() {
                let first = (rows.partition_point(|&other| other < row) * len) as u32;
                let count = |i: usize| (share * (i * per_row) as f64).ceil() as usize;
                for at in rand::seq::index::sample(
                    &mut rng,
                    positions.len(),
                    (count(i + 1) - count(i)).min(per_row),
                ) {
                    starts.push(first + positions[at]);
                    source_rows.push(row);
                }
            }
            let binned = BinnedMatrix::windows(
                &bins,
                &offset_channels,
                cells.clone(),
                starts,
                offsets.clone(),
            );
            let targets = targets.select(&source_rows);
            let all = targets.all_rows();
            for kind in KINDS {
                let tree_params = TreeParams {
                    bootstrap: kind == ForestKind::Random,
                    max_depth: self.max_depth.unwrap_or(usize::MAX),
                    min_samples_leaf: self.min_samples_leaf,
                    ..TreeParams::new(
                        kind,
                        offsets.len().isqrt(),
                        keyed(seed, forests.len() as u64),
                    )
                };
                let training = targets.training(&binned, &all);
                let mut trees = training.grow(&tree_params, 0..self.n_estimators, control)?.trees;
                trees.remap(|feature| offsets[feature as usize]);
                forests.push(trees);
            }
        }
        Ok(MultiGrainedScan::new(geometry, bins, forests))
    }
}

fn encode(bins: &BinMapper, signal: &[f32], cells: &mut [u8]) {
    for ((cell, &x), channel) in cells.iter_mut().zip(signal).zip((0..bins.width()).cycle()) {
        *cell = bins.code(channel, x.into());
    }
}

#[derive(Default)]
pub(super) struct Scratch {
    cells: Vec<u8>,
    vectors: Vec<f64>,
    walk: WalkScratch,
}

/// The forests of one window size.
#[derive(Clone)]
pub(crate) struct MultiGrainedScan {
    pub(super) geometry: Geometry,
    /// The bins of each channel.
    bins: BinMapper,
    /// One forest of each kind for each fold. A split's feature is an offset from a window's start.
    forests: Vec<TreeEnsemble>,
    region_sizes: Vec<usize>,
}

impl MultiGrainedScan {
    fn new(geometry: Geometry, bins: BinMapper, forests: Vec<TreeEnsemble>) -> Self {
        Self { region_sizes: geometry.region_sizes(), geometry, bins, forests }
    }

    pub(super) fn per_region(&self) -> usize {
        KINDS.len() * self.forests[0].outputs()
    }

    /// The mean vectors of each region, from the forests of one `fold` or else of all.
    pub(super) fn transform(
        &self,
        signal: &[f32],
        fold: Option<usize>,
        scratch: &mut Scratch,
        out: &mut [f32],
    ) {
        let Scratch { cells, vectors, walk } = scratch;
        let (layout, outputs) = (self.geometry.layout(), self.forests[0].outputs());
        cells.resize(self.geometry.signal_len(), 0);
        encode(&self.bins, signal, cells);
        vectors.resize(layout.starts.len() * outputs, 0.0);
        out.fill(0.0);
        let forests =
            fold.map_or(&self.forests[..], |f| &self.forests[f * KINDS.len()..][..KINDS.len()]);
        for (index, trees) in forests.iter().enumerate() {
            trees.predict(cells, layout.starts, walk, vectors);
            for (vector, &region) in vectors.chunks_exact(outputs).zip(layout.groups) {
                let first = (region as usize * KINDS.len() + index % KINDS.len()) * outputs;
                out[first..].iter_mut().zip(vector).for_each(|(sum, &p)| *sum += p as f32);
            }
        }
        for (sums, size) in out.chunks_exact_mut(self.per_region()).zip(&self.region_sizes) {
            sums.iter_mut().for_each(|sum| *sum /= (size * forests.len() / KINDS.len()) as f32);
        }
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        self.geometry.write(writer);
        writer.scope("bins", |writer| self.bins.write(writer));
        writer.entry("channels", &self.bins.width());
        writer.entry("forests", &self.forests.len());
        for (index, trees) in self.forests.iter().enumerate() {
            writer.scope(&format!("forest{index}"), |writer| trees.write(writer));
        }
    }

    pub(super) fn read(reader: &Reader, columns: usize, outputs: usize) -> Result<Self> {
        let geometry = Geometry::read(reader, columns)?;
        let (channels, count): (usize, usize) =
            (reader.entry("channels")?, reader.entry("forests")?);
        let bins = BinMapper::read_numbers(&reader.scope("bins"), channels.min(columns))?;
        check(
            bins.width() > 0 && count > 0 && count.is_multiple_of(KINDS.len()),
            "a scanner's forests",
        )?;
        let window_span = geometry.offsets().last().map_or(0, |last| last + 1);
        let forest = |index| {
            TreeEnsemble::read(&reader.scope(&format!("forest{index}")), window_span, outputs)
        };
        Ok(Self::new(geometry, bins, (0..count).map(forest).collect::<Result<_>>()?))
    }
}
