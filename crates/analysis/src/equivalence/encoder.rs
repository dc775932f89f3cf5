//! Encodes the parts of a class independently of their file's pool numbering. `code.rs` encodes method bodies.

use dexsmith_base::{Budget, LocalBudget};
use dexsmith_dex::{
    AnnotationSetOff, CallSiteIdx, Class, Declaration, DexFile, EncodedValue, EncodedValues, Field, Method,
    Reference, Result, SourceId, StringIdx, Value, leb128,
};
use foldhash::HashMap;

use super::references::{Equality, ReferenceMatcher, SourceReference};
use super::{ClassPart, EquivalenceOptions};

/// How much an encoding normalizes. Parts that are equal in the stored form are also equal in the canonical form.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// Keeps the stored order and the code units, which is several times faster.
    Stored,
    /// Removes every difference that the equivalence ignores.
    Canonical,
}

/// An encoded class part. The encoding is self-delimiting, so different parts never have equal encodings.
#[derive(Debug, Default)]
pub(super) struct Encoding {
    /// Everything except pool indices.
    pub bytes: Vec<u8>,
    /// The pool entries, in order of use.
    pub references: Vec<SourceReference>,
    /// The offsets in `bytes` at which a malformed item is cut off.
    truncations: Vec<usize>,
    /// Whether anything was omitted because it is malformed.
    is_malformed: bool,
}

impl Encoding {
    pub fn compare(
        &self,
        other: &Self,
        matcher: &ReferenceMatcher<'_>,
        budget: &mut LocalBudget<'_>,
    ) -> Result<Equality> {
        if self.bytes != other.bytes
            || self.truncations != other.truncations
            || self.references.len() != other.references.len()
        {
            return Ok(Equality::Different);
        }
        let pairs = self.references.iter().copied().zip(other.references.iter().copied());
        let equality = matcher.compare_all(pairs, budget)?;
        Ok(if self.is_malformed || other.is_malformed {
            equality.min(Equality::EqualWhereReadable)
        } else {
            equality
        })
    }

    /// The memory that the encoding occupies, in bytes.
    fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.references[..])
    }
}

/// Encodes one part at a time, and reuses its buffers.
pub(super) struct Encoder<'a> {
    sources: &'a [DexFile<'a>],
    pub options: EquivalenceOptions,
    pub budget: LocalBudget<'a>,
    pub form: Form,
    /// The source of the item that is being encoded.
    source: SourceId,
    pub encoding: Encoding,
    /// The part of [`Encoding::size`] that has been charged to `budget`.
    charged_size: usize,
    /// The call sites of the current method, numbered in order of first use.
    call_site_ordinals: HashMap<CallSiteIdx, usize>,
}

