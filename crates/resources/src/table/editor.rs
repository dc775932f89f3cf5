//! Changes the entries of a resource table. No ID moves, and every chunk without a change is copied.

use std::collections::BTreeMap;

use dexsmith_base::Quoted;
use dexsmith_base::bytes::append_u16s;
use foldhash::{HashMap, HashSet};

use super::package_writer::{PackageWriter, build_package_chunk};
use super::{APP_PACKAGE_ID, Content, Entry, PACKAGE_NAME_FIELD, Package, TYPE_NAMES_FIELD, Table};
use crate::chunk;
use crate::pool::{StringPool, StyledString};
use crate::value::{self, Value};
use crate::{Config, Error, Result};

/// A value that does not yet belong to a string pool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum NewValue {
    /// Any value except a string.
    Data(Value),
    String(StyledString),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum NewContent {
    Value(NewValue),
    Bag { parent: u32, items: Vec<(u32, NewValue)> },
}

/// The value to give a resource in one configuration.
#[derive(Clone, Debug)]
pub(crate) struct NewEntry {
    /// The stored name of the type. It is used only if the type is new.
    pub type_name: String,
    pub name: String,
    pub is_public: bool,
    pub content: NewContent,
}

/// The new entry for each resource ID and configuration, or `None` to remove it.
pub(crate) type TableEdits = BTreeMap<(u32, Config), Option<NewEntry>>;

/// Encodes a table with one empty package.
pub fn build_empty_table(package_name: &str, package_id: u32) -> Vec<u8> {
    let (mut header, pool) = (chunk::encode_words(&[package_id]), StringPool::new_utf8().to_chunk());
    append_u16s(&mut header, package_name.encode_utf16().take(127));
    // The offsets and public counts of the two pools, and `typeIdOffset`.
    header.resize(TYPE_NAMES_FIELD + 20, 0);
    let package = build_package_chunk(header, &StringPool::default().to_chunk(), &pool, &[]);
    chunk::build_chunk(chunk::TABLE, &chunk::encode_words(&[1]), &[pool, package].concat())
}

impl Table<'_> {
    /// Returns true if the table has at least one package.
    pub fn has_package(&self) -> bool {
        !self.packages.is_empty()
    }

    /// Returns true if any package has a resource named `name`, of any type.
    pub fn has_key(&self, name: &str) -> bool {
        self.packages.iter().any(|package| package.keys.find_string(name).is_some())
    }

    /// Returns the package that receives new resources.
    pub(crate) fn get_main_package(&self) -> Result<&Package<'_>> {
        let package =
            self.packages.iter().find(|package| package.id == APP_PACKAGE_ID).or(self.packages.first());
        package.ok_or_else(|| self.file.create_error("the table has no package"))
    }

    /// Encodes the table with the main package renamed to `name`.
    pub fn with_package_name(&self, name: &str) -> Result<Vec<u8>> {
        let (mut bytes, mut field) = (self.file.bytes.to_vec(), Vec::new());
        append_u16s(&mut field, name.encode_utf16().take(127));
        field.resize(PACKAGE_NAME_FIELD.len(), 0);
        let start = self.get_main_package()?.chunk.offset + chunk::PREFIX_SIZE + PACKAGE_NAME_FIELD.start;
        bytes[start..][..field.len()].copy_from_slice(&field);
        Ok(bytes)
    }

    /// Encodes the table with `@type_name/name` added to the default configuration with the value `text`. Also
    /// returns the new resource ID.
    pub fn with_resource(&self, type_name: &str, name: &str, text: &str) -> Result<(Vec<u8>, u32)> {
        let id = super::IdAllocator::new(std::slice::from_ref(self))?.allocate_id(type_name)?;
        let content = NewContent::Value(NewValue::String(text.into()));
        let entry = NewEntry { type_name: type_name.into(), name: name.into(), is_public: false, content };
        Ok((self.apply_edits(&TableEdits::from([((id, Config::default()), Some(entry))]))?, id))
    }

    /// Encodes the table with `edits` applied.
    pub(crate) fn apply_edits(&self, edits: &TableEdits) -> Result<Vec<u8>> {
        let mut writers = BTreeMap::new();
        let mut values = ValueEncoder { strings: self.strings.clone(), indices: HashMap::default() };
        self.erase_replaced_strings(edits, &mut values.strings);
        for ((id, config), entry) in edits {
            let owner = self.get_type_chunks(*id).first().map(|type_chunk| type_chunk.package);
            let owner = owner.or_else(|| self.packages.iter().position(|package| package.id == id >> 24));
            let owner = owner.ok_or_else(|| {
                Error::invalid_operation(format!("the table has no package for the ID {id:#010x}"))
            })?;
            let writer = writers.entry(owner).or_insert_with(|| PackageWriter::new(self, owner));
            writer.add_edit(*id, config, entry.as_ref(), &mut values)?;
        }
        let (mut body, mut package_indices) = (values.strings.to_chunk(), 0..);
        for child in self.file.children() {
            let child = child?;
            match child.kind {
                chunk::STRING_POOL => {}
                chunk::TABLE_PACKAGE
                    if let Some(writer) = package_indices.next().and_then(|index| writers.get(&index)) =>
                {
                    body.extend(writer.encode()?)
                }
                _ => child.append_to(&mut body),
            }
        }
        Ok(chunk::build_chunk(chunk::TABLE, self.file.header(), &body))
    }

    /// Erases the strings that only the entries in `edits` use, so that a removed secret does not stay in the file.
    fn erase_replaced_strings(&self, edits: &TableEdits, strings: &mut StringPool) {
        fn list_strings(entry: Entry<'_>) -> impl Iterator<Item = u32> {
            let items = if let Content::Bag(bag) = entry.content { Some(bag.items()) } else { None };
            let values = entry.value().into_iter().chain(items.into_iter().flatten().map(|(_, value)| value));
            values.filter_map(Value::as_string_index)
        }
        let edited_ids = HashSet::from_iter(edits.keys().map(|(id, _)| *id));
        let is_edited = |entry: &Entry| {
            edited_ids.contains(&entry.id) && edits.contains_key(&(entry.id, entry.config().clone()))
        };
        // Bags may overlap, so bound the number of items that are read.
        let max_count = self.file.bytes.len();
        let edited = edited_ids.iter().flat_map(|&id| self.find_entries(id)).filter(is_edited);
        let mut unused = HashSet::from_iter(edited.flat_map(list_strings).take(max_count));
        if unused.is_empty() {
            return;
        }
        let mut used = self
            .entries()
            .filter(|entry| !is_edited(entry))
            .flat_map(list_strings)
            .chain(self.strings.list_span_names());
        used.by_ref().take(max_count).for_each(|index| _ = unused.remove(&index));
        if used.next().is_none() {
            strings.erase_strings(&unused);
        }
    }
}

