//! Plain-data results. A struct converts to the `dexsmith.records` class of its serde name, with the fields
//! that `--json` prints.

use dexsmith::EditReport;
use dexsmith::apk::Manifest;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyList, PyMapping, PyString};
use pythonize::{PythonizeNamedMappingType, PythonizeTypes, pythonize_custom};
use serde::Serialize;

pub type Object<'py> = Bound<'py, PyAny>;

pub fn to_record<'py>(py: Python<'py>, value: &(impl Serialize + ?Sized)) -> PyResult<Object<'py>> {
    Ok(pythonize_custom::<Records, _>(py, value)?)
}

/// Creates an instance of the record class `name`, without fields.
pub fn new_record<'py>(py: Python<'py>, name: &str) -> PyResult<Object<'py>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    MODULE
        .get_or_try_init(py, || py.import("dexsmith.records").map(Bound::unbind))?
        .bind(py)
        .call_method0(name)
}

/// Builds a record from named values instead of a struct, as in `fields!(py, "Hit", address = 0)`.
macro_rules! fields {
    ($py:expr, $class:literal, $($name:ident = $value:expr),+ $(,)?) => {{
        let record = $crate::records::new_record($py, $class)?;
        $(record.setattr(pyo3::intern!($py, stringify!($name)), $value)?;)+
        record
    }};
}
pub(crate) use fields;

struct Records;

impl PythonizeTypes for Records {
    type Map = PyDict;
    type NamedMap = Self;
    type List = PyList;
}

impl PythonizeNamedMappingType for Records {
    type Builder<'py> = Object<'py>;

    fn builder<'py>(py: Python<'py>, _: usize, name: &'static str) -> PyResult<Self::Builder<'py>> {
        new_record(py, name)
    }

    fn push_field<'py>(
        record: &mut Self::Builder<'py>,
        name: Bound<'py, PyString>,
        value: Object<'py>,
    ) -> PyResult<()> {
        record.setattr(name, value)
    }

    fn finish<'py>(record: Self::Builder<'py>) -> PyResult<Bound<'py, PyMapping>> {
        Ok(record.cast_into()?)
    }
}

/// Converts `report` to a record. Also issues its warnings, because few callers inspect the record.
pub fn edit_report_to_record<'py>(py: Python<'py>, report: &EditReport) -> PyResult<Object<'py>> {
    crate::error::warn(py, &report.warnings)?;
    to_record(py, report)
}

pub fn manifest_to_record<'py>(py: Python<'py>, manifest: &Manifest) -> PyResult<Object<'py>> {
    Ok(fields!(
        py,
        "Manifest",
        package = &manifest.package,
        version_code = manifest.version_code,
        version_name = &manifest.version_name,
        min_sdk = manifest.min_sdk,
        target_sdk = manifest.target_sdk,
        permissions = &manifest.permissions,
        debuggable = manifest.debuggable,
        uses_cleartext_traffic = manifest.uses_cleartext_traffic,
    ))
}
