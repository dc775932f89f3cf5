//! Prints register types as comments, in the format of baksmali's register info.

use std::io::Write;
use std::ops::Range;
use std::str::FromStr;

use dexsmith_dex::{Code, DecodedElement, DexFile, Instruction, InvokeKind, Method, OpcodeKind};
use dexsmith_smali::print::{Annotator, Comments, MAX_CLASS_TEXT, RegisterNames};
use dexsmith_verify::{
    DexVerifier, Integral, MethodVerifier, Predecessor, ReferenceType, RegisterLine, RegisterType,
    RegisterTypes, Wide,
};

use super::merges::{JoinPoints, normalize_type};
use crate::{Error, ErrorKind, Result};

/// Selects the registers whose types are printed. The default is none.
///
/// It parses from a list of baksmali's keywords, such as `ARGS,DEST`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RegisterInfo {
    /// `ALLPRE`: all registers, before each instruction.
    pub all_before: bool,
    /// `ALLPOST`: all registers, after each instruction.
    pub all_after: bool,
    /// `ARGS`: the operands of each instruction, before it.
    pub operands: bool,
    /// `DEST`: the registers whose type an instruction changes, after it.
    pub changed: bool,
    /// `MERGE`: the parameters, and at each join point the registers whose types differ between paths.
    pub merges: bool,
    /// `FULLMERGE`: like `MERGE`, but also prints the type on each path.
    pub full_merges: bool,
}

impl FromStr for RegisterInfo {
    type Err = Error;

    fn from_str(keywords: &str) -> Result<Self> {
        let mut info = Self::default();
        for keyword in keywords.split(',') {
            match &*keyword.trim().to_ascii_uppercase() {
                "ALL" => (info.all_before, info.all_after) = (true, true),
                "ALLPRE" => info.all_before = true,
                "ALLPOST" => info.all_after = true,
                "ARGS" => info.operands = true,
                "DEST" => info.changed = true,
                "MERGE" => info.merges = true,
                "FULLMERGE" => info.full_merges = true,
                _ => {
                    let error = Error::new(
                        ErrorKind::Source,
                        format_args!("`{keyword}` is not a register info keyword"),
                    );
                    return Err(error.with_help("use ALL, ALLPRE, ALLPOST, ARGS, DEST, MERGE or FULLMERGE"));
                }
            }
        }
        Ok(info)
    }
}

/// Formats all comments of a method when the printer starts it, and then supplies them by address.
pub(super) struct RegisterComments<'a> {
    dex: DexFile<'a>,
    info: RegisterInfo,
    verifier: MethodVerifier<'a>,
    text: Vec<u8>,
    /// For each address, three offsets into `text`: the start of the comments before the instruction, the
    /// start of those after it, and their end.
    spans: Vec<[usize; 3]>,
}

impl<'a> RegisterComments<'a> {
    pub fn new(file: &'a DexVerifier<'a>, dex: DexFile<'a>, info: RegisterInfo) -> Self {
        Self { dex, info, verifier: MethodVerifier::new(file), text: Vec::new(), spans: Vec::new() }
    }

    /// Fills `text` and `spans` for `method`. The error explains why its register types are unavailable.
    fn format_comments(
        &mut self,
        method: &Method,
        code: &Code<'_>,
        names: RegisterNames,
    ) -> Result<(), String> {
        let mut types =
            self.verifier.infer_register_types(method).map_err(|finding| match finding.location.address {
                Some(address) => format!("{} (at {address:#x})", finding.message()),
                None => finding.message().to_owned(),
            })?;
        let merges = match self.info.merges || self.info.full_merges {
            true => {
                JoinPoints::collect(&mut types, code).ok_or("the method has too many join paths to print")?
            }
            false => JoinPoints::default(),
        };
        self.spans.resize(code.units().len(), [0; 3]);
        let (selected, merged, candidates) = Default::default();
        let mut writer = CommentWriter {
            info: self.info,
            code,
            names,
            merges,
            selected,
            merged,
            candidates,
            out: &mut self.text,
        };
        for (address, decoded) in code.instructions() {
            // The printer rejects a class whose text exceeds this limit.
            if let (DecodedElement::Instruction(instruction), ..MAX_CLASS_TEXT) = (decoded, writer.out.len())
            {
                self.spans[address as usize] = writer.write_comments(address, &instruction, &mut types);
            }
        }
        Ok(())
    }

