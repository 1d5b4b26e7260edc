//! Which player each feature belongs to.

use hashbrown::HashMap;

/// The players: one for each column, and after them one for each pair of columns that has features
/// of its own. A pair's Shapley value is shared equally between its two columns.
pub(crate) struct Players {
    of_feature: Vec<u32>,
    /// Each column's position in the input, ascending.
    positions: Vec<usize>,
    /// The players of each pair's two columns.
    pairs: Vec<[usize; 2]>,
}

impl Players {
    /// `sources` has the positions of each feature's two columns, or that of its one column twice.
    pub(crate) fn new(sources: &[[usize; 2]]) -> Self {
        let mut positions = sources.as_flattened().to_vec();
        positions.sort_unstable();
        positions.dedup();
        let (mut pairs, mut known) = (Vec::new(), HashMap::new());
        let player = |source: &[usize; 2]| {
            let [a, b] = source.map(|position| positions.partition_point(|&p| p < position));
            if a == b {
                return a as u32;
            }
            *known.entry((a.min(b), a.max(b))).or_insert_with(|| {
                pairs.push([a, b]);
                (positions.len() + pairs.len() - 1) as u32
            })
        };
        Self { of_feature: sources.iter().map(player).collect(), positions, pairs }
    }

    pub(super) fn len(&self) -> usize {
        self.positions.len() + self.pairs.len()
    }

    pub(super) fn features(&self) -> usize {
        self.of_feature.len()
    }

    pub(super) fn of(&self, feature: usize) -> u32 {
        self.of_feature[feature]
    }

    pub(super) fn positions(&self) -> &[usize] {
        &self.positions
    }

    /// Moves the pairs' values to their columns, and returns the values of the columns.
    pub(super) fn by_column<'a, const ROWS: usize>(
        &self,
        values: &'a mut [[f64; ROWS]],
    ) -> &'a [[f64; ROWS]] {
        let (columns, pairs) = values.split_at_mut(self.positions.len());
        for (pair, shared) in self.pairs.iter().zip(&*pairs) {
            for &column in pair {
                columns[column].iter_mut().zip(shared).for_each(|(own, both)| *own += both / 2.0);
            }
        }
        columns
    }
}
