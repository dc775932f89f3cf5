//! Literals of the primitive types.

use dexsmith_base::Quoted;
use dexsmith_dex::Value;

use super::{ParseResult, Scanner, is_name_byte};

/// The type of an integer literal that has no suffix.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DefaultIntType {
    Int,
    Long,
}

enum LiteralError {
    Malformed,
    TooLarge(&'static str, &'static str),
}

impl Scanner<'_> {
    /// Parses a number, a character, `true` or `false`.
    #[inline]
    pub fn parse_primitive(&mut self, default_type: DefaultIntType) -> ParseResult<Value> {
        match self.parse_small_integer() {
            Some(value) if default_type == DefaultIntType::Int => Ok(Value::Int(value)),
            Some(value) => Ok(Value::Long(value.into())),
            None => self.parse_primitive_slow(default_type),
        }
    }

    /// Whether the next token starts like a number, a character literal or a resource reference.
    pub fn at_number(&self) -> bool {
        let starts_with =
            |name: &[u8]| self.rest().get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
        matches!(self.rest(), [b'0'..=b'9' | b'-' | b'\'', ..] | [b'.', b'0'..=b'9', ..])
            || starts_with(b"nan")
            || starts_with(b"infinity")
            || self.at_resource_reference()
    }

    /// Parses an integer of any type in `min..=max`. `description` names the value in an error.
    #[inline]
    pub fn parse_integer(&mut self, description: &str, min: i64, max: i64) -> ParseResult<i64> {
        let start = self.offset;
        match self.parse_primitive(DefaultIntType::Long)? {
            Value::Float(_) | Value::Double(_) | Value::Boolean(_) => {}
            value if (min..=max).contains(&to_register_bits(value)) => return Ok(to_register_bits(value)),
            _ => {}
        }
        Err(self.report_error(
            self.span_from(start),
            format_args!("{description} must be an integer from {min} to {max}"),
            "",
        ))
    }

    /// The fast path for the most common literals: at most seven decimal or hex digits, with no suffix.
    #[inline(always)]
    fn parse_small_integer(&mut self) -> Option<i32> {
        let sign = usize::from(self.peek() == b'-');
        let (radix, first) = match (self.peek_at(sign), self.peek_at(sign + 1)) {
            (b'0', b'x') => (16, sign + 2),
            (b'0', b'0'..=b'9') => return None,
            _ => (10, sign),
        };
        let (mut value, mut end) = (0u32, first);
        while let Some(digit) = char::from(self.peek_at(end)).to_digit(radix) {
            (value, end) = (value.wrapping_mul(radix).wrapping_add(digit), end + 1);
        }
        if !(1..8).contains(&(end - first)) || self.peek_at(end) > b' ' {
            return None;
        }
        self.advance(end);
        Some(if sign == 0 { value as i32 } else { -(value as i32) })
    }

    fn parse_primitive_slow(&mut self, default_type: DefaultIntType) -> ParseResult<Value> {
        if self.peek() == b'\'' {
            return self.parse_char().map(Value::Char);
        } else if self.at_resource_reference() {
            return self.parse_resource_reference(default_type);
        }
        let text = self.peek_text(self.number_length());
        let span = self.peek_span(text.len());
        match parse_literal(text, default_type) {
            Ok(value) => {
                self.advance(text.len());
                Ok(value)
            }
            Err(LiteralError::TooLarge(ty, help)) => {
                Err(self.report_error(span, format_args!("{} does not fit {ty}", Quoted(text)), help))
            }
            Err(LiteralError::Malformed) => {
                let help = match self.rest() {
                    [b'"', ..] => "a string is loaded by `const-string`",
                    [b',', ..] => "payload entries are separated by whitespace only",
                    [b'0', b'0'..=b'9', ..] => "a leading `0` makes it octal; leave it out",
                    _ if text == "null" => "in code, `null` is written `0x0`",
                    _ => {
                        "numbers look like `12`, `-0x1f`, `5L` (long), `1.5f` (float), `1.5` (double) or `'a'`"
                    }
                };
                Err(self.report_expected("a number", help))
            }
        }
    }

    fn number_length(&self) -> usize {
        let mut length = 0;
        if self.rest().starts_with(b"NaN(") {
            length = self.find_name_end(4);
            length += usize::from(self.peek_at(length) == b')');
        }
        loop {
            match self.rest()[length..] {
                [b'-', b'>', ..] => return length,
                [byte, ..] if is_name_byte(byte) || byte == b'.' => length += 1,
                _ => return length,
            }
        }
    }
}

/// Returns the sign-extended register bits of a primitive `value`.
#[inline]
pub(crate) fn to_register_bits(value: Value) -> i64 {
    match value {
        Value::Byte(value) => value.into(),
        Value::Short(value) => value.into(),
        Value::Char(value) => value.into(),
        Value::Int(value) => value.into(),
        Value::Long(value) => value,
        Value::Float(bits) => (bits as i32).into(),
        Value::Double(bits) => bits as i64,
        Value::Boolean(value) => value.into(),
        _ => 0,
    }
}

/// Parses a smali number, such as `-0x2a`, `5t` or `1.5f`. An integer without a suffix is a long.
pub fn parse_number(text: &str) -> Option<Value> {
    parse_literal(text, DefaultIntType::Long).ok().filter(|value| !matches!(value, Value::Boolean(_)))
}

