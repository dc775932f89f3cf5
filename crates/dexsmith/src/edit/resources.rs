//! Edits an app's resource tables and binary XML in place.

use dexsmith_apk::MANIFEST;
use dexsmith_base::{Diagnostic, DiagnosticCode, InFile, Source};
use dexsmith_resources::RESOURCES;
use dexsmith_resources::compile::TableEditor;
use dexsmith_resources::layout::find_stored_path;
use dexsmith_resources::table::{APP_PACKAGE_ID, Table, build_empty_table};
use dexsmith_resources::xml::{Document, is_binary_xml};

use crate::resources::LoadedResources;
use crate::{App, Error, ErrorKind, Result};

impl App {
    /// Sets the value of an existing resource, and returns a description of the change, if there is one. `key` is
    /// `TYPE/NAME` for the default configuration, `TYPE-QUALIFIERS/NAME` for another, or `TYPE-*/NAME` for all.
    ///
    /// ```no_run
    /// let mut app = dexsmith::App::open("app.apk")?;
    /// app.set_resource("string/app_name", "Shop (test)")?;
    /// app.set_resource("color-night/accent", "#ff8800")?;
    /// # Ok::<(), dexsmith::Error>(())
    /// ```
    pub fn set_resource(&mut self, key: &str, value: &str) -> Result<Vec<String>> {
        self.edit_all_variants(|variant| variant.edit_tables(|_, editor| editor.set_value(key, value)))
    }

    /// Adds or replaces a non-code entry, and returns true if it replaced one. In a set of splits, the target
    /// is the APK that contains the entry, or else one with entries in the same directory, or else the base.
    /// XML text is compiled if Android reads the entry as binary XML.
    pub fn add_file(&mut self, entry: &str, content: Vec<u8>) -> Result<bool> {
        self.add_source_file(entry, entry, content)
    }

    /// Like [`add_file`](Self::add_file). Diagnostics use `source_name` as the file name of `content`.
    pub fn add_source_file(&mut self, entry: &str, source_name: &str, content: Vec<u8>) -> Result<bool> {
        if !self.needs_compilation(entry, &content)? {
            return self.put_file(entry, content);
        }
        let source = Source::decode(source_name, &content);
        self.edit_all_variants(|variant| {
            let mut is_replaced = false;
            variant.edit_tables(|app, editor| {
                let stored_path =
                    (!app.has_file(entry)).then(|| find_stored_path(editor.get_resources(), entry));
                let stored_path = stored_path.flatten();
                let name = stored_path.as_deref().unwrap_or(entry);
                let old_content =
                    app.find_file(name).map(|(apk, name)| apk.read_xml(name)).transpose()?.flatten();
                let previous = old_content.as_deref().and_then(|bytes| Document::parse(bytes).ok());
                is_replaced =
                    app.put_file(name, editor.compile_xml(&source, previous.as_ref())?.to_bytes())?;
                if old_content.is_none() {
                    let warning =
                        Diagnostic::warning(DiagnosticCode::NoEffect, format!("`{entry}` is not a resource"));
                    let help = "to give it an ID, put it in `res/` of a patch directory";
                    editor.warnings.push(warning.in_file(source_name).with_help(help));
                }
                Ok(())
            })?;
            Ok(is_replaced)
        })
    }

    /// Returns true if `content` is XML text, and Android reads the entry `name` as binary XML.
    fn needs_compilation(&self, name: &str, content: &[u8]) -> Result<bool> {
        let is_text =
            || !is_binary_xml(content) && Source::decode("", content).text().trim_start().starts_with('<');
        if self.manifest().is_none() || !(name.ends_with(".xml") || name.starts_with("res/")) || !is_text() {
            return Ok(false);
        }
        Ok(match self.find_file(name) {
            Some((apk, name)) => apk.read_xml(name)?.is_some_and(|bytes| is_binary_xml(&bytes)),
            None => name.starts_with("res/") && name.ends_with(".xml") && !name.starts_with("res/raw"),
        })
    }

    /// Reads the tables for editing, and returns them with the index of each one's APK. The first is the base's,
    /// which is empty if the app has no resources.
    pub(super) fn load_editable_resources(&self) -> Result<(LoadedResources, Vec<usize>)> {
        let base = self.get_base_apk()?;
        let manifest = base.manifest.as_ref().ok_or_else(|| {
            Error::invalid_operation("the input has no manifest, so it has no resources").in_file(self.name())
        })?;
        let (mut tables, mut apk_indices) = (self.read_tables(true)?, vec![0]);
        apk_indices.extend(
            (1..self.apks.len()).filter(|&index| self.apks[index].get_entry_size(RESOURCES).is_some()),
        );
        let create_table = || {
            (
                format!("{}/{RESOURCES}", base.path),
                build_empty_table(&manifest.package, APP_PACKAGE_ID).into(),
            )
        };
        if base.get_entry_size(RESOURCES).is_none() {
            tables.insert(0, create_table());
        } else if Table::parse(&tables[0].1).is_ok_and(|table| !table.has_package()) {
            tables[0] = create_table();
        }
        Ok((LoadedResources::parse(tables, Vec::new())?, apk_indices))
    }

    /// Runs `edit` on one variant, stores the tables that it changes, and returns a description of each change.
    /// After an error, the app is unchanged.
    pub(super) fn edit_tables(
        &mut self,
        edit: impl FnOnce(&mut Self, &mut TableEditor<'_>) -> Result<()>,
    ) -> Result<Vec<String>> {
        let _span = tracing::debug_span!("edit_resources").entered();
        let (resources, apk_indices) = self.load_editable_resources()?;
        let (mut editor, mut edited) = (TableEditor::new(resources.get()), self.clone());
        edit(&mut edited, &mut editor)?;
        edited.put_tables(&apk_indices, editor.encode_tables().in_file(self.name())?);
        *self = edited;
        editor.warnings.into_iter().for_each(|warning| self.warn(warning));
        Ok(editor.descriptions)
    }

    /// Stores each of `tables` in the APK that `apk_indices` has at the table's index.
    pub(super) fn put_tables(
        &mut self,
        apk_indices: &[usize],
        tables: impl IntoIterator<Item = (usize, Vec<u8>)>,
    ) {
        for (table_index, table) in tables {
            self.apks[apk_indices[table_index]].changes.put(RESOURCES, table);
        }
    }

    /// Applies `edit` to the binary XML entry `name` of the APK at `apk_index`.
    pub(super) fn edit_xml_entry(
        &mut self,
        apk_index: usize,
        name: &str,
        edit: impl FnOnce(&mut Document<'_>) -> Result<()>,
    ) -> Result<()> {
        let apk = &self.apks[apk_index];
        let location = format!("{}/{name}", apk.path);
        let bytes = apk.read_xml(name)?;
        let bytes = bytes
            .ok_or_else(|| Error::new(ErrorKind::NotFound, "there is no such entry").in_file(&location))?;
        if name != MANIFEST && !is_binary_xml(&bytes) {
            return Err(Error::invalid_operation(format_args!("`{name}` is not binary XML"))
                .with_help("replace the whole file instead"));
        }
        let mut document = Document::parse(&bytes).in_file(&location)?;
        let old_content = document.to_bytes();
        edit(&mut document)?;
        let content = document.to_bytes();
        if content != old_content {
            self.put_entry(apk_index, name, content);
        }
        Ok(())
    }
}
