//! The envelope of the RPC: one line of JSON a request, answered by one line, in order.
//!
//! A connection carries one call at a time. A client that wants several opens several.

use std::io::{self, BufRead, Read};

use serde::{Deserialize, Serialize};

use crate::Refusal;

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request<P> {
    pub method: String,
    pub params: P,
}

/// Holds either `result` or `error`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Response<R> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<R>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Refusal>,
    /// Notices or messages wait for this session: `fetchMail` gets them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub mail: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Frame {
    /// A whole line, without its line break.
    Line(Vec<u8>),
    /// The first bytes of a line past the limit. Its rest is unread: answer at once, then skip
    /// it with [`BufRead::skip_until`].
    TooLong(Vec<u8>),
    /// The stream ended. A last line without its line break is no frame.
    End,
}

/// Takes the next line from `source`, buffering at most `limit` bytes of it.
pub fn next_frame(source: &mut impl BufRead, limit: usize) -> io::Result<Frame> {
    let mut line = Vec::new();
    source.take(limit as u64 + 1).read_until(b'\n', &mut line)?;
    Ok(match line.pop_if(|last| *last == b'\n') {
        Some(_) => {
            line.shrink_to_fit();
            Frame::Line(line)
        }
        None if line.len() > limit => Frame::TooLong(line),
        None => Frame::End,
    })
}
