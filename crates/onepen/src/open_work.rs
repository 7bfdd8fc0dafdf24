//! Everybody's uncommitted work, as `onepen status` and the live page list it.

use onepen_client::Link;
use onepen_protocol::{
    Refusal, WorkspacePath,
    history::{ListWork, SessionWork},
};

/// The same from the coordinator as from the journal, if none answers.
pub fn of_sessions(link: &Link, request: &ListWork) -> Result<Vec<SessionWork>, Refusal> {
    let asked = link.call(request);
    Ok(asked.or_else(|_| onepen_coordinator::work_on_record(link.workspace(), request))?.work)
}

/// Adds the work in the work trees inside this one, and returns where those are.
pub fn add_nested(
    link: &Link,
    request: &ListWork,
    work: &mut Vec<SessionWork>,
) -> Result<Vec<WorkspacePath>, Refusal> {
    let mut places = Vec::new();
    for (place, tree) in link.workspace().served_below() {
        for mut there in of_sessions(&link.for_workspace(tree), request)? {
            there.files.iter_mut().try_for_each(|file| file.path.put_below(&place))?;
            match work.iter_mut().find(|work| work.session == there.session) {
                Some(work) => {
                    work.files.extend(there.files);
                    work.more += there.more;
                }
                None => work.push(there),
            }
        }
        places.push(place);
    }
    Ok(places)
}
