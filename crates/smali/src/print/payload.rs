//! Switch payloads and array data.

use dexsmith_dex::{Payload, Result};

use super::Printer;
use super::layout::LabelKind;
use super::text::{TextBuffer, comment_out};

impl Printer<'_> {
    /// Writes the payload at `address`. A payload that no switch references has no labels, and is commented
    /// out.
    pub(super) fn write_payload(
        &mut self,
        address: u32,
        payload: &Payload<'_>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        if let Payload::ArrayData { width, .. } = *payload {
            return self.write_array_data(width, payload, out);
        }
        let (start, switch, kind) =
            (out.len(), self.layout.find_switch(address), LabelKind::for_case(payload));
        let is_packed = kind == LabelKind::PackedCase;
        if is_packed {
            out.append_text("    .packed-switch ")
                .append_signed_hex(payload.cases().next().map_or(0, |(key, _)| key.into()));
        } else {
            out.append_text("    .sparse-switch");
        }
        for (key, offset) in payload.cases() {
            out.append_text("\n        ");
            if !is_packed {
                out.append_signed_hex(key.into()).append_text(" -> ");
            }
            match switch {
                Some(switch) => self.layout.write_label(kind, switch.wrapping_add_signed(offset), out),
                None => _ = out.append_text(format!("{offset:+}")),
            }
            self.write_resource_comment(key, out);
        }
        out.append_text(if is_packed { "\n    .end packed-switch\n" } else { "\n    .end sparse-switch\n" });
        if switch.is_none() {
            comment_out(start, 4, out);
        }
        Ok(())
    }

    fn write_array_data(&mut self, width: u16, payload: &Payload<'_>, out: &mut Vec<u8>) -> Result<()> {
        out.append_text("    .array-data ").append_decimal(width.into());
        for value in payload.elements() {
            out.append_text("\n        ").append_literal(value);
            match width {
                1 => _ = out.append_text("t"),
                2 => _ = out.append_text("s"),
                _ => self.write_constant_comment(value, width == 8, out),
            }
            self.check_size(out)?;
        }
        out.append_text("\n    .end array-data\n");
        Ok(())
    }
}
