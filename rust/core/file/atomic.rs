//! Replacing a file so that a crash or a full disk leaves the earlier one whole.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::{Error, Result};

/// Writes a temporary file beside `path`, flushes it to the disk, and renames it over `path`.
pub(super) fn write_atomically(
    path: &Path,
    fill: &dyn Fn(&mut File) -> io::Result<()>,
) -> Result<()> {
    let write = || {
        // Through a symbolic link, replace the file that it points to.
        let target = std::fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let earlier = std::fs::metadata(&target).ok();
        if earlier.as_ref().is_some_and(|found| !found.is_file()) {
            // A device or a pipe must not be renamed over; a directory fails here.
            return fill(&mut File::create(&target)?);
        }
        let mut temporary = tempfile::Builder::new()
            .prefix(".factorwood-")
            .make_in(folder_of(&target), |name| File::create_new(name))?;
        if let Some(earlier) = earlier {
            if_supported(temporary.as_file().set_permissions(earlier.permissions()))?;
        }
        fill(temporary.as_file_mut())?;
        if_supported(temporary.as_file().sync_all())?;
        temporary.persist(&target).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(Error::io(path))
}

pub(super) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Ignores the error of a file system that lacks an operation, as some network and FUSE ones do.
fn if_supported(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput) => {
            Ok(())
        }
        other => other,
    }
}
