//! Builds a method's new body from its original code and the templates at their insertion points.

mod calls;

use std::ops::Range;

use dexsmith_dex::{
    Body, Catch, DebugEvent, Error, Instruction, Label, LowerErrorKind, MAX_CATCHES, Mutf8, Node, OpcodeKind,
    Result,
};
use dexsmith_smali::patch::{Point, Register};
use foldhash::HashMap;

use super::emit::{Emitter, Operand};
use super::frame::{FrameLayout, RegisterRequirements, require_registers};
use super::instantiate::{Importer, Scope};
use super::signature::{Signature, ValueKind};
use super::target::TargetMethod;
use super::template::Template;
use crate::NamedRegisters;

type Templates<'t> = Vec<&'t Template<'t>>;

/// The templates to insert into one method. At each insertion point, they run in patch order.
#[derive(Default)]
pub(super) struct InsertionPlan<'t> {
    pub entry: Templates<'t>,
    pub exit: Templates<'t>,
    /// Keyed by the address of the call.
    pub calls: HashMap<u32, CallHooks<'t>>,
    /// Every template once, in patch order.
    pub templates: Templates<'t>,
}

/// The templates to insert around one call.
pub(super) struct CallHooks<'t> {
    /// The signature of the callee.
    pub signature: Signature,
    pub before: Templates<'t>,
    pub after: Templates<'t>,
}

/// Returns the new body of `target` and the registers that have symbolic names, or `None` if the frame would exceed
/// 65,535 registers.
///
/// The register requirements depend on the frame layout, and the layout on the requirements. So the body is emitted
/// for a minimal layout first, and again for larger ones until the requirements stop growing.
pub(super) fn weave_method(
    target: &TargetMethod<'_>,
    plan: &InsertionPlan<'_>,
    importer: &mut Importer<'_>,
) -> Result<Option<(Body, Vec<NamedRegisters>)>> {
    let (mut group_temporaries, mut requirements) = (Vec::new(), RegisterRequirements::default());
    for group in plan.templates.chunk_by(|left, right| left.group == right.group) {
        let count = group.iter().map(|template| template.temporary_count).max().unwrap_or(0);
        group_temporaries
            .push((group[0].group, requirements.temporary_count..requirements.temporary_count + count));
        requirements.temporary_count += count;
        if requirements.temporary_count > u16::MAX.into() {
            return Ok(None);
        }
    }
    requirements.cast_count =
        plan.templates.iter().map(|template| template.cast_copies.len() as u32).max().unwrap_or(0);
    let must_copy_parameters = reads_overwritten_parameter(target, plan);
    let mut call_templates = plan.calls.values().flat_map(|hooks| hooks.before.iter().chain(&hooks.after));
    let tracks_locks = call_templates.any(|template| template.has_return);
    loop {
        let layout = FrameLayout::new(target.body, requirements, must_copy_parameters);
        let Ok(registers) = u16::try_from(layout.parameter_base + u32::from(target.body.ins)) else {
            return Ok(None);
        };
        let body = Body {
            registers,
            ins: target.body.ins,
            label_count: target.body.label_count,
            statements: Vec::with_capacity(target.body.statements.len() + 32),
            parameter_names: target.body.parameter_names.clone(),
            catches: Vec::new(),
        };
        let mut weaver = Weaver {
            target,
            plan,
            importer,
            group_temporaries: &group_temporaries,
            emitter: Emitter::new(body, layout),
            tracks_locks,
            try_gaps: Vec::new(),
            resume_labels: HashMap::default(),
        };
        weaver.emit_method()?;
        if weaver.emitter.requirements == requirements {
            let name_registers = |letter, base: u32, offsets: &Range<u32>| NamedRegisters {
                letter,
                registers: base + offsets.start..base + offsets.end,
            };
            let temporaries = group_temporaries
                .iter()
                .map(|(_, offsets)| name_registers('t', layout.temporary_base, offsets));
            let names = temporaries.chain([name_registers(
                'a',
                layout.argument_base,
                &(0..requirements.argument_count),
            )]);
            return Ok(Some((
                weaver.emitter.into_body(),
                names.filter(|named| !named.registers.is_empty()).collect(),
            )));
        }
        requirements = weaver.emitter.requirements;
    }
}

/// Whether a template other than an entry template uses a parameter register that `target` writes.
fn reads_overwritten_parameter(target: &TargetMethod<'_>, plan: &InsertionPlan<'_>) -> bool {
    let templates = plan.templates.iter().filter(|template| *template.point != Point::Entry);
    templates.flat_map(|template| &template.bound_uses).any(|usage| match usage.name {
        Register::Parameter(number) => {
            (0..usage.width()).any(|half| target.writes_parameter(u32::from(number) + half))
        }
        _ => false,
    })
}

