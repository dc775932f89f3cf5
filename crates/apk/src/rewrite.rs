//! Rewrites an archive: applies changes to its entries, aligns it and signs it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use dexsmith_base::{Diagnostic, DiagnosticCode, Rule};
use rayon::prelude::*;

use crate::entry_limit::split_off_excess;
use crate::error::create_entry_error;
use crate::install::{is_native_library, must_be_stored};
use crate::limits::MAX_INFLATED_ENTRY;
use crate::res::RESOURCES;
use crate::schemes::describe_missing_scheme;
use crate::signatures::{
    ArchiveSignatures, describe_kept_v1_failure, find_nested_signature_files, find_signing_block,
    is_jar_manifest, is_signature_entry,
};
use crate::zip::parse_dex_index;
use crate::zip::writer::{EncodedData, Layout, Writer};
use crate::{Archive, CompressionMethod, Entry, Error, Manifest, Result, Scheme, SigningKey, dex_name};

/// Baseline profiles identify methods by index and DEX files by checksum, so changing the code invalidates
/// them. ART reads the first pair at install time, where a mismatch makes `pm install` report a failure. The
/// app's ProfileInstaller passes the second pair to ART. Both tolerate a missing profile.
const BASELINE_PROFILES: [&str; 4] = [
    "assets/art-profile/baseline.prof",
    "assets/art-profile/baseline.profm",
    "assets/dexopt/baseline.prof",
    "assets/dexopt/baseline.profm",
];

/// The extensions that Android's build tools leave uncompressed, so that an app can open a file descriptor.
const MEDIA_EXTENSIONS: &str = "3g2 3gp 3gpp 3gpp2 aac amr awb gif imy jet jpeg jpg m4a m4v mid midi mkv mp2 \
    mp3 mp4 mpeg mpg ogg opus png rtttl smf tflite wav webm webp wma wmv xmf";

/// How to handle an APK's signatures when it is written. An archive without a manifest is never signed.
#[derive(Clone, Copy, Debug)]
pub enum Signing<'k> {
    /// Replace them with signatures made with this key.
    Key(&'k SigningKey),
    /// Remove them.
    Remove,
    /// Keep them, although they no longer verify. Android does not verify the content of system apps.
    Keep,
}

/// Entries to add, replace and remove. A later change to a name overrides an earlier one.
#[derive(Clone, Debug, Default)]
pub struct Changes<'a> {
    /// Keyed by the name's length first, so that `classes10.dex` is added after `classes9.dex`.
    entries: BTreeMap<(usize, String), Option<Cow<'a, [u8]>>>,
    /// The entries whose new content is not compressed, regardless of their names.
    stored_names: BTreeSet<String>,
}

/// The result of [`Archive::write`], including the changes that it made implicitly.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WriteReport {
    /// The schemes that the output was signed with. Empty if it was not signed.
    pub schemes: Vec<Scheme>,
    /// The v4 signature, if that scheme is enabled. It belongs in a file with `.idsig` appended to the APK's name.
    pub v4_signature: Option<Vec<u8>>,
    /// Baseline profiles that were removed because the DEX files changed.
    pub stale_profiles: Vec<String>,
    /// One warning for each entry that was implicitly omitted or stored uncompressed, and for each
    /// reason that a device would reject the requested signatures.
    pub warnings: Vec<Diagnostic>,
}

impl WriteReport {
    pub(crate) fn warn(&mut self, message: std::fmt::Arguments<'_>) {
        self.warnings.push(Diagnostic::warning(DiagnosticCode::OutputAdjusted, message));
    }
}

impl<'a> Changes<'a> {
    /// Creates an empty set of changes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the entry `name`, or replaces it if it exists.
    pub fn put(&mut self, name: &str, content: impl Into<Cow<'a, [u8]>>) -> &mut Self {
        self.entries.insert((name.len(), name.to_owned()), Some(content.into()));
        self
    }

    /// Stores the new content of the entry `name` uncompressed, so that an app can open a file descriptor for it.
    pub fn store_uncompressed(&mut self, name: &str) {
        self.stored_names.insert(name.to_owned());
    }

    /// Removes the entry `name` if it exists.
    pub fn remove(&mut self, name: &str) -> &mut Self {
        self.entries.insert((name.len(), name.to_owned()), None);
        self
    }

