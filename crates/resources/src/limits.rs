//! Limits on input, all far above the values of real apps. Each is checked before the memory is allocated or
//! the work is done.

/// Maximum size of the text decoded from a binary XML file, in bytes.
pub const MAX_XML_TEXT: usize = 128 << 20;

/// Maximum number of namespaces declared in decoded XML. Names in further namespaces have no prefix.
pub const MAX_XML_NAMESPACES: usize = 256;

/// Maximum nesting depth of the style spans in a printed string. A deeper span starts after the one around it.
pub const MAX_SPAN_DEPTH: usize = 64;

/// Maximum size of the name of a resource type, in bytes. A longer name is read as empty.
pub const MAX_TYPE_NAME_BYTES: usize = 128;

/// Maximum size of a resource's name in source text, in bytes, so that it fits in a file name.
pub const MAX_SOURCE_NAME_BYTES: usize = 200;

/// Maximum size of a configuration, in bytes. Android 16 reads 64. Further bytes are ignored, but preserved.
pub const MAX_CONFIG_SIZE: usize = 96;

/// Maximum number of 32 KiB blocks in a UTF-8 string whose length aapt has truncated.
pub const MAX_TRUNCATED_LENGTH_STEPS: usize = 64;

/// Maximum size of a package, class, permission or file name in binary XML or a resource table, in bytes.
pub const MAX_NAME_BYTES: usize = 4096;

/// Maximum number of configurations, such as locales, of one resource type.
pub const MAX_CONFIGURATIONS: usize = 4096;

/// Maximum size of a table that is merged from splits: a base size in bytes, plus a multiple of their tables' size.
pub const MAX_MERGED_SIZE: (usize, usize) = (64 << 20, 8);

/// Maximum nesting depth of the elements in XML source text.
pub const MAX_SOURCE_DEPTH: usize = 256;

/// Maximum number of nodes in one file of XML source text.
pub const MAX_SOURCE_NODES: u32 = 1 << 22;

/// Maximum number of attributes of one element in XML source text.
pub const MAX_SOURCE_ATTRIBUTES: u32 = 1024;

/// Maximum size that the entities of one file of XML source text may expand to, in bytes.
pub const MAX_ENTITY_EXPANSION: usize = 64 << 20;

/// Maximum number of pixels of a 9-patch that is converted. A larger one is copied when it is decoded.
pub const MAX_IMAGE_PIXELS: usize = 1 << 24;

/// Maximum number of namespaces in scope at an element of XML source text.
pub const MAX_SOURCE_NAMESPACES: usize = 64;

/// Maximum number of flag names in one value. A value has 32 bits.
pub const MAX_FLAG_NAMES: usize = 64;
