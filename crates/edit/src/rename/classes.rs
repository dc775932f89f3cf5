//! Decides the new name of each class.

use dexsmith_analysis::hierarchy::is_platform_name;
use dexsmith_analysis::platform::PlatformClass;
use dexsmith_dex::{Mutf8, descriptor, names};
use foldhash::{HashMap, HashMapExt, HashSet};

use super::mapping::{MappedClass, Mapping};
use super::symbols::{Interner, SymbolTable, TypeId};
use super::{Direction, SkipReason, SkippedRename};

/// The prefix of the obfuscated names under which R8 lists classes that it inlined and removed.
const REMOVED_CLASS_PREFIX: &[u8] = b"R8$$REMOVED$$CLASS$$";

/// The mapping's request for one class.
struct ClassRename<'m> {
    requested_descriptor: Vec<u8>,
    /// Whether the mapping requests a descriptor other than the current one.
    is_requested: bool,
    /// The mapping's entries for the class. There are several if the mapping repeats the class.
    mapped_classes: Vec<&'m MappedClass>,
    skip_reason: Option<SkipReason>,
}

impl ClassRename<'_> {
    fn new_descriptor(&self) -> Option<&[u8]> {
        (self.is_requested && self.skip_reason.is_none()).then_some(&self.requested_descriptor)
    }
}

pub(super) struct ClassRenames<'m> {
    renames: Vec<ClassRename<'m>>,
    /// The current descriptor of each of `renames`.
    old_descriptors: Interner<Vec<u8>>,
    /// The index in `renames` of each type that the mapping lists.
    type_renames: Vec<Option<usize>>,
    /// Whether the program is an app, whose classes those of the platform shadow. Other code may be the platform.
    is_app: bool,
}

/// Converts a Java class name such as `com.example.Gate` to a descriptor.
pub(super) fn to_descriptor(java_name: &[u8]) -> Vec<u8> {
    descriptor::from_class_name(Mutf8::new(java_name)).into_bytes()
}

fn is_platform_class(descriptor: &[u8]) -> bool {
    is_platform_name(Mutf8::new(descriptor)) && PlatformClass::find(Mutf8::new(descriptor)).is_some()
}

impl<'m> ClassRenames<'m> {
    /// Collects the requests of `mapping`. `components` are the descriptors that a manifest names, which must not
    /// move to the default package.
    pub fn from_mapping(
        mapping: &'m Mapping,
        direction: Direction,
        components: &HashSet<Vec<u8>>,
        is_app: bool,
    ) -> Self {
        let mut renames = Vec::<ClassRename<'m>>::with_capacity(mapping.classes.len());
        let mut old_descriptors =
            Interner::with_capacity_and_hasher(mapping.classes.len(), Default::default());
        for class in &mapping.classes {
            if mapping.get_text(class.obfuscated).starts_with(REMOVED_CLASS_PREFIX) {
                continue;
            }
            let (old, new) = direction.to_old_and_new(class.original, class.obfuscated);
            let [old, new] = [old, new].map(|name| to_descriptor(mapping.get_text(name)));
            let is_valid = descriptor::is_valid(Mutf8::new(&new))
                && !names::has_space(Mutf8::new(&new))
                && (new.contains(&b'/') || !components.contains(&old));
            let is_requested = old != new;
            match renames.get_mut(old_descriptors.insert_full(old).0) {
                None => renames.push(ClassRename {
                    requested_descriptor: new,
                    is_requested,
                    mapped_classes: vec![class],
                    skip_reason: (!is_valid).then_some(SkipReason::Invalid),
                }),
                Some(rename) if rename.requested_descriptor == new => rename.mapped_classes.push(class),
                Some(rename) => {
                    rename.is_requested = true;
                    rename.skip_reason.get_or_insert(SkipReason::Ambiguous);
                }
            }
        }
        Self { renames, old_descriptors, type_renames: Vec::new(), is_app }
    }

    /// Associates the requests with the program's types, and skips those for platform classes and those that collide.
    pub fn resolve_class_names(&mut self, symbols: &SymbolTable<'_>) {
        self.type_renames =
            symbols.descriptors.iter().map(|&ty| self.old_descriptors.get_index_of(ty)).collect();
        for (rename, old) in self.renames.iter_mut().zip(&self.old_descriptors) {
            let is_app_class =
                || symbols.descriptors.get_index_of(&old[..]).is_some_and(|ty| symbols.is_app_class(ty));
            let is_shadowed = |descriptor| self.is_app && is_platform_class(descriptor);
            if (is_platform_name(Mutf8::new(old)) && !is_app_class()) || is_shadowed(old) {
                rename.skip_reason = Some(SkipReason::Library);
                rename.mapped_classes.clear();
            } else if is_shadowed(&rename.requested_descriptor) {
                rename.skip_reason.get_or_insert(SkipReason::Collision);
            }
        }
        self.skip_collisions(symbols);
    }

