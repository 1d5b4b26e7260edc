//! A node's target statistics, quantised to integers, and the impurity criteria on them.
//!
//! The split search sums 32-bit integers, which is exact in any order, so that one child's sums
//! follow from the other's by subtraction. Bootstrap counts are integers already. Other weights,
//! and deviations from the node's mean, are scaled afresh at each node to add up to 2^30. Leaves
//! use the unrounded values.

use super::TargetsRef;
use super::bootstrap::{count, label};
use super::kernels::{label_bits, pair_cells};
use crate::tree::NodeRows;
use crate::tree::kernels::PADDING;

const FULL_SCALE: f64 = (1 << 30) as f64;

/// The layout of the sums that describe a set of rows. A *target sum* is the weighted sum of the
/// deviations from the node's mean.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum SumLayout {
    /// The weight, and either one target sum or the weight of the second of two classes.
    #[default]
    Pair,
    /// The weight of each class that the node has.
    Classes,
    /// The weight, then a target sum for each output.
    Vector,
}

#[derive(Default)]
pub(super) struct NodeStats {
    pub(super) layout: SumLayout,
    pub(super) rows: usize,
    /// For each row, its weight, and in the high half its second sum (`Pair`) or class (`Classes`).
    /// Cells beyond `rows` are stale.
    pub(super) cells: Vec<i64>,
    /// For each row, its sums (`Vector`).
    pub(super) vectors: Vec<i32>,
    /// The node's sums. All but a pair are padded to a multiple of eight.
    pub(super) totals: Vec<i32>,
    /// `totals / weight`.
    pub(super) means: Vec<f32>,
    pub(super) weight: i32,
    /// The sample weight that one integer unit stands for.
    pub(super) unit: f64,
    /// The factor from a gain to the decrease of weight times impurity.
    pub(super) gain_scale: f64,
    /// In regression, the node's variance in the units of a gain.
    variance: f32,
    /// Whether gains are of entropy.
    pub(super) entropy: bool,
    present: Vec<u16>,
    lanes: Vec<u16>,
    targets: Vec<f64>,
}

impl NodeStats {
    pub(super) fn new(rows: usize, entropy: bool) -> Self {
        Self { cells: vec![0; rows + PADDING], entropy, ..Self::default() }
    }

    /// Computes the statistics of a node. Returns false, having summed nothing, if it is pure.
    pub(super) fn compute(
        &mut self,
        node: NodeRows,
        y: TargetsRef,
        weights: Option<&[f32]>,
    ) -> bool {
        self.rows = node.len();
        self.totals.clear();
        let impure = match y {
            TargetsRef::Classes { classes, .. } => self.compute_classes(node, classes, weights),
            TargetsRef::Values { values, outputs } => {
                self.compute_values(node, values, outputs, weights)
            }
        };
        if impure {
            self.set_means();
        }
        impure
    }

    #[inline]
    fn set_means(&mut self) {
        let inverse = 1.0 / self.weight as f32;
        self.means.clear();
        self.means.extend(self.totals.iter().map(|&total| total as f32 * inverse));
    }

    /// Takes some of the rows out of the totals. The others keep their positions.
    pub(super) fn remove(&mut self, positions: &[u32]) {
        let mut sums = Vec::new();
        self.sum(positions, &mut sums);
        let weight = self.weight - self.weight_of(&sums);
        self.totals.iter_mut().zip(sums).for_each(|(total, sum)| *total -= sum);
        self.gain_scale *= f64::from(weight) / f64::from(self.weight);
        (self.rows, self.weight) = (self.rows - positions.len(), weight);
        self.set_means();
    }

    fn quantise_weights(&mut self, node: NodeRows, weights: Option<&[f32]>) {
        let cells = self.cells.iter_mut().zip(node.iter());
        self.unit = 1.0;
        if let Some(weights) = weights {
            let total: f64 = node.iter().map(|(row, _)| f64::from(weights[row])).sum();
            let units = |row: usize| f64::from(weights[row]) * (FULL_SCALE / total);
            cells.for_each(|(cell, (row, _))| *cell = ((units(row) + 0.5) as i64).max(1));
            self.unit = total / FULL_SCALE;
        } else {
            cells.for_each(|(cell, (_, tag))| *cell = count(tag).into());
        }
        self.weight = self.cells[..self.rows].iter().sum::<i64>() as i32;
        self.gain_scale = f64::from(self.weight) * self.unit;
    }

