//! The sections that list a class's members by index: class data, static values and hidden-API flags.

use std::borrow::Cow;

use super::code::CodeSections;
use super::section::SectionBuilder;
use super::{LinkContext, transcode};
use crate::leb128::write_unsigned;
use crate::raw::Section;
use crate::{CallSiteIdx, Class, Pool, Result, Value};

/// Builds one item for each class. `code` must be laid out already, since code offsets have a variable-length
/// encoding here.
pub(super) fn build_class_data(
    link: &LinkContext<'_>,
    classes: &[Cow<'_, Class>],
    code: &CodeSections,
) -> Result<SectionBuilder> {
    let method_offsets =
        classes.iter().scan(0, |next, class| Some(std::mem::replace(next, *next + class.methods.len())));
    let first_methods: Vec<usize> = method_offsets.collect();
    let (section, _) =
        SectionBuilder::build(Section::ClassData, classes.len(), &link.budget, |item_index, out| {
            let Class { fields, methods, .. } = &*classes[item_index];
            if fields.is_empty() && methods.is_empty() {
                return Ok(());
            }
            let (statics, instances) = fields.split_at(fields.partition_point(|field| field.is_static()));
            let (directs, virtuals) = methods.split_at(methods.partition_point(|method| method.is_direct));
            for count in [statics.len(), instances.len(), directs.len(), virtuals.len()] {
                write_unsigned(out, count as u32);
            }
            for list in [statics, instances] {
                let mut previous = 0;
                for field in list {
                    let index = link.pools.map(field.source, field.id)?.0;
                    write_unsigned(out, index - std::mem::replace(&mut previous, index));
                    write_unsigned(out, field.access.bits());
                }
            }
            let mut bodies = code.code_of_method[first_methods[item_index]..].iter();
            for list in [directs, virtuals] {
                let mut previous = 0;
                for (method, &body) in list.iter().zip(&mut bodies) {
                    let index = link.pools.map(method.source, method.id)?.0;
                    write_unsigned(out, index - std::mem::replace(&mut previous, index));
                    write_unsigned(out, method.access.bits());
                    write_unsigned(out, code.code.offset(body));
                }
            }
            Ok(())
        })?;
    Ok(section.lay_out())
}

/// Builds an item for each call site, followed by one for each class's static values. Call sites are not
/// deduplicated, since the specification requires their offsets to ascend.
pub(super) fn build_encoded_arrays(
    link: &LinkContext<'_>,
    classes: &[Cow<'_, Class>],
) -> Result<SectionBuilder> {
    let sites = &link.pools.rows[Pool::CallSite];
    let (section, _) = SectionBuilder::build(
        Section::EncodedArrays,
        sites.len() + classes.len(),
        &link.budget,
        |item_index, out| {
            let Some(site) = sites.get(item_index) else {
                let class = &classes[item_index - sites.len()];
                return write_static_values(link, class, out)
                    .map_err(|error| error.in_item(link.dex(class.source).item(class.ty)));
            };
            transcode::transcode_call_site(
                link.dex(site.source),
                CallSiteIdx(site.index),
                &mut link.pools.renumber(site.source),
                out,
            )
        },
    )?;
    Ok(section.lay_out_deduplicated(|item_index| item_index >= sites.len()))
}

/// Static values are matched to fields by index, so a field without a value gets its default if a later field
/// has one.
fn write_static_values(link: &LinkContext<'_>, class: &Class, out: &mut Vec<u8>) -> Result<()> {
    let Some(last) = class.fields.iter().rposition(|field| field.is_static() && field.value.is_some()) else {
        return Ok(());
    };
    write_unsigned(out, last as u32 + 1);
    for field in &class.fields[..=last] {
        if let Some(value) = field.value {
            let mut value = link.dex(field.value_source).value(value)?;
            transcode::transcode_value(&mut value, &mut link.pools.renumber(field.value_source), out)?;
        } else {
            let dex = link.dex(field.source);
            Value::default_for(dex.descriptor(dex.field_id(field.id)?.ty)?).write(out);
        }
    }
    Ok(())
}

/// Builds the section's only item, if any member has hidden-API flags.
pub(super) fn build_hidden_api(link: &LinkContext<'_>, classes: &[Cow<'_, Class>]) -> Result<SectionBuilder> {
    fn iter_flags(class: &Class) -> impl Iterator<Item = Option<u32>> {
        class
            .fields
            .iter()
            .map(|field| field.hidden_api)
            .chain(class.methods.iter().map(|method| method.hidden_api))
    }
    let has_flags = |class: &Class| iter_flags(class).any(|flags| flags.is_some());
    let count = usize::from(classes.iter().any(|class| has_flags(class)));
    let (section, _) = SectionBuilder::build(Section::HiddenApi, count, &link.budget, |_, out| {
        let store_current_offset = |out: &mut Vec<u8>, slot: usize| {
            let length = out.len() as u32;
            out[4 * slot..][..4].copy_from_slice(&length.to_le_bytes());
        };
        out.resize(4 + 4 * classes.len(), 0);
        for (item_index, class) in classes.iter().enumerate().filter(|(_, class)| has_flags(class)) {
            store_current_offset(out, 1 + item_index);
            iter_flags(class).for_each(|flags| write_unsigned(out, flags.unwrap_or(0)));
        }
        store_current_offset(out, 0);
        Ok(())
    })?;
    Ok(section.lay_out())
}
