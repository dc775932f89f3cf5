//! Edits an app's code through method calls.

use dexsmith_edit::{Editor, run_editor};

use crate::{App, EditOptions, EditReport, Result};

impl App {
    /// Calls `edit` with an [`Editor`], then links and verifies its changes as [`apply`](Self::apply) does. If
    /// `edit` fails, or the result has a new verifier error, the app is unchanged.
    pub fn edit(
        &mut self,
        options: &EditOptions,
        edit: impl FnOnce(&mut Editor<'_, '_>) -> Result<()>,
    ) -> Result<EditReport> {
        self.run_edit(options, |transaction| run_editor(transaction, edit))
    }
}
