//! Class headers, member sections and fields.

use dexsmith_dex::{
    AccessFlags, Class, Declaration, Field, FieldIdx, Mutf8, OpcodeKind, Reference, Result, Value,
};

use super::text::{TextBuffer, comment_out};
use super::{Annotator, Printer};
use crate::hidden_api::{DOMAINS, NUMBER_PREFIX, RESTRICTIONS};

/// The section titles for one kind of member, which a class lists in two sections.
struct Sections {
    noun: &'static str,
    adjectives: [&'static str; 2],
}

const FIELDS: Sections = Sections { noun: "field", adjectives: ["static", "instance"] };
const METHODS: Sections = Sections { noun: "method", adjectives: ["direct", "virtual"] };

impl Printer<'_> {
    pub(super) fn write_class(
        &mut self,
        class: &Class,
        mut annotator: Option<&mut (dyn Annotator + '_)>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        self.enter_class(class.ty);
        self.write_header(class, out)?;
        if self.has_annotations(class.annotations) {
            self.write_or_warn(
                class.ty,
                "the annotations",
                out.append_text("\n\n# annotations\n"),
                |printer, out| printer.write_annotations(class.annotations, 0, out),
            )?;
        }
        let assigned = self.find_initializer_writes(class);
        let classify = |field: &Field| (field.is_static(), field.id.into());
        self.write_sections(&FIELDS, &class.fields, classify, out, |printer, field, is_duplicate, out| {
            printer.write_field(field, !is_duplicate && assigned.binary_search(&field.id).is_ok(), out)
        })?;
        let classify = |method: &dexsmith_dex::Method| (method.is_direct, method.id.into());
        self.write_sections(&METHODS, &class.methods, classify, out, |printer, method, _, out| {
            printer.write_method(method, annotator.as_deref_mut(), out)
        })
    }

    fn write_header(&mut self, class: &Class, out: &mut Vec<u8>) -> Result<()> {
        write_access(class.access, Declaration::Class, out.append_text(".class "));
        self.write_type(class.ty, out)?;
        if let Some(superclass) = class.superclass {
            self.write_type(superclass, out.append_text("\n.super "))?;
        }
        out.append_text("\n");
        if let Some(file) = class.source_file {
            self.write_or_warn(class.ty, "the source file's name", out, |printer, out| {
                printer.write_string(file, out.append_text(".source ")).map(|()| _ = out.append_text("\n"))
            })?;
        }
        let interfaces = self.dex.type_list(class.interfaces)?;
        if !interfaces.is_empty() {
            out.append_text("\n# interfaces\n");
        }
        for interface in interfaces.iter() {
            self.write_type(interface, out.append_text(".implements "))?;
            self.check_size(out.append_text("\n"))?;
        }
        Ok(())
    }

    /// Writes both sections of one kind of member. `classify` returns whether a member is in the first
    /// section, and its id. `write` receives whether the member duplicates the previous one, which Android
    /// allows and ignores.
    fn write_sections<M>(
        &mut self,
        &Sections { noun, adjectives }: &Sections,
        members: &[M],
        classify: impl Fn(&M) -> (bool, Reference),
        out: &mut Vec<u8>,
        mut write: impl FnMut(&mut Self, &M, bool, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let mut first_section_indices: Vec<_> =
            members.iter().map(&classify).filter(|key| key.0).map(|key| key.1.index).collect();
        first_section_indices.sort_unstable();
        for (adjective, is_first_section) in adjectives.into_iter().zip([true, false]) {
            let mut previous = None;
            for member in members.iter().filter(|member| classify(member).0 == is_first_section) {
                let id = classify(member).1;
                if previous.is_none() {
                    out.append_text("\n\n# ")
                        .append_text(adjective)
                        .append_text(" ")
                        .append_text(noun)
                        .append_text("s");
                }
                out.append_text("\n");
                let is_duplicate = previous.replace(id) == Some(id);
                if is_duplicate {
                    out.append_text("# duplicate ").append_text(noun).append_text(" ignored\n");
                } else if !is_first_section && first_section_indices.binary_search(&id.index).is_ok() {
                    out.append_text(format!(
                        "# There is both a {} and {adjective} {noun} with this signature.\n\
                         # You will need to rename one of these {noun}s, including all references.\n",
                        adjectives[0]
                    ));
                }
                let start = out.len();
                self.write_or_warn(id, "the declaration", out, |printer, out| {
                    write(printer, member, is_duplicate, out)
                })?;
                if is_duplicate {
                    comment_out(start, 0, out);
                }
            }
        }
        Ok(())
    }

    /// Returns the sorted fields that `<clinit>` writes, if the text of any constant depends on them.
    pub(super) fn find_initializer_writes(&self, class: &Class) -> Vec<FieldIdx> {
        let mut assigned = Vec::new();
        if self.options.canonical || !class.fields.iter().any(is_constant) {
            return assigned;
        }
        let dex = self.dex;
        let name = |id| dex.method_id(id).and_then(|id| dex.string(id.name));
        let mut direct = class.methods.iter().filter(|method| method.is_direct);
        let initializer = direct.find(|method| name(method.id) == Ok(Mutf8::new(b"<clinit>")));
        if let Some(code) = initializer.and_then(|method| dex.code(method.code?).ok()) {
            code.instructions().for_each_index(|operand| {
                if matches!(operand.opcode.kind(), OpcodeKind::StaticPut(_)) {
                    assigned.push(FieldIdx(operand.reference.index));
                }
            });
        }
        assigned.sort_unstable();
        assigned
    }

    /// Writes a field. `is_assigned` is true if the static initializer writes it.
    pub(super) fn write_field(&mut self, field: &Field, is_assigned: bool, out: &mut Vec<u8>) -> Result<()> {
        let id = self.dex.field_id(field.id)?;
        let is_overwritten = is_assigned && is_constant(field);
        let mut value = field.value.map(|offset| self.dex.value(offset));
        if is_overwritten || self.options.canonical {
            value = value.filter(|value| !value.as_ref().is_ok_and(|value| is_default(value.token)));
        }
        if is_overwritten && value.is_some() {
            out.append_text(
                "# The value of this static final field might be set in the static constructor\n",
            );
        }
        write_access(field.access, Declaration::Field, out.append_text(".field "));
        write_hidden_api(field.hidden_api, out);
        self.write_name(id.name, out)?;
        self.write_type(id.ty, out.append_text(":"))?;
        let start = out.len();
        if let Some(Err(error)) = value.map(|value| self.write_value(&mut value?, 0, out.append_text(" = ")))
        {
            self.discard_from(start, out)?;
            out.append_text("    # ").append_text(self.warn(
                field.id.into(),
                "the value can't be read",
                &error,
            ));
        }
        out.append_text("\n");
        if self.has_annotations(field.annotations) {
            self.write_or_warn(field.id, "the annotations", out, |printer, out| {
                printer.write_annotations(field.annotations, 1, out)
            })?;
            out.append_text(".end field\n");
        }
        Ok(())
    }
}

#[inline]
pub(super) fn write_hidden_api(flags: Option<u32>, out: &mut Vec<u8>) {
    let Some(flags) = flags else { return };
    let unnamed_bits = DOMAINS.iter().fold(flags & !7, |bits, (_, domain_bit)| bits & !domain_bit);
    let Some(restriction) = RESTRICTIONS.get(flags as usize & 7).filter(|_| unnamed_bits == 0) else {
        out.append_text(NUMBER_PREFIX).append_hex(flags.into()).append_text(" ");
        return;
    };
    let domains = DOMAINS.iter().filter(|(_, bit)| flags & bit != 0).map(|(name, _)| name);
    for keyword in [restriction].into_iter().chain(domains) {
        out.append_text(keyword).append_text(" ");
    }
}

pub(super) fn write_access(access: AccessFlags, declaration: Declaration, out: &mut Vec<u8>) {
    access.keywords(declaration).for_each(|keyword| _ = out.append_text(keyword).append_text(" "));
}

fn is_constant(field: &Field) -> bool {
    field.access.contains(AccessFlags::STATIC | AccessFlags::FINAL) && field.value.is_some()
}

/// Whether `value` is the default value of a field. -0.0 is not.
fn is_default(value: Value) -> bool {
    use Value::*;
    matches!(
        value,
        Null | Boolean(false) | Byte(0) | Short(0) | Char(0) | Int(0) | Long(0) | Float(0) | Double(0)
    )
}
