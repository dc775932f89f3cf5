//! Rewrites the annotations that name classes and members by strings instead of pool references.

use dexsmith_base::{LocalBudget, Result};
use dexsmith_dex::leb128::write_unsigned;
use dexsmith_dex::raw::ClassDef;
use dexsmith_dex::{
    AccessFlags, Annotation, AnnotationOff, AnnotationSetOff, DexFile, Directory, EncodedValue,
    EncodedValues, Mutf8, ParameterSetsOff, Revision, StringIdx, TypeIdx, Value,
};
use foldhash::{HashMap, HashSet};

use super::access::make_public;
use super::generic_signatures::{RenamedSignature, SignatureFragment, rename_signatures};
use super::plan::RenamePlan;
use super::symbols::PoolToSymbolMap;

/// Rewrites the annotations of one DEX file.
pub(super) struct AnnotationRewriter<'r> {
    plan: &'r RenamePlan<'r>,
    dex: &'r DexFile<'r>,
    pool_map: &'r PoolToSymbolMap,
    budget: LocalBudget<'r>,
    signature_type: Option<TypeIdx>,
    inner_class_type: Option<TypeIdx>,
    enclosing_class_type: Option<TypeIdx>,
    /// The signatures that change. They are most of the work, so they are renamed in advance, in parallel.
    signatures: HashMap<AnnotationOff, RenamedSignature>,
    visited_sets: HashSet<AnnotationSetOff>,
    /// The replacement of each annotation that has been rewritten, or `None` if it needs none.
    replacements: HashMap<AnnotationOff, Option<AnnotationOff>>,
    /// The strings added to the revision. Signatures share most of their fragments.
    added_strings: HashMap<Vec<u8>, StringIdx>,
    /// Whether any annotation was replaced in an existing set.
    pub has_changes: bool,
}

impl<'r> AnnotationRewriter<'r> {
    pub fn new(
        plan: &'r RenamePlan<'r>,
        dex: &'r DexFile<'r>,
        pool_map: &'r PoolToSymbolMap,
    ) -> Result<Self> {
        let find_type = |descriptor: &str| dex.find_type(Mutf8::new(descriptor.as_bytes()));
        let signature_type = find_type("Ldalvik/annotation/Signature;");
        Ok(Self {
            plan,
            dex,
            pool_map,
            budget: plan.budget.local(),
            signature_type,
            inner_class_type: find_type("Ldalvik/annotation/InnerClass;"),
            enclosing_class_type: find_type("Ldalvik/annotation/EnclosingClass;"),
            signatures: signature_type
                .map_or(Ok(HashMap::default()), |ty| rename_signatures(plan, dex, ty))?,
            visited_sets: HashSet::default(),
            replacements: HashMap::default(),
            added_strings: HashMap::default(),
            has_changes: false,
        })
    }

    /// Rewrites the annotations of a class, its members and their parameters. Returns the class's new annotation
    /// set, if it cannot keep the old one.
    pub fn rewrite_class(
        &mut self,
        revision: &mut Revision<'_>,
        def: &ClassDef,
    ) -> Result<Option<AnnotationSetOff>> {
        let (directory, mut budget) = (self.dex.directory(def)?, self.plan.budget.local());
        visit_annotation_sets(self.dex, &directory, &mut budget, |set| {
            match self.visited_sets.insert(set) {
                true => {
                    revision.replace_in_set(set, |revision, offset| self.rewrite_annotation(revision, offset))
                }
                false => Ok(()),
            }
        })?;
        let class = self.pool_map.get_type(def.ty())?;
        match (self.plan.classes.get_new_descriptor(class), self.plan.widening.classes[class]) {
            (None, false) => Ok(None),
            (new_descriptor, is_widened) => {
                self.rewrite_inner_class(revision, directory.class, new_descriptor, is_widened)
            }
        }
    }

