//! `cargo xtask art`: builds ART 11 and 14 from Debian's packages, and runs them.
//!
//! Debian ships `libart.so` without a launcher or a class library. The build adds both, with `xtask/art/launcher.cc`
//! and Android 10's libcore.

mod class_library;
mod findings;
mod native;
mod opcodes;
mod packages;
mod shims;

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::path::{Path, PathBuf, absolute};
use std::process::{Command, ExitCode};
use std::time::Instant;
use std::{env, thread};

use anyhow::{Context, Result, ensure};

pub use self::findings::{Finding, FindingKind};
pub use self::opcodes::Opcode;
use crate::corpus::compute_sha256;
use crate::process::{CommandExt, require_tools};
use crate::workspace;

/// The programs and files that the build uses, each with its Debian package.
const PROGRAMS: [(&str, &str); 12] = [
    ("clang-14", "clang-14"),
    ("ecj", "ecj"),
    ("java", "default-jdk-headless"),
    ("jar", "default-jdk-headless"),
    ("baksmali", "libsmali-java"),
    ("smali", "libsmali-java"),
    // Its dependencies are the system libraries that ART 11 needs.
    ("dexdump", "dexdump"),
    ("unzip", "unzip"),
    ("/usr/include/expat.h", "libexpat1-dev"),
    ("/usr/include/sys/capability.h", "libcap-dev"),
    ("/usr/include/unicode/utypes.h", "libicu-dev"),
    ("/usr/include/zlib.h", "zlib1g-dev"),
];

/// Build ART 11 and 14 from Debian's packages, and print the paths of their launchers
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let art = Art::build()?;
        for version in ArtVersion::ALL {
            println!("{}", art.launcher_path(version).display());
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// A release of ART, named by its Android version.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ArtVersion {
    V11 = 11,
    V14 = 14,
}

impl ArtVersion {
    pub const ALL: [Self; 2] = [Self::V11, Self::V14];

    /// The Debian suite that ships this version.
    fn suite(self) -> &'static str {
        match self {
            Self::V11 => "bookworm",
            Self::V14 => "trixie",
        }
    }
}

impl Display for ArtVersion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", *self as u8)
    }
}

/// A directory that contains both runtimes, with a subdirectory for each build step.
pub struct Art {
    directory: PathBuf,
}

/// A build step, which fills the subdirectory `name`.
struct Step {
    name: &'static str,
    /// The text that the output depends on: the step's own source code and data files.
    inputs: &'static [&'static str],
    dependencies: &'static [&'static Step],
    build: fn(&Art, &Path) -> Result<()>,
}

impl Step {
    fn compute_fingerprint(&self) -> String {
        let dependencies: String = self.dependencies.iter().map(|step| step.compute_fingerprint()).collect();
        compute_sha256((dependencies + &self.inputs.concat()).as_bytes())
    }
}

impl Art {
    /// Runs the build steps whose inputs have changed, in `DEXSMITH_ART` or `target/art`.
    pub fn build() -> Result<Self> {
        ensure!(env::consts::ARCH == "x86_64", "ART can be built only on x86-64");
        require_tools(&PROGRAMS)?;
        let directory =
            env::var_os("DEXSMITH_ART").map_or_else(|| workspace::resolve_target_path("art"), PathBuf::from);
        fs::create_dir_all(&directory)?;
        let art = Self { directory: absolute(directory)? };
        let lock = File::create(art.resolve_path("lock"))?;
        lock.lock()?;
        art.run_concurrently([&[&packages::DEBIAN], &[&packages::R8]])?;
        art.run_concurrently([
            &[&class_library::CORE, &shims::SHIMS],
            &[&native::NATIVE, &class_library::FRAMEWORK],
        ])?;
        for version in ArtVersion::ALL {
            let (script, path) =
                (workspace::resolve_path("xtask/art/launcher.sh"), art.launcher_path(version));
            if fs::read(&path).ok() != Some(fs::read(&script)?) {
                fs::copy(script, path)?;
            }
        }
        Ok(art)
    }

    /// Runs `main_class` from `classpath`, and returns its standard output.
    pub fn run_program(&self, version: ArtVersion, classpath: &[&Path], main_class: &str) -> Result<String> {
        command!(self.launcher_path(version), "run", env::join_paths(classpath)?, main_class).read_stdout()
    }

    /// Returns a `Command` for `compiler`, which is `D8` or `R8`.
    pub fn create_compiler_command(&self, compiler: &str) -> Command {
        // The optimizing JIT compiler costs more than it saves in a short run.
        let mut java = command!("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx3g", "-cp");
        java.arg(self.compiler_path()).arg(format!("com.android.tools.r8.{compiler}"));
        java
    }

    /// The class files of the core library, for the compilers' `--lib`.
    pub fn library_path(&self) -> PathBuf {
        self.resolve_path("core/classes.jar")
    }

    /// The JAR of D8 and R8.
    pub fn compiler_path(&self) -> PathBuf {
        self.resolve_path("r8/d8.jar")
    }

    /// The class files of the stubs of API level 23.
    pub fn framework_stubs_path(&self) -> PathBuf {
        self.sysroot_path("sid").join("usr/share/java/com.android.android-23.jar")
    }

    fn launcher_path(&self, version: ArtVersion) -> PathBuf {
        self.resolve_path(&format!("art{version}"))
    }

    fn resolve_path(&self, relative: &str) -> PathBuf {
        self.directory.join(relative)
    }

    /// Runs each of `sequences` on its own thread.
    fn run_concurrently(&self, sequences: [&[&Step]; 2]) -> Result<()> {
        let run_sequence = |steps: &[&Step]| steps.iter().try_for_each(|step| self.run_step(step));
        thread::scope(|scope| {
            let first = scope.spawn(|| run_sequence(sequences[0]));
            let second_result = run_sequence(sequences[1]);
            first.join().expect("no build step panics").and(second_result)
        })
    }

    fn run_step(&self, step: &Step) -> Result<()> {
        let (output, fingerprint) = (self.resolve_path(step.name), step.compute_fingerprint());
        let stamp = output.join("fingerprint");
        if fs::read_to_string(&stamp).is_ok_and(|stored| stored == fingerprint) {
            return Ok(());
        }
        if output.exists() {
            ensure!(stamp.exists(), "{} exists, and is not part of an ART build", output.display());
            fs::remove_dir_all(&output)?;
        }
        fs::create_dir(&output)?;
        fs::write(&stamp, "")?;
        let start = Instant::now();
        (step.build)(self, &output).with_context(|| format!("cannot build ART's step `{}`", step.name))?;
        eprintln!("ART: built {} in {} s", step.name, start.elapsed().as_secs());
        Ok(fs::write(stamp, fingerprint)?)
    }
}

/// Returns `text` with every `old` replaced by `new`. Fails if `text` does not contain `old`.
fn replace_existing(text: &str, old: &str, new: &str) -> Result<String> {
    ensure!(text.contains(old), "the text to patch does not contain `{old}`");
    Ok(text.replace(old, new))
}
