//! A reference interpreter for a subset of smali. It runs each `.at` block with a separate register file, as
//! the manual specifies, so it defines the behavior of patched code without allocating registers.
//!
//! Arithmetic, calls and comparisons only hash their inputs, which is enough to distinguish any two values.

use std::collections::HashMap;

type Register = (char, u32);
type Registers = HashMap<Register, u32>;

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Returned(Vec<u32>),
    Threw,
    FellThrough,
}

/// Calls whose name contains this string throw for a quarter of all argument values.
const THROWING_CALL: &str = "->mayThrow";

pub struct Code<'t> {
    lines: Vec<Vec<&'t str>>,
    /// The register number of `p0`, or `None` in inserted code.
    locals: Option<u32>,
}

/// The state of one run.
#[derive(Default)]
pub struct Interpreter<'m> {
    /// Each insertion point, such as `entry`, with its code. `before` and `after` apply to all calls to
    /// `Lt/Host;`.
    blocks: &'m [(&'m str, Code<'m>)],
    /// Every call that was made, with its arguments.
    pub calls: Vec<(String, Vec<u32>)>,
    pub held_monitors: Vec<u32>,
    parameters: Vec<u32>,
}

impl<'t> Code<'t> {
    pub fn parse(text: &'t str) -> Self {
        let split_words = |line: &'t str| {
            let code = line.split('#').next().unwrap();
            Vec::from_iter(code.split([' ', ',', '{', '}']).filter(|word| !word.is_empty()))
        };
        let mut lines: Vec<Vec<_>> = Vec::new();
        for line in text.lines().map(split_words).filter(|line| !line.is_empty()) {
            match lines.last_mut() {
                Some(table) if table[0] == ".packed-switch" && line[0] != ".end" => table.extend(line),
                _ => lines.push(line),
            }
        }
        let locals = lines.iter().find(|line| line[0] == ".locals").map(|line| line[1].parse().unwrap());
        Self { lines, locals }
    }

    fn find_label(&self, label: &str) -> usize {
        self.lines.iter().position(|line| line[..] == [label]).unwrap()
    }

    fn parse_register(&self, word: &str) -> Register {
        match (word.split_at(1), self.locals) {
            (("r", "esult"), _) => ('r', 0),
            (("p", number), Some(locals)) => ('v', locals + number.parse::<u32>().unwrap()),
            ((prefix, number), _) => (prefix.parse().unwrap(), number.parse().unwrap()),
        }
    }

    fn parse_arguments(&self, words: &[&str]) -> Vec<Register> {
        if let [first, "..", last] = words {
            let (prefix, first) = self.parse_register(first);
            return (first..=self.parse_register(last).1).map(|number| (prefix, number)).collect();
        }
        let mut list = Vec::from_iter(words.iter().map(|word| self.parse_register(word)));
        if let Some(first) = list.windows(2).position(|pair| pair == [('r', 0); 2]) {
            list[first + 1].1 = 1;
        }
        list
    }

    fn find_handler(&self, line_index: usize) -> Option<usize> {
        self.lines.iter().find_map(|line| match line[..] {
            [".catchall", start, "..", end, handler]
            | [".catch", "Ljava/lang/Throwable;", start, "..", end, handler] => (self.find_label(start)
                ..self.find_label(end))
                .contains(&line_index)
                .then(|| self.find_label(handler)),
            _ => None,
        })
    }
}

fn read_registers(registers: &Registers, (prefix, first): Register, count: usize) -> Vec<u32> {
    (first..).take(count).map(|number| registers[&(prefix, number)]).collect()
}

fn write_registers(registers: &mut Registers, (prefix, first): Register, words: &[u32]) {
    registers.extend((first..).map(|number| (prefix, number)).zip(words.iter().copied()));
}

fn hash_words(words: &[u32]) -> u32 {
    words.iter().fold(7, |hash: u32, word| (hash ^ word).wrapping_mul(0x9e37_79b1).rotate_left(13))
}

impl<'m> Interpreter<'m> {
    pub fn new(blocks: &'m [(&'m str, Code<'m>)]) -> Self {
        Self { blocks, ..Self::default() }
    }

    pub fn call_method(&mut self, code: &Code<'_>, arguments: &[u32]) -> Outcome {
        self.parameters = arguments.to_vec();
        if let Some(outcome) = self.run_insertions("entry", 'x', &mut Vec::new()) {
            return outcome;
        }
        let mut registers = Registers::new();
        write_registers(&mut registers, code.parse_register("p0"), &self.parameters);
        self.run_code(code, &mut registers)
    }