    fn write_comment(&self, address: u32, side: usize, comments: &mut Comments<'_>) {
        if let Some(span) = self.spans.get(address as usize).filter(|span| span[side] < span[side + 1]) {
            comments.write(self.text[span[side]..span[side + 1]].trim_ascii_end());
        }
    }
}

impl Annotator for RegisterComments<'_> {
    fn start(&mut self, method: &Method, names: RegisterNames, comments: &mut Comments<'_>) {
        self.text.clear();
        self.spans.clear();
        if let Some(Ok(code)) = method.code.map(|offset| self.dex.code(offset))
            && let Err(reason) = self.format_comments(method, &code, names)
        {
            comments.write(format!("AnalysisException: {reason}").as_bytes());
        }
    }

    fn write_before(&mut self, address: u32, comments: &mut Comments<'_>) {
        self.write_comment(address, 0, comments);
    }

    fn write_after(&mut self, address: u32, comments: &mut Comments<'_>) {
        self.write_comment(address, 1, comments);
    }
}

/// Writes the comments of one method.
struct CommentWriter<'w, 'a> {
    info: RegisterInfo,
    code: &'w Code<'w>,
    names: RegisterNames,
    merges: JoinPoints<'a>,
    /// The registers to print in the next comment line.
    selected: Vec<u16>,
    /// The subset of `selected` whose types differ between the paths that join at the current instruction.
    merged: Vec<u16>,
    /// The registers that the current instruction may change, with their previous types.
    candidates: Vec<(u16, RegisterType<'a>)>,
    out: &'w mut Vec<u8>,
}

impl<'a> CommentWriter<'_, 'a> {
    fn write_comments(
        &mut self,
        address: u32,
        instruction: &Instruction,
        types: &mut RegisterTypes<'_, 'a>,
    ) -> [usize; 3] {
        let start = self.out.len();
        let before = types.before(address);
        self.select_before(address, instruction, before);
        self.write_before(address, before);
        let middle = self.out.len();
        if self.info.all_after {
            self.selected.extend(self.register_range());
            self.write_selected(types.after(address));
        } else if let Some(before) = before.filter(|_| self.info.changed) {
            self.collect_candidates(instruction, before);
            if let Some(after) = (!self.candidates.is_empty()).then(|| types.after(address)).flatten() {
                let changed = self
                    .candidates
                    .drain(..)
                    .filter(|&(register, register_type)| normalize_type(after, register) != register_type);
                self.selected.extend(changed.map(|(register, _)| register));
                self.write_selected(Some(after));
            }
        }
        [start, middle, self.out.len()]
    }

    fn register_range(&self) -> Range<u16> {
        0..self.code.registers()
    }

    fn select_before(
        &mut self,
        address: u32,
        instruction: &Instruction,
        before: Option<RegisterLine<'_, 'a>>,
    ) {
        let (info, all_registers) = (self.info, self.register_range());
        if info.all_before {
            self.selected.extend(all_registers.clone());
        } else if info.operands {
            self.selected.extend(instruction.all_registers().map(|register| register as u16));
        }
        if address == 0 && (info.merges || info.full_merges) {
            self.selected.extend(all_registers.end.saturating_sub(self.code.ins())..all_registers.end);
        }
        self.merged.clear();
        if let (Some(before), paths @ [_, ..]) = (before, self.merges.get_incoming_paths(address)) {
            let differs = |register| {
                paths
                    .iter()
                    .any(|path| self.merges.register_type(path, register) != normalize_type(before, register))
            };
            self.merged.extend(all_registers.filter(|&register| differs(register)));
            self.selected.extend(&self.merged);
        }
    }

    /// Writes the comment before the instruction at `address`. With `FULLMERGE`, each merged register gets
    /// its own line.
    fn write_before(&mut self, address: u32, before: Option<RegisterLine<'_, 'a>>) {
        if !self.info.full_merges || self.merged.is_empty() {
            return self.write_selected(before);
        }
        self.selected.sort_unstable();
        self.selected.dedup();
        let mut is_line_open = false;
        for register in self.selected.drain(..) {
            let is_merged = self.merged.binary_search(&register).is_ok();
            self.out.extend((is_merged && is_line_open).then_some(b'\n'));
            write_register(self.names, register, before.map(|line| line.get(register)), self.out);
            if is_merged {
                write_paths(&self.merges, address, register, self.out);
            }
            self.out.push(if is_merged { b'\n' } else { b';' });
            is_line_open = !is_merged;
        }
    }

