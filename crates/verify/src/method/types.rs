//! The public representation of register types.

use std::fmt;

use dexsmith_dex::{Mutf8, RegisterKind};

use super::resolution_cache::ResolutionCache;
use super::ty::{Ty, Use};

/// The type of a register's value, as ART's verifier infers it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RegisterType<'a> {
    /// Unassigned on at least one path. Even a `move` cannot read it.
    Undefined,
    /// Values of different kinds on different paths.
    Conflict,
    /// The constant 0: any 32-bit primitive, or null.
    Zero,
    /// A nonzero 32-bit constant, usable as a float, or as this integral type or any wider one.
    Constant(Integral),
    /// A value of an integral type.
    Integral(Integral),
    /// A `float`.
    Float,
    /// The first register of a pair.
    Low(Wide),
    /// The second register of a pair.
    High(Wide),
    /// A null reference that is not usable as a number.
    Null,
    /// An initialized object.
    Reference(ReferenceType<'a>),
    /// An object whose constructor has not been called.
    Uninitialized {
        /// The class of the object.
        class: ReferenceType<'a>,
        /// The address of its `new-instance`, or `None` for a constructor's `this`.
        allocation: Option<u32>,
    },
}

/// The narrowest type that can represent an integral value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "Java's types")]
pub enum Integral {
    Boolean,
    /// From 0 to 127, which is a `byte` and a `char`.
    PositiveByte,
    Byte,
    /// From 0 to 32,767, which is a `short` and a `char`.
    PositiveShort,
    Short,
    Char,
    Int,
}

/// The type of a register pair.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "Java's types")]
pub enum Wide {
    Long,
    Double,
    /// A constant, which is usable as a `long` and as a `double`.
    Constant,
}

/// A class or an array. It displays as its descriptor, with `?` for a class that has no name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ReferenceType<'a> {
    /// The number of array dimensions.
    pub dimensions: u8,
    /// The descriptor of the element. `None` after a merge of classes whose common superclass is unknown.
    pub element: Option<Mutf8<'a>>,
}

impl RegisterType<'_> {
    /// Returns the kind of `move` that copies the value: [`Word`](RegisterKind::Word), [`Wide`](RegisterKind::Wide) or
    /// [`Object`](RegisterKind::Object). This does not check that both halves of a pair are intact;
    /// a [`RegisterLine`](crate::RegisterLine) does.
    pub fn move_kind(self) -> Option<RegisterKind> {
        match self {
            Self::Undefined | Self::Conflict | Self::High(_) => None,
            Self::Zero | Self::Constant(_) | Self::Integral(_) | Self::Float => Some(RegisterKind::Word),
            Self::Low(_) => Some(RegisterKind::Wide),
            Self::Null | Self::Reference(_) | Self::Uninitialized { .. } => Some(RegisterKind::Object),
        }
    }
}

impl<'a> ResolutionCache<'a> {
    /// Converts `ty`, which must not be an uninitialized object, to its public representation.
    pub(super) fn to_register_type(&self, ty: Ty) -> RegisterType<'a> {
        let classify_wide = |long, double| match (ty.allows(long), ty.allows(double)) {
            (true, true) => Wide::Constant,
            (true, false) => Wide::Long,
            (false, _) => Wide::Double,
        };
        match ty {
            Ty::UNDEFINED => RegisterType::Undefined,
            Ty::ZERO => RegisterType::Zero,
            Ty::NULL => RegisterType::Null,
            Ty::FLOAT => RegisterType::Float,
            _ if ty.is_reference() => RegisterType::Reference(self.to_reference_type(ty)),
            _ if ty.allows(Use::Float) => RegisterType::Constant(find_narrowest_integral(ty)),
            _ if ty.allows(Use::Int) => RegisterType::Integral(find_narrowest_integral(ty)),
            _ if ty.is_wide() => RegisterType::Low(classify_wide(Use::Long, Use::Double)),
            _ if ty.allows(Use::LongHigh) || ty.allows(Use::DoubleHigh) => {
                RegisterType::High(classify_wide(Use::LongHigh, Use::DoubleHigh))
            }
            _ => RegisterType::Conflict,
        }
    }

    pub(super) fn to_reference_type(&self, ty: Ty) -> ReferenceType<'a> {
        ReferenceType { dimensions: ty.dimensions(), element: self.element_descriptor(ty.element()) }
    }
}

fn find_narrowest_integral(ty: Ty) -> Integral {
    match [Use::Boolean, Use::Byte, Use::Short, Use::Char].map(|integral_use| ty.allows(integral_use)) {
        [true, ..] => Integral::Boolean,
        [_, true, _, true] => Integral::PositiveByte,
        [_, true, _, false] => Integral::Byte,
        [_, _, true, true] => Integral::PositiveShort,
        [_, _, true, false] => Integral::Short,
        [_, _, _, true] => Integral::Char,
        _ => Integral::Int,
    }
}

impl fmt::Display for ReferenceType<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:[<1$}{2}", "", self.dimensions.into(), self.element.unwrap_or(Mutf8::new(b"?")))
    }
}

/// Formats a noun phrase that completes a message such as "v0 holds ...".
impl fmt::Display for RegisterType<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe_wide = |wide| match wide {
            Wide::Long => "a long",
            Wide::Double => "a double",
            Wide::Constant => "a wide constant",
        };
        f.write_str(match *self {
            Self::Undefined => "nothing",
            Self::Conflict => "conflicting values",
            Self::Zero => "the constant 0",
            Self::Constant(Integral::Boolean) => "a boolean constant",
            Self::Constant(Integral::PositiveByte | Integral::Byte) => "a byte constant",
            Self::Constant(Integral::PositiveShort | Integral::Short) => "a short constant",
            Self::Constant(Integral::Char) => "a char constant",
            Self::Constant(Integral::Int) => "a 32-bit constant",
            Self::Integral(Integral::Boolean) => "a boolean",
            Self::Integral(Integral::PositiveByte | Integral::Byte) => "a byte",
            Self::Integral(Integral::PositiveShort | Integral::Short) => "a short",
            Self::Integral(Integral::Char) => "a char",
            Self::Integral(Integral::Int) => "an int",
            Self::Float => "a float",
            Self::Low(pair) => describe_wide(pair),
            Self::High(pair) => return write!(f, "the high half of {}", describe_wide(pair)),
            Self::Null => "null",
            Self::Reference(ReferenceType { dimensions: 0, element: None }) => "an object",
            Self::Reference(class) => return class.fmt(f),
            Self::Uninitialized { allocation: None, .. } => "the uninitialized `this`",
            Self::Uninitialized { class, .. } => return write!(f, "an uninitialized {class}"),
        })
    }
}
