//! Keeps the variants of an `.apks` consistent, so that every device receives an edit.
//!
//! An [`App`] is one variant. The others mostly contain the same DEX files and entries, so an edit's results are
//! copied to them. If an edited entry has other content in a variant, the edit is repeated on that variant.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;

use super::{ApkFile, DexEntry};
use crate::{App, Error, Result};

/// The variants of a bundle besides the app's own.
#[derive(Debug)]
pub(super) struct OtherVariants {
    apps: Vec<App>,
    /// The app's own variant, with exactly the edits that `apps` have.
    baseline: App,
}

impl App {
    pub(super) fn set_other_variants(&mut self, apps: Vec<Self>) {
        if !apps.is_empty() {
            self.variant_min_sdk = apps.iter().filter_map(Self::min_sdk).min();
            self.other_variants = None;
            self.other_variants = Some(Arc::new(OtherVariants { apps, baseline: self.clone() }));
        }
    }

    /// Yields the app, and then its other variants as they were last edited.
    #[cfg(feature = "signing")]
    pub(crate) fn iter_variants(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.other_variants.iter().flat_map(|variants| &variants.apps))
    }

    pub(super) fn count_other_variants(&self) -> usize {
        self.other_variants.as_ref().map_or(0, |variants| variants.apps.len())
    }

    /// Applies `edit` to the app and to its other variants, and returns its result for the app. If it fails for
    /// another variant, no variant is changed.
    pub(crate) fn edit_all_variants<T>(&mut self, mut edit: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        self.check_editable()?;
        if self.other_variants.is_none() {
            return edit(self);
        }
        let mut variants = self.build_other_variants()?;
        let mut edited = Self { other_variants: None, ..self.clone() };
        let result = edit(&mut edited)?;
        // Standalone variants resemble each other, so the latest repetition often applies to the next one.
        let (delta, mut latest_delta) = (Delta::compute(self, &edited)?, None::<Delta>);
        for variant in &mut variants {
            if delta.try_apply(variant).is_ok()
                || latest_delta.as_ref().is_some_and(|delta| delta.try_apply(variant).is_ok())
            {
                continue;
            }
            let old = variant.clone();
            edit(variant).map_err(|error| old.annotate_variant_error(error))?;
            variant.take_warnings();
            latest_delta = Some(Delta::compute(&old, variant)?);
        }
        edited.set_other_variants(variants);
        *self = edited;
        Ok(result)
    }

    /// Returns the other variants with all the app's edits. Fails if one was made outside
    /// [`edit_all_variants`](Self::edit_all_variants), and cannot be copied.
    pub(super) fn build_other_variants(&self) -> Result<Vec<Self>> {
        let Some(OtherVariants { apps, baseline }) = self.other_variants.as_deref() else {
            return Ok(Vec::new());
        };
        let (delta, mut variants) = (Delta::compute(baseline, self)?, apps.clone());
        for variant in &mut variants {
            delta.try_apply(variant).map_err(|error| variant.annotate_variant_error(error))?;
        }
        Ok(variants)
    }

    fn annotate_variant_error(&self, error: Error) -> Error {
        error
            .with_note(format_args!(
                "the edit must also apply to the bundle's variant with {}",
                self.apks[0].path
            ))
            .with_note(
                "to edit only the newest variant, save the bundle as a directory and use that as the input",
            )
    }
}

/// The name of a split, or `None` for a base APK. It identifies corresponding APKs in two variants.
type SplitName = Option<String>;

/// The difference between two states of one variant.
struct Delta {
    entries: Vec<EntryDelta>,
    /// The DEX files of each APK. Empty if no code differs.
    code: HashMap<SplitName, CodeDelta>,
}

struct EntryDelta {
    split: SplitName,
    name: String,
    old: Option<Vec<u8>>,
    new: Option<Vec<u8>>,
}

struct CodeDelta {
    old: Vec<Bytes>,
    new: Vec<DexEntry>,
}

impl Delta {
    fn compute(old: &App, new: &App) -> Result<Self> {
        let mut delta = Self { entries: Vec::new(), code: HashMap::default() };
        for (old, new) in old.apks.iter().zip(&new.apks) {
            let names =
                BTreeSet::from_iter(old.changes.iter().chain(new.changes.iter()).map(|(name, _)| name));
            for name in names.into_iter().filter(|name| old.changes.get(name) != new.changes.get(name)) {
                let split = old.split_name().map(str::to_owned);
                let [old, new] = [old, new]
                    .map(|apk| apk.read_edited_entry(name).map(|content| content.map(Cow::into_owned)));
                delta.entries.push(EntryDelta { split, name: name.to_owned(), old: old?, new: new? });
            }
        }
        if !has_edited_code(old, new)? {
            return Ok(delta);
        }
        for ((apk, old_entries), new_entries) in old.apks.iter().zip(group_by_apk(old)).zip(group_by_apk(new))
        {
            let code = CodeDelta {
                old: read_contents(old, &old_entries)?,
                new: new_entries.into_iter().cloned().collect(),
            };
            delta.code.insert(apk.split_name().map(str::to_owned), code);
        }
        Ok(delta)
    }

