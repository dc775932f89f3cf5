//! Lays out the sections, and writes the header, the id tables and the map.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;
use zerocopy::{Immutable, IntoBytes};

use super::annotations::AnnotationSections;
use super::code::CodeSections;
use super::merge::Entry;
use super::section::SectionBuilder;
use super::{LinkContext, class_data};
use crate::raw::{self, ClassDef, ContainerHeader, Header, MapItem, NO_INDEX, Section, Span, U32};
use crate::{
    Class, FieldIdx, MethodHandleIdx, MethodIdx, Pool, ProtoIdx, Result, StringIdx, TypeIdx, Version,
};

/// The number of strings that one task copies.
const STRINGS_PER_TASK: usize = 4096;

/// The header and the fixed-size tables, in file order.
struct Tables([(MapItem, Range<usize>); 9]);

impl Tables {
    fn plan(link: &LinkContext<'_>, classes: usize, version: Version, end: &mut usize) -> Self {
        let count = |pool| link.pools.rows[pool].len();
        let tables = [
            (Section::Header, 1, version.header_size()),
            (Section::StringIds, count(Pool::String), size_of::<U32>()),
            (Section::TypeIds, count(Pool::Type), size_of::<U32>()),
            (Section::ProtoIds, count(Pool::Proto), size_of::<raw::ProtoId>()),
            (Section::FieldIds, count(Pool::Field), size_of::<raw::FieldId>()),
            (Section::MethodIds, count(Pool::Method), size_of::<raw::MethodId>()),
            (Section::ClassDefs, classes, size_of::<ClassDef>()),
            (Section::CallSiteIds, count(Pool::CallSite), size_of::<U32>()),
            (Section::MethodHandles, count(Pool::MethodHandle), size_of::<raw::MethodHandle>()),
        ];
        Self(tables.map(|(section, count, size)| {
            let start = std::mem::replace(end, *end + count * size);
            (MapItem::new(section, span(count, start)), start..*end)
        }))
    }

    fn span(&self, section: Section) -> Span {
        let (item, _) = self.0[section as usize];
        Span { size: item.size, offset: item.offset }
    }
}

fn span(count: usize, offset: usize) -> Span {
    Span { size: (count as u32).into(), offset: if count == 0 { 0 } else { offset as u32 }.into() }
}

/// All sections with their final offsets, ready to be copied into the file.
struct Layout<'a> {
    link: &'a LinkContext<'a>,
    classes: &'a [Cow<'a, Class>],
    tables: Tables,
    /// An item for each prototype, followed by one for each class's interfaces.
    type_lists: SectionBuilder,
    annotations: AnnotationSections,
    arrays: SectionBuilder,
    code: CodeSections,
    class_data: SectionBuilder,
    hidden_api: SectionBuilder,
    /// The start offset of each batch of strings, followed by the end offset of the last.
    string_bounds: Vec<usize>,
}

/// Writes the file without checksums, for a header at the offset `base`.
pub(super) fn write_file(
    link: &LinkContext<'_>,
    classes: &[Cow<'_, Class>],
    version: Version,
    base: usize,
) -> Result<Vec<u8>> {
    let mut end = base;
    let tables = Tables::plan(link, classes.len(), version, &mut end);
    let data_start = end;

    // Sections that contain offsets into each other come first, so that their offsets are known immediately.
    // Code is transcoded concurrently, and laid out afterwards.
    let (code, (leading, string_sizes)) = rayon::join(
        || CodeSections::transcode(link, classes),
        || {
            let leading = || -> Result<_> {
                let type_lists = build_type_lists(link, classes)?.allocate(&mut end);
                let annotations = AnnotationSections::transcode(link, classes, &mut end)?;
                let arrays = class_data::build_encoded_arrays(link, classes)?.allocate(&mut end);
                Ok((type_lists, annotations, arrays, class_data::build_hidden_api(link, classes)?))
            };
            rayon::join(leading, || measure_string_batches(link))
        },
    );
    let (type_lists, annotations, arrays, hidden_api) = leading?;
    let code = code?.allocate(&mut end);
    let class_data = class_data::build_class_data(link, classes, &code)?.allocate(&mut end);
    let mut string_bounds = vec![end];
    for size in string_sizes {
        end += size?;
        string_bounds.push(end);
    }
    let hidden_api = hidden_api.allocate(&mut end);
    let layout = Layout {
        link,
        classes,
        tables,
        type_lists,
        annotations,
        arrays,
        code,
        class_data,
        hidden_api,
        string_bounds,
    };

    let map_start = end.next_multiple_of(4);
    let map = layout.build_map(map_start);
    end = map_start + 4 + size_of_val(&map[..]);
    u32::try_from(end).map_err(|_| super::create_file_size_error())?;

    let mut file = vec![0; end - base];
    layout.fill(RegionSplitter { remaining: &mut file, offset: base })?;
    let header = layout.build_header(version, base..end, data_start, map_start);
    file[..size_of::<Header>()].copy_from_slice(header.as_bytes());
    if version.is_container() {
        let container =
            ContainerHeader { container_size: (end as u32).into(), header_offset: (base as u32).into() };
        file[size_of::<Header>()..version.header_size()].copy_from_slice(container.as_bytes());
    }
    let (count, entries) = file[map_start - base..].split_at_mut(4);
    count.copy_from_slice(&(map.len() as u32).to_le_bytes());
    entries.copy_from_slice(map.as_bytes());
    Ok(file)
}

fn build_type_lists(link: &LinkContext<'_>, classes: &[Cow<'_, Class>]) -> Result<SectionBuilder> {
    let protos = &link.pools.rows[Pool::Proto];
    SectionBuilder::build_deduplicated(
        Section::TypeLists,
        protos.len() + classes.len(),
        &link.budget,
        |row_index, out| {
            let (source, types) = match protos.get(row_index) {
                Some(&Entry { source, index }) => {
                    (source, link.dex(source).proto(ProtoIdx(index))?.parameters)
                }
                None => {
                    let class = &classes[row_index - protos.len()];
                    (class.source, link.dex(class.source).type_list(class.interfaces)?)
                }
            };
            if !types.is_empty() {
                out.extend_from_slice(&(types.len() as u32).to_le_bytes());
            }
            for ty in types.iter() {
                out.extend_from_slice(&(link.pools.map(source, ty)?.0 as u16).to_le_bytes());
            }
            Ok(())
        },
    )
}

