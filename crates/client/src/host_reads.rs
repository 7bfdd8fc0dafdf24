//! Receipts for what a host's own reader has shown the model.
//!
//! The host read the file at one moment, and onepen reads it at a later one. A receipt is kept only
//! for lines that both saw alike, so it never covers text that the model was not given.

use std::{ops::Range, slice, time::Instant};

use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    claim::ClaimInfo,
    read::{Content, ReadFile},
};
use onepen_text::Diff;
use onepen_workspace::LastLink;

use crate::{
    Session, ToolCall,
    receipts::{Gate, Seen, Source},
    words::terms,
    workspace_session::WorkspaceSession,
};

/// How often lines are looked for in a file that keeps changing. Giving up costs the model a read.
const TRIES: usize = 4;

/// Whole lines of one version of a file, and the receipts that cover just them.
#[derive(Default)]
struct Lines {
    text: String,
    receipts: Vec<Seen>,
    claim: Option<ClaimInfo>,
}

impl Session {
    /// The host's reader has shown `lines` of `file`, the first of which is number `first`. They
    /// count as read from `call.made`. Returns a sentence for the model if a peer claims the file.
    pub fn note_read(
        &self,
        call: &ToolCall,
        file: &str,
        first: usize,
        lines: &[String],
    ) -> Result<Option<String>, Refusal> {
        let (workspace, path) = self.locate(file, LastLink::Follow)?;
        let _turn = workspace.turns.take(slice::from_ref(&path), call.made, &call.cancel, || ())?;
        let (mut claim, mut sought) = (None, vec![(first.max(1), lines, TRIES)]);
        while let Some((first, shown, tries)) = sought.pop() {
            let found = match fetch(&workspace, call, &path, first, Some(shown.len().max(1))) {
                Err(refusal) if refusal.code == Code::NotFound => {
                    keep(&workspace, call, &path, vec![Seen::Absent]);
                    return Ok(None);
                }
                // The file is no text, or has become shorter.
                Err(refusal)
                    if matches!(
                        refusal.code,
                        Code::UnsupportedEncoding | Code::InvalidArgument
                    ) =>
                {
                    continue;
                }
                found => found?,
            };
            let Some(found) = found else { continue };
            if found.text.lines().eq(shown) {
                keep(&workspace, call, &path, found.receipts);
            } else if tries > 1 {
                let runs = common_runs(shown, &found.text).into_iter();
                sought.extend(runs.map(|(run, at)| (first + at, &shown[run], tries - 1)));
            }
            claim = found.claim;
        }
        let me = workspace.link.last_welcome().and_then(|welcome| welcome.session);
        let claim = claim.filter(|claim| me.is_none_or(|me| me.name != claim.session));
        Ok(claim.map(|claim| {
            format!(
                "{} has claimed this file {}. To change it, `wait` for it.",
                claim.session,
                terms(&claim)
            )
        }))
    }

    /// All of `file`, which counts as read from `call.made`. A caller that does not show it to the
    /// model must [`revoke`](Self::revoke) the call.
    pub fn read_whole(&self, call: &ToolCall, file: &str) -> Result<String, Refusal> {
        let (workspace, path) = self.locate(file, LastLink::Follow)?;
        let _turn = workspace.turns.take(slice::from_ref(&path), call.made, &call.cancel, || ())?;
        for _ in 0..TRIES {
            if let Some(found) = fetch(&workspace, call, &path, 1, None)? {
                // Parts of a long file outdate no earlier receipt by themselves.
                keep(&workspace, call, &path, vec![Seen::Absent]);
                keep(&workspace, call, &path, found.receipts);
                return Ok(found.text);
            }
        }
        Err(Code::VersionConflict
            .refuse(format!("{} keeps changing.", workspace.show(&path)), "Try again."))
    }
}

fn keep(workspace: &WorkspaceSession, call: &ToolCall, path: &WorkspacePath, seen: Vec<Seen>) {
    let source = Source { call_id: call.id.as_str().into(), gate: Gate::default() };
    source.gate.open(call.made);
    let mut receipts = workspace.receipts.lock();
    seen.into_iter().for_each(|seen| receipts.add(path, seen, &source, Instant::now()));
}

