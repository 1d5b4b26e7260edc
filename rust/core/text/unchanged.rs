//! Makes sure that every pass over a file reads the same bytes.
//!
//! The first pass settles the columns, their types and the number of rows, so a later one would
//! misread other contents. Time stamps are too coarse to show a change. So the first pass to reach
//! a chunk records its hash, and no later pass hands out a chunk that differs.

use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use xxhash_rust::xxh3::xxh3_64;

use super::unpack::{self, Bytes};

const CHUNK_BYTES: usize = 1 << 17;

/// The cause of the I/O error for a file that has changed.
#[derive(Debug, thiserror::Error)]
#[error(
    "it has changed, gained or lost rows since it was opened; open it again, and while another \
     program writes to it, read a copy"
)]
pub(super) struct Changed;

/// What earlier passes found in a file.
#[derive(Default)]
pub(super) struct Fingerprint {
    /// The size on disk, which shows most changes before anything is read.
    size: OnceLock<u64>,
    /// The hash of each chunk of the decompressed bytes.
    hashes: Mutex<Vec<u64>>,
}

impl Fingerprint {
    /// Starts a pass over the file's decompressed bytes.
    pub(super) fn open(self: &Arc<Self>, path: &Path) -> io::Result<Bytes> {
        let size = path.metadata()?.len();
        if *self.size.get_or_init(|| size) != size {
            return Err(io::Error::other(Changed));
        }
        let (bytes, fingerprint) = (unpack::open(path)?, self.clone());
        Ok(Box::new(Checked { bytes, fingerprint, chunk: Vec::new(), taken: 0, chunks: 0 }))
    }
}

struct Checked {
    bytes: Bytes,
    fingerprint: Arc<Fingerprint>,
    /// The current chunk, and how many of its bytes have been handed out.
    chunk: Vec<u8>,
    taken: usize,
    /// How many chunks have been read.
    chunks: usize,
}

impl Checked {
    fn next_chunk(&mut self) -> io::Result<()> {
        self.chunk.clear();
        self.chunk.reserve_exact(CHUNK_BYTES);
        self.taken = 0;
        (&mut self.bytes).take(CHUNK_BYTES as u64).read_to_end(&mut self.chunk)?;
        let hash = xxh3_64(&self.chunk);
        let mut hashes = self.fingerprint.hashes.lock().unwrap_or_else(PoisonError::into_inner);
        match hashes.get(self.chunks) {
            None => hashes.push(hash),
            Some(&earlier) if earlier == hash => {}
            Some(_) => return Err(io::Error::other(Changed)),
        }
        self.chunks += 1;
        Ok(())
    }
}

impl Read for Checked {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        // A short chunk is the last.
        if self.chunks == 0 || self.taken == CHUNK_BYTES {
            self.next_chunk()?;
        }
        let count = (&self.chunk[self.taken..]).read(out)?;
        self.taken += count;
        Ok(count)
    }
}
