//! A person's search of the whole history.

use onepen_journal::{
    Survives, history, lineage, retention,
    search::{self, Wanted},
};
use onepen_protocol::{
    Code, Refusal,
    search::{Found, FoundChange, SearchChanges},
};

use crate::{
    caller::Caller,
    failure::OrLog,
    history::{History, log},
    sessions::families,
};

/// Longer than any path or command on record is likely to be.
const TEXT_BYTES: usize = 1_000;
/// The paths that are listed of one change, which may have thousands.
const PATHS_LISTED: usize = 20;

impl History {
    pub(crate) fn search_changes(
        &self,
        caller: &Caller,
        request: SearchChanges,
    ) -> Result<Found, Refusal> {
        // What a search finds would give away the text of commands.
        if caller.session.is_some() {
            let message = "Only a person may search the history.";
            return Err(Code::PermissionDenied.refuse(message, "Call `listChanges`."));
        }
        let wanted = wanted(&request)?;
        // What is on record can be listed even when nothing can be added to it.
        self.notice_outside_edits().or_log("outside edits were not recorded");
        let journal = &self.shared.journal;
        let newest = journal.read(retention::progress)?.newest;
        while wanted.is_some() && journal.read(search::indexed)? < newest {
            journal.write(Survives::Kill, search::index_more)?;
        }

        let named = families::named(&*journal.reader()?, &request.sessions)?;
        let sessions = (!named.is_empty()).then_some(&named[..]);
        let before = request.before.unwrap_or(u64::MAX).min(lineage::LATEST);
        let limit = request.limit.unwrap_or(usize::MAX).min(history::PAGE);
        let changes = journal.read(|db| {
            let seqs = match &wanted {
                Some(wanted) => search::newest(db, wanted, sessions, before, limit)?,
                None => history::newest(db, sessions, None, before, limit)?,
            };
            let in_short = |seq| {
                let mut change = log::describe(db, caller, seq)?;
                let path_count = change.paths.len();
                if let Some(wanted) = &wanted {
                    change.paths.sort_by_cached_key(|path| !wanted.fits(path));
                }
                change.paths.truncate(PATHS_LISTED);
                (change.files, change.kept) = (Vec::new(), Vec::new());
                Ok(FoundChange { change, path_count })
            };
            seqs.into_iter().map(in_short).collect()
        })?;
        Ok(Found { changes })
    }
}

fn wanted(request: &SearchChanges) -> Result<Option<Wanted>, Refusal> {
    match (&request.path, &request.text) {
        (Some(_), Some(_)) => Err(Code::InvalidArgument
            .refuse("A search has a path or a text, but not both.", "Leave one out.")),
        (None, Some(text)) => {
            Refusal::check_limit("The search", text.len(), "bytes", TEXT_BYTES, "Shorten it.")?;
            Ok(Some(Wanted::text(text)))
        }
        (path, None) => Ok(path.as_ref().map(Wanted::path)),
    }
}
