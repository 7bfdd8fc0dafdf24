//! What `/proc` tells of a process.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

/// No chain of parents is followed further.
const ANCESTORS: usize = 64;
/// Far more file locks than a process could take.
const MANY_LOCKS: u64 = 1 << 40;

/// A process or one of its threads. A question about one that has ended has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process(pub(crate) u32);

impl Process {
    pub(crate) fn this() -> Self {
        Self(std::process::id())
    }

    pub fn id(self) -> u32 {
        self.0
    }

    /// The process of which this is a thread.
    pub fn leader(self) -> Option<Self> {
        self.status("Tgid")?.parse().ok().map(Self)
    }

    /// Whether its program's file has this name.
    pub fn runs(self, program: &str) -> bool {
        fs::read_link(self.file("exe")).is_ok_and(|path| path.ends_with(program))
    }

    /// A variable with which it was started or, failing that, its nearest ancestor in the filter.
    pub fn inherited(self, name: &str) -> Option<String> {
        let parent = |child: &Self| child.status("PPid")?.parse().ok().map(Self);
        let line = std::iter::successors(Some(self), parent).take(ANCESTORS);
        line.take_while(|process| *process != Self::this()).find_map(|process| {
            let value = |entry: &Vec<u8>| {
                let value = entry.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?;
                String::from_utf8(value.to_vec()).ok()
            };
            process.list("environ").ok()?.iter().find_map(value)
        })
    }

    pub(crate) fn pid(self) -> Option<Pid> {
        Pid::from_raw(self.0 as i32)
    }

    pub(crate) fn file(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    pub(crate) fn is_running(self) -> bool {
        self.status("State").is_some_and(|state| !state.starts_with('Z'))
    }

    pub(crate) fn is_stopped(self) -> bool {
        self.status("State").is_some_and(|state| state.starts_with('T'))
    }

    /// The entries of a file in which each ends with a zero.
    pub(crate) fn list(self, name: &str) -> io::Result<Vec<Vec<u8>>> {
        let bytes = fs::read(self.file(name))?;
        let entries = bytes.split_inclusive(|byte| *byte == 0);
        Ok(entries.map(|entry| entry.strip_suffix(&[0]).unwrap_or(entry).to_vec()).collect())
    }

    pub(crate) fn status(self, field: &str) -> Option<String> {
        self.line("status", &format!("{field}:"))
    }

    fn line(self, file: &str, start: &str) -> Option<String> {
        let text = fs::read(self.file(file)).ok()?;
        let text = String::from_utf8_lossy(&text);
        Some(text.lines().find_map(|line| line.strip_prefix(start))?.trim().to_owned())
    }

    /// Marks a process, and all that it starts from now on, as being in a sandbox of its own.
    ///
    /// Nothing in `/proc` shows a Landlock domain. So the mark is a lower hard limit on file
    /// locks, which Linux does not enforce, children inherit, and no process can raise again.
    pub(crate) fn mark_confined(self) -> io::Result<()> {
        let own = getrlimit(Resource::Locks).maximum.unwrap_or(MANY_LOCKS);
        let lower = Some(own.checked_sub(1).ok_or(io::ErrorKind::Unsupported)?);
        prlimit(self.pid(), Resource::Locks, Rlimit { current: lower, maximum: lower })?;
        Ok(())
    }

    /// Whether nothing but the keeper's own filter holds it tighter than the keeper.
    pub(crate) fn is_as_free_as_keeper(self) -> bool {
        let alike = |ask: &dyn Fn(Self) -> Option<String>| ask(self) == ask(Self::this());
        let place =
            |path: &Path| fs::metadata(path).ok().map(|it| format!("{}:{}", it.dev(), it.ino()));
        let filters = |process: Self| process.status("Seccomp_filters")?.parse::<u32>().ok();
        let places = ["root", "ns/mnt", "ns/user", "ns/pid", "ns/net", "ns/ipc", "ns/uts"];
        filters(self).zip(filters(Self::this())).is_some_and(|(its, own)| its == own + 1)
            && places.iter().all(|name| alike(&|process| place(&process.file(name))))
            && ["Uid", "Gid", "Groups", "CapBnd"].iter().all(|it| alike(&|one| one.status(it)))
            && alike(&|process| process.line("limits", "Max file locks"))
            && ["attr/current", "cgroup"]
                .iter()
                .all(|name| alike(&|process| fs::read_to_string(process.file(name)).ok()))
    }
}
