//! Which categories a vocabulary keeps: `min_count` admits them, and `max_categories` evicts the
//! least recently used. Both count over all the updates of a model.
//!
//! A newcomer takes the code of a category that it evicts, so that the others keep theirs. The
//! hashes of crossed features depend on those codes.

use std::cmp::Reverse;

use hashbrown::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::block::UNSEEN;
use super::builder::DatasetBuilder;
use super::encoder::Encoder;
use crate::Result;
use crate::error::require;
use crate::file::{Reader, Writer, check};
use crate::limits::MAX_TERMS;
use crate::values::normalized;

/// Without `max_categories`, at most this many of a column's rare categories are counted on.
const MAX_WAITING: usize = 1 << 20;

/// The last update in which a category occurred, and its rows in all. The greater is kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Use {
    update: u32,
    rows: u32,
}

/// What later updates need to know about the categories of one vocabulary.
#[derive(Clone, Debug, Default)]
pub(super) struct Usage {
    /// By code. Empty without `max_categories`.
    known: Vec<Use>,
    /// The categories that are still below `min_count`, each with the hash of its key.
    waiting: Vec<(Use, u32)>,
}

/// A vocabulary after new rows have been read into it.
struct Counted<'a> {
    /// The new rows of each code.
    counts: &'a [u64],
    /// The codes below this were there before.
    inherited: usize,
    hash: &'a dyn Fn(usize) -> u64,
    /// The field of a sparse slot. `max_categories` applies to each.
    group: &'a dyn Fn(usize) -> u32,
}

impl Usage {
    /// Counts the new rows. Returns each code's use, and the codes that are known or have reached
    /// `min_count`.
    fn admit(
        &mut self,
        new: &Counted<'_>,
        min_count: u64,
        max_waiting: usize,
    ) -> (Vec<Use>, Vec<usize>) {
        let earlier = self.known.iter().chain(self.waiting.iter().map(|(earlier, _)| earlier));
        let update = earlier.map(|used| used.update).max().unwrap_or(0).saturating_add(1);
        let mut waiting: HashMap<u32, Use> = self.waiting.drain(..).map(|(u, h)| (h, u)).collect();
        let (mut uses, mut admitted) = (std::mem::take(&mut self.known), Vec::new());
        uses.resize(new.counts.len(), Use::default());
        for (code, (used, &rows)) in uses.iter_mut().zip(new.counts).enumerate() {
            let hash = (code >= new.inherited && min_count > 1).then(|| (new.hash)(code) as u32);
            *used = hash.and_then(|hash| waiting.remove(&hash)).unwrap_or(*used);
            if rows > 0 {
                let rows = u32::try_from(u64::from(used.rows) + rows).unwrap_or(u32::MAX);
                *used = Use { update, rows };
            }
            if code < new.inherited || u64::from(used.rows) >= min_count {
                admitted.push(code);
            } else {
                self.waiting.extend(hash.map(|hash| (*used, hash)));
            }
        }
        self.waiting.extend(waiting.into_iter().map(|(hash, used)| (used, hash)));
        self.waiting.sort_unstable_by_key(|&entry| Reverse(entry));
        self.waiting.truncate(if min_count > 1 { max_waiting } else { 0 });
        self.waiting.shrink_to_fit();
        (uses, admitted)
    }

    /// The codes that stay, in their new order; and how many of them hold an earlier place.
    fn prune(
        &mut self,
        new: &Counted<'_>,
        min_count: u64,
        max_categories: Option<usize>,
    ) -> (Vec<usize>, usize) {
        let max_waiting = max_categories.map_or(MAX_WAITING, |max| max.saturating_mul(2));
        let (uses, mut admitted) = self.admit(new, min_count, max_waiting);
        let Some(max) = max_categories else { return (admitted, new.inherited) };

        let (mut holders, mut appended) = (vec![None; new.inherited], Vec::new());
        admitted.sort_by_key(|&code| (new.group)(code));
        for members in admitted.chunk_by_mut(|&a, &b| (new.group)(a) == (new.group)(b)) {
            let places = members.iter().copied().take_while(|&code| code < new.inherited);
            let (places, count) = (Vec::from_iter(places.take(max)), members.len().min(max));
            if count < members.len() {
                members.select_nth_unstable_by_key(count, |&code| Reverse((uses[code], code)));
            }
            let kept = &mut members[..count];
            kept.sort_unstable();
            let (staying, moving) =
                kept.split_at(kept.partition_point(|code| Some(code) <= places.last()));
            staying.iter().for_each(|&code| holders[code] = Some(code));
            let mut moving = moving.iter().copied();
            for place in places {
                holders[place] = holders[place].or_else(|| moving.next());
            }
            appended.extend(moving);
        }
        let mut order = Vec::from_iter(holders.into_iter().flatten());
        let placed = order.len();
        appended.sort_unstable();
        order.append(&mut appended);
        self.known = uses;
        (order, placed)
    }

    /// Keeps the uses of these codes, numbered in this order.
    fn select(&mut self, order: &[usize]) {
        if !self.known.is_empty() {
            self.known = pick(&self.known, order);
        }
    }
}

/// The new code of each old one, given the old codes that stay in their new order.
pub(super) fn inverse(order: &[usize], codes: usize) -> Vec<u32> {
    let mut map = vec![UNSEEN; codes];
    order.iter().enumerate().for_each(|(new, &old)| map[old] = new as u32);
    map
}

pub(super) fn pick<T: Copy>(values: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&at| values[at]).collect()
}

impl DatasetBuilder {
    /// Changes a fitted model's [`min_count`](crate::Encoding::min_count), from these rows on.
    pub fn min_count(mut self, min_count: u64) -> Result<Self> {
        self.encoder.set_limits(min_count, self.encoder.max_categories)?;
        self.encoding = self.encoding.map(|encoding| encoding.min_count(min_count));
        Ok(self)
    }

