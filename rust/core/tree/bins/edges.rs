//! The bin edges of a numeric column: fitting them at quantiles, and finding a value's bin.

use super::{BinInfo, MAX_BINS, MISSING_CODE};
use crate::kernels::prefetch;

/// Ascending edges. A value's code is the number of edges below it, so `x <= edge` goes left.
#[derive(Clone, Debug)]
pub(crate) struct Edges {
    /// The edges, padded with infinities so that the binary search stays in bounds.
    padded: Vec<f64>,
    len: u8,
    /// A uniform grid over the edges' range; each cell holds the number of edges in earlier cells.
    /// [`Self::cell`] is monotone, so that count is exact despite rounding.
    grid: Vec<u8>,
    origin: f64,
    cells_per_unit: f64,
    /// The first step of a binary search through the edges of the fullest cell.
    step: u8,
    /// A lookup table for the values 0 to 255, if the edges suggest that the column holds bytes.
    byte_table: Option<Box<[u8; 256]>>,
}

impl Edges {
    pub(crate) fn new(edges: &[f64]) -> Self {
        let cells = if edges.len() < 3 { 1 } else { 2 * edges.len() };
        let origin = edges.first().copied().unwrap_or(0.0);
        let cells_per_unit = (cells - 1) as f64 / (edges.last().unwrap_or(&0.0) - origin);
        let mut this = Self {
            padded: edges.to_vec(),
            len: edges.len() as u8,
            grid: vec![0; cells],
            origin,
            cells_per_unit: if cells_per_unit.is_finite() { cells_per_unit } else { 0.0 },
            step: 0,
            byte_table: None,
        };
        for &edge in edges {
            let cell = this.cell(edge);
            this.grid[cell] += 1;
        }
        this.step = 1 << this.grid.iter().fold(1, |most, &count| count.max(most)).ilog2();
        let mut before = 0;
        for count in &mut this.grid {
            before += std::mem::replace(count, before);
        }
        this.padded.resize(edges.len() + 2 * this.step as usize, f64::INFINITY);
        if edges.iter().all(|&edge| edge < 255.0 && f64::from((2.0 * edge) as u16) == 2.0 * edge) {
            this.byte_table = Some(Box::new(std::array::from_fn(|byte| this.code(byte as f64))));
        }
        this
    }

    /// Fits the bins of a column that holds `values` (NaN is missing) and `zeros` more zeros.
    pub(super) fn fit(values: &[f64], zeros: f64) -> (Self, BinInfo) {
        Self::fit_at_most(values, zeros, MAX_BINS)
    }

    /// Up to `max_bins` distinct values get a bin each. Beyond that, bins hold equal numbers of
    /// rows, except that a value with more rows than that gets exactly one bin.
    pub(crate) fn fit_at_most(values: &[f64], zeros: f64, max_bins: usize) -> (Self, BinInfo) {
        let distinct = value_counts(values, zeros);
        let per_bin = rows_per_bin(&distinct, max_bins);
        let (mut edges, mut centres, mut counts) = (Vec::new(), Vec::new(), Vec::new());
        let (mut first, mut filled) = (0, 0.0);
        for (index, &(value, count)) in distinct.iter().enumerate() {
            filled += count.min(per_bin);
            let next = distinct.get(index + 1);
            let ends_bin = next.is_none_or(|&(_, next_count)| {
                let full =
                    filled + next_count.min(per_bin) / 2.0 >= per_bin * (edges.len() + 1) as f64;
                edges.len() + 1 < max_bins && (full || count >= per_bin || next_count >= per_bin)
            });
            if ends_bin {
                let members = &distinct[first..=index];
                centres.push(members[members.len() / 2].0);
                counts.push(members.iter().map(|member| member.1).sum::<f64>());
                edges.extend(next.map(|&(above, _)| midpoint(value, above)));
                first = index + 1;
            }
        }
        centres.resize(edges.len() + 1, 0.0);
        let missing = values.iter().filter(|value| value.is_nan()).count();
        (Self::new(&edges), BinInfo::ordered(centres, &counts, missing as f64))
    }

    pub(super) fn byte_table(&self) -> Option<&[u8; 256]> {
        self.byte_table.as_deref()
    }

    pub(crate) fn as_slice(&self) -> &[f64] {
        &self.padded[..self.len as usize]
    }

    #[inline(always)]
    fn cell(&self, x: f64) -> usize {
        let (position, last) =
            ((x - self.origin) * self.cells_per_unit, (self.grid.len() - 1) as f64);
        let position = if position > 0.0 { position } else { 0.0 };
        // Adding 2^52 leaves the nearest whole number in the low bits, faster than a checked cast.
        ((if position < last { position } else { last }) + (1u64 << 52) as f64).to_bits() as u16
            as usize
    }

    #[inline(always)]
    pub(super) fn prefetch_cell(&self, x: f64) {
        prefetch(&self.grid, self.cell(x));
    }

    #[inline(always)]
    pub(super) fn prefetch_edges(&self, x: f64) {
        prefetch(&self.padded, self.grid[self.cell(x)] as usize + self.step as usize / 2);
    }

