//! Renames the classes in generic signatures, which `Signature` annotations store as arrays of string fragments.

use std::borrow::Cow;
use std::ops::Range;

use dexsmith_base::{LocalBudget, Result, try_collect_ordered};
use dexsmith_dex::descriptor::signature::{ClassSegment, Signature, Type};
use dexsmith_dex::{AnnotationOff, DexFile, EncodedValue, Mutf8, StringIdx, TypeIdx, Value};
use foldhash::HashMap;
use rayon::prelude::*;

use super::annotations::visit_annotation_sets;
use super::classes::ClassRenames;
use super::plan::RenamePlan;

const CLASSES_PER_TASK: usize = 256;

/// The content of a `Signature` annotation after the rename.
pub(super) struct RenamedSignature {
    /// The name of the annotation's only element.
    pub element_name: StringIdx,
    pub fragments: Vec<SignatureFragment>,
}

pub(super) enum SignatureFragment {
    Unchanged(StringIdx),
    New(Vec<u8>),
}

/// Returns the new content of each annotation of `signature_type` in `dex` that names a renamed class.
pub(super) fn rename_signatures(
    plan: &RenamePlan<'_>,
    dex: &DexFile<'_>,
    signature_type: TypeIdx,
) -> Result<HashMap<AnnotationOff, RenamedSignature>> {
    let offsets_by_task = dex.class_defs().par_chunks(CLASSES_PER_TASK).map(|class_defs| {
        let (mut offsets, mut set_budget, mut annotation_budget) =
            (Vec::new(), plan.budget.local(), plan.budget.local());
        for def in class_defs {
            visit_annotation_sets(dex, &dex.directory(def)?, &mut set_budget, |set| {
                dex.annotation_set(Some(set))?.try_for_each(|offset| {
                    offsets.extend((dex.annotation(offset)?.ty == signature_type).then_some(offset));
                    annotation_budget.charge(64)
                })
            })?;
        }
        Ok(offsets)
    });
    let mut offsets = try_collect_ordered(offsets_by_task)?.concat();
    offsets.sort_unstable();
    offsets.dedup();
    let new_renamer = || SignatureRenamer {
        dex,
        budget: plan.budget.local(),
        text: Vec::new(),
        fragments: Vec::new(),
        collector: EditCollector { classes: &plan.classes, edits: Vec::new(), descriptor: Vec::new() },
    };
    let signatures = offsets.into_par_iter().map_init(new_renamer, |renamer, offset| {
        renamer.rename_annotation(offset).map(|signature| Some((offset, signature?))).transpose()
    });
    Ok(HashMap::from_iter(try_collect_ordered(signatures.flatten_iter())?))
}

/// Renames one signature at a time, and reuses its buffers.
struct SignatureRenamer<'r> {
    dex: &'r DexFile<'r>,
    budget: LocalBudget<'r>,
    /// The concatenated fragments.
    text: Vec<u8>,
    /// Each fragment's string, and its range in `text`.
    fragments: Vec<(StringIdx, Range<usize>)>,
    collector: EditCollector<'r>,
}

