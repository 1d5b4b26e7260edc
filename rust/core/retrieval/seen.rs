//! The items that each user has interacted with, which recommendations can exclude.

use crate::file::{Reader, Writer, check};
use crate::kernels::bytes::large_zeros;
use crate::linalg::split_by_lengths;
use crate::{Control, Result, parallel};

/// A list of items for each user, in compressed sparse row form.
#[derive(Clone, Debug)]
pub(crate) struct SeenItems {
    starts: Vec<usize>,
    /// Sorted within a user. A pair that occurred twice is listed twice.
    items: Vec<u32>,
    /// Whether the lists include the training pairs. False if the model was saved without them.
    pub(crate) complete: bool,
}

impl SeenItems {
    pub(crate) fn empty(users: usize) -> Self {
        Self { starts: vec![0; users + 1], items: Vec::new(), complete: false }
    }

    fn items_of(&self, user: usize) -> &[u32] {
        self.starts.get(user..user + 2).map_or(&[], |ends| &self.items[ends[0]..ends[1]])
    }

    pub(crate) fn contains(&self, user: usize, item: u32) -> bool {
        self.items_of(user).binary_search(&item).is_ok()
    }

    /// A copy with the (user, item) `pairs` added. `users` is the new number of users, which may
    /// grow.
    pub(crate) fn with_pairs(
        &self,
        users: usize,
        pairs: impl Iterator<Item = [u32; 2]> + Clone,
        control: &Control<'_>,
    ) -> Result<Self> {
        let mut lengths: Vec<_> = (0..users).map(|user| self.items_of(user).len()).collect();
        pairs.clone().for_each(|[user, _]| lengths[user as usize] += 1);
        let mut starts = vec![0; users + 1];
        (0..users).for_each(|user| starts[user + 1] = starts[user] + lengths[user]);

        let (mut items, mut next) = (large_zeros(starts[users]), starts.clone());
        for (index, [user, item]) in pairs.enumerate() {
            if index % (1 << 20) == 0 {
                control.check()?;
            }
            let position = &mut next[user as usize];
            items[*position] = item;
            *position += 1;
        }
        let lists = split_by_lengths(&mut items, lengths.into_iter());
        parallel::for_each(lists.into_iter().enumerate(), |(user, items)| {
            items[next[user] - starts[user]..].copy_from_slice(self.items_of(user));
            items.sort_unstable();
        });
        Ok(Self { starts, items, complete: self.complete })
    }

    pub(crate) fn write(&self, writer: &mut Writer) {
        writer.entry("complete", &self.complete);
        writer.array_from("starts", self.starts.len(), self.starts.iter().map(|&at| at as u64));
        writer.array("items", &self.items);
    }

    /// Reads the lists of `users` users. If the file has none, they are empty and not complete.
    pub(crate) fn read(reader: &Reader<'_>, users: usize, item_count: usize) -> Result<Self> {
        if !reader.has("items") {
            return Ok(Self::empty(users));
        }
        let starts = reader.array_of::<u64>("starts", users + 1)?;
        let items = reader.array::<u32>("items")?;
        let valid_starts =
            starts.is_sorted() && starts[0] == 0 && starts[users] == items.len() as u64;
        check(
            valid_starts && items.iter().all(|&item| (item as usize) < item_count),
            "the seen items",
        )?;
        let starts = starts.into_iter().map(|start| start as usize).collect();
        let seen = Self { starts, items, complete: reader.entry("complete")? };
        check((0..users).all(|user| seen.items_of(user).is_sorted()), "the seen items")?;
        Ok(seen)
    }
}