    /// Changes a fitted model's [`max_categories`](crate::Encoding::max_categories), from these
    /// rows on.
    pub fn max_categories(mut self, max_categories: Option<usize>) -> Result<Self> {
        self.encoder.set_limits(self.encoder.min_count, max_categories)?;
        self.encoding = self.encoding.map(|encoding| encoding.max_categories(max_categories));
        Ok(self)
    }

    /// Prunes each vocabulary, and puts new slots in the order of their indices. Returns the new
    /// codes of each field whose codes change, and each field's share of unseen categories.
    pub(super) fn prune(&mut self) -> (Vec<Option<Vec<u32>>>, Vec<f64>) {
        let (min_count, max) = (self.encoder.min_count, self.encoder.max_categories);
        let (mut maps, mut unseen) = (Vec::new(), Vec::new());
        for (at, seen) in self.code_counts.iter_mut().enumerate() {
            let (counts, inherited) = (&seen.counts[..], self.inherited[at]);
            let is_changed = |order: &[usize]| order.iter().copied().ne(0..counts.len());
            let order = if let Some(slots) = &mut self.encoder.slots {
                let group = &|slot| slots.field(slot);
                let hash = &|slot: usize| {
                    xxh3_64_with_seed(&slots.indices[slot].to_le_bytes(), group(slot).into())
                };
                let usage = &mut self.encoder.slot_usage;
                let (mut order, placed) =
                    usage.prune(&Counted { counts, inherited, hash, group }, min_count, max);
                order[placed..].sort_unstable_by_key(|&slot| slots.indices[slot]);
                usage.select(&order);
                *slots = slots.select(&order);
                order
            } else {
                let field = &mut self.encoder.fields[at];
                let hash = &|code| xxh3_64(normalized(field.vocabulary.key(code)).as_bytes());
                let max =
                    max.map(|max| if field.part.is_terms() { max.min(MAX_TERMS) } else { max });
                let new = Counted { counts, inherited, hash, group: &|_| 0 };
                let (order, _) = field.usage.prune(&new, min_count, max);
                field.usage.select(&order);
                if is_changed(&order) {
                    field.vocabulary = field.vocabulary.select(&order);
                }
                order
            };
            // A first fit counts the rows that would be unseen if each were left out in turn.
            let known: u64 = match self.encoding {
                Some(_) => order.iter().map(|&code| counts[code]).filter(|&n| n > min_count).sum(),
                None => counts.iter().take(inherited).sum(),
            };
            let given: u64 = counts.iter().sum();
            unseen.push((given - known) as f64 / (given + seen.missing).max(1) as f64);
            maps.push(is_changed(&order).then(|| inverse(&order, counts.len())));
            seen.counts = pick(counts, &order);
        }
        (maps, unseen)
    }
}

impl Encoder {
    pub(super) fn set_limits(&mut self, min_count: u64, max: Option<usize>) -> Result<()> {
        require(min_count >= 1, "min_count", min_count, "at least 1")?;
        require(max != Some(0), "max_categories", 0, "at least 1")?;
        (self.min_count, self.max_categories) = (min_count, max);
        Ok(())
    }

    /// Whether an update may evict categories.
    pub(crate) fn evicts(&self) -> bool {
        self.max_categories.is_some()
    }

    /// Writes what pruning remembers, which only a resumable file needs.
    pub(crate) fn write_usage(&self, writer: &mut Writer) {
        let all = || self.fields.iter().map(|field| &field.usage).chain([&self.slot_usage]);
        let sizes = Vec::from_iter(all().map(|u| [u.known.len() as u32, u.waiting.len() as u32]));
        let total = |side: usize| sizes.iter().map(|pair| pair[side] as usize).sum::<usize>();
        if total(0) + total(1) > 0 {
            writer.array("usage.sizes", sizes.as_flattened());
            let known = all().flat_map(|usage| &usage.known).flat_map(|u| [u.update, u.rows]);
            writer.array_from("usage.known", 2 * total(0), known);
            let waiting = all().flat_map(|usage| &usage.waiting);
            let waiting = waiting.flat_map(|&(used, hash)| [used.update, used.rows, hash]);
            writer.array_from("usage.waiting", 3 * total(1), waiting);
        }
    }

    pub(super) fn read_usage(&mut self, reader: &Reader<'_>) -> Result<()> {
        if !reader.has("usage.sizes") {
            return Ok(());
        }
        let sizes: Vec<u32> = reader.array_of("usage.sizes", 2 * (self.fields.len() + 1))?;
        let total = |side| sizes.iter().skip(side).step_by(2).map(|&n| n as usize).sum::<usize>();
        let known: Vec<u32> = reader.array_of("usage.known", 2 * total(0))?;
        let waiting: Vec<u32> = reader.array_of("usage.waiting", 3 * total(1))?;
        let mut known = known.as_chunks().0.iter().map(|&[update, rows]| Use { update, rows });
        let mut waiting =
            waiting.as_chunks().0.iter().map(|&[update, rows, hash]| (Use { update, rows }, hash));
        let slots = self.slots.as_ref().map_or(0, |slots| slots.indices.len());
        let fields = self.fields.iter_mut().map(|f| (&mut f.usage, f.vocabulary.len()));
        for ((usage, codes), pair) in
            fields.chain([(&mut self.slot_usage, slots)]).zip(sizes.chunks(2))
        {
            check(pair[0] as usize <= codes, "the usage of the categories")?;
            usage.known = known.by_ref().take(pair[0] as usize).collect();
            usage.waiting = waiting.by_ref().take(pair[1] as usize).collect();
        }
        Ok(())
    }
}
