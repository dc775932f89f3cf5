//! A distinct type for each index space and each kind of offset, so that they cannot be confused.

use std::fmt;
use std::num::NonZeroU32;

/// One of the seven tables that indices point into.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "the names are the specification's")]
pub enum Pool {
    String,
    Type,
    Proto,
    Field,
    Method,
    MethodHandle,
    CallSite,
}

impl Pool {
    /// Every pool. A pool's entries refer only to pools before it.
    pub const ALL: [Self; 7] = [
        Self::String,
        Self::Type,
        Self::Proto,
        Self::Field,
        Self::Method,
        Self::MethodHandle,
        Self::CallSite,
    ];

    /// The maximum number of entries in one DEX.
    pub const fn limit(self) -> usize {
        match self {
            Self::String => u32::MAX as usize,
            Self::Type | Self::Proto => 65_535,
            Self::Field | Self::Method | Self::MethodHandle | Self::CallSite => 65_536,
        }
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::String => "string",
            Self::Type => "type",
            Self::Proto => "proto",
            Self::Field => "field",
            Self::Method => "method",
            Self::MethodHandle => "method handle",
            Self::CallSite => "call site",
        })
    }
}

/// One value for each pool, indexed by [`Pool`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct PerPool<T>(pub [T; 7]);

impl<T> PerPool<T> {
    /// Computes each pool's value.
    pub fn from_fn(value: impl FnMut(Pool) -> T) -> Self {
        Self(Pool::ALL.map(value))
    }
}

impl<T> std::ops::Index<Pool> for PerPool<T> {
    type Output = T;

    #[inline]
    fn index(&self, pool: Pool) -> &T {
        &self.0[pool as usize]
    }
}

impl<T> std::ops::IndexMut<Pool> for PerPool<T> {
    #[inline]
    fn index_mut(&mut self, pool: Pool) -> &mut T {
        &mut self.0[pool as usize]
    }
}

/// An index together with its pool.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference {
    /// The table that `index` points into.
    pub pool: Pool,
    /// The row in that table.
    pub index: u32,
}

/// An index whose type names its pool.
pub trait PoolIndex: Copy + From<u32> + Into<u32> + Into<Reference> {
    /// The pool that this index type refers to.
    const POOL: Pool;
}

macro_rules! indices {
    ($($name:ident $pool:ident $doc:literal;)*) => {$(
        #[doc = $doc]
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
        pub struct $name(pub u32);

        impl $name {
            /// The row, for indexing a table.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl PoolIndex for $name {
            const POOL: Pool = Pool::$pool;
        }

        impl From<u32> for $name {
            #[inline]
            fn from(index: u32) -> Self {
                Self(index)
            }
        }

        impl From<$name> for u32 {
            #[inline]
            fn from(index: $name) -> Self {
                index.0
            }
        }

        impl From<$name> for Reference {
            #[inline]
            fn from(index: $name) -> Self {
                Self { pool: Pool::$pool, index: index.0 }
            }
        }
    )*};
}

indices! {
    StringIdx String "An index into the string pool.";
    TypeIdx Type "An index into the type pool.";
    ProtoIdx Proto "An index into the pool of method prototypes.";
    FieldIdx Field "An index into the field pool.";
    MethodIdx Method "An index into the method pool.";
    MethodHandleIdx MethodHandle "An index into the method handles.";
    CallSiteIdx CallSite "An index into the call sites.";
}

macro_rules! offsets {
    ($($name:ident $doc:literal;)*) => {$(
        #[doc = $doc]
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(NonZeroU32);

        impl $name {
            /// Wraps a stored offset, in which zero means "none".
            #[inline]
            pub fn new(offset: u32) -> Option<Self> {
                NonZeroU32::new(offset).map(Self)
            }

            /// The offset from the start of the file.
            #[inline]
            pub fn get(self) -> u32 {
                self.0.get()
            }
        }

        impl From<NonZeroU32> for $name {
            #[inline]
            fn from(offset: NonZeroU32) -> Self {
                Self(offset)
            }
        }

        impl From<$name> for NonZeroU32 {
            #[inline]
            fn from(offset: $name) -> Self {
                offset.0
            }
        }
    )*};
}

offsets! {
    TypeListOff "The offset of a list of types.";
    CodeOff "The offset of a method's code.";
    DebugOff "The offset of a method's debug info.";
    ValueOff "The offset of one encoded value.";
    AnnotationOff "The offset of an annotation.";
    AnnotationSetOff "The offset of a set of annotations.";
    ParameterSetsOff "The offset of a list with a set of annotations for each parameter.";
}
