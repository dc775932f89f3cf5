//! Locates the parts of a valid DEX file that the mutators change.

use std::collections::HashMap;

// Offsets in the header of a pool's size, which its offset follows.
pub const STRING_IDS: usize = 0x38;
pub const TYPE_IDS: usize = 0x40;
const PROTO_IDS: usize = 0x48;
pub const FIELD_IDS: usize = 0x50;
pub const METHOD_IDS: usize = 0x58;
const CLASS_DEFS: usize = 0x60;

// Offsets in a `class_def_item`.
pub const CLASS_FLAGS: usize = 4;
pub const SUPERCLASS: usize = 8;
pub const INTERFACES: usize = 12;
const CLASS_DATA: usize = 24;

// Offsets in a `code_item`.
pub const TRIES_SIZE: usize = 6;
pub const INSNS_SIZE: usize = 12;
pub const INSNS: usize = 16;

/// The bytes of a DEX file. An offset outside the file panics.
#[derive(Clone)]
pub struct DexBytes(pub Vec<u8>);

/// An `encoded_field` or an `encoded_method`.
pub struct Member {
    pub is_method: bool,
    pub index: usize,
    /// The file offset of its access flags.
    pub flags_offset: usize,
    /// The file offset of its `code_item`, or 0.
    pub code_offset: usize,
}

impl DexBytes {
    pub fn read_u16(&self, offset: usize) -> usize {
        u16::from_le_bytes([self.0[offset], self.0[offset + 1]]).into()
    }

    pub fn read_u32(&self, offset: usize) -> usize {
        self.read_u16(offset) | self.read_u16(offset + 2) << 16
    }

    /// Writes the low 16 bits of `value`.
    pub fn write_u16(&mut self, offset: usize, value: usize) {
        self.0[offset..offset + 2].copy_from_slice(&(value as u16).to_le_bytes());
    }

    /// Writes the low 32 bits of `value`.
    pub fn write_u32(&mut self, offset: usize, value: usize) {
        self.0[offset..offset + 4].copy_from_slice(&(value as u32).to_le_bytes());
    }

    /// Reads the unsigned LEB128 value at `offset`, and advances `offset` past it.
    pub fn read_uleb128(&self, offset: &mut usize) -> usize {
        let length = self.measure_leb128(*offset);
        let bytes = &self.0[*offset..][..length];
        *offset += length;
        bytes.iter().rev().fold(0, |value, byte| value << 7 | usize::from(byte & 0x7f))
    }

    /// Overwrites the LEB128 value at `offset`. Returns `None` if `value` needs more bytes than that has.
    pub fn overwrite_uleb128(&mut self, offset: usize, value: usize) -> Option<()> {
        let length = self.measure_leb128(offset);
        (value >> (7 * length) == 0).then(|| {
            for (index, byte) in self.0[offset..][..length].iter_mut().enumerate() {
                *byte = *byte & 0x80 | (value >> (7 * index)) as u8 & 0x7f;
            }
        })
    }

    fn measure_leb128(&self, offset: usize) -> usize {
        1 + self.0[offset..].iter().take_while(|&&byte| byte >= 0x80).count()
    }

    /// Returns the file with a correct Adler-32 checksum. ART does not check the SHA-1 signature.
    pub fn into_checksummed(mut self) -> Vec<u8> {
        let checksum = simd_adler32::adler32(&&self.0[12..]);
        self.write_u32(8, checksum as usize);
        self.0
    }

    fn locate_entry(&self, pool: usize, entry_size: usize, index: usize) -> usize {
        self.read_u32(pool + 4) + entry_size * index
    }

    fn read_string(&self, index: usize) -> String {
        let mut offset = self.read_u32(self.locate_entry(STRING_IDS, 4, index));
        self.read_uleb128(&mut offset);
        String::from_utf8_lossy(self.0[offset..].split(|&byte| byte == 0).next().unwrap_or_default())
            .into_owned()
    }

    pub fn read_descriptor(&self, type_index: usize) -> String {
        self.read_string(self.read_u32(self.locate_entry(TYPE_IDS, 4, type_index)))
    }

    pub fn format_method(&self, index: usize) -> String {
        let id = self.locate_entry(METHOD_IDS, 8, index);
        let proto = self.locate_entry(PROTO_IDS, 12, self.read_u16(id + 2));
        let parameters = self.locate_type_list(self.read_u32(proto + 8));
        format!(
            "{}->{}({}){}",
            self.read_descriptor(self.read_u16(id)),
            self.read_string(self.read_u32(id + 4)),
            String::from_iter(parameters.map(|offset| self.read_descriptor(self.read_u16(offset)))),
            self.read_descriptor(self.read_u32(proto + 4))
        )
    }

    /// Returns the file offset of each entry of the `type_list` at `offset`, which is 0 for an empty list.
    pub fn locate_type_list(&self, offset: usize) -> impl Iterator<Item = usize> + use<> {
        let entry_count = if offset == 0 { 0 } else { self.read_u32(offset) };
        (0..entry_count).map(move |index| offset + 4 + 2 * index)
    }

    /// Returns the file offset of each `class_def_item`.
    pub fn locate_classes(&self) -> Vec<usize> {
        (0..self.read_u32(CLASS_DEFS)).map(|index| self.locate_entry(CLASS_DEFS, 32, index)).collect()
    }

    /// Returns the members of the `class_def_item` at `class_offset`.
    pub fn read_members(&self, class_offset: usize) -> Vec<Member> {
        let (mut members, mut offset) = (Vec::new(), self.read_u32(class_offset + CLASS_DATA));
        if offset == 0 {
            return members;
        }
        let lists = [false, false, true, true].map(|is_method| (is_method, self.read_uleb128(&mut offset)));
        for (is_method, member_count) in lists {
            let mut index = 0;
            for _ in 0..member_count {
                index += self.read_uleb128(&mut offset);
                let flags_offset = offset;
                self.read_uleb128(&mut offset);
                let code_offset = if is_method { self.read_uleb128(&mut offset) } else { 0 };
                members.push(Member { is_method, index, flags_offset, code_offset });
            }
        }
        members
    }

    /// Returns the methods that have code, and do not share it with another.
    pub fn list_methods_with_own_code(&self) -> Vec<Member> {
        let mut methods: Vec<_> =
            self.locate_classes().into_iter().flat_map(|class| self.read_members(class)).collect();
        let mut user_counts = HashMap::new();
        for method in &methods {
            *user_counts.entry(method.code_offset).or_insert(0) += 1;
        }
        methods.retain(|method| method.code_offset != 0 && user_counts[&method.code_offset] == 1);
        methods
    }
}
