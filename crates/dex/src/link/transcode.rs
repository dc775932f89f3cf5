//! One traversal for each kind of item that contains pool indices. Each copies an item and passes its indices
//! through a function, which may renumber, import or only mark them.

use zerocopy::IntoBytes;

use crate::leb128::{write_plus_one, write_unsigned};
use crate::raw::debug::*;
use crate::raw::{CodeHeader, TryItem};
use crate::{
    AnnotationOff, CallSiteIdx, Code, Cursor, DebugOff, DexFile, EncodedValue, EncodedValues, Error, Handler,
    LowerErrorKind, Opcode, Pool, Reference, Result, TypeIdx,
};

/// Returns an entry's new index, or an error if the source has no such entry.
pub(crate) trait Renumber: FnMut(Reference) -> Result<u32> {}

impl<F: FnMut(Reference) -> Result<u32>> Renumber for F {}

/// Copies an encoded value and its children.
#[inline]
pub(crate) fn transcode_value(
    value: &mut EncodedValue<'_>,
    renumber: &mut impl Renumber,
    out: &mut Vec<u8>,
) -> Result<()> {
    value.token.map_index(&mut *renumber).map_err(|error| error.at_offset(value.offset))?.write(out);
    if value.children.is_empty() { Ok(()) } else { transcode_values(&mut value.children, renumber, out) }
}

/// Copies array items, or annotation elements in the order of their renumbered names.
pub(crate) fn transcode_values(
    values: &mut EncodedValues<'_>,
    renumber: &mut impl Renumber,
    out: &mut Vec<u8>,
) -> Result<()> {
    let (start, count, mut previous_name, mut is_sorted) = (out.len(), values.len(), 0, true);
    values.try_for_each(|item| {
        if let Some(name) = item.name {
            let name = renumber(name.into()).map_err(|error| error.at_offset(item.offset))?;
            is_sorted &= std::mem::replace(&mut previous_name, name) <= name;
            write_unsigned(out, name);
        }
        transcode_value(item, renumber, out)
    })?;
    if is_sorted { Ok(()) } else { sort_elements(count, start, out) }
}

/// Sorts the `count` annotation elements in `out[start..]` by name index.
fn sort_elements(count: usize, start: usize, out: &mut Vec<u8>) -> Result<()> {
    let unsorted = out.split_off(start);
    let mut cursor = Cursor::new(&unsorted, 0);
    let read_element = |_| {
        let (start, name) = (cursor.offset(), cursor.read_uleb()?);
        EncodedValue::skip(&mut cursor).map(|()| (name, cursor.bytes_since(start)))
    };
    let mut elements = (0..count).map(read_element).collect::<Result<Vec<_>>>()?;
    elements.sort_by_key(|&(name, _)| name);
    elements.into_iter().for_each(|(_, bytes)| out.extend_from_slice(bytes));
    Ok(())
}

/// Copies an annotation, and returns its new type.
pub(crate) fn transcode_annotation(
    dex: &DexFile<'_>,
    offset: AnnotationOff,
    renumber: &mut impl Renumber,
    out: &mut Vec<u8>,
) -> Result<TypeIdx> {
    let mut annotation = dex.annotation(offset)?;
    let ty = renumber(annotation.ty.into()).map_err(|error| error.at_offset(offset.get() as usize))?;
    out.push(annotation.visibility as u8);
    write_unsigned(out, ty);
    write_unsigned(out, annotation.elements.len() as u32);
    transcode_values(&mut annotation.elements, renumber, out)?;
    Ok(TypeIdx(ty))
}

/// Copies a call site's array of values.
pub(crate) fn transcode_call_site(
    dex: &DexFile<'_>,
    site: CallSiteIdx,
    renumber: &mut impl Renumber,
    out: &mut Vec<u8>,
) -> Result<()> {
    let mut items = dex.call_site(site)?;
    write_unsigned(out, items.len() as u32);
    transcode_values(&mut items, renumber, out)
}

/// Copies debug info as far as it can be read, and returns whether it is well formed.
pub(crate) fn transcode_debug_info(
    dex: &DexFile<'_>,
    offset: DebugOff,
    renumber: &mut impl Renumber,
    out: &mut Vec<u8>,
) -> bool {
    let cursor = dex.cursor(offset.get());
    let mut copy = DebugInfoCopier { cursor, copied_offset: cursor.offset(), out };
    let is_well_formed = copy.copy_all(renumber).is_ok();
    copy.flush();
    is_well_formed
}

/// Opcodes without indices, which are most of debug info, are copied in runs.
struct DebugInfoCopier<'a> {
    cursor: Cursor<'a>,
    copied_offset: usize,
    out: &'a mut Vec<u8>,
}

