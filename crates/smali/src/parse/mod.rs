//! The smali parser. It translates text to a [`Fragment`] in one pass, without a syntax tree.

mod cache;
mod class;
mod code;
mod duplicates;
mod flags;
mod instruction;
mod labels;
mod member;
mod reference;
mod register;
mod types;
mod value;

use dexsmith_dex::{Body, CallSiteIdx, Fragment, Lowering, Mutf8, Mutf8Buf, StringIdx, TypeIdx, names};
use foldhash::HashMap;

use crate::Span;
use crate::scan::{Escapes, ParseResult, Scanner};

pub use class::AssembledClass;
pub use member::MethodOrigin;
pub use register::Register;
pub(crate) use register::SymbolicOperands;
pub(crate) use types::TypeContext;

/// Parses tokens from a scanner into a fragment.
pub(crate) struct Parser<'p, 'a> {
    pub scanner: &'p mut Scanner<'a>,
    pub fragment: &'p mut Fragment,
    pub scratch: &'p mut ParserScratch,
    /// The class of a member reference that omits its class.
    pub class: Option<TypeIdx>,
    /// The symbolic operands, while the code of an `.at` block is parsed.
    pub symbols: Option<SymbolicOperands>,
    /// Whether a member may have several different definitions, of which the first is used.
    pub allows_conflicting_members: bool,
    pub ignored_duplicates: Vec<duplicates::IgnoredDuplicate>,
    frame: register::Frame,
    /// The call sites of the current class, keyed by name and encoded values.
    call_sites: HashMap<(&'a str, Vec<u8>), CallSiteIdx>,
}

/// State that is reused between classes: the reference caches of one fragment, and scratch buffers.
#[derive(Debug, Default)]
pub(crate) struct ParserScratch {
    caches: cache::ReferenceCaches,
    string_buffer: Mutf8Buf,
    parameter_types: Vec<TypeIdx>,
    /// Encoded values that are not yet in the fragment.
    values: Vec<u8>,
    /// The element names of the annotations that are being parsed, innermost last.
    elements: Vec<(StringIdx, Span)>,
    /// The annotations that are not yet in a set. Those of the innermost declaration are last.
    pub annotations: Vec<value::PendingAnnotation>,
    parameters: member::Parameters,
    labels: labels::Labels,
    pub body: Body,
    pub lowering: Lowering,
}

impl<'p, 'a> Parser<'p, 'a> {
    /// Creates a parser. `scratch` must not have been used with another fragment.
    pub fn new(
        scanner: &'p mut Scanner<'a>,
        fragment: &'p mut Fragment,
        scratch: &'p mut ParserScratch,
    ) -> Self {
        scratch.annotations.clear();
        Self {
            scanner,
            fragment,
            scratch,
            class: None,
            symbols: None,
            allows_conflicting_members: false,
            ignored_duplicates: Vec::new(),
            frame: register::Frame::default(),
            call_sites: HashMap::default(),
        }
    }

    /// Parses a string literal and interns it.
    #[inline]
    fn parse_string(&mut self) -> ParseResult<StringIdx> {
        Ok(self
            .fragment
            .intern_string(self.scanner.parse_string(Escapes::Smali, &mut self.scratch.string_buffer)?))
    }

    /// Interns `name`, as [`Scanner::peek_name`] returns it, in the string pool.
    #[inline]
    fn intern_name(&mut self, name: &str) -> StringIdx {
        let name = &*names::unescape(name);
        if name.is_ascii() {
            return self.fragment.intern_string(Mutf8::new(name.as_bytes()));
        }
        self.fragment.intern_string(Mutf8Buf::from(name).as_mutf8())
    }
}

/// Sorts `items` by `key`, and reports each item whose key equals that of an earlier one.
fn report_duplicates<T, K: Ord>(
    scanner: &mut Scanner<'_>,
    items: &mut [T],
    key: impl Fn(&T) -> (K, Span),
    item_kind: &str,
) {
    items.sort_unstable_by_key(&key);
    for group in items.chunk_by(|left, right| key(left).0 == key(right).0) {
        for duplicate in &group[1..] {
            let message = format_args!("this {item_kind} is defined twice");
            scanner.report_duplicate(key(&group[0]).1, key(duplicate).1, message, "remove one of the two");
        }
    }
}
