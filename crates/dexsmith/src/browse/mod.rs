//! An app's classes, members, annotations and instructions as lazily decoded objects.
//!
//! Each object shares ownership of a [`Program`], so it has no lifetime parameter, can be sent to another
//! thread, and is not affected by later edits of the app.
//!
//! ```
//! use dexsmith::{App, EditOptions, Patch};
//!
//! let smali = r#"
//!     .class Lcom/example/Gate;
//!     .super Ljava/lang/Object;
//!     .method static name()Ljava/lang/String;
//!         .locals 1
//!         const-string v0, "gate"
//!         return-object v0
//!     .end method"#;
//! let (app, _) = App::from_patch(&Patch::parse("Gate.smali", smali)?, &EditOptions::default())?;
//!
//! let method = app.program()?.method(&"com.example.Gate.name".parse()?)?;
//! assert_eq!(method.instructions()?[0].string()?.unwrap(), "gate");
//! # Ok::<(), dexsmith::Error>(())
//! ```

mod class;
mod constant;
mod instruction;
mod member;
mod pool;
mod program;

pub use class::Class;
pub use constant::{Annotation, Constant};
pub use instruction::Instruction;
pub use member::{Field, Method};
pub use pool::format_pool;
pub use program::Program;