impl DebugInfoCopier<'_> {
    #[inline(always)]
    fn copy_all(&mut self, renumber: &mut impl Renumber) -> Result<()> {
        self.cursor.read_uleb()?;
        for _ in 0..self.cursor.read_count()? {
            self.renumber_indices([Pool::String], renumber)?;
        }
        loop {
            match self.cursor.read_u8()? {
                FIRST_SPECIAL.. | SET_PROLOGUE_END | SET_EPILOGUE_BEGIN => {}
                END_SEQUENCE => return Ok(()),
                ADVANCE_PC | ADVANCE_LINE | END_LOCAL | RESTART_LOCAL => _ = self.cursor.read_uleb()?,
                opcode @ (START_LOCAL | START_LOCAL_EXTENDED) => {
                    self.cursor.read_uleb()?;
                    self.renumber_indices([Pool::String, Pool::Type], renumber)?;
                    if opcode == START_LOCAL_EXTENDED {
                        self.renumber_indices([Pool::String], renumber)?;
                    }
                }
                SET_FILE => self.renumber_indices([Pool::String], renumber)?,
            }
        }
    }

    #[inline(always)]
    fn renumber_indices<const N: usize>(
        &mut self,
        pools: [Pool; N],
        renumber: &mut impl Renumber,
    ) -> Result<()> {
        self.flush();
        for pool in pools {
            let index = self.cursor.read_uleb_p1()?.map(|index| renumber(Reference { pool, index }));
            write_plus_one(self.out, index.transpose()?);
        }
        self.copied_offset = self.cursor.offset();
        Ok(())
    }

    #[inline(always)]
    fn flush(&mut self) {
        self.out.extend_from_slice(self.cursor.bytes_since(self.copied_offset));
        self.copied_offset = self.cursor.offset();
    }
}

/// Whether all renumbered indices of a copied code item fit their operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CodeFit {
    Fits,
    /// A `const-string`'s new index needs the wide form, so the code must be laid out again.
    NeedsWidening,
}

/// Copies a code item and patches its operands in place. Its debug offset is left as it was.
#[inline]
pub(crate) fn transcode_code(
    code: &Code<'_>,
    renumber: &mut impl Renumber,
    out: &mut Vec<u8>,
) -> Result<CodeFit> {
    let start = out.len();
    out.extend_from_slice(code.header().as_bytes());
    out.extend_from_slice(code.units().as_bytes());
    let (units, _) = out[start + size_of::<CodeHeader>()..].as_chunks_mut::<2>();
    let mut high_bits = 0;
    code.instructions().for_each_index(|operand| {
        // Obfuscators put invalid indices in dead code. An out-of-range index is copied unchanged.
        if let Ok(index) = renumber(operand.reference) {
            let unit_index = operand.address as usize + usize::from(operand.unit);
            units[unit_index] = (index as u16).to_le_bytes();
            if operand.opcode == Opcode::CONST_STRING_JUMBO {
                units[unit_index + 1] = ((index >> 16) as u16).to_le_bytes();
            } else {
                high_bits |= index >> 16;
            }
        }
    });
    if !code.try_items().is_empty() {
        out.resize(start + (out.len() - start).next_multiple_of(4), 0);
        transcode_tries(code, renumber, out)?;
    }
    Ok(if high_bits == 0 { CodeFit::Fits } else { CodeFit::NeedsWidening })
}

/// Copies the tries and their handlers. A longer type index shifts the following handlers, so each try's
/// handler offset is remapped.
fn transcode_tries(code: &Code<'_>, renumber: &mut impl Renumber, out: &mut Vec<u8>) -> Result<()> {
    let items = out.len();
    out.extend_from_slice(code.try_items().as_bytes());
    let mut cursor = code.handler_list();
    let (old_list, new_list) = (cursor.offset(), out.len());
    let count = cursor.read_count()?;
    write_unsigned(out, count as u32);

    let (mut offset_map, mut renumbered) = (Vec::new(), Vec::new());
    for list in code.handler_lists()? {
        let (old_offset, handlers) = list?;
        offset_map.push((old_offset, out.len() - new_list));
        renumbered.clear();
        for handler in handlers {
            let Handler { ty, address } = handler?;
            let ty = ty
                .map(|ty| renumber(ty.into()))
                .transpose()
                .map_err(|error| error.at_offset(old_list + old_offset))?;
            renumbered.push(Handler { ty: ty.map(TypeIdx), address });
        }
        Handler::write_all(&renumbered, out);
    }

    for (try_index, item) in code.try_items().iter().enumerate() {
        let list_index =
            offset_map.binary_search_by_key(&usize::from(item.handler_off.get()), |&(old, _)| old);
        let list_index =
            list_index.map_err(|_| Error::malformed_at(old_list, "a try points between handlers"))?;
        let new_offset = u16::try_from(offset_map[list_index].1)
            .map_err(|_| Error::malformed_at(old_list, LowerErrorKind::TooManyHandlers))?;
        let field = items + try_index * size_of::<TryItem>() + std::mem::offset_of!(TryItem, handler_off);
        out[field..field + 2].copy_from_slice(&new_offset.to_le_bytes());
    }
    Ok(())
}
