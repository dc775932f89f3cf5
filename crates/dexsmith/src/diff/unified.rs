//! Formats the old and new text of an item as a unified diff.

use std::fmt::Write;
use std::ops::Range;

use gix_imara_diff::{Algorithm, Diff, Hunk, InternedInput};

use super::{Difference, ItemKind, Status};
use crate::limits::{MAX_ALIGNED_LINES, MAX_HISTOGRAM_LINES};

const CONTEXT_LINES: u32 = 3;

/// Builds the difference between the old and the new text of `item`. A text is `None` if that version lacks the
/// item. With `ignore_lines`, `.line` directives are not shown.
pub(super) fn build_difference(
    kind: ItemKind,
    item: String,
    texts: [Option<&str>; 2],
    ignore_lines: bool,
) -> Difference {
    let is_shown = |line: &&str| !(ignore_lines && line.starts_with("    .line "));
    let [old, new] = texts.map(Option::unwrap_or_default).map(|text| {
        let mut lines = Vec::with_capacity(memchr::memchr_iter(b'\n', text.as_bytes()).count());
        lines.extend(text.split_inclusive('\n').filter(is_shown));
        lines
    });
    let (changes, mut diff) = (compute_changes(&old, &new), String::new());
    for hunk in changes.chunk_by(|a, b| b.before.start - a.before.end <= 2 * CONTEXT_LINES) {
        write_hunk(&mut diff, hunk, &old, &new);
    }
    Difference {
        item,
        kind,
        status: Status::from_presence(texts[0].is_some(), texts[1].is_some()),
        added_lines: changes.iter().map(|change| change.after.len()).sum(),
        removed_lines: changes.iter().map(|change| change.before.len()).sum(),
        diff,
    }
}

fn compute_changes(old: &[&str], new: &[&str]) -> Vec<Hunk> {
    let start = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let (old, new) = (&old[start..], &new[start..]);
    let end = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
    let (old, new) = (&old[..old.len() - end], &new[..new.len() - end]);
    let shift = |range: Range<u32>| range.start + start as u32..range.end + start as u32;
    if old.is_empty() && new.is_empty() {
        return Vec::new();
    }
    let algorithm = match old.len().max(new.len()) {
        _ if old.is_empty() || new.is_empty() => None,
        ..=MAX_HISTOGRAM_LINES => Some(Algorithm::Histogram),
        lines => (lines <= MAX_ALIGNED_LINES).then_some(Algorithm::Myers),
    };
    let Some(algorithm) = algorithm else {
        return vec![Hunk { before: shift(0..old.len() as u32), after: shift(0..new.len() as u32) }];
    };
    let mut input = InternedInput::default();
    input.reserve(old.len() as u32, new.len() as u32);
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    let mut diff = Diff::compute(algorithm, &input);
    diff.postprocess_no_heuristic(&input);
    diff.hunks().map(|hunk| Hunk { before: shift(hunk.before), after: shift(hunk.after) }).collect()
}

/// Writes neighboring `changes` as one hunk, with the context lines between and around them.
fn write_hunk(out: &mut String, changes: &[Hunk], old: &[&str], new: &[&str]) {
    let (first, last) = (&changes[0], &changes[changes.len() - 1]);
    let leading = first.before.start.min(CONTEXT_LINES);
    let trailing = (old.len() as u32 - last.before.end).min(CONTEXT_LINES);
    let before = first.before.start - leading..last.before.end + trailing;
    let after = first.after.start - leading..last.after.end + trailing;
    for (prefix, range) in [("@@ -", &before), (" +", &after)] {
        _ = match range.len() {
            0 => write!(out, "{prefix}{},0", range.start),
            1 => write!(out, "{prefix}{}", range.end),
            count => write!(out, "{prefix}{},{count}", range.start + 1),
        };
    }
    out.push_str(" @@\n");
    let mut write = |sign: &str, lines: &[&str], range: Range<u32>| {
        lines[range.start as usize..range.end as usize].iter().for_each(|line| out.extend([sign, line]));
    };
    let mut next = before.start;
    for change in changes {
        write(" ", old, next..change.before.start);
        write("-", old, change.before.clone());
        write("+", new, change.after.clone());
        next = change.before.end;
    }
    write(" ", old, next..before.end);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_hunks(old: Option<&str>, new: Option<&str>) -> String {
        let texts = [old, new].map(|text| text.map(|text| text.replace(' ', "\n") + "\n"));
        let texts = texts.each_ref().map(Option::as_deref);
        build_difference(ItemKind::Method, String::new(), texts, false).diff.replace('\n', "|")
    }

    #[test]
    fn range_above_alignment_limit_is_one_change() {
        let middle = vec!["same"; MAX_ALIGNED_LINES];
        let [old, new] = ["old", "new"].map(|line| [&["first", line], &middle[..], &[line, "last"]].concat());
        let all = 1..old.len() as u32 - 1;
        assert_eq!(compute_changes(&old, &new), [Hunk { before: all.clone(), after: all }]);
        assert_eq!(
            compute_changes(&old[..old.len() - 2], &new[..new.len() - 2]),
            [Hunk { before: 1..2, after: 1..2 }]
        );
    }

    #[test]
    fn hunks_match_gnu_diff() {
        assert_eq!(format_hunks(None, Some("a b")), "@@ -0,0 +1,2 @@|+a|+b|");
        assert_eq!(format_hunks(Some("a"), None), "@@ -1 +0,0 @@|-a|");
        assert_eq!(
            format_hunks(Some("a b c d e f g h"), Some("A b c d e f g")),
            "@@ -1,8 +1,7 @@|-a|+A| b| c| d| e| f| g|-h|"
        );
        assert_eq!(
            format_hunks(Some("a b c d e f g h i"), Some("A A b c d e f g h")),
            "@@ -1,4 +1,5 @@|-a|+A|+A| b| c| d|@@ -6,4 +7,3 @@| f| g| h|-i|"
        );
    }
}
