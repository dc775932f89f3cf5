//! The type of one register, packed into a word.

use dexsmith_analysis::hierarchy::ClassId;
use dexsmith_dex::TypeIdx;

/// The type of a register's value. The top two bits select one of three forms:
///
/// - `00`: the set of [`Use`]s that a primitive value allows. Merging two paths intersects the sets.
/// - `01`: an uninitialized object, identified by the address of its `new-instance`.
/// - `1x`: a reference: eight bits of array dimensions, and an [`Element`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(super) struct Ty(pub u32);

/// One permitted use of a register that does not contain an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub(super) enum Use {
    /// The register is assigned on every path.
    Defined = 1,
    Boolean = 1 << 1,
    Byte = 1 << 2,
    Short = 1 << 3,
    Char = 1 << 4,
    Int = 1 << 5,
    Float = 1 << 6,
    Null = 1 << 7,
    Long = 1 << 8,
    Double = 1 << 9,
    LongHigh = 1 << 10,
    DoubleHigh = 1 << 11,
}

/// A reference's type without its array dimensions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Element {
    /// A class with no known descriptor, such as the common superclass of two unresolved classes.
    Unknown,
    /// A primitive type, identified by its one-letter descriptor.
    Primitive(u8),
    /// A class that is not in the hierarchy, identified by a type of this file that names it or an array of it.
    External(TypeIdx),
    /// A class of the hierarchy.
    Class(ClassId),
}

const UNINITIALIZED: u32 = 1 << 30;
const REFERENCE: u32 = 1 << 31;
const FORM_MASK: u32 = UNINITIALIZED | REFERENCE;
const LOW_HALVES: u32 = Use::Long as u32 | Use::Double as u32;
const ELEMENT_BITS: u32 = 23;
const FIRST_EXTERNAL: u32 = 1 << 8;
const FIRST_CLASS: u32 = 1 << 17;

impl Ty {
    pub const UNDEFINED: Self = Self(0);
    pub const CONFLICT: Self = Self::UNDEFINED.with_use(Use::Defined);
    pub const INT: Self = Self::CONFLICT.with_use(Use::Int);
    pub const CHAR: Self = Self::INT.with_use(Use::Char);
    pub const SHORT: Self = Self::INT.with_use(Use::Short);
    pub const BYTE: Self = Self::SHORT.with_use(Use::Byte);
    pub const BOOLEAN: Self = Self::BYTE.with_use(Use::Char).with_use(Use::Boolean);
    pub const FLOAT: Self = Self::CONFLICT.with_use(Use::Float);
    pub const LONG: Self = Self::CONFLICT.with_use(Use::Long);
    pub const DOUBLE: Self = Self::CONFLICT.with_use(Use::Double);
    pub const NULL: Self = Self::CONFLICT.with_use(Use::Null);
    pub const CONSTANT: Self = Self::INT.with_use(Use::Float);
    pub const WIDE_CONSTANT: Self = Self::LONG.with_use(Use::Double);
    pub const ZERO: Self = Self::BOOLEAN.with_use(Use::Float).with_use(Use::Null);
    pub const UNINITIALIZED_THIS: Self = Self(REFERENCE - 1);
    pub const OBJECT: Self = Self::class(ClassId::OBJECT);
    pub const THROWABLE: Self = Self::class(ClassId::THROWABLE);
    pub const UNKNOWN: Self = Self::reference(0, Element::Unknown);

    const fn with_use(self, added_use: Use) -> Self {
        Self(self.0 | added_use as u32)
    }

    /// Returns the type of a 32-bit constant, which is usable as a float and as each integral type that fits `value`.
    #[inline]
    pub fn constant(value: i64) -> Self {
        let use_if = |fits: bool, allowed: Use| u32::from(fits) * allowed as u32;
        Self(
            Self::CONSTANT.0
                | use_if(value == 0, Use::Null)
                | use_if(matches!(value, 0 | 1), Use::Boolean)
                | use_if(i8::try_from(value).is_ok(), Use::Byte)
                | use_if(i16::try_from(value).is_ok(), Use::Short)
                | use_if(u16::try_from(value).is_ok(), Use::Char),
        )
    }

    /// Returns the type with the one-letter descriptor `letter`. `V` yields a conflict, which has no valid use.
    #[inline]
    pub fn primitive(letter: u8) -> Self {
        match letter {
            b'Z' => Self::BOOLEAN,
            b'B' => Self::BYTE,
            b'S' => Self::SHORT,
            b'C' => Self::CHAR,
            b'I' => Self::INT,
            b'F' => Self::FLOAT,
            b'J' => Self::LONG,
            b'D' => Self::DOUBLE,
            _ => Self::CONFLICT,
        }
    }

