//! The interaction of ACCAMS: `sum_l T^l[c^l(i), d^l(j)]`, a sum of co-clusterings.

use rayon::prelude::*;

use super::csr::Lists;
use super::storage::{read_sides, write_sides};
use super::triplets::{ITEMS, USERS, insert};
use crate::file::{Reader, Writer, check};
use crate::{Control, Result};

/// A cluster's number fits a byte, with one to spare for rows without ratings.
pub(super) const MAX_CLUSTERS: usize = 255;

#[derive(Clone, Debug)]
pub(super) struct Stencils {
    /// `k`. Cluster `k` holds the rows without ratings; its blocks are means over the others.
    pub(super) clusters: usize,
    pub(super) layers: Vec<Stencil>,
    /// How many ratings of zero a row's bias is shrunk by, on each side; `None` without biases.
    pub(super) shrinkage: Option<[f32; 2]>,
    /// The variance of the errors.
    pub(super) noise: f32,
}

#[derive(Clone, Debug)]
pub(super) struct Stencil {
    /// `T`: `k + 1` user clusters by `k + 1` item clusters.
    pub(super) blocks: Vec<f32>,
    /// The cluster of each row.
    pub(super) members: [Vec<u8>; 2],
}

impl Stencil {
    #[inline]
    pub(super) fn value(&self, clusters: usize, user: usize, item: usize) -> f32 {
        let (c, d) = (self.members[USERS][user], self.members[ITEMS][item]);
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

    /// For each item, the most that any user's [`Self::sum`] can be.
    pub(super) fn ceilings(&self, items: usize) -> Vec<f32> {
        let (k, mut ceilings) = (self.clusters, vec![0.0; items]);
        for layer in &self.layers {
            let highest = |d| (0..=k).map(|c| layer.block(k, USERS, c, d)).fold(f32::MIN, f32::max);
            let highest: Vec<_> = (0..=k).map(highest).collect();
            for (ceiling, &d) in ceilings.iter_mut().zip(&layer.members[ITEMS]) {
                *ceiling += highest[usize::from(d)];
            }
        }
        ceilings
    }

    /// Adds a row to `side` for each list, and returns their biases. Stencil by stencil, a row
    /// joins the cluster that best fits what is left of its ratings. It stays among the unknown
    /// unless that cluster lowers its squared error by more than the noise variance.
    pub(super) fn fold_in(
        &mut self,
        side: usize,
        lists: &Lists,
        partner_biases: &[f32],
        control: &Control<'_>,
    ) -> Result<Vec<f32>> {
        let k = self.clusters;
        let place = |row: usize| {
            control.check()?;
            let mut rest: Vec<_> =
                lists.row(row).map(|(j, y, w)| (j, y - partner_biases[j], w)).collect();
            let sum: f32 = rest.iter().map(|(_, y, w)| w * y).sum();
            let bias = self.shrinkage.map_or(0.0, |by| sum / (lists.counts[row] + by[side]));
            rest.iter_mut().for_each(|(_, y, _)| *y -= bias);
            let choose = |layer: &Stencil| {
                let block =
                    |c, j: usize| layer.block(k, side, c, layer.members[1 - side][j].into());
                let cost = |c| {
                    let error: f32 =
                        rest.iter().map(|&(j, y, w)| w * (y - block(c, j)).powi(2)).sum();
                    (if c == k { error } else { error + self.noise }, c)
                };
                let best = (0..=k).map(cost).min_by(|a, b| a.0.total_cmp(&b.0)).map_or(k, |b| b.1);
                rest.iter_mut().for_each(|(j, y, _)| *y -= block(best, *j));
                best as u8
            };
            Ok((bias, self.layers.iter().map(choose).collect()))
        };
        let placed: Vec<(f32, Vec<u8>)> =
            (0..lists.rows()).into_par_iter().map(place).collect::<Result<_>>()?;
        for (l, layer) in self.layers.iter_mut().enumerate() {
            insert(&mut layer.members[side], placed.iter().map(|row| row.1[l]));
        }
        Ok(placed.into_iter().map(|row| row.0).collect())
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
            let members: Vec<_> = layers().flat_map(|l| &l.members[side]).copied().collect();
            writer.array("members", &members);
        });
    }

    pub(super) fn read(reader: &Reader<'_>, sizes: [usize; 2]) -> Result<Self> {
        let (clusters, count): (usize, usize) = (reader.entry("clusters")?, reader.entry("count")?);
        check((1..=MAX_CLUSTERS).contains(&clusters), "the number of clusters")?;
        let area = (clusters + 1).pow(2);
        let blocks = reader.floats::<f32>("blocks", count.saturating_mul(area))?;
        let members =
            read_sides(reader, |s, r| r.array_of::<u8>("members", count.saturating_mul(sizes[s])))?;
        check(members.iter().flatten().all(|&c| usize::from(c) <= clusters), "the clusters")?;
        let shrinkage = reader.has("shrinkage").then(|| reader.floats::<f32>("shrinkage", 2));
        let shrinkage = shrinkage.transpose()?.map(|by| [by[0], by[1]]);
        check(shrinkage.iter().flatten().all(|&by| by > 0.0), "the shrinkage")?;
        let layer = |l: usize| Stencil {
            blocks: blocks[l * area..][..area].to_vec(),
            members: [0, 1].map(|side| members[side][l * sizes[side]..][..sizes[side]].to_vec()),
        };
        let (layers, noise) = ((0..count).map(layer).collect(), reader.floats("noise", 1)?[0]);
        Ok(Self { clusters, layers, shrinkage, noise })
    }
}
