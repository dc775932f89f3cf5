//! Register operands: numbered in a method, symbolic in a patch's `.at` block.

use std::fmt;

use dexsmith_base::Quoted;
use dexsmith_dex::{Format, Instruction, Opcode, OpcodeKind};

use super::Parser;
use super::instruction::format_usage;
use crate::Span;
use crate::scan::{ErrorReported, ParseResult, is_name_byte};

const LIST_EXAMPLE: &str = "{v0, v1}";
const RANGE_EXAMPLE: &str = "{v0 .. v3}";

/// A symbolic register in the code of an `.at` block.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Register {
    /// `tN`, a fresh temporary.
    Temporary(u16),
    /// `pN`, the value of the method's parameter on entry.
    Parameter(u16),
    /// `aN`, an argument of the call.
    Argument(u16),
    /// `result`, the value that is returned or the call's result.
    Result,
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Temporary(number) => write!(f, "t{number}"),
            Self::Parameter(number) => write!(f, "p{number}"),
            Self::Argument(number) => write!(f, "a{number}"),
            Self::Result => f.write_str("result"),
        }
    }
}

/// The operands that a `Body` cannot represent, each with the index of its statement.
#[derive(Default)]
pub(crate) struct SymbolicOperands {
    pub registers: Vec<(usize, Register, Span)>,
    pub method_names: Vec<usize>,
}

/// The register layout of the current method.
#[derive(Default)]
pub(super) struct Frame {
    /// The number of parameter registers; `None` if the method header is invalid.
    pub ins: Option<u32>,
    /// The register number of `p0`, once a directive has been parsed or searched for.
    locals: Option<u32>,
    /// The span of the `.locals` or `.registers` directive, once it has been parsed.
    pub directive: Option<Span>,
    pub has_raw_units: bool,
}

impl Parser<'_, '_> {
    /// Parses `.locals N` or `.registers N`.
    pub(super) fn parse_register_count(&mut self, directive: &str) -> ParseResult<()> {
        let (start, ins) = (self.scanner.offset(), self.frame.ins.unwrap_or(0));
        self.scanner.advance(directive.len());
        // smali uses the low 16 bits of a negative count.
        let count = self.scanner.parse_integer("the number of registers", i16::MIN.into(), u16::MAX.into());
        let span = self.scanner.span_from(start);
        if let Some(first) = self.frame.directive.replace(span) {
            let message = "a method has one `.locals` or `.registers`";
            return Err(self.scanner.report_duplicate(first, span, message, "remove one of the two"));
        }
        let registers = u32::from(count? as u16) + if directive == ".locals" { ins } else { 0 };
        let Some(locals) = registers.checked_sub(ins) else {
            let help = "`.registers` counts the parameters and `this` too; `.locals` does not";
            return Err(self.scanner.report_error(
                span,
                format_args!("the parameters alone take {ins} registers"),
                help,
            ));
        };
        let Ok(registers) = u16::try_from(registers) else {
            return Err(self.scanner.report_error(
                span,
                "with the parameters, that is more than 65,535 registers",
                "",
            ));
        };
        self.frame.locals = Some(locals);
        (self.scratch.body.registers, self.scratch.body.ins) = (registers, ins as u16);
        Ok(())
    }

    #[inline]
    fn get_local_count(&mut self) -> u32 {
        self.frame.locals.unwrap_or_else(|| self.peek_local_count())
    }

    /// Looks ahead for the register count. smali allows the directive after the code that depends on it.
    #[cold]
    fn peek_local_count(&mut self) -> u32 {
        let (bookmark, parsed_directive) = (self.scanner.create_checkpoint(), self.frame.directive);
        self.scanner.skip_to(&[".locals", ".registers", ".end method", ".method"]);
        if let directive @ (".locals" | ".registers") = self.scanner.peek_directive() {
            // Its errors are reported when the parser reaches it.
            self.parse_register_count(directive).ok();
        }
        self.scanner.rewind(bookmark);
        self.frame.directive = parsed_directive;
        *self.frame.locals.get_or_insert(0)
    }

    /// Returns the prefix letter, number and token length of the next register, such as `v12`, if there is
    /// one.
    #[inline(always)]
    fn peek_register(&self) -> Option<(u8, u32, usize)> {
        let (mut number, mut length) = (0u32, 1);
        while let digit @ b'0'..=b'9' = self.scanner.peek_at(length) {
            (number, length) = ((number * 10 + u32::from(digit - b'0')).min(1 << 24), length + 1);
        }
        (length > 1 && !is_name_byte(self.scanner.peek_at(length)))
            .then(|| (self.scanner.peek(), number, length))
    }