/// Up to `count` lines from number `first`. `None` if the file changed between two of its parts.
fn fetch(
    workspace: &WorkspaceSession,
    call: &ToolCall,
    path: &WorkspacePath,
    first: usize,
    count: Option<usize>,
) -> Result<Option<Lines>, Refusal> {
    let end = count.map(|count| first.saturating_add(count));
    let (mut lines, mut version, mut next, mut byte_range) = (Lines::default(), None, first, None);
    loop {
        let (offset, limit) = match byte_range {
            Some(_) => (None, None),
            None => (Some(next), end.map(|end| end - next)),
        };
        let request = ReadFile {
            path: path.clone(),
            offset,
            limit,
            byte_range,
            max_bytes: None,
            max_lines: None,
        };
        let read = workspace.ask(&request, &call.cancel)?;
        if *version.get_or_insert(read.version) != read.version {
            return Ok(None);
        }
        let window = match read.content {
            Content::Text(window) => window,
            Content::Opaque(why) => {
                let message = format!("{} is not text: {why}.", workspace.show(path));
                return Err(Code::UnsupportedEncoding.refuse(message, "Use a shell command."));
            }
        };
        lines.text.push_str(&window.text);
        lines.receipts.push(if read.complete {
            Seen::Whole(read.receipt)
        } else {
            Seen::Part(read.receipt)
        });
        lines.claim = read.claim;
        byte_range = window.rest_of_line;
        next = window.first_line + window.text.lines().count();
        let is_last = next > window.total_lines || end.is_some_and(|end| next >= end);
        if window.text.is_empty() || byte_range.is_none() && is_last {
            return Ok(Some(lines));
        }
    }
}

/// The runs of `shown` that `now` still has, each with the index of its first line there.
fn common_runs(shown: &[String], now: &str) -> Vec<(Range<usize>, usize)> {
    let old: String = shown.iter().flat_map(|line| [line, "\n"]).collect();
    let new: String = now.lines().flat_map(|line| [line, "\n"]).collect();
    let count = |text: &str| memchr::memchr_iter(b'\n', text.as_bytes()).count();
    let (mut runs, mut start, mut at, mut done) = (Vec::new(), 0, 0, 0);
    let mut unseen = Vec::new();
    for hunk in Diff::new(&old, &new).hunks() {
        let length = count(&old[done..hunk.old.start]);
        runs.push((start..start + length, at));
        at += length;
        // If the lines around a deletion all counted, the model would seem to know that it happened.
        if hunk.new.is_empty() {
            unseen.push(runs.len() - usize::from(length > 0));
        }
        start += length + count(&old[hunk.old.clone()]);
        at += count(&new[hunk.new.clone()]);
        done = hunk.old.end;
    }
    runs.push((start..shown.len(), at));
    for index in unseen {
        runs[index].0.end = runs[index].0.end.saturating_sub(1);
    }
    runs.retain(|(run, _)| !run.is_empty());
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(shown: &str, now: &str) -> Vec<(Range<usize>, usize)> {
        let shown: Vec<_> = shown.chars().map(String::from).collect();
        common_runs(&shown, &now.chars().flat_map(|line| [line, '\n']).collect::<String>())
    }

    #[test]
    fn lines_that_changed_after_the_host_read_them_are_left_out() {
        assert_eq!(runs("abcde", "abXde"), [(0..2, 0), (3..5, 3)]);
        assert_eq!(runs("abcde", "XYabcde"), [(0..5, 2)]);
    }

    #[test]
    fn what_is_left_after_a_deletion_never_adds_up_to_the_whole_file() {
        assert_eq!(runs("abcde", "abde"), [(0..1, 0), (3..5, 2)]);
        assert_eq!(runs("abc", "bc"), [(1..2, 0)]);
        assert_eq!(runs("abc", "ab"), [(0..1, 0)]);
        assert_eq!(runs("abc", ""), []);
    }
}
