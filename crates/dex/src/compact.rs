//! Converts ART's compact DEX to standard DEX.
//!
//! A compact DEX has the standard id tables and data items, with three differences: offsets of data items count
//! from the start of a data section, which several files may share; code items have a shorter header; and debug info
//! is found through a table, by method index. So the data section, followed by the tables and by expanded code items,
//! is a source for the [`Linker`].

use std::mem::offset_of;

use dexsmith_base::{Budget, BudgetKind, Thousands};
use foldhash::HashMap;
use zerocopy::IntoBytes;

use crate::raw::{CodeHeader, CompactHeader, ENDIAN_TAG, Header, MapItem, Section, Span, TryItem, U16};
use crate::{
    Class, CodeOff, Cursor, DexFile, Error, Instructions, Linker, MethodIdx, Result, UnmappedData, Version,
    required_version,
};

const MAGIC: &[u8; 8] = b"cdex001\0";
/// The feature flag of a file whose original had version 037 or later.
const DEFAULT_METHODS_FLAG: u32 = 1;
/// The number of methods in one block of the debug info offset table.
const METHODS_PER_BLOCK: u32 = 16;

/// Returns true if `bytes` start with the magic of a compact DEX.
pub fn is_compact_dex(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC[..4])
}

/// The result of [`convert_compact_dex`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ConvertedDex {
    /// The standard DEX.
    pub bytes: Vec<u8>,
    /// The offsets of other compact DEX files that precede the shared data section. They are not converted.
    pub sibling_offsets: Vec<usize>,
}

/// Converts the compact DEX at the start of `bytes`. The result has the same pool indices, and the lowest version
/// that its content needs.
///
/// Fails if the data section is not in `bytes`, or if the code is quickened.
pub fn convert_compact_dex(bytes: &[u8]) -> Result<ConvertedDex> {
    let _span = tracing::debug_span!("convert compact dex", size = bytes.len()).entered();
    let file = CompactFile::parse(bytes)?;
    let (main_end, data_start) =
        (file.header.file_size.get() as usize, file.header.data.offset.get() as usize);
    let converted = file.convert().map_err(|error| match error.offset() {
        Some(_) => {
            error.with_note(format_args!("the offset counts from the data section, at {data_start:#x}"))
        }
        None => error,
    })?;
    let between = bytes.get(main_end.max(1)..data_start).unwrap_or_default();
    let siblings = memchr::memmem::find_iter(between, MAGIC).map(|offset| main_end.max(1) + offset);
    Ok(ConvertedDex { bytes: converted, sibling_offsets: siblings.collect() })
}

struct CompactFile<'a> {
    bytes: &'a [u8],
    header: &'a Header,
    compact_header: &'a CompactHeader,
    data: &'a [u8],
}

