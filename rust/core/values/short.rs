//! Short plain numbers, which most cells are, read eight bytes at a time.
//!
//! A loop over a cell's bytes ends at a point that the processor can't predict. These steps take
//! the same path whatever the length. With a library's parser alone, reading numbers takes half as
//! long again.

const ONES: u64 = 0x0101_0101_0101_0101;

/// A cell that is an optional minus, then up to eight bytes: digits and at most one inner mark.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Short {
    negative: bool,
    /// One digit in each byte, the last in the top one.
    digits: u64,
    /// How many digits stand before the decimal mark, and after it.
    pub(crate) whole: usize,
    pub(crate) fraction: usize,
    pub(crate) starts_with_zero: bool,
}

impl Short {
    /// `None` means only that `cell`, a part of `text`, needs the general parser.
    #[inline(always)]
    pub(crate) fn read(cell: &[u8], text: &[u8], decimal: u8) -> Option<Self> {
        let negative = *cell.first()? == b'-';
        let cell = &cell[usize::from(negative)..];
        let length = Some(cell.len()).filter(|length| (1..=8).contains(length))?;
        let onward = text.get(cell.as_ptr().addr().wrapping_sub(text.as_ptr().addr())..);
        let bytes = u64::from_le_bytes(*onward?.first_chunk()?) ^ (ONES * 0x30);
        let starts_with_zero = bytes as u8 == 0;
        let digits = bytes << (64 - 8 * length);
        // The top bit of each byte that is above 9.
        let others = (digits.wrapping_add(ONES * 0x76) | digits) & (ONES * 0x80);
        if others == 0 {
            return Some(Self { negative, digits, whole: length, fraction: 0, starts_with_zero });
        }
        let shift = others.trailing_zeros() - 7;
        let fraction = 7 - shift as usize / 8;
        let whole = length - 1 - fraction;
        let is_mark = (others & (others - 1) == 0) & ((digits >> shift) as u8 == decimal ^ 0x30);
        let (before, after) = (digits & ((1 << shift) - 1), digits & (!0xff << shift));
        let digits = before << 8 | after;
        let number = Self { negative, digits, whole, fraction, starts_with_zero };
        (is_mark & (whole > 0) & (fraction > 0)).then_some(number)
    }

    #[inline(always)]
    pub(crate) fn ends_with_zero(self) -> bool {
        self.digits >> 56 == 0
    }

    /// The digits as a number: neighbours are joined into pairs, then fours, then all eight.
    #[inline(always)]
    fn magnitude(self) -> i64 {
        let pairs = (self.digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64
    }

    #[inline(always)]
    pub(crate) fn integer(self) -> Option<i64> {
        (self.fraction == 0).then(|| self.magnitude() * (1 - 2 * i64::from(self.negative)))
    }

    /// Both operands of the division are exact, so it rounds correctly.
    #[inline(always)]
    pub(crate) fn float(self) -> f64 {
        const POWERS: [f64; 8] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];
        let size = self.magnitude() as f64 / POWERS[self.fraction & 7];
        f64::from_bits(size.to_bits() | u64::from(self.negative) << 63)
    }
}
