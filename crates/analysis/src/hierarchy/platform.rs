//! The classes of the platform database, which are the first classes of every hierarchy.

use std::sync::OnceLock;

use super::{ClassId, ClassNode, ClassSource, Definition, MemberCoverage};
use crate::platform::PlatformClass;

/// A class of the platform database has the same id in every hierarchy.
impl ClassId {
    /// `java.lang.Object`.
    pub const OBJECT: Self = Self(0);
    /// `java.lang.Throwable`.
    pub const THROWABLE: Self = Self(1);
    /// `java.lang.String`.
    pub const STRING: Self = Self(2);
    /// `java.lang.Class`.
    pub const CLASS: Self = Self(3);
    /// `java.lang.invoke.MethodHandle`.
    pub const METHOD_HANDLE: Self = Self(4);
    /// `java.lang.invoke.MethodType`.
    pub const METHOD_TYPE: Self = Self(5);
    /// `java.lang.invoke.VarHandle`.
    pub const VAR_HANDLE: Self = Self(6);

    /// Returns the entry of the platform database that has the descriptor of this class. The app or the classpath
    /// may define the class too.
    #[inline]
    pub fn to_platform_class(self) -> Option<PlatformClass> {
        PlatformClass::from_index(self.index())
    }
}

impl From<PlatformClass> for ClassId {
    #[inline]
    fn from(class: PlatformClass) -> Self {
        Self::from_index(class.index())
    }
}

impl ClassNode {
    /// Creates the node of a class that only the platform defines.
    pub(super) fn for_platform(class: PlatformClass) -> Self {
        let (access, supertypes) = (class.access(), class.supertype_range());
        Self {
            source: ClassSource::Platform,
            definition: Definition::Platform(class),
            package_index: None,
            access: access.unwrap_or_default(),
            has_known_header: access.is_some(),
            coverage: match class.index() == ClassId::OBJECT.index() {
                true => MemberCoverage::Complete,
                false => MemberCoverage::PublicApi,
            },
            has_superclass: !supertypes.is_empty(),
            supertypes,
            members: OnceLock::new(),
        }
    }
}
