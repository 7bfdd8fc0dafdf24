//! The promises as rules about plain values. They share no code with the coordinator.
//!
//! Every line that anybody writes is unique, such as `<ann-12>`. So a lost, a doubled or a revived
//! change shows in the sets of lines before and after, and the model needs no merge of its own.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use onepen_protocol::{
    WorkspacePath,
    change::{Action, HunkLine},
    claim::Fence,
};

use crate::files::Files;

/// A broken promise, in words.
pub type Broken = String;

macro_rules! promise {
    ($kept:expr, $($broken:tt)+) => {
        if !$kept {
            return Err(format!($($broken)+));
        }
    };
}

/// The unique lines in a file or in a reply.
pub fn lines(text: &str) -> Vec<&str> {
    let line = |(start, _)| Some(&text[start..=start + text[start..].find('>')?]);
    text.match_indices('<').filter_map(line).collect()
}

/// `lines`, with the BOM and the line endings of `like`.
pub fn styled(lines: &[&str], like: &str) -> String {
    let bom = if like.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let ending = if like.contains('\r') { "\r\n" } else { "\n" };
    lines.iter().fold(bom.to_owned(), |text, line| text + line + ending)
}

/// The line that an edit or a patch replaces, and the lines that take its place.
pub fn replacement(action: &Action) -> Option<(&str, Vec<&str>)> {
    match action {
        Action::Edit { old, new, .. } => Some((lines(old)[0], lines(new))),
        Action::Patch { hunks, .. } => match &hunks[0].lines[..] {
            [HunkLine::Remove(old), HunkLine::Add(new)] => Some((old, vec![new])),
            other => unreachable!("the simulation makes no hunk like {other:?}"),
        },
        _ => None,
    }
}

