//! Encodes a package with changed entries.

use std::collections::BTreeMap;

use dexsmith_base::bytes::{append_u16s, append_u32s, pad_to_4, read_u16_at, read_u32_at};
use foldhash::{HashMap, HashSet};

use super::editor::{NewContent, NewEntry, ValueEncoder};
use super::entry::{FLAG_COMPLEX, FLAG_PUBLIC};
use super::{CONFIG_FIELD, Entry, KEYS_FIELD, OffsetEncoding, Package, TYPE_NAMES_FIELD, Table, TypeChunk};
use crate::chunk::{self, Chunk};
use crate::pool::StringPool;
use crate::{Config, Error, Result};

/// The flag in a type's specification that marks a public resource.
const SPEC_PUBLIC: u32 = 0x4000_0000;

/// The changes to one type.
#[derive(Default)]
struct TypeEdits<'a> {
    /// The encoded entry at each index, or `None` to remove it.
    entries: BTreeMap<&'a Config, BTreeMap<u16, Option<Vec<u8>>>>,
    /// The bits to add to the specification of each resource.
    spec_flags: BTreeMap<u16, u32>,
    /// The configuration that the others of each resource are compared with.
    first_configs: HashMap<u16, &'a Config>,
}

/// Collects the changes to one package, and encodes it.
pub(super) struct PackageWriter<'a> {
    table: &'a Table<'a>,
    package: &'a Package<'a>,
    keys: StringPool<'a>,
    key_indices: HashMap<&'a str, u32>,
    /// The names of the new types.
    type_names: BTreeMap<u8, &'a str>,
    types: BTreeMap<u8, TypeEdits<'a>>,
}

impl<'a> PackageWriter<'a> {
    pub fn new(table: &'a Table<'a>, package_index: usize) -> Self {
        let package = &table.packages[package_index];
        let (type_names, types) = Default::default();
        Self {
            table,
            package,
            keys: package.keys.clone(),
            key_indices: HashMap::default(),
            type_names,
            types,
        }
    }

    pub fn add_edit(
        &mut self,
        id: u32,
        config: &'a Config,
        entry: Option<&'a NewEntry>,
        values: &mut ValueEncoder,
    ) -> Result<()> {
        let (type_id, index) = ((id >> 16) as u8, id as u16);
        let bytes = entry.map(|entry| self.encode_entry(id, entry, values)).transpose()?;
        let edits = self.types.entry(type_id).or_default();
        edits.entries.entry(config).or_default().insert(index, bytes);
        let Some(entry) = entry else { return Ok(()) };
        // Android reloads a resource only when a dimension in which its configurations differ changes.
        let others = self.table.find_entries(id).map(|entry| entry.config()).take(1);
        let others = others.chain([*edits.first_configs.entry(index).or_insert(config)]);
        let flags = others
            .fold(if entry.is_public { SPEC_PUBLIC } else { 0 }, |flags, other| flags | config.diff(other));
        *edits.spec_flags.entry(index).or_default() |= flags;
        if self.table.get_type_chunks(id).is_empty() {
            self.type_names.insert(type_id, &entry.type_name);
        }
        Ok(())
    }

    fn encode_entry(&mut self, id: u32, entry: &'a NewEntry, values: &mut ValueEncoder) -> Result<Vec<u8>> {
        let is_same_resource =
            |old: &Entry| std::ptr::eq(old.package(), self.package) && old.name() == entry.name;
        let key = match self.table.find_entries(id).next().filter(is_same_resource) {
            Some(old) => old.key,
            None => *self.key_indices.entry(&entry.name).or_insert_with(|| self.keys.push(&entry.name)),
        };
        let (mut out, flags) = (Vec::new(), if entry.is_public { FLAG_PUBLIC } else { 0 });
        match &entry.content {
            NewContent::Value(value) => {
                append_u32s(&mut out, [u32::from(flags) << 16 | 8, key]);
                values.write_value(value, &mut out)?;
            }
            NewContent::Bag { parent, items } => {
                append_u32s(
                    &mut out,
                    [u32::from(flags | FLAG_COMPLEX) << 16 | 16, key, *parent, items.len() as u32],
                );
                for (key, value) in items {
                    append_u32s(&mut out, [*key]);
                    values.write_value(value, &mut out)?;
                }
            }
        }
        Ok(out)
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let children = self.package.chunk.children().collect::<Result<Vec<_>>>()?;
        let get_type_id = |child: &Chunk| {
            child
                .header()
                .first()
                .copied()
                .filter(|_| matches!(child.kind, chunk::TABLE_TYPE | chunk::TABLE_TYPE_SPEC))
        };
        let (mut body, mut written_types) = (Vec::new(), HashSet::default());
        for child in children.iter().filter(|child| child.kind != chunk::STRING_POOL) {
            match get_type_id(child).filter(|type_id| self.types.contains_key(type_id)) {
                None => child.append_to(&mut body),
                Some(type_id) if written_types.insert(type_id) => {
                    let chunks = children.iter().filter(|other| get_type_id(other) == Some(type_id));
                    self.types[&type_id].write_type(type_id, chunks, &mut body);
                }
                Some(_) => {}
            }
        }
        for (&type_id, edits) in self.types.iter().filter(|(type_id, _)| !written_types.contains(type_id)) {
            edits.write_type(type_id, [].iter(), &mut body);
        }
        let header = self.package.chunk.header().to_vec();
        Ok(build_package_chunk(header, &self.encode_type_names()?, &self.keys.to_chunk(), &body))
    }

