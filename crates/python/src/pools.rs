//! `DexFile`, `Interner` and `build_dex`, which operate on the pools of one file.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dexsmith::dex::{self, Pool, PoolIndex, Reference, Renumbering};
use pyo3::prelude::*;
use pyo3::types::PyString;
use self_cell::self_cell;

use crate::arguments::Input;
use crate::convert::{Text, to_mutf8};
use crate::error::Raise;
use crate::records::Object;
use crate::workers::run_read_job;

type Reader<'a> = dex::DexFile<'a>;

self_cell! {
    struct OwnedDexFile {
        owner: Vec<u8>,
        #[covariant]
        dependent: Reader,
    }
}

/// One DEX file and its pools. `source` is a path or the file's bytes.
///
/// Each pool is returned as a list in index order, without quotes or escapes.
#[pyclass(module = "dexsmith", frozen)]
pub struct DexFile(Arc<OwnedDexFile>);

impl DexFile {
    fn read_pool<'py>(&self, py: Python<'py>, pool: Pool) -> PyResult<Vec<Object<'py>>> {
        let file = self.0.clone();
        let entries = run_read_job(py, move || dexsmith::browse::format_pool(file.borrow_dependent(), pool))?;
        entries.iter().map(|entry| Text(entry.as_mutf8()).into_pyobject(py)).collect()
    }
}

#[pymethods]
impl DexFile {
    #[new]
    fn new(py: Python<'_>, source: Input) -> PyResult<Self> {
        run_read_job(py, move || {
            Ok(Self(OwnedDexFile::try_new(source.read()?, |bytes| Reader::parse(bytes))?.into()))
        })
    }

    /// The format version, such as `035`.
    #[getter]
    fn version(&self) -> String {
        self.0.borrow_dependent().version().to_string()
    }

    /// The string pool.
    fn strings<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        self.read_pool(py, Pool::String)
    }

    /// The type pool.
    fn types<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        self.read_pool(py, Pool::Type)
    }

    /// The prototype pool.
    fn protos<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        self.read_pool(py, Pool::Proto)
    }

    /// The field pool.
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        self.read_pool(py, Pool::Field)
    }

    /// The method pool.
    fn methods<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        self.read_pool(py, Pool::Method)
    }

    fn __bytes__(&self) -> &[u8] {
        self.0.borrow_owner()
    }

    fn __repr__(&self) -> String {
        let (classes, size) = (self.0.borrow_dependent().class_defs().len(), self.__bytes__().len());
        format!("<DexFile version {}: {classes} classes, {size} bytes>", self.version())
    }
}

struct State<'a> {
    interner: dex::Interner<'a>,
    /// A cache, which is cleared when an entry is added.
    renumbering: Option<Arc<Renumbering>>,
}

self_cell! {
    struct Pools {
        owner: Option<Arc<OwnedDexFile>>,
        #[covariant]
        dependent: State,
    }
}

/// Adds entries to the pools of a `DexFile`, or of an empty file. The entries that they reference are added
/// too.
///
/// Pools are sorted, so adding an entry renumbers them. Each `*_map` method maps old indices to new indices.
#[pyclass(module = "dexsmith", frozen)]
#[derive(Clone)]
pub struct Interner(Arc<Mutex<Pools>>);

