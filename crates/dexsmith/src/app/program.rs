//! Opens all of an app's DEX files as one program.

use dexsmith_analysis::Program;
use dexsmith_base::{Diagnostic, DiagnosticCode, try_collect_ordered};
use dexsmith_dex::Mutf8;
use rayon::prelude::*;

use crate::{App, Result};

impl App {
    /// Opens all DEX files. They stay inflated for the lifetime of the app.
    pub(crate) fn load_program(&self) -> Result<Program<'_>> {
        let entries = self.dex_entries.par_iter().with_max_len(1).enumerate();
        let members = try_collect_ordered(
            entries
                .map(|(file_index, dex_entry)| self.open_dexes(file_index, self.cache_content(dex_entry)?)),
        )?;
        let program =
            Program::new(members.into_iter().flatten().collect())?.with_classpath(self.open_classpath()?);
        if let Some(&(name, ignored)) = program.shadowed().first().filter(|_| !self.is_partial) {
            let loaded = program.find(name).unwrap_or(ignored);
            self.warn_about_duplicates(
                name,
                &program.dexes()[loaded.dex_index].name,
                &program.dexes()[ignored.dex_index].name,
                program.shadowed().len(),
            );
        }
        Ok(program)
    }

    /// Adds a warning about `class`, the first of `duplicate_count` definitions that Android never loads.
    pub(crate) fn warn_about_duplicates(
        &self,
        class: Mutf8<'_>,
        loaded: &str,
        ignored: &str,
        duplicate_count: usize,
    ) {
        let more = if duplicate_count > 1 {
            format!(" ({} more duplicate definitions are ignored)", duplicate_count - 1)
        } else {
            String::new()
        };
        let outcome =
            match self.apks.len() > 1 && self.manifest().is_some_and(|manifest| manifest.isolated_splits) {
                true => "the splits are isolated, so Android may load both, but dexsmith uses",
                false => "Android loads",
            };
        self.warn(Diagnostic::warning(
            DiagnosticCode::DuplicateDefinition,
            format_args!(
                "{class} is defined in both {loaded} and {ignored}; {outcome} the one in {loaded}{more}"
            ),
        ));
    }
}
