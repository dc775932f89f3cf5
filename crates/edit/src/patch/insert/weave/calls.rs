//! Insertion before and after a call, where the method's registers are live and its handlers apply.

use dexsmith_dex::{Catch, Instruction, Label, Node, Opcode, Result};

use super::{CallHooks, TryGap, Weaver};
use crate::patch::insert::emit::{Emitter, Operand};
use crate::patch::insert::frame::require_registers;
use crate::patch::insert::instantiate::Scope;
use crate::patch::insert::signature::ValueKind;

impl Weaver<'_, '_, '_> {
    /// Emits `call`, the statement at `statement_index`, with its `hooks`. If the emitted code replaces the call's
    /// `move-result`, returns the statement index of that instruction.
    pub(super) fn emit_hooked_call(
        &mut self,
        statement_index: usize,
        call: Instruction,
        hooks: &CallHooks<'_>,
    ) -> Result<Option<usize>> {
        let monitor_depth =
            if self.tracks_locks { self.target.get_monitor_depth(statement_index) } else { 0 };
        let (scope, origin) = (Scope { monitor_depth, ..self.method_scope() }, self.emitter.origin);
        // No instruction may separate a call from its `move-result`, so the scratch registers are saved once
        // for the code before and after the call.
        let saved = self.save_scratch_registers(statement_index);
        let arguments = self.bind_arguments(call, hooks);
        if !hooks.before.is_empty() {
            self.with_saved_registers(statement_index, &saved, |weaver| {
                weaver.emit_templates(&hooks.before, Scope { arguments: &arguments, ..scope })
            })?;
        }
        if hooks.before.iter().any(|template| template.writes_arguments()) {
            self.emitter.emit_instruction(call, None, &arguments);
        } else {
            self.emitter.body.push(Node::Instruction(call), origin);
        }
        if hooks.after.is_empty() {
            Ok(None)
        } else {
            self.emit_after_hooks(statement_index, hooks, &saved, scope)
        }
    }

    /// Returns the values that `a0`, `a1` and so on denote. They are copies if an argument is in a scratch register, or
    /// if a hook writes one: the method may read that register again, or pass it twice.
    fn bind_arguments(&mut self, call: Instruction, hooks: &CallHooks<'_>) -> Vec<Operand> {
        if !hooks.before.iter().any(|template| template.uses_arguments()) {
            return Vec::new();
        }
        let registers = Vec::from_iter(call.all_registers());
        let offsets = hooks.signature.parameter_offsets();
        let arguments =
            Vec::from_iter(offsets.map(|(offset, kind)| Operand::source(registers[offset as usize], kind)));
        let layout = self.emitter.layout;
        let overlaps_scratch =
            arguments.iter().any(|argument| argument.register < layout.requirements.scratch_count);
        if !overlaps_scratch && !hooks.before.iter().any(|template| template.writes_arguments()) {
            return arguments;
        }
        require_registers(&mut self.emitter.requirements.argument_count, hooks.signature.register_count());
        self.emitter.emit_contiguous_copies(&arguments, layout.argument_base)
    }

    /// Emits a `move-result` if one is needed, and then `hooks.after`. Returns the statement index of the original
    /// `move-result` if it has been replaced.
    fn emit_after_hooks(
        &mut self,
        statement_index: usize,
        hooks: &CallHooks<'_>,
        saved: &[Operand],
        scope: Scope<'_>,
    ) -> Result<Option<usize>> {
        let layout = self.emitter.layout;
        let move_result = self.target.find_move_result(statement_index);
        let destination =
            move_result.map(|(_, instruction)| layout.renumber_register(instruction.registers[0]));
        let is_result_used =
            destination.is_some() || hooks.after.iter().any(|template| template.uses_result());
        // A handler expects the value that the destination had before the call, so within a try it is written last.
        let can_write_directly =
            layout.requirements.scratch_count == 0 && self.target.find_try(statement_index).is_none();
        let result = hooks.signature.result.filter(|_| is_result_used).map(|kind| {
            let register = destination.filter(|_| can_write_directly).unwrap_or_else(|| {
                require_registers(&mut self.emitter.requirements.result_count, kind.width());
                layout.result_base
            });
            self.emitter.emit_unary(kind.move_result_opcode(), Operand::destination(register, kind));
            Operand::source(register, kind)
        });
        self.with_saved_registers(statement_index, saved, |weaver| {
            weaver.emit_templates(&hooks.after, Scope { result, ..scope })
        })?;
        let Some((result, destination)) = result.zip(destination) else { return Ok(None) };
        if !can_write_directly {
            self.emitter.emit_move(result.kind, destination, result.register);
        }
        Ok(move_result.map(|(replaced_index, _)| replaced_index))
    }

    /// Saves the scratch registers that are live before the statement at `statement_index`, and returns their values.
    fn save_scratch_registers(&mut self, statement_index: usize) -> Vec<Operand> {
        let layout = self.emitter.layout;
        let scratch_registers = 0..layout.requirements.scratch_count.min(layout.fixed_count);
        let saved = Vec::from_iter(scratch_registers.filter_map(|register| {
            Some(Operand::source(register, self.target.get_live_value_kind(register, statement_index)?))
        }));
        for value in &saved {
            require_registers(&mut self.emitter.requirements.saved_count, value.end_register());
            self.emitter.emit_move(value.kind, layout.saved_base + value.register, value.register);
        }
        saved
    }

    /// Runs `emit_code`, whose output may overwrite the scratch registers. Restores `saved` on every path back to the
    /// original code: at the end, and before each handler of the statement at `statement_index`.
    fn with_saved_registers(
        &mut self,
        statement_index: usize,
        saved: &[Operand],
        emit_code: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let gap_start = if saved.is_empty() { None } else { self.start_try_gap(statement_index) };
        emit_code(self)?;
        if let Some(&TryGap { try_index, start, end }) = self.end_try_gap(gap_start) {
            for catch in self.target.tries[try_index].catches {
                let handler = self.emit_handler_trampoline(catch.handler, saved);
                self.emitter.body.catches.push(Catch { start, end, handler, ..*catch });
            }
        }
        restore_registers(&mut self.emitter, saved.iter());
        Ok(())
    }

    /// Emits a handler that restores `saved` and jumps to the original `handler`, past its `move-exception`.
    fn emit_handler_trampoline(&mut self, handler: Label, saved: &[Operand]) -> Label {
        let move_exception = self.target.find_move_exception(handler);
        let continuation = move_exception
            .map_or(handler, |(statement_index, _)| self.get_or_create_resume_label(statement_index));
        let exception_register = move_exception
            .map(|(_, instruction)| self.emitter.layout.renumber_register(instruction.registers[0]));
        let is_overwritten = |value: &Operand| {
            exception_register
                .is_some_and(|register| (value.register..value.end_register()).contains(&register))
        };
        self.emitter.emit_out_of_line(|emitter| {
            if let Some(register) = exception_register {
                emitter.emit_unary(Opcode::MOVE_EXCEPTION, Operand::destination(register, ValueKind::Object));
            }
            restore_registers(emitter, saved.iter().filter(|value| !is_overwritten(value)));
            emitter.emit_goto(continuation);
        })
    }
}

fn restore_registers<'a>(emitter: &mut Emitter, values: impl Iterator<Item = &'a Operand>) {
    values.for_each(|value| {
        emitter.emit_move(value.kind, value.register, emitter.layout.saved_base + value.register)
    });
}
