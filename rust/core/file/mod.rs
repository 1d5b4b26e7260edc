//! The model file: safetensors arrays, and one JSON metadata entry named `factorwood`.
//!
//! The entry holds the checksum, the format version, the kind of model, and small named values.
//! Whatever grows with the data, and every float that a score depends on, is an array.

mod atomic;
mod reader;
mod store;
mod writer;

use std::collections::BTreeMap;

use safetensors::Dtype;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

pub(crate) use reader::{Archive, Reader, check};
pub(crate) use writer::Writer;

#[cfg(target_endian = "big")]
compile_error!("model files are little-endian, and arrays are copied to and from them as they are");

/// The version that this release writes. It reads this one and every earlier one.
pub(crate) const FORMAT_VERSION: u64 = 2;
const METADATA_KEY: &str = "factorwood";

#[derive(Serialize, Deserialize)]
struct Metadata {
    checksum: String,
    format_version: u64,
    kind: String,
    entries: BTreeMap<String, serde_json::Value>,
}

/// A number that an array can hold.
pub(crate) trait Element: bytemuck::Pod {
    const DTYPE: Dtype;
}

macro_rules! elements {
    ($($type:ty => $dtype:ident),*) => {
        $(impl Element for $type { const DTYPE: Dtype = Dtype::$dtype; })*
    };
}
elements!(u8 => U8, u16 => U16, u32 => U32, u64 => U64, i32 => I32, i64 => I64, f32 => F32, f64 => F64);

/// XXH3-128, in hex, of the metadata text with an empty checksum, then of each array's name, type
/// and bytes in order of name. Each piece is preceded by its length as a little-endian u64.
struct Checksum(Xxh3);

impl Checksum {
    fn new(metadata: &str) -> Self {
        let mut checksum = Self(Xxh3::new());
        checksum.add(metadata);
        checksum
    }

    fn add(&mut self, text: &str) {
        self.0.update(&(text.len() as u64).to_le_bytes());
        self.0.update(text.as_bytes());
    }

    /// Begins an array. Its `size` bytes must then go into the hash that is returned.
    fn array(&mut self, name: &str, dtype: Dtype, size: usize) -> &mut Xxh3 {
        self.add(name);
        self.add(&dtype.to_string());
        self.0.update(&(size as u64).to_le_bytes());
        &mut self.0
    }

    fn finish(self) -> String {
        format!("{:032x}", self.0.digest128())
    }
}
