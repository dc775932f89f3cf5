//! Converts strings, constants and iterators between the library's types and Python's.

use dexsmith::browse::{Annotation, Constant};
use dexsmith::dex::{AccessFlags, Declaration, Mutf8, Mutf8Buf};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};
use pyo3::{IntoPyObjectExt, intern};

use crate::error::Raise;
use crate::records::{Object, fields};

/// The codec arguments that preserve lone surrogates, which Java and Python strings allow but Rust strings do
/// not.
const UTF16: (&str, &str) = ("utf-16-le", "surrogatepass");

/// A DEX string, which converts losslessly to `str`.
#[derive(Clone, Copy)]
pub struct Text<'a>(pub Mutf8<'a>);

impl<'py> IntoPyObject<'py> for Text<'_> {
    type Target = PyAny;
    type Output = Object<'py>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        if let Ok(text) = str::from_utf8(self.0.as_bytes()) {
            return text.into_bound_py_any(py);
        }
        let units: Vec<_> = self.0.units().flat_map(u16::to_le_bytes).collect();
        PyBytes::new(py, &units).call_method1(intern!(py, "decode"), UTF16)
    }
}

pub fn to_mutf8(text: &Bound<'_, PyString>) -> PyResult<Mutf8Buf> {
    let encoded = text.call_method1(intern!(text.py(), "encode"), UTF16)?;
    Ok(encoded.extract::<&[u8]>()?.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect())
}

pub fn list_access_keywords(access: AccessFlags, declaration: Declaration) -> Vec<&'static str> {
    access.keywords(declaration).collect()
}

pub fn convert_constant<'py>(py: Python<'py>, value: &Constant<'_>) -> PyResult<Object<'py>> {
    match value {
        Constant::Null => Ok(py.None().into_bound(py)),
        Constant::Boolean(value) => value.into_bound_py_any(py),
        Constant::Integer(value) => value.into_bound_py_any(py),
        Constant::Float(value) => value.into_bound_py_any(py),
        Constant::Char(unit) => Text(Mutf8Buf::from_iter([*unit]).as_mutf8()).into_pyobject(py),
        Constant::String(text) => Text(*text).into_pyobject(py),
        Constant::Reference(text) => py.import("dexsmith.records")?.call_method1("Reference", (text,)),
        Constant::Array(values) => values
            .iter()
            .map(|element| convert_constant(py, element))
            .collect::<PyResult<Vec<_>>>()?
            .into_bound_py_any(py),
        Constant::Annotation(inner) => convert_annotation(py, inner),
    }
}

pub fn convert_annotations<'py>(py: Python<'py>, set: &[Annotation<'_>]) -> PyResult<Vec<Object<'py>>> {
    set.iter().map(|annotation| convert_annotation(py, annotation)).collect()
}

fn convert_annotation<'py>(py: Python<'py>, annotation: &Annotation<'_>) -> PyResult<Object<'py>> {
    let elements = PyDict::new(py);
    for (name, value) in &annotation.elements {
        elements.set_item(Text(*name), convert_constant(py, value)?)?;
    }
    let visibility = annotation.visibility.map(|visibility| visibility.name());
    Ok(fields!(py, "Annotation", type = &annotation.ty, visibility = visibility, elements = elements))
}

type NextFn = dyn FnMut(Python<'_>) -> PyResult<Option<Py<PyAny>>> + Send + Sync;

/// A lazy iterator. After raising an error for one item, it continues with the next.
#[pyclass(module = "dexsmith", name = "iterator")]
pub struct LazyIterator(Box<NextFn>);

impl LazyIterator {
    pub fn new<T, P: for<'py> IntoPyObject<'py>>(
        mut items: impl Iterator<Item = dexsmith::Result<T>> + Send + Sync + 'static,
        wrap: impl Fn(T) -> P + Send + Sync + 'static,
    ) -> Self {
        Self(Box::new(move |py| items.next().map(|item| wrap(item.raise()?).into_py_any(py)).transpose()))
    }
}

#[pymethods]
impl LazyIterator {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&mut self, py: Python<'_>) -> PyResult<Option<Py<PyAny>>> {
        self.0(py)
    }
}