/// A range of inserted code that is inside one of the method's try blocks, but must be excluded from it.
struct TryGap {
    try_index: usize,
    start: Label,
    end: Label,
}

/// Emits the new body for one frame layout.
struct Weaver<'w, 't, 'i> {
    target: &'w TargetMethod<'t>,
    plan: &'w InsertionPlan<'w>,
    importer: &'w mut Importer<'i>,
    /// Each group, in ascending order, with the offsets of its registers in the area of the temporaries.
    group_temporaries: &'w [(usize, Range<u32>)],
    emitter: Emitter,
    /// Whether inserted code may return while the method holds a monitor.
    tracks_locks: bool,
    try_gaps: Vec<TryGap>,
    /// The label directly after each `move-exception`, keyed by its statement index.
    resume_labels: HashMap<usize, Label>,
}

impl<'w> Weaver<'w, '_, '_> {
    fn emit_method(&mut self) -> Result<()> {
        let (target, plan) = (self.target, self.plan);
        self.emit_prologue()?;
        let mut replaced_move_result = None;
        for (statement_index, statement) in target.body.statements.iter().enumerate() {
            self.emitter.origin = statement.origin;
            let node = self.emitter.layout.renumber_node(&statement.node);
            let Node::Instruction(instruction) = node else {
                self.emitter.push(node);
                continue;
            };
            match instruction.opcode.kind() {
                OpcodeKind::Return if !plan.exit.is_empty() => {
                    self.emit_hooked_return(statement_index, instruction)?
                }
                OpcodeKind::Invoke(_) if let Some(hooks) = plan.calls.get(&statement.origin) => {
                    replaced_move_result = self.emit_hooked_call(statement_index, instruction, hooks)?;
                }
                OpcodeKind::MoveResult if replaced_move_result == Some(statement_index) => {}
                OpcodeKind::MoveException if self.emitter.layout.requirements.saved_count > 0 => {
                    let resume_label = self.get_or_create_resume_label(statement_index);
                    self.emitter.push(node);
                    self.emitter.push(Node::Label(resume_label));
                }
                OpcodeKind::MonitorEnter if self.tracks_locks => {
                    // The object is copied, because the method may overwrite the register that it locked.
                    let depth = target.get_monitor_depth(statement_index);
                    require_registers(&mut self.emitter.requirements.lock_count, depth + 1);
                    self.emitter.push(node);
                    let lock_register = self.emitter.layout.lock_base + depth;
                    self.emitter.emit_move(ValueKind::Object, lock_register, instruction.registers[0].into());
                }
                _ => self.emitter.push(node),
            }
        }
        self.emit_original_tries()
    }

