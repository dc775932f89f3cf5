//! Assembles smali files into new DEX files, or into an existing app.

mod debug_offsets;
mod into;
mod sources;

use std::path::Path;

use dexsmith_base::{Diagnostic, DiagnosticCode};
use dexsmith_dex::Class;

use sources::SmaliFiles;
pub(crate) use sources::{list_files, read_source};

use crate::{App, Classpath, EditOptions, EditReport, Error, InputFormat, Result};
use dexsmith_edit::SourceMap;

impl App {
    /// Assembles smali files, and directories of them, into a new app with as many DEX files as the code
    /// needs.
    ///
    /// The DEX version is the lowest that the code requires. As in smali, `options.api` raises it, up to 039.
    pub fn assemble(paths: &[impl AsRef<Path>], options: &EditOptions) -> Result<(Self, EditReport)> {
        Self::assemble_with_classpath(paths, Classpath::default(), options)
    }

    /// Like [`assemble`](Self::assemble), for code that references the libraries of `classpath`.
    pub fn assemble_with_classpath(
        paths: &[impl AsRef<Path>],
        classpath: Classpath,
        options: &EditOptions,
    ) -> Result<(Self, EditReport)> {
        let files = SmaliFiles::find_distinct(paths)?;
        let mut app = Self::empty(
            &paths.first().map(|path| path.as_ref().to_string_lossy()).unwrap_or_default(),
            InputFormat::Dex,
        );
        app.set_classpath(classpath);
        let report = app.run_edit(options, |transaction| {
            transaction.fragments_are_exact = true;
            let (assemblies, _) = files.assemble(options, || (), |(), _| None::<()>)?;
            let classes = files.add_to_transaction(transaction, assemblies)?;
            check_no_duplicates(classes.chunk_by(|a, b| a.name == b.name))?;
            classes
                .into_iter()
                .try_for_each(|new| transaction.upsert_class(new.class, Some(new.source_map)).map(drop))
        })?;
        Ok((app, report))
    }
}

/// An assembled class, whose fragment is a source of a transaction.
struct NewClass<'a> {
    name: dexsmith_dex::Mutf8<'a>,
    /// The index of the class's file in [`SmaliFiles`].
    file_index: usize,
    class: Class,
    source_map: SourceMap,
}

/// Fails if any of `groups` has a second definition of its class, and reports the locations of both.
fn check_no_duplicates<'n, 'a: 'n>(groups: impl Iterator<Item = &'n [NewClass<'a>]>) -> Result<()> {
    let pairs: Vec<_> =
        groups.filter_map(|group| group.first_chunk::<2>()).take(dexsmith_smali::MAX_ERRORS).collect();
    let Some([first, _]) = pairs.first() else { return Ok(()) };
    let diagnostics = pairs.iter().filter_map(|[first, second]| {
        let (second_source, first_source) =
            (second.source_map.file.source()?, first.source_map.file.source()?);
        let error = Diagnostic::error(
            DiagnosticCode::DuplicateDefinition,
            format_args!("{} is defined twice", first.name),
        )
        .at_span(&second_source, second.source_map.span);
        Some(
            error
                .with_label(&first_source, first.source_map.span, "first defined here")
                .with_help("remove one of them"),
        )
    });
    match diagnostics.collect::<Vec<_>>() {
        diagnostics if diagnostics.is_empty() => {
            Err(Error::invalid_operation(format_args!("{} is defined twice", first.name)))
        }
        diagnostics => Err(diagnostics.into()),
    }
}
