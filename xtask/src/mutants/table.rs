//! The flushes and checks that `cargo xtask mutants` takes out, each with the tests that must notice.

use super::Judge::{self, Tests, Volumes};
use super::Mutant;

const APPLY: &str = "coordinator/src/write/apply.rs";
const CLAIMS: &str = "coordinator/src/sessions/claims.rs";
const EDIT: &str = "coordinator/src/write/decide/request.rs";
const FORMAT: &str = "journal/src/format.rs";
const KNOWLEDGE: &str = "coordinator/src/write/decide/knowledge.rs";
const RECOVERY: &str = "coordinator/src/write/recovery.rs";
const RESOLVE: &str = "coordinator/src/write/resolve.rs";
const SIGNER: &str = "coordinator/src/signer.rs";
const STAGING: &str = "coordinator/src/write/staging.rs";
const STEP: &str = "disk/src/step.rs";
const UNIX: &str = "disk/src/real/unix.rs";
const WHOLE: &str = "coordinator/src/write/decide/whole.rs";
const WRITER: &str = "coordinator/src/write/writer.rs";

const CREATE: Judge = Tests("a_create::is_whole_or_absent_after_any_simulated");
const REPLACE: Judge = Tests("a_replace::is_whole_or_absent_after_any_simulated");
const RENAME: Judge = Tests("a_rename::is_whole_or_absent_after_any_simulated");
const SIMULATION: Judge = Tests("a_dozen_runs");
const DURABLE: Judge = Tests("durable::");
const EVIDENCE: Judge = Tests("evidence::");
const FENCES: Judge = Tests("fences::");
const RACES: Judge = Tests("races::");
const CHOICES: Judge = Tests("resolve::");

const UNFLUSHED: &str = "Survives::Kill";

