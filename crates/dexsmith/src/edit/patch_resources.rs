//! Applies the `.patch xml` blocks of a patch, and resolves the resource references in its code.

use std::borrow::Cow;

use dexsmith_base::{Source, Span, pluralize};
use dexsmith_edit::PatchPart;
use dexsmith_resources::compile::TableEditor;
use dexsmith_resources::edit::{XmlAction, apply_action, list_file_variants};
use dexsmith_resources::layout::find_stored_path;
use dexsmith_smali::MAX_ERRORS;
use dexsmith_smali::patch::{ResourceIds, XmlBlock, XmlEdit, parse_with_resources};

use super::overlay::create_newer_copy_warning;
use crate::{App, Error, ErrorKind, Result};

impl App {
    /// Applies `block`, which is in `source`, and returns a description of each change.
    pub(super) fn apply_xml_block(&mut self, source: &Source<'_>, block: &XmlBlock) -> Result<Vec<String>> {
        let locate = |span| move |error| locate_error(source, span, error);
        let result = self.edit_tables(|app, editor| {
            for (apk_index, name) in app.select_xml_entries(editor, source, block)? {
                app.edit_xml_entry(apk_index, &name, |document| {
                    for edit in &block.edits {
                        let (path, action, verb) = match &edit.value {
                            XmlEdit::Set(path, name, value) => {
                                (path, XmlAction::Set { name, value }, format!("set {name} of"))
                            }
                            XmlEdit::Remove(path) => (path, XmlAction::Remove, "removed".into()),
                            XmlEdit::Append(path, text) => {
                                (path, XmlAction::Append(text), "appended to".into())
                            }
                        };
                        let count = apply_action(editor, document, path, action)
                            .map_err(|error| error.with_note(format_args!("the file is `{name}`")))
                            .map_err(locate(edit.span))?;
                        editor
                            .descriptions
                            .push(format!("{verb} {} in {name}", pluralize(count, "node", "nodes")));
                    }
                    Ok(())
                })?;
            }
            Ok(())
        });
        result.map_err(locate(block.file.span))
    }

    /// Returns the APK index and the name of each entry that `block` names.
    fn select_xml_entries(
        &self,
        editor: &mut TableEditor<'_>,
        source: &Source<'_>,
        block: &XmlBlock,
    ) -> Result<Vec<(usize, String)>> {
        let (path, resources) = (&block.file.value, editor.get_resources());
        let variants = list_file_variants(resources, &path.replacen("-*/", "/", 1));
        let mut names = if path.contains("-*/") {
            variants.into_iter().map(|variant| variant.entry_name).collect()
        } else {
            for variant in variants.iter().filter(|variant| variant.is_newer_copy) {
                let warning =
                    create_newer_copy_warning(&variant.source_path).at_span(source, block.file.span);
                editor.warnings.push(
                    warning.with_help("a path such as `res/layout-*/main.xml` selects every configuration"),
                );
            }
            Vec::from_iter(
                self.has_file(path).then(|| path.clone()).or_else(|| find_stored_path(resources, path)),
            )
        };
        names.sort_unstable();
        names.dedup();
        let locate_entry = |path: &String| {
            let (apk, name) = self.find_file(path)?;
            Some((self.apks.element_offset(apk)?, name.to_owned()))
        };
        let entries = Vec::from_iter(names.iter().filter_map(locate_entry));
        if entries.is_empty() {
            let (error, files) = (
                Error::new(ErrorKind::NotFound, format_args!("there is no entry `{path}`")),
                self.list_files()?,
            );
            return Err(dexsmith_search::suggest_paths(
                error,
                path,
                files.iter().map(|file| file.name.as_str()),
            ));
        }
        Ok(entries)
    }

    /// Returns `parts` with each resource reference resolved to the app's ID.
    pub(super) fn resolve_resource_references<'p>(
        &self,
        parts: &'p [PatchPart],
    ) -> Result<Cow<'p, [PatchPart]>> {
        if !parts
            .iter()
            .any(|part| matches!(part, PatchPart::Text(_, file) if !file.resource_references.is_empty()))
        {
            return Ok(parts.into());
        }
        let resources = self.load_resources()?;
        let (editor, mut resolved_parts) = (TableEditor::new(resources.get()), parts.to_vec());
        for part in &mut resolved_parts {
            let PatchPart::Text(source, file) = part else { continue };
            let (mut ids, mut errors) = (ResourceIds::new(), Vec::new());
            for reference in &file.resource_references {
                match editor.resolve_reference(&reference.value) {
                    Ok(id) => _ = ids.insert(reference.value.clone(), id),
                    Err(error) => errors.push(error.into_diagnostic().at_span(source, reference.span)),
                }
                if errors.len() == MAX_ERRORS {
                    break;
                }
            }
            if !errors.is_empty() {
                return Err(Error::from(errors).with_kind(ErrorKind::NotFound));
            } else if !ids.is_empty() {
                *file = parse_with_resources(source, &ids).into_result()?;
            }
        }
        Ok(resolved_parts.into())
    }
}

/// Attributes `error` to `span` of `source`, unless it already has a location.
fn locate_error(source: &Source<'_>, span: Span, error: Error) -> Error {
    if !error.related().is_empty() || error.location().file.is_some() {
        return error;
    }
    let kind = error.kind();
    Error::from(error.into_diagnostic().at_span(source, span)).with_kind(kind)
}
