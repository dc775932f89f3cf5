//! Parses the statements of a method or an `.at` block into a [`Body`](dexsmith_dex::Body).

use dexsmith_dex::{Catch, DebugEvent, EncodeError, LowerErrorKind, MAX_STATEMENTS, Node, Opcode, Value};

use super::register::Frame;
use super::{Parser, TypeContext};
use crate::Span;
use crate::scan::{DefaultIntType, ParseResult, Scanner, to_register_bits};

#[rustfmt::skip]
const DIRECTIVES: [&str; 19] = [
    ".locals", ".registers", ".param", ".annotation", ".end method", ".catch", ".catchall", ".line", ".local",
    ".end local", ".restart local", ".prologue", ".epilogue", ".source", ".array-data", ".packed-switch",
    ".sparse-switch", ".raw", ".end at",
];

/// Directives that cannot occur in a method or an `.at` block, and therefore indicate a missing end
/// directive.
#[rustfmt::skip]
const OUTER_DIRECTIVES: [&str; 15] = [
    ".method", ".field", ".class", ".super", ".implements", ".patch", ".end patch", ".remove", ".at", ".where",
    ".expect", ".return", ".access", ".redirect", ".replace",
];

const CATCH_EXAMPLE: &str = ".catch Ljava/lang/Exception; {:start .. :end} :handler";

impl Parser<'_, '_> {
    pub fn start_code(&mut self) {
        self.frame = Frame::default();
        self.scratch.body.clear();
        self.scratch.labels.clear();
    }

    /// Parses statements up to and including `end`, which closes the block opened at `header`.
    pub fn parse_code(&mut self, header: Span, end: &str) {
        // Inserted code stays in scratch, so it counts against the declaration limit. A method's body is
        // dropped after lowering.
        let (is_inserted_code, mut statement_count) = (self.symbols.is_some(), 0);
        loop {
            if is_inserted_code {
                self.scanner.count_declaration();
            }
            statement_count += 1;
            if statement_count > MAX_STATEMENTS {
                self.scanner.abort_on_limit("a method", MAX_STATEMENTS, "statements");
            }
            let start = self.scanner.offset();
            let statement = match self.scanner.peek() {
                _ if self.scanner.at_end() => break self.scanner.report_unclosed_block(header, end),
                b'.' if self.scanner.eat_word(".line") => self.parse_line_number().map(Some),
                b'.' => match self.scanner.peek_directive() {
                    directive if directive == end => break self.scanner.advance(end.len()),
                    directive => match self.parse_code_directive(directive) {
                        Some(statement) => statement,
                        None => break self.scanner.report_unclosed_block(header, end),
                    },
                },
                b':' => self.parse_label_definition().map(Some),
                _ => self.parse_instruction().map(Some),
            };
            match statement {
                Ok(Some(node)) => self.scratch.body.push(node, start as u32),
                Ok(None) => {}
                Err(_) => self.scanner.recover_statement(start),
            }
        }
        self.report_missing_labels();
        // smali orders every `.catch` before any `.catchall`, regardless of source order.
        self.scratch.body.catches.sort_by_key(|catch| catch.ty.is_none());
    }