/// Adds the strings of new values to the global pool.
pub(super) struct ValueEncoder<'a> {
    strings: StringPool<'a>,
    indices: HashMap<StyledString, u32>,
}

impl ValueEncoder<'_> {
    fn intern(&mut self, string: &StyledString) -> Result<u32> {
        if let Some(&index) = self.indices.get(string) {
            return Ok(index);
        }
        if !self.strings.can_encode(&string.text) {
            let message =
                format!("the string {} exceeds the table's limit of 32,767 bytes", Quoted(&string.text));
            return Err(Error::limit_exceeded(message));
        }
        let spans =
            string.spans.iter().map(|(tag, range)| Ok((self.intern(&tag.as_str().into())?, range.clone())));
        let spans = spans.collect::<Result<Vec<_>>>()?;
        let index = self.strings.push_styled(&string.text, &spans);
        self.indices.insert(string.clone(), index);
        Ok(index)
    }

    pub fn write_value(&mut self, value: &NewValue, out: &mut Vec<u8>) -> Result<()> {
        match value {
            NewValue::Data(value) => value.write(out),
            NewValue::String(string) => Value { kind: value::STRING, data: self.intern(string)? }.write(out),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::OffsetEncoding;
    use crate::table::package_writer::encode_slots;

    const XML: u32 = 0x7f01_0000;

    /// Builds a table whose `xml` type has three IDs. Only the second has an entry, in the compact format.
    fn build_table(encoding: OffsetEncoding, padding: usize, language: &[u8; 2]) -> Vec<u8> {
        let (table, _) = Table::parse(&build_empty_table("app", APP_PACKAGE_ID))
            .unwrap()
            .with_resource("xml", "old", "old.xml")
            .unwrap();
        let table = Table::parse(&table).unwrap();
        let package = &table.packages[0];
        let count = if encoding == OffsetEncoding::Sparse { 1 } else { 3 };
        let offsets = encode_slots(&[(1, 0)].into(), count, encoding);
        let kind = 1 | u32::from(encoding.flag()) << 8;
        let locale = u16::from_le_bytes(*language).into();
        let header = chunk::encode_words(&[kind, count as u32, 32 + offsets.len() as u32, 12, 0, locale]);
        let compact_string = chunk::encode_words(&[0x0308_0000, 0]);
        let type_chunk = chunk::build_chunk(
            chunk::TABLE_TYPE,
            &header,
            &[offsets, compact_string, vec![0; padding]].concat(),
        );
        let spec = chunk::build_chunk(chunk::TABLE_TYPE_SPEC, &chunk::encode_words(&[1, 3]), &[0; 12]);
        let (names, keys) = (package.type_names.to_chunk(), package.keys.to_chunk());
        let package =
            build_package_chunk(package.chunk.header().to_vec(), &names, &keys, &[spec, type_chunk].concat());
        chunk::build_chunk(chunk::TABLE, table.file.header(), &[table.strings.to_chunk(), package].concat())
    }

    #[test]
    fn adds_entry_in_every_offset_encoding() {
        for encoding in [OffsetEncoding::Dense, OffsetEncoding::Offset16, OffsetEncoding::Sparse] {
            // The second case overflows 16-bit offsets, and the third has no default configuration.
            for (padding, language) in [(0, b"\0\0"), (1 << 18, b"\0\0"), (0, b"fr")] {
                let old = build_table(encoding, padding, language);
                let (new, id) = Table::parse(&old).unwrap().with_resource("xml", "new", "new.xml").unwrap();
                let new = Table::parse(&new).unwrap();
                assert_eq!(id, XML + 3);
                let files: Vec<_> =
                    (0..5).map(|index| new.resolve_file_paths(XML + index).concat()).collect();
                assert_eq!(files, ["", "old.xml", "", "new.xml", ""]);
                assert_eq!(new.find_name(XML + 1), Some(("xml".into(), "old".into())));
                assert_eq!(new.find_name(id), Some(("xml".into(), "new".into())));
            }
        }
    }

    #[test]
    fn finds_files_in_all_configurations() {
        let old = build_table(OffsetEncoding::Dense, 0, b"fr");
        let (new, _) = Table::parse(&old).unwrap().with_resource("xml", "new", "new.xml").unwrap();
        // Make slot 1 of the default configuration point to the new entry too.
        let slots = Table::parse(&new).unwrap().types[&(XML >> 16)][1].chunk;
        let offset = slots.offset + slots.header_size + 4;
        let new = [&new[..offset], &[0; 4], &new[offset + 4..]].concat();
        assert_eq!(Table::parse(&new).unwrap().resolve_file_paths(XML + 1), ["old.xml", "new.xml"]);
    }
}