    /// Parses a register operand of `opcode`, whose number must not exceed `max`.
    #[inline(always)]
    pub(super) fn parse_register(&mut self, opcode: Opcode, max: u16) -> ParseResult<u16> {
        if self.symbols.is_some() {
            return self.parse_symbolic_operand().map(|()| 0);
        }
        let (register, length) = match self.peek_register() {
            Some((b'v', number, length)) => (number, length),
            Some((b'p', number, length)) => (self.get_local_count() + number, length),
            _ => return Err(self.report_expected_register(opcode)),
        };
        if register > max.into() {
            return Err(self.report_register_out_of_range(length, register, opcode, max));
        }
        self.scanner.advance(length);
        Ok(register as u16)
    }

    /// Parses a register, and returns its `p` number; `None` if it is not a parameter register.
    pub(super) fn parse_parameter_register(&mut self) -> ParseResult<Option<u32>> {
        let (number, length) = match self.peek_register() {
            Some((b'p', number, length)) => (Some(number), length),
            Some((b'v', number, length)) => (number.checked_sub(self.get_local_count()), length),
            _ => return Err(self.report_expected_register(Opcode::NOP)),
        };
        self.scanner.advance(length);
        Ok(number)
    }

    /// Parses `{v0, v1}`.
    #[inline]
    pub(super) fn parse_register_list(&mut self, instruction: &mut Instruction) -> ParseResult<()> {
        let start = self.scanner.offset();
        self.scanner.expect("{", LIST_EXAMPLE)?;
        let mut count = 0;
        while !self.scanner.eat("}") {
            if count > 0 && !self.scanner.eat(",") {
                return Err(self.report_invalid_list_separator(instruction.opcode));
            }
            instruction.registers[count.min(4)] = self.parse_register(instruction.opcode, 15)?;
            count += 1;
        }
        match count {
            _ if self.symbols.is_some() => self.check_count(start, count).map(drop),
            ..=5 => {
                instruction.count = count as u8;
                Ok(())
            }
            _ => {
                let help = format_args!(
                    "use `{}/range`, with the values in consecutive registers",
                    instruction.opcode
                );
                Err(self.scanner.report_error(
                    self.scanner.span_from(start),
                    "a list contains at most five registers",
                    help,
                ))
            }
        }
    }

    /// Parses `{v0 .. v3}`, `{v0}` or `{}`.
    pub(super) fn parse_register_range(&mut self, instruction: &mut Instruction) -> ParseResult<()> {
        let start = self.scanner.offset();
        self.scanner.expect("{", RANGE_EXAMPLE)?;
        if self.scanner.eat("}") {
            return Ok(());
        }
        if self.symbols.is_some() {
            return self.parse_symbolic_range(start);
        }
        let first = self.parse_register(instruction.opcode, u16::MAX)?;
        let last =
            if self.scanner.eat("..") { self.parse_register(instruction.opcode, u16::MAX)? } else { first };
        instruction.registers[0] = first;
        instruction.count = self.finish_range(start, first, last)?;
        Ok(())
    }

    fn finish_range(&mut self, start: usize, first: u16, last: u16) -> ParseResult<u8> {
        self.scanner.expect("}", RANGE_EXAMPLE)?;
        match last.checked_sub(first) {
            Some(distance) => self.check_count(start, usize::from(distance) + 1),
            None => Err(self.scanner.report_error(
                self.scanner.span_from(start),
                "the range runs backwards",
                "name the lower register first",
            )),
        }
    }

    fn check_count(&mut self, start: usize, count: usize) -> ParseResult<u8> {
        u8::try_from(count).map_err(|_| {
            let message = format_args!("an instruction takes at most 255 registers, not {count}");
            self.scanner.report_error(self.scanner.span_from(start), message, "")
        })
    }

    fn parse_symbolic_register(&mut self) -> ParseResult<Register> {
        if self.scanner.eat_word("result") {
            return Ok(Register::Result);
        }
        let (register, length) = match self.peek_register() {
            Some((b't', number @ ..0xffff, length)) => (Register::Temporary(number as u16), length),
            Some((b'p', number @ ..0xffff, length)) => (Register::Parameter(number as u16), length),
            Some((b'a', number @ ..0xffff, length)) => (Register::Argument(number as u16), length),
            Some((b'v', number, length)) => {
                let message = "inserted code can't name the method's own `v` registers";
                let help = format_args!("write `t{number}` for a fresh temporary");
                return Err(self.scanner.report_error(self.scanner.peek_span(length), message, help));
            }
            _ => {
                return Err(self.scanner.report_expected(
                    "a register",
                    "here they are `t0`, `p0`, `a0` and so on, and `result`",
                ));
            }
        };
        self.scanner.advance(length);
        Ok(register)
    }

