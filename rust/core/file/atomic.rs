//! Replacing a file so that a crash or a full disk leaves the earlier one whole.

use std::io::Write;
use std::path::Path;

use crate::{Error, Result};

/// Writes a temporary file beside `path`, flushes it to the disk, and renames it over `path`.
pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        // Through a symbolic link, replace the file that it points to.
        let target = std::fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let earlier = std::fs::metadata(&target).ok();
        if earlier.as_ref().is_some_and(|found| !found.is_file()) {
            // A device or a pipe must not be renamed over; a directory fails here.
            return std::fs::write(&target, bytes);
        }
        let folder = target.parent().filter(|parent| !parent.as_os_str().is_empty());
        let mut temporary = tempfile::Builder::new()
            .prefix(".factorwood-")
            .make_in(folder.unwrap_or(Path::new(".")), |name| std::fs::File::create_new(name))?;
        if let Some(earlier) = earlier {
            temporary.as_file().set_permissions(earlier.permissions())?;
        }
        temporary.as_file_mut().write_all(bytes)?;
        temporary.as_file().sync_all()?;
        temporary.persist(&target).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(Error::io(path))
}
