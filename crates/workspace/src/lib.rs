//! Finds a workspace, its settings, its state and its coordinator, and carries bytes between the
//! two sides. With `disk`, this is the only crate that knows which OS it runs on.

mod discover;
mod files;
mod git;
mod launch;
mod locate;
mod lock;
mod logged;
mod occupy;
mod private;
mod settings;
mod state;
mod sys;
mod transport;
mod volume;

pub use discover::Workspace;
pub use files::make_private;
pub use git::GitRules;
pub use launch::{Launched, report_launch_failure};
pub use locate::{LastLink, Located};
pub use lock::Holder;
pub use logged::OrLog;
pub use occupy::{OccupyError, WorkspaceLock};
pub use settings::{Settings, Shell};
pub use state::{JOURNAL, state_home};
pub use sys::{
    open_file_limit, outlive_oversized_writes, raise_file_limits, release_free_memory,
    share_one_heap, umask,
};
pub use transport::{Listener, Stream};

const _: () = {
    const fn crosses_threads<T: Send + Sync>() {}
    crosses_threads::<(Workspace, Settings, GitRules, Launched, WorkspaceLock, Listener, Stream)>();
};
