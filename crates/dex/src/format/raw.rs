//! The fixed-size on-disk records, with the specification's names.
#![allow(missing_docs, reason = "the names are the specification's")]

pub use zerocopy::little_endian::{I32, U16, U32};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// The stored form of an absent 32-bit index.
pub const NO_INDEX: u32 = u32::MAX;
pub const ENDIAN_TAG: u32 = 0x1234_5678;

macro_rules! records {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $ty:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
        #[derive(FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
        #[repr(C)]
        pub struct $name { $(pub $field: $ty),* }
    )*};
}

records! {
    /// The item count and the offset of a table.
    Span { size: U32, offset: U32 }
    Header {
        magic: [u8; 8],
        checksum: U32,
        signature: [u8; 20],
        file_size: U32,
        header_size: U32,
        endian_tag: U32,
        link: Span,
        map_off: U32,
        string_ids: Span,
        type_ids: Span,
        proto_ids: Span,
        field_ids: Span,
        method_ids: Span,
        class_defs: Span,
        data: Span,
    }
    /// Follows the header from version 041 on.
    ContainerHeader { container_size: U32, header_offset: U32 }
    /// Follows the header in ART's compact DEX.
    CompactHeader {
        feature_flags: U32,
        debug_info_offsets_pos: U32,
        debug_info_offsets_table_offset: U32,
        debug_info_base: U32,
        owned_data_begin: U32,
        owned_data_end: U32,
    }
    MapItem { kind: U16, unused: U16, size: U32, offset: U32 }
    ProtoId { shorty_idx: U32, return_type_idx: U32, parameters_off: U32 }
    FieldId { class_idx: U16, type_idx: U16, name_idx: U32 }
    MethodId { class_idx: U16, proto_idx: U16, name_idx: U32 }
    ClassDef {
        class_idx: U32,
        access_flags: U32,
        superclass_idx: U32,
        interfaces_off: U32,
        source_file_idx: U32,
        annotations_off: U32,
        class_data_off: U32,
        static_values_off: U32,
    }
    MethodHandle { kind: U16, unused: U16, member_idx: U16, unused_2: U16 }
    /// The start of a code item; the instructions follow.
    CodeHeader {
        registers_size: U16,
        ins_size: U16,
        outs_size: U16,
        tries_size: U16,
        debug_info_off: U32,
        insns_size: U32,
    }
    TryItem { start_addr: U32, insn_count: U16, handler_off: U16 }
    /// The start of an annotations directory; three lists of [`MemberAnnotations`] follow.
    AnnotationsDirectory {
        class_annotations_off: U32,
        fields_size: U32,
        methods_size: U32,
        parameters_size: U32,
    }
    MemberAnnotations { member_idx: U32, annotations_off: U32 }
}

macro_rules! sections {
    ($($variant:ident = $code:literal, $name:literal, $alignment:literal;)*) => {
        /// A kind of item, and so a section of the map.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u16)]
        pub enum Section { $($variant = $code),* }

        impl Section {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The specification's name for its items.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            /// The alignment of each item, in bytes.
            #[inline]
            pub const fn alignment(self) -> usize {
                match self { $(Self::$variant => $alignment),* }
            }
        }
    };
}

sections! {
    Header = 0x0000, "header_item", 4;
    StringIds = 0x0001, "string_id_item", 4;
    TypeIds = 0x0002, "type_id_item", 4;
    ProtoIds = 0x0003, "proto_id_item", 4;
    FieldIds = 0x0004, "field_id_item", 4;
    MethodIds = 0x0005, "method_id_item", 4;
    ClassDefs = 0x0006, "class_def_item", 4;
    CallSiteIds = 0x0007, "call_site_id_item", 4;
    MethodHandles = 0x0008, "method_handle_item", 4;
    Map = 0x1000, "map_list", 4;
    TypeLists = 0x1001, "type_list", 4;
    ParameterSets = 0x1002, "annotation_set_ref_list", 4;
    AnnotationSets = 0x1003, "annotation_set_item", 4;
    ClassData = 0x2000, "class_data_item", 1;
    Code = 0x2001, "code_item", 4;
    StringData = 0x2002, "string_data_item", 1;
    DebugInfo = 0x2003, "debug_info_item", 1;
    Annotations = 0x2004, "annotation_item", 1;
    EncodedArrays = 0x2005, "encoded_array_item", 1;
    AnnotationDirectories = 0x2006, "annotations_directory_item", 4;
    HiddenApi = 0xf000, "hiddenapi_class_data_item", 4;
}

impl Section {
    /// Returns the section for the type `code` of a map entry.
    pub fn from_code(code: u16) -> Option<Self> {
        Self::ALL.iter().copied().find(|&section| section as u16 == code)
    }
}

impl MapItem {
    pub fn new(section: Section, Span { size, offset }: Span) -> Self {
        Self { kind: (section as u16).into(), unused: 0.into(), size, offset }
    }
}

/// The opcodes of debug info's state machine.
pub mod debug {
    pub const END_SEQUENCE: u8 = 0;
    pub const ADVANCE_PC: u8 = 1;
    pub const ADVANCE_LINE: u8 = 2;
    pub const START_LOCAL: u8 = 3;
    pub const START_LOCAL_EXTENDED: u8 = 4;
    pub const END_LOCAL: u8 = 5;
    pub const RESTART_LOCAL: u8 = 6;
    pub const SET_PROLOGUE_END: u8 = 7;
    pub const SET_EPILOGUE_BEGIN: u8 = 8;
    pub const SET_FILE: u8 = 9;
    /// The first special opcode. Each advances both the line and the address, and emits a position entry.
    pub const FIRST_SPECIAL: u8 = 10;
    pub const LINE_BASE: i32 = -4;
    pub const LINE_RANGE: u8 = 15;
}