fn parse_literal(text: &str, default_type: DefaultIntType) -> Result<Value, LiteralError> {
    match text {
        "true" => Ok(Value::Boolean(true)),
        "false" => Ok(Value::Boolean(false)),
        _ => match parse_integer(text, default_type) {
            Err(LiteralError::Malformed) => {
                parse_nan_with_bits(text).or_else(|| parse_float(text)).ok_or(LiteralError::Malformed)
            }
            result => result,
        },
    }
}

/// Parses an integer literal. As in smali, a positive literal may use the sign bit: `0xfft` is -1.
fn parse_integer(text: &str, default_type: DefaultIntType) -> Result<Value, LiteralError> {
    let (is_negative, unsigned) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
    let body = unsigned.strip_suffix(['l', 'L', 's', 'S', 't', 'T']).unwrap_or(unsigned);
    let (radix, digits) = match body.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &body[2..]),
        [b'0', ..] => (8, body),
        _ => (10, body),
    };
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        return Err(LiteralError::Malformed);
    }
    let (width, value, too_large): (u32, fn(i64) -> Value, _) = match &unsigned[body.len()..] {
        "t" | "T" => {
            (8, |bits| Value::Byte(bits as i8), LiteralError::TooLarge("a byte", "a byte is -0x80t to 0x7ft"))
        }
        "s" | "S" => (
            16,
            |bits| Value::Short(bits as i16),
            LiteralError::TooLarge("a short", "a short is -0x8000s to 0x7fffs"),
        ),
        "" if default_type == DefaultIntType::Int => (
            32,
            |bits| Value::Int(bits as i32),
            LiteralError::TooLarge("an int", "a long ends in `L`, as in `0x100000000L`"),
        ),
        _ => (64, Value::Long, LiteralError::TooLarge("a long", "a long has 64 bits")),
    };
    let max_magnitude = if is_negative { 1 << (width - 1) } else { u64::MAX >> (64 - width) };
    match u64::from_str_radix(digits, radix) {
        Ok(magnitude) if magnitude <= max_magnitude => {
            Ok(value(if is_negative { magnitude.wrapping_neg() } else { magnitude } as i64))
        }
        _ => Err(too_large),
    }
}

/// Parses a NaN with explicit bits, such as `NaN(0x7fc01234)f`. Plain `NaNf` would lose the payload.
fn parse_nan_with_bits(text: &str) -> Option<Value> {
    let (digits, suffix) = text.strip_prefix("NaN(0x")?.split_once(')')?;
    match suffix {
        "f" | "F" => u32::from_str_radix(digits, 16)
            .ok()
            .filter(|&bits| f32::from_bits(bits).is_nan())
            .map(Value::Float),
        "" | "d" | "D" => u64::from_str_radix(digits, 16)
            .ok()
            .filter(|&bits| f64::from_bits(bits).is_nan())
            .map(Value::Double),
        _ => None,
    }
}

fn parse_float(text: &str) -> Option<Value> {
    let text = text.to_ascii_lowercase();
    let (is_negative, unsigned) = text.strip_prefix('-').map_or((false, &text[..]), |rest| (true, rest));
    let (is_single, body) = (unsigned.ends_with('f'), unsigned.strip_suffix(['f', 'd']).unwrap_or(unsigned));
    // A literal of only digits is an invalid octal integer here, not a float.
    if unsigned.bytes().all(|byte| byte.is_ascii_digit()) || body.starts_with('-') || body == "inf" {
        return None;
    }
    let magnitude = match (body, body.strip_prefix("0x"), is_single) {
        ("nan", _, true) => 0x7fc0_0000,
        ("nan", _, false) => 0x7ff8 << 48,
        (_, Some(hex), true) => parse_hex_float(hex, 23, 8)?,
        (_, Some(hex), false) => parse_hex_float(hex, 52, 11)?,
        (_, None, true) => body.parse::<f32>().ok()?.to_bits().into(),
        (_, None, false) => body.parse::<f64>().ok()?.to_bits(),
    };
    Some(match is_single {
        true => Value::Float(magnitude as u32 | u32::from(is_negative) << 31),
        false => Value::Double(magnitude | u64::from(is_negative) << 63),
    })
}

/// Converts a hex float such as `1.8p3` to IEEE 754 bits with the given field widths, rounding to nearest,
/// ties to even.
fn parse_hex_float(text: &str, fraction_bits: i64, exponent_bits: u32) -> Option<u64> {
    let (digits, exponent) = text.split_once('p')?;
    let (integer_digits, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if integer_digits.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    let mut mantissa = 0u128;
    for digit in integer_digits.chars().chain(fraction.chars()) {
        let digit = u128::from(digit.to_digit(16)?);
        if mantissa < 1 << 64 {
            mantissa = mantissa << 4 | digit;
        } else {
            // Digits far below the rounding position only affect the sticky bit.
            (mantissa, exponent) = (mantissa | u128::from(digit != 0), exponent + 4);
        }
    }
    let Some(top_bit) = mantissa.checked_ilog2() else { return Some(0) };
    let bias = (1 << (exponent_bits - 1)) - 1;
    let scale = (exponent + i64::from(top_bit)).clamp(1 - bias, bias + 1);
    let rounded = match (scale - fraction_bits - exponent).clamp(-56, 100) {
        dropped_bits @ ..=0 => mantissa << -dropped_bits,
        dropped_bits => {
            (mantissa + (1 << (dropped_bits - 1)) - 1 + (mantissa >> dropped_bits & 1)) >> dropped_bits
        }
    };
    // The implicit leading bit carries into the exponent field, so the field starts one lower.
    let encoded = (((scale + bias - 1) as u128) << fraction_bits) + rounded;
    Some(encoded.min(((1 << exponent_bits) - 1) << fraction_bits) as u64)
}