impl Interner {
    fn lock(&self) -> MutexGuard<'_, Pools> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add<I: PoolIndex + Send + Sync + 'static>(
        &self,
        add: impl FnOnce(&mut dex::Interner<'_>) -> dex::Result<dex::EntryHandle<I>>,
    ) -> PyResult<Entry> {
        let added = self.lock().with_dependent_mut(|_, state| {
            state.renumbering = None;
            add(&mut state.interner)
        });
        let added = added.raise()?;
        Ok(Entry {
            interner: self.clone(),
            find: Box::new(move |renumbering| renumbering.added(added).into()),
        })
    }

    fn compute_renumbering(&self, py: Python<'_>) -> PyResult<Arc<Renumbering>> {
        if let Some(cached) = &self.lock().borrow_dependent().renumbering {
            return Ok(cached.clone());
        }
        let this = self.clone();
        run_read_job(py, move || {
            this.lock().with_dependent_mut(|_, state| {
                Ok(state.renumbering.insert(state.interner.renumbering()?.into()).clone())
            })
        })
    }

    fn build_index_map(&self, py: Python<'_>, pool: Pool) -> PyResult<Vec<u32>> {
        Ok(self.compute_renumbering(py)?.map(pool).to_vec())
    }
}

#[pymethods]
impl Interner {
    #[new]
    #[pyo3(signature = (dex = None))]
    fn new(dex: Option<&DexFile>) -> Self {
        let pools = Pools::new(dex.map(|dex| dex.0.clone()), |file| State {
            interner: file
                .as_ref()
                .map(|file| dex::Interner::new(file.borrow_dependent()))
                .unwrap_or_default(),
            renumbering: None,
        });
        Self(Arc::new(pools.into()))
    }

    /// Adds a string.
    fn add_string(&self, text: &Bound<'_, PyString>) -> PyResult<Entry> {
        let text = to_mutf8(text)?;
        self.add(|interner| Ok(interner.add_string(text)))
    }

    /// Adds a type, such as `Ljava/lang/String;`.
    fn add_type(&self, descriptor: &str) -> PyResult<Entry> {
        self.add(|interner| interner.add_type(descriptor))
    }

    /// Adds a prototype, such as `(ILjava/lang/String;)V`.
    fn add_proto(&self, proto: &str) -> PyResult<Entry> {
        self.add(|interner| interner.add_proto(proto))
    }

    /// Adds a reference to the field `name` of the class `owner`, with the type descriptor `type`.
    fn add_field(&self, owner: &str, name: &str, r#type: &str) -> PyResult<Entry> {
        self.add(|interner| interner.add_field(owner, name, r#type))
    }

    /// Adds a reference to the method `name` of the class `owner`, with the prototype `proto`.
    fn add_method(&self, owner: &str, name: &str, proto: &str) -> PyResult<Entry> {
        self.add(|interner| interner.add_method(owner, name, proto))
    }

    /// Returns the new index for each old string index.
    fn string_map(&self, py: Python<'_>) -> PyResult<Vec<u32>> {
        self.build_index_map(py, Pool::String)
    }

    /// Returns the new index for each old type index.
    fn type_map(&self, py: Python<'_>) -> PyResult<Vec<u32>> {
        self.build_index_map(py, Pool::Type)
    }

    /// Returns the new index for each old prototype index.
    fn proto_map(&self, py: Python<'_>) -> PyResult<Vec<u32>> {
        self.build_index_map(py, Pool::Proto)
    }

    /// Returns the new index for each old field index.
    fn field_map(&self, py: Python<'_>) -> PyResult<Vec<u32>> {
        self.build_index_map(py, Pool::Field)
    }

    /// Returns the new index for each old method index.
    fn method_map(&self, py: Python<'_>) -> PyResult<Vec<u32>> {
        self.build_index_map(py, Pool::Method)
    }
}

/// An entry that was added to an `Interner`.
#[pyclass(module = "dexsmith", frozen)]
pub struct Entry {
    interner: Interner,
    find: Box<dyn Fn(&Renumbering) -> Reference + Send + Sync>,
}

#[pymethods]
impl Entry {
    /// The index in the file that `build_dex` would write now. Adding more entries may change it.
    #[getter]
    fn index(&self, py: Python<'_>) -> PyResult<u32> {
        Ok((self.find)(&*self.interner.compute_renumbering(py)?).index)
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let Reference { pool, index } = (self.find)(&*self.interner.compute_renumbering(py)?);
        Ok(format!("<Entry {pool}@{index}>"))
    }
}

/// Returns the bytes of the file of `interner` with the added entries, and with every index renumbered.
#[pyfunction]
pub fn build_dex(py: Python<'_>, interner: &Interner) -> PyResult<Vec<u8>> {
    let interner = interner.clone();
    run_read_job(py, move || dex::build_dex(&interner.lock().borrow_dependent().interner))
}
