//! Prints selected classes and members as smali.

use dexsmith_base::{Budget, BudgetKind, InFile};
use dexsmith_dex::{Class, Reference};

use super::printer::{ClassPrinter, PrintContext};
use crate::resources::ResourceNamer;
use crate::{App, Result, Selector, SmaliOptions};
use dexsmith_analysis::Dex;
use dexsmith_search::ItemKind;

/// A class or a member as smali.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct SmaliItem {
    /// The name of the DEX that defines the item.
    pub dex: String,
    /// `class`, `field` or `method`.
    pub kind: &'static str,
    /// The item's class, as a smali reference.
    pub class: String,
    /// The item, as a smali reference.
    pub reference: String,
    /// The item's text, as it appears in the file of its class.
    pub smali: String,
}

impl App {
    /// Calls `visit` for each class or member that `selector` matches, in file order. If there is none, the
    /// error suggests the nearest names. In an APK, a constant that is a resource ID has its name as a comment.
    pub fn show(
        &self,
        selector: &Selector,
        style: &SmaliOptions,
        mut visit: impl FnMut(SmaliItem) -> Result<()>,
    ) -> Result<()> {
        let mut style = style.clone();
        if let Some(namer) = ResourceNamer::new(self) {
            let names = style.print.resources.as_deref().cloned().unwrap_or_default();
            style.print.resources = Some(names.with_fallback(move |id| namer.find_reference(id)).into());
        }
        let style = &style;
        let (program, hierarchy) = (self.load_program()?, style.build_hierarchy(self)?);
        let (budget, mut has_match) = (Budget::without_inputs(BudgetKind::Printing), false);
        for classes in selector.find_candidate_classes(&program).chunk_by(|a, b| a.dex_index == b.dex_index) {
            let dex = &program.dexes()[classes[0].dex_index];
            let print_context = PrintContext::new(dex.file, style, hierarchy.as_ref(), &budget);
            let mut printer = print_context.create_printer();
            for location in classes {
                let class = dex.file.class(location.class_def_index).in_file(&dex.path)?;
                for part in Part::select(selector, dex, &class).in_file(&dex.path)? {
                    let item = part.print(dex, &class, &mut printer).in_file(&dex.path);
                    self.forward_printer_warnings(dex, printer.inner.take_warnings());
                    printer.charge_budget().in_file(&dex.path)?;
                    visit(item?)?;
                    has_match = true;
                }
            }
        }
        if has_match { Ok(()) } else { Err(selector.create_not_found_error(&program, ItemKind::Any)) }
    }
}

#[derive(Clone, Copy)]
enum Part<'a> {
    Whole,
    Field(&'a dexsmith_dex::Field),
    Method(&'a dexsmith_dex::Method),
}

impl<'a> Part<'a> {
    fn select(selector: &Selector, dex: &Dex<'_>, class: &'a Class) -> Result<Vec<Self>> {
        if selector.matches_class(dex.file.descriptor(class.ty)?) {
            return Ok(vec![Self::Whole]);
        }
        let fields = class.fields.iter().filter(|field| selector.matches_field(&dex.file, field.id));
        let methods = class.methods.iter().filter(|method| selector.matches_method(&dex.file, method.id));
        Ok(fields.map(Self::Field).chain(methods.map(Self::Method)).collect())
    }

    fn print(self, dex: &Dex<'_>, class: &Class, printer: &mut ClassPrinter<'_>) -> Result<SmaliItem> {
        let mut text = Vec::new();
        let (kind, reference) = match self {
            Self::Whole => printer.print_class(class, &mut text).map(|()| ("class", class.ty.into())),
            Self::Field(field) => {
                printer.inner.print_field(class, field, &mut text).map(|()| ("field", field.id.into()))
            }
            Self::Method(method) => {
                printer.print_method(method, &mut text).map(|()| ("method", method.id.into()))
            }
        }?;
        let mut format_reference = |reference: Reference| {
            let mut text = Vec::new();
            printer
                .inner
                .print_reference(reference, &mut text)
                .map(|()| dexsmith_smali::print::into_string(text))
        };
        let (class, reference) = (format_reference(class.ty.into())?, format_reference(reference)?);
        let smali = dexsmith_smali::print::into_string(text);
        Ok(SmaliItem { dex: dex.name.clone(), kind, class, reference, smali })
    }
}