    fn encode_type_names(&self) -> Result<Vec<u8>> {
        let (Some((&first_id, _)), Some((&last_id, _))) =
            (self.type_names.first_key_value(), self.type_names.last_key_value())
        else {
            return Ok(self.package.type_names.to_chunk());
        };
        let id_offset = self.package.type_id_offset;
        if u32::from(first_id) <= id_offset {
            return Err(Error::invalid_operation(format!("the package has no type ID {first_id:#04x}")));
        }
        let mut names = StringPool::default();
        for index in
            0..(u32::from(last_id) - id_offset).max(self.package.type_names.len().min(u8::MAX.into()))
        {
            let type_id = index + id_offset + 1;
            let new_name = u8::try_from(type_id).ok().and_then(|type_id| self.type_names.get(&type_id));
            let name = new_name.map(|&name| name.into()).or_else(|| self.package.type_names.get_name(index));
            // aapt2 names an unused type ID in the same way.
            names.push(&name.unwrap_or_else(|| format!("?{type_id}").into()));
        }
        Ok(names.to_chunk())
    }
}

impl TypeEdits<'_> {
    /// Writes the specification and the configurations of the type, whose existing `chunks` are given.
    fn write_type<'c>(
        &self,
        type_id: u8,
        chunks: impl Iterator<Item = &'c Chunk<'c>> + Clone,
        out: &mut Vec<u8>,
    ) {
        let spec = chunks.clone().find(|child| child.kind == chunk::TABLE_TYPE_SPEC);
        let type_chunks = chunks.filter(|child| child.kind == chunk::TABLE_TYPE);
        let type_chunks = Vec::from_iter(type_chunks.filter_map(|child| TypeChunk::parse(*child, 0)));
        let existing_configs = HashSet::from_iter(type_chunks.iter().map(|type_chunk| &type_chunk.config));
        let new_configs = self.entries.iter().filter(|(config, _)| !existing_configs.contains(*config));
        let new_chunks = Vec::from_iter(new_configs.map(|(config, _)| build_empty_type(type_id, config)));

        let mut flags: Vec<_> =
            spec.map_or(&[][..], Chunk::body).as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        flags.truncate(spec.and_then(|spec| read_u32_at(spec.header(), 4)).unwrap_or(0) as usize);
        let old_count = flags.len();
        for (&index, added) in &self.spec_flags {
            flags.resize(flags.len().max(usize::from(index) + 1), 0);
            flags[usize::from(index)] |= added;
        }
        // Newer specifications also count their configurations.
        let has_config_count = spec.is_none_or(|spec| read_u16_at(spec.header(), 2) != Some(0));
        let config_count = if has_config_count { (type_chunks.len() + new_chunks.len()) as u16 } else { 0 };
        let header =
            chunk::encode_words(&[u32::from(config_count) << 16 | u32::from(type_id), flags.len() as u32]);
        out.extend(chunk::build_chunk(chunk::TABLE_TYPE_SPEC, &header, &chunk::encode_words(&flags)));

        let new_chunks =
            new_chunks.iter().filter_map(|bytes| TypeChunk::parse(Chunk::parse(bytes, 0).ok()?, 0));
        let (mut edited_configs, no_edits) = (HashSet::default(), BTreeMap::new());
        for type_chunk in type_chunks.iter().chain(&Vec::from_iter(new_chunks)) {
            let slot_count = type_chunk.offsets.len() / type_chunk.encoding.slot_size();
            let edits = self.entries.get(&type_chunk.config);
            // Android before 5.0 requires a slot for every resource in every configuration. A chunk that already has
            // too few is not padded, because padding many such chunks could use excessive memory.
            let needs_slots = type_chunk.encoding != OffsetEncoding::Sparse
                && slot_count == old_count
                && flags.len() > old_count;
            match edits.is_some() || needs_slots {
                true => {
                    let is_first = edited_configs.insert(type_chunk.config.clone());
                    out.extend(type_chunk.apply_edits(edits.unwrap_or(&no_edits), is_first, flags.len()));
                }
                false => type_chunk.chunk.append_to(out),
            }
        }
    }
}

