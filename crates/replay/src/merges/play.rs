//! Two sessions read the base. The first makes its change, and the second then tries to make its own.

use std::{fs, path::Path};

use anyhow::{Result, ensure};
use onepen_testkit::{Mcp, Scratch};
use serde_json::json;

use crate::history::{
    chain::{Files, changed},
    oracle,
    play::{edits, read},
};

/// As in a diff that a model writes.
const CONTEXT_LINES: usize = 3;

/// Two changes of one base. Each has the files that either of them changes.
pub struct Pair {
    pub name: String,
    pub base: Files,
    pub first: Files,
    pub second: Files,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Way {
    /// A `write` for each file
    Write,
    /// One `apply_patch`
    Patch,
    /// An `edit` for each file, with a list of edits
    Edits,
    /// An `edit` for each hunk, all planned before the first reply
    Edit,
}

pub struct Played {
    /// The first refusal, if there was any.
    pub refusal: Option<String>,
    pub files: Files,
}

pub struct Sessions {
    agents: [Mcp; 2],
    tree: Scratch,
    plays: usize,
}

impl Sessions {
    pub fn start(onepen: &Path) -> Self {
        let tree = Scratch::new(onepen);
        Self { agents: ["ann", "bob"].map(|name| tree.mcp(name)), tree, plays: 0 }
    }

    pub fn play(&mut self, pair: &Pair, way: Way) -> Result<Played> {
        self.plays += 1;
        let [ann, bob] = &mut self.agents;
        let (mut files, mut calls, mut patch) = (pair.first.clone(), Vec::new(), String::new());
        let (mut shared, mut refusal) = (Vec::new(), None);
        for name in changed(&pair.base, &pair.second) {
            let path = format!("{}/{name}", self.plays);
            let [base, first, second] =
                [&pair.base, &pair.first, &pair.second].map(|files| files.get(name));
            let (Some(first), Some(second), true) = (first, second, base != first) else {
                // One side alone has changed the file, or one has deleted it: there is no merge.
                match second {
                    _ if base != first && first != second => refusal = Some("deleted".into()),
                    Some(text) => _ = files.insert(name.clone(), text.clone()),
                    None => _ = files.remove(name),
                }
                continue;
            };
            if let Some(base) = base {
                self.tree.write(&path, base);
                read(ann, &path, base)?;
                read(bob, &path, base)?;
            }
            let written = ann.write(&path, first);
            ensure!(!written.is_error, "{}: {}", pair.name, written.text);
            match (way, base) {
                (Way::Patch, Some(base)) => {
                    let [old, new] =
                        [base, second].map(|text| Files::from([(path.clone(), text.clone())]));
                    patch += &oracle::diff(&old, &new, CONTEXT_LINES)?;
                }
                (Way::Edits, Some(base)) if !base.is_empty() => {
                    let edits = edits(base, second, CONTEXT_LINES)?;
                    calls.push(("edit", json!({"file_path": path, "edits": edits})));
                }
                (Way::Edit, Some(base)) if !base.is_empty() => {
                    for mut edit in edits(base, second, CONTEXT_LINES)? {
                        edit["file_path"] = path.as_str().into();
                        calls.push(("edit", edit));
                    }
                }
                _ => calls.push(("write", json!({"file_path": path, "content": second}))),
            }
            shared.push((name, path));
        }
        if !patch.is_empty() {
            calls.push(("apply_patch", json!({"patch": patch})));
        }
        for (tool, arguments) in calls {
            let reply = bob.call(tool, arguments);
            if reply.is_error {
                refusal.get_or_insert(reply.text);
            }
        }
        for (name, path) in shared {
            files.insert(name.clone(), fs::read_to_string(self.tree.path(&path))?);
        }
        Ok(Played { refusal, files })
    }
}
