//! Converts Python arguments to the library's types.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use dexsmith::apk::{KeyFiles, Password, SchemeOptions, Signing};
use dexsmith::find::{Filter, Number, Pattern, Query};
use dexsmith::resources::ResourceSelector;
use dexsmith::{App, EditOptions, Error, Patch, Result, Selector, VerifyMode};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyByteArray, PyBytes, PyDict, PyFloat, PyList, PyMemoryView, PyString, PyTuple};

use crate::browse::{Class, Field, Method};
use crate::convert::to_mutf8;
use crate::error::Raise;

/// A file's content, or its path.
pub enum Input {
    Bytes(PyBackedBytes),
    Path(PathBuf),
}

impl FromPyObject<'_, '_> for Input {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if value.is_instance_of::<PyMemoryView>() {
            Ok(Self::Bytes(value.call_method0("tobytes")?.extract()?))
        } else if value.is_instance_of::<PyBytes>() || value.is_instance_of::<PyByteArray>() {
            Ok(Self::Bytes(value.extract()?))
        } else {
            value.extract().map(Self::Path)
        }
    }
}

impl Input {
    pub fn read(self) -> Result<Vec<u8>> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.to_vec()),
            Self::Path(path) => dexsmith_fs::read_file(path),
        }
    }
}

/// Smali text as a `str`, or a file that contains smali or compiled classes.
pub enum Source {
    Text(String),
    File(Input),
}

impl FromPyObject<'_, '_> for Source {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if !value.is_instance_of::<PyString>() {
            return value.extract().map(Self::File);
        }
        let text: String = value.extract()?;
        if !text.contains('\n') && Path::new(&text).exists() {
            return Err(PyTypeError::new_err(format!(
                "a str is parsed as smali text; for a file, pass Path({text:?})"
            )));
        }
        Ok(Self::Text(text))
    }
}

impl Source {
    pub fn parse_all(sources: &[Self]) -> Result<Patch> {
        if let Some(paths) = Self::collect_paths(sources) {
            return Patch::load(&paths);
        }
        let parse = |source: &Self| match source {
            Self::Text(text) => Patch::parse("<patch>", text),
            Self::File(Input::Bytes(bytes)) => Patch::from_bytes("<patch>", bytes),
            Self::File(Input::Path(path)) => Patch::load(&[path]),
        };
        sources.iter().map(parse).collect()
    }

    /// Returns the paths of `sources` if it is non-empty and contains only paths.
    pub fn collect_paths(sources: &[Self]) -> Option<Vec<&PathBuf>> {
        let paths = sources
            .iter()
            .map(|source| if let Self::File(Input::Path(path)) = source { Some(path) } else { None });
        paths.collect::<Option<Vec<_>>>().filter(|paths| !paths.is_empty())
    }
}

pub fn build_edit_options(api: Option<u32>, verify: bool) -> EditOptions {
    EditOptions::default().with_api(api).with_verify(if verify { VerifyMode::Deny } else { VerifyMode::Skip })
}

/// A selector argument: a `str`, or a `Class`, `Field` or `Method`.
pub struct SelectorArg(pub Selector);

impl FromPyObject<'_, '_> for SelectorArg {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let is_definition = value.is_instance_of::<Class>()
            || value.is_instance_of::<Field>()
            || value.is_instance_of::<Method>();
        if is_definition { parse(value.str()?.as_any()) } else { parse(&value) }.map(Self)
    }
}

/// A resource selector as text, or a resource ID.
pub struct ResourceArg(pub ResourceSelector);

impl FromPyObject<'_, '_> for ResourceArg {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match value.extract::<u32>() {
            Ok(id) => format!("{id:#x}").parse().raise(),
            Err(_) => parse(&value),
        }
        .map(Self)
    }
}

fn parse<T: FromStr<Err = Error>>(text: &Bound<'_, PyAny>) -> PyResult<T> {
    text.cast::<PyString>()?.to_str()?.parse().raise()
}

