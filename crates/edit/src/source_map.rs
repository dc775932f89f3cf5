//! Maps new classes, members and instructions to the smali or patch text that wrote them.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use dexsmith_base::{Diagnostic, Source, Span};
use dexsmith_dex::{Class, CodeOff, Field, FieldIdx, Method, MethodIdx, SourceId};
use dexsmith_smali::{AssembledClass, MethodOrigin, statement_at};

/// Loads the text of a source file on demand.
pub trait SourceLoader: Debug + Send + Sync {
    /// Returns the text, or `None` if it can no longer be read.
    fn load_source(&self) -> Option<Source<'static>>;
}

/// A smali file or a patch file.
#[derive(Debug, Clone)]
pub enum SourceFile {
    /// The text is in memory.
    Loaded(Arc<Source<'static>>),
    /// The text is loaded only if a diagnostic needs it, because a smali tree can be gigabytes in size.
    Deferred(Arc<dyn SourceLoader>),
}

impl SourceFile {
    /// Returns the text, or `None` if it can no longer be read.
    pub fn source(&self) -> Option<Arc<Source<'static>>> {
        match self {
            Self::Loaded(source) => Some(source.clone()),
            Self::Deferred(loader) => loader.load_source().map(Arc::new),
        }
    }
}

/// A range of source text that wrote or changed part of a class.
#[derive(Debug, Clone)]
pub struct SourceMap {
    /// The file that contains the text.
    pub file: SourceFile,
    /// The `.class` directive, or the block of a patch.
    pub span: Span,
    /// The fragment that contains the members and the code below.
    pub(crate) source: SourceId,
    pub(crate) fields: Vec<(FieldIdx, Span)>,
    pub(crate) methods: Vec<(MethodIdx, Option<CodeOff>, MethodOrigin)>,
    pub(crate) inserted: Option<InsertedCode>,
}

/// The source locations of the code that a patch inserted into one class.
#[derive(Debug, Clone)]
pub(crate) struct InsertedCode {
    /// The file and the start offset of each line of inserted code in the patch.
    pub lines: Arc<[(SourceFile, u32)]>,
    /// The code item, the address and the index into `lines` of each inserted instruction, in order.
    pub marks: Vec<(Option<CodeOff>, u32, u32)>,
    /// The registers that have symbolic names in the patch, each with its code item.
    pub names: Vec<(Option<CodeOff>, NamedRegisters)>,
}

/// Consecutive registers that inserted code names by `letter` and a number from zero, such as `t0`.
#[derive(Debug, Clone)]
pub(crate) struct NamedRegisters {
    pub letter: char,
    pub registers: Range<u32>,
}

/// The part of a class that a diagnostic is about.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Subject {
    Class,
    Field(Field),
    /// A method, and optionally an address in its code before linking.
    Method(Method, Option<u32>),
}

impl SourceMap {
    /// Creates the map of a patch statement that contains no smali.
    pub(crate) fn for_statement(file: SourceFile, span: Span) -> Self {
        Self {
            file,
            span,
            source: SourceId(u32::MAX),
            fields: Vec::new(),
            methods: Vec::new(),
            inserted: None,
        }
    }

    /// Splits `assembled` into its class and its source map. `source` is the class's fragment.
    pub(crate) fn from_assembled(
        assembled: AssembledClass,
        source: SourceId,
        file: SourceFile,
    ) -> (Class, Self) {
        let AssembledClass { mut class, span, fields, methods, .. } = assembled;
        class.set_source(source);
        let fields = class.fields.iter().map(|field| field.id).zip(fields).collect();
        let methods =
            class.methods.iter().zip(methods).map(|(method, origin)| (method.id, method.code, origin));
        let source_map = Self { file, span, source, fields, methods: methods.collect(), inserted: None };
        (class, source_map)
    }

    /// Returns the origin of `method`, if this text wrote both the method and its current code.
    fn find_method_origin(&self, method: &Method) -> Option<&MethodOrigin> {
        let is_in_fragment = self.source == method.source && self.source == method.code_source;
        let mut methods = self.methods.iter().take_while(|_| is_in_fragment);
        methods.find(|&&(id, code, _)| (id, code) == (method.id, method.code)).map(|(.., origin)| origin)
    }

