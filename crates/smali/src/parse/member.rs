//! Fields and methods.

use dexsmith_dex::{
    AccessFlags, AnnotationSetOff, CodeOff, Field, Method, MethodId, Mutf8, Node, ProtoIdx, TypeIdx, Value,
    ValueOff, descriptor,
};

use super::register::Frame;
use super::{Parser, flags};
use crate::Span;
use crate::scan::{Escapes, ParseResult, to_register_bits};

/// The source location of a method.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct MethodOrigin {
    /// The span from `.method` to `.end method`.
    pub span: Span,
    /// Whether the method contains `.raw` code units.
    pub has_raw_units: bool,
}

/// The parameters of the current method, excluding `this`.
#[derive(Debug, Default)]
pub(super) struct Parameters {
    /// The `p` register number of each parameter.
    registers: Vec<u32>,
    annotations: Vec<Option<AnnotationSetOff>>,
    /// Whether the method has code. Parameter names are debug info, which is part of the code item.
    keeps_names: bool,
}

impl Parser<'_, '_> {
    /// Parses a field. The returned span excludes trailing annotations that belong to the class.
    pub fn parse_field(&mut self, class: TypeIdx) -> ParseResult<(Field, Span)> {
        let start = self.scanner.offset();
        self.scanner.advance(".field".len());
        let field =
            self.parse_field_header(class, start).inspect_err(|_| self.scanner.recover_statement(start));
        let (header, pending_count) = (self.scanner.span_from(start), self.scratch.annotations.len());
        let annotations = self.parse_trailing_annotations(".end field");
        let span = if self.scratch.annotations.len() > pending_count {
            header
        } else {
            self.scanner.span_from(start)
        };
        Ok((Field { annotations, ..field? }, span))
    }

    fn parse_field_header(&mut self, class: TypeIdx, start: usize) -> ParseResult<Field> {
        let flags::Flags { access, hidden_api } = self.parse_member_flags()?;
        let name = self.parse_member_name()?;
        let id = self.parse_field_type(class, name)?;
        if let Err((message, help)) = flags::check_field(access) {
            self.scanner.report_error(self.scanner.span_from(start), message, help);
        }
        let mut field = Field { id, access, hidden_api, ..Field::default() };
        if self.scanner.eat("=") {
            field.value = Some(self.parse_static_value(&field)?);
        }
        Ok(field)
    }

    fn parse_static_value(&mut self, field: &Field) -> ParseResult<ValueOff> {
        let start = self.scanner.offset();
        self.scratch.values.clear();
        let value = self.parse_value(0)?;
        let span = self.scanner.span_from(start);
        if !field.is_static() {
            let help = "add `static`, or set the field in the constructor";
            return Err(self.scanner.report_error(span, "only a static field has an initial value", help));
        }
        let default = Value::default_for(self.fragment.descriptor(self.fragment.field_id(field.id).ty));
        let is_primitive =
            |value| !matches!(value, Value::Null | Value::Array { .. }) && value.reference().is_none();
        match value {
            Value::String(_) | Value::Type(_) if default == Value::Null => {}
            _ if std::mem::discriminant(&value) == std::mem::discriminant(&default) => {}
            // smali omits a zero of any type from the file, so it has always accepted `:J = 0`.
            _ if value == Value::Null || (is_primitive(value) && to_register_bits(value) == 0) => {
                self.scratch.values.clear();
                default.write(&mut self.scratch.values);
            }
            _ => {
                return Err(self.scanner.report_error(
                    span,
                    "the value does not have the field's type",
                    describe_literal_syntax(default),
                ));
            }
        }
        Ok(self.fragment.add_value(&self.scratch.values))
    }

    /// Parses a method. Its body and lowering remain in the scratch buffers until the next method is parsed.
    pub fn parse_method(&mut self, class: TypeIdx) -> ParseResult<(Method, MethodOrigin)> {
        let (start, error_count) = (self.scanner.offset(), self.scanner.error_count());
        self.scanner.advance(".method".len());
        self.start_code();
        let method = self.parse_method_header(class, start).inspect_err(|_| {
            self.frame = Frame::default();
            self.scanner.recover_statement(start);
        });
        let (header, first_annotation) = (self.scanner.span_from(start), self.scratch.annotations.len());
        self.parse_code(header, ".end method");
        let annotations = self.finish_annotation_set(first_annotation);
        let mut method = Method { annotations, ..method? };
        method.parameter_annotations = self.fragment.add_parameter_sets(&self.scratch.parameters.annotations);
        if self.scanner.error_count() == error_count {
            method.code = self.finish_method_code(method.access, header)?;
        }
        Ok((
            method,
            MethodOrigin { span: self.scanner.span_from(start), has_raw_units: self.frame.has_raw_units },
        ))
    }

