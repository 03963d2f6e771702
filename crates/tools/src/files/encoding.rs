//! A file's bytes as text, and back. A byte order mark picks the encoding; with none, it is UTF-8.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// How much of a file is looked at to tell whether it is text.
const START: usize = 8192;

fn is_binary(bytes: &[u8]) -> bool {
    UTF_8.decode(&bytes[..bytes.len().min(START)]).0.contains('\0')
}

/// Reads a file of any size as UTF-8, or gives `None` if it is binary.
pub(super) fn text_reader(mut file: impl Read) -> io::Result<Option<impl BufRead>> {
    let mut start = Vec::with_capacity(START);
    file.by_ref().take(START as u64).read_to_end(&mut start)?;
    if is_binary(&start) {
        return Ok(None);
    }
    let encoding = Encoding::for_bom(&start).map(|(encoding, _)| encoding);
    let bytes = Cursor::new(start).chain(file);
    Ok(Some(BufReader::new(DecodeReaderBytesBuilder::new().encoding(encoding).build(bytes))))
}

/// A text file that is about to be changed.
pub(crate) struct TextFile<'a> {
    encoding: &'static Encoding,
    mark: &'a [u8],
    /// UTF-8 with no mark. Invalid bytes stay as they are, except those of a UTF-16 file.
    pub(crate) text: Cow<'a, [u8]>,
    pub(super) is_malformed: bool,
}

impl<'a> TextFile<'a> {
    /// `None` if the file is binary.
    pub(crate) fn decode(bytes: &'a [u8]) -> Option<Self> {
        if is_binary(bytes) {
            return None;
        }
        let (decoded, encoding, is_malformed) = UTF_8.decode(bytes);
        let mark_length = Encoding::for_bom(bytes).map_or(0, |(_, length)| length);
        let (mark, rest) = bytes.split_at(mark_length);
        let text = match encoding == UTF_8 {
            true => Cow::Borrowed(rest),
            false => Cow::Owned(decoded.into_owned().into_bytes()),
        };
        Some(Self { encoding, mark, text, is_malformed })
    }

    pub(crate) fn is_utf16(&self) -> bool {
        self.encoding != UTF_8
    }

    /// Whether encoding `text` gives back the file's bytes.
    pub(super) fn is_exact(&self) -> bool {
        !(self.is_utf16() && self.is_malformed)
    }

    /// New text in this file's encoding, after its mark.
    pub(super) fn encode(&self, text: &[u8]) -> Vec<u8> {
        let mut bytes = self.mark.to_vec();
        if !self.is_utf16() {
            bytes.extend(text);
            return bytes;
        }
        // `encoding_rs` has no encoder for UTF-16.
        let to_bytes = if self.encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        bytes.extend(String::from_utf8_lossy(text).encode_utf16().flat_map(to_bytes));
        bytes
    }

    pub(super) fn has_mark(&self) -> bool {
        !self.mark.is_empty()
    }
}
