//! What becomes of work that a write has dropped. Nothing here looks at a file or a clock.

use onepen_journal::Actor;
use onepen_ownership::Change;
use onepen_protocol::{WorkspacePath, command::Sort};

use crate::shell::{
    attribution::{Author, Writer},
    text::{GitUse, Naming},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Response {
    /// It stays dropped, and that is no news.
    Leave,
    /// It stays dropped, and the person can see that.
    Note,
    /// It stays dropped, and everybody is told.
    Report,
    PutBack,
}

/// One write to one file.
pub(super) struct Write<'a> {
    pub author: &'a Author,
    pub path: &'a WorkspacePath,
    /// The file was a command's output.
    pub is_output: bool,
    pub is_deleted: bool,
    /// Little or nothing is left of the file's uncommitted text.
    pub is_wiped: bool,
    /// The id of the session at the top of an actor's line of subagents.
    pub family_of: &'a dyn Fn(&Actor) -> String,
}

/// Whether nothing says that a session made this change.
pub(super) fn may_be_persons(work: &Change) -> bool {
    !work.actor.is_session() || (work.is_uncertain() && !work.is_likely)
}

/// Whether only programs make files with such a name.
pub(super) fn is_litter(path: &WorkspacePath) -> bool {
    let ending = path.file_name().rsplit_once('.').map_or("", |(_, ending)| ending);
    ["class", "gcda", "gcno", "log", "o", "pid", "pyc", "so", "tsbuildinfo"].contains(&ending)
}

pub(super) fn is_in_build_folder(path: &WorkspacePath) -> bool {
    let mut folders = std::iter::successors(path.parent(), WorkspacePath::parent);
    folders.any(|it| ["build", "coverage", "dist", "out", "target"].contains(&it.file_name()))
}

