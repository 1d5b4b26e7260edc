//! The model file: safetensors arrays, and one JSON metadata entry named `factorwood`.
//!
//! The entry holds the checksum, the format version, the kind of model, and small named values.
//! Whatever grows with the data, and every float that a score depends on, is an array.

mod atomic;
mod reader;
mod writer;

use std::collections::BTreeMap;

use safetensors::Dtype;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

pub(crate) use atomic::write_atomically;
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
fn checksum<'a>(
    metadata: &str,
    arrays: impl Iterator<Item = (&'a str, Dtype, &'a [u8])>,
) -> String {
    let mut hash = Xxh3::new();
    let mut add = |piece: &[u8]| {
        hash.update(&(piece.len() as u64).to_le_bytes());
        hash.update(piece);
    };
    add(metadata.as_bytes());
    for (name, dtype, bytes) in arrays {
        add(name.as_bytes());
        add(dtype.to_string().as_bytes());
        add(bytes);
    }
    format!("{:032x}", hash.digest128())
}
