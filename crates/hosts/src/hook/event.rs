//! What a host sends to a hook, and what the hook answers. The hosts share one format, nearly.

use std::env;
use std::path::PathBuf;

use onepen_protocol::{command::Sort, session::Who};
use serde::Deserialize;
use serde_json::{Map, Value, json};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event {
    #[serde(rename = "hook_event_name")]
    pub name: String,
    #[serde(alias = "sessionId")]
    pub session_id: String,
    /// Set for a subagent, where the host tells them apart.
    pub agent_id: Option<String>,
    pub agent_type: Option<String>,
    pub cwd: PathBuf,
    pub permission_mode: String,
    pub tool_name: String,
    pub tool_input: Value,
    pub tool_use_id: Option<String>,
    /// What only some hosts or events have.
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

/// The points in an agent's life at which a hook runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Begins,
    TurnBegins,
    BeforeTool,
    /// The host has approved the call, and runs it next.
    ToolApproved,
    AfterTool,
    AwaitsApproval,
    BeforeModel,
    Compacts,
    TurnEnds,
    Ends,
}

impl Event {
    pub fn who(&self, host: &str) -> Who {
        let name = env::var("ONEPEN_SESSION").ok().filter(|name| !name.is_empty());
        Who {
            id: Some(self.agent().to_owned()),
            name: name.filter(|_| self.agent_id.is_none()),
            host: Some(host.to_owned()),
            parent: self.agent_id.as_ref().map(|_| self.session_id.clone()),
        }
    }

    /// The id of the session that acts.
    pub fn agent(&self) -> &str {
        self.agent_id.as_ref().unwrap_or(&self.session_id)
    }

    /// What the events of one tool call have in common.
    pub fn call(&self) -> String {
        self.tool_use_id
            .clone()
            .unwrap_or_else(|| format!("{} {}", self.tool_name, self.tool_input))
    }

    /// The tool's argument `name`, if it is text.
    pub fn argument(&self, name: &str) -> Option<&str> {
        self.tool_input[name].as_str()
    }

    /// The folder in which this call's command runs. Each host has its own name for the argument.
    pub fn folder(&self) -> PathBuf {
        let given = ["workdir", "dir_path"].into_iter().find_map(|name| self.argument(name));
        given.map_or_else(|| self.cwd.clone(), |folder| self.cwd.join(folder))
    }

    /// Whether the host runs this call's command in the background.
    pub fn sort(&self) -> Sort {
        let is_set = |name| self.tool_input[name] == true;
        match is_set("run_in_background") || is_set("is_background") || self.tool_name == "Monitor"
        {
            true => Sort::Server,
            false => Sort::Shell,
        }
    }

    pub fn field(&self, name: &str) -> &Value {
        self.rest.get(name).unwrap_or(&Value::Null)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Decision {
    /// The host decides, as it would without the hook.
    #[default]
    Leave,
    /// The host would not have asked before its own tool did the same.
    Allow,
    Ask(String),
    Deny(String),
}

#[derive(Default)]
pub struct Answer {
    pub decision: Decision,
    /// The tool's arguments, if they are to change.
    pub input: Option<Value>,
    /// Variables for the command that is about to run, where a hook can set them.
    pub environment: Map<String, Value>,
    pub for_model: Vec<String>,
    pub for_user: Vec<String>,
}

impl Answer {
    pub fn decide(decision: Decision) -> Self {
        Self { decision, ..Self::default() }
    }

    pub fn tell(for_model: Vec<String>) -> Self {
        Self { for_model, ..Self::default() }
    }

    /// In Claude Code's words, which Codex and onepen's OpenCode plugin also read.
    pub fn to_json(&self, event: &Event) -> Value {
        let mut specific = Map::new();
        let mut say = |name: &str, value: Value| specific.insert(name.to_owned(), value);
        match &self.decision {
            Decision::Leave => {}
            Decision::Allow if event.name == "PermissionRequest" => {
                say("decision", json!({"behavior": "allow"}));
            }
            Decision::Allow => _ = say("permissionDecision", json!("allow")),
            Decision::Ask(why) | Decision::Deny(why) => {
                let asks = matches!(self.decision, Decision::Ask(_));
                say("permissionDecision", json!(if asks { "ask" } else { "deny" }));
                say("permissionDecisionReason", json!(why));
            }
        }
        if let Some(input) = &self.input {
            say("updatedInput", input.clone());
        }
        if !self.for_model.is_empty() {
            say("additionalContext", json!(self.for_model.join("\n")));
        }
        let mut answer = json!({});
        if !specific.is_empty() {
            specific.insert("hookEventName".to_owned(), json!(event.name));
            answer["hookSpecificOutput"] = specific.into();
        }
        if !self.for_user.is_empty() {
            answer["systemMessage"] = json!(self.for_user.join("\n"));
        }
        answer
    }
}
