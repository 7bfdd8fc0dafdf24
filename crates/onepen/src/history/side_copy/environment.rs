//! Turns paths into the shared tree into their counterparts in a side copy.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

/// Cargo takes two checkouts of one project for the same, if they share these.
const CARGO_FOLDERS: [(&str, &str); 3] = [
    ("CARGO_TARGET_DIR", "target-dir"),
    ("CARGO_BUILD_TARGET_DIR", "target-dir"),
    ("CARGO_BUILD_BUILD_DIR", "build-dir"),
];

pub(super) struct Relocation {
    pub shared: PathBuf,
    pub copy: PathBuf,
}

impl Relocation {
    pub(super) fn new(shared: &Path, copy: &Path) -> Self {
        let resolved = |path: &Path| dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        Self { shared: resolved(shared), copy: resolved(copy) }
    }

    /// `None` for a path that leads elsewhere, or to something that the copy lacks.
    pub(super) fn path(&self, path: &Path) -> Option<PathBuf> {
        if path.starts_with(&self.copy) {
            return None;
        }
        let inside = path.strip_prefix(&self.shared).ok()?;
        let counterpart = inside.iter().fold(self.copy.clone(), |at, name| at.join(name));
        (!inside.starts_with(".git") && counterpart.exists()).then_some(counterpart)
    }

    /// `None` if the text does not name the tree.
    pub(super) fn text(&self, text: &str) -> Option<String> {
        let [shared, copy] = [&self.shared, &self.copy].map(|path| path.to_string_lossy());
        let mut changed = replace_folder(text, &shared, &copy);
        if cfg!(windows) {
            // Source code doubles the separator, and URLs turn it round.
            for separator in [r"\\", "/"] {
                changed = replace_folder(
                    &changed,
                    &shared.replace('\\', separator),
                    &copy.replace('\\', separator),
                );
            }
        }
        (changed != text).then_some(changed)
    }

    pub(super) fn word(&self, word: &OsStr) -> OsString {
        word.to_str()
            .and_then(|word| self.text(word))
            .map_or_else(|| word.to_owned(), OsString::from)
    }

    pub(super) fn variables(&self, command: &mut Command) {
        for (name, value) in variables_of(command) {
            let parts: Vec<_> = env::split_paths(&value).collect();
            if !name.to_string_lossy().starts_with("ONEPEN_")
                && parts.iter().any(|part| self.path(part).is_some())
            {
                let parts = parts.into_iter().map(|part| self.path(&part).unwrap_or(part));
                command.env(name, env::join_paths(parts).unwrap_or(value));
            }
        }
        let cargo_home = env::var_os("CARGO_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".cargo")));
        let folders = self.copy.ancestors().map(|folder| folder.join(".cargo")).chain(cargo_home);
        let settings: String =
            folders.filter_map(|it| fs::read_to_string(it.join("config.toml")).ok()).collect();
        for (name, key) in CARGO_FOLDERS {
            if env::var_os(name).is_some() || settings.contains(key) {
                command.env(name, self.copy.with_file_name("target"));
            }
        }
    }
}

/// The variables with which a command would run.
pub(super) fn variables_of(command: &Command) -> BTreeMap<OsString, OsString> {
    let key =
        |name: &OsStr| if cfg!(windows) { name.to_ascii_uppercase() } else { name.to_owned() };
    let mut variables: BTreeMap<_, _> =
        env::vars_os().map(|(name, value)| (key(&name), value)).collect();
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => variables.insert(key(name), value.to_owned()),
            None => variables.remove(&key(name)),
        };
    }
    variables
}

/// Replaces a folder's path, but not where it is a part of another's, as `/a/b` is of `/a/bc`.
fn replace_folder(text: &str, old: &str, new: &str) -> String {
    let is_of_name = |it: char| it.is_alphanumeric() || "-_.".contains(it);
    let (mut changed, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(old) {
        let end = start + old.len();
        if !text[..start].ends_with(is_of_name)
            && !text[end..].starts_with(is_of_name)
            && !text[start..].starts_with(new)
        {
            changed += &text[done..start];
            changed += new;
            done = end;
        }
    }
    changed + &text[done..]
}
