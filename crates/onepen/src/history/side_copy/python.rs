//! Leads a Python from outside the tree into a side copy, where the tree is an editable install.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::{
    dependencies::warn,
    environment::{Relocation, variables_of},
};

const PROJECT_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
const ASK_SITES: &str =
    "import json, site; print(json.dumps(site.getsitepackages() + [site.getusersitepackages()]))";

/// The folders of packages of each interpreter that was asked.
pub(super) type Known = BTreeMap<String, Vec<PathBuf>>;

pub(super) fn lead_into(at: &Relocation, command: &mut Command, known: &mut Known) {
    let folder = env::current_dir().unwrap_or_default();
    let below = fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let above = folder.ancestors().take_while(|it| it.starts_with(&at.copy)).map(Path::to_owned);
    if !above
        .chain(below.filter(|it| it.is_dir()))
        .any(|it| PROJECT_FILES.iter().any(|name| it.join(name).is_file()))
    {
        return;
    }
    let variables = variables_of(command);
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let text = Vec::from_iter(words.map(OsStr::to_string_lossy)).join(" ");
    let path = variables.get(OsStr::new("PATH")).map(|it| &**it);
    let pythons = interpreter(command.get_program(), path).into_iter().chain(named_in(&text));
    let mut folders = Vec::new();
    for python in pythons.filter(|python| !is_inside(python, &at.copy)) {
        let sites = known
            .entry(python.to_string_lossy().into_owned())
            .or_insert_with(|| sites_of(&python, at));
        folders.extend(sites.iter().flat_map(|site| editable_folders(at, site)));
    }
    folders.dedup();
    if !folders.is_empty() && text.contains("PYTHONPATH=") && !text.contains("$PYTHONPATH") {
        warn(
            "this command sets PYTHONPATH, so Python may import the shared tree and not the copy. End the value with `:$PYTHONPATH`.",
        );
    }
    if !folders.is_empty() {
        // Python searches these before it asks an editable install.
        folders
            .extend(variables.get(OsStr::new("PYTHONPATH")).into_iter().flat_map(env::split_paths));
        match env::join_paths(folders) {
            Ok(folders) => drop(command.env("PYTHONPATH", folders)),
            Err(error) => {
                warn(&format!("Python will import the shared tree, and not the copy: {error}."))
            }
        }
    }
}

fn sites_of(python: &Path, at: &Relocation) -> Vec<PathBuf> {
    let mut ask = Command::new(python);
    let answer =
        ask.args(["-E", "-c", ASK_SITES]).current_dir(&at.copy).stdin(Stdio::null()).output();
    answer.ok().and_then(|answer| serde_json::from_slice(&answer.stdout).ok()).unwrap_or_default()
}

/// The program itself is a link to the system's, so its folder counts.
fn is_inside(python: &Path, copy: &Path) -> bool {
    python
        .parent()
        .and_then(|bin| dunce::canonicalize(bin).ok())
        .is_some_and(|it| it.starts_with(copy))
}

/// The Pythons of the environments in which a command names a file, such as `activate`.
fn named_in(text: &str) -> Vec<PathBuf> {
    let words = text.split(|it: char| it.is_whitespace() || ";&|()'\"=".contains(it));
    let bins = words.filter_map(|word| Path::new(word).parent());
    let bins = bins.filter(|bin| bin.with_file_name("pyvenv.cfg").is_file());
    let here = env::current_dir().unwrap_or_default();
    bins.filter_map(|bin| which::which_in("python", Some(here.join(bin)), &here).ok()).collect()
}

/// The Python beside the program, or else the first on the path.
fn interpreter(program: &OsStr, path: Option<&OsStr>) -> Option<PathBuf> {
    let program = which::which_in(program, path, env::current_dir().ok()?).ok()?;
    if program.file_name()?.to_string_lossy().starts_with("python") {
        return Some(program);
    }
    let find = |path: Option<&OsStr>| {
        ["python3", "python"].iter().find_map(|name| which::which_in(name, path, ".").ok())
    };
    let bin = program.parent()?;
    let is_in_environment =
        bin.with_file_name("pyvenv.cfg").is_file() || bin.with_file_name("conda-meta").is_dir();
    find(if is_in_environment { Some(bin.as_os_str()) } else { path })
}

/// The copy's counterparts of the folders from which a site imports the tree's packages.
fn editable_folders(at: &Relocation, site: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for entry in fs::read_dir(site).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_list = name.ends_with(".pth");
        if !(is_list || name.ends_with(".py") && name.contains("editable")) {
            continue;
        }
        let Some(text) = fs::read_to_string(entry.path()).ok().and_then(|text| at.text(&text))
        else {
            continue;
        };
        let found =
            if is_list { text.lines().map(PathBuf::from).collect() } else { mapped_folders(&text) };
        let found: Vec<_> =
            found.into_iter().filter(|folder| folder.starts_with(&at.copy)).collect();
        if found.is_empty() {
            warn(&format!(
                "Python may import the shared tree and not the copy, through {}.",
                entry.path().display()
            ));
        }
        folders.extend(found);
    }
    folders
}

/// From a finder that has such pairs as `'pkg': '/project/pkg'`. Only a package whose folder has its
/// own name can be found from the folder above.
fn mapped_folders(finder: &str) -> Vec<PathBuf> {
    let mapping =
        finder.lines().filter(|line| line.starts_with("MAPPING") || line.contains(".map_module("));
    let strings: Vec<_> = mapping.flat_map(|line| line.split('\'').skip(1).step_by(2)).collect();
    let pairs = strings.chunks_exact(2).map(|pair| {
        let path = PathBuf::from(pair[1].replace(r"\\", r"\"));
        let path = if path.ends_with("__init__.py") { path.parent()? } else { &path };
        (path.file_stem()? == pair[0]).then_some(path.parent()?.to_owned())
    });
    pairs.collect::<Option<_>>().unwrap_or_default()
}
