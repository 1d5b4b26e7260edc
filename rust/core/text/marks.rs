//! Finds the next of a few bytes, looking at 64 bytes at a time.
//!
//! One look serves several cells. A call of `memchr` for each makes reading a fifth slower or more.

/// The positions in a text of any of `N` bytes. It is fastest when asked in rising order.
#[derive(Clone, Copy)]
pub(super) struct Marks<'a, const N: usize> {
    text: &'a [u8],
    wanted: [u8; N],
    /// Bit `i` of `mask` is set if `text[base + i]` is wanted.
    base: usize,
    mask: u64,
}

impl<'a, const N: usize> Marks<'a, N> {
    pub(super) fn new(text: &'a [u8], wanted: [u8; N]) -> Self {
        Self { text, wanted, base: 0, mask: window(text, wanted) }
    }

    /// The first position from `from` on that holds a wanted byte, or the text's length.
    #[inline(always)]
    pub(super) fn next(&mut self, from: usize) -> usize {
        let skip = from.wrapping_sub(self.base);
        if skip < 64 && self.mask >> skip != 0 {
            return from + (self.mask >> skip).trailing_zeros() as usize;
        }
        (self.base, self.mask) = search(self.text, self.wanted, from);
        self.text.len().min(self.base + self.mask.trailing_zeros() as usize)
    }
}

/// The start and mask of the first window from `from` on that has a mark.
#[inline(never)]
fn search<const N: usize>(text: &[u8], wanted: [u8; N], from: usize) -> (usize, u64) {
    let mut windows = (from..text.len()).step_by(64).map(|i| (i, window(&text[i..], wanted)));
    windows.find(|&(_, mask)| mask != 0).unwrap_or((text.len(), 0))
}

#[inline(always)]
fn window<const N: usize>(text: &[u8], wanted: [u8; N]) -> u64 {
    let hit = |byte: u8| wanted.iter().fold(false, |any, &mark| any | (mark == byte));
    let Some(bytes) = text.first_chunk::<64>() else {
        return text.iter().rev().fold(0, |mask, &byte| mask << 1 | u64::from(hit(byte)));
    };
    // The comparisons vectorise. The product gathers the low bits of eight bytes in the top byte.
    let mut hits = [0; 64];
    for (flag, &byte) in hits.iter_mut().zip(bytes) {
        *flag = u8::from(hit(byte));
    }
    let hits = std::hint::black_box(&hits).as_chunks::<8>().0.iter().enumerate();
    hits.fold(0, |mask, (i, eight)| {
        mask | u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56 << (8 * i)
    })
}