    /// Parses a directive in code, and returns its statement if it has one. Returns `None` if `directive`
    /// belongs to the enclosing block.
    #[inline]
    fn parse_code_directive(&mut self, directive: &str) -> Option<ParseResult<Option<Node>>> {
        let start = self.scanner.offset();
        let no_statement = |result: ParseResult<()>| Some(result.map(|()| None));
        match directive {
            ".locals" | ".registers" | ".param" | ".annotation" | ".raw" if self.symbols.is_some() => {
                let message = format_args!("`{directive}` is not allowed in inserted code");
                let help = "an `.at` block contains only instructions, and its register count is computed automatically";
                return no_statement(Err(self.scanner.report_error(
                    self.scanner.peek_span(directive.len()),
                    message,
                    help,
                )));
            }
            ".locals" | ".registers" => return no_statement(self.parse_register_count(directive)),
            ".annotation" => {
                self.parse_annotation();
                return no_statement(Ok(()));
            }
            _ => {}
        }
        let bookmark = self.scanner.create_checkpoint();
        self.scanner.advance(directive.len());
        let node = match directive {
            ".param" => return no_statement(self.parse_parameter()),
            ".catch" => return no_statement(self.parse_catch(start, true)),
            ".catchall" => return no_statement(self.parse_catch(start, false)),
            ".local" => self.parse_local().map(Node::Debug),
            ".end local" => {
                self.parse_debug_register().map(|register| Node::Debug(DebugEvent::EndLocal { register }))
            }
            ".restart local" => {
                self.parse_debug_register().map(|register| Node::Debug(DebugEvent::RestartLocal { register }))
            }
            ".prologue" => Ok(Node::Debug(DebugEvent::PrologueEnd)),
            ".epilogue" => Ok(Node::Debug(DebugEvent::EpilogueBegin)),
            ".source" => {
                let name = (self.scanner.peek() == b'"').then(|| self.parse_string()).transpose();
                name.map(|name| Node::Debug(DebugEvent::SetFile(name)))
            }
            ".array-data" => self.parse_payload(start, ".end array-data", Self::parse_array_data),
            ".packed-switch" => self.parse_payload(start, ".end packed-switch", Self::parse_packed_switch),
            ".sparse-switch" => self.parse_payload(start, ".end sparse-switch", Self::parse_sparse_switch),
            ".raw" => self.parse_raw_units(),
            _ => {
                self.scanner.rewind(bookmark);
                // In a method, `.return` is probably a typo for the instruction.
                if directive == ".return" && self.symbols.is_none() {
                    let help = "the instruction has no dot, as in `return v0`";
                    return no_statement(Err(self.scanner.report_unexpected("a statement", help)));
                }
                if OUTER_DIRECTIVES.contains(&directive) {
                    return None;
                }
                Err(self.scanner.report_unknown_statement("a statement", &DIRECTIVES, ""))
            }
        };
        Some(node.map(Some))
    }

    #[inline]
    fn parse_line_number(&mut self) -> ParseResult<Node> {
        let line = self.scanner.parse_integer("a line number", i32::MIN.into(), u32::MAX.into())?;
        Ok(Node::Debug(DebugEvent::Line(line as u32)))
    }

    fn parse_debug_register(&mut self) -> ParseResult<u32> {
        self.parse_register(Opcode::NOP, u16::MAX).map(u32::from)
    }

    fn parse_local(&mut self) -> ParseResult<DebugEvent> {
        if self.scanner.at_number() {
            return Err(self
                .scanner
                .report_expected("a register", "the number of registers is set by `.locals`"));
        }
        let register = self.parse_debug_register()?;
        let (mut name, mut ty, mut signature) = (None, None, None);
        if self.scanner.eat(",") {
            if !self.scanner.eat_word("null") {
                name = Some(self.parse_string()?);
            }
            self.scanner.expect(":", ".local v0, \"count\":I")?;
            if !self.scanner.eat_word("V") {
                ty = Some(self.parse_type(TypeContext::NonVoid)?);
            }
            if self.scanner.eat(",") {
                signature = Some(self.parse_string()?);
            }
        }
        Ok(DebugEvent::StartLocal { register, name, ty, signature })
    }

    fn parse_catch(&mut self, origin: usize, has_type: bool) -> ParseResult<()> {
        if has_type && self.scanner.peek() == b'{' {
            return Err(self
                .scanner
                .report_expected("the class to catch", "name it, or catch everything with `.catchall`"));
        }
        let ty = has_type.then(|| self.parse_type(TypeContext::NonVoid)).transpose()?;
        let example = if has_type { CATCH_EXAMPLE } else { ".catchall {:start .. :end} :handler" };
        self.scanner.expect("{", example)?;
        let start = self.parse_label()?;
        self.scanner.expect("..", example)?;
        let end = self.parse_label()?;
        self.scanner.expect("}", example)?;
        let handler = self.parse_label()?;
        self.scratch.body.catches.push(Catch { start, end, ty, handler, origin: origin as u32 });
        Ok(())
    }

    fn parse_payload(
        &mut self,
        start: usize,
        end: &str,
        parse_entries: fn(&mut Self) -> ParseResult<Node>,
    ) -> ParseResult<Node> {
        let node = parse_entries(self).inspect_err(|_| self.scanner.recover_block(start, end))?;
        if self.scanner.eat_word(end) {
            return Ok(node);
        }
        Err(self.scanner.report_missing_end(end))
    }