    fn parse_method_header(&mut self, class: TypeIdx, start: usize) -> ParseResult<Method> {
        let flags::Flags { access, hidden_api } = self.parse_member_flags()?;
        let (name, proto) = (self.parse_member_name()?, self.parse_proto()?);
        let id = self.fragment.intern_method(MethodId { class, name, proto });
        self.declare_parameters(access, proto);
        let name = self.fragment.string(name);
        if let Err((message, help)) =
            flags::check_method(access, name, self.fragment.shorty(proto).as_bytes())
        {
            self.scanner.report_error(self.scanner.span_from(start), message, help);
        }
        Ok(Method { id, access, hidden_api, is_direct: access.is_direct(name), ..Method::default() })
    }

    fn declare_parameters(&mut self, access: AccessFlags, proto: ProtoIdx) {
        let parameters = &mut self.scratch.parameters;
        let mut ins = u32::from(!access.contains(AccessFlags::STATIC));
        parameters.registers.clear();
        for &letter in &self.fragment.shorty(proto).as_bytes()[1..] {
            parameters.registers.push(ins);
            ins += u32::from(descriptor::register_width(Mutf8::new(&[letter])));
        }
        parameters.annotations.clear();
        parameters.annotations.resize(parameters.registers.len(), None);
        parameters.keeps_names = !access.intersects(AccessFlags::ABSTRACT | AccessFlags::NATIVE);
        self.scratch.body.parameter_names.resize(parameters.registers.len(), None);
        self.frame.ins = Some(ins);
    }

    /// Parses the operands and annotations of a `.param` directive.
    pub(super) fn parse_parameter(&mut self) -> ParseResult<()> {
        let start = self.scanner.offset();
        let index = self.parse_parameter_header().inspect_err(|_| self.scanner.recover_statement(start));
        let annotations = self.parse_trailing_annotations(".end param");
        if let (Some(index), Some(_)) = (index?, annotations) {
            self.scratch.parameters.annotations[index] = annotations;
        }
        Ok(())
    }

    /// Returns the parameter index, or `None` if the method header was invalid.
    fn parse_parameter_header(&mut self) -> ParseResult<Option<usize>> {
        let start = self.scanner.offset();
        let register = self.parse_parameter_register()?;
        let span = self.scanner.span_from(start);
        let name = match self.scanner.eat(",") {
            true => Some(self.scanner.parse_string(Escapes::Smali, &mut self.scratch.string_buffer)?),
            false => None,
        };
        if self.frame.ins.is_none() {
            return Ok(None);
        }
        let Parameters { registers, keeps_names: keep_names, .. } = &self.scratch.parameters;
        let Some(index) = register.and_then(|register| registers.binary_search(&register).ok()) else {
            let names: Vec<_> = registers.iter().take(20).map(|register| format!("p{register}")).collect();
            let help = match &names[..] {
                [] => "the method has no parameters".to_owned(),
                names => format!("the parameters start at {}", names.join(", ")),
            };
            return Err(self.scanner.report_error(span, "no parameter starts at this register", help));
        };
        self.scratch.body.parameter_names[index] =
            name.filter(|_| *keep_names).map(|name| self.fragment.intern_string(name));
        Ok(Some(index))
    }

    fn finish_method_code(&mut self, access: AccessFlags, header: Span) -> ParseResult<Option<CodeOff>> {
        let body = &self.scratch.body;
        if access.intersects(AccessFlags::ABSTRACT | AccessFlags::NATIVE) {
            let statement =
                body.statements.iter().find(|statement| !matches!(statement.node, Node::Label(_)));
            let origin = statement
                .map(|statement| statement.origin)
                .or(body.catches.first().map(|catch| catch.origin));
            let Some(span) = self.frame.directive.or(origin.map(|origin| self.find_statement_span(origin)))
            else {
                return Ok(None);
            };
            let flag = if access.contains(AccessFlags::NATIVE) { "native" } else { "abstract" };
            let help = format_args!("remove `{flag}`, or else the code and its `.locals` or `.registers`");
            return Err(self.scanner.report_error(
                span,
                format_args!("a method that is `{flag}` has no code"),
                help,
            ));
        }
        if body.statements.iter().all(|statement| statement.node.is_marker()) {
            let help = "add some, such as `return-void`, or make the method `abstract` or `native`";
            return Err(self.scanner.report_error(header, "the method has no instructions", help));
        }
        if self.frame.directive.is_none() {
            let help = "add `.locals N`, where N is the number of `v` registers that it uses";
            return Err(self.scanner.report_error(
                header,
                "the method does not declare its register count",
                help,
            ));
        }
        Ok(self.lower_body()?.then(|| self.fragment.add_code(&self.scratch.lowering)))
    }
}

fn describe_literal_syntax(default: Value) -> &'static str {
    match default {
        Value::Boolean(_) => "a boolean is `true` or `false`",
        Value::Byte(_) => "a byte ends in `t`, as in `0x1t`",
        Value::Short(_) => "a short ends in `s`, as in `0x1s`",
        Value::Char(_) => "a char is written as in `'a'`",
        Value::Int(_) => "an int has no suffix, as in `0x1`",
        Value::Long(_) => "a long ends in `L`, as in `0x1L`",
        Value::Float(_) => "a float ends in `f`, as in `1.0f`",
        Value::Double(_) => "a double is written as in `1.0`",
        _ => "an object starts as `null`, a string or a class; set anything else in `<clinit>`",
    }
}