    /// Returns the replacement of the annotation at `offset`, if it changes.
    fn rewrite_annotation(
        &mut self,
        revision: &mut Revision<'_>,
        offset: AnnotationOff,
    ) -> Result<Option<AnnotationOff>> {
        self.budget.charge(16)?;
        let mut annotation = self.dex.annotation(offset)?;
        let is_signature = Some(annotation.ty) == self.signature_type;
        if !is_signature && self.plan.element_names.is_empty() {
            return Ok(None);
        } else if let Some(&replacement) = self.replacements.get(&offset) {
            return Ok(replacement);
        }
        let mut item = encode_annotation_header(&annotation);
        let is_changed = match is_signature {
            true => self.write_signature(revision, offset, &mut item),
            false => self.write_elements(revision, annotation.ty, &mut annotation.elements, &mut item)?,
        };
        self.budget.charge(16 * item.len())?;
        let replacement = is_changed.then(|| revision.add_annotation(&item)).flatten();
        self.has_changes |= is_changed;
        self.replacements.insert(offset, replacement);
        Ok(replacement)
    }

    fn intern_string(&mut self, revision: &mut Revision<'_>, text: &[u8]) -> StringIdx {
        if let Some(&string) = self.added_strings.get(text) {
            return string;
        }
        *self.added_strings.entry(text.to_vec()).or_insert(revision.add_string(Mutf8::new(text)))
    }

    /// Appends `elements` to `output` under their new names. Returns true if any, at any depth, is renamed.
    fn write_elements(
        &mut self,
        revision: &mut Revision<'_>,
        annotation_type: TypeIdx,
        elements: &mut EncodedValues<'_>,
        output: &mut Vec<u8>,
    ) -> Result<bool> {
        let (class, mut is_changed) = (self.pool_map.get_type(annotation_type)?, false);
        elements.try_for_each(|element| -> Result<()> {
            let old_name = element.name.unwrap_or_default();
            let text = self.dex.string(old_name)?.as_bytes();
            self.budget.charge(text.len())?;
            let new_name =
                self.plan.element_names.get(&(class, text)).map(|name| self.intern_string(revision, name));
            write_unsigned(output, new_name.unwrap_or(old_name).0);
            is_changed |= new_name.is_some() | self.write_value(revision, element, output)?;
            Ok(())
        })?;
        Ok(is_changed)
    }

    /// Appends `value` to `output`. Returns true if it contains an annotation with a renamed element.
    fn write_value(
        &mut self,
        revision: &mut Revision<'_>,
        value: &mut EncodedValue<'_>,
        output: &mut Vec<u8>,
    ) -> Result<bool> {
        value.token.write(output);
        if let Value::Annotation { ty, .. } = value.token {
            return self.write_elements(revision, ty, &mut value.children, output);
        }
        let mut is_changed = false;
        value.children.try_for_each(|item| {
            self.write_value(revision, item, output).map(|is_item_changed| is_changed |= is_item_changed)
        })?;
        Ok(is_changed)
    }

    /// Appends the new element of the signature at `offset` to `output`. Returns false if it does not change.
    fn write_signature(
        &mut self,
        revision: &mut Revision<'_>,
        offset: AnnotationOff,
        output: &mut Vec<u8>,
    ) -> bool {
        let Some(RenamedSignature { element_name, fragments }) = self.signatures.remove(&offset) else {
            return false;
        };
        write_unsigned(output, element_name.0);
        Value::Array { len: fragments.len() as u32 }.write(output);
        for fragment in fragments {
            let string = match fragment {
                SignatureFragment::Unchanged(string) => string,
                SignatureFragment::New(text) => self.intern_string(revision, &text),
            };
            Value::String(string).write(output);
        }
        true
    }

