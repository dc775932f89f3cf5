//! Merges the tables of a set of splits. No ID changes, and a feature's package stays a package.

use std::borrow::Cow;
use std::collections::BTreeMap;

use dexsmith_base::bytes::append_u32s;
use foldhash::{HashMap, HashSet};

use super::entry::{FLAG_COMPACT, FLAG_COMPLEX};
use super::package_writer::{build_package_chunk, encode_slots};
use super::{CONFIG_FIELD, Content, Entry, OffsetEncoding, Package, Table, TypeChunk};
use crate::chunk;
use crate::limits::{MAX_CONFIGURATIONS, MAX_MERGED_SIZE};
use crate::pool::StringPool;
use crate::value::{self, Value};
use crate::{Config, Error, Result};

/// One input of [`merge_tables`].
pub struct SplitTable<'a> {
    /// The table of one APK.
    pub table: Table<'a>,
    /// The new path of each file resource whose path another APK uses too.
    pub new_paths: HashMap<String, String>,
}

/// Encodes one table with the entries of all `splits`. As on a device, the first one that defines a resource in a
/// configuration has precedence.
pub fn merge_tables(splits: &[SplitTable]) -> Result<Vec<u8>> {
    let (mut strings, mut sources, mut packages) = (StringPool::default(), Vec::new(), Vec::<Vec<_>>::new());
    for SplitTable { table, new_paths } in splits {
        let first_string = strings.append_pool(&table.strings)?;
        let new_paths = BTreeMap::from_iter(new_paths).into_iter();
        let path_indices = new_paths.map(|(old, new)| (old.as_str(), strings.push(new))).collect();
        sources.push(Source { table, first_string, path_indices });
        for package in &table.packages {
            match packages
                .iter_mut()
                .find(|parts| parts.first().is_some_and(|first: &&Package| first.id == package.id))
            {
                Some(parts) => parts.push(package),
                None => packages.push(vec![package]),
            }
        }
    }
    let input_size: usize = splits.iter().map(|split| split.table.file.bytes.len()).sum();
    let (mut body, mut remaining_size) =
        (strings.to_chunk(), MAX_MERGED_SIZE.0 + MAX_MERGED_SIZE.1 * input_size);
    for parts in &packages {
        let merger = PackageMerger {
            sources: &sources,
            keys: StringPool::new_utf8(),
            key_indices: HashMap::default(),
            remaining_size: &mut remaining_size,
        };
        body.extend(merger.encode_package(parts)?);
    }
    Ok(chunk::build_chunk(chunk::TABLE, &chunk::encode_words(&[packages.len() as u32]), &body))
}

/// An input table, with the location of its strings in the merged pool.
struct Source<'a> {
    table: &'a Table<'a>,
    first_string: u32,
    /// The string index of the new path for each old one.
    path_indices: HashMap<&'a str, u32>,
}

impl Source<'_> {
    fn relocate_value(&self, value: Value) -> Value {
        match value.as_string_index() {
            Some(index) if index < self.table.strings.len() => {
                Value { data: self.first_string + index, ..value }
            }
            Some(_) => Value { data: u32::MAX, ..value },
            None => value,
        }
    }

    fn find_new_path(&self, entry: &Entry) -> Option<Value> {
        let path = (!self.path_indices.is_empty()).then(|| entry.get_file_path())??;
        Some(Value { kind: value::STRING, data: *self.path_indices.get(&*path)? })
    }
}

/// A type chunk, with the table that contains it.
type SourceChunk<'a> = (&'a Source<'a>, &'a TypeChunk<'a>);

/// Encodes the packages of one ID as one.
struct PackageMerger<'a, 's> {
    sources: &'a [Source<'a>],
    /// The names of the resources. `getIdentifier` needs each to occur once.
    keys: StringPool<'static>,
    key_indices: HashMap<Cow<'a, str>, u32>,
    /// The number of bytes that may still be encoded. Entries may overlap in the input.
    remaining_size: &'s mut usize,
}