    /// Returns the same changes, with the contents borrowed.
    pub fn to_borrowed(&self) -> Changes<'_> {
        let entries =
            self.entries.iter().map(|(key, content)| (key.clone(), content.as_deref().map(Cow::Borrowed)));
        Changes { entries: entries.collect(), stored_names: self.stored_names.clone() }
    }

    /// Returns true if there are no changes.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Yields the name of each changed entry, with its new content, or `None` if it is removed.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<&[u8]>)> {
        self.entries.iter().map(|((_, name), content)| (name.as_str(), content.as_deref()))
    }

    /// Writes a new, unsigned archive that contains only the added entries.
    pub fn write_zip(&self, out: impl Write) -> Result<()> {
        let mut writer = Writer::new(&[], &[]);
        for (name, content) in self.iter().filter_map(|(name, content)| Some((name, content?))) {
            check_entry_name(name)?;
            writer.add_entry(
                name,
                EncodedData::new(content, self.stored_names.contains(name) || is_stored_by_default(name)),
                None,
            )?;
        }
        writer.finish()?.write_to(&[], out)
    }

    /// Returns `None` if the entry `name` is unchanged, and `Some(None)` if it is removed.
    pub fn get(&self, name: &str) -> Option<Option<&[u8]>> {
        self.entries.get(&(name.len(), name.to_owned())).map(Option::as_deref)
    }
}

/// An entry of the output.
#[derive(Clone, Copy)]
pub(crate) enum OutputEntry<'a> {
    Copied(&'a Entry),
    New { name: &'a str, content: &'a [u8] },
}

impl<'a> OutputEntry<'a> {
    pub fn as_copied(self) -> Option<&'a Entry> {
        if let Self::Copied(entry) = self { Some(entry) } else { None }
    }

    pub fn name(&self) -> &'a str {
        match *self {
            Self::Copied(entry) => entry.name(),
            Self::New { name, .. } => name,
        }
    }
}

impl<B: AsRef<[u8]> + Sync> Archive<B> {
    /// Returns true if the archive has a manifest after `changes` are applied.
    pub fn is_apk_after(&self, changes: &Changes) -> bool {
        changes.get(crate::MANIFEST).map_or(self.is_apk(), |content| content.is_some())
    }

    /// Writes the archive with `changes` applied. All other entries keep their order and compressed bytes.
    ///
    /// `out` does not need buffering. After an error, it may contain a partial archive.
    pub fn write(&self, changes: &Changes, signing: Signing, out: impl Write) -> Result<WriteReport> {
        self.write_with_manifest(None, changes, signing, out)
    }

