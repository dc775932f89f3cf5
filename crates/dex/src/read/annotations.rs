//! Annotations, and the directory that associates them with a class and its members.

use crate::raw::{AnnotationsDirectory, ClassDef, MemberAnnotations, U32};
use crate::{
    AnnotationOff, AnnotationSetOff, Cursor, DexFile, EncodedValues, Error, FieldIdx, MethodIdx,
    ParameterSetsOff, Result, TypeIdx,
};

/// The visibility of an annotation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Visibility {
    /// Visible to compilers and other tools.
    Build,
    /// Visible to the app, through reflection.
    Runtime,
    /// Visible to the runtime system.
    System,
}

impl Visibility {
    /// Every visibility with its name in smali, in order of their codes.
    pub const ALL: [(Self, &'static str); 3] =
        [(Self::Build, "build"), (Self::Runtime, "runtime"), (Self::System, "system")];

    /// The name in smali.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

/// An annotation on a class, a member or a parameter.
#[derive(Debug, Clone, Copy)]
pub struct Annotation<'a> {
    /// The annotation's visibility.
    pub visibility: Visibility,
    /// The annotation's class.
    pub ty: TypeIdx,
    /// The elements, each with its name.
    pub elements: EncodedValues<'a>,
}

/// The offsets of the annotations of a class and of its members. Each list is sorted by member index.
#[derive(Debug, Clone, Copy, Default)]
pub struct Directory<'a> {
    /// The class's own annotations.
    pub class: Option<AnnotationSetOff>,
    /// The annotated fields, each with its set.
    pub fields: &'a [MemberAnnotations],
    /// The annotated methods, each with its set.
    pub methods: &'a [MemberAnnotations],
    /// The methods with annotated parameters, each with its list of sets.
    pub parameters: &'a [MemberAnnotations],
}

impl<'a> Directory<'a> {
    /// Reads the directory at the cursor.
    pub fn read(cursor: &mut Cursor<'a>) -> Result<Self> {
        let header: &AnnotationsDirectory = cursor.read_record()?;
        Ok(Self {
            class: AnnotationSetOff::new(header.class_annotations_off.get()),
            fields: cursor.read_records(header.fields_size.get() as usize)?,
            methods: cursor.read_records(header.methods_size.get() as usize)?,
            parameters: cursor.read_records(header.parameters_size.get() as usize)?,
        })
    }

    /// A field's annotations.
    #[inline]
    pub fn field(&self, field: FieldIdx) -> Option<AnnotationSetOff> {
        AnnotationSetOff::new(find_member_offset(self.fields, field.0))
    }

    /// A method's annotations.
    #[inline]
    pub fn method(&self, method: MethodIdx) -> Option<AnnotationSetOff> {
        AnnotationSetOff::new(find_member_offset(self.methods, method.0))
    }

    /// The annotations of a method's parameters.
    #[inline]
    pub fn parameters(&self, method: MethodIdx) -> Option<ParameterSetsOff> {
        ParameterSetsOff::new(find_member_offset(self.parameters, method.0))
    }
}

#[inline]
fn find_member_offset(entries: &[MemberAnnotations], member: u32) -> u32 {
    let entry_index = entries.binary_search_by_key(&member, |entry| entry.member_idx.get());
    entry_index.map_or(0, |entry_index| entries[entry_index].annotations_off.get())
}

impl<'a> DexFile<'a> {
    /// A class's annotations directory, which is empty if it has none.
    pub fn directory(&self, class: &ClassDef) -> Result<Directory<'a>> {
        match class.annotations_off.get() {
            0 => Ok(Directory::default()),
            offset => Directory::read(&mut self.cursor(offset)),
        }
    }

    /// The annotations of a set, which is empty if there is no offset.
    #[inline]
    pub fn annotation_set(
        &self,
        offset: Option<AnnotationSetOff>,
    ) -> Result<impl Iterator<Item = AnnotationOff> + Clone + use<'a>> {
        Ok(self.read_offset_list(offset.map(AnnotationSetOff::get))?.filter_map(AnnotationOff::new))
    }

    /// Returns each parameter's annotation set. There may be fewer sets than the method has parameters.
    #[inline]
    pub fn parameter_sets(
        &self,
        offset: Option<ParameterSetsOff>,
    ) -> Result<impl ExactSizeIterator<Item = Option<AnnotationSetOff>> + Clone + use<'a>> {
        Ok(self.read_offset_list(offset.map(ParameterSetsOff::get))?.map(AnnotationSetOff::new))
    }

    #[inline]
    fn read_offset_list(
        &self,
        list: Option<u32>,
    ) -> Result<impl ExactSizeIterator<Item = u32> + Clone + use<'a>> {
        let entries: &[U32] = list.map_or(Ok(&[][..]), |offset| self.cursor(offset).read_list())?;
        Ok(entries.iter().map(|entry| entry.get()))
    }

    /// Reads the annotation at `offset`.
    #[inline]
    pub fn annotation(&self, offset: AnnotationOff) -> Result<Annotation<'a>> {
        let mut cursor = self.cursor(offset.get());
        let code = cursor.read_u8()?;
        let &(visibility, _) = Visibility::ALL.get(usize::from(code)).ok_or_else(|| {
            Error::malformed_at(
                offset.get() as usize,
                format_args!("an annotation has the unknown visibility {code}"),
            )
        })?;
        let (ty, len) = (TypeIdx(cursor.read_uleb()?), cursor.read_count()?);
        Ok(Annotation { visibility, ty, elements: EncodedValues::elements(cursor, len as u32) })
    }
}
