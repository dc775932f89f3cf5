//! The register layout of a method after insertion.

use dexsmith_dex::{Body, Node, RegisterShift};

/// The number of registers that inserted code requires for each purpose. All insertions into a method share them,
/// except for the temporaries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(super) struct RegisterRequirements {
    /// The lowest registers, through which a value passes if its register is out of an operand's range.
    pub scratch_count: u32,
    pub temporary_count: u32,
    /// For the copies to which inserted code applies `check-cast`.
    pub cast_count: u32,
    /// For copies of a call's arguments.
    pub argument_count: u32,
    /// For the result of a call or of the method.
    pub result_count: u32,
    /// For making the arguments of an inserted `/range` call contiguous.
    pub staging_count: u32,
    /// One for each monitor that an inserted return must release.
    pub lock_count: u32,
    /// For saving the method's values in the scratch registers.
    pub saved_count: u32,
}

/// Raises `requirement` to at least `count`.
pub(super) fn require_registers(requirement: &mut u32, count: u32) {
    *requirement = count.max(*requirement);
}

/// The first register of each area of the enlarged frame. The frame contains the method's original registers, the
/// areas of [`RegisterRequirements`], and the parameters, in that order.
#[derive(Debug, Clone, Copy)]
pub(super) struct FrameLayout {
    pub requirements: RegisterRequirements,
    /// The original registers below `fixed_count` keep their numbers.
    pub fixed_count: u32,
    /// Renumbers the original code's parameter registers to the end of the frame. If
    /// `None`, the original code keeps its registers, and the parameters are copied to them on entry.
    pub parameter_shift: Option<RegisterShift>,
    pub temporary_base: u32,
    pub cast_base: u32,
    pub argument_base: u32,
    pub result_base: u32,
    pub staging_base: u32,
    pub lock_base: u32,
    pub saved_base: u32,
    pub parameter_base: u32,
}

impl FrameLayout {
    /// Lays out the frame for `body`. `must_copy_parameters` is true if the method overwrites a parameter whose entry
    /// value inserted code reads.
    pub fn new(body: &Body, requirements: RegisterRequirements, must_copy_parameters: bool) -> Self {
        let local_count = u32::from(body.registers - body.ins);
        let shifted = Self::with_fixed_count(local_count, requirements);
        let shift = RegisterShift { first: local_count, distance: shifted.parameter_base - local_count };
        if !must_copy_parameters && shift.is_encodable(body) {
            return Self { parameter_shift: Some(shift), ..shifted };
        }
        Self::with_fixed_count(body.registers.into(), requirements)
    }

    fn with_fixed_count(fixed_count: u32, requirements: RegisterRequirements) -> Self {
        let temporaries = fixed_count.max(requirements.scratch_count);
        let casts = temporaries + requirements.temporary_count;
        let result = casts + requirements.cast_count;
        let arguments = result + requirements.result_count;
        let staging = arguments + requirements.argument_count;
        let locks = staging + requirements.staging_count;
        let saved = locks + requirements.lock_count;
        let parameters = saved + requirements.saved_count;
        Self {
            requirements,
            fixed_count,
            parameter_shift: None,
            temporary_base: temporaries,
            cast_base: casts,
            argument_base: arguments,
            result_base: result,
            staging_base: staging,
            lock_base: locks,
            saved_base: saved,
            parameter_base: parameters,
        }
    }

    /// Maps a `node` of the original code to this layout.
    pub fn renumber_node(&self, node: &Node) -> Node {
        self.parameter_shift.map_or_else(|| node.clone(), |shift| shift.shift_node(node))
    }

    /// Maps a `register` of the original code to this layout.
    pub fn renumber_register(&self, register: u16) -> u32 {
        self.parameter_shift.map_or(register.into(), |shift| shift.shift_register(register.into()))
    }
}
