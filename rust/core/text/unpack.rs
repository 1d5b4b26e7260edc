//! The bytes of a file, decompressed. Its first bytes tell the compression, not its name.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use rawzip::{CompressionMethod, ZipArchive};

pub(super) type Bytes = Box<dyn Read + Send + Sync>;

/// The error for a file of a kind that isn't read. `why` follows the file's name.
fn refusal(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, why)
}

pub(super) fn open(path: &Path) -> io::Result<Bytes> {
    if !path.metadata()?.is_file() {
        return Err(refusal("is not a regular file, and a table is read twice; copy it to one"));
    }
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    Ok(match io::BufRead::fill_buf(&mut file)? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [b'B', b'Z', b'h', _, rest @ ..] if rest.starts_with(b"1AY&SY") => {
            Box::new(bzip2::bufread::MultiBzDecoder::new(file))
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Box::new(lzma_rust2::XzReader::new(file, true)),
        [b'P', b'K', 3, 4, ..] => only_member(file)?,
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            Err(refusal("is compressed with zstd; unpack it, or compress it with gzip"))?
        }
        [0xd0, 0xcf, 0x11, 0xe0, ..] => Err(refusal("is an Excel workbook; save it as CSV"))?,
        start if start.starts_with(b"ARROW1\0") => {
            Err(refusal("is an Arrow file; read it with polars.scan_ipc and pass the frame"))?
        }
        _ => Box::new(file),
    })
}

/// The content of a zip archive that holds one file.
fn only_member(mut file: BufReader<File>) -> io::Result<Bytes> {
    let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
    let archive = ZipArchive::from_file(file.get_ref().try_clone()?, &mut buffer);
    let archive = archive.map_err(io::Error::other)?;
    let (mut entries, mut members) = (archive.entries(&mut buffer), Vec::new());
    while let Some(entry) = entries.next_entry().map_err(io::Error::other)? {
        let name = String::from_utf8_lossy(entry.file_path().as_ref()).into_owned();
        if name == "[Content_Types].xml" || name == "content.xml" {
            return Err(refusal("is a spreadsheet workbook; save it as CSV"));
        } else if !entry.is_dir() && !name.contains("__MACOSX/") {
            let method = Some(entry.compression_method()).filter(|_| !entry.flags().is_encrypted());
            members.push((entry.wayfinder(), method, entry.uncompressed_size_hint()));
        }
    }
    let [(place, method, size)] = members[..] else {
        return Err(refusal(&format!(
            "is a zip of {} files; unpack the one to read",
            members.len()
        )));
    };
    let entry = archive.get_entry(place).map_err(io::Error::other)?;
    let (start, end) = entry.compressed_data_range();
    file.seek(SeekFrom::Start(start))?;
    let mut packed = file.take(end - start);
    let content: Bytes = match method {
        Some(CompressionMethod::STORE) => Box::new(packed),
        Some(CompressionMethod::DEFLATE) => Box::new(flate2::bufread::DeflateDecoder::new(packed)),
        Some(CompressionMethod::BZIP2) => Box::new(bzip2::bufread::BzDecoder::new(packed)),
        Some(CompressionMethod::LZMA) => {
            // A version and a length come first, then the properties and the dictionary's size.
            let mut head = [0; 9];
            packed.read_exact(&mut head)?;
            let [.., props, a, b, c, d] = head;
            let window = u32::from_le_bytes([a, b, c, d]);
            Box::new(lzma_rust2::LzmaReader::new_with_props(packed, size, props, window, None)?)
        }
        _ => return Err(refusal("is encrypted or oddly packed; unpack it")),
    };
    Ok(Box::new(entry.verifying_reader(content)))
}
