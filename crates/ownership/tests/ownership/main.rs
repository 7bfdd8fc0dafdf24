mod cases;
mod formatter;
mod ownership;
mod repetitive;

use onepen_ownership::{Actor, Change, Event, Fate, Found, Snapshot, TrackedFile};

fn snapshot(text: impl AsRef<[u8]>) -> Snapshot {
    Snapshot { path: "file.js".into(), mode: 0o644, bytes: text.as_ref().into() }
}

fn text(snapshot: Option<Snapshot>) -> String {
    String::from_utf8_lossy(&snapshot.unwrap().bytes).into()
}

fn by(session: &str) -> impl Fn(&Change) -> bool {
    move |change| change.actor.id() == session
}

/// A committed file, and what has been done to it since.
#[derive(Clone)]
struct File {
    record: TrackedFile,
    seq: u64,
}

impl File {
    fn new(head: impl AsRef<[u8]>) -> Self {
        Self { record: TrackedFile::new(Some(&snapshot(head)), false), seq: 0 }
    }

    fn change(&mut self, session: &str) -> Change {
        self.seq += 1;
        Change::new(self.seq, 0, Actor::from(session.to_owned()))
    }

    /// As the journal would give it back.
    fn stored(self) -> Self {
        let record =
            TrackedFile::decode(&self.record.encode(), &self.record.current().unwrap().bytes);
        Self { record: record.unwrap(), ..self }
    }

    fn tool(mut self, session: &str, text: impl AsRef<[u8]>) -> Self {
        let change = self.change(session);
        self.record.apply(Event::Edited { change: &change, to: Some(&snapshot(text)) });
        self.stored()
    }

    /// A command that may drop anything.
    fn command(mut self, session: &str, text: impl AsRef<[u8]>) -> Self {
        let (change, to) = (self.change(session), snapshot(text));
        self.record.apply(Event::Found(Found {
            restores: &by(session),
            ..Found::unguarded(&change, Some(&to))
        }));
        self.stored()
    }

    fn head(mut self, text: impl AsRef<[u8]>) -> Self {
        let converts = self.record.converts();
        self.record.apply(Event::Head { to: Some(&snapshot(text)), converts, at: 0 });
        self.stored()
    }

    /// Judges a command of bob's: the fate of the others' work, and what is put back.
    fn judge(&self, after: impl AsRef<[u8]>) -> (Option<Fate>, Option<Vec<u8>>) {
        let (mut file, to) = (self.clone(), snapshot(after));
        let (change, guards) = (file.change("bob"), |change: &Change| !by("bob")(change));
        let losses = file
            .record
            .apply(Event::Found(Found { guards: &guards, ..Found::unguarded(&change, Some(&to)) }));
        let fate = losses.iter().filter(|loss| guards(&loss.change)).map(|loss| loss.fate).max();
        (fate, file.record.current().filter(|current| *current != to).map(|current| current.bytes))
    }

    /// The session's commit, or those whose work it builds on.
    fn select(&self, session: &str) -> Result<String, Vec<String>> {
        match self.record.select(&by(session)) {
            None => Ok(text(self.record.committed())),
            Some(selection) if selection.needs.is_empty() => Ok(text(selection.after)),
            Some(selection) => Err(selection.needs.into_iter().map(|it| it.actor.into()).collect()),
        }
    }

    /// The file without the session's work, or who is in the way.
    fn undo(&self, session: &str) -> Result<String, String> {
        self.record.revert(&by(session)).map(text).map_err(|overlap| overlap.later.actor.into())
    }

    /// The owner of each line, with `-` for a committed one.
    fn blame(&self) -> String {
        let owners =
            self.record.blame().into_iter().map(|change| change.map_or("-", |it| it.actor.id()));
        Vec::from_iter(owners).join(" ")
    }
}
