use std::path::PathBuf;

use dexsmith::apk::ManifestEdits;
use dexsmith::{App, Error, Patch, Result};
use dexsmith_base::escape_control_chars;

use crate::editing::{EditSummary, VerificationArgs};
use crate::signing::SigningArgs;
use crate::{Console, ExitStatus};

/// Apply patches to an app or a DEX, verify the result, and sign it
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The app or DEX
    input: PathBuf,
    /// Patch files, DEX or JAR files with classes to add, or directories of both; applied in order
    #[arg(value_name = "PATCH")]
    patches: Vec<PathBuf>,
    /// Output path; may be the same as INPUT
    #[arg(short, long, value_name = "OUT", required_unless_present = "dry_run")]
    output: Option<PathBuf>,
    /// Show the change as a smali diff, and write nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    #[command(flatten)]
    checks: VerificationArgs,
    #[command(flatten)]
    package: PackageArgs,
    #[command(flatten)]
    signing: SigningArgs,
}

#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Manifest, resources and files")]
struct PackageArgs {
    /// Make the app debuggable
    #[arg(long)]
    debuggable: bool,
    /// Allow cleartext HTTP to every host
    #[arg(long)]
    cleartext: bool,
    /// Trust user-installed certificate authorities, and remove the network security config's pins and
    /// certificate transparency settings
    #[arg(long)]
    trust_user_certs: bool,
    /// Request a permission, such as INTERNET or com.android.vending.BILLING
    #[arg(long, value_name = "NAME")]
    add_permission: Vec<String>,
    /// Set the name of the app and of its launcher entry
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// Set a resource, as in string/app_name=Test; string-de/NAME sets another configuration, and string-*/NAME all
    #[arg(long, value_name = "TYPE/NAME=VALUE", value_parser = parse_key_and_value)]
    set_resource: Vec<(String, String)>,
    /// Add or replace an entry, such as an asset or a native library; XML text is compiled where Android needs that
    #[arg(long, value_name = "ENTRY=PATH", value_parser = parse_entry_and_path)]
    add_file: Vec<(String, PathBuf)>,
    /// Remove an entry
    #[arg(long, value_name = "ENTRY")]
    remove_file: Vec<String>,
    /// Change the package name, so that the app installs beside the original
    #[arg(long = "package", value_name = "NAME")]
    package_name: Option<String>,
}

fn parse_entry_and_path(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (entry, path) =
        text.split_once('=').ok_or("expected ENTRY=PATH, such as assets/config.json=./config.json")?;
    Ok((entry.to_owned(), path.into()))
}

fn parse_key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected TYPE/NAME=VALUE, such as bool/show_ads=false")?;
    Ok((key.to_owned(), value.to_owned()))
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        if self.patches.is_empty() && self.package == PackageArgs::default() {
            return Err(Error::invalid_operation("no patch or edit was given")
                .with_help("pass a patch, or a flag such as --debuggable"));
        }
        let app_paths = Vec::from_iter([self.input.as_path()].into_iter().chain(self.output.as_deref()));
        let patch = Patch::load_excluding(&self.patches, &app_paths)?
            .with_resource_values(self.package.set_resource.clone());
        let options = self.checks.to_edit_options();
        let Some(output) = self.output.filter(|_| !self.dry_run) else {
            let (other_changes, (edit_report, diff)) = self.checks.with_app(console, &self.input, |app| {
                let mut other_changes = self.package.edit_files(app)?;
                let (mut edit_report, mut diff) = app.apply_and_diff(&patch, &options)?;
                other_changes.append(&mut edit_report.other_changes);
                other_changes.extend(self.package.edit_manifest(app)?);
                other_changes.extend(self.package.change_package(app)?);
                app.set_output_verification(options.verify);
                app.verify_output()?;
                if console.is_json {
                    diff.differences.extend(app.diff_edited_entries());
                }
                Ok((other_changes, (edit_report, diff)))
            })?;
            console.print_diagnostics(&edit_report.warnings);
            super::diff::print_diff(&diff, false, console)?;
            other_changes.iter().for_each(|change| console.print_note(escape_control_chars(change)));
            console.print_note("this was a dry run, so nothing was written");
            return Ok(ExitStatus::Success);
        };
        let added = self.package.add_file.iter().map(|(_, path)| path).filter(|&path| *path != self.input);
        dexsmith_fs::check_output_is_not_input(&output, &Vec::from_iter(added.chain(&self.patches)))?;
        let outcome = self.checks.with_app(console, &self.input, |app| {
            let (mut other_changes, mut edit_report) =
                (self.package.edit_files(app)?, app.apply(&patch, &options)?);
            other_changes.append(&mut edit_report.other_changes);
            other_changes.extend(self.package.edit_manifest(app)?);
            other_changes.extend(self.package.change_package(app)?);
            app.set_output_verification(options.verify);
            Ok(EditSummary { edit_report, other_changes, output: self.signing.save(app, &output, console)? })
        })?;
        outcome.print(console)
    }
}

impl PackageArgs {
    /// Applies `--package`. It comes last, so that all other edits can use the original's names.
    fn change_package(&self, app: &mut App) -> Result<Vec<String>> {
        self.package_name.as_ref().map_or(Ok(Vec::new()), |name| app.change_package(name))
    }

    /// Applies the file changes, which precede the patches.
    fn edit_files(&self, app: &mut App) -> Result<Vec<String>> {
        let mut descriptions = Vec::new();
        for entry in &self.remove_file {
            app.remove_file(entry)?;
            descriptions.push(format!("removed file {entry}"));
        }
        for (entry, path) in &self.add_file {
            let replaced =
                app.add_source_file(entry, &path.to_string_lossy(), dexsmith_fs::read_file(path)?)?;
            descriptions.push(format!("{} file {entry}", if replaced { "replaced" } else { "added" }));
        }
        Ok(descriptions)
    }

    /// Applies the manifest options. They follow the patches, so they also edit a manifest or a config that was just
    /// added.
    fn edit_manifest(&self, app: &mut App) -> Result<Vec<String>> {
        app.edit_manifest(
            &ManifestEdits::default()
                .with_debuggable(self.debuggable)
                .with_cleartext(self.cleartext)
                .with_trust_user_certs(self.trust_user_certs)
                .with_add_permissions(self.add_permission.clone())
                .with_label(self.label.clone()),
        )
    }
}
