//! Annotations and static values as trees.

use dexsmith_base::Budget;
use dexsmith_dex::{
    AnnotationSetOff, EncodedValue, EncodedValues, Mutf8, Reference, StringIdx, TypeIdx, TypeList, Value,
    ValueOff, Visibility,
};

use super::Class;
use crate::Result;

/// An annotation on a class, member or parameter, or inside another.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Annotation<'a> {
    /// The annotation's type, such as `Ljava/lang/Deprecated;`.
    pub ty: String,
    /// The annotation's visibility, or `None` for a nested annotation.
    pub visibility: Option<Visibility>,
    /// Each element's name and value.
    pub elements: Vec<(Mutf8<'a>, Constant<'a>)>,
}

/// The value of a static field, or of an annotation's element.
#[derive(Debug, Clone, PartialEq)]
pub enum Constant<'a> {
    /// `null`.
    Null,
    /// A `boolean`.
    Boolean(bool),
    /// A `byte`, `short`, `int` or `long`.
    Integer(i64),
    /// A `char`, which is one UTF-16 unit.
    Char(u16),
    /// A `float` or a `double`.
    Float(f64),
    /// A string.
    String(Mutf8<'a>),
    /// A type, member, enum constant, prototype or method handle, in smali syntax.
    Reference(String),
    /// An array.
    Array(Vec<Self>),
    /// A nested annotation.
    Annotation(Annotation<'a>),
}

/// Decodes a class's type lists and value trees under a budget, since shared items can make them far larger
/// than the file.
pub(super) struct ConstantReader<'a> {
    class: &'a Class,
    budget: Budget,
}

impl<'a> ConstantReader<'a> {
    pub fn new(class: &'a Class) -> Self {
        Self { class, budget: Budget::for_reading(class.dex().file) }
    }

    pub fn format_types(&self, types: TypeList<'_>) -> Result<Vec<String>> {
        types.iter().map(|ty| self.format_reference(ty.into())).collect()
    }

    pub fn read_annotations(&self, set: Option<AnnotationSetOff>) -> Result<Vec<Annotation<'a>>> {
        let offsets = self.class.decode(|dex| dex.annotation_set(set))?;
        self.charge_node(4 * offsets.size_hint().1.unwrap_or(0))?;
        let read = |offset| {
            let mut encoded = self.class.decode(|dex| dex.annotation(offset))?;
            let annotation = self.read_annotation(encoded.ty, &mut encoded.elements)?;
            Ok(Annotation { visibility: Some(encoded.visibility), ..annotation })
        };
        offsets.map(read).collect()
    }

    pub fn read_static_value(&self, offset: ValueOff) -> Result<Constant<'a>> {
        self.read_constant(&mut self.class.decode(|dex| dex.value(offset))?)
    }

    /// Converts each of `values`. An error is attributed to the class and its file.
    fn map_values<T>(
        &self,
        values: &mut EncodedValues<'a>,
        convert: impl Fn(&mut EncodedValue<'a>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut converted = Vec::new();
        let result = values.try_for_each(|value| convert(value).map(|value| converted.push(value)));
        self.class.decode(|_| result.map(|()| converted))
    }

    fn read_annotation(&self, ty: TypeIdx, elements: &mut EncodedValues<'a>) -> Result<Annotation<'a>> {
        let elements = self.map_values(elements, |element| {
            Ok((self.read_string(element.name.unwrap_or_default())?, self.read_constant(element)?))
        })?;
        Ok(Annotation { ty: self.format_reference(ty.into())?, visibility: None, elements })
    }

    fn read_constant(&self, value: &mut EncodedValue<'a>) -> Result<Constant<'a>> {
        self.charge_node(0)?;
        Ok(match value.token {
            Value::Null => Constant::Null,
            Value::Boolean(value) => Constant::Boolean(value),
            Value::Byte(value) => Constant::Integer(value.into()),
            Value::Short(value) => Constant::Integer(value.into()),
            Value::Int(value) => Constant::Integer(value.into()),
            Value::Long(value) => Constant::Integer(value),
            Value::Char(unit) => Constant::Char(unit),
            Value::Float(bits) => Constant::Float(f32::from_bits(bits).into()),
            Value::Double(bits) => Constant::Float(f64::from_bits(bits)),
            Value::String(index) => Constant::String(self.read_string(index)?),
            Value::Type(index) => Constant::Reference(self.format_reference(index.into())?),
            Value::Field(index) | Value::Enum(index) => {
                Constant::Reference(self.format_reference(index.into())?)
            }
            Value::Method(index) => Constant::Reference(self.format_reference(index.into())?),
            Value::MethodType(index) => Constant::Reference(self.format_reference(index.into())?),
            Value::MethodHandle(index) => Constant::Reference(self.format_reference(index.into())?),
            Value::Array { .. } => {
                Constant::Array(self.map_values(&mut value.children, |item| self.read_constant(item))?)
            }
            Value::Annotation { ty, .. } => {
                Constant::Annotation(self.read_annotation(ty, &mut value.children)?)
            }
        })
    }

    fn read_string(&self, index: StringIdx) -> Result<Mutf8<'a>> {
        let string = self.class.decode(|dex| dex.string(index))?;
        self.charge_node(string.as_bytes().len()).map(|()| string)
    }

    fn format_reference(&self, reference: Reference) -> Result<String> {
        let text = self.class.format_reference(reference)?;
        self.charge_node(text.len()).map(|()| text)
    }

    /// Charges the size of one node, plus `bytes` for its text.
    fn charge_node(&self, bytes: usize) -> Result<()> {
        self.class.decode(|_| self.budget.charge(size_of::<Constant<'_>>() + bytes))
    }
}
