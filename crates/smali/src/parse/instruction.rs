//! Instructions. The opcode table determines their operands.

use dexsmith_base::Quoted;
use dexsmith_base::suggest::did_you_mean;
use dexsmith_dex::{EncodeError, Format, Instruction, Node, Opcode, OpcodeKind, Pool, Value};

use super::Parser;
use crate::Span;
use crate::scan::{DefaultIntType, ErrorReported, ParseResult, to_register_bits};

impl Parser<'_, '_> {
    #[inline]
    pub(super) fn parse_instruction(&mut self) -> ParseResult<Node> {
        let opcode = self.parse_opcode()?;
        let format = opcode.format();
        let mut instruction = Instruction { opcode, ..Instruction::default() };
        if format.is_list() {
            self.parse_register_list(&mut instruction)?;
        } else if format.is_range() {
            self.parse_register_range(&mut instruction)?;
        } else {
            for (operand_index, &max) in format.register_limits().iter().enumerate() {
                if operand_index > 0 {
                    self.expect_comma(opcode)?;
                }
                instruction.registers[operand_index] = self.parse_register(opcode, max)?;
            }
            instruction.count = format.register_limits().len() as u8;
        }

        if let Some(pool) = opcode.pool() {
            self.expect_comma(opcode)?;
            instruction.index = if self.eat_method_name(pool) { 0 } else { self.parse_reference(pool)? };
            if format.has_proto() {
                self.expect_comma(opcode)?;
                instruction.proto = self.parse_proto()?;
            }
        } else if format.has_literal() {
            self.expect_comma(opcode)?;
            self.parse_literal_operand(&mut instruction)?;
        } else if format.has_target() {
            if instruction.count > 0 {
                self.expect_comma(opcode)?;
            }
            if self.scanner.peek() != b':' {
                return Err(self.scanner.report_expected("a label", format_usage(opcode)));
            }
            return Ok(Node::Branch(instruction, self.parse_label()?));
        }
        Ok(Node::Instruction(instruction))
    }

    #[inline(always)]
    fn parse_opcode(&mut self) -> ParseResult<Opcode> {
        let length = self.scanner.find_whitespace();
        let Some(opcode) = Opcode::from_mnemonic(&self.scanner.rest()[..length]) else {
            return self.parse_opcode_slow();
        };
        self.scanner.advance(length);
        Ok(opcode)
    }

    /// Whether an instruction is next, which indicates that an annotation or a payload lacks its end
    /// directive.
    pub(super) fn at_instruction(&self) -> bool {
        let length = self.scanner.token_length();
        self.scanner.peek_after(length) != b'='
            && Opcode::from_mnemonic(&self.scanner.rest()[..length]).is_some()
    }

    /// The slow path, for a mnemonic that is invalid or is not followed by whitespace. Names cannot contain a
    /// slash, so smali accepts even `const/4v0`.
    #[cold]
    fn parse_opcode_slow(&mut self) -> ParseResult<Opcode> {
        let word = if self.scanner.peek_word().is_empty() {
            ""
        } else {
            self.scanner.peek_text(self.scanner.token_length())
        };
        let without_register = word.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix(['v', 'p']);
        let mnemonic = without_register.filter(|mnemonic| mnemonic.contains('/')).unwrap_or(word);
        if let Some(opcode) = Opcode::from_mnemonic(mnemonic.as_bytes()) {
            self.scanner.advance(mnemonic.len());
            return Ok(opcode);
        }
        let suggestion = did_you_mean(word, Opcode::all().map(Opcode::mnemonic));
        if suggestion.is_none() && !self.scanner.at_new_line() {
            return Err(self.report_trailing_text());
        }
        if word.is_empty() || self.scanner.describe_invalid_char().is_some() {
            return Err(self.scanner.report_unexpected("an instruction", ""));
        }
        // Typographic dashes are valid in a name, and look like the ASCII hyphen.
        if let Some(char_offset) = word.find(|c: char| !c.is_ascii()) {
            self.scanner.advance(char_offset);
            return Err(self
                .scanner
                .report_unexpected("the rest of an instruction", "mnemonics are plain ASCII"));
        }
        let odex_markers =
            ["-quick", "-volatile", "-barrier", "execute-inline", "-verification-", "-init/", "-empty"];
        let help = if odex_markers.iter().any(|part| word.contains(part)) {
            Some(
                "it exists only in odex and oat files, which are not supported; deodex the code first"
                    .to_owned(),
            )
        } else if self.scanner.peek_at(word.len()) == b':' {
            Some(format!("a label's colon comes first: {}", Quoted(&format!(":{word}"))))
        } else {
            suggestion
        };
        let message = format_args!("{} is not an instruction", Quoted(word));
        Err(self.scanner.report_error(self.scanner.peek_span(word.len()), message, help.unwrap_or_default()))
    }

