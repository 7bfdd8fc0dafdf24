//! The least that a coordinator and its starter do, as real processes.
//!
//! `serve` occupies the workspace of its working folder, prints one line on how that went, and
//! echoes what clients send until its stdin closes or its lock is no longer intact.
//! `launch` waits for its stdin to close, starts `serve --background`, and prints one line once
//! that listens or has ended.

use std::{
    env, fs, io,
    path::Path,
    process::{self, ExitCode},
    thread,
    time::{Duration, Instant},
};

use onepen_protocol::Refusal;
use onepen_workspace::{JOURNAL, OccupyError, Workspace, report_launch_failure};

/// No failed test leaves a process behind for longer.
const LIFE: Duration = Duration::from_secs(120);
const TICK: Duration = Duration::from_millis(10);

fn main() -> ExitCode {
    let has = |word: &str| env::args().any(|arg| arg == word);
    let background = has("--background");
    let outcome = Workspace::discover(Path::new(".")).and_then(|workspace| {
        if has("launch") { launch(&workspace) } else { serve(&workspace, background) }
    });
    match outcome {
        Ok(()) => return ExitCode::SUCCESS,
        Err(refusal) if background => report_launch_failure(&refusal),
        Err(refusal) => println!("{refusal}"),
    }
    ExitCode::FAILURE
}

fn launch(workspace: &Workspace) -> Result<(), Refusal> {
    io::read_to_string(io::stdin()).unwrap();
    let mut launched = workspace.launch(&env::current_exe().unwrap())?;
    while workspace.connect().unwrap().is_none() {
        launched.ended().transpose()?;
        thread::sleep(TICK);
    }
    println!("launched");
    Ok(())
}

fn serve(workspace: &Workspace, background: bool) -> Result<(), Refusal> {
    workspace.settings()?;
    let lock = match workspace.occupy() {
        Ok(lock) => lock,
        Err(OccupyError::Refused(refusal)) => return Err(refusal),
        Err(OccupyError::Held(holder)) => {
            println!("held by {:?}", holder.pid);
            return Ok(());
        }
    };
    fs::write(lock.state_dir().join(JOURNAL), "").unwrap();
    let listener = lock.listen().unwrap();
    if !background {
        println!("serving");
        thread::spawn(|| {
            let _ = io::read_to_string(io::stdin());
            process::exit(0)
        });
    }
    let started = Instant::now();
    while lock.is_intact() && started.elapsed() < LIFE {
        if let Some(stream) = listener.accept(TICK).unwrap() {
            thread::spawn(move || io::copy(&mut &stream, &mut &stream));
        }
    }
    Ok(())
}
