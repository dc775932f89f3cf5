//! Compiles source files into a resource table, as aapt2 does. Only what the sources change is written: a value
//! that equals the table's is not replaced, and no ID moves.

mod definitions;
mod source;
mod standalone;
mod string;
mod symbols;
mod values;
mod xml;

use std::collections::BTreeMap;

use dexsmith_base::limits::MAX_ERRORS;
use dexsmith_base::{Diagnostic, DiagnosticCode, Source};
use foldhash::HashMap;
use rayon::prelude::*;

use self::definitions::{Definition, DefinitionSite, Definitions};
use self::source::{ValueError, parse_xml};
pub use self::standalone::{NewTables, TableEditor};
use self::symbols::Symbols;
use self::values::ValuesCompiler;
pub(crate) use self::xml::TOOLS_NAMESPACE;
use crate::layout::{SourceLayout, get_extension};
use crate::print::{Syntax, print_document, print_entry};
use crate::table::{Entry, NewContent, NewEntry, NewValue, TableEdits};
use crate::value::Value;
use crate::xml::{Document, is_binary_xml};
use crate::{ResourceSet, Result, nine_patch};

/// The path of the manifest, both in a source tree and in an archive.
pub const MANIFEST: &str = "AndroidManifest.xml";

/// A file to compile.
pub struct SourceFile<'a> {
    /// The path in the tree: [`MANIFEST`], or one such as `res/layout/main.xml`.
    pub path: &'a str,
    /// The path that diagnostics show.
    pub display_path: String,
    /// The content.
    pub content: &'a [u8],
}

/// The entries of the archive that the table belongs to.
pub trait ArchiveFiles: Sync {
    /// Returns true if there is an entry `name`.
    fn has_file(&self, name: &str) -> bool;

    /// Returns the content of the entry `name`, if it exists and can be read.
    fn read_file(&self, name: &str) -> Option<Vec<u8>>;
}

/// Adds what the source text lacks to a compiled manifest. It also receives the manifest that is being replaced.
pub type ManifestCompleter<'a> = dyn Fn(&mut Document, Option<&Document>) + Sync + 'a;

/// The inputs of [`compile`], besides the table.
pub struct Sources<'a> {
    /// The files to compile.
    pub files: &'a [SourceFile<'a>],
    /// If the sources are part of a tree that has the [`SourceLayout`] of the table: the paths that were deleted from
    /// it. A file in `files` then replaces all that the layout has at its path. If this is `None`, the files are an
    /// overlay, which adds and replaces values but removes none.
    pub deleted_paths: Option<&'a [String]>,
    /// The app's minimum API level. A new configuration needs no version up to it.
    pub min_sdk: u32,
    /// A function that completes the compiled manifest.
    pub complete_manifest: &'a ManifestCompleter<'a>,
}

/// The changes to the archive.
#[derive(Debug, Default)]
pub struct CompileOutput {
    /// The new table, if it differs.
    pub table: Option<Vec<u8>>,
    /// The new tables of splits.
    pub split_tables: NewTables,
    /// The new content of each entry that differs, or `None` to remove it.
    pub files: BTreeMap<String, Option<Vec<u8>>>,
    /// The resources that gain, change or lose a value, such as `@string/ok`.
    pub changed_resources: Vec<ChangedResource>,
}

/// A resource whose entries in the table differ.
#[derive(Debug)]
pub struct ChangedResource {
    /// The resource ID.
    pub id: u32,
    /// The reference, such as `@string/ok`.
    pub reference: String,
    /// Whether the table had the resource before.
    pub existed: bool,
    /// Whether the table has it now.
    pub exists: bool,
}

/// A source file after parsing.
struct ParsedFile<'a> {
    file: &'a SourceFile<'a>,
    source: &'a Source<'a>,
    /// The content, unless the file is copied or is an image.
    document: Option<roxmltree::Document<'a>>,
}

