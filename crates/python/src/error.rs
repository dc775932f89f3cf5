//! Converts the library's errors and warnings to Python exceptions and warnings.

use std::ffi::CString;
use std::fmt::Display;

use dexsmith::{Error, ErrorKind};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::records::to_record;

const MODULE: &str = "dexsmith._errors";

/// Converts the error of a library `Result` to a Python exception.
pub trait Raise<T> {
    fn raise(self) -> PyResult<T>;
}

impl<T, E: Into<Error>> Raise<T> for Result<T, E> {
    #[inline]
    fn raise(self) -> PyResult<T> {
        self.map_err(|error| {
            Python::attach(|py| build_exception(py, &error.into()).unwrap_or_else(|other| other))
        })
    }
}

#[cold]
fn build_exception(py: Python<'_>, error: &Error) -> PyResult<PyErr> {
    let location = error.location();
    let class = match error.kind() {
        ErrorKind::Io(kind) => {
            let builtin = PyErr::from(std::io::Error::from(kind)).get_type(py);
            let arguments = (builtin, error.raw_os_error(), error.message(), &location.file);
            return Ok(PyErr::from_value(py.import(MODULE)?.call_method1("create_os_error", arguments)?));
        }
        ErrorKind::Input => "InputError",
        ErrorKind::Source => "SourceError",
        ErrorKind::NotFound => "NotFoundError",
        ErrorKind::Verify => "VerifyError",
        _ => "RefusedError",
    };
    let attributes = PyDict::new(py);
    attributes.set_item("message", error.message())?;
    attributes.set_item("file", &location.file)?;
    attributes.set_item("item", location.item.as_ref().map(ToString::to_string))?;
    attributes.set_item("offset", error.offset())?;
    attributes.set_item("help", error.diagnostic().help.last())?;
    attributes.set_item("reports", to_record(py, error.related())?)?;
    Ok(PyErr::from_value(py.import(MODULE)?.call_method(class, (error.to_string(),), Some(&attributes))?))
}

/// Issues each of `warnings` as a `DexWarning`.
pub fn warn(py: Python<'_>, warnings: impl IntoIterator<Item = impl Display>) -> PyResult<()> {
    warnings.into_iter().try_for_each(|warning| {
        let category = py.import(MODULE)?.getattr("DexWarning")?;
        PyErr::warn(py, &category, &CString::new(warning.to_string())?, 1)
    })
}
