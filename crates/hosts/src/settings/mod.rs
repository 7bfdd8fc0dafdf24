//! What `setup` adds to a settings file, and how it comes out again. Nothing here does I/O.
//!
//! Adding twice is the same as adding once, so projects can share an addition to a per-user file.

mod json;
mod lines;
mod marks;
mod toml;
mod yaml;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use json::{input as json_node, parse as parse_json};
pub use marks::BOM;
pub use toml::{inline as inline_toml, parse as parse_toml};

/// One addition to one file.
pub struct Edit {
    /// Absolute, or relative to the workspace's root.
    pub path: PathBuf,
    pub addition: Addition,
}

impl Edit {
    pub fn new(path: impl Into<PathBuf>, addition: Addition) -> Self {
        Self { path: path.into(), addition }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Addition {
    /// An object to merge into JSON with comments. Arrays gain the elements that they lack.
    Json(Value),
    /// An object to merge into TOML.
    Toml(Value),
    /// Whole lines to append.
    Lines(String),
    /// Whole lines to append to a YAML list, which reads `[]` while it is empty.
    YamlRows(String),
    /// A file of onepen's own. Its first line says so, and is the same in every release.
    File(String),
}

impl Addition {
    /// `text` with this added. `None` is a missing file.
    pub fn add_to(&self, text: Option<&str>) -> Result<String> {
        in_style_of(text.unwrap_or_default(), |text| match self {
            Self::Json(members) => json::add(text, members),
            Self::Toml(members) => toml::add(text, members),
            Self::Lines(lines) => Ok(lines::append(text, lines)),
            Self::YamlRows(rows) => yaml::add(text, rows),
            Self::File(content) => {
                let ours = text.is_empty() || text.lines().next() == content.lines().next();
                ensure!(ours, "onepen did not write this file; move it away");
                Ok(content.clone())
            }
        })
    }

    pub fn is_in(&self, text: Option<&str>) -> bool {
        self.add_to(text).is_ok_and(|added| Some(added.as_str()) == text)
    }

    /// `text` without this, where `original` is the file from before it was added. `None` says
    /// that no file should be left.
    pub fn take_from(&self, text: &str, original: Option<&str>) -> Result<Option<String>> {
        let was = original.unwrap_or_default();
        let was = was.strip_prefix(BOM).unwrap_or(was);
        let left = in_style_of(text, |text| match self {
            Self::Json(members) => json::take(text, members, &json::parse(was)?),
            Self::Toml(members) => toml::take(text, members, &toml::parse(was)?),
            Self::Lines(lines) => Ok(lines::remove(text, lines, was)),
            Self::YamlRows(rows) => yaml::take(text, rows, was),
            Self::File(content) if text.lines().next() == content.lines().next() => {
                Ok(was.to_owned())
            }
            Self::File(_) => Ok(text.to_owned()),
        })?;
        let bare: String = left.split_whitespace().collect();
        let empty = matches!(bare.as_str(), "" | "{}" | "[]");
        Ok((original.is_some() || !empty).then_some(left))
    }
}

/// Lets `change` work on plain text, and gives the result the BOM and line endings of `text`.
fn in_style_of(text: &str, change: impl FnOnce(&str) -> Result<String>) -> Result<String> {
    let (bom, body) = text.strip_prefix(BOM).map_or(("", text), |body| (BOM, body));
    let plain = body.replace("\r\n", "\n");
    let changed = change(&plain)?;
    Ok(if changed == plain {
        text.to_owned()
    } else if body.contains("\r\n") {
        format!("{bom}{}", changed.replace('\n', "\r\n"))
    } else {
        format!("{bom}{changed}")
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hook() -> Addition {
        Addition::Json(json!({
            "hooks": {"Stop": [{"command": "onepen hook"}]},
            "servers": {"onepen": {"args": ["mcp"]}},
            "shell": "ours",
        }))
    }

    #[test]
    fn json_keeps_comments_bom_and_line_endings() {
        let text = "\u{feff}{\r\n  // mine\r\n  \"hooks\": {\"Stop\": [\"é\"]},\r\n}";
        let added = hook().add_to(Some(text)).unwrap();
        assert!(added.starts_with("\u{feff}{\r\n  // mine\r\n"), "{added}");
        assert_eq!(added.matches('\n').count(), added.matches("\r\n").count());
        assert_eq!(
            parse_json(&added).unwrap()["hooks"],
            json!({"Stop": ["é", {"command": "onepen hook"}]})
        );
        assert_eq!(hook().add_to(Some(&added)).unwrap(), added);
    }

    #[test]
    fn taking_json_out_keeps_later_changes_and_restores_replaced_values() {
        let original = r#"{"shell": "zsh", "servers": {"onepen": {"args": ["old"]}}}"#;
        let added = hook().add_to(Some(original)).unwrap();
        assert_eq!(parse_json(&added).unwrap()["servers"]["onepen"], json!({"args": ["mcp"]}));
        let changed = added.replacen('{', r#"{"theme": "dark","#, 1);
        let left = hook().take_from(&changed, Some(original)).unwrap().unwrap();
        assert_eq!(
            parse_json(&left).unwrap(),
            json!({"theme": "dark", "shell": "zsh", "servers": {"onepen": {"args": ["old"]}}})
        );
    }

    #[test]
    fn a_setting_of_another_type_is_named_and_not_replaced() {
        let error = hook().add_to(Some(r#"{"hooks": 3}"#)).unwrap_err();
        assert_eq!(error.to_string(), "`hooks` should be an object");
    }

    #[test]
    fn taking_toml_out_keeps_tables_added_later() {
        let server = Addition::Toml(json!({"servers": {"onepen": {"args": ["mcp"]}}}));
        let original = "# mine\nmodel = 'm'\n";
        let added = server.add_to(Some(original)).unwrap();
        assert_eq!(added, "# mine\nmodel = 'm'\n\n[servers.onepen]\nargs = [\"mcp\"]\n");
        let left = server.take_from(&format!("{added}\n[servers.db]\nx = 1\n"), Some(original));
        assert_eq!(left.unwrap().unwrap(), "# mine\nmodel = 'm'\n\n[servers.db]\nx = 1\n");
    }

    #[test]
    fn a_file_that_held_only_the_addition_goes() {
        for addition in [hook(), Addition::Lines("/a\n".into()), Addition::File("// ours\n".into())]
        {
            let added = addition.add_to(None).unwrap();
            assert_eq!(addition.take_from(&added, None).unwrap(), None);
        }
    }

    #[test]
    fn a_foreign_file_is_not_overwritten() {
        assert!(Addition::File("// ours\n".into()).add_to(Some("// theirs\n")).is_err());
    }
}
