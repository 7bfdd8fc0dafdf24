//! Git's command line, split at its verb.

use std::{env, ffi::OsString, path::PathBuf};

/// Git's own options that take the next argument.
const VALUED: [&str; 5] = ["-C", "-c", "--git-dir", "--work-tree", "--namespace"];

pub struct Run<'a> {
    pub folder: PathBuf,
    /// The arguments before the verb, and after it.
    pub options: &'a [OsString],
    pub verb: &'a str,
    pub rest: &'a [OsString],
}

impl<'a> Run<'a> {
    pub fn of(arguments: &'a [OsString]) -> Option<Self> {
        let (mut words, mut folder) = (arguments.iter().enumerate(), env::current_dir().ok()?);
        loop {
            let (at, word) = words.next()?;
            match word.to_str()? {
                "-C" => folder.push(words.next()?.1),
                option if VALUED.contains(&option) => drop(words.next()),
                option if option.starts_with('-') => {}
                verb => {
                    return Some(Self {
                        folder,
                        options: &arguments[..at],
                        verb,
                        rest: &arguments[at + 1..],
                    });
                }
            }
        }
    }

    pub fn has(&self, letter: char, option: &str) -> bool {
        let mut words =
            self.rest.iter().filter_map(|word| word.to_str()).take_while(|it| *it != "--");
        words.any(|it| {
            it == option || (it.starts_with('-') && !it.starts_with("--") && it.contains(letter))
        })
    }

    /// The arguments after the verb that are no options.
    pub fn words(&self) -> impl Iterator<Item = &'a OsString> {
        self.rest.iter().filter(|word| !word.as_encoded_bytes().starts_with(b"-"))
    }
}
