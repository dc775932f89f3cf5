//! Text output: a tree of smali files, single classes and members, and pool entries.

mod disassemble;
mod filter;
mod layout;
mod list;
mod merges;
mod printer;
mod registers;
mod show;

pub use disassemble::{DisassembleOptions, DisassembleReport};
pub(crate) use layout::DirectoryLayout;
pub use list::{ListKind, PoolEntry};
pub use printer::SmaliOptions;
pub use registers::RegisterInfo;
pub use show::SmaliItem;

use crate::App;
use dexsmith_analysis::Dex;
use dexsmith_base::Diagnostic;

impl App {
    /// Adds the `warnings` of a printer for `dex` to the app's.
    fn forward_printer_warnings(&self, dex: &Dex<'_>, warnings: Vec<Diagnostic>) {
        warnings.into_iter().for_each(|warning| self.warn(warning.in_file(&dex.path)));
    }
}