    /// Fills `candidates` for `instruction`. A constructor call changes every alias of its receiver. Any
    /// other instruction changes at most its first register or register pair.
    fn collect_candidates(&mut self, instruction: &Instruction, before: RegisterLine<'_, 'a>) {
        let (opcode, first) = (instruction.opcode, instruction.registers[0]);
        self.candidates.clear();
        if opcode.kind() == OpcodeKind::Invoke(InvokeKind::Direct) {
            if let object @ RegisterType::Uninitialized { .. } = before.get(first) {
                self.candidates
                    .extend(before.defined().filter(|&(_, register_type)| register_type == object));
            }
        } else if opcode.operands().first().is_some_and(|operand| operand.writes) {
            let pair = first..first.saturating_add(2).min(self.code.registers());
            self.candidates.extend(pair.map(|register| (register, normalize_type(before, register))));
        }
    }

    /// Writes the type in `line` of each selected register. `line` is `None` for unreachable code.
    fn write_selected(&mut self, line: Option<RegisterLine<'_, 'a>>) {
        self.selected.sort_unstable();
        self.selected.dedup();
        for register in self.selected.drain(..) {
            write_register(self.names, register, line.map(|line| line.get(register)), self.out);
            self.out.push(b';');
        }
    }
}

fn write_register(
    names: RegisterNames,
    register: u16,
    register_type: Option<RegisterType<'_>>,
    out: &mut Vec<u8>,
) {
    names.write(register.into(), out);
    out.push(b'=');
    write_type(register_type, out);
}

fn write_paths(merges: &JoinPoints<'_>, address: u32, register: u16, out: &mut Vec<u8>) {
    let mut separator = ":merge{";
    for path in merges.get_incoming_paths(address) {
        _ = match path.predecessor {
            Predecessor::Entry => write!(out, "{separator}Start:"),
            Predecessor::After(source_address) | Predecessor::Thrown(source_address) => {
                write!(out, "{separator}{source_address:#x}:")
            }
        };
        write_type(Some(merges.register_type(path, register)), out);
        separator = ",";
    }
    out.push(b'}');
}

fn write_type(register_type: Option<RegisterType<'_>>, out: &mut Vec<u8>) {
    out.push(b'(');
    out.extend_from_slice(register_type.map_or("Unknown", get_category_name).as_bytes());
    if let Some(RegisterType::Reference(class) | RegisterType::Uninitialized { class, .. }) = register_type {
        let ReferenceType { dimensions, element } = class;
        out.push(b',');
        out.resize(out.len() + usize::from(dimensions), b'[');
        match element {
            Some(name) if name.as_bytes().iter().fold(true, |all, byte| all & byte.is_ascii_graphic()) => {
                out.extend_from_slice(name.as_bytes());
            }
            Some(name) => _ = write!(out, "{name}"),
            // baksmali's notation for an unknown class.
            None => out.extend_from_slice(b"Ujava/lang/Object;"),
        }
    }
    out.push(b')');
}

/// Returns the closest of baksmali's type categories to `register_type`.
fn get_category_name(register_type: RegisterType<'_>) -> &'static str {
    match register_type {
        RegisterType::Undefined => "Uninit",
        RegisterType::Conflict => "Conflicted",
        RegisterType::Zero | RegisterType::Null => "Null",
        RegisterType::Constant(integral) | RegisterType::Integral(integral) => match integral {
            Integral::Boolean => "Boolean",
            Integral::PositiveByte => "PosByte",
            Integral::Byte => "Byte",
            Integral::PositiveShort => "PosShort",
            Integral::Short => "Short",
            Integral::Char => "Char",
            Integral::Int => "Integer",
        },
        RegisterType::Float => "Float",
        RegisterType::Low(Wide::Long | Wide::Constant) => "LongLo",
        RegisterType::High(Wide::Long | Wide::Constant) => "LongHi",
        RegisterType::Low(Wide::Double) => "DoubleLo",
        RegisterType::High(Wide::Double) => "DoubleHi",
        RegisterType::Reference(_) => "Reference",
        RegisterType::Uninitialized { allocation: None, .. } => "UninitThis",
        RegisterType::Uninitialized { .. } => "UninitRef",
    }
}