impl<'a> PackageMerger<'a, '_> {
    fn encode_package(mut self, parts: &[&'a Package<'a>]) -> Result<Vec<u8>> {
        let (first, mut spec_flags) = (parts[0], BTreeMap::<u8, Vec<u32>>::new());
        let (mut other_chunks, mut seen) = (Vec::new(), HashSet::default());
        for child in parts.iter().flat_map(|part| part.chunk.children()) {
            let child = child?;
            match child.kind {
                chunk::TABLE_TYPE_SPEC if let Some(&type_id) = child.header().first() => {
                    let (merged, added) =
                        (spec_flags.entry(type_id).or_default(), child.body().as_chunks().0);
                    merged.resize(merged.len().max(added.len().min(1 << 16)), 0);
                    merged
                        .iter_mut()
                        .zip(added)
                        .for_each(|(flags, added)| *flags |= u32::from_le_bytes(*added));
                }
                chunk::STRING_POOL | chunk::TABLE_TYPE | chunk::TABLE_TYPE_SPEC => {}
                _ if seen.insert(child.bytes) => child.append_to(&mut other_chunks),
                _ => {}
            }
        }
        let (mut type_names, mut body) = (Vec::new(), Vec::new());
        for type_id in 1..=u8::MAX {
            let id = first.id << 24 | u32::from(type_id) << 16;
            let chunks = Vec::from_iter(self.sources.iter().flat_map(|source| {
                source.table.get_type_chunks(id).iter().map(move |type_chunk| (source, type_chunk))
            }));
            // A table without entries of a type has a placeholder for its name.
            let owner = chunks.first().map(|(source, type_chunk)| &source.table.packages[type_chunk.package]);
            type_names.push(owner.unwrap_or(first).get_type_name(type_id));
            let flags = spec_flags.remove(&type_id);
            if flags.is_some() || !chunks.is_empty() {
                self.write_type(type_id, flags.unwrap_or_default(), &chunks, &mut body)?;
            }
        }
        body.extend(other_chunks);
        let (mut name_pool, id_offset) = (StringPool::default(), first.type_id_offset as usize);
        let type_count = type_names.iter().rposition(|name| !name.is_empty()).map_or(0, |index| index + 1);
        for (index, &name) in type_names[..type_count].iter().enumerate().skip(id_offset) {
            name_pool.push(&if name.is_empty() { format!("?{}", index + 1) } else { name.to_owned() });
        }
        Ok(build_package_chunk(
            first.chunk.header().to_vec(),
            &name_pool.to_chunk(),
            &self.keys.to_chunk(),
            &body,
        ))
    }

    /// Writes the specification of a type, whose `flags` are those of the inputs, and a chunk for each configuration.
    fn write_type(
        &mut self,
        type_id: u8,
        mut flags: Vec<u32>,
        chunks: &[SourceChunk<'a>],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (mut groups, mut group_indices) = (Vec::<Vec<_>>::new(), HashMap::default());
        for &(source, type_chunk) in chunks {
            let index = *group_indices.entry(&type_chunk.config).or_insert(groups.len());
            groups.resize_with(groups.len().max(index + 1), Vec::new);
            groups[index].push((source, type_chunk));
            flags.resize(flags.len().max(type_chunk.count_indices().min(1 << 16) as usize), 0);
        }
        if groups.len() > MAX_CONFIGURATIONS {
            return Err(Error::limit_exceeded(format!(
                "a merged type has more than {MAX_CONFIGURATIONS} configurations"
            )));
        }
        self.charge(4 * flags.len())?;
        let mut resources = Vec::from_iter(flags.into_iter().map(|flags| Resource { flags, first: None }));
        let mut type_chunks = Vec::new();
        for group in &groups {
            type_chunks.extend(self.encode_config(group, &mut resources)?);
        }
        let flags = Vec::from_iter(resources.iter().map(|resource| resource.flags));
        let header =
            chunk::encode_words(&[(groups.len() as u32) << 16 | u32::from(type_id), flags.len() as u32]);
        out.extend(chunk::build_chunk(chunk::TABLE_TYPE_SPEC, &header, &chunk::encode_words(&flags)));
        out.extend(type_chunks);
        Ok(())
    }

    /// Encodes `chunks`, which have one type and configuration, as one chunk.
    fn encode_config(
        &mut self,
        chunks: &[SourceChunk<'a>],
        resources: &mut [Resource<'a>],
    ) -> Result<Vec<u8>> {
        let first = chunks[0].1;
        let mut entries = Vec::from_iter(chunks.iter().flat_map(|&(source, type_chunk)| {
            let parse =
                move |(index, offset)| Some((source, Entry::parse(source.table, type_chunk, index, offset)?));
            type_chunk.slots().filter_map(parse)
        }));
        entries.sort_by_key(|(_, entry)| entry.id);
        entries.dedup_by_key(|(_, entry)| entry.id);
        let (mut slots, mut data, mut differences) = (Vec::new(), Vec::new(), HashMap::default());
        for (source, entry) in entries {
            let (index, offset) = (entry.id as u16, data.len());
            let resource = &mut resources[usize::from(index)];
            let (key, config) =
                *resource.first.get_or_insert_with(|| (self.intern_key(entry.name()), &first.config));
            // Android reloads a resource only when a dimension in which its configurations differ changes.
            resource.flags |=
                *differences.entry(std::ptr::from_ref(config)).or_insert_with(|| config.diff(&first.config));
            write_entry(source, &entry, key, &mut data);
            slots.push((index, offset as u32));
            self.charge(data.len() - offset)?;
        }
        let (encoding, slot_count) = match first.encoding {
            OffsetEncoding::Sparse if data.len() / 4 < u16::MAX.into() => {
                (OffsetEncoding::Sparse, slots.len())
            }
            _ => (OffsetEncoding::Dense, resources.len()),
        };
        let offsets = encode_slots(&BTreeMap::from_iter(slots), slot_count, encoding);
        self.charge(offsets.len())?;
        let (mut header, entries_start) =
            (first.chunk.header().to_vec(), first.chunk.header_size + offsets.len());
        header[1] = encoding.flag();
        header[4..CONFIG_FIELD]
            .copy_from_slice(&chunk::encode_words(&[slot_count as u32, entries_start as u32]));
        Ok(chunk::build_chunk(chunk::TABLE_TYPE, &header, &[offsets, data].concat()))
    }

    fn intern_key(&mut self, name: Cow<'a, str>) -> u32 {
        *self.key_indices.entry(name).or_insert_with_key(|name| {
            *self.remaining_size = self.remaining_size.saturating_sub(name.len());
            self.keys.push(name)
        })
    }

    fn charge(&mut self, size: usize) -> Result<()> {
        let create_error =
            || Error::limit_exceeded("the merged resource table would be far larger than its inputs");
        *self.remaining_size = self.remaining_size.checked_sub(size).ok_or_else(create_error)?;
        Ok(())
    }
}

/// The state of one resource ID while its type is encoded.
struct Resource<'a> {
    /// The flags in the type's specification.
    flags: u32,
    /// The key index and the configuration of the first entry.
    first: Option<(u32, &'a Config)>,
}

/// Appends `entry` of `source` to `out`. It is never compact, because `key` may not fit in 16 bits.
fn write_entry(source: &Source, entry: &Entry, key: u32, out: &mut Vec<u8>) {
    // The upper byte of a compact entry's flags is the type of its value.
    let flags =
        if entry.flags & FLAG_COMPACT == 0 { entry.flags } else { entry.flags & 0xff & !FLAG_COMPACT };
    match entry.content {
        Content::Value(value) => {
            append_u32s(out, [u32::from(flags & !FLAG_COMPLEX) << 16 | 8, key]);
            source.find_new_path(entry).unwrap_or_else(|| source.relocate_value(value)).write(out);
        }
        Content::Bag(bag) => {
            append_u32s(out, [u32::from(flags) << 16 | 16, key, bag.parent, bag.items().len() as u32]);
            for (key, value) in bag.items() {
                append_u32s(out, [key]);
                source.relocate_value(value).write(out);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::{NewContent, NewEntry, NewValue, TableEdits, build_empty_table};

    /// Builds a table from tuples of an ID, a `type/name`, a configuration and a string value.
    fn build_table(rows: &[(u32, &str, &str, &str)]) -> Vec<u8> {
        let edits = TableEdits::from_iter(rows.iter().map(|&(id, reference, config, text)| {
            let (type_name, name) = reference.split_once('/').unwrap();
            let content = NewContent::Value(NewValue::String(text.into()));
            let entry =
                NewEntry { type_name: type_name.into(), name: name.into(), is_public: false, content };
            ((id, config.parse().unwrap()), Some(entry))
        }));
        Table::parse(&build_empty_table("app", rows[0].0 >> 24)).unwrap().apply_edits(&edits).unwrap()
    }

    #[test]
    fn merges_configurations_types_and_packages() {
        let tables = [
            build_table(&[(0x7f02_0000, "string/ok", "", "OK"), (0x7f02_0001, "string/no", "de", "Nein")]),
            build_table(&[
                (0x7f01_0002, "drawable/ok", "hdpi", "res/a.png"),
                (0x7f02_0000, "string/ok", "de", "Gut"),
                (0x7f02_0001, "string/no", "de", "shadowed"),
            ]),
            build_table(&[(0x8001_0000, "layout/main", "", "res/a.png")]),
        ];
        let mut splits = tables
            .each_ref()
            .map(|bytes| SplitTable { table: Table::parse(bytes).unwrap(), new_paths: HashMap::default() });
        splits[2].new_paths.insert("res/a.png".into(), "res/a_2.png".into());
        let merged = merge_tables(&splits).unwrap();
        let merged = Table::parse(&merged).unwrap();
        let rows = merged.entries().map(|entry| {
            let text = merged.strings.get_string(entry.value().unwrap().data).unwrap();
            format!("{:x} {}/{} [{}] {text}", entry.id, entry.type_name(), entry.name(), entry.config())
        });
        assert_eq!(
            Vec::from_iter(rows),
            [
                "7f010002 drawable/ok [hdpi] res/a.png",
                "7f020000 string/ok [] OK",
                "7f020000 string/ok [de] Gut",
                "7f020001 string/no [de] Nein",
                "80010000 layout/main [] res/a_2.png",
            ]
        );
        assert_eq!(merged.packages[0].keys.len(), 2);
        let mut children = merged.packages[0].chunk.children().map(Result::unwrap);
        let spec =
            children.find(|child| child.kind == chunk::TABLE_TYPE_SPEC && child.header()[0] == 2).unwrap();
        let locale_flag = 4;
        assert_eq!(spec.body(), chunk::encode_words(&[locale_flag, 0]));
    }
}
