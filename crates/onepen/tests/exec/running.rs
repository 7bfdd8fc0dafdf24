//! A command that a test starts, holds at a point of its script, and lets go on.

use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{Child, Command, Stdio},
};

use onepen_testkit::{Ran, heed_signals};

/// In a script: says so on stdout, and waits for a line on stdin.
pub const PAUSE: &str = "echo $$; read line";

/// Dropping it kills `onepen exec`.
pub struct Running {
    pub child: Child,
    /// The process id of the script's shell.
    pub shell: u32,
}

impl Running {
    /// Returns when the script has come to its [`PAUSE`].
    pub fn start(mut command: Command) -> Self {
        heed_signals(&mut command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, mut line) = (command.spawn().unwrap(), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        Self { child, shell: line.trim().parse().expect("the script comes to its pause") }
    }

    pub fn go_on(&mut self) {
        self.child.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
    }

    /// Lets the script go on, and waits for its end.
    pub fn finish(mut self) -> Ran {
        self.go_on();
        self.wait()
    }

    pub fn wait(&mut self) -> Ran {
        let (mut stdout, mut stderr) = (String::new(), String::new());
        self.child.stdout.take().unwrap().read_to_string(&mut stdout).unwrap();
        self.child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        Ran { code: self.child.wait().unwrap().code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn signal(name: &str, process: u32) {
    Ran::of(Command::new("sh").args(["-c", &format!("kill -{name} {process}")])).ok();
}
