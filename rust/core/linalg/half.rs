//! Two bfloat16 numbers in a 32-bit word. Each is the upper half of an `f32`, with 8 significant bits.

/// The word of these two, each rounded to the nearest. The first takes the upper half.
#[inline(always)]
pub(crate) fn pack(pair: [f32; 2]) -> u32 {
    let [upper, lower] = pair.map(|x| x.to_bits().wrapping_add(0x8000) & 0xffff_0000);
    upper | lower >> 16
}

#[inline(always)]
pub(crate) fn unpack(word: u32) -> [f32; 2] {
    [f32::from_bits(word & 0xffff_0000), f32::from_bits(word << 16)]
}
