//! Clears the bytes between sections, which Android requires to be zero, without losing data.

use std::mem::offset_of;

use dexsmith_base::{Rule, pluralize};
use dexsmith_dex::raw::{Header, Span};
use dexsmith_dex::{DexFile, Packing};

use super::editor::Editor;
use crate::check_structure_without_checksums;
use crate::limits::MAX_PADDING_ROUNDS;
use crate::structure::measure_sections;

/// Zeroes nonzero padding, after moving the data in longer gaps behind the last section. It does so only if there is
/// no other error: otherwise the bytes may be items that the map omits.
pub(super) fn clear_gaps(editor: &mut Editor<'_>) {
    for _ in 0..MAX_PADDING_ROUNDS {
        let mut errors = check_structure_without_checksums(editor.bytes());
        errors.retain(|finding| finding.is_error() && finding.rule() != Some(Rule::TooMany));
        if errors.is_empty() || errors.iter().any(|error| error.rule() != Some(Rule::Padding)) {
            return;
        }
        if move_gaps(editor).is_some() {
            continue;
        }
        let sections = DexFile::parse_lenient(editor.bytes(), 0).ok().and_then(|dex| measure_sections(&dex));
        let sections = sections.unwrap_or_default();
        for start in errors.into_iter().filter_map(|error| error.location.offset) {
            let between = sections.windows(2).find(|pair| (pair[0].1.end..pair[1].1.start).contains(&start));
            editor.zero_range(start..between.map_or((start + 1).next_multiple_of(4), |pair| pair[1].1.start));
        }
    }
}

/// Moves the unmapped data between sections to where the linker writes it. Returns `None` if there is none.
fn move_gaps(editor: &mut Editor<'_>) -> Option<()> {
    let dex = DexFile::parse(editor.bytes()).ok().filter(|dex| !dex.version().is_container())?;
    let (sections, unmapped) = (measure_sections(&dex)?, Packing::inspect(dex.bytes()).ok()?.pop()?.unmapped);
    let content_end = sections.last()?.1.end;
    let mut gaps =
        Vec::from_iter(sections.array_windows().map(|[(_, first), (_, second)]| first.end..second.start));
    gaps.retain(|gap| unmapped.ranges().iter().any(|range| gap.start <= range.start && range.end == gap.end));
    gaps.retain(|gap| gap.len() >= 4 && dex.bytes()[gap.clone()].iter().any(|&byte| byte != 0));
    if gaps.is_empty() {
        return None;
    }
    let mut moved = dex.bytes()[..content_end].to_vec();
    unmapped.append_to(&mut moved, 0).ok()?;
    let header = *DexFile::parse(&moved).ok()?.header();

    let describe = |length: usize| pluralize(length - content_end, "byte", "bytes").to_string();
    let (old, new) =
        (describe(editor.bytes().len()), describe(moved.len()) + ", with the data from between sections");
    editor.replace_tail(content_end, &moved[content_end..], "after the last section", old, new);
    gaps.into_iter().for_each(|gap| editor.zero_range(gap));
    for (offset, name, value) in [
        (offset_of!(Header, file_size), "file_size", header.file_size),
        (offset_of!(Header, link) + offset_of!(Span, offset), "link_off", header.link.offset),
        (offset_of!(Header, data), "data_size", header.data.size),
    ] {
        editor.set_u32(offset, name, value.get() as usize);
    }
    Some(())
}
