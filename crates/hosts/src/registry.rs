//! Every host, and what holds for them together.

use onepen_protocol::GuardFiles;

use crate::hook::log::HookLog;
use crate::host::{Hooks, Host};
use crate::plugin::Plugin;
use crate::{claude, codex, copilot, dsh, gemini, opencode, pi};

pub const HOSTS: &[&dyn Host] = &[
    &claude::Claude,
    &codex::Codex,
    &opencode::OpenCode,
    &gemini::Gemini,
    &copilot::Copilot,
    &pi::Pi,
    &dsh::Dsh,
];

/// The hosts that talk to `onepen bridge`.
pub const PLUGINS: &[Plugin] = &[dsh::PLUGIN, pi::PLUGIN];

pub fn named(name: &str) -> Option<&'static dyn Host> {
    HOSTS.iter().copied().find(|host| host.name() == name)
}

/// The hooked host that the MCP client `client` is, given that it has loaded `owner`'s entry for onepen.
pub fn of_client(owner: &'static dyn Host, client: &str) -> Option<&'static dyn Hooks> {
    let all = HOSTS.iter().filter_map(|host| host.hooks());
    let borrowers = all.filter(|host| host.loads_other_hosts_servers());
    borrowers.chain(owner.hooks()).find(|host| host.is_client(client))
}

/// The [guard files](Host::guard_files) of all hosts, whether or not they are installed.
pub fn guard_files() -> GuardFiles {
    GuardFiles {
        of_hosts: HOSTS.iter().flat_map(|host| host.guard_files()).copied().collect(),
        only_approves: |path, versions| HOSTS.iter().any(|host| host.only_approves(path, versions)),
    }
}

/// The id of the session whose command this process is, where a host's own variables say so.
pub fn hooked_session() -> Option<String> {
    let mut variables = HOSTS.iter().filter_map(|host| host.hooks()?.session_variable());
    variables.find_map(HookLog::session_named_by)
}

/// The host whose command this process is, where its variables say that much and name no session.
pub fn host_without_session() -> Option<&'static str> {
    let mut hosts = HOSTS.iter().filter_map(|host| host.hooks());
    Some(hosts.find(|host| host.session_variable().is_none() && host.runs_this_command())?.name())
}

/// Whether this process is a command of an agent's that hooks settle. No `exec` is above it then,
/// and only the host's own variables show whose it is.
pub fn is_hooked_command() -> bool {
    HOSTS.iter().filter_map(|host| host.hooks()).any(|host| host.runs_this_command())
}
