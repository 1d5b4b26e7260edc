//! A fit: hold events out, learn the ranker on them, and build the signals from all.

use std::sync::Arc;

use super::content::Content;
use super::events::Events;
use super::popularity::Clock;
use super::signals::{Setting, Signals};
use super::validation::HeldOutUsers;
use super::{Recommender, RecommenderParams};
use crate::data::quoted;
use crate::random::keyed;
use crate::{Control, Dataset, Error, Progress, Result, parallel};

/// The ranker learns on at most this many users.
const HELD_OUT_USERS: usize = 5000;
/// If some items have features and no events, then the same share of the others, within these bounds,
/// is hidden from the signals that the ranker learns on. Otherwise it would never list such items.
const HIDDEN_SHARES: (f64, f64) = (0.02, 0.1);
/// A random holdout has events from the same visits as the history, and so flatters the sharpest
/// signals. The ranker then keeps this share of the untrained one, unless items are hidden: the
/// untrained ranker has no place for those.
const UNTRAINED_SHARE: f32 = 1.0 / 3.0;

impl RecommenderParams {
    /// Fits a log that [`events`](Self::events) or [`read_events`](Self::read_events) has encoded.
    pub fn fit(&self, events: &Dataset<'_>) -> Result<Recommender> {
        self.fit_with(events, None, &Control::default())
    }

    /// [`fit`](Self::fit), with a table of [`items`](Self::items), and with progress and
    /// cancellation. Items of the table that have no events can be listed too.
    pub fn fit_with(
        &self,
        events: &Dataset<'_>,
        items: Option<&Dataset<'_>>,
        control: &Control<'_>,
    ) -> Result<Recommender> {
        let report = |done| control.report(Progress::new("stage", done, 2));
        report(0)?;
        let columns = self.fields(events.encoder())?;
        let mut encoder = events.encoder().only(&[columns.user, columns.item]);
        let fields = if columns.user < columns.item { [0, 1] } else { [1, 0] };
        let (events, time) = Events::new(events, columns, control)?;
        if let Some(name) = self.time.as_ref().filter(|_| self.use_time && time.is_none()) {
            return Err(Error::data(format!(
                "time: column {} must hold dates or numbers, such as positions",
                quoted(name)
            )));
        }
        let warm = encoder.vocabulary(fields[1]).len();
        let content =
            items.map(|table| Content::new(table, &mut encoder, fields[1])).transpose()?;
        let (content, items) =
            (content.flatten().map(Arc::new), encoder.vocabulary(fields[1]).len());

        let cut = time.as_ref().and_then(|time| events.view().cut(time.has_instants));
        let clock = cut.and_then(|_| Clock::of(&events));
        let has_cold = warm < items && content.is_some();
        let share = (1.0 - warm as f64 / items as f64).clamp(HIDDEN_SHARES.0, HIDDEN_SHARES.1);
        let threshold = if has_cold { (share * u64::MAX as f64) as u64 } else { 0 };
        let untrained_share = if time.is_none() && !has_cold { UNTRAINED_SHARE } else { 0.0 };
        let seeds = [0, 1, 2, 3].map(|purpose| keyed(self.random_state, purpose));
        let is_hidden = |item: u32| keyed(seeds[0], item.into()) < threshold;
        let holdout = events.view().holdout(cut, &is_hidden, HELD_OUT_USERS, seeds[1]);

        let setting =
            Setting { items, repeats: self.repeats, has_time: time.is_some(), clock, content };
        let (held_out, low_rank) =
            HeldOutUsers::new(&events, holdout, setting.clone(), seeds[2], control)?;
        report(1)?;
        let (trained, signals) = parallel::join(
            || held_out.train(untrained_share, seeds[3], control),
            || Signals::new(&events, setting, low_rank, seeds[2], control),
        );
        let ((ranker, validation), signals) = (trained?, signals?);
        report(2)?;
        let params = self.clone();
        Ok(Recommender {
            params,
            encoder: encoder.into(),
            fields,
            time,
            events,
            signals,
            ranker,
            validation,
            listers: Default::default(),
        })
    }
}
