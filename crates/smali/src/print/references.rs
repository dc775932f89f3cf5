//! Pool entries in operand syntax.

use dexsmith_dex::{
    CallSite, CallSiteIdx, Error, FieldIdx, HandleKind, MethodHandleIdx, MethodIdx, Mutf8, Mutf8Buf, Pool,
    ProtoIdx, Reference, Result, StringIdx, TypeIdx, names,
};

use super::Printer;
use super::text::{TextBuffer, to_hex_digits, write_string_literal};
use super::text_cache::TextKind;

/// The enclosing class and method, where they affect how references are written.
#[derive(Default)]
pub(super) struct Scope {
    /// The class that member references omit.
    implicit: Option<TypeIdx>,
    /// The method that call sites are named after, in canonical text.
    method: Option<MethodIdx>,
    /// That method's call sites, numbered by first use.
    call_sites: foldhash::HashMap<CallSiteIdx, u32>,
}

impl Scope {
    pub fn clear(&mut self) {
        (self.implicit, self.method) = (None, None);
    }
}

impl Printer<'_> {
    pub(super) fn enter_class(&mut self, class: TypeIdx) {
        self.scope.implicit = self.options.implicit_references.then_some(class);
    }

    /// Writes `reference`, and omits the class if it is a member of `class`.
    pub fn print_reference_in_class(
        &mut self,
        class: TypeIdx,
        reference: Reference,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        self.print_with_limits(out, |printer, out| {
            printer.scope.implicit = Some(class);
            printer.write_reference(reference, out)
        })
    }

    pub(super) fn enter_method(&mut self, method: MethodIdx) {
        if self.options.canonical {
            self.scope.method = Some(method);
            self.scope.call_sites.clear();
        }
    }

    #[inline(always)]
    pub(super) fn write_reference(&mut self, reference: Reference, out: &mut Vec<u8>) -> Result<()> {
        let index = reference.index;
        match reference.pool {
            Pool::String => self.write_string(StringIdx(index), out),
            Pool::Type => self.write_type(TypeIdx(index), out),
            Pool::Proto => self.write_proto(ProtoIdx(index), out),
            Pool::Field => {
                let field = self.dex.field_id(FieldIdx(index))?;
                self.write_member(field.class, field.name, out)?;
                self.write_type(field.ty, out.append_text(":"))
            }
            Pool::Method => {
                let method = self.dex.method_id(MethodIdx(index))?;
                self.write_member(method.class, method.name, out)?;
                self.write_proto(method.proto, out)
            }
            Pool::MethodHandle => self.write_method_handle(MethodHandleIdx(index), out),
            Pool::CallSite => self.write_call_site(CallSiteIdx(index), out),
        }
    }

    #[inline(always)]
    fn write_member(&mut self, class: TypeIdx, name: StringIdx, out: &mut Vec<u8>) -> Result<()> {
        if self.scope.implicit != Some(class) {
            self.write_type(class, out)?;
            out.append_text("->");
        }
        self.write_name(name, out)
    }

    pub(super) fn write_string(&self, string: StringIdx, out: &mut Vec<u8>) -> Result<()> {
        self.dex.string(string).map(|text| write_string_literal(text, out))
    }

    /// Writes the name of a member or of an annotation element.
    #[inline(always)]
    pub(super) fn write_name(&mut self, name: StringIdx, out: &mut Vec<u8>) -> Result<()> {
        self.write_cached(TextKind::Name, name.0, out)
    }

    /// Writes the name of a parameter or a local. Unlike most string literals, these repeat, so they are
    /// cached.
    #[inline(always)]
    pub(super) fn write_quoted_name(&mut self, name: StringIdx, out: &mut Vec<u8>) -> Result<()> {
        self.write_cached(TextKind::Quoted, name.0, out)
    }

    #[inline(always)]
    pub(super) fn write_type(&mut self, ty: TypeIdx, out: &mut Vec<u8>) -> Result<()> {
        self.write_cached(TextKind::Type, ty.0, out)
    }

    #[inline(always)]
    pub(super) fn write_proto(&mut self, proto: ProtoIdx, out: &mut Vec<u8>) -> Result<()> {
        self.write_cached(TextKind::Proto, proto.0, out)
    }

    /// Returns an unquoted name or descriptor, for comparison with ASCII. It prefers the cache, which has
    /// better locality than the file.
    #[inline]
    pub(super) fn read_plain_text(&self, kind: TextKind, index: u32) -> Result<Mutf8<'_>> {
        match self.text_cache.get(kind, index) {
            Some(text) if !text.starts_with(b"`") => Ok(Mutf8::new(text)),
            _ if kind == TextKind::Type => self.dex.descriptor(TypeIdx(index)),
            _ => self.dex.string(StringIdx(index)),
        }
    }

    /// Writes a type in a context where baksmali never adds backticks. See [`unquote`].
    pub(super) fn write_bare_type(&mut self, ty: TypeIdx, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        self.write_type(ty, out).map(|()| unquote(start, out))
    }

    #[inline(always)]
    fn write_cached(&mut self, kind: TextKind, index: u32, out: &mut Vec<u8>) -> Result<()> {
        if self.text_cache.write(kind, index, out) { Ok(()) } else { self.format_uncached(kind, index, out) }
    }

    /// Formats an entry that is not cached, and caches it.
    #[inline(never)]
    fn format_uncached(&mut self, kind: TextKind, index: u32, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        match kind {
            TextKind::Name => write_simple_name(self.dex.string(StringIdx(index))?.as_bytes(), out),
            TextKind::Quoted => self.write_string(StringIdx(index), out)?,
            TextKind::Type => write_descriptor(self.dex.descriptor(TypeIdx(index))?.as_bytes(), out),
            TextKind::Proto => {
                let proto = self.dex.proto(ProtoIdx(index))?;
                out.append_text("(");
                for parameter in proto.parameters.iter() {
                    self.write_type(parameter, out)?;
                    self.check_size(out)?;
                }
                self.write_type(proto.return_type, out.append_text(")"))?;
            }
        }
        self.text_cache.insert(kind, index, &out[start..]);
        Ok(())
    }

    #[inline(never)]
    fn write_method_handle(&mut self, index: MethodHandleIdx, out: &mut Vec<u8>) -> Result<()> {
        let handle = self.dex.method_handle(index)?;
        self.write_reference(handle.reference(), out.append_text(handle.kind.name()).append_text("@"))
    }

    #[inline(never)]
    fn write_call_site(&mut self, index: CallSiteIdx, out: &mut Vec<u8>) -> Result<()> {
        let malformed = |reason: &str| Error::malformed(format_args!("call site {} {reason}", index.0));
        let Some(CallSite { bootstrap: handle, name, method_type: proto, mut arguments }) =
            CallSite::parse(self.dex.call_site(index)?)
        else {
            return Err(malformed("does not start with a method handle, a name and a method type"));
        };
        let bootstrap = self.dex.method_handle(handle)?;
        if bootstrap.kind != HandleKind::InvokeStatic {
            return Err(malformed("has a bootstrap method that is not static"));
        }
        self.write_call_site_name(index, out)?;
        self.write_string(name, out.append_text("("))?;
        self.write_proto(proto, out.append_text(", "))?;
        arguments.try_for_each(|argument| self.write_value(argument, 1, out.append_text(", ")))?;
        self.write_reference(bootstrap.reference(), out.append_text(")@"))
    }

    /// Writes a call site's name. Names identify call sites, so a canonical name contains a digest of its
    /// method instead of its index.
    fn write_call_site_name(&mut self, index: CallSiteIdx, out: &mut Vec<u8>) -> Result<()> {
        out.append_text("call_site_");
        let Some(method) = self.scope.method else {
            out.append_decimal(index.0);
            return Ok(());
        };
        let mut signature = Mutf8Buf::default();
        self.dex.write_reference(method, &mut signature)?;
        self.charge(signature.as_mutf8().as_bytes().len());
        let digest = dexsmith_dex::sha1(signature.as_mutf8().as_bytes());
        for &pair in &digest.as_chunks().0[..2] {
            out.append_text(to_hex_digits(u16::from_be_bytes(pair)));
        }
        let next = self.scope.call_sites.len() as u32;
        out.append_text("_").append_decimal(*self.scope.call_sites.entry(index).or_insert(next));
        Ok(())
    }
}