impl Write<'_> {
    pub(super) fn response(&self, work: &Change) -> Response {
        let each = self.author.writers().iter().map(|writer| self.response_to(writer, work));
        match (self.author, self.author.presumed()) {
            (Author::Outside, _) if may_be_persons(work) || self.is_output => Response::Leave,
            (Author::Outside, _) => Response::Report,
            (_, Some(writer)) => self.response_to(writer, work),
            // People delete their own lines all day, and commands their own outputs.
            _ if self.is_output => each.min().unwrap_or(Response::Leave),
            _ if may_be_persons(work) && !self.is_wiped => Response::Leave,
            _ if may_be_persons(work) => each.max().unwrap_or(Response::Leave),
            // Even if only its owner's commands ran, the person may have done it.
            _ => each.fold(Response::Note, Response::max),
        }
    }

    fn response_to(&self, writer: &Writer, work: &Change) -> Response {
        let command = &writer.command;
        let is_agent = command.sort == Sort::Agent;
        let is_its_own = |actor: &Actor| (self.family_of)(actor) == command.family;
        let authors = || work.candidates.iter().chain([&work.actor]);
        let discards = writer.git == Some(GitUse::Discard);
        // Nobody knows an agent's commands, so it is taken to mean what it writes.
        let is_meant = is_agent || writer.names(self.path) >= Naming::Folder;

        if !may_be_persons(work) && is_its_own(&work.actor) {
            // What is only likely its own may be a save of the person's, so a wipe must name it.
            return match work.is_uncertain() && discards {
                true if writer.names(self.path) == Naming::File => Response::Note,
                true => Response::PutBack,
                false => Response::Leave,
            };
        }
        if self.is_output
            && !discards
            && (is_meant || !self.is_deleted || is_litter(self.path) || authors().any(is_its_own))
        {
            return Response::Leave;
        }
        let is_anothers = |actor: &Actor| actor.is_session() && !is_its_own(actor);
        if !may_be_persons(work) || authors().any(is_anothers) {
            return Response::PutBack;
        }
        // Nobody can have asked for the removal of what was not written yet.
        let is_newer = !is_agent && !work.is_uncertain() && work.seq > command.seq;
        match writer.git {
            _ if !Actor::from(command.key.session.clone()).is_session() => Response::Leave,
            Some(GitUse::Stash) => Response::Note,
            Some(GitUse::Discard) => Response::PutBack,
            _ if is_meant && !is_newer => Response::Report,
            _ => Response::PutBack,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Response::*, *};
    use crate::shell::attribution::tests::writer;

    fn by(actor: &str) -> Change {
        Change::new(5, 0, actor.to_owned().into())
    }

    fn perhaps(actor: &str, is_likely: bool) -> Change {
        Change { candidates: vec![Actor::Person], is_likely, ..by(actor) }
    }

    fn bob(text: &str, git: Option<GitUse>) -> Author {
        Author::Certain(writer("bob", text, git))
    }

    /// `file` has the words "output", "deleted" and "wiped", as far as they apply.
    fn response(author: &Author, file: &str, work: &Change) -> Response {
        let write = Write {
            author,
            path: &WorkspacePath::parse("src/a.py").unwrap(),
            is_output: file.contains("output"),
            is_deleted: file.contains("deleted"),
            is_wiped: file.contains("wiped"),
            family_of: &|actor| actor.id().to_owned(),
        };
        write.response(work)
    }

    #[test]
    fn a_sessions_work_is_only_its_own_to_drop() {
        let remove = bob("rm src/a.py", None);
        assert_eq!(response(&remove, "deleted", &by("bob")), Leave);
        assert_eq!(response(&remove, "deleted", &by("ann")), PutBack);
        assert_eq!(response(&remove, "deleted", &perhaps("ann", false)), PutBack);
        assert_eq!(response(&Author::Outside, "deleted", &by("ann")), Report);
    }

    #[test]
    fn the_persons_work_gives_way_to_a_command_that_names_it_and_never_to_a_revert() {
        for work in [by("outside"), perhaps("bob", false)] {
            for (text, git, expected) in [
                ("rm src/a.py", None, Report),
                ("rm -r src", None, Report),
                ("git rm src/a.py", Some(GitUse::AsNamed), Report),
                ("git stash", Some(GitUse::Stash), Note),
                ("make clean", None, PutBack),
                ("git checkout src/a.py", Some(GitUse::Discard), PutBack),
            ] {
                assert_eq!(response(&bob(text, git), "", &work), expected, "{text}");
            }
        }
        let saved_meanwhile = Change { seq: 11, ..by("outside") };
        assert_eq!(response(&bob("sed -i 1d src/a.py", None), "", &saved_meanwhile), PutBack);
        let own = Author::Certain(writer("person", "git checkout .", Some(GitUse::Discard)));
        assert_eq!(response(&own, "", &by("outside")), Leave);
    }

    #[test]
    fn work_that_is_only_likely_a_sessions_outlasts_its_wipe_of_everything() {
        let discard = |text| response(&bob(text, Some(GitUse::Discard)), "", &perhaps("bob", true));
        assert_eq!([discard("git checkout src/a.py"), discard("git checkout .")], [Note, PutBack]);
    }

    #[test]
    fn an_output_may_be_overwritten_and_deleted_by_name() {
        for (text, git, file, expected) in [
            ("pytest", None, "output", Leave),
            ("rm -r src", None, "output deleted", Leave),
            ("make clean", None, "output deleted", PutBack),
            ("git clean -f", Some(GitUse::Discard), "output deleted", PutBack),
        ] {
            assert_eq!(response(&bob(text, git), file, &by("ann")), expected, "{text}");
        }
    }

    #[test]
    fn an_unknown_writer_costs_no_session_its_work_and_no_person_their_typing() {
        let candidates = vec![writer("bob", "pytest", None)];
        let unknown = Author::Uncertain { candidates, is_likely: false };
        assert_eq!(response(&unknown, "", &by("ann")), PutBack);
        assert_eq!(response(&unknown, "", &by("bob")), Note);
        assert_eq!(response(&unknown, "", &perhaps("ann", false)), Leave);
        assert_eq!(response(&unknown, "", &by("outside")), Leave);
        assert_eq!(response(&unknown, "deleted wiped", &by("outside")), PutBack);
        assert_eq!(response(&unknown, "output deleted wiped", &perhaps("bob", false)), Leave);
    }
}
