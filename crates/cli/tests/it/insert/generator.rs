//! Generates valid methods, and valid code to insert into them. The `insert` fuzz target uses this module
//! too.

use fastrand::Rng;

/// A type descriptor, and the mnemonic suffix of the instructions for that type.
type Kind = (&'static str, &'static str);

const KINDS: [Kind; 3] = [("I", ""), ("J", "-wide"), ("Ljava/lang/Object;", "-object")];
const INT: Kind = KINDS[0];
const LONG: Kind = KINDS[1];
const OBJECT: Kind = KINDS[2];

#[derive(Clone)]
struct Variable {
    name: String,
    /// The registers of the variable, as written in an argument list.
    registers: String,
    kind: Kind,
    is_writable: bool,
}

/// Allocates one variable for each of `kinds` in consecutive registers, starting at `first`.
fn allocate_variables(prefix: char, first: u32, kinds: &[Kind], is_writable: bool) -> Vec<Variable> {
    let mut next = first;
    Vec::from_iter(kinds.iter().map(|&kind| {
        let name = format!("{prefix}{next}");
        let registers = if kind == LONG { format!("{name}, {prefix}{}", next + 1) } else { name.clone() };
        next += if kind == LONG { 2 } else { 1 };
        Variable { name, registers, kind, is_writable }
    }))
}

/// The parameter types of every generated method and call.
const PARAMETERS: [Kind; 3] = [OBJECT, LONG, INT];
const SIGNATURE: &str = "Ljava/lang/Object;JI";

struct CodeGenerator<'r> {
    rng: &'r mut Rng,
    text: String,
    variables: Vec<Variable>,
    /// The return type of the method and of its calls.
    result: Kind,
    /// In a target method, the first of three scratch registers whose types vary. `None` in inserted code.
    scratch: Option<u32>,
    label_count: u32,
}

