//! Downloads packages of any Debian suite with apt, without installing them or changing apt's system state.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::corpus::compute_sha256;
use crate::process::{CommandExt, require_tools};
use crate::workspace;

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// A source or binary package.
#[derive(Clone, Copy)]
pub struct Package<'a> {
    pub suite: &'a str,
    pub is_source: bool,
    pub name: &'a str,
    /// `None` selects the suite's current version, which apt checks against the signed index.
    pub pin: Option<Pin<'a>>,
}

/// An exact version of a package.
#[derive(Clone, Copy)]
pub struct Pin<'a> {
    pub version: &'a str,
    /// The hash of the `.deb`, or of the `.dsc`, which contains the hashes of a source package's other files.
    pub sha256: &'a str,
}

/// A temporary apt configuration with its own package indices.
pub struct Apt {
    directory: TempDir,
}

impl Apt {
    /// Downloads the indices that list `packages`, from the system's mirror or from `DEXSMITH_DEBIAN_MIRROR`.
    pub fn new(packages: &[Package<'_>]) -> Result<Self> {
        require_tools(&[
            ("apt-get", "apt"),
            ("dpkg-source", "dpkg-dev"),
            (KEYRING, "debian-archive-keyring"),
        ])?;
        let (directory, mirror) = (TempDir::new()?, find_mirror()?);
        let format_source = |package: &Package<'_>| {
            let kind = if package.is_source { "deb-src" } else { "deb" };
            format!("{kind} [arch=amd64 signed-by={KEYRING}] {mirror} {} main\n", package.suite)
        };
        let sources: std::collections::BTreeSet<_> = packages.iter().map(format_source).collect();
        workspace::write_file(directory.path(), "sources.list", String::from_iter(sources))?;
        workspace::write_file(directory.path(), "status", "")?;
        for subdirectory in ["lists/partial", "cache/archives/partial", "sources.list.d"] {
            fs::create_dir_all(directory.path().join(subdirectory))?;
        }
        let apt = Self { directory };
        apt.create_command().args(["update", "--error-on=any"]).run()?;
        Ok(apt)
    }

    /// Downloads `package` and unpacks it into `output_directory`. For a source package, that directory must not
    /// exist, and Debian's patches are applied.
    pub fn unpack(&self, package: Package<'_>, output_directory: &Path) -> Result<()> {
        let downloads = TempDir::new_in(&self.directory)?;
        let file = self.download(package, downloads.path())?;
        if package.is_source {
            return command!("dpkg-source", "--no-copy", "--extract", file, output_directory).run();
        }
        command!("dpkg-deb", "--extract", file, output_directory).run()
    }

    /// Downloads the files of `package` into the empty `directory`, and returns the `.deb` or the `.dsc`.
    fn download(&self, package: Package<'_>, directory: &Path) -> Result<PathBuf> {
        let Package { suite, is_source, name, pin } = package;
        let request = pin.map_or_else(|| format!("{name}/{suite}"), |pin| format!("{name}={}", pin.version));
        let action: &[_] =
            if is_source { &["source", "--download-only", "--only-source"] } else { &["download"] };
        self.create_command().args(action).arg(&request).current_dir(directory).run().with_context(|| {
            format!(
                "cannot download {request} from {suite}. If a Debian update has replaced that version, update the \
                 pin, or set DEXSMITH_DEBIAN_MIRROR to a snapshot of the archive that still has it"
            )
        })?;
        let extension = if is_source { "dsc" } else { "deb" };
        let files = workspace::list_files(directory)?;
        let file = files.into_iter().find(|file| file.extension().is_some_and(|actual| actual == extension));
        let file = file.with_context(|| format!("apt wrote no .{extension} file for {request}"))?;
        if let Some(Pin { sha256: expected, .. }) = pin {
            let actual = compute_sha256(&fs::read(&file)?);
            ensure!(actual == expected, "{request} has the SHA-256 {actual}, but {expected} is pinned");
        }
        Ok(file)
    }

    fn create_command(&self) -> Command {
        let mut apt = command!("apt-get", "-qq");
        for (option, path) in [
            ("Dir::Etc::SourceList", "sources.list"),
            ("Dir::Etc::SourceParts", "sources.list.d"),
            ("Dir::State::Lists", "lists"),
            ("Dir::State::status", "status"),
            ("Dir::Cache", "cache"),
            // Container images disable these caches, and then every command parses the indices again.
            ("Dir::Cache::pkgcache", "cache/packages.bin"),
            ("Dir::Cache::srcpkgcache", "cache/sources.bin"),
        ] {
            apt.arg("-o").arg(format!("{option}={}", self.directory.path().join(path).display()));
        }
        // A snapshot's index has expired.
        for option in ["Acquire::Languages=none", "Acquire::Retries=3", "Acquire::Check-Valid-Until=false"] {
            apt.args(["-o", option]);
        }
        apt
    }
}

/// Returns the URL of the Debian mirror.
pub fn find_mirror() -> Result<String> {
    if let Ok(mirror) = std::env::var("DEXSMITH_DEBIAN_MIRROR") {
        return Ok(mirror);
    }
    let mirrors =
        command!("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").read_stdout()?;
    let mirror = mirrors.lines().next().map(String::from);
    mirror.context("apt has no index of a Debian mirror; run `apt-get update`, or set DEXSMITH_DEBIAN_MIRROR")
}