pub fn replaced<'a>(text: &'a str, old: &str, new: &[&'a str]) -> Vec<&'a str> {
    let each = |line| if line == old { new.to_vec() } else { vec![line] };
    lines(text).into_iter().flat_map(each).collect()
}

/// What one incarnation has been told.
#[derive(Clone, Default)]
pub struct Knowledge {
    /// Lines that it read or wrote.
    pub viewed: BTreeSet<String>,
    /// Lines that the reply to a change showed it.
    pub shown: BTreeSet<String>,
    /// Lines of its view that a later read found gone.
    pub saw_go: BTreeSet<String>,
    /// Whole contents of which it read a part, or that its own change left.
    pub versions: BTreeSet<String>,
    /// What it takes each file to hold.
    pub views: Files,
}

#[derive(Clone)]
pub struct Lease {
    pub holder: usize,
    pub token: u64,
    pub ttl: Duration,
    pub expires: Duration,
}

#[derive(Default)]
pub struct Model {
    pub files: Files,
    /// The session that wrote each line, since the wall clock last jumped.
    pub authors: BTreeMap<String, usize>,
    /// Every line that has been in a file.
    pub written: BTreeSet<String>,
    /// The live claims, by path in lower case.
    pub leases: BTreeMap<String, Lease>,
    tokens: BTreeMap<String, u64>,
}

fn key(path: &WorkspacePath) -> String {
    path.as_str().to_lowercase()
}

impl Model {
    pub fn set(&mut self, path: &str, text: Option<&String>, author: Option<usize>) {
        let Some(text) = text else {
            self.files.remove(path);
            return;
        };
        for line in lines(text) {
            if self.written.insert(line.into()) {
                self.authors.extend(author.map(|author| (line.into(), author)));
            }
        }
        self.files.insert(path.into(), text.clone());
    }

    /// Whether another session has claimed the path, a folder above it or anything below it.
    pub fn is_busy(&self, session: usize, path: &WorkspacePath) -> bool {
        let path = format!("{}/", key(path));
        self.leases.iter().any(|(held, lease)| {
            let held = format!("{held}/");
            lease.holder != session && (held.starts_with(&path) || path.starts_with(&held))
        })
    }

    pub fn lease(&mut self, session: usize, claim: &Fence) -> Option<&mut Lease> {
        let lease = self.leases.get_mut(&key(&claim.path));
        lease.filter(|lease| (lease.holder, lease.token) == (session, claim.token))
    }

    pub fn grant(&mut self, claim: &Fence, lease: Lease) -> Result<(), Broken> {
        promise!(!self.is_busy(lease.holder, &claim.path), "4: two hold {}", claim.path);
        let last = self.tokens.insert(key(&claim.path), claim.token);
        let kept = self.lease(lease.holder, claim).is_some();
        promise!(kept || last < Some(claim.token), "4: the token of {} did not grow", claim.path);
        self.leases.insert(key(&claim.path), lease);
        Ok(())
    }

    /// Whether a session with this knowledge may take the files from `before` to `after` by
    /// these actions.
    pub fn allows(
        &self,
        (session, knows): (usize, &Knowledge),
        actions: &[Action],
        before: &Files,
        after: &Files,
    ) -> Result<(), Broken> {
        for action in actions {
            let from = action.path().as_str();
            let to = action.destination().map_or(from, WorkspacePath::as_str);
            let (old, new) = (before.get(from), after.get(to));
            if from != to {
                promise!(!before.contains_key(to), "2: a move overwrote {to}");
                promise!(!after.contains_key(from), "7: a move left {from}");
            }
            match (action, old, new) {
                (
                    Action::Create { content, .. } | Action::Write { content, .. },
                    None,
                    Some(new),
                ) => {
                    promise!(new == content, "9: {to} is not what was written");
                    promise!(!knows.views.contains_key(from), "2: {to} was silently recreated");
                }
                (Action::Write { content, .. }, Some(old), Some(new)) => {
                    self.allows_write(knows, from, [old, content, new])?;
                }
                (Action::Edit { .. } | Action::Patch { .. }, Some(old), Some(new)) => {
                    let (line, with) = replacement(action).expect("an edit or a patch");
                    let seen = knows.viewed.contains(line) || knows.shown.contains(line);
                    promise!(seen, "3: {line} was replaced unseen");
                    let mut meant = replaced(old, line, &with);
                    // The line may be gone if the edit removes it too, or only adds one below it.
                    if !lines(old).contains(&line) && !with.is_empty() {
                        promise!(with[0] == line, "7: {from} had no {line} to replace");
                        let place = lines(new).iter().position(|it| *it == with[1]);
                        meant.insert(place.unwrap_or(0).min(meant.len()), with[1]);
                    }
                    let is_news = |line: &str| {
                        !knows.viewed.contains(line)
                            || (knows.views.get(from) != Some(old)
                                && self.authors.get(line) != Some(&session))
                    };
                    // It goes below what others have put at the same place, unless it has read all of that.
                    if let [_, added] = with[..]
                        && let Some(mut at) = meant.iter().position(|it| *it == added)
                    {
                        let place = lines(new).iter().position(|it| *it == added).unwrap_or(0);
                        while at < place && meant.get(at + 1).is_some_and(|it| is_news(it)) {
                            meant.swap(at, at + 1);
                            at += 1;
                        }
                    }
                    let meant = styled(&meant, old);
                    promise!(*new == meant, "9: {to} holds more or less than the edit");
                }
                (Action::Rename { .. }, Some(old), Some(new)) => {
                    promise!(knows.versions.contains(old), "3: {from} was moved unseen");
                    promise!(new == old, "9: a move changed {to}");
                }
                (Action::Delete { .. }, Some(old), None) => {
                    promise!(knows.versions.contains(old), "3: {from} was deleted unseen");
                    for line in lines(old) {
                        let theirs = self.authors.get(line).is_some_and(|by| *by != session);
                        let seen = knows.viewed.contains(line) || knows.shown.contains(line);
                        promise!(seen || !theirs, "2: another's {line} was deleted unseen");
                    }
                }
                _ => return Err(format!("7: applied, but {from} went from {old:?} to {new:?}")),
            }
        }
        Ok(())
    }

    fn allows_write(
        &self,
        knows: &Knowledge,
        path: &str,
        texts: [&String; 3],
    ) -> Result<(), Broken> {
        let [old, sent, new] = texts.map(|text| lines(text));
        for line in old.iter().filter(|line| !new.contains(line)) {
            promise!(knows.viewed.contains(*line), "2, 3: {line} was overwritten unseen");
            promise!(!sent.contains(line), "9: {line} was dropped, though the write kept it");
        }
        for line in sent.iter().filter(|line| !self.written.contains(**line)) {
            promise!(new.contains(line), "7: {line} was acknowledged, but is not there");
        }
        for line in new.iter().filter(|line| !old.contains(line)) {
            let meant = !self.written.contains(*line) || knows.saw_go.contains(*line);
            promise!(sent.contains(line) && meant, "2: {line} came back from the dead");
        }
        if knows.views.get(path).is_some_and(|view| lines(view) == old) {
            promise!(new == sent, "7: a write over an unchanged {path} was altered");
        }
        promise!(*texts[2] == styled(&new, texts[0]), "9: {path} lost its BOM or line endings");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{files::files, path};

    #[test]
    fn the_model_objects_to_each_way_in_which_a_write_can_go_wrong() {
        let mut model = Model::default();
        model.set("a", Some(&"<a>\r\n<b>\r\n<gone>\r\n".into()), None);
        model.set("a", Some(&"<a>\r\n<b>\r\n<theirs>\r\n".into()), Some(1));
        let viewed = ["<a>", "<b>", "<gone>"].map(String::from).into();
        let knows = Knowledge { viewed, ..Knowledge::default() };
        let write = [Action::Write { path: path("a"), content: "<mine>\n<b>\n<gone>\n".into() }];
        let judge =
            |after| model.allows((0, &knows), &write, &model.files, &files(&[("a", after)]));
        assert_eq!(judge("<mine>\r\n<b>\r\n<theirs>\r\n"), Ok(()));
        for (after, objection) in [
            ("<mine>\r\n<b>\r\n", "overwritten unseen"),
            ("<mine>\r\n<theirs>\r\n", "the write kept it"),
            ("<b>\r\n<theirs>\r\n", "is not there"),
            ("<mine>\r\n<b>\r\n<gone>\r\n<theirs>\r\n", "from the dead"),
            ("<mine>\n<b>\n<theirs>\n", "line endings"),
        ] {
            assert!(judge(after).unwrap_err().contains(objection), "{after:?}");
        }
    }
}