impl CodeGenerator<'_> {
    fn emit_line(&mut self, line: impl AsRef<str>) {
        self.text.extend([line.as_ref(), "\n"]);
    }

    fn pick_variable(&mut self, kind: Kind, is_destination: bool) -> Variable {
        let is_eligible =
            |variable: &&Variable| variable.kind == kind && (variable.is_writable || !is_destination);
        self.rng.choice(Vec::from_iter(self.variables.iter().filter(is_eligible))).unwrap().clone()
    }

    fn create_label(&mut self) -> String {
        self.label_count += 1;
        format!(":l{}", self.label_count)
    }

    fn emit_log_calls(&mut self) {
        let chunk_size = if self.scratch.is_some() { 2 } else { self.rng.usize(1..9) };
        for chunk in self.variables.clone().chunks(chunk_size) {
            let registers = Vec::from_iter(chunk.iter().map(|variable| &variable.registers[..])).join(", ");
            let types = String::from_iter(chunk.iter().map(|variable| variable.kind.0));
            self.emit_line(format!("invoke-static {{{registers}}}, Lt/Log;->see({types})V"));
        }
    }

    fn emit_call(&mut self, target: Option<&str>) {
        let registers = PARAMETERS.map(|kind| self.pick_variable(kind, false).registers).join(", ");
        let class = if self.scratch.is_some() { "Host" } else { "Probe" };
        let name = if self.rng.u8(..3) == 0 { "mayThrow" } else { "safe" };
        self.emit_line(format!(
            "invoke-static {{{registers}}}, Lt/{class};->{name}({SIGNATURE}){}",
            self.result.0
        ));
        if let Some(target) = target {
            self.emit_line(format!("move-result{} {target}", self.result.1));
        }
    }

    fn emit_return(&mut self) {
        let value = self.pick_variable(self.result, false).name;
        self.emit_line(format!("return{} {value}", self.result.1));
    }

    /// Emits random statements. `may_return` is false while the method owns a monitor.
    fn emit_block(&mut self, depth: u32, may_return: bool) {
        for _ in 0..self.rng.u8(1..5) {
            let kind = KINDS[self.rng.usize(..3)];
            let [destination, source, other] =
                [true, false, false].map(|is_destination| self.pick_variable(kind, is_destination).name);
            let ty = if kind == LONG { "long" } else { "int" };
            match (self.rng.u8(..if depth < 2 { 13 } else { 8 }), self.scratch) {
                (0, _) if kind != OBJECT => {
                    self.emit_line(format!("add-{ty} {destination}, {source}, {other}"))
                }
                (1, _) if kind != OBJECT => self.emit_line(format!(
                    "add-{ty}/2addr {destination}, {source}\nneg-{ty} {destination}, {other}"
                )),
                (0 | 1, _) => self.emit_line(format!("check-cast {source}, Ljava/lang/Object;")),
                (2, _) => self.emit_line(format!("move{} {destination}, {source}", kind.1)),
                (3, _) => self.emit_call(None),
                (4, Some(scratch)) => self.emit_scratch_use(scratch, kind),
                (4..8, _) => {
                    let target = self.pick_variable(self.result, true).name;
                    self.emit_call(Some(&target));
                }
                (8 | 9, _) => self.emit_branch(depth, may_return),
                (10, Some(scratch)) if may_return => self.emit_synchronized_block(depth, scratch + 2),
                _ => self.emit_try_block(depth, may_return),
            }
        }
    }

    /// Keeps null, an uninitialized object or a value of type `kind` live in the scratch registers across a
    /// call.
    fn emit_scratch_use(&mut self, scratch: u32, kind: Kind) {
        let scratch = allocate_variables('v', scratch, &[kind], true).remove(0);
        let (name, is_new) = (&scratch.name, kind == OBJECT && self.rng.bool());
        match kind {
            _ if is_new => self.emit_line(format!("new-instance {name}, Ljava/lang/Object;")),
            LONG => self.emit_line(format!("const-wide/16 {name}, 0x5")),
            _ => self.emit_line(format!("const/4 {name}, 0x0")),
        }
        self.emit_call(None);
        if is_new {
            self.emit_line(format!("invoke-direct {{{name}}}, Ljava/lang/Object;-><init>()V"));
        }
        self.emit_line(format!("invoke-static {{{}}}, Lt/Log;->see({})V", scratch.registers, kind.0));
    }

    fn emit_branch(&mut self, depth: u32, may_return: bool) {
        let [body, skip, table] = [(); 3].map(|()| self.create_label());
        let [a, b, c, d] = [INT, INT, OBJECT, OBJECT].map(|kind| self.pick_variable(kind, false).name);
        match self.rng.u8(..4) {
            0 => self.emit_line(format!("if-eq {a}, {b}, {skip}")),
            1 => self.emit_line(format!("if-eq {c}, {d}, {skip}")),
            2 => self.emit_line(format!("if-ltz {a}, {skip}")),
            _ => self.emit_line(format!(
                "packed-switch {a}, {table}\ngoto {skip}\n{table}\n.packed-switch 0x0\n{body}\n{skip}\n.end packed-switch\n{body}"
            )),
        }
        self.emit_block(depth + 1, may_return);
        if may_return && self.rng.u8(..4) == 0 {
            self.emit_return();
        }
        self.emit_line(skip);
    }

    /// Emits a try block whose handler logs every variable, and may start with `move-exception`.
    fn emit_try_block(&mut self, depth: u32, may_return: bool) {
        let [start, end, handler, done] = [(); 4].map(|()| self.create_label());
        self.emit_line(&start);
        self.emit_block(depth + 1, may_return);
        self.emit_line(format!("{end}\n.catchall {{{start} .. {end}}} {handler}\ngoto {done}\n{handler}"));
        if self.rng.bool() {
            let exception = self.pick_variable(OBJECT, true).name;
            self.emit_line(format!("move-exception {exception}"));
        }
        self.emit_log_calls();
        self.emit_line(done);
    }

    fn emit_synchronized_block(&mut self, depth: u32, lock: u32) {
        let [start, end, handler, done] = [(); 4].map(|()| self.create_label());
        let [object, exception] =
            [false, true].map(|is_destination| self.pick_variable(OBJECT, is_destination).name);
        self.emit_line(format!("move-object v{lock}, {object}\nmonitor-enter v{lock}\n{start}"));
        self.emit_block(depth + 1, false);
        self.emit_line(format!(
            "{end}\n.catchall {{{start} .. {end}}} {handler}\nmonitor-exit v{lock}\ngoto {done}"
        ));
        self.emit_line(format!("{handler}\nmove-exception {exception}\nmonitor-exit v{lock}\n{done}"));
    }

    /// Declares the variables in `new`, and initializes them from the parameters.
    fn declare_variables(&mut self, new: Vec<Variable>) {
        for variable in new {
            let offset = match variable.kind {
                OBJECT => 0,
                LONG => 1,
                _ => 3,
            };
            self.emit_line(format!("move{}/from16 {}, p{offset}", variable.kind.1, variable.name));
            if variable.kind == INT {
                let number = self.rng.u8(..8);
                self.emit_line(format!("const/4 {}, {number:#x}", variable.name));
            }
            self.variables.push(variable);
        }
    }
}

