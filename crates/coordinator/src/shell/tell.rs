//! Passes what was found on to the commands, the owners of work and the person.

use std::collections::{BTreeMap, BTreeSet};

use onepen_journal::{Actor, Survives, alerts, changes::ChangeHeader, work};
use onepen_protocol::{
    Refusal, WorkspacePath,
    alert::{Alert, AlertKind},
};
use onepen_tree::Stamp;

use crate::{
    sessions::families::Families,
    shell::{
        Shell,
        attribution::Author,
        decision::{Decision, Finding},
        policy::Policy,
        put_back::PutBack,
        report::{self, FILES_NAMED, Topic, list_first},
        running::RunningCommands,
        unjudged::Unjudged,
    },
    surroundings::InCommit,
    tracker::sighting::Sighting,
};

/// One thing to tell of one file.
struct News<'a> {
    author: &'a Author,
    owner: Option<&'a Actor>,
    topic: Topic,
    path: &'a WorkspacePath,
    /// The id of the change whose undo reverses it.
    change: Option<&'a str>,
}

impl Shell {
    /// `recorded` is the change that holds the author's doing, unless that came to nothing.
    pub(super) fn tell_of(
        &self,
        running: &mut RunningCommands,
        families: &Families,
        (author, recorded): (&Author, Option<&ChangeHeader>),
        decisions: &[Decision],
        put_back: &PutBack,
    ) -> Result<(), Refusal> {
        let (mut news, id) = (Vec::new(), recorded.map(|header| header.id.as_str()));
        for Decision { change, findings, .. } in decisions {
            let path = &change.file.sighting.path;
            for Finding { owner, topic, author: culprit } in findings {
                let Some(author) = culprit else { continue };
                let (topic, change) = match put_back.failed.get(path) {
                    Some(why) if topic.is_put_back() => (Topic::NotPutBack(why.clone()), id),
                    _ if topic.is_put_back() => {
                        (topic.clone(), put_back.ids.get(path).map(|it| &**it))
                    }
                    _ => (topic.clone(), id),
                };
                news.push(News { author, owner: owner.as_ref(), topic, path, change });
            }
        }
        // Another candidate needs the id only to go with something that it is told.
        let told = if news.is_empty() { 1 } else { usize::MAX };
        for writer in author.writers().iter().take(told) {
            let Some(command) = running.command(writer.key()) else { continue };
            command.record.outcome.changes.extend(id.map(str::to_owned));
            self.save_command(command)?;
        }
        self.tell(running, families, &news)
    }

    /// Tells the owners of work that another session's git has committed past the shim.
    pub(super) fn tell_of_commit(
        &self,
        running: &mut RunningCommands,
        taken: &[(Actor, WorkspacePath)],
    ) -> Result<(), Refusal> {
        let runs_git = running.unsettled().map(|it| it.writer()).filter(|it| it.runs_git());
        let candidates: Vec<_> = runs_git.collect();
        let author = match &candidates[..] {
            [] => return Ok(()),
            [writer] => Author::Certain(writer.clone()),
            _ => Author::Uncertain { candidates, is_likely: false },
        };
        let families = Families::new(&self.sessions);
        let is_anothers = |(owner, _): &&(Actor, _)| {
            author.writers().iter().all(|it| it.command.family != families.head(owner.id()))
        };
        let news = taken.iter().filter(is_anothers).map(|(owner, path)| News {
            author: &author,
            owner: Some(owner),
            topic: Topic::Committed(families.name(owner.id())),
            path,
            change: None,
        });
        self.tell(running, &families, &Vec::from_iter(news))
    }

