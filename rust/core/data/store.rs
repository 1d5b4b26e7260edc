//! A dataset's blocks: in memory up to a budget, and on disk beyond.

use super::block::{Block, Features, Words};
use super::derived::DerivedRecoding;
use super::spill::SpillBuffer;
use crate::{Result, parallel};

/// Bytes of encoded rows that streamed data may keep in memory.
pub(crate) const STREAM_BUDGET: usize = 32 << 20;

/// The changes that are known only after the last row: the derived fields, the order of the
/// classes, and which columns and categories stay.
#[derive(Debug, Default)]
pub(super) struct Recoding {
    /// It is applied first, to the codes as they were stored.
    pub(super) derived: DerivedRecoding,
    /// The new index of each class, if that changes.
    pub(super) classes: Option<Vec<u32>>,
    /// For each field, or once for sparse rows: the new codes, if they change.
    pub(super) codes: Vec<Option<Vec<u32>>>,
    /// The fields to remove, in ascending order.
    pub(super) dropped: Vec<usize>,
}

impl Recoding {
    fn apply(&self, block: &mut Block) {
        if let Features::Columns(all) = &mut block.features {
            self.derived.apply(all);
        }
        if let Some(map) = &self.classes {
            block.targets.iter_mut().for_each(|class| *class = f64::from(map[*class as usize]));
        }
        for (at, map) in self.codes.iter().enumerate() {
            match (&mut block.features, map) {
                (Features::Sparse(rows), Some(map)) => rows.recode(map),
                (Features::Columns(all), Some(map)) => all[at].recode(map),
                (_, None) => {}
            }
        }
        if let Features::Columns(all) = &mut block.features {
            self.dropped.iter().rev().for_each(|&at| drop(all.remove(at)));
        }
    }
}

#[derive(Debug)]
pub(super) struct Store {
    budget_left: usize,
    in_memory: Vec<Block>,
    /// The later blocks are in the spill buffer, vector after vector. `shapes` are empty blocks to
    /// read them into, with how many in a row have that shape.
    spill: SpillBuffer,
    shapes: Vec<(Block, usize)>,
    recoding: Recoding,
}

impl Store {
    pub(super) fn new(budget: usize) -> Self {
        Self {
            budget_left: budget,
            in_memory: Vec::new(),
            spill: SpillBuffer::new(0),
            shapes: Vec::new(),
            recoding: Recoding::default(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.in_memory.is_empty() && !self.is_spilled()
    }

    pub(super) fn is_spilled(&self) -> bool {
        !self.shapes.is_empty()
    }

    pub(super) fn push(&mut self, mut block: Block) -> Result<()> {
        let bytes: usize = block.parts().iter().map(|part| 4 * part.words().len()).sum();
        if bytes <= self.budget_left && !self.is_spilled() {
            self.budget_left -= bytes;
            self.in_memory.push(block);
            return Ok(());
        }
        for part in block.parts() {
            write_words(&mut self.spill, part.words())?;
            part.release();
        }
        match self.shapes.last_mut() {
            Some((shape, count)) if *shape == block => *count += 1,
            _ => self.shapes.push((block, 1)),
        }
        Ok(())
    }

    /// Recodes the blocks in memory now, and those on disk whenever they are read.
    pub(super) fn recode(&mut self, recoding: Recoding) {
        parallel::for_each(&mut self.in_memory, |block| recoding.apply(block));
        self.recoding = recoding;
    }

    pub(super) fn for_each(&self, mut visit: impl FnMut(&Block) -> Result<()>) -> Result<()> {
        self.in_memory.iter().try_for_each(&mut visit)?;
        let (mut at, mut buffer) = (0, Vec::new());
        let mut read = |out: &mut [u8]| {
            at += out.len() as u64;
            self.spill.read(at - out.len() as u64, out)
        };
        for (shape, count) in &self.shapes {
            let mut block = shape.clone();
            for _ in 0..*count {
                if !self.recoding.dropped.is_empty() || !self.recoding.derived.is_empty() {
                    block = shape.clone();
                }
                for part in block.parts() {
                    read_words(&mut read, part, &mut buffer)?;
                }
                self.recoding.apply(&mut block);
                visit(&block)?;
            }
        }
        Ok(())
    }
}

/// Added to each word before it is narrowed, so that `MISSING` and `UNSEEN` are small too.
const SHIFT: u32 = 2;

/// Writes the number of words, the bytes that each needs, and then the words at that width.
fn write_words(spill: &mut SpillBuffer, words: &[u32]) -> Result<()> {
    let shifted = words.iter().map(|word| word.wrapping_add(SHIFT));
    let width = match shifted.clone().fold(0, |bits, word| bits | word) {
        ..0x100 => 1,
        0x100..0x1_0000 => 2,
        _ => 4,
    };
    spill.append(bytemuck::cast_slice(&[words.len(), width]))?;
    match width {
        1 => spill.append(&shifted.map(|word| word as u8).collect::<Vec<_>>()),
        2 => {
            spill.append(bytemuck::cast_slice(&shifted.map(|word| word as u16).collect::<Vec<_>>()))
        }
        _ => spill.append(bytemuck::cast_slice(words)),
    }
}

fn read_words(
    read: &mut impl FnMut(&mut [u8]) -> Result<()>,
    part: &mut dyn Words,
    buffer: &mut Vec<u16>,
) -> Result<()> {
    fn widen<T: Copy + Into<u32>>(narrow: &[T], words: &mut [u32]) {
        words.iter_mut().zip(narrow).for_each(|(word, &x)| *word = x.into().wrapping_sub(SHIFT));
    }
    let mut head = [0usize; 2];
    read(bytemuck::cast_slice_mut(&mut head))?;
    let [len, width] = head;
    let words = part.refill(len);
    if width == 4 {
        return read(bytemuck::cast_slice_mut(words));
    }
    buffer.resize(len, 0);
    read(&mut bytemuck::cast_slice_mut(buffer)[..len * width])?;
    match width {
        1 => widen::<u8>(bytemuck::cast_slice(buffer), words),
        _ => widen(buffer, words),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::block::{Cells, MISSING, UNSEEN};
    use super::*;

    #[test]
    fn blocks_come_back_from_disk_at_every_width() {
        let block = |top: u32| Block {
            features: Features::Columns(vec![
                Cells::Codes(vec![top, MISSING, UNSEEN]),
                Cells::Numbers(vec![0.0, 0.0, f64::from(top)]),
                Cells::Lists {
                    ends: vec![0, 0, usize::from(top > 0)],
                    codes: vec![top; usize::from(top > 0)],
                },
            ]),
            targets: vec![0.0, 1.0, -2.5],
            weights: (top > 300).then(|| vec![0.5; 3]),
            split_keys: (top > 253).then(|| vec![0, top.into(), u64::MAX]),
        };
        let blocks = [0, 253, 254, 65_533, 65_534, 1 << 30].map(block);
        let (mut store, mut found) = (Store::new(0), Vec::new());
        blocks.iter().for_each(|block| store.push(block.clone()).unwrap());
        let keep = |block: &Block| {
            found.push(block.clone());
            Ok(())
        };
        store.for_each(keep).unwrap();
        assert!(store.is_spilled());
        assert_eq!(found, blocks);
    }
}
