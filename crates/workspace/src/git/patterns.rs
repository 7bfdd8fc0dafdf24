//! Files of git patterns, compiled once and again whenever they change.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use parking_lot::Mutex;

use crate::files;

/// The coarsest timestamps, FAT's. A file this young can change again and keep its time.
const TICK: Duration = Duration::from_secs(2);

/// Turns one line of a file into a line of `.gitignore`, or drops it.
type Translate = fn(&str) -> Option<String>;

pub struct PatternFiles {
    translate: Translate,
    ignore_case: bool,
    compiled: Mutex<HashMap<PathBuf, Compiled>>,
}

struct Compiled {
    /// Size and time, once they can vouch for the bytes.
    stamp: Option<(u64, SystemTime)>,
    bytes: Vec<u8>,
    patterns: Arc<Gitignore>,
}

impl PatternFiles {
    pub fn new(translate: Translate, ignore_case: bool) -> Self {
        Self { translate, ignore_case, compiled: Mutex::default() }
    }

    /// The patterns in `file` now. An unchanged or missing file costs one system call.
    pub fn get(&self, file: &Path) -> Option<Arc<Gitignore>> {
        let Ok(stamp) = fs::metadata(file).and_then(|it| Ok((it.len(), it.modified()?))) else {
            self.compiled.lock().remove(file);
            return None;
        };
        if let Some(known) = self.compiled.lock().get(file).filter(|it| it.stamp == Some(stamp)) {
            return Some(known.patterns.clone());
        }
        let stamp = stamp.1.elapsed().is_ok_and(|age| age > TICK).then_some(stamp);
        let bytes = files::read_small(file).ok()?;
        let mut compiled = self.compiled.lock();
        let patterns = match compiled.get(file) {
            Some(known) if known.bytes == bytes => known.patterns.clone(),
            _ => Arc::new(self.compile(&bytes)?),
        };
        compiled.insert(file.to_owned(), Compiled { stamp, bytes, patterns: patterns.clone() });
        Some(patterns)
    }

    fn compile(&self, bytes: &[u8]) -> Option<Gitignore> {
        let mut builder = GitignoreBuilder::new(".");
        builder.case_insensitive(self.ignore_case).ok()?;
        let text = String::from_utf8_lossy(bytes);
        for line in text.trim_start_matches('\u{feff}').lines().filter_map(self.translate) {
            // To git, a malformed pattern matches nothing, and the others still count.
            let _ = builder.add_line(None, &escape_braces(&line));
        }
        builder.build().ok()
    }
}

/// Braces are plain characters to git, and alternatives to the matcher.
fn escape_braces(line: &str) -> String {
    let mut escaped = String::with_capacity(line.len());
    let mut after_backslash = false;
    for c in line.chars() {
        if matches!(c, '{' | '}') && !after_backslash {
            escaped.push('\\');
        }
        escaped.push(c);
        after_backslash = c == '\\' && !after_backslash;
    }
    escaped
}
