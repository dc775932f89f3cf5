//! The `App` class, and the functions that create one.

use std::path::PathBuf;

use dexsmith::apk::ManifestEdits;
use dexsmith::diff::DiffOptions;
use dexsmith::find::MatchDetail;
use dexsmith::resources::Syntax;
use dexsmith::{
    BuildOptions, Classpath, DecodeOptions, Direction, DisassembleOptions, EditOptions, EditReport, Mapping,
    MissingReferences, VerifyOptions,
};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use crate::arguments::{
    Input, ResourceArg, SelectorArg, SigningArgs, Source, build_edit_options, parse_query,
};
use crate::browse::{Class, Field, Method};
use crate::convert::{LazyIterator, Text};
use crate::error::{Raise, warn};
use crate::graph::Graph;
use crate::records::{self, Object, to_record};
use crate::state::State;
use crate::workers::run_read_job;

/// Opens a DEX, an APK, JAR or ZIP, a set of split APKs, or one entry, as in `app.apk/classes2.dex`.
///
/// `source` is a path or the file's bytes. The format is detected from the content. `classpath` lists
/// the libraries that the app references, beyond Android's API.
#[pyfunction]
#[pyo3(signature = (source, *, classpath = None))]
pub fn open(py: Python<'_>, source: Input, classpath: Option<Vec<PathBuf>>) -> PyResult<App> {
    let app = run_read_job(py, move || {
        let mut app = match source {
            Input::Path(path) => dexsmith::App::open(path),
            bytes => dexsmith::App::from_bytes("<bytes>", bytes.read()?),
        }?;
        app.set_classpath(Classpath::open(classpath.unwrap_or_default())?);
        app.check_format().map(|()| app)
    })?;
    State::new(py, app).map(App)
}

/// Assembles smali into a new app. A `str` is smali text, and a `pathlib.Path` is a smali file or a
/// directory.
#[pyfunction]
#[pyo3(signature = (*sources, api = None, verify = true))]
pub fn assemble(py: Python<'_>, sources: Vec<Source>, api: Option<u32>, verify: bool) -> PyResult<App> {
    let options = build_edit_options(api, verify);
    let result = run_read_job(py, move || match Source::collect_paths(&sources) {
        Some(paths) => dexsmith::App::assemble(&paths, &options),
        None => dexsmith::App::from_patch(&Source::parse_all(&sources)?, &options),
    })?;
    App::from_edit(py, result)
}

/// Builds the tree in `directory`, which `App.decode` or Apktool has written, into a new app.
#[pyfunction]
#[pyo3(signature = (directory, *, api = None, verify = true, frameworks = None))]
pub fn build(
    py: Python<'_>,
    directory: PathBuf,
    api: Option<u32>,
    verify: bool,
    frameworks: Option<Vec<PathBuf>>,
) -> PyResult<App> {
    let options = BuildOptions::default()
        .with_edit(build_edit_options(api, verify))
        .with_frameworks(frameworks.unwrap_or_default());
    let (app, report) = run_read_job(py, move || dexsmith::App::build(directory, &options))?;
    App::from_edit(py, (app, report.edit_report))
}

/// Merges the classes of `apps` into a new app with as few DEX files as possible.
#[pyfunction]
#[pyo3(signature = (*apps, api = None, verify = true))]
pub fn merge(py: Python<'_>, apps: Vec<PyRef<'_, App>>, api: Option<u32>, verify: bool) -> PyResult<App> {
    let apps: Vec<_> = apps.iter().map(|app| app.0.app()).collect();
    let (app, report, _) = run_read_job(py, move || {
        dexsmith::App::merge(
            &Vec::from_iter(apps.iter().map(AsRef::as_ref)),
            &build_edit_options(api, verify),
        )
    })?;
    App::from_edit(py, (app, report))
}

/// Merges a set of splits into one APK. `apps` is one bundle or directory, or the APKs themselves.
#[pyfunction]
#[pyo3(signature = (*apps, verify = true))]
pub fn merge_splits(py: Python<'_>, apps: Vec<PyRef<'_, App>>, verify: bool) -> PyResult<App> {
    let apps: Vec<_> = apps.iter().map(|app| app.0.app()).collect();
    let app = run_read_job(py, move || {
        dexsmith::App::merge_splits(
            &Vec::from_iter(apps.iter().map(AsRef::as_ref)),
            &build_edit_options(None, verify),
        )
    })?;
    State::new(py, app).map(App)
}