    /// Skips the renames of `types` for their reasons, and then those that collide with the descriptors that `types`
    /// retain. Returns true if there are any.
    pub fn skip_renames(
        &mut self,
        types: impl Iterator<Item = (TypeId, SkipReason)>,
        symbols: &SymbolTable<'_>,
    ) -> bool {
        let mut has_skipped_rename = false;
        for (ty, reason) in types {
            if let Some(index) =
                self.type_renames[ty].filter(|&index| self.renames[index].new_descriptor().is_some())
            {
                self.renames[index].skip_reason = Some(reason);
                has_skipped_rename = true;
            }
        }
        if has_skipped_rename {
            self.skip_collisions(symbols);
        }
        has_skipped_rename
    }

    /// Returns true if a device loads the platform's definition of `class` instead of the app's.
    pub fn is_shadowed(&self, class: TypeId, symbols: &SymbolTable<'_>) -> bool {
        self.is_app
            && symbols.types[class].class.is_some_and(|class| class.to_platform_class().is_some())
            && is_platform_class(symbols.descriptors[class])
    }

    /// Skips each rename whose new descriptor is not unique. A skipped class retains its old descriptor, which may
    /// collide with another rename in turn.
    fn skip_collisions(&mut self, symbols: &SymbolTable<'_>) {
        let mut renames_by_target: HashMap<&[u8], Vec<usize>> = HashMap::with_capacity(self.renames.len());
        for (index, rename) in self.renames.iter().enumerate() {
            if let Some(descriptor) = rename.new_descriptor() {
                renames_by_target.entry(descriptor).or_default().push(index);
            }
        }
        let unchanged_types = (0..symbols.types.len()).filter(|&ty| self.get_new_descriptor(ty).is_none());
        let shared_targets =
            renames_by_target.iter().filter(|(_, indices)| indices.len() > 1).map(|(&target, _)| target);
        let mut unavailable =
            Vec::from_iter(unchanged_types.map(|ty| symbols.descriptors[ty]).chain(shared_targets));
        let mut skipped_indices = Vec::new();
        while let Some(descriptor) = unavailable.pop() {
            for index in renames_by_target.remove(descriptor).unwrap_or_default() {
                skipped_indices.push(index);
                unavailable.push(&self.old_descriptors[index]);
            }
        }
        skipped_indices
            .into_iter()
            .for_each(|index| self.renames[index].skip_reason = Some(SkipReason::Collision));
    }

    fn get_rename(&self, class: TypeId) -> Option<&ClassRename<'m>> {
        self.type_renames[class].map(|index| &self.renames[index])
    }

    /// Returns the mapping's entries for `class`, which list its members.
    pub fn get_mapped_classes(&self, class: TypeId) -> &[&'m MappedClass] {
        self.get_rename(class).map_or(&[], |rename| &rename.mapped_classes)
    }

    /// Returns the descriptor that the mapping gives `class`, even if that rename is skipped.
    pub fn get_requested_descriptor(&self, class: TypeId) -> Option<&[u8]> {
        Some(&self.get_rename(class)?.requested_descriptor)
    }

    /// Returns the new descriptor of `class`, if it is renamed. Returns `None` for an array type.
    pub fn get_new_descriptor(&self, class: TypeId) -> Option<&[u8]> {
        self.get_rename(class)?.new_descriptor()
    }

    /// Returns the new descriptor of the class with `descriptor`, which need not be in any type pool.
    pub fn find_new_descriptor(&self, descriptor: &[u8]) -> Option<&[u8]> {
        self.renames[self.old_descriptors.get_index_of(descriptor)?].new_descriptor()
    }

    /// Returns the program's classes that are not renamed although the mapping requests it.
    pub fn list_skipped_renames(&self) -> impl Iterator<Item = SkippedRename> {
        self.type_renames.iter().flatten().filter_map(|&index| {
            let rename = &self.renames[index];
            let reason = rename.skip_reason.filter(|_| rename.is_requested)?;
            let [item, requested_name] = [&self.old_descriptors[index], &rename.requested_descriptor]
                .map(|descriptor| Mutf8::new(descriptor).to_string());
            Some(SkippedRename { item, requested_name: Some(requested_name), reason })
        })
    }
}
