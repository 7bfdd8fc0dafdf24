//! Literal search in linear time, in which a line break matches LF or CRLF.

use std::{borrow::Cow, ops::Range};

use memchr::memmem::{self, Finder};

/// Every match of a non-empty `old`, overlapping ones too, left to right.
pub fn matches<'a>(text: &'a str, old: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let needle = Folded::new(old).text;
    let haystack = if needle.contains(['\r', '\n']) {
        Folded::new(text)
    } else {
        Folded { text: text.into(), crlfs: Vec::new() }
    };
    let len = needle.len();
    let period = len - borders(needle.as_bytes()).last().unwrap_or(&0);
    let finder = Finder::new(needle.as_bytes()).into_owned();
    let mut last: Option<usize> = None;
    let next = move || {
        let bytes = haystack.text.as_bytes();
        // Searching again from the next byte would compare a periodic needle once for each period.
        // Either the period goes on, or the next match is at least half a needle away.
        let start = match last {
            None => finder.find(bytes)?,
            Some(last) if bytes[last + len..].starts_with(&finder.needle()[len - period..]) => {
                last + period
            }
            Some(last) => {
                let from = last + period.max(len - period);
                from + finder.find(&bytes[from..])?
            }
        };
        last = Some(start);
        Some(haystack.unfold(start)..haystack.unfold(start + len))
    };
    (len > 0).then(|| std::iter::from_fn(next).fuse()).into_iter().flatten()
}

/// For each prefix of `items`, the length of the longest shorter prefix that it ends with: the
/// table of Knuth, Morris and Pratt.
pub(crate) fn borders<T: PartialEq>(items: &[T]) -> Vec<usize> {
    let mut borders = vec![0; items.len()];
    for at in 1..items.len() {
        borders[at] = extend_match(items, &borders, borders[at - 1], &items[at]);
    }
    borders
}

/// How much of `needle` is matched after `next`, if `matched` of it was before.
pub(crate) fn extend_match<T: PartialEq>(
    needle: &[T],
    borders: &[usize],
    mut matched: usize,
    next: &T,
) -> usize {
    loop {
        if needle.get(matched) == Some(next) {
            return matched + 1;
        }
        if matched == 0 {
            return 0;
        }
        matched = borders[matched - 1];
    }
}

/// A text with each CRLF as LF.
pub(crate) struct Folded<'a> {
    pub text: Cow<'a, str>,
    /// The offsets in `text` of the breaks that were CRLF.
    crlfs: Vec<usize>,
}

impl<'a> Folded<'a> {
    pub fn new(original: &'a str) -> Self {
        let (mut text, mut crlfs, mut copied) = (String::new(), Vec::new(), 0);
        for at in memmem::find_iter(original.as_bytes(), "\r\n") {
            text.push_str(&original[copied..at]);
            crlfs.push(text.len());
            copied = at + 1;
        }
        let text = if copied == 0 { original.into() } else { (text + &original[copied..]).into() };
        Self { text, crlfs }
    }

    /// The offset in the original, which is never between a CR and its LF.
    pub fn unfold(&self, offset: usize) -> usize {
        offset + self.crlfs.partition_point(|&crlf| crlf < offset)
    }
}
