//! The demo's processes. Each prints a line when it is ready, and acts when its input ends.

use std::{convert::Infallible, env, fs, io, process::Command};

use anstream::println;
use onepen_client::{Session, SessionOptions, ToolCall};
use onepen_protocol::session::Who;
use serde_json::{Value, json};

use super::{
    checkout::{SCRATCH_PREFIX, Way, output},
    edits::{Edit, FILES, agent_name},
};

/// Prints the number of each edit that it was told had succeeded.
pub fn edit(number: usize, way: Way) -> anyhow::Result<()> {
    let name = agent_name(number);
    let session = (way == Way::Onepen).then(|| join(&name)).transpose()?;
    let edits = Edit::all();
    wait_for_release()?;
    for edit in edits.iter().filter(|edit| edit.agent() == number) {
        let done = match &session {
            Some(session) => {
                let arguments = json!({"file_path": edit.file, "old_string": edit.line, "new_string": edit.edited()});
                call(session, "edit", arguments).inspect_err(crate::output::report).is_ok()
            }
            None => read_modify_write(edit, &name).is_ok(),
        };
        if done {
            println!("{}", edit.number);
        }
    }
    Ok(())
}

pub fn wipe() -> anyhow::Result<()> {
    // Typed in a real project, this flag would cost its uncommitted work.
    let folder = env::current_dir()?;
    let is_scratch = folder
        .parent()
        .and_then(|it| it.file_name()?.to_str())
        .is_some_and(|it| it.starts_with(SCRATCH_PREFIX));
    anyhow::ensure!(is_scratch, "`--wipe` is only for the demo's own checkout.");
    wait_for_release()?;
    output(Command::new("git").args(["checkout", "-q", "."])).map(drop)
}

fn wait_for_release() -> io::Result<()> {
    println!("ready");
    io::read_to_string(io::stdin()).map(drop)
}

/// As careful as a tool can be alone: it reads afresh for every edit, and replaces atomically.
fn read_modify_write(edit: &Edit, temporary: &str) -> io::Result<()> {
    let text = fs::read_to_string(edit.file)?;
    fs::write(temporary, text.replacen(edit.line, &edit.edited(), 1))?;
    fs::rename(temporary, edit.file)
}

/// Reads each file once, which is all the reading that the agent does.
fn join(name: &str) -> anyhow::Result<Session> {
    let who = Who { name: Some(name.into()), host: Some("demo".into()), ..Who::default() };
    let session = Session::new(SessionOptions::new(crate::here::folder()?, who));
    for (file, _) in FILES {
        call(&session, "read", json!({"file_path": file}))?;
    }
    Ok(session)
}

fn call(session: &Session, tool: &str, arguments: Value) -> anyhow::Result<()> {
    let reply = session.call(ToolCall::new(tool, tool, arguments));
    reply.delivery.send(|| Ok::<_, Infallible>(()))?;
    anyhow::ensure!(reply.code.is_none(), reply.text);
    Ok(())
}
