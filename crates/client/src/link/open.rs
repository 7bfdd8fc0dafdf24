//! Opens a link's connections: finds or starts the coordinator, greets it, and replaces an older one.

use std::{io::ErrorKind, time::Duration};

use onepen_protocol::{
    Code, PROTOCOL, RELEASE, Refusal, printable,
    session::{Hello, Role, Stop, Welcome},
};
use onepen_workspace::Launched;

use super::{
    Link, Patience, Start,
    connection::{Connection, encode},
};

/// The longest pause between two looks for a coordinator that is starting.
const LOOK_AGAIN_MAX: Duration = Duration::from_millis(50);
/// Clients of an older release may start theirs again. After this many rounds it is used as it is.
const REPLACEMENTS: usize = 3;
/// A coordinator may be killed as it starts. One that fails this often has a reason to report.
const FAILED_LAUNCHES: usize = 2;

impl Link {
    /// What a link that may start no coordinator says if it finds none. One may run by now.
    pub fn none_runs() -> Refusal {
        Code::CoordinatorUnavailable
            .refuse("No coordinator runs for this workspace.", "Start one with `onepen serve`.")
    }

    /// An idle connection, or else a new one.
    pub(super) fn connection(
        &self,
        start: &Start,
        patience: &Patience,
    ) -> Result<Connection, Refusal> {
        if let Some(connection) = self.idle_connection()? {
            return Ok(connection);
        }
        // One at a time: two first greetings would be two incarnations, and one would end the other.
        let _opening = self.opening.try_lock_until(patience.until).ok_or_else(|| self.silent())?;
        let mut launched: Option<Launched> = None;
        let (mut replacements, mut failed_launches) = (0, 0);
        let mut pause = Duration::from_millis(1);
        loop {
            if let Some(connection) = self.idle_connection()? {
                return Ok(connection);
            }
            match self.workspace.connect().and_then(|found| found.map(Connection::new).transpose())
            {
                Ok(Some(mut connection)) => match self.greet(&mut connection, patience)? {
                    Some(welcome)
                        if matches!(start, Start::With(_))
                            && replacements < REPLACEMENTS
                            && is_older(&welcome.release, RELEASE) =>
                    {
                        replacements += 1;
                        self.dismiss(connection, welcome.pid, patience)?;
                    }
                    Some(welcome) if welcome.protocol == PROTOCOL => return Ok(connection),
                    Some(welcome) => return Err(incompatible(&welcome)),
                    None => {}
                },
                Ok(None) => {
                    if let Err(refusal) = self.launch(start, &mut launched) {
                        failed_launches += 1;
                        if failed_launches == FAILED_LAUNCHES {
                            return Err(refusal);
                        }
                    }
                }
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    return Err(Code::CoordinatorUnavailable.refuse(
                        format!("This process may not connect to the coordinator: {error}."),
                        "Run it outside any sandbox, as the user who owns the workspace.",
                    ));
                }
                Err(error) if patience.is_spent() => {
                    return Err(Code::CoordinatorUnavailable.refuse(
                        format!("The coordinator cannot be reached: {error}."),
                        "Run `onepen doctor`.",
                    ));
                }
                Err(_) => {}
            }
            self.pause(pause, patience)?;
            pause = (pause + pause / 2).min(LOOK_AGAIN_MAX);
        }
    }

    /// Starts a coordinator, unless one is starting or holds the lock.
    fn launch(&self, start: &Start, launched: &mut Option<Launched>) -> Result<(), Refusal> {
        if let Some(ended) = launched.as_mut().and_then(Launched::ended) {
            *launched = None;
            ended?;
        }
        if launched.is_some() || self.workspace.holder().is_some() {
            return Ok(());
        }
        let Start::With(binary) = start else { return Err(Self::none_runs()) };
        *launched = Some(self.workspace.launch(binary)?);
        Ok(())
    }

    /// `None` if the coordinator is leaving or silent, or must be greeted anew.
    fn greet(
        &self,
        connection: &mut Connection,
        patience: &Patience,
    ) -> Result<Option<Welcome>, Refusal> {
        let mut role = self.role.lock().clone();
        if let Role::Session { watching, .. } = &mut role {
            watching.extend((self.watching)());
        }
        let hello = encode(&Hello { protocol: PROTOCOL, role })?;
        let greeted = connection.exchange::<Hello>(&hello, || patience.lasts());
        let Ok(response) = greeted else { return Ok(None) };
        let Some(welcome) = self.answer(response) else {
            // A coordinator of another protocol takes no session, but tells a person its release.
            let welcome = greet_as_person(connection, || patience.lasts());
            return Ok(welcome.filter(|welcome| welcome.protocol != PROTOCOL));
        };
        if welcome.as_ref().is_err_and(|refusal| refusal.code == Code::StaleInstance)
            && self.may_rejoin
            && let Role::Session { who, resume, .. } = &mut *self.role.lock()
        {
            // Another process asked for the name while no coordinator knew that this one lives.
            (who.id, *resume) = (None, None);
            return Ok(None);
        }
        let welcome = welcome?;

        // Later connections are this same session, and this same incarnation of it.
        let mut role = self.role.lock();
        if let (Role::Session { who, .. } | Role::For { who }, Some(session)) =
            (&mut *role, &welcome.session)
        {
            who.id = Some(session.id.clone());
            who.name = Some(session.name.clone());
        }
        if let Role::Session { resume, .. } = &mut *role {
            resume.clone_from(&welcome.incarnation);
        }
        connection.journal.clone_from(&welcome.journal);
        connection.session = welcome.session.as_ref().map(|session| session.id.clone());
        *self.welcome.lock() = Some(welcome.clone());
        Ok(Some(welcome))
    }

    /// Asks the coordinator `pid` to leave, and waits until it has.
    fn dismiss(
        &self,
        mut connection: Connection,
        pid: u32,
        patience: &Patience,
    ) -> Result<(), Refusal> {
        // Whatever it answers, only the lock tells that it has gone.
        let _ = connection.exchange::<Stop>(&encode(&Stop {})?, || patience.lasts());
        drop(connection);
        while self.workspace.holder().is_some_and(|holder| holder.pid == Some(pid)) {
            self.pause(LOOK_AGAIN_MAX, patience)?;
        }
        Ok(())
    }

    /// Whether the coordinator greets a new connection, and so is busy rather than paused.
    pub(super) fn is_awake(&self, patience: &Patience) -> bool {
        let greeted = || {
            let mut connection = Connection::new(self.workspace.connect().ok()??).ok()?;
            greet_as_person(&mut connection, || !patience.is_spent())
        };
        greeted().is_some()
    }
}

