//! Huge pages for large tables, so that scattered reads rarely miss the TLB.
#![allow(unsafe_code)]

/// Asks Linux for huge pages beneath memory that hasn't been touched yet. Elsewhere it does nothing.
pub(super) fn prefer_huge<T>(memory: &mut [T]) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        const MADV_HUGEPAGE: i32 = 14;
        unsafe extern "C" {
            fn madvise(start: *mut std::ffi::c_void, len: usize, advice: i32) -> i32;
        }
        let (len, first) = (size_of_val(memory), memory.as_mut_ptr().cast::<u8>());
        let start = first.align_offset(HUGE_PAGE).min(len);
        let whole = (len - start) / HUGE_PAGE * HUGE_PAGE;
        if whole > 0 {
            // SAFETY: the pages lie within the slice, and this advice changes no contents.
            unsafe { madvise(first.add(start).cast(), whole, MADV_HUGEPAGE) };
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = memory;
}
