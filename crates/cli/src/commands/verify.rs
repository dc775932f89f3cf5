use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use dexsmith::{Classpath, Diagnostic, Result, Rule, VerifyOptions, VerifyReport};
use dexsmith_base::{Thousands, escape_control_chars, pluralize};

use crate::console::write_json_line;
use crate::signature_check::SignatureArgs;
use crate::{Console, ExitStatus};

/// Report what Android would reject in an app's code, manifest and packaging, and why
///
/// A finding is an error if Android would reject the code, and a warning otherwise. Each INPUT is verified as
/// a separate program.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Apps or DEX files
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Verify only the file structure, not the instructions
    #[arg(long)]
    structure: bool,
    /// Additional DEX files, archives or directories of them, such as a device's framework; may be repeated
    #[arg(short, long, visible_alias = "cp", value_name = "PATHS")]
    classpath: Vec<OsString>,
    #[command(flatten)]
    signatures: SignatureArgs,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        let classpath = Classpath::open(crate::classpath::split_path_lists(&self.classpath))?;
        let options = VerifyOptions::default().with_structure_only(self.structure).with_classpath(classpath);
        // An error in one input does not stop the verification of the others.
        let (mut status, mut failure) = (ExitStatus::Success, None);
        for input in &self.inputs {
            match self.verify_input(input, &options, console) {
                Ok(ExitStatus::Success) => {}
                Ok(ExitStatus::Negative) => status = ExitStatus::Negative,
                Err(error) => failure.replace(error).iter().for_each(|earlier| console.print_error(earlier)),
            }
        }
        failure.map_or(Ok(status), Err)
    }

    fn verify_input(&self, input: &Path, options: &VerifyOptions, console: &Console) -> Result<ExitStatus> {
        let (findings, checks, dex_count) = console.with_app(input, |app| {
            if self.signatures.signature {
                return self.signatures.verify(app).map(|(findings, checks)| (findings, checks, None));
            }
            let report = app.verify_with_report(options)?;
            let checks = describe_checks(&report, self.structure);
            Ok((report.findings, checks, Some(report.dex_count)))
        })?;
        console.write_stdout_ignoring_broken_pipe(|out| {
            findings.iter().try_for_each(|finding| {
                // Within one app, the method name is enough to locate a finding in code.
                let include_file = self.inputs.len() > 1
                    || (dex_count.is_none_or(|count| count > 1) && finding.location.address.is_none())
                    || finding.rule().is_some_and(Rule::is_about_app);
                if console.is_json {
                    write_json_line(&mut *out, &finding.as_finding())
                } else {
                    write_text(out, finding, include_file)
                }
            })
        })?;
        let errors = findings.iter().filter(|finding| finding.is_error()).count();
        if findings.is_empty() {
            let (input, checks) = (escape_control_chars(input.display()), escape_control_chars(&checks));
            console.print_note(format_args!("{input}: no findings; checked {checks}"));
        } else if !console.is_json && io::stderr().is_terminal() {
            let (errors, warnings) = (Thousands(errors), Thousands(findings.len() - errors));
            _ = writeln!(
                io::stderr(),
                "{}: errors: {errors}, warnings: {warnings}",
                escape_control_chars(input.display())
            );
        }
        Ok(if errors == 0 { ExitStatus::Success } else { ExitStatus::Negative })
    }
}

/// Lists what `report` covers. `is_structure_only` is true if the code was not checked.
fn describe_checks(report: &VerifyReport, is_structure_only: bool) -> String {
    let mut checks =
        vec![format!("the structure of {}", pluralize(report.dex_count, "DEX file", "DEX files"))];
    if !is_structure_only {
        checks.push(format!(
            "the linking and bytecode of {}",
            pluralize(report.class_count, "class", "classes")
        ));
    }
    if report.apk_count > 0 {
        checks.push(format!("the manifest and packaging of {}", pluralize(report.apk_count, "APK", "APKs")));
    }
    if report.referenced_class_count > 0 {
        checks.push(format!("{} named in XML", pluralize(report.referenced_class_count, "class", "classes")));
    }
    checks.join(", ")
}

fn write_text(out: &mut dyn Write, finding: &Diagnostic, include_file: bool) -> io::Result<()> {
    let mut finding = finding.clone();
    finding.location.file.take_if(|_| !include_file);
    writeln!(out, "{finding}")
}
