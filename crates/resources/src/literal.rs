//! The source syntax of numbers, booleans, colors, dimensions and fractions.

use crate::definition::Formats;
use crate::value::{self, Value};

const DIMENSION_UNITS: [&str; 6] = ["px", "dp", "sp", "pt", "in", "mm"];
const FRACTION_UNITS: [&str; 2] = ["%", "%p"];
/// The number of fraction bits for each radix of a fixed-point number.
const FRACTION_BITS: [u32; 4] = [0, 7, 15, 23];

/// Removes the whitespace that aapt2 removes, which is ASCII only.
pub fn trim(text: &str) -> &str {
    text.trim_matches(is_space)
}

pub fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t'..='\r')
}

/// Parses `text` as the first of `formats` that accepts it, in aapt2's order.
pub fn parse_literal(text: &str, formats: Formats) -> Option<Value> {
    let text = trim(text);
    let is_accepted = |value: &Value| formats.accepts(value.kind);
    // A long integer, such as an account number, stays a string where it may be one.
    let is_precise = |value: &Value| {
        value.kind != value::FLOAT
            || !formats.contains(Formats::STRING)
            || text
                .parse()
                .is_ok_and(|exact: f64| (exact - f64::from(f32::from_bits(value.data))).abs() < 1.0)
    };
    let exact = parse_color(text).or_else(|| parse_boolean(text)).or_else(|| parse_integer(text));
    exact.filter(is_accepted).or_else(|| parse_float(text).filter(is_accepted).filter(is_precise))
}

fn parse_boolean(text: &str) -> Option<Value> {
    match text {
        "true" | "True" | "TRUE" => Some(Value::boolean(true)),
        "false" | "False" | "FALSE" => Some(Value::boolean(false)),
        _ => None,
    }
}

