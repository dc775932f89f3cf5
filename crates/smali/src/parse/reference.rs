//! References to fields, methods, method handles and call sites.

use dexsmith_base::Quoted;
use dexsmith_dex::{
    CallSiteIdx, FieldId, FieldIdx, HandleKind, MethodHandle, MethodHandleIdx, MethodId, MethodIdx, Pool,
    StringIdx, TypeIdx, Value,
};

use super::cache::{ReferenceCache, ReferenceCaches};
use super::types::{find_qualified_name_end, report_expected_type};
use super::{Parser, TypeContext};
use crate::scan::ParseResult;

const CALL_SITE_EXAMPLE: &str = "site(\"name\", ()V)@Lapp/Linker;->bootstrap(...)Ljava/lang/invoke/CallSite;";

impl Parser<'_, '_> {
    /// Parses an instruction's reference to an entry of `pool`, and returns its index.
    #[inline]
    pub(super) fn parse_reference(&mut self, pool: Pool) -> ParseResult<u32> {
        Ok(match pool {
            Pool::String => self.parse_string()?.0,
            Pool::Type => self.parse_type(TypeContext::NonVoid)?.0,
            Pool::Proto => self.parse_proto()?.0,
            Pool::Field => self.parse_field_reference()?.0,
            Pool::Method => self.parse_method_reference()?.0,
            Pool::MethodHandle => self.parse_method_handle()?.0,
            Pool::CallSite => self.parse_call_site()?.0,
        })
    }

    pub(super) fn parse_field_reference(&mut self) -> ParseResult<FieldIdx> {
        self.parse_member_reference(|caches| &mut caches.fields, Self::parse_field_type)
    }

    pub fn parse_method_reference(&mut self) -> ParseResult<MethodIdx> {
        self.parse_member_reference(|caches| &mut caches.methods, Self::parse_method_proto)
    }

    #[inline]
    fn parse_member_reference<I: Copy>(
        &mut self,
        cache: impl Fn(&mut ReferenceCaches) -> &mut ReferenceCache<I>,
        parse_signature: impl Fn(&mut Self, TypeIdx, StringIdx) -> ParseResult<I>,
    ) -> ParseResult<I> {
        let (start, key) = (self.scanner.offset(), self.peek_cache_key());
        let miss = match cache(&mut self.scratch.caches).get(key) {
            Ok(member) => {
                self.scanner.advance(key.len());
                return Ok(member);
            }
            Err(miss) => miss,
        };
        let is_implicit = self.at_member_name();
        let class = if is_implicit { self.require_implicit_class()? } else { self.parse_member_class()? };
        let name = self.parse_member_name()?;
        let member = parse_signature(self, class, name)?;
        if !is_implicit {
            cache(&mut self.scratch.caches).insert(miss, self.scanner.span_from(start).range().len(), member);
        }
        Ok(member)
    }

    /// Whether a member name is next, rather than a class, a keyword or a number.
    #[inline]
    pub(super) fn at_member_name(&self) -> bool {
        let (_, length) = self.scanner.peek_member_name();
        length > 0 && matches!(self.scanner.peek_after(length), b':' | b'(')
    }

    pub(super) fn require_implicit_class(&mut self) -> ParseResult<TypeIdx> {
        self.class.ok_or_else(|| {
            let span = self.scanner.peek_span(self.scanner.peek_member_name().1);
            self.scanner.report_error(
                span,
                "this reference needs its class",
                "write it as in `Lapp/Main;->name`",
            )
        })
    }

    /// Parses the class of a member reference, and the `->` after it.
    fn parse_member_class(&mut self) -> ParseResult<TypeIdx> {
        if !matches!(self.scanner.peek(), b'L' | b'[') {
            let text = self.scanner.peek_text(find_qualified_name_end(self.scanner));
            if let Some((class, name)) = text.rsplit_once(['.', '/']) {
                if !matches!(self.scanner.peek_at(text.len()), b'(' | b':') {
                    return Err(report_expected_type(self.scanner));
                }
                let corrected = format!("{}->{name}", dexsmith_dex::descriptor::from_class_name_str(class));
                let (span, help) =
                    (self.scanner.peek_span(text.len()), format!("write {}", Quoted(&corrected)));
                return Err(self.scanner.report_error(
                    span,
                    "this is Java syntax for a member, not smali syntax",
                    help,
                ));
            }
            let help = "write it as in `Lapp/Main;->run(I)V` or `Lapp/Main;->count:I`";
            return Err(self.scanner.report_expected("a reference to a member", help));
        }
        let class = self.parse_type(TypeContext::Reference)?;
        self.scanner.expect("->", "Lapp/Main;->name")?;
        Ok(class)
    }

