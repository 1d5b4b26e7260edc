//! The events of a log, by user and in the order of time.

use serde::{Deserialize, Serialize};

use super::LogColumns;
use super::storage::{read_pattern, write_pattern};
use crate::data::{Cells, ColumnKind, EventRows, Features, quoted};
use crate::file::{Reader, Writer};
use crate::limits::check_memory;
use crate::linalg::{Csr, split_by_lengths};
use crate::retrieval::{check_ids, codes};
use crate::values::Spelling;
use crate::{Control, Dataset, Error, Result, parallel};

/// A user's events, oldest first. Those at one time are a *basket*, and are sorted by item.
#[derive(Clone, Copy, Default)]
pub(super) struct History<'a> {
    pub(super) items: &'a [u32],
    /// Empty if the log has no time.
    pub(super) times: &'a [f64],
}

impl<'a> History<'a> {
    /// The items of each basket. There is none without a time.
    pub(super) fn baskets(self) -> impl Iterator<Item = &'a [u32]> {
        let mut rest = self.items;
        self.times.chunk_by(|a, b| a == b).filter_map(move |times| rest.split_off(..times.len()))
    }
}

/// The column that a log's times came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct TimeColumn {
    pub(super) name: String,
    /// Whether it holds dates, and not plain numbers.
    pub(super) has_instants: bool,
    pub(super) spelling: Spelling,
    /// Whether a basket has two events or more on average.
    pub(super) has_baskets: bool,
}

/// Every user's [`History`].
#[derive(Default)]
pub(super) struct Events {
    /// A row of items for each user.
    pub(super) rows: Csr<()>,
    pub(super) times: Vec<f64>,
}

impl Events {
    /// The events of an encoded log, and their time column unless it holds neither dates nor numbers.
    pub(super) fn new(
        dataset: &Dataset<'_>,
        LogColumns { user, item, time }: LogColumns,
        control: &Control<'_>,
    ) -> Result<(Self, Option<TimeColumn>)> {
        let encoder = dataset.encoder();
        let is_other = |&at: &usize| encoder.fields()[at].kind != ColumnKind::Category;
        if let Some(field) = [user, item].into_iter().find(is_other) {
            let name = quoted(&encoder.name(field));
            return Err(Error::data(format!(
                "column {name} must hold one id a row, and be read as a category"
            )));
        }
        check_ids(dataset, [user, item], "event")?;
        check_memory("the events", 80.0 * dataset.rows() as f64)?;
        // Positions under a name like `order_id` were read as categories.
        let as_numbers = |field| -> Option<Vec<f64>> {
            let number = |key: &str| key.parse().ok().filter(|x: &f64| x.is_finite());
            encoder.vocabulary(field).keys().map(number).collect()
        };
        let time = time.filter(|&at| encoder.fields()[at].kind != ColumnKind::List);
        let (time, numbers) = time.and_then(|field| Some((field, as_numbers(field)?))).unzip();
        let number = |&code: &u32| numbers.as_ref()?.get(code as usize).copied();

        let (mut pairs, mut times) = (Vec::with_capacity(dataset.rows()), Vec::new());
        dataset.for_each_block(|_, block| {
            let [users, items] = codes(&block.features, [user, item]);
            pairs.extend(users.iter().copied().zip(items.iter().copied()));
            if let (Features::Columns(columns), Some(field)) = (&block.features, time) {
                match &columns[field] {
                    Cells::Numbers(numbers) => times.extend_from_slice(numbers),
                    cells => {
                        times.extend(cells.codes().iter().map(|c| number(c).unwrap_or(f64::NAN)))
                    }
                }
            }
            control.check()
        })?;
        let time = time.filter(|_| fill_gaps(&mut times));
        let time_of = |event: usize| times.get(event).copied().unwrap_or(0.0);
        let entries = pairs.iter().enumerate().map(|(at, &(user, item))| (user, item, time_of(at)));
        let by_user = Csr::from_entries(encoder.vocabulary(user).len(), entries);
        let events = Self::sorted(by_user, time.is_some());
        let baskets = (0..events.users()).map(|user| events.history(user).baskets().count());
        let has_baskets = 2 * baskets.sum::<usize>() <= dataset.rows();
        let column = time.map(|field| TimeColumn {
            name: encoder.name(field),
            has_instants: encoder.fields()[field].kind == ColumnKind::Time,
            spelling: encoder.spelling(field).clone(),
            has_baskets,
        });
        Ok((events, column))
    }