impl<'a> CompactFile<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut cursor = Cursor::new(bytes, 0);
        let (Ok(header), Ok(compact_header)) = (cursor.read_record::<Header>(), cursor.read_record()) else {
            return Err(Error::malformed_at(bytes.len(), "the file ends inside the compact DEX header"));
        };
        if header.magic != *MAGIC {
            let magic = header.magic.escape_ascii();
            return Err(Error::malformed_at(
                0,
                format_args!("unknown compact DEX magic \"{magic}\"; expected version 001"),
            ));
        }
        if header.endian_tag != ENDIAN_TAG {
            let message = format_args!("{:#010x} is not a valid endian tag", header.endian_tag);
            return Err(Error::malformed_at(offset_of!(Header, endian_tag), message));
        }
        let (size, offset) = (header.data.size.get() as usize, header.data.offset.get() as usize);
        let data = Cursor::new(bytes, offset).read_records(size).map_err(|_| {
            let message = format_args!(
                "the compact DEX lacks its data section: data_size is {} and data_off is {offset:#x}, but the file has {} bytes",
                Thousands(size),
                Thousands(bytes.len())
            );
            Error::malformed_at(offset_of!(Header, data), message)
                .with_note("the compact DEX files in a vdex share one data section, which follows the last of them")
                .with_help("copy the vdex from this file's header to its end, or use the app's APK")
        })?;
        Ok(Self { bytes, header, compact_header, data })
    }

    fn convert(&self) -> Result<Vec<u8>> {
        let (mut source, header_offset) = self.build_source()?;
        let dex = DexFile::parse_lenient(&source, header_offset)?;
        let mut classes = self.read_classes(&dex)?;
        let code = self.expand_code_items(&dex, &mut classes)?;
        source.extend_from_slice(&code);
        let size = u32::try_from(source.len()).map_err(|_| crate::link::create_file_size_error())?;
        source[header_offset + offset_of!(Header, file_size)..][..4].copy_from_slice(&size.to_le_bytes());

        let sources = [DexFile::parse_lenient(&source, header_offset)?];
        let has_default_methods = self.compact_header.feature_flags.get() & DEFAULT_METHODS_FLAG != 0;
        let requirement = required_version(&sources, &classes, |_| true, |_, _| true)?;
        let version = requirement.map_or(Version::V035, |requirement| requirement.version);
        let Span { size, offset } = self.header.link;
        let link_data = Cursor::new(self.data, offset.get() as usize).read_records(size.get() as usize)?;
        Linker::new(&sources, &classes)
            .keep_all()
            .version(if has_default_methods { version.max(Version::V037) } else { version })
            .unmapped_data(&UnmappedData::from_link_data(link_data))
            .link()
    }

    /// Returns the data section followed by a standard header, the id tables and a map, with the header's offset.
    fn build_source(&self) -> Result<(Vec<u8>, usize)> {
        let compact_map: &[MapItem] =
            Cursor::new(self.data, self.header.map_off.get() as usize).read_list()?;
        let find_in_map = |section: Section| {
            let item = compact_map.iter().find(|item| item.kind.get() == section as u16);
            item.map(|item| Span { size: item.size, offset: item.offset })
        };
        let (mut source, header_offset) = (self.data.to_vec(), self.data.len());
        source.resize(header_offset + size_of::<Header>(), 0);
        let mut copy_table = |section: Section, Span { size, offset }| -> Result<Span> {
            let length = (size.get() as usize).saturating_mul(section.row_size().unwrap_or_default());
            let rows = Cursor::new(self.bytes, offset.get() as usize).read_records(length).map_err(|_| {
                Error::malformed(format_args!(
                    "the {} table at {offset:#x} runs past the end of the file",
                    section.name()
                ))
            })?;
            let span = Span { size, offset: (source.len() as u32).into() };
            source.extend_from_slice(rows);
            Ok(span)
        };
        let mut header = Header {
            magic: Version::V035.magic(),
            string_ids: copy_table(Section::StringIds, self.header.string_ids)?,
            type_ids: copy_table(Section::TypeIds, self.header.type_ids)?,
            proto_ids: copy_table(Section::ProtoIds, self.header.proto_ids)?,
            field_ids: copy_table(Section::FieldIds, self.header.field_ids)?,
            method_ids: copy_table(Section::MethodIds, self.header.method_ids)?,
            class_defs: copy_table(Section::ClassDefs, self.header.class_defs)?,
            ..Header::default()
        };
        let mut map = Vec::from_iter(
            find_in_map(Section::HiddenApi).map(|span| MapItem::new(Section::HiddenApi, span)),
        );
        for section in [Section::CallSiteIds, Section::MethodHandles] {
            map.push(MapItem::new(section, copy_table(section, find_in_map(section).unwrap_or_default())?));
        }
        header.map_off =
            u32::try_from(source.len()).map_err(|_| crate::link::create_file_size_error())?.into();
        source.extend_from_slice(&(map.len() as u32).to_le_bytes());
        source.extend_from_slice(map.as_bytes());
        source[header_offset..][..size_of::<Header>()].copy_from_slice(header.as_bytes());
        Ok((source, header_offset))
    }

    /// Reads every class. A class that is defined twice is an error, so each member list is read at most once.
    fn read_classes(&self, dex: &DexFile<'_>) -> Result<Vec<Class>> {
        let mut types = foldhash::HashSet::default();
        match dex.class_defs().iter().find(|class| !types.insert(class.ty())) {
            Some(class) => Err(Error::malformed("the class is defined twice").in_item(dex.item(class.ty()))),
            None => dex.all_classes(),
        }
    }

    /// Returns standard code items to append to `dex`, and points the methods of `classes` to them.
    fn expand_code_items(&self, dex: &DexFile<'_>, classes: &mut [Class]) -> Result<Vec<u8>> {
        let budget = Budget::new(BudgetKind::Linking, [self.bytes.len()]);
        let (mut items, mut expanded_offsets) = (Vec::new(), HashMap::default());
        for method in classes.iter_mut().flat_map(|class| &mut class.methods) {
            let Some(code) = method.code else { continue };
            let add_method = |error: Error| error.in_item(dex.item(method.id));
            // Methods share a compact code item even if their debug info differs.
            let key = (code, self.find_debug_info(method.id).map_err(add_method)?);
            let start = *expanded_offsets.entry(key).or_insert(items.len());
            if start == items.len() {
                self.expand_code_item(code, key.1, &mut items).map_err(add_method)?;
                budget.charge(items.len() - start)?;
            }
            method.code = CodeOff::new((dex.bytes().len() + start) as u32);
        }
        Ok(items)
    }

    /// Returns the offset of the debug info of `method`, or zero. Each block of the table is a big-endian bit mask of
    /// the methods that have debug info, followed by the differences between their offsets.
    fn find_debug_info(&self, MethodIdx(method): MethodIdx) -> Result<u32> {
        let header = self.compact_header;
        let blocks = Cursor::new(self.data, header.debug_info_offsets_pos.get() as usize);
        let block_offset = blocks
            .advanced_by(header.debug_info_offsets_table_offset.get() as usize)
            .advanced_by(size_of::<u32>() * (method / METHODS_PER_BLOCK) as usize)
            .read_u32()?;
        let mut block = blocks.advanced_by(block_offset as usize);
        // The shift discards the bits of later methods, and moves this method's bit to the top.
        let mask =
            u16::from_be_bytes(*block.read_record()?) << (METHODS_PER_BLOCK - 1 - method % METHODS_PER_BLOCK);
        if mask.leading_zeros() > 0 {
            return Ok(0);
        }
        (0..mask.count_ones())
            .try_fold(header.debug_info_base.get(), |offset, _| Ok(offset.wrapping_add(block.read_uleb()?)))
    }

    /// Appends the standard form of the code item at `offset` to `out`.
    fn expand_code_item(&self, offset: CodeOff, debug_info_offset: u32, out: &mut Vec<u8>) -> Result<()> {
        let mut cursor = Cursor::new(self.data, offset.get() as usize);
        let header =
            CodeHeader { debug_info_off: debug_info_offset.into(), ..read_code_header(&mut cursor)? };
        let units: &[U16] = cursor.read_records(header.insns_size.get() as usize)?;
        check_not_quickened(units)?;
        out.extend_from_slice(header.as_bytes());
        out.extend_from_slice(units.as_bytes());
        if header.tries_size.get() != 0 {
            // A compact item is aligned to 2 bytes only, so its padding differs from that of the standard form.
            cursor.align(4);
            out.resize(out.len() + size_of::<U16>() * (units.len() % 2), 0);
            out.extend_from_slice(cursor.read_records::<TryItem>(header.tries_size.get().into())?.as_bytes());
            out.extend_from_slice(cursor.read_handler_lists()?);
        }
        Ok(())
    }
}