    #[inline]
    pub const fn class(class: ClassId) -> Self {
        Self::reference(0, Element::Class(class))
    }

    #[inline]
    pub const fn reference(dimensions: u8, element: Element) -> Self {
        let element = match element {
            Element::Primitive(letter) => letter as u32,
            Element::External(ty) if ty.0 < FIRST_CLASS - FIRST_EXTERNAL => FIRST_EXTERNAL + ty.0,
            Element::Class(class) if (class.index() as u32) < (1 << ELEMENT_BITS) - FIRST_CLASS => {
                FIRST_CLASS + class.index() as u32
            }
            _ => 0,
        };
        Self(REFERENCE | (dimensions as u32) << ELEMENT_BITS | element)
    }

    #[inline]
    pub fn uninitialized(address: u32) -> Self {
        Self(UNINITIALIZED | address)
    }

    #[inline]
    pub fn allows(self, required_use: Use) -> bool {
        self.0 & (FORM_MASK | required_use as u32) == required_use as u32
    }

    /// Returns true for the type of an initialized object, but not for null.
    #[inline]
    pub fn is_reference(self) -> bool {
        self.0 & REFERENCE != 0
    }

    #[inline]
    pub fn is_uninitialized(self) -> bool {
        self.0 & FORM_MASK == UNINITIALIZED
    }

    /// Returns true if `move-object` accepts the type: any object, or null.
    #[inline]
    pub fn is_object(self) -> bool {
        self.0 & (FORM_MASK | Use::Null as u32) != 0
    }

    /// Returns true if `move` accepts the type: a 32-bit primitive.
    #[inline]
    pub fn is_word(self) -> bool {
        self.allows(Use::Int) || self.allows(Use::Float)
    }

    /// Returns true for the low half of a register pair.
    #[inline]
    pub fn is_wide(self) -> bool {
        self.0 & FORM_MASK == 0 && self.0 & LOW_HALVES != 0
    }

    /// Returns the type that the next register must have to form a valid pair with this low half.
    #[inline]
    pub fn high_half(self) -> Self {
        Self((self.0 & LOW_HALVES) << 2).with_use(Use::Defined)
    }

    /// Returns the address of the `new-instance` that allocated an uninitialized object other than `this`.
    #[inline]
    pub fn allocation(self) -> Option<u32> {
        (self.is_uninitialized() && self != Self::UNINITIALIZED_THIS).then_some(self.0 & !FORM_MASK)
    }

    #[inline]
    pub fn dimensions(self) -> u8 {
        if self.is_reference() { (self.0 >> ELEMENT_BITS) as u8 } else { 0 }
    }

    /// Returns the element of a reference type.
    #[inline]
    pub fn element(self) -> Element {
        match self.0 & ((1 << ELEMENT_BITS) - 1) {
            0 => Element::Unknown,
            letter @ 1..FIRST_EXTERNAL => Element::Primitive(letter as u8),
            ty @ FIRST_EXTERNAL..FIRST_CLASS => Element::External(TypeIdx(ty - FIRST_EXTERNAL)),
            class => Element::Class(ClassId::from_index((class - FIRST_CLASS) as usize)),
        }
    }

    /// Returns the class, if the type is a class of the hierarchy and not an array.
    #[inline]
    pub fn as_class(self) -> Option<ClassId> {
        match self.element() {
            Element::Class(class) if self.is_reference() && self.dimensions() == 0 => Some(class),
            _ => None,
        }
    }

    /// Returns the component type of an array type.
    #[inline]
    pub fn component(self) -> Option<Self> {
        match (self.dimensions(), self.element()) {
            (0, _) => None,
            (1, Element::Primitive(letter)) => Some(Self::primitive(letter)),
            (dimensions, element) => Some(Self::reference(dimensions - 1, element)),
        }
    }

    /// Merges two different types where control-flow paths join. Returns `None` if both are references, which
    /// require the hierarchy.
    #[inline]
    pub fn meet(self, other: Self) -> Option<Self> {
        Some(match (self.is_reference(), other.is_reference()) {
            _ if (self.0 | other.0) & FORM_MASK == 0 => Self(self.0 & other.0),
            (true, true) => return None,
            (true, false) if other.allows(Use::Null) => self,
            (false, true) if self.allows(Use::Null) => other,
            _ if self == Self::UNDEFINED || other == Self::UNDEFINED => Self::UNDEFINED,
            _ => Self::CONFLICT,
        })
    }
}
