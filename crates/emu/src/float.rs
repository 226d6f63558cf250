//! Binary floating-point formats of every width, and rounding into them in every mode.

/// In the order of the hardware's mode field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    Up,
    Down,
    TowardZero,
}

impl Rounding {
    pub fn from_bits(bits: u32) -> Rounding {
        [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::TowardZero]
            [bits as usize & 3]
    }
}

/// Which encodings are not ordinary numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Specials {
    Ieee,
    /// No infinities; all ones is NaN.
    NanOnly,
    /// No infinities; NaN takes the place of -0.
    UnsignedZero,
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Format {
    exponent: u8,
    mantissa: u8,
    specials: Specials,
}

/// 2 to the power of `exponent`, which lies in -1074..=1023.
pub fn power_of_two(exponent: i32) -> f64 {
    match exponent {
        -1022.. => f64::from_bits(((exponent + 1023) as u64) << 52),
        _ => f64::from_bits(1 << (exponent + 1074)),
    }
}

/// The floor of the binary logarithm of a finite magnitude that is not zero.
pub fn exponent_of(value: f64) -> i32 {
    let bits = value.abs().to_bits();
    if bits >> 52 == 0 { -1011 - bits.leading_zeros() as i32 } else { (bits >> 52) as i32 - 1023 }
}

impl Format {
    pub const F64: Format = Format::new(11, 52, Specials::Ieee);
    pub const F32: Format = Format::new(8, 23, Specials::Ieee);
    pub const F16: Format = Format::new(5, 10, Specials::Ieee);
    pub const BF16: Format = Format::new(8, 7, Specials::Ieee);
    pub const E4M3: Format = Format::new(4, 3, Specials::NanOnly);
    pub const E5M2: Format = Format::new(5, 2, Specials::Ieee);
    pub const E4M3_FNUZ: Format = Format::new(4, 3, Specials::UnsignedZero);
    pub const E5M2_FNUZ: Format = Format::new(5, 2, Specials::UnsignedZero);
    pub const E2M3: Format = Format::new(2, 3, Specials::None);
    pub const E3M2: Format = Format::new(3, 2, Specials::None);
    pub const E2M1: Format = Format::new(2, 1, Specials::None);

    const fn new(exponent: u8, mantissa: u8, specials: Specials) -> Format {
        Format { exponent, mantissa, specials }
    }

    pub fn bits(self) -> u32 {
        u32::from(1 + self.exponent + self.mantissa)
    }

    pub fn mantissa_bits(self) -> u32 {
        self.mantissa.into()
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn quiet_bit(self) -> u64 {
        1 << (self.mantissa - 1)
    }

    /// All ones in the exponent field.
    pub fn exponent_mask(self) -> u64 {
        self.sign_bit() - (1 << self.mantissa)
    }

    /// The exponent of the smallest normal number.
    pub fn min_exponent(self) -> i32 {
        2 - (1 << (self.exponent - 1)) - i32::from(self.specials == Specials::UnsignedZero)
    }

    fn max_finite(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.exponent_mask() - 1,
            Specials::NanOnly => self.sign_bit() - 2,
            Specials::UnsignedZero | Specials::None => self.sign_bit() - 1,
        }
    }

    /// The distance from `value` to the next larger magnitude.
    pub fn spacing(self, value: f64) -> f64 {
        let exponent = if value == 0.0 { i32::MIN } else { exponent_of(value).min(1023) };
        power_of_two(exponent.max(self.min_exponent()) - i32::from(self.mantissa))
    }

