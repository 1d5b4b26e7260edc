//! Tells counts from ids, under a name such as `campaign` or `session` that could be either's.
//!
//! A count has one peak at a small value, and thins out to nothing. Ids are about equally frequent,
//! or frequent in no order.

/// What the frequencies of a column's values look like.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Frequencies {
    Ids,
    /// They fall from one peak, but don't thin out, as when ids are numbered by popularity.
    Doubtful,
    Counts,
}

/// How often each small whole number occurs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Histogram(Vec<u64>);

impl Histogram {
    /// Counts a value. `false` if it is no small whole number, so that the column holds no counts.
    pub(crate) fn add(&mut self, value: f64) -> bool {
        let fits = (0.0..1000.0).contains(&value) && value.fract() == 0.0;
        if fits {
            self.0.resize(self.0.len().max(value as usize + 1), 0);
            self.0[value as usize] += 1;
        }
        fits
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, more)| *own += more);
    }

    pub(crate) fn frequencies(&self) -> Frequencies {
        let lowest = self.0.iter().position(|&rows| rows > 0).unwrap_or(0);
        let (counts, total) = (&self.0[lowest..], self.0.iter().sum::<u64>() as f64);
        let share = |counts: &[u64]| counts.iter().sum::<u64>() as f64 / total;
        let peak = (0..counts.len()).rev().max_by_key(|&at| counts[at]).unwrap_or(0);
        // The rows by which frequencies rise away from the peak, beyond two standard deviations.
        let rise = |at: usize| {
            let (near, far) = if at < peak { (at + 1, at) } else { (at, at + 1) };
            let (near, far) = (counts[near] as f64, counts[far] as f64);
            (far - near - 2.0 * (far + near).sqrt()).max(0.0)
        };
        let bumps: f64 = (0..counts.len().saturating_sub(1)).map(rise).sum();
        let is_small = share(&self.0[..self.0.len().min(30)]) >= 0.75;
        if total < 50.0 || counts.len() < 4 || !is_small || bumps > 0.01 * total {
            return Frequencies::Ids;
        }
        let last_quarter = share(&counts[counts.len() - counts.len() / 4..]);
        let highest = counts[counts.len() - 1] as f64;
        match last_quarter {
            ..0.04 if counts.len() >= 6 && highest <= 5.0 + total / 5000.0 => Frequencies::Counts,
            ..0.1 => Frequencies::Doubtful,
            _ => Frequencies::Ids,
        }
    }
}
