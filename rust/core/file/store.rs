//! Holds the arrays of a file that is being written: in memory, or on disk once that is short.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::atomic::folder_of;
use crate::limits::check_more_memory;
use crate::{Error, Result};

/// Memory is checked each time that this many more bytes are taken, and must have twice as many
/// to spare, for the small allocations between the checks.
const UNCHECKED_BYTES: usize = 2 << 20;

/// Writes an array's bytes.
pub(super) type Fill<'a> = &'a mut dyn FnMut(&mut dyn Write) -> io::Result<()>;

/// The bytes of one array, or their place in the spill file.
pub(super) enum Stored {
    Memory(Vec<u8>),
    Spilled(Range<u64>),
}

impl Stored {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Memory(bytes) => bytes.len(),
            Self::Spilled(range) => (range.end - range.start) as usize,
        }
    }
}

#[derive(Default)]
pub(super) struct Store {
    /// Where the file will be saved. Without one, nothing is spilled.
    destination: Option<PathBuf>,
    /// A nameless file beside the destination, since the temporary folder may itself be memory.
    spill: Option<File>,
    /// The bytes that were asked for since memory was last checked.
    unchecked: usize,
}

impl Store {
    pub(super) fn for_file(destination: &Path) -> Self {
        Self { destination: Some(destination.into()), ..Self::default() }
    }

    /// Returns `TooLarge` unless this many more bytes can be allocated.
    pub(super) fn check_room(&mut self, bytes: usize) -> Result<()> {
        self.unchecked += bytes;
        if self.unchecked > UNCHECKED_BYTES {
            self.unchecked = 0;
            check_more_memory("saving the model", (bytes + 2 * UNCHECKED_BYTES) as f64)?;
        }
        Ok(())
    }

    /// Takes an array of `size` bytes. After one has been spilled, so are all later ones.
    pub(super) fn add(&mut self, size: usize, fill: Fill<'_>) -> Result<Stored> {
        if self.spill.is_none() {
            let Err(shortage) = self.check_room(size) else {
                let mut bytes = Vec::with_capacity(size);
                fill(&mut bytes).map_err(self.failure())?;
                return Ok(Stored::Memory(bytes));
            };
            let create = |path| tempfile::tempfile_in(folder_of(path)).ok();
            self.spill = Some(self.destination.as_deref().and_then(create).ok_or(shortage)?);
        }
        let mut append = || {
            let mut file = BufWriter::with_capacity(1 << 16, self.spill_file());
            let start = file.seek(SeekFrom::End(0))?;
            fill(&mut file)?;
            file.flush().map(|()| Stored::Spilled(start..start + size as u64))
        };
        append().map_err(self.failure())
    }

    pub(super) fn copy(&self, stored: &Stored, out: &mut dyn Write) -> io::Result<()> {
        match stored {
            Stored::Memory(bytes) => out.write_all(bytes),
            Stored::Spilled(range) => {
                let mut file = self.spill_file();
                file.seek(SeekFrom::Start(range.start))?;
                io::copy(&mut file.take(range.end - range.start), out).map(drop)
            }
        }
    }

    /// Names the destination in an error of the spill file.
    pub(super) fn failure(&self) -> impl FnOnce(io::Error) -> Error {
        Error::io(self.destination.as_deref().unwrap_or(Path::new("")))
    }

    fn spill_file(&self) -> &File {
        self.spill.as_ref().expect("it is made before the first array is spilled")
    }
}
