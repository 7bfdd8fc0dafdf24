//! Turns a file's bytes into text and back. Whatever decodes here encodes to the same bytes.

use std::borrow::Cow;

use encoding_rs::{ISO_2022_JP, UTF_8, UTF_16BE, UTF_16LE};
use onepen_protocol::printable;

/// An encoding that `.onepen.toml` may declare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(&'static encoding_rs::Encoding);

impl Encoding {
    /// Takes the labels of the WHATWG Encoding Standard, also with other dashes (`latin-1`).
    /// ISO-2022-JP is left out: its bytes mean nothing without those before them.
    pub fn for_label(label: &str) -> Option<Self> {
        [label.to_owned(), label.replace('_', "-"), label.replace(['-', '_'], "")]
            .iter()
            .find_map(|label| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()))
            .filter(|&encoding| encoding != ISO_2022_JP)
            .map(Self)
    }

    fn decode(self, raw: &[u8]) -> Option<Cow<'_, str>> {
        self.0.decode_without_bom_handling_and_without_replacement(raw)
    }

    /// A character that the encoding lacks comes out as other characters.
    fn encode_lossily(self, text: &str) -> Cow<'_, [u8]> {
        if self.0 == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.0 == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            self.0.encode(text).0
        }
    }

    fn is_unicode(self) -> bool {
        [UTF_8, UTF_16LE, UTF_16BE].contains(&self.0)
    }

    fn encode(self, bom: &[u8], text: &str) -> Result<Vec<u8>, Unencodable> {
        if memchr::memchr(0, text.as_bytes()).is_some() {
            return Err(Unencodable::Nul);
        }
        let raw = self.encode_lossily(text);
        // Decoding again also catches look-alikes: Shift_JIS stores a yen sign as a backslash.
        if !self.is_unicode() {
            let back = self.0.decode_without_bom_handling(&raw).0;
            if let Some((lacking, _)) = text.chars().zip(back.chars()).find(|(a, b)| a != b) {
                return Err(Unencodable::Lacking { encoding: self.0.name(), lacking });
            }
        }
        Ok([bom, &raw].concat())
    }
}

/// Why bytes are no text. Displays as a clause: "it has a NUL at byte 12".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotText {
    #[error("it has a NUL at byte {at}")]
    Nul { at: usize },
    #[error("it is not valid UTF-8 at byte {at}")]
    NotUtf8 { at: usize },
    #[error("it is not valid {encoding}")]
    Malformed { encoding: &'static str },
    #[error("saving it as {encoding} would alter its bytes")]
    Unstable { encoding: &'static str },
}

/// Why text cannot be stored. Displays as a clause: "GBK has no \"ë\" (U+00EB)".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unencodable {
    #[error("a text file cannot hold a NUL (U+0000)")]
    Nul,
    #[error("{encoding} has no \"{}\" (U+{:04X})", printable(&lacking.to_string()), u32::from(*lacking))]
    Lacking { encoding: &'static str, lacking: char },
}

/// A file's text, and how to store text the same way. UTF-8 is borrowed, not copied.
pub struct Document<'a> {
    bom: &'a [u8],
    body: &'a [u8],
    encoding: Encoding,
    text: Cow<'a, str>,
}

impl<'a> Document<'a> {
    /// A BOM decides the encoding, then `declared`; otherwise it is UTF-8.
    pub fn decode(raw: &'a [u8], declared: Option<Encoding>) -> Result<Self, NotText> {
        let (encoding, bom_len) = match encoding_rs::Encoding::for_bom(raw) {
            Some((encoding, len)) => (Encoding(encoding), len),
            None => (declared.unwrap_or(Encoding(UTF_8)), 0),
        };
        let (bom, body) = raw.split_at(bom_len);
        let name = encoding.0.name();
        let Some(text) = encoding.decode(body) else {
            if encoding.0 != UTF_8 {
                return Err(NotText::Malformed { encoding: name });
            }
            return Err(match memchr::memchr(0, raw) {
                Some(at) => NotText::Nul { at },
                None => {
                    NotText::NotUtf8 { at: bom_len + encoding_rs::Encoding::utf8_valid_up_to(body) }
                }
            });
        };
        if !encoding.is_unicode() && encoding.encode_lossily(&text) != body {
            return Err(NotText::Unstable { encoding: name });
        }
        let document = Self { bom, body, encoding, text };
        match memchr::memchr(0, document.text.as_bytes()) {
            Some(at) => Err(NotText::Nul { at: document.to_raw(at) }),
            None => Ok(document),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// `text` as raw bytes in this document's encoding, with its BOM. A NUL is unencodable.
    pub fn encode(&self, text: &str) -> Result<Vec<u8>, Unencodable> {
        self.encoding.encode(self.bom, text)
    }

    pub(crate) fn raw_len(&self) -> usize {
        self.bom.len() + self.body.len()
    }

    /// Where the character at `offset` starts in the raw bytes.
    pub(crate) fn to_raw(&self, offset: usize) -> usize {
        self.bom.len() + self.encoding.encode_lossily(&self.text[..offset]).len()
    }

    /// The offset of the character that starts at `raw`, if one does or the file ends there.
    pub(crate) fn to_offset(&self, raw: usize) -> Option<usize> {
        if raw == 0 {
            return Some(0);
        }
        let before = self.body.get(..raw.checked_sub(self.bom.len())?)?;
        self.encoding.decode(before).map(|text| text.len())
    }
}

/// The raw bytes of a new file: exactly `text`, in the declared encoding if there is one.
pub fn encode_new(text: &str, declared: Option<Encoding>) -> Result<Vec<u8>, Unencodable> {
    declared.unwrap_or(Encoding(UTF_8)).encode(&[], text)
}
