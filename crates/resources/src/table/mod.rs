//! Parses `resources.arsc`, and looks up the name and values of a resource.

mod editor;
mod entry;
mod ids;
mod merge;
mod package_name;
mod package_writer;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use foldhash::HashSet;
use zerocopy::little_endian::U32;

use crate::chunk::{self, Chunk};
use crate::limits::{MAX_CONFIG_SIZE, MAX_CONFIGURATIONS, MAX_TYPE_NAME_BYTES};
use crate::pool::StringPool;
use crate::value::Value;
use crate::{Config, Error, Result};
use dexsmith_base::bytes::{get_slice, read_at, read_u16_at, read_u32_at};
pub use editor::build_empty_table;
pub(crate) use editor::{NewContent, NewEntry, NewValue, TableEdits};
pub use entry::{Bag, Content, Entry};
pub(crate) use entry::{BagKind, KEY_FIRST_QUANTITY, KEY_FORMATS, KEY_MAX, KEY_MIN, QUANTITIES};
pub(crate) use ids::IdAllocator;
pub use merge::{SplitTable, merge_tables};

/// The package ID of an app's resources. Only feature splits, libraries and frameworks have others.
pub const APP_PACKAGE_ID: u32 = 0x7f;

/// The type of a framework's private attributes. Source text refers to them as `attr`.
pub(crate) const PRIVATE_ATTRIBUTE_TYPE: &str = "^attr-private";

/// Offsets of fields in a package's header, after the chunk's prefix.
const PACKAGE_NAME_FIELD: std::ops::Range<usize> = 4..260;
pub(crate) const TYPE_NAMES_FIELD: usize = 260;
pub(crate) const KEYS_FIELD: usize = 268;
const TYPE_ID_OFFSET_FIELD: usize = 276;
/// The offset of the configuration in a type's header, after the chunk's prefix.
pub(crate) const CONFIG_FIELD: usize = 12;

const TYPE_SPARSE: u8 = 1;
const TYPE_OFFSET16: u8 = 2;
/// Android's limit on the length of a reference chain.
const MAX_REFERENCE_DEPTH: usize = 20;

/// A resource table. Entries and strings are decoded on demand.
pub struct Table<'a> {
    pub(crate) file: Chunk<'a>,
    /// The global string pool, which contains string values such as file paths.
    pub strings: StringPool<'a>,
    pub(crate) packages: Vec<Package<'a>>,
    /// The configurations of each type, keyed by the upper 16 bits of its resource IDs.
    pub(crate) types: BTreeMap<u32, Vec<TypeChunk<'a>>>,
}

pub(crate) struct Package<'a> {
    pub chunk: Chunk<'a>,
    pub id: u32,
    pub type_names: StringPool<'a>,
    pub keys: StringPool<'a>,
    /// `typeIdOffset`: the type ID minus the one-based index of the type's name in `type_names`.
    pub type_id_offset: u32,
    /// The strings of `type_names`, decoded on first use.
    decoded_type_names: OnceLock<Vec<String>>,
}

/// The entries of one resource type in one configuration (`ResTable_type`).
pub(crate) struct TypeChunk<'a> {
    pub chunk: Chunk<'a>,
    pub package: usize,
    pub id: u8,
    pub config: Config,
    pub encoding: OffsetEncoding,
    /// The offset of each entry in `entries`, in the format given by `encoding`.
    pub offsets: &'a [u8],
    pub entries: &'a [u8],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OffsetEncoding {
    /// A byte offset for every index.
    Dense,
    /// A 16-bit offset, in 4-byte words, for every index.
    Offset16,
    /// Sorted pairs of an index and a 16-bit offset in 4-byte words.
    Sparse,
}

