//! Generates stubs of the public classes that Android added after the API level of ART's framework stubs.
//!
//! Without them, ART would treat those classes as missing, and accept code that it rejects on a device. They come
//! from dexsmith's platform database, so they test the verifier's rules, but not that part of the database.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use dexsmith_analysis::hierarchy::MemberKind;
use dexsmith_analysis::platform::{PlatformClass, PlatformMember};
use dexsmith_dex::AccessFlags;

use super::harness::Harness;
use super::jvm::SMALI;
use crate::workspace;

const KEYWORDS: [(AccessFlags, &str); 7] = [
    (AccessFlags::PUBLIC, "public "),
    (AccessFlags::PROTECTED, "protected "),
    (AccessFlags::STATIC, "static "),
    (AccessFlags::FINAL, "final "),
    (AccessFlags::INTERFACE, "interface "),
    (AccessFlags::ABSTRACT, "abstract "),
    (AccessFlags::CONSTRUCTOR, "constructor "),
];

/// Writes the stubs' smali to the new `directory`, and returns their DEX file.
pub fn build_platform_stubs(harness: &Harness, directory: &Path) -> Result<PathBuf> {
    let existing = harness.load_art()?.list_boot_classes()?;
    fs::create_dir(directory)?;
    let missing = PlatformClass::all().filter(|class| !existing.contains(&class.descriptor().to_string()));
    for (index, text) in missing.filter_map(format_class).enumerate() {
        workspace::write_file(directory, &format!("{index}.smali"), text)?;
    }
    let dex = directory.with_extension("dex");
    harness.jvm.run_tool(&command!(SMALI, "a", "--api", "28", "-o", dex, directory))?;
    Ok(dex)
}

/// Returns `None` if only the name of `class` is known.
fn format_class(class: PlatformClass) -> Option<String> {
    let mut text = format!(".class {}{}\n", format_flags(class.access()?), class.descriptor());
    for (index, supertype) in class.direct_supertypes().enumerate() {
        let directive = if index == 0 { ".super" } else { ".implements" };
        text += &format!("{directive} {}\n", supertype.descriptor());
    }
    text.extend(class.members(MemberKind::Field).filter_map(format_field));
    text.extend(class.members(MemberKind::Method).filter_map(format_method));
    Some(text)
}

fn format_field(field: PlatformMember) -> Option<String> {
    Some(format!(".field {}{}:{}\n", format_flags(field.access()?), field.name(), field.types().next()?))
}

fn format_method(method: PlatformMember) -> Option<String> {
    let (access, mut types) = (method.access()?, method.types());
    let (return_type, parameters) = (types.next()?, String::from_iter(types.map(|ty| ty.to_string())));
    let body =
        if access.contains(AccessFlags::ABSTRACT) { "" } else { ".locals 1\nconst/4 v0, 0x0\nthrow v0\n" };
    Some(format!(
        ".method {}{}({parameters}){return_type}\n{body}.end method\n",
        format_flags(access),
        method.name()
    ))
}

fn format_flags(access: AccessFlags) -> String {
    KEYWORDS.iter().filter(|(flag, _)| access.contains(*flag)).map(|(_, keyword)| *keyword).collect()
}
