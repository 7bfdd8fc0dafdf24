//! The many ways to write a path on Windows. Each becomes the one plain form, or is refused.

use std::path::{Component, Path, PathBuf, Prefix};

use crate::locate::differ_by_case_at_most;

/// The error is what is wrong with the spelling. No file is touched, so a path that a model made
/// up never has Windows log on to another server.
pub fn absolute(root: &Path, cwd: &Path, spelled: &str) -> Result<PathBuf, String> {
    let cwd = plain(cwd.to_owned());
    let path = plain(from_git_bash(spelled).replace('/', r"\").into());
    for part in path.components() {
        match part {
            Component::Prefix(prefix) => match prefix.kind() {
                Prefix::Disk(_) if path.has_root() => {}
                Prefix::Disk(_) => return Err(r"it names a drive without the \ after it".into()),
                Prefix::UNC(..) if on_one_share(&path, root) || on_one_share(&path, &cwd) => {}
                Prefix::UNC(..) => {
                    return Err("it is on another network share than the workspace".into());
                }
                _ => return Err("it names a device, not a file".into()),
            },
            Component::Normal(name) => {
                onepen_disk::check_name(&name.to_string_lossy()).map_err(|error| error.cause)?;
            }
            Component::RootDir | Component::CurDir | Component::ParentDir => {}
        }
    }
    std::path::absolute(cwd.join(path)).map_err(|error| error.to_string())
}

/// A path without `\\?\` or `\\.\`, unless it needs that. The standard library puts it back on
/// a long one.
pub fn plain(path: PathBuf) -> PathBuf {
    let prefixed = |text: &str| text.starts_with(r"\\?\") || text.starts_with(r"\\.\");
    match path.to_str().filter(|text| prefixed(text)).map(|text| &text[4..]) {
        Some(rest) if rest.get(1..3) == Some(r":\") => rest.into(),
        Some(rest) if rest.get(..4).is_some_and(|it| it.eq_ignore_ascii_case(r"UNC\")) => {
            format!(r"\\{}", &rest[4..]).into()
        }
        _ => path,
    }
}

/// Git Bash writes `D:\src` as `/d/src`.
fn from_git_bash(spelled: &str) -> String {
    match *spelled.as_bytes() {
        [b'/', drive] | [b'/', drive, b'/', ..] if drive.is_ascii_alphabetic() => {
            format!("{}:/{}", char::from(drive), spelled.get(3..).unwrap_or_default())
        }
        _ => spelled.to_owned(),
    }
}

fn on_one_share(a: &Path, b: &Path) -> bool {
    a.iter().zip(b).next().is_some_and(|(a, b)| differ_by_case_at_most(a, b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_workspaces_own_share_can_be_named() {
        let (root, cwd) = (Path::new(r"\\files\team\ws"), Path::new(r"Z:\ws"));
        for spelled in [r"\\files\team\ws\a", "//files/team/ws/a", r"\\?\UNC\files\team\ws\a"] {
            assert_eq!(absolute(root, cwd, spelled), Ok(root.join("a")), "{spelled}");
        }
        assert!(absolute(root, cwd, r"\\FILES\Team\ws\a").is_ok());
        assert!(absolute(root, cwd, r"\\other\team\ws\a").is_err());
    }
}
