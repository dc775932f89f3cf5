//! The `Graph` class.

use pyo3::prelude::*;

use crate::records::{Object, fields, to_record};

/// A method's control-flow graph. Jupyter renders it as SVG.
#[pyclass(module = "dexsmith", frozen)]
pub struct Graph(pub std::sync::Arc<dexsmith::graph::ControlFlowGraph>);

#[pymethods]
impl Graph {
    /// The method, as a smali reference.
    #[getter]
    fn method(&self) -> &str {
        &self.0.method
    }

    /// The basic blocks, in order of address.
    #[getter]
    fn blocks<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        to_record(py, &self.0.blocks)
    }

    /// The edges between the blocks.
    #[getter]
    fn edges<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        let convert_edge = |edge: &dexsmith::graph::Edge| {
            let kind = to_record(py, &edge.kind)?;
            Ok(fields!(py, "Edge", source = edge.from, target = edge.to, kind = kind, label = &edge.label))
        };
        self.0.edges.iter().map(convert_edge).collect()
    }

    /// Returns the graph in Graphviz DOT syntax.
    fn to_dot(&self) -> String {
        self.0.to_dot()
    }

    /// Returns the graph as an SVG document.
    fn to_svg(&self, py: Python<'_>) -> PyResult<String> {
        let graph = self.0.clone();
        crate::workers::run_read_job(py, move || Ok(graph.to_svg()))
    }

    fn _repr_svg_(&self, py: Python<'_>) -> PyResult<String> {
        self.to_svg(py)
    }

    fn __repr__(&self) -> String {
        format!("<Graph of {}: {} blocks, {} edges>", self.0.method, self.0.blocks.len(), self.0.edges.len())
    }
}
