//! Classpath options.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use dexsmith::{Classpath, Result};

/// The `--classpath` option of the commands that resolve references.
#[derive(Debug, clap::Args)]
pub struct ClasspathArg {
    /// Libraries that the app references, beyond Android's API: DEX files, APKs, JARs such as android.jar, or
    /// directories of them; may be repeated
    #[arg(long, visible_alias = "cp", value_name = "PATHS")]
    classpath: Vec<OsString>,
}

impl ClasspathArg {
    pub fn open(&self) -> Result<Classpath> {
        Classpath::open(split_path_lists(&self.classpath))
    }
}

/// baksmali's options for the classpath that `--register-info` resolves classes in.
#[derive(Debug, clap::Args)]
pub struct ClasspathArgs {
    /// Framework DEX files or archives, for -r (optional)
    #[arg(short, long, visible_alias = "bcp", value_name = "PATHS")]
    bootclasspath: Vec<OsString>,
    /// Additional DEX files or archives, for -r
    #[arg(short, long, visible_alias = "cp", value_name = "PATHS")]
    classpath: Vec<OsString>,
    /// Directory to search for classpath entries; without -b, all its files form the boot classpath
    #[arg(short = 'd', long, visible_alias = "cpd", alias = "dir", value_name = "DIR")]
    classpath_dir: Vec<PathBuf>,
}

impl ClasspathArgs {
    pub fn open(&self) -> Result<Classpath> {
        let framework = self.classpath_dir.iter().filter(|_| self.bootclasspath.is_empty()).cloned();
        let explicit_entries = split_path_lists(&self.bootclasspath).chain(split_path_lists(&self.classpath));
        Classpath::open(framework.chain(explicit_entries.map(|entry| self.resolve_entry(entry))))
    }

    /// Resolves `entry` against `classpath_dir`. `entry` may be a device path such as
    /// `/system/framework/core.jar`, of which a directory contains only a suffix.
    fn resolve_entry(&self, entry: PathBuf) -> PathBuf {
        let parts: Vec<_> = entry.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        let candidates_in = |directory: &Path| {
            Vec::from_iter((0..parts.len()).map(|skip| directory.join(PathBuf::from_iter(&parts[skip..]))))
        };
        let found = self
            .classpath_dir
            .iter()
            .flat_map(|directory| candidates_in(directory))
            .find(|path| path.is_file());
        found.filter(|_| !entry.exists()).unwrap_or(entry)
    }
}

/// Yields the non-empty entries of `lists`, each in the syntax of the `PATH` variable.
pub fn split_path_lists(lists: &[OsString]) -> impl Iterator<Item = PathBuf> {
    lists.iter().flat_map(std::env::split_paths).filter(|path| !path.as_os_str().is_empty())
}
