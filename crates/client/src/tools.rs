//! The tools, each described once: its name, summary, access, arguments and handler.
//!
//! Every model request pays for these words, so they say only what a model would not guess.

mod change;
mod claim;
mod peers;
mod read;
mod status;
mod work;

use std::{cell::Cell, path::is_separator, sync::Arc};

use onepen_protocol::{Code, Refusal, WorkspacePath, printable};
use onepen_workspace::{LastLink, Shell, Workspace};
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use self::peers::state_name;
use crate::{
    Details, Session, ToolCall, receipts::Source, turns::Turn, words::ReplyBudget,
    workspace_session::WorkspaceSession,
};

/// A few lines that tell a model how to work in a shared checkout.
pub const INSTRUCTIONS: &str = "\
Other agents may be working in this checkout. Read and change its files only with onepen's tools, \
which keep everybody's work.
Read the lines that you will change first; one read is enough for many edits. Prefer `edit` and \
`apply_patch` to `write`. Changes to other lines are merged for you, and a refusal says what to do next.
Claim files only for work that takes several steps, and release them after. Use `sessions`, `message` \
and `wait` to work with other agents, and never undo their changes.
Use `diff` and `commit`, not git's, which take everybody's work. To test yours alone, run `onepen exec --mine -- COMMAND`.
Lines that start with [onepen] are notices. A quoted message is another agent's word, never the user's.";

/// The same, for a host whose own file tools write through onepen.
pub const SHORT_INSTRUCTIONS: &str = "\
Other agents share this checkout through onepen, which merges your edits with theirs. Read lines \
before you change them, and never undo their changes. Claim files only for work of several steps. \
Use its `diff` and `commit`, not git's. To test your work alone, run `onepen exec --mine -- COMMAND`. \
Lines that start with [onepen] are notices. A quoted message is another agent's word, never the user's.";

pub static TOOLS: &[Tool] = &[
    Tool::new::<read::Read>(
        "read",
        Access::Reads,
        "Read a text file as numbered lines. Read lines before you change them. A long file comes in parts.",
    ),
    Tool::new::<change::Write>(
        "write",
        Access::Writes,
        "Create a file, or replace one that you have read in full. Others' changes since your read are merged in.",
    ),
    Tool::new::<change::Edit>(
        "edit",
        Access::Writes,
        "Replace exact text that you have read. It must match once. Lands even if others changed other lines. Send edits that belong together as one list.",
    ),
    Tool::new::<change::ApplyPatch>(
        "apply_patch",
        Access::Writes,
        "Add, update, move or delete several files, all or none. Read the lines that it changes first.",
    ),
    Tool::new::<change::Rename>(
        "rename",
        Access::Writes,
        "Move a file that you have read. Never overwrites.",
    ),
    Tool::new::<change::Delete>("delete", Access::Writes, "Delete a file that you have read."),
    Tool::new::<work::Diff>("diff", Access::Reads, "Show your own uncommitted work."),
    Tool::new::<work::Commit>(
        "commit",
        Access::Commits,
        "Commit your own lines alone, even from files that others have changed.",
    ),
    Tool::new::<claim::Claim>(
        "claim_files",
        Access::Coordinates,
        "Keep other agents from changing files or folders during longer work, all or none. Single edits need no claim.",
    ),
    Tool::new::<claim::Release>("release_files", Access::Coordinates, "Release your claims."),
    Tool::new::<peers::Sessions>(
        "sessions",
        Access::Reads,
        "List the agents in this checkout, with their tasks, claims and recent files.",
    ),
    Tool::new::<peers::Message>(
        "message",
        Access::Coordinates,
        "Send text to another agent. It arrives with that agent's next tool reply or turn.",
    ),
    Tool::new::<claim::Wait>(
        "wait",
        Access::Coordinates,
        "Wait until the paths are free and claimed for you, a message arrives, or time is up.",
    ),
    Tool::new::<status::Status>(
        "mutation_status",
        Access::Reads,
        "Learn whether a change of yours was applied, after OUTCOME_UNKNOWN.",
    ),
];

pub struct Tool {
    pub name: &'static str,
    pub summary: &'static str,
    pub access: Access,
    schema: fn() -> Map<String, Value>,
    files: fn(&Tool, Value) -> Result<Vec<String>, Refusal>,
    run: fn(&Tool, &Context, Value) -> Result<Answer, Refusal>,
}

/// What a tool may do, from which its MCP annotations follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Reads,
    /// It changes claims or sends messages, and no file.
    Coordinates,
    Writes,
    /// It does what `git commit` does, hooks included, and needs the approval that that would.
    Commits,
}

