//! The platform database: Android's API, built into the library.
//!
//! It lists every public class and member up to API level [`NEWEST_API_LEVEL`], and the system and unsupported APIs
//! of that release. A device has more: hidden members, hidden supertypes and later additions. So what the database
//! lists is on a device, but what it omits may be there too.
//!
//! ```
//! use dexsmith_analysis::platform::PlatformClass;
//! use dexsmith_dex::Mutf8;
//!
//! let class = PlatformClass::find(Mutf8::new(b"Ljava/util/Optional;")).unwrap();
//! assert_eq!(class.api_level(), Some(24));
//! assert_eq!(class.generic_signature().unwrap(), "<T:Ljava/lang/Object;>Ljava/lang/Object;");
//! ```

pub mod format;
mod names;

use std::cmp::Ordering;
use std::ffi::CStr;
use std::ops::Range;
use std::sync::LazyLock;

use dexsmith_dex::{AccessFlags, Mutf8};
use zerocopy::little_endian::{U16, U32};
use zerocopy::{FromBytes, Immutable, Unaligned};

use self::format::{ClassRecord, DetailRecord, Header, MemberRecord, Section};
pub use self::names::{is_in_platform_package, is_platform_name};
use crate::hierarchy::{MemberKind, Signature};

/// The API level of the newest release that the database describes.
pub const NEWEST_API_LEVEL: u32 = 34;

/// The sections of the file. It is part of the source tree, so an index that is out of range is a bug.
struct Database {
    classes: &'static [ClassRecord],
    supertypes: &'static [U16],
    class_hash_table: &'static [U16],
    types: &'static [U32],
    type_list_offsets: &'static [U32],
    type_lists: &'static [U16],
    members: &'static [MemberRecord],
    names: &'static [u8],
    details: &'static [DetailRecord],
    generic_signatures: &'static [u8],
}

static DATABASE: LazyLock<Database> = LazyLock::new(|| Database {
    classes: read_section(Section::Classes),
    supertypes: read_section(Section::Supertypes),
    class_hash_table: read_section(Section::ClassHashTable),
    types: read_section(Section::Types),
    type_list_offsets: read_section(Section::TypeListOffsets),
    type_lists: read_section(Section::TypeLists),
    members: read_section(Section::Members),
    names: read_section(Section::Names),
    details: read_section(Section::Details),
    generic_signatures: read_section(Section::GenericSignatures),
});

fn read_section<T: FromBytes + Immutable + Unaligned>(section: Section) -> &'static [T] {
    static BYTES: &[u8] = include_bytes!("../../data/platform.bin");
    let (offsets, _) = Header::ref_from_prefix(BYTES).expect("the database starts with a header");
    let [start, end] = [section as usize, section as usize + 1].map(|index| offsets[index].get() as usize);
    <[T]>::ref_from_bytes(&BYTES[start..end]).expect("a section contains whole records")
}

impl Database {
    #[inline]
    fn get_name(&self, offset: u32) -> Mutf8<'static> {
        let names = &self.names[offset as usize..];
        Mutf8::new(&names[1..=usize::from(names[0])])
    }

    #[inline]
    fn get_descriptor(&self, type_index: u16) -> Mutf8<'static> {
        self.get_name(self.types[usize::from(type_index)].get())
    }

    fn get_type_list(&self, list_index: U16) -> TypeList {
        let offsets = &self.type_list_offsets[usize::from(list_index.get())..];
        TypeList(self.type_lists[offsets[0].get() as usize..offsets[1].get() as usize].iter())
    }

    fn get_generic_signature(&self, offset: U32) -> Option<Mutf8<'static>> {
        let signature = CStr::from_bytes_until_nul(&self.generic_signatures[offset.get() as usize..]).ok()?;
        (!signature.is_empty()).then(|| Mutf8::new(signature.to_bytes()))
    }
}

/// An iterator over type descriptors.
#[derive(Debug, Clone, Default)]
pub struct TypeList(std::slice::Iter<'static, U16>);

impl Iterator for TypeList {
    type Item = Mutf8<'static>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(|type_index| DATABASE.get_descriptor(type_index.get()))
    }
}

