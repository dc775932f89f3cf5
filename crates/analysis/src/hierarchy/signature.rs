//! The name and type that identify a member within a class.

use std::cmp::Ordering;
use std::iter;

use dexsmith_dex::{
    DexFile, Error, FieldId, FieldIdx, MethodId, MethodIdx, Mutf8, Mutf8Buf, Pool, Reference, Result,
    TypeList,
};
use rayon::iter::Either;

use crate::limits::MAX_SIGNATURE_LENGTH;
use crate::platform::PlatformMember;

/// Whether a member is a field or a method.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "self-explanatory")]
pub enum MemberKind {
    Field,
    Method,
}

/// The name and type of a member, without its class. Signatures from different files are comparable.
#[derive(Debug, Clone, Copy)]
pub enum Signature<'s> {
    /// An entry of a DEX file's field pool.
    Field(&'s DexFile<'s>, FieldId),
    /// An entry of a DEX file's method pool.
    Method(&'s DexFile<'s>, MethodId),
    /// A signature that is independent of any file.
    Owned(&'s SignatureBuf),
    /// An entry of the platform database.
    Platform(PlatformMember),
}

impl<'s> Signature<'s> {
    /// Reads the signature of `member`, an entry of the field or method pool of `dex`.
    #[inline]
    pub fn from_reference(dex: &'s DexFile<'s>, member: impl Into<Reference>) -> Result<Self> {
        let Reference { pool, index } = member.into();
        match pool {
            Pool::Field => Ok(Self::Field(dex, dex.field_id(FieldIdx(index))?)),
            Pool::Method => Ok(Self::Method(dex, dex.method_id(MethodIdx(index))?)),
            _ => Err(Error::malformed(format_args!("{pool} {index} is not a field or a method"))),
        }
    }

    /// Returns whether this is the signature of a field or of a method.
    #[inline]
    pub fn kind(self) -> MemberKind {
        match self {
            Self::Field(..) => MemberKind::Field,
            Self::Method(..) => MemberKind::Method,
            Self::Owned(signature) => signature.kind,
            Self::Platform(member) => member.kind,
        }
    }

    /// Returns the name of the member.
    #[inline]
    pub fn name(self) -> Result<Mutf8<'s>> {
        match self {
            Self::Field(dex, FieldId { name, .. }) | Self::Method(dex, MethodId { name, .. }) => {
                dex.string(name)
            }
            Self::Owned(signature) => Ok(signature.name()),
            Self::Platform(member) => Ok(member.name()),
        }
    }

    /// Copies the signature out of its file. Fails if it is unreadable, or longer than 1 MiB.
    pub fn to_buf(self) -> Result<SignatureBuf> {
        let mut builder = SignatureBuilder::new(self.name()?);
        for descriptor in self.types()? {
            builder.push_type(descriptor?);
            if builder.bytes.len() > MAX_SIGNATURE_LENGTH {
                return Err(Error::limit_exceeded("a member's signature is longer than 1 MiB"));
            }
        }
        Ok(builder.finish(self.kind()))
    }

    /// Compares the types of two signatures of the same kind, in the order of a DEX file's pools.
    pub(crate) fn compare_types(self, other: Signature<'_>) -> Result<Ordering> {
        if let (Self::Owned(left), Signature::Owned(right)) = (self, other) {
            return Ok(left.type_bytes().cmp(&right.type_bytes()));
        }
        let (mut left_types, mut right_types) = (self.types()?, other.types()?);
        loop {
            match (left_types.next().transpose()?, right_types.next().transpose()?) {
                (Some(left), Some(right)) if left == right => {}
                (left, right) => return Ok(left.cmp(&right)),
            }
        }
    }

    /// Returns the type of a field, or the return type of a method and then its parameter types.
    pub fn types(self) -> Result<impl Iterator<Item = Result<Mutf8<'s>>>> {
        let iter_pool_types = |dex: &'s DexFile<'s>, first, rest: TypeList<'s>| {
            Either::Left(iter::once(first).chain(rest.iter()).map(|ty| dex.descriptor(ty)))
        };
        Ok(match self {
            Self::Field(dex, field) => iter_pool_types(dex, field.ty, TypeList::default()),
            Self::Method(dex, method) => {
                let proto = dex.proto(method.proto)?;
                iter_pool_types(dex, proto.return_type, proto.parameters)
            }
            Self::Owned(signature) => Either::Right(Either::Left(signature.types().map(Ok))),
            Self::Platform(member) => {
                Either::Right(Either::Right(member.types().map(|ty| -> Result<Mutf8<'s>> { Ok(ty) })))
            }
        })
    }
}

/// An owned [`Signature`]. Signatures are ordered like a DEX file's pools, with fields before methods.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SignatureBuf {
    kind: MemberKind,
    name_length: u32,
    /// The name, then each type descriptor preceded by a NUL byte, which MUTF-8 never contains.
    bytes: Box<[u8]>,
}

