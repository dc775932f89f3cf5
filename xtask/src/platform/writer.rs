//! Encodes an [`Api`] in the format that `dexsmith_analysis::platform::format` describes.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use dexsmith_analysis::hierarchy::MemberKind;
use dexsmith_analysis::platform::format::{
    self, ClassRecord, DetailRecord, Header, MemberRecord, SECTION_COUNT,
};
use dexsmith_analysis::platform::is_platform_name;
use dexsmith_dex::{AccessFlags, Mutf8};
use indexmap::IndexSet;
use zerocopy::IntoBytes;
use zerocopy::little_endian::{U16, U32};

use super::api::{Api, Class, Member, MemberKey};

pub fn write_database(api: &Api) -> Result<Vec<u8>> {
    let mut types = IndexSet::from(format::CORE_CLASSES);
    types.extend(api.classes.keys().map(String::as_str));
    let descriptors = Vec::from_iter(types.iter().copied());
    let mut writer = Writer { types, generic_signatures: vec![0], ..Writer::default() };
    for &descriptor in &descriptors {
        ensure!(
            is_platform_name(Mutf8::new(descriptor.as_bytes())),
            "{descriptor} is not in a platform package"
        );
        writer.add_class(&api.classes[descriptor])?;
    }
    writer.classes.push(writer.start_class_record()?);
    writer.finish(&build_hash_table(&descriptors))
}

fn build_hash_table(descriptors: &[&str]) -> Vec<U16> {
    let mut table = vec![U16::ZERO; (2 * descriptors.len()).next_power_of_two()];
    for (entry, descriptor) in (1..).zip(descriptors) {
        let mut slots = (format::hash_descriptor(descriptor.as_bytes())..).map(|slot| slot % table.len());
        let slot = slots.find(|&slot| table[slot] == 0).expect("at least half of the slots are empty");
        table[slot] = U16::new(entry);
    }
    table
}

#[derive(Default)]
struct Writer<'a> {
    classes: Vec<ClassRecord>,
    supertypes: Vec<U16>,
    types: IndexSet<&'a str>,
    type_lists: IndexSet<Vec<U16>>,
    members: Vec<MemberRecord>,
    names: Vec<u8>,
    name_offsets: HashMap<&'a str, u32>,
    details: Vec<DetailRecord>,
    generic_signatures: Vec<u8>,
    generic_signature_offsets: HashMap<&'a str, u32>,
}

impl<'a> Writer<'a> {
    fn start_class_record(&self) -> Result<ClassRecord> {
        let (first_member, first_supertype) =
            (u32::try_from(self.members.len())?, u16::try_from(self.supertypes.len())?);
        Ok(ClassRecord {
            first_member: first_member.into(),
            first_supertype: first_supertype.into(),
            ..Default::default()
        })
    }

    fn add_class(&mut self, class: &'a Class) -> Result<()> {
        let has_final_method = class.members.iter().any(|(key, member)| {
            key.kind == MemberKind::Method
                && member.access.is_some_and(|access| access.contains(AccessFlags::FINAL))
        });
        let field_count = class.members.keys().filter(|key| key.kind == MemberKind::Field).count();
        let record = ClassRecord {
            generic_signature: self.intern_generic_signature(&class.generic_signature),
            field_count: u16::try_from(field_count)?.into(),
            access: u16::try_from(class.access.unwrap_or_default().bits())?.into(),
            api_level: class.api_level,
            properties: combine_properties([
                (format::NAME_ONLY, class.access.is_none()),
                (format::HAS_FINAL_METHOD, has_final_method),
            ]),
            ..self.start_class_record()?
        };
        self.classes.push(record);
        let supertypes = self.intern_types(&class.supertypes)?;
        self.supertypes.extend(supertypes);
        class.members.iter().try_for_each(|(key, member)| self.add_member(key, member))
    }

