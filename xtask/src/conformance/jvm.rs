//! Runs the Java reference tools in one long-lived JVM, `java/ToolServer.java`.

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use anyhow::{Context, Result, bail};

use crate::process::{CommandExt, format_excerpt};
use crate::workspace;

// Main classes. Pass one to `command!` as the program, and run it with `Jvm::run_tool`.
pub const BAKSMALI: &str = "org.jf.baksmali.Main";
pub const SMALI: &str = "org.jf.smali.Main";
pub const APKSIGNER: &str = "com.android.apksigner.ApkSignerTool";

/// The JAR files, each with its Debian package.
pub const JARS: [(&str, &str); 2] =
    [("/usr/share/java/baksmali.jar", "libsmali-java"), ("/usr/share/java/apksigner.jar", "apksigner")];

pub struct Jvm {
    directory: PathBuf,
    /// The libraries and the compiled classes of `xtask/java`.
    classpath: String,
    server: Mutex<Option<Child>>,
}

impl Jvm {
    /// Compiles `xtask/java` into `directory`.
    pub fn new(directory: &Path) -> Result<Self> {
        let classpath = format!("{}:{}", JARS.map(|(jar, _)| jar).join(":"), directory.display());
        let sources = workspace::list_files(&workspace::resolve_path("xtask/java"))?;
        command!("javac", "-cp", classpath, "-d", directory).args(sources).run()?;
        Ok(Self { directory: directory.to_owned(), classpath, server: Mutex::default() })
    }

    /// Runs `tool` and returns its standard output. smali and baksmali can fail with status 0, so any output
    /// on standard error is also a failure.
    pub fn run_tool(&self, tool: &Command) -> Result<String> {
        let (stdout, stderr) = (self.directory.join("stdout"), self.directory.join("stderr"));
        let fields = [stdout.as_os_str(), stderr.as_os_str(), tool.get_program()].into_iter();
        let request: Vec<_> = fields.chain(tool.get_args()).map(|field| field.to_string_lossy()).collect();

        let mut slot = self.server.lock().expect("no check panics");
        let mut server = slot.take().map_or_else(|| self.start(), Ok)?;
        writeln!(server.stdin.as_mut().context("the JVM's pipe is missing")?, "{}", request.join("\t"))?;
        let is_alive = server.stdout.as_mut().context("the JVM's pipe is missing")?.read(&mut [0])? == 1;
        if is_alive {
            *slot = Some(server);
        } else {
            server.wait()?;
        }
        let (output, errors) = (fs::read(&stdout)?, fs::read(&stderr)?);
        if !is_alive || !errors.is_empty() {
            bail!(
                "`{}` failed\n{}{}",
                request[2..].join(" "),
                format_excerpt(&errors),
                format_excerpt(&output)
            );
        }
        Ok(String::from_utf8(output)?)
    }

    fn start(&self) -> Result<Child> {
        let mut java = command!("java", "-XX:+UseParallelGC", "-Xms1g", "-cp", self.classpath, "ToolServer");
        // The locale determines how Java encodes file names.
        Ok(java.env("LC_ALL", "C.UTF-8").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?)
    }
}