    /// A denormal becomes the zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.exponent_mask() == 0 { bits & self.sign_bit() } else { bits }
    }

    /// Exact, keeping a NaN's sign, payload and signalling state. Ignores bits above the format's.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        let (negative, magnitude) = (bits & self.sign_bit() != 0, bits & (self.sign_bit() - 1));
        let (field, fraction) =
            (magnitude >> self.mantissa, magnitude & ((1 << self.mantissa) - 1));
        let value = match self.specials {
            _ if self == Format::F64 => return f64::from_bits(bits),
            Specials::Ieee if magnitude >= self.exponent_mask() => {
                f64::from_bits(f64::INFINITY.to_bits() | fraction << (52 - self.mantissa))
            }
            Specials::NanOnly if magnitude > self.max_finite() => f64::NAN,
            Specials::UnsignedZero if negative && magnitude == 0 => f64::NAN,
            _ if field == 0 => fraction as f64 * self.spacing(0.0),
            _ => {
                let exponent = (field as i32 + self.min_exponent() + 1022) as u64;
                f64::from_bits(exponent << 52 | fraction << (52 - self.mantissa))
            }
        };
        if negative { -value } else { value }
    }

    /// Rounds once. With `saturate`, a finite value that is too large becomes the largest number.
    #[inline]
    pub fn encode(self, value: f64, rounding: Rounding, saturate: bool) -> u64 {
        if self == Format::F64 {
            return value.to_bits();
        }
        let sign = if value.is_sign_negative() { self.sign_bit() } else { 0 };
        if !value.is_finite() {
            return self.not_finite(value, sign);
        }
        let away = rounding == if sign == 0 { Rounding::Up } else { Rounding::Down };
        let raw = value.abs().to_bits();
        let (field, fraction) = ((raw >> 52) as i32, raw & ((1 << 52) - 1));
        let significand = fraction | u64::from(field != 0) << 52;
        let above_denormal = field - 1023 - self.min_exponent();
        let dropped = (52 - i32::from(self.mantissa) - above_denormal.min(0)).min(60);
        let (kept, rest, half) =
            (significand >> dropped, significand & ((1 << dropped) - 1), 1 << (dropped - 1));
        let carry = match rounding {
            Rounding::NearestEven => rest > half || (rest == half && kept & 1 == 1),
            _ => away && rest != 0,
        };
        let magnitude = ((above_denormal.max(0) as u64) << self.mantissa) + kept + u64::from(carry);
        match magnitude {
            0 if self.specials == Specials::UnsignedZero => 0,
            _ if magnitude <= self.max_finite() => sign | magnitude,
            _ if saturate || !(away || rounding == Rounding::NearestEven) => {
                sign | self.max_finite()
            }
            _ => self.not_finite(f64::INFINITY, sign),
        }
    }

    pub fn nearest(self, value: f64) -> u64 {
        self.encode(value, Rounding::NearestEven, false)
    }

    fn not_finite(self, value: f64, sign: u64) -> u64 {
        match self.specials {
            Specials::Ieee => {
                let payload = (value.to_bits() & ((1 << 52) - 1)) >> (52 - self.mantissa);
                let lost_payload = value.is_nan() && payload == 0;
                sign | self.exponent_mask() | if lost_payload { self.quiet_bit() } else { payload }
            }
            Specials::UnsignedZero => self.sign_bit(),
            Specials::NanOnly | Specials::None => sign | (self.sign_bit() - 1),
        }
    }
}

/// `a + b`, rounded to odd: a second rounding to a narrower format is then correct in every mode.
pub fn add_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let error = sum_error(a, b, sum);
    match sum {
        _ if !sum.is_finite() || error == 0.0 || sum.to_bits() & 1 == 1 => sum,
        _ if error > 0.0 => sum.next_up(),
        _ => sum.next_down(),
    }
}

/// The exact `a + b - sum`, where `sum` is the nearest to `a + b`.
pub fn sum_error(a: f64, b: f64, sum: f64) -> f64 {
    let b_part = sum - a;
    (a - (sum - b_part)) + (b - b_part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_small_encoding_survives_a_round_trip() {
        use Format as F;
        for format in [
            F::F16,
            F::BF16,
            F::E4M3,
            F::E5M2,
            F::E4M3_FNUZ,
            F::E5M2_FNUZ,
            F::E2M3,
            F::E3M2,
            F::E2M1,
        ] {
            for bits in 0..1 << format.bits() {
                assert_eq!(format.nearest(format.decode(bits)), bits, "{format:?}");
            }
        }
    }

    #[test]
    fn largest_values_are_the_published_ones() {
        use Format as F;
        let largest =
            [F::F16, F::E4M3, F::E5M2, F::E4M3_FNUZ, F::E5M2_FNUZ, F::E2M3, F::E3M2, F::E2M1]
                .map(|format| format.decode(format.encode(1e30, Rounding::NearestEven, true)));
        assert_eq!(largest, [65504.0, 448.0, 57344.0, 240.0, 57344.0, 7.5, 28.0, 6.0]);
    }

    #[test]
    fn rounding_to_f32_agrees_with_the_host() {
        let mut bits = 1_u64;
        for _ in 0..100_000 {
            bits = bits.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1);
            let value = f64::from_bits(bits & !(0x7ff << 52) | (860 + bits % 300) << 52);
            let round = |rounding| Format::F32.decode(Format::F32.encode(value, rounding, false));
            assert_eq!(round(Rounding::NearestEven), f64::from(value as f32));
            assert!(round(Rounding::Down) <= value && value <= round(Rounding::Up));
            assert_eq!((round(Rounding::Down) as f32).next_up(), round(Rounding::Up) as f32);
            assert!(round(Rounding::TowardZero).abs() <= value.abs());
        }
    }
}