/// Parses hexadecimal digits, without a prefix or a sign.
pub fn parse_hex(digits: &str) -> Option<u32> {
    u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

pub fn parse_integer(text: &str) -> Option<Value> {
    Some(match text.strip_prefix("0x") {
        Some(digits) => Value { kind: value::HEXADECIMAL, data: parse_hex(digits)? },
        None if text.starts_with('+') => return None,
        None => Value { kind: value::DECIMAL, data: text.parse::<i32>().ok()? as u32 },
    })
}

fn parse_color(text: &str) -> Option<Value> {
    let digits = text.strip_prefix('#')?;
    let number = parse_hex(digits)?;
    let expanded =
        (0..4).fold(0, |color, digit| color | ((number >> (4 * digit) & 0xf) * 0x11) << (8 * digit));
    let (kind, data) = match digits.len() {
        8 => (value::COLOR_ARGB8, number),
        6 => (value::COLOR_RGB8, number | 0xff00_0000),
        4 => (value::COLOR_ARGB4, expanded),
        3 => (value::COLOR_RGB4, expanded | 0xff00_0000),
        _ => return None,
    };
    Some(Value { kind, data })
}

/// Parses a floating-point number with an optional unit.
fn parse_float(text: &str) -> Option<Value> {
    let digits = text.trim_end_matches(|c: char| c.is_ascii_lowercase() || c == '%');
    let number = digits.parse::<f32>().ok().filter(|_| digits.contains(|c: char| c.is_ascii_digit()))?;
    let unit = match &text[digits.len()..] {
        "" => return Some(Value { kind: value::FLOAT, data: number.to_bits() }),
        "dip" => "dp",
        unit => unit,
    };
    let find_unit = |units: &[&str]| units.iter().position(|known| *known == unit).map(|index| index as u32);
    Some(match find_unit(&DIMENSION_UNITS) {
        Some(unit) => Value { kind: value::DIMENSION, data: encode_fixed_point(number) | unit },
        None => Value {
            kind: value::FRACTION,
            data: encode_fixed_point(number * (1.0 / 100.0)) | find_unit(&FRACTION_UNITS)?,
        },
    })
}

/// Encodes a 24-bit mantissa and the most precise radix for `number`, rounding as `ResTable::stringToFloat` does.
fn encode_fixed_point(number: f32) -> u32 {
    let bits = (number.abs() * (1 << 23) as f32 + 0.5) as u64;
    let radix = match bits {
        _ if bits & 0x7f_ffff == 0 => 0,
        ..0x80_0000 => 3,
        0x80_0000..0x8000_0000 => 2,
        0x8000_0000..0x80_0000_0000 => 1,
        _ => 0,
    };
    let mantissa = (bits >> (23 - FRACTION_BITS[radix])) as u32;
    (if number < 0.0 { mantissa.wrapping_neg() } else { mantissa }) << 8 | (radix as u32) << 4
}

/// Formats a value that is neither a reference nor a string. An unknown type is formatted in hexadecimal.
pub fn format_literal(value @ Value { kind, data }: Value) -> String {
    match kind {
        value::FLOAT => format!("{:?}", f32::from_bits(data)),
        value::DIMENSION => format_fixed_point(value, 1.0, &DIMENSION_UNITS),
        value::FRACTION => format_fixed_point(value, 100.0, &FRACTION_UNITS),
        value::DECIMAL => (data as i32).to_string(),
        value::BOOLEAN => (data != 0).to_string(),
        value::COLOR_ARGB8..=value::COLOR_RGB4 => format!("#{data:08x}"),
        _ => format!("{data:#x}"),
    }
}

/// Like [`format_literal`], but a color has the number of digits that its type records.
pub fn format_source_literal(value @ Value { kind, data }: Value) -> String {
    let short = (0..4).fold(0, |short, digit| short | (data >> (8 * digit) & 0xf) << (4 * digit));
    let color = match kind {
        value::COLOR_RGB8 => format!("#{:06x}", data & 0xff_ffff),
        value::COLOR_ARGB4 => format!("#{short:04x}"),
        value::COLOR_RGB4 => format!("#{:03x}", short & 0xfff),
        _ => return format_literal(value),
    };
    if parse_color(&color) == Some(value) { color } else { format_literal(value) }
}

/// Returns the shortest decimal that compiles to `value`, or else the exact number.
fn format_fixed_point(value: Value, scale: f64, units: &[&str]) -> String {
    let fraction_bits = FRACTION_BITS[value.data as usize >> 4 & 3];
    let number = f64::from(value.data as i32 >> 8) / f64::from(1 << fraction_bits) * scale;
    let unit = units.get(value.data as usize & 0xf).unwrap_or(&"");
    (0..10)
        .map(|precision| format!("{number:.precision$}{unit}"))
        .find(|text| parse_float(text) == Some(value))
        .unwrap_or_else(|| format!("{number}{unit}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_compile_as_in_aapt2_and_round_trip() {
        let cases = [
            ("16dp", value::DIMENSION, 0x0000_1001),
            ("1.3sp", value::DIMENSION, 0x00a6_6622),
            ("-0.5px", value::DIMENSION, 0xc000_0030),
            ("50%p", value::FRACTION, 0x4000_0031),
            ("1.5", value::FLOAT, 0x3fc0_0000),
            ("-2", value::DECIMAL, 0xffff_fffe),
            ("0xff", value::HEXADECIMAL, 0xff),
            ("#f80", value::COLOR_RGB4, 0xffff_8800),
            ("#8f80", value::COLOR_ARGB4, 0x88ff_8800),
            ("#123456", value::COLOR_RGB8, 0xff12_3456),
            ("true", value::BOOLEAN, u32::MAX),
        ];
        for (text, kind, data) in cases {
            assert_eq!(parse_literal(text, Formats::ANY), Some(Value { kind, data }), "{text}");
            assert_eq!(format_source_literal(Value { kind, data }), text);
        }
    }

    #[test]
    fn other_text_is_no_literal() {
        for text in ["", "dp", "inf", "NaN", "1 dp", "1em", "#12345", "#+12", "0x", "123456789012", "1.0.0"] {
            assert_eq!(parse_literal(text, Formats::ANY), None, "{text}");
        }
    }
}