    fn record_symbolic_register(&mut self, register: Register, span: Span) {
        if let Some(symbols) = &mut self.symbols {
            self.scanner.count_declaration();
            symbols.registers.push((self.scratch.body.statements.len(), register, span));
        }
    }

    #[cold]
    fn parse_symbolic_operand(&mut self) -> ParseResult<()> {
        let start = self.scanner.offset();
        let register = self.parse_symbolic_register()?;
        self.record_symbolic_register(register, self.scanner.span_from(start));
        Ok(())
    }

    fn parse_symbolic_range(&mut self, start: usize) -> ParseResult<()> {
        let first = self.parse_symbolic_register()?;
        let last = if self.scanner.eat("..") { self.parse_symbolic_register()? } else { first };
        let (kind, first, last): (fn(u16) -> Register, _, _) = match (first, last) {
            (Register::Temporary(first), Register::Temporary(last)) => (Register::Temporary, first, last),
            (Register::Parameter(first), Register::Parameter(last)) => (Register::Parameter, first, last),
            (Register::Argument(first), Register::Argument(last)) => (Register::Argument, first, last),
            (Register::Result, Register::Result) => (|_| Register::Result, 0, 0),
            _ => {
                let help =
                    "write a list without `/range`, such as `{t0, p0, p1}`; here it may have any length";
                return Err(self.scanner.report_error(
                    self.scanner.span_from(start),
                    "a range must contain one kind of register",
                    help,
                ));
            }
        };
        self.finish_range(start, first, last)?;
        (first..=last)
            .for_each(|number| self.record_symbolic_register(kind(number), self.scanner.span_from(start)));
        Ok(())
    }

    #[cold]
    fn report_expected_register(&mut self, opcode: Opcode) -> ErrorReported {
        let naming_help = "locals are `v0`, `v1` and so on, and parameters `p0`, `p1` and so on";
        let help = match (self.peek_register(), self.scanner.peek()) {
            _ if opcode == Opcode::NOP => naming_help,
            (_, b'{') => "only calls and `filled-new-array` take braces",
            (_, b'"') => "load the string into a register with `const-string` first",
            _ if self.scanner.at_number() => "load the number into a register with `const` first",
            (Some((b't' | b'a', ..)), _) => {
                "`t` and `a` registers exist only in a patch's `.at` block; use `v` here"
            }
            (Some(_), _) => naming_help,
            _ if self.scanner.peek_word() == "this" => "`this` is `p0`",
            _ => &format_usage(opcode),
        };
        self.scanner.report_expected("a register", help)
    }

    #[cold]
    fn report_invalid_list_separator(&mut self, opcode: Opcode) -> ErrorReported {
        let help = match self.scanner.peek() {
            b'.' => format!("a range needs `{opcode}/range`"),
            _ => format!("write it as in `{LIST_EXAMPLE}`"),
        };
        self.scanner.report_expected("`,` or `}`", help)
    }

    #[cold]
    fn report_register_out_of_range(
        &mut self,
        length: usize,
        register: u32,
        opcode: Opcode,
        max: u16,
    ) -> ErrorReported {
        let (name, locals) = (Quoted(self.scanner.peek_text(length)), self.get_local_count());
        let subject = if opcode == Opcode::NOP { "a directive".to_owned() } else { format!("`{opcode}`") };
        let message = match self.scanner.peek() {
            b'p' => format!(
                "{name} is v{register} because `.locals` is {locals}, and {subject} can address only up to v{max} here"
            ),
            _ => format!("{name} is too high: {subject} can address only up to v{max} here"),
        };
        let wider = |format| opcode.with_format(format).map(|wider| format!("use `{wider}`"));
        let help = match opcode.kind() {
            _ if max == u16::MAX => Some(String::new()),
            _ if opcode.format().is_list() => {
                Some(format!("use `{opcode}/range`, with the values in consecutive registers"))
            }
            OpcodeKind::Move if register <= 255 => wider(Format::F22x),
            OpcodeKind::Move => wider(Format::F32x),
            OpcodeKind::Const if max == 15 && register <= 255 => Some("use `const/16`".to_owned()),
            _ => None,
        };
        let copy_help = "use a low register, and copy with `move/16`, `move-wide/16` or `move-object/16`";
        self.scanner.report_error(
            self.scanner.peek_span(length),
            message,
            help.as_deref().unwrap_or(copy_help),
        )
    }
}