impl<'a> Table<'a> {
    /// Parses the chunk headers of the table in `bytes`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let file = Chunk::parse(bytes, 0)?;
        if file.kind != chunk::TABLE {
            return Err(file.create_error("not a resource table"));
        }
        let mut strings = None;
        let (mut packages, mut types) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for child in file.children() {
            let child = child?;
            if child.kind == chunk::STRING_POOL && strings.is_none() {
                strings = Some(StringPool::parse(child)?);
            } else if child.kind == chunk::TABLE_PACKAGE {
                let package = Package::parse(child)?;
                for child_chunk in child.children() {
                    let child_chunk = child_chunk?;
                    if child_chunk.kind == chunk::TABLE_TYPE {
                        let type_chunk = TypeChunk::parse(child_chunk, packages.len());
                        let type_chunk = type_chunk
                            .ok_or_else(|| child_chunk.create_error("a resource type is malformed"))?;
                        types.entry(package.id << 8 | u32::from(type_chunk.id)).or_default().push(type_chunk);
                    }
                }
                packages.push(package);
            }
        }
        if types.values().any(|configurations| configurations.len() > MAX_CONFIGURATIONS) {
            return Err(Error::limit_exceeded(format!(
                "a type has more than {MAX_CONFIGURATIONS} configurations"
            )));
        }
        Ok(Self { file, strings: strings.unwrap_or_default(), packages, types })
    }

    /// Returns the ID and the name of the package that has the app's own resources.
    pub fn describe_main_package(&self) -> Option<(u32, String)> {
        let package = self.get_main_package().ok()?;
        let name = String::from_utf16le_lossy(&package.chunk.header()[PACKAGE_NAME_FIELD]);
        Some((package.id, name.split('\0').next()?.to_owned()))
    }

    /// Returns the configurations of the type of resource `id`.
    pub(crate) fn get_type_chunks(&self, id: u32) -> &[TypeChunk<'a>] {
        self.types.get(&(id >> 16)).map_or(&[], Vec::as_slice)
    }

    /// Yields the entry of resource `id` in each configuration that defines it.
    pub fn find_entries(&self, id: u32) -> impl Iterator<Item = Entry<'_>> {
        self.get_type_chunks(id).iter().filter_map(move |type_chunk| {
            Entry::parse(self, type_chunk, id as u16, type_chunk.find_offset(id as u16)?)
        })
    }

    /// Yields every entry, by type and then by configuration.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.types.values().flatten().flat_map(move |type_chunk| {
            type_chunk
                .slots()
                .filter_map(move |(index, offset)| Entry::parse(self, type_chunk, index, offset))
        })
    }

    /// Returns the first entry of each resource. It reads only the offsets of the others.
    pub(crate) fn list_first_entries(&self) -> Vec<Entry<'_>> {
        let (mut entries, mut is_listed) = (Vec::<Entry>::new(), vec![false; 1 << 16]);
        for type_chunks in self.types.values() {
            let type_start = entries.len();
            for type_chunk in type_chunks {
                for (index, offset) in type_chunk.slots() {
                    if !is_listed[usize::from(index)]
                        && let Some(entry) = Entry::parse(self, type_chunk, index, offset)
                    {
                        is_listed[usize::from(index)] = true;
                        entries.push(entry);
                    }
                }
            }
            entries[type_start..].iter().for_each(|entry| is_listed[usize::from(entry.id as u16)] = false);
        }
        entries
    }

    /// Returns the type and name of resource `id`, such as `string` and `app_name`.
    pub fn find_name(&self, id: u32) -> Option<(Cow<'_, str>, Cow<'_, str>)> {
        self.find_entries(id).next().map(|entry| (entry.type_name().into(), entry.name()))
    }

    /// Follows references from `value`, preferring the default configuration, and otherwise the first that
    /// defines the resource.
    pub fn resolve(&self, mut value: Value) -> Option<Value> {
        for _ in 0..MAX_REFERENCE_DEPTH {
            let Some(id) = value.as_reference() else { return Some(value) };
            value = self.find_entries(id).min_by_key(|entry| !entry.config().is_default())?.value()?;
        }
        None
    }

    /// Returns every file path that resource `id` resolves to, in any configuration and through aliases.
    pub fn resolve_file_paths(&self, id: u32) -> Vec<String> {
        let (mut ids, mut next) = (vec![id], 0);
        let (mut files, mut seen) = (Vec::new(), HashSet::default());
        while let Some(&id) = ids.get(next).filter(|_| next < MAX_REFERENCE_DEPTH) {
            next += 1;
            for value in self.find_entries(id).filter_map(|entry| entry.value()) {
                if seen.insert((value.kind, value.data)) {
                    ids.extend(value.as_reference());
                    files.extend(
                        value
                            .as_string_index()
                            .and_then(|index| self.strings.get_name(index))
                            .map(Cow::into_owned),
                    );
                }
            }
        }
        files
    }
}

impl<'a> Package<'a> {
    fn parse(chunk: Chunk<'a>) -> Result<Self> {
        let malformed = || chunk.create_error("a resource package is malformed");
        let read_field = |offset| read_u32_at(chunk.header(), offset);
        let parse_pool = |field_offset| {
            let offset = read_field(field_offset).ok_or_else(malformed)? as usize;
            StringPool::parse(Chunk::parse(
                chunk.bytes.get(offset..).ok_or_else(malformed)?,
                chunk.offset + offset,
            )?)
        };
        Ok(Self {
            chunk,
            id: read_field(0).ok_or_else(malformed)? & 0xff,
            type_names: parse_pool(TYPE_NAMES_FIELD)?,
            keys: parse_pool(KEYS_FIELD)?,
            type_id_offset: read_field(TYPE_ID_OFFSET_FIELD).unwrap_or(0),
            decoded_type_names: OnceLock::new(),
        })
    }

