//! What Codex writes in a conversation's transcript, and does not tell a hook.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::Value;

/// The line of a command that has just ended is among the last, and has its output several times.
const TAIL_BYTES: u64 = 1 << 20;

pub fn exit_status(transcript: &Path, call: &str) -> io::Result<Option<i64>> {
    let (mut file, mut tail) = (File::open(transcript)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    file.read_to_end(&mut tail)?;
    let tail = String::from_utf8_lossy(&tail);
    Ok(tail.lines().rev().filter(|line| line.contains(call)).find_map(|line| {
        let item = &serde_json::from_str::<Value>(line).ok()?["payload"]["item"];
        if item["id"] == call { item["exit_code"].as_i64() } else { None }
    }))
}

/// The sandbox and the approval policy with which a turn runs.
pub fn settings_of_turn(transcript: &Path, turn: &Value) -> io::Result<Value> {
    let mut settings = Value::Null;
    for line in BufReader::new(File::open(transcript)?).lines() {
        let line = line?;
        if line.contains("turn_context")
            && let Ok(mut entry) = serde_json::from_str::<Value>(&line)
            && entry["type"] == "turn_context"
            && entry["payload"]["turn_id"] == *turn
        {
            settings = entry["payload"].take();
        }
    }
    Ok(settings)
}
