//! The sections of code and of debug info.

use std::borrow::Cow;
use std::num::NonZeroU32;
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;

use super::LinkContext;
use super::section::{DistinctItems, SectionBuilder, SourceItem};
use super::transcode::{self, CodeFit};
use crate::raw::{CodeHeader, Section};
use crate::{Body, Class, CodeOff, Error, Lowering, Node, Result, SourceId};

/// The source id of debug info that was re-encoded. The item's offset is then the index of its code item plus
/// one.
const REWRITTEN: SourceId = SourceId(u32::MAX);

pub(super) struct CodeSections {
    pub code: SectionBuilder,
    pub debug: SectionBuilder,
    /// The index of the code item of each method of each class.
    pub code_of_method: Vec<u32>,
    debug_of_code: Vec<u32>,
}

/// The debug info of widened code, by code item index.
type RewrittenDebugInfo = HashMap<usize, Vec<u8>>;

impl CodeSections {
    pub fn transcode(link: &LinkContext<'_>, classes: &[Cow<'_, Class>]) -> Result<Self> {
        let methods = || classes.iter().flat_map(|class| &class.methods);
        let bodies = DistinctItems::from_uses(
            methods().map(|method| SourceItem::new(method.code_source, method.code)),
        );
        let rewritten = Mutex::new(RewrittenDebugInfo::default());
        let (code, debug_uses) =
            SectionBuilder::build(Section::Code, bodies.items.len(), &link.budget, |index, out| {
                let store_debug_info = |debug| {
                    rewritten.lock().unwrap_or_else(PoisonError::into_inner).insert(index, debug);
                    SourceItem::new(REWRITTEN, NonZeroU32::new(index as u32 + 1))
                };
                transcode_body(link, bodies.items[index], store_debug_info, out).map_err(|error| {
                    let owner = methods().zip(&bodies.uses).find(|&(_, &used)| used as usize == index);
                    owner.map_or(error.clone(), |(method, _)| {
                        error.in_item(link.dex(method.source).item(method.id))
                    })
                })
            })?;
        let rewritten = rewritten.into_inner().unwrap_or_else(PoisonError::into_inner);
        let debug_items = DistinctItems::from_uses(debug_uses.iter().copied());
        drop((bodies.items, debug_uses));
        let debug = || build_debug_section(link, &debug_items.items, &rewritten);
        let (debug, code) = rayon::join(debug, || code.lay_out());
        Ok(Self { code, debug: debug?, code_of_method: bodies.uses, debug_of_code: debug_items.uses })
    }

    pub fn allocate(self, end: &mut usize) -> Self {
        Self { code: self.code.allocate(end), debug: self.debug.allocate(end), ..self }
    }

    /// Writes the code section. The debug info section must be laid out already. An item without debug info in that
    /// section keeps its `debug_info_off`, which is zero or a false offset.
    pub fn write_code(&self, section: &mut [u8]) {
        self.code.write(section, |index, item| match self.debug.offset(self.debug_of_code[index]) {
            0 => {}
            debug_offset => set_debug_offset(item, debug_offset),
        });
    }
}

#[inline]
fn set_debug_offset(code_item: &mut [u8], debug_offset: u32) {
    code_item[std::mem::offset_of!(CodeHeader, debug_info_off)..][..4]
        .copy_from_slice(&debug_offset.to_le_bytes());
}

/// Copies a code item, and returns its debug info item. If the debug info had to be re-encoded, it is passed
/// to `store_debug_info`.
#[inline]
fn transcode_body(
    link: &LinkContext<'_>,
    SourceItem { source, offset }: SourceItem,
    store_debug_info: impl FnOnce(Vec<u8>) -> Option<SourceItem>,
    out: &mut Vec<u8>,
) -> Result<Option<SourceItem>> {
    let (dex, offset, start) = (link.dex(source), CodeOff::from(offset), out.len());
    let code = dex.code(offset)?;
    dex.check_relinkable(&code)?;
    match transcode::transcode_code(&code, &mut link.pools.renumber(source), out)? {
        CodeFit::Fits => {
            let bounds = &link.debug_bounds[source.index()];
            let debug_info = code.debug_info().filter(|&debug_info| bounds.allows(offset, debug_info));
            // An offset beyond the file is false even where the map is no evidence.
            if !link.keeps_debug_info
                && debug_info.is_some_and(|offset| (offset.get() as usize) < dex.bytes().len())
            {
                set_debug_offset(&mut out[start..], 0);
            }
            Ok(SourceItem::new(source, debug_info.filter(|_| link.keeps_debug_info)))
        }
        CodeFit::NeedsWidening => {
            out.truncate(start);
            widen_code(link, source, offset, out).map(store_debug_info)
        }
    }
}

/// Lifts and lowers the code with renumbered indices, and returns its new debug info.
#[cold]
fn widen_code(
    link: &LinkContext<'_>,
    source: SourceId,
    offset: CodeOff,
    out: &mut Vec<u8>,
) -> Result<Vec<u8>> {
    let mut body = Body::lift(link.dex(source), offset)?;
    link.budget.charge_if_large(body.statements.len() + body.catches.len() + body.parameter_names.len())?;
    let has_false_debug_offset = link.dex(source).has_false_debug_offset(offset);
    if !link.keeps_debug_info || has_false_debug_offset {
        body.parameter_names.clear();
        body.statements
            .retain(|statement| !matches!(statement.node, Node::Debug(_) | Node::InnerLine { .. }));
    }
    body.map_indices(link.pools.renumber(source))?;
    let mut lowering = Lowering::default();
    lowering.lower(&body).map_err(|error| Error::from(error).at_offset(offset.get() as usize))?;
    if has_false_debug_offset {
        set_debug_offset(&mut lowering.code, link.dex(source).code(offset)?.header().debug_info_off.get());
    }
    out.extend_from_slice(&lowering.code);
    Ok(lowering.debug)
}

fn build_debug_section(
    link: &LinkContext<'_>,
    items: &[SourceItem],
    rewritten: &RewrittenDebugInfo,
) -> Result<SectionBuilder> {
    let (section, _) = SectionBuilder::build(Section::DebugInfo, items.len(), &link.budget, |index, out| {
        let (SourceItem { source, offset }, start) = (items[index], out.len());
        if source == REWRITTEN {
            out.extend_from_slice(&rewritten[&(offset.get() as usize - 1)]);
        } else if !transcode::transcode_debug_info(
            link.dex(source),
            offset.into(),
            &mut link.pools.renumber(source),
            out,
        ) {
            // Android never checks `debug_info_off`, so the code keeps that value instead of failing the link.
            link.budget.charge_if_large(out.len() - start)?;
            out.truncate(start);
        }
        Ok(())
    })?;
    // Compilers deduplicate debug info already, so only new items are deduplicated here.
    let is_new = |SourceItem { source, .. }| source == REWRITTEN || link.dex(source).class_defs().is_empty();
    Ok(section.lay_out_deduplicated(|index| is_new(items[index])))
}
