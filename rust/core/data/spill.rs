//! Bytes that are written once and read many times, in memory up to a budget and on disk beyond.

use std::fs::File;
use std::io::{self, Write};

use crate::{Error, Result};

/// Appended bytes are gathered up to this many before they go to the disk.
const WRITE_SIZE: usize = 1 << 20;

/// An append-only buffer. Its temporary file has no name, so nothing stays behind however the process ends.
#[derive(Debug, Default)]
pub(crate) struct SpillBuffer {
    budget: usize,
    file: Option<File>,
    /// The bytes on disk come first, and `tail` follows them.
    written: u64,
    tail: Vec<u8>,
}

impl SpillBuffer {
    pub(crate) fn new(budget: usize) -> Self {
        Self { budget, ..Self::default() }
    }

    pub(crate) fn len(&self) -> u64 {
        self.written + self.tail.len() as u64
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.tail.extend_from_slice(bytes);
        if self.tail.len() > self.budget.max(WRITE_SIZE) {
            self.flush().map_err(Error::io(std::env::temp_dir()))?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        io::Seek::seek(file, io::SeekFrom::Start(self.written))?;
        file.write_all(&self.tail)?;
        self.written += self.tail.len() as u64;
        self.tail.clear();
        self.tail.shrink_to(4 * WRITE_SIZE);
        self.budget = 0;
        Ok(())
    }

    /// Fills `out` with the bytes from `start` on.
    pub(crate) fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        let on_disk = self.written.saturating_sub(start).min(out.len() as u64);
        let (head, rest) = out.split_at_mut(on_disk as usize);
        if let Some(file) = self.file.as_ref().filter(|_| on_disk > 0) {
            read_at(file, start, head).map_err(|cause| Error::io(std::env::temp_dir())(cause))?;
        }
        rest.copy_from_slice(
            &self.tail[start.saturating_sub(self.written) as usize..][..rest.len()],
        );
        Ok(())
    }
}

#[cfg(unix)]
fn read_at(file: &File, start: u64, out: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, out, start)
}

#[cfg(not(unix))]
fn read_at(mut file: &File, start: u64, out: &mut [u8]) -> io::Result<()> {
    static POSITION: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _held = POSITION.lock();
    io::Seek::seek(&mut file, io::SeekFrom::Start(start))?;
    io::Read::read_exact(&mut file, out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_across_the_end_of_the_file() {
        let bytes: Vec<u8> = (0..3 * WRITE_SIZE).map(|i| (i % 251) as u8).collect();
        let mut spill = SpillBuffer::new(0);
        bytes.chunks(300_000).for_each(|piece| spill.append(piece).unwrap());
        assert!(spill.written > 0 && !spill.tail.is_empty());
        for start in [0, spill.written as usize - 5, bytes.len() - 10] {
            let mut out = [0; 10];
            spill.read(start as u64, &mut out).unwrap();
            assert_eq!(out, bytes[start..][..10]);
        }
    }
}
