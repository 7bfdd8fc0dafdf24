//! The `.cmd` files by which npm, pnpm and Yarn put a program on `PATH` in Windows.
//!
//! `cmd.exe` ends a command at a line break and takes 8,191 characters in all, so a prompt cannot
//! pass through one of these. The program that it names is started instead.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::files;

/// The names that a shim has for its own folder.
const OWN_FOLDER: [&str; 2] = [r"%dp0%\", r"%~dp0\"];

/// A command that starts `program`, or what `program` would start if it is such a shim.
pub fn command(program: &Path) -> Result<Command> {
    let is_batch = program.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("cmd"));
    let shim = if is_batch { files::read(program)? } else { None };
    let direct = shim.zip(program.parent()).and_then(|(shim, folder)| direct(&shim, folder));
    Ok(direct.unwrap_or_else(|| Command::new(program)))
}

/// `None` for a batch file that does more than pass its arguments on to one program beside it.
fn direct(shim: &str, folder: &Path) -> Option<Command> {
    let last = shim.lines().rev().find_map(|line| line.trim_end().strip_suffix("%*"))?;
    let (before, target) = last.trim_end().strip_suffix('"')?.rsplit_once('"')?;
    let target = OWN_FOLDER.iter().find_map(|own| target.strip_prefix(own))?;
    let target = target.split('\\').fold(folder.to_owned(), |path, name| path.join(name));

    let mut words = before.rsplit('&').next()?.trim_start_matches([' ', '@']).split_whitespace();
    let mut command = match words.next() {
        None => Command::new(&target),
        Some("node" | "\"%_prog%\"") if shim.contains(r"\node.exe") => {
            let beside = folder.join("node.exe");
            let mut node = Command::new(if beside.exists() { beside } else { "node".into() });
            node.args(words).arg(&target);
            node
        }
        Some(_) => return None,
    };
    for (name, value) in shim.lines().filter_map(assignment) {
        match name {
            "dp0" | "_prog" | "PATHEXT" => {}
            // pnpm sets this one twice: alone, and with the user's value added.
            "NODE_PATH" if value.contains('%') => {}
            "NODE_PATH" => _ = command.env(name, node_path(value)),
            _ => return None,
        }
    }
    Some(command)
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (word, rest) = line.trim().trim_start_matches('@').split_once(' ')?;
    if word.eq_ignore_ascii_case("set") { rest.trim_matches('"').split_once('=') } else { None }
}

fn node_path(own: &str) -> String {
    std::env::var("NODE_PATH").map_or_else(|_| own.to_owned(), |users| format!("{own};{users}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(shim: &str) -> Option<String> {
        let command = direct(shim, Path::new("bin"))?;
        let words = [command.get_program()].into_iter().chain(command.get_args());
        Some(words.map(|word| word.to_str().unwrap().replace('\\', "/") + " ").collect())
    }

    #[test]
    fn a_shim_for_a_script_starts_node_with_its_flags() {
        let npm = r#"SET dp0=%~dp0
            SET "_prog=%dp0%\node.exe"
            endLocal & title %COMSPEC% & "%_prog%" --no-warnings "%dp0%\my p\a.js" %*"#;
        assert_eq!(words(npm).unwrap(), "node --no-warnings bin/my p/a.js ");
        let pnpm = "@SET \"NODE_PATH=C:\\m\"\r\n  \"%~dp0\\node.exe\"  \"%~dp0\\..\\a.js\" %*\r\n\
                    ) ELSE (\r\n  node  \"%~dp0\\..\\a.js\" %*\r\n)\r\n";
        assert_eq!(words(pnpm).unwrap(), "node bin/../a.js ");
        assert_eq!(direct(pnpm, Path::new("bin")).unwrap().get_envs().count(), 1);
    }

    #[test]
    fn a_shim_for_a_binary_starts_that() {
        assert_eq!(words(r#""%dp0%\p\c.exe"   %*"#).unwrap(), "bin/p/c.exe ");
    }

    #[test]
    fn any_other_batch_file_is_run_as_it_is() {
        let own = "set KEY=1\n\"%~dp0\\c.exe\" %*";
        for batch in [own, r#"python "%~dp0\a.py" %*"#, r#""C:\c.exe" %*"#, "echo"] {
            assert_eq!(words(batch), None, "{batch}");
        }
    }
}
