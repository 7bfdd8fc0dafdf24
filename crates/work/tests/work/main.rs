mod cases;
mod ownership;

use onepen_work::{Author, Case, Owner, Verdict, Work, judge};

fn owner(session: &str) -> Owner {
    Owner { session: session.into(), seq: 0, at: 0, uncertain: false }
}

/// A committed file, and what has been done to it since.
struct File {
    head: Vec<u8>,
    text: Vec<u8>,
    work: Work,
}

impl File {
    fn new(head: impl AsRef<[u8]>) -> Self {
        Self { head: head.as_ref().into(), text: head.as_ref().into(), work: Work::default() }
    }

    fn by(mut self, author: Author, text: impl AsRef<[u8]>) -> Self {
        self.work = self.work.carry(Some(&self.text), Some(text.as_ref()), author);
        self.text = text.as_ref().into();
        self
    }

    fn tool(self, session: &str, text: impl AsRef<[u8]>) -> Self {
        self.by(Author::Tool(Some(&owner(session))), text)
    }

    fn command(self, session: &str, text: impl AsRef<[u8]>) -> Self {
        self.by(Author::Command(Some(&owner(session))), text)
    }

    /// Judges a command of bob's.
    fn judge(&self, earlier: &[&[u8]], after: impl AsRef<[u8]>) -> Verdict {
        judge(&Case {
            head: Some(&self.head),
            earlier,
            before: &self.text,
            work: &self.work,
            after: after.as_ref(),
            guarded: &|owner| owner.session != "bob",
        })
    }
}
