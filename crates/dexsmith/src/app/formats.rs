//! Identifies unsupported file formats, so that an error can name the format of its input.

use std::path::Path;

use bytes::Bytes;
use dexsmith_apk::{Archive, TABLE_OF_CONTENTS};
use dexsmith_base::DiagnosticCode;
use dexsmith_fs::has_extension;
use dexsmith_resources::xml::is_binary_xml;

use crate::{App, Error, InputFormat, Result};

const COMPILE_HELP: &str = "compile it with d8 first";
const UNPACK_HELP: &str = "unpack it first";
const DOWNLOAD_HELP: &str = "the download may have failed";

/// The magic number, the description and the help of each binary format that is never an input.
const BINARY_FORMATS: [(&[u8], &str, &str); 14] = [
    (b"\x02\0\x0c\0", "a resource table (resources.arsc)", "use the APK that contains it"),
    (b"\xc6\x1f\xbc\x03\xc1\x03\x19\x1f", "Hermes bytecode, which is compiled JavaScript", ""),
    (b"\xcf\xfa\xed\xfe", "a Mach-O binary for iOS or macOS", ""),
    (b"MZ\x90\0", "a Windows or .NET binary", ""),
    (b"\xfe\xed\xfe\xed", "a Java key store", ""),
    (b"\x89PNG", "a PNG image", ""),
    (b"\xff\xd8\xff", "a JPEG image", ""),
    (b"%PDF-", "a PDF document", ""),
    (b"\x1f\x8b\x08", "a gzip file", UNPACK_HELP),
    (b"\xfd7zXZ\0", "an xz file", UNPACK_HELP),
    (b"\x28\xb5\x2f\xfd", "a Zstandard file", UNPACK_HELP),
    (b"7z\xbc\xaf\x27\x1c", "a 7z archive", UNPACK_HELP),
    (b"Rar!\x1a\x07", "a RAR archive", UNPACK_HELP),
    (b"ANDROID BACKUP\n", "an Android backup", UNPACK_HELP),
];
const TAR_MAGIC_OFFSET: usize = 257;
/// The lowest major version of a class file. A universal Mach-O binary has the same magic, followed by a small count.
const MIN_CLASS_FILE_VERSION: u8 = 45;
/// The number of leading bytes that are examined to identify text.
const TEXT_PREFIX_SIZE: usize = 4096;

fn create_format_error(description: &str, expected: &str, help: &str) -> Error {
    Error::malformed(format_args!("this is {description}, not {expected}"))
        .with_code(DiagnosticCode::UnsupportedFormat)
        .with_help(help)
}

/// Returns the description and the help for a binary format other than DEX and ZIP.
fn identify_binary_format(bytes: &[u8]) -> Option<(&'static str, &'static str)> {
    match bytes {
        [0xca, 0xfe, 0xba, 0xbe, _, _, _, MIN_CLASS_FILE_VERSION..=u8::MAX, ..] => {
            Some(("a Java class file", COMPILE_HELP))
        }
        [0xca, 0xfe, 0xba, 0xbe, ..] => Some(("a Mach-O binary for iOS or macOS", "")),
        _ if is_binary_xml(bytes) => Some(("a binary XML file", "")),
        _ if bytes
            .get(TAR_MAGIC_OFFSET..)
            .is_some_and(|rest| rest.starts_with(b"ustar\0") || rest.starts_with(b"ustar  \0")) =>
        {
            Some(("a tar archive", UNPACK_HELP))
        }
        _ => BINARY_FORMATS
            .iter()
            .find(|(magic, ..)| bytes.starts_with(magic))
            .map(|&(_, name, help)| (name, help)),
    }
}

/// Returns the error for `bytes` as an app, if they have a recognized format other than DEX and ZIP.
pub(super) fn identify_wrong_input(bytes: &[u8]) -> Option<Error> {
    let create_error = |description, help| create_format_error(description, "a DEX file or an APK", help);
    if let Some((description, help)) = identify_binary_format(bytes) {
        return Some(create_error(description, help));
    }
    let prefix = String::from_utf8_lossy(&bytes[..bytes.len().min(TEXT_PREFIX_SIZE)]).to_ascii_lowercase();
    if prefix.contains(|c: char| c.is_ascii_control() && !c.is_ascii_whitespace()) {
        return None;
    }
    let text = prefix.trim_start_matches('\u{feff}').trim_start();
    let has_line = |starts: &[&str]| {
        text.lines().any(|line| starts.iter().any(|start| line.trim_start().starts_with(start)))
    };
    Some(match text {
        _ if bytes.is_empty() => create_error("an empty file", ""),
        _ if text.starts_with("<!doctype html") || text.starts_with("<html") => {
            create_error("an HTML page", DOWNLOAD_HELP)
        }
        _ if text.starts_with('<') => create_error("XML text", ""),
        _ if text.starts_with("version https://git-lfs") => {
            create_error("a Git LFS pointer", "run `git lfs pull`")
        }
        _ if text.starts_with("-----begin ") => create_error("a PEM key or certificate", ""),
        _ if has_line(&[".patch ", ".remove ", ".redirect "]) => {
            create_error("a patch", "pass the app before its patches")
        }
        _ if has_line(&[".class "]) => {
            create_error("smali text", "assemble it first").with_code(DiagnosticCode::SourceTextInput)
        }
        _ => create_error("a text file", ""),
    })
}

