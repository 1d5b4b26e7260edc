//! Random streams derived from a seed and indices, so that results don't depend on the threads.

use rand::{RngExt, SeedableRng};

pub(crate) type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// The stream for unit `b` of step `a`, such as a block of an epoch.
pub(crate) fn stream(seed: u64, a: u64, b: u64) -> Rng {
    Rng::seed_from_u64(keyed(keyed(seed, a), b))
}

/// 64 random bits that are a pure function of `seed` and `index` (SplitMix64, applied to both).
#[inline]
pub(crate) fn keyed(seed: u64, index: u64) -> u64 {
    fn mix(z: u64) -> u64 {
        let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }
    mix(mix(seed).wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)))
}

/// A standard normal draw, by Marsaglia's polar method.
pub(crate) fn normal(rng: &mut Rng) -> f32 {
    loop {
        let (u, v) = (2.0 * rng.random::<f32>() - 1.0, 2.0 * rng.random::<f32>() - 1.0);
        let s = u * u + v * v;
        if s > 0.0 && s < 1.0 {
            return u * (-2.0 * s.ln() / s).sqrt();
        }
    }
}
