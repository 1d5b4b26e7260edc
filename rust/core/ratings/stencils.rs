//! The interaction term of ACCAMS: `sum_l T^l[c^l(i), d^l(j)]`, a sum of co-clusterings, which the
//! paper calls stencils.

use super::csr::CsrRatings;
use super::storage::{read_sides, write_sides};
use super::triplets::{ITEMS, USERS, insert};
use crate::file::{Reader, Writer, check};
use crate::{Control, Result, parallel};

/// A cluster's number fits a byte, with one to spare for rows without ratings.
pub(super) const MAX_CLUSTERS: usize = 255;

#[derive(Clone, Debug)]
pub(super) struct Stencils {
    /// `k`. Cluster `k` holds the rows without ratings; its blocks are means over the others.
    pub(super) clusters: usize,
    pub(super) layers: Vec<Stencil>,
    /// The ridge penalty of a bias, on each side; `None` without biases.
    pub(super) shrinkage: Option<[f32; 2]>,
    /// The variance of the errors.
    pub(super) noise: f32,
}

#[derive(Clone, Debug)]
pub(super) struct Stencil {
    /// `T`: `k + 1` user clusters by `k + 1` item clusters.
    pub(super) blocks: Vec<f32>,
    /// The cluster of each row.
    pub(super) assignments: [Vec<u8>; 2],
}

impl Stencil {
    #[inline]
    pub(super) fn value(&self, clusters: usize, user: usize, item: usize) -> f32 {
        let (c, d) = (self.assignments[USERS][user], self.assignments[ITEMS][item]);
        self.blocks[usize::from(c) * (clusters + 1) + usize::from(d)]
    }

    /// The block of cluster `own` of `side`, and cluster `other` of the other side.
    #[inline]
    pub(super) fn block(&self, clusters: usize, side: usize, own: usize, other: usize) -> f32 {
        let (c, d) = if side == USERS { (own, other) } else { (other, own) };
        self.blocks[c * (clusters + 1) + d]
    }
}

impl Stencils {
    #[inline]
    pub(super) fn sum(&self, user: usize, item: usize) -> f32 {
        self.layers.iter().fold(0.0, |sum, layer| sum + layer.value(self.clusters, user, item))
    }

    /// For each item, an upper bound on [`Self::sum`] over all users.
    pub(super) fn upper_bounds(&self, items: usize) -> Vec<f32> {
        let (k, mut upper_bounds) = (self.clusters, vec![0.0; items]);
        for layer in &self.layers {
            let highest = |d| (0..=k).map(|c| layer.block(k, USERS, c, d)).fold(f32::MIN, f32::max);
            let highest: Vec<_> = (0..=k).map(highest).collect();
            for (bound, &d) in upper_bounds.iter_mut().zip(&layer.assignments[ITEMS]) {
                *bound += highest[usize::from(d)];
            }
        }
        upper_bounds
    }

    /// Adds the rows of `csr` to `side`, and returns their biases. Stencil by stencil, a row joins
    /// the cluster that best fits its residuals. It stays in cluster `k`, that of unknown ids,
    /// unless another lowers its squared error by more than the noise variance.
    pub(super) fn fold_in(
        &mut self,
        side: usize,
        csr: &CsrRatings,
        other_biases: &[f32],
        control: &Control<'_>,
    ) -> Result<Vec<f32>> {
        let k = self.clusters;
        let assign = |row: usize| {
            control.check()?;
            let mut residuals: Vec<_> =
                csr.row(row).map(|(j, y, w)| (j, y - other_biases[j], w)).collect();
            let sum: f32 = residuals.iter().map(|(_, y, w)| w * y).sum();
            let bias =
                self.shrinkage.map_or(0.0, |penalty| sum / (csr.counts[row] + penalty[side]));
            residuals.iter_mut().for_each(|(_, y, _)| *y -= bias);
            let choose = |layer: &Stencil| {
                let block =
                    |c, j: usize| layer.block(k, side, c, layer.assignments[1 - side][j].into());
                let cost = |c| {
                    let error: f32 =
                        residuals.iter().map(|&(j, y, w)| w * (y - block(c, j)).powi(2)).sum();
                    (if c == k { error } else { error + self.noise }, c)
                };
                let best = (0..=k).map(cost).min_by(|a, b| a.0.total_cmp(&b.0)).map_or(k, |b| b.1);
                residuals.iter_mut().for_each(|(j, y, _)| *y -= block(best, *j));
                best as u8
            };
            Ok((bias, self.layers.iter().map(choose).collect()))
        };
        let assigned: Vec<(f32, Vec<u8>)> = parallel::try_map(0..csr.rows(), assign)?;
        for (l, layer) in self.layers.iter_mut().enumerate() {
            insert(&mut layer.assignments[side], assigned.iter().map(|row| row.1[l]));
        }
        Ok(assigned.into_iter().map(|row| row.0).collect())
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.entry("clusters", &self.clusters);
        writer.entry("count", &self.layers.len());
        writer.array("noise", &[self.noise]);
        if let Some(shrinkage) = &self.shrinkage {
            writer.array("shrinkage", shrinkage);
        }
        let layers = || self.layers.iter();
        writer.array("blocks", &layers().flat_map(|l| &l.blocks).copied().collect::<Vec<_>>());
        write_sides(writer, |side, writer| {
            let assignments: Vec<_> =
                layers().flat_map(|l| &l.assignments[side]).copied().collect();
            writer.array("members", &assignments);
        });
    }

    pub(super) fn read(reader: &Reader<'_>, sizes: [usize; 2]) -> Result<Self> {
        let (clusters, count): (usize, usize) = (reader.entry("clusters")?, reader.entry("count")?);
        check((1..=MAX_CLUSTERS).contains(&clusters), "the number of clusters")?;
        let area = (clusters + 1).pow(2);
        let blocks = reader.floats::<f32>("blocks", count.saturating_mul(area))?;
        let assignments =
            read_sides(reader, |s, r| r.array_of::<u8>("members", count.saturating_mul(sizes[s])))?;
        check(assignments.iter().flatten().all(|&c| usize::from(c) <= clusters), "the clusters")?;
        let shrinkage = reader.has("shrinkage").then(|| reader.floats::<f32>("shrinkage", 2));
        let shrinkage = shrinkage.transpose()?.map(|penalty| [penalty[0], penalty[1]]);
        check(shrinkage.iter().flatten().all(|&penalty| penalty > 0.0), "the shrinkage")?;
        let layer = |l: usize| Stencil {
            blocks: blocks[l * area..][..area].to_vec(),
            assignments: [0, 1]
                .map(|side| assignments[side][l * sizes[side]..][..sizes[side]].to_vec()),
        };
        let (layers, noise) = ((0..count).map(layer).collect(), reader.floats("noise", 1)?[0]);
        Ok(Self { clusters, layers, shrinkage, noise })
    }
}
