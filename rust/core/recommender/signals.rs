//! Everything that is learned from the events, apart from the ranker.

use std::sync::Arc;

use super::content::Content;
use super::ease::Ease;
use super::events::Events;
use super::low_rank::LowRank;
use super::neighbors::Interactions;
use super::popularity::{Clock, Popularity};
use super::storage::{read_matrix, read_pairs, read_sizes, write_matrix};
use super::{ridge, transitions};
use crate::file::{Reader, Writer, check};
use crate::kernels::release_free_pages;
use crate::limits::check_memory;
use crate::linalg::Csr;
use crate::{Control, Result, parallel};

/// The entries that all items' neighbours may take together, unless each has the fewest.
const NEIGHBOR_BUDGET: usize = 10_000_000;
const MIN_NEIGHBORS: usize = 50;
const MAX_NEIGHBORS: usize = 200;
/// With more items, the signals are built one after another, which needs less memory.
const MAX_ITEMS_AT_ONCE: usize = 100_000;

/// What a fit knows before it builds any signal.
#[derive(Clone)]
pub(super) struct Setting {
    pub(super) items: usize,
    pub(super) repeats: bool,
    pub(super) has_time: bool,
    pub(super) clock: Option<Clock>,
    pub(super) content: Option<Arc<Content>>,
}

pub(super) struct Signals {
    pub(super) setting: Setting,
    pub(super) popularity: Popularity,
    /// Row `i` has each item of which `i` is a neighbour, with their ridge weight and cosine.
    pub(super) neighbors: Csr<u32>,
    pub(super) ease: Ease,
    pub(super) low_rank: LowRank,
    pub(super) transitions: Option<Csr<f32>>,
}

impl Signals {
    pub(super) fn new(
        events: &Events,
        setting: Setting,
        earlier: Option<LowRank>,
        seed: u64,
        control: &Control<'_>,
    ) -> Result<Self> {
        let items = setting.items;
        let count = (NEIGHBOR_BUDGET / items).clamp(MIN_NEIGHBORS, MAX_NEIGHBORS);
        check_memory("the recommender", items as f64 * (1600.0 + 16.0 * count as f64))?;
        let (interactions, popularity) = parallel::join(
            || Interactions::new(events, items),
            || Popularity::new(events, items, setting.clock),
        );
        let low_rank = || LowRank::new(&interactions, earlier, seed, control);
        let ridge = || ridge::fit(&interactions, interactions.neighbors(count, control)?, control);
        let next = || transitions::transitions(events, &popularity.scales, count / 2, control);
        let sparse = || parallel::join(ridge, || setting.has_time.then(next).transpose());
        let dense = || (low_rank(), Ease::new(&interactions, &popularity.most_popular()));
        let ((low_rank, ease), (neighbors, transitions)) = match items {
            ..=MAX_ITEMS_AT_ONCE => parallel::join(dense, sparse),
            _ => (in_turn(dense), in_turn(sparse)),
        };
        let (neighbors, transitions) = (neighbors?, transitions?);
        Ok(Self { setting, popularity, neighbors, ease, low_rank: low_rank?, transitions })
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.entry("clock", &self.setting.clock);
        self.setting.content.iter().for_each(|content| content.write(writer));
        self.popularity.write(writer);
        write_matrix("neighbors", &self.neighbors, writer);
        self.ease.write(writer);
        self.low_rank.write(writer);
        self.transitions.iter().for_each(|matrix| write_matrix("transitions", matrix, writer));
    }

    pub(super) fn read(
        reader: &Reader<'_>,
        items: usize,
        repeats: bool,
        has_time: bool,
    ) -> Result<Self> {
        let clock: Option<Clock> = reader.entry("clock")?;
        check(clock.is_none_or(|clock| has_time && clock.is_valid()), "the clock")?;
        let content = Content::read(reader, items)?.map(Arc::new);
        let transitions = || read_matrix(&reader.scope("transitions"), [items; 2], read_sizes);
        Ok(Self {
            setting: Setting { items, repeats, has_time, clock, content },
            popularity: Popularity::read(reader, items)?,
            neighbors: read_matrix(&reader.scope("neighbors"), [items; 2], read_pairs)?,
            ease: Ease::read(reader, items)?,
            low_rank: LowRank::read(reader, items)?,
            transitions: has_time.then(transitions).transpose()?,
        })
    }
}

/// Runs a stage without the memory that earlier ones have freed.
fn in_turn<T>(stage: impl FnOnce() -> T) -> T {
    release_free_pages();
    stage()
}
