//! The layout of `data/platform.bin`, which `cargo xtask platform` writes.
//!
//! The file is a [`Header`] followed by its sections. Every record is little-endian and unaligned, so the
//! database is read in place, and costs nothing until a page of it is touched.

use zerocopy::little_endian::{U16, U32};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// The sections, in file order.
#[derive(Debug, Clone, Copy)]
pub enum Section {
    /// A [`ClassRecord`] for each class, and one more that ends the ranges of the last.
    Classes,
    /// The class indices of the direct supertypes, as `u16`: the superclass, then the interfaces.
    Supertypes,
    /// An open-addressing table of `u16`, with linear probing from [`hash_descriptor`]. A slot is a class
    /// index plus one, or zero.
    ClassHashTable,
    /// The offset in `Names` of each type descriptor, as `u32`. A class has the same index as its type.
    Types,
    /// The start of each type list in `TypeLists`, as `u32`, and the end of the last.
    TypeListOffsets,
    /// Type indices, as `u16`.
    TypeLists,
    /// The [`MemberRecord`]s of each class: fields, then methods, each in the order of a DEX file's pools.
    Members,
    /// Member names and type descriptors, each preceded by its length in one byte.
    Names,
    /// A [`DetailRecord`] for each member that has one, sorted by member index.
    Details,
    /// Generic signatures, each followed by a NUL byte. The one at offset zero is empty.
    GenericSignatures,
}

/// The number of [`Section`]s.
pub const SECTION_COUNT: usize = Section::GenericSignatures as usize + 1;

/// The start offset of each section, and the size of the file.
pub type Header = [U32; SECTION_COUNT + 1];

/// A class or an interface.
#[derive(Debug, Clone, Copy, Default, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
pub struct ClassRecord {
    /// The index of the first field in [`Section::Members`].
    pub first_member: U32,
    /// An offset in [`Section::GenericSignatures`].
    pub generic_signature: U32,
    /// The index of the superclass in [`Section::Supertypes`].
    pub first_supertype: U16,
    /// The number of fields, which precede the methods.
    pub field_count: U16,
    /// The access flags, with those of the `InnerClass` annotation.
    pub access: U16,
    /// The API level that added the class, or zero if it is not in the public API.
    pub api_level: u8,
    /// A combination of [`NAME_ONLY`] and [`HAS_FINAL_METHOD`].
    pub properties: u8,
}

/// A field or a method.
#[derive(Debug, Clone, Copy, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
pub struct MemberRecord {
    /// An offset in [`Section::Names`] in the low [`NAME_OFFSET_BITS`], and the member's properties above them: a
    /// combination of [`NAME_ONLY`], [`INHERITED`] and [`CONSTRUCTOR`].
    pub name_and_properties: U32,
    /// The index of a type list: the type of a field, or the return type and the parameters of a method.
    pub types: U16,
    /// The low byte of the access flags. Only `abstract` and `enum` are outside it, in the properties.
    pub access: u8,
    /// The API level that added the member, or zero if it is not in the public API.
    pub api_level: u8,
}

/// The generic signature and the declared exceptions of a member.
#[derive(Debug, Clone, Copy, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
pub struct DetailRecord {
    /// An index in [`Section::Members`].
    pub member_index: U32,
    /// An offset in [`Section::GenericSignatures`].
    pub generic_signature: U32,
    /// The index of a type list.
    pub exceptions: U16,
}

/// The width of the offset in [`MemberRecord::name_and_properties`].
pub const NAME_OFFSET_BITS: u32 = 24;

/// The sources give only the name and the API level. The flags and the supertypes are unknown.
pub const NAME_ONLY: u8 = 1 << 0;
/// The class declares a final method.
pub const HAS_FINAL_METHOD: u8 = 1 << 1;
/// The class inherits the member. The record exists because the class had the member before its supertype did,
/// or only afterward.
pub const INHERITED: u8 = 1 << 2;
/// The method is a constructor.
pub const CONSTRUCTOR: u8 = 1 << 3;
/// The method is abstract.
pub const ABSTRACT: u8 = 1 << 4;
/// The field is an enum constant.
pub const ENUM_CONSTANT: u8 = 1 << 5;

/// The first classes of the database, whose indices are constants of `ClassId`.
pub const CORE_CLASSES: [&str; 7] = [
    "Ljava/lang/Object;",
    "Ljava/lang/Throwable;",
    "Ljava/lang/String;",
    "Ljava/lang/Class;",
    "Ljava/lang/invoke/MethodHandle;",
    "Ljava/lang/invoke/MethodType;",
    "Ljava/lang/invoke/VarHandle;",
];

/// Returns the first slot to probe for `descriptor`, modulo the size of [`Section::ClassHashTable`]. Unlike that
/// of a hash map, this function is part of a file format.
#[inline]
pub fn hash_descriptor(descriptor: &[u8]) -> usize {
    crc32fast::hash(descriptor) as usize
}
