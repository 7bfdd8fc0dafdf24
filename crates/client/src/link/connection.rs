//! One connection to the coordinator, which carries one call at a time.

use std::{
    io::{self, BufRead, BufReader, ErrorKind, Write},
    time::Duration,
};

use onepen_protocol::{
    Call, Code, Refusal,
    frame::{Request, Response},
    limits,
};
use onepen_workspace::Stream;

/// After each such silence, the caller decides whether to go on waiting.
const SILENCE: Duration = Duration::from_secs(1);

pub(super) struct Connection {
    stream: BufReader<Stream>,
    /// The journal behind the other end, once it has said so.
    pub journal: String,
    /// The id of the session that it was welcomed as.
    pub session: Option<String>,
}

/// The connection closed, or the caller gave up on it. It cannot be used again.
pub(super) struct Broken {
    /// The whole request went out, so the coordinator may have acted on it.
    pub dispatched: bool,
}

/// A call as one line of JSON.
pub(super) fn encode<C: Call>(params: &C) -> Result<Vec<u8>, Refusal> {
    let request = Request { method: C::METHOD.to_owned(), params };
    let mut frame = serde_json::to_vec(&request).map_err(|error| {
        Code::InvalidArgument.refuse(format!("The request is not JSON: {error}."), "Correct it.")
    })?;
    Refusal::check_limit("The request", frame.len(), "bytes", limits::FRAME_BYTES, "Split it.")?;
    frame.push(b'\n');
    Ok(frame)
}

impl Connection {
    pub fn new(stream: Stream) -> io::Result<Self> {
        stream.set_timeout(Some(SILENCE))?;
        Ok(Self {
            stream: BufReader::with_capacity(limits::REPLY_BYTES, stream),
            journal: String::new(),
            session: None,
        })
    }

    /// Sends `frame` and reads its answer, for as long as `go_on` says so after each silence.
    pub fn exchange<C: Call>(
        &mut self,
        frame: &[u8],
        mut go_on: impl FnMut() -> bool,
    ) -> Result<Response<C::Reply>, Broken> {
        let mut retry = |error: &io::Error| match error.kind() {
            ErrorKind::Interrupted => true,
            ErrorKind::TimedOut => go_on(),
            _ => false,
        };
        let mut unsent = frame;
        while !unsent.is_empty() {
            match self.stream.get_mut().write(unsent) {
                Ok(sent @ 1..) => unsent = &unsent[sent..],
                Err(error) if retry(&error) => {}
                // A write that timed out may have gone through in full all the same.
                Err(error) if error.kind() == ErrorKind::TimedOut => {
                    return Err(Broken { dispatched: true });
                }
                Ok(0) | Err(_) => return Err(Broken { dispatched: false }),
            }
        }
        let mut line = Vec::new();
        while let Err(error) = self.stream.read_until(b'\n', &mut line) {
            if !retry(&error) {
                break;
            }
        }
        match serde_json::from_slice(&line) {
            Ok(response) if line.ends_with(b"\n") => Ok(response),
            _ => Err(Broken { dispatched: true }),
        }
    }
}