/// Reads the two units that start a compact code item. The first has four bits each of the local, in, out and try
/// counts. The second has 11 bits of the length, and a flag for each value whose remainder is in the *preheader*, which
/// extends backwards from the item.
fn read_code_header(cursor: &mut Cursor<'_>) -> Result<CodeHeader> {
    const FLAG_COUNT: u16 = 5;
    const LENGTH_FLAG: u16 = 1 << 4;
    let (start, mut preheader) = (cursor.offset(), cursor.bytes_since(0).as_rchunks::<2>().1.iter().rev());
    let [counts, length_and_flags] = cursor.read_record::<[U16; 2]>()?.map(U16::get);
    let mut read_remainder = |flag: u16| match length_and_flags & flag {
        0 => Ok(0),
        _ => preheader.next().map(|&unit| u16::from_le_bytes(unit)).ok_or_else(|| {
            Error::malformed_at(start, "a code item's preheader starts before the data section")
        }),
    };
    let length_remainder =
        u32::from(read_remainder(LENGTH_FLAG)?) | u32::from(read_remainder(LENGTH_FLAG)?) << 16;
    let mut read_count = |index: u16| {
        read_remainder(1 << index).map(|remainder| remainder.wrapping_add(counts >> (12 - 4 * index) & 0xf))
    };
    let (locals, ins, outs, tries) = (read_count(0)?, read_count(1)?, read_count(2)?, read_count(3)?);
    Ok(CodeHeader {
        registers_size: locals.wrapping_add(ins).into(),
        ins_size: ins.into(),
        outs_size: outs.into(),
        tries_size: tries.into(),
        debug_info_off: 0.into(),
        insns_size: length_remainder.wrapping_add((length_and_flags >> FLAG_COUNT).into()).into(),
    })
}

/// Fails if `units` contain an opcode that ART 9 to 11 substitute when they quicken code.
fn check_not_quickened(units: &[U16]) -> Result<()> {
    let mut instructions = Instructions::new(units);
    let mut items = std::iter::from_fn(|| instructions.next_undecoded());
    let Some(item) = items.find(|item| matches!(item.opcode().0, 0x73 | 0xe3..=0xf2)) else { return Ok(()) };
    let (opcode, address) = (item.opcode().0, item.address);
    Err(Error::malformed(format_args!(
        "the code is quickened: address {address:#x} has ART's opcode {opcode:#04x}"
    ))
    .with_note(
        "quickening replaces field and method indices and removes casts; only the vdex file records them",
    )
    .with_help("use the app's APK, or extract the file from its vdex with a tool that unquickens it"))
}
