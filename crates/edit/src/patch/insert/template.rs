//! The code of an `.at` block, analyzed once so that it can be instantiated at any number of insertion points.

use std::cell::LazyCell;

use dexsmith_analysis::cfg::DecodedInstruction;
use dexsmith_analysis::dataflow::solve_forward;
use dexsmith_base::pluralize;
use dexsmith_dex::{DexFile, Format, Instruction, LabelIndex, Node, OpcodeKind};
use dexsmith_smali::Span;
use dexsmith_smali::patch::{Point, Register, Snippet};
use foldhash::{HashMap, HashSet};

use super::dataflow::{ValueKindSet, build_graph};
use super::signature::{Signature, ValueKind};

/// An invalid use of a symbolic register, with its span in the patch.
#[derive(Debug)]
pub(super) struct TemplateError {
    pub span: Span,
    pub message: String,
    pub help: String,
}

impl TemplateError {
    fn new(span: Span, message: impl ToString, help: impl ToString) -> Self {
        Self { span, message: message.to_string(), help: help.to_string() }
    }
}

/// One register operand of an instruction. A pair is represented by its first register.
#[derive(Debug, Clone, Copy)]
pub(super) struct RegisterUse {
    pub name: Register,
    /// `None` for the operand of an equality test that may still contain its entry value, which can be an int or a
    /// reference.
    pub kind: Option<ValueKind>,
    pub reads: bool,
    pub writes: bool,
    pub span: Span,
}

impl RegisterUse {
    /// The number of registers that the operand occupies.
    pub fn width(&self) -> u32 {
        self.kind.map_or(1, ValueKind::width)
    }

    fn is_temporary(&self) -> bool {
        matches!(self.name, Register::Temporary(_))
    }
}

/// A label or an instruction of a template.
pub(super) struct TemplateStatement {
    pub node: Node,
    pub uses: Vec<RegisterUse>,
    /// The payload of a switch or of `fill-array-data`, which is emitted out of line.
    pub payload: Option<Node>,
    /// Whether the string operand is `@method`.
    pub uses_method_name: bool,
    pub origin: u32,
}

impl TemplateStatement {
    fn has_kind(&self, kind: OpcodeKind) -> bool {
        self.node.instruction().is_some_and(|instruction| instruction.opcode.kind() == kind)
    }
}

pub(super) struct Template<'p> {
    pub point: &'p Point,
    pub snippet: &'p Snippet,
    /// The pools that the indices in `statements` refer to.
    pub dex: DexFile<'p>,
    pub statements: Vec<TemplateStatement>,
    /// The bound registers that the template casts but never assigns. Each is copied first, because `check-cast`
    /// changes a register's type, and the original code may depend on the old type. In `statements`, the copies are
    /// temporaries numbered from `temporary_count`.
    pub cast_copies: Vec<RegisterUse>,
    /// Every use of a register that the insertion point binds: a parameter, an argument or `result`.
    pub bound_uses: Vec<RegisterUse>,
    pub temporary_count: u32,
    /// The temporaries to which the template assigns an object.
    pub object_temporaries: HashSet<u16>,
    /// Identifies the enclosing `.patch method` block, whose templates share their temporaries.
    pub group: usize,
    pub has_return: bool,
    /// The origin of the `.at` line. The origins of the snippet's statements follow it consecutively.
    pub origin: u32,
}

impl<'p> Template<'p> {
    pub fn new(
        point: &'p Point,
        snippet: &'p Snippet,
        group: usize,
        origin: u32,
    ) -> Result<Self, TemplateError> {
        let dex = snippet.fragment.dex();
        let mut uses = vec![Vec::new(); snippet.body.statements.len()];
        for registers in snippet.registers.chunk_by(|left, right| left.0 == right.0) {
            let statement_index = registers[0].0;
            if let Some(instruction) = snippet.body.statements[statement_index].node.instruction() {
                uses[statement_index] = collect_register_uses(&dex, instruction, registers)?;
            }
        }
        infer_equality_operand_kinds(snippet, &mut uses);
        let statements = collect_statements(snippet, uses, origin);
        let (mut temporary_count, mut object_temporaries) = (0, HashSet::default());
        for usage in statements.iter().flat_map(|statement| &statement.uses) {
            if let Register::Temporary(number) = usage.name {
                temporary_count = temporary_count.max(u32::from(number) + usage.width());
                object_temporaries
                    .extend((usage.writes && usage.kind == Some(ValueKind::Object)).then_some(number));
            }
        }
        let has_return = statements.iter().any(|statement| statement.has_kind(OpcodeKind::Return));
        let (cast_copies, bound_uses) = (Vec::new(), Vec::new());
        let mut template = Self {
            point,
            snippet,
            dex,
            statements,
            cast_copies,
            bound_uses,
            temporary_count,
            object_temporaries,
            group,
            has_return,
            origin,
        };
        template.redirect_casts_to_copies();
        let uses =
            template.statements.iter().flat_map(|statement| &statement.uses).chain(&template.cast_copies);
        template.bound_uses = uses.filter(|usage| !usage.is_temporary()).copied().collect();
        Ok(template)
    }

