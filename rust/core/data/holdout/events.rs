//! The holdout of an event log: some users give up some of their events.
//!
//! It imitates what a recommender is asked for. With a clock that all users share, the latest
//! events are held out. With only an order, each user's last ones are, and with no time, a random
//! fifth of each user's.

use crate::random::keyed;

/// The share of the events that lie after a cut in time.
const LATEST_SHARE: f64 = 0.12;
/// A cut in time is used if this share of the users have events on both sides.
const MIN_CROSSING_SHARE: f64 = 0.1;
/// A user gives up a tenth of an ordered history, but no more events than this.
const MAX_LAST_EVENTS: usize = 10;

/// Events by user, and within a user by time.
#[derive(Clone, Copy)]
pub(crate) struct EventRows<'a> {
    /// User `u` has the events `starts[u]..starts[u + 1]`, at least one.
    pub(crate) starts: &'a [usize],
    pub(crate) items: &'a [u32],
    /// Empty if the log has no time.
    pub(crate) times: &'a [f64],
}

pub(crate) struct EventHoldout {
    /// For each event, whether it is kept from training.
    pub(crate) held_out: Vec<bool>,
    /// For each event, whether it is among those to be predicted.
    pub(crate) targets: Vec<bool>,
    /// The users to validate on, in random order.
    pub(crate) users: Vec<u32>,
    /// Says which events are held out.
    pub(crate) description: String,
}

