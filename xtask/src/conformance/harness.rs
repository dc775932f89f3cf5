//! The environment of every check: the binary under test, the inputs and the reference tools.

use std::fmt::{self, Display};
use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf, absolute};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Deserializer, Value};
use tempfile::TempDir;

use super::MutationOptions;
use super::jvm::{BAKSMALI, JARS, Jvm};
use super::programs::Programs;
use super::stubs::build_platform_stubs;
use super::tree::SmaliTree;
use crate::art::Art;
use crate::corpus::{Corpus, compute_sha256};
use crate::process::{CommandExt, require_tools};
use crate::{workspace, zip};

/// The framework resources, which aapt needs to compile a manifest.
pub const FRAMEWORK: &str = "/usr/share/android-framework-res/framework-res.apk";

/// The programs and files that the checks use, each with its Debian package.
const PROGRAMS: [(&str, &str); 10] = [
    (FRAMEWORK, "android-framework-res"),
    ("java", "default-jdk-headless"),
    ("javac", "default-jdk-headless"),
    ("keytool", "default-jdk-headless"),
    ("aapt", "aapt"),
    ("dexdump", "dexdump"),
    ("jar", "default-jdk-headless"),
    ("openssl", "openssl"),
    ("unzip", "unzip"),
    ("zipalign", "zipalign"),
];

pub struct Harness {
    pub dexsmith: PathBuf,
    pub corpus: Corpus,
    pub jvm: Jvm,
    /// The corpus, followed by the files under the extra paths.
    pub apps: Vec<Input>,
    /// The distinct DEX files of all `apps`.
    pub dex_files: Vec<Dex>,
    pub(super) mutation: MutationOptions,
    art: OnceLock<Result<Art>>,
    programs: OnceLock<Result<Programs>>,
    platform_stubs: OnceLock<Result<PathBuf>>,
    scratch: TempDir,
}

/// An input file, with a short name for the report.
#[derive(Clone)]
pub struct Input {
    pub name: String,
    pub path: PathBuf,
}

/// One DEX of an app.
pub struct Dex {
    input: Input,
    pub version: u32,
    pub size: usize,
    /// The apps that contain a DEX with identical bytes.
    apps: Vec<PathBuf>,
    /// The directory that `Harness::load_reference_smali` writes baksmali's output to.
    pub reference_directory: PathBuf,
    reference: OnceLock<Result<SmaliTree>>,
}

impl Harness {
    pub(super) fn new(extra_paths: &[PathBuf], mutation: MutationOptions) -> Result<Self> {
        require_tools(&[&PROGRAMS[..], &JARS].concat())?;
        let corpus = Corpus::fetch()?;
        let mut apps: Vec<_> = corpus.files.iter().map(|file| Input::new(file)).collect();
        for path in extra_paths {
            let mut inputs: Vec<_> =
                workspace::list_files(&absolute(path)?)?.iter().map(|file| Input::new(file)).collect();
            inputs.retain(|file| {
                [".dex", ".apk", ".jar"].iter().any(|extension| file.name.ends_with(extension))
            });
            ensure!(!inputs.is_empty(), "{} contains no .dex, .apk or .jar", path.display());
            apps.extend(inputs);
        }
        let scratch = workspace::create_temp_dir()?;
        Ok(Self {
            dexsmith: workspace::locate_dexsmith()?,
            dex_files: collect_distinct_dex_files(&apps, scratch.path())?,
            jvm: Jvm::new(&scratch.path().join("jvm"))?,
            corpus,
            apps,
            mutation,
            art: OnceLock::new(),
            programs: OnceLock::new(),
            platform_stubs: OnceLock::new(),
            scratch,
        })
    }

