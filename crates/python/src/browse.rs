//! `Class`, `Field` and `Method`.

use dexsmith::browse;
use dexsmith::dex::Declaration;
use pyo3::prelude::*;

use crate::convert::{LazyIterator, Text, convert_annotations, convert_constant, list_access_keywords};
use crate::error::Raise;
use crate::graph::Graph;
use crate::instruction::Instruction;
use crate::records::Object;
use crate::workers::run_read_job;

/// Defines a Python class with the attributes common to all definitions, followed by `$methods`.
macro_rules! definition {
    ($(#[$doc:meta])* $name:ident { $($methods:tt)* }) => {
        $(#[$doc])*
        #[pyclass(module = "dexsmith", frozen, eq, hash)]
        #[derive(PartialEq, Hash)]
        pub struct $name(pub browse::$name);

        #[pymethods]
        impl $name {
            /// The fully qualified name in smali syntax. `str()` returns the same.
            #[getter]
            fn reference(&self) -> PyResult<String> {
                self.0.reference().raise()
            }

            /// The access flags as keywords, such as `["public", "final"]`.
            #[getter]
            fn access(&self) -> Vec<&'static str> {
                list_access_keywords(self.0.access(), Declaration::$name)
            }

            /// The raw `access_flags` value.
            #[getter]
            fn access_flags(&self) -> u32 {
                self.0.access().bits()
            }

            /// The annotations on this definition.
            #[getter]
            fn annotations<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
                convert_annotations(py, &self.0.annotations().raise()?)
            }

            /// Returns the smali text, as `disassemble` writes it.
            fn smali(&self) -> PyResult<String> {
                self.0.smali().raise()
            }

            fn __str__(&self) -> PyResult<String> {
                self.reference()
            }

            fn __repr__(&self) -> PyResult<String> {
                Ok(format!("<{} {}>", stringify!($name), self.reference()?))
            }

            $($methods)*
        }
    };
}

definition! {
    /// A class that an app defines.
    Class {
        /// The Java name, such as `com.example.Gate`.
        #[getter]
        fn name(&self) -> PyResult<String> {
            self.0.java_name().raise()
        }

        /// The name of the DEX file that defines the class.
        #[getter]
        fn dex(&self) -> &str {
            self.0.dex_name()
        }

        /// The descriptor of the superclass.
        #[getter]
        fn superclass(&self) -> PyResult<Option<String>> {
            self.0.superclass().raise()
        }

        /// The descriptors of the directly implemented interfaces.
        #[getter]
        fn interfaces(&self) -> PyResult<Vec<String>> {
            self.0.interfaces().raise()
        }

        /// The name of the source file.
        #[getter]
        fn source_file(&self) -> PyResult<Option<Text<'_>>> {
            Ok(self.0.source_file().raise()?.map(Text))
        }

        /// Iterates over the static fields, and then the instance fields.
        fn fields(&self) -> LazyIterator {
            LazyIterator::new(self.0.fields().map(Ok), Field)
        }

        /// Iterates over the direct methods, and then the virtual methods.
        fn methods(&self) -> LazyIterator {
            LazyIterator::new(self.0.methods().map(Ok), Method)
        }
    }
}

definition! {
    /// A field that an app defines.
    Field {
        /// The simple name.
        #[getter]
        fn name(&self) -> PyResult<Text<'_>> {
            self.0.name().map(Text).raise()
        }

        /// The declaring class.
        #[getter]
        fn owner(&self) -> Class {
            Class(self.0.class().clone())
        }

        /// The type descriptor, such as `I`.
        #[getter(r#type)]
        fn ty(&self) -> PyResult<String> {
            self.0.ty().raise()
        }

        /// The encoded initial value of a static field, or `None`.
        #[getter]
        fn value<'py>(&self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
            self.0.value().raise()?.map(|value| convert_constant(py, &value)).transpose()
        }
    }
}

definition! {
    /// A method that an app defines.
    Method {
        /// The simple name.
        #[getter]
        fn name(&self) -> PyResult<Text<'_>> {
            self.0.name().map(Text).raise()
        }

        /// The declaring class.
        #[getter]
        fn owner(&self) -> Class {
            Class(self.0.class().clone())
        }

        /// The prototype, such as `(IJ)V`.
        #[getter]
        fn proto(&self) -> PyResult<String> {
            self.0.proto().raise()
        }

        /// The parameter type descriptors, excluding `this`.
        #[getter]
        fn parameters(&self) -> PyResult<Vec<String>> {
            self.0.parameters().raise()
        }

        /// The return type descriptor.
        #[getter]
        fn return_type(&self) -> PyResult<String> {
            self.0.return_type().raise()
        }

        /// The annotations of each parameter. The length is that of the file's list, which may be shorter
        /// than `parameters`.
        #[getter]
        fn parameter_annotations<'py>(&self, py: Python<'py>) -> PyResult<Vec<Vec<Object<'py>>>> {
            self.0.parameter_annotations().raise()?.iter().map(|set| convert_annotations(py, set)).collect()
        }

        /// The register count, or `None` for an abstract or native method.
        #[getter]
        fn registers(&self) -> PyResult<Option<u16>> {
            Ok(self.0.code().raise()?.map(|code| code.registers()))
        }

        /// Iterates over the instructions. Switch and array payloads belong to the instruction that
        /// references them.
        fn instructions(&self) -> PyResult<LazyIterator> {
            Ok(LazyIterator::new(self.0.instructions().raise()?.into_iter().map(Ok), Instruction))
        }

        /// Returns the callers, including calls through a class that inherits the method. Searches the whole
        /// app.
        fn callers(&self, py: Python<'_>) -> PyResult<Vec<String>> {
            let method = self.0.clone();
            run_read_job(py, move || method.class().program().app().callers(&method.selector()?))
        }

        /// Returns the distinct callees, in order of first use.
        fn callees(&self) -> PyResult<Vec<String>> {
            self.0.class().program().callees(&self.0.selector().raise()?).raise()
        }

        /// Returns the control-flow graph.
        fn graph(&self, py: Python<'_>) -> PyResult<Graph> {
            let method = self.0.clone();
            run_read_job(py, move || Ok(Graph(method.class().program().graph(&method.selector()?)?.into())))
        }
    }
}
