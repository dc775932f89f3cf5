//! Classes that an app references but does not define, beyond those of the platform database.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dexsmith_analysis::{ClassFile, ClasspathEntry};
use dexsmith_base::{Diagnostic, DiagnosticCode, InFile, try_collect_ordered};
use dexsmith_fs::has_extension;
use rayon::prelude::*;

use crate::app::ApkFile;
use crate::{App, Error, Result};

/// Libraries in which references are resolved: DEX files, APKs, and JARs of DEX files or of class files, such as
/// `android.jar`. The first definition of a class takes precedence.
#[derive(Debug, Clone, Default)]
pub struct Classpath(Vec<Arc<Library>>);

#[derive(Debug)]
struct Library {
    app: App,
    /// Empty if `app` has DEX files.
    class_files: Vec<ClassFile>,
}

impl Classpath {
    /// Opens each path with [`App::open`]. A directory represents the `.dex`, `.jar` and `.apk` files in it.
    pub fn open(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let mut files = Vec::new();
        for path in paths {
            let path = path.as_ref();
            files.extend(if path.is_dir() { list_code_files(path)? } else { vec![path.to_owned()] });
        }
        files.iter().map(|path| Library::open(path).map(Arc::new)).collect::<Result<_>>().map(Self)
    }

    /// Opens every library, in order, and adds any warnings to `dependent`.
    fn open_entries(&self, dependent: &App) -> Result<Vec<ClasspathEntry<'_>>> {
        let mut entries = Vec::new();
        for Library { app, class_files } in self.0.iter().map(Arc::as_ref) {
            entries.extend(app.load_program()?.files().iter().copied().map(ClasspathEntry::Dex));
            entries.extend((!class_files.is_empty()).then_some(ClasspathEntry::Provider(class_files)));
            app.take_warnings().into_iter().for_each(|warning| dependent.warn(warning));
        }
        Ok(entries)
    }
}

impl Library {
    fn open(path: &Path) -> Result<Self> {
        let app = App::open(path)?;
        let class_files = match app.apks.first().filter(|_| app.dex_entries.is_empty()) {
            Some(jar) => read_class_files(jar)?,
            None => Vec::new(),
        };
        if app.dex_entries.is_empty() && class_files.is_empty() {
            let message =
                "this classpath entry has no effect, because it contains no classes.dex and no class file";
            app.warn(Diagnostic::warning(DiagnosticCode::NoEffect, message).in_file(app.name()));
        }
        Ok(Self { app, class_files })
    }
}

impl App {
    /// Sets the libraries that searches, edits and verification resolve references in, after the app's own classes.
    /// Android's public API is always known.
    pub fn set_classpath(&mut self, classpath: Classpath) {
        self.classpath = classpath;
    }

    /// Opens the classpath of the app.
    pub(crate) fn open_classpath(&self) -> Result<Vec<ClasspathEntry<'_>>> {
        self.classpath.open_entries(self)
    }

    /// Opens `classpath`, followed by the classpath of the app.
    pub(crate) fn open_classpath_after<'a>(
        &'a self,
        classpath: &'a Classpath,
    ) -> Result<Vec<ClasspathEntry<'a>>> {
        Ok([classpath.open_entries(self)?, self.open_classpath()?].concat())
    }
}

/// Parses the class files of `jar`, except the versioned ones of a multi-release JAR.
fn read_class_files(jar: &ApkFile) -> Result<Vec<ClassFile>> {
    let is_class_file = |name: &str| name.ends_with(".class") && !name.starts_with("META-INF/");
    let entries = Vec::from_iter(jar.archive.entries().iter().filter(|entry| is_class_file(entry.name())));
    jar.archive.check_total_size(entries.iter().copied()).in_file(&jar.path)?;
    try_collect_ordered(entries.par_iter().map(|entry| {
        let class_file = jar.archive.read(entry).and_then(|bytes| ClassFile::parse(&bytes));
        class_file.in_file(format_args!("{}/{}", jar.path, entry.name()))
    }))
}

fn list_code_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let paths = directory.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.in_file(directory.display())?;
    paths.retain(|path| {
        ["dex", "jar", "apk"].iter().any(|extension| has_extension(path, extension)) && path.is_file()
    });
    if paths.is_empty() {
        return Err(Error::invalid_operation("the directory contains no .dex, .jar or .apk file")
            .in_file(directory.display()));
    }
    paths.sort();
    Ok(paths)
}
