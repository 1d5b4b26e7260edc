//! The SIMD and `unsafe` loops of the tree layer.

pub(crate) mod codes;
pub(super) mod nodes;
pub(super) mod row_set;
pub(crate) mod rows;

/// Spare elements at the end of each buffer, so that a loop can always load whole vectors.
pub(crate) const PADDING: usize = 32;

/// The positions of the set bits of each byte.
static SET_BITS: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut rest, mut found) = (byte, 0);
        while rest != 0 {
            table[byte][found] = rest.trailing_zeros() as u8;
            (rest, found) = (rest & (rest - 1), found + 1);
        }
        byte += 1;
    }
    table
};
