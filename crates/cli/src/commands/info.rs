use std::io::{self, Write};
use std::path::PathBuf;

use dexsmith::{Checksum, DexInfo, InputFormat, PackageInfo, Result};
use dexsmith_base::{Thousands, escape_control_chars};

use crate::{Console, ExitStatus};

/// Show an app's package, version and signers, and each DEX's version, checksums and pool sizes
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The app or DEX
    input: PathBuf,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        let info = console.with_app(&self.input, |app| app.info())?;
        console.print_result(&info, |out| {
            if info.kind == InputFormat::AppBundle {
                writeln!(out, "Android App Bundle (.aab)")?;
            }
            info.packages.iter().try_for_each(|package| write_package(out, package))?;
            info.dex.iter().try_for_each(|dex| write_dex(out, dex))
        })?;
        Ok(ExitStatus::Success)
    }
}

fn write_package(out: &mut dyn Write, package: &PackageInfo) -> io::Result<()> {
    let split = package.split.as_ref().map_or(String::new(), |split| format!(", split {split}"));
    writeln!(out, "{}", escape_control_chars(format_args!("{}{split}", package.package)))?;
    let name = escape_control_chars(package.version_name.as_deref().unwrap_or("unnamed"));
    writeln!(out, "  version         {name} (code {})", package.version_code)?;
    writeln!(out, "  SDK             min {}, target {}", package.min_sdk, package.target_sdk)?;
    writeln!(out, "  debuggable      {}", if package.debuggable { "yes" } else { "no" })?;
    if package.signers.is_empty() {
        writeln!(out, "  signer          none")?;
    }
    for signer in &package.signers {
        writeln!(
            out,
            "  signer          {} ({})",
            escape_control_chars(&signer.subject),
            signer.schemes.join(", ")
        )?;
        writeln!(out, "    SHA-256       {}", signer.sha256)?;
        writeln!(out, "    SHA-1         {}", signer.sha1)?;
    }
    Ok(())
}

fn write_dex(out: &mut dyn Write, dex: &DexInfo) -> io::Result<()> {
    let format_checksum = |checksum: &Checksum| match checksum.matches {
        true => format!("{} (matches)", checksum.stored),
        false => format!("{} (wrong: should be {})", checksum.stored, checksum.computed),
    };
    writeln!(out, "{}", escape_control_chars(&dex.name))?;
    let version_note = if dex.version_is_inferred { " (inferred: the magic is malformed)" } else { "" };
    writeln!(out, "  version         {}{version_note}", dex.version)?;
    writeln!(out, "  size            {} bytes", Thousands(dex.size))?;
    writeln!(out, "  Adler-32        {}", format_checksum(&dex.adler32))?;
    writeln!(out, "  SHA-1           {}", format_checksum(&dex.sha1))?;
    writeln!(out, "  classes         {:>7}", Thousands(dex.classes))?;
    for pool in &dex.pools {
        write!(out, "  {:<16}{:>7}", format!("{}s", pool.name), Thousands(pool.count))?;
        match pool.limit {
            limit @ ..=65_536 => writeln!(out, " of {} ({}%)", Thousands(limit), 100 * pool.count / limit)?,
            _ => writeln!(out, " (no limit; indices above 65,535 need const-string/jumbo)")?,
        }
    }
    Ok(())
}
