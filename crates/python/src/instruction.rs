//! The `Instruction` class.

use std::collections::BTreeMap;

use dexsmith::browse;
use dexsmith::dex::Opcode;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyString, PyTuple};

use crate::browse::Method;
use crate::convert::Text;
use crate::error::Raise;

/// One instruction. An absent operand is `None`, and `str()` returns the smali text.
#[pyclass(module = "dexsmith", frozen, eq, hash)]
#[derive(PartialEq, Hash)]
pub struct Instruction(pub browse::Instruction);

#[pymethods]
impl Instruction {
    /// The enclosing method.
    #[getter]
    fn method(&self) -> Method {
        Method(self.0.method().clone())
    }

    /// The offset from the start of the method's code, in 16-bit code units.
    #[getter]
    fn address(&self) -> u32 {
        self.0.address()
    }

    /// The mnemonic, such as `invoke-virtual`, or `(invalid)` for code units that cannot be decoded.
    #[getter]
    fn name<'py>(&self, py: Python<'py>) -> Bound<'py, PyString> {
        static NAMES: PyOnceLock<[Py<PyString>; 256]> = PyOnceLock::new();
        let name = |code| PyString::intern(py, Opcode(code as u8).mnemonic()).unbind();
        match self.opcode() {
            Some(code) => {
                NAMES.get_or_init(py, || std::array::from_fn(name))[usize::from(code)].bind(py).clone()
            }
            None => PyString::new(py, browse::Instruction::INVALID),
        }
    }

    /// The numeric opcode.
    #[getter]
    fn opcode(&self) -> Option<u8> {
        self.0.raw().map(|raw| raw.opcode.0)
    }

    /// The register numbers. A range is expanded.
    #[getter]
    fn registers<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        self.0.raw().map_or_else(|| Ok(PyTuple::empty(py)), |raw| PyTuple::new(py, raw.all_registers()))
    }

    /// The literal operand.
    #[getter]
    fn literal(&self) -> Option<i64> {
        self.0.literal()
    }

    /// The address of the branch target or of the payload.
    #[getter]
    fn target(&self) -> Option<u32> {
        self.0.target()
    }

    /// The operand of a `const-string`.
    #[getter]
    fn string(&self) -> PyResult<Option<Text<'_>>> {
        Ok(self.0.string().raise()?.map(Text))
    }

    /// The referenced type, member, prototype, method handle or call site, in smali syntax.
    #[getter]
    fn reference(&self) -> PyResult<Option<String>> {
        self.0.reference().raise()
    }

    /// The keys of a switch, each mapped to its target address.
    #[getter]
    fn cases(&self) -> PyResult<Option<BTreeMap<i32, i64>>> {
        Ok(self.0.cases().raise()?.map(BTreeMap::from_iter))
    }

    /// The little-endian elements that `fill-array-data` stores.
    #[getter]
    fn data(&self) -> PyResult<Option<&[u8]>> {
        self.0.data().raise()
    }

    fn __str__(&self) -> PyResult<String> {
        self.0.smali().raise()
    }

    fn __repr__(&self) -> PyResult<String> {
        Ok(format!("<Instruction {:#x}: {}>", self.address(), self.__str__()?))
    }
}
