//! The table of contents of an `.apks` from bundletool, which groups its APKs into variants.
//!
//! The messages declare only the fields that are used. Their tags are those of bundletool's `commands.proto` and
//! `targeting.proto`.

use std::borrow::Cow;

use prost::Message;

use crate::error::create_entry_error;
use crate::limits::{MAX_PROTOBUF_SIZE, MAX_VARIANTS};
use crate::{Archive, Error, Result};

/// The entry name of the table of contents.
pub const TABLE_OF_CONTENTS: &str = "toc.pb";

#[derive(Message)]
struct BuildApksResult {
    #[prost(message, repeated, tag = "1")]
    variants: Vec<Variant>,
}

#[derive(Message)]
struct Variant {
    #[prost(message, optional, tag = "1")]
    targeting: Option<VariantTargeting>,
    #[prost(message, repeated, tag = "2")]
    modules: Vec<ApkSet>,
    /// A device receives the variant with the highest number that it matches.
    #[prost(uint32, tag = "3")]
    number: u32,
}

#[derive(Message)]
struct VariantTargeting {
    #[prost(message, optional, tag = "6")]
    sdk_runtime: Option<SdkRuntimeTargeting>,
}

#[derive(Message)]
struct SdkRuntimeTargeting {
    #[prost(bool, tag = "1")]
    is_required: bool,
}

#[derive(Message)]
struct ApkSet {
    #[prost(message, repeated, tag = "2")]
    apks: Vec<ApkDescription>,
}

#[derive(Message)]
struct ApkDescription {
    #[prost(string, tag = "2")]
    path: String,
    /// Present in an installable split, but not in a standalone, instant or archived APK.
    #[prost(message, optional, tag = "3")]
    split_metadata: Option<()>,
}

impl<B: AsRef<[u8]>> Archive<B> {
    /// Returns the entry names of each variant's APKs, or no variants if there is no table of contents. A device
    /// installs the APKs of one variant. Variants may share APKs, and asset slices belong to none.
    ///
    /// The first variant is the one for the newest ordinary devices.
    pub fn read_variants(&self) -> Result<Vec<Vec<String>>> {
        let Some(bytes) = self.read_protobuf(TABLE_OF_CONTENTS)? else { return Ok(Vec::new()) };
        let BuildApksResult { mut variants } =
            Message::decode(&*bytes).map_err(|error| create_entry_error(TABLE_OF_CONTENTS, error))?;
        if variants.len() > MAX_VARIANTS {
            let count = variants.len();
            return Err(Error::limit_exceeded(format!(
                "the bundle has {count} variants; the limit is {MAX_VARIANTS}"
            )));
        }
        variants.sort_by_cached_key(|Variant { targeting, modules, number }| {
            let has_splits =
                modules.iter().flat_map(|module| &module.apks).any(|apk| apk.split_metadata.is_some());
            let sdk_runtime = targeting.as_ref().and_then(|targeting| targeting.sdk_runtime.as_ref());
            (!has_splits, sdk_runtime.is_some_and(|runtime| runtime.is_required), std::cmp::Reverse(*number))
        });
        let list_paths = |variant: Variant| {
            variant.modules.into_iter().flat_map(|module| module.apks).map(|apk| apk.path).collect()
        };
        Ok(variants.into_iter().map(list_paths).collect())
    }

    /// Returns the content of the entry `name`, a protocol buffer, or `None` if there is no such entry.
    pub(crate) fn read_protobuf(&self, name: &str) -> Result<Option<Cow<'_, [u8]>>> {
        let Some(entry) = self.entry(name) else { return Ok(None) };
        if entry.size() > MAX_PROTOBUF_SIZE {
            let limit = MAX_PROTOBUF_SIZE >> 20;
            return Err(Error::limit_exceeded(format!("entry {name:?} exceeds the limit of {limit} MiB")));
        }
        self.read(entry).map(Some)
    }
}
