//! The signing options and the save step of every command that writes an app.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use dexsmith::apk::{KeyFiles, Password, SchemeOptions, Signing};
use dexsmith::{App, Diagnostic, DiagnosticCode, Result, SaveReport, Signature};
use dexsmith_base::escape_control_chars;
use serde::Serialize;

use crate::Console;

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Signing")]
pub struct SigningArgs {
    /// A PKCS#12, JKS, JCEKS or BKS key store [default: your debug key]
    #[arg(long, value_name = "FILE")]
    ks: Option<PathBuf>,
    /// Ignored, for compatibility with apksigner: the type is detected from the content
    #[arg(long, value_name = "TYPE", requires = "ks", hide = true)]
    ks_type: Option<String>,
    /// Key store password: pass:TEXT, env:NAME, file:PATH or stdin [default: prompt]
    #[arg(long, value_name = "SOURCE", allow_hyphen_values = true)]
    ks_pass: Option<Password>,
    /// Alias of the key, if the store has several
    #[arg(long, value_name = "ALIAS")]
    ks_key_alias: Option<String>,
    /// Key password, in the same forms [default: the store's password]
    #[arg(long, value_name = "SOURCE", allow_hyphen_values = true)]
    key_pass: Option<Password>,
    /// A private key in PKCS#8 or traditional PEM, instead of a key store
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// The X.509 certificate of --key
    #[arg(long, value_name = "FILE")]
    cert: Option<PathBuf>,
    /// Remove the old signatures, and leave the APK unsigned
    #[arg(long, conflicts_with_all = ["ks", "key", "keep_signature"])]
    no_sign: bool,
    /// Keep the old signatures, for example for a system image
    #[arg(long, conflicts_with_all = ["ks", "key"])]
    keep_signature: bool,
    #[command(flatten)]
    schemes: SchemeArgs,
}

/// apksigner's flags, whose value is optional.
#[derive(Debug, Default, clap::Args)]
#[group(conflicts_with_all = ["no_sign", "keep_signature"])]
struct SchemeArgs {
    /// Whether to sign with v1 [default: if the app's minSdk needs it]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", hide_possible_values = true)]
    v1_signing_enabled: Option<bool>,
    /// Whether to sign with v2 [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", hide_possible_values = true)]
    v2_signing_enabled: Option<bool>,
    /// Whether to sign with v3 [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", hide_possible_values = true)]
    v3_signing_enabled: Option<bool>,
    /// Whether to write a v4 signature to OUT.idsig [default: false]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", hide_possible_values = true)]
    v4_signing_enabled: Option<bool>,
}

impl SchemeArgs {
    fn to_options(&self) -> SchemeOptions {
        SchemeOptions::default()
            .with_v1(self.v1_signing_enabled)
            .with_v2(self.v2_signing_enabled)
            .with_v3(self.v3_signing_enabled)
            .with_v4(self.v4_signing_enabled)
    }
}

/// The output path and the result of saving, for a command's report.
#[derive(Debug, Serialize)]
pub struct SavedOutput {
    output: String,
    #[serde(flatten)]
    save_report: SaveReport,
}

impl SigningArgs {
    /// Returns true if a key, a scheme or `--no-sign` was given.
    pub fn is_explicit(&self) -> bool {
        self.ks.is_some()
            || self.key.is_some()
            || self.no_sign
            || self.schemes.to_options() != SchemeOptions::default()
    }

    /// Saves `app` to `path`, and prompts for a password if one is required.
    pub fn save(self, app: &App, path: &Path, console: &Console) -> Result<SavedOutput> {
        let passwords = [&self.ks_pass, &self.key_pass].into_iter().flatten().filter_map(Password::file);
        dexsmith_fs::check_output_is_not_input(path, &Vec::from_iter(passwords.chain(self.cert.as_deref())))?;
        let files = KeyFiles {
            store: self.ks,
            store_password: self.ks_pass,
            alias: self.ks_key_alias,
            key_password: self.key_pass,
            key: self.key,
            certificate: self.cert,
        };
        if !app.is_signable() && (files.store.is_some() || files.key.is_some()) {
            console.warn(&Diagnostic::warning(
                DiagnosticCode::OutputAdjusted,
                "the output has no manifest, so it is not signed",
            ));
        }
        let should_sign = app.is_signable() && !self.no_sign && !self.keep_signature;
        let key = should_sign
            .then(|| files.load(&mut |prompt| console.progress.suspend(|| prompt_password(prompt))))
            .transpose()?
            .map(|key| key.with_schemes(self.schemes.to_options()));
        let unsigned = if self.keep_signature { Signing::Keep } else { Signing::Remove };
        let save_report = app.save_with(path, key.as_ref().map_or(unsigned, Signing::Key))?;
        if save_report.signature.as_ref().is_some_and(|signature| signature.signer_changed) {
            // Uninstalling deletes the app's data, so the user must first know whether the output installs at all.
            app.take_warnings().iter().for_each(|warning| console.warn(warning));
            let advice = match save_report.has_install_warnings {
                true => "keep the installed app and its data until the problem above is resolved",
                false => "uninstall the app first",
            };
            let message = format!(
                "the signer differs from the input's, so Android will reject this APK as an update; {advice}"
            );
            console.warn(&Diagnostic::warning(DiagnosticCode::SignerChanged, message));
        }
        Ok(SavedOutput::new(path, save_report, console))
    }
}

/// Prompts for a password. Like apksigner, reads a line from standard input if that is not a terminal.
fn prompt_password(prompt: &str) -> io::Result<String> {
    if io::stdin().is_terminal() {
        return rpassword::prompt_password(format!("{}: ", escape_control_chars(prompt)));
    }
    io::stdin().lines().next().unwrap_or_else(|| Err(io::Error::other("standard input contains no password")))
}

impl SavedOutput {
    pub fn new(path: &Path, save_report: SaveReport, console: &Console) -> Self {
        console.record_output_path(path);
        Self { output: path.to_string_lossy().into_owned(), save_report }
    }

    pub fn write_text(&self, out: &mut dyn io::Write) -> io::Result<()> {
        for profile in &self.save_report.removed_profiles {
            writeln!(out, "removed {profile}, a baseline profile of the old code")?;
        }
        if let Some(Signature { schemes, key, .. }) = &self.save_report.signature {
            writeln!(out, "signed ({}) with {}", schemes.join(", "), escape_control_chars(key))?;
        }
        writeln!(out, "wrote {}", escape_control_chars(&self.output))
    }
}
