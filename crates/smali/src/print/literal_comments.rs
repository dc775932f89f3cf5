//! Comments that show the probable meaning of a constant: a resource id, a `float` or a `double`.
//!
//! Bytecode does not record whether a constant is an integer. The heuristic chooses the interpretation that
//! is shorter in scientific notation.

use super::Printer;
use super::decimal::{Decimal, Float};
use super::text::TextBuffer;
use crate::limits::MAX_CACHED_LITERAL_COMMENTS;

/// The comment of each constant that needed big-integer arithmetic; empty if the constant is printed as an
/// integer only.
#[derive(Default)]
pub(super) struct LiteralCommentCache(foldhash::HashMap<Float, Vec<u8>>);

impl Printer<'_> {
    /// Writes the name of resource `id` as a comment. Returns false if it is unknown.
    #[inline]
    pub(super) fn write_resource_comment(&self, id: i32, out: &mut Vec<u8>) -> bool {
        let name = self.options.resources.as_ref().and_then(|names| names.get(id as u32));
        name.map(|name| out.append_text("    # ").append_text(&*name)).is_some()
    }

    #[inline]
    pub(super) fn write_constant_comment(&mut self, value: i64, is_wide: bool, out: &mut Vec<u8>) {
        if (!is_wide && self.write_resource_comment(value as i32, out)) || self.options.canonical {
            return;
        }
        // As a float, a small integer has an exponent that is longer than the integer's own digits.
        if !(-100..=100).contains(&value) {
            let float = if is_wide { Float::Double(value as u64) } else { Float::Single(value as u32) };
            self.literal_comments.write(value, float, out);
        }
    }
}

impl LiteralCommentCache {
    fn write(&mut self, integer: i64, float: Float, out: &mut Vec<u8>) {
        if let Some(name) = find_constant_name(float) {
            out.append_text("    # ").append_text(name);
        } else if let Some(comment) = self.0.get(&float) {
            out.append_text(comment);
        } else if is_plausible_float(integer, float) {
            let start = out.len();
            if !is_far_longer(integer, float) && is_shorter(integer, float) {
                float.write(out.append_text("    # "));
            }
            if self.0.len() < MAX_CACHED_LITERAL_COMMENTS {
                self.0.insert(float, out[start..].to_vec());
            }
        }
    }
}

fn find_constant_name(float: Float) -> Option<&'static str> {
    Some(match float {
        Float::Single(_) if float.is_canonical_nan() => "Float.NaN",
        Float::Double(_) if float.is_canonical_nan() => "Double.NaN",
        Float::Single(bits) => match f32::from_bits(bits) {
            f32::INFINITY => "Float.POSITIVE_INFINITY",
            f32::NEG_INFINITY => "Float.NEGATIVE_INFINITY",
            f32::MAX => "Float.MAX_VALUE",
            std::f32::consts::PI => "(float)Math.PI",
            std::f32::consts::E => "(float)Math.E",
            _ => return None,
        },
        Float::Double(bits) => match f64::from_bits(bits) {
            f64::INFINITY => "Double.POSITIVE_INFINITY",
            f64::NEG_INFINITY => "Double.NEGATIVE_INFINITY",
            f64::MAX => "Double.MAX_VALUE",
            std::f64::consts::PI => "Math.PI",
            std::f64::consts::E => "Math.E",
            _ => return None,
        },
    })
}

/// Returns false for NaNs, for the minimum integer (whose bits are -0.0), and for probable resource ids.
fn is_plausible_float(integer: i64, float: Float) -> bool {
    let (package, kind, entry) = (integer >> 24, integer >> 16 & 0xff, integer & 0xffff);
    let is_resource_id =
        matches!(float, Float::Single(_)) && matches!(package, 1 | 0x7f) && kind < 0x1f && entry < 0xfff;
    !is_resource_id && float.value().abs() > 0.0
}

/// A fast rejection test that avoids big-integer arithmetic for most `int`s. Rust's and Java's digits differ
/// only in the last digit and its carry, which can move a run of zeros or nines by at most its own length.
fn is_far_longer(integer: i64, float: Float) -> bool {
    if matches!(float, Float::Double(_)) {
        return false;
    }
    let fraction = &Decimal::shortest(float.value()).digits[1..];
    let significant_digits = [b"000", b"999"].iter().filter_map(|run| find_run(fraction, run)).min();
    significant_digits.unwrap_or(fraction.len()) >= integer.unsigned_abs().ilog10() as usize + 3
}

fn is_shorter(integer: i64, float: Float) -> bool {
    let magnitude = integer.unsigned_abs();
    let digits = itoa::Buffer::new().format(magnitude).trim_end_matches('0').len();
    let as_integer = digits + usize::from(digits > 1) + count_exponent_chars(magnitude.ilog10() as i32);

    let decimal = Float::Double(float.value().to_bits()).to_decimal();
    let fraction = &decimal.digits[1..];
    let fraction = &fraction[..fraction.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1)];
    // A run of zeros or nines is treated as the start of rounding noise.
    let significant_digits =
        find_run(fraction, b"000").or_else(|| find_run(fraction, b"999")).unwrap_or(fraction.len());
    1 + usize::from(!fraction.is_empty()) + significant_digits + count_exponent_chars(decimal.exponent)
        < as_integer
}

fn find_run(digits: &[u8], run: &[u8; 3]) -> Option<usize> {
    digits.windows(3).position(|window| window == run)
}

fn count_exponent_chars(exponent: i32) -> usize {
    itoa::Buffer::new().format(exponent).len()
}
