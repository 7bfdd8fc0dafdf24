//! Rows in a YAML list. The text is changed by lines, which keeps the user's comments, and a parser
//! then checks that the list has gained or lost those rows and nothing else.

use anyhow::{Result, bail, ensure};
use yaml_rust2::{Yaml, YamlLoader};

use super::lines::{append, remove};

/// The ways to write that a file has no rows.
const NO_ROWS: [&str; 5] = ["[]", "~", "null", "Null", "NULL"];

pub fn add(text: &str, rows: &str) -> Result<String> {
    let (had, added) = (parse(text)?, parse(rows)?);
    if added.iter().all(|row| had.contains(row)) {
        return Ok(text.to_owned());
    }
    let mut kept = text.to_owned();
    if had.is_empty() {
        kept = text.split_inclusive('\n').filter(|line| !NO_ROWS.contains(&line.trim())).collect();
    }
    let changed = append(&kept, &indented_like(text, rows));
    ensure!(
        parse(&changed).is_ok_and(|has| has == [had, added].concat()),
        "write it as a plain list with one `- ` row an entry, not in brackets, and end it there"
    );
    Ok(changed)
}

/// `text` without `rows`, unless `original` had them. An emptied list reads `[]`.
pub fn take(text: &str, rows: &str, original: &str) -> Result<String> {
    let left = remove(&remove(text, &indented_like(text, rows), original), rows, original);
    let (has, had) = (parse(&left)?, parse(original).unwrap_or_default());
    ensure!(
        parse(rows)?.iter().all(|row| had.contains(row) || !has.contains(row)),
        "onepen's rows have been rewritten; take them out by hand"
    );
    Ok(if has.is_empty() && left != text { append(&left, "[]\n") } else { left })
}

fn parse(text: &str) -> Result<Vec<Yaml>> {
    match YamlLoader::load_from_str(text)?.as_slice() {
        [] | [Yaml::Null | Yaml::BadValue] => Ok(Vec::new()),
        [Yaml::Array(rows)] => Ok(rows.clone()),
        _ => bail!("it should hold one list"),
    }
}

fn indented_like(text: &str, rows: &str) -> String {
    let first_row = text.lines().find(|line| line.split_whitespace().next() == Some("-"));
    let indent = first_row.and_then(|line| line.split('-').next()).unwrap_or_default();
    rows.split_inclusive('\n').map(|line| format!("{indent}{line}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROWS: &str = "# ours\n- { id: onepen }\n";

    #[test]
    fn rows_join_a_list_however_it_is_indented_and_leave_it_as_it_was() {
        for (text, added) in [
            ("- id: a\n", "- id: a\n# ours\n- { id: onepen }\n"),
            ("---\n  - id: a\n", "---\n  - id: a\n  # ours\n  - { id: onepen }\n"),
            ("-\n  x: !!js a.b\n", "-\n  x: !!js a.b\n# ours\n- { id: onepen }\n"),
            ("- x: |\n    []\n", "- x: |\n    []\n# ours\n- { id: onepen }\n"),
        ] {
            assert_eq!(add(text, ROWS).unwrap(), added);
            assert_eq!(add(added, ROWS).unwrap(), added);
            assert_eq!(take(added, ROWS, text).unwrap(), text);
        }
    }

    #[test]
    fn a_file_with_no_rows_gets_them_and_is_never_left_empty() {
        for text in ["# mine\n[]", "# mine\nnull\n", "# mine\n  ~\n", "# mine\n"] {
            let added = add(text, ROWS).unwrap();
            assert_eq!(added, format!("# mine\n{ROWS}"));
            assert_eq!(take(&added, ROWS, text).unwrap(), "# mine\n[]\n");
        }
    }

    #[test]
    fn a_file_that_rows_would_break_is_refused() {
        for text in ["[{ id: a }]\n", "id: a\n", "- a\n...\n", "- a\n---\n- b\n", "- [a\n", "7"] {
            assert!(add(text, ROWS).is_err(), "{text}");
        }
    }

    #[test]
    fn rows_that_another_program_rewrote_are_not_added_twice_or_reported_as_gone() {
        assert_eq!(add("- id: onepen\n", ROWS).unwrap(), "- id: onepen\n");
        assert!(take("- id: onepen\n", ROWS, "").is_err());
    }
}
