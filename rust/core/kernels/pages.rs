//! Advice on pages of memory: huge ones for large tables, and giving back those that are free.
#![allow(unsafe_code)]

/// Asks Linux for huge pages beneath memory that hasn't been touched yet, so that scattered reads
/// rarely miss the TLB. Elsewhere it does nothing.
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

/// Returns freed memory to the system. glibc keeps small blocks, and maps large ones beside them, so
/// stages that use one kind after the other would add up. Elsewhere it does nothing.
pub(crate) fn release_free_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        unsafe extern "C" {
            fn malloc_trim(pad: usize) -> i32;
        }
        // SAFETY: it takes the allocator's locks, and touches only memory that is free.
        unsafe { malloc_trim(0) };
    }
}
