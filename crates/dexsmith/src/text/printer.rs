//! The options of smali output, and the printers that apply them.

use dexsmith_analysis::Hierarchy;
use dexsmith_base::Budget;
use dexsmith_dex::DexFile;
use dexsmith_smali::print::{Annotator, Options, Printer};
use dexsmith_verify::DexVerifier;

use super::registers::{RegisterComments, RegisterInfo};
use crate::{App, Classpath, Result};

/// The format of smali output. The default is baksmali's.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SmaliOptions {
    /// The printer's options.
    pub print: Options,
    /// The registers whose types are shown in comments.
    pub registers: RegisterInfo,
    /// Additional classes, which make the register types at control-flow joins more precise.
    pub classpath: Classpath,
}

dexsmith_base::impl_setters!(SmaliOptions {
    with_print => print: Options,
    with_registers => registers: RegisterInfo,
    with_classpath => classpath: Classpath,
});

impl SmaliOptions {
    /// Builds the class hierarchy of `app`, if register comments need it.
    pub(super) fn build_hierarchy<'a>(&'a self, app: &'a App) -> Result<Option<Hierarchy<'a>>> {
        if self.registers == RegisterInfo::default() {
            return Ok(None);
        }
        Ok(Some(Hierarchy::new(app.load_program()?.files(), &app.open_classpath_after(&self.classpath)?)))
    }
}

/// The state that all threads share while they print one DEX.
pub(super) struct PrintContext<'a> {
    dex: DexFile<'a>,
    style: &'a SmaliOptions,
    budget: &'a Budget,
    verifier: Option<DexVerifier<'a>>,
}

/// One thread's printer, with its register comments and its budget.
pub(super) struct ClassPrinter<'a> {
    pub inner: Printer<'a>,
    comments: Option<RegisterComments<'a>>,
    budget: &'a Budget,
    /// The part of the printer's cost that is already charged to `budget`.
    charged_cost: u64,
}

impl<'a> PrintContext<'a> {
    pub fn new(
        dex: DexFile<'a>,
        style: &'a SmaliOptions,
        hierarchy: Option<&'a Hierarchy<'a>>,
        budget: &'a Budget,
    ) -> Self {
        budget.add_input(dex);
        Self { dex, style, budget, verifier: hierarchy.map(|hierarchy| DexVerifier::new(hierarchy, dex)) }
    }

    pub fn create_printer(&self) -> ClassPrinter<'_> {
        let comments =
            self.verifier.as_ref().map(|file| RegisterComments::new(file, self.dex, self.style.registers));
        // baksmali prints either accessor comments or register comments, never both.
        let accessor_comments = self.style.print.accessor_comments && comments.is_none();
        let options = self.style.print.clone().with_accessor_comments(accessor_comments);
        ClassPrinter {
            inner: Printer::new(&self.dex, &options),
            comments,
            budget: self.budget,
            charged_cost: 0,
        }
    }
}

impl ClassPrinter<'_> {
    /// Charges the budget for the text printed since the last call.
    pub fn charge_budget(&mut self) -> Result<()> {
        let cost = self.inner.cost();
        self.budget.charge((cost - std::mem::replace(&mut self.charged_cost, cost)) as usize)
    }

    pub fn print_class(
        &mut self,
        class: &dexsmith_dex::Class,
        out: &mut Vec<u8>,
    ) -> dexsmith_dex::Result<()> {
        self.inner.print_annotated_class(
            class,
            self.comments.as_mut().map(|comments| comments as &mut dyn Annotator),
            out,
        )
    }

    pub fn print_method(
        &mut self,
        method: &dexsmith_dex::Method,
        out: &mut Vec<u8>,
    ) -> dexsmith_dex::Result<()> {
        self.inner.print_annotated_method(
            method,
            self.comments.as_mut().map(|comments| comments as &mut dyn Annotator),
            out,
        )
    }
}
