//! The smali printer. Its default output is byte-identical to baksmali's.
//!
//! Where baksmali loses information, this printer preserves it: a NaN's payload is written as
//! `NaN(0x7fc01234)f`, and undecodable code units as `.raw 0x003e`.

mod accessors;
mod body;
mod class;
mod debug;
mod decimal;
mod hooks;
mod instruction;
mod layout;
mod literal_comments;
mod method;
mod options;
mod payload;
mod references;
mod resources;
mod text;
mod text_cache;
mod values;

use dexsmith_base::{Diagnostic, DiagnosticCode, Item};
use dexsmith_dex::{
    Class, Cursor, DexFile, EncodedValue, Error, Field, Instruction, Method, Reference, Result,
};

pub use hooks::{Annotator, Comments, Line, LineKind};
pub use instruction::RegisterNames;
pub use options::Options;
pub use resources::ResourceNames;
pub use text::write_string_literal;

pub use crate::limits::{MAX_CLASS_TEXT, MAX_CLASS_WARNINGS};
use text::TextBuffer;

/// Prints the classes, members and operands of one DEX file as smali. Each call appends UTF-8 to a buffer,
/// and leaves the buffer unchanged if it fails.
///
/// A printer caches the text of the pool entries that it has formatted, so reuse one per thread.
///
/// ```
/// use dexsmith_dex::{Class, Fragment, Mutf8};
/// use dexsmith_smali::print::{Options, Printer};
///
/// let mut fragment = Fragment::default();
/// let class = Class { ty: fragment.intern_type(Mutf8::new(b"Lcom/example/Gate;")), ..Class::default() };
/// let file = fragment.finish()?;
///
/// let mut text = Vec::new();
/// Printer::new(&file.dex(), &Options::default()).print_class(&class, &mut text)?;
/// assert_eq!(text, b".class Lcom/example/Gate;\n");
/// # Ok::<(), dexsmith_dex::Error>(())
/// ```
pub struct Printer<'a> {
    dex: DexFile<'a>,
    options: Options,
    text_cache: text_cache::ReferenceTextCache,
    accessors: accessors::Accessors,
    literal_comments: literal_comments::LiteralCommentCache,
    layout: layout::Layout,
    debug: debug::DebugState,
    scope: references::Scope,
    /// The start of each run of lines; recorded only during [`method_lines`](Self::method_lines).
    trace: Option<Vec<hooks::LineRun>>,
    /// The maximum length of the output buffer. Work that produces no text is charged by lowering it.
    limit: usize,
    cost: u64,
    warnings: Vec<Diagnostic>,
    /// The number of warnings that the current call may still add.
    remaining_warnings: usize,
}

impl<'a> Printer<'a> {
    /// Creates a printer for the items of `dex`.
    pub fn new(dex: &DexFile<'a>, options: &Options) -> Self {
        Self {
            dex: *dex,
            options: options.effective(),
            text_cache: text_cache::ReferenceTextCache::new(dex),
            accessors: accessors::Accessors::default(),
            literal_comments: literal_comments::LiteralCommentCache::default(),
            layout: layout::Layout::default(),
            debug: debug::DebugState::default(),
            scope: references::Scope::default(),
            trace: None,
            limit: 0,
            cost: 0,
            warnings: Vec::new(),
            remaining_warnings: 0,
        }
    }

    /// Prints a class. Fails only if the class header is unreadable or the text exceeds [`MAX_CLASS_TEXT`];
    /// other errors become [warnings](Self::take_warnings).
    pub fn print_class(&mut self, class: &Class, out: &mut Vec<u8>) -> Result<()> {
        self.print_annotated_class(class, None, out)
    }

    /// Prints a class, with the comments of `annotator` around each instruction.
    pub fn print_annotated_class(
        &mut self,
        class: &Class,
        annotator: Option<&mut dyn Annotator>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        self.print_with_limits(out, |printer, out| printer.write_class(class, annotator, out))
            .map_err(|error| error.in_item(self.dex.item(class.ty)))
    }

    /// Prints one field of `class`, as it appears in the text of the class.
    pub fn print_field(&mut self, class: &Class, field: &Field, out: &mut Vec<u8>) -> Result<()> {
        self.print_with_limits(out, |printer, out| {
            printer.enter_class(class.ty);
            let is_assigned = printer.find_initializer_writes(class).binary_search(&field.id).is_ok();
            printer.write_field(field, is_assigned, out)
        })
        .map_err(|error| error.in_item(self.dex.item(field.id)))
    }

    /// Prints one method, as it appears in the text of its class.
    pub fn print_method(&mut self, method: &Method, out: &mut Vec<u8>) -> Result<()> {
        self.print_annotated_method(method, None, out)
    }

    /// Prints one method, with the comments of `annotator` around each instruction.
    pub fn print_annotated_method(
        &mut self,
        method: &Method,
        annotator: Option<&mut dyn Annotator>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        self.print_with_limits(out, |printer, out| {
            printer.enter_class(printer.dex.method_id(method.id)?.class);
            printer.write_method(method, annotator, out)
        })
        .map_err(|error| error.in_item(self.dex.item(method.id)))
    }

