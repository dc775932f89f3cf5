//! A class of a program.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use dexsmith_base::InFile;
use dexsmith_dex::{AccessFlags, DexFile, Mutf8, Reference, descriptor};
use dexsmith_smali::print::Printer;

use super::constant::ConstantReader;
use super::{Annotation, Field, Method, Program};
use crate::Result;
use dexsmith_analysis::{ClassDefLocation, Dex};

/// A class that an app defines. Cloning only increments a reference count.
#[derive(Debug, Clone)]
pub struct Class(Arc<ClassData>);

#[derive(Debug)]
struct ClassData {
    program: Program,
    location: ClassDefLocation,
    raw: dexsmith_dex::Class,
}

impl Class {
    pub(crate) fn read(program: &Program, location: ClassDefLocation) -> Result<Self> {
        Ok(Self(Arc::new(ClassData {
            program: program.clone(),
            location,
            raw: program.index().class(location)?,
        })))
    }

    /// The program that contains the class.
    pub fn program(&self) -> &Program {
        &self.0.program
    }

    /// Returns the name of the DEX that defines the class, such as `classes2.dex`.
    pub fn dex_name(&self) -> &str {
        &self.dex().name
    }

    /// Returns a low-level reader of the DEX that defines the class.
    pub fn dex_file(&self) -> &DexFile<'_> {
        &self.dex().file
    }

    pub(crate) fn dex(&self) -> &Dex<'_> {
        &self.program().index().dexes()[self.0.location.dex_index]
    }

    /// The class's header and members, as indices into [`dex_file`](Self::dex_file).
    pub fn raw(&self) -> &dexsmith_dex::Class {
        &self.0.raw
    }

    /// The class's smali reference, such as `Lcom/example/Gate;`.
    pub fn reference(&self) -> Result<String> {
        self.format_reference(self.raw().ty)
    }

    /// The class's Java name, such as `com.example.Gate`.
    pub fn java_name(&self) -> Result<String> {
        let descriptor = self.decode(|dex| dex.descriptor(self.raw().ty))?;
        Ok(descriptor::to_java_name(descriptor).as_mutf8().to_str_lossy().into_owned())
    }

    /// The class's access flags.
    pub fn access(&self) -> AccessFlags {
        self.raw().access
    }

    /// The superclass's descriptor. Only `java.lang.Object` has none.
    pub fn superclass(&self) -> Result<Option<String>> {
        self.raw().superclass.map(|ty| self.format_reference(ty)).transpose()
    }

    /// The descriptors of the directly implemented interfaces.
    pub fn interfaces(&self) -> Result<Vec<String>> {
        ConstantReader::new(self).format_types(self.decode(|dex| dex.type_list(self.raw().interfaces))?)
    }

    /// The name of the source file that the class was compiled from.
    pub fn source_file(&self) -> Result<Option<Mutf8<'_>>> {
        self.raw().source_file.map(|name| self.decode(|dex| dex.string(name))).transpose()
    }

    /// The class's annotations.
    pub fn annotations(&self) -> Result<Vec<Annotation<'_>>> {
        ConstantReader::new(self).read_annotations(self.raw().annotations)
    }

    /// The static fields, followed by the instance fields.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = Field> + use<> {
        let class = self.clone();
        (0..self.raw().fields.len()).map(move |index| Field { class: class.clone(), index })
    }

    /// The direct methods, followed by the virtual methods.
    pub fn methods(&self) -> impl ExactSizeIterator<Item = Method> + use<> {
        let class = self.clone();
        (0..self.raw().methods.len()).map(move |index| Method { class: class.clone(), index })
    }

    /// The class's smali, as `disassemble` writes it.
    pub fn smali(&self) -> Result<String> {
        self.print(|printer, out| printer.print_class(self.raw(), out))
    }

    /// Reads from the class's DEX. An error names the file and the class.
    #[inline]
    pub(super) fn decode<'a, T>(
        &'a self,
        read: impl FnOnce(&DexFile<'a>) -> dexsmith_dex::Result<T>,
    ) -> Result<T> {
        let Dex { file, path, .. } = self.dex();
        read(file).map_err(|error| error.in_item(file.item(self.raw().ty))).in_file(path)
    }

    pub(super) fn print(
        &self,
        write: impl FnOnce(&mut Printer<'_>, &mut Vec<u8>) -> dexsmith_dex::Result<()>,
    ) -> Result<String> {
        self.decode(|_| self.program().print(self.0.location.dex_index, write))
    }

    pub(super) fn format_reference(&self, reference: impl Into<Reference>) -> Result<String> {
        self.print(|printer, out| printer.print_reference(reference, out))
    }
}

/// Two objects are equal if they are the same definition in the same program.
impl PartialEq for Class {
    fn eq(&self, other: &Self) -> bool {
        self.0.location == other.0.location && self.program() == other.program()
    }
}

impl Eq for Class {}

impl Hash for Class {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.location.hash(state);
    }
}