    /// Fills `cast_copies`, and replaces each use of a copied register with its copy.
    fn redirect_casts_to_copies(&mut self) {
        let bound_writes = |is_cast: bool| {
            let statements = self
                .statements
                .iter()
                .filter(move |statement| statement.has_kind(OpcodeKind::CheckCast) == is_cast);
            statements
                .flat_map(|statement| &statement.uses)
                .filter(|usage| usage.writes && !usage.is_temporary())
        };
        let assigned: HashSet<_> = bound_writes(false).map(|usage| usage.name).collect();
        let mut copies = HashMap::default();
        for cast in bound_writes(true).filter(|usage| !assigned.contains(&usage.name)) {
            copies.entry(cast.name).or_insert_with(|| {
                // Truncation is harmless, since a frame of more than 65,535 registers is rejected.
                let number = (self.temporary_count as usize + self.cast_copies.len()) as u16;
                self.cast_copies.push(RegisterUse { writes: false, ..*cast });
                number
            });
        }
        for usage in self.statements.iter_mut().flat_map(|statement| &mut statement.uses) {
            usage.name = copies.get(&usage.name).map_or(usage.name, |&number| Register::Temporary(number));
        }
    }

    pub fn uses_result(&self) -> bool {
        self.bound_uses.iter().any(|usage| usage.name == Register::Result)
    }

    pub fn writes_result(&self) -> bool {
        self.bound_uses.iter().any(|usage| usage.writes && usage.name == Register::Result)
    }

    pub fn uses_arguments(&self) -> bool {
        self.bound_uses.iter().any(|usage| matches!(usage.name, Register::Argument(_)))
    }

    pub fn writes_arguments(&self) -> bool {
        self.bound_uses.iter().any(|usage| usage.writes && matches!(usage.name, Register::Argument(_)))
    }

    /// Checks that each of `bound_uses` is valid in a method with the signature `method`. `call` is the signature of
    /// the call at the insertion point, if there is one.
    pub fn check_registers(&self, method: &Signature, call: Option<&Signature>) -> Result<(), TemplateError> {
        self.bound_uses.iter().try_for_each(|usage| {
            let fail = |message: &str, help: &str| {
                Err(TemplateError::new(usage.span, format!("`{}` {message}", usage.name), help))
            };
            match (usage.name, self.point, call) {
                (Register::Parameter(_), Point::Exit | Point::Before(_) | Point::After(_), _)
                    if usage.writes =>
                {
                    fail("can be changed only at entry", "copy it to a temporary, and change that")
                }
                (Register::Parameter(number), ..) => {
                    check_register_range(usage, number, method, "the method", 'p')
                }
                (Register::Argument(number), Point::Before(_), Some(call)) => {
                    check_register_range(usage, number, call, "the call", 'a')
                }
                (Register::Argument(_), ..) => {
                    fail("exists only in `.at before`", "the method's own arguments are `p0`, `p1` and so on")
                }
                (_, Point::Entry | Point::Before(_), _) => {
                    fail("exists only in `.at exit` and `.at after`", "use a temporary such as `t0`")
                }
                _ => match (call.unwrap_or(method).result, call) {
                    (None, None) => fail(
                        "does not exist, since the method returns void",
                        "narrow the selector, as in `*->*(*)I`",
                    ),
                    (None, Some(_)) => fail("does not exist, since the call returns void", ""),
                    (Some(kind), _) if kind.width() == usage.width() => Ok(()),
                    (Some(ValueKind::Wide), _) => {
                        fail("is a long or a double, but this operand is a single register", "")
                    }
                    (Some(_), _) => {
                        fail("is a single register, but this operand is a register pair", "use a temporary")
                    }
                },
            }
        })
    }
}

/// Checks that `usage`, which starts at register `number`, is within the parameters of `signature`. `owner` and the
/// register `prefix` are for the error message.
fn check_register_range(
    usage: &RegisterUse,
    number: u16,
    signature: &Signature,
    owner: &str,
    prefix: char,
) -> Result<(), TemplateError> {
    let register_count = signature.register_count();
    if u32::from(number) + usage.width() <= register_count {
        return Ok(());
    }
    let help = match register_count {
        0 => format!("{owner} has no arguments"),
        1 => format!("{owner} has only `{prefix}0`"),
        _ => format!(
            "{owner} has `{prefix}0` to `{prefix}{}`; a long or a double takes two",
            register_count - 1
        ),
    };
    let first_missing = u32::from(number).max(register_count);
    Err(TemplateError::new(usage.span, format!("`{prefix}{first_missing}` does not exist"), help))
}

