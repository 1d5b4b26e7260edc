//! The completely-random-forest transform: a window is described by its distances to centres.
//!
//! The centres are the mean windows of the leaves of shallow, completely random trees. No label is
//! used. The idea is from Pang, Ting, Zhao and Zhou, "Improving Deep Forest by Screening" (2022);
//! the formulas are this project's reading of it.

use rand::RngExt;

use super::geometry::{Geometry, Shape};
use super::kernels::{PackedCentres, Scratch, pool_distances};
use super::signals::Signals;
use crate::error::require;
use crate::file::{Reader, Writer, check};
use crate::limits::check_memory;
use crate::params::params;
use crate::random::{Rng, stream};
use crate::{Control, Result};

/// Added to a window's variance before it is normalised. Signals have variance one.
const EPS: f32 = 0.01;
const WINDOWS_PER_TREE: usize = 1024;
const DEPTH: usize = 6;
/// A leaf gives a centre if it holds between 1/400 and 1/4 of the tree's windows.
const LEAF_SIZES: std::ops::RangeInclusive<usize> =
    WINDOWS_PER_TREE.div_ceil(400)..=WINDOWS_PER_TREE / 4;
/// The search ends after this many trees have given no centre, as on constant input.
const MAX_EMPTY_TREES: usize = 1000;

params! {
    /// The unsupervised window transform, by the leaves of a completely random forest.
    pub struct CrfScannerParams {
        /// `[length]`, `[height, width]` or `[height, width, channels]`. Empty: one sequence.
        shape: Vec<usize> = Vec::new(),
        /// Values at each position, side by side in the row.
        channels: usize = 1,
        /// The window's size, for both axes or for each. Empty: 12 for a sequence, and a quarter
        /// of each side for an image; in the paper's form, a sixteenth of the row.
        window: Vec<usize> = Vec::new(),
        /// The step between windows.
        stride: usize = 1,
        /// Regions along each axis, within which windows are summed. Empty: 3, or 2 for an
        /// image in the paper's form.
        pooling: Vec<usize> = Vec::new(),
        /// Features for each region. `None`: 256, or 128 in the paper's form.
        n_centers: Option<usize> = None,
        /// Sum raw distances, as the paper does. Otherwise each window is normalised, a centre
        /// counts by how much nearer it is than the mean centre, and a feature is the sum's root.
        paper_form: bool = false,
    }
}

impl CrfScannerParams {
    /// The window, the regions and the centres of the paper's form, with the default's normalised
    /// windows and code. Of the readings of the paper that were tried, only this reaches its scores.
    pub(crate) fn of_paper(shape: &[usize]) -> Result<Self> {
        let (window, is_sequence) = Shape::sixteenth(shape)?;
        let params = Self::default().shape(shape.to_vec()).window(window).n_centers(Some(128));
        Ok(params.pooling(vec![if is_sequence { 3 } else { 2 }]))
    }

    pub(super) fn geometry(&self, columns: usize) -> Result<Geometry> {
        let shape = Shape::new(&self.shape, self.channels, columns)?;
        require(self.stride >= 1, "stride", self.stride, "at least 1")?;
        require(self.n_centers != Some(0), "n_centers", 0, "at least 1")?;
        let window = match self.window[..] {
            [] if shape.is_sequence() && !self.paper_form => {
                shape.sides.map(|side| side.div_ceil(2).clamp(2, 12).min(side))
            }
            [] => shape.fraction(16.0),
            _ => shape.window("window", &self.window)?,
        };
        let regions = match self.pooling[..] {
            [] if self.paper_form && !shape.is_sequence() => [2, 2],
            [] => [3, 3],
            _ => shape.per_axis("pooling", &self.pooling)?,
        };
        Ok(Geometry::new(shape, window, self.stride, regions))
    }

