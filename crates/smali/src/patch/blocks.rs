//! The top-level blocks of a patch.

use dexsmith_dex::{Declaration, Fragment, ItemRef, MemberRef, Reference};

use super::{
    Block, ClassEdit, Expect, MemberSignature, MethodBlock, MethodEdit, PatchFile, Point, ResourceIds,
    Snippet, Spanned,
};
use crate::parse::{Parser, ParserScratch, SymbolicOperands};
use crate::scan::{ParseResult, Scanner};
use crate::{Assembler, Parse, Source, Span};

const TOP_LEVEL: [&str; 4] = [".class", ".patch", ".remove", ".extern"];
const IN_CLASS: [&str; 6] = [".field", ".method", ".remove", ".access", ".replace", ".end patch"];
const IN_METHOD: [&str; 8] =
    [".where", ".expect", ".return", ".access", ".replace", ".redirect", ".at", ".end patch"];

/// Parses a patch. The result contains every block and statement that parsed, together with the errors.
pub fn parse(source: &Source<'_>) -> Parse<PatchFile> {
    parse_with_resources(source, &ResourceIds::new())
}

/// Like [`parse`], with the IDs of the patch's [resource references](PatchFile::resource_references).
pub fn parse_with_resources(source: &Source<'_>, resource_ids: &ResourceIds) -> Parse<PatchFile> {
    let (mut scanner, mut assembler, mut blocks) = (Scanner::new(source), Assembler::default(), Vec::new());
    let (mut externs, mut xml_blocks) = (Vec::new(), Vec::new());
    scanner.resource_ids = Some(resource_ids);
    while !scanner.at_end() {
        scanner.count_declaration();
        let start = scanner.offset();
        let block = match scanner.peek_directive() {
            ".extern" => {
                scanner.advance(".extern".len());
                externs.extend(scanner.parse_selector().inspect_err(|_| scanner.recover_statement(start)));
                continue;
            }
            ".patch" => {
                scanner.advance(".patch".len());
                if scanner.eat_word("xml") {
                    xml_blocks.extend(scanner.parse_xml_block(start));
                    continue;
                }
                parse_patch_block(&mut scanner, start)
            }
            ".remove" => parse_remove_class(&mut scanner).inspect_err(|_| scanner.recover_statement(start)),
            ".class" | ".super" | ".source" | ".implements" => {
                assembler.assemble_class(&mut scanner, 0).map(Block::Class)
            }
            _ => {
                let help =
                    "members go inside `.class`, or inside `.patch class` to change a class that is there";
                let reported = scanner.report_unknown_statement(
                    "`.class`, `.patch`, `.remove` or `.extern`",
                    &TOP_LEVEL,
                    help,
                );
                scanner.recover_statement(start);
                scanner.skip_to(&TOP_LEVEL);
                Err(reported)
            }
        };
        blocks.extend(block);
    }
    let (resource_references, resource_ids) =
        (std::mem::take(&mut scanner.resource_references), resource_ids.clone());
    scanner.finish(PatchFile {
        blocks,
        externs,
        assembly: assembler.finish(),
        xml_blocks,
        resource_references,
        resource_ids,
    })
}

fn parse_remove_class(scanner: &mut Scanner<'_>) -> ParseResult<Block> {
    scanner.advance(".remove".len());
    if !scanner.eat_word("class") {
        return Err(scanner.report_expected("`class`", "to remove a member, put this inside `.patch class`"));
    }
    scanner.parse_selector().map(Block::RemoveClass)
}

