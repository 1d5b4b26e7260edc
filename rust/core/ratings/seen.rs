//! The items that each user has rated.

use rayon::prelude::*;

use super::lists::cut;
use super::triplets::{ITEMS, Triplets, USERS};
use crate::file::{Reader, Writer, check};
use crate::{Control, Result};

#[derive(Clone, Debug)]
pub(super) struct Seen {
    pub(super) starts: Vec<usize>,
    /// Sorted within a user. A pair that was rated twice is listed twice.
    pub(super) items: Vec<u32>,
    /// False if the training ratings were left out of the model's file.
    pub(super) complete: bool,
}

impl Seen {
    pub(super) fn none(users: usize) -> Self {
        Self { starts: vec![0; users + 1], items: Vec::new(), complete: false }
    }

    fn of(&self, user: usize) -> &[u32] {
        self.starts.get(user..user + 2).map_or(&[], |ends| &self.items[ends[0]..ends[1]])
    }

    pub(super) fn contains(&self, user: usize, item: u32) -> bool {
        self.of(user).binary_search(&item).is_ok()
    }

    /// These pairs and those of `triplets`, which may have more users.
    pub(super) fn with(&self, triplets: &Triplets, control: &Control<'_>) -> Result<Self> {
        let users = triplets.sizes[USERS];
        let known = || {
            triplets
                .ratings
                .iter()
                .filter(|r| (0..2).all(|s| r.rows[s] as usize + 1 < triplets.sizes[s]))
        };
        let mut lengths: Vec<_> = (0..users).map(|user| self.of(user).len()).collect();
        known().for_each(|rating| lengths[rating.rows[USERS] as usize] += 1);
        let mut starts = vec![0; users + 1];
        (0..users).for_each(|user| starts[user + 1] = starts[user] + lengths[user]);

        let (mut items, mut next) = (vec![0; starts[users]], starts.clone());
        for (index, rating) in known().enumerate() {
            if index % (1 << 20) == 0 {
                control.check()?;
            }
            let place = &mut next[rating.rows[USERS] as usize];
            items[*place] = rating.rows[ITEMS];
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

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.entry("complete", &self.complete);
        writer.array("starts", &self.starts.iter().map(|&start| start as u64).collect::<Vec<_>>());
        writer.array("items", &self.items);
    }

    pub(super) fn read(reader: &Reader<'_>, sizes: [usize; 2]) -> Result<Self> {
        if !reader.has("items") {
            return Ok(Self::none(sizes[USERS]));
        }
        let starts = reader.array_of::<u64>("starts", sizes[USERS] + 1)?;
        let items = reader.array::<u32>("items")?;
        let spans =
            starts.is_sorted() && starts[0] == 0 && starts[sizes[USERS]] == items.len() as u64;
        check(
            spans && items.iter().all(|&item| item as usize + 1 < sizes[ITEMS]),
            "the seen items",
        )?;
        let starts = starts.into_iter().map(|start| start as usize).collect();
        let seen = Self { starts, items, complete: reader.entry("complete")? };
        check((0..sizes[USERS]).all(|user| seen.of(user).is_sorted()), "the seen items")?;
        Ok(seen)
    }
}