    /// Like [`write`](Self::write). If `manifest` is `Some`, it is used in place of parsing the output's. For a split,
    /// pass the result of [`Manifest::inherit_from`], because the base decides what must be stored uncompressed.
    pub fn write_with_manifest(
        &self,
        manifest: Option<Manifest>,
        changes: &Changes,
        signing: Signing,
        out: impl Write,
    ) -> Result<WriteReport> {
        let _span = tracing::debug_span!("write_archive").entered();
        let manifest = match signing {
            _ if manifest.is_some() => manifest,
            Signing::Key(_) => self.read_manifest_after(changes)?,
            // The manifest is optional without signing, so an archive with a plain-text manifest can be
            // rewritten.
            Signing::Remove | Signing::Keep => self.read_manifest_after(changes).unwrap_or_default(),
        };
        let signer = match (signing, &manifest) {
            (Signing::Key(key), Some(manifest)) => Some((key, manifest)),
            _ => None,
        };
        let mut report = WriteReport::default();
        let inflated = manifest
            .as_ref()
            .map(|manifest| self.inflate_entries_to_store(changes, manifest))
            .transpose()?
            .unwrap_or_default();
        let mut entries = self.plan_entries(changes, signing, &mut report)?;
        for entry in &mut entries {
            if let Some((name, content)) = inflated.get_key_value(entry.name()) {
                report.warn(format_args!("{name} is now stored uncompressed, which Android requires"));
                *entry = OutputEntry::New { name, content };
            }
        }
        if let Some((key, manifest)) = signer {
            report.schemes = key.scheme_options().select_schemes(manifest)?;
        }
        let mut excess = Vec::new();
        if let Some(manifest) = &manifest {
            let failure = match signing {
                Signing::Keep => describe_kept_v1_failure(self, changes, &report.stale_profiles, manifest),
                _ => describe_missing_scheme(&report.schemes, manifest),
            };
            report.warnings.extend(failure.map(|reason| Diagnostic::warning(Rule::SchemeMissing, reason)));
            if report.schemes.contains(&Scheme::V1) {
                let nested = find_nested_signature_files(entries.iter().map(OutputEntry::name));
                for name in
                    entries.extract_if(.., |entry| nested.contains(entry.name())).map(|entry| entry.name())
                {
                    report
                        .warn(format_args!("omitted {name}, an old signature that Android would verify too"));
                }
            }
            excess = split_off_excess(&mut entries, self.entries().len(), &mut report)?;
        }
        let v1_signer = signer.filter(|_| report.schemes.contains(&Scheme::V1));
        let (encoded, v1_files) = rayon::join(
            || entries.par_iter().map(|entry| self.encode_entry(entry, changes, manifest.as_ref())).collect(),
            || {
                v1_signer
                    .map(|(key, manifest)| key.build_v1_files(self, &entries, manifest, &report.schemes))
                    .transpose()
            },
        );
        let mut layout = self.lay_out(&entries, encoded, &v1_files?.unwrap_or_default(), &excess)?;
        layout.allows_zip64 = manifest.is_none() || matches!(signing, Signing::Remove);

        if let Some((key, _)) = signer {
            report.v4_signature = write_signed(&layout, key, &report.schemes, out)?;
        } else {
            let old_block =
                find_signing_block(self.before_directory()).filter(|_| matches!(signing, Signing::Keep));
            layout.write_to(old_block.unwrap_or_default(), out)?;
        }
        Ok(report)
    }

