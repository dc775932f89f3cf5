//! The package of each type, before and after a rename.

use dexsmith_dex::{Mutf8, descriptor};

use super::classes::ClassRenames;
use super::symbols::{Interner, SymbolTable, TypeId};

/// A dense index that identifies a package name.
pub(super) type PackageId = usize;

pub(super) struct Packages {
    /// The package of each type in the input.
    pub before: Vec<PackageId>,
    /// The package of each type in the output.
    pub after: Vec<PackageId>,
    /// Whether the classes of one package move to different packages.
    pub has_split: bool,
    /// Whether classes of different packages move to one package.
    pub has_merge: bool,
}

impl Packages {
    pub fn new(symbols: &SymbolTable<'_>, classes: &ClassRenames<'_>) -> Self {
        let mut names = Interner::default();
        let mut intern_package = |class| names.insert_full(descriptor::get_package(Mutf8::new(class))).0;
        let (before, after): (Vec<_>, Vec<_>) = (symbols.types.iter())
            .map(|ty| {
                let before = intern_package(symbols.descriptors[ty.element]);
                (before, classes.get_new_descriptor(ty.element).map_or(before, &mut intern_package))
            })
            .unzip();
        let has_several_targets = |sources: &[PackageId], targets: &[PackageId]| {
            let mut first_targets = vec![None; names.len()];
            let mut classes = (0..sources.len()).filter(|&ty| symbols.descriptors[ty].starts_with(b"L"));
            classes.any(|ty| *first_targets[sources[ty]].get_or_insert(targets[ty]) != targets[ty])
        };
        let (has_split, has_merge) =
            (has_several_targets(&before, &after), has_several_targets(&after, &before));
        Self { before, after, has_split, has_merge }
    }

    /// Returns true if the two types are in the same package before the rename, but not after it.
    pub fn is_package_split(&self, first: TypeId, second: TypeId) -> bool {
        self.before[first] == self.before[second] && self.after[first] != self.after[second]
    }

    /// Returns true if `ty` moves to another package.
    pub fn is_moved(&self, ty: TypeId) -> bool {
        self.before[ty] != self.after[ty]
    }

    /// Returns true if any two classes start or stop sharing a package.
    pub fn is_partition_changed(&self) -> bool {
        self.has_split || self.has_merge
    }
}