/// Parses the rest of a block whose `.patch` is at offset `start`.
fn parse_patch_block(scanner: &mut Scanner<'_>, start: usize) -> ParseResult<Block> {
    let kinds =
        [(Declaration::Class, "class"), (Declaration::Method, "method"), (Declaration::Field, "field")];
    let header =
        scanner.parse_choice(&kinds, "what to patch").and_then(|kind| Ok((kind, scanner.parse_selector()?)));
    let (kind, selector) = header.inspect_err(|_| {
        scanner.recover_statement(start);
        scanner.skip_to(&[".end patch", ".patch", ".class"]);
        scanner.eat_word(".end patch");
    })?;
    let (header, error_count) = (scanner.span_from(start), scanner.error_count());
    let (is_empty, block) = match kind {
        Declaration::Class => {
            let edits = parse_statements(scanner, header, parse_class_edit);
            (edits.is_empty(), Block::PatchClass(selector, edits))
        }
        Declaration::Field => {
            let edits = parse_statements(scanner, header, |scanner| match scanner.peek_directive() {
                ".access" => scanner.parse_access_edit(Declaration::Field).map(Some),
                _ => Err(scanner
                    .report_unexpected("`.access`", "to replace a field, write it inside `.patch class`")),
            });
            (edits.is_empty(), Block::PatchField(selector, edits))
        }
        Declaration::Method => {
            let mut block = MethodBlock { selector, clauses: Vec::new(), expect: None, edits: Vec::new() };
            block.edits = parse_statements(scanner, header, |scanner| parse_method_edit(scanner, &mut block));
            let is_empty = block.edits.is_empty() && block.expect.is_none() && block.clauses.is_empty();
            (is_empty, Block::PatchMethod(block))
        }
    };
    if is_empty && scanner.error_count() == error_count {
        scanner.report_error(header, "the block is empty", "say what to change before `.end patch`");
    }
    Ok(block)
}

/// Parses statements up to and including `.end patch`.
pub(super) fn parse_statements<'a, T>(
    scanner: &mut Scanner<'a>,
    header: Span,
    mut parse_statement: impl FnMut(&mut Scanner<'a>) -> ParseResult<Option<T>>,
) -> Vec<Spanned<T>> {
    let mut statements = Vec::new();
    while !scanner.eat_word(".end patch") {
        let is_outer = matches!(scanner.peek_directive(), ".patch" | ".class" | ".extern")
            || scanner.rest().starts_with(b".remove class");
        if scanner.at_end() || is_outer {
            scanner.report_unclosed_block(header, ".end patch");
            break;
        }
        scanner.count_declaration();
        let start = scanner.offset();
        match parse_statement(scanner) {
            Ok(value) => {
                statements.extend(value.map(|value| Spanned { value, span: scanner.span_from(start) }))
            }
            Err(_) => scanner.recover_statement(start),
        }
    }
    statements
}

fn parse_class_edit(scanner: &mut Scanner<'_>) -> ParseResult<Option<ClassEdit>> {
    Ok(Some(match scanner.peek_directive() {
        ".access" => ClassEdit::Access(scanner.parse_access_edit(Declaration::Class)?),
        ".replace" => ClassEdit::Replace(scanner.parse_replacement()?),
        ".remove" => {
            scanner.advance(".remove".len());
            let is_method = scanner.parse_choice(&[(true, "method"), (false, "field")], "what to remove")?;
            if is_method {
                ClassEdit::RemoveMethod(scanner.parse_selector()?)
            } else {
                ClassEdit::RemoveField(scanner.parse_selector()?)
            }
        }
        directive @ (".field" | ".method") => parse_member(scanner, directive)?,
        directive if IN_METHOD.contains(&directive) => {
            let reported = scanner.report_unexpected("a member", "this belongs in `.patch method`");
            if directive == ".at" {
                scanner.skip_to(&[".end at", ".end patch"]);
                scanner.eat_word(".end at");
            }
            return Err(reported);
        }
        _ => {
            return Err(Parser::new(scanner, &mut Fragment::default(), &mut ParserScratch::default())
                .report_unexpected_in_class(&IN_CLASS));
        }
    }))
}

/// Validates a member and returns its signature. It is assembled again for each class that it is added to.
fn parse_member(scanner: &mut Scanner<'_>, directive: &str) -> ParseResult<ClassEdit> {
    let (start, mut fragment, mut scratch) =
        (scanner.offset(), Fragment::default(), ParserScratch::default());
    let mut parser = Parser::new(scanner, &mut fragment, &mut scratch);
    let class = parser.intern_placeholder_class();
    parser.class = Some(class);
    let id: Reference = match directive {
        ".method" => parser.parse_method(class)?.0.id.into(),
        _ => parser.parse_standalone_field(class)?.id.into(),
    };
    let item = fragment.finish().and_then(|file| file.dex().item_ref(id));
    Ok(match item.map_err(|error| scanner.report_error(scanner.span_from(start), error, ""))? {
        ItemRef::Field(MemberRef { name, descriptor, .. }) => {
            ClassEdit::Field(MemberSignature { name, descriptor })
        }
        ItemRef::Method(MemberRef { name, descriptor, .. }) => {
            ClassEdit::Method(MemberSignature { name, descriptor })
        }
        ItemRef::Class(_) => unreachable!("`id` is a field or method index"),
    })
}

