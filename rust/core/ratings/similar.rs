//! Items that resemble an item.
//!
//! An item has a *taste* vector, which says who likes it, and an *audience* vector, which says who
//! rates it. Similarity is the cosine of the tastes, or the mean of that and the cosine of the
//! audiences. A rarely rated item's direction is mostly noise, so each item's vectors are shortened
//! to `sqrt(n / (n + 5))`.

use super::model::RatingModel;
use super::predictor::Interaction;
use super::recommend::{Ranking, RecommendOptions};
use super::triplets::{ITEMS, USERS};
use crate::retrieval::{CosineSimilarity, ItemVectors, Request, TopLists, codes_of, with_ids};
use crate::{Control, Result};

/// About the most numbers in a taste vector that is read off stencils. The first ones matter most.
const STENCIL_WIDTH: usize = 128;

impl RatingModel {
    /// For each item, the most similar other items, with similarities from -1 to 1.
    ///
    /// With [`Ranking::Interest`], similar items are rated by the same users and liked by the same
    /// users; with [`Ranking::Rating`], only the liking counts. An unknown item gets an empty list.
    pub fn similar_items(
        &self,
        items: &[impl AsRef<str>],
        options: &RecommendOptions,
    ) -> Result<Vec<Vec<(&str, f64)>>> {
        let items = codes_of(items, self.ids(ITEMS));
        let candidates = options.candidates.as_ref().map(|ids| codes_of(ids, self.ids(ITEMS)));
        let lists =
            self.similar_codes(&items, candidates.as_deref(), options, &Control::default())?;
        Ok(with_ids(&lists, self.ids(ITEMS)))
    }

    /// [`similar_items`](Self::similar_items) by codes, with these candidates in place of the options'.
    #[doc(hidden)]
    pub fn similar_codes(
        &self,
        items: &[u32],
        candidates: Option<&[u32]>,
        options: &RecommendOptions,
        control: &Control<'_>,
    ) -> Result<TopLists> {
        let item_count = self.ids(ITEMS).len();
        let known = |&code: &u32| Some(code as usize).filter(|&row| row < item_count);
        let queries: Vec<_> = items.iter().map(known).collect();
        let request = Request { queries: &queries, item_count, candidates, n: options.n, control };
        let sizes = self.taste_sizes();
        let mut blocks = vec![sizes.len()];
        if options.by == Ranking::Interest {
            blocks.push(self.patterns.width());
        }
        let space = CosineSimilarity(Likeness { model: self, sizes, blocks });
        request.search(&space, &self.indexes[1][options.by as usize])
    }

    /// How much each number of a taste vector moves the ratings of a typical user.
    fn taste_sizes(&self) -> Vec<f32> {
        match &self.predictor.interaction {
            Interaction::Factors(factors) => factors
                .column_sizes(USERS)
                .iter()
                .zip(&factors.gains)
                .map(|(size, gain)| size * gain)
                .collect(),
            Interaction::Stencils(stencils) => {
                let (k, mut sizes) = (stencils.clusters, Vec::new());
                for layer in stencils.layers.iter().take(STENCIL_WIDTH.div_ceil(k)) {
                    let mut members = vec![0usize; k + 1];
                    layer.members[USERS].iter().for_each(|&c| members[usize::from(c)] += 1);
                    sizes.extend(members[..k].iter().map(|&count| (count as f32).sqrt()));
                }
                sizes
            }
        }
    }
}

struct Likeness<'a> {
    model: &'a RatingModel,
    sizes: Vec<f32>,
    blocks: Vec<usize>,
}

impl ItemVectors for Likeness<'_> {
    fn blocks(&self) -> &[usize] {
        &self.blocks
    }

    fn count(&self, item: usize) -> f32 {
        self.model.patterns.counts[ITEMS][item]
    }

    fn write(&self, item: usize, vector: &mut [f32]) {
        let (taste, audience) = vector.split_at_mut(self.sizes.len());
        for (f, (to, size)) in taste.iter_mut().zip(&self.sizes).enumerate() {
            *to = size
                * match &self.model.predictor.interaction {
                    Interaction::Factors(factors) => factors.tables[ITEMS].row(item)[f],
                    Interaction::Stencils(stencils) => {
                        let (k, layer) =
                            (stencils.clusters, &stencils.layers[f / stencils.clusters]);
                        layer.block(k, USERS, f % k, layer.members[ITEMS][item].into())
                    }
                };
        }
        let patterns = &self.model.patterns;
        for ((to, q), trust) in
            audience.iter_mut().zip(patterns.vectors[ITEMS].row(item)).zip(&patterns.trust)
        {
            *to = trust * q;
        }
    }
}