    /// Inflates each unchanged entry that is compressed but must be stored, as after repacking with `zip`.
    fn inflate_entries_to_store(
        &self,
        changes: &Changes,
        manifest: &Manifest,
    ) -> Result<BTreeMap<&str, Cow<'_, [u8]>>> {
        let needs_inflating = |entry: &&Entry| {
            entry.method() != CompressionMethod::Stored
                && must_be_stored(entry.name(), manifest)
                && changes.get(entry.name()).is_none()
        };
        let compressed = Vec::from_iter(self.entries().iter().filter(needs_inflating));
        if compressed.iter().fold(0, |total, entry| entry.size().saturating_add(total)) > MAX_INFLATED_ENTRY {
            return Err(Error::limit_exceeded(
                "the entries that must be stored uncompressed exceed the limit of 1 GiB",
            ));
        }
        Ok(compressed.into_iter().filter_map(|entry| Some((entry.name(), self.read(entry).ok()?))).collect())
    }

    /// Returns the entries of the output, in order.
    fn plan_entries<'a>(
        &'a self,
        changes: &'a Changes,
        signing: Signing,
        report: &mut WriteReport,
    ) -> Result<Vec<OutputEntry<'a>>> {
        let changed: foldhash::HashMap<_, _> = changes.iter().collect();
        let code_changed = changed.keys().any(|name| parse_dex_index(name).is_some());
        let mut entries = Vec::with_capacity(self.entries().len());
        let mut copied_size = 0;
        for entry in self.entries() {
            let name = entry.name();
            match changed.get(name) {
                Some(content) => entries.extend(content.map(|content| OutputEntry::New { name, content })),
                None if code_changed && BASELINE_PROFILES.contains(&name) => {
                    report.stale_profiles.push(name.into())
                }
                None => match self.find_data_range(entry) {
                    Ok(data) => {
                        copied_size += data.len();
                        entries.push(OutputEntry::Copied(entry));
                    }
                    Err(error) => report.warn(format_args!("omitted {error}")),
                },
            }
        }
        if copied_size / 2 > self.bytes().len() {
            return Err(Error::limit_exceeded(
                "the entries overlap: copying them would more than double the archive's size",
            ));
        }
        for (name, content) in changes.iter().filter(|(name, _)| self.entry(name).is_none()) {
            if let Some(content) = content {
                check_entry_name(name)?;
                entries.push(OutputEntry::New { name, content });
            }
        }
        // The `MANIFEST.MF` of a plain JAR has attributes besides digests, so it is removed only from an APK.
        let is_apk = entries.iter().any(|entry| entry.name() == crate::MANIFEST);
        if !matches!(signing, Signing::Keep) {
            let is_invalidated = |entry: &mut OutputEntry| {
                is_signature_entry(entry.name()) || is_apk && is_jar_manifest(entry.name())
            };
            for entry in entries
                .extract_if(.., is_invalidated)
                .filter(|entry| matches!(entry, OutputEntry::New { .. }))
            {
                report.warn(format_args!("omitted {}, which is part of a signature", entry.name()));
            }
        }
        Ok(entries)
    }

    fn encode_entry<'a>(
        &self,
        entry: &OutputEntry<'a>,
        changes: &Changes,
        manifest: Option<&Manifest>,
    ) -> Option<EncodedData<'a>> {
        let OutputEntry::New { name, content } = *entry else { return None };
        Some(EncodedData::new(
            content,
            changes.stored_names.contains(name) || self.should_store(name, manifest),
        ))
    }

    /// Returns true if new content for the entry `name` is stored uncompressed.
    fn should_store(&self, name: &str, manifest: Option<&Manifest>) -> bool {
        let is_stored =
            |name: &str| self.entry(name).map(|entry| entry.method() == CompressionMethod::Stored);
        let is_dex = parse_dex_index(name).is_some();
        let default_is_stored = || match manifest {
            _ if is_dex => is_stored(&dex_name(0)).unwrap_or(false),
            // Only the base APK declares `extractNativeLibs`, and a stored library is valid either way.
            Some(manifest) if is_native_library(name) => manifest.split.is_some(),
            _ => is_stored_by_default(name),
        };
        manifest.is_some_and(|manifest| must_be_stored(name, manifest))
            || is_stored(name).unwrap_or_else(default_is_stored)
    }

    fn lay_out<'a>(
        &'a self,
        entries: &[OutputEntry],
        encoded: Vec<Option<EncodedData<'a>>>,
        v1_files: &[(String, Vec<u8>)],
        excess: &[&Entry],
    ) -> Result<Layout<'a>> {
        let mut writer = Writer::new(self.bytes(), self.comment());
        for (entry, encoded) in entries.iter().zip(encoded) {
            match (entry, encoded) {
                (OutputEntry::Copied(entry), _) => writer.copy_entry(self, entry)?,
                (_, encoded) => writer.add_entry(
                    entry.name(),
                    encoded.expect("a new entry has encoded data"),
                    self.entry(entry.name()),
                )?,
            }
        }
        for (name, content) in v1_files {
            writer.add_entry(name, EncodedData::deflated(content), None)?;
        }
        excess.iter().try_for_each(|entry| writer.copy_entry(self, entry))?;
        writer.finish()
    }
}

/// Writes the body while other threads compute its digest and signatures. Returns the v4 signature, if `schemes`
/// has that scheme.
fn write_signed(
    layout: &Layout,
    key: &SigningKey,
    schemes: &[Scheme],
    mut out: impl Write,
) -> Result<Option<Vec<u8>>> {
    let mut signatures = Ok(ArchiveSignatures::default());
    rayon::in_place_scope(|scope| {
        scope.spawn(|_| signatures = key.sign_layout(layout, schemes));
        layout.body.write_to(&mut out)
    })?;
    let ArchiveSignatures { block, v4 } = signatures?;
    layout.write_after_body(&block, out).map(|()| v4)
}

fn is_stored_by_default(name: &str) -> bool {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    name == RESOURCES || MEDIA_EXTENSIONS.split(' ').any(|media| media.eq_ignore_ascii_case(extension))
}

fn check_entry_name(name: &str) -> Result<()> {
    if name.contains(['\0', '\r', '\n', '\\']) || name.split('/').any(|part| matches!(part, "" | "." | ".."))
    {
        return Err(create_entry_error(
            name,
            "a new entry's name must be a normalized relative path, such as assets/notes.txt",
        ));
    }
    Ok(())
}