fn parse_method_edit(scanner: &mut Scanner<'_>, block: &mut MethodBlock) -> ParseResult<Option<MethodEdit>> {
    let start = scanner.offset();
    Ok(Some(match scanner.peek_directive() {
        ".where" => {
            block
                .clauses
                .push(Spanned { value: scanner.parse_where_clause()?, span: scanner.span_from(start) });
            return Ok(None);
        }
        ".expect" => {
            let expect: Spanned<Expect> =
                Spanned { value: scanner.parse_expect()?, span: scanner.span_from(start) };
            let duplicate = expect.span;
            return match block.expect.replace(expect) {
                Some(first) => Err(scanner.report_duplicate(
                    first.span,
                    duplicate,
                    "a block has one `.expect`",
                    "remove one of the two",
                )),
                None => Ok(None),
            };
        }
        ".return" => MethodEdit::Return(scanner.parse_return()?),
        ".access" => MethodEdit::Access(scanner.parse_access_edit(Declaration::Method)?),
        ".replace" => MethodEdit::Replace(scanner.parse_replacement()?),
        ".redirect" => {
            scanner.advance(".redirect".len());
            let calls = scanner.parse_selector()?;
            if !scanner.eat_word("to") {
                return Err(scanner.report_expected(
                    "`to`",
                    "write it as in `.redirect Ljava/lang/System;->exit(I)V to Lmod/Hooks;->exit(I)V`",
                ));
            }
            MethodEdit::Redirect(calls, parse_redirect_target(scanner)?)
        }
        ".at" => parse_insertion(scanner)?,
        _ => {
            let help = "code goes inside `.at`; to replace the whole method, write it inside `.patch class`";
            let reported = scanner.report_unknown_statement("a clause or an action", &IN_METHOD, help);
            scanner.recover_statement(start);
            scanner.skip_to(&[&IN_METHOD[..], &[".patch", ".class"]].concat());
            return Err(reported);
        }
    }))
}

fn parse_redirect_target(scanner: &mut Scanner<'_>) -> ParseResult<MemberRef> {
    if scanner.at_new_line() {
        return Err(scanner.report_expected("a method", "write it as in `Lmod/Hooks;->exit(I)V`"));
    }
    let (start, mut fragment, mut scratch) =
        (scanner.offset(), Fragment::default(), ParserScratch::default());
    let id = Parser::new(scanner, &mut fragment, &mut scratch).parse_method_reference()?;
    let item = fragment.finish().and_then(|file| file.dex().item_ref(id));
    match item.map_err(|error| scanner.report_error(scanner.span_from(start), error, ""))? {
        ItemRef::Method(method) if !method.name.as_mutf8().as_bytes().starts_with(b"<") => Ok(method),
        _ => Err(scanner.report_error(
            scanner.span_from(start),
            "this is not a static method",
            "name a method of a class",
        )),
    }
}

fn parse_insertion(scanner: &mut Scanner<'_>) -> ParseResult<MethodEdit> {
    let (start, error_count) = (scanner.offset(), scanner.error_count());
    scanner.advance(".at".len());
    let keywords = ["entry", "exit", "before", "after"].map(|name| (name, name));
    let point = scanner.parse_choice(&keywords, "where to insert").and_then(|keyword| match keyword {
        "entry" => Ok(Point::Entry),
        "exit" => Ok(Point::Exit),
        "before" => scanner.parse_selector().map(Point::Before),
        _ => scanner.parse_selector().map(Point::After),
    });
    let point = point.inspect_err(|_| scanner.recover_statement(start));

    let (header, mut fragment, mut scratch) =
        (scanner.span_from(start), Fragment::default(), ParserScratch::default());
    let mut parser = Parser::new(scanner, &mut fragment, &mut scratch);
    parser.symbols = Some(SymbolicOperands::default());
    parser.start_code();
    parser.parse_code(header, ".end at");
    if parser.scanner.error_count() == error_count {
        // Lowering here reports errors in switches and try ranges once, rather than for every target method.
        parser.lower_body()?;
    }
    let SymbolicOperands { registers, method_names } = parser.symbols.take().unwrap_or_default();
    let fragment = fragment.finish().map_err(|error| scanner.report_error(header, error, ""))?;
    Ok(MethodEdit::Insert(
        point?,
        Box::new(Snippet { body: scratch.body, fragment, registers, method_names }),
    ))
}
