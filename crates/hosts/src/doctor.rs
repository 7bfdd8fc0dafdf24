//! The hosts' part of `onepen doctor`: which are protected here, and what each cannot enforce.

use std::process::{Command, Stdio};

use anyhow::Result;
use onepen_protocol::printable;
use onepen_workspace::Workspace;

use crate::context::Context;
use crate::finding::Finding;
use crate::host::Host;
use crate::registry::HOSTS;
use crate::setup::{self, SetupRecord};
use crate::system::shown;

pub fn check(workspace: &Workspace) -> Vec<Finding> {
    let cx = match Context::new(workspace.clone()) {
        Ok(cx) => cx,
        Err(error) => return vec![Finding::problem("hosts", format!("{error:#}."))],
    };
    let findings: Vec<_> = HOSTS
        .iter()
        .flat_map(|&host| {
            let failed = |error| vec![Finding::problem(host.name(), format!("{error:#}."))];
            examine(&cx, host).unwrap_or_else(failed)
        })
        .collect();
    if findings.is_empty() {
        let text = "No agent host is on PATH. Any MCP client can use `onepen mcp`, unguarded.";
        return vec![Finding::fine("hosts", text)];
    }
    findings
}

fn examine(cx: &Context, host: &dyn Host) -> Result<Vec<Finding>> {
    let (name, title) = (host.name(), host.title());
    let is_set_up = setup::is_set_up(cx, host)?;
    let version = version(host);
    if version.is_none() && !is_set_up {
        return Ok(Vec::new());
    }
    let mut findings = Vec::new();
    if is_set_up {
        let lacking = setup::plan(cx, host, &mut SetupRecord::load()?)?;
        if let Some(rewrite) = lacking.first() {
            let path = shown(&rewrite.path);
            let text = format!("{path} is not as onepen needs it. Run `onepen setup {name}`.");
            findings.push(Finding::problem(name, text));
        } else if let Some(step) = host.left_to_do(cx) {
            findings.push(Finding::problem(name, step));
        } else {
            findings.push(Finding::fine(name, format!("{title} is set up in this project.")));
            findings.extend(host.check(cx));
        }
    } else {
        let text = format!(
            "{title} is protected only when started with `onepen run {name}`. \
             `onepen setup {name}` protects it always."
        );
        findings.push(Finding::warning(name, text));
    }
    let tested = host.tested();
    if let Some(version) =
        version.filter(|found| !found.split_whitespace().any(|word| word == tested))
    {
        let text = format!("Its version is \"{version}\"; onepen is tested with {tested}.");
        findings.push(Finding::warning(name, text));
    }
    findings.extend(host.gaps().iter().map(|&gap| Finding::warning(name, gap)));
    Ok(findings)
}

/// What the host says its version is, if it is installed.
fn version(host: &dyn Host) -> Option<String> {
    let output =
        Command::new(host.program()?).arg("--version").stdin(Stdio::null()).output().ok()?;
    Some(printable(String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default()))
}
