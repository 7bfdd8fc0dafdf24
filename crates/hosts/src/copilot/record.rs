//! What Copilot CLI's record of a conversation says, and no hook event does.

use std::fs::File;
use std::io::{self, BufRead, BufReader};

use anyhow::Result;
use serde_json::Value;

use super::config;

#[derive(Default)]
pub struct Record {
    /// When the mode last changed, and whether to plan mode.
    pub mode: Option<(String, bool)>,
    pub prompts: usize,
}

pub fn read(conversation: &str) -> Result<Record> {
    let path = config::user()?.join("session-state").join(conversation).join("events.jsonl");
    let mut record = Record::default();
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(record),
        opened => opened?,
    };
    for line in BufReader::new(file).split(b'\n') {
        let line = line?;
        if line.starts_with(br#"{"type":"session.mode_changed""#) {
            let change: Value = serde_json::from_slice(&line)?;
            let at = change["timestamp"].as_str().unwrap_or_default().to_owned();
            record.mode = Some((at, change["data"]["newMode"] == "plan"));
        }
        record.prompts += usize::from(line.starts_with(br#"{"type":"user.message""#));
    }
    Ok(record)
}
