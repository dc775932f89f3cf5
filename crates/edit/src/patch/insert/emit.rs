//! Emits instructions with arbitrary register numbers, using wider encodings or extra moves where necessary.

use dexsmith_dex::{Body, Format, Instruction, Label, Node, Opcode, OpcodeKind, Statement};

use super::frame::{FrameLayout, RegisterRequirements, require_registers};
use super::signature::ValueKind;

/// A value in the frame, and how an instruction accesses it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Operand {
    pub register: u32,
    pub kind: ValueKind,
    pub reads: bool,
    pub writes: bool,
}

impl Operand {
    pub fn source(register: u32, kind: ValueKind) -> Self {
        Self { register, kind, reads: true, writes: false }
    }

    pub fn destination(register: u32, kind: ValueKind) -> Self {
        Self { register, kind, reads: false, writes: true }
    }

    /// The register after the last one that the value occupies.
    pub fn end_register(&self) -> u32 {
        self.register + self.kind.width()
    }
}

/// An `instance-of` whose result was written to a scratch register and then moved to `result`.
struct RelocatedTypeTest {
    instruction: Instruction,
    result: Operand,
    object: Operand,
    /// The length of the body after the move.
    statement_count: usize,
}

/// Builds the new body of a method. The body is valid only if the final `requirements` equal those of `layout`.
pub(super) struct Emitter {
    pub body: Body,
    pub layout: FrameLayout,
    pub requirements: RegisterRequirements,
    /// The origin of the statements that are emitted next.
    pub origin: u32,
    /// The statements to append after the method's last instruction.
    out_of_line: Vec<Statement>,
    last_type_test: Option<RelocatedTypeTest>,
}

impl Emitter {
    pub fn new(body: Body, layout: FrameLayout) -> Self {
        Self {
            body,
            layout,
            requirements: layout.requirements,
            origin: 0,
            out_of_line: Vec::new(),
            last_type_test: None,
        }
    }

    pub fn into_body(mut self) -> Body {
        self.body.statements.append(&mut self.out_of_line);
        self.body
    }

    pub fn push(&mut self, node: Node) {
        self.body.push(node, self.origin);
    }

    /// Creates a label and emits it.
    pub fn emit_label(&mut self) -> Label {
        let label = self.body.new_label();
        self.push(Node::Label(label));
        label
    }

    pub fn emit_goto(&mut self, label: Label) {
        self.push(Node::Branch(Instruction::new(Opcode::GOTO, &[]), label));
    }

    /// Moves the statements that `emit_code` emits past the end of the method, where no try range covers them, and
    /// returns their label.
    pub fn emit_out_of_line(&mut self, emit_code: impl FnOnce(&mut Self)) -> Label {
        let start = self.body.statements.len();
        let label = self.emit_label();
        emit_code(self);
        self.out_of_line.extend(self.body.statements.drain(start..));
        label
    }

    /// Emits the shortest `move` that can encode both registers.
    pub fn emit_move(&mut self, kind: ValueKind, destination: u32, source: u32) {
        let size_index = usize::from(destination.max(source) > 15) + usize::from(destination > 255);
        let opcode = kind.move_opcodes()[size_index];
        self.push(Node::Instruction(Instruction::new(opcode, &[destination as u16, source as u16])));
    }

