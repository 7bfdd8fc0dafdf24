//! A file as lines, and a line as tokens.

use std::{collections::HashMap, ops::Range};

/// The hash of a word or of one sign.
pub(crate) type Token = u32;

/// Signs that formatters add and remove at will, and that so are no tokens.
const COSMETIC: &[u8] = b",;'\"(){}";
/// A NUL this early makes a file binary, as in git.
const BINARY_PROBE_BYTES: usize = 8_000;
const WORD_BIT: Token = 1;

pub(crate) fn is_word(token: &Token) -> bool {
    token & WORD_BIT != 0
}

/// A file's lines, each with its line break.
pub struct Lines<'a> {
    bytes: &'a [u8],
    /// Where each line starts, and then where the last one ends.
    bounds: Vec<usize>,
    /// LF and CRLF in the file's encoding; `None` for a binary file.
    breaks: Option<[&'static [u8]; 2]>,
}

impl<'a> Lines<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let breaks: Option<[&[u8]; 2]> = match bytes {
            [0xff, 0xfe, ..] => Some([b"\n\0", b"\r\0\n\0"]),
            [0xfe, 0xff, ..] => Some([b"\0\n", b"\0\r\0\n"]),
            _ if bytes[..bytes.len().min(BINARY_PROBE_BYTES)].contains(&0) => None,
            _ => Some([b"\n", b"\r\n"]),
        };
        let mut bounds = vec![0];
        if let Some([lf, _]) = breaks {
            let found = memchr::memmem::find_iter(bytes, lf).filter(|at| at % lf.len() == 0);
            bounds.extend(found.map(|at| at + lf.len()));
        }
        if bounds.last() != Some(&bytes.len()) {
            bounds.push(bytes.len());
        }
        Self { bytes, bounds, breaks }
    }

    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn is_binary(&self) -> bool {
        self.breaks.is_none()
    }

    /// The bytes of these lines.
    pub fn get(&self, lines: Range<usize>) -> &'a [u8] {
        &self.bytes[self.bounds[lines.start]..self.bounds[lines.end]]
    }

    /// A line without its break, and whether it has one.
    pub(crate) fn key(&self, line: usize) -> (&'a [u8], bool) {
        let whole = self.get(line..line + 1);
        let bare =
            self.breaks.and_then(|[lf, crlf]| whole.strip_suffix(crlf).or(whole.strip_suffix(lf)));
        (bare.unwrap_or(whole), bare.is_some())
    }

    pub(crate) fn keys(&self, lines: Range<usize>) -> impl Iterator<Item = (&'a [u8], bool)> {
        lines.map(|line| self.key(line))
    }

    /// Whether two files are equal but for LF against CRLF.
    pub fn same_as(&self, other: &Lines) -> bool {
        self.keys(0..self.count()).eq(other.keys(0..other.count()))
    }

    /// The first line's break.
    fn style(&self) -> Option<&'a [u8]> {
        let (bare, ended) = (self.count() > 0).then(|| self.key(0))?;
        ended.then(|| &self.get(0..1)[bare.len()..])
    }

    /// Appends these lines to a text made of the lines of `host`, with its line breaks if the two
    /// files differ in that.
    pub(crate) fn copy(&self, lines: Range<usize>, host: &Lines, to: &mut Vec<u8>) {
        let foreign = |style: &&[u8]| self.breaks == host.breaks && self.style() != Some(style);
        let Some(style) = host.style().filter(foreign) else {
            return to.extend(self.get(lines));
        };
        for (bare, ended) in self.keys(lines) {
            to.extend(bare);
            to.extend(if ended { style } else { &[] });
        }
    }

    /// Whether these bytes end in a line break, in any encoding that has lines.
    pub(crate) fn ends_a_line(bytes: &[u8]) -> bool {
        bytes.ends_with(b"\n") || bytes.ends_with(b"\n\0")
    }

    pub(crate) fn tokens(&self, lines: Range<usize>) -> Vec<Token> {
        let mut tokens = Vec::new();
        let mut word: Option<Token> = None;
        let mix = |hash: Token, byte: u8| (hash ^ Token::from(byte)).wrapping_mul(0x0100_0193);
        for &byte in self.get(lines) {
            // Skipping NULs makes the words of UTF-16 words too.
            if byte == 0 {
                continue;
            }
            let in_word = byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii();
            // Scripts from U+3000 on put no spaces between words, so each character counts as one.
            if !in_word || (0xe3..=0xe9).contains(&byte) {
                tokens.extend(word.take().map(|hash| hash.rotate_left(1) | WORD_BIT));
            }
            if in_word {
                word = Some(mix(word.unwrap_or(0x811c_9dc5), byte));
            } else if !byte.is_ascii_whitespace() && !COSMETIC.contains(&byte) {
                let sign = Token::from(byte) << 1;
                // The length of a rule, as under a table's head, is layout.
                if !tokens.ends_with(&[sign; 3]) {
                    tokens.push(sign);
                }
            }
        }
        tokens.extend(word.map(|hash| hash.rotate_left(1) | WORD_BIT));
        tokens
    }

    /// The words of these lines, whatever their letter case and underscores.
    pub(crate) fn plain_words(&self, lines: Range<usize>) -> Vec<Token> {
        let mut bytes = self.get(lines).to_ascii_lowercase();
        bytes.retain(|byte| *byte != b'_');
        let plain = Lines::new(&bytes);
        plain.words(0..plain.count())
    }

    /// How many more brackets these lines open than they close.
    pub(crate) fn depth(&self, lines: Range<usize>) -> isize {
        let step = |byte| isize::from(b"([{".contains(byte)) - isize::from(b")]}".contains(byte));
        self.get(lines).iter().map(step).sum()
    }

    pub(crate) fn words(&self, lines: Range<usize>) -> Vec<Token> {
        let mut tokens = self.tokens(lines);
        tokens.retain(is_word);
        tokens
    }
}

/// Tokens without their order.
#[derive(Clone, Default)]
pub(crate) struct Bag(HashMap<Token, usize>);

impl Bag {
    pub(crate) fn of(tokens: impl IntoIterator<Item = Token>) -> Self {
        let mut bag = Self::default();
        tokens.into_iter().for_each(|token| *bag.0.entry(token).or_default() += 1);
        bag
    }

    pub(crate) fn count(&self, token: Token) -> usize {
        self.0.get(&token).copied().unwrap_or(0)
    }

    /// The tokens that are here more often than in `other`.
    pub(crate) fn beyond(&self, other: &Self) -> impl Iterator<Item = Token> {
        self.0
            .iter()
            .filter(|(token, count)| **count > other.count(**token))
            .map(|(token, _)| *token)
    }

    /// What is left when `other` is taken out.
    pub(crate) fn less(mut self, other: &Self) -> Self {
        self.0.iter_mut().for_each(|(token, count)| *count -= other.count(*token).min(*count));
        self
    }

    /// How many tokens both have.
    pub(crate) fn shared(&self, other: &Self) -> usize {
        self.0.iter().map(|(token, count)| other.count(*token).min(*count)).sum()
    }
}

/// The share of their words that two files have in common, from 0 to 1.
pub fn likeness(a: &[u8], b: &[u8]) -> f64 {
    let [in_a, in_b] = [a, b].map(Lines::new).map(|lines| lines.words(0..lines.count()));
    match in_a.len().max(in_b.len()) {
        0 => f64::from(a == b),
        most => Bag::of(in_a).shared(&Bag::of(in_b)) as f64 / most as f64,
    }
}
