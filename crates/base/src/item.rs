//! Symbolic references to classes, fields and methods, independent of any DEX file's indices.

use std::fmt::{self, Display};

use crate::{Mutf8, Mutf8Buf};

/// An owned, lossless reference to a class, field or method. It displays in smali syntax, escaped for a terminal.
///
/// ```
/// use dexsmith_base::{ItemRef, MemberRef};
///
/// let method = ItemRef::Method(MemberRef::new("Lapp/Gate;", "isOpen", "()Z"));
/// assert_eq!(method.class(), "Lapp/Gate;");
/// assert_eq!(method.to_string(), "Lapp/Gate;->isOpen()Z");
/// ```
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ItemRef {
    /// A class, identified by its type descriptor.
    Class(Mutf8Buf),
    /// A field.
    Field(MemberRef),
    /// A method.
    Method(MemberRef),
}

/// The parts of a field or method reference.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MemberRef {
    /// The type descriptor of the class, such as `Lapp/Gate;`.
    pub class: Mutf8Buf,
    /// The simple name, such as `isOpen`.
    pub name: Mutf8Buf,
    /// The type descriptor of a field, such as `I`, or the prototype of a method, such as `(I)Z`.
    pub descriptor: Mutf8Buf,
}

impl MemberRef {
    /// Creates a reference from its parts, without validating them.
    pub fn new(
        class: impl Into<Mutf8Buf>,
        name: impl Into<Mutf8Buf>,
        descriptor: impl Into<Mutf8Buf>,
    ) -> Self {
        Self { class: class.into(), name: name.into(), descriptor: descriptor.into() }
    }
}

impl ItemRef {
    /// The descriptor of the class itself, or of the member's class.
    pub fn class(&self) -> Mutf8<'_> {
        match self {
            Self::Class(class) => class.as_mutf8(),
            Self::Field(member) | Self::Method(member) => member.class.as_mutf8(),
        }
    }

    /// The parts of a field or method reference; `None` for a class.
    pub fn member(&self) -> Option<&MemberRef> {
        match self {
            Self::Class(_) => None,
            Self::Field(member) | Self::Method(member) => Some(member),
        }
    }

    /// The total length of the parts in bytes.
    pub fn byte_length(&self) -> usize {
        let parts = self.member().into_iter().flat_map(|member| [&member.name, &member.descriptor]);
        parts.map(Mutf8Buf::as_mutf8).chain([self.class()]).map(|part| part.as_bytes().len()).sum()
    }
}

impl Display for ItemRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Class(class) => class.fmt(f),
            Self::Field(MemberRef { class, name, descriptor }) => write!(f, "{class}->{name}:{descriptor}"),
            Self::Method(MemberRef { class, name, descriptor }) => write!(f, "{class}->{name}{descriptor}"),
        }
    }
}

impl serde::Serialize for ItemRef {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_that_display_identically_remain_distinct() {
        let field = |name: Mutf8Buf| ItemRef::Field(MemberRef::new("La;", name, "I"));
        let (surrogate, literal) = (field(Mutf8Buf::from_iter([0xd800])), field(r"\ud800".into()));
        assert_eq!(surrogate.to_string(), literal.to_string());
        assert_ne!(surrogate, literal);
    }
}
