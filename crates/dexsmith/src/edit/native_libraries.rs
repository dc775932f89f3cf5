//! Gives an edit access to the native libraries of an app.

use dexsmith_base::InFile;
use dexsmith_edit::NativeLibraries;
use foldhash::HashSet;

use crate::{App, Result};

const LIBRARY_EXTENSION: &str = ".so";

/// Includes the libraries outside `lib/`, which an app can extract and load itself.
impl NativeLibraries for App {
    fn for_each_library(&self, visit: &mut dyn FnMut(&[u8])) -> Result<()> {
        for apk in &self.apks {
            let mut changed_names = HashSet::default();
            for (name, content) in apk.changes.iter().filter(|(name, _)| name.ends_with(LIBRARY_EXTENSION)) {
                changed_names.insert(name);
                content.into_iter().for_each(&mut *visit);
            }
            let entries = apk.archive.entries().iter().filter(|entry| {
                entry.name().ends_with(LIBRARY_EXTENSION) && !changed_names.contains(entry.name())
            });
            apk.archive.check_total_size(entries.clone()).in_file(&apk.path)?;
            for entry in entries {
                visit(&apk.archive.read(entry).in_file(&apk.path)?);
            }
        }
        Ok(())
    }
}
