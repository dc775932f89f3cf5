//! Interns types, prototypes and member references that are given as text, after validating them.

use dexsmith_base::{Error, Mutf8, Mutf8Buf, Result};

use crate::{FieldId, FieldIdx, Fragment, MethodId, MethodIdx, ProtoIdx, TypeIdx, descriptor, names};

impl Fragment {
    /// Interns a type, such as `Ljava/lang/String;`.
    pub fn add_type(&mut self, descriptor: &str) -> Result<TypeIdx> {
        let expected = "a type descriptor, such as I or Ljava/lang/String;";
        Ok(self.intern_type(validate_text(descriptor, descriptor::is_valid_extended, expected)?.as_mutf8()))
    }

    /// Interns a prototype, such as `(ILjava/lang/String;)V`.
    pub fn add_proto(&mut self, prototype: &str) -> Result<ProtoIdx> {
        let prototype = Mutf8Buf::from(prototype);
        let (parameters, return_type) = descriptor::split_method(prototype.as_mutf8()).ok_or_else(|| {
            Error::malformed(format_args!("`{prototype}` is not a prototype, such as (IJ)V"))
        })?;
        let parameters: Vec<_> =
            parameters.into_iter().map(|parameter| self.intern_type(parameter)).collect();
        let return_type = self.intern_type(return_type);
        Ok(self.intern_proto(return_type, &parameters))
    }

    /// Interns a reference to the field `name` of `class`, whose type is `ty`.
    pub fn add_field(&mut self, class: impl Into<Mutf8Buf>, name: &str, ty: &str) -> Result<FieldIdx> {
        let class = validate_text(
            class,
            |text| text.as_bytes().starts_with(b"L") && descriptor::is_valid_extended(text),
            "a class",
        )?;
        let name = validate_text(name, names::is_extended_member_name, "a field's name")?;
        let ty =
            validate_text(ty, |text| text != "V" && descriptor::is_valid_extended(text), "a field's type")?;
        let field = FieldId {
            class: self.intern_type(class.as_mutf8()),
            name: self.intern_string(name.as_mutf8()),
            ty: self.intern_type(ty.as_mutf8()),
        };
        Ok(self.intern_field(field))
    }

    /// Interns a reference to the method `name` of `class`, whose descriptor is `prototype`.
    pub fn add_method(
        &mut self,
        class: impl Into<Mutf8Buf>,
        name: &str,
        prototype: &str,
    ) -> Result<MethodIdx> {
        let class = validate_text(
            class,
            |text| text.as_bytes().len() > 1 && descriptor::is_valid_extended(text),
            "a class or an array",
        )?;
        let name = validate_text(name, names::is_extended_member_name, "a method's name")?;
        let proto = self.add_proto(prototype)?;
        let method = MethodId {
            class: self.intern_type(class.as_mutf8()),
            name: self.intern_string(name.as_mutf8()),
            proto,
        };
        Ok(self.intern_method(method))
    }
}

fn validate_text(
    text: impl Into<Mutf8Buf>,
    is_valid: impl Fn(Mutf8<'_>) -> bool,
    expected: &str,
) -> Result<Mutf8Buf> {
    let text = text.into();
    if is_valid(text.as_mutf8()) {
        Ok(text)
    } else {
        Err(Error::malformed(format_args!("`{text}` is not {expected}")))
    }
}