    fn compute_classes(&mut self, node: NodeRows, classes: usize, weights: Option<&[f32]>) -> bool {
        // Of two classes, the sums show whether both are present.
        if classes > 2 || weights.is_some() || self.rows <= 16 {
            self.list_classes(node, classes);
        } else {
            self.present.clear();
            self.present.extend([0, 1]);
        }
        match (&self.present[..], weights) {
            ([_], _) => return false,
            (&[_, second], None) => {
                let total = pair_cells(node.tags, self.rows, second.into(), &mut self.cells);
                self.total_pairs(total);
                if [0, self.weight].contains(&self.totals[1]) {
                    return false;
                }
            }
            (&[_, second], _) => {
                self.quantise_weights(node, weights);
                for (cell, (_, tag)) in self.cells.iter_mut().zip(node.iter()) {
                    *cell |= *cell << 32 & -i64::from(label(tag) == second);
                }
                self.total_pairs(self.cells[..self.rows].iter().sum());
            }
            (_, None) => self.total_classes(node, classes, |_, tag| count(tag) as i32),
            _ => {
                self.quantise_weights(node, weights);
                self.total_classes(node, classes, |cell, _| cell as i32);
            }
        }
        self.unit = if weights.is_some() { self.unit } else { 1.0 };
        // With two classes the other's share moves by as much, and Gini counts both.
        let doubled = self.layout == SumLayout::Pair && !self.entropy;
        self.gain_scale = f64::from(self.weight) * self.unit * if doubled { 2.0 } else { 1.0 };
        true
    }

    /// Renumbers the classes that are present, and sums each one's `weight(cell, tag)`.
    #[inline(always)]
    fn total_classes(&mut self, node: NodeRows, classes: usize, weight: impl Fn(i64, u32) -> i32) {
        self.layout = SumLayout::Classes;
        self.lanes.resize(classes.max(32), 0);
        self.present.iter().zip(0..).for_each(|(&class, lane)| self.lanes[class as usize] = lane);
        let width = self.present.len().next_multiple_of(8);
        self.totals.resize(width.max(32), 0);
        let (lanes, totals) = (&self.lanes[..], &mut self.totals[..]);
        let rows = self.cells[..self.rows].iter_mut().zip(node.tags);
        if classes <= 32 {
            // Masks stand in for bounds checks, and the loop unrolls.
            let (lanes, totals) = (&lanes[..32], &mut totals[..32]);
            for (cell, &tag) in rows {
                let (lane, weight) = (lanes[tag as usize % 32] % 32, weight(*cell, tag));
                totals[lane as usize] += weight;
                *cell = i64::from(lane) << 32 | i64::from(weight as u32);
            }
        } else {
            for (cell, &tag) in rows {
                let (lane, weight) = (lanes[label(tag) as usize], weight(*cell, tag));
                totals[lane as usize] += weight;
                *cell = i64::from(lane) << 32 | i64::from(weight as u32);
            }
        }
        self.totals.truncate(width);
        self.weight = self.totals.iter().sum();
    }

    fn list_classes(&mut self, node: NodeRows, classes: usize) {
        self.present.clear();
        if classes <= 32 {
            let mut bits = label_bits(node.tags, self.rows);
            while bits != 0 {
                self.present.push(bits.trailing_zeros() as u16);
                bits &= bits - 1;
            }
        } else {
            self.lanes.resize(classes, 0);
            for (_, tag) in node.iter() {
                // A stale lane is harmless: it points beyond the list, or at another class.
                let lane = &mut self.lanes[label(tag) as usize];
                if self.present.get(*lane as usize) != Some(&label(tag)) {
                    *lane = self.present.len() as u16;
                    self.present.push(label(tag));
                }
            }
        }
    }

    fn compute_values(
        &mut self,
        node: NodeRows,
        values: &[f64],
        outputs: usize,
        weights: Option<&[f32]>,
    ) -> bool {
        // Output by output, so that the sums below run over contiguous numbers.
        self.targets.clear();
        for output in 0..outputs {
            self.targets
                .extend(node.rows.iter().map(|&row| values[row as usize * outputs + output]));
        }
        if self.targets.chunks_exact(node.len()).all(|ys| ys.iter().all(|&y| y == ys[0])) {
            return false;
        }
        self.quantise_weights(node, weights);
        let (weight, mut max_abs_sum, mut squares) = (f64::from(self.weight), 0.0, 0.0);
        for ys in self.targets.chunks_exact_mut(node.len()) {
            let (first, rows) = (ys[0], ys.iter().zip(&self.cells));
            let shift = rows.map(|(y, &w)| (y - first) * w as f64).sum::<f64>() / weight;
            let mut abs_sum = 0.0;
            for (y, &w) in ys.iter_mut().zip(&self.cells) {
                let deviation = *y - first - shift;
                *y = deviation * w as f64;
                (abs_sum, squares) = (abs_sum + y.abs(), squares + *y * deviation);
            }
            max_abs_sum = f64::max(max_abs_sum, abs_sum);
        }
        let scale = (FULL_SCALE / max_abs_sum).min(f64::MAX);
        self.gain_scale = self.gain_scale / scale / scale;
        self.variance = (squares * scale * scale / weight) as f32;
        if outputs == 1 {
            for (cell, target_sum) in self.cells.iter_mut().zip(&self.targets) {
                *cell |= i64::from((target_sum * scale) as i32) << 32;
            }
            self.total_pairs(self.cells[..self.rows].iter().sum());
        } else {
            self.fill_vectors(outputs, scale);
        }
        true
    }

