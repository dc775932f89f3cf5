//! The edits of a table that follow a change of the app's package name.

use std::collections::BTreeMap;

use dexsmith_base::bytes::append_u16s;

use super::{NewContent, NewEntry, NewValue, PACKAGE_NAME_FIELD, Table, TableEdits};
use crate::{Error, Result, chunk};

/// The chunk that maps package names to IDs (`ResTable_lib_header`).
const TABLE_LIBRARY: u16 = 0x0203;
/// The size of a package name, which has a terminator, in bytes.
const NAME_SIZE: usize = PACKAGE_NAME_FIELD.end - PACKAGE_NAME_FIELD.start;

impl Table<'_> {
    /// Encodes the table with the package `old`, and a feature's package `old.feature`, renamed after `new`.
    pub fn with_package_prefix(&self, old: &str, new: &str) -> Result<Vec<u8>> {
        let (mut bytes, mut name_offsets) = (self.file.bytes.to_vec(), Vec::new());
        for package in &self.packages {
            name_offsets.push(package.chunk.offset + chunk::PREFIX_SIZE + PACKAGE_NAME_FIELD.start);
            for library in package.chunk.children().flatten().filter(|child| child.kind == TABLE_LIBRARY) {
                // Each entry is an ID and a name.
                let (start, entry_size) = (library.offset + library.header_size, 4 + NAME_SIZE);
                name_offsets.extend(
                    (0..library.body().len() / entry_size).map(|index| start + index * entry_size + 4),
                );
            }
        }
        for offset in name_offsets {
            let field = &mut bytes[offset..][..NAME_SIZE];
            let name = String::from_utf16le_lossy(field);
            let suffix = name.split('\0').next().and_then(|name| name.strip_prefix(old));
            let Some(suffix) = suffix.filter(|suffix| suffix.is_empty() || suffix.starts_with('.')) else {
                continue;
            };
            let mut encoded = Vec::new();
            append_u16s(&mut encoded, new.encode_utf16().chain(suffix.encode_utf16()));
            if encoded.len() >= NAME_SIZE {
                return Err(Error::invalid_operation(format!(
                    "the package name `{new}{suffix}` exceeds the resource table's limit of 127 characters"
                )));
            }
            encoded.resize(NAME_SIZE, 0);
            field.copy_from_slice(&encoded);
        }
        Ok(bytes)
    }

    /// Encodes the table with each resource ID of `texts` set to its text, in every configuration that defines it.
    /// Returns `None` if the table has none of them.
    pub fn with_string_values(&self, texts: &BTreeMap<u32, String>) -> Result<Option<Vec<u8>>> {
        let entries =
            texts.iter().flat_map(|(&id, text)| self.find_entries(id).map(move |entry| (entry, text)));
        let edits = TableEdits::from_iter(entries.map(|(entry, text)| {
            let new_entry = NewEntry {
                type_name: entry.type_name().into(),
                name: entry.name().into(),
                is_public: entry.is_public(),
                content: NewContent::Value(NewValue::String(text.as_str().into())),
            };
            ((entry.id, entry.config().clone()), Some(new_entry))
        }));
        (!edits.is_empty()).then(|| self.apply_edits(&edits)).transpose()
    }
}