fn generate_kinds(rng: &mut Rng) -> Vec<Kind> {
    let mut kinds = Vec::from_iter(KINDS.into_iter().chain((0..rng.u8(..3)).map(|_| KINDS[rng.usize(..3)])));
    rng.shuffle(&mut kinds);
    kinds
}

fn generate_target_method(rng: &mut Rng, name: &str, result: Kind) -> String {
    let kinds = generate_kinds(rng);
    let width = (kinds.len() + kinds.iter().filter(|&&kind| kind == LONG).count()) as u32;
    let (scratch, first) = if rng.bool() { (0, 3) } else { (width, 0) };
    let locals = rng.choice([width + 3, width + 3, 12, 13, 40, 250, 300, 60_000]).unwrap();
    let mut parameters = Vec::new();
    if locals <= 12 {
        parameters = allocate_variables('p', 0, &PARAMETERS, rng.bool());
    }
    let mut generator = CodeGenerator {
        rng,
        text: String::new(),
        variables: parameters,
        result,
        scratch: Some(scratch),
        label_count: 0,
    };
    generator.declare_variables(allocate_variables('v', first, &kinds, true));
    generator.emit_block(0, true);
    generator.emit_call(None);
    generator.emit_log_calls();
    generator.emit_return();
    format!(
        ".method static {name}({SIGNATURE}){}\n.locals {locals}\n{}.end method\n",
        result.0, generator.text
    )
}

fn generate_insertion(rng: &mut Rng, point: &str, result: Kind) -> String {
    let mut inputs = allocate_variables('p', 0, &PARAMETERS, point == "entry");
    inputs.retain(|_| rng.bool());
    if point == "before" {
        inputs.extend(allocate_variables('a', 0, &PARAMETERS, rng.bool()));
    } else if point != "entry" && rng.u8(..4) > 0 {
        let registers = if result == LONG { "result, result" } else { "result" }.to_owned();
        inputs.push(Variable { name: "result".to_owned(), registers, kind: result, is_writable: rng.bool() });
    }
    let temporaries =
        allocate_variables('t', rng.choice([0, 0, 0, 9, 252]).unwrap(), &generate_kinds(rng), true);
    let mut generator =
        CodeGenerator { rng, text: String::new(), variables: inputs, result, scratch: None, label_count: 0 };
    generator.declare_variables(temporaries);
    generator.emit_block(1, true);
    generator.emit_log_calls();
    generator.text
}

/// A method of the class `La;`, and code to insert into it.
pub struct Case {
    pub method: String,
    /// Each insertion point, with its code.
    pub blocks: Vec<(&'static str, String)>,
    /// The patch that inserts them.
    pub patch: String,
}

pub fn generate_case(rng: &mut Rng, name: &str) -> Case {
    let result = KINDS[rng.usize(..3)];
    let blocks = Vec::from_iter((0..rng.u8(1..5)).map(|_| {
        let point = rng.choice(["entry", "exit", "before", "after"]).unwrap();
        (point, generate_insertion(rng, point, result))
    }));
    let patch = String::from_iter(blocks.iter().map(|(point, code)| {
        let calls = if matches!(*point, "before" | "after") { "Lt/Host;->*" } else { "" };
        format!(".patch method La;->{name}\n.at {point} {calls}\n{code}.end at\n.end patch\n")
    }));
    Case { method: generate_target_method(rng, name, result), blocks, patch }
}
