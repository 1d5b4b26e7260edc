//! The crate's one error type.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// A `Result` whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Every error of the crate. Each message says what was found and what was expected.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter is out of range.
    #[error("{name} must be {expected}, got {found}")]
    #[non_exhaustive]
    Parameter {
        /// The parameter's name.
        name: String,
        /// The value that it had.
        found: String,
        /// The values that are allowed.
        expected: String,
    },
    /// The data as a whole can't be used.
    #[error("{message}")]
    #[non_exhaustive]
    Data {
        /// What is wrong.
        message: String,
    },
    /// One cell can't be used.
    #[error("{column}, row {row}: {message}")]
    #[non_exhaustive]
    Cell {
        /// The column, in words: `column "age"`, `the target`.
        column: String,
        /// The row, counted from zero over all the batches of the input.
        row: u64,
        /// What is wrong.
        message: String,
    },
    /// The work would need more memory than there is.
    #[error("{what} would take about {}, and {} of memory can be used", size(*.bytes), size(*.limit))]
    #[non_exhaustive]
    TooLarge {
        /// What was about to be allocated.
        what: String,
        /// Its estimated size.
        bytes: u64,
        /// The memory that the process can use.
        limit: u64,
    },
    /// Training reached values that are not finite.
    #[error("training diverged in epoch {epoch}; {remedy}")]
    #[non_exhaustive]
    Diverged {
        /// The epoch, counted from one.
        epoch: usize,
        /// What to change.
        remedy: String,
    },
    /// The bytes are not a whole model that this release can open.
    #[error("cannot open the model: {message}")]
    #[non_exhaustive]
    ModelFile {
        /// What is wrong.
        message: String,
    },
    /// The model doesn't support the operation.
    #[error("{message}")]
    #[non_exhaustive]
    Unsupported {
        /// The reason, and an alternative.
        message: String,
    },
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        source: std::io::Error,
    },
    /// The callback of a [`Control`](crate::Control) asked to stop.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn parameter(name: &str, found: impl Display, expected: impl Display) -> Self {
        Self::Parameter {
            name: name.into(),
            found: found.to_string(),
            expected: expected.to_string(),
        }
    }

    pub(crate) fn data(message: impl Into<String>) -> Self {
        Self::Data { message: message.into() }
    }

    pub(crate) fn model_file(message: impl Into<String>) -> Self {
        Self::ModelFile { message: message.into() }
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::Unsupported { message: message.into() }
    }

    pub(crate) fn diverged(epoch: usize, remedy: impl Into<String>) -> Self {
        Self::Diverged { epoch, remedy: remedy.into() }
    }

    /// Adds `epochs` to the epoch of a `Diverged` error, for a pass that continues earlier
    /// training.
    pub(crate) fn offset_epoch(mut self, epochs: usize) -> Self {
        if let Self::Diverged { epoch, .. } = &mut self {
            *epoch += epochs;
        }
        self
    }

    pub(crate) fn io(path: impl AsRef<Path>) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io { path: path.as_ref().into(), source }
    }
}

/// Returns a `Parameter` error unless `ok`.
pub(crate) fn require(ok: bool, name: &str, found: impl Display, expected: &str) -> Result<()> {
    if ok { Ok(()) } else { Err(Error::parameter(name, found, expected)) }
}

fn size(bytes: u64) -> String {
    match bytes as f64 {
        b if b >= 1e12 => format!("{:.1} TB", b / 1e12),
        b if b >= 1e9 => format!("{:.1} GB", b / 1e9),
        b => format!("{:.1} MB", b / 1e6),
    }
}