impl EventRows<'_> {
    fn users(&self) -> impl ExactSizeIterator<Item = std::ops::Range<usize>> {
        self.starts.windows(2).map(|ends| ends[0]..ends[1])
    }

    /// The time after which the latest events lie, if enough users have events on both sides of it.
    /// Unless the times are known to be `instants`, they may count each user's own events.
    pub(crate) fn cut(&self, instants: bool) -> Option<f64> {
        let mut times = self.times.to_vec();
        let earlier = ((1.0 - LATEST_SHARE) * times.len().checked_sub(1)? as f64) as usize;
        let (first, last) =
            times.iter().fold((f64::MAX, f64::MIN), |(a, b), &t| (t.min(a), t.max(b)));
        let mut cut = *times.select_nth_unstable_by(earlier, f64::total_cmp).1;
        if cut == last {
            cut = times.into_iter().filter(|&time| time < last).max_by(f64::total_cmp)?;
        }
        let share = |holds: &dyn Fn(f64, f64) -> bool| {
            let users = self.users().filter(|u| holds(self.times[u.start], self.times[u.end - 1]));
            users.count() as f64 / self.users().len() as f64
        };
        let crossing = share(&|start, end| start <= cut && end > cut);
        // Nearly everyone's positions start at the lowest, and only long histories reach the cut.
        let are_positions = !instants && share(&|start, _| start == first) > 0.5 && crossing < 0.5;
        (crossing >= MIN_CROSSING_SHARE && !are_positions).then_some(cut)
    }

    /// Holds out all events after `cut`, or without one, some events of each of `max_users` users.
    /// The events of the items that are `hidden` are all kept from training too. With a time, only
    /// the late ones among them are targets.
    pub(crate) fn holdout(
        &self,
        cut: Option<f64>,
        hidden: &dyn Fn(u32) -> bool,
        max_users: usize,
        seed: u64,
    ) -> EventHoldout {
        let is_late = |event: usize| cut.is_some_and(|cut| self.times[event] > cut);
        let is_eligible = |events: &std::ops::Range<usize>| match cut {
            Some(_) => !is_late(events.start) && is_late(events.end - 1),
            None => events.len() >= 2,
        };
        let eligible = self.users().enumerate().filter(|(_, events)| is_eligible(events));
        let mut users: Vec<_> =
            eligible.map(|(user, _)| (keyed(seed, user as u64), user)).collect();
        users.sort_unstable();
        users.truncate(max_users);

        let is_target =
            |at: usize| is_late(at) || (self.times.is_empty() && hidden(self.items[at]));
        let mut targets: Vec<_> = (0..self.items.len()).map(is_target).collect();
        for &(key, user) in users.iter().filter(|_| cut.is_none()) {
            let (start, end) = (self.starts[user], self.starts[user + 1]);
            let (mut pool, mut count) = (start..end, ((end - start + 2) / 5).max(1));
            if !self.times.is_empty() && self.times[start] < self.times[end - 1] {
                // Whole baskets are held out, but never the first.
                let time = self.times[end - ((end - start) / 10).clamp(1, MAX_LAST_EVENTS)];
                let is_kept = |&t: &f64| t < time || t == self.times[start];
                pool.start += self.times[start..end].partition_point(is_kept);
                count = pool.len();
            }
            let mut events: Vec<_> = pool.map(|event| (keyed(key, event as u64), event)).collect();
            events.sort_unstable();
            events[..count].iter().for_each(|&(_, event)| targets[event] = true);
        }
        let description = match cut {
            Some(_) => {
                let late = (0..self.items.len()).filter(|&event| is_late(event)).count();
                format!(
                    "the latest {:.0} % of the events",
                    100.0 * late as f64 / targets.len() as f64
                )
            }
            None if self.times.is_empty() => "a random fifth of the events".into(),
            None => "the last events".into(),
        };
        EventHoldout {
            held_out: targets
                .iter()
                .zip(self.items)
                .map(|(&is, &item)| is || hidden(item))
                .collect(),
            targets,
            users: users.iter().map(|user| user.1 as u32).collect(),
            description,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The times of each of 50 users' events, with a holdout of 20 of those users.
    fn split(times_of: fn(usize) -> Vec<f64>, timed: bool) -> (Option<f64>, Vec<Vec<bool>>, usize) {
        let histories: Vec<_> = (0..50).map(times_of).collect();
        let starts: Vec<_> = (0..=50).map(|user| histories[..user].concat().len()).collect();
        let (times, items) = (histories.concat(), vec![0; starts[50]]);
        let rows =
            EventRows { starts: &starts, items: &items, times: if timed { &times } else { &[] } };
        let holdout = rows.holdout(rows.cut(false), &|_| false, 20, 0);
        let flags = rows.users().map(|events| holdout.held_out[events].to_vec()).collect();
        (rows.cut(false), flags, holdout.users.len())
    }

    fn counts(flags: &[Vec<bool>]) -> Vec<usize> {
        flags
            .iter()
            .map(|user| user.iter().filter(|&&held| held).count())
            .filter(|&n| n > 0)
            .collect()
    }

    #[test]
    fn a_shared_clock_is_cut_for_everyone() {
        let (cut, flags, users) =
            split(|user| (0..10).map(|k| (50 * k + user) as f64).collect(), true);
        assert_eq!((cut, users), (Some(439.0), 20));
        assert_eq!(counts(&flags).iter().sum::<usize>(), 60);
        assert!(flags.iter().all(|user| user.is_sorted()));
    }

    #[test]
    fn positions_are_no_clock() {
        let (cut, flags, _) = split(|user| (0..5 + user % 15).map(|k| k as f64).collect(), true);
        assert_eq!((cut, counts(&flags)), (None, vec![1; 20]));
        assert!(flags.iter().all(|user| user.is_sorted()));
    }

    #[test]
    fn baskets_stay_whole_and_the_first_is_kept() {
        let (cut, flags, _) =
            split(|user| [0, 0, 1, 1, 1].map(|k| (9 * user + k) as f64).into(), true);
        assert_eq!((cut, counts(&flags)), (None, vec![3; 20]));
    }

    #[test]
    fn early_events_of_hidden_items_are_no_targets() {
        let times = [0.0, 1.0, 2.0, 3.0];
        let rows = EventRows { starts: &[0, 4], items: &[7, 1, 2, 3], times: &times };
        let holdout = rows.holdout(Some(2.5), &|item| item == 7, 1, 0);
        assert_eq!(holdout.held_out, [true, false, false, true]);
        assert_eq!(holdout.targets, [false, false, false, true]);
    }

    #[test]
    fn without_a_time_a_fifth_is_drawn() {
        let (_, flags, users) = split(|_| vec![0.0; 15], false);
        assert_eq!((counts(&flags), users), (vec![3; 20], 20));
        assert!(!flags.iter().all(|user| user.is_sorted()));
    }
}
