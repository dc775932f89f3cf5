//! Detects the format of an input from its content, and opens it.

use std::ffi::OsString;
use std::path::Path;

use bytes::Bytes;
use dexsmith_apk::{Archive, Changes, MANIFEST, check_not_encrypted_apkm, dex_name, is_unloaded_dex, is_zip};
use dexsmith_base::{Diagnostic, DiagnosticCode, InFile, Thousands};
use dexsmith_resources::xml::is_binary_xml;
use dexsmith_verify::recover_header;

use super::destination::{InputPath, find_enclosing_file};
use super::formats::{create_wrong_directory_error, identify_wrong_archive, identify_wrong_input};
use super::splits::read_nested_file;
use super::{ApkFile, DexEntry};
use crate::limits::{BASE_INFLATED_SIZE, MAX_INFLATION_RATIO};
use crate::{App, Error, ErrorKind, InputFormat, Result};
use dexsmith_fs::{Loader, has_extension};

/// The size from which [`App::open`] maps a file. A copy is unaffected by later changes to the file, and is
/// cheap below this size.
const DEFAULT_MAP_THRESHOLD: u64 = 64 << 20;
/// The size from which [`App::open_mapped`] maps a file. Below it, reading is faster.
const EAGER_MAP_THRESHOLD: u64 = 256 << 10;

