//! Follows the offsets from the id tables to data items, to determine the owner of each item.

use dexsmith_base::{Budget, BudgetKind};
use dexsmith_dex::raw::{self, Section, U32};
use dexsmith_dex::{ClassData, Cursor, DexFile, Directory, Pool, Reference, Result};

use crate::bit_set::BitSet;
use crate::layout::{CLASS_POINTERS, DIRECTORY_LISTS, find_in_map, get_class_offsets, get_directory_lists};
use crate::limits::BYTES_CHARGED_PER_POINTER;

/// A stored offset of an item.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pointer {
    /// The section that the target should be in.
    pub section: Section,
    pub target: u32,
    /// The pool entry, class or member that the target belongs to.
    pub owner: Reference,
}

/// Calls `visit` with the first pointer to each offset in the file. Unreadable items are skipped.
pub(crate) fn for_each_pointer(dex: &DexFile<'_>, visit: &mut dyn FnMut(Pointer)) {
    for_each_stored_offset(dex, &mut |pointer| {
        if (pointer.target as usize) < dex.bytes().len() {
            visit(pointer);
        }
    });
}

/// Like [`for_each_pointer`], but also visits each pointer beyond the end of the file.
pub(crate) fn for_each_stored_offset(dex: &DexFile<'_>, visit: &mut dyn FnMut(Pointer)) {
    let size = dex.bytes().len();
    let mut walker = PointerWalker {
        dex,
        visit,
        followed: BitSet::new(size),
        budget: Budget::new(BudgetKind::Checking, [size]),
    };
    let header = dex.header();
    let table = |span: raw::Span, pool| {
        let rows: &[U32] = dex.cursor(span.offset.get()).read_records(dex.count(pool)).unwrap_or_default();
        (0..).zip(rows).map(move |(index, row)| (row.get(), Reference { pool, index }))
    };
    for (target, owner) in table(header.string_ids, Pool::String) {
        walker.follow(Section::StringData, target, owner);
    }
    for (target, owner) in table(find_in_map(dex.map(), Section::CallSiteIds), Pool::CallSite) {
        walker.follow(Section::EncodedArrays, target, owner);
    }
    for class in dex.class_defs() {
        for (target, (.., section)) in get_class_offsets(class).into_iter().zip(CLASS_POINTERS) {
            walker.follow(section, target, class.ty().into());
        }
    }
    let protos =
        dex.cursor(header.proto_ids.offset.get()).read_records::<raw::ProtoId>(dex.count(Pool::Proto));
    for (index, proto) in (0..).zip(protos.unwrap_or_default()) {
        walker.follow(Section::TypeLists, proto.parameters_off.get(), Reference { pool: Pool::Proto, index });
    }
}

struct PointerWalker<'w, 'a> {
    dex: &'w DexFile<'a>,
    visit: &'w mut dyn FnMut(Pointer),
    followed: BitSet,
    budget: Budget,
}

impl PointerWalker<'_, '_> {
    fn follow(&mut self, section: Section, target: u32, owner: Reference) {
        // An offset beyond the file has no bit in `followed`, and no children.
        if target != 0 && (self.followed.insert(target as usize) || target as usize >= self.dex.bytes().len())
        {
            (self.visit)(Pointer { section, target, owner });
            _ = self.follow_children(section, self.dex.cursor(target), owner);
        }
    }

    /// Charges for `entry_count` list entries. Returns false if the budget is exhausted.
    fn try_charge(&self, entry_count: usize) -> bool {
        self.budget.charge(entry_count.saturating_mul(BYTES_CHARGED_PER_POINTER)).is_ok()
    }

    fn follow_children(&mut self, section: Section, mut cursor: Cursor<'_>, owner: Reference) -> Result<()> {
        match section {
            Section::Code => {
                self.follow(
                    Section::DebugInfo,
                    cursor.read_record::<raw::CodeHeader>()?.debug_info_off.get(),
                    owner,
                );
            }
            Section::AnnotationSets => self.follow_list(cursor.read_list()?, Section::Annotations, owner),
            Section::ParameterSets => self.follow_list(cursor.read_list()?, Section::AnnotationSets, owner),
            Section::AnnotationDirectories => self.follow_directory(&Directory::read(&mut cursor)?, owner),
            Section::ClassData => self.follow_class_data(ClassData::read(cursor)?)?,
            _ => {}
        }
        Ok(())
    }

    fn follow_list(&mut self, targets: &[U32], section: Section, owner: Reference) {
        if !self.try_charge(targets.len()) {
            return;
        }
        for target in targets {
            self.follow(section, target.get(), owner);
        }
    }

    fn follow_directory(&mut self, directory: &Directory<'_>, class: Reference) {
        self.follow(Section::AnnotationSets, directory.class.map_or(0, |set| set.get()), class);
        for (entries, (pool, section)) in get_directory_lists(directory).into_iter().zip(DIRECTORY_LISTS) {
            if !self.try_charge(entries.len()) {
                return;
            }
            for entry in entries {
                self.follow(
                    section,
                    entry.annotations_off.get(),
                    Reference { pool, index: entry.member_idx.get() },
                );
            }
        }
    }

    fn follow_class_data(&mut self, mut members: ClassData<'_>) -> Result<()> {
        while self.try_charge(1)
            && let Some(member) = members.next().transpose()?
        {
            let owner = Reference { pool: Pool::Method, index: member.index };
            self.follow(Section::Code, member.code.map_or(0, |code| code.get()), owner);
        }
        Ok(())
    }
}