    /// Reports unexpected text after a complete statement.
    #[cold]
    fn report_trailing_text(&mut self) -> ErrorReported {
        let help = match (self.scanner.peek(), self.scratch.body.statements.last().map(|last| &last.node)) {
            (b';', _) => "statements don't end in `;`, and comments start with `#`".to_owned(),
            (b'[', _) => "an array's bracket comes first, as in `[I`".to_owned(),
            _ if self.scanner.previous_ends_with(b'"') => {
                r#"a quote inside a string is written `\"`"#.to_owned()
            }
            (_, Some(Node::Instruction(last) | Node::Branch(last, _))) => format_usage(last.opcode),
            _ => "comments start with `#`".to_owned(),
        };
        self.scanner.report_unexpected("the end of the line", help)
    }

    #[inline(always)]
    fn expect_comma(&mut self, opcode: Opcode) -> ParseResult<()> {
        if self.scanner.eat(",") { Ok(()) } else { Err(self.report_missing_operand(opcode)) }
    }

    #[cold]
    fn report_missing_operand(&mut self, opcode: Opcode) -> ErrorReported {
        self.scanner.report_expected("`,` and another operand", format_usage(opcode))
    }

    /// Consumes `@method`, which an `.at` block accepts as a string operand.
    #[inline]
    fn eat_method_name(&mut self, pool: Pool) -> bool {
        let Some(symbols) = &mut self.symbols else { return false };
        let is_next = pool == Pool::String && self.scanner.eat_word("@method");
        if is_next {
            symbols.method_names.push(self.scratch.body.statements.len());
        }
        is_next
    }

    fn parse_literal_operand(&mut self, instruction: &mut Instruction) -> ParseResult<()> {
        let (start, opcode) = (self.scanner.offset(), instruction.opcode);
        let value = self.scanner.parse_primitive(DefaultIntType::Int)?;
        let is_wide = opcode.operands()[0].kind.is_wide();
        // As in smali, a literal may use the sign bit of a 16-bit or 32-bit operand: `const/16 v0, 0xffff` is
        // -1.
        instruction.literal = match (opcode.format(), to_register_bits(value)) {
            (Format::F11n | Format::F21s | Format::F22b | Format::F22s, short @ 0..=0xffff) => {
                (short as i16).into()
            }
            (_, word @ 0..=0xffff_ffff) if !is_wide => (word as i32).into(),
            (_, literal) => literal,
        };
        if matches!(value, Value::Double(_)) && !is_wide {
            let help = "a float ends in `f`, as in `1.5f`; a double needs `const-wide`";
            return Err(self.scanner.report_error(
                self.scanner.span_from(start),
                "a double takes two registers",
                help,
            ));
        }
        instruction.check().map_err(|error| {
            self.report_literal_out_of_range(self.scanner.span_from(start), instruction, error)
        })
    }

    #[cold]
    fn report_literal_out_of_range(
        &mut self,
        span: Span,
        instruction: &Instruction,
        error: EncodeError,
    ) -> ErrorReported {
        let opcode = instruction.opcode;
        let fits = |&opcode: &Opcode| Instruction { opcode, ..*instruction }.check().is_ok();
        let help = match opcode.variants().find(fits) {
            Some(wider) => format!("use `{wider}`"),
            None if opcode.kind() == OpcodeKind::Const => {
                "use `const-wide`, which fills two registers".to_owned()
            }
            None => {
                "load the number with `const`, and use the instruction that takes two registers".to_owned()
            }
        };
        let literal = Quoted(self.scanner.slice(span));
        self.scanner.report_error(span, format_args!("{literal} does not fit `{opcode}`: {error}"), help)
    }
}

/// Returns a help line with an example of the syntax of `opcode`.
pub(super) fn format_usage(opcode: Opcode) -> String {
    let format = opcode.format();
    let mut operands = match format {
        _ if format.is_list() => vec!["{v0, v1}"],
        _ if format.is_range() => vec!["{v0 .. v1}"],
        _ => ["v0", "v1", "v2"][..format.register_limits().len()].to_vec(),
    };
    operands.extend(opcode.pool().map(|pool| match pool {
        Pool::String => "\"text\"",
        Pool::Type if matches!(opcode.kind(), OpcodeKind::NewArray | OpcodeKind::FilledNewArray) => "[I",
        Pool::Type => "Lapp/Main;",
        Pool::Proto => "(I)V",
        Pool::Field => "Lapp/Main;->name:TYPE",
        Pool::Method => "Lapp/Main;->name(I)V",
        Pool::MethodHandle => "invoke-static@Lapp/Main;->name(I)V",
        Pool::CallSite => "site(\"name\", (II)V)@BOOTSTRAP",
    }));
    operands.extend(format.has_proto().then_some("(I)V"));
    operands.extend(format.has_literal().then_some("0x0"));
    operands.extend(format.has_target().then_some(":label"));
    match &operands[..] {
        [] => format!("`{opcode}` has no operands"),
        _ => format!("write it as in `{opcode} {}`", operands.join(", ")),
    }
}
