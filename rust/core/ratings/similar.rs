//! The item vectors by which a rating model finds similar items.
//!
//! The first block of an item's vector is its *preference* vector, from the factors or stencils,
//! which says who likes it. Under [`Ranking::Interest`] a second block is its *pattern* vector,
//! which says who rates it.

use super::model::RatingModel;
use super::predictor::Interaction;
use super::recommend::{Ranking, RecommendOptions};
use super::triplets::{ITEMS, USERS};
use crate::retrieval::{
    CosineSimilarity, Filter, ItemVectors, Request, TopLists, codes_of, with_ids,
};
use crate::{Control, Result};

/// The approximate maximum width of a preference vector from stencils. Only the first stencils are
/// used, since they matter most.
const MAX_STENCIL_WIDTH: usize = 128;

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
        let items = codes_of(items, self.finder(ITEMS));
        let filter = self.filter(options, items.len())?;
        let lists = self.similar_codes(&items, &filter, options, &Control::default())?;
        Ok(with_ids(&lists, self.ids(ITEMS)))
    }

    /// [`similar_items`](Self::similar_items) by codes, with this filter in place of the options'.
    #[doc(hidden)]
    pub fn similar_codes(
        &self,
        items: &[u32],
        filter: &Filter,
        options: &RecommendOptions,
        control: &Control<'_>,
    ) -> Result<TopLists> {
        let item_count = self.ids(ITEMS).len();
        let known = |&code: &u32| Some(code as usize).filter(|&row| row < item_count);
        let queries: Vec<_> = items.iter().map(known).collect();
        let request = Request { queries: &queries, item_count, filter, n: options.n, control };
        let scales = self.preference_scales();
        let mut blocks = vec![scales.len()];
        if options.by == Ranking::Interest {
            blocks.push(self.patterns.width());
        }
        let scorer = CosineSimilarity(RatingItemVectors { model: self, scales, blocks });
        request.search(&scorer, &self.indexes[1][options.by as usize])
    }

    /// The scale of each component of a preference vector: how much it moves a typical user's
    /// ratings.
    fn preference_scales(&self) -> Vec<f32> {
        match &self.predictor.interaction {
            Interaction::Factors(factors) => factors
                .column_rms(USERS)
                .iter()
                .zip(&factors.column_weights)
                .map(|(scale, weight)| scale * weight)
                .collect(),
            Interaction::Stencils(stencils) => {
                let (k, mut scales) = (stencils.clusters, Vec::new());
                for layer in stencils.layers.iter().take(MAX_STENCIL_WIDTH.div_ceil(k)) {
                    let mut cluster_sizes = vec![0usize; k + 1];
                    layer.assignments[USERS]
                        .iter()
                        .for_each(|&c| cluster_sizes[usize::from(c)] += 1);
                    scales.extend(cluster_sizes[..k].iter().map(|&count| (count as f32).sqrt()));
                }
                scales
            }
        }
    }
}

struct RatingItemVectors<'a> {
    model: &'a RatingModel,
    scales: Vec<f32>,
    blocks: Vec<usize>,
}

impl ItemVectors for RatingItemVectors<'_> {
    fn blocks(&self) -> &[usize] {
        &self.blocks
    }

    fn count(&self, item: usize) -> f32 {
        self.model.patterns.counts[ITEMS][item]
    }

    fn write(&self, item: usize, vector: &mut [f32]) {
        let (preference, pattern) = vector.split_at_mut(self.scales.len());
        for (f, (to, scale)) in preference.iter_mut().zip(&self.scales).enumerate() {
            *to = scale
                * match &self.model.predictor.interaction {
                    Interaction::Factors(factors) => factors.matrices[ITEMS].row(item)[f],
                    Interaction::Stencils(stencils) => {
                        let (k, layer) =
                            (stencils.clusters, &stencils.layers[f / stencils.clusters]);
                        layer.block(k, USERS, f % k, layer.assignments[ITEMS][item].into())
                    }
                };
        }
        let patterns = &self.model.patterns;
        for ((to, q), weight) in pattern
            .iter_mut()
            .zip(patterns.vectors[ITEMS].row(item))
            .zip(&patterns.component_weights)
        {
            *to = weight * q;
        }
    }
}
