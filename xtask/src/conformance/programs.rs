//! The sample programs, which ART runs and whose mutants it verifies.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::iter::{IntoParallelRefIterator, ParallelIterator};

use super::harness::Harness;
use super::jvm::SMALI;
use crate::process::CommandExt;
use crate::workspace;

/// The Gson classes that `fixtures/program/Json.smali` depends on.
const GSON: [&str; 5] = [
    "stream",
    "FormattingStyle.smali",
    "Strictness.smali",
    "internal/JsonReaderInternalAccess.smali",
    "internal/TroubleshootingGuide.smali",
];

/// Each build of `fixtures/java-program`: its name, the compiler and the compiler's flags.
const BUILDS: [(&str, &str, &[&str]); 3] = [
    ("d8-debug", "D8", &["--debug", "--min-api", "21"]),
    ("d8-release", "D8", &["--release", "--min-api", "28"]),
    ("r8", "R8", &["--release", "--min-api", "24", "--pg-conf", "keep.pro"]),
];

/// The name of the program in `fixtures/program`.
pub const SMALI_PROGRAM: &str = "smali";

/// A DEX file whose main class is `sample.Main`.
pub struct Program {
    pub name: &'static str,
    pub dex: PathBuf,
}

pub struct Programs {
    pub programs: Vec<Program>,
    /// The DEX file of `probe.Trace`, which the probes call.
    pub trace_dex: PathBuf,
    /// The class files of the Java program.
    pub classes: PathBuf,
}

impl Programs {
    /// Assembles the smali program with smali, and compiles the Java program with D8 and R8.
    pub fn build(harness: &Harness, directory: &Path) -> Result<Self> {
        let (art, fixtures) = (harness.load_art()?, workspace::resolve_path("xtask/fixtures"));
        let (java_program, classes) = (fixtures.join("java-program"), directory.join("classes"));
        command!("javac", "--release", "11", "-g", "-d", classes, fixtures.join("probes/Trace.java"))
            .args(workspace::list_files(&java_program.join("sample"))?)
            .run()?;
        let compile = |name: &str, compiler: &str, flags: &[&str], package: &str| -> Result<PathBuf> {
            let output = directory.join(name);
            fs::create_dir(&output)?;
            let mut command = art.create_compiler_command(compiler);
            command.args(flags).arg("--lib").arg(art.library_path()).arg("--output").arg(&output);
            command.args(workspace::list_files(&classes.join(package))?).current_dir(&java_program).run()?;
            Ok(output.join("classes.dex"))
        };
        let build_program =
            |&(name, compiler, flags)| Ok(Program { name, dex: compile(name, compiler, flags, "sample")? });
        let mut programs: Vec<_> = BUILDS.par_iter().map(build_program).collect::<Result<_>>()?;
        let trace_dex = compile("trace", "D8", &[], "probe")?;

        let gson_dex = harness.largest_dex();
        harness.load_reference_smali(gson_dex)?;
        let gson = GSON.map(|name| gson_dex.reference_directory.join("com/google/gson").join(name));
        let dex = directory.join("smali.dex");
        harness
            .jvm
            .run_tool(command!(SMALI, "a", "-j", "1", "-o", dex, fixtures.join("program")).args(gson))?;
        programs.push(Program { name: SMALI_PROGRAM, dex });
        Ok(Self { programs, trace_dex, classes })
    }
}
