//! The single-line statements of a patch. Each parser starts at the statement's directive.

use dexsmith_dex::{AccessFlags, Declaration, Mutf8Buf};

use super::{AccessEdit, Clause, Expect, Replacement, Returned, SelectorText, Spanned};
use crate::scan::{DefaultIntType, Escapes, ParseResult, Scanner};

impl Scanner<'_> {
    /// Parses a selector, which extends to the next whitespace outside backticks.
    pub(super) fn parse_selector(&mut self) -> ParseResult<SelectorText> {
        self.parse_unquoted_text(
            "a selector",
            "selectors look like `Lcom/example/Gate;->isOpen()Z`, and `*` matches anything",
        )
    }

    pub(super) fn parse_unquoted_text(
        &mut self,
        description: &str,
        help: &str,
    ) -> ParseResult<Spanned<String>> {
        let (rest, mut is_quoted) = (self.peek_text(self.rest().len()), false);
        let is_terminator = |c: char| {
            is_quoted ^= c == '`';
            matches!(c, '\n' | '\r') || !is_quoted && (c.is_whitespace() || c == '#')
        };
        let length = rest.find(is_terminator).unwrap_or(rest.len());
        if length == 0 || self.at_new_line() || self.describe_invalid_char().is_some() {
            return Err(self.report_expected(description, help));
        }
        let text = Spanned { value: rest[..length].to_owned(), span: self.peek_span(length) };
        self.advance(length);
        Ok(text)
    }

    pub(super) fn parse_owned_string(&mut self, escapes: Escapes) -> ParseResult<Mutf8Buf> {
        Ok(self.parse_string(escapes, &mut Mutf8Buf::default())?.to_buf())
    }

    pub(super) fn parse_where_clause(&mut self) -> ParseResult<Clause> {
        self.advance(".where".len());
        let kinds = ["string", "regex", "number", "calls", "reads", "writes", "uses", "extends"]
            .map(|name| (name, name));
        Ok(match self.parse_choice(&kinds, "a kind of clause")? {
            "string" => Clause::String(self.parse_owned_string(Escapes::Smali)?),
            "regex" => {
                Clause::Regex(self.parse_owned_string(Escapes::Regex)?.as_mutf8().to_str_lossy().into_owned())
            }
            "number" => Clause::Number(
                self.parse_unquoted_text("a number", "write it as in `42`, `0x7f0a0001` or `1.5`")?.value,
            ),
            "calls" => Clause::Calls(self.parse_selector()?),
            "reads" => Clause::Reads(self.parse_selector()?),
            "writes" => Clause::Writes(self.parse_selector()?),
            "uses" => Clause::Uses(self.parse_selector()?),
            _ => Clause::Extends(self.parse_selector()?),
        })
    }

    pub(super) fn parse_expect(&mut self) -> ParseResult<Expect> {
        self.advance(".expect".len());
        if self.at_number() {
            return Ok(Expect::Exactly(
                self.parse_integer("a number of methods", 0, i32::MAX.into())? as usize
            ));
        }
        self.parse_choice(
            &[(Expect::Many, "many"), (Expect::Optional, "optional")],
            "a number, `many` or `optional`",
        )
    }

    pub(super) fn parse_return(&mut self) -> ParseResult<Returned> {
        self.advance(".return".len());
        match self.peek_word() {
            _ if self.peek() == b'"' => self.parse_owned_string(Escapes::Smali).map(Returned::String),
            _ if self.eat_word("void") => Ok(Returned::Void),
            _ if self.eat_word("null") => Ok(Returned::Null),
            word if self.at_number() || matches!(word, "true" | "false") => {
                self.parse_primitive(DefaultIntType::Long).map(Returned::Primitive)
            }
            _ => Err(self
                .report_expected("a value", "write `void`, `null`, `true`, `false`, a number or a string")),
        }
    }

    pub(super) fn parse_replacement(&mut self) -> ParseResult<Replacement> {
        self.advance(".replace".len());
        if !self.eat_word("string") {
            return Err(self.report_expected("`string`", "write it as in `.replace string \"old\" \"new\"`"));
        }
        Ok(Replacement {
            old: self.parse_owned_string(Escapes::Smali)?,
            new: self.parse_owned_string(Escapes::Smali)?,
        })
    }

    pub(super) fn parse_access_edit(&mut self, declaration: Declaration) -> ParseResult<AccessEdit> {
        let start = self.offset();
        self.advance(".access".len());
        let keywords = AccessFlags::all()
            .keywords(declaration)
            .filter_map(|name| Some((AccessFlags::from_keyword(name.as_bytes())?, name)));
        let (keywords, mut edit): (Vec<_>, _) = (keywords.collect(), AccessEdit::default());
        while edit == AccessEdit::default() || !(self.at_new_line() || self.peek() == b'.') {
            let flags = if self.eat("-") { &mut edit.remove } else { &mut edit.add };
            *flags |= self.parse_choice(&keywords, "an access flag")?;
        }
        let error = match edit.add.has_several_visibilities() {
            true => ("this gives two visibilities", "keep one"),
            _ if edit.add.intersects(edit.remove) => ("this both sets and clears a flag", "keep one"),
            _ if declaration == Declaration::Class
                && edit
                    .add
                    .intersects(AccessFlags::PRIVATE | AccessFlags::PROTECTED | AccessFlags::STATIC) =>
            {
                (
                    "in a DEX, a class is never `private`, `protected` or `static`",
                    "`-public` limits it to its package",
                )
            }
            _ => return Ok(edit),
        };
        Err(self.report_error(self.span_from(start), error.0, error.1))
    }
}
