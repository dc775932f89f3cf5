//! The entries of a resource table: the value of one resource in one configuration.

use std::borrow::Cow;

use dexsmith_base::bytes::{get_slice, read_u16_at, read_u32_at};

use super::{NewContent, NewValue, PRIVATE_ATTRIBUTE_TYPE, Package, Table, TypeChunk};
use crate::Config;
use crate::pool::StringPool;
use crate::value::Value;

pub(crate) const FLAG_COMPLEX: u16 = 1;
pub(crate) const FLAG_PUBLIC: u16 = 2;
pub(super) const FLAG_COMPACT: u16 = 8;
/// The size of a bag's key and value (`ResTable_map`).
const BAG_ITEM_SIZE: usize = 12;

/// The keys of an attribute's bag that are not enum or flag names.
pub(crate) const KEY_FORMATS: u32 = 0x0100_0000;
pub(crate) const KEY_MIN: u32 = 0x0100_0001;
pub(crate) const KEY_MAX: u32 = 0x0100_0002;
/// The key of the first of [`QUANTITIES`] in a plurals bag.
pub(crate) const KEY_FIRST_QUANTITY: u32 = 0x0100_0004;
pub(crate) const QUANTITIES: [&str; 6] = ["other", "zero", "one", "two", "few", "many"];

/// The value of one resource in one configuration (`ResTable_entry`).
#[derive(Clone, Copy)]
pub struct Entry<'t> {
    /// The resource ID.
    pub id: u32,
    /// The value.
    pub content: Content<'t>,
    pub(crate) table: &'t Table<'t>,
    pub(crate) type_chunk: &'t TypeChunk<'t>,
    /// The index of the name in the package's key pool.
    pub(crate) key: u32,
    pub(crate) flags: u16,
}

/// The value of an [`Entry`].
#[derive(Clone, Copy)]
pub enum Content<'t> {
    /// One value. That of a file resource is its path.
    Value(Value),
    /// A style, an array, plurals or the definition of an attribute.
    Bag(Bag<'t>),
}

/// A map from keys to values (`ResTable_map_entry`).
#[derive(Clone, Copy)]
pub struct Bag<'t> {
    /// The ID of the parent style, or 0.
    pub parent: u32,
    items: &'t [[u8; BAG_ITEM_SIZE]],
}

/// The meaning of the keys of a [`Bag`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BagKind {
    Attribute,
    Array,
    Plurals,
    Style,
}

impl<'t> Entry<'t> {
    /// Parses the entry at `offset` in the entries of `type_chunk`. Returns `None` if it is out of bounds.
    pub(crate) fn parse(
        table: &'t Table<'t>,
        type_chunk: &'t TypeChunk<'t>,
        index: u16,
        offset: u32,
    ) -> Option<Self> {
        let bytes = type_chunk.entries.get(offset as usize..)?;
        let (first, flags, second) = (read_u16_at(bytes, 0)?, read_u16_at(bytes, 2)?, read_u32_at(bytes, 4)?);
        let (key, content) = if flags & FLAG_COMPACT != 0 {
            (first.into(), Content::Value(Value { kind: (flags >> 8) as u8, data: second }))
        } else if flags & FLAG_COMPLEX == 0 {
            (second, Content::Value(Value::read(bytes, first.into())?))
        } else {
            let size = (read_u32_at(bytes, 12)? as usize).checked_mul(BAG_ITEM_SIZE)?;
            let items = get_slice(bytes, first.into(), size)?.as_chunks().0;
            (second, Content::Bag(Bag { parent: read_u32_at(bytes, 8)?, items }))
        };
        let id =
            table.packages[type_chunk.package].id << 24 | u32::from(type_chunk.id) << 16 | u32::from(index);
        Some(Self { id, content, table, type_chunk, key, flags })
    }

    pub(crate) fn package(&self) -> &'t Package<'t> {
        &self.table.packages[self.type_chunk.package]
    }