#[inline]
fn read_string_item<'a>(link: &LinkContext<'a>, entry: &Entry) -> Result<&'a [u8]> {
    link.dex(entry.source).string_item(StringIdx(entry.index)).map(|(item, _)| item)
}

/// Computes the size of each batch of strings. Strings contain no indices, so they are later copied directly
/// from their sources into the file.
fn measure_string_batches(link: &LinkContext<'_>) -> Vec<Result<usize>> {
    let batches = link.pools.rows[Pool::String].par_chunks(STRINGS_PER_TASK);
    batches
        .map(|batch| batch.iter().map(|entry| read_string_item(link, entry).map(<[u8]>::len)).sum())
        .collect()
}

/// Splits the file's bytes into ascending regions, so that each can be written by its own task.
struct RegionSplitter<'f> {
    remaining: &'f mut [u8],
    offset: usize,
}

impl<'f> RegionSplitter<'f> {
    fn take(&mut self, span: Range<usize>) -> &'f mut [u8] {
        let (region, remaining) =
            std::mem::take(&mut self.remaining)[span.start - self.offset..].split_at_mut(span.len());
        (self.remaining, self.offset) = (remaining, span.end);
        region
    }
}

impl Layout<'_> {
    /// The sections before code, in file order.
    fn leading_sections(&self) -> [&SectionBuilder; 6] {
        let AnnotationSections { annotations, sets, parameter_sets, directories } = &self.annotations;
        [&self.type_lists, annotations, sets, parameter_sets, directories, &self.arrays]
    }

    fn build_map(&self, map_start: usize) -> Vec<MapItem> {
        let strings = span(self.link.pools.rows[Pool::String].len(), self.string_bounds[0]);
        let tables = self.tables.0.iter().map(|(item, _)| *item);
        let sections =
            self.leading_sections().into_iter().chain([&self.code.code, &self.code.debug, &self.class_data]);
        let last = [
            MapItem::new(Section::StringData, strings),
            self.hidden_api.map_item(),
            MapItem::new(Section::Map, span(1, map_start)),
        ];
        tables
            .chain(sections.map(SectionBuilder::map_item))
            .chain(last)
            .filter(|item| item.size.get() > 0)
            .collect()
    }

    fn build_header(
        &self,
        version: Version,
        file: Range<usize>,
        data_start: usize,
        map_start: usize,
    ) -> Header {
        Header {
            magic: version.magic(),
            file_size: (file.len() as u32).into(),
            header_size: (version.header_size() as u32).into(),
            endian_tag: raw::ENDIAN_TAG.into(),
            map_off: (map_start as u32).into(),
            string_ids: self.tables.span(Section::StringIds),
            type_ids: self.tables.span(Section::TypeIds),
            proto_ids: self.tables.span(Section::ProtoIds),
            field_ids: self.tables.span(Section::FieldIds),
            method_ids: self.tables.span(Section::MethodIds),
            class_defs: self.tables.span(Section::ClassDefs),
            data: span(if version.is_container() { 0 } else { file.end - data_start }, data_start),
            ..Header::default()
        }
    }

    fn fill(&self, mut file: RegionSplitter<'_>) -> Result<()> {
        let [_, string_ids, id_tables @ ..] =
            self.tables.0.each_ref().map(|(_, span)| file.take(span.clone()));
        let mut sections =
            Vec::from(self.leading_sections().map(|section| (section, file.take(section.span()))));
        let code = file.take(self.code.code.span());
        sections
            .extend([&self.code.debug, &self.class_data].map(|section| (section, file.take(section.span()))));
        let strings = self.string_bounds.windows(2).map(|bounds| file.take(bounds[0]..bounds[1])).collect();
        sections.push((&self.hidden_api, file.take(self.hidden_api.span())));

        let write_sections = || {
            self.code.write_code(code);
            sections.into_par_iter().for_each(|(section, region)| section.write(region, |_, _| ()));
        };
        let ((tables, strings), ()) = rayon::join(
            || (self.fill_tables(id_tables), self.fill_strings(string_ids, strings)),
            write_sections,
        );
        tables.and(strings)
    }

    fn fill_strings(&self, ids: &mut [u8], regions: Vec<&mut [u8]>) -> Result<()> {
        let batches = self.link.pools.rows[Pool::String].par_chunks(STRINGS_PER_TASK);
        let destinations =
            ids.as_chunks_mut::<4>().0.par_chunks_mut(STRINGS_PER_TASK).zip(regions).zip(&self.string_bounds);
        batches.zip(destinations).try_for_each(|(batch, ((ids, region), start))| {
            let mut offset = 0;
            for (entry, id) in batch.iter().zip(ids) {
                let item = read_string_item(self.link, entry)?;
                *id = ((start + offset) as u32).to_le_bytes();
                region[offset..offset + item.len()].copy_from_slice(item);
                offset += item.len();
            }
            Ok(())
        })
    }

    fn fill_tables(
        &self,
        [types, protos, fields, methods, classes, sites, handles]: [&mut [u8]; 7],
    ) -> Result<()> {
        let (link, pools) = (self.link, self.link.pools);
        let row = |pool: Pool, row_index: usize| {
            let Entry { source, index } = pools.rows[pool][row_index];
            (link.dex(source), source, index)
        };
        fill(types, |row_index| {
            let (dex, source, index) = row(Pool::Type, row_index);
            Ok(U32::new(pools.map(source, dex.type_id(TypeIdx(index))?)?.0))
        })?;
        fill(protos, |row_index| {
            let (dex, source, index) = row(Pool::Proto, row_index);
            let proto = dex.proto(ProtoIdx(index))?;
            Ok(raw::ProtoId {
                shorty_idx: pools.map(source, proto.shorty)?.0.into(),
                return_type_idx: pools.map(source, proto.return_type)?.0.into(),
                parameters_off: self.type_lists.offset(row_index).into(),
            })
        })?;
        fill(fields, |row_index| {
            let (dex, source, index) = row(Pool::Field, row_index);
            pools.map_field(dex, source, FieldIdx(index)).map(raw::FieldId::from)
        })?;
        fill(methods, |row_index| {
            let (dex, source, index) = row(Pool::Method, row_index);
            pools.map_method(dex, source, MethodIdx(index)).map(raw::MethodId::from)
        })?;
        fill(classes, |row_index| self.build_class_def(row_index))?;
        fill(sites, |row_index| Ok(U32::new(self.arrays.offset(row_index))))?;
        fill(handles, |row_index| {
            let (dex, source, index) = row(Pool::MethodHandle, row_index);
            pools.map_method_handle(dex, source, MethodHandleIdx(index)).map(raw::MethodHandle::from)
        })
    }

    fn build_class_def(&self, row_index: usize) -> Result<ClassDef> {
        let (class, pools) = (&self.classes[row_index], self.link.pools);
        let optional =
            |entry: Option<crate::Reference>| entry.map_or(Ok(NO_INDEX), pools.renumber(class.source));
        Ok(ClassDef {
            class_idx: pools.map(class.source, class.ty)?.0.into(),
            access_flags: class.access.bits().into(),
            superclass_idx: optional(class.superclass.map(Into::into))?.into(),
            interfaces_off: self.type_lists.offset(pools.rows[Pool::Proto].len() + row_index).into(),
            source_file_idx: optional(class.source_file.map(Into::into))?.into(),
            annotations_off: self.annotations.directories.offset(row_index).into(),
            class_data_off: self.class_data.offset(row_index).into(),
            static_values_off: self.arrays.offset(pools.rows[Pool::CallSite].len() + row_index).into(),
        })
    }
}

fn fill<T: IntoBytes + Immutable>(table: &mut [u8], row: impl Fn(usize) -> Result<T>) -> Result<()> {
    for (row_index, destination) in table.chunks_exact_mut(size_of::<T>()).enumerate() {
        destination.copy_from_slice(row(row_index)?.as_bytes());
    }
    Ok(())
}