    fn tell(
        &self,
        running: &mut RunningCommands,
        families: &Families,
        news: &[News],
    ) -> Result<(), Refusal> {
        let (mut told, mut for_person) = (BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
        for News { author, owner, topic, path, change } in news {
            let actor = describe(author, families);
            if let Some(Actor::Session(owner)) = owner
                && let Some(text) = topic.for_owner(&actor, path, change.unwrap_or_default())
            {
                match topic {
                    Topic::Dropped(_)
                    | Topic::Vanished(_)
                    | Topic::NotPutBack(_)
                    | Topic::Committed(_) => {
                        self.sessions.tell_of_loss(owner, path, text);
                    }
                    _ => self.sessions.tell(owner, path, text),
                }
            }
            for writer in author.writers() {
                let command = running.command(writer.key()).filter(|command| !command.is_settled);
                let Some(outcome) = command.map(|it| &mut it.record.outcome) else { continue };
                outcome.add(topic.clone(), path, !author.is_uncertain());
                let id = change.filter(|id| !outcome.put_backs.iter().any(|other| other == id));
                outcome.put_backs.extend(id.filter(|_| topic.is_put_back()).map(str::to_owned));
                told.insert(writer.key());
            }
            let session = match author {
                Author::Certain(writer) => Some(families.name(&writer.key().session)),
                _ => None,
            };
            for_person.entry((actor, session, topic, *change)).or_default().push((*path).clone());
        }
        for key in told {
            running.command(key).map_or(Ok(()), |command| self.save_command(command))?;
        }

        // One undo reverses all of a change, so one alert names all of it.
        let mut by_change = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for ((actor, session, topic, change), paths) in for_person {
            let Some((kind, deed)) = topic.for_person(&list_first(&paths)) else { continue };
            let (deeds, all) = by_change.entry((actor, session, kind, change)).or_default();
            deeds.push(deed);
            all.extend(paths);
        }
        let (mut alerts, at) = (Vec::new(), self.shared.clock.wall());
        for ((actor, session, kind, change), (deeds, mut paths)) in by_change {
            let text = report::alert(&actor, kind, &deeds);
            paths.sort();
            paths.dedup();
            paths.truncate(FILES_NAMED);
            let change = change.filter(|_| kind != AlertKind::Destroyed).map(str::to_owned);
            alerts.push(Alert { id: 0, at, kind, text, change, session, paths });
        }
        if !alerts.is_empty() {
            let add = move |db: &_| alerts.iter().try_for_each(|alert| alerts::add(db, alert));
            self.shared.journal.write(Survives::Kill, add)?;
        }
        Ok(())
    }

    /// Answers for the locked files that have become too large or unreadable, those whose folders
    /// have become work trees of their own, and those that were deleted with no copy kept.
    pub(super) fn note_out_of_reach(
        &self,
        running: &mut RunningCommands,
        unreadable: Vec<Unjudged>,
        nested: Vec<Unjudged>,
        destroyed: Vec<Unjudged>,
    ) -> Result<(), Refusal> {
        let (families, db) = (Families::new(&self.sessions), self.shared.journal.reader()?);
        let mut topics = Vec::new();
        // A large file that has only moved is back under another name.
        let has_moved = unreadable.iter().any(|file| file.sighting.before.state.is_none());
        for file in unreadable.iter().chain(&destroyed).filter(|it| !it.author.writers().is_empty())
        {
            let header = self.header_for(&file.author)?;
            let mut policy = Policy::new(self, (&families, &db), &header, &running.put_backs)?;
            let (path, head) = (&file.sighting.path, file.sighting.head.as_deref());
            if destroyed.iter().all(|other| other.sighting.path != *path) {
                topics.extend(policy.note_unreadable(file)?.then_some((
                    file,
                    None,
                    Topic::Unreadable,
                )));
                let update = policy.records.take_update()?;
                self.tracker.save(Survives::PowerCut, vec![update], Box::new(|_| Ok(())))?;
            } else if !has_moved
                && file.author.presumed().is_some()
                && !policy.has_made_unreadable(path)?
                && matches!(policy.records.in_commit(head, path)?, InCommit::Absent)
            {
                topics.push((file, None, Topic::Destroyed));
            }
        }
        for file in &nested {
            let owners = self.owners_awaiting(running, &families, file)?;
            self.tracker.keep_nested(&file.sighting, owners.is_some())?;
            for owner in owners.into_iter().flatten() {
                topics.push((file, Some(owner.clone()), Topic::Nested(families.name(owner.id()))));
            }
        }
        let last = running.unsettled().next_back().map(|command| command.writer());
        let fallback = last.map_or(Author::Outside, Author::Certain);
        let news = topics.iter().map(|(file, owner, topic)| News {
            // No write in the new work tree is announced to this coordinator.
            author: if file.author.writers().is_empty() { &fallback } else { &file.author },
            owner: owner.as_ref(),
            topic: topic.clone(),
            path: &file.sighting.path,
            change: None,
        });
        self.tell(running, &families, &Vec::from_iter(news))
    }

    /// Whether to remember a file whose folder has become a work tree of its own: a command did
    /// that, and changed the file, which held others' work. Returns those who have yet to be told.
    fn owners_awaiting(
        &self,
        running: &RunningCommands,
        families: &Families,
        file: &Unjudged,
    ) -> Result<Option<BTreeSet<Actor>>, Refusal> {
        let Sighting { path, before, .. } = &file.sighting;
        let record = self.shared.journal.read(|db| work::load(db, path))?.unwrap_or_default();
        let owners = record.work().into_iter().map(|change| change.actor.clone());
        let mut owners: BTreeSet<_> = owners.filter(Actor::is_session).collect();
        if before.stamp == Some(Stamp::OUT_OF_REACH.0) {
            return Ok((!owners.is_empty()).then(BTreeSet::new));
        }
        let newest = running.unsettled().next_back().map(|command| command.key());
        let key = file.author.writers().first().map(|writer| writer.key()).or(newest);
        let Some((key, state)) = key.zip(before.state) else { return Ok(None) };
        owners.retain(|owner| !families.same_family(owner.id(), &key.session));
        let is_unchanged = self.tracker.work_tree()?.nested_version(path) == Some(state.version);
        Ok((!owners.is_empty() && !is_unchanged).then_some(owners))
    }
}

/// The subject of a sentence.
fn describe(author: &Author, families: &Families) -> String {
    let names = author.writers().iter().map(|writer| families.name(&writer.key().session));
    let names = Vec::from_iter(BTreeSet::from_iter(names)).join(" or ");
    match author {
        Author::Outside => "An outside program".into(),
        Author::Certain(_) => format!("{names}'s command"),
        Author::Uncertain { .. } => format!("An outside program or a command of {names}"),
    }
}
