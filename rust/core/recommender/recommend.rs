//! Top-N lists for users and for fresh histories.

use super::events::{Events, History, fill_gaps};
use super::lister::Lister;
use super::{RecommendOptions, Recommender};
use crate::data::quoted;
use crate::error::require;
use crate::limits::check_memory;
use crate::linalg::Csr;
use crate::retrieval::{Filter, Scored, TopLists, codes_of, sort_best, with_ids};
use crate::{Column, Control, Error, Result, parallel};

/// The lists that one task makes. A request for no more stays on the calling thread.
const BLOCK_QUERIES: usize = 32;

/// What a list may hold: at most so many items; all the allowed ones by descending prior, perhaps
/// among others; and whether an item is allowed.
pub(super) type Choice<'a> = (usize, &'a [u32], &'a dyn Fn(u32) -> bool);
type MakeList<'a> = dyn Fn(&mut Lister, usize, Choice<'_>) -> Vec<(u32, f64)> + Sync + 'a;

impl Recommender {
    /// For each user, the best items with their scores, best first.
    ///
    /// Ids are text, and an integer id is its decimal form. A user that the model doesn't
    /// [know](Self::knows_user) gets popular items.
    pub fn recommend(
        &self,
        users: &[impl AsRef<str>],
        options: &RecommendOptions,
    ) -> Result<Vec<Vec<(&str, f64)>>> {
        let (users, filter) = (codes_of(users, self.finder(0)), self.filter(options, users.len())?);
        let lists = self.recommend_codes(&users, &filter, options, &Control::default())?;
        Ok(with_ids(&lists, self.ids(1)))
    }

    /// The best items for someone who has taken these, oldest first. Unknown ones are ignored.
    ///
    /// If the log's events mostly came in baskets, the items count as one basket.
    pub fn recommend_for(
        &self,
        history: &[impl AsRef<str>],
        options: &RecommendOptions,
    ) -> Result<Vec<(&str, f64)>> {
        let (items, filter) = (codes_of(history, self.finder(1)), self.filter(options, 1)?);
        let list = self.recommend_for_codes(&items, None, &filter, options)?;
        Ok(with_ids(&list, self.ids(1)).swap_remove(0))
    }

    /// [`recommend`](Self::recommend) by codes, with this filter in place of the options'.
    #[doc(hidden)]
    pub fn recommend_codes(
        &self,
        users: &[u32],
        filter: &Filter,
        options: &RecommendOptions,
        control: &Control<'_>,
    ) -> Result<TopLists> {
        let history = |position: usize| self.events.history(users[position] as usize);
        self.lists_for((users.len(), &history), filter, options, control)
    }

    /// One list for a history of codes, with this filter in place of the options'.
    #[doc(hidden)]
    pub fn recommend_for_codes(
        &self,
        items: &[u32],
        times: Option<&Column<'_>>,
        filter: &Filter,
        options: &RecommendOptions,
    ) -> Result<TopLists> {
        let is_known = |item: &u32| (*item as usize) < self.ids(1).len();
        let mut row = Csr::default();
        match self.read_times(items.len(), times)? {
            Some(times) => {
                row.push_row(items.iter().copied().zip(times).filter(|e| is_known(&e.0)))
            }
            None => {
                let known = Vec::from_iter(items.iter().copied().filter(is_known));
                row.push_row(known.iter().copied().zip(self.recent_times(known.len())));
            }
        }
        let events = Events::sorted(row, self.time.is_some());
        self.lists_for((1, &|_| events.history(0)), filter, options, &Control::default())
    }

    /// The times of a fresh history of `len` events, if the model reads times and any is given.
    fn read_times(&self, len: usize, given: Option<&Column<'_>>) -> Result<Option<Vec<f64>>> {
        let (Some(column), Some(cells)) = (&self.time, given) else { return Ok(None) };
        require(cells.len() == len, "the number of times", cells.len(), "that of the items")?;
        let read = |row: usize| {
            column.spelling.number(cells.value(row), column.has_instants).map_err(|message| {
                let column = format!("column {}", quoted(&column.name));
                Error::Cell { column, row: row as u64, message }
            })
        };
        let mut times = (0..len).map(read).collect::<Result<Vec<_>>>()?;
        Ok(fill_gaps(&mut times).then_some(times))
    }