    /// The bindings that every insertion point has.
    fn method_scope(&self) -> Scope<'w> {
        Scope {
            method_signature: &self.target.signature,
            first_temporary: 0,
            templates: &self.plan.templates,
            arguments: &[],
            result: None,
            monitor_depth: 0,
        }
    }

    fn emit_templates(&mut self, templates: &[&Template<'_>], scope: Scope<'_>) -> Result<()> {
        for template in templates {
            let group_index = self.group_temporaries.partition_point(|&(group, _)| group < template.group);
            let first_temporary =
                self.emitter.layout.temporary_base + self.group_temporaries[group_index].1.start;
            Scope { first_temporary, ..scope }.emit_template(template, &mut self.emitter, self.importer)?;
        }
        check_catch_count(&self.emitter.body)
    }

    /// Emits the entry templates and any parameter copies. They precede all original labels, so no loop repeats them
    /// and no try range covers them.
    fn emit_prologue(&mut self) -> Result<()> {
        let target = self.target;
        let first_line = target
            .body
            .statements
            .iter()
            .find(|statement| matches!(statement.node, Node::Debug(DebugEvent::Line(_))));
        if let Some(line) = first_line.filter(|_| !self.plan.entry.is_empty()) {
            self.emitter.push(line.node.clone());
        }
        self.emit_templates(&self.plan.entry, self.method_scope())?;
        if self.emitter.layout.parameter_shift.is_none() {
            for (offset, kind) in target.signature.parameter_offsets() {
                self.emitter.emit_move(
                    kind,
                    target.local_count() + offset,
                    self.emitter.layout.parameter_base + offset,
                );
            }
            self.emit_parameter_debug_info()?;
        }
        Ok(())
    }

    /// Emits debug events that move the name of each parameter to its copy.
    fn emit_parameter_debug_info(&mut self) -> Result<()> {
        let (target, Importer { fragment, dex, method, .. }) = (self.target, &mut *self.importer);
        let method_id = dex.method_id(*method)?;
        let parameter_types = dex.proto(method_id.proto)?.parameters;
        let mut variables = Vec::new();
        if target.signature.parameters.len() > parameter_types.len() {
            // Debuggers locate `this` without a name, unless its register is reused and then restarted.
            let restart = Node::Debug(DebugEvent::RestartLocal { register: target.local_count() });
            let needs_name = target.body.statements.iter().any(|statement| statement.node == restart);
            variables
                .push((needs_name.then(|| fragment.intern_string(Mutf8::new(b"this"))), method_id.class));
        }
        variables.extend(target.body.parameter_names.iter().copied().zip(parameter_types.iter()));
        for ((offset, _), (name, ty)) in
            target.signature.parameter_offsets().zip(variables).filter(|(_, (name, _))| name.is_some())
        {
            let (register, ty) = (target.local_count() + offset, Some(fragment.import(dex, ty)?));
            self.emitter.push(Node::Debug(DebugEvent::EndLocal {
                register: self.emitter.layout.parameter_base + offset,
            }));
            self.emitter.push(Node::Debug(DebugEvent::StartLocal { register, name, ty, signature: None }));
        }
        Ok(())
    }

    /// Emits the exit templates and then `return_instruction`, the statement at `statement_index`. At a return, the
    /// method holds no monitor, and only the result is live.
    fn emit_hooked_return(&mut self, statement_index: usize, return_instruction: Instruction) -> Result<()> {
        let (layout, templates) = (self.emitter.layout, &self.plan.exit);
        let gap_start = self.start_try_gap(statement_index);
        let kind = return_instruction
            .opcode
            .operands()
            .first()
            .and_then(|operand| ValueKind::from_operand(operand.kind));
        let mut result = kind.map(|kind| Operand::source(return_instruction.registers[0].into(), kind));
        if let Some(value) = &mut result {
            let would_overwrite_parameter = value.end_register() > layout.parameter_base
                && templates.iter().any(|template| template.writes_result());
            if would_overwrite_parameter || value.register < layout.requirements.scratch_count {
                require_registers(&mut self.emitter.requirements.result_count, value.kind.width());
                self.emitter.emit_move(value.kind, layout.result_base, value.register);
                value.register = layout.result_base;
            }
        }
        self.emit_templates(templates, Scope { result, ..self.method_scope() })?;
        self.emitter.origin = self.target.body.statements[statement_index].origin;
        self.emitter.emit_instruction(return_instruction, None, result.as_slice());
        self.end_try_gap(gap_start);
        Ok(())
    }

    /// Returns the label after the `move-exception` at `statement_index`.
    fn get_or_create_resume_label(&mut self, statement_index: usize) -> Label {
        *self.resume_labels.entry(statement_index).or_insert_with(|| self.emitter.body.new_label())
    }

    /// If a try block covers the statement at `statement_index`, returns its index and the start label of a new gap.
    fn start_try_gap(&mut self, statement_index: usize) -> Option<(usize, Label)> {
        self.target.find_try(statement_index).map(|try_index| (try_index, self.emitter.emit_label()))
    }

    /// Ends the gap that [`start_try_gap`](Self::start_try_gap) returned as `gap_start`.
    fn end_try_gap(&mut self, gap_start: Option<(usize, Label)>) -> Option<&TryGap> {
        let (try_index, start) = gap_start?;
        self.try_gaps.push(TryGap { try_index, start, end: self.emitter.emit_label() });
        self.try_gaps.last()
    }

    /// Appends the original catches, split around the gaps. They come last, so that those of inserted code have
    /// priority.
    fn emit_original_tries(&mut self) -> Result<()> {
        let mut gaps = self.try_gaps.iter().peekable();
        for (try_index, block) in self.target.tries.iter().enumerate() {
            let mut add_range = |start, end| {
                self.emitter.body.catches.extend(block.catches.iter().map(|catch| Catch {
                    start,
                    end,
                    ..*catch
                }));
                check_catch_count(&self.emitter.body)
            };
            let mut start = block.catches[0].start;
            while let Some(gap) = gaps.next_if(|gap| gap.try_index == try_index) {
                add_range(std::mem::replace(&mut start, gap.end), gap.start)?;
            }
            add_range(start, block.catches[0].end)?;
        }
        Ok(())
    }
}

/// Enforces lowering's limit early, because the number of catches can be insertion points times handlers.
fn check_catch_count(body: &Body) -> Result<()> {
    if body.catches.len() > MAX_CATCHES {
        Err(Error::malformed(LowerErrorKind::TooManyHandlers))
    } else {
        Ok(())
    }
}
