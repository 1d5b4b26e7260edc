//! A dataset's blocks: in memory up to a budget, and on disk beyond.

use rayon::prelude::*;

use super::block::{Block, Features};
use super::tape::Tape;
use crate::Result;

/// Bytes of encoded rows that streamed data may keep in memory.
pub(crate) const STREAM_BUDGET: usize = 32 << 20;

/// What only the last row settles: the order of the classes, and which columns and categories stay.
#[derive(Debug, Default)]
pub(super) struct Recoding {
    /// The new index of each class, if that changes.
    pub(super) classes: Option<Vec<u32>>,
    /// For each field, or once for sparse rows: the new codes, if they change.
    pub(super) codes: Vec<Option<Vec<u32>>>,
    /// The fields that go, rising.
    pub(super) dropped: Vec<usize>,
}

impl Recoding {
    fn apply(&self, block: &mut Block) {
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
    room: usize,
    held: Vec<Block>,
    /// The later blocks are on the tape, each as its length in bytes and then the bytes of each
    /// part. `shapes` are empty blocks to read them into, with how many in a row have that shape.
    tape: Tape,
    shapes: Vec<(Block, usize)>,
    recoding: Recoding,
}

impl Store {
    pub(super) fn new(budget: usize) -> Self {
        Self {
            room: budget,
            held: Vec::new(),
            tape: Tape::new(0),
            shapes: Vec::new(),
            recoding: Recoding::default(),
        }
    }

    pub(super) fn is_spilled(&self) -> bool {
        !self.shapes.is_empty()
    }

    pub(super) fn push(&mut self, mut block: Block) -> Result<()> {
        let bytes: usize = block.parts().iter().map(|part| part.bytes().len()).sum();
        if bytes <= self.room && !self.is_spilled() {
            self.room -= bytes;
            self.held.push(block);
            return Ok(());
        }
        for part in block.parts() {
            self.tape.append(&part.bytes().len().to_le_bytes())?;
            self.tape.append(part.bytes())?;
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
        self.held.par_iter_mut().for_each(|block| recoding.apply(block));
        self.recoding = recoding;
    }

    pub(super) fn for_each(&self, mut visit: impl FnMut(&Block) -> Result<()>) -> Result<()> {
        self.held.iter().try_for_each(&mut visit)?;
        let mut at = 0;
        let mut read = |out: &mut [u8]| {
            at += out.len() as u64;
            self.tape.read(at - out.len() as u64, out)
        };
        for (shape, count) in &self.shapes {
            let mut block = shape.clone();
            for _ in 0..*count {
                if !self.recoding.dropped.is_empty() {
                    block = shape.clone();
                }
                for part in block.parts() {
                    let mut len = [0; size_of::<usize>()];
                    read(&mut len)?;
                    read(part.refill(usize::from_le_bytes(len)))?;
                }
                self.recoding.apply(&mut block);
                visit(&block)?;
            }
        }
        Ok(())
    }
}