/// Returns true if `text` needs neither backticks nor escapes, and is ASCII.
#[inline]
fn is_plain_ascii(text: &[u8]) -> bool {
    static IS_PLAIN: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte < 0x80 {
            table[byte as usize] = byte.is_ascii_graphic() && !names::is_name_punctuation(byte as char);
            byte += 1;
        }
        table
    };
    text.iter().fold(true, |is_plain, &byte| is_plain & IS_PLAIN[usize::from(byte)])
}

fn write_descriptor(descriptor: &[u8], out: &mut Vec<u8>) {
    if is_plain_ascii(descriptor) {
        out.append_text(descriptor);
        return;
    }
    let (dimensions, element) = dexsmith_dex::descriptor::split_array(Mutf8::new(descriptor));
    let Some(internal_name) = dexsmith_dex::descriptor::to_internal_name(element) else {
        return write_simple_name(descriptor, out);
    };
    out.append_text(&descriptor[..=dimensions]);
    for part in internal_name.as_bytes().split(|&byte| byte == b'/') {
        write_simple_name(part, out);
        out.append_text("/");
    }
    out.remove_last(1).append_text(";");
}

/// Writes a name as UTF-8, in backticks if it contains a space or punctuation. Backticks and backslashes are
/// escaped, as are characters that could break the line or alter a terminal, which no valid name has.
fn write_simple_name(name: &[u8], out: &mut Vec<u8>) {
    if is_plain_ascii(name) {
        out.append_text(name);
        return;
    }
    let mut text = String::with_capacity(name.len());
    for decoded in char::decode_utf16(Mutf8::new(name).units()) {
        match decoded.map_err(|error| error.unpaired_surrogate()) {
            Ok(c) if !matches!(c, '`' | '\\') && (c.is_ascii_graphic() || names::is_name_char(c)) => {
                text.push(c)
            }
            other => text += &format!("\\u{:04x}", other.map_or_else(u32::from, u32::from)),
        }
    }
    let is_space = |c| names::is_name_space(c) || matches!(c, '\u{1680}' | '\u{205f}' | '\u{3000}');
    let quote = if text.contains(is_space) || names::has_punctuation(Mutf8::new(name)) { "`" } else { "" };
    out.append_text(quote).append_text(text).append_text(quote);
}

/// Removes the backticks from the text from `start` on, unless it would not assemble without them. baksmali
/// never quotes the type of an annotation or of a handler, nor the name and return type of a method without
/// code.
pub(super) fn unquote(start: usize, out: &mut Vec<u8>) {
    let needs_quotes =
        |name: &str| name.contains(|c| names::is_name_space(c) || names::is_name_punctuation(c));
    let text = &out[start..];
    if !text.is_ascii() && !String::from_utf8_lossy(text).split('`').skip(1).step_by(2).any(needs_quotes) {
        let quoted = out.split_off(start);
        out.extend(quoted.into_iter().filter(|&byte| byte != b'`'));
    }
}
