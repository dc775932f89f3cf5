//! Assembles the members of a `.patch class` block, once their class is known.

use dexsmith_dex::{Field, Fragment, Method, Mutf8, TypeIdx};

use super::ResourceIds;
use crate::parse::{Parser, ParserScratch};
use crate::scan::{ParseResult, Scanner};
use crate::{Diagnostic, MethodOrigin, Parse, Source, Span};

/// Assembles the field at `span` into `fragment`, as a member of `class`.
pub fn assemble_field(
    source: &Source<'_>,
    span: Span,
    resource_ids: &ResourceIds,
    class: Mutf8<'_>,
    fragment: &mut Fragment,
) -> Result<Field, Vec<Diagnostic>> {
    assemble_member(source, span, resource_ids, class, fragment, |parser, class| {
        parser.parse_standalone_field(class)
    })
}

/// Assembles the method at `span` into `fragment`, as a member of `class`.
pub fn assemble_method(
    source: &Source<'_>,
    span: Span,
    resource_ids: &ResourceIds,
    class: Mutf8<'_>,
    fragment: &mut Fragment,
) -> Result<(Method, MethodOrigin), Vec<Diagnostic>> {
    assemble_member(source, span, resource_ids, class, fragment, |parser, class| parser.parse_method(class))
}

fn assemble_member<T>(
    source: &Source<'_>,
    span: Span,
    resource_ids: &ResourceIds,
    class: Mutf8<'_>,
    fragment: &mut Fragment,
    parse: impl FnOnce(&mut Parser<'_, '_>, TypeIdx) -> ParseResult<T>,
) -> Result<T, Vec<Diagnostic>> {
    let (mut scanner, mut scratch, class) =
        (Scanner::for_span(source, span), ParserScratch::default(), fragment.intern_type(class));
    scanner.resource_ids = Some(resource_ids);
    let mut parser = Parser::new(&mut scanner, fragment, &mut scratch);
    parser.class = Some(class);
    let member = parse(&mut parser, class);
    let Parse { value, errors } = scanner.finish(member);
    value.ok().filter(|_| errors.is_empty()).ok_or(errors)
}

impl Parser<'_, '_> {
    /// Parses a field outside a class, where no trailing annotation can be left pending.
    pub(super) fn parse_standalone_field(&mut self, class: TypeIdx) -> ParseResult<Field> {
        let (field, span) = self.parse_field(class)?;
        if self.scratch.annotations.is_empty() {
            return Ok(field);
        }
        Err(self.scanner.report_error(
            span,
            "this has no `.end field`",
            "add `.end field` after its annotations",
        ))
    }
}
