//! A git that stays running and answers one question after another.

use std::{
    io::{self, BufRead, BufReader, Write},
    process::{Child, ChildStdout, Stdio},
};

use crate::run::{Error, Git, Result};

/// Git starts at the first question, and again after a failure.
pub(crate) struct Batch {
    git: Git,
    arguments: &'static [&'static str],
    running: Option<(Child, BufReader<ChildStdout>)>,
}

impl Batch {
    pub(crate) fn new(git: &Git, arguments: &'static [&'static str]) -> Self {
        Self { git: git.clone(), arguments, running: None }
    }

    /// `read` takes the whole answer, or else the caller must [`stop`](Self::stop) the batch.
    pub(crate) fn ask<T>(
        &mut self,
        question: &[u8],
        read: impl FnOnce(&mut dyn BufRead) -> io::Result<T>,
    ) -> Result<T> {
        let (child, answers) = match &mut self.running {
            Some(running) => running,
            none => {
                let mut git = self.git.command(self.arguments)?;
                // A pipe for warnings, which nobody reads meanwhile, could fill and block git.
                git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
                let mut child = git.spawn()?;
                let answers = BufReader::new(child.stdout.take().expect("stdout is piped"));
                none.insert((child, answers))
            }
        };
        let questions = child.stdin.as_mut().expect("stdin is piped");
        questions.write_all(question).and_then(|()| read(answers)).map_err(|cause| {
            self.stop();
            // A run of its own shows what git has to say.
            let again = self.git.pipe(self.arguments, question);
            again.err().unwrap_or_else(|| Error::failed(self.arguments, &cause.to_string()))
        })
    }

    /// From now on git reads no index.
    pub(crate) fn without_index(&mut self) -> &mut Self {
        self.git = self.git.with("GIT_INDEX_FILE", "");
        self
    }

    pub(crate) fn stop(&mut self) {
        if let Some((mut child, answers)) = self.running.take() {
            // With both of its pipes closed, git ends.
            drop(answers);
            if let Err(error) = child.wait() {
                tracing::warn!(%error, "git could not be waited for");
            }
        }
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Reads up to a delimiter, which must come.
pub(crate) fn field(answers: &mut dyn BufRead, end: u8) -> io::Result<String> {
    let mut field = Vec::new();
    answers.read_until(end, &mut field)?;
    if field.pop() != Some(end) {
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it ended before its answer"));
    }
    Ok(String::from_utf8_lossy(&field).into_owned())
}
