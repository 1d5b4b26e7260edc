//! Run-time SIMD dispatch, and numeric kernels that know no model family.
//!
//! A kernel is an `#[inline(always)]` function generic over [`fearless_simd::Simd`], as is all that
//! it calls; `simd!(s => kernel(s, ...))` compiles it for each instruction set and runs the best.
//! Dispatch once for a batch of rows, not once a row.
//!
//! A family's own kernels live with it. `unsafe` is denied in the crate, and only kernel files
//! allow it, each for itself.

mod aligned;
pub(crate) mod bytes;
pub(crate) mod double;
pub(crate) mod elementary;
mod matrix;
mod pages;
mod prefetch;
mod product;
mod sparse_product;

use std::sync::OnceLock;

use fearless_simd::Level;

pub(crate) use aligned::AlignedVec;
pub(crate) use matrix::{LINE, Matrix, View};
pub(crate) use pages::release_free_pages;
pub(crate) use prefetch::prefetch;
pub(crate) use product::{multiply, multiply_add, product};
pub(crate) use sparse_product::sparse_product;

/// Runs an expression with `$simd` bound to the token of [`level`].
///
/// x86 gets three copies: AVX-512, AVX2 and the baseline.
macro_rules! simd {
    ($simd:pat => $work:expr) => {{
        #[cfg(target_arch = "x86_64")]
        {
            use fearless_simd::Simd as _;
            let level = $crate::kernels::level();
            if let Some(token) = level.as_avx512() {
                token.vectorize(#[inline(always)] || { let $simd = token; $work })
            } else if let Some(token) = level.as_avx2() {
                token.vectorize(#[inline(always)] || { let $simd = token; $work })
            } else {
                let token = level.as_sse2().expect("every x86-64 CPU has SSE2");
                token.vectorize(#[inline(always)] || { let $simd = token; $work })
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        {
            fearless_simd::dispatch!($crate::kernels::level(), $simd => $work)
        }
    }};
}

pub(crate) use simd;

/// The best instruction set of this CPU, or a lesser one if `FACTORWOOD_SIMD` is `avx2` or `baseline`.
#[inline]
pub(crate) fn level() -> Level {
    static LEVEL: OnceLock<Level> = OnceLock::new();
    *LEVEL.get_or_init(|| {
        let best = Level::new();
        match std::env::var("FACTORWOOD_SIMD").as_deref() {
            Ok("baseline") => Level::baseline(),
            #[cfg(target_arch = "x86_64")]
            Ok("avx2") => best.as_avx2().map_or(best, Level::Avx2),
            _ => best,
        }
    })
}

/// The name of the instruction set that the kernels run on.
pub fn simd_name() -> &'static str {
    match level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => "avx512",
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => "avx2",
        #[cfg(target_arch = "aarch64")]
        Level::Neon(_) => "neon",
        _ => "baseline",
    }
}
