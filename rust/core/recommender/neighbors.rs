//! The matrix of who met what, and each item's nearest neighbours in it.
//!
//! `X` is the binary matrix of users by items, with the row sums `d_u` and the column sums `d_i`.
//! A user has the weight `w_u = d_u^-0.5`, scaled to a mean of 1 over the pairs, and `G = X' diag(w) X`.
//! The neighbours of item `j` are the other items with the highest `G_ij / d_i^0.4`.

use super::events::Events;
use crate::kernels::prefetch;
use crate::linalg::{Accumulator, Csr, pack};
use crate::random::keyed;
use crate::retrieval::{Scored, keep_best};
use crate::{Control, Result, parallel};

/// A longer history is sampled down to this many items, since the search costs the sum of `d_u^2`.
const MAX_USER_ITEMS: usize = 1000;

/// The distinct pairs of a log.
pub(super) struct Interactions {
    /// `X`.
    pub(super) by_user: Csr<()>,
    /// `X' diag(w)`.
    pub(super) by_item: Csr<f32>,
    /// `G_ii`.
    pub(super) diagonal: Vec<f32>,
}

/// An item's neighbours, each with a packed pair: its ridge weight and its cosine.
pub(super) type Neighbors = Vec<(u32, u32)>;

/// A row of `G`, which is zero between uses, and the items that have an entry in it. The search spends
/// its time here, and this takes one load fewer for each entry than an [`Accumulator`].
#[derive(Default)]
struct Sums {
    values: Vec<f32>,
    touched: Vec<u32>,
}

impl Interactions {
    pub(super) fn new(events: &Events, items: usize) -> Self {
        let (mut by_user, mut distinct) = (Csr::default(), Accumulator::<()>::default());
        let mut sample = Vec::new();
        for user in 0..events.users() {
            distinct.reset(items);
            distinct.add_row(events.rows.row(user), |(), ()| {});
            let draw = |&item: &u32| (keyed(user as u64, item.into()) >> 40) as f32;
            if distinct.indices().len() > MAX_USER_ITEMS {
                sample.clear();
                sample.extend(distinct.indices().iter().map(|item| Scored::new(*item, draw(item))));
                keep_best(&mut sample, MAX_USER_ITEMS);
                by_user.push_row(sample.iter().map(|hit| (hit.item(), ())));
            } else {
                by_user.push_row(distinct.indices().iter().map(|&item| (item, ())));
            }
        }
        let degree = |user: usize| by_user.span(user).len() as f32;
        let total: f64 = (0..by_user.rows()).map(|user| f64::from(degree(user).sqrt())).sum();
        let scale = (by_user.indices.len() as f64 / total) as f32;
        let weighted = |user: usize| {
            let weight = scale / degree(user).sqrt();
            by_user.entries(user).map(move |(item, ())| (item, user as u32, weight))
        };
        let by_item = Csr::from_entries(items, (0..by_user.rows()).flat_map(weighted));
        let diagonal = (0..items).map(|item| by_item.row(item).1.iter().sum()).collect();
        Self { by_user, by_item, diagonal }
    }

    pub(super) fn items(&self) -> usize {
        self.by_item.rows()
    }

    /// `d_i`.
    #[inline(always)]
    pub(super) fn degree(&self, item: u32) -> usize {
        self.by_item.span(item as usize).len()
    }

    /// At most `count` neighbours of each item, with the cosines `G_ij / sqrt(G_ii G_jj)` and
    /// weights of zero.
    pub(super) fn neighbors(&self, count: usize, control: &Control<'_>) -> Result<Vec<Neighbors>> {
        const CHUNK: usize = 64;
        let scale = |item| (self.degree(item) as f32).powf(-0.4);
        let scales: Vec<_> = (0..self.items() as u32).map(scale).collect();
        let search = |(sums, best): &mut (Sums, Vec<Scored>), target: usize| {
            best.clear();
            self.gram_row(target, sums, |item, sum| {
                best.push(Scored::new(item, sum * scales[item as usize]))
            });
            keep_best(best, count);
            let neighbor = |hit: &Scored| {
                let (item, own) = (hit.item() as usize, self.diagonal[target]);
                let cosine = hit.score() / scales[item] / (own * self.diagonal[item]).sqrt();
                (hit.item(), pack([0.0, cosine]))
            };
            best.iter().map(neighbor).collect::<Neighbors>()
        };
        let firsts = (0..self.items()).step_by(CHUNK);
        let chunks = parallel::try_map_init(firsts, Default::default, |buffers, first| {
            control.check()?;
            let targets = first..self.items().min(first + CHUNK);
            Ok(targets.map(|target| search(buffers, target)).collect::<Vec<_>>())
        })?;
        Ok(chunks.into_iter().flatten().collect())
    }

    /// Calls `visit(j, G_ij)` for each other item that shares a user with the target `i`.
    #[inline(always)]
    fn gram_row(&self, target: usize, sums: &mut Sums, mut visit: impl FnMut(u32, f32)) {
        let Sums { values, touched } = sums;
        values.resize(self.items(), 0.0);
        touched.resize(self.items() + 1, 0);
        let (values, touched, mut len) = (&mut values[..], &mut touched[..], 0);
        let rows = self.by_item.entries(target).map(|(u, w)| (self.by_user.row(u as usize).0, w));
        let fetched = rows.clone().inspect(|(items, _)| prefetch(items, 0));
        // With more entries than items, it is cheaper to find the touched ones afterwards.
        if fetched.map(|(items, _)| items.len()).sum::<usize>() > self.items() {
            for (items, weight) in rows {
                items.iter().for_each(|&item| values[item as usize] += weight);
            }
            for (item, &value) in (0..).zip(&*values) {
                touched[len] = item;
                len += usize::from(value > 0.0);
            }
        } else {
            for (items, weight) in rows {
                for &item in items {
                    touched[len] = item;
                    len += usize::from(values[item as usize] == 0.0);
                    values[item as usize] += weight;
                }
            }
        }
        for &item in &touched[..len] {
            let sum = std::mem::take(&mut values[item as usize]);
            if item as usize != target {
                visit(item, sum);
            }
        }
    }
}
