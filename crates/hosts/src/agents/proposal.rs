//! What a change would do to the files as they are now, for a host's approval and its diff view.
//!
//! In a workspace this decides nothing: the coordinator works the change out again. For a file that
//! no agents share, the adapter writes what is proposed.

use std::path::{Path, PathBuf};
use std::{fs, io};

use onepen_protocol::{Code, Refusal, limits::CHANGE_BYTES};
use onepen_text::{
    Budget, Diff, FilePatch, Miss, Site, locate_edit, locate_hunks, parse_patch, splice,
};
use serde_json::{Value, json};

use crate::hook::intent::sides;
use crate::system::shown;

/// A host keeps these with its conversation, so larger texts and diffs are left out.
const SHOWN_BYTES: usize = 1 << 20;
const CONTEXT_LINES: usize = 3;

/// A text is `None` where there is no file.
pub struct FileChange {
    pub path: PathBuf,
    pub moved_to: Option<PathBuf>,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl FileChange {
    pub fn describe(&self, is_to_be_written: bool) -> Value {
        let [before, after] =
            [&self.before, &self.after].map(|text| text.as_deref().unwrap_or_default());
        let mut budget = Budget { bytes: SHOWN_BYTES, lines: SHOWN_BYTES };
        let is_shown = is_to_be_written || before.len() + after.len() <= SHOWN_BYTES;
        json!({
            "path": self.path.to_string_lossy(),
            "movedTo": self.moved_to.as_deref().map(Path::to_string_lossy),
            "isNew": self.before.is_none(),
            "isGone": self.after.is_none(),
            "hunks": Diff::new(before, after).render(CONTEXT_LINES, 0, &mut budget).text,
            "before": is_shown.then_some(before),
            "after": is_shown.then_some(after),
        })
    }
}

/// `arguments` are valid for `tool`. Unless it `is_binding`, text that is not found is shown alone,
/// since the coordinator may yet find its place.
pub fn propose(
    folder: &Path,
    tool: &str,
    arguments: &Value,
    is_binding: bool,
) -> Result<Vec<FileChange>, Refusal> {
    let argument = |name: &str| arguments[name].as_str().unwrap_or_default();
    let current = |file: &str| {
        let path = folder.join(file);
        let before = match fs::read(&path) {
            Ok(bytes) if !is_binding => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
            Ok(bytes) => String::from_utf8(bytes).map(Some).map_err(io::Error::other),
            Err(error) if error.kind() == io::ErrorKind::NotFound || !is_binding => Ok(None),
            Err(error) => Err(error),
        };
        let before = before.map_err(|error| {
            Code::InvalidArgument.refuse(
                format!("{} cannot be read: {error}.", shown(&path)),
                "Use a shell command.",
            )
        })?;
        Ok::<_, Refusal>(FileChange { path, moved_to: None, before, after: None })
    };
    let change = |file: FileChange,
                  locate: &dyn Fn(&str) -> Result<Vec<Site>, Miss>,
                  (old, new): (String, String)| {
        let before = file.before.as_deref().unwrap_or_default();
        match locate(before) {
            Ok(sites) if file.before.is_some() => {
                let splices: Vec<_> = sites.into_iter().flat_map(|site| site.splices).collect();
                Ok(FileChange { after: Some(splice(before, &splices)), ..file })
            }
            _ if is_binding => Err(Code::InvalidArgument.refuse(
                format!("{} does not have the text to replace exactly once.", shown(&file.path)),
                "Read it, and give the text as it is there, with enough around it.",
            )),
            _ => Ok(FileChange { before: Some(old), after: Some(new), ..file }),
        }
    };
    let (old, new) = (argument("old_string"), argument("new_string"));
    match tool {
        "write" => Ok(vec![FileChange {
            after: Some(argument("content").into()),
            ..current(argument("file_path"))?
        }]),
        "edit" if !old.is_empty() => {
            let locate = |text: &str| {
                locate_edit(text, old, new, arguments["replace_all"] == true, CHANGE_BYTES)
            };
            Ok(vec![change(current(argument("file_path"))?, &locate, (old.into(), new.into()))?])
        }
        "apply_patch" => {
            let propose = |file| match file {
                FilePatch::Add { path, content, .. } => {
                    Ok(FileChange { after: Some(content), ..current(&path)? })
                }
                FilePatch::Delete { path, .. } => current(&path),
                FilePatch::Update { path, move_to, hunks } => {
                    let file = FileChange {
                        moved_to: move_to.map(|to| folder.join(to)),
                        ..current(&path)?
                    };
                    change(file, &|text| locate_hunks(text, &hunks, true), sides(&hunks))
                }
            };
            parse_patch(argument("patch"))?.into_iter().map(propose).collect()
        }
        _ => {
            Err(Code::InvalidArgument
                .refuse("The call names no text to replace.", "Give that text."))
        }
    }
}