/// A class or an interface of the platform.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PlatformClass(u16);

impl PlatformClass {
    /// Returns every class, in index order.
    pub fn all() -> impl ExactSizeIterator<Item = Self> + Clone {
        (0..DATABASE.classes.len() as u16 - 1).map(Self)
    }

    /// Finds the class with `descriptor`, such as `Landroid/app/Activity;`.
    #[inline]
    pub fn find(descriptor: Mutf8<'_>) -> Option<Self> {
        if descriptor.as_bytes().len() > u8::MAX.into() || !is_platform_name(descriptor) {
            return None;
        }
        let table = DATABASE.class_hash_table;
        (format::hash_descriptor(descriptor.as_bytes())..)
            .map_while(|slot| table[slot & (table.len() - 1)].get().checked_sub(1).map(Self))
            .find(|class| class.descriptor() == descriptor)
    }

    /// Returns the class at `index`, if the database has that many.
    #[inline]
    pub(crate) fn from_index(index: usize) -> Option<Self> {
        (index + 1 < DATABASE.classes.len()).then_some(Self(index as u16))
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }

    /// Returns the descriptor of the class.
    #[inline]
    pub fn descriptor(self) -> Mutf8<'static> {
        DATABASE.get_descriptor(self.0)
    }

    /// Returns the flags as a DEX file has them, or `None` if only the name of the class is known.
    #[inline]
    pub fn access(self) -> Option<AccessFlags> {
        // The virtual machine treats a protected nested class as public.
        let access = self.source_access()? - AccessFlags::STATIC - AccessFlags::PROTECTED;
        Some(access | AccessFlags::PUBLIC)
    }

    /// Like [`access`](Self::access), but a nested class may be static or protected.
    #[inline]
    pub fn source_access(self) -> Option<AccessFlags> {
        let record = self.record();
        let access = AccessFlags::from_bits_retain(record.access.get().into());
        (record.properties & format::NAME_ONLY == 0).then_some(access)
    }

    /// Returns the API level that added the class, or `None` if it is not in the public API.
    pub fn api_level(self) -> Option<u32> {
        to_api_level(self.record().api_level)
    }

    /// Returns the generic signature, in the syntax of a class file, if the class has one.
    pub fn generic_signature(self) -> Option<Mutf8<'static>> {
        DATABASE.get_generic_signature(self.record().generic_signature)
    }

    /// Returns the nearest public superclass, and then the public interfaces.
    pub fn direct_supertypes(self) -> impl Iterator<Item = Self> + Clone {
        let Range { start, end } = self.supertype_range();
        DATABASE.supertypes[start as usize..end as usize].iter().map(|index| Self(index.get()))
    }

    /// Returns the direct supertypes of all classes, concatenated.
    pub(crate) fn all_supertypes() -> impl Iterator<Item = Self> {
        DATABASE.supertypes.iter().map(|index| Self(index.get()))
    }

    /// Returns the range of this class in [`all_supertypes`](Self::all_supertypes).
    #[inline]
    pub(crate) fn supertype_range(self) -> Range<u32> {
        let records = &DATABASE.classes[self.index()..];
        records[0].first_supertype.get().into()..records[1].first_supertype.get().into()
    }

    /// Returns the fields or the methods that the class declares, in signature order.
    pub fn members(self, kind: MemberKind) -> impl Iterator<Item = PlatformMember> {
        let members = self.get_member_range(kind).map(move |index| PlatformMember { index, kind });
        members.filter(|member| !member.has_property(format::INHERITED))
    }

    /// Finds the member with `signature` that the class declares.
    #[inline]
    pub fn find_member(self, signature: Signature<'_>) -> Option<PlatformMember> {
        self.find_record(signature).filter(|member| !member.has_property(format::INHERITED))
    }

    /// Returns true if the class declares a final method.
    #[inline]
    pub fn has_final_method(self) -> bool {
        self.record().properties & format::HAS_FINAL_METHOD != 0
    }

    /// Returns the lowest API level at which a reference to `signature` in this class resolves, or `None` if the
    /// member is not in the public API. It can be lower than the level of the class that now declares the member.
    pub fn find_api_level(self, signature: Signature<'_>) -> Option<u32> {
        match self.find_record(signature) {
            Some(member) => member.api_level(),
            None => {
                let levels =
                    self.direct_supertypes().filter_map(|supertype| supertype.find_api_level(signature));
                Some(levels.min()?.max(self.api_level()?))
            }
        }
    }

    fn find_record(self, signature: Signature<'_>) -> Option<PlatformMember> {
        let (kind, name) = (signature.kind(), signature.name().ok()?);
        let Range { mut start, mut end } = self.get_member_range(kind);
        while start < end {
            let member = PlatformMember { index: start.midpoint(end), kind };
            // Names in the database are ASCII, so their bytes have the order of the string pool.
            let order = match member.name().as_bytes().cmp(name.as_bytes()) {
                Ordering::Equal => Signature::Platform(member).compare_types(signature).ok()?,
                order => order,
            };
            match order {
                Ordering::Equal => return Some(member),
                Ordering::Less => start = member.index + 1,
                Ordering::Greater => end = member.index,
            }
        }
        None
    }

    #[inline]
    fn get_member_range(self, kind: MemberKind) -> Range<u32> {
        let records = &DATABASE.classes[self.index()..];
        let first_method = records[0].first_member.get() + u32::from(records[0].field_count.get());
        match kind {
            MemberKind::Field => records[0].first_member.get()..first_method,
            MemberKind::Method => first_method..records[1].first_member.get(),
        }
    }

    #[inline]
    fn record(self) -> &'static ClassRecord {
        &DATABASE.classes[self.index()]
    }
}