impl SignatureBuf {
    /// Creates the signature of a field with the type descriptor `ty`.
    pub fn field(name: Mutf8<'_>, ty: Mutf8<'_>) -> Self {
        Self::new(MemberKind::Field, name, [ty])
    }

    /// Creates the signature of a method from the descriptors of its parameter and return types.
    pub fn method<'t>(
        name: Mutf8<'_>,
        parameters: impl IntoIterator<Item = Mutf8<'t>>,
        return_type: Mutf8<'t>,
    ) -> Self {
        Self::new(MemberKind::Method, name, iter::once(return_type).chain(parameters))
    }

    fn new<'t>(kind: MemberKind, name: Mutf8<'_>, types: impl IntoIterator<Item = Mutf8<'t>>) -> Self {
        let mut builder = SignatureBuilder::new(name);
        types.into_iter().for_each(|descriptor| builder.push_type(descriptor));
        builder.finish(kind)
    }

    /// Returns whether this is the signature of a field or of a method.
    pub fn kind(&self) -> MemberKind {
        self.kind
    }

    /// Returns the name of the member.
    #[inline]
    pub fn name(&self) -> Mutf8<'_> {
        Mutf8::new(&self.bytes[..self.name_length as usize])
    }

    /// Returns the type descriptor of a field, or the prototype of a method, such as `(I)V`.
    pub fn to_descriptor(&self) -> Mutf8Buf {
        let (mut descriptor, mut types) = (Mutf8Buf::default(), self.types());
        let result_type = types.next().unwrap_or_default();
        if self.kind == MemberKind::Method {
            let parentheses = [Mutf8::new(b"("), Mutf8::new(b")")];
            iter::once(parentheses[0])
                .chain(types)
                .chain([parentheses[1]])
                .for_each(|part| descriptor.push(part));
        }
        descriptor.push(result_type);
        descriptor
    }

    /// Returns the size of the name and the descriptors in bytes, for charging a budget.
    pub fn byte_length(&self) -> usize {
        self.bytes.len()
    }

    /// Returns all type descriptors with their separators. No descriptor is a prefix of another, so these strings
    /// have the same order as the lists of descriptors.
    #[inline]
    fn type_bytes(&self) -> Mutf8<'_> {
        Mutf8::new(&self.bytes[self.name_length as usize..])
    }

    fn types(&self) -> impl Iterator<Item = Mutf8<'_>> {
        self.type_bytes().as_bytes().split(|&byte| byte == 0).skip(1).map(Mutf8::new)
    }
}

impl Ord for SignatureBuf {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.kind, self.name(), self.type_bytes()).cmp(&(other.kind, other.name(), other.type_bytes()))
    }
}

impl PartialOrd for SignatureBuf {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Encodes the `bytes` of a [`SignatureBuf`].
struct SignatureBuilder {
    name_length: u32,
    bytes: Vec<u8>,
}

impl SignatureBuilder {
    fn new(name: Mutf8<'_>) -> Self {
        const TYPICAL_SIGNATURE_LENGTH: usize = 128;
        let mut bytes = Vec::with_capacity(TYPICAL_SIGNATURE_LENGTH);
        bytes.extend_from_slice(name.as_bytes());
        Self { name_length: bytes.len() as u32, bytes }
    }

    #[inline]
    fn push_type(&mut self, descriptor: Mutf8<'_>) {
        self.bytes.push(0);
        self.bytes.extend_from_slice(descriptor.as_bytes());
    }

    fn finish(self, kind: MemberKind) -> SignatureBuf {
        SignatureBuf { kind, name_length: self.name_length, bytes: self.bytes.as_slice().into() }
    }
}
