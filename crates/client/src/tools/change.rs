//! The tools that change files.

use std::time::Instant;

use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    change::{self, Action, ApplyFileChange, ChangeResult, Effect, FileResult},
    limits::{CHANGE_BYTES, CHANGE_FILES},
};
use onepen_text::{FilePatch, parse_patch};
use onepen_workspace::LastLink;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Answer, Arguments, Context, Route};
use crate::{
    ChangedFile, Details, new_id,
    receipts::Seen,
    words::{count, list},
    workspace_session::WorkspaceSession,
};

/// A reply names this many of a patch's files, and counts the rest.
const FILES_NAMED: usize = 50;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    file_path: String,
    content: String,
}

impl Arguments for Write {
    fn files(self) -> Result<Vec<String>, Refusal> {
        Ok(vec![self.file_path])
    }

    fn run(self, context: &Context) -> Result<Answer, Refusal> {
        check_size(self.content.len())?;
        let mut route = Route::new(context);
        let path = route.file(&self.file_path, LastLink::Follow)?;
        apply(context, &route, vec![Action::Write { path, content: self.content }])
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    file_path: String,
    /// Literal text, without line numbers
    old_string: Option<String>,
    new_string: Option<String>,
    /// Replace every match
    replace_all: Option<bool>,
    /// Or several, in order, all or none
    edits: Option<Vec<OneEdit>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OneEdit {
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
}

impl Arguments for Edit {
    fn files(self) -> Result<Vec<String>, Refusal> {
        Ok(vec![self.file_path])
    }

    fn run(self, context: &Context) -> Result<Answer, Refusal> {
        let Self { file_path, old_string, new_string, replace_all, edits } = self;
        let edit = |OneEdit { old_string: old, new_string: new, replace_all }| change::Edit {
            old,
            new,
            all: replace_all.unwrap_or(false),
        };
        // Some models fill in every argument, with nothing where they mean none.
        let is_blank = |text: &Option<String>| text.as_ref().is_none_or(String::is_empty);
        let only_lists =
            is_blank(&old_string) && is_blank(&new_string) && replace_all != Some(true);
        let mut edits: Vec<_> = edits.into_iter().flatten().map(edit).collect();
        match (old_string, new_string) {
            _ if !edits.is_empty() && only_lists => {}
            (Some(old_string), Some(new_string)) if edits.is_empty() => {
                edits.push(edit(OneEdit { old_string, new_string, replace_all }));
            }
            _ => {
                return Err(Code::InvalidArgument.refuse(
                    "`edit` takes either `old_string` and `new_string`, or a list of `edits`.",
                    "Call it as edit(file_path, old_string, new_string, replace_all?), or as \
                     edit(file_path, edits: [{old_string, new_string, replace_all?}]).",
                ));
            }
        }
        check_size(edits.iter().map(|edit| edit.old.len() + edit.new.len()).sum())?;
        let mut route = Route::new(context);
        let path = route.file(&file_path, LastLink::Follow)?;
        let action = match <[_; 1]>::try_from(edits) {
            Ok([change::Edit { old, new, all }]) => Action::Edit { path, old, new, all },
            Err(edits) => Action::Edits { path, edits },
        };
        apply(context, &route, vec![action])
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApplyPatch {
    /// A unified diff, or a `*** Begin Patch` envelope
    patch: String,
}

impl ApplyPatch {
    fn parse(&self) -> Result<Vec<FilePatch>, Refusal> {
        check_size(self.patch.len())?;
        let files = parse_patch(&self.patch)?;
        Refusal::check_limit("The patch", files.len(), "files", CHANGE_FILES, "Split it.")?;
        Ok(files)
    }
}

impl Arguments for ApplyPatch {
    fn files(self) -> Result<Vec<String>, Refusal> {
        let paths = |file| match file {
            FilePatch::Add { path, .. } | FilePatch::Delete { path, .. } => [Some(path), None],
            FilePatch::Update { path, move_to, .. } => [Some(path), move_to],
        };
        Ok(self.parse()?.into_iter().flat_map(paths).flatten().collect())
    }

    fn run(self, context: &Context) -> Result<Answer, Refusal> {
        let mut route = Route::new(context);
        let (mut actions, mut scripts) = (Vec::new(), Vec::new());
        for file in self.parse()? {
            let action = match file {
                FilePatch::Add { path, content, executable } => {
                    let path = route.file(&path, LastLink::Follow)?;
                    if executable {
                        scripts.push(route.workspace()?.show(&path));
                    }
                    // Models rewrite a file by deleting it and adding it again.
                    let deletes = |action: &Action| matches!(action, Action::Delete { path: gone, .. } if *gone == path);
                    match actions.iter().position(deletes).map(|at| actions.remove(at)) {
                        Some(_) => Action::Write { path, content },
                        None => Action::Create { path, content },
                    }
                }
                FilePatch::Delete { path, expect } => {
                    Action::Delete { path: route.file_to_remove(&path)?, expect }
                }
                FilePatch::Update { path, move_to, hunks } => {
                    let named = route.file(&path, LastLink::Keep)?;
                    let move_to = move_to.map(|to| route.file(&to, LastLink::Keep)).transpose()?;
                    let move_to = move_to.filter(|to| *to != named);
                    let path = match move_to {
                        Some(_) => route.file_to_remove(&path)?,
                        None => route.file(&path, LastLink::Follow)?,
                    };
                    match move_to {
                        Some(to) if hunks.is_empty() => Action::Rename { from: path, to },
                        move_to => Action::Patch { path, hunks, move_to },
                    }
                }
            };
            actions.push(action);
        }
        check_no_file_is_a_folder(&actions)?;
        let note = match scripts.is_empty() {
            true => String::new(),
            false => format!(
                "\nA patch sets no mode: use a shell command to make {} executable.",
                list(scripts)
            ),
        };
        apply_with_note(context, &route, actions, &note)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rename {
    from: String,
    to: String,
}

impl Arguments for Rename {
    fn files(self) -> Result<Vec<String>, Refusal> {
        Ok(vec![self.from, self.to])
    }

    fn run(self, context: &Context) -> Result<Answer, Refusal> {
        let mut route = Route::new(context);
        let from = route.file_to_remove(&self.from)?;
        let to = route.file(&self.to, LastLink::Keep)?;
        apply(context, &route, vec![Action::Rename { from, to }])
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Delete {
    file_path: String,
}

impl Arguments for Delete {
    fn files(self) -> Result<Vec<String>, Refusal> {
        Ok(vec![self.file_path])
    }

    fn run(self, context: &Context) -> Result<Answer, Refusal> {
        let mut route = Route::new(context);
        let path = route.file_to_remove(&self.file_path)?;
        apply(context, &route, vec![Action::Delete { path, expect: None }])
    }
}

impl Route<'_> {
    /// A file that is to lose its name, spelled as its receipts spell it. A link is not followed,
    /// since that would remove a file that the call did not name.
    fn file_to_remove(&mut self, spelled: &str) -> Result<WorkspacePath, Refusal> {
        let named = self.file(spelled, LastLink::Keep)?;
        let workspace = self.workspace()?;
        if workspace.absolute(&named).is_symlink() {
            return Err(Code::PathNotAllowed.refuse(
                format!("{} is a symbolic link.", workspace.show(&named)),
                "Only files can be moved or deleted here: name the file that it points to.",
            ));
        }
        self.file(spelled, LastLink::Follow)
    }
}

/// The coordinator would find out only as it published, and blame another program.
fn check_no_file_is_a_folder(actions: &[Action]) -> Result<(), Refusal> {
    let mut paths: Vec<_> = actions.iter().flat_map(Action::paths).collect();
    paths.sort_by(|a, b| a.names().cmp(b.names()));
    match paths.windows(2).find(|pair| pair[0] != pair[1] && pair[0].contains(pair[1])) {
        Some(pair) => Err(Code::InvalidArgument.refuse(
            format!("The patch has {} as a file, and as a folder of {}.", pair[0], pair[1]),
            "Choose another name, or use two patches.",
        )),
        None => Ok(()),
    }
}

fn check_size(bytes: usize) -> Result<(), Refusal> {
    Refusal::check_limit("The change", bytes, "bytes", CHANGE_BYTES, "Split it.")
}

fn apply(context: &Context, route: &Route, actions: Vec<Action>) -> Result<Answer, Refusal> {
    apply_with_note(context, route, actions, "")
}

/// Makes one change with the session's receipts and claims, and keeps what it earns. `note` follows
/// the summary if it lands.
fn apply_with_note(
    context: &Context,
    route: &Route,
    actions: Vec<Action>,
    note: &str,
) -> Result<Answer, Refusal> {
    let Context { call, source, .. } = context;
    let workspace = route.workspace()?;
    let mut paths: Vec<_> = actions.iter().flat_map(Action::paths).cloned().collect();
    paths.sort();
    paths.dedup();

    let _turn = context.take_turn(&workspace, &paths)?;
    let (receipts, presented) = workspace.receipts.lock().present(&paths, call.made);
    let is_retry = workspace.refused.lock().take_retry(&actions, call.made);
    let request = ApplyFileChange {
        planned_early: !context.session.reports_requests() && !is_retry,
        id: new_id(),
        actions,
        receipts,
        claims: workspace.claims.lock().covering(&paths),
        umask: Some(onepen_workspace::umask()),
        with_texts: call.with_texts,
    };
    let result = workspace.link.change(&request.id, &request, &call.cancel);
    workspace.check_incarnation();
    let ChangeResult { id, refusal, mut files, shown, lost_claims, .. } =
        result.map_err(|refusal| workspace.placed(refusal))?;
    workspace.claims.lock().told(&lost_claims);

    let mut receipts = workspace.receipts.lock();
    for (action, file) in request.actions.iter().zip(&mut files) {
        receipts.replace(&presented, action.paths(), std::mem::take(&mut file.receipts), source);
    }
    // What comes with a receipt is given whole, so only the summary may be cut.
    let mut budget = call.budget();
    let mut evidence = String::new();
    for shown in shown.into_iter().filter(|shown| budget.spend(&shown.text)) {
        evidence = evidence + "\n" + &shown.text;
        if let Some(receipt) = shown.receipt {
            receipts.add(&shown.path, Seen::Part(receipt), source, Instant::now());
        }
    }
    drop(receipts);

    let code = refusal.as_ref().map(|refusal| refusal.code);
    if !evidence.is_empty() && code.is_some() {
        workspace.refused.lock().add(&request.actions, source.gate.clone());
    }
    let (summary, details) = match refusal {
        Some(refusal) => (nothing_written(workspace.placed(refusal)).to_string(), Details::None),
        None => (summary(&workspace, &id, &files) + note, details(&workspace, files)),
    };
    Ok(Answer { text: budget.clip(summary) + &evidence, code, details })
}

/// Makes a refusal say that the files are as they were, unless that is what nobody knows.
pub(super) fn nothing_written(mut refusal: Refusal) -> Refusal {
    const NOTHING: &str = "Nothing was written.";
    if refusal.code != Code::OutcomeUnknown && !refusal.to_string().contains(NOTHING) {
        refusal.message = format!("{} {NOTHING}", refusal.message);
    }
    refusal
}

fn summary(workspace: &WorkspaceSession, id: &str, files: &[FileResult]) -> String {
    if let [file] = files {
        return format!("{} (change {id}).", effect(workspace, file));
    }
    let mut lines = vec![format!("Applied to {} (change {id}):", count(files.len(), "file"))];
    lines.extend(files.iter().take(FILES_NAMED).map(|file| effect(workspace, file)));
    if files.len() > FILES_NAMED {
        lines.push(format!("and {} more", files.len() - FILES_NAMED));
    }
    lines.join("\n")
}

fn effect(workspace: &WorkspaceSession, file: &FileResult) -> String {
    let path = workspace.show(&file.path);
    let place = match (file.places, file.line) {
        (2.., Some(line)) => format!(" in {} places, from line {line}", file.places),
        (_, Some(line)) => format!(" at line {line}"),
        (_, None) => String::new(),
    };
    match (file.effect, &file.from) {
        (Effect::Created, _) => format!("Created {path}"),
        (Effect::Deleted, _) => format!("Deleted {path}"),
        (Effect::Unchanged, _) => format!("{path} is already as you asked, so it is unchanged"),
        (Effect::Updated | Effect::Renamed, None) => format!("Updated {path}{place}"),
        (Effect::Updated | Effect::Renamed, Some(from)) => {
            let updated = if place.is_empty() { "" } else { " and updated it" };
            format!("Moved {} to {path}{updated}{place}", workspace.show(from))
        }
    }
}

fn details(workspace: &WorkspaceSession, files: Vec<FileResult>) -> Details {
    let changed = |FileResult { path, effect, texts, .. }| ChangedFile {
        path: workspace.absolute(&path),
        effect,
        texts,
    };
    Details::Changed(files.into_iter().map(changed).collect())
}
