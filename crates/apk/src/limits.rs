//! Limits on input, all far above the values of real apps. Each is checked before the memory is allocated or
//! the work is done.

pub use dexsmith_resources::limits::MAX_NAME_BYTES;

/// Maximum number of entries in an input archive.
pub const MAX_ENTRIES: u64 = 1 << 20;

/// Maximum inflated size of one entry, in bytes. Stored entries are borrowed, and have no limit.
pub const MAX_INFLATED_ENTRY: u64 = 1 << 30;

/// Maximum total size that one operation inflates, in bytes. v1 signing, for example, inflates every entry.
pub const MAX_INFLATED_TOTAL: u64 = 4 << 30;

/// Maximum size of a protocol buffer, such as a bundle's table of contents, in bytes.
pub const MAX_PROTOBUF_SIZE: u64 = 4 << 20;

/// Maximum number of variants in an `.apks`. There is one for each ABI and screen density, and a few more.
pub const MAX_VARIANTS: usize = 512;

/// Maximum size of a binary XML file, in bytes.
pub const MAX_XML_SIZE: u64 = 32 << 20;

/// Maximum number of permissions read from a manifest. Android defines about 1,000.
pub const MAX_PERMISSIONS: usize = 10_000;

/// Maximum number of components that are checked in one manifest.
pub const MAX_COMPONENTS: usize = 1 << 15;

/// Maximum total size of the XML and service files that are searched for class names, in bytes: a constant, and a
/// multiple of the archive's size.
pub const MAX_SEARCHED_SIZE: (u64, u64) = (64 << 20, 16);

/// Maximum total size of the class names in one file, in bytes: a constant, and a multiple of the file's size.
/// Strings may overlap, and a relative name repeats the package.
pub const MAX_REFERENCED_NAMES_SIZE: (usize, usize) = (64 << 10, 4);

/// Maximum length of a chain of isolated splits, each of which depends on the next.
pub const MAX_SPLIT_DEPTH: usize = 32;

/// Maximum number of findings in one manifest, and about the entries of one APK.
pub const MAX_INSTALL_FINDINGS: usize = 100;

/// Maximum number of `domain-config` and `trust-anchors` elements in an edited network security config.
pub const MAX_NETWORK_RULES: usize = 1000;

/// Maximum total size of all variants of an edited network security config, in bytes.
pub const MAX_NETWORK_CONFIG_SIZE: usize = 1 << 20;

/// Maximum number of signatures read from an APK. Android accepts ten signers in each of four schemes.
pub const MAX_SIGNATURES: usize = 64;

/// Maximum size of a v1 signature block file, in bytes.
pub const MAX_SIGNATURE_FILE_SIZE: u64 = 1 << 20;

/// Maximum size of a `MANIFEST.MF` or `.SF` file that is verified, in bytes.
pub const MAX_JAR_MANIFEST_SIZE: u64 = 64 << 20;

/// Maximum size of an RSA modulus, in bits. Java has the same limit.
pub const MAX_RSA_BITS: usize = 16_384;

/// Maximum size of a DSA modulus, in bits. OpenSSL has the same limit.
pub const MAX_DSA_BITS: usize = 10_000;

/// Maximum nesting depth of a BER value that is converted to DER or to a string.
pub const MAX_BER_DEPTH: usize = 16;

/// Maximum number of key derivation iterations for loading one key. keytool uses 30,000.
pub const MAX_KDF_COST: u64 = 10_000_000;

/// Maximum memory that scrypt may use to derive a key, in bytes.
pub const MAX_SCRYPT_MEMORY: u64 = 1 << 30;

/// Exclusive upper bound on the size of a key, certificate or password file, in bytes.
pub const MAX_KEY_FILE_SIZE: u64 = 16 << 20;
