//! Access flags and their keywords.
#![allow(missing_docs, reason = "the names are the specification's")]

bitflags::bitflags! {
    /// The flags of a class, field or method. Unknown bits are preserved.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
    pub struct AccessFlags: u32 {
        const PUBLIC = 0x1;
        const PRIVATE = 0x2;
        const PROTECTED = 0x4;
        const STATIC = 0x8;
        const FINAL = 0x10;
        const SYNCHRONIZED = 0x20;
        const VOLATILE = 0x40;
        const BRIDGE = 0x40;
        const TRANSIENT = 0x80;
        const VARARGS = 0x80;
        const NATIVE = 0x100;
        const INTERFACE = 0x200;
        const ABSTRACT = 0x400;
        const STRICT = 0x800;
        const SYNTHETIC = 0x1000;
        const ANNOTATION = 0x2000;
        const ENUM = 0x4000;
        const CONSTRUCTOR = 0x10000;
        const DECLARED_SYNCHRONIZED = 0x20000;
        const _ = !0;
    }
}

/// The kind of item that a set of flags belongs to. Some bits have different meanings for fields and methods.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Declaration {
    Class,
    Field,
    Method,
}

use Declaration::{Class, Field, Method};

const KEYWORDS: [(&str, AccessFlags, &[Declaration]); 19] = [
    ("public", AccessFlags::PUBLIC, &[Class, Field, Method]),
    ("private", AccessFlags::PRIVATE, &[Class, Field, Method]),
    ("protected", AccessFlags::PROTECTED, &[Class, Field, Method]),
    ("static", AccessFlags::STATIC, &[Class, Field, Method]),
    ("final", AccessFlags::FINAL, &[Class, Field, Method]),
    ("synchronized", AccessFlags::SYNCHRONIZED, &[Method]),
    ("volatile", AccessFlags::VOLATILE, &[Field]),
    ("bridge", AccessFlags::BRIDGE, &[Method]),
    ("transient", AccessFlags::TRANSIENT, &[Field]),
    ("varargs", AccessFlags::VARARGS, &[Method]),
    ("native", AccessFlags::NATIVE, &[Method]),
    ("interface", AccessFlags::INTERFACE, &[Class]),
    ("abstract", AccessFlags::ABSTRACT, &[Class, Method]),
    ("strictfp", AccessFlags::STRICT, &[Method]),
    ("synthetic", AccessFlags::SYNTHETIC, &[Class, Field, Method]),
    ("annotation", AccessFlags::ANNOTATION, &[Class]),
    ("enum", AccessFlags::ENUM, &[Class, Field]),
    ("constructor", AccessFlags::CONSTRUCTOR, &[Method]),
    ("declared-synchronized", AccessFlags::DECLARED_SYNCHRONIZED, &[Method]),
];

impl AccessFlags {
    /// The three flags of which at most one may be set.
    pub const VISIBILITY: Self = Self::PUBLIC.union(Self::PRIVATE).union(Self::PROTECTED);

    /// The flags that an abstract method must not have.
    pub const FORBIDDEN_ON_ABSTRACT: Self = Self::PRIVATE
        .union(Self::STATIC)
        .union(Self::FINAL)
        .union(Self::NATIVE)
        .union(Self::STRICT)
        .union(Self::SYNCHRONIZED);
    /// The flags that an `<init>` method with code must not have.
    pub const FORBIDDEN_ON_CONSTRUCTOR: Self =
        Self::STATIC.union(Self::FINAL).union(Self::SYNCHRONIZED).union(Self::BRIDGE);

    /// Whether more than one flag of [`VISIBILITY`](Self::VISIBILITY) is set.
    #[inline]
    pub fn has_several_visibilities(self) -> bool {
        let visibility = (self & Self::VISIBILITY).bits();
        visibility & visibility.wrapping_sub(1) != 0
    }

    /// Returns the flag for the smali keyword `word`.
    pub fn from_keyword(word: &[u8]) -> Option<Self> {
        KEYWORDS.iter().find(|(keyword, ..)| keyword.as_bytes() == word).map(|&(_, flag, _)| flag)
    }

    /// Returns the flags that are set and have a meaning for `declaration`: those that have a smali keyword.
    #[inline]
    pub fn defined_for(self, declaration: Declaration) -> Self {
        let defined = KEYWORDS.iter().filter(|(.., declarations)| declarations.contains(&declaration));
        self & defined.map(|&(_, flag, _)| flag).collect()
    }

    /// The keywords of the flags that are set, in smali's order.
    pub fn keywords(self, declaration: Declaration) -> impl Iterator<Item = &'static str> {
        KEYWORDS
            .iter()
            .filter(move |(_, flag, declarations)| {
                self.contains(*flag) && declarations.contains(&declaration)
            })
            .map(|&(keyword, ..)| keyword)
    }

    /// Returns whether a method with these flags and `name` belongs in the list of direct methods.
    pub fn is_direct(self, name: crate::Mutf8<'_>) -> bool {
        self.intersects(Self::STATIC | Self::PRIVATE | Self::CONSTRUCTOR)
            || name == "<init>"
            || name == "<clinit>"
    }
}