    #[inline(always)]
    pub(super) fn encode<'a>(
        &self,
        values: impl Iterator<Item = f64>,
        out: impl Iterator<Item = &'a mut u8>,
    ) {
        let pairs = out.zip(values);
        match *self.as_slice() {
            [edge] => pairs.for_each(|(out, x)| {
                *out = if x.is_nan() { MISSING_CODE } else { u8::from(x > edge) };
            }),
            _ => pairs.for_each(|(out, x)| *out = self.code(x)),
        }
    }

    #[inline(always)]
    pub(crate) fn code(&self, x: f64) -> u8 {
        let (mut code, mut step) = (self.grid[self.cell(x)] as usize, self.step as usize);
        while step > 1 {
            code += std::hint::select_unpredictable(x > self.padded[code + step - 1], step, 0);
            step /= 2;
        }
        code += usize::from(x > self.padded[code]);
        std::hint::select_unpredictable(x.is_nan(), MISSING_CODE, code as u8)
    }
}

/// The distinct values in order, each with its count.
fn value_counts(values: &[f64], zeros: f64) -> Vec<(f64, f64)> {
    // Integers that order as the floats do; the map is its own inverse.
    let flip = |bits: i64| bits ^ ((bits >> 63) as u64 >> 1) as i64;
    let (mut keys, mut len, mut written_zeros) = (vec![0; values.len()], 0, 0usize);
    for &value in values {
        keys[len] = flip(value.to_bits() as i64);
        len += usize::from(value.abs() > 0.0);
        written_zeros += usize::from(value == 0.0);
    }
    keys[..len].sort_unstable();
    let run = |run: &[i64]| (f64::from_bits(flip(run[0]) as u64), run.len() as f64);
    let mut distinct: Vec<_> = keys[..len].chunk_by(i64::eq).map(run).collect();
    let zeros = zeros + written_zeros as f64;
    if zeros > 0.0 {
        distinct.insert(distinct.partition_point(|&(value, _)| value < 0.0), (0.0, zeros));
    }
    distinct
}

/// The target size of a bin: the `s` for which the sum of `min(count, s)` is `max_bins * s`. It is
/// 0 if every value can have its own bin.
fn rows_per_bin(distinct: &[(f64, f64)], max_bins: usize) -> f64 {
    if distinct.len() <= max_bins {
        return 0.0;
    }
    let mut per_bin = f64::INFINITY;
    loop {
        let light = distinct.iter().map(|entry| entry.1).filter(|&count| count < per_bin);
        let (values, rows) = light.fold((0, 0.0), |(values, rows), n| (values + 1, rows + n));
        let next = rows / (max_bins + values).saturating_sub(distinct.len()) as f64;
        if next < per_bin { per_bin = next } else { return per_bin }
    }
}

/// A point that is at least `low` and below `high`.
fn midpoint(low: f64, high: f64) -> f64 {
    Some(low / 2.0 + high / 2.0).filter(|middle| (low..high).contains(middle)).unwrap_or(low)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn values() -> impl Strategy<Value = Vec<f64>> {
        let whole = (-300..300).prop_map(f64::from);
        prop_oneof![vec(any::<f64>(), 0..600), vec(whole, 0..900), vec(-1.0..1.0, 0..600)]
    }

    proptest! {
        #[test]
        fn a_code_is_the_number_of_edges_below(values in values(), others in values()) {
            let (edges, info) = Edges::fit(&values, 0.0);
            prop_assert!(edges.as_slice().is_sorted_by(|a, b| a < b));
            prop_assert!(info.centres.len() <= MAX_BINS);
            for &x in values.iter().chain(&others).chain(edges.as_slice()).chain(&[f64::MAX, f64::MIN]) {
                let below = edges.as_slice().iter().filter(|&&edge| edge < x).count();
                prop_assert_eq!(edges.code(x) as usize, below);
            }
            for (code, &centre) in info.centres.iter().enumerate() {
                prop_assert_eq!(edges.code(centre) as usize, code);
            }
            prop_assert_eq!(edges.code(f64::NAN), MISSING_CODE);
        }
    }

    #[test]
    fn neighbouring_floats_get_bins_of_their_own() {
        let values =
            [f64::MIN, 0.0, 5e-324, 1e-7, 1.0, 1f64.next_up(), f64::MAX.next_down(), f64::MAX];
        let (edges, _) = Edges::fit(&values, 0.0);
        assert_eq!(values.map(|x| edges.code(x)), [0, 1, 2, 3, 4, 5, 6, 7]);
    }

    #[test]
    fn a_common_value_leaves_the_other_bins_to_the_rest() {
        let values: Vec<_> = (-5000..5000).map(f64::from).collect();
        let (edges, info) = Edges::fit(&values, 1e6);
        assert!(info.centres.len() > 250);
        assert_eq!(edges.code(-1.0) + 1, edges.code(0.0));
        assert_eq!(edges.code(1.0) - 1, edges.code(0.0));
    }
}
