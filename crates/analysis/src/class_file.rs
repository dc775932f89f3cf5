//! Reads the declarations in JVM class files, so that a JAR such as `android.jar` can be on a classpath.
//!
//! Only the constant pool, the header and the member tables are read. Attributes, code among them, are skipped by
//! their length, so no input can make the reader recurse. Names are MUTF-8, as in a DEX file.

use dexsmith_base::bytes::take;
use dexsmith_base::{Error, Mutf8, Mutf8Buf, Result};
use dexsmith_dex::{AccessFlags, descriptor};
use zerocopy::FromBytes;
use zerocopy::big_endian::{U16, U32};

use crate::hierarchy::{ClassHeader, ClassProvider, MemberCoverage, MemberKind, MemberTable, SignatureBuf};
use crate::limits::MAX_CLASS_FILE_EXPANSION;
use crate::platform::is_platform_name;

/// The declaration of a class and of its members.
#[derive(Debug, Clone)]
pub struct ClassFile {
    descriptor: Mutf8Buf,
    access: AccessFlags,
    superclass: Option<Mutf8Buf>,
    interfaces: Vec<Mutf8Buf>,
    members: MemberTable,
}

impl ClassFile {
    /// Parses the class file `bytes`, of any version.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader {
            rest: bytes,
            constants: Vec::new(),
            remaining_name_bytes: MAX_CLASS_FILE_EXPANSION * bytes.len(),
        };
        reader.read_class().ok_or_else(|| {
            let offset = bytes.len() - reader.rest.len();
            Error::malformed(format_args!("the class file is malformed at or before offset {offset:#x}"))
        })
    }

    /// Returns the descriptor of the class.
    pub fn descriptor(&self) -> Mutf8<'_> {
        self.descriptor.as_mutf8()
    }

    /// Returns the members that the class declares.
    pub fn members(&self) -> &MemberTable {
        &self.members
    }
}

impl ClassProvider for Vec<ClassFile> {
    fn class_count(&self) -> usize {
        self.len()
    }

    fn read_header(&self, class_index: usize) -> ClassHeader<'_> {
        let class = &self[class_index];
        ClassHeader {
            descriptor: class.descriptor.as_mutf8(),
            access: class.access,
            superclass: class.superclass.as_ref().map(Mutf8Buf::as_mutf8),
            interfaces: class.interfaces.iter().map(Mutf8Buf::as_mutf8).collect(),
        }
    }

    fn read_members(&self, class_index: usize) -> MemberTable {
        self[class_index].members.clone()
    }

    fn get_member_coverage(&self, class_index: usize) -> MemberCoverage {
        // An SDK's stubs omit the hidden members.
        match is_platform_name(self[class_index].descriptor.as_mutf8()) {
            true => MemberCoverage::PublicApi,
            false => MemberCoverage::Complete,
        }
    }
}

#[derive(Clone, Copy)]
enum Constant<'a> {
    Utf8(Mutf8<'a>),
    Class { name_index: usize },
    Other,
}

/// Each method returns `None` if the file is malformed.
struct Reader<'a> {
    rest: &'a [u8],
    constants: Vec<Constant<'a>>,
    /// Bounds the total length of the names that are copied, since many members can share a long one.
    remaining_name_bytes: usize,
}

impl<'a> Reader<'a> {
    fn read_class(&mut self) -> Option<ClassFile> {
        const MAGIC: u32 = 0xcafe_babe;
        /// `ACC_SUPER` has no counterpart in a DEX file.
        const SUPER_FLAG: AccessFlags = AccessFlags::SYNCHRONIZED;
        let [magic, _version] = self.read::<[U32; 2]>()?;
        (magic == MAGIC).then_some(())?;
        self.read_constants()?;
        let (access, descriptor) = (self.read_access()? - SUPER_FLAG, self.read_class_reference()??);
        let superclass = self.read_class_reference()?;
        let interfaces =
            (0..self.read_u16()?).map(|_| self.read_class_reference()?).collect::<Option<_>>()?;
        let mut members = Vec::new();
        for kind in [MemberKind::Field, MemberKind::Method] {
            for index in 0..self.read_u16()? {
                let (signature, access) = self.read_member(kind)?;
                members.push((signature, index as u32, access));
            }
        }
        Some(ClassFile { descriptor, access, superclass, interfaces, members: members.into_iter().collect() })
    }

    /// Reads the constant pool, whose tags are those of section 4.4 of the JVM specification.
    fn read_constants(&mut self) -> Option<()> {
        let constant_count = self.read_u16()?;
        self.constants.push(Constant::Other);
        while self.constants.len() < constant_count {
            let constant = match self.read::<u8>()? {
                1 => self
                    .read_u16()
                    .and_then(|length| self.read_bytes(length))
                    .map(Mutf8::new)
                    .map(Constant::Utf8),
                7 => self.read_u16().map(|name_index| Constant::Class { name_index }),
                // A long or a double occupies two indices.
                5 | 6 => {
                    self.constants.push(Constant::Other);
                    self.skip_constant(8)
                }
                3 | 4 | 9..=12 | 17 | 18 => self.skip_constant(4),
                15 => self.skip_constant(3),
                8 | 16 | 19 | 20 => self.skip_constant(2),
                _ => None,
            };
            self.constants.push(constant?);
        }
        Some(())
    }

    fn skip_constant(&mut self, length: usize) -> Option<Constant<'a>> {
        self.read_bytes(length).map(|_| Constant::Other)
    }

    fn read_member(&mut self, kind: MemberKind) -> Option<(SignatureBuf, AccessFlags)> {
        let (mut access, name_index, type_index) = (self.read_access()?, self.read_u16()?, self.read_u16()?);
        let (name, ty) = (self.get_text(name_index)?, self.get_text(type_index)?);
        for _ in 0..self.read_u16()? {
            let (_name_index, length) = (self.read_u16()?, self.read::<U32>()?);
            self.read_bytes(length.get() as usize)?;
        }
        let signature = match kind {
            MemberKind::Field => SignatureBuf::field(name, ty),
            MemberKind::Method => {
                access.set(AccessFlags::CONSTRUCTOR, name.as_bytes().starts_with(b"<"));
                let (parameters, return_type) = descriptor::split_method(ty)?;
                SignatureBuf::method(name, parameters, return_type)
            }
        };
        Some((signature, access))
    }

    /// Reads the index of a class constant, and returns its descriptor. The inner value is `None` for index zero.
    fn read_class_reference(&mut self) -> Option<Option<Mutf8Buf>> {
        match self.read_u16()? {
            0 => Some(None),
            index if let Some(&Constant::Class { name_index }) = self.constants.get(index) => {
                self.get_text(name_index).map(|name| Some(descriptor::from_class_name(name)))
            }
            _ => None,
        }
    }

    fn get_text(&mut self, index: usize) -> Option<Mutf8<'a>> {
        let &Constant::Utf8(text) = self.constants.get(index)? else { return None };
        self.remaining_name_bytes = self.remaining_name_bytes.checked_sub(text.as_bytes().len())?;
        Some(text)
    }

    fn read_access(&mut self) -> Option<AccessFlags> {
        self.read_u16().map(|bits| AccessFlags::from_bits_retain(bits as u32))
    }

    fn read_u16(&mut self) -> Option<usize> {
        self.read::<U16>().map(|value| value.get().into())
    }

    fn read_bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }

    fn read<T: FromBytes>(&mut self) -> Option<T> {
        take(&mut self.rest)
    }
}