impl SignatureRenamer<'_> {
    /// Returns `None` if the annotation at `offset` is not a valid signature, or names no renamed class.
    fn rename_annotation(&mut self, offset: AnnotationOff) -> Result<Option<RenamedSignature>> {
        let Some(element_name) = self.read_fragments(offset)? else { return Ok(None) };
        let Some(signature) = Signature::parse(Mutf8::new(&self.text)) else { return Ok(None) };
        signature.types().for_each(|ty| self.collector.visit_type(ty));
        Ok((!self.collector.edits.is_empty())
            .then(|| RenamedSignature { element_name, fragments: self.apply_edits() }))
    }

    /// Fills `text` and `fragments`, and returns the element's name. Returns `None` unless the annotation's only
    /// element is an array of strings.
    fn read_fragments(&mut self, offset: AnnotationOff) -> Result<Option<StringIdx>> {
        let mut elements = self.dex.annotation(offset)?.elements;
        if elements.len() != 1 {
            return Ok(None);
        }
        let Some(EncodedValue { name, token: Value::Array { .. }, mut children, .. }) =
            elements.next_value()?
        else {
            return Ok(None);
        };
        self.text.clear();
        self.fragments.clear();
        while let Some(item) = children.next_value()? {
            let Value::String(string) = item.token else { return Ok(None) };
            let (start, fragment) = (self.text.len(), self.dex.string(string)?.as_bytes());
            self.budget.charge(16 + 8 * fragment.len())?;
            self.text.extend_from_slice(fragment);
            self.fragments.push((string, start..self.text.len()));
        }
        Ok(name)
    }

    /// Applies each edit to the fragment in which it starts, and drops the fragments that become empty.
    fn apply_edits(&mut self) -> Vec<SignatureFragment> {
        let (mut edits, mut copied_end) = (self.collector.edits.drain(..).peekable(), 0);
        let mut new_fragments = Vec::with_capacity(self.fragments.len());
        let mut buffer = Vec::new();
        for (string, range) in &self.fragments {
            buffer.clear();
            while let Some((replaced_range, name)) =
                edits.next_if(|(replaced_range, _)| replaced_range.start < range.end)
            {
                buffer.extend_from_slice(&self.text[copied_end..replaced_range.start]);
                buffer.extend_from_slice(&name);
                copied_end = replaced_range.end;
            }
            buffer.extend_from_slice(self.text.get(copied_end..range.end).unwrap_or_default());
            copied_end = copied_end.max(range.end);
            match &buffer[..] {
                [] => {}
                text if *text == self.text[range.clone()] => {
                    new_fragments.push(SignatureFragment::Unchanged(*string))
                }
                text => new_fragments.push(SignatureFragment::New(text.to_vec())),
            }
        }
        new_fragments
    }
}

/// Collects the text replacements that rename the classes of a signature.
struct EditCollector<'c> {
    classes: &'c ClassRenames<'c>,
    /// Ranges of the signature with their new text, in ascending order.
    edits: Vec<(Range<usize>, Cow<'c, [u8]>)>,
    /// A buffer for the descriptor to look up.
    descriptor: Vec<u8>,
}

impl<'c> EditCollector<'c> {
    fn visit_type(&mut self, ty: &Type<'_>) {
        match ty {
            Type::Class(segments) => self.visit_class(segments),
            Type::Array { element: ty, .. } | Type::Extends(ty) | Type::Super(ty) => self.visit_type(ty),
            Type::Primitive(_) | Type::Variable(_) | Type::Wildcard => {}
        }
    }

    /// Renames `a/Outer<...>.Inner<...>`, in which the second segment denotes the class `a/Outer$Inner`.
    fn visit_class(&mut self, segments: &[ClassSegment<'_>]) {
        let Some((outermost, inner_segments)) = segments.split_first() else { return };
        let first_edit_index = self.edits.len();
        let mut old_name = Cow::Borrowed(outermost.name.as_bytes());
        let mut new_name = self.find_new_internal_name(&old_name);
        self.edits.extend(new_name.map(|name| (outermost.name_range.clone(), name.into())));
        outermost.arguments.iter().for_each(|argument| self.visit_type(argument));
        for segment in inner_segments {
            let outer_prefix = [new_name.unwrap_or(&old_name), b"$"].concat();
            old_name = [&old_name, &b"$"[..], segment.name.as_bytes()].concat().into();
            new_name = self.find_new_internal_name(&old_name);
            let name = new_name.unwrap_or(&old_name);
            match name.strip_prefix(&outer_prefix[..]) {
                Some(simple_name) => {
                    self.edits
                        .extend(new_name.map(|_| (segment.name_range.clone(), simple_name.to_vec().into())));
                }
                // The new name does not start with the outer class's name, so one segment replaces all
                // preceding segments.
                None => {
                    self.edits.truncate(first_edit_index);
                    self.edits
                        .push((outermost.name_range.start..segment.name_range.end, name.to_vec().into()));
                }
            }
            segment.arguments.iter().for_each(|argument| self.visit_type(argument));
        }
    }

    fn find_new_internal_name(&mut self, internal_name: &[u8]) -> Option<&'c [u8]> {
        self.descriptor.clear();
        [b"L", internal_name, b";"].into_iter().for_each(|part| self.descriptor.extend_from_slice(part));
        self.classes.find_new_descriptor(&self.descriptor)?.strip_circumfix(b"L", b";")
    }
}
