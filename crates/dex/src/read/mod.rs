//! The reader: views that borrow from one byte slice and decode only what is asked for.

mod annotations;
mod class;
mod code;
mod debug;
mod describe;
mod file;
mod items;
mod pools;
mod values;

pub use annotations::{Annotation, Directory, Visibility};
pub use class::{ClassData, EncodedMember, MemberList};
pub use code::{Code, Handler, Handlers, Try};
pub use debug::{DebugEvent, DebugEvents, DebugInfo};
pub use file::{DexFile, detect_unsupported_format};
pub use pools::{FieldId, HandleKind, MethodHandle, MethodId, Proto, TypeList};
pub use values::{CallSite, EncodedValue, EncodedValues};
