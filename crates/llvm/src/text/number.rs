//! The spellings of integers and floats.

use wavesmith_ir::Type;

use super::cursor::Cursor;
use crate::Result;

impl Cursor<'_> {
    /// The bits of a literal of a scalar type, if a literal comes next.
    #[inline]
    pub fn literal(&mut self, ty: Type) -> Result<Option<u128>> {
        let bits = match self.peek() {
            b'0'..=b'9' | b'-' if ty.is_int() => self.integer()?,
            b'0'..=b'9' | b'-' | b'+' if ty.is_float() => self.float(ty)?,
            b'f' if ty.is_float() && self.peek_at(1) == b'0' => self.float(ty)?,
            b'u' | b's' if ty.is_int() && self.peek_at(1) == b'0' => self.hexadecimal_integer()?,
            b't' if ty == Type::I1 && self.eat_word("true") => 1,
            b'f' if ty == Type::I1 && self.eat_word("false") => 0,
            b'n' if ty.is_ptr() && self.eat_word("null") => 0,
            _ => return Ok(None),
        };
        ensure!(!ty.is_vector(), "expected {ty}, found a scalar");
        Ok(Some(bits))
    }

    #[inline(always)]
    fn integer(&mut self) -> Result<u128> {
        let sign = usize::from(self.peek() == b'-');
        let (small, mut digits) = self.peek_digits(sign);
        let mut magnitude = u128::from(small);
        if digits == 0 || self.continues_at(sign + digits) {
            digits = self.peek_name(sign).len();
            match self.slice(self.at + sign..self.at + sign + digits).parse() {
                Ok(large) => magnitude = large,
                Err(_) => return self.unexpected("an integer"),
            }
        }
        self.advance(sign + digits);
        Ok(if sign == 1 { magnitude.wrapping_neg() } else { magnitude })
    }

    /// `u0x` or `s0x`. The highest set bit of the latter is its sign.
    fn hexadecimal_integer(&mut self) -> Result<u128> {
        let token = self.slice(self.at..self.at + self.peek_word().len());
        let Some(Ok(bits)) = token[1..].strip_prefix("0x").map(|it| u128::from_str_radix(it, 16))
        else {
            return self.unexpected("an integer");
        };
        self.advance(token.len());
        let signed = crate::constant::sign_extend(bits, 128 - bits.leading_zeros()) as u128;
        Ok(if token.starts_with('s') { signed } else { bits })
    }

    fn float(&mut self, ty: Type) -> Result<u128> {
        let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        let mut length = self.rest().iter().take_while(|byte| is_part(byte)).count();
        if self.peek_at(length) == b'(' {
            length += 1 + self.peek_name(length + 1).len();
            length += usize::from(self.peek_at(length) == b')');
        }
        let Some(bits) = float_bits(self.slice(self.at..self.at + length), ty.element()) else {
            return self.unexpected(&format!("a constant of type {ty}"));
        };
        self.advance(length);
        Ok(bits.into())
    }
}

fn fraction_bits(ty: Type) -> u32 {
    match ty {
        Type::F16 => 10,
        Type::BF16 => 7,
        Type::F32 => 23,
        _ => 52,
    }
}

fn float_bits(token: &str, ty: Type) -> Option<u64> {
    let hexadecimal = |digits| u64::from_str_radix(digits, 16).ok();
    let own_bits = |digits| hexadecimal(digits).filter(|&bits| bits <= ty.element_mask());
    match (token.as_bytes(), ty) {
        ([b'f', b'0', b'x', ..], _)
        | ([b'0', b'x', b'H', ..], Type::F16)
        | ([b'0', b'x', b'R', ..], Type::BF16) => return own_bits(&token[3..]),
        ([b'0', b'x', ..], _) if !token.contains(['.', 'p', 'P']) => {
            return Some(narrow(f64::from_bits(hexadecimal(&token[2..])?), ty));
        }
        _ => {}
    }
    let magnitude = token.strip_prefix(['+', '-']).unwrap_or(token);
    let quiet = 1 << (fraction_bits(ty) - 1);
    let payload = |rest: &str| {
        let digits = rest.strip_prefix("(0x")?.strip_suffix(')')?;
        Some(narrow(f64::INFINITY, ty) | u64::from_str_radix(digits, 16).ok()? & (quiet - 1))
    };
    let bits = match magnitude.as_bytes() {
        b"inf" => narrow(f64::INFINITY, ty),
        b"qnan" => narrow(f64::INFINITY, ty) | quiet,
        [b'n', b'a', b'n', ..] => payload(&magnitude[3..])? | quiet,
        [b's', b'n', b'a', b'n', ..] => payload(&magnitude[4..])?,
        [b'0', b'x', ..] => narrow(hexadecimal_float(&magnitude[2..])?, ty),
        [b'0'..=b'9', ..] if ty == Type::F32 => magnitude.parse::<f32>().ok()?.to_bits().into(),
        [b'0'..=b'9', ..] => narrow(magnitude.parse().ok()?, ty),
        _ => return None,
    };
    Some(bits | u64::from(token.starts_with('-')) << (ty.bits() - 1))
}

/// C's form, such as `1.8p3`.
fn hexadecimal_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let significand = u128::from_str_radix(&[whole, fraction].concat(), 16).ok()?;
    let exponent = i32::from(exponent.parse::<i16>().ok()?) - 4 * fraction.len().min(64) as i32;
    // In two steps, as the whole power may be beyond a double.
    Some(significand as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}

/// The bits of a double in another type. A NaN keeps its payload, and stays signalling.
fn narrow(number: f64, ty: Type) -> u64 {
    match ty {
        Type::F64 => number.to_bits(),
        _ if number.is_nan() => {
            let payload = (number.to_bits() & ((1 << 52) - 1)) >> (52 - fraction_bits(ty));
            narrow(f64::INFINITY.copysign(number), ty) | payload.max(1)
        }
        Type::F16 => half::f16::from_f64_const(number).to_bits().into(),
        Type::BF16 => half::bf16::from_f64_const(number).to_bits().into(),
        _ => (number as f32).to_bits().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_have_many_spellings() {
        for (token, ty, bits) in [
            ("-1.500000e+00", Type::F32, Some(0xbfc0_0000)),
            ("0x3FF8000000000000", Type::F16, Some(0x3e00)),
            ("0xFFF0000000000000", Type::F32, Some(0xff80_0000)),
            ("0x7FF4000000000000", Type::F32, Some(0x7fa0_0000)),
            ("0xH3C00", Type::F16, Some(0x3c00)),
            ("0xR3F80", Type::BF16, Some(0x3f80)),
            ("f0x3FB8AA3B", Type::F32, Some(0x3fb8_aa3b)),
            ("-inf", Type::F16, Some(0xfc00)),
            ("+qnan", Type::F64, Some(0x7ff8 << 48)),
            ("-nan(0x5)", Type::F32, Some(0xffc0_0005)),
            ("+snan(0x1)", Type::F32, Some(0x7f80_0001)),
            ("0x1.8p+1", Type::F32, Some(0x4040_0000)),
            ("0x1p-1074", Type::F64, Some(1)),
            ("0xH3C00", Type::F32, None),
            ("f0x3FB8AA3B", Type::F16, None),
            ("1.0.0", Type::F32, None),
        ] {
            assert_eq!(float_bits(token, ty), bits, "{token} as {ty}");
        }
    }
}