/// A field or a method of the platform.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PlatformMember {
    pub(crate) index: u32,
    pub(crate) kind: MemberKind,
}

impl PlatformMember {
    /// Returns the name of the member.
    #[inline]
    pub fn name(self) -> Mutf8<'static> {
        DATABASE.get_name(self.record().name_and_properties.get() & ((1 << format::NAME_OFFSET_BITS) - 1))
    }

    /// Returns the type of a field, or the return type of a method and then its parameter types.
    pub fn types(self) -> TypeList {
        DATABASE.get_type_list(self.record().types)
    }

    /// Returns the flags, or `None` if only the signature is known. `native` and `synchronized` are not part of
    /// the API, and are omitted.
    #[inline]
    pub fn access(self) -> Option<AccessFlags> {
        let mut access = AccessFlags::from_bits_retain(self.record().access.into());
        access.set(AccessFlags::CONSTRUCTOR, self.has_property(format::CONSTRUCTOR));
        access.set(AccessFlags::ABSTRACT, self.has_property(format::ABSTRACT));
        access.set(AccessFlags::ENUM, self.has_property(format::ENUM_CONSTANT));
        (!self.has_property(format::NAME_ONLY)).then_some(access)
    }

    /// Returns the API level that added the member, or `None` if it is not in the public API.
    pub fn api_level(self) -> Option<u32> {
        to_api_level(self.record().api_level)
    }

    /// Returns the generic signature, in the syntax of a class file, if the member has one.
    pub fn generic_signature(self) -> Option<Mutf8<'static>> {
        DATABASE.get_generic_signature(self.find_details()?.generic_signature)
    }

    /// Returns the exceptions that the method declares.
    pub fn exceptions(self) -> TypeList {
        self.find_details().map(|details| DATABASE.get_type_list(details.exceptions)).unwrap_or_default()
    }

    fn find_details(self) -> Option<&'static DetailRecord> {
        let details = DATABASE.details;
        Some(&details[details.binary_search_by_key(&self.index, |record| record.member_index.get()).ok()?])
    }

    #[inline]
    fn has_property(self, property: u8) -> bool {
        (self.record().name_and_properties.get() >> format::NAME_OFFSET_BITS) as u8 & property != 0
    }

    #[inline]
    fn record(self) -> &'static MemberRecord {
        &DATABASE.members[self.index as usize]
    }
}

fn to_api_level(stored_level: u8) -> Option<u32> {
    (stored_level != 0).then_some(stored_level.into())
}
