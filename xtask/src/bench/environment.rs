//! The programs and input files of the jobs, on the RAM disk.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf, absolute};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::corpus::Corpus;
use crate::process::CommandExt;
use crate::{mapping, workspace, zip};

/// The variables that expand to files in the checkout.
const FILES: [(&str, &str); 7] = [
    ("$peers.py", "xtask/peers/peers.py"),
    ("$python_bench.py", "xtask/python_bench.py"),
    ("$front.smali", "xtask/fixtures/front.smali"),
    ("$probe.smali", "xtask/fixtures/probes/methods.smali"),
    ("$largest-dex.smali", "xtask/fixtures/bench/largest-dex.smali"),
    ("$by-name.smali", "xtask/fixtures/bench/by-name.smali"),
    ("$by-fingerprint.smali", "xtask/fixtures/bench/by-fingerprint.smali"),
];

/// The variables that expand to long or empty literals.
const LITERALS: [(&str, &str); 3] =
    [("$class", "Lcom/google/gson/Gson;"), ("$callee", "Ljava/lang/Object;-><init>()V"), ("$empty", "")];

/// The values of the variables in a job's command line, with one app as `$app`.
pub struct BenchEnvironment {
    directory: TempDir,
    values: HashMap<&'static str, OsString>,
}

impl BenchEnvironment {
    fn new(dexsmith: &Path, app: &Path) -> Result<Self> {
        let files = FILES.into_iter().map(|(name, path)| (name, workspace::resolve_path(path).into()));
        let values = files.chain(LITERALS.map(|(name, text)| (name, text.into()))).collect();
        let mut environment = Self { directory: workspace::create_temp_dir()?, values };
        environment.set("dexsmith", dexsmith);
        environment.copy("$app", app)?;
        environment.set("$out", Path::new("out").with_extension(app.extension().unwrap_or_default()));
        environment.write_mapping(mapping::obfuscate)?;
        Ok(environment)
    }

    /// Prepares the inputs of the comparison rows.
    pub fn for_rows(dexsmith: &Path, corpus: &Corpus) -> Result<Self> {
        let mut environment = Self::new(dexsmith, corpus.app_path(crate::corpus::LARGEST_APP))?;
        environment.copy("$older", corpus.app_path("uia2-10.6.4"))?;
        environment.copy("$tiny", corpus.app_path("tiny"))?;
        let dex_files = zip::extract_dex_files(&environment.path("$app"), environment.directory.path())?;
        environment.set("$dex", &dex_files[0]);
        environment
            .write("$code", dex_files.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?.concat())?;
        environment.write(
            "$dex.gz",
            environment.create_command(&[], "libdeflate-gzip -c $dex")?.read_stdout_with_status(&[0])?,
        )?;
        environment.write(
            "$code.gz",
            environment.create_command(&[], "libdeflate-gzip -c $code")?.read_stdout_with_status(&[0])?,
        )?;
        let ids = (0x7f01_0000..0x7f01_1000)
            .map(|id| format!("<public type=\"id\" name=\"n{id}\" id=\"{id:#x}\"/>\n"));
        environment
            .write("$public.xml", format!("<resources>\n{}</resources>\n", ids.collect::<String>()))?;
        let list = |kind| environment.read(&format!("dexsmith list {kind} $dex"));
        let members = list("fields --defined")? + &list("methods --defined")?;
        environment.write("$full-mapping", mapping::build_member_mapping(&list("classes")?, &members))?;
        environment.generate_files(&["$tree"], "dexsmith d $dex -o $tree")?;
        environment.generate_files(
            &["$pem", "$certificate"],
            "openssl req -x509 -noenc -newkey rsa:2048 -subj /CN=bench -keyout $pem -out $certificate",
        )?;
        environment
            .generate_files(&["$key"], "openssl pkcs8 -topk8 -nocrypt -in $pem -outform DER -out $key")?;
        Ok(environment)
    }

    /// Prepares the inputs for running every command on `app`.
    pub fn for_scaling(dexsmith: &Path, app: &Path) -> Result<Self> {
        let mut environment = Self::new(dexsmith, app)?;
        environment.generate_files(&["$app-tree"], "dexsmith d $app -o $app-tree")?;
        environment.set("$patched", environment.directory.path().join(environment.path("$out")));
        environment.generate_files(&[], "dexsmith patch $app $front.smali -o $patched")?;
        let constructors = environment.read("dexsmith find $app --calls $callee -l")?;
        environment.set("$method", constructors.lines().next().context("the app has no constructor")?);
        Ok(environment)
    }

    /// Writes an APK with the classes of `app` and nine copies of them, each copy in its own package.
    pub fn write_scaled_apk(dexsmith: &Path, app: &Path, output: &Path) -> Result<()> {
        let mut environment = Self::new(dexsmith, app)?;
        let mut count = zip::extract_dex_files(app, &environment.directory.path().join("original"))?.len();
        fs::write(output, fs::read(app)?)?;
        for copy in 1..10 {
            environment.write_mapping(|class| format!("copy{copy}.{class}"))?;
            environment.generate_files(
                &["$copy.apk"],
                "dexsmith rename $app --mapping $mapping --reverse --no-sign -o $copy.apk",
            )?;
            let (unpacked, renumbered) = (workspace::create_temp_dir()?, workspace::create_temp_dir()?);
            let mut add = command!("aapt", "add", "-k", output);
            for dex in zip::extract_dex_files(&environment.path("$copy.apk"), unpacked.path())? {
                count += 1;
                add.arg(workspace::write_file(
                    renumbered.path(),
                    &format!("classes{count}.dex"),
                    fs::read(dex)?,
                )?);
            }
            add.run()?;
        }
        Ok(())
    }

