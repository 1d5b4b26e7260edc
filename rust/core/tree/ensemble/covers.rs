//! Leaves' covers in a model file.
//!
//! A deep tree has few distinct covers, since most leaves hold a row or two. So `common_covers`
//! lists up to 30 of them, and a leaf has a five-bit *tag*: 0 for no cover, then one for each common
//! cover, and [`RARE`] for the next of `rare_covers`.

use crate::Result;
use crate::file::{Reader, Writer, check};

const RARE: u8 = 31;
/// The number of leaves that decide which covers are common.
const SAMPLE: usize = 4096;

/// Writes the covers, and returns each one's tag.
pub(super) fn write(w: &mut Writer, covers: &[f32]) -> Vec<u8> {
    let sample = covers.iter().step_by(covers.len().div_ceil(SAMPLE).max(1));
    let mut sample: Vec<u32> = sample.map(|cover| cover.to_bits()).collect();
    sample.sort_unstable();
    let runs = sample.chunk_by(|a, b| a == b).filter(|run| run.len() > 1);
    let mut runs: Vec<u64> = runs.map(|run| (run.len() as u64) << 32 | u64::from(run[0])).collect();
    runs.sort_unstable();
    let commonest = runs.iter().rev().take(usize::from(RARE) - 1);
    let common: Vec<f32> = commonest.map(|&run| f32::from_bits(run as u32)).collect();
    let mut rare = Vec::new();
    let tag = |cover: &f32| match common.iter().position(|listed| listed == cover) {
        Some(position) => position as u8 + 1,
        None => {
            rare.push(*cover);
            RARE
        }
    };
    let tags = covers.iter().map(tag).collect();
    w.array("common_covers", &common);
    w.array("rare_covers", &rare);
    tags
}

/// Turns leaves' tags back into covers.
pub(super) struct CoverReader {
    common: Vec<f32>,
    rare: std::vec::IntoIter<f32>,
}

impl CoverReader {
    /// `None` if the trees were saved without covers.
    pub(super) fn new(r: &Reader) -> Result<Option<Self>> {
        if !r.has("common_covers") {
            return Ok(None);
        }
        let (common, rare) = (r.array::<f32>("common_covers")?, r.array::<f32>("rare_covers")?);
        let valid = |cover: &f32| cover.is_finite() && *cover >= 0.0;
        check(common.iter().chain(&rare).all(valid), "a leaf's cover")?;
        Ok(Some(Self { common, rare: rare.into_iter() }))
    }

    pub(super) fn next(&mut self, tag: u8) -> Option<f32> {
        match tag {
            RARE => self.rare.next(),
            _ => self.common.get(usize::from(tag).checked_sub(1)?).copied(),
        }
    }

    pub(super) fn unread(&self) -> usize {
        self.rare.len()
    }
}
