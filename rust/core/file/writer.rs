//! Collects named arrays and values, and turns them into a file's bytes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::path::Path;

use arrayvec::ArrayVec;
use safetensors::Dtype;
use safetensors::tensor::{Metadata as Header, TensorInfo};
use serde::Serialize;

use super::atomic::write_atomically;
use super::store::{Fill, Store, Stored};
use super::{Checksum, Element, FORMAT_VERSION, METADATA_KEY, Metadata};
use crate::limits::{MAX_HEADER, check_more_memory};
use crate::{Error, Result};

/// The values that are gathered for each write of an array that is not one slice.
const CHUNK_VALUES: usize = 512;

/// After a failure it takes no more arrays, and gives the error when it is finished.
#[derive(Default)]
pub(crate) struct Writer {
    prefix: String,
    arrays: BTreeMap<String, (Dtype, Stored)>,
    entries: BTreeMap<String, serde_json::Value>,
    store: Store,
    failure: Option<Error>,
}

impl Writer {
    /// Writes the file that `write` describes. If that fails, an earlier one stays whole.
    pub(crate) fn save(path: &Path, kind: &str, write: &dyn Fn(&mut Self)) -> Result<()> {
        let mut writer = Self { store: Store::for_file(path), ..Self::default() };
        write(&mut writer);
        let header = writer.header(kind)?;
        write_atomically(path, &|file| writer.write_to(&header, file))
    }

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

    /// Whether this many more bytes can be allocated. Ask before building a large temporary array.
    pub(crate) fn has_room(&mut self, bytes: usize) -> bool {
        self.failure = self.failure.take().or_else(|| self.store.check_room(bytes).err());
        self.failure.is_none()
    }

    pub(crate) fn array<T: Element>(&mut self, name: &str, values: &[T]) {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        self.insert_array(name, T::DTYPE, bytes.len(), &mut |out| out.write_all(bytes));
    }

    /// An array of `len` values that are not in one slice. It needs no temporary copy.
    pub(crate) fn array_from<T: Element>(
        &mut self,
        name: &str,
        len: usize,
        mut values: impl Iterator<Item = T>,
    ) {
        self.insert_array(name, T::DTYPE, len * size_of::<T>(), &mut |out| {
            (0..len.div_ceil(CHUNK_VALUES)).try_for_each(|_| {
                let chunk =
                    ArrayVec::<T, CHUNK_VALUES>::from_iter(values.by_ref().take(CHUNK_VALUES));
                out.write_all(bytemuck::cast_slice(&chunk))
            })
        });
    }

    #[inline(never)]
    fn insert_array(&mut self, name: &str, dtype: Dtype, size: usize, fill: Fill<'_>) {
        if self.failure.is_some() {
            return;
        }
        match self.store.add(size, fill) {
            Ok(stored) => {
                debug_assert_eq!(stored.len(), size, "the size of {name}");
                self.arrays.insert(format!("{}{name}", self.prefix), (dtype, stored));
            }
            Err(error) => self.failure = Some(error),
        }
    }

    /// Strings as two arrays: `name.text`, their UTF-8 joined, and `name.lengths`, in bytes.
    pub(crate) fn strings<'a>(
        &mut self,
        name: &str,
        strings: impl Iterator<Item = &'a str> + Clone,
    ) {
        let lengths = || strings.clone().map(str::len);
        self.scope(name, |w| {
            w.insert_array("text", Dtype::U8, lengths().sum(), &mut |out| {
                strings.clone().try_for_each(|string| out.write_all(string.as_bytes()))
            });
            w.array_from("lengths", lengths().count(), lengths().map(|length| length as u32));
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

    pub(crate) fn finish(mut self, kind: &str) -> Result<Vec<u8>> {
        let header = self.header(kind)?;
        let size = self.arrays.values().fold(8 + header.len(), |size, array| size + array.1.len());
        check_more_memory("saving the model", size as f64)?;
        let mut bytes = Vec::with_capacity(size);
        self.write_to(&header, &mut bytes).map_err(failed)?;
        Ok(bytes)
    }

    /// The arrays in the file's order. The widest types come first, so that every one is aligned.
    fn ordered(&self) -> Vec<(&String, &(Dtype, Stored))> {
        let mut arrays = Vec::from_iter(&self.arrays);
        arrays.sort_by_key(|(_, (dtype, _))| Reverse(*dtype));
        arrays
    }

    fn write_to(&self, header: &[u8], out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&(header.len() as u64).to_le_bytes())?;
        out.write_all(header)?;
        self.ordered().into_iter().try_for_each(|(_, (_, stored))| self.store.copy(stored, out))
    }

    /// The safetensors header, into which the entries move.
    fn header(&mut self, kind: &str) -> Result<Vec<u8>> {
        self.failure.take().map_or(Ok(()), Err)?;
        let mut metadata = Metadata {
            checksum: String::new(),
            format_version: FORMAT_VERSION,
            kind: kind.into(),
            entries: std::mem::take(&mut self.entries),
        };
        let mut checksum = Checksum::new(&serde_json::to_string(&metadata).map_err(failed)?);
        for (name, (dtype, stored)) in &self.arrays {
            let hash = checksum.array(name, *dtype, stored.len());
            self.store.copy(stored, hash).map_err(self.store.failure())?;
        }
        metadata.checksum = checksum.finish();

        let (mut infos, mut end) = (Vec::new(), 0);
        for (name, &(dtype, ref stored)) in self.ordered() {
            let (shape, start) = (vec![stored.len() * 8 / dtype.bitsize()], end);
            end += stored.len();
            infos.push((name.clone(), TensorInfo { dtype, shape, data_offsets: (start, end) }));
        }
        let text = serde_json::to_string(&metadata).map_err(failed)?;
        let header = Header::new(Some(HashMap::from([(METADATA_KEY.to_owned(), text)])), infos);
        let mut header = serde_json::to_vec(&header.map_err(failed)?).map_err(failed)?;
        header.resize(header.len().next_multiple_of(8), b' ');
        if header.len() > MAX_HEADER {
            return Err(failed(format!("its header would pass the limit of {MAX_HEADER} bytes")));
        }
        Ok(header)
    }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::unsupported(format!("cannot write the model: {cause}"))
}
