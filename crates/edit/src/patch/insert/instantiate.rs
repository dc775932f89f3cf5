//! Instantiates a template at one insertion point, binding each symbolic register to a register of the frame.

use dexsmith_dex::{
    Catch, DexFile, Fragment, Instruction, Label, MethodIdx, Node, Opcode, OpcodeKind, Pool, Reference,
    Result, StringIdx,
};
use dexsmith_smali::patch::Register;
use foldhash::HashMap;

use super::emit::{Emitter, Operand};
use super::signature::{Signature, ValueKind};
use super::template::{RegisterUse, Template};

/// Maps a template's origin and one of its pool entries to the index of that entry in the output fragment.
pub(super) type ImportCache = HashMap<(u32, Reference), u32>;

/// Imports the pool entries of templates into the fragment that receives a method's new code.
pub(super) struct Importer<'a> {
    pub fragment: &'a mut Fragment,
    /// The file in which `method` is an index.
    pub dex: &'a DexFile<'a>,
    pub method: MethodIdx,
    /// The string that `@method` expands to, once it has been interned.
    pub method_name: Option<StringIdx>,
    pub cache: &'a mut ImportCache,
}

impl Importer<'_> {
    fn import_reference(&mut self, template: &Template<'_>, reference: Reference) -> Result<u32> {
        if let Some(&index) = self.cache.get(&(template.origin, reference)) {
            return Ok(index);
        }
        let index = self.fragment.import_reference(&template.dex, reference)?;
        // Each `invoke-custom` needs a call site of its own.
        if reference.pool != Pool::CallSite {
            self.cache.insert((template.origin, reference), index);
        }
        Ok(index)
    }

    fn intern_method_name(&mut self) -> StringIdx {
        *self
            .method_name
            .get_or_insert_with(|| self.fragment.intern_string(self.dex.describe(self.method).as_mutf8()))
    }
}

/// The bindings of symbolic registers at one insertion point. [`Template::check_registers`] has ensured that a
/// template uses only registers that are bound here.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub method_signature: &'a Signature,
    /// The register of `t0`.
    pub first_temporary: u32,
    /// All templates that are inserted into the method. Those of the same group share their temporaries.
    pub templates: &'a [&'a Template<'a>],
    pub arguments: &'a [Operand],
    pub result: Option<Operand>,
    /// The number of monitors that the method holds at the insertion point.
    pub monitor_depth: u32,
}

impl Scope<'_> {
    fn bind_register(&self, template: &Template<'_>, emitter: &Emitter, usage: &RegisterUse) -> Operand {
        let (register, entry_kind) = match usage.name {
            Register::Temporary(number) => match u32::from(number).checked_sub(template.temporary_count) {
                Some(copy_index) => (emitter.layout.cast_base + copy_index, None),
                None => (
                    self.first_temporary + u32::from(number),
                    usage.kind.or_else(|| Some(self.infer_shared_temporary_kind(template, number))),
                ),
            },
            Register::Parameter(number) => (
                emitter.layout.parameter_base + u32::from(number),
                usage.kind.or_else(|| self.method_signature.get_kind(number.into())),
            ),
            Register::Argument(number) => {
                let mut registers = self.arguments.iter().flat_map(|argument| {
                    (argument.register..argument.end_register())
                        .map(|register| (register, Some(argument.kind)))
                });
                registers.nth(number.into()).unwrap_or_default()
            }
            Register::Result => {
                self.result.map(|result| (result.register, Some(result.kind))).unwrap_or_default()
            }
        };
        // The operand of an equality test is never a pair. If a patch tests half of one, the verifier reports it.
        let kind =
            usage.kind.or(entry_kind.filter(|&kind| kind != ValueKind::Wide)).unwrap_or(ValueKind::Object);
        Operand { register, kind, reads: usage.reads, writes: usage.writes }
    }

    /// Infers the kind of value that another template in the group of `template` may have left in temporary `number`.
    fn infer_shared_temporary_kind(&self, template: &Template<'_>, number: u16) -> ValueKind {
        let mut group = self.templates.iter().filter(|other| other.group == template.group);
        if group.any(|other| other.object_temporaries.contains(&number)) {
            ValueKind::Object
        } else {
            ValueKind::Word
        }
    }

    /// Emits the code and the catches of `template`, with new labels.
    pub fn emit_template(
        &self,
        template: &Template<'_>,
        emitter: &mut Emitter,
        importer: &mut Importer<'_>,
    ) -> Result<()> {
        let first_label = emitter.body.label_count;
        emitter.body.label_count += template.snippet.body.label_count;
        let remap_label = |label: Label| Label(first_label + label.0);
        for (copy, original) in (emitter.layout.cast_base..).zip(&template.cast_copies) {
            let source = self.bind_register(template, emitter, original).register;
            emitter.origin = template.origin;
            emitter.emit_move(ValueKind::Object, copy, source);
        }
        let mut operands = Vec::new();
        for statement in &template.statements {
            emitter.origin = statement.origin;
            operands.clear();
            operands.extend(statement.uses.iter().map(|usage| self.bind_register(template, emitter, usage)));
            match (&statement.node, &statement.payload) {
                (&Node::Label(label), _) => emitter.push(Node::Label(remap_label(label))),
                (&Node::Branch(branch, label), None) => {
                    emitter.emit_instruction(branch, Some(remap_label(label)), &operands)
                }
                (&Node::Branch(branch, _), Some(payload)) => {
                    let mut payload = payload.clone();
                    payload.for_each_label(|label| *label = remap_label(*label));
                    let payload_label = emitter.emit_out_of_line(|emitter| emitter.push(payload));
                    emitter.emit_instruction(branch, Some(payload_label), &operands);
                }
                (&Node::Instruction(instruction), _) if statement.uses_method_name => {
                    emitter.emit_instruction(
                        instruction.with_index(importer.intern_method_name()),
                        None,
                        &operands,
                    );
                }
                (&Node::Instruction(instruction), _)
                    if instruction.opcode.kind() == OpcodeKind::Return && self.monitor_depth > 0 =>
                {
                    self.emit_unlocking_return(instruction, &operands, emitter);
                }
                (&Node::Instruction(instruction), _) => {
                    let imported = instruction
                        .map_indices(|reference| importer.import_reference(template, reference))?;
                    emitter.emit_instruction(imported, None, &operands);
                }
                _ => {}
            }
        }
        for catch in &template.snippet.body.catches {
            let ty = catch
                .ty
                .map(|ty| importer.import_reference(template, ty.into()).map(Into::into))
                .transpose()?;
            let [start, end, handler] = [catch.start, catch.end, catch.handler].map(remap_label);
            emitter.body.catches.push(Catch { start, end, ty, handler, origin: template.origin });
        }
        emitter.origin = template.origin;
        Ok(())
    }

    /// Releases the method's monitors and then returns, as a `return` in a `synchronized` block does.
    fn emit_unlocking_return(
        &self,
        return_instruction: Instruction,
        operands: &[Operand],
        emitter: &mut Emitter,
    ) {
        let epilogue = emitter.emit_out_of_line(|emitter| {
            for depth in (0..self.monitor_depth).rev() {
                emitter.emit_unary(
                    Opcode::MONITOR_EXIT,
                    Operand::source(emitter.layout.lock_base + depth, ValueKind::Object),
                );
            }
            emitter.emit_instruction(return_instruction, None, operands);
        });
        emitter.emit_goto(epilogue);
    }
}
