//! Printer options.

use std::sync::Arc;

use super::ResourceNames;

/// Printer options. The defaults are baksmali's, and all fields but `canonical` correspond to its options.
///
/// There is no API level, because every opcode that Android has ever loaded from an app has one meaning.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// Prints `.locals` instead of `.registers`.
    pub use_locals: bool,
    /// Numbers labels sequentially instead of by address.
    pub sequential_labels: bool,
    /// Prints a comment with the code address above each instruction.
    pub code_offsets: bool,
    /// Omits the class from references to the current class's members.
    pub implicit_references: bool,
    /// Prints line numbers, and the names of parameters and locals.
    pub debug_info: bool,
    /// Prints a comment that describes each call to a synthetic `access$` method.
    pub accessor_comments: bool,
    /// Names the parameter registers `p0`, `p1` and so on.
    pub parameter_registers: bool,
    /// Names to print next to constants that are resource ids.
    pub resources: Option<Arc<ResourceNames>>,
    /// Omits details without semantic effect, so that equivalent code has equal text, which still assembles.
    ///
    /// Labels are sequential, `goto` and `const-string` show no width, and call sites are named after
    /// their method. Adjacent equal tries are joined. Alignment `nop`s, unused switch tables, repeated
    /// handlers, default static values, debug events past the code's end and all guessed comments are dropped.
    pub canonical: bool,
}

dexsmith_base::impl_setters!(Options {
    with_use_locals => use_locals: bool,
    with_sequential_labels => sequential_labels: bool,
    with_code_offsets => code_offsets: bool,
    with_implicit_references => implicit_references: bool,
    with_debug_info => debug_info: bool,
    with_accessor_comments => accessor_comments: bool,
    with_parameter_registers => parameter_registers: bool,
    with_resources => resources: Option<Arc<ResourceNames>>,
    with_canonical => canonical: bool,
});

impl Default for Options {
    fn default() -> Self {
        Self {
            use_locals: false,
            sequential_labels: false,
            code_offsets: false,
            implicit_references: false,
            debug_info: true,
            accessor_comments: true,
            parameter_registers: true,
            resources: None,
            canonical: false,
        }
    }
}

impl Options {
    /// The options for showing differences between two versions of code. See [`canonical`](#structfield.canonical).
    pub fn canonical() -> Self {
        Self { canonical: true, ..Self::default() }
    }

    /// Returns these options with the settings that `canonical` implies.
    pub(super) fn effective(&self) -> Self {
        Self {
            sequential_labels: self.sequential_labels || self.canonical,
            code_offsets: self.code_offsets && !self.canonical,
            accessor_comments: self.accessor_comments && !self.canonical,
            ..self.clone()
        }
    }
}
