//! Encoded values, and the items that consist of them: annotations, encoded arrays and call sites.

use dexsmith_base::Rule;
use dexsmith_dex::raw::{Section, U32};
use dexsmith_dex::{
    CallSite, CallSiteIdx, Cursor, DexFile, EncodedValues, Result, StringIdx, TypeIdx, Value, Visibility,
};

use super::reporter::Reporter;
use super::sections::{Context, SectionItems, SectionWalker};
use crate::references::display_reference;

/// An array or an annotation whose contents are being read.
#[derive(Clone, Copy)]
struct OpenContainer {
    remaining_count: u32,
    is_annotation: bool,
    last_name: Option<StringIdx>,
}

impl OpenContainer {
    fn new(remaining: u32, is_annotation: bool) -> Self {
        Self { remaining_count: remaining, is_annotation, last_name: None }
    }
}

pub(super) fn check_annotations(context: &Context<'_>, walker: SectionWalker<'_, '_>) -> SectionItems {
    let mut stack = Vec::new();
    walker.for_each_item(|cursor, reporter| {
        let visibility = cursor.read_u8()?;
        if usize::from(visibility) >= Visibility::ALL.len() {
            let message = format_args!("an annotation has the unknown visibility {visibility}");
            reporter.add_error(Rule::AnnotationVisibility, reporter.item_offset, message);
        }
        reporter.check_index(TypeIdx(cursor.read_uleb()?), reporter.item_offset + 1, "an annotation's type");
        check_contents(
            context.dex,
            OpenContainer::new(cursor.read_uleb()?, true),
            &mut stack,
            cursor,
            reporter,
        )
    })
}

pub(super) fn check_arrays(context: &Context<'_>, walker: SectionWalker<'_, '_>) -> SectionItems {
    let mut stack = Vec::new();
    walker.for_each_item(|cursor, reporter| {
        check_contents(
            context.dex,
            OpenContainer::new(cursor.read_uleb()?, false),
            &mut stack,
            cursor,
            reporter,
        )
    })
}

/// Checks the values in `container`. Android accepts any nesting depth, so this uses the explicit `stack`
/// instead of recursion.
fn check_contents(
    dex: &DexFile<'_>,
    mut container: OpenContainer,
    stack: &mut Vec<OpenContainer>,
    cursor: &mut Cursor<'_>,
    reporter: &mut Reporter<'_>,
) -> Result<()> {
    loop {
        while container.remaining_count == 0 {
            let Some(enclosing) = stack.pop() else { return Ok(()) };
            container = enclosing;
        }
        container.remaining_count -= 1;
        if container.is_annotation {
            let (field_offset, name) = (cursor.offset(), StringIdx(cursor.read_uleb()?));
            if reporter.check_index(name, field_offset, "an element's name")
                && container.last_name.replace(name) >= Some(name)
            {
                let message = format_args!(
                    "an annotation's element {} is repeated or out of order",
                    display_reference(dex, name)
                );
                reporter.add_error(Rule::ElementOrder, field_offset, message);
            }
        }
        let (field_offset, value) = (cursor.offset(), Value::read(cursor)?);
        if let Some(entry) = value.reference() {
            reporter.check_index(entry, field_offset, "an encoded value");
        }
        if let Value::Array { len } | Value::Annotation { len, .. } = value {
            let inner = OpenContainer::new(len, matches!(value, Value::Annotation { .. }));
            stack.push(std::mem::replace(&mut container, inner));
        }
    }
}

pub(super) fn check_call_sites(context: &Context<'_>, walker: SectionWalker<'_, '_>) -> SectionItems {
    let arrays = context.targets(Section::EncodedArrays);
    walker.for_each_row(|index, offset: &U32, reporter| {
        reporter.owner = Some(CallSiteIdx(index).into());
        if arrays.check_required(offset.get(), reporter.item_offset, "call_site_off", reporter) {
            let mut values = context.dex.cursor(offset.get());
            if values
                .read_uleb()
                .ok()
                .and_then(|count| CallSite::parse(EncodedValues::array(values, count)))
                .is_none()
            {
                reporter.add_error(
                    Rule::CallSite,
                    offset.get() as usize,
                    format_args!("{INVALID_CALL_SITE_MESSAGE}"),
                );
            }
        }
    })
}

pub(crate) const INVALID_CALL_SITE_MESSAGE: &str =
    "a call site must start with a method handle, a name and a method type";
