//! Finds source files of one crate that import each other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use crate::project::{self, root};

/// The names from the crate's root down.
type Module = Vec<String>;

/// Words, `::` and single signs, without comments, strings and the unit tests at the end.
fn tokens(source: &str) -> Vec<&str> {
    let mut rest = source.split("#[cfg(test)]\nmod tests").next().unwrap_or_default();
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        let word = rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(rest.len());
        let length = match first {
            _ if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            _ if rest.starts_with("'\"'") => 3,
            _ if rest.starts_with("::") => 2,
            '"' => {
                let mut is_escaped = true;
                let closes = |it| {
                    let closes = it == '"' && !is_escaped;
                    is_escaped = it == '\\' && !is_escaped;
                    closes
                };
                rest.find(closes).map_or(rest.len(), |end| end + 1)
            }
            _ => word.max(first.len_utf8()),
        };
        if !first.is_whitespace() && !rest.starts_with("//") {
            tokens.push(&rest[..length]);
        }
        rest = &rest[length..];
    }
    tokens
}

/// Every path that has a `::`, with the braces of `use` expanded.
fn paths(source: &str) -> Vec<Module> {
    let (mut paths, mut path, mut braces, mut last) = (Vec::new(), Module::new(), Vec::new(), "");
    for token in tokens(source) {
        match token {
            "::" => {}
            "{" if last == "::" => braces.push(path.clone()),
            _ if last == "::" => path.push(token.into()),
            _ => {
                paths.extend((path.len() > 1 && last != "{").then(|| path.clone()));
                if token == "}" {
                    braces.pop();
                }
                path = if token == "}" {
                    Module::new()
                } else {
                    braces.last().cloned().unwrap_or_default()
                };
                path.extend((token != "," && token != "}").then(|| token.into()));
                if token == "," {
                    last = "{";
                    continue;
                }
            }
        }
        last = token;
    }
    paths
}

/// The modules that can each reach themselves by imports, with those of them that they import.
fn circles(sources: &BTreeMap<Module, String>) -> Vec<String> {
    let imported = |from: &Module, path: Module| {
        let (mut full, mut names) = (from.clone(), path.into_iter().peekable());
        match names.peek()?.as_str() {
            "crate" => full.clear(),
            "self" | "super" => {}
            child => _ = sources.get(&[&from[..], &[child.into()]].concat())?,
        }
        for name in names {
            match name.as_str() {
                "crate" | "self" => {}
                "super" => drop(full.pop()),
                _ => full.push(name),
            }
        }
        let file = (0..=full.len()).rev().find_map(|length| sources.get_key_value(&full[..length]));
        file.map(|(module, _)| module).filter(|module| *module != from)
    };
    let mut imports: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (module, source) in sources {
        let source = source.split("#[cfg(test)]").next().unwrap();
        imports.insert(
            module,
            paths(source).into_iter().filter_map(|path| imported(module, path)).collect(),
        );
    }
    let reaches = |from: &Module, to: &Module| {
        let (mut seen, mut waiting) = (BTreeSet::new(), vec![from]);
        while let Some(module) = waiting.pop() {
            waiting.extend(imports[module].iter().filter(|next| seen.insert(**next)));
        }
        seen.contains(to)
    };
    let edges = imports.iter().flat_map(|(from, all)| all.iter().map(move |to| (*from, *to)));
    let back = edges.filter(|(from, to)| reaches(to, from));
    back.map(|(from, to)| format!("{} -> {}", from.join("::"), to.join("::"))).collect()
}

fn sources_of(folder: &str) -> BTreeMap<Module, String> {
    let names = project::files(&[&format!("{folder}/*.rs")]).unwrap();
    let source = |name: &String| {
        let inside = name[folder.len() + 1..].trim_end_matches(".rs").split('/');
        let module = inside.filter(|name| !["lib", "main", "mod"].contains(name));
        (module.map(String::from).collect(), fs::read_to_string(root().join(name)).unwrap())
    };
    names.iter().map(source).collect()
}

#[test]
fn no_files_of_the_coordinator_or_the_command_line_import_each_other_in_a_circle() {
    for folder in ["crates/coordinator/src", "crates/onepen/src"] {
        let sources = sources_of(folder);
        assert!(sources.len() > 20, "{folder} has moved");
        assert!(circles(&sources).is_empty(), "in {folder}:\n{}", circles(&sources).join("\n"));
    }
}

#[test]
fn a_circle_is_found_through_braces_and_parents_but_not_through_text() {
    let found = |b| {
        let sources = [("a", "use crate::{c::D, a::b::{self, E}};"), ("a/b", b), ("c", "")];
        let module = |name: &str| name.split('/').map(String::from).collect();
        circles(&sources.map(|(name, source)| (module(name), source.into())).into())
    };
    assert_eq!(found("fn f() { super::g(); }"), ["a -> a::b", "a::b -> a"]);
    assert_eq!(found("use crate::{c, a::G};"), ["a -> a::b", "a::b -> a"]);
    assert_eq!(found("// super::g\nconst T: &str = \"\\\" super::g\"; use crate::c;"), [""; 0]);
}