    /// Applies the delta to `variant`. Fails, and leaves it unchanged, unless it has the delta's old content.
    fn try_apply(&self, variant: &mut App) -> Result<()> {
        let targets =
            self.entries.iter().map(|entry| entry.find_target(variant)).collect::<Result<Vec<_>>>()?;
        if !self.code.is_empty() {
            variant.dex_entries = self.build_dex_entries(variant)?;
        }
        for (entry, apk_index) in
            self.entries.iter().zip(targets).filter_map(|(entry, index)| Some((entry, index?)))
        {
            let apk = &mut variant.apks[apk_index];
            match &entry.new {
                Some(content) => apk.changes.put(&entry.name, content.clone()),
                None => apk.changes.remove(&entry.name),
            };
            apk.refresh_manifest(&entry.name);
        }
        Ok(())
    }

    fn build_dex_entries(&self, variant: &App) -> Result<Vec<DexEntry>> {
        let mut dex_entries = Vec::new();
        for (apk_index, (apk, own_entries)) in variant.apks.iter().zip(group_by_apk(variant)).enumerate() {
            let code = self.code.get(&apk.split_name().map(str::to_owned));
            if read_contents(variant, &own_entries)? != code.map_or(&[][..], |code| &code.old) {
                return Err(create_conflict_error("the code", apk));
            }
            for (index, new) in code.into_iter().flat_map(|code| &code.new).enumerate() {
                let mut entry =
                    own_entries.get(index).copied().filter(|_| !new.is_changed).unwrap_or(new).clone();
                entry.slot.archive_index = Some(apk_index);
                dex_entries.push(entry);
            }
        }
        Ok(dex_entries)
    }
}

impl EntryDelta {
    /// Returns the index of the APK in `variant` to change, or `None` if the variant does not need the entry.
    fn find_target(&self, variant: &App) -> Result<Option<usize>> {
        let split_index = variant.apks.iter().position(|apk| apk.split_name() == self.split.as_deref());
        // A standalone APK contains the entries of the splits for its ABI and screen density.
        let apk_index = split_index.unwrap_or(0);
        let apk = &variant.apks[apk_index];
        let content = apk.read_edited_entry(&self.name)?;
        match (content.as_deref(), self.old.as_deref()) {
            (Some(_), _) if self.new.is_none() => Ok(Some(apk_index)),
            (None, _) if self.new.is_none() => Ok(None),
            (None, None) if split_index.is_none() => {
                Ok(apk.has_sibling_entry(&self.name).then_some(apk_index))
            }
            (None, Some(_)) if split_index.is_none() => Ok(None),
            (actual, expected) if actual == expected => Ok(Some(apk_index)),
            _ => Err(create_conflict_error(&format!("`{}`", self.name), apk)),
        }
    }
}

fn create_conflict_error(subject: &str, apk: &ApkFile) -> Error {
    let message = format_args!(
        "{subject} differs between the bundle's variants, so the edit cannot be copied to this APK"
    );
    Error::invalid_operation(message).in_file(&apk.path)
}

fn has_edited_code(old: &App, new: &App) -> Result<bool> {
    for (old_entry, new_entry) in old.dex_entries.iter().zip(&new.dex_entries) {
        if new_entry.is_changed
            && (!old_entry.is_changed
                || old.read_raw_content(old_entry)? != new.read_raw_content(new_entry)?)
        {
            return Ok(true);
        }
    }
    Ok(old.dex_entries.len() != new.dex_entries.len())
}

/// Returns the DEX entries of each APK of `app`.
fn group_by_apk(app: &App) -> Vec<Vec<&DexEntry>> {
    let mut groups = vec![Vec::new(); app.apks.len()];
    app.dex_entries.iter().for_each(|entry| groups[entry.slot.archive_index.unwrap_or(0)].push(entry));
    groups
}

fn read_contents(app: &App, entries: &[&DexEntry]) -> Result<Vec<Bytes>> {
    entries.iter().map(|entry| app.read_raw_content(entry)).collect()
}
