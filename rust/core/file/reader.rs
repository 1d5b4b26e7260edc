//! Opens a file's bytes, checks them, and hands out the named arrays and values.

use safetensors::SafeTensors;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Checksum, Element, FORMAT_VERSION, METADATA_KEY, Metadata};
use crate::limits::{MAX_HEADER, check_memory};
use crate::{Error, Result};

/// Refuses a file unless `ok`. `what` names the part that is inconsistent.
pub(crate) fn check(ok: bool, what: &str) -> Result<()> {
    if ok { Ok(()) } else { Err(Error::model_file(format!("the file is damaged ({what})"))) }
}

/// A file whose header, version and checksum hold.
pub(crate) struct Archive<'a> {
    arrays: SafeTensors<'a>,
    metadata: Metadata,
}

impl<'a> Archive<'a> {
    /// Refuses a file from its first nine bytes, so that a large file of another type isn't read.
    pub(crate) fn check_start(bytes: &[u8]) -> Result<()> {
        match bytes.split_first_chunk() {
            Some((length, [b'{', ..])) if u64::from_le_bytes(*length) <= MAX_HEADER as u64 => {
                Ok(())
            }
            Some((length, [b'{', ..])) => Err(Error::model_file(format!(
                "it is not a factorwood model file: its header claims {} bytes, and the limit is {MAX_HEADER}",
                u64::from_le_bytes(*length)
            ))),
            _ => Err(Error::model_file("it is not a factorwood model file, or it is cut short")),
        }
    }

    pub(crate) fn open(bytes: &'a [u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format_version: u64,
        }
        fn damaged(cause: impl std::fmt::Display) -> Error {
            Error::model_file(format!("the file is cut short or damaged ({cause})"))
        }

        Self::check_start(bytes)?;
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let text = header.metadata().as_ref().and_then(|entries| entries.get(METADATA_KEY));
        let text = text.ok_or_else(|| Error::model_file("it is not a factorwood model file"))?;
        let Version { format_version } = serde_json::from_str(text).map_err(damaged)?;
        if format_version > FORMAT_VERSION {
            return Err(Error::model_file(format!(
                "it has the newer format version {format_version}, and this release reads up to \
                 version {FORMAT_VERSION}; upgrade factorwood"
            )));
        }
        let metadata: Metadata = serde_json::from_str(text).map_err(damaged)?;
        let arrays = SafeTensors::deserialize(bytes).map_err(damaged)?;

        let mut listed: Vec<_> = arrays.iter().collect();
        listed.sort_unstable_by_key(|(name, _)| *name);
        check(listed.iter().all(|(_, view)| view.shape().len() == 1), "an array is not flat")?;
        let mut checksum = Checksum::new(&text.replacen(&metadata.checksum, "", 1));
        for (name, view) in &listed {
            checksum.array(name, view.dtype(), view.data().len()).update(view.data());
        }
        let found = checksum.finish();
        // A fuzzer would never get past the checksum.
        check(found == metadata.checksum || cfg!(fuzzing), "its checksum does not match")?;
        drop(listed);
        Ok(Self { arrays, metadata })
    }

    pub(crate) fn kind(&self) -> &str {
        &self.metadata.kind
    }

    pub(crate) fn reader(&self) -> Reader<'_> {
        Reader { archive: self, prefix: String::new() }
    }
}

/// One scope of an [`Archive`].
pub(crate) struct Reader<'a> {
    archive: &'a Archive<'a>,
    prefix: String,
}

impl Reader<'_> {
    pub(crate) fn scope(&self, name: &str) -> Self {
        Self { archive: self.archive, prefix: format!("{}{name}.", self.prefix) }
    }

    /// Whether there is an array or an entry of this name.
    pub(crate) fn has(&self, name: &str) -> bool {
        let name = self.full(name);
        self.archive.metadata.entries.contains_key(&name)
            || self.archive.arrays.tensor(&name).is_ok()
    }

    pub(crate) fn array<T: Element>(&self, name: &str) -> Result<Vec<T>> {
        let view = self.archive.arrays.tensor(&self.full(name)).ok();
        let view = view.filter(|view| view.dtype() == T::DTYPE).ok_or_else(|| self.bad(name))?;
        check_memory("opening the model", view.data().len() as f64)?;
        let mut values = vec![T::zeroed(); view.data().len() / size_of::<T>()];
        bytemuck::cast_slice_mut(&mut values).copy_from_slice(view.data());
        Ok(values)
    }

    /// An array that must have `len` elements.
    pub(crate) fn array_of<T: Element>(&self, name: &str, len: usize) -> Result<Vec<T>> {
        Some(self.array(name)?).filter(|values| values.len() == len).ok_or_else(|| self.bad(name))
    }

    /// An array that must have `len` finite floats.
    pub(crate) fn floats<T: Element + Into<f64>>(&self, name: &str, len: usize) -> Result<Vec<T>> {
        let values: Vec<T> = self.array_of(name, len)?;
        if values.iter().all(|&value| value.into().is_finite()) {
            Ok(values)
        } else {
            Err(self.bad(name))
        }
    }

    /// Gives each string that `Writer::strings` wrote to `visit`.
    pub(crate) fn strings(
        &self,
        name: &str,
        mut visit: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let scope = self.scope(name);
        let text = String::from_utf8(scope.array("text")?).map_err(|_| self.bad(name))?;
        let mut rest = text.as_str();
        for length in scope.array::<u32>("lengths")? {
            let (string, later) =
                rest.split_at_checked(length as usize).ok_or_else(|| self.bad(name))?;
            visit(string)?;
            rest = later;
        }
        if rest.is_empty() { Ok(()) } else { Err(self.bad(name)) }
    }

    pub(crate) fn entry<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let value = self.archive.metadata.entries.get(&self.full(name));
        value.and_then(|value| T::deserialize(value).ok()).ok_or_else(|| self.bad(name))
    }

    pub(crate) fn optional_entry<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.has(name).then(|| self.entry(name)).transpose()
    }

    fn full(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    fn bad(&self, name: &str) -> Error {
        Error::model_file(format!(
            "the file is damaged ({} is missing or invalid)",
            self.full(name)
        ))
    }
}
