//! Assembles smali sources into fragments for the linker.

use dexsmith_base::DiagnosticCode;
use dexsmith_dex::{Checkpoint, Fragment, FragmentFile, Overflow, SourceId};

use crate::parse::{Parser, ParserScratch};
use crate::scan::{ParseResult, Scanner};
use crate::{AssembledClass, Diagnostic, MAX_ERRORS, Parse, Source, Span};

/// Assembles a sequence of sources on one thread.
///
/// Each class is contained in one fragment with 16-bit indices, so its code does not depend on the classes
/// assembled before it, and sources can be distributed over any number of assemblers.
///
/// ```
/// use dexsmith_smali::{Assembler, Source};
///
/// let mut assembler = Assembler::default();
/// let source = Source::new("Main.smali", ".class public Lapp/Main;\n.super Ljava/lang/Object;");
/// assembler.add(&source, 0).unwrap();
/// let assembly = assembler.finish();
/// let class = &assembly.classes[0].class;
/// assert_eq!(assembly.fragments[class.source.index()].dex().descriptor(class.ty).unwrap(), "Lapp/Main;");
/// ```
#[derive(Debug, Default)]
pub struct Assembler {
    assembly: Assembly,
    fragment: Fragment,
    scratch: ParserScratch,
    /// The size of `fragment` after its last complete class; `None` if it has no class yet.
    last_checkpoint: Option<Checkpoint>,
    allows_conflicting_members: bool,
}

/// The output of an [`Assembler`].
#[derive(Debug, Clone, Default)]
pub struct Assembly {
    /// The fragments, which are the linker's sources.
    pub fragments: Vec<FragmentFile>,
    /// The classes, in source order.
    pub classes: Vec<AssembledClass>,
    /// The first [`MAX_ERRORS`] warnings in source order, each with its [`file`](AssembledClass::file) index.
    pub warnings: Vec<(usize, Diagnostic)>,
}

impl Assembler {
    /// Sets whether a class may define a member several times in different ways. The first definition is then used,
    /// as in smali, with a warning. An identical repetition is always only a warning.
    pub fn with_conflicting_members(self, is_allowed: bool) -> Self {
        Self { allows_conflicting_members: is_allowed, ..self }
    }

    /// Assembles the classes in `source`, and sets their [`file`](AssembledClass::file) to `file_index`.
    ///
    /// After an error, more sources can be added, and the assembly contains the parts that parsed. It must
    /// not be linked.
    pub fn add(&mut self, source: &Source<'_>, file_index: usize) -> Result<(), Vec<Diagnostic>> {
        let mut scanner = Scanner::new(source);
        if scanner.at_end() && scanner.error_count() == 0 {
            scanner.report_error(
                Span::default(),
                "the file contains no class",
                "a class starts as in `.class public Lapp/Main;`",
            );
        }
        while !scanner.at_end() {
            if let directive @ (".patch" | ".remove" | ".extern") = scanner.peek_directive() {
                let message = format_args!("`{directive}` belongs in a patch");
                let help = "apply this file as a patch";
                scanner.report_error_with_code(
                    DiagnosticCode::PatchInClassSource,
                    scanner.peek_span(directive.len()),
                    message,
                    help,
                );
                scanner.skip_to(&[".class"]);
            } else {
                _ = self.assemble_class(&mut scanner, file_index);
            }
        }
        scanner.finish(()).into_result()
    }

    /// Assembles the next class, and returns its index in the assembly. Fails if it does not fit in a DEX
    /// file.
    pub(crate) fn assemble_class(
        &mut self,
        scanner: &mut Scanner<'_>,
        file_index: usize,
    ) -> ParseResult<usize> {
        let bookmark = scanner.create_checkpoint();
        let mut parser = Parser::new(scanner, &mut self.fragment, &mut self.scratch);
        parser.allows_conflicting_members = self.allows_conflicting_members;
        let (mut assembled, duplicates) = (parser.parse_class(), parser.ignored_duplicates);
        if !self.fragment.is_within_limits() && self.last_checkpoint.is_some() {
            self.close_fragment();
            scanner.rewind(bookmark);
            return self.assemble_class(scanner, file_index);
        }
        if let Some(overflow) = Overflow::find(|pool| self.fragment.count(pool)) {
            let message = format_args!("the class does not fit in one DEX file: {overflow}");
            self.close_fragment();
            return Err(scanner.report_error(assembled.span, message, "split it into several classes"));
        }
        self.last_checkpoint = Some(self.fragment.checkpoint());
        let duplicates = duplicates.into_iter().take(MAX_ERRORS - self.assembly.warnings.len());
        self.assembly
            .warnings
            .extend(duplicates.map(|duplicate| (file_index, duplicate.to_warning(scanner.source))));
        assembled.file = file_index;
        assembled.class.set_source(SourceId(self.assembly.fragments.len() as u32));
        self.assembly.classes.push(assembled);
        Ok(self.assembly.classes.len() - 1)
    }

    fn close_fragment(&mut self) {
        let fragment = std::mem::take(&mut self.fragment);
        self.scratch = ParserScratch::default();
        if let Some(checkpoint) = self.last_checkpoint.take() {
            // The pool sizes were checked at the checkpoint, and `MAX_SOURCE_SIZE` bounds the data size.
            self.assembly
                .fragments
                .push(fragment.finish_at(checkpoint).expect("the pool sizes were checked"));
        }
    }

    /// Closes the last fragment and returns the assembly.
    pub fn finish(mut self) -> Assembly {
        self.close_fragment();
        self.assembly
    }
}

/// Assembles one source. The result contains every class and member that parsed, together with the errors.
///
/// A method with an error in its body has no code.
pub fn assemble(source: &Source<'_>) -> Parse<Assembly> {
    let mut assembler = Assembler::default();
    let errors = assembler.add(source, 0).err().unwrap_or_default();
    Parse { value: assembler.finish(), errors }
}

/// Returns the span of the statement that contains code address `address`. `method_span` is the span of a
/// [`MethodOrigin`](crate::MethodOrigin). This parses the method again, so use it only for diagnostics.
pub fn statement_at(source: &Source<'_>, method_span: Span, address: u32) -> Option<Span> {
    let (mut scanner, mut fragment, mut scratch) =
        (Scanner::for_span(source, method_span), Fragment::default(), ParserScratch::default());
    if scanner.peek_directive() != ".method" {
        return None;
    }
    let mut parser = Parser::new(&mut scanner, &mut fragment, &mut scratch);
    let class = parser.intern_placeholder_class();
    parser.class = Some(class);
    parser.parse_method(class).ok()?.0.code?;
    let ParserScratch { lowering, body, .. } = &*parser.scratch;
    let (_, origin) = lowering.origins(body).take_while(|&(start, _)| start <= address).last()?;
    Some(parser.find_statement_span(origin))
}
