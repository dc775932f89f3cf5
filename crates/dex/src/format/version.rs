//! Format versions, and the Android releases that load them.

use std::fmt;

/// A version of the format that Android loads. There is no 036.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub enum Version {
    /// The oldest supported format version.
    #[default]
    V035 = 35,
    /// Adds interface methods with code.
    V037 = 37,
    /// Adds `invoke-polymorphic`, `invoke-custom`, call sites and method handles.
    V038 = 38,
    /// Adds `const-method-handle` and `const-method-type`.
    V039 = 39,
    /// Allows spaces in names.
    V040 = 40,
    /// Allows several DEX files in one container.
    V041 = 41,
    /// Allows punctuation in names. It has the container header of 041.
    V042 = 42,
}

impl Version {
    /// Every version, oldest first.
    pub const ALL: [Self; 7] =
        [Self::V035, Self::V037, Self::V038, Self::V039, Self::V040, Self::V041, Self::V042];

    /// Returns the version that `magic`, the first eight bytes of a file, declares.
    pub fn from_magic(magic: &[u8; 8]) -> Option<Self> {
        Self::ALL.into_iter().find(|version| version.magic() == *magic)
    }

    /// The first eight bytes of a file of this version.
    pub const fn magic(self) -> [u8; 8] {
        let number = self as u8;
        [b'd', b'e', b'x', b'\n', b'0', b'0' + number / 10, b'0' + number % 10, 0]
    }

    /// The lowest API level that loads this version.
    pub const fn min_api(self) -> u32 {
        match self {
            Self::V035 => 1,
            Self::V037 => 24,
            Self::V038 => 26,
            Self::V039 => 28,
            Self::V040 => 30,
            Self::V041 => 35,
            Self::V042 => 38,
        }
    }

    /// Returns the newest version that the API level `api` loads.
    pub fn newest_for_api(api: u32) -> Self {
        Self::ALL.into_iter().rfind(|version| version.min_api() <= api).unwrap_or_default()
    }

    /// Whether a file of this version is a container, even if it has only one member.
    pub const fn is_container(self) -> bool {
        matches!(self, Self::V041 | Self::V042)
    }

    /// The header's size in bytes.
    pub const fn header_size(self) -> usize {
        if self.is_container() { 0x78 } else { 0x70 }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:03}", *self as u8)
    }
}