    /// Returns a copy of a class's annotation `set` whose `InnerClass` has the new simple name and flags, if either
    /// changes. Other classes may share `set`, so it cannot be modified.
    fn rewrite_inner_class(
        &mut self,
        revision: &mut Revision<'_>,
        set: Option<AnnotationSetOff>,
        new_descriptor: Option<&[u8]>,
        is_widened: bool,
    ) -> Result<Option<AnnotationSetOff>> {
        let mut offsets = Vec::from_iter(self.dex.annotation_set(set)?);
        self.budget.charge(64 * offsets.len())?;
        let find_annotation = |ty: Option<TypeIdx>| {
            offsets.iter().enumerate().find_map(|(index, &offset)| {
                Some((
                    index,
                    self.dex.annotation(offset).ok().filter(|annotation| Some(annotation.ty) == ty)?,
                ))
            })
        };
        let Some((inner_class_index, mut inner_class)) =
            find_annotation(self.inner_class_type).filter(|(_, annotation)| annotation.elements.len() == 2)
        else {
            return Ok(None);
        };
        let outer_descriptor = find_annotation(self.enclosing_class_type)
            .and_then(|(_, annotation)| self.find_enclosing_descriptor(annotation));
        let (mut item, mut is_changed) = (encode_annotation_header(&inner_class), false);
        while let Some(EncodedValue { name, token: old_value, .. }) = inner_class.elements.next_value()? {
            write_unsigned(&mut item, name.unwrap_or_default().0);
            let new_value = match (old_value, new_descriptor) {
                (Value::String(_), Some(descriptor)) => Value::String(
                    self.intern_string(revision, extract_simple_name(descriptor, outer_descriptor)),
                ),
                (Value::Int(flags), _) if is_widened => {
                    Value::Int(make_public(AccessFlags::from_bits_retain(flags as u32)).bits() as i32)
                }
                (Value::String(_) | Value::Int(_) | Value::Null, _) => old_value,
                _ => return Ok(None),
            };
            new_value.write(&mut item);
            is_changed |= new_value != old_value;
        }
        let Some(new_inner_class) = is_changed.then(|| revision.add_annotation(&item)).flatten() else {
            return Ok(None);
        };
        for offset in &mut offsets {
            *offset = self.replacements.get(offset).copied().flatten().unwrap_or(*offset);
        }
        offsets[inner_class_index] = new_inner_class;
        Ok(revision.add_annotation_set(&offsets))
    }

    /// Returns the descriptor that the class in an `EnclosingClass` annotation has after the rename.
    fn find_enclosing_descriptor(&self, mut annotation: Annotation<'_>) -> Option<&'r [u8]> {
        let Value::Type(outer_class) = annotation.elements.next_value().ok()??.token else { return None };
        let outer_class = self.pool_map.get_type(outer_class).ok()?;
        Some(
            self.plan
                .classes
                .get_new_descriptor(outer_class)
                .unwrap_or(self.plan.symbols.descriptors[outer_class]),
        )
    }
}

/// Calls `visit` for the annotation sets of a class, of its members and of their parameters.
pub(super) fn visit_annotation_sets(
    dex: &DexFile<'_>,
    directory: &Directory<'_>,
    budget: &mut LocalBudget<'_>,
    mut visit: impl FnMut(AnnotationSetOff) -> Result<()>,
) -> Result<()> {
    budget.charge(16 * (directory.fields.len() + directory.methods.len()))?;
    let members = directory.fields.iter().chain(directory.methods);
    let member_sets = members.filter_map(|member| AnnotationSetOff::new(member.annotations_off.get()));
    directory.class.into_iter().chain(member_sets).try_for_each(&mut visit)?;
    directory.parameters.iter().try_for_each(|method| {
        let parameter_sets = dex.parameter_sets(ParameterSetsOff::new(method.annotations_off.get()))?;
        budget.charge(16 * (1 + parameter_sets.len()))?;
        parameter_sets.flatten().try_for_each(&mut visit)
    })
}

/// Encodes the visibility, the type and the element count of an annotation item.
fn encode_annotation_header(annotation: &Annotation<'_>) -> Vec<u8> {
    let mut item = Vec::with_capacity(64);
    item.push(annotation.visibility as u8);
    write_unsigned(&mut item, annotation.ty.0);
    write_unsigned(&mut item, annotation.elements.len() as u32);
    item
}

/// Returns the part of `descriptor` after the outer class's name and `$`. Without that prefix, returns the part after
/// the last `$` or `/`, less the leading digits of a local class.
fn extract_simple_name<'d>(descriptor: &'d [u8], outer_descriptor: Option<&[u8]>) -> &'d [u8] {
    let name = &descriptor[..descriptor.len() - 1];
    let member_name =
        outer_descriptor.and_then(|outer| name.strip_prefix(outer.strip_suffix(b";")?)?.strip_prefix(b"$"));
    member_name.unwrap_or_else(|| {
        let last_segment = &name[memchr::memrchr2(b'$', b'/', &name[..name.len() - 1]).unwrap_or(0) + 1..];
        &last_segment[last_segment.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(0)..]
    })
}
