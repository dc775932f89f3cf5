//! Classes: header directives and members, in any order.

use dexsmith_dex::{Class, TypeIdx};

use super::{MethodOrigin, Parser, TypeContext};
use crate::Span;
use crate::scan::{ErrorReported, ParseResult};

const CLASS_DIRECTIVES: [&str; 7] =
    [".class", ".super", ".implements", ".source", ".field", ".method", ".annotation"];

/// A class in a fragment, with the source spans of its parts.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct AssembledClass {
    /// The class, ready for the linker. Its source is the index of its fragment in the
    /// [`Assembly`](crate::Assembly).
    pub class: Class,
    /// The file index that the caller passed to [`Assembler::add`](crate::Assembler::add).
    pub file: usize,
    /// The span of the `.class` directive.
    pub span: Span,
    /// The span of each field, parallel to `class.fields`.
    pub fields: Vec<Span>,
    /// The origin of each method, parallel to `class.methods`.
    pub methods: Vec<MethodOrigin>,
}

#[derive(Default)]
struct ClassBuilder {
    assembled: AssembledClass,
    is_declared: bool,
    /// Whether an unknown statement occurred. It may be a misspelling of a missing directive, which is then
    /// not reported.
    has_unknown_statement: bool,
    superclass_span: Option<Span>,
    source_file: Option<Span>,
    interfaces: Vec<TypeIdx>,
}

impl Parser<'_, '_> {
    /// Parses a class, up to the end of the text, a second `.class` directive or a patch block.
    pub fn parse_class(&mut self) -> AssembledClass {
        // A placeholder type allows the members to be checked if the class name is missing or invalid.
        let ty = self.peek_class_type().unwrap_or_else(|| self.intern_placeholder_class());
        self.class = Some(ty);
        let (start, mut builder) = (self.scanner.offset(), ClassBuilder::default());
        while !self.scanner.at_end() {
            let (start, directive) = (self.scanner.offset(), self.scanner.peek_directive());
            if matches!(directive, ".patch" | ".remove" | ".extern")
                || (directive == ".class" && builder.is_declared)
            {
                break;
            }
            self.scanner.count_declaration();
            if self.parse_class_statement(directive, ty, &mut builder).is_err() {
                self.scanner.recover_statement(start);
            }
        }
        if !builder.is_declared {
            let help = "start it with a line such as `.class public Lapp/Main;`";
            self.scanner.report_error((start..start).into(), "the class has no `.class` directive", help);
        }
        let is_root = self.fragment.descriptor(ty) == "Ljava/lang/Object;";
        if builder.superclass_span.is_none()
            && !is_root
            && builder.assembled.span != Span::default()
            && !builder.has_unknown_statement
        {
            self.scanner.report_error(
                builder.assembled.span,
                "the class has no `.super`",
                "add `.super Ljava/lang/Object;`",
            );
        }
        self.finish_class(ty, builder)
    }

    /// Looks ahead for the class's type. Members need it, but smali allows `.class` anywhere in the class.
    fn peek_class_type(&mut self) -> Option<TypeIdx> {
        let bookmark = self.scanner.create_checkpoint();
        let has_directive =
            self.scanner.skip_to(&[".class", ".patch", ".remove"]) && self.scanner.eat(".class");
        let ty = has_directive
            .then(|| self.parse_class_flags().and_then(|_| self.parse_type(TypeContext::Class)).ok());
        self.scanner.rewind(bookmark);
        ty?
    }

    pub fn intern_placeholder_class(&mut self) -> TypeIdx {
        self.fragment.intern_type(dexsmith_dex::Mutf8::new(b"L-;"))
    }

    fn parse_class_statement(
        &mut self,
        directive: &str,
        ty: TypeIdx,
        builder: &mut ClassBuilder,
    ) -> ParseResult<()> {
        let (start, assembled) = (self.scanner.offset(), &mut builder.assembled);
        match directive {
            ".method" => {
                let (method, origin) = self.parse_method(ty)?;
                assembled.class.methods.push(method);
                assembled.methods.push(origin);
            }
            ".field" => {
                let (field, span) = self.parse_field(ty)?;
                assembled.class.fields.push(field);
                assembled.fields.push(span);
            }
            ".annotation" => self.parse_annotation(),
            ".class" => {
                builder.is_declared = true;
                self.scanner.advance(directive.len());
                assembled.class.access = self.parse_class_flags()?;
                self.parse_type(TypeContext::Class)?;
                assembled.span = self.scanner.span_from(start);
            }
            ".super" => {
                self.eat_unique_directive(directive, &mut builder.superclass_span)?;
                assembled.class.superclass = Some(self.parse_type(TypeContext::Class)?);
            }
            ".source" => {
                self.eat_unique_directive(directive, &mut builder.source_file)?;
                assembled.class.source_file = Some(self.parse_string()?);
            }
            ".implements" => {
                self.scanner.advance(directive.len());
                builder.interfaces.push(self.parse_type(TypeContext::Class)?);
            }
            _ => {
                builder.has_unknown_statement = true;
                return Err(self.report_unexpected_in_class(&CLASS_DIRECTIVES));
            }
        }
        Ok(())
    }

    /// Consumes `directive`, and reports an error if `previous` contains the span of an earlier occurrence.
    fn eat_unique_directive(&mut self, directive: &str, previous: &mut Option<Span>) -> ParseResult<()> {
        let span = self.scanner.peek_span(directive.len());
        self.scanner.advance(directive.len());
        let Some(first) = previous.replace(span) else { return Ok(()) };
        Err(self.scanner.report_duplicate(
            first,
            span,
            format_args!("a class has one `{directive}`"),
            "remove one of the two",
        ))
    }

    /// Reports an unexpected token between members. Code without its `.method` line is skipped, and causes
    /// only one error.
    #[cold]
    pub fn report_unexpected_in_class(&mut self, valid_directives: &[&str]) -> ErrorReported {
        let start = self.scanner.offset();
        let help = "code belongs between `.method` and `.end method`";
        let reported = self.scanner.report_unknown_statement(
            "a member or a directive of the class",
            valid_directives,
            help,
        );
        self.scanner.recover_statement(start);
        let end_directives = [".end method", ".class", ".patch", ".end patch", ".remove"];
        let member_directives = valid_directives
            .iter()
            .filter(|&&directive| directive != ".annotation" && directive != ".source");
        self.scanner.skip_to(&Vec::from_iter(member_directives.chain(&end_directives).copied()));
        self.scanner.eat(".end method");
        reported
    }

    fn finish_class(&mut self, ty: TypeIdx, builder: ClassBuilder) -> AssembledClass {
        let ClassBuilder { mut assembled, mut interfaces, .. } = builder;
        let class = &mut assembled.class;
        // Like smali, ignore a repeated interface.
        let mut seen = foldhash::HashSet::default();
        interfaces.retain(|&interface| seen.insert(interface));
        class.ty = ty;
        class.interfaces = self.fragment.add_type_list(&interfaces);
        class.annotations = self.finish_annotation_set(0);
        self.remove_duplicate_members(&mut assembled);
        assembled
    }
}
