//! New and edited code: the editing form, and the fragments from which the linker reads it.

mod body;
mod debug;
mod fragment;
mod import;
mod labels;
mod lift;
mod lower;
mod member_keys;
mod register_shift;
mod revision;
mod symbols;
mod tries;

pub use body::{Body, Catch, Label, Node, Statement};
pub use fragment::{Checkpoint, Fragment, FragmentFile};
pub use labels::LabelIndex;
pub use lower::{LowerError, LowerErrorKind, Lowering};
pub use member_keys::MemberKey;
pub use register_shift::RegisterShift;
pub use revision::Revision;
pub use tries::TryRange;
