//! The items that each user has rated.

use rayon::prelude::*;

use crate::file::{Reader, Writer, check};
use crate::linalg::cut;
use crate::{Control, Result};

#[derive(Clone, Debug)]
pub(crate) struct Seen {
    starts: Vec<usize>,
    /// Sorted within a user. A pair that was rated twice is listed twice.
    items: Vec<u32>,
    /// False if the training ratings were left out of the model's file.
    pub(crate) complete: bool,
}

impl Seen {
    pub(crate) fn none(users: usize) -> Self {
        Self { starts: vec![0; users + 1], items: Vec::new(), complete: false }
    }

    fn of(&self, user: usize) -> &[u32] {
        self.starts.get(user..user + 2).map_or(&[], |ends| &self.items[ends[0]..ends[1]])
    }

    pub(crate) fn contains(&self, user: usize, item: u32) -> bool {
        self.of(user).binary_search(&item).is_ok()
    }

    /// These lists with the (user, item) `pairs` added, for `users` users, which may be more than now.
    pub(crate) fn with(
        &self,
        users: usize,
        pairs: impl Iterator<Item = [u32; 2]> + Clone,
        control: &Control<'_>,
    ) -> Result<Self> {
        let mut lengths: Vec<_> = (0..users).map(|user| self.of(user).len()).collect();
        pairs.clone().for_each(|[user, _]| lengths[user as usize] += 1);
        let mut starts = vec![0; users + 1];
        (0..users).for_each(|user| starts[user + 1] = starts[user] + lengths[user]);

        let (mut items, mut next) = (vec![0; starts[users]], starts.clone());
        for (index, [user, item]) in pairs.enumerate() {
            if index % (1 << 20) == 0 {
                control.check()?;
            }
            let place = &mut next[user as usize];
            items[*place] = item;
            *place += 1;
        }
        cut(&mut items, lengths.into_iter()).into_par_iter().enumerate().for_each(
            |(user, items)| {
                items[next[user] - starts[user]..].copy_from_slice(self.of(user));
                items.sort_unstable();
            },
        );
        Ok(Self { starts, items, complete: self.complete })
    }

    pub(crate) fn write(&self, writer: &mut Writer) {
        writer.entry("complete", &self.complete);
        writer.array("starts", &self.starts.iter().map(|&start| start as u64).collect::<Vec<_>>());
        writer.array("items", &self.items);
    }

    /// Reads the lists of `users` users. If the file has none, they are empty and not complete.
    pub(crate) fn read(reader: &Reader<'_>, users: usize, item_count: usize) -> Result<Self> {
        if !reader.has("items") {
            return Ok(Self::none(users));
        }
        let starts = reader.array_of::<u64>("starts", users + 1)?;
        let items = reader.array::<u32>("items")?;
        let spans = starts.is_sorted() && starts[0] == 0 && starts[users] == items.len() as u64;
        check(spans && items.iter().all(|&item| (item as usize) < item_count), "the seen items")?;
        let starts = starts.into_iter().map(|start| start as usize).collect();
        let seen = Self { starts, items, complete: reader.entry("complete")? };
        check((0..users).all(|user| seen.of(user).is_sorted()), "the seen items")?;
        Ok(seen)
    }
}
