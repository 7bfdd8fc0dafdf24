//! Diffs as the page gets them: every file, and the lines of the first few.

use onepen_client::{Cancel, Link};
use onepen_protocol::{
    Refusal, Version,
    history::{FileDiff, Hidden, ShowDiff, Undo},
};
use serde_json::{Value, json};

/// The hunks that come with a list of files. The page asks for a later file when it is opened.
const LISTED_HUNK_BYTES: usize = 200_000;

pub fn show_diff(link: &Link, request: ShowDiff) -> Result<Value, Refusal> {
    let (diffs, is_list) = (link.call(&request)?, request.paths.is_empty());
    let [files, kept] = [diffs.files, diffs.kept].map(|files| listed(files, is_list));
    Ok(json!({"change": diffs.change, "files": files, "kept": kept}))
}

pub fn undo(link: &Link, undo: Undo) -> Result<Value, Refusal> {
    let mut undone = if undo.dry_run {
        link.call(&undo)?
    } else {
        link.change(&undo.id, &undo, &Cancel::default())?
    };
    let files = listed(std::mem::take(&mut undone.files), undo.paths.is_empty());
    let mut undone = json!(undone);
    undone["files"] = files;
    Ok(undone)
}

fn listed(mut files: Vec<FileDiff>, is_list: bool) -> Value {
    files.sort_by(|a, b| a.path.cmp(&b.path));
    let mut room = if is_list { LISTED_HUNK_BYTES } else { usize::MAX };
    let shorten = |mut file: FileDiff| {
        let digest = digest(&file);
        match room.checked_sub(file.hunks.len()) {
            Some(left) => room = left,
            None => (file.hunks, file.hidden) = (String::new(), Some(Hidden::TooLarge)),
        }
        let mut file = json!(file);
        file["digest"] = json!(digest);
        file
    };
    files.into_iter().map(shorten).collect()
}

/// Stands for all that a person agrees to, wherever others' work has pushed the lines by now.
fn digest(file: &FileDiff) -> Version {
    let lines = file.hunks.split_inclusive('\n').filter(|line| line.starts_with(['+', '-']));
    let essence = FileDiff { hunks: lines.collect(), needs: Vec::new(), ..file.clone() };
    Version::of(&serde_json::to_vec(&essence).expect("a diff is plain data"))
}