#[rustfmt::skip]
pub(super) const MUTANTS: &[Mutant] = &[
    row("flush: the staged file", WRITER, "«disk.flush_staged(file)»", "Ok(())", REPLACE),
    row("flush: staging, before a link", WRITER, "«self.flush_of_staging(&open.steps)»", "None", DURABLE),
    row("flush: a rename's source", WRITER, "«disk.flush_file(target.entry())»", "Ok(())", Tests("never_flushed")),
    row("flush: the intent", WRITER, "submit(«Survives::PowerCut»", UNFLUSHED, REPLACE),
    row("flush: a rename's witness", WRITER, "«last_rename == Some(index)»", "false", DURABLE),
    row("flush: the folders", WRITER, "«disk.flush_dir(&dir)»", "Ok(())", REPLACE),
    row("flush: a new file's parents", STEP, "Ok(«walk.dirs().to_vec()»)", "vec![target.dir.clone()]", CREATE),
    row("flush: a rename's new parents", STEP, "«[&displaced(old, destination)?, there.dirs()].concat()»", "displaced(old, destination)?", DURABLE),
    row("flush: the outcome", RECOVERY, "«Survives::PowerCut», move |db| changes::close(db, seq, None)", UNFLUSHED, DURABLE),
    row("flush: a rejection", RECOVERY, "«Survives::PowerCut», move |db| changes::close(db, seq, Some", UNFLUSHED, DURABLE),
    row("flush: a refusal", WRITER, "journal.write(«Survives::PowerCut»", UNFLUSHED, FENCES),
    row("flush: before recovery commits", RECOVERY, "«self.flush_all(steps)?»; self.commit", "()", REPLACE),
    row("flush: after a put-back", RECOVERY, "if «!known.untouched» ||", "false", DURABLE),
    row("flush: after removing new folders", RECOVERY, "|| «made_folders»", "false", RACES),
    row("flush: displaced bytes", STAGING, "«Survives::PowerCut»", UNFLUSHED, DURABLE),
    row("flush: a freeze's candidates", RESOLVE, "«Survives::PowerCut»", UNFLUSHED, DURABLE),
    row("flush: what a person keeps", RESOLVE, "«self.flush_all(&open.steps)»", "Ok(())", DURABLE),
    row("flush: a message", "coordinator/src/sessions/mail.rs", "«Survives::PowerCut»", UNFLUSHED, DURABLE),
    row("flush: the epoch", FORMAT, "«\"PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY\"»", "\"PRAGMA synchronous = NORMAL\"", DURABLE),
    row("flush: the log after a failed one", "journal/src/journal.rs", "if «self.has_failed» {", "false", Tests("a_failed_flush")),
    row("flush: the log at a start", FORMAT, "«rewrite_log(path)».map_err", "Ok(())", DURABLE),
    row("flush: a real staged file", UNIX, "«os::flush(file.handle.downcast_ref().expect(\"this disk staged the file\"))?»", "()", Volumes),
    row("flush: a real rename's source", UNIX, "«os::flush(&file?)?»", "()", Volumes),
    row("flush: a real folder", UNIX, "«os::flush(fd(dir))»", "Ok(())", Volumes),
    // Either flush of such a pair covers for the other, so both go at once.
    row("flush: a command's checkpoint", "coordinator/src/shell/commands.rs", "false, «Survives::PowerCut»", UNFLUSHED, Volumes),
    row("flush: a command's checkpoint", "coordinator/src/tracker/scan.rs", "«Survives::PowerCut»", UNFLUSHED, Volumes),
    row("flush: a command's settling", "coordinator/src/shell/commands.rs", "true, «Survives::PowerCut»", UNFLUSHED, Volumes),
    row("flush: a command's settling", "coordinator/src/shell/settle.rs", "«Survives::PowerCut»", UNFLUSHED, Volumes),
    row("flush: the record of the state", "workspace/src/files.rs", "«file.sync_all()»", "Ok(())", Volumes),
    row("flush: the folder of that record", "workspace/src/sys/unix/folders.rs", "«File::open(folder)?.sync_all()»", "Ok(())", Volumes),

    row("fence: a claim that has ended", APPLY, "«lost_claims.first()»", "None", SIMULATION),
    row("fence: the token", CLAIMS, "«claim.token == token» &&", "true", FENCES),
    row("fence: the holder", CLAIMS, "token && «claim.holder.id == session»", "true", FENCES),
    row("fence: expiry", CLAIMS, "«claim.expires > now»", "true", FENCES),
    row("fence: another's claim", APPLY, "«busy.map_or(Ok(()), Err)»", "Ok(())", FENCES),
    row("fence: a change in flight", "coordinator/src/locks.rs", "«drop(self.take([key]))»", "()", FENCES),
    row("fence: the incarnation", "coordinator/src/sessions/live.rs", "«presence.row.incarnation == number»); presence.ok", "true", SIMULATION),
    row("fence: a frozen path's change", APPLY, "«self.writer.check_not_frozen(key)?»", "()", EVIDENCE),
    row("fence: a frozen path's read", "coordinator/src/write/reading.rs", "«self.writer.check_not_frozen(&key)?»", "()", RENAME),
    row("fence: a known id", APPLY, "«self.writer.first_outcome(caller, &request.id, fingerprint)?»", "None", EVIDENCE),
    row("fence: an id's fingerprint", "coordinator/src/write/outcomes.rs", "«first != fingerprint»", "false", EVIDENCE),

    row("version: of a receipt", KNOWLEDGE, "«receipt.version == version»)", "true", SIMULATION),
    row("version: of a stale view", WHOLE, "if «knowledge.view_is_current()» {", "knowledge.view_is_current() || knowledge.stale_view().is_some()", SIMULATION),
    row("version: of a file that is gone", "coordinator/src/write/decide.rs", "match («case.receipts.last()», action)", "None", SIMULATION),
    row("version: of evidence", STEP, "«Version::of(&bytes) == self.version»", "true", EVIDENCE),
    row("version: of what is cleared", STAGING, "«(mark.identity, mark.version) == (found.stat.identity, blob.version())»", "mark.identity == found.stat.identity", EVIDENCE),
    row("version: of the intent", "journal/src/changes.rs", "«sealed.as_deref() == Some(&seal(&head, steps).0)»", "true", EVIDENCE),
    row("version: that a person saw", RESOLVE, "«frozen_files.seen() != seen»", "false", CHOICES),

    row("receipt: its signature", APPLY, "«self.shared.signer.receipt(incarnation, receipt) == receipt.signature»", "true", FENCES),
    row("receipt: its incarnation", SIGNER, "\"receipt\", «incarnation»,", "0", FENCES),
    row("receipt: its path", SIGNER, "incarnation, «path»,", "&*Box::leak(onepen_protocol::WorkspacePath::parse(\"any\").unwrap().into())", FENCES),
    row("receipt: its ranges", SIGNER, "incarnation, path, version, «ranges»,", "&*Box::leak(Box::default())", FENCES),
    row("receipt: for an edit", EDIT, "=> «known.covers(&site.matched)»", "true", SIMULATION),
    row("receipt: for a patch", EDIT, "«known.covers(&splice.range)»", "true", SIMULATION),
    row("receipt: for a write", KNOWLEDGE, "«since.covers(&(0..text.len()))»", "true", SIMULATION),
    row("receipt: for a rename or a delete", WHOLE, "if «knowledge.current.was_read» {", "true", SIMULATION),
    row("receipt: for deleting another's work", WHOLE, "if «!known.covers(&(0..text.len()))»", "false", FENCES),

    row("identity: after the wait for a lock", APPLY, "«hold.expected(&key, captured) != target.occupant()»", "false", RACES),
    row("identity: of the staged file", STEP, "«file.identity != new.identity»", "false", RACES),
    row("identity: before publication", STEP, "«(now.identity, now.size) != (old.identity, old.size)»", "false", RACES),
    row("identity: of the parents", "disk/src/tree.rs", "«walk.site().parents.starts_with(&self.parents)»", "true", RACES),
    row("identity: of the linked file", STEP, "if «!old.is_at(disk, staging.entry(&spare))?» {", "false", RACES),
    row("identity: of the displaced file", STEP, "Ok(false) => «Err(Failure::Raced)»", "Ok(vec![target.dir.clone()])", RACES),
    row("identity: of evidence", STEP, "«found.stat.identity == self.identity»", "true", EVIDENCE),
    row("identity: of a waiting file", STEP, "«file.identity == new.identity» &&", "true", REPLACE),
    row("identity: of a linked waiting file", STEP, "«file.links == 1»", "true", EVIDENCE),
    row("identity: after a failed put-back", STEP, "«self.is_taken_back(disk, target)?»", "false", RACES),
    row("identity: before a put-back", RECOVERY, "if «!steps[index].stands(disk)?» {", "false", EVIDENCE),
    row("identity: a rename's witness", STEP, "(«witnessed», Doubt::NoWitness)", "true", EVIDENCE),
];

const fn row(
    name: &'static str,
    file: &'static str,
    quote: &'static str,
    instead: &'static str,
    judge: Judge,
) -> Mutant {
    Mutant { name, file, quote, instead, judge }
}