    /// The configuration in which the resource has this value.
    pub fn config(&self) -> &'t Config {
        &self.type_chunk.config
    }

    /// The pool that the entry's string values index.
    pub fn strings(&self) -> &'t StringPool<'t> {
        &self.table.strings
    }

    /// The name of the resource's type, such as `string`. It is empty if the table's string is malformed.
    pub fn type_name(&self) -> &'t str {
        self.package().get_type_name(self.type_chunk.id)
    }

    /// Decodes the name of the resource. It is empty if the table's string is malformed.
    pub fn name(&self) -> Cow<'t, str> {
        self.package().keys.get_name(self.key).unwrap_or_default()
    }

    /// Returns true if other packages may refer to the resource.
    pub fn is_public(&self) -> bool {
        self.flags & FLAG_PUBLIC != 0
    }

    /// Returns the value, unless the entry is a bag.
    pub fn value(&self) -> Option<Value> {
        match self.content {
            Content::Value(value) => Some(value),
            Content::Bag(_) => None,
        }
    }

    /// Returns the entry name that the value has if this is a file resource. Obfuscators rename both types and
    /// directories, so only the archive can confirm that it is a file.
    pub fn get_file_path(&self) -> Option<Cow<'t, str>> {
        let index = self.value()?.as_string_index().filter(|_| self.type_name() != "string")?;
        self.strings().get_name(index).filter(|path| !path.is_empty())
    }

    /// Decodes `value`, which belongs to this entry.
    pub(crate) fn read_value(&self, value: Value) -> NewValue {
        value
            .as_string_index()
            .map_or(NewValue::Data(value), |index| NewValue::String(self.strings().get_styled(index)))
    }

    /// Returns true if the entry's value equals `content`.
    pub(crate) fn has_content(&self, content: &NewContent) -> bool {
        match (self.content, content) {
            // Each version of aapt gives an `id` another placeholder.
            (Content::Value(old), NewContent::Value(NewValue::Data(new))) if self.type_name() == "id" => {
                old.as_reference() == new.as_reference()
            }
            (Content::Value(old), NewContent::Value(new)) => self.read_value(old) == *new,
            (Content::Bag(bag), NewContent::Bag { parent, items })
                if bag.parent == *parent && bag.items().len() == items.len() =>
            {
                // The keys of an array are arbitrary, and the order of any other bag is.
                let is_array = self.classify_bag(bag) == BagKind::Array;
                let sort_items = |mut items: Vec<(u32, NewValue)>| {
                    items.iter_mut().filter(|_| is_array).for_each(|(key, _)| *key = 0);
                    items.sort_by_key(|&(key, _)| key);
                    if !is_array {
                        // aapt kept an item that a style repeats.
                        items.dedup();
                    }
                    items
                };
                sort_items(bag.items().map(|(key, value)| (key, self.read_value(value))).collect())
                    == sort_items(items.clone())
            }
            _ => false,
        }
    }

    /// Returns the IDs that the entry refers to: as a value, a parent or a key.
    pub(crate) fn list_referenced_ids(&self) -> Vec<u32> {
        match self.content {
            Content::Value(value) => Vec::from_iter(value.as_resource_id()),
            Content::Bag(bag) => {
                let items = bag.items().flat_map(|(key, value)| [Some(key), value.as_resource_id()]);
                items.flatten().chain([bag.parent]).collect()
            }
        }
    }

    /// Returns the kind of `bag`, which is this entry's. The keys decide if an obfuscator has renamed the type.
    pub(crate) fn classify_bag(&self, bag: Bag) -> BagKind {
        let first_key = bag.items().next().map(|(key, _)| key);
        match (self.type_name(), first_key) {
            ("attr" | PRIVATE_ATTRIBUTE_TYPE, _) => BagKind::Attribute,
            ("array", _) => BagKind::Array,
            ("plurals", _) => BagKind::Plurals,
            ("style", _) => BagKind::Style,
            (_, Some(KEY_FORMATS)) => BagKind::Attribute,
            (_, Some(KEY_FIRST_QUANTITY..0x0101_0000)) => BagKind::Plurals,
            // Each version of aapt numbers the elements of an array from another key.
            (_, Some(0 | KEY_MIN | 0x0200_0000)) => BagKind::Array,
            _ => BagKind::Style,
        }
    }
}

impl<'t> Bag<'t> {
    /// Yields each key with its value. A style's keys are attribute IDs.
    pub fn items(self) -> impl ExactSizeIterator<Item = (u32, Value)> + Clone + 't {
        self.items.iter().map(|&[k0, k1, k2, k3, _, _, _, kind, data @ ..]| {
            (u32::from_le_bytes([k0, k1, k2, k3]), Value { kind, data: u32::from_le_bytes(data) })
        })
    }

    /// The size of the items in bytes.
    pub(crate) fn size(self) -> usize {
        size_of_val(self.items)
    }
}
