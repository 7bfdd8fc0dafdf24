//! The `onepen` command. Each subcommand is a module with its `Args` and its `run`.
//!
//! Exit status: 0 done, 1 refused or failed, 2 wrong usage. Results go to stdout, the rest to stderr.

mod bridge;
mod completions;
mod demo;
mod dismiss;
mod doctor;
mod exec;
mod here;
mod history;
mod hosts;
mod log;
mod logging;
mod mcp;
mod needs_you;
mod open_work;
mod output;
mod resolve;
mod serve;
mod status;
mod stop;
mod ui;
mod usage;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand, error::ErrorKind};
use onepen_protocol::{Refusal, command::SESSION_VARIABLE};

/// One pen for a checkout that several coding agents share
#[derive(Parser)]
#[command(name = "onepen", bin_name = "onepen", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// Each command's help is the comment on its `Args`.
#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Run(hosts::run::Args),
    Setup(hosts::setup::Args),
    Off(hosts::off::Args),
    Hook(hosts::hook::Args),
    Exec(exec::Args),
    Status(status::Args),
    Log(log::Args),
    Ui(ui::Args),
    Diff(history::diff::Args),
    Blame(history::blame::Args),
    Undo(history::undo::Args),
    Commit(history::commit::Args),
    Adopt(history::adopt::Args),
    Sync(history::sync::Args),
    Forget(history::forget::Args),
    Resolve(resolve::Args),
    Dismiss(dismiss::Args),
    Doctor(doctor::Args),
    Mcp(mcp::Args),
    Serve(serve::Args),
    Stop(stop::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    Bridge(bridge::Args),
}

fn main() -> ExitCode {
    onepen_workspace::outlive_oversized_writes();
    logging::start();
    if let Some(status) = exec::intercept() {
        return status;
    }
    let command = hosts::hook::Args::if_plain().map_or_else(|| Cli::parse().command, Command::Hook);
    let serves_agent = matches!(
        command,
        Command::Exec(_) | Command::Hook(_) | Command::Mcp(_) | Command::Bridge(_)
    );
    let ended = match command {
        Command::Run(args) => hosts::run::run(args),
        Command::Setup(args) => hosts::setup::run(args),
        Command::Off(args) => hosts::off::run(args),
        Command::Hook(args) => hosts::hook::run(args),
        Command::Exec(args) => exec::run(args),
        Command::Demo(args) => demo::run(args),
        Command::Status(args) => status::run(args),
        Command::Log(args) => log::run(args),
        Command::Diff(args) => history::diff::run(args),
        Command::Blame(args) => history::blame::run(args),
        Command::Undo(args) => history::undo::run(args),
        Command::Commit(args) => history::commit::run(args),
        Command::Adopt(args) => history::adopt::run(args),
        Command::Sync(args) => history::sync::run(args),
        Command::Forget(args) => history::forget::run(args),
        Command::Mcp(args) => mcp::run(args),
        Command::Stop(args) => stop::run(args),
        Command::Completions(args) => completions::run(args, Cli::command()),
        Command::Resolve(args) => resolve::run(args),
        Command::Dismiss(args) => dismiss::run(args),
        Command::Ui(args) => ui::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Bridge(args) => bridge::run(args),
    };
    ended.unwrap_or_else(|mut error| {
        if let Some(usage::Missing { command, what }) = error.downcast_ref() {
            let mut cli = Cli::command();
            cli.build();
            let command = cli.find_subcommand_mut(command).expect("one of the commands");
            command.error(ErrorKind::MissingRequiredArgument, what).exit();
        }
        if let Some(refusal) = error.downcast_mut::<Refusal>() {
            tracing::debug!(code = %refusal.code, "a command was refused");
            let has_session = std::env::var_os(SESSION_VARIABLE).is_some();
            if !(serves_agent || has_session || here::is_agents_command()) {
                refusal.address_to_person();
            }
        }
        output::report(&error);
        ExitCode::FAILURE
    })
}
