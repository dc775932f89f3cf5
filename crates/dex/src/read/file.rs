//! Opening a DEX: the header, the map and the id tables.

use std::mem::offset_of;
use std::ops::Range;

use dexsmith_base::InputSize;
use zerocopy::{FromBytes, Immutable, Unaligned};

use crate::raw::{self, Header, MapItem, Section, Span, U32};
use crate::{Checksums, CodeOff, Cursor, Error, MAX_CONTAINER_MEMBERS, Pool, Result, Version};

/// A zero-copy view of a DEX file. Opening takes constant time, and each accessor validates what it reads, so
/// malformed data yields an error with its offset.
///
/// ```
/// use dexsmith_dex::{DexFile, TypeIdx};
/// # let bytes = dexsmith_dex::build_dex(&{
/// #     let mut interner = dexsmith_dex::Interner::default();
/// #     interner.add_type("Lcom/example/Gate;")?;
/// #     interner
/// # })?;
///
/// let dex = DexFile::parse(&bytes)?;
/// assert_eq!(dex.descriptor(TypeIdx(0))?, "Lcom/example/Gate;");
/// assert_eq!(dex.stored_checksums(), dex.computed_checksums());
/// # Ok::<(), dexsmith_dex::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct DexFile<'a> {
    pub(super) bytes: &'a [u8],
    header: &'a Header,
    header_offset: usize,
    version: Version,
    map: &'a [MapItem],
    pub(crate) strings: &'a [U32],
    pub(crate) types: &'a [U32],
    pub(super) protos: &'a [raw::ProtoId],
    pub(crate) fields: &'a [raw::FieldId],
    pub(crate) methods: &'a [raw::MethodId],
    pub(super) classes: &'a [raw::ClassDef],
    pub(super) call_sites: &'a [U32],
    pub(super) method_handles: &'a [raw::MethodHandle],
    pub(super) hidden_api: Option<usize>,
    /// The address ranges of a fragment's raw code units, sorted by code item.
    pub(crate) verbatim: &'a [(CodeOff, Vec<Range<u32>>)],
}

const ENDIAN_TAG_OFFSET: usize = offset_of!(Header, endian_tag);

/// Describes the format of `bytes` if it is related to DEX, but Android does not load it from an app. [`DexFile`]
/// reads none of these formats; [`convert_compact_dex`](crate::convert_compact_dex) converts one.
pub fn detect_unsupported_format(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes.first_chunk()? {
        b"cdex" => "a compact DEX (cdex), which ART makes for its own use",
        b"dey\n" => "a Dalvik odex file, which contains code optimized for one device",
        b"vdex" => "a vdex file, which ART makes for its own use",
        b"\x7fELF" => "an ELF file, such as ART's odex or oat",
        b"dex\n" if bytes.get(ENDIAN_TAG_OFFSET..ENDIAN_TAG_OFFSET + 4)? == raw::ENDIAN_TAG.to_be_bytes() => {
            "a DEX in reverse byte order, which Android does not load"
        }
        _ => return None,
    })
}