    /// Returns the code that this text inserted, if it produced the current code of `method`.
    fn find_inserted_code(&self, method: &Method) -> Option<&InsertedCode> {
        self.inserted.as_ref().filter(|_| self.source == method.code_source)
    }

    /// Returns the inserted line at `address` of `method`. For an address in the method's own code, returns the
    /// nearest inserted line before it, as the likely cause.
    fn find_inserted_line(&self, method: &Method, address: Option<u32>) -> Option<(&SourceFile, Span)> {
        let inserted = self.find_inserted_code(method)?;
        let mut marks = inserted.marks.iter().filter(|mark| mark.0 == method.code);
        let &(.., line_index) =
            marks.clone().rfind(|mark| Some(mark.1) <= address).or_else(|| marks.next())?;
        let &(ref file, start) = inserted.lines.get(line_index as usize)?;
        let length = file.source()?.text().get(start as usize..)?.lines().next()?.trim_end().len();
        Some((file, Span { start, end: start + length as u32 }))
    }
}

/// The source maps of one class, in the order in which their changes were applied.
#[derive(Clone, Copy)]
pub(crate) struct SourceMaps<'m>(pub &'m [SourceMap]);

impl<'m> SourceMaps<'m> {
    /// Returns true if the source of `method` contains raw code units.
    pub fn has_raw_units(self, method: &Method) -> bool {
        self.0.iter().filter_map(|map| map.find_method_origin(method)).any(|origin| origin.has_raw_units)
    }

    /// Adds the source range that wrote `subject` to `diagnostic`, and gives the registers of inserted code their
    /// names from the patch. Returns `diagnostic` unchanged if no text is known to be the cause.
    pub fn locate(self, subject: Subject, mut diagnostic: Diagnostic) -> Diagnostic {
        let Some((source, span)) = self.find_span(subject) else { return diagnostic };
        if let Subject::Method(method, _) = subject {
            let names =
                self.0.iter().filter_map(|map| map.find_inserted_code(&method)).flat_map(|code| &code.names);
            let names =
                Vec::from_iter(names.filter(|(code, _)| *code == method.code).map(|(_, named)| named));
            diagnostic.message.rename_registers(|register| {
                let named = names.iter().find(|named| named.registers.contains(&register))?;
                Some(format!("{}{}", named.letter, register - named.registers.start))
            });
        }
        diagnostic.at_span(&source, span)
    }

    fn find_span(self, subject: Subject) -> Option<(Arc<Source<'static>>, Span)> {
        let (file, span, address) = self
            .find_exact_span(subject)
            .or_else(|| self.find_likely_cause(subject).map(|map| (&map.file, map.span, None)))?;
        let source = file.source().filter(|source| source.text().get(span.range()).is_some())?;
        let statement = address.and_then(|address| statement_at(&source, span, address));
        Some((source, statement.unwrap_or(span)))
    }

    /// Returns the text that wrote `subject`. If that is a whole method, also returns the address to find in it.
    fn find_exact_span(self, subject: Subject) -> Option<(&'m SourceFile, Span, Option<u32>)> {
        self.0.iter().rev().find_map(|map| match subject {
            Subject::Class => None,
            Subject::Field(field) => {
                let mut fields = map.fields.iter().take_while(|_| map.source == field.source);
                fields.find(|&&(id, _)| id == field.id).map(|&(_, span)| (&map.file, span, None))
            }
            Subject::Method(method, address) => match map.find_inserted_line(&method, address) {
                Some((file, span)) => Some((file, span, None)),
                None => map.find_method_origin(&method).map(|origin| (&map.file, origin.span, address)),
            },
        })
    }

    /// Returns the change that probably caused a diagnostic about `subject`. If several statements changed the
    /// class, only one that wrote the method's code qualifies for a member.
    fn find_likely_cause(self, subject: Subject) -> Option<&'m SourceMap> {
        match (subject, self.0) {
            (Subject::Class, [.., map]) | (_, [map]) => Some(map),
            (Subject::Method(method, _), maps) => maps.iter().rfind(|map| map.source == method.code_source),
            _ => None,
        }
    }
}