/// Compiles `sources` into the tables of `resources`, which belong to `archive`.
pub fn compile(
    resources: &ResourceSet,
    archive: &dyn ArchiveFiles,
    sources: &Sources,
) -> Result<CompileOutput> {
    // aapt2 copies the files of the type `raw`.
    let is_xml = |file: &SourceFile| {
        file.path.ends_with(".xml")
            && !file.path.starts_with("res/raw/")
            && !file.path.starts_with("res/raw-")
            && !is_binary_xml(file.content)
    };
    sources.files.iter().for_each(|file| resources.budget().add_input(file.content.len()));
    let texts = sources
        .files
        .par_iter()
        .map(|file| Source::decode(&file.display_path, if is_xml(file) { file.content } else { &[] }));
    let texts: Vec<_> = texts.collect();
    let files = sources.files.par_iter().zip(&texts).map(|(file, source)| {
        Ok(ParsedFile {
            file,
            source,
            document: is_xml(file).then(|| parse_xml(source)).transpose().map_err(|error| vec![*error])?,
        })
    });
    let files = collect_results(files.collect())?;
    let layout = SourceLayout::new(resources, |name| archive.has_file(name))?;
    let mut symbols = Symbols::new(resources);
    let definitions = Definitions::collect(&files, &layout, sources, &mut symbols)?;
    let mut use_counts = HashMap::default();
    layout.files.values().for_each(|(_, name)| *use_counts.entry(&**name).or_default() += 1);
    let compiler = Compiler { symbols: &symbols, archive, use_counts };

    let manifest = files.iter().find(|file| file.file.path == MANIFEST);
    let manifest =
        manifest.map(|file| compiler.compile_file(file, Some(MANIFEST), Some(sources.complete_manifest)));
    let changes = definitions.values.par_iter().map(|definition| compiler.compile_definition(definition));
    let manifest_change = manifest
        .map(|content| Ok(Change { file: content?.map(|content| (MANIFEST.into(), content)), entry: None }));
    let mut changes: Vec<_> = changes.collect();
    changes.extend(manifest_change);
    resources.budget().check()?;
    let changes = collect_results(changes)?;
    compiler.apply_changes(&definitions, changes)
}

/// Returns the values of `results`, or else their first errors.
fn collect_results<T>(results: Vec<Result<T, Vec<Diagnostic>>>) -> Result<Vec<T>> {
    let mut errors = Vec::new();
    let values = Vec::from_iter(
        results.into_iter().filter_map(|result| result.map_err(|more| errors.extend(more)).ok()),
    );
    errors.truncate(MAX_ERRORS);
    if errors.is_empty() { Ok(values) } else { Err(errors.into()) }
}

/// What one definition changes.
#[derive(Default)]
struct Change {
    entry: Option<NewContent>,
    /// The name and the content of an entry of the archive.
    file: Option<(String, Vec<u8>)>,
}

struct Compiler<'a> {
    symbols: &'a Symbols<'a>,
    archive: &'a dyn ArchiveFiles,
    /// The number of table entries that have each file.
    use_counts: HashMap<&'a str, usize>,
}