impl TypeChunk<'_> {
    /// Encodes this chunk with `edits`, and with `slot_count` slots unless it is sparse. If several chunks have the
    /// same configuration, only the first receives new entries.
    fn apply_edits(
        &self,
        edits: &BTreeMap<u16, Option<Vec<u8>>>,
        is_first: bool,
        slot_count: usize,
    ) -> Vec<u8> {
        let mut slots = BTreeMap::from_iter(self.slots().filter(|(index, _)| !edits.contains_key(index)));
        let mut entries = if slots.is_empty() { Vec::new() } else { self.entries.to_vec() };
        pad_to_4(&mut entries);
        for (&index, bytes) in edits.iter().filter(|_| is_first) {
            if let Some(bytes) = bytes {
                slots.insert(index, entries.len() as u32);
                entries.extend_from_slice(bytes);
            }
        }
        let fits_16_bits = slots.values().all(|offset| offset / 4 < u16::MAX.into());
        let encoding = if fits_16_bits { self.encoding } else { OffsetEncoding::Dense };
        let slot_count = match encoding {
            OffsetEncoding::Sparse => slots.len(),
            _ => slot_count.max(slots.last_key_value().map_or(0, |(&index, _)| usize::from(index) + 1)),
        };
        let offsets = encode_slots(&slots, slot_count, encoding);
        let mut header = self.chunk.header().to_vec();
        header[1] = encoding.flag();
        let entries_start = self.chunk.header_size + offsets.len();
        header[4..CONFIG_FIELD]
            .copy_from_slice(&chunk::encode_words(&[slot_count as u32, entries_start as u32]));
        chunk::build_chunk(chunk::TABLE_TYPE, &header, &[offsets, entries].concat())
    }
}

pub(super) fn encode_slots(
    slots: &BTreeMap<u16, u32>,
    slot_count: usize,
    encoding: OffsetEncoding,
) -> Vec<u8> {
    let mut out = Vec::new();
    let by_index = || {
        let mut offsets = vec![None; slot_count];
        slots.iter().for_each(|(&index, &offset)| offsets[usize::from(index)] = Some(offset));
        offsets.into_iter()
    };
    let to_words = |offset: u32| (offset / 4) as u16;
    match encoding {
        OffsetEncoding::Dense => append_u32s(&mut out, by_index().map(|offset| offset.unwrap_or(u32::MAX))),
        OffsetEncoding::Offset16 => {
            append_u16s(&mut out, by_index().map(|offset| offset.map_or(u16::MAX, to_words)))
        }
        OffsetEncoding::Sparse => {
            append_u16s(&mut out, slots.iter().flat_map(|(&index, &offset)| [index, to_words(offset)]))
        }
    }
    pad_to_4(&mut out);
    out
}

/// Encodes the configuration `config` of `type_id`, without entries.
fn build_empty_type(type_id: u8, config: &Config) -> Vec<u8> {
    let config = config.to_bytes();
    let entries_start = chunk::PREFIX_SIZE + CONFIG_FIELD + config.len();
    let header = [chunk::encode_words(&[type_id.into(), 0, entries_start as u32]), config].concat();
    chunk::build_chunk(chunk::TABLE_TYPE, &header, &[])
}

pub(super) fn build_package_chunk(
    mut header: Vec<u8>,
    type_names: &[u8],
    keys: &[u8],
    rest: &[u8],
) -> Vec<u8> {
    let start = chunk::PREFIX_SIZE + header.len();
    for (field, offset) in [(TYPE_NAMES_FIELD, start), (KEYS_FIELD, start + type_names.len())] {
        header[field..field + 4].copy_from_slice(&(offset as u32).to_le_bytes());
    }
    chunk::build_chunk(chunk::TABLE_PACKAGE, &header, &[type_names, keys, rest].concat())
}
