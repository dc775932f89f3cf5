//! Generates the platform database from pinned packages.

mod api;
mod api_levels;
mod resources;
mod signature_file;
mod sources;
mod writer;

use std::fs;

use anyhow::{Result, ensure};

use self::api::Api;
use self::sources::{ANDROID_10, ANDROID_14};
use crate::art::Art;
use crate::workspace;

/// Generate the platform database from Android's API files
#[derive(clap::Args)]
pub struct Args {
    /// Write nothing, and fail if a committed file differs from the generated one
    #[arg(long)]
    check: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        self.write_output(
            "crates/resources/data/framework.txt",
            resources::generate_resources()?.as_bytes(),
        )?;
        self.write_output("crates/analysis/data/platform.bin", &generate_classes()?)
    }

    fn write_output(&self, relative_path: &str, bytes: &[u8]) -> Result<()> {
        let path = workspace::resolve_path(relative_path);
        match self.check {
            true => ensure!(fs::read(path)? == bytes, "{relative_path} differs from the generated file"),
            false => fs::write(path, bytes)?,
        }
        println!("{relative_path}: {} bytes", bytes.len());
        Ok(())
    }
}

/// Merges the sources of classes. The first source that describes a class or a member determines its flags.
fn generate_classes() -> Result<Vec<u8>> {
    let [api_34, removed, system, unsupported] = ANDROID_14.read_files([
        "core/api/current.txt",
        "core/api/removed.txt",
        "core/api/system-current.txt",
        "boot/hiddenapi/hiddenapi-unsupported.txt",
    ])?;
    // Only this release has `java.*` and the mainline modules.
    let [api_29] = ANDROID_10.read_files(["api/current.txt"])?;
    let (art, mut api) = (Art::build()?, Api::default());
    for text in [api_34, api_29, system, removed] {
        api.add_classes(signature_file::parse(&text)?);
    }
    api.add_undescribed_supertypes();
    api.add_api_levels(&api_levels::parse(&sources::read_api_level_file(&art)?)?);
    sources::read_class_files(&art)?.iter().try_for_each(|class_file| api.add_overrides(class_file))?;
    api.remove_hidden_constants();
    api.add_hidden_members(&unsupported)?;
    writer::write_database(&api)
}
