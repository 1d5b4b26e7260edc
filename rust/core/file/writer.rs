//! Collects named arrays and values, and turns them into a file's bytes.

use std::collections::{BTreeMap, HashMap};

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde::Serialize;

use super::{Element, FORMAT_VERSION, METADATA_KEY, Metadata, checksum};
use crate::limits::MAX_HEADER;
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Writer {
    prefix: String,
    arrays: BTreeMap<String, (Dtype, Vec<u8>)>,
    entries: BTreeMap<String, serde_json::Value>,
}

impl Writer {
    /// Runs `write` with `name.` put before every name.
    pub(crate) fn scope<T>(&mut self, name: &str, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.enter(name);
        let result = write(self);
        self.prefix.truncate(outer);
        result
    }

    #[inline(never)]
    fn enter(&mut self, name: &str) -> usize {
        let outer = self.prefix.len();
        self.prefix.push_str(name);
        self.prefix.push('.');
        outer
    }

    pub(crate) fn array<T: Element>(&mut self, name: &str, values: &[T]) {
        self.insert_array(name, T::DTYPE, bytemuck::cast_slice(values));
    }

    #[inline(never)]
    fn insert_array(&mut self, name: &str, dtype: Dtype, bytes: &[u8]) {
        self.arrays.insert(format!("{}{name}", self.prefix), (dtype, bytes.to_vec()));
    }

    /// Strings as two arrays: `name.text`, their UTF-8 joined, and `name.lengths`, in bytes.
    pub(crate) fn strings<'a>(&mut self, name: &str, strings: impl IntoIterator<Item = &'a str>) {
        let (mut text, mut lengths) = (String::new(), Vec::new());
        for string in strings {
            text.push_str(string);
            lengths.push(string.len() as u32);
        }
        self.scope(name, |w| {
            w.array("text", text.as_bytes());
            w.array("lengths", &lengths);
        });
    }

    /// A small value in the metadata. A float that isn't finite becomes `null`.
    pub(crate) fn entry(&mut self, name: &str, value: &impl Serialize) {
        self.insert_entry(name, serde_json::to_value(value));
    }

    #[inline(never)]
    fn insert_entry(&mut self, name: &str, value: serde_json::Result<serde_json::Value>) {
        let value = value.expect("entries are plain data");
        self.entries.insert(format!("{}{name}", self.prefix), value);
    }

    pub(crate) fn finish(self, kind: &str) -> Result<Vec<u8>> {
        let failed = |cause: String| Error::unsupported(format!("cannot write the model: {cause}"));
        let text = |metadata: &Metadata| {
            serde_json::to_string(metadata).map_err(|e| failed(e.to_string()))
        };
        let mut metadata = Metadata {
            checksum: String::new(),
            format_version: FORMAT_VERSION,
            kind: kind.into(),
            entries: self.entries,
        };
        let arrays =
            || self.arrays.iter().map(|(name, (dtype, bytes))| (name.as_str(), *dtype, &bytes[..]));
        metadata.checksum = checksum(&text(&metadata)?, arrays());

        let views = arrays().map(|(name, dtype, bytes)| {
            let view = TensorView::new(dtype, vec![bytes.len() * 8 / dtype.bitsize()], bytes);
            (name, view.expect("the shape comes from the length"))
        });
        let info = HashMap::from([(METADATA_KEY.to_owned(), text(&metadata)?)]);
        let bytes = safetensors::serialize(views, Some(info)).map_err(|e| failed(e.to_string()))?;
        match bytes.first_chunk().map(|length| u64::from_le_bytes(*length)) {
            Some(header) if header <= MAX_HEADER as u64 => Ok(bytes),
            _ => Err(failed(format!("its header would pass the limit of {MAX_HEADER} bytes"))),
        }
    }
}