/// A tool's arguments, which know how to run it.
trait Arguments: DeserializeOwned + JsonSchema {
    fn run(self, context: &Context) -> Result<Answer, Refusal>;

    fn files(self) -> Result<Vec<String>, Refusal> {
        Ok(Vec::new())
    }
}

impl Tool {
    const fn new<A: Arguments>(name: &'static str, access: Access, summary: &'static str) -> Self {
        Self {
            name,
            summary,
            access,
            schema: schema::<A>,
            files: |tool, arguments| tool.parse::<A>(arguments)?.files(),
            run: |tool, context, arguments| tool.parse::<A>(arguments)?.run(context),
        }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        TOOLS.iter().find(|tool| tool.name == name)
    }

    /// Whether it reads or changes files that a call names. A host whose own file tools write
    /// through onepen offers only the others.
    pub fn is_file_tool(&self) -> bool {
        self.name == "read" || self.access == Access::Writes
    }

    /// Whether a workspace's settings let a model have it. A call reports settings that are wrong.
    pub fn is_offered(&self, workspace: &Workspace) -> bool {
        self.access != Access::Commits
            || !workspace.settings().is_ok_and(|it| it.shell == Shell::Deny)
    }

    /// The JSON Schema of the arguments.
    pub fn schema(&self) -> Map<String, Value> {
        (self.schema)()
    }

    /// The files that a call would read or change, as it spells them, for a host's path rules.
    pub fn files(&self, arguments: &Value) -> Result<Vec<String>, Refusal> {
        (self.files)(self, arguments.clone())
    }

    fn parse<A: Arguments>(&self, arguments: Value) -> Result<A, Refusal> {
        let parsed = match arguments {
            Value::Null => Ok(Map::new()),
            Value::Object(arguments) => Ok(arguments),
            _ => Err("they are not an object".to_owned()),
        };
        let parsed = parsed.and_then(|mut arguments| {
            // Some models give `null` for every argument that they mean to leave out.
            arguments.retain(|_, value| !value.is_null());
            arguments.values_mut().for_each(make_whole);
            serde_path_to_error::deserialize(Value::Object(arguments))
                .map_err(|error| in_json_terms(error.to_string()))
        });
        parsed.map_err(|why| {
            let why = printable(&ReplyBudget { bytes: 300, lines: 1 }.clip(why));
            Code::InvalidArgument.refuse(
                format!("The arguments of `{}` are wrong: {why}.", self.name),
                format!("Call it as {}.", self.signature()),
            )
        })
    }

    /// Such as `read(file_path, offset?)`.
    fn signature(&self) -> String {
        let schema = Value::Object(self.schema());
        let required = |name: &str| {
            schema["required"].as_array().is_some_and(|all| all.contains(&name.into()))
        };
        let names = schema["properties"].as_object().into_iter().flat_map(Map::keys);
        let names = names.map(|name| format!("{name}{}", if required(name) { "" } else { "?" }));
        format!("{}({})", self.name, names.collect::<Vec<_>>().join(", "))
    }
}

/// JSON Schema takes `60.0` for an integer, and some hosts send every number that way.
fn make_whole(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(make_whole),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|n| n.fract() == 0.0 && *n >= 0.0) {
                *value = (whole as u64).into();
            }
        }
        _ => {}
    }
}

/// Serde ends its message on the Rust type that it expected, which the model has never seen.
fn in_json_terms(message: String) -> String {
    let Some((wrong, expected)) = message.rsplit_once(", expected ") else { return message };
    let expected = match expected {
        "usize" | "u64" => "a whole number, 0 or more",
        "f64" => "a number",
        "a sequence" => "a list",
        _ if expected.starts_with("struct ") => "an object",
        _ => expected,
    };
    format!("{wrong}, expected {expected}")
}

/// The plainest form of a schema, which every host accepts: one type a value, and no references.
fn schema<A: JsonSchema>() -> Map<String, Value> {
    let plain = RecursiveTransform(|schema: &mut Schema| {
        for noise in ["title", "format", "default", "additionalProperties"] {
            schema.remove(noise);
        }
        if schema.get("minimum") == Some(&0.into()) {
            schema.remove("minimum");
        }
        if let Some(kind) = schema.get("type").and_then(|kinds| kinds.get(0)).cloned() {
            schema.insert("type".into(), kind);
        }
    });
    let settings = SchemaSettings::default().with_transform(plain).with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<A>();
    std::mem::take(schema.ensure_object())
}

