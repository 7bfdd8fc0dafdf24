//! `.onepen.toml`. Every mistake in it is refused with its line and what would be right.

use std::{io, ops::RangeInclusive, time::Duration};

use globset::{Glob, GlobSet};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use onepen_protocol::{Code, Refusal, WorkspacePath, limits, printable};
use onepen_text::Encoding;
use toml_edit::{Document, Item};

use crate::{Workspace, files};

pub const FILE: &str = ".onepen.toml";
const KEYS: &str = "merge, shell, trace, allow_tools, peer_wakes, generated, claim_ttl_seconds, auto_renew, \
                    new_file_mode, max_file_bytes, history_days, history_bytes and [encodings]";
/// A century, which stays far from overflow in milliseconds.
const HISTORY_DAYS_MAX: u64 = 36_500;
/// Each wake is a turn that the user pays for.
const PEER_WAKES_MAX: u64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shell {
    Settle,
    Deny,
}

/// `.onepen.toml`, checked, with its defaults filled in.
#[derive(Clone, Debug)]
pub struct Settings {
    pub merge: bool,
    pub shell: Shell,
    /// Whether the kernel is asked which command writes, where it can say.
    pub trace: bool,
    pub claim_ttl: Duration,
    pub auto_renew: bool,
    pub new_file_mode: Option<u32>,
    pub max_file_bytes: u64,
    pub history_days: u64,
    pub history_bytes: u64,
    /// How often peers' messages may wake an idle agent between two of its user's prompts.
    pub peer_wakes: u64,
    allow_tools: Option<Vec<String>>,
    allowed_tools: GlobSet,
    encodings: Vec<(Gitignore, Encoding)>,
    pub(crate) generated: Option<Gitignore>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            merge: true,
            shell: Shell::Settle,
            trace: true,
            claim_ttl: limits::CLAIM_TTL_DEFAULT,
            auto_renew: true,
            new_file_mode: None,
            max_file_bytes: limits::FILE_BYTES_DEFAULT,
            history_days: 30,
            history_bytes: 1 << 30,
            peer_wakes: 0,
            allow_tools: None,
            allowed_tools: GlobSet::empty(),
            encodings: Vec::new(),
            generated: None,
        }
    }
}

impl Workspace {
    /// Reads `.onepen.toml`.
    pub fn settings(&self) -> Result<Settings, Refusal> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            Code::InvalidArgument.refuse(
                format!("{FILE} cannot be read: {cause}."),
                "Save it as a readable UTF-8 text file, or remove it.",
            )
        };
        let bytes = match files::read_small(&self.root().join(FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Settings::default()),
            read => read.map_err(|cause| unreadable(&cause))?,
        };
        let text = onepen_text::Document::decode(&bytes, None);
        Settings::parse(text.map_err(|cause| unreadable(&cause))?.text())
    }
}

impl Settings {
    pub fn parse(toml: &str) -> Result<Self, Refusal> {
        let toml = toml.trim_start_matches('\u{feff}');
        let refuse = |span: Option<std::ops::Range<usize>>, problem: &str| {
            let before = toml.bytes().take(span.map_or(0, |span| span.start));
            let line = before.filter(|&byte| byte == b'\n').count() + 1;
            Code::InvalidArgument.refuse(
                format!("{FILE}, line {line}: {}.", printable(problem)),
                "Correct that line, then try again.",
            )
        };
        let document = Document::parse(toml).map_err(|it| refuse(it.span(), it.message()))?;
        let mut settings = Self::default();
        for (key, item) in document.iter() {
            if let ("encodings", Some(table)) = (key, item.as_table_like()) {
                for (glob, label) in table.iter() {
                    let declared = encoding(glob, label).map_err(|it| refuse(label.span(), &it));
                    settings.encodings.push(declared?);
                }
            } else {
                let span = document.key(key).and_then(|key| key.span());
                settings.set(key, item).map_err(|it| refuse(span, &format!("`{key}` {it}")))?;
            }
        }
        Ok(settings)
    }

