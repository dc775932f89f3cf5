//! Finds the end of an item of any section, without interpreting its indices or offsets.

use crate::raw::{self, CodeHeader, ContainerHeader, Header, MapItem, Section, TryItem, U16, U32};
use crate::{ClassData, Cursor, DebugInfo, Directory, EncodedValues, Error, Handlers, Result, Version};

impl Section {
    /// The size of each item in bytes, if the section is an id table.
    pub const fn row_size(self) -> Option<usize> {
        Some(match self {
            Self::StringIds | Self::TypeIds | Self::CallSiteIds => size_of::<U32>(),
            Self::ProtoIds => size_of::<raw::ProtoId>(),
            Self::FieldIds => size_of::<raw::FieldId>(),
            Self::MethodIds => size_of::<raw::MethodId>(),
            Self::ClassDefs => size_of::<raw::ClassDef>(),
            Self::MethodHandles => size_of::<raw::MethodHandle>(),
            _ => return None,
        })
    }
}

impl<'a> Cursor<'a> {
    /// Advances to the next offset that is a multiple of `alignment`, a power of two.
    #[inline]
    pub fn align(&mut self, alignment: usize) {
        *self = self.advanced_by(self.offset().wrapping_neg() & (alignment - 1));
    }

    /// Reads one item of `section`, and returns its bytes. After an error, the cursor is unchanged.
    #[inline(always)]
    pub fn read_item(&mut self, section: Section) -> Result<&'a [u8]> {
        let length = measure_item(section, *self)?;
        self.read_records(length)
    }

    /// Reads the handler lists that follow a code item's tries, and returns their bytes.
    pub(crate) fn read_handler_lists(&mut self) -> Result<&'a [u8]> {
        let start = self.offset();
        for _ in 0..self.read_count()? {
            let mut handlers = Handlers::read(*self)?;
            handlers.try_for_each(|handler| handler.map(drop))?;
            *self = handlers.cursor();
        }
        Ok(self.bytes_since(start))
    }
}

/// Returns the length in bytes of the item of `section` at `cursor`.
#[inline(always)]
fn measure_item(section: Section, mut cursor: Cursor<'_>) -> Result<usize> {
    let start = cursor.offset();
    let end = match section {
        Section::Header => {
            if Version::from_magic(&cursor.read_record::<Header>()?.magic).is_some_and(Version::is_container)
            {
                cursor.read_record::<ContainerHeader>()?;
            }
            cursor.offset()
        }
        Section::StringIds
        | Section::TypeIds
        | Section::ProtoIds
        | Section::FieldIds
        | Section::MethodIds
        | Section::ClassDefs
        | Section::CallSiteIds
        | Section::MethodHandles => return Ok(section.row_size().unwrap_or_default()),
        Section::Map => cursor.read_list::<MapItem>().map(|_| cursor.offset())?,
        Section::TypeLists => cursor.read_list::<U16>().map(|_| cursor.offset())?,
        Section::ParameterSets | Section::AnnotationSets => {
            cursor.read_list::<U32>().map(|_| cursor.offset())?
        }
        Section::AnnotationDirectories => Directory::read(&mut cursor).map(|_| cursor.offset())?,
        Section::HiddenApi => return Ok(size_of::<U32>().max(cursor.read_u32()? as usize)),
        Section::Code => {
            let header: &CodeHeader = cursor.read_record()?;
            let units = cursor.read_records::<U16>(header.insns_size.get() as usize)?;
            if header.tries_size.get() != 0 {
                cursor.read_records::<U16>(units.len() % 2)?;
                cursor.read_records::<TryItem>(header.tries_size.get().into())?;
                cursor.read_handler_lists()?;
            }
            cursor.offset()
        }
        Section::ClassData => {
            let mut members = ClassData::read(cursor)?;
            members.try_for_each(|member| member.map(drop)).map(|()| members.offset())?
        }
        Section::StringData => {
            cursor.read_uleb()?;
            let length = memchr::memchr(0, cursor.remaining());
            cursor.offset()
                + 1
                + length.ok_or_else(|| Error::malformed_at(start, "a string has no terminator"))?
        }
        Section::DebugInfo => {
            let mut events = DebugInfo::read(cursor)?.events();
            events.try_for_each(|event| event.map(drop)).map(|()| events.offset())?
        }
        Section::Annotations => {
            let (_visibility, _ty, count) = (cursor.read_u8()?, cursor.read_uleb()?, cursor.read_uleb()?);
            find_values_end(EncodedValues::elements(cursor, count))?
        }
        Section::EncodedArrays => {
            let count = cursor.read_uleb()?;
            find_values_end(EncodedValues::array(cursor, count))?
        }
    };
    Ok(end - start)
}

fn find_values_end(mut values: EncodedValues<'_>) -> Result<usize> {
    values.try_for_each(|_| Ok(())).map(|()| values.offset())
}
