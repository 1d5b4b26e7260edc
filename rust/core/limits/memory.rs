//! How much memory the process can have, and the checks against that.
//!
//! A failed allocation aborts a Rust program, and a container's limit kills it. So whatever is
//! large asks here first.

use std::path::Path;
use std::sync::OnceLock;

use crate::{Error, Result};

/// Returns `TooLarge` if `what` needs more memory than the process can have.
///
/// `bytes` is a float so that the caller's product of sizes can't overflow.
pub(crate) fn check_memory(what: &str, bytes: f64) -> Result<()> {
    check(what, bytes, total_memory)
}

/// Returns `TooLarge` unless `bytes` fit beside all that the process already holds.
pub fn check_more_memory(what: &str, bytes: f64) -> Result<()> {
    check(what, bytes, || total_memory().saturating_sub(status("RssAnon:").unwrap_or(0)))
}

fn check(what: &str, bytes: f64, physical: fn() -> u64) -> Result<()> {
    const NEVER_CHECKED: f64 = 1e6;
    /// Up to this size the trial reservation is enough, since reading the limits takes longer.
    const ONLY_TRIED: f64 = 64e6;
    let stated = || {
        let left = |limit, used| {
            Some(number_after("/proc/self/limits", limit)?.saturating_sub(status(used)?))
        };
        let limits = [left("Max address space", "VmSize:"), left("Max data size", "VmData:")];
        limits.into_iter().flatten().fold(physical(), u64::min)
    };
    if bytes <= NEVER_CHECKED
        || ((bytes <= ONLY_TRIED || bytes <= stated() as f64) && can_reserve(bytes as u64))
    {
        return Ok(());
    }
    let mut limit = stated().min(bytes as u64);
    while !can_reserve(limit) {
        limit = limit / 10 * 9;
    }
    Err(Error::TooLarge { what: what.into(), bytes: bytes as u64, limit })
}

/// A trial reservation, never touched, catches limits that the system doesn't state.
fn can_reserve(bytes: u64) -> bool {
    let mut trial = Vec::<u8>::new();
    let reserved = usize::try_from(bytes).is_ok_and(|bytes| trial.try_reserve_exact(bytes).is_ok());
    // The optimizer may remove an allocation that is never used.
    std::hint::black_box(trial);
    reserved
}

/// The machine's memory or the container's, whichever is less; a terabyte where neither is known.
fn total_memory() -> u64 {
    static BYTES: OnceLock<u64> = OnceLock::new();
    *BYTES.get_or_init(|| {
        let machine = number_after("/proc/meminfo", "MemTotal:").map(|kib| kib * 1024);
        let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let container = cgroup_limit(Path::new("/sys/fs/cgroup"), &groups);
        machine.into_iter().chain(container).min().unwrap_or(1 << 40)
    })
}

/// The lowest memory limit of the process's control group and of all those above it, in either
/// version of cgroups. `groups` is the text of `/proc/self/cgroup`.
fn cgroup_limit(mount: &Path, groups: &str) -> Option<u64> {
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|controller| controller == "memory") => {
                (mount.join("memory"), "memory.limit_in_bytes")
            }
            _ => return None,
        };
        let levels = Path::new(group.trim_start_matches('/')).ancestors();
        levels.filter_map(|level| number_after(root.join(level).join(file), "")).min()
    };
    groups.lines().filter_map(limit_of).min()
}

/// A size in `/proc/self/status`, in bytes.
fn status(label: &str) -> Option<u64> {
    Some(number_after("/proc/self/status", label)? * 1024)
}

fn number_after(path: impl AsRef<Path>, label: &str) -> Option<u64> {
    let text = std::fs::read_to_string(path).ok()?;
    let rest = text.lines().find_map(|line| line.strip_prefix(label))?;
    rest.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_of_nested_control_groups_counts() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("memory.max", "9000"),
            ("pod/memory.max", "5000"),
            ("pod/job/memory.max", "max"),
            ("pod/job/step/memory.max", "7000"),
            ("memory/memory.limit_in_bytes", "8000"),
            ("memory/batch/memory.limit_in_bytes", "3000"),
        ] {
            let path = mount.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{limit}\n")).unwrap();
        }
        for (groups, limit) in [
            ("0::/pod/job/step\n", Some(5000)),
            ("0::/\n", Some(9000)),
            ("0::/not/mounted/here\n", Some(9000)),
            ("5:cpu:/pod\n4:blkio,memory:/batch/task\n", Some(3000)),
            ("5:cpu:/pod\n", None),
        ] {
            assert_eq!(cgroup_limit(mount.path(), groups), limit, "{groups}");
        }
    }
}