/// Fails if `bytes`, the content of a smali file or a patch, has a recognized binary format.
pub(crate) fn check_is_source_text(bytes: &[u8]) -> Result<()> {
    identify_non_text_format(bytes)
        .map_or(Ok(()), |(description, help)| Err(create_format_error(description, "smali text", help)))
}

/// Fails if `bytes`, the content of a mapping, has a recognized binary format.
pub(crate) fn check_is_mapping_text(bytes: &[u8]) -> Result<()> {
    identify_non_text_format(bytes)
        .map_or(Ok(()), |(description, _)| Err(create_format_error(description, "a mapping.txt", "")))
}

fn identify_non_text_format(bytes: &[u8]) -> Option<(&'static str, &'static str)> {
    match bytes {
        [b'd', b'e', b'x', b'\n', _, _, _, 0, ..] => Some(("a DEX file", "disassemble it first")),
        _ if dexsmith_apk::is_zip(bytes) => Some(("an APK or another ZIP archive", "disassemble it first")),
        _ => identify_binary_format(bytes),
    }
}

/// Returns the error for an `archive` without DEX files, if it has a recognized format.
pub(super) fn identify_wrong_archive(archive: &Archive<Bytes>) -> Option<Error> {
    let create_error = |description, help: &str| {
        Some(create_format_error(description, "an APK or a JAR of DEX files", help))
    };
    let names = || archive.entries().iter().map(|entry| entry.name());
    let find_extension = |extensions: &[&str]| {
        names().find(|name| extensions.iter().any(|extension| has_extension(Path::new(name), extension)))
    };
    if archive.is_apk() {
        archive.entry("classes.jar")?;
        create_error("an Android library (.aar)", "compile its classes.jar with d8 first")
    } else if names().any(|name| name.starts_with("Payload/") && name.contains(".app/")) {
        create_error("an iOS app (.ipa)", "")
    } else if find_extension(&["class"]).is_some() {
        create_error("a JAR of Java class files", COMPILE_HELP)
    } else {
        let nested = find_extension(&["aab", "apkm", "apks", "xapk", "dex"])?;
        create_error(
            "an archive of other files",
            &format!("to open one, append its name to the path, as in `/{nested}`"),
        )
    }
}

/// Returns the error for `directory`, which has no APK and no `classes.dex`. `names` are its file names, sorted.
pub(super) fn create_wrong_directory_error(directory: &Path, names: &[String]) -> Error {
    let expected = "a directory of APKs or of classesN.dex files";
    let is_smali = |name: &String| name == "smali" || has_extension(Path::new(name), "smali");
    if names.iter().any(is_smali) {
        create_format_error("a tree of smali", expected, "assemble it first")
            .with_code(DiagnosticCode::SourceTextInput)
    } else if names.iter().any(|name| name == TABLE_OF_CONTENTS) {
        create_format_error(
            "an unpacked .apks",
            expected,
            "use the .apks itself, or pack this directory's content as a ZIP",
        )
    } else {
        let error = Error::malformed("the directory contains neither APKs nor a classes.dex");
        match names.iter().find(|name| has_extension(Path::new(name), "dex")) {
            Some(name) => error.with_help(format_args!(
                "use one file as the input, such as `{}`",
                directory.join(name).display()
            )),
            None => error,
        }
    }
}

impl App {
    /// Fails if the input is a binary XML file.
    pub(super) fn check_is_not_binary_xml(&self) -> Result<()> {
        if self.binary_xml.is_none() {
            return Ok(());
        }
        let error =
            create_format_error("a binary XML file", "a DEX file or an APK", "use the APK that contains it");
        Err(error.with_code(DiagnosticCode::BinaryXmlInput).in_file(&self.name))
    }

    /// Fails if the input's format can only be read: an Android App Bundle, or a binary XML file.
    pub fn check_editable(&self) -> Result<()> {
        if self.kind != InputFormat::AppBundle {
            return self.check_is_not_binary_xml();
        }
        Err(Error::invalid_operation(
            "this is an Android App Bundle (.aab), so only its code and its manifest can be read, and it cannot be edited",
        )
        .with_code(DiagnosticCode::UnsupportedFormat)
        .in_file(&self.name)
        .with_help("convert it with `bundletool build-apks`, and use the .apks as the input"))
    }
}
