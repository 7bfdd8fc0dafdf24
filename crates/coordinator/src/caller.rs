//! Who calls, and the ids that they choose.

use std::sync::{Arc, atomic::AtomicBool};

use onepen_journal::Actor;
use onepen_protocol::{Code, Refusal, limits, printable, records::PERSON, session::SessionRef};

/// Who is at the other end of a connection.
#[derive(Clone, Debug, Default)]
pub(crate) struct Caller {
    /// `None` for a person.
    pub session: Option<SessionRef>,
    /// `None` for a person, and for a command or hook that acts for the session.
    pub incarnation: Option<u64>,
    /// Names the connection.
    pub connection: u64,
    /// A command may depend on the connection.
    pub ran_command: Arc<AtomicBool>,
}

impl Caller {
    /// The id under which the caller's changes are recorded.
    pub(crate) fn id(&self) -> &str {
        self.session.as_ref().map_or(PERSON, |session| &session.id)
    }

    pub(crate) fn actor(&self) -> Actor {
        self.id().to_owned().into()
    }

    pub(crate) fn session(&self) -> Result<&SessionRef, Refusal> {
        self.session.as_ref().ok_or_else(needs_session)
    }

    pub(crate) fn incarnation(&self) -> Result<(&SessionRef, u64), Refusal> {
        self.session.as_ref().zip(self.incarnation).ok_or_else(needs_session)
    }
}

fn needs_session() -> Refusal {
    Code::InvalidArgument.refuse(
        "This method is for a session.",
        "Say `hello` with the role `session` on a new connection.",
    )
}

/// Checks an id that a caller has chosen.
pub(crate) fn check_id(what: &str, id: &str) -> Result<(), Refusal> {
    Refusal::check_limit(what, id.len(), "bytes", limits::ID_BYTES, "Use a shorter one.")?;
    if id.is_empty() || printable(id) != id {
        return Err(Code::InvalidArgument
            .refuse(format!("{what} is empty or has a control character."), "Use plain text."));
    }
    Ok(())
}
