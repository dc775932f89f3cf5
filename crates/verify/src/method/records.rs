//! The rules for a record's `dalvik.annotation.Record`, as in ART's `ClassLinker::VerifyRecordClass`.

use dexsmith_base::{Diagnostic, Rule, pluralize};
use dexsmith_dex::raw::ClassDef;
use dexsmith_dex::{DexFile, EncodedValue, EncodedValues, Value, Visibility};

use super::fuel::FuelCounter;
use crate::limits::STEP_FUEL;
use crate::references::read_string_prefix;

/// An element of the annotation. Its value is an array with an entry for each component.
struct Element {
    name: &'static str,
    /// Describes the entries that `accepts` returns true for.
    entry_kind: &'static str,
    accepts: fn(&EncodedValue<'_>) -> bool,
}

/// The first two are required. The last two are required if there are signatures or annotations.
const ELEMENTS: [Element; 5] = [
    Element {
        name: "componentNames",
        entry_kind: "strings",
        accepts: |entry| matches!(entry.token, Value::String(_)),
    },
    Element {
        name: "componentTypes",
        entry_kind: "types",
        accepts: |entry| matches!(entry.token, Value::Type(_)),
    },
    Element {
        name: "componentSignatures",
        entry_kind: "annotations or null",
        accepts: |entry| matches!(entry.token, Value::Annotation { .. } | Value::Null),
    },
    Element {
        name: "componentAnnotationVisibilities",
        entry_kind: "arrays of bytes",
        accepts: |entry| is_array_of(entry, |entry| matches!(entry.token, Value::Byte(_))),
    },
    Element {
        name: "componentAnnotations",
        entry_kind: "arrays of annotations",
        accepts: |entry| is_array_of(entry, |entry| matches!(entry.token, Value::Annotation { .. })),
    },
];

/// The length that suffices to compare a string with the names above.
const MAX_NAME_LENGTH: usize = 64;

/// Checks the annotation of `class`, a final subclass of `java.lang.Record`. Unreadable annotations are left to the
/// structure check.
pub(super) fn check_record_annotation(
    dex: &DexFile<'_>,
    class: &ClassDef,
    fuel: &FuelCounter,
) -> Option<Diagnostic> {
    let offsets = dex.annotation_set(dex.directory(class).ok()?.class).ok()?;
    let annotation = offsets.inspect(|_| fuel.consume(STEP_FUEL)).find_map(|offset| {
        let annotation = dex.annotation(offset).ok()?;
        let descriptor = read_string_prefix(dex, dex.type_id(annotation.ty).ok()?.0, MAX_NAME_LENGTH)?;
        (annotation.visibility == Visibility::System && descriptor == b"Ldalvik/annotation/Record;")
            .then_some(annotation)
    })?;
    let mut elements = annotation.elements;
    let violation = find_violation(dex, &mut elements);
    // Classes can share an annotation, so each pays for the bytes that it reads.
    fuel.consume(STEP_FUEL * (elements.offset() - annotation.elements.offset()));
    Some(Diagnostic::error(Rule::RecordAnnotation, format_args!("in its Record annotation, {}", violation?)))
}

/// Describes the first rule that `elements` violate.
fn find_violation(dex: &DexFile<'_>, elements: &mut EncodedValues<'_>) -> Option<String> {
    let mut lengths = [None; ELEMENTS.len()];
    while let Some(value) = elements.next_value().ok()? {
        let name = read_string_prefix(dex, value.name?.0, MAX_NAME_LENGTH)?;
        let Some(index) = ELEMENTS.iter().position(|element| element.name.as_bytes() == name) else {
            continue;
        };
        let Element { name, entry_kind, accepts } = ELEMENTS[index];
        if !is_array_of(&value, accepts) {
            return Some(format!("{name} must be an array of {entry_kind}"));
        }
        lengths[index] = Some(value.children.len());
    }
    let [component_count, _, signature_count, _, annotation_count] = lengths;
    let has_optional_elements = signature_count.or(annotation_count).is_some();
    let is_checked = [true, true, signature_count.is_some(), has_optional_elements, has_optional_elements];
    let mut checked = ELEMENTS.iter().zip(lengths).zip(is_checked).filter(|&(_, is_checked)| is_checked);
    checked.find_map(|((element, length), _)| match (length, component_count) {
        (Some(length), Some(expected)) if length == expected => None,
        (Some(length), Some(expected)) => {
            let entries = pluralize(length, "entry", "entries");
            Some(format!("{} has {entries}, but componentNames has {expected}", element.name))
        }
        _ => Some(format!("{} is missing", element.name)),
    })
}

fn is_array_of(value: &EncodedValue<'_>, accepts: fn(&EncodedValue<'_>) -> bool) -> bool {
    let mut entries = value.children;
    matches!(value.token, Value::Array { .. })
        && std::iter::from_fn(|| entries.next_value().ok()?).all(|entry| accepts(&entry))
}