impl<'a> DexFile<'a> {
    /// Opens a file that contains one DEX. For a container with several, use [`parse_all`](Self::parse_all).
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        match Self::parse_all(bytes)?[..] {
            [only] => Ok(only),
            ref members => Err(Error::malformed(format_args!(
                "this container has {} DEX files; open them all with `parse_all`",
                members.len()
            ))),
        }
    }

    /// Opens every DEX in a file: one before version 041, and each member of a container from then on.
    pub fn parse_all(bytes: &'a [u8]) -> Result<Vec<Self>> {
        let mut last = Self::parse_at(bytes, 0)?;
        let mut members = vec![last];
        while let Some(offset) = last.next_member()? {
            if members.len() == MAX_CONTAINER_MEMBERS {
                let message = format_args!("the container has more than {MAX_CONTAINER_MEMBERS} DEX files");
                return Err(Error::limit_exceeded(message).at_offset(offset));
            }
            last = Self::parse_at(bytes, offset)?;
            members.push(last);
        }
        Ok(members)
    }

    /// Opens the DEX whose header is at `header_offset` in `container`.
    fn parse_at(container: &'a [u8], header_offset: usize) -> Result<Self> {
        let start = container.get(header_offset..).unwrap_or_default();
        let fail = |message: std::fmt::Arguments<'_>| Err(Error::malformed_at(header_offset, message));
        if let Some(format) = detect_unsupported_format(start) {
            return fail(format_args!("this is {format}; use the app's APK or its own DEX files"));
        }
        let Some(magic) = start.first_chunk().filter(|magic| magic.starts_with(b"dex\n")) else {
            return fail(format_args!("not a DEX file: it does not start with \"dex\\n\""));
        };
        if Version::from_magic(magic).is_none() {
            let version = magic[4..].strip_suffix(&[0]).unwrap_or(&magic[4..]).escape_ascii();
            return fail(format_args!("unknown DEX version {version}; Android loads 035 and 037 to 042"));
        }
        let mut first_error = None;
        let dex = Self::open(container, header_offset, &mut first_error)?;
        match dex.header.endian_tag.get() {
            raw::ENDIAN_TAG => first_error.map_or(Ok(dex), Err),
            tag => Err(Error::malformed_at(
                header_offset + ENDIAN_TAG_OFFSET,
                format_args!("{tag:#010x} is not a valid endian tag"),
            )),
        }
    }

    /// Opens a possibly malformed DEX: the magic is ignored, and tables are truncated at the end of the file.
    pub fn parse_lenient(container: &'a [u8], header_offset: usize) -> Result<Self> {
        Self::open(container, header_offset, &mut None)
    }

    fn open(bytes: &'a [u8], header_offset: usize, first_error: &mut Option<Error>) -> Result<Self> {
        let header: &Header = Cursor::new(bytes, header_offset)
            .read_record()
            .map_err(|_| Error::malformed_at(bytes.len(), "the file ends inside the DEX header"))?;
        let mut tables = TableReader { bytes, first_error };
        let map = match header.map_off.get() {
            0 => &[],
            offset => {
                let size = Cursor::new(bytes, offset as usize).read_u32().unwrap_or(1);
                tables.read_table(
                    Section::Map,
                    Span { size: size.into(), offset: offset.saturating_add(4).into() },
                )
            }
        };
        let find_in_map = |section| {
            let item = map.iter().find(|item: &&MapItem| item.kind.get() == section as u16);
            item.map(|item| Span { size: item.size, offset: item.offset })
        };
        let inferred_version = if header.header_size.get() as usize == Version::V041.header_size() {
            Version::V041
        } else {
            Version::V035
        };
        Ok(Self {
            bytes,
            header,
            header_offset,
            version: Version::from_magic(&header.magic).unwrap_or(inferred_version),
            map,
            strings: tables.read_table(Section::StringIds, header.string_ids),
            types: tables.read_table(Section::TypeIds, header.type_ids),
            protos: tables.read_table(Section::ProtoIds, header.proto_ids),
            fields: tables.read_table(Section::FieldIds, header.field_ids),
            methods: tables.read_table(Section::MethodIds, header.method_ids),
            classes: tables.read_table(Section::ClassDefs, header.class_defs),
            call_sites: tables
                .read_table(Section::CallSiteIds, find_in_map(Section::CallSiteIds).unwrap_or_default()),
            method_handles: tables
                .read_table(Section::MethodHandles, find_in_map(Section::MethodHandles).unwrap_or_default()),
            hidden_api: find_in_map(Section::HiddenApi).map(|span| span.offset.get() as usize),
            verbatim: &[],
        })
    }

    /// The offset of the next member's header, if this is a container and it has another.
    pub fn next_member(&self) -> Result<Option<usize>> {
        let Some(container) = self.container_header()? else { return Ok(None) };
        let size = self.header.file_size.get() as usize;
        if size < self.version.header_size() {
            return Err(Error::malformed_at(
                self.header_offset + offset_of!(Header, file_size),
                "file_size is smaller than the header",
            ));
        }
        let next = self.header_offset.saturating_add(size);
        Ok((next < container.container_size.get() as usize).then_some(next))
    }

    /// The header's two extra fields, from version 041 on.
    pub fn container_header(&self) -> Result<Option<&'a raw::ContainerHeader>> {
        let mut cursor = Cursor::new(self.bytes, self.header_offset + size_of::<Header>());
        self.version.is_container().then(|| cursor.read_record()).transpose()
    }

    /// The whole file or container, to which every offset is relative.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The bytes that the checksums cover: from the header through `file_size`, truncated at the end of the
    /// file.
    pub fn own_bytes(&self) -> &'a [u8] {
        let rest = &self.bytes[self.header_offset..];
        &rest[..rest.len().min(self.header.file_size.get() as usize)]
    }

    /// Returns true if `other` is a view of the same DEX in memory, so that their pool indices agree.
    #[inline]
    pub fn is_same_file(&self, other: &DexFile<'_>) -> bool {
        std::ptr::eq(self.header, other.header)
    }

    /// A cursor at a stored offset.
    #[inline]
    pub fn cursor(&self, offset: u32) -> Cursor<'a> {
        Cursor::new(self.bytes, offset as usize)
    }

    /// The header as stored.
    #[inline]
    pub fn header(&self) -> &'a Header {
        self.header
    }

    /// The offset of the header: zero, except in the later members of a container.
    pub fn header_offset(&self) -> usize {
        self.header_offset
    }

    /// The format's version.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The map of sections, as stored.
    pub fn map(&self) -> &'a [MapItem] {
        self.map
    }

    /// The number of entries in a pool.
    #[inline]
    pub fn count(&self, pool: Pool) -> usize {
        match pool {
            Pool::String => self.strings.len(),
            Pool::Type => self.types.len(),
            Pool::Proto => self.protos.len(),
            Pool::Field => self.fields.len(),
            Pool::Method => self.methods.len(),
            Pool::MethodHandle => self.method_handles.len(),
            Pool::CallSite => self.call_sites.len(),
        }
    }

    /// The checksums in the header.
    pub fn stored_checksums(&self) -> Checksums {
        Checksums { adler32: self.header.checksum.get(), sha1: self.header.signature }
    }

    /// Computes the checksums of the current bytes.
    pub fn computed_checksums(&self) -> Checksums {
        Checksums { adler32: crate::adler32(self.own_bytes()), sha1: crate::sha1(self.own_bytes()) }
    }
}

impl InputSize for DexFile<'_> {
    fn input_size(&self) -> usize {
        self.own_bytes().len()
    }
}

impl std::fmt::Debug for DexFile<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "DexFile({}, {} classes)", self.version, self.classes.len())
    }
}

/// Borrows tables. It truncates those that extend past the end of the file, and records the first such error.
struct TableReader<'a, 'f> {
    bytes: &'a [u8],
    first_error: &'f mut Option<Error>,
}

impl<'a> TableReader<'a, '_> {
    fn read_table<T: FromBytes + Immutable + Unaligned>(&mut self, section: Section, span: Span) -> &'a [T] {
        let mut cursor = Cursor::new(self.bytes, span.offset.get() as usize);
        let (declared_count, available_count) =
            (span.size.get() as usize, cursor.remaining().len() / size_of::<T>());
        if declared_count > available_count && self.first_error.is_none() {
            let message = format_args!(
                "the {} table runs past the end of the file, which is truncated or malformed",
                section.name()
            );
            *self.first_error = Some(Error::malformed_at(cursor.offset(), message));
        }
        cursor.read_records(declared_count.min(available_count)).unwrap_or_default()
    }
}
