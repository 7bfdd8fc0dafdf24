//! Says what a command waits for, once that takes long enough to be felt.

use std::{
    io::{IsTerminal, Write},
    time::{Duration, Instant},
};

use super::notes::tell;

const SILENT_FOR: Duration = Duration::from_secs(1);
/// How often it gets a line of its own where there is no terminal.
const LINE_EVERY: Duration = Duration::from_secs(5);

pub struct Progress {
    next: Instant,
    is_drawn: bool,
}

impl Progress {
    pub fn new() -> Self {
        Self { next: Instant::now() + SILENT_FOR, is_drawn: false }
    }

    pub fn show(&mut self, line: &str) {
        if Instant::now() < self.next {
            return;
        }
        if std::io::stderr().is_terminal() {
            redraw(&format!("onepen: {line}"));
            self.is_drawn = true;
        } else {
            tell(line);
            self.next = Instant::now() + LINE_EVERY;
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_drawn {
            redraw("");
        }
    }
}

fn redraw(line: &str) {
    if let Err(error) = write!(anstream::stderr(), "\r{line}\x1b[K") {
        tracing::debug!(%error, "progress has no reader");
    }
}
