//! Inspects an app's DEX files as they are stored, including malformed ones.

mod classpath;
mod dump;
mod info;
mod repair;
#[cfg(feature = "signing")]
mod signatures;
mod verify;

pub use classpath::Classpath;
pub use info::{Checksum, DexInfo, Info, PackageInfo, PoolInfo, SignerInfo};
pub use repair::RepairReport;
#[cfg(feature = "signing")]
pub use signatures::{SignatureOptions, SignatureReport};
pub use verify::{VerifyOptions, VerifyReport};