    fn add_member(&mut self, key: &'a MemberKey, member: &'a Member) -> Result<()> {
        if !member.generic_signature.is_empty() || !member.exceptions.is_empty() {
            let details = DetailRecord {
                member_index: u32::try_from(self.members.len())?.into(),
                generic_signature: self.intern_generic_signature(&member.generic_signature),
                exceptions: self.intern_type_list(&member.exceptions)?,
            };
            self.details.push(details);
        }
        let access = member.access.unwrap_or_default();
        let properties = combine_properties([
            (format::NAME_ONLY, member.access.is_none()),
            (format::INHERITED, member.is_inherited),
            (format::CONSTRUCTOR, key.is_constructor()),
            (format::ABSTRACT, access.contains(AccessFlags::ABSTRACT)),
            (format::ENUM_CONSTANT, access.contains(AccessFlags::ENUM)),
        ]);
        let record = MemberRecord {
            name_and_properties: (self.intern_name(&key.name)?
                | u32::from(properties) << format::NAME_OFFSET_BITS)
                .into(),
            types: self.intern_type_list(&key.types)?,
            access: access.bits() as u8,
            api_level: member.api_level,
        };
        self.members.push(record);
        Ok(())
    }

    fn intern_name(&mut self, name: &'a str) -> Result<u32> {
        let length = u8::try_from(name.len())?;
        ensure!(
            name.is_ascii() && self.names.len() < 1 << format::NAME_OFFSET_BITS,
            "cannot store the name {name}"
        );
        Ok(*self.name_offsets.entry(name).or_insert_with(|| {
            let offset = self.names.len() as u32;
            self.names.push(length);
            self.names.extend(name.bytes());
            offset
        }))
    }

    fn intern_generic_signature(&mut self, signature: &'a str) -> U32 {
        if signature.is_empty() {
            return U32::ZERO;
        }
        U32::new(*self.generic_signature_offsets.entry(signature).or_insert_with(|| {
            let offset = self.generic_signatures.len() as u32;
            self.generic_signatures.extend(signature.bytes().chain([0]));
            offset
        }))
    }

    fn intern_types(&mut self, descriptors: &'a [String]) -> Result<Vec<U16>> {
        descriptors
            .iter()
            .map(|descriptor| Ok(u16::try_from(self.types.insert_full(descriptor).0)?.into()))
            .collect()
    }

    fn intern_type_list(&mut self, descriptors: &'a [String]) -> Result<U16> {
        let list = self.intern_types(descriptors)?;
        Ok(u16::try_from(self.type_lists.insert_full(list).0)?.into())
    }

    fn finish(mut self, hash_table: &[U16]) -> Result<Vec<u8>> {
        let descriptors = std::mem::take(&mut self.types);
        let types = descriptors.into_iter().map(|descriptor| self.intern_name(descriptor).map(U32::new));
        let types = types.collect::<Result<Vec<_>>>()?;
        let type_list_offsets = compute_offsets(0, self.type_lists.iter().map(Vec::len));
        let type_lists = Vec::from_iter(self.type_lists.into_iter().flatten());
        let sections: [&[u8]; SECTION_COUNT] = [
            self.classes.as_bytes(),
            self.supertypes.as_bytes(),
            hash_table.as_bytes(),
            types.as_bytes(),
            type_list_offsets.as_bytes(),
            type_lists.as_bytes(),
            self.members.as_bytes(),
            &self.names,
            self.details.as_bytes(),
            &self.generic_signatures,
        ];
        let header = compute_offsets(size_of::<Header>(), sections.iter().map(|section| section.len()));
        Ok([header.as_bytes(), &sections.concat()].concat())
    }
}

/// Returns the offset of each of consecutive items with `lengths`, and the end of the last.
fn compute_offsets(start: usize, lengths: impl Iterator<Item = usize>) -> Vec<U32> {
    let end_offsets = lengths.scan(start, |offset, length| {
        *offset += length;
        Some(*offset)
    });
    [start].into_iter().chain(end_offsets).map(|offset| U32::new(offset as u32)).collect()
}

fn combine_properties<const N: usize>(properties: [(u8, bool); N]) -> u8 {
    properties.into_iter().filter(|&(_, is_set)| is_set).fold(0, |bits, (property, _)| bits | property)
}
