//! Floating-point formatting that matches Java up to version 18.
//!
//! Java uses Steele and White's free-format algorithm, which yields the shortest digits, with quirks that
//! occur in real apps: 2^31 is `2.14748365E9f`, and 2e23 is `1.9999999999999998E23`.

use std::cmp::Ordering;

use num_bigint::BigUint;

use super::text::TextBuffer;

/// The bits of a `float` or of a `double`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Float {
    Single(u32),
    Double(u64),
}

/// The number `digits[0].digits[1..]` times ten to the `exponent`. The digits are ASCII.
pub(super) struct Decimal {
    pub digits: Vec<u8>,
    pub exponent: i32,
}

impl Float {
    /// The value as a `double`, which is always exact.
    pub fn value(self) -> f64 {
        match self {
            Self::Single(bits) => f32::from_bits(bits).into(),
            Self::Double(bits) => f64::from_bits(bits),
        }
    }

    /// Whether this has the bits of Java's `NaN` constant.
    pub fn is_canonical_nan(self) -> bool {
        matches!(self, Self::Single(0x7fc0_0000) | Self::Double(0x7ff8_0000_0000_0000))
    }

    /// Writes the number as a smali literal.
    pub fn write(self, out: &mut Vec<u8>) {
        let value = self.value();
        if self.is_canonical_nan() {
            out.append_text("NaN");
        } else if value.is_nan() {
            out.append_text("NaN(0x").append_hex(self.bits()).append_text(")");
        } else {
            out.append_prefix(value.is_sign_negative().into(), b"-");
            match value.abs() {
                0.0 => _ = out.append_text("0.0"),
                f64::INFINITY => _ = out.append_text("Infinity"),
                _ => self.to_decimal().write(out),
            }
        }
        out.append_prefix(matches!(self, Self::Single(_)).into(), b"f");
    }

    fn bits(self) -> u64 {
        match self {
            Self::Single(bits) => bits.into(),
            Self::Double(bits) => bits,
        }
    }

    /// Returns the decimal digits of the magnitude, which must be finite and nonzero.
    pub fn to_decimal(self) -> Decimal {
        let (fraction_bits, bias) = if matches!(self, Self::Single(_)) { (23, 127) } else { (52, 1023) };
        let fraction = self.bits() & ((1 << fraction_bits) - 1);
        let stored_exponent = (self.bits() >> fraction_bits) as i32 & (2 * bias + 1);
        let significand = if stored_exponent == 0 { fraction } else { fraction | 1 << fraction_bits };
        let precision = significand.ilog2() as i32 + 1;
        let binary = Binary {
            is_odd: significand >> significand.trailing_zeros(),
            magnitude: stored_exponent.max(1) - bias - fraction_bits + precision - 1,
            precision,
        };
        // For extreme exponents, no midpoint between two doubles has few digits, so the quirks affect only
        // powers of two and one-digit results. This fast path avoids the slowest arithmetic for tables of
        // random numbers.
        let is_unaffected = binary.magnitude.abs() > 140 && binary.precision == 53 && binary.is_odd != 1;
        let shortest =
            is_unaffected.then(|| Decimal::shortest(self.value())).filter(|decimal| decimal.digits.len() > 2);
        shortest.or_else(|| binary.integer_digits()).unwrap_or_else(|| binary.shortest_digits())
    }
}

/// A positive number with the odd significand `odd`, whose highest bit has the value 2^`magnitude`.
struct Binary {
    is_odd: u64,
    magnitude: i32,
    /// The number of significand bits that its type has at this magnitude.
    precision: i32,
}

/// One step of the long division: a digit, and whether the digit sequence can end with it.
struct DivisionStep {
    digit: u8,
    /// The digits so far are within the margin.
    low: bool,
    /// The digits so far, rounded up, are within the margin.
    high: bool,
    /// How the remainder compares to one half.
    remainder: Ordering,
}

impl Binary {
    fn width(&self) -> i32 {
        self.is_odd.ilog2() as i32 + 1
    }

    /// Returns the digits of an integer that fits in a `long`, rounded to the digits that are significant at
    /// its precision.
    fn integer_digits(&self) -> Option<Decimal> {
        let shift = u32::try_from(self.magnitude + 1 - self.width()).ok().filter(|_| self.magnitude < 63)?;
        let noise = (1u64 << (self.magnitude - self.precision - 1).max(0)).ilog10();
        let rounded = ((self.is_odd << shift) + 10u64.pow(noise) / 2) / 10u64.pow(noise);
        let digits = itoa::Buffer::new().format(rounded).trim_end_matches('0').into();
        Some(Decimal { digits, exponent: (rounded.ilog10() + noise) as i32 })
    }

    /// Estimates the decimal exponent by a tangent to the logarithm. It is never too low, and at most one too
    /// high.
    #[expect(clippy::approx_constant, reason = "the quirks follow from these exact digits")]
    fn estimate_exponent(&self) -> i32 {
        let leading = self.is_odd as f64 / (1u64 << (self.width() - 1)) as f64;
        ((leading - 1.5) * 0.289529654 + 0.176091259 + f64::from(self.magnitude) * 0.301029995663981).floor()
            as i32
    }

