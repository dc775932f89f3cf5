//! What an app's class loaders can load: the versions of its DEX files, and the classes of its isolated splits.

use dexsmith_apk::{AppApk, SplitLoaders};
use dexsmith_base::{Diagnostic, ItemRef, Mutf8, Rule, Severity};
use dexsmith_dex::{DexFile, Pool, TypeIdx, descriptor};
use dexsmith_edit::FileSlot;
use foldhash::{HashMap, HashSet};

use crate::App;

/// The DEX files of an app in load order, each with the index of its APK.
pub(crate) struct AppCode<'a>(Vec<(usize, DexFile<'a>)>);

impl<'a> AppCode<'a> {
    /// Collects `files`: the slot of each DEX file or container, with its members.
    pub fn new<'s>(files: impl IntoIterator<Item = (&'s FileSlot, Vec<DexFile<'a>>)>) -> Self {
        let to_dexes = |(slot, members): (&FileSlot, Vec<_>)| {
            let apk_index = slot.archive_index.unwrap_or(0);
            members.into_iter().map(move |dex| (apk_index, dex))
        };
        Self(files.into_iter().flat_map(to_dexes).collect())
    }

    pub(super) fn list_files(&self) -> Vec<DexFile<'a>> {
        self.0.iter().map(|&(_, dex)| dex).collect()
    }

    pub(super) fn count_class_definitions(&self) -> usize {
        self.0.iter().map(|(_, dex)| dex.class_defs().len()).sum()
    }

    /// Returns a warning for each of `apks` that installs on an API level which cannot load one of its DEX files.
    pub(super) fn check_versions<B>(&self, apks: &[AppApk<'_, B>]) -> impl Iterator<Item = Diagnostic> {
        self.0.chunk_by(|left, right| left.0 == right.0).filter_map(|dexes| {
            let (apk, version) = (&apks[dexes[0].0], dexes.iter().map(|(_, dex)| dex.version()).max()?);
            let (min_sdk, required) = (apk.manifest.min_sdk.max(apks[0].manifest.min_sdk), version.min_api());
            let message = format!(
                "minSdk is {min_sdk}, but Android loads DEX version {version} only from API level {required}"
            );
            (min_sdk < required).then(|| Diagnostic::warning(Rule::Version, message).in_file(apk.path))
        })
    }

    /// Indexes which of `loaders` define each class.
    pub(super) fn index_classes(&self, loaders: SplitLoaders) -> Isolation<'_, 'a> {
        let mut definitions: HashMap<_, Vec<_>> = HashMap::default();
        for &(apk_index, ref dex) in &self.0 {
            for class in read_descriptors(dex, dex.class_defs().iter().map(|def| def.ty())) {
                let apk_indices = definitions.entry(class).or_default();
                apk_indices.extend((apk_indices.last() != Some(&apk_index)).then_some(apk_index));
            }
        }
        Isolation { code: self, loaders, definitions }
    }
}

/// The classes of an app with isolated splits.
pub(super) struct Isolation<'c, 'a> {
    code: &'c AppCode<'a>,
    loaders: SplitLoaders,
    /// The indices of the APKs that define each class, in ascending order.
    definitions: HashMap<Mutf8<'a>, Vec<usize>>,
}

/// A reference from the code of one APK to a class that its class loader cannot see.
#[derive(Clone, Copy)]
pub(super) struct InvisibleReference<'a> {
    pub apk_index: usize,
    pub class: Mutf8<'a>,
    defining_apk_index: usize,
}

impl<'a> Isolation<'_, 'a> {
    /// If the app defines `class` but the APK at `apk_index` cannot load it, returns the index of an APK that does.
    pub fn find_invisible_definition(&self, apk_index: usize, class: Mutf8<'_>) -> Option<usize> {
        let defining_indices = self.definitions.get(&class)?;
        let is_visible = self
            .loaders
            .list_visible_apks(apk_index)
            .any(|index| defining_indices.binary_search(&index).is_ok());
        (!is_visible).then_some(defining_indices[0])
    }

    /// Returns the distinct invisible classes in the type pools of each APK.
    pub fn find_invisible_references(&self) -> Vec<InvisibleReference<'a>> {
        let (mut references, mut seen) = (Vec::new(), HashSet::default());
        for &(apk_index, ref dex) in &self.code.0 {
            for ty in read_descriptors(dex, (0..dex.count(Pool::Type) as u32).map(TypeIdx)) {
                let class = descriptor::split_array(ty).1;
                if let Some(defining_apk_index) = self.find_invisible_definition(apk_index, class)
                    && seen.insert((apk_index, class))
                {
                    references.push(InvisibleReference { apk_index, class, defining_apk_index });
                }
            }
        }
        references
    }
}

impl InvisibleReference<'_> {
    pub fn to_finding(self, app: &App, severity: Severity) -> Diagnostic {
        let (user, owner) = (&app.apks[self.apk_index], &app.apks[self.defining_apk_index].name);
        let message = format!(
            "the code of {} refers to this class of {owner}, but cannot load it because the splits are isolated",
            user.name
        );
        Diagnostic::new(severity, Rule::IsolatedSplit, message)
            .in_file(&user.path)
            .in_item(ItemRef::Class(self.class.to_buf()))
            .with_help("an APK sees only its own classes, the base's and those of its <uses-split>; a new class is added to the split that it depends on")
    }
}

/// Yields the readable descriptors of `types`. In a valid file they do not overlap, so it stops when their total
/// length exceeds the file's.
fn read_descriptors<'a>(
    dex: &DexFile<'a>,
    types: impl Iterator<Item = TypeIdx>,
) -> impl Iterator<Item = Mutf8<'a>> {
    let descriptors = types.filter_map(|ty| dex.descriptor(ty).ok());
    descriptors.scan(dex.bytes().len(), |remaining_bytes, descriptor| {
        *remaining_bytes = remaining_bytes.checked_sub(descriptor.as_bytes().len())?;
        Some(descriptor)
    })
}