impl<'a> Encoder<'a> {
    pub fn new(sources: &'a [DexFile<'a>], options: EquivalenceOptions, budget: &'a Budget) -> Self {
        Self {
            sources,
            options,
            budget: budget.local(),
            form: Form::Stored,
            source: SourceId::default(),
            encoding: Encoding::default(),
            charged_size: 0,
            call_site_ordinals: HashMap::default(),
        }
    }

    /// Replaces `self.encoding` with the encoding of `part`. Fails only if the budget is exhausted.
    pub fn encode_part(&mut self, part: ClassPart<'_>, form: Form) -> Result<()> {
        let Encoding { bytes, references, truncations, is_malformed } = &mut self.encoding;
        bytes.clear();
        references.clear();
        truncations.clear();
        (*is_malformed, self.charged_size, self.form, self.source) = (false, 0, form, part.source());
        if !self.call_site_ordinals.is_empty() {
            self.call_site_ordinals = HashMap::default();
        }
        self.write_reference(part.id());
        match part {
            ClassPart::Header(class) => self.encode_header(class),
            ClassPart::Field(field) => self.encode_field(field),
            ClassPart::Method(method) => self.encode_method(method),
        }?;
        self.charge_growth()
    }

    #[inline]
    pub fn dex(&self) -> &'a DexFile<'a> {
        &self.sources[self.source.index()]
    }

    /// Charges what has been appended to the encoding since the last call. Every loop whose iterations can repeat
    /// a shared item calls this.
    pub fn charge_growth(&mut self) -> Result<()> {
        let size = self.encoding.size();
        self.budget.charge(size.saturating_sub(std::mem::replace(&mut self.charged_size, size)))
    }

    /// Runs `encode`, and returns whether its item is well formed. Fails only if the budget is exhausted.
    #[inline]
    pub fn try_encode(&mut self, encode: impl FnOnce(&mut Self) -> Result<()>) -> Result<bool> {
        let is_well_formed = encode(self).is_ok();
        if !is_well_formed {
            self.encoding.is_malformed = true;
            self.charge_growth().and_then(|()| self.budget.flush())?;
        }
        Ok(is_well_formed)
    }

    /// Encodes an item as far as it can be read, so that a malformed item does not hide differences in others.
    #[inline]
    pub fn encode_item(&mut self, encode: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if !self.try_encode(encode)? {
            self.encoding.truncations.push(self.encoding.bytes.len());
        }
        Ok(())
    }

    #[inline]
    pub fn write_number(&mut self, number: impl Into<u32>) {
        leb128::write_unsigned(&mut self.encoding.bytes, number.into());
    }

    #[inline]
    pub fn write_count(&mut self, count: usize) {
        self.write_number(count as u32);
    }

    #[inline]
    pub fn write_reference(&mut self, reference: impl Into<Reference>) {
        self.encoding.references.push(SourceReference { source: self.source, reference: reference.into() });
    }

    #[inline]
    pub fn write_optional_reference(&mut self, reference: Option<impl Into<Reference>>) {
        self.write_number(reference.is_some());
        reference.into_iter().for_each(|reference| self.write_reference(reference));
    }

    fn write_hidden_api(&mut self, flags: Option<u32>) {
        self.write_number(flags.is_some());
        flags.into_iter().for_each(|flags| self.write_number(flags));
    }

    fn encode_header(&mut self, class: &Class) -> Result<()> {
        self.write_number(class.access.defined_for(Declaration::Class).bits());
        self.write_optional_reference(class.superclass);
        self.write_optional_reference(class.source_file);
        self.encode_item(|this| {
            let interfaces = this.dex().type_list(class.interfaces)?;
            this.write_count(interfaces.len());
            interfaces.iter().for_each(|interface| this.write_reference(interface));
            Ok(())
        })?;
        self.encode_item(|this| this.encode_annotations(class.annotations))
    }

    fn encode_field(&mut self, field: &Field) -> Result<()> {
        self.write_number(field.access.defined_for(Declaration::Field).bits());
        self.write_hidden_api(field.hidden_api);
        self.encode_item(|this| this.encode_annotations(field.annotations))?;
        let Some(offset) = field.value else { return Ok(()) };
        let dex = self.dex();
        self.source = field.value_source;
        self.encode_item(|this| {
            let mut value = this.dex().value(offset)?;
            let is_default = this.form == Form::Canonical
                && value.token == Value::default_for(dex.descriptor(dex.field_id(field.id)?.ty)?);
            if is_default { Ok(()) } else { this.encode_value(&mut value) }
        })
    }

    fn encode_method(&mut self, method: &Method) -> Result<()> {
        self.write_number(method.access.defined_for(Declaration::Method).bits());
        self.write_number(method.is_direct);
        self.write_hidden_api(method.hidden_api);
        self.encode_item(|this| this.encode_annotations(method.annotations))?;
        let dex = self.dex();
        let proto = dex.method_id(method.id).and_then(|id| dex.proto(id.proto));
        let parameter_count = proto.map_or(0, |proto| proto.parameters.len());
        self.encode_item(|this| this.encode_parameter_annotations(method, parameter_count))?;
        self.source = method.code_source;
        method.code.map_or(Ok(()), |code| self.encode_item(|this| this.encode_code(code, parameter_count)))
    }

    /// Encodes each non-empty set after its one-based parameter number, and then a zero.
    fn encode_parameter_annotations(&mut self, method: &Method, parameter_count: usize) -> Result<()> {
        let sets = self.dex().parameter_sets(method.parameter_annotations)?.take(parameter_count);
        for (index, set) in sets.enumerate() {
            let mut offsets = self.dex().annotation_set(set)?;
            self.budget.charge(1 + offsets.size_hint().1.unwrap_or(0))?;
            if offsets.next().is_some() {
                self.write_count(1 + index);
                self.encode_annotations(set)?;
            }
        }
        self.write_count(0);
        Ok(())
    }

    fn encode_annotations(&mut self, set: Option<AnnotationSetOff>) -> Result<()> {
        if set.is_none() {
            self.write_count(0);
            return Ok(());
        }
        let dex = self.dex();
        let offsets = dex.annotation_set(set)?;
        self.budget.charge(offsets.size_hint().1.unwrap_or(0))?;
        let mut annotations = Vec::from_iter(offsets);
        if self.form == Form::Canonical {
            self.sort_by_string(&mut annotations, |&offset| {
                dex.type_id(dex.annotation(offset).ok()?.ty).ok()
            })?;
        }
        self.write_count(annotations.len());
        annotations.into_iter().try_for_each(|offset| {
            let mut annotation = dex.annotation(offset)?;
            self.write_number(annotation.visibility as u8);
            self.write_reference(annotation.ty);
            self.write_count(annotation.elements.len());
            self.encode_elements(&mut annotation.elements)?;
            self.charge_growth()
        })
    }

    fn encode_elements(&mut self, elements: &mut EncodedValues<'_>) -> Result<()> {
        if self.form == Form::Stored || elements.len() < 2 {
            return elements.try_for_each(|element| self.encode_value(element));
        }
        let (start, mut sorted) = (elements.offset(), Vec::new());
        while let Some(element) = elements.next_value()? {
            sorted.push(element);
        }
        self.budget.charge(elements.offset() - start + size_of_val(&sorted[..]))?;
        self.sort_by_string(&mut sorted, |element| element.name)?;
        sorted.iter_mut().try_for_each(|element| self.encode_value(element))
    }

    /// Sorts `items` stably by the text of the string that `get_key` returns. Unreadable keys come first.
    fn sort_by_string<T>(
        &mut self,
        items: &mut [T],
        get_key: impl Fn(&T) -> Option<StringIdx>,
    ) -> Result<()> {
        if items.len() < 2 {
            return Ok(());
        }
        let dex = self.dex();
        let get_text = |item: &T| get_key(item).and_then(|key| dex.string(key).ok()).unwrap_or_default();
        items.iter().try_for_each(|item| self.budget.charge(get_text(item).as_bytes().len()))?;
        items.sort_by_cached_key(get_text);
        Ok(())
    }

    fn encode_value(&mut self, value: &mut EncodedValue<'_>) -> Result<()> {
        value.name.into_iter().for_each(|name| self.write_reference(name));
        let without_index = value.token.map_index(|reference| {
            self.write_reference(reference);
            self.dex().check_index(reference).map(|_| 0)
        });
        without_index?.write(&mut self.encoding.bytes);
        match value.token {
            Value::Array { .. } => value.children.try_for_each(|item| self.encode_value(item)),
            Value::Annotation { .. } => self.encode_elements(&mut value.children),
            _ => Ok(()),
        }
    }

    /// Encodes a call site as its ordinal within the method, followed at its first use by its values.
    #[cold]
    pub fn encode_call_site(&mut self, site: CallSiteIdx) -> Result<()> {
        let next_ordinal = self.call_site_ordinals.len();
        let ordinal = *self.call_site_ordinals.entry(site).or_insert(next_ordinal);
        self.write_count(ordinal);
        if ordinal < next_ordinal {
            return Ok(());
        }
        self.encode_item(|this| {
            let mut values = this.dex().call_site(site)?;
            this.write_count(values.len());
            values.try_for_each(|value| this.encode_value(value))
        })?;
        self.charge_growth()
    }
}
