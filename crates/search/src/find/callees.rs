//! Lists the methods that a method calls.

use dexsmith_dex::Pool;
use dexsmith_smali::print::{Options, Printer, into_string};
use foldhash::HashSet;

use crate::{Program, Result, Selector};
use dexsmith_base::{Budget, InFile};

/// Returns the methods that the invoke instructions of the `callers` name, as smali references, each once and in
/// order of first use.
pub fn find_callees(program: &Program<'_>, callers: &Selector) -> Result<Vec<String>> {
    let mut callees = Vec::new();
    for methods in
        callers.find_methods(program)?.chunk_by(|left, right| left.code_source == right.code_source)
    {
        let dex = &program.dexes()[methods[0].code_source.index()];
        let (mut printer, budget) =
            (Printer::new(&dex.file, &Options::default()), Budget::for_reading(dex.file));
        let mut seen_in_dex = HashSet::default();
        let add_callees = |code_offset| {
            let code = dex.file.code(code_offset)?;
            budget.charge(size_of_val(code.units()))?;
            code.instructions().try_for_each_index(|operand| {
                if operand.reference.pool == Pool::Method && seen_in_dex.insert(operand.reference) {
                    let mut text = Vec::new();
                    printer.print_reference(operand.reference, &mut text)?;
                    budget.charge(text.len())?;
                    callees.push(into_string(text));
                }
                Result::<()>::Ok(())
            })
        };
        methods.iter().filter_map(|method| method.code).try_for_each(add_callees).in_file(&dex.path)?;
    }
    let mut seen = HashSet::default();
    callees.retain(|callee| seen.insert(callee.clone()));
    Ok(callees)
}
