//! Size limits, checked before any work starts.

use std::sync::OnceLock;

use crate::{Error, Result};

/// Columns of a table or a dense matrix.
pub(crate) const MAX_COLUMNS: usize = 1_000_000;
/// Classes of a target.
pub(crate) const MAX_CLASSES: usize = 10_000;
/// Categories of all columns together, so that a feature's number fits 32 bits with room to spare.
pub(crate) const MAX_CATEGORIES: usize = 1_000_000_000;
/// Words or tags in the vocabulary of one column of text.
pub(crate) const MAX_TERMS: usize = 1 << 15;
/// Bytes of a line of text, or of a quoted cell that spans lines.
pub(crate) const MAX_LINE: usize = 64 << 20;
/// Bytes of a model file's header.
pub(crate) const MAX_HEADER: usize = 16 << 20;

/// Returns `TooLarge` if `what` needs more memory than the process can have.
///
/// `bytes` is a float so that the caller's product of sizes can't overflow.
pub(crate) fn check_memory(what: &str, bytes: f64) -> Result<()> {
    const ALWAYS_FITS: f64 = 64e6;
    if bytes <= ALWAYS_FITS {
        return Ok(());
    }
    let limit = total_memory().min(address_space_left().unwrap_or(u64::MAX));
    // A trial reservation, never touched, catches limits that the system doesn't state.
    if bytes > limit as f64 || Vec::<u8>::new().try_reserve_exact(bytes as usize).is_err() {
        return Err(Error::TooLarge { what: what.into(), bytes: bytes as u64, limit });
    }
    Ok(())
}

/// The machine's memory or the container's, whichever is less; a terabyte where neither is known.
fn total_memory() -> u64 {
    static BYTES: OnceLock<u64> = OnceLock::new();
    *BYTES.get_or_init(|| {
        let machine = number_after("/proc/meminfo", "MemTotal:").map(|kib| kib * 1024);
        let container = number_after("/sys/fs/cgroup/memory.max", "");
        machine.into_iter().chain(container).min().unwrap_or(1 << 40)
    })
}

fn address_space_left() -> Option<u64> {
    let limit = number_after("/proc/self/limits", "Max address space")?;
    Some(limit.saturating_sub(number_after("/proc/self/status", "VmSize:")? * 1024))
}

fn number_after(path: &str, label: &str) -> Option<u64> {
    let text = std::fs::read_to_string(path).ok()?;
    let rest = text.lines().find_map(|line| line.strip_prefix(label))?;
    rest.split_whitespace().next()?.parse().ok()
}