    /// Emits `instruction` with its registers replaced by `operands`. `target` is the label of a branch.
    pub fn emit_instruction(
        &mut self,
        mut instruction: Instruction,
        target: Option<Label>,
        operands: &[Operand],
    ) {
        match (instruction.opcode.kind(), operands) {
            _ if instruction.opcode.sets_result() => return self.emit_call(instruction, operands),
            (OpcodeKind::Move, [destination, source]) => {
                return self.emit_move(destination.kind, destination.register, source.register);
            }
            (_, [destination]) if instruction.opcode == Opcode::CONST_4 && destination.register > 15 => {
                instruction.opcode = Opcode::CONST_16;
            }
            (_, [condition]) if matches!(instruction.opcode, Opcode::IF_EQZ | Opcode::IF_NEZ) => {
                if let Some(condition) = self.repeat_type_test(condition.register) {
                    return self.emit_instruction(instruction, target, &[condition]);
                }
            }
            _ => {}
        }
        let (mut scratch_count, mut write_back) = (0, None);
        let register_limits = instruction.opcode.format().register_limits();
        for (index, (operand, &limit)) in operands.iter().zip(register_limits).enumerate() {
            let mut register = operand.register;
            if register > limit.into() {
                register = scratch_count;
                scratch_count += operand.kind.width();
                if operand.reads {
                    self.emit_move(operand.kind, register, operand.register);
                }
                // ART associates a lock with the locked register and with later copies of it.
                if operand.writes || instruction.opcode == Opcode::MONITOR_ENTER {
                    write_back = Some((operand, register));
                }
            }
            instruction.registers[index] = register as u16;
        }
        require_registers(&mut self.requirements.scratch_count, scratch_count);
        instruction.count = operands.len() as u8;
        self.push(target.map_or(Node::Instruction(instruction), |label| Node::Branch(instruction, label)));
        if let Some((operand, scratch_register)) = write_back {
            self.emit_move(operand.kind, operand.register, scratch_register);
            if let (Opcode::INSTANCE_OF, &[result, object]) = (instruction.opcode, operands) {
                let statement_count = self.body.statements.len();
                self.last_type_test =
                    Some(RelocatedTypeTest { instruction, result, object, statement_count });
            }
        }
    }

    /// ART narrows an object's type only if the branch directly follows the `instance-of`. So if the last statement
    /// moved the result of an `instance-of` to `condition_register`, this repeats the test and returns its result,
    /// which stays in a scratch register.
    fn repeat_type_test(&mut self, condition_register: u32) -> Option<Operand> {
        let RelocatedTypeTest { instruction, result, object, statement_count } =
            self.last_type_test.take()?;
        let is_adjacent = statement_count == self.body.statements.len();
        (is_adjacent && result.register == condition_register && object.register != condition_register).then(
            || {
                // The result uses v1, since the object may be moved to v0.
                require_registers(&mut self.requirements.scratch_count, 2);
                self.emit_instruction(instruction, None, &[Operand::destination(1, ValueKind::Word), object]);
                Operand::source(1, ValueKind::Word)
            },
        )
    }

    /// Emits an instruction whose only operand is one register.
    pub fn emit_unary(&mut self, opcode: Opcode, operand: Operand) {
        self.emit_instruction(Instruction::new(opcode, &[]), None, &[operand]);
    }

    /// Emits `call` with a register list if `arguments` fit one. Otherwise it uses a range, and first copies the
    /// arguments to the staging area unless they are contiguous.
    fn emit_call(&mut self, call: Instruction, arguments: &[Operand]) {
        let registers = || arguments.iter().flat_map(|argument| argument.register..argument.end_register());
        let register_count = registers().count();
        let mut call = Instruction { count: register_count as u8, registers: [0; 5], ..call };
        let is_list = register_count <= 5 && registers().all(|register| register <= 15);
        if is_list {
            call.registers.iter_mut().zip(registers()).for_each(|(slot, register)| *slot = register as u16);
        } else if arguments.array_windows().all(|[previous, next]| previous.end_register() == next.register) {
            call.registers[0] = arguments[0].register as u16;
        } else {
            require_registers(&mut self.requirements.staging_count, register_count as u32);
            call.registers[0] = self.layout.staging_base as u16;
            self.emit_contiguous_copies(arguments, self.layout.staging_base);
        }
        let format = match (call.opcode.format().has_proto(), is_list) {
            (false, true) => Format::F35c,
            (false, false) => Format::F3rc,
            (true, true) => Format::F45cc,
            (true, false) => Format::F4rcc,
        };
        if call.opcode.format() != format {
            call.opcode = call.opcode.with_format(format).unwrap_or(call.opcode);
        }
        self.push(Node::Instruction(call));
    }

    /// Copies `values` to consecutive registers that start at `next_register`, and returns the copies.
    pub fn emit_contiguous_copies(&mut self, values: &[Operand], mut next_register: u32) -> Vec<Operand> {
        Vec::from_iter(values.iter().map(|value| {
            let copy = Operand::source(next_register, value.kind);
            self.emit_move(value.kind, next_register, value.register);
            next_register = copy.end_register();
            copy
        }))
    }
}