    /// Returns the lines of a method's text, each with the code address that it belongs to.
    pub fn method_lines(&mut self, method: &Method) -> Result<Vec<Line>> {
        let mut text = Vec::new();
        self.trace = Some(Vec::new());
        let result = self.print_method(method, &mut text);
        let runs = self.trace.take().unwrap_or_default();
        result.map(|()| hooks::split_lines(&text, &runs))
    }

    /// Prints the instruction at `address`, without indentation, comment or line break. A branch label is
    /// named after its target address.
    pub fn print_instruction(
        &mut self,
        instruction: &Instruction,
        address: u32,
        registers: RegisterNames,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        self.print_with_limits(out, |printer, out| {
            let start = out.len();
            printer.write_operation(instruction.opcode, instruction, registers, out)?;
            out.drain(start..start + instruction::INDENT);
            if let Some(kind) = layout::LabelKind::for_branch(instruction.opcode) {
                kind.write(address.wrapping_add(instruction.literal as u32), out);
            }
            Ok(())
        })
    }

    /// Prints a pool entry in operand syntax, as `baksmali list` does: a string as a literal, a type as its
    /// descriptor, a member with its class.
    pub fn print_reference(&mut self, reference: impl Into<Reference>, out: &mut Vec<u8>) -> Result<()> {
        self.print_with_limits(out, |printer, out| printer.write_reference(reference.into(), out))
    }

    /// Prints the encoded value at the cursor `value`. An array or an annotation spans several lines.
    pub fn print_value(&mut self, value: Cursor<'_>, out: &mut Vec<u8>) -> Result<()> {
        self.print_with_limits(out, |printer, out| {
            printer.write_value(&mut EncodedValue::read(value)?, 0, out)
        })
    }

    /// Returns the errors that the printer has recovered from since the last call, each with its class or
    /// member.
    pub fn take_warnings(&mut self) -> Vec<Diagnostic> {
        std::mem::take(&mut self.warnings)
    }

    /// The total work in bytes: text written, plus bytes read or discarded. A real file costs about ten times
    /// its size. A file whose classes share huge items costs far more, so a caller that prints every class
    /// should charge this to a budget.
    pub fn cost(&self) -> u64 {
        self.cost
    }

    /// Runs `write` as one public call: resets the limits, and truncates `out` to its previous length on
    /// failure.
    fn print_with_limits(
        &mut self,
        out: &mut Vec<u8>,
        write: impl FnOnce(&mut Self, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let start = out.len();
        (self.limit, self.remaining_warnings) = (start + MAX_CLASS_TEXT, MAX_CLASS_WARNINGS);
        self.scope.clear();
        let result = write(self, out).and_then(|()| self.check_size(out));
        self.cost += (MAX_CLASS_TEXT + out.len() - self.limit) as u64;
        result.inspect_err(|_| out.truncate(start))
    }

    #[inline]
    fn check_size(&self, out: &[u8]) -> Result<()> {
        if out.len() < self.limit { Ok(()) } else { Err(create_text_limit_error()) }
    }

    /// Charges `bytes` of work that produced no text against the output limit, which bounds how often it can
    /// repeat.
    fn charge(&mut self, bytes: usize) {
        self.limit = self.limit.saturating_sub(bytes);
    }

    /// Discards the text from `start` on. Fails if the output limit has been exceeded.
    #[cold]
    fn discard_from(&mut self, start: usize, out: &mut Vec<u8>) -> Result<()> {
        self.charge(out.len() - start);
        out.truncate(start);
        self.check_size(out)
    }

    /// Runs `write` for a part of `owner` that consists of whole lines. If it fails, writes a comment with
    /// the error instead.
    #[inline]
    fn write_or_warn(
        &mut self,
        owner: impl Into<Reference>,
        part_name: &str,
        out: &mut Vec<u8>,
        write: impl FnOnce(&mut Self, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let start = out.len();
        let Err(error) = write(self, out) else { return self.check_size(out) };
        self.discard_from(start, out)?;
        let warning = self.warn(owner.into(), &format!("{part_name} can't be read"), &error);
        out.append_text("# ").append_text(warning).append_text("\n");
        Ok(())
    }

    /// Records a warning about `owner`, and returns its message.
    #[cold]
    fn warn(&mut self, owner: Reference, summary: &str, cause: &Error) -> String {
        let message = format!("{summary}: {}", cause.message());
        let mut warning = Diagnostic::warning(DiagnosticCode::MalformedInput, &message);
        warning.location.offset = cause.offset();
        self.record_warning(warning.in_item(self.dex.item(owner)));
        message
    }

    fn record_warning(&mut self, warning: Diagnostic) {
        self.charge(warning.location.item.as_ref().map_or(0, Item::byte_length) + warning.message().len());
        if let Some(remaining) = self.remaining_warnings.checked_sub(1) {
            self.remaining_warnings = remaining;
            self.warnings.push(warning);
        }
    }
}

#[cold]
fn create_text_limit_error() -> Error {
    Error::limit_exceeded(format_args!("its text would exceed the limit of {} MiB", MAX_CLASS_TEXT >> 20))
}

/// Converts printer output to a string. It is valid UTF-8 unless a name is malformed, so it is rarely copied.
pub fn into_string(printed: Vec<u8>) -> String {
    String::from_utf8(printed).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}