/// Pairs each label and instruction of `snippet` with its `uses` and its payload. Debug directives are dropped:
/// inserted code belongs to the source line of its insertion point.
fn collect_statements(snippet: &Snippet, uses: Vec<Vec<RegisterUse>>, origin: u32) -> Vec<TemplateStatement> {
    let labels = LabelIndex::new(&snippet.body);
    let nodes = snippet.body.statements.iter().map(|statement| &statement.node).zip(uses).enumerate();
    let retained = nodes.filter(|(_, (node, _))| !node.is_payload() && !matches!(node, Node::Debug(_)));
    Vec::from_iter(retained.map(|(statement_index, (node, uses))| {
        let payload = match *node {
            Node::Branch(branch, label) if branch.opcode.format() == Format::F31t => {
                labels.target_node(label)
            }
            _ => None,
        };
        TemplateStatement {
            node: node.clone(),
            uses,
            payload: payload.filter(|node| node.is_payload()).cloned(),
            uses_method_name: snippet.method_names.binary_search(&statement_index).is_ok(),
            origin: origin + 1 + statement_index as u32,
        }
    }))
}

/// Combines the symbolic `registers` of `instruction` with the operand types of its opcode or its signature.
fn collect_register_uses(
    dex: &DexFile<'_>,
    instruction: &Instruction,
    registers: &[(usize, Register, Span)],
) -> Result<Vec<RegisterUse>, TemplateError> {
    if !instruction.opcode.sets_result() {
        let uses = instruction.opcode.operands().iter().zip(registers).map(|(operand, &(_, name, span))| {
            RegisterUse {
                name,
                kind: ValueKind::from_operand(operand.kind),
                reads: operand.reads,
                writes: operand.writes,
                span,
            }
        });
        return Ok(uses.collect());
    }
    let list_span = Span { start: registers[0].2.start, end: registers[registers.len() - 1].2.end };
    let signature = Signature::from_call(dex, instruction, registers.len())
        .map_err(|error| TemplateError::new(list_span, error, ""))?;
    let mismatch_error = || {
        let help =
            "the receiver comes first, and a long or a double is two consecutive registers, as in `t0, t1`";
        let expected = pluralize(signature.register_count() as usize, "register", "registers");
        TemplateError::new(
            list_span,
            format!("the register list does not match the call, which takes {expected}"),
            help,
        )
    };
    let mut registers = registers.iter().peekable();
    let mut uses = Vec::new();
    for &kind in &signature.parameters {
        let &(_, name, span) = registers.next().ok_or_else(mismatch_error)?;
        // `result` denotes a whole value, so a wide one may be listed once or twice.
        if kind == ValueKind::Wide
            && registers.next_if(|&&(_, next, _)| next == to_high_half(name)).is_none()
            && name != Register::Result
        {
            return Err(mismatch_error());
        }
        uses.push(RegisterUse { name, kind: Some(kind), reads: true, writes: false, span });
    }
    if registers.next().is_some() || signature.register_count() > u8::MAX.into() {
        Err(mismatch_error())
    } else {
        Ok(uses)
    }
}

/// The second register of the pair that starts at `name`.
fn to_high_half(name: Register) -> Register {
    match name {
        Register::Temporary(number) => Register::Temporary(number + 1),
        Register::Parameter(number) => Register::Parameter(number + 1),
        Register::Argument(number) => Register::Argument(number + 1),
        Register::Result => Register::Result,
    }
}

/// The opcode of an equality test does not distinguish words from objects. This infers the kind of each such operand
/// in `uses`, which is indexed by statement, from the definitions that reach it.
fn infer_equality_operand_kinds(snippet: &Snippet, uses: &mut [Vec<RegisterUse>]) {
    let graph = LazyCell::new(|| build_graph(&snippet.body));
    let mut unknown_operands: HashMap<Register, Vec<(usize, usize)>> = HashMap::default();
    for (statement_index, operands) in uses.iter().enumerate() {
        for (operand_index, usage) in operands.iter().enumerate().filter(|(_, usage)| usage.kind.is_none()) {
            unknown_operands.entry(usage.name).or_default().push((statement_index, operand_index));
        }
    }
    for (register, locations) in unknown_operands {
        let transfer = |decoded: &DecodedInstruction, kinds| match uses[decoded.address as usize].first() {
            Some(&RegisterUse { name, writes: true, kind: Some(kind), .. }) if name == register => {
                kind.into()
            }
            _ => kinds,
        };
        let kinds_before = solve_forward(&graph, ValueKindSet::ENTRY_VALUE, transfer, ValueKindSet::union);
        for (statement_index, operand_index) in locations {
            let index = graph.find_instruction_index(statement_index as u32);
            let kinds = index.and_then(|index| kinds_before[index]).unwrap_or(ValueKindSet::empty());
            uses[statement_index][operand_index].kind = match kinds.contains(ValueKindSet::OBJECT) {
                true => Some(ValueKind::Object),
                false => (!kinds.contains(ValueKindSet::ENTRY_VALUE)).then_some(ValueKind::Word),
            };
        }
    }
}