/// A DEX file, an archive or a set of split APKs. Its DEX files form one program.
///
/// Edits are in memory and atomic. A class, member or instruction obtained before an edit still refers to the
/// code before the edit.
#[pyclass(module = "dexsmith", frozen)]
pub struct App(State);

impl App {
    fn from_edit(py: Python<'_>, (app, report): (dexsmith::App, EditReport)) -> PyResult<Self> {
        warn(py, &report.warnings)?;
        State::new(py, app).map(Self)
    }
}

#[pymethods]
impl App {
    /// The path that the app was opened from.
    #[getter]
    fn name(&self) -> String {
        self.0.app().name().to_owned()
    }

    /// The names of the DEX files, in Android's load order.
    #[getter]
    fn dex_names(&self) -> Vec<String> {
        self.0.app().dex_names().collect()
    }

    /// The manifest's attributes, or `None` if the app has no manifest.
    #[getter]
    fn manifest<'py>(&self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        self.0.app().manifest().map(|manifest| records::manifest_to_record(py, manifest)).transpose()
    }

    /// Returns the binary manifest decoded as XML text. With `numeric`, framework resources, enums and flags are
    /// numbers.
    #[pyo3(signature = (*, numeric = false))]
    fn manifest_xml(&self, py: Python<'_>, numeric: bool) -> PyResult<String> {
        self.0.read(py, move |app| {
            app.manifest_xml_with(if numeric { Syntax::Numeric } else { Syntax::Readable })
        })
    }

    /// Returns the XML entry `path`, such as `res/layout/main.xml`, as source text.
    fn show_xml(&self, py: Python<'_>, path: String) -> PyResult<String> {
        self.0.read(py, move |app| app.show_xml(&path))
    }

    /// Returns the resources that match `selector`, such as `@string/app_name`, with all their values.
    fn show_resources<'py>(&self, py: Python<'py>, selector: ResourceArg) -> PyResult<Object<'py>> {
        to_record(py, &self.0.read(py, move |app| app.show_resources(&selector.0))?)
    }

    /// Returns the ID and the name of every resource.
    fn list_resources<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        to_record(py, &self.0.read(py, |app| app.list_resources())?)
    }

    /// Returns the entries of the archive, or of each split.
    fn list_files<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        to_record(py, &self.0.read(py, |app| app.list_files())?)
    }

    /// Returns the packages and their signers, and each DEX file's version, checksums and pool sizes.
    fn info<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        to_record(py, &self.0.read(py, |app| app.info())?)
    }

    /// Iterates over the classes that match `selector`, or over all classes.
    #[pyo3(signature = (selector = None))]
    fn classes(&self, py: Python<'_>, selector: Option<SelectorArg>) -> PyResult<LazyIterator> {
        Ok(LazyIterator::new(
            self.0.load_program(py)?.classes(selector.as_ref().map(|selector| &selector.0)),
            Class,
        ))
    }

    /// Iterates over the defined methods that match `selector`, or over all of them.
    #[pyo3(signature = (selector = None))]
    fn methods(&self, py: Python<'_>, selector: Option<SelectorArg>) -> PyResult<LazyIterator> {
        Ok(LazyIterator::new(
            self.0.load_program(py)?.methods(selector.as_ref().map(|selector| &selector.0)),
            Method,
        ))
    }

    /// Iterates over the defined fields that match `selector`, or over all of them.
    #[pyo3(signature = (selector = None))]
    fn fields(&self, py: Python<'_>, selector: Option<SelectorArg>) -> PyResult<LazyIterator> {
        Ok(LazyIterator::new(
            self.0.load_program(py)?.fields(selector.as_ref().map(|selector| &selector.0)),
            Field,
        ))
    }

    /// Returns the distinct strings in the string pools of all DEX files.
    fn strings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let program = self.0.load_program(py)?;
        PyList::new(py, py.detach(|| program.strings()).raise()?.into_iter().map(Text))
    }

    /// Returns the single class that matches `selector`, in smali or Java syntax.
    fn get_class(&self, py: Python<'_>, selector: SelectorArg) -> PyResult<Class> {
        self.0.load_program(py)?.class(&selector.0).map(Class).raise()
    }

    /// Returns the single method that matches `selector`, in smali or Java syntax.
    fn get_method(&self, py: Python<'_>, selector: SelectorArg) -> PyResult<Method> {
        self.0.load_program(py)?.method(&selector.0).map(Method).raise()
    }

    /// Returns the single field that matches `selector`, in smali or Java syntax.
    fn get_field(&self, py: Python<'_>, selector: SelectorArg) -> PyResult<Field> {
        self.0.load_program(py)?.field(&selector.0).map(Field).raise()
    }

    /// Returns the callers of the methods that match `method`, which may be defined outside the app.
    fn callers(&self, py: Python<'_>, method: SelectorArg) -> PyResult<Vec<String>> {
        self.0.read(py, move |app| app.callers(&method.0))
    }

    /// Returns the callees of the methods that match `method`.
    fn callees(&self, py: Python<'_>, method: SelectorArg) -> PyResult<Vec<String>> {
        let program = self.0.load_program(py)?;
        run_read_job(py, move || program.callees(&method.0))
    }

    /// Returns the control-flow graph of the single method that matches `method`.
    fn graph(&self, py: Python<'_>, method: SelectorArg) -> PyResult<Graph> {
        let program = self.0.load_program(py)?;
        run_read_job(py, move || Ok(Graph(program.graph(&method.0)?.into())))
    }

    /// Returns the items that match all filters: string, regex, number, calls, reads, writes, uses,
    /// extends, text and resource.
    ///
    /// A filter may be a list of values, all of which must match. `hits=False` returns only methods, without
    /// their hits.
    #[pyo3(signature = (*, hits = true, ignore_case = false, **filters))]
    fn find<'py>(
        &self,
        py: Python<'py>,
        hits: bool,
        ignore_case: bool,
        filters: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let (query, detail) =
            (parse_query(filters)?, if hits { MatchDetail::Hits } else { MatchDetail::Methods });
        let query = if ignore_case { query.ignore_case() } else { query };
        let matches = self.0.read(py, move |app| {
            let mut matches = Vec::new();
            app.find(&query, detail, |_, item| {
                matches.push(item);
                Ok(())
            })?;
            Ok(matches)
        })?;
        to_record(py, &matches)
    }

    /// Returns the verifier's findings: errors for what Android would reject, and warnings otherwise.
    ///
    /// With `signature=True`, verifies only the input's APK signatures, for the given range of API levels.
    #[pyo3(signature = (
        *, structure = false, classpath = None, signature = false, min_sdk_version = None, max_sdk_version = None,
        v4_signature_file = None
    ))]
    #[expect(clippy::too_many_arguments, reason = "one for each keyword argument")]
    fn verify<'py>(
        &self,
        py: Python<'py>,
        structure: bool,
        classpath: Option<Vec<PathBuf>>,
        signature: bool,
        min_sdk_version: Option<u32>,
        max_sdk_version: Option<u32>,
        v4_signature_file: Option<PathBuf>,
    ) -> PyResult<Object<'py>> {
        let has_code_options = structure || classpath.is_some();
        let has_signature_options =
            min_sdk_version.or(max_sdk_version).is_some() || v4_signature_file.is_some();
        if (signature && has_code_options) || (!signature && has_signature_options) {
            return Err(pyo3::exceptions::PyTypeError::new_err(
                "min_sdk_version, max_sdk_version and v4_signature_file require signature=True, which excludes \
                 structure and classpath",
            ));
        }
        let findings = self.0.read(py, move |app| {
            if signature {
                let options = dexsmith::SignatureOptions::default()
                    .with_min_sdk(min_sdk_version)
                    .with_max_sdk(max_sdk_version)
                    .with_v4_signature_file(v4_signature_file);
                return Ok(app.verify_signatures(&options)?.findings);
            }
            let classpath = Classpath::open(classpath.unwrap_or_default())?;
            app.verify(&VerifyOptions::default().with_structure_only(structure).with_classpath(classpath))
        })?;
        to_record(py, &Vec::from_iter(findings.iter().map(|finding| finding.as_finding())))
    }

    /// Returns the classes, members and entries that differ between this app and `new`.
    #[pyo3(signature = (new, *, ignore_lines = false, code_only = false))]
    fn diff<'py>(
        &self,
        py: Python<'py>,
        new: &Self,
        ignore_lines: bool,
        code_only: bool,
    ) -> PyResult<Object<'py>> {
        let (new, options) =
            (new.0.app(), DiffOptions::default().with_ignore_lines(ignore_lines).with_code_only(code_only));
        let diff = self.0.read(py, move |app| app.diff(&new, &options))?;
        warn(py, &diff.warnings)?;
        to_record(py, &diff.differences)
    }

    /// Returns the text of a patch that turns this app's code into the code of `new`.
    fn diff_patch(&self, py: Python<'_>, new: &Self) -> PyResult<String> {
        let (new, options) = (new.0.app(), DiffOptions::default().with_code_only(true).with_patch(true));
        let diff = self.0.read(py, move |app| app.diff(&new, &options))?;
        warn(py, &diff.warnings).map(|()| diff.patch)
    }

    /// Applies `patches` in order. A `str` is patch text, and a `pathlib.Path` is a patch file, a directory
    /// of patch files, or a DEX of classes to add. With `allow_missing`, an unresolved reference in new code is
    /// only a warning.
    #[pyo3(signature = (*patches, api = None, verify = true, allow_missing = false))]
    fn patch<'py>(
        &self,
        py: Python<'py>,
        patches: Vec<Source>,
        api: Option<u32>,
        verify: bool,
        allow_missing: bool,
    ) -> PyResult<Object<'py>> {
        let missing = if allow_missing { MissingReferences::Warn } else { MissingReferences::Deny };
        let options = build_edit_options(api, verify).with_missing_references(missing);
        records::edit_report_to_record(
            py,
            &self.0.edit(py, move |app| app.apply(&Source::parse_all(&patches)?, &options))?,
        )
    }

    /// Edits the binary manifest, and returns a description of each change.
    #[pyo3(signature = (*, debuggable = false, cleartext = false, trust_user_certs = false, add_permissions = None, label = None))]
    fn edit_manifest(
        &self,
        py: Python<'_>,
        debuggable: bool,
        cleartext: bool,
        trust_user_certs: bool,
        add_permissions: Option<Vec<String>>,
        label: Option<String>,
    ) -> PyResult<Vec<String>> {
        let add_permissions = add_permissions.unwrap_or_default();
        let edits = ManifestEdits::default()
            .with_debuggable(debuggable)
            .with_cleartext(cleartext)
            .with_trust_user_certs(trust_user_certs)
            .with_add_permissions(add_permissions)
            .with_label(label);
        self.0.edit(py, move |app| app.edit_manifest(&edits))
    }

    /// Sets the existing resource `key`, such as `string/app_name`, and returns a description of the change.
    fn set_resource(&self, py: Python<'_>, key: String, value: String) -> PyResult<Vec<String>> {
        self.0.edit(py, move |app| app.set_resource(&key, &value))
    }

    /// Adds or replaces the non-DEX archive entry `entry`. `content` is a path or bytes. XML text is compiled if
    /// Android reads the entry as binary XML.
    fn add_file(&self, py: Python<'_>, entry: String, content: Input) -> PyResult<()> {
        let content = run_read_job(py, || content.read())?;
        self.0.edit(py, move |app| app.add_file(&entry, content.clone()).map(drop))
    }

    /// Changes the package name, so that the app installs beside the original. Returns a description of each change.
    fn change_package(&self, py: Python<'_>, name: String) -> PyResult<Vec<String>> {
        self.0.edit(py, move |app| app.change_package(&name))
    }

    /// Removes the non-DEX archive entry `entry`.
    fn remove_file(&self, py: Python<'_>, entry: String) -> PyResult<()> {
        self.0.edit(py, move |app| app.remove_file(&entry))
    }

    /// Returns a new app with the classes that match `selectors`, and with their transitive dependencies if
    /// `with_dependencies` is true.
    #[pyo3(signature = (*selectors, with_dependencies = false))]
    fn extract(
        &self,
        py: Python<'_>,
        selectors: Vec<SelectorArg>,
        with_dependencies: bool,
    ) -> PyResult<Self> {
        let selectors: Vec<_> = selectors.into_iter().map(|selector| selector.0).collect();
        let options = EditOptions::default();
        Self::from_edit(py, self.0.read(py, move |app| app.extract(&selectors, with_dependencies, &options))?)
    }

    /// Restores the original names from an R8 or ProGuard `mapping` file, or obfuscates them if `reverse` is
    /// true.
    #[pyo3(signature = (mapping, *, reverse = false))]
    fn rename<'py>(&self, py: Python<'py>, mapping: PathBuf, reverse: bool) -> PyResult<Object<'py>> {
        let direction = if reverse { Direction::Obfuscate } else { Direction::Restore };
        let (report, renamed) = self
            .0
            .edit(py, move |app| app.rename(&Mapping::load(&mapping)?, direction, &EditOptions::default()))?;
        warn(py, renamed.skipped.iter().map(|name| format!("kept {name}")))?;
        warn(py, renamed.stale_references.iter().map(|reference| format!("could not rewrite {reference}")))?;
        records::edit_report_to_record(py, &report)
    }

    /// Removes the debug information.
    fn strip<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        records::edit_report_to_record(py, &self.0.edit(py, |app| app.strip(&EditOptions::default()))?.0)
    }

    /// Writes each class as a smali file under the directory `folder`. An existing file that differs is
    /// overwritten only if `force` is true.
    #[pyo3(signature = (folder, *, force = false, portable_names = false))]
    fn disassemble<'py>(
        &self,
        py: Python<'py>,
        folder: PathBuf,
        force: bool,
        portable_names: bool,
    ) -> PyResult<Object<'py>> {
        let options = DisassembleOptions::default().with_force(force).with_portable_names(portable_names);
        to_record(py, &self.0.write(py, move |app| app.disassemble(folder, &options))?)
    }

    /// Writes the APK to `directory` as a tree of smali, XML and other files, which `build` and Apktool can build.
    /// With `force`, the directory may have files, and any edits of a decoded tree in it are lost.
    #[pyo3(signature = (directory, *, no_src = false, no_res = false, force = false, frameworks = None))]
    fn decode<'py>(
        &self,
        py: Python<'py>,
        directory: PathBuf,
        no_src: bool,
        no_res: bool,
        force: bool,
        frameworks: Option<Vec<PathBuf>>,
    ) -> PyResult<Object<'py>> {
        let options = DecodeOptions::default()
            .with_no_src(no_src)
            .with_no_res(no_res)
            .with_force(force)
            .with_frameworks(frameworks.unwrap_or_default());
        to_record(py, &self.0.write(py, move |app| app.decode(directory, &options))?)
    }

    /// Writes the app to `path` atomically. The bytes are identical to the command's output.
    ///
    /// An APK is aligned, and signed with the debug key unless `signing` selects a key: ks, ks_pass,
    /// ks_key_alias and key_pass, or key and cert. `sign=False` and `keep_signature=True` disable signing.
    /// v1_signing_enabled to v4_signing_enabled select the schemes.
    /// `verify=False` accepts the errors that edits of the manifest and of other entries have introduced.
    #[pyo3(signature = (path, *, verify = true, **signing))]
    fn save<'py>(
        &self,
        py: Python<'py>,
        path: PathBuf,
        verify: bool,
        signing: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let signing_args = SigningArgs::new(signing)?;
        to_record(
            py,
            &self.0.write(py, move |app| {
                let app = &configure_output(app, verify);
                signing_args.with_signing(app, |signing| app.save_with(path, signing))
            })?,
        )
    }

    /// Returns the bytes that `save` would write to a single file.
    #[pyo3(signature = (*, verify = true, **signing))]
    fn to_bytes(
        &self,
        py: Python<'_>,
        verify: bool,
        signing: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Vec<u8>> {
        let signing_args = SigningArgs::new(signing)?;
        self.0.read(py, move |app| {
            let app = &configure_output(app, verify);
            signing_args.with_signing(app, |signing| app.to_bytes_with(signing))
        })
    }

    fn __repr__(&self) -> String {
        let (name, dex_count) = (dexsmith_base::escape_control_chars(self.name()), self.dex_names().len());
        format!("<App {name}: {}>", dexsmith_base::pluralize(dex_count, "DEX file", "DEX files"))
    }
}

/// Returns a clone of `app` that is verified when it is saved only if `verify` is true.
fn configure_output(app: &dexsmith::App, verify: bool) -> dexsmith::App {
    let mut app = app.clone();
    app.set_output_verification(build_edit_options(None, verify).verify);
    app
}