    pub(super) fn fit(&self, signals: &Signals, seed: u64, control: &Control) -> Result<Crf> {
        let geometry = self.geometry(signals.columns())?;
        let wanted = self.n_centers.unwrap_or(if self.paper_form { 128 } else { 256 });
        let (len, count) = (geometry.window_len(), wanted as f64);
        let floats = (2.0 * count + WINDOWS_PER_TREE as f64) * len as f64;
        check_memory("the centres", 4.0 * (floats + count * (geometry.regions() + 24) as f64))?;

        let (mut centres, mut windows) = (Vec::new(), Vec::new());
        let (mut tree, mut empty_trees) = (0, 0);
        while centres.len() < wanted * len && empty_trees < MAX_EMPTY_TREES {
            control.check()?;
            let mut rng = stream(seed, 0, tree);
            let starts = geometry.layout().starts;
            windows.clear();
            for _ in 0..WINDOWS_PER_TREE {
                let row = signals.row(rng.random_range(0..signals.rows()));
                let start = starts[rng.random_range(0..starts.len())];
                geometry.gather(&row[start as usize..], &mut windows);
            }
            if !self.paper_form {
                windows.chunks_exact_mut(len).for_each(normalise);
            }
            let before = centres.len();
            grow_tree(windows.chunks_exact(len).collect(), DEPTH, &mut rng, &mut centres);
            empty_trees += usize::from(centres.len() == before);
            tree += 1;
        }
        // With too few distinct windows for any leaf to qualify, sampled ones stand in.
        centres.extend(windows.iter().cycle().take(wanted * len));
        centres.truncate(wanted * len);
        Ok(Crf::new(geometry, centres, (!self.paper_form).then_some(EPS)))
    }
}

fn normalise(window: &mut [f32]) {
    let mean = window.iter().sum::<f32>() / window.len() as f32;
    let variance = window.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / window.len() as f32;
    let scale = (variance + EPS).sqrt().recip();
    window.iter_mut().for_each(|x| *x = (*x - mean) * scale);
}

/// Grows a completely random tree, and appends the mean of each leaf whose size is in
/// [`LEAF_SIZES`].
fn grow_tree(windows: Vec<&[f32]>, depth: usize, rng: &mut Rng, centres: &mut Vec<f32>) {
    let len = windows[0].len();
    let mut untried: Vec<usize> = if depth > 0 { (0..len).collect() } else { Vec::new() };
    while !untried.is_empty() {
        let at = untried.swap_remove(rng.random_range(0..untried.len()));
        let range = |(low, high): (f32, f32), w: &&[f32]| (low.min(w[at]), high.max(w[at]));
        let (low, high) = windows.iter().fold((f32::INFINITY, f32::NEG_INFINITY), range);
        if low < high {
            let threshold = (low + (high - low) * rng.random::<f32>()).clamp(low, high.next_down());
            let (left, right) = windows.into_iter().partition(|window| window[at] <= threshold);
            grow_tree(left, depth - 1, rng, centres);
            return grow_tree(right, depth - 1, rng, centres);
        }
    }
    if LEAF_SIZES.contains(&windows.len()) {
        let mean = |t: usize| windows.iter().map(|w| w[t]).sum::<f32>() / windows.len() as f32;
        centres.extend((0..len).map(mean));
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Crf {
    pub(super) geometry: Geometry,
    centres: Vec<f32>,
    packed: PackedCentres,
    /// `None` in the paper's form.
    eps: Option<f32>,
}

impl Crf {
    fn new(geometry: Geometry, centres: Vec<f32>, eps: Option<f32>) -> Self {
        Self { packed: PackedCentres::new(&centres, geometry.window_len()), geometry, centres, eps }
    }

    pub(super) fn per_region(&self) -> usize {
        self.centres.len() / self.geometry.window_len()
    }

    pub(super) fn transform(&self, signal: &[f32], scratch: &mut Scratch, out: &mut [f32]) {
        pool_distances(signal, self.geometry.layout(), &self.packed, self.eps, scratch, out);
        if self.eps.is_some() {
            // The square root stabilises the variance of these count-like sums, for the linear
            // vector.
            out.iter_mut().for_each(|sum| *sum = sum.sqrt());
        }
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        self.geometry.write(writer);
        writer.array("centres", &self.centres);
        writer.array("eps", self.eps.as_slice());
    }

    pub(super) fn read(reader: &Reader, columns: usize) -> Result<Self> {
        let geometry = Geometry::read(reader, columns)?;
        let (centres, eps) = (reader.array::<f32>("centres")?, reader.array::<f32>("eps")?);
        let complete = !centres.is_empty() && centres.len() % geometry.window_len() == 0;
        let finite = centres.iter().all(|x| x.is_finite()) && eps.iter().all(|&eps| eps > 0.0);
        check(complete && finite && eps.len() <= 1, "a scanner's centres")?;
        Ok(Self::new(geometry, centres, eps.first().copied()))
    }
}