    /// Builds the driver program for droidsaw-dex.
    pub fn add_rust_peer(&mut self) -> Result<()> {
        workspace::build_release(
            &workspace::resolve_path("xtask/peers"),
            &workspace::resolve_target_path("peers"),
        )?;
        self.set(
            "droidsaw-rewrite",
            absolute(workspace::resolve_target_path("peers/release/droidsaw-rewrite"))?,
        );
        Ok(())
    }

    /// Decodes ApiDemos with dexsmith and with Apktool 3, and edits a string and a method in both trees.
    pub fn add_apktool_peer(&mut self, corpus: &Corpus) -> Result<()> {
        const EDITS: [(&str, &str, &str); 2] = [
            ("res/values/strings.xml", ">API Demos<", ">Edited<"),
            ("ApiDemos.smali", "\"io.appium.android.apis.Path\"", "\"edited\""),
        ];
        self.set("$apktool", crate::resource_tools::fetch_apktool()?);
        self.copy("$demos", corpus.app_path("apidemos-5.0.0"))?;
        self.generate_files(&["$demos-tree"], "dexsmith decode $demos -o $demos-tree")?;
        self.generate_files(
            &["$apktool-tree", "$frameworks"],
            "java -jar $apktool d $demos -p $frameworks -o $apktool-tree",
        )?;
        for tree in ["$demos-tree", "$apktool-tree"] {
            let files = workspace::list_files(&self.path(tree))?;
            for (suffix, old, new) in EDITS {
                let file = files
                    .iter()
                    .find(|file| file.ends_with(suffix))
                    .with_context(|| format!("{tree} has no {suffix}"))?;
                let text = fs::read_to_string(file)?;
                ensure!(text.contains(old), "{} does not contain {old}", file.display());
                fs::write(file, text.replace(old, new))?;
            }
        }
        Ok(())
    }

    /// Installs the Python peers in a virtual environment.
    pub fn add_python_peers(&mut self) -> Result<()> {
        let venv = absolute(workspace::resolve_target_path("peers/venv"))?;
        command!("python3", "-m", "venv", venv).run()?;
        self.set("python", venv.join("bin/python"));
        command!(
            self.path("python"),
            "-m",
            "pip",
            "install",
            "-r",
            workspace::resolve_path("xtask/peers/requirements.txt")
        )
        .run()
    }

    /// Builds the dexsmith Python package, and installs it in that virtual environment.
    pub fn add_python_package(&self) -> Result<()> {
        eprintln!("building the Python package");
        let package = format!("{}[scan]", absolute(workspace::resolve_path("."))?.display());
        command!(self.path("python"), "-m", "pip", "install", package).run()
    }

    /// Builds the command for `step`, prefixed with the `launcher` arguments. `HOME` is temporary, to isolate
    /// the debug key.
    pub fn create_command(&self, launcher: &[&str], step: &str) -> Result<Command> {
        let words =
            launcher.iter().copied().chain(step.split_whitespace()).map(|word| match self.values.get(word) {
                Some(value) => Ok(value.clone()),
                None => (!word.starts_with('$'))
                    .then(|| word.into())
                    .with_context(|| format!("{word} has no value")),
            });
        let words = words.collect::<Result<Vec<_>>>()?;
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .env("HOME", self.directory.path())
            .env("XDG_CONFIG_HOME", self.directory.path());
        Ok(command)
    }

    fn read(&self, step: &str) -> Result<String> {
        self.create_command(&[], step)?.read_stdout()
    }

    fn path(&self, name: &str) -> PathBuf {
        PathBuf::from(&self.values[name])
    }

    fn set(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.values.insert(name, value.into());
    }

    fn write(&mut self, name: &'static str, content: impl AsRef<[u8]>) -> Result<()> {
        self.set(name, workspace::write_file(self.directory.path(), &name[1..], content)?);
        Ok(())
    }

    fn copy(&mut self, name: &'static str, file: &Path) -> Result<()> {
        let copy = self.directory.path().join(file.file_name().context("the path has no file name")?);
        fs::copy(file, &copy)?;
        self.set(name, copy);
        Ok(())
    }

    /// Defines the variables `names` as file paths, and runs `step`, which creates those files.
    fn generate_files(&mut self, names: &[&'static str], step: &str) -> Result<()> {
        for name in names {
            self.set(name, self.directory.path().join(&name[1..]));
        }
        self.read(step).map(drop)
    }

    fn write_mapping(&mut self, rename: impl Fn(&str) -> String) -> Result<()> {
        self.write(
            "$mapping",
            mapping::build_class_mapping(&self.read("dexsmith list classes $app")?, rename),
        )
    }
}
