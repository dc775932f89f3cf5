//! The syntax of the patch language: smali with a few more directives. The parser produces plain data;
//! applying it to an app is the caller's responsibility.
//!
//! ```
//! use dexsmith_smali::Source;
//! use dexsmith_smali::patch::{Block, parse};
//!
//! let patch = parse(&Source::new("fix.smali", ".remove class Lcom/example/ads/*;")).into_result().unwrap();
//! assert!(matches!(&patch.blocks[..], [Block::RemoveClass(name)] if name.value == "Lcom/example/ads/*;"));
//! ```

mod blocks;
mod clauses;
mod members;
mod resources;

use dexsmith_base::MemberRef;
use dexsmith_dex::{AccessFlags, Body, FragmentFile, Mutf8Buf, Value};

pub use crate::parse::Register;
use crate::{Assembly, Span};
pub use blocks::{parse, parse_with_resources};
pub use members::{assemble_field, assemble_method};
pub use resources::{ResourceIds, XmlBlock, XmlEdit};

/// A parsed patch.
#[derive(Debug, Clone)]
pub struct PatchFile {
    /// The blocks, in source order.
    pub blocks: Vec<Block>,
    /// The selectors of the `.extern` lines, which apply to the whole patch.
    pub externs: Vec<SelectorText>,
    /// The complete classes that the patch defines.
    pub assembly: Assembly,
    /// The `.patch xml` blocks, in source order.
    pub xml_blocks: Vec<XmlBlock>,
    /// The resource references in code. One that `resource_ids` lacks was assembled as a placeholder.
    pub resource_references: Vec<Spanned<String>>,
    /// The IDs that [`parse_with_resources`] received.
    pub resource_ids: ResourceIds,
}

/// A value with its source span.
#[derive(Debug, Clone, PartialEq)]
pub struct Spanned<T> {
    /// The parsed value.
    pub value: T,
    /// The source span.
    pub span: Span,
}

/// The unparsed text of a selector.
pub type SelectorText = Spanned<String>;

/// A top-level block of a patch.
#[derive(Debug, Clone)]
pub enum Block {
    /// A complete class, as its index in [`PatchFile::assembly`].
    Class(usize),
    /// `.remove class`
    RemoveClass(SelectorText),
    /// `.patch class`
    PatchClass(SelectorText, Vec<Spanned<ClassEdit>>),
    /// `.patch field`, which only changes flags.
    PatchField(SelectorText, Vec<Spanned<AccessEdit>>),
    /// `.patch method`
    PatchMethod(MethodBlock),
}

/// A statement of `.patch class`.
#[derive(Debug, Clone)]
pub enum ClassEdit {
    /// A field definition. [`assemble_field`] assembles it from the statement's span
    /// for each class.
    Field(MemberSignature),
    /// A method definition. [`assemble_method`] assembles it from the statement's
    /// span for each class.
    Method(MemberSignature),
    /// `.remove field`, with a selector that omits the class.
    RemoveField(SelectorText),
    /// `.remove method`, with a selector that omits the class.
    RemoveMethod(SelectorText),
    /// `.access`
    Access(AccessEdit),
    /// `.replace string`
    Replace(Replacement),
}

/// The name and type of a member that `.patch class` defines.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MemberSignature {
    /// The simple name, such as `run`.
    pub name: Mutf8Buf,
    /// The type descriptor of a field, or the prototype of a method.
    pub descriptor: Mutf8Buf,
}

/// A `.patch method` block.
#[derive(Debug, Clone)]
pub struct MethodBlock {
    /// The selector of the candidate methods.
    pub selector: SelectorText,
    /// The `.where` clauses.
    pub clauses: Vec<Spanned<Clause>>,
    /// The `.expect` clause, if there is one.
    pub expect: Option<Spanned<Expect>>,
    /// The actions to apply to each matching method, in source order.
    pub edits: Vec<Spanned<MethodEdit>>,
}

/// A `.where` condition. Each corresponds to the search filter of the same name.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs, reason = "the language's keywords")]
pub enum Clause {
    String(Mutf8Buf),
    Regex(String),
    /// The unparsed text of the number.
    Number(String),
    Calls(SelectorText),
    Reads(SelectorText),
    Writes(SelectorText),
    Uses(SelectorText),
    Extends(SelectorText),
}

/// The number of methods that must match.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expect {
    /// `.expect N`
    Exactly(usize),
    /// One or more.
    Many,
    /// Any number.
    Optional,
}

/// An action of `.patch method`.
#[derive(Debug, Clone)]
pub enum MethodEdit {
    /// `.return`
    Return(Returned),
    /// `.access`
    Access(AccessEdit),
    /// `.replace string`
    Replace(Replacement),
    /// `.redirect`, with the selector of the calls to redirect and their new target.
    Redirect(SelectorText, MemberRef),
    /// `.at`
    Insert(Point, Box<Snippet>),
}

/// The operand of `.return`.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs, reason = "the language's keywords")]
pub enum Returned {
    Void,
    Null,
    String(Mutf8Buf),
    /// A boolean, a character or a number. An integer without a suffix is a `long`.
    Primitive(Value),
}

/// Implements `From<$ty>` for [`Returned`].
macro_rules! impl_returned_from {
    ($($value:tt: $ty:ty => $returned:expr,)+) => {$(
        impl From<$ty> for Returned {
            fn from($value: $ty) -> Self {
                $returned
            }
        }
    )+};
}

impl_returned_from! {
    (): () => Self::Void,
    value: bool => Self::Primitive(Value::Boolean(value)),
    value: i64 => Self::Primitive(Value::Long(value)),
    value: f32 => Self::Primitive(Value::Float(value.to_bits())),
    value: f64 => Self::Primitive(Value::Double(value.to_bits())),
    text: &str => Self::String(text.into()),
}

/// The flags of `.access`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct AccessEdit {
    /// The flags to set.
    pub add: AccessFlags,
    /// The flags to clear.
    pub remove: AccessFlags,
}

impl AccessEdit {
    /// Returns `flags` with the edit applied. A new visibility replaces the old one.
    pub fn apply(self, flags: AccessFlags) -> AccessFlags {
        let replaced = if self.add.intersects(AccessFlags::VISIBILITY) {
            AccessFlags::VISIBILITY
        } else {
            AccessFlags::empty()
        };
        (flags - replaced - self.remove) | self.add
    }
}

/// The operands of `.replace string`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Replacement {
    /// The string constant to replace.
    pub old: Mutf8Buf,
    /// The replacement.
    pub new: Mutf8Buf,
}

/// The insertion point of an `.at` block.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs, reason = "the language's keywords")]
pub enum Point {
    Entry,
    Exit,
    Before(SelectorText),
    After(SelectorText),
}

/// The code of an `.at` block. The register fields of its instructions are placeholders; see `registers`.
#[derive(Debug, Clone)]
pub struct Snippet {
    /// The statements. The origin of each is its source offset.
    pub body: Body,
    /// The pools that the statements refer to.
    pub fragment: FragmentFile,
    /// Every register operand in source order, with the index of its statement. A list may have any length,
    /// and a range is expanded.
    pub registers: Vec<(usize, Register, Span)>,
    /// The indices of the statements whose string operand is `@method`.
    pub method_names: Vec<usize>,
}