impl Compiler<'_> {
    fn compile_definition(&self, definition: &Definition) -> Result<Change, Vec<Diagnostic>> {
        let previous = definition.previous.as_ref();
        let content = match &definition.site {
            DefinitionSite::Implicit => NewContent::Value(NewValue::Data(Value::boolean(false))),
            DefinitionSite::File(file) => return self.compile_file_resource(file, previous),
            DefinitionSite::Element(file, declaration) => {
                let text = file.source.text().get(declaration.element.range()).unwrap_or_default();
                if previous.is_some_and(|previous| self.is_printed_as(previous, text)) {
                    return Ok(Change::default());
                }
                let compiler = ValuesCompiler { source: file.source, symbols: self.symbols };
                compiler
                    .compile_declaration(declaration, definition.id, previous)
                    .map_err(|error| vec![*error])?
            }
        };
        Ok(Change {
            entry: previous.is_none_or(|previous| !previous.has_content(&content)).then_some(content),
            file: None,
        })
    }

    /// Returns true if `text` is the decoded text of `entry`, apart from indentation and line endings. Such an
    /// element is not compiled, so it keeps what source text cannot express.
    fn is_printed_as(&self, entry: &Entry, text: &str) -> bool {
        print_entry(self.symbols.resources, entry)
            .is_ok_and(|printed| printed.lines().map(str::trim_start).eq(text.lines().map(str::trim_start)))
    }

    fn compile_file_resource(
        &self,
        file: &ParsedFile,
        previous: Option<&Entry>,
    ) -> Result<Change, Vec<Diagnostic>> {
        let path = file.file.path;
        let previous_name =
            previous.and_then(Entry::get_file_path).filter(|name| self.use_counts.contains_key(&**name));
        // Android selects a file's loader by its extension.
        let previous_name = previous_name.filter(|_| {
            previous.and_then(Entry::get_source_extension).as_deref() == Some(get_extension(path))
        });
        let Some(content) = self.compile_file(file, previous_name.as_deref(), None)? else {
            return Ok(Change::default());
        };
        if let Some(name) = previous_name.filter(|name| self.use_counts[&**name] == 1) {
            return Ok(Change { entry: None, file: Some((name.into_owned(), content)) });
        }
        let (stem, extension) = path.split_at(path.strip_suffix(get_extension(path)).unwrap_or(path).len());
        let mut names =
            [path.to_owned()].into_iter().chain((2..).map(|number| format!("{stem}~{number}{extension}")));
        let name = names.find(|name| !self.archive.has_file(name)).expect("an archive is finite");
        Ok(Change {
            entry: Some(NewContent::Value(NewValue::String(name.as_str().into()))),
            file: Some((name, content)),
        })
    }

    /// Compiles `file`. Returns `None` if the result is equivalent to the entry `previous_name`.
    fn compile_file(
        &self,
        file: &ParsedFile,
        previous_name: Option<&str>,
        complete_manifest: Option<&ManifestCompleter>,
    ) -> Result<Option<Vec<u8>>, Vec<Diagnostic>> {
        let (previous, SourceFile { path, content, .. }) =
            (previous_name.and_then(|name| self.archive.read_file(name)), file.file);
        let Some(document) = &file.document else {
            let is_nine_patch = path.ends_with(".9.png") && !path.starts_with("res/raw");
            let compiled =
                if is_nine_patch { nine_patch::compile(content, previous.as_deref()) } else { Ok(None) };
            let compiled =
                compiled.map_err(|error| vec![error.into_diagnostic().in_file(&file.file.display_path)])?;
            let content = compiled.unwrap_or_else(|| content.to_vec());
            return Ok((previous.as_ref() != Some(&content)).then_some(content));
        };
        let previous = previous.as_deref().and_then(|bytes| Document::parse(bytes).ok());
        let mut compiled = xml::compile_document(
            file.source,
            document,
            self.symbols,
            previous.as_ref(),
            complete_manifest.is_some(),
        )?;
        complete_manifest.inspect(|complete| complete(&mut compiled, previous.as_ref()));
        let print = |document| print_document(document, self.symbols.resources, Syntax::Source).ok();
        let is_unchanged =
            previous.as_ref().and_then(print).is_some_and(|text| Some(text) == print(&compiled));
        Ok((!is_unchanged).then(|| compiled.to_bytes()))
    }

    /// Combines `changes`, which has one for each definition and may end with that of the manifest.
    fn apply_changes(mut self, definitions: &Definitions, changes: Vec<Change>) -> Result<CompileOutput> {
        let (resources, mut output, mut edits) =
            (self.symbols.resources, CompileOutput::default(), TableEdits::new());
        let mut replaced_entries = definitions.removed.clone();
        for entry in &definitions.removed {
            edits.insert((entry.id, entry.config().clone()), None);
        }
        let mut changed = BTreeMap::new();
        for (index, change) in changes.into_iter().enumerate() {
            output.files.extend(change.file.map(|(name, content)| (name, Some(content))));
            let Some((content, definition)) = change.entry.zip(definitions.values.get(index)) else {
                continue;
            };
            let Definition { id, type_name, name, .. } = *definition;
            // The stored name of an existing resource may differ from its name in source text.
            let existing =
                resources.find_entries(id).next().filter(|_| !self.symbols.removed_ids.contains(&id));
            // Apktool 2 fills the gaps between IDs with placeholders.
            if existing.is_none()
                && name.starts_with("APKTOOL_DUMMY_")
                && resources.entries().next().is_some()
            {
                continue;
            }
            let entry = NewEntry {
                type_name: definitions.get_stored_type_name(definition).into(),
                name: existing.map_or_else(|| name.into(), |entry| entry.name().into_owned()),
                is_public: existing.map_or(definition.is_public, |entry| entry.is_public()),
                content,
            };
            edits.insert((id, definition.config.clone()), Some(entry));
            replaced_entries.extend(definition.previous);
            changed.insert(
                id,
                ChangedResource {
                    id,
                    reference: format!("@{type_name}/{name}"),
                    existed: existing.is_some(),
                    exists: true,
                },
            );
        }
        for entry in &definitions.removed {
            let reference =
                resources.find_source_name(entry.id).map(|name| format!("@{name}")).unwrap_or_default();
            let exists = !self.symbols.removed_ids.contains(&entry.id);
            changed.entry(entry.id).or_insert(ChangedResource {
                id: entry.id,
                reference,
                existed: true,
                exists,
            });
        }
        for name in replaced_entries.iter().filter_map(Entry::get_file_path) {
            if let Some(use_count) = self.use_counts.get_mut(&*name) {
                *use_count = use_count.saturating_sub(1);
                output.files.extend((*use_count == 0).then(|| (name.into_owned(), None)));
            }
        }
        output.changed_resources = changed.into_values().collect();
        output.split_tables = standalone::apply_split_edits(resources, &mut edits)?;
        output.table =
            (!edits.is_empty()).then(|| resources.get_base_table()?.apply_edits(&edits)).transpose()?;
        self.check_removed_resources(&output)?;
        Ok(output)
    }

    /// Fails if something that was not compiled still refers to a removed resource.
    fn check_removed_resources(&self, output: &CompileOutput) -> Result<()> {
        let removed = output.changed_resources.iter().filter(|resource| !resource.exists);
        let removed = HashMap::from_iter(removed.map(|resource| (resource.id, &resource.reference)));
        let Some(table) = output.table.as_ref().filter(|_| !removed.is_empty()) else { return Ok(()) };
        let resources = ResourceSet::new(vec![crate::table::Table::parse(table)?]);
        let get_new_content = |name: &str| output.files.get(name).cloned();
        let layout = SourceLayout::new(&resources, |name| {
            get_new_content(name).map_or_else(|| self.archive.has_file(name), |new| new.is_some())
        })?;
        let mut errors = Vec::new();
        let mut check_ids = |path: &str, user: &str, ids: Vec<u32>| {
            for reference in
                std::collections::BTreeSet::from_iter(ids.iter().filter_map(|id| removed.get(id)))
            {
                let message = format!("{user} refers to `{reference}`, which was removed");
                errors.push(Diagnostic::error(DiagnosticCode::NotFound, message).in_file(path));
            }
        };
        for (path, entry) in
            layout.values.iter().flat_map(|(path, entries)| entries.iter().map(move |entry| (path, entry)))
        {
            let ids = entry.list_referenced_ids();
            resources.budget().charge_if_large(size_of_val(&*ids))?;
            check_ids(path, &format!("`@{}`", crate::ResourceName::from_entry(entry)), ids);
        }
        let files =
            layout.files.iter().map(|(path, (_, name))| (&**path, &**name)).chain([(MANIFEST, MANIFEST)]);
        for (name, path) in BTreeMap::from_iter(
            files.filter(|(path, _)| path.ends_with(".xml")).map(|(path, name)| (name, path)),
        ) {
            let content =
                get_new_content(name).flatten().or_else(|| self.archive.read_file(name)).unwrap_or_default();
            check_ids(
                path,
                "the file",
                Document::parse(&content).map(|document| document.list_referenced_ids()).unwrap_or_default(),
            );
        }
        collect_results::<()>(vec![Err(errors)]).map(drop)
    }
}

impl ParsedFile<'_> {
    /// Creates an error about the file as a whole.
    fn create_error(&self, error: impl Into<ValueError>) -> Box<Diagnostic> {
        let ValueError { code, message, help } = error.into();
        Diagnostic::error(code, message)
            .in_file(&self.file.display_path)
            .with_help(help.unwrap_or_default())
            .into()
    }
}