    /// The error is what the sentence says after the key.
    fn set(&mut self, key: &str, item: &Item) -> Result<(), String> {
        let switch = || item.as_bool().ok_or("must be true or false");
        match key {
            "merge" => self.merge = switch()?,
            "trace" => self.trace = switch()?,
            "auto_renew" => self.auto_renew = switch()?,
            "shell" => {
                self.shell = match item.as_str() {
                    Some("settle") => Shell::Settle,
                    Some("deny") => Shell::Deny,
                    _ => return Err(r#"must be "settle" or "deny""#.into()),
                }
            }
            "allow_tools" => {
                self.allow_tools = Some(strings(item)?);
                self.allowed_tools = name_globs(self.allow_tools()).map_err(bad_glob)?;
            }
            "generated" => self.generated = Some(path_globs(&strings(item)?).map_err(bad_glob)?),
            "claim_ttl_seconds" => {
                let seconds = number(item, 1..=limits::CLAIM_TTL_MAX.as_secs())?;
                self.claim_ttl = Duration::from_secs(seconds);
            }
            "new_file_mode" => {
                let mode = item.as_str().and_then(|digits| u32::from_str_radix(digits, 8).ok());
                let mode = mode.filter(|mode| *mode <= 0o777 && mode & 0o400 != 0);
                let right =
                    r#"must be an octal mode in quotes that lets the owner read, as "0600""#;
                self.new_file_mode = Some(mode.ok_or(right)?);
            }
            "max_file_bytes" => {
                self.max_file_bytes = number(item, 1..=limits::CHANGE_BYTES as u64)?;
            }
            "peer_wakes" => self.peer_wakes = number(item, 0..=PEER_WAKES_MAX)?,
            "history_days" => self.history_days = number(item, 0..=HISTORY_DAYS_MAX)?,
            "history_bytes" => self.history_bytes = number(item, 0..=i64::MAX as u64)?,
            "encodings" => return Err(r#"must be a table of lines like "old/**" = "gbk""#.into()),
            _ => return Err(format!("is not a setting; those are {KEYS}")),
        }
        Ok(())
    }

    /// The declared encoding. Of several globs that match, the last one counts.
    pub fn encoding_of(&self, path: &WorkspacePath) -> Option<Encoding> {
        self.encodings.iter().rfind(|(glob, _)| matches(glob, path)).map(|(_, encoding)| *encoding)
    }

    pub fn declares_encodings(&self) -> bool {
        !self.encodings.is_empty()
    }

    /// Whether another MCP server's tool may run. All may, unless the settings narrow them.
    pub fn allows_server_tool(&self, name: &str) -> bool {
        self.allows_tool(name) || self.allow_tools.is_none() && self.shell != Shell::Deny
    }

    /// Whether `allow_tools` names the tool.
    pub fn allows_tool(&self, name: &str) -> bool {
        self.allowed_tools.is_match(name)
    }

    /// The globs of `allow_tools`, as written.
    pub fn allow_tools(&self) -> &[String] {
        self.allow_tools.as_deref().unwrap_or_default()
    }
}

/// Whether a setting's globs name the file, or a folder above it.
pub fn matches(globs: &Gitignore, path: &WorkspacePath) -> bool {
    let path = std::path::Path::new(path.as_str());
    !path.has_root() && globs.matched_path_or_any_parents(path, false).is_ignore()
}

fn encoding(glob: &str, label: &Item) -> Result<(Gitignore, Encoding), String> {
    let encoding = label.as_str().and_then(Encoding::for_label).ok_or_else(|| {
        format!(
            "`{glob}` is under [encodings], so it must name an encoding, such as \"gbk\", \
             \"shift_jis\" or \"windows-1252\"; other settings go above that heading"
        )
    })?;
    let globs = path_globs(&[glob.to_owned()]);
    Ok((globs.map_err(|cause| format!("[encodings] {}", bad_glob(cause)))?, encoding))
}

fn number(item: &Item, range: RangeInclusive<u64>) -> Result<u64, String> {
    let number = item.as_integer().and_then(|number| u64::try_from(number).ok());
    number
        .filter(|number| range.contains(number))
        .ok_or_else(|| format!("must be a whole number from {} to {}", range.start(), range.end()))
}

fn strings(item: &Item) -> Result<Vec<String>, &'static str> {
    item.as_array()
        .and_then(|list| list.iter().map(|value| value.as_str().map(str::to_owned)).collect())
        .ok_or(r#"must be a list of globs in quotes, as ["a*", "b"]"#)
}

fn name_globs(globs: &[String]) -> Result<GlobSet, globset::Error> {
    GlobSet::new(globs.iter().map(|glob| Glob::new(glob)).collect::<Result<Vec<_>, _>>()?)
}

fn path_globs(globs: &[String]) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new(".");
    builder.allow_unclosed_class(false);
    for glob in globs {
        builder.add_line(
            None,
            glob.strip_prefix('.').filter(|it| it.starts_with('/')).unwrap_or(glob),
        )?;
    }
    builder.build()
}

fn bad_glob(cause: impl std::fmt::Display) -> String {
    format!("has a bad glob: {cause}")
}
