//! Prints classes and their parts as smali, for hunks and patches.

use dexsmith_analysis::Dex;
use dexsmith_analysis::equivalence::ClassPart;
use dexsmith_base::{Budget, Diagnostic, InFile};
use dexsmith_dex::{Class, Reference, SourceId};
use dexsmith_smali::print::{Options, Printer, into_string};
use foldhash::HashMap;

use super::ItemKind;
use crate::Result;

/// A DEX file of either program, with the budget for the text that is printed from it.
pub(super) struct Source<'a> {
    dex: &'a Dex<'a>,
    budget: Budget,
}

impl<'a> Source<'a> {
    pub fn new(dex: &'a Dex<'a>) -> Self {
        Self { dex, budget: Budget::for_reading(dex.file) }
    }

    pub fn path(&self) -> &'a str {
        &self.dex.path
    }
}

/// A whole class, or one of its parts.
#[derive(Clone, Copy)]
pub(super) struct Item<'c> {
    class: &'c Class,
    part: Option<ClassPart<'c>>,
}

impl<'c> Item<'c> {
    pub fn whole(class: &'c Class) -> Self {
        Self { class, part: None }
    }

    pub fn part(class: &'c Class, part: ClassPart<'c>) -> Self {
        Self { class, part: Some(part) }
    }

    pub fn kind(self) -> ItemKind {
        match self.part {
            None | Some(ClassPart::Header(_)) => ItemKind::Class,
            Some(ClassPart::Field(_)) => ItemKind::Field,
            Some(ClassPart::Method(_)) => ItemKind::Method,
        }
    }

    fn id(self) -> Reference {
        self.part.map_or(self.class.ty.into(), ClassPart::id)
    }
}

/// One thread's printers, each created on the first use of its source.
pub(super) struct ItemPrinter<'a> {
    sources: &'a [Source<'a>],
    options: Options,
    printers: HashMap<SourceId, Printer<'a>>,
}

impl<'a> ItemPrinter<'a> {
    pub fn new(sources: &'a [Source<'a>], options: Options) -> Self {
        Self { sources, options, printers: HashMap::default() }
    }

    /// Returns the smali of `item`, and appends a warning to `warnings` for anything in it that is malformed.
    pub fn print_item(&mut self, item: Item<'_>, warnings: &mut Vec<Diagnostic>) -> Result<String> {
        let Item { class, part } = item;
        let path = self.sources[class.source.index()].path();
        self.print_with(class, |printer, out| {
            out.reserve(2048);
            match part {
                None => printer.print_class(class, out),
                Some(ClassPart::Header(_)) => {
                    printer.print_class(&Class { fields: Vec::new(), methods: Vec::new(), ..*class }, out)
                }
                Some(ClassPart::Field(field)) => printer.print_field(class, field, out),
                Some(ClassPart::Method(method)) => printer.print_method(method, out),
            }?;
            warnings.extend(printer.take_warnings().into_iter().map(|warning| warning.in_file(path)));
            Ok(())
        })
    }

    /// Returns the full smali reference of `item`.
    pub fn print_reference(&mut self, item: Item<'_>) -> Result<String> {
        self.print_with(item.class, |printer, out| printer.print_reference(item.id(), out))
    }

    /// Returns the smali reference of `item`, without the class if it is a member.
    pub fn print_unqualified_reference(&mut self, item: Item<'_>) -> Result<String> {
        self.print_with(item.class, |printer, out| {
            printer.print_reference_in_class(item.class.ty, item.id(), out)
        })
    }

    fn print_with(
        &mut self,
        class: &Class,
        write: impl FnOnce(&mut Printer<'a>, &mut Vec<u8>) -> dexsmith_dex::Result<()>,
    ) -> Result<String> {
        let Source { dex, budget } = &self.sources[class.source.index()];
        let printer =
            self.printers.entry(class.source).or_insert_with(|| Printer::new(&dex.file, &self.options));
        let mut text = Vec::new();
        write(printer, &mut text).and_then(|()| budget.charge(text.len())).in_file(&dex.path)?;
        Ok(into_string(text))
    }
}
