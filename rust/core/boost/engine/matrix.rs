//! The codes of all features, and where each one's bins lie in a histogram.
//!
//! A histogram is made of *strips* of eight features. A strip has one cache line for each code, with
//! a cell for each of its features, so that a vector scans eight features at once.

use std::sync::Arc;

use super::storage::CodeGroup;

/// The features of a strip.
pub(super) const LANES: usize = 8;

/// Every threshold of a feature with at most this many bins is tried. Such a feature is discrete,
/// and one exact value may matter.
const FEW_BINS: usize = 192;

pub(super) struct Strip {
    pub(super) group: usize,
    /// A group's dense strips come first, in the order of its rows' codes.
    pub(super) is_dense: bool,
    pub(super) first_line: usize,
    pub(super) lines: usize,
    /// The most bins of its features that have at most [`FEW_BINS`].
    pub(super) few_bins: usize,
    /// How many lanes are in use, and each one's feature and default code.
    pub(super) lanes: usize,
    pub(super) features: [u32; LANES],
    pub(super) defaults: [u8; LANES],
}

/// The features of some groups, one group after another. Fits that differ in one group share the others.
pub(in crate::boost) struct CodeMatrix {
    pub(super) groups: Vec<Arc<CodeGroup>>,
    pub(super) strips: Vec<Strip>,
    /// For each group and each of its sparse features, the index of its first cell in a histogram.
    pub(super) sparse_cells: Vec<Vec<usize>>,
    /// The lines of a histogram.
    pub(super) lines: usize,
    /// About how many additions a row takes.
    pub(super) row_cost: usize,
}

impl CodeMatrix {
    pub(in crate::boost) fn new(groups: Vec<Arc<CodeGroup>>) -> Self {
        let (mut strips, mut sparse_cells) = (Vec::new(), Vec::new());
        let (mut first_feature, mut first_line, mut row_cost) = (0, 0, 4.0);
        for (group, codes) in groups.iter().enumerate() {
            let (layout, mut cells) = (&codes.layout, Vec::new());
            let dense = layout.dense.chunks(LANES).map(|own| (true, own));
            for (is_dense, own) in dense.chain(layout.sparse.chunks(LANES).map(|own| (false, own)))
            {
                let (lanes, lines) = (own.len(), 1 + layout.shapes[own[0] as usize].bins);
                let own: [u32; LANES] = std::array::from_fn(|lane| own[lane.min(lanes - 1)]);
                let (features, defaults) =
                    (own.map(|f| first_feature + f), own.map(|f| layout.default_code(f)));
                let bins = own.map(|f| layout.shapes[f as usize].bins).into_iter();
                let few_bins = bins.filter(|&bins| bins <= FEW_BINS).max().unwrap_or(0);
                strips.push(Strip {
                    group,
                    is_dense,
                    first_line,
                    lines,
                    few_bins,
                    lanes,
                    features,
                    defaults,
                });
                cells.extend((first_line * LANES..).take(lanes).filter(|_| !is_dense));
                first_line += lines;
            }
            let entries: f32 =
                layout.sparse.iter().map(|&f| layout.shapes[f as usize].density).sum();
            let cost = |&f: &u32| if layout.shapes[f as usize].bins > 2 { 1.0 } else { 0.3 };
            row_cost += layout.dense.iter().map(cost).sum::<f32>() + 3.0 * entries;
            sparse_cells.push(cells);
            first_feature += layout.shapes.len() as u32;
        }
        Self { groups, strips, sparse_cells, lines: first_line, row_cost: row_cost as usize }
    }

    pub(super) fn width(&self) -> usize {
        self.groups.iter().map(|group| group.layout.shapes.len()).sum()
    }

    /// A feature's group, and its index there.
    pub(super) fn locate(&self, mut feature: usize) -> (&CodeGroup, usize) {
        let mut group = 0;
        while let Some(later) = feature.checked_sub(self.groups[group].layout.shapes.len()) {
            (group, feature) = (group + 1, later);
        }
        (&self.groups[group], feature)
    }
}
