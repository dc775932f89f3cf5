//! Writes the patch that turns an old class into the new one.

use dexsmith_analysis::equivalence::{ClassPart, PartPair};
use dexsmith_dex::{AccessFlags, Class, ItemRef, Reference};
use foldhash::HashSet;

use super::ItemKind;
use super::printer::{Item, ItemPrinter};
use crate::Result;

/// Returns an `.extern` line for each of `items`, followed by an empty line if there are any.
pub(super) fn format_externs(items: &[ItemRef]) -> String {
    let lines = items.iter().map(|item| match item.to_string() {
        text if text.contains(char::is_whitespace) => format!(".extern `{text}`\n"),
        text => format!(".extern {text}\n"),
    });
    lines.chain(items.first().map(|_| "\n".to_owned())).collect()
}

/// Appends the patch block for one class to `out`. If both `old` and `new` exist, `differences` lists their parts
/// that are not equivalent.
pub(super) fn write_block(
    printer: &mut ItemPrinter<'_>,
    old: Option<&Class>,
    new: Option<&Class>,
    differences: &[PartPair<'_>],
    out: &mut String,
) -> Result<()> {
    let changes_header = differences.iter().any(|pair| matches!(pair[0], Some(ClassPart::Header(_))));
    match (old, new) {
        (Some(old), Some(new))
            if !changes_header && !has_duplicate_members(old) && !has_duplicate_members(new) =>
        {
            out.extend([".patch class ", &to_selector(&printer.print_reference(Item::whole(new))?), "\n"]);
            for (index, pair @ [old_part, new_part]) in differences.iter().enumerate() {
                out.extend((index > 0).then_some('\n'));
                let items =
                    [old_part.map(|part| Item::part(old, part)), new_part.map(|part| Item::part(new, part))];
                write_replacement(printer, items, needs_removal(pair), out)?;
            }
            out.push_str(".end patch\n");
        }
        _ => {
            let items = [old, new].map(|class| class.map(Item::whole));
            write_replacement(printer, items, differences.iter().any(needs_removal), out)?;
        }
    }
    out.push('\n');
    Ok(())
}

/// Writes the smali of `new`. A `.remove` of `old` precedes it if `remove_first` is set, or replaces it if `new`
/// is `None`.
fn write_replacement(
    printer: &mut ItemPrinter<'_>,
    [old, new]: [Option<Item<'_>>; 2],
    remove_first: bool,
    out: &mut String,
) -> Result<()> {
    if let Some(old) = old.filter(|_| remove_first || new.is_none()) {
        let directive = match old.kind() {
            ItemKind::Field => ".remove field ",
            ItemKind::Method => ".remove method ",
            _ => ".remove class ",
        };
        out.extend([directive, &to_selector(&printer.print_unqualified_reference(old)?), "\n"]);
    }
    // The hunks have reported the warnings already.
    out.extend(new.map(|new| printer.print_item(new, &mut Vec::new())).transpose()?);
    Ok(())
}

/// Returns true if replacing the old part would do more or less than produce the new one.
fn needs_removal(pair: &PartPair<'_>) -> bool {
    loses_hidden_api_flags(pair) || changes_linkage(pair)
}

/// Returns the selector of exactly `reference`. From DEX 042 on, a name may contain `*`.
fn to_selector(reference: &str) -> String {
    reference.replace('*', "\\u002a")
}

/// A replaced member inherits the old one's hidden-API flags, so only a removal can drop them.
fn loses_hidden_api_flags(pair: &PartPair<'_>) -> bool {
    let has_flags = |part| match part {
        ClassPart::Header(_) => false,
        ClassPart::Field(field) => field.hidden_api.is_some(),
        ClassPart::Method(method) => method.hidden_api.is_some(),
    };
    pair.map(|part| part.map(has_flags)) == [Some(true), Some(false)]
}

/// Replacing a method with one that links differently also adapts its callers, which a removal does not.
fn changes_linkage(pair: &PartPair<'_>) -> bool {
    let linkage_flags = AccessFlags::VISIBILITY | AccessFlags::STATIC | AccessFlags::NATIVE;
    matches!(*pair, [Some(ClassPart::Method(old)), Some(ClassPart::Method(new))] if (old.access ^ new.access).intersects(linkage_flags))
}

/// A `.patch class` block cannot address the second definition of a member.
fn has_duplicate_members(class: &Class) -> bool {
    let ids = class
        .fields
        .iter()
        .map(|field| field.id.into())
        .chain(class.methods.iter().map(|method| method.id.into()));
    HashSet::<Reference>::from_iter(ids).len() < class.fields.len() + class.methods.len()
}