    /// Returns ART, which is built if necessary. A check must call this before its cases do, since the build uses the
    /// thread pool that they would block.
    pub fn load_art(&self) -> Result<&Art> {
        self.art.get_or_init(Art::build).as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    /// Returns the sample programs, which are built as `load_art` describes.
    pub fn load_programs(&self) -> Result<&Programs> {
        let programs =
            self.programs.get_or_init(|| Programs::build(self, &self.scratch.path().join("programs")));
        programs.as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    /// Returns the DEX file of the platform classes that ART's boot classpath lacks.
    pub fn load_platform_stubs(&self) -> Result<&PathBuf> {
        let stubs = self
            .platform_stubs
            .get_or_init(|| build_platform_stubs(self, &self.scratch.path().join("stubs")));
        stubs.as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    /// Creates a temporary directory, which is deleted on drop.
    pub fn create_temp_dir(&self) -> Result<TempDir> {
        Ok(TempDir::new_in(&self.scratch)?)
    }

    /// Returns a `Command` for the binary under test. Its `HOME` is temporary, so the user's debug key is
    /// neither used nor created.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.dexsmith);
        command.env("HOME", self.scratch.path()).env("XDG_CONFIG_HOME", self.scratch.path());
        command
    }

    /// The DEX files that baksmali 2.5 can read.
    pub fn readable_dex_files(&self) -> impl Iterator<Item = &Dex> {
        self.dex_files.iter().filter(|dex| dex.version < 40)
    }

    /// The `classes.dex` of the largest app, which is the first row of the corpus.
    pub fn largest_dex(&self) -> &Dex {
        &self.dex_files[0]
    }

    /// The apps of the corpus, without the extra paths.
    pub fn corpus_apps(&self) -> &[Input] {
        &self.apps[..self.corpus.files.len()]
    }

    /// The apps of the corpus that are APKs.
    pub fn apks(&self) -> impl Iterator<Item = &Input> {
        self.corpus_apps().iter().filter(|app| app.name.ends_with(".apk"))
    }

    /// Returns baksmali's output for `dex` with default options. The result is cached.
    pub fn load_reference_smali<'a>(&self, dex: &'a Dex) -> Result<&'a SmaliTree> {
        let tree =
            dex.reference.get_or_init(|| self.run_baksmali_into(&dex.path, &[], &dex.reference_directory));
        tree.as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    /// Returns baksmali's output with default options for all classes of the corpus app `app`.
    pub fn load_app_reference_smali(&self, app: &Path) -> Result<SmaliTree> {
        let mut classes = SmaliTree::default();
        for dex in self.dex_files.iter().filter(|dex| dex.apps.iter().any(|owner| owner == app)) {
            classes.0.extend(self.load_reference_smali(dex)?.0.clone());
        }
        Ok(classes)
    }

    /// Runs baksmali with `flags` on every DEX of `input`, a DEX or an archive.
    pub fn run_baksmali(&self, input: &Path, flags: &[&str]) -> Result<SmaliTree> {
        let directory = self.create_temp_dir()?;
        let mut classes = SmaliTree::default();
        // Iterate in reverse, because Android loads the first of two classes with the same name.
        for (index, dex) in zip::extract_dex_files(input, directory.path())?.iter().enumerate().rev() {
            classes.0.append(
                &mut self.run_baksmali_into(dex, flags, &directory.path().join(index.to_string()))?.0,
            );
        }
        Ok(classes)
    }

    fn run_baksmali_into(&self, dex: &Path, flags: &[&str], output: &Path) -> Result<SmaliTree> {
        let mut baksmali = command!(BAKSMALI, "d", dex, "-o", output);
        self.jvm.run_tool(baksmali.args(flags))?;
        let classes = SmaliTree::read(output)?;
        if !classes.0.values().any(|text| text.contains("#unknown opcode")) {
            return Ok(classes);
        }
        // baksmali decodes an opcode that is newer than the file's version only with an explicit API level.
        self.jvm.run_tool(baksmali.args(["--api", "28"]))?;
        SmaliTree::read(output)
    }

    /// Fails unless ART's DEX file verifier accepts every DEX of `input`.
    pub fn run_dexdump(&self, input: &Path) -> Result<()> {
        let directory = self.create_temp_dir()?;
        zip::extract_dex_files(input, directory.path())?
            .iter()
            .try_for_each(|dex| command!("dexdump", "-c", dex).run())
    }

    /// Fails unless both `dexdump -c` and `dexsmith verify` accept `output`.
    pub fn expect_valid(&self, output: &Path) -> Result<()> {
        self.run_dexdump(output)?;
        self.expect_verified(output)
    }

    /// Fails if `dexsmith verify` reports errors in `input`, and quotes the first five. It ignores those that ProGuard
    /// caused in one app of the corpus, since every edit of that app keeps them.
    pub fn expect_verified(&self, input: &Path) -> Result<()> {
        let report = dexsmith!(self, "verify", "--json", input).read_stdout_with_status(&[0, 1])?;
        let findings: Vec<Value> = Deserializer::from_slice(&report).into_iter().collect::<Result<_, _>>()?;
        let is_proguard_error = |finding: &Value| {
            let item = finding["item"].as_str().unwrap_or_default();
            finding["rule"] == "field-owner" && item.starts_with("Lorg/t0t0/") && item.contains("-><init>(")
        };
        let errors =
            findings.iter().filter(|finding| finding["severity"] != "warning" && !is_proguard_error(finding));
        let errors: Vec<_> = errors.take(5).map(Value::to_string).collect();
        ensure!(errors.is_empty(), "`dexsmith verify` reports errors\n{}", errors.join("\n"));
        Ok(())
    }
}

fn collect_distinct_dex_files(apps: &[Input], scratch: &Path) -> Result<Vec<Dex>> {
    let mut distinct: Vec<Dex> = Vec::new();
    for (index, app) in apps.iter().enumerate() {
        for path in zip::extract_dex_files(&app.path, &scratch.join(format!("app{index}")))? {
            let bytes = fs::read(&path)?;
            let reference_directory = scratch.join(compute_sha256(&bytes));
            if let Some(duplicate) =
                distinct.iter_mut().find(|dex| dex.reference_directory == reference_directory)
            {
                duplicate.apps.push(app.path.clone());
                continue;
            }
            let mut input = Input::new(&path);
            if path != app.path {
                input.name = format!("{app}/{input}");
            }
            let version = bytes.get(4..7).and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
            distinct.push(Dex {
                version: version.ok_or_else(|| anyhow!("{input} is not a DEX"))?,
                input,
                size: bytes.len(),
                apps: vec![app.path.clone()],
                reference_directory,
                reference: OnceLock::new(),
            });
        }
    }
    Ok(distinct)
}

impl Input {
    /// Returns true if ART rejects some of the code: in two test files of its dexdump, and in the constructors that
    /// ProGuard merged in one app.
    pub fn has_invalid_code(&self) -> bool {
        ["all.dex", "invoke-polymorphic.dex", "tc-proguard.dex"].contains(&self.name.as_str())
    }

    pub fn new(path: &Path) -> Self {
        Self {
            name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            path: path.to_owned(),
        }
    }
}

impl Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Deref for Dex {
    type Target = Input;

    fn deref(&self) -> &Input {
        &self.input
    }
}