    /// Whether another payload entry follows. After a `.`, a digit distinguishes a number from a directive.
    fn is_at_payload_entry(&mut self) -> bool {
        self.scanner.count_element();
        match self.scanner.peek() {
            _ if self.scanner.at_end() => false,
            b'.' => self.scanner.peek_at(1).is_ascii_digit(),
            b'a'..=b'z' => !self.at_instruction(),
            _ => true,
        }
    }

    /// Parses a primitive literal that fits in `width` bytes, signed or unsigned.
    fn parse_sized_literal(&mut self, width: usize) -> ParseResult<i64> {
        let start = self.scanner.offset();
        let value = self.scanner.parse_primitive(DefaultIntType::Int)?;
        let bit_count = 8 * width;
        if bit_count < 64 && !(-1 << (bit_count - 1)..1 << bit_count).contains(&to_register_bits(value)) {
            let help = match value {
                Value::Double(_) => "a float ends in `f`, as in `1.5f`".to_owned(),
                _ => {
                    format!("the range is {} to {}", -1i64 << (bit_count - 1), (1i64 << (bit_count - 1)) - 1)
                }
            };
            return Err(self.scanner.report_error(
                self.scanner.span_from(start),
                format_args!("this does not fit {bit_count} bits"),
                help,
            ));
        }
        Ok(to_register_bits(value))
    }

    fn parse_array_data(&mut self) -> ParseResult<Node> {
        let start = self.scanner.offset();
        let width @ (1 | 2 | 4 | 8) = to_register_bits(self.scanner.parse_primitive(DefaultIntType::Int)?)
        else {
            let help = "the width comes first, as in `.array-data 4` for ints";
            return Err(self.scanner.report_error(
                self.scanner.span_from(start),
                "elements are 1, 2, 4 or 8 bytes wide",
                help,
            ));
        };
        let (width, mut data) = (width as usize, Vec::new());
        while self.is_at_payload_entry() {
            data.extend_from_slice(&self.parse_sized_literal(width)?.to_le_bytes()[..width]);
        }
        Ok(Node::ArrayData { width: width as u16, data })
    }

    fn parse_packed_switch(&mut self) -> ParseResult<Node> {
        let (first_key, mut targets) = (self.parse_sized_literal(4)? as i32, Vec::new());
        while self.is_at_payload_entry() {
            targets.push(self.parse_label()?);
        }
        Ok(Node::PackedSwitch { first_key, targets })
    }

    fn parse_sparse_switch(&mut self) -> ParseResult<Node> {
        let mut cases = Vec::new();
        while self.is_at_payload_entry() {
            let key = self.parse_sized_literal(4)? as i32;
            self.scanner.expect("->", "0x1 -> :label")?;
            cases.push((key, self.parse_label()?));
        }
        cases.sort_by_key(|&(key, _)| key);
        Ok(Node::SparseSwitch(cases))
    }

    fn parse_raw_units(&mut self) -> ParseResult<Node> {
        let mut units = Vec::new();
        while units.is_empty() || self.scanner.peek().is_ascii_digit() {
            units.push(self.scanner.parse_integer("a code unit", 0, u16::MAX.into())? as u16);
        }
        self.frame.has_raw_units = true;
        Ok(Node::Raw(units))
    }

    /// Lowers the parsed body. Returns false if the fragment is too full to encode its indices.
    pub fn lower_body(&mut self) -> ParseResult<bool> {
        match self.scratch.lowering.lower(&self.scratch.body) {
            Ok(()) => Ok(true),
            // The owner of the fragment detects that it is full, and retries with a new one or reports one
            // error.
            Err(error)
                if error.kind == LowerErrorKind::Encode(EncodeError::Index)
                    && !self.fragment.is_within_limits() =>
            {
                Ok(false)
            }
            Err(error) => {
                let help = match error.kind {
                    LowerErrorKind::InvertedTry => "name the earlier label first",
                    LowerErrorKind::NoPayload => {
                        "the label marks a `.packed-switch` or a `.sparse-switch`, not a case"
                    }
                    _ => "",
                };
                Err(self.scanner.report_error(self.find_statement_span(error.origin), error.kind, help))
            }
        }
    }

    /// Returns the span of the first line of the statement at source offset `origin`.
    pub fn find_statement_span(&self, origin: u32) -> Span {
        Scanner::for_span(self.scanner.source, Span { start: origin, end: u32::MAX }).line_span()
    }
}