impl App {
    /// Opens a DEX, an APK, JAR or ZIP, a set of splits (a directory, `.apks`, `.xapk` or `.apkm`), a
    /// directory of `classesN.dex`, or one entry of an archive, as in `app.apk/classes2.dex`. The format is
    /// detected from the content. An `.aab` opens for reading, and a binary XML file for
    /// [`manifest_xml`](Self::manifest_xml).
    ///
    /// A file of more than 64 MiB is mapped, as in [`open_mapped`](Self::open_mapped).
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path.as_ref(), Loader::new(DEFAULT_MAP_THRESHOLD))
    }

    /// Like [`open`](Self::open), but maps the file instead of copying it, which is faster for a short
    /// operation. If the file is truncated while the app is in use, the system may terminate the process.
    pub fn open_mapped(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path.as_ref(), Loader::new(EAGER_MAP_THRESHOLD))
    }

    /// Opens a DEX, an archive or a bundle in memory. Diagnostics use `name` as its file name.
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Result<Self> {
        let loader = Loader::new(u64::MAX);
        let app = Self::detect_and_open(name, bytes.into(), &loader)?;
        Ok(Self { loader: loader.into(), ..app })
    }

    fn open_with(path: &Path, mut loader: Loader) -> Result<Self> {
        let name = path.to_string_lossy();
        let app = if path.is_dir() {
            Self::open_directory(path, &mut loader)?
        } else if let Some(archive) = find_enclosing_file(path) {
            let entry = path.strip_prefix(archive).unwrap_or(path).iter().map(|part| part.to_string_lossy());
            Self::open_entry(&name, loader.load(archive)?, &entry.collect::<Vec<_>>().join("/"), &loader)
                .in_file(archive.display())?
        } else {
            Self::detect_and_open(&name, loader.load(path)?, &loader)?
        };
        let input_paths = Vec::from_iter(std::path::absolute(path).map(|path| InputPath::new(path, &app)));
        Ok(Self { loader: loader.into(), input_paths, ..app })
    }

    fn detect_and_open(name: &str, bytes: Bytes, loader: &Loader) -> Result<Self> {
        if !is_zip(&bytes) {
            return Self::open_loose_file(name, bytes);
        }
        let archive = Archive::open(bytes).in_file(name)?;
        if archive.is_app_bundle() {
            return Self::open_app_bundle(name, archive);
        }
        if !archive.bundled_apks().is_empty() {
            return Self::open_bundle(name, archive, loader);
        }
        let (mut app, size) = (Self::empty(name, InputFormat::Archive), archive.bytes().len());
        // Only a warning, because the archive's entries can still be compared and edited.
        if archive.entry(&dex_name(0)).is_none()
            && let Some(error) = identify_wrong_archive(&archive)
        {
            app.warn(error.into_warning().in_file(name));
        }
        app.set_apks(vec![app.open_apk(OsString::new(), archive)], size)?;
        Ok(app)
    }

    fn open_loose_file(name: &str, bytes: Bytes) -> Result<Self> {
        let mut app = Self { is_single_file: true, ..Self::empty(name, InputFormat::Dex) };
        // A DEX from a memory dump may start with any bytes.
        let wrong_input_error = || identify_wrong_input(&bytes).filter(|_| recover_header(&bytes).is_err());
        match (!bytes.starts_with(b"dex\n")).then(wrong_input_error).flatten() {
            Some(_) if is_binary_xml(&bytes) => app.binary_xml = Some(bytes.clone()),
            Some(error) => return Err(error.in_file(name)),
            None => check_not_encrypted_apkm(Path::new(name), &bytes).in_file(name)?,
        }
        let file_name = Path::new(name).file_name().unwrap_or_default().to_string_lossy();
        Ok(Self { dex_entries: vec![DexEntry::loose(&file_name, bytes)], ..app })
    }

    fn open_app_bundle(name: &str, archive: Archive<Bytes>) -> Result<Self> {
        let (app, entries) = (Self::empty(name, InputFormat::AppBundle), archive.list_module_dex_entries());
        let sizes = entries.iter().map(|entry| entry.size());
        check_inflated_size("DEX files", sizes, archive.bytes().len()).in_file(name)?;
        let dex_entries = entries.iter().map(|entry| DexEntry::in_archive(0, entry.name())).collect();
        let manifest = archive
            .convert_module_manifest()
            .and_then(|xml| archive.read_manifest_after(Changes::new().put(MANIFEST, xml)));
        let manifest = manifest
            .inspect_err(|error| app.warn(error.clone().into_warning().in_file(name)))
            .unwrap_or_default();
        Ok(Self {
            apks: vec![ApkFile { manifest, ..app.open_apk(OsString::new(), archive) }],
            dex_entries,
            ..app
        })
    }

    /// Opens `entry` of the archive `outer`. The path may continue into a nested archive, as in
    /// `base.apk/classes2.dex`.
    fn open_entry(name: &str, outer: Bytes, entry: &str, loader: &Loader) -> Result<Self> {
        if outer.starts_with(b"dex\n") {
            let error = Error::invalid_operation(
                "a DEX has no entries, and the members of a container are opened together",
            );
            return Err(error.with_help("use the whole file as the input"));
        }
        let archive = Archive::open(outer)?;
        if let Some(archive_entry) = archive.entry(entry) {
            let app =
                Self::detect_and_open(name, read_nested_file(&archive, archive_entry, loader)?, loader)?;
            let enclosing_min_sdk = archive.read_manifest().ok().flatten().map(|manifest| manifest.min_sdk);
            return Ok(Self { enclosing_min_sdk, ..app });
        }
        let mut splits = entry.match_indices('/').map(|(slash, _)| (&entry[..slash], &entry[slash + 1..]));
        if let Some((inner, rest)) = splits.find_map(|(inner, rest)| Some((archive.entry(inner)?, rest))) {
            return Self::open_entry(name, read_nested_file(&archive, inner, loader)?, rest, loader);
        }
        let error = Error::new(ErrorKind::NotFound, format_args!("there is no entry `{entry}`"));
        Err(dexsmith_search::suggest_paths(error, entry, archive.entries().iter().map(|entry| entry.name())))
    }

    fn open_directory(directory: &Path, loader: &mut Loader) -> Result<Self> {
        let name = directory.to_string_lossy();
        let (mut apks, mut other_names) = (Vec::new(), Vec::new());
        for entry in directory.read_dir().in_file(&name)? {
            let file_name = entry.in_file(&name)?.file_name();
            let (path, file) = (directory.join(&file_name), file_name.to_string_lossy().into_owned());
            if has_extension(&path, "apk") && path.is_file() && !file.starts_with('.') {
                apks.push((file_name, Archive::open(loader.load(&path)?).in_file(path.display())?));
            } else {
                other_names.push(file);
            }
        }
        if !apks.is_empty() {
            let size = apks.iter().map(|(_, apk)| apk.bytes().len()).sum();
            let mut app = Self::empty(&name, InputFormat::SplitDirectory);
            apks.sort_by(|(first, _), (second, _)| first.cmp(second));
            let apks =
                apks.into_iter().map(|(file_name, archive)| app.open_apk(file_name, archive)).collect();
            return app.set_splits(apks, size).map(|()| app);
        }
        other_names.sort();
        let entries = (0..).map(dex_name).take_while(|entry| directory.join(entry).is_file());
        let dex_entries =
            entries.map(|entry| Ok(DexEntry::loose(&entry, loader.load(&directory.join(&entry))?)));
        let app = Self {
            dex_entries: dex_entries.collect::<Result<_>>()?,
            ..Self::empty(&name, InputFormat::DexDirectory)
        };
        if app.dex_entries.is_empty() {
            return Err(create_wrong_directory_error(directory, &other_names).in_file(name));
        }
        other_names.retain(|file| is_unloaded_dex(file, app.dex_entries.len()));
        app.warn_about_ignored_dex_files(
            &name,
            app.dex_entries.len(),
            other_names.iter().map(String::as_str),
        );
        Ok(app)
    }

    /// Reads the manifest of `archive`, and adds its warnings. `file_name` is empty unless the archive is one of a set
    /// of splits.
    pub(super) fn open_apk(&self, file_name: OsString, archive: Archive<Bytes>) -> ApkFile {
        let name = file_name.to_string_lossy().into_owned();
        let path = if name.is_empty() {
            self.name.clone()
        } else {
            format!("{}/{name}", self.name.trim_end_matches('/'))
        };
        archive.warnings().iter().for_each(|warning| self.warn(warning.clone().in_file(&path)));
        // A malformed manifest is only a warning, because the code is still readable.
        let manifest = archive
            .read_manifest()
            .inspect_err(|error| self.warn(error.clone().into_warning().in_file(&path)));
        let manifest = manifest.unwrap_or_default();
        ApkFile { name, file_name, path, archive: archive.into(), manifest, changes: Changes::new() }
    }

    /// Sets the app's archives, and lists their DEX files. `size` is the total size of the input files.
    pub(super) fn set_apks(&mut self, apks: Vec<ApkFile>, size: usize) -> Result<()> {
        self.apks = apks;
        for (apk_index, apk) in self.apks.iter().enumerate() {
            let entries = apk.archive.dex_entries();
            self.dex_entries
                .extend(entries.loaded.iter().map(|entry| DexEntry::in_archive(apk_index, entry.name())));
            self.warn_about_ignored_dex_files(
                &apk.path,
                entries.loaded.len(),
                entries.ignored.iter().map(|entry| entry.name()),
            );
        }
        let sizes = self.dex_entries.iter().map(|dex_entry| self.get_inflated_size(dex_entry));
        check_inflated_size("DEX files", sizes, size).in_file(&self.name)
    }

    fn warn_about_ignored_dex_files<'n>(
        &self,
        path: &str,
        loaded_count: usize,
        mut ignored: impl Iterator<Item = &'n str>,
    ) {
        let Some(first) = ignored.next() else { return };
        let suffix = match ignored.count() {
            0 => String::new(),
            suffix => format!(" and {suffix} more"),
        };
        let missing = dex_name(loaded_count);
        self.warn(
            Diagnostic::warning(
                DiagnosticCode::IgnoredInput,
                format_args!("ignoring `{first}`{suffix}: Android stops loading at the missing `{missing}`"),
            )
            .in_file(path),
        );
    }
}

/// Fails if the sum of `sizes` is out of proportion to the archive's `size`. Many operations inflate all
/// these entries at once.
pub(crate) fn check_inflated_size(
    entry_kind: &str,
    sizes: impl Iterator<Item = u64>,
    size: usize,
) -> Result<()> {
    let total = sizes.fold(0, u64::saturating_add);
    if total <= BASE_INFLATED_SIZE + MAX_INFLATION_RATIO * size as u64 {
        return Ok(());
    }
    let limit = format_args!("{} MiB and {MAX_INFLATION_RATIO} times its size", BASE_INFLATED_SIZE >> 20);
    Err(Error::new(
        ErrorKind::Input,
        format_args!("its {entry_kind} inflate to {} bytes; the limit is {limit}", Thousands(total as usize)),
    ))
}