    #[inline]
    pub(super) fn parse_member_name(&mut self) -> ParseResult<StringIdx> {
        let (name, length) = self.scanner.peek_member_name();
        if length == 0 {
            let help = "names contain letters, digits, `$`, `-` and `_`, and spaces or punctuation only between backticks";
            return Err(self.scanner.report_expected("a name", help));
        }
        self.scanner.advance(length);
        Ok(self.intern_name(name))
    }

    /// Parses the `:` and the type that follow a field name.
    pub(super) fn parse_field_type(&mut self, class: TypeIdx, name: StringIdx) -> ParseResult<FieldIdx> {
        let (start, bookmark) = (self.scanner.offset(), self.scanner.create_checkpoint());
        let ty = self.scanner.expect(":", "count:I").and_then(|()| self.parse_type(TypeContext::NonVoid));
        let ty = ty.map_err(|reported| match self.scanner.is_new_line_at(bookmark) {
            // A colon on the next line starts a label.
            true => {
                self.scanner.rewind(bookmark);
                self.scanner.report_expected("`:` and the field's type", "write it as in `count:I`")
            }
            false => reported,
        })?;
        if self.fragment.descriptor(class).as_bytes().starts_with(b"[") {
            return Err(self.scanner.report_error(
                self.scanner.span_from(start),
                "an array has no fields",
                "`array-length` reads its length",
            ));
        }
        Ok(self.fragment.intern_field(FieldId { class, name, ty }))
    }

    /// Parses the prototype that follows a method name.
    pub(super) fn parse_method_proto(&mut self, class: TypeIdx, name: StringIdx) -> ParseResult<MethodIdx> {
        let proto = self.parse_proto()?;
        Ok(self.fragment.intern_method(MethodId { class, name, proto }))
    }

    pub(super) fn parse_method_handle(&mut self) -> ParseResult<MethodHandleIdx> {
        let kind = self.scanner.parse_choice(&HandleKind::ALL, "the kind of a method handle")?;
        self.scanner.expect("@", "invoke-static@Lapp/Main;->run()V")?;
        let member = self.parse_reference(kind.pool())?;
        Ok(self.fragment.intern_method_handle(MethodHandle { kind, member }))
    }

    /// Parses a call site. Instructions of one class share a call site if its name and values are equal.
    fn parse_call_site(&mut self) -> ParseResult<CallSiteIdx> {
        let (site_name, length) = self.scanner.peek_name(0);
        if length == 0 {
            return Err(self
                .scanner
                .report_expected("a call site", format_args!("write it as in `{CALL_SITE_EXAMPLE}`")));
        }
        self.scanner.advance(length);
        self.scanner.expect("(", CALL_SITE_EXAMPLE)?;
        self.scratch.values.clear();
        Value::String(self.parse_string()?).write(&mut self.scratch.values);
        self.scanner.expect(",", CALL_SITE_EXAMPLE)?;
        Value::MethodType(self.parse_proto()?).write(&mut self.scratch.values);
        let mut count = 3;
        while self.scanner.eat(",") {
            self.parse_value(0)?;
            count += 1;
        }
        self.scanner.expect(")", CALL_SITE_EXAMPLE)?;
        self.scanner.expect("@", CALL_SITE_EXAMPLE)?;
        let bootstrap =
            MethodHandle { kind: HandleKind::InvokeStatic, member: self.parse_method_reference()?.0 };

        let mut values = Vec::new();
        Value::MethodHandle(self.fragment.intern_method_handle(bootstrap)).write(&mut values);
        values.extend_from_slice(&self.scratch.values);
        let entry = self.call_sites.entry((site_name, values));
        Ok(*entry.or_insert_with_key(|(_, values)| self.fragment.add_call_site(count, values)))
    }
}