    /// Times for `len` events that end now: one basket, or else one event just after another.
    fn recent_times(&self, len: usize) -> impl Iterator<Item = f64> {
        let (now, step) = self.signals.setting.clock.map_or((0.0, 1.0), |c| (c.now, 1e-5 * c.span));
        let step = if self.time.as_ref().is_some_and(|time| time.has_baskets) { 0.0 } else { step };
        (0..len).rev().map(move |age| now - step * age as f64)
    }

    fn lists_for<'a>(
        &self,
        (queries, history): (usize, &(dyn Fn(usize) -> History<'a> + Sync)),
        filter: &Filter,
        options: &RecommendOptions,
        control: &Control<'_>,
    ) -> Result<TopLists> {
        let exclude_seen = options.exclude_seen.unwrap_or(!self.params.repeats);
        self.lists(queries, options.n, filter, control, &|lister, at, choice| {
            lister.start(self, history(at), exclude_seen);
            lister.list(self, choice)
        })
    }

    /// Calls `make(lister, position, choice)` for each of that many lists.
    pub(super) fn lists(
        &self,
        queries: usize,
        n: usize,
        filter: &Filter,
        control: &Control<'_>,
        make: &MakeList<'_>,
    ) -> Result<TopLists> {
        require(n >= 1, "n", n, "at least 1")?;
        let (popularity, items) = (&self.signals.popularity, self.ids(1).len());
        let longest =
            |at| filter.candidates_of(at).or(filter.candidates()).map_or(items, <[_]>::len);
        check_memory(
            "the lists",
            40.0 * (0..queries).map(|at| n.min(longest(at)) as f64).sum::<f64>(),
        )?;
        let by_prior = |items: &[u32]| {
            let scored = |&item: &u32| Scored::new(item, popularity.prior[item as usize]);
            let mut order = items.iter().map(scored).collect();
            sort_best(&mut order, usize::MAX);
            Vec::from_iter(order.into_iter().map(Scored::item))
        };
        let shared = filter.candidates().map(by_prior);
        let mask = filter.has_shared().then(|| filter.shared_mask(items));
        let block = |lister: &mut Lister, first: usize| {
            let mut lists = TopLists::default();
            for position in first..queries.min(first + BLOCK_QUERIES) {
                control.check()?;
                let (candidates, excluded) =
                    (filter.candidates_of(position), filter.excluded_from(position));
                let allowed = |item: u32| {
                    mask.as_ref().is_none_or(|mask| mask[item as usize])
                        && candidates.is_none_or(|own| own.binary_search(&item).is_ok())
                        && excluded.binary_search(&item).is_err()
                };
                let own = candidates.map(by_prior);
                let popular = own.as_ref().or(shared.as_ref()).unwrap_or(&popularity.order);
                lists.push(make(lister, position, (n, popular, &allowed)).into_iter());
            }
            Ok(lists)
        };
        let block = |first: usize| self.listers.with(|lister| block(lister, first));
        if queries <= BLOCK_QUERIES {
            return block(0);
        }
        let blocks = parallel::try_map((0..queries).step_by(BLOCK_QUERIES), block)?;
        let mut lists = TopLists::default();
        blocks.into_iter().for_each(|block| lists.append(block));
        Ok(lists)
    }

    /// The filter that the options give for that many lists.
    pub(super) fn filter(&self, options: &RecommendOptions, lists: usize) -> Result<Filter> {
        let shared = [options.candidates.as_ref(), Some(&options.exclude)];
        let each = [&options.candidates_each, &options.exclude_each];
        Filter::of_ids(shared, each, lists, (self.ids(1).len(), self.finder(1)))
    }
}
