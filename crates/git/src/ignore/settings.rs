//! The two settings of git's that decide what it ignores, from all the files that can hold them.

use std::{
    env,
    error::Error,
    path::{Path, PathBuf},
};

use gix_config::{
    File, Source,
    file::{includes, init},
    path::interpolate,
};

use super::watched::WatchedFile;
use crate::repository::common_dir;

pub(super) struct Settings {
    root: PathBuf,
    git_dir: PathBuf,
    /// Every file that was read or looked for. Empty before the first refresh.
    files: Vec<WatchedFile>,
    pub excludes_file: Option<PathBuf>,
    pub ignores_case: bool,
}

impl Settings {
    pub fn new(root: &Path, git_dir: &Path) -> Self {
        let (root, git_dir) = (root.to_owned(), git_dir.to_owned());
        Self { root, git_dir, files: Vec::new(), excludes_file: None, ignores_case: false }
    }

    /// Says whether a value has changed. While git's settings are broken, the last ones hold.
    pub fn refresh(&mut self) -> bool {
        let stale = self.files.iter_mut().map(WatchedFile::refresh).filter(|it| *it).count();
        if stale == 0 && !self.files.is_empty() {
            return false;
        }
        self.files.clear();
        let before = (self.excludes_file.clone(), self.ignores_case);
        if self.load().is_err() {
            tracing::warn!("git's settings cannot be read");
        }
        before != (self.excludes_file.clone(), self.ignores_case)
    }

    fn load(&mut self) -> Result<(), Box<dyn Error>> {
        let home = env::var_os("HOME").map(PathBuf::from).or_else(env::home_dir);
        let paths = interpolate::Context { home_dir: home.as_deref(), ..Default::default() };
        let head = String::from_utf8_lossy(self.watch(&self.git_dir.join("HEAD"))).into_owned();
        let branch = head.trim_end().strip_prefix("ref: ").and_then(|name| name.try_into().ok());
        let git_dir = self.git_dir.clone();
        let conditions =
            includes::conditional::Context { git_dir: Some(&git_dir), branch_name: branch };

        let mut config = File::default();
        for source in [Source::GitInstallation, Source::System, Source::Git, Source::User] {
            if let Some(path) = source.storage_location(&mut |name| env::var_os(name)) {
                self.append(&mut config, path, source)?;
            }
        }
        self.append(&mut config, common_dir(&git_dir).join("config"), Source::Local)?;
        if config.boolean("extensions.worktreeConfig")? == Some(true) {
            self.append(&mut config, git_dir.join("config.worktree"), Source::Worktree)?;
        }
        let includes = includes::Options::follow(paths, conditions);
        let options = init::Options { includes, ..Default::default() };
        config.resolve_includes_with_observer(options, |path| {
            self.watch(path);
        })?;
        config.append(File::from_environment_overrides()?)?;

        self.ignores_case = config.boolean("core.ignoreCase")? == Some(true);
        self.excludes_file = match config.path("core.excludesFile") {
            Some(path) if path.is_empty() => None,
            Some(path) => Some(self.root.join(path.interpolate(paths)?)),
            None => {
                let folder = env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
                let folder = folder.map(PathBuf::from).or_else(|| Some(home?.join(".config")));
                folder.map(|folder| folder.join("git/ignore"))
            }
        };
        Ok(())
    }

    fn append(
        &mut self,
        config: &mut File,
        path: PathBuf,
        source: Source,
    ) -> Result<(), Box<dyn Error>> {
        if !self.watch(&path).is_empty() {
            config.append(File::from_path_no_includes(path, source)?)?;
        }
        Ok(())
    }

    /// This comes before the file is parsed, so that a later change shows.
    fn watch(&mut self, path: &Path) -> &[u8] {
        let mut file = WatchedFile::new(path.to_owned(), true);
        file.refresh();
        self.files.push(file);
        &self.files[self.files.len() - 1].bytes
    }
}