    /// Returns the name of the type `type_id`, or an empty string.
    pub fn get_type_name(&self, type_id: u8) -> &str {
        let names = self.decoded_type_names.get_or_init(|| {
            let decode = |index| {
                let is_short = self.type_names.get_size(index) <= MAX_TYPE_NAME_BYTES;
                is_short.then(|| self.type_names.get_string(index)).flatten().unwrap_or_default().into_owned()
            };
            (0..self.type_names.len().min(u8::MAX.into())).map(decode).collect()
        });
        let index =
            u32::from(type_id).checked_sub(self.type_id_offset).and_then(|number| number.checked_sub(1));
        index.and_then(|index| names.get(index as usize)).map_or("", String::as_str)
    }
}

impl<'a> TypeChunk<'a> {
    pub fn parse(chunk: Chunk<'a>, package: usize) -> Option<Self> {
        let [id, flags] = read_at::<[u8; 2]>(chunk.header(), 0)?;
        let [count, entries_start, config_size] = read_at::<[U32; 3]>(chunk.header(), 4)?.map(U32::get);
        let config = &chunk.header()[CONFIG_FIELD + 4..];
        let config_size = (config_size as usize).min(MAX_CONFIG_SIZE).saturating_sub(4).min(config.len());
        let encoding = [OffsetEncoding::Sparse, OffsetEncoding::Offset16]
            .into_iter()
            .find(|encoding| flags & encoding.flag() != 0);
        let encoding = encoding.unwrap_or(OffsetEncoding::Dense);
        let offsets = get_slice(chunk.body(), 0, (count as usize).checked_mul(encoding.slot_size())?)?;
        Some(Self {
            chunk,
            package,
            id,
            config: Config::from_fields(&config[..config_size]),
            encoding,
            offsets,
            entries: chunk.bytes.get(entries_start as usize..)?,
        })
    }

    /// Yields the index and the byte offset of each entry.
    pub fn slots(&self) -> impl Iterator<Item = (u16, u32)> {
        let slot_count = (self.offsets.len() / self.encoding.slot_size()).min(1 << 16);
        (0..slot_count).filter_map(|slot_index| self.read_slot(slot_index))
    }

    /// Returns one more than the greatest index that has a slot.
    pub fn count_indices(&self) -> u32 {
        match self.encoding {
            OffsetEncoding::Sparse => self.slots().map(|(index, _)| u32::from(index) + 1).max().unwrap_or(0),
            _ => (self.offsets.len() / self.encoding.slot_size()) as u32,
        }
    }

    /// Returns the entry index and byte offset in slot `slot_index` of `offsets`, or `None` if the slot is
    /// empty.
    fn read_slot(&self, slot_index: usize) -> Option<(u16, u32)> {
        let slot_offset = slot_index * self.encoding.slot_size();
        let read_u16 = |slot_offset| read_u16_at(self.offsets, slot_offset).map(u32::from);
        match self.encoding {
            OffsetEncoding::Dense => Some((
                slot_index as u16,
                read_u32_at(self.offsets, slot_offset).filter(|&offset| offset != u32::MAX)?,
            )),
            OffsetEncoding::Offset16 => {
                Some((slot_index as u16, read_u16(slot_offset).filter(|&offset| offset != 0xffff)? * 4))
            }
            OffsetEncoding::Sparse => {
                Some((read_u16_at(self.offsets, slot_offset)?, read_u16(slot_offset + 2)? * 4))
            }
        }
    }

    /// Returns the byte offset of the entry `index`.
    fn find_offset(&self, index: u16) -> Option<u32> {
        let slot_index = match self.encoding {
            OffsetEncoding::Sparse => {
                let pairs = self.offsets.as_chunks::<4>().0;
                pairs.binary_search_by_key(&index, |&[low, high, ..]| u16::from_le_bytes([low, high])).ok()?
            }
            _ => index.into(),
        };
        Some(self.read_slot(slot_index)?.1)
    }
}

impl OffsetEncoding {
    pub fn flag(self) -> u8 {
        match self {
            Self::Dense => 0,
            Self::Offset16 => TYPE_OFFSET16,
            Self::Sparse => TYPE_SPARSE,
        }
    }

    /// The size of one slot, in bytes.
    pub fn slot_size(self) -> usize {
        if self == Self::Offset16 { 2 } else { 4 }
    }
}