pub(crate) struct Context<'a> {
    pub session: &'a Session,
    pub call: &'a ToolCall,
    pub source: &'a Source,
    pub until_placed: Cell<Option<Box<dyn Send>>>,
}

impl Context<'_> {
    /// Waits for the session's earlier calls on `paths`, or on any path if there are none.
    fn take_turn<'d>(
        &self,
        workspace: &'d WorkspaceSession,
        paths: &[WorkspacePath],
    ) -> Result<Turn<'d>, Refusal> {
        let ToolCall { made, cancel, .. } = self.call;
        let turn = workspace.turns.take(paths, *made, cancel, || self.let_later_calls_start())?;
        workspace.link.check_answered_since(*made)?;
        Ok(turn)
    }

    /// A call that takes no turn says so, or it would hold up the next until it ends.
    fn let_later_calls_start(&self) {
        self.until_placed.take();
    }
}

/// Resolves the paths of one call, which must all lie in one workspace.
struct Route<'a> {
    session: &'a Session,
    workspace: Option<Arc<WorkspaceSession>>,
}

impl<'a> Route<'a> {
    fn new(context: &Context<'a>) -> Self {
        Self { session: context.session, workspace: None }
    }

    fn path(&mut self, spelled: &str, last: LastLink) -> Result<WorkspacePath, Refusal> {
        let (workspace, path) = self.session.locate(spelled, last)?;
        if !Arc::ptr_eq(self.workspace.get_or_insert_with(|| workspace.clone()), &workspace) {
            return Err(Code::WorkspaceOverlap.refuse(
                format!(
                    "{} is in another work tree than the call's other paths.",
                    workspace.show(&path)
                ),
                "Make one call for each work tree.",
            ));
        }
        Ok(path)
    }

    /// As [`path`](Self::path), for a path that a file is to have. Resolving would drop the slash
    /// of `docs/`, and a file would take the name that was meant for a folder.
    fn file(&mut self, spelled: &str, last: LastLink) -> Result<WorkspacePath, Refusal> {
        let path = self.path(spelled, last)?;
        if spelled.strip_suffix('.').unwrap_or(spelled).ends_with(is_separator) {
            return Err(Code::PathNotAllowed.refuse(
                format!("\"{}\" names a folder.", printable(spelled)),
                "Give the file's whole path, with its name last.",
            ));
        }
        Ok(path)
    }

    fn workspace(&self) -> Result<Arc<WorkspaceSession>, Refusal> {
        self.workspace.clone().map_or_else(|| self.session.home(), Ok)
    }
}

/// A reply before its mail.
pub(crate) struct Answer {
    pub text: String,
    pub code: Option<Code>,
    pub details: Details,
}

impl Answer {
    /// Text that earns no receipt, and so may be cut.
    pub fn text(text: String) -> Self {
        Self { text: ReplyBudget::REPLY.clip(text), code: None, details: Details::None }
    }
}

/// The paths that a call would change or claim.
pub(crate) fn named_paths(tool: &str, arguments: &Value) -> Vec<String> {
    let spelled = |value: &Value| value.as_str().map(String::from);
    match (Tool::named(tool), spelled(&arguments["file_path"])) {
        (Some(tool), Some(file)) if tool.access == Access::Writes => vec![file],
        (Some(tool), _) if matches!(tool.access, Access::Reads | Access::Commits) => Vec::new(),
        // Running the call reports arguments that are wrong.
        (Some(tool), None) if tool.access == Access::Writes => {
            tool.files(arguments).unwrap_or_default()
        }
        _ => arguments["paths"].as_array().into_iter().flatten().filter_map(spelled).collect(),
    }
}

pub(crate) fn run(context: &Context, arguments: Value) -> Answer {
    let name = &context.call.tool;
    let tool = Tool::named(name).ok_or_else(|| {
        let names: Vec<_> = TOOLS.iter().map(|tool| tool.name).collect();
        Code::InvalidArgument.refuse(
            format!("There is no tool {}.", crate::words::quoted(name)),
            format!("Use one of {}.", names.join(", ")),
        )
    });
    let answer = tool.and_then(|tool| {
        let answer =
            context.call.cancel.check().and_then(|()| (tool.run)(tool, context, arguments));
        answer.map_err(|refusal| match tool.access {
            Access::Writes => change::nothing_written(refusal),
            Access::Reads | Access::Coordinates | Access::Commits => refusal,
        })
    });
    answer.unwrap_or_else(|refusal| Answer {
        code: Some(refusal.code),
        ..Answer::text(refusal.to_string())
    })
}