    fn shortest_digits(&self) -> Decimal {
        let exponent = self.estimate_exponent();
        // The value divided by 10^exponent is a fraction, and the margin is half the gap to the adjacent
        // floats. Below a power of two the gap is half as wide, and Java uses that width for both sides.
        let value_twos = self.magnitude + 1 - self.width() - exponent;
        let margin_twos = self.magnitude - self.precision - i32::from(self.is_odd == 1) - exponent;
        let scale_twos = (-margin_twos).max(0);
        let (fives, scale_fives) = ((-exponent).max(0) as u32, exponent.max(0) as u32);
        let term = |fives, twos: i32| BigUint::from(5u8).pow(fives) << twos;
        let value = term(fives, value_twos + scale_twos) * self.is_odd;
        let (scale, margin) = (term(scale_fives, scale_twos), term(fives, margin_twos + scale_twos));

        let bits_of_fives =
            |n: u32| if (1..27).contains(&n) { 5u64.pow(n).ilog2() + 1 } else { 3 * n } as i32;
        let value_bits = self.width() + value_twos + scale_twos + bits_of_fives(fives);
        match value_bits.max(scale_twos + 1 + bits_of_fives(scale_fives + 1)) {
            bits @ ..64 => {
                let word = [value, scale, margin].map(|n| n.iter_u64_digits().next().unwrap_or(0) as i64);
                Decimal::generate_digits(exponent, divide_in_word(word, if bits < 32 { 32 } else { 64 }))
            }
            _ => Decimal::generate_digits(exponent, divide_exactly(value, scale, margin)),
        }
    }
}

/// Divides in `bits`-bit arithmetic, as Java does for small terms. Its overflows determine some final digits.
fn divide_in_word([mut value, scale, mut margin]: [i64; 3], bits: u32) -> impl FnMut() -> DivisionStep {
    let wrap = move |n: i64| n << (64 - bits) >> (64 - bits);
    let (one, mut first) = (scale * 10, true);
    move || {
        let digit = (value / scale) as u8;
        (value, margin) = (value % scale * 10, wrap(margin.wrapping_mul(10)));
        let overflowed = !std::mem::take(&mut first) && margin <= 0;
        DivisionStep {
            digit,
            low: overflowed || value < margin,
            high: overflowed || wrap(value.wrapping_add(margin)) > one,
            remainder: (value - (one - value)).cmp(&0),
        }
    }
}

fn divide_exactly(mut value: BigUint, scale: BigUint, mut margin: BigUint) -> impl FnMut() -> DivisionStep {
    let (half, one) = (&scale * 5u8, &scale * 10u8);
    move || {
        let mut digit = 0;
        while value >= scale {
            value -= &scale;
            digit += 1;
        }
        value *= 10u8;
        margin *= 10u8;
        DivisionStep {
            digit,
            low: value < margin,
            high: &value + &margin >= one,
            remainder: value.cmp(&half),
        }
    }
}

impl Decimal {
    /// Returns the shortest digits of the magnitude of a finite `value`, without Java's quirks.
    pub fn shortest(value: f64) -> Self {
        let text = format!("{:e}", value.abs());
        let (digits, exponent) = text.split_once('e').unwrap_or_default();
        let digits = digits.bytes().filter(u8::is_ascii_digit).collect();
        Self { digits, exponent: exponent.parse().unwrap_or_default() }
    }

    fn generate_digits(exponent: i32, mut next: impl FnMut() -> DivisionStep) -> Self {
        let mut decimal = Self { digits: Vec::with_capacity(20), exponent };
        let mut step = next();
        if step.digit == 0 && !step.high {
            decimal.exponent -= 1;
        } else {
            decimal.digits.push(b'0' + step.digit);
        }
        let mut needs_more = !(-3..8).contains(&decimal.exponent);
        while std::mem::take(&mut needs_more) || !(step.low || step.high) {
            step = next();
            decimal.digits.push(b'0' + step.digit);
        }
        let nearer_above = step.remainder.then((step.digit % 2).cmp(&0)).is_gt();
        if step.high && (!step.low || nearer_above) {
            decimal.round_up();
        }
        decimal
    }

    fn round_up(&mut self) {
        for digit in self.digits.iter_mut().rev() {
            if *digit != b'9' {
                *digit += 1;
                return;
            }
            *digit = b'0';
        }
        self.digits[0] = b'1';
        self.exponent += 1;
    }

    fn write(&self, out: &mut Vec<u8>) {
        let is_positional = (-3..7).contains(&self.exponent);
        if is_positional && self.exponent < 0 {
            out.append_text(&"0.00"[..(1 - self.exponent) as usize]).append_text(&self.digits);
            return;
        }
        let point = if is_positional { self.exponent as usize + 1 } else { 1 };
        let mut digits = self.digits.clone();
        digits.resize(digits.len().max(point + 1), b'0');
        out.append_text(&digits[..point]).append_text(".").append_text(&digits[point..]);
        if !is_positional {
            out.append_text("E").append_text(itoa::Buffer::new().format(self.exponent));
        }
    }
}