    /// Runs the blocks at the insertion point `point`, with `values` bound to the registers that start with
    /// `prefix`.
    fn run_insertions(&mut self, point: &str, prefix: char, values: &mut Vec<u32>) -> Option<Outcome> {
        for (_, code) in self.blocks.iter().filter(|block| block.0 == point) {
            let mut registers = Registers::new();
            write_registers(&mut registers, ('p', 0), &self.parameters);
            write_registers(&mut registers, (prefix, 0), values);
            match self.run_code(code, &mut registers) {
                Outcome::FellThrough => {}
                Outcome::Threw => return Some(Outcome::Threw),
                returned => {
                    self.held_monitors.clear();
                    return Some(returned);
                }
            }
            self.parameters = read_registers(&registers, ('p', 0), self.parameters.len());
            *values = read_registers(&registers, (prefix, 0), values.len());
        }
        None
    }

    fn invoke_method(&mut self, method: &str, mut arguments: Vec<u32>) -> Result<Vec<u32>, Outcome> {
        let is_host_call = method.starts_with("Lt/Host;");
        let run_hooks = |interpreter: &mut Self, point, prefix, values: &mut _| {
            is_host_call
                .then(|| interpreter.run_insertions(point, prefix, values))
                .flatten()
                .map_or(Ok(()), Err)
        };
        run_hooks(self, "before", 'a', &mut arguments)?;
        let hash = hash_words(&arguments);
        self.calls.push((method.to_owned(), arguments));
        if method.contains(THROWING_CALL) && hash.is_multiple_of(4) {
            return Err(Outcome::Threw);
        }
        let mut result = vec![hash, !hash];
        run_hooks(self, "after", 'r', &mut result).map(|()| result)
    }

    fn run_code(&mut self, code: &Code<'_>, registers: &mut Registers) -> Outcome {
        let (mut next, mut result) = (0, Vec::new());
        while let Some(line) = code.lines.get(next) {
            let (line_index, name) = (next, line[0].split('/').next().unwrap());
            next += 1;
            let width = if name.contains("wide") || name.contains("long") { 2 } else { 1 };
            let read_operand = |word: &&str| read_registers(registers, code.parse_register(word), width);
            let value = match (name, &line[1..]) {
                ("nop" | "check-cast", _) => continue,
                _ if name.starts_with([':', '.']) => continue,
                ("const" | "const-wide", [_, number]) => {
                    vec![u32::from_str_radix(&number[2..], 16).unwrap(), 0]
                }
                ("new-instance" | "move-exception", _) => vec![99],
                ("move" | "move-wide" | "move-object", [_, from]) => read_operand(from),
                ("move-result" | "move-result-wide" | "move-result-object", _) => result.clone(),
                ("add-int" | "add-long" | "neg-int" | "neg-long", operands) => {
                    let inputs = &operands[usize::from(!line[0].ends_with("2addr"))..];
                    let hash = hash_words(&Vec::from_iter(inputs.iter().flat_map(read_operand)));
                    vec![hash, !hash]
                }
                ("monitor-enter", [object]) => {
                    self.held_monitors.extend(read_operand(object));
                    continue;
                }
                ("monitor-exit", [object]) => {
                    assert_eq!(self.held_monitors.pop(), read_operand(object).pop());
                    continue;
                }
                ("goto" | "if-eq" | "if-ltz", [tested @ .., label]) => {
                    let values = Vec::from_iter(tested.iter().flat_map(read_operand));
                    if values.is_empty() || hash_words(&values).is_multiple_of(2) {
                        next = code.find_label(label);
                    }
                    continue;
                }
                ("packed-switch", [key, table]) => {
                    next = code.find_label(
                        code.lines[code.find_label(table) + 1][2 + read_operand(key)[0] as usize % 2],
                    );
                    continue;
                }
                ("return" | "return-wide" | "return-object", [value]) => {
                    let mut value = read_operand(value);
                    let early = code.locals.and_then(|_| self.run_insertions("exit", 'r', &mut value));
                    return early.unwrap_or(Outcome::Returned(value));
                }
                ("throw" | "invoke-static" | "invoke-direct", [list @ .., method]) => {
                    let arguments =
                        code.parse_arguments(list).iter().map(|register| registers[register]).collect();
                    match if name == "throw" {
                        Err(Outcome::Threw)
                    } else {
                        self.invoke_method(method, arguments)
                    } {
                        Ok(words) => result = words,
                        Err(Outcome::Threw) if let Some(handler) = code.find_handler(line_index) => {
                            next = handler
                        }
                        Err(outcome) => return outcome,
                    }
                    continue;
                }
                _ => panic!("unsupported instruction {line:?}"),
            };
            write_registers(registers, code.parse_register(line[1]), &value[..width]);
        }
        Outcome::FellThrough
    }
}