/// Parses the keyword arguments of `find`. Each is one value, or a list of values that must all match.
pub fn parse_query(filters: Option<&Bound<'_, PyDict>>) -> PyResult<Query> {
    let mut query = Query::default();
    for (key, value) in filters.into_iter().flatten().filter(|(_, value)| !value.is_none()) {
        let is_list = value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>();
        for value in if is_list { value.extract()? } else { vec![value] } {
            query.filters.push(parse_filter(key.extract()?, &value)?);
        }
    }
    Ok(query)
}

fn parse_filter(key: &str, value: &Bound<'_, PyAny>) -> PyResult<Filter> {
    let selector = || value.extract().map(|SelectorArg(selector)| selector);
    Ok(match key {
        "string" => Filter::String(to_mutf8(value.cast()?)?),
        "regex" => Filter::Regex(parse(value)?),
        "number" if value.is_instance_of::<PyFloat>() => Filter::Number(Number::Float(value.extract()?)),
        "number" => Filter::Number(parse(value.str()?.as_any())?),
        "text" => Filter::Text(Pattern::from_literal(value.extract()?)),
        "resource" => Filter::Resource(value.extract::<ResourceArg>()?.0),
        "calls" => Filter::Calls(selector()?),
        "reads" => Filter::Reads(selector()?),
        "writes" => Filter::Writes(selector()?),
        "uses" => Filter::Uses(selector()?),
        "extends" => Filter::Extends(selector()?),
        _ => return Err(create_keyword_error(key)),
    })
}

fn create_keyword_error(key: &str) -> PyErr {
    PyTypeError::new_err(format!("got an unexpected keyword argument '{key}'"))
}

/// The keyword arguments that control signing.
#[derive(Default)]
pub struct SigningArgs {
    files: KeyFiles,
    schemes: SchemeOptions,
    unsigned: bool,
    keep_signature: bool,
}

impl SigningArgs {
    pub fn new(options: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let mut signing_args = Self::default();
        for (key, value) in options.into_iter().flatten().filter(|(_, value)| !value.is_none()) {
            let password = || value.extract().map(Password::literal).map(Some);
            match key.extract()? {
                "sign" => signing_args.unsigned = !value.extract::<bool>()?,
                "keep_signature" => signing_args.keep_signature = value.extract()?,
                "ks" => signing_args.files.store = value.extract()?,
                "ks_pass" => signing_args.files.store_password = password()?,
                "ks_key_alias" => signing_args.files.alias = value.extract()?,
                "key_pass" => signing_args.files.key_password = password()?,
                "key" => signing_args.files.key = value.extract()?,
                "cert" => signing_args.files.certificate = value.extract()?,
                "v1_signing_enabled" => signing_args.schemes.v1 = value.extract()?,
                "v2_signing_enabled" => signing_args.schemes.v2 = value.extract()?,
                "v3_signing_enabled" => signing_args.schemes.v3 = value.extract()?,
                "v4_signing_enabled" => signing_args.schemes.v4 = value.extract()?,
                other => return Err(create_keyword_error(other)),
            }
        }
        let has_key = signing_args.files.store.is_some() || signing_args.files.key.is_some();
        if [
            has_key || signing_args.schemes != SchemeOptions::default(),
            signing_args.unsigned,
            signing_args.keep_signature,
        ]
        .iter()
        .filter(|&&is_set| is_set)
        .count()
            > 1
        {
            return Err(PyTypeError::new_err(
                "pass only one of a key or schemes, sign=False and keep_signature=True",
            ));
        }
        Ok(signing_args)
    }

    /// Loads the key if `app` requires one, and calls `write` with the resulting `Signing`.
    pub fn with_signing<T>(self, app: &App, write: impl FnOnce(Signing<'_>) -> Result<T>) -> Result<T> {
        if self.keep_signature {
            return write(Signing::Keep);
        }
        if self.unsigned || !app.is_signable() {
            return write(Signing::Remove);
        }
        let mut reject_prompt =
            |_: &str| Err(std::io::Error::other("pass the password as ks_pass or key_pass"));
        write(Signing::Key(&self.files.load(&mut reject_prompt)?.with_schemes(self.schemes)))
    }
}
