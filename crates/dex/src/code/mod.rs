//! The instruction set.

mod format;
mod instruction;
mod opcode;
mod operator;
mod stream;
mod table;

pub use format::Format;
pub use instruction::{EncodeError, Instruction};
pub use opcode::{AccessType, InvokeKind, Opcode, OpcodeKind, Operand, RegisterKind};
pub use operator::{BinaryOperator, Condition, NanBias, NumericType, UnaryOperator};
pub(crate) use stream::{ARRAY_DATA, PACKED_SWITCH, SPARSE_SWITCH};
pub use stream::{DecodedElement, IndexOperand, Instructions, Payload, Undecoded};