    /// From each user's items and times, in any order.
    pub(super) fn sorted(by_user: Csr<f64>, has_time: bool) -> Self {
        let Csr { starts, mut indices, values: mut times } = by_user;
        let lengths = || starts.windows(2).map(|ends| ends[1] - ends[0]);
        let items = split_by_lengths(&mut indices, lengths());
        let mut rows: Vec<_> =
            items.into_iter().zip(split_by_lengths(&mut times, lengths())).collect();
        let sort = |rows: &mut [(&mut [u32], &mut [f64])]| {
            let mut events = Vec::new();
            for (items, times) in rows {
                if !has_time {
                    items.sort_unstable();
                    continue;
                }
                events.clear();
                events.extend(times.iter().map(|time| time + 0.0).zip(items.iter().copied()));
                events.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
                events.iter().enumerate().for_each(|(at, &event)| (times[at], items[at]) = event);
            }
        };
        match rows.len() {
            ..=1 => sort(&mut rows),
            _ => parallel::for_each(rows.chunks_mut(256), sort),
        }
        let rows = Csr { starts, values: vec![(); indices.len()], indices };
        Self { rows, times: if has_time { times } else { Vec::new() } }
    }

    pub(super) fn users(&self) -> usize {
        self.rows.rows()
    }

    /// That of an unknown user is empty.
    pub(super) fn history(&self, user: usize) -> History<'_> {
        let span = if user < self.users() { self.rows.span(user) } else { 0..0 };
        History {
            items: &self.rows.indices[span.clone()],
            times: self.times.get(span).unwrap_or(&[]),
        }
    }

    pub(super) fn view(&self) -> EventRows<'_> {
        EventRows { starts: &self.rows.starts, items: &self.rows.indices, times: &self.times }
    }

    /// A copy without the events that are flagged.
    pub(super) fn without(&self, flags: &[bool]) -> Self {
        let mut rows = Csr::default();
        for user in 0..self.users() {
            let kept = self.rows.span(user).filter(|&event| !flags[event]);
            rows.push_row(kept.map(|event| (self.rows.indices[event], ())));
        }
        let times = self.times.iter().zip(flags).filter(|event| !event.1).map(|event| *event.0);
        Self { rows, times: times.collect() }
    }

    /// The time before which a `share` of the events lie. There must be times.
    pub(super) fn time_quantile(&self, share: f64) -> f64 {
        let rank = (share * (self.times.len() - 1) as f64).round() as usize;
        *self.times.clone().select_nth_unstable_by(rank, f64::total_cmp).1
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        write_pattern(&self.rows, writer);
        writer.array("times", &self.times);
    }

    /// Reads the events of `[users, items]`. There are none if they were not saved.
    pub(super) fn read(reader: &Reader<'_>, shape: [usize; 2], has_time: bool) -> Result<Self> {
        if !reader.has("starts") {
            return Ok(Self::default());
        }
        let rows = read_pattern(reader, shape)?;
        let times = reader.floats("times", if has_time { rows.indices.len() } else { 0 })?;
        Ok(Self { rows, times })
    }
}

/// Makes the missing times the earliest. Returns whether any was known.
pub(super) fn fill_gaps(times: &mut [f64]) -> bool {
    let earliest = times.iter().copied().fold(f64::INFINITY, f64::min);
    times.iter_mut().filter(|time| time.is_nan()).for_each(|time| *time = earliest);
    earliest.is_finite()
}
