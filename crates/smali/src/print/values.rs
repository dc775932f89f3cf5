//! Encoded values and annotations.

use dexsmith_dex::{AnnotationSetOff, EncodedValue, EncodedValues, Error, Result, Value};

use super::Printer;
use super::decimal::Float;
use super::text::TextBuffer;

impl Printer<'_> {
    /// Whether `set` produces any text. An unreadable set does, as a comment.
    #[inline]
    pub(super) fn has_annotations(&mut self, set: Option<AnnotationSetOff>) -> bool {
        let Ok(mut annotations) = self.dex.annotation_set(set) else { return true };
        self.charge(annotations.size_hint().1.unwrap_or(0));
        annotations.next().is_some()
    }

    pub(super) fn write_annotations(
        &mut self,
        set: Option<AnnotationSetOff>,
        level: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        for (index, offset) in self.dex.annotation_set(set)?.enumerate() {
            let mut annotation = self.dex.annotation(offset)?;
            out.append_prefix(index.min(1), b"\n").append_indent(level);
            out.append_text(".annotation ").append_text(annotation.visibility.name()).append_text(" ");
            self.write_bare_type(annotation.ty, out)?;
            self.write_elements(&mut annotation.elements, level, out)?;
            self.check_size(out.append_text(".end annotation\n"))?;
        }
        Ok(())
    }

    /// Writes an annotation's elements, from the end of its first line through the indentation of its last.
    fn write_elements(
        &mut self,
        elements: &mut EncodedValues<'_>,
        level: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        elements.try_for_each(|element| {
            self.write_name(
                element.name.unwrap_or_default(),
                out.append_text("\n").append_indent(level + 1),
            )?;
            self.write_value(element, level + 1, out.append_text(" = "))
        })?;
        out.append_text("\n").append_indent(level);
        Ok(())
    }

    /// Writes a value that starts on a line indented by `level`.
    pub(super) fn write_value(
        &mut self,
        value: &mut EncodedValue<'_>,
        level: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        match value.token {
            Value::Byte(value) => _ = out.append_signed_hex(value.into()).append_text("t"),
            Value::Short(value) => _ = out.append_signed_hex(value.into()).append_text("s"),
            Value::Int(value) => _ = out.append_signed_hex(value.into()),
            Value::Long(value) => _ = out.append_signed_hex(value).append_text("L"),
            Value::Char(unit) => _ = out.append_text("'").append_escaped(unit).append_text("'"),
            Value::Float(bits) => Float::Single(bits).write(out),
            Value::Double(bits) => Float::Double(bits).write(out),
            Value::Boolean(value) => _ = out.append_text(if value { "true" } else { "false" }),
            Value::Null => _ = out.append_text("null"),
            Value::String(string) => self.write_string(string, out)?,
            Value::Type(ty) => self.write_type(ty, out)?,
            Value::MethodType(proto) => self.write_proto(proto, out)?,
            Value::MethodHandle(handle) => self.write_reference(handle.into(), out)?,
            Value::Field(field) => self.write_reference(field.into(), out)?,
            Value::Method(method) => self.write_reference(method.into(), out)?,
            Value::Enum(field) => self.write_reference(field.into(), out.append_text(".enum "))?,
            Value::Array { len: 0 } => _ = out.append_text("{}"),
            Value::Array { .. } => {
                out.append_text("{");
                value.children.try_for_each(|item| {
                    self.write_value(item, level + 1, out.append_text("\n").append_indent(level + 1))?;
                    out.append_text(",");
                    Ok::<_, Error>(())
                })?;
                out.remove_last(1).append_text("\n").append_indent(level).append_text("}");
            }
            Value::Annotation { ty, .. } => {
                self.write_type(ty, out.append_text(".subannotation "))?;
                self.write_elements(&mut value.children, level, out)?;
                out.append_text(".end subannotation");
            }
        }
        self.check_size(out)
    }
}
