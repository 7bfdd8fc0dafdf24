//! Starting a coordinator that outlives its starter.
//!
//! Its stdout is a pipe of its own, on which it says at most one thing: why it could not start.

use std::{
    io::{self, BufRead, BufReader, PipeReader, Write},
    path::Path,
    process::Command,
    sync::{Arc, OnceLock},
    thread,
};

use onepen_protocol::{Code, Refusal};

use crate::{Workspace, files::shown, state, sys};

const SEE_WHY: &str = "Run `onepen serve` in the workspace to see why.";

/// A coordinator that is starting. Its process is reaped whenever it ends.
pub struct Launched(Arc<OnceLock<Result<(), Refusal>>>);

impl Workspace {
    /// Starts `EXE serve --background` in the root, detached from this process and its stdio.
    pub fn launch(&self, exe: &Path) -> Result<Launched, Refusal> {
        self.spawn(exe).map_err(|cause| {
            Code::CoordinatorUnavailable.refuse(
                format!("{} did not start in {}: {cause}.", shown(exe), shown(self.root())),
                "Check that both still exist, then try again.",
            )
        })
    }

    fn spawn(&self, exe: &Path) -> io::Result<Launched> {
        let mut command = Command::new(exe);
        command.args(["serve", "--background"]).current_dir(self.root());
        if let Some(home) = state::chosen_home() {
            command.env(state::HOME_VARIABLE, home);
        }
        let (said, stdout) = io::pipe()?;
        let child = sys::spawn_detached(command, stdout)?;
        let end = Arc::new(OnceLock::new());
        let launched = Launched(end.clone());
        thread::Builder::new()
            .name("reaper".into())
            .spawn(move || _ = end.set(reap(child, said)))?;
        Ok(launched)
    }
}

fn reap(mut child: sys::Child, said: PipeReader) -> Result<(), Refusal> {
    let lines = BufReader::new(said).lines();
    let report = lines.map_while(Result::ok).find_map(|line| serde_json::from_str(&line).ok());
    match (report, child.wait()) {
        (Some(refusal), _) => Err(refusal),
        (None, Ok(status)) if !status.success() => Err(Code::CoordinatorUnavailable
            .refuse(format!("The coordinator ended with {status}."), SEE_WHY)),
        (None, _) => Ok(()),
    }
}

impl Launched {
    /// Once the process has ended: `Ok` if it found another coordinator or left in order, else
    /// the refusal that it gave to [`report_launch_failure`].
    pub fn ended(&mut self) -> Option<Result<(), Refusal>> {
        self.0.get().cloned()
    }
}

/// In `serve --background`: tells the launcher why this process will exit with status 1.
pub fn report_launch_failure(refusal: &Refusal) {
    // The launcher may have gone, and then nobody is left to tell.
    let _ = writeln!(io::stdout(), "\n{}", serde_json::json!(refusal));
}
