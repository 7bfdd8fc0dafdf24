//! How a file in the work tree differs from what git stores for it.
//!
//! Line endings are converted here, by git's rules. To ask git for that would also run any filter
//! that its settings name, outside the sandbox of whoever wrote those settings.

use crate::{
    batch::{Batch, field},
    run::{Git, Result},
};

const QUESTION: &[&str] = &[
    "check-attr",
    "-z",
    "--stdin",
    "text",
    "crlf",
    "eol",
    "filter",
    "ident",
    "working-tree-encoding",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Conversion {
    None,
    /// Stored with LF.
    LineEndings {
        checks_out_crlf: bool,
        /// Binary files, and files that are stored with CRLF, are left as they are.
        is_guessed: bool,
    },
    /// By a filter, `ident` or `working-tree-encoding`.
    Filter,
}

pub(crate) struct Conversions {
    git: Git,
    attributes: Batch,
    settings: Option<Settings>,
    /// Callers ask several questions about one file.
    last: Option<(String, Conversion)>,
}

#[derive(Clone, Copy)]
struct Settings {
    /// Files without attributes are converted too.
    guesses: bool,
    checks_out_crlf: bool,
}

impl Conversions {
    pub(crate) fn new(git: &Git) -> Self {
        Self { git: git.clone(), attributes: Batch::new(git, QUESTION), settings: None, last: None }
    }

    pub(crate) fn of(&mut self, path: &str) -> Result<Conversion> {
        if let Some((_, conversion)) = self.last.as_ref().filter(|(last, _)| last == path) {
            return Ok(*conversion);
        }
        let conversion = self.ask_git(path)?;
        Ok(self.last.insert((path.to_owned(), conversion)).1)
    }

    fn ask_git(&mut self, path: &str) -> Result<Conversion> {
        let ask = |batch: &mut Batch| {
            batch.ask(format!("{path}\0").as_bytes(), |answers| {
                let mut values: [String; 6] = Default::default();
                for value in &mut values {
                    // Each answer is the path, the attribute and its value.
                    for _ in 0..3 {
                        *value = field(answers, 0)?;
                    }
                }
                Ok(values)
            })
        };
        // A damaged index must not stop the command that mends it. Git needs the index only for a
        // `.gitattributes` that is missing from the work tree.
        let [text, crlf, eol, filter, ident, encoding] =
            ask(&mut self.attributes).or_else(|_| ask(self.attributes.without_index()))?;
        if [filter, ident, encoding].iter().any(|it| !matches!(&**it, "unspecified" | "unset")) {
            return Ok(Conversion::Filter);
        }
        let settings = self.settings()?;
        let text = if text == "unspecified" { crlf } else { text };
        let checks_out_crlf = match &*eol {
            "crlf" => true,
            "lf" => false,
            _ => settings.checks_out_crlf && text != "input",
        };
        let converted = |is_guessed| Conversion::LineEndings { checks_out_crlf, is_guessed };
        Ok(match (&*text, &*eol) {
            ("unset", _) => Conversion::None,
            ("auto", _) => converted(true),
            ("set" | "input", _) | (_, "crlf" | "lf") => converted(false),
            _ if settings.guesses => converted(true),
            _ => Conversion::None,
        })
    }

    fn settings(&mut self) -> Result<Settings> {
        if let Some(settings) = self.settings {
            return Ok(settings);
        }
        let question = ["config", "--type=bool-or-str", "--get-regexp", r"^core\.(autocrlf|eol)$"];
        let found = self.git.look_up(&question)?.unwrap_or_default();
        let get =
            |name| found.lines().rev().find_map(|it| it.strip_prefix(name)).unwrap_or("false");
        let settings = match get("core.autocrlf ") {
            "false" => {
                let eol = get("core.eol ");
                let checks_out_crlf = eol == "crlf" || (eol != "lf" && cfg!(windows));
                Settings { guesses: false, checks_out_crlf }
            }
            autocrlf => Settings { guesses: true, checks_out_crlf: autocrlf == "true" },
        };
        Ok(*self.settings.insert(settings))
    }
}

impl Conversion {
    pub(crate) fn changes_endings(self, stored: &[u8]) -> bool {
        matches!(self, Self::LineEndings { is_guessed, .. }
            if !(is_guessed && (stored.contains(&b'\r') || is_binary(stored))))
    }

    /// `None` if only a filter can say.
    pub(crate) fn check_out(self, stored: Vec<u8>) -> Option<Vec<u8>> {
        match self {
            Self::Filter => None,
            Self::LineEndings { checks_out_crlf: true, is_guessed }
                if !(is_guessed && (stored.contains(&b'\r') || is_binary(&stored))) =>
            {
                let mut file = Vec::with_capacity(stored.len() + stored.len() / 16);
                for byte in stored {
                    if byte == b'\n' && file.last() != Some(&b'\r') {
                        file.push(b'\r');
                    }
                    file.push(byte);
                }
                Some(file)
            }
            _ => Some(stored),
        }
    }

    /// What git would store for a file that it does not have with CRLF already.
    pub(crate) fn clean(self, file: Vec<u8>) -> Option<Vec<u8>> {
        match self {
            Self::Filter => None,
            Self::LineEndings { is_guessed, .. } if !(is_guessed && is_binary(&file)) => {
                Some(with_lf(&file).collect())
            }
            _ => Some(file),
        }
    }

    /// Whether git would store `file` as `stored`. `None` if only a filter can say.
    pub(crate) fn cleans_to(self, file: &[u8], stored: &[u8]) -> Option<bool> {
        match self {
            Self::Filter => None,
            Self::LineEndings { is_guessed, .. }
                if !(is_guessed && (stored.contains(&b'\r') || is_binary(file))) =>
            {
                Some(with_lf(file).eq(stored.iter().copied()))
            }
            _ => Some(file == stored),
        }
    }
}

fn with_lf(file: &[u8]) -> impl Iterator<Item = u8> {
    (0..file.len()).filter(|at| !file[*at..].starts_with(b"\r\n")).map(|at| file[at])
}

/// Git's guess: a NUL, a lone CR, or more than one control character in 128.
fn is_binary(bytes: &[u8]) -> bool {
    let bytes = bytes.strip_suffix(b"\x1a").unwrap_or(bytes);
    let (mut printable, mut control) = (0_usize, 0);
    for (at, byte) in bytes.iter().enumerate() {
        match byte {
            0 => return true,
            b'\r' if bytes.get(at + 1) != Some(&b'\n') => return true,
            b'\r' | b'\n' => {}
            0x08 | b'\t' | 0x0c | 0x1b => printable += 1,
            ..b' ' | 0x7f => control += 1,
            _ => printable += 1,
        }
    }
    printable / 128 < control
}