    fn total_pairs(&mut self, total: i64) {
        (self.layout, self.weight) = (SumLayout::Pair, total as i32);
        self.totals.extend([self.weight, (total >> 32) as i32]);
    }

    fn fill_vectors(&mut self, outputs: usize, scale: f64) {
        let (rows, width) = (self.rows, (outputs + 1).next_multiple_of(8));
        self.layout = SumLayout::Vector;
        self.totals.resize(width, 0);
        self.vectors.clear();
        self.vectors.resize(rows * width, 0);
        for (row, vector) in self.vectors.chunks_exact_mut(width).enumerate() {
            vector[0] = self.cells[row] as i32;
            for (output, target_sum) in vector[1..=outputs].iter_mut().enumerate() {
                *target_sum = (self.targets[output * rows + row] * scale) as i32;
            }
            self.totals.iter_mut().zip(&*vector).for_each(|(total, sum)| *total += sum);
        }
    }

    /// The sums of the rows at `positions`.
    #[inline]
    pub(super) fn sum(&self, positions: &[u32], sums: &mut Vec<i32>) {
        let (cells, width) =
            (positions.iter().map(|&at| self.cells[at as usize]), self.totals.len());
        sums.clear();
        if self.layout == SumLayout::Pair {
            let sum: i64 = cells.sum();
            return sums.extend([sum as i32, (sum >> 32) as i32]);
        }
        sums.resize(width, 0);
        if self.layout == SumLayout::Classes {
            let sums = &mut sums[..];
            return cells.for_each(|cell| sums[(cell >> 32) as usize] += cell as i32);
        }
        for &at in positions {
            let vector = &self.vectors[at as usize * width..];
            sums.iter_mut().zip(vector).for_each(|(sum, added)| *sum += added);
        }
    }

    #[inline]
    pub(super) fn weight_of(&self, sums: &[i32]) -> i32 {
        if self.layout == SumLayout::Classes { sums.iter().sum() } else { sums[0] }
    }

    /// The gain of the split in which one child has these sums.
    #[inline(always)]
    pub(super) fn gain(&self, sums: &[i32]) -> f32 {
        if self.entropy {
            return self.entropy_gain(sums);
        }
        let weight = self.weight_of(sums);
        let square = |(&sum, mean): (&i32, &f32)| (sum as f32 - weight as f32 * mean).powi(2);
        let squares = match self.layout {
            SumLayout::Pair => square((&sums[1], &self.means[1])),
            _ => {
                let mut lanes = [0.0; 8];
                for (sums, means) in
                    sums.as_chunks::<8>().0.iter().zip(self.means.as_chunks::<8>().0)
                {
                    (0..8).for_each(|lane| lanes[lane] += square((&sums[lane], &means[lane])));
                }
                (0..4).map(|lane| lanes[lane] + lanes[lane + 4]).sum()
            }
        };
        squares / (weight as f32 * (self.weight - weight) as f32)
    }

    fn entropy_gain(&self, sums: &[i32]) -> f32 {
        let bits = |n: i32| if n > 1 { f64::from(n) * f64::from(n).log2() } else { 0.0 };
        let split_term = |(&side, &all): (&i32, &i32)| bits(side) + bits(all - side) - bits(all);
        let classes = match *sums {
            [weight, second] => {
                split_term((&second, &self.totals[1]))
                    + split_term((&(weight - second), &(self.weight - self.totals[1])))
            }
            _ => sums.iter().zip(&self.totals).map(split_term).sum(),
        };
        let gain = classes - split_term((&self.weight_of(sums), &self.weight));
        (gain / f64::from(self.weight)).max(0.0) as f32
    }

    /// A gain that only a split into two pure children reaches, at which the search can stop.
    /// Infinite if none is known.
    pub(super) fn perfect_gain(&self) -> f32 {
        match (self.rows, self.present.len()) {
            (2, _) => 0.0,
            // One misplaced row of a thousand costs far more than this margin for rounding.
            (_, 2) if self.weight < 1000 && !self.entropy => {
                0.9999 * self.means[1] * (1.0 - self.means[1])
            }
            _ => f32::INFINITY,
        }
    }

    /// The gain that one degree of freedom is expected to have by chance.
    pub(super) fn chance_gain(&self) -> f32 {
        let gini = |share: &f32| share * (1.0 - share);
        let impurity = match (self.present.len(), self.entropy) {
            (0, _) => self.variance,
            // Twice the weight times the gain in nats is chi-squared.
            (classes, true) => (classes - 1) as f32 * std::f32::consts::LOG2_E / 2.0,
            (2, _) => gini(&self.means[1]),
            _ => self.means.iter().map(gini).sum(),
        };
        impurity / self.rows as f32
    }
}
