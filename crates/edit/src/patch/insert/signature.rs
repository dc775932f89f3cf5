//! Method and call signatures, reduced to what selects a `move` opcode.

use dexsmith_dex::{
    CallSite, CallSiteIdx, DexFile, Error, Instruction, InvokeKind, Method, MethodIdx, Mutf8, Opcode,
    OpcodeKind, ProtoIdx, RegisterKind, Result, TypeIdx, descriptor,
};

/// The three kinds of value, each of which has its own `move` opcodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ValueKind {
    Word,
    Wide,
    Object,
}

impl ValueKind {
    /// Returns `None` for the operand of an equality test, which may be a word or an object.
    pub fn from_operand(kind: RegisterKind) -> Option<Self> {
        match kind {
            RegisterKind::IntOrObject => None,
            RegisterKind::Object => Some(Self::Object),
            _ if kind.is_wide() => Some(Self::Wide),
            _ => Some(Self::Word),
        }
    }

    fn from_descriptor(descriptor: Mutf8<'_>) -> Self {
        match descriptor::shorty(descriptor) {
            b'L' => Self::Object,
            b'J' | b'D' => Self::Wide,
            _ => Self::Word,
        }
    }

    /// The number of registers that a value occupies.
    pub fn width(self) -> u32 {
        if self == Self::Wide { 2 } else { 1 }
    }

    /// The `move` opcodes, in order of increasing size and register range.
    pub fn move_opcodes(self) -> [Opcode; 3] {
        match self {
            Self::Word => [Opcode::MOVE, Opcode::MOVE_FROM16, Opcode::MOVE_16],
            Self::Wide => [Opcode::MOVE_WIDE, Opcode::MOVE_WIDE_FROM16, Opcode::MOVE_WIDE_16],
            Self::Object => [Opcode::MOVE_OBJECT, Opcode::MOVE_OBJECT_FROM16, Opcode::MOVE_OBJECT_16],
        }
    }

    pub fn move_result_opcode(self) -> Opcode {
        match self {
            Self::Word => Opcode::MOVE_RESULT,
            Self::Wide => Opcode::MOVE_RESULT_WIDE,
            Self::Object => Opcode::MOVE_RESULT_OBJECT,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Signature {
    /// The receiver, if there is one, followed by the declared parameters.
    pub parameters: Vec<ValueKind>,
    /// `None` for `void`.
    pub result: Option<ValueKind>,
}

impl Signature {
    pub fn from_method(dex: &DexFile<'_>, method: &Method) -> Result<Self> {
        Self::from_proto(dex, dex.method_id(method.id)?.proto, !method.is_static())
    }

    /// Reads the signature of `call`, which is an `invoke`, or a `filled-new-array` with `element_count` elements.
    pub fn from_call(dex: &DexFile<'_>, call: &Instruction, element_count: usize) -> Result<Self> {
        match call.opcode.kind() {
            OpcodeKind::Invoke(InvokeKind::Polymorphic) => Self::from_proto(dex, call.proto, true),
            OpcodeKind::Invoke(InvokeKind::Custom) => {
                let call_site = CallSite::parse(dex.call_site(CallSiteIdx(call.index))?)
                    .ok_or_else(|| Error::malformed("a call site has no method type"))?;
                Self::from_proto(dex, call_site.method_type, false)
            }
            OpcodeKind::Invoke(kind) => {
                Self::from_proto(dex, dex.method_id(MethodIdx(call.index))?.proto, kind != InvokeKind::Static)
            }
            _ => {
                let array_type = dex.descriptor(TypeIdx(call.index))?.as_bytes();
                let element = if matches!(array_type, [_, b'L' | b'[', ..]) {
                    ValueKind::Object
                } else {
                    ValueKind::Word
                };
                Ok(Self { parameters: vec![element; element_count], result: Some(ValueKind::Object) })
            }
        }
    }

    fn from_proto(dex: &DexFile<'_>, proto: ProtoIdx, has_receiver: bool) -> Result<Self> {
        let proto = dex.proto(proto)?;
        let declared = proto.parameters.iter().map(|ty| dex.descriptor(ty).map(ValueKind::from_descriptor));
        let parameters = has_receiver.then_some(Ok(ValueKind::Object)).into_iter().chain(declared);
        let return_type = dex.descriptor(proto.return_type)?;
        Ok(Self {
            parameters: parameters.collect::<Result<_>>()?,
            result: (return_type != "V").then(|| ValueKind::from_descriptor(return_type)),
        })
    }

    /// The number of registers that the parameters occupy.
    pub fn register_count(&self) -> u32 {
        self.parameters.iter().map(|kind| kind.width()).sum()
    }

    /// The register offset and the kind of each parameter.
    pub fn parameter_offsets(&self) -> impl Iterator<Item = (u32, ValueKind)> {
        self.parameters
            .iter()
            .scan(0, |offset, &kind| Some((std::mem::replace(offset, *offset + kind.width()), kind)))
    }

    /// The kind of the parameter that starts at register `offset`.
    pub fn get_kind(&self, offset: u32) -> Option<ValueKind> {
        self.parameter_offsets().find(|&(start, _)| start == offset).map(|(_, kind)| kind)
    }
}
