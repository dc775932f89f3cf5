//! Method declarations: the header, register count, parameters and annotations.

use dexsmith_dex::{Code, Declaration, Method, MethodId, Result, StringIdx, TypeIdx, descriptor};

use super::class::{write_access, write_hidden_api};
use super::references::unquote;
use super::text::TextBuffer;
use super::text_cache::TextKind;
use super::{Annotator, Printer, RegisterNames};

/// A declared parameter; `this` is not one.
#[derive(Clone, Copy)]
pub(super) struct Parameter {
    /// Its `p` register number.
    pub register: u32,
    pub ty: TypeIdx,
    pub name: Option<StringIdx>,
}

impl Printer<'_> {
    pub(super) fn write_method(
        &mut self,
        method: &Method,
        annotator: Option<&mut (dyn Annotator + '_)>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let id = self.dex.method_id(method.id)?;
        self.enter_method(method.id);
        self.write_method_header(method, id, out)?;
        let mut code = None;
        if let Some(offset) = method.code {
            self.write_or_warn(method.id, "the code", out, |printer, _| {
                printer.dex.code(offset).map(|code_item| code = Some(code_item))
            })?;
        }
        let parameter_register_count = self.read_parameters(method, id)?;
        if let Some(code) = &code {
            self.read_debug_info(method, code);
            self.write_frame(code, parameter_register_count, out);
        }
        self.write_or_warn(method.id, "the parameters", out, |printer, out| {
            printer.write_parameters(method, out)
        })?;
        if self.has_annotations(method.annotations) {
            self.write_or_warn(method.id, "the annotations", out, |printer, out| {
                printer.write_annotations(method.annotations, 1, out)
            })?;
        }
        if let Some(code) = &code {
            let first_parameter = i64::from(code.registers()) - i64::from(parameter_register_count);
            self.debug.enter_frame(
                code.registers(),
                first_parameter,
                (!method.is_static()).then_some(id.class),
            );
            let registers = if self.options.parameter_registers {
                RegisterNames(first_parameter)
            } else {
                RegisterNames::PLAIN
            };
            self.write_body(method, code, registers, annotator, out.append_text("\n"))?;
        }
        out.append_text(".end method\n");
        Ok(())
    }

    fn write_method_header(&mut self, method: &Method, id: MethodId, out: &mut Vec<u8>) -> Result<()> {
        write_access(method.access, Declaration::Method, out.append_text(".method "));
        write_hidden_api(method.hidden_api, out);
        let start = out.len();
        self.write_name(id.name, out)?;
        if method.code.is_none() {
            unquote(start, out);
        }
        let proto_start = out.len();
        self.write_proto(id.proto, out)?;
        if method.code.is_none() {
            // The parameter list ends at the last `)` that is not between backticks.
            let mut is_quoted = false;
            let list_length = out[proto_start..].iter().rposition(|&byte| {
                is_quoted ^= byte == b'`';
                byte == b')' && !is_quoted
            });
            unquote(proto_start + list_length.unwrap_or(0), out);
        }
        out.append_text("\n");
        Ok(())
    }

    /// Collects the parameters, without names, and returns the number of registers that they and `this`
    /// occupy.
    fn read_parameters(&mut self, method: &Method, id: MethodId) -> Result<u32> {
        let mut register = u32::from(!method.is_static());
        self.debug.parameters.clear();
        for ty in self.dex.proto(id.proto)?.parameters.iter() {
            self.debug.parameters.push(Parameter { register, ty, name: None });
            register +=
                u32::from(descriptor::register_width(self.read_plain_text(TextKind::Type, ty.0)?).max(1));
        }
        Ok(register)
    }

    fn write_frame(&self, code: &Code<'_>, parameter_register_count: u32, out: &mut Vec<u8>) {
        let registers = u32::from(code.registers());
        match registers.checked_sub(parameter_register_count).filter(|_| self.options.use_locals) {
            Some(locals) => out.append_text("    .locals ").append_decimal(locals).append_text("\n"),
            None => out.append_text("    .registers ").append_decimal(registers).append_text("\n"),
        };
    }

    fn write_parameters(&mut self, method: &Method, out: &mut Vec<u8>) -> Result<()> {
        let mut sets = self.dex.parameter_sets(method.parameter_annotations)?;
        for index in 0..self.debug.parameters.len() {
            let Parameter { register, ty, name } = self.debug.parameters[index];
            let annotations = sets.next().flatten().filter(|&set| self.has_annotations(Some(set)));
            if name.is_none() && annotations.is_none() {
                continue;
            }
            out.append_text("    .param p").append_decimal(register);
            if let Some(name) = name {
                self.write_quoted_name(name, out.append_text(", "))?;
            }
            self.write_type(ty, out.append_text("    # "))?;
            self.check_size(out.append_text("\n"))?;
            if annotations.is_some() {
                self.write_annotations(annotations, 2, out)?;
                out.append_text("    .end param\n");
            }
        }
        Ok(())
    }
}
