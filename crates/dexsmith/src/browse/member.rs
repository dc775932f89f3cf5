//! The fields and methods of a program.

use dexsmith_dex::{AccessFlags, Code, Mutf8};

use super::constant::ConstantReader;
use super::{Annotation, Class, Constant, Instruction};
use crate::{Result, Selector};

/// A field that an app defines.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Field {
    pub(super) class: Class,
    pub(super) index: usize,
}

/// A method that an app defines.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Method {
    pub(super) class: Class,
    pub(super) index: usize,
}

impl Field {
    /// The declaring class.
    pub fn class(&self) -> &Class {
        &self.class
    }

    /// The field's indices and offsets in its class's DEX.
    pub fn raw(&self) -> &dexsmith_dex::Field {
        &self.class.raw().fields[self.index]
    }

    /// The field's smali reference, such as `Lcom/example/Gate;->calls:I`.
    pub fn reference(&self) -> Result<String> {
        self.class.format_reference(self.raw().id)
    }

    /// The field's name.
    pub fn name(&self) -> Result<Mutf8<'_>> {
        self.class.decode(|dex| dex.string(dex.field_id(self.raw().id)?.name))
    }

    /// The field's type descriptor, such as `I`.
    pub fn ty(&self) -> Result<String> {
        self.class.format_reference(self.class.decode(|dex| dex.field_id(self.raw().id))?.ty)
    }

    /// The field's access flags.
    pub fn access(&self) -> AccessFlags {
        self.raw().access
    }

    /// The initial value that the file stores for a static field.
    pub fn value(&self) -> Result<Option<Constant<'_>>> {
        self.raw().value.map(|offset| ConstantReader::new(&self.class).read_static_value(offset)).transpose()
    }

    /// The field's annotations.
    pub fn annotations(&self) -> Result<Vec<Annotation<'_>>> {
        ConstantReader::new(&self.class).read_annotations(self.raw().annotations)
    }

    /// The field's smali, as it appears in that of its class.
    pub fn smali(&self) -> Result<String> {
        self.class.print(|printer, out| printer.print_field(self.class.raw(), self.raw(), out))
    }

    pub(super) fn is_selected_by(&self, selector: &Selector) -> bool {
        selector.matches_field(&self.class.dex().file, self.raw().id)
    }
}

impl Method {
    /// The declaring class.
    pub fn class(&self) -> &Class {
        &self.class
    }

    /// The method's indices and offsets in its class's DEX.
    pub fn raw(&self) -> &dexsmith_dex::Method {
        &self.class.raw().methods[self.index]
    }

    /// The method's smali reference, such as `Lcom/example/Gate;->isOpen()Z`.
    pub fn reference(&self) -> Result<String> {
        self.class.format_reference(self.raw().id)
    }

    /// Returns a selector that matches this method.
    pub fn selector(&self) -> Result<Selector> {
        self.class.decode(|dex| dex.item_ref(self.raw().id)).map(|method| Selector::from(&method))
    }

    /// The method's name.
    pub fn name(&self) -> Result<Mutf8<'_>> {
        self.class.decode(|dex| dex.string(dex.method_id(self.raw().id)?.name))
    }

    /// The method's prototype, such as `(IJ)V`.
    pub fn proto(&self) -> Result<String> {
        self.class.format_reference(self.class.decode(|dex| dex.method_id(self.raw().id))?.proto)
    }

    /// The parameter types, without `this`.
    pub fn parameters(&self) -> Result<Vec<String>> {
        ConstantReader::new(&self.class).format_types(self.raw_proto()?.parameters)
    }

    /// The return type.
    pub fn return_type(&self) -> Result<String> {
        self.class.format_reference(self.raw_proto()?.return_type)
    }

    /// The method's access flags.
    pub fn access(&self) -> AccessFlags {
        self.raw().access
    }

    /// The method's annotations.
    pub fn annotations(&self) -> Result<Vec<Annotation<'_>>> {
        ConstantReader::new(&self.class).read_annotations(self.raw().annotations)
    }

    /// The annotations of each parameter, for as many parameters as the file lists.
    pub fn parameter_annotations(&self) -> Result<Vec<Vec<Annotation<'_>>>> {
        let reader = ConstantReader::new(&self.class);
        let sets = self.class.decode(|dex| dex.parameter_sets(self.raw().parameter_annotations))?;
        sets.map(|set| reader.read_annotations(set)).collect()
    }

    /// The method's code item, or `None` if it is abstract or native.
    pub fn code(&self) -> Result<Option<Code<'_>>> {
        self.raw().code.map(|offset| self.class.decode(|dex| dex.code(offset))).transpose()
    }

    /// The method's instructions. A switch table or array data is part of the instruction that uses it.
    pub fn instructions(&self) -> Result<Vec<Instruction>> {
        Ok(self.code()?.map_or(Vec::new(), |code| Instruction::decode_all(self, &code)))
    }

    /// The method's smali, as it appears in that of its class.
    pub fn smali(&self) -> Result<String> {
        self.class.print(|printer, out| printer.print_method(self.raw(), out))
    }

    pub(super) fn is_selected_by(&self, selector: &Selector) -> bool {
        selector.matches_method(&self.class.dex().file, self.raw().id)
    }

    fn raw_proto(&self) -> Result<dexsmith_dex::Proto<'_>> {
        self.class.decode(|dex| dex.proto(dex.method_id(self.raw().id)?.proto))
    }
}