fn greet_as_person(connection: &mut Connection, go_on: impl FnMut() -> bool) -> Option<Welcome> {
    let hello = encode(&Hello { protocol: PROTOCOL, role: Role::Person }).ok()?;
    connection.exchange::<Hello>(&hello, go_on).ok()?.result
}

fn incompatible(welcome: &Welcome) -> Refusal {
    Code::CoordinatorUnavailable.refuse(
        format!(
            "The coordinator (pid {}) is onepen {}, which this onepen {RELEASE} cannot talk to.",
            welcome.pid,
            printable(&welcome.release)
        ),
        "Restart every agent here with the newer release, which takes over by itself.",
    )
}

/// Compares releases by their numbers. A pre-release comes before its release.
fn is_older(release: &str, than: &str) -> bool {
    let rank = |release: &str| {
        let (numbers, tag) = release.split_once('-').unwrap_or((release, ""));
        let numbers: Vec<u64> = numbers.split('.').map(|part| part.parse().unwrap_or(0)).collect();
        (numbers, tag.is_empty())
    };
    rank(release) < rank(than)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_are_ordered_by_number_and_not_by_spelling() {
        assert!(is_older("0.9.0", "0.10.0"));
        assert!(is_older("1.0.0-rc.1", "1.0.0"));
        assert!(!is_older("0.10.0", "0.9.0"));
        assert!(!is_older("0.1.0", "0.1.0"));
    }
}
