//! A text file in any encoding, as blocks of whole records in UTF-8.

use std::collections::VecDeque;
use std::io::{ErrorKind, Read};
use std::path::PathBuf;
use std::sync::Arc;

use encoding_rs::{DecoderResult, Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::records::{Dialect, count_lines, whole_records};
use super::unchanged::{Changed, Fingerprint};
use super::{line_error, unpack};
use crate::limits::MAX_LINE;
use crate::{Error, Result};

/// Decodes the next bytes, which are the last if there are none. It gives NUL for invalid ones.
pub type Decoder = Box<dyn FnMut(&[u8]) -> String + Send + Sync>;

/// An encoding's name, and a maker of its decoders.
type NamedDecoder = (String, Arc<dyn Fn() -> Decoder + Send + Sync>);

/// One file, which must stay as it was first read.
#[derive(Clone)]
pub struct Source {
    /// What messages call it.
    pub(super) name: String,
    /// Where it is.
    path: PathBuf,
    /// `None` is UTF-8 or else Windows-1252.
    encoding: Option<NamedDecoder>,
    fingerprint: Arc<Fingerprint>,
}

/// Whole records, and the number of their first line.
pub(super) struct Block {
    pub text: String,
    pub line: u64,
}

impl Source {
    /// A file that has not been read yet. Its encoding is detected unless it is given.
    pub fn new(name: String, path: PathBuf, encoding: Option<NamedDecoder>) -> Self {
        Self { name, path, encoding, fingerprint: Arc::default() }
    }

    fn open(&self) -> Result<unpack::Bytes> {
        self.fingerprint.open(&self.path).map_err(|cause| self.io_error(cause))
    }

    /// Sets the encoding from its `label`, or else from the first bytes, and refuses binary files.
    pub(super) fn detect_encoding(&mut self, label: Option<&str>) -> Result<()> {
        let mut start = Vec::new();
        self.open()?.take(4096).read_to_end(&mut start).map_err(|cause| self.io_error(cause))?;
        // Without a byte-order mark, UTF-16 shows in the zero that goes with each ASCII character.
        let zeros = |side| start.iter().skip(side).step_by(2).filter(|&&byte| byte == 0).count();
        let unmarked = |side| zeros(side) > start.len() / 4 && zeros(1 - side) <= start.len() / 100;
        // Hive separates cells with the byte 1.
        let controls = start.iter().filter(|byte| matches!(byte, 0 | 2..=8 | 14..=25)).count();
        let encoding = match (label, &start[..]) {
            _ if self.encoding.is_some() => return Ok(()),
            (Some(label), _) => Encoding::for_label(label.as_bytes()).ok_or_else(|| {
                Error::parameter(
                    "encoding",
                    label,
                    r#"a text encoding such as "utf-8" or "cp1252""#,
                )
            })?,
            (_, [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..]) => {
                let unit = if start[0] == 0 { u32::from_be_bytes } else { u32::from_le_bytes };
                self.encoding = Some(("utf-32".into(), Arc::new(move || utf32_decoder(unit))));
                return Ok(());
            }
            _ if start.starts_with(&[0xff, 0xfe]) || unmarked(1) => UTF_16LE,
            _ if start.starts_with(&[0xfe, 0xff]) || unmarked(0) => UTF_16BE,
            _ if 50 * controls <= start.len() => return Ok(()),
            _ => Err(self.error("is a binary file, not CSV, Parquet, libsvm or libffm"))?,
        };
        self.encoding = Some((encoding.name().to_lowercase(), Arc::new(|| decoder(encoding))));
        Ok(())
    }

    pub(super) fn error(&self, what: impl std::fmt::Display) -> Error {
        Error::data(format!("{} {what}", self.name))
    }

    fn io_error(&self, cause: std::io::Error) -> Error {
        let has_changed = cause.get_ref().is_some_and(|cause| cause.is::<Changed>());
        match cause.kind() {
            _ if has_changed || cause.raw_os_error().is_some() => Error::io(&self.name)(cause),
            ErrorKind::Unsupported => self.error(cause),
            _ => self.error(format!("is cut short or damaged ({cause})")),
        }
    }

    /// The records from line `first` on, in blocks of about `size` bytes.
    pub(super) fn blocks(&self, dialect: &Dialect, first: u64, size: usize) -> Result<Blocks> {
        Ok(Blocks {
            bytes: Some(self.open()?),
            decoder: self.encoding.as_ref().map(|(_, decoder)| decoder()),
            source: self.clone(),
            dialect: dialect.clone(),
            first,
            size,
            open_line: Vec::new(),
            open_record: Block { text: String::new(), line: 1 },
            is_utf8: None,
        })
    }
}

fn decoder(encoding: &'static Encoding) -> Decoder {
    let mut decoder = encoding.new_decoder();
    Box::new(move |bytes| {
        let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
        let mut text = String::with_capacity(room.unwrap_or(0));
        let done = decoder.decode_to_string_without_replacement(bytes, &mut text, bytes.is_empty());
        text + if done.0 == DecoderResult::InputEmpty { "" } else { "\0" }
    })
}

fn utf32_decoder(unit: fn([u8; 4]) -> u32) -> Decoder {
    let letter = move |bytes: &[u8]| char::from_u32(unit(bytes.try_into().ok()?));
    Box::new(move |bytes| bytes.chunks(4).map(|bytes| letter(bytes).unwrap_or('\0')).collect())
}

pub(super) struct Blocks {
    /// `None` after the end of the file, or an error.
    bytes: Option<unpack::Bytes>,
    decoder: Option<Decoder>,
    source: Source,
    dialect: Dialect,
    first: u64,
    size: usize,
    /// What has been read of a line that hasn't ended, and the lines of a record that hasn't.
    open_line: Vec<u8>,
    open_record: Block,
    /// `None` for as long as all is ASCII.
    is_utf8: Option<bool>,
}

impl Blocks {
    pub(super) fn is_done(&self) -> bool {
        self.bytes.is_none()
    }

    /// Reads on, and gives the records that this completes.
    fn read(&mut self, mut bytes: unpack::Bytes) -> Result<Block> {
        let mut lines = std::mem::take(&mut self.open_line);
        // Doubling keeps the time linear for a long record.
        let held = lines.len() + self.open_record.text.len();
        let size = self.size.max(held.min(MAX_LINE / 4)).next_multiple_of(4);
        let mut chunk = Vec::new();
        let into = if self.decoder.is_some() { &mut chunk } else { &mut lines };
        into.reserve_exact(size);
        let read = (&mut bytes).take(size as u64).read_to_end(into);
        let more = read.map_err(|cause| self.source.io_error(cause))? > 0;
        lines.extend(self.decoder.as_mut().map_or(Vec::new(), |decode| decode(&chunk).into()));
        if more {
            // A last CR may be the first half of a CRLF.
            let end = memchr::memrchr2(b'\n', b'\r', lines.strip_suffix(b"\r").unwrap_or(&lines));
            self.open_line = lines.split_off(end.map_or(0, |at| at + 1));
        } else {
            // DOS programs end a file with Ctrl-Z.
            lines.pop_if(|last| *last == 0x1a);
        }
        let (mut text, mut line) = (self.decode(lines)?, self.open_record.line);
        text.insert_str(0, &self.open_record.text);
        let mut rest = text.as_str();
        while line < self.first && !rest.is_empty() {
            let after = rest.trim_start_matches(|c| c != '\n' && c != '\r');
            rest = after.strip_prefix("\r\n").or(after.get(1..)).unwrap_or("");
            line += 1;
        }
        text.drain(..text.len() - rest.len());
        let open =
            text.split_off(if more { whole_records(&text, &self.dialect) } else { text.len() });
        self.open_record = Block { text: open, line: line + count_lines(text.as_bytes()) };
        if self.open_line.len() + self.open_record.text.len() > MAX_LINE {
            let what = match self.open_record.text.len() {
                0 => "the line is beyond",
                _ => "a quote that opens here is not closed within",
            };
            let message = format!("{what} the limit of {} MB", MAX_LINE >> 20);
            return Err(line_error(&self.source.name, self.open_record.line, message));
        }
        self.bytes = more.then_some(bytes);
        Ok(Block { text, line })
    }

    /// The next lines as text. With no encoding set, the first that aren't ASCII decide it.
    fn decode(&mut self, mut lines: Vec<u8>) -> Result<String> {
        let Block { text: open, line } = &self.open_record;
        let error = |before: &[u8], what: &str| {
            let line = line + count_lines(open.as_bytes()) + count_lines(before);
            Err(line_error(&self.source.name, line, what))
        };
        if *line == 1 && open.is_empty() && lines.starts_with("\u{feff}".as_bytes()) {
            lines.drain(..3);
        }
        if let Some(at) = memchr::memchr(0, &lines) {
            let invalid = self.source.encoding.as_ref().map(|(name, _)| {
                format!("the text is not valid {name}; name the right one with encoding=")
            });
            return error(
                &lines[..at],
                &invalid.unwrap_or("a zero byte, which text never holds".into()),
            );
        }
        let (lines, valid) = match String::from_utf8(lines) {
            Ok(text) if text.is_ascii() => return Ok(text),
            Ok(text) if *self.is_utf8.get_or_insert(true) => return Ok(text),
            Ok(text) => (text.into_bytes(), None),
            Err(found) => (found.as_bytes().to_vec(), Some(found.utf8_error().valid_up_to())),
        };
        // Accents of another encoding seldom form valid UTF-8, so many that do show a mixture.
        let accents = |text: &str| text.chars().filter(|letter| !letter.is_ascii()).count();
        let good: usize = lines.utf8_chunks().map(|piece| accents(piece.valid())).sum();
        let bad: usize = lines.utf8_chunks().map(|piece| piece.invalid().len()).sum();
        let remedy = "save the file in one encoding, or name it with encoding=";
        match (self.is_utf8.replace(false), valid) {
            (earlier, Some(at)) if earlier == Some(true) || good >= bad => {
                error(&lines[..at], &format!("this line is not UTF-8, though others are; {remedy}"))
            }
            (_, None) if good > 1 => {
                let ascii = &lines[..Encoding::ascii_valid_up_to(&lines)];
                error(ascii, &format!("this line is UTF-8, though others are not; {remedy}"))
            }
            _ => Ok(WINDOWS_1252.decode_without_bom_handling(&lines).0.into()),
        }
    }

    /// Maps the blocks in order, up to `threads` of them ahead on threads of their own.
    pub(super) fn map_ahead<T: Send + 'static>(
        mut self,
        threads: usize,
        work: impl Fn(Block) -> Result<T> + Send + Sync + 'static,
    ) -> impl Iterator<Item = Result<T>> + Send + Sync {
        // More threads than four parse faster than any model can take the rows.
        let threads = threads.min(4);
        let (work, mut running) = (Arc::new(work), VecDeque::new());
        std::iter::from_fn(move || {
            while threads > 1
                && running.len() <= threads
                && let Some(block) = self.next()
            {
                let work = work.clone();
                running.push_back(std::thread::Builder::new().spawn(move || work(block?)));
            }
            Some(match running.pop_front() {
                Some(Ok(thread)) => {
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                }
                Some(Err(cause)) => Err(self.source.io_error(cause)),
                None => self.next()?.and_then(&*work),
            })
        })
    }
}

impl Iterator for Blocks {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Result<Block>> {
        let read = std::iter::from_fn(|| self.bytes.take().map(|bytes| self.read(bytes)));
        read.into_iter().find(|block| !block.as_ref().is_ok_and(|block| block.text.is_empty()))
    }
}
