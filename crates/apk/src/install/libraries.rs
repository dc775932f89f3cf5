//! Native libraries. The installer selects one directory of `lib/` for the whole app: that of the device's most
//! preferred ABI for which the app has any library.

use std::collections::BTreeSet;

use dexsmith_base::{Diagnostic, Rule, Severity};

use super::AppApk;
use crate::limits::MAX_INSTALL_FINDINGS;

/// Each ABI's directory name and ELF machine number, with the ABIs that a device ranks below it.
const ABIS: [(&str, u16, &[&str]); 8] = [
    ("arm64-v8a", 183, &["armeabi-v7a", "armeabi"]),
    ("armeabi-v7a", 40, &["armeabi"]),
    ("armeabi", 40, &[]),
    ("x86_64", 62, &["x86"]),
    ("x86", 3, &[]),
    ("riscv64", 243, &[]),
    ("mips64", 8, &["mips"]),
    ("mips", 8, &[]),
];

/// The installer skips entries with shorter names than this one.
const SHORTEST_NAME: &str = "lib/xx/libx.so";

/// An entry that the installer treats as a native library.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Library<'a> {
    abi: &'a str,
    file_name: &'a str,
}

impl<'a> Library<'a> {
    /// Parses `lib/ABI/libNAME.so`. In a debuggable app, a file of any name is a library.
    pub fn from_entry_name(name: &'a str, is_debuggable: bool) -> Option<Self> {
        let (abi, file_name) = name.strip_prefix("lib/")?.split_once('/')?;
        let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"+,-.=_".contains(&byte);
        let is_library = name.len() >= SHORTEST_NAME.len()
            && !file_name.is_empty()
            && file_name.bytes().all(is_safe)
            && (is_debuggable || file_name.starts_with("lib") && file_name.ends_with(".so"));
        is_library.then_some(Self { abi, file_name })
    }

    pub fn has_known_abi(self) -> bool {
        ABIS.iter().any(|&(abi, ..)| abi == self.abi)
    }
}

/// Checks that an app with libraries has some for an ABI that exists.
pub fn check_abis<B: AsRef<[u8]>>(apks: &[AppApk<'_, B>]) -> Option<Diagnostic> {
    let is_debuggable = apks[0].manifest.debuggable;
    let names = Vec::from_iter(apks.iter().flat_map(|apk| apk.list_entry_names("lib/")));
    let mut libraries = names.iter().filter_map(|name| Library::from_entry_name(name, is_debuggable));
    if libraries.clone().any(Library::has_known_abi) {
        return None;
    }
    let finding = if let Some(Library { abi, file_name }) = libraries.next() {
        let message = format!(
            "no device installs the app: lib/{abi}/{file_name} counts as a native library, but {abi:?} is not an ABI"
        );
        Diagnostic::error(Rule::NativeLibrary, message)
    } else {
        let is_file = |name: &&&str| name.len() >= SHORTEST_NAME.len() && !name.ends_with('/');
        let name = names.iter().find(is_file).filter(|_| is_debuggable)?;
        let message = format!(
            "Android 13 and earlier do not install the app: they count {name} as a native library of an unknown ABI"
        );
        Diagnostic::warning(Rule::NativeLibrary, message)
    };
    let note = is_debuggable.then_some("in a debuggable app, every file below lib/ counts as a library");
    let help = "remove that entry, or move it to the directory of an ABI, such as lib/arm64-v8a/";
    Some(note.into_iter().fold(finding, Diagnostic::with_note).with_help(help))
}

/// Checks the libraries that the changes of `apks` add and remove.
pub fn check_changes<B: AsRef<[u8]>>(apks: &[AppApk<'_, B>]) -> Vec<Diagnostic> {
    let changes = Vec::from_iter(apks.iter().flat_map(|apk| {
        apk.changes.iter().filter(|(name, _)| name.starts_with("lib/")).map(move |change| (apk, change))
    }));
    if changes.is_empty() {
        return Vec::new();
    }
    let base = &apks[0];
    let parse = |name| Library::from_entry_name(name, base.manifest.debuggable);
    let stored = apks.iter().flat_map(|apk| apk.archive.entries());
    let before = BTreeSet::from_iter(stored.filter_map(|entry| parse(entry.name())));
    let after =
        BTreeSet::from_iter(apks.iter().flat_map(|apk| apk.list_entry_names("lib/")).filter_map(parse));
    let mut findings =
        Vec::from_iter(find_hidden_libraries(&before, &after).map(|finding| finding.in_file(base.path)));
    for (apk, (name, content)) in changes {
        let finding = content.and_then(|content| {
            check_new_library(name, content, base.manifest.debuggable, base.manifest.extract_native_libs)
        });
        findings.extend(finding.map(|finding| apk.locate_in_entry(name, finding)));
    }
    findings.truncate(MAX_INSTALL_FINDINGS);
    findings
}

/// Reports, once for each ABI, a library that a device could load `before` or that is new, and that the device
/// cannot load `after` because only a less preferred ABI has it.
fn find_hidden_libraries(
    before: &BTreeSet<Library>,
    after: &BTreeSet<Library>,
) -> impl Iterator<Item = Diagnostic> {
    ABIS.iter().filter_map(move |&(abi, _, fallbacks)| {
        let has_abi = |libraries: &BTreeSet<Library>| libraries.iter().any(|library| library.abi == abi);
        let is_hidden = |libraries: &BTreeSet<Library>, library: &Library| {
            libraries.contains(library) && !libraries.contains(&Library { abi, ..*library })
        };
        if !has_abi(after) {
            return None;
        }
        let is_new_abi = !has_abi(before);
        let mut hidden =
            after.iter().filter(|library| fallbacks.contains(&library.abi) && is_hidden(after, library));
        let library @ Library { abi: fallback, file_name } =
            hidden.find(|library| is_new_abi || !is_hidden(before, library))?;
        let severity =
            if is_new_abi && before.contains(library) { Severity::Error } else { Severity::Warning };
        let message = format!(
            "lib/{fallback}/{file_name} cannot be loaded on {abi} devices, which use only lib/{abi}/"
        );
        let help = match is_new_abi {
            true => format!("put the new library in lib/{fallback}/ instead, built for that ABI"),
            false => format!("add a build of {file_name} to lib/{abi}/"),
        };
        Some(Diagnostic::new(severity, Rule::NativeLibrary, message).with_help(help))
    })
}

/// Checks the name and the ELF header of a new entry below `lib/`.
fn check_new_library(
    name: &str,
    content: &[u8],
    is_debuggable: bool,
    is_extracted: bool,
) -> Option<Diagnostic> {
    const MACHINE_OFFSET: usize = 18;
    let machine = u16::from_le_bytes(
        *content.get(MACHINE_OFFSET..).filter(|_| content.starts_with(b"\x7fELF"))?.first_chunk()?,
    );
    let directory = name.split('/').nth(1)?;
    let message = match ABIS.iter().find(|&&(abi, ..)| abi == directory) {
        None => format!("no device loads this library, because {directory:?} is not the directory of an ABI"),
        Some(&(_, expected, _)) if machine != expected => {
            let actual = ABIS.iter().find(|&&(_, other, _)| other == machine).map_or("another processor", |&(abi, ..)| abi);
            format!("this library is built for {actual}, so {directory} devices cannot load it")
        }
        Some(_) if is_extracted && Library::from_entry_name(name, is_debuggable).is_none() => {
            "the installer does not extract this library, because its name is not of the form lib/ABI/libNAME.so".to_owned()
        }
        Some(_) => return None,
    };
    Some(Diagnostic::warning(Rule::NativeLibrary, message))
}
