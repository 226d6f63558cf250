//! The value of an operation on one lane of constants, for folding and for the interpreter.

use half::{bf16, f16};

use crate::{IntPredicate, Op, Scalar, Type};

/// The bits that `op` gives in one lane of type `ty`. `args` are zero-extended bits, and the first
/// has the type `from`; of both types only the element counts. An `i32` exponent or an index is
/// sign-extended here.
///
/// `None` if the result is undefined (division by zero, a shift or conversion out of range), or if
/// `op` is no lane-wise arithmetic: memory, control, vector building, addresses and intrinsics.
/// Flags are ignored, and denormals are kept.
pub fn evaluate(op: Op, ty: Type, from: Type, imm: u64, args: &[u128]) -> Option<u128> {
    let (ty, from) = (ty.element(), from.element());
    let bits = match (op, args) {
        (Op::Select, &[condition, a, b]) => [b, a][(condition & 1) as usize],
        (Op::Freeze, &[a]) => a,
        (Op::Bitcast, &[a]) if ty.bits() == from.bits() => a,
        (_, []) => return None,
        _ if from.is_float() => on_floats(op, ty, from, imm, args)?,
        _ if from.bits() > 128 => return None,
        _ => on_integers(op, ty, from.bits(), args)?,
    };
    Some(bits & mask(ty.bits()))
}

fn mask(width: u32) -> u128 {
    u128::MAX >> 128u32.saturating_sub(width).min(127)
}

fn signed(bits: u128, width: u32) -> i128 {
    (bits << (128 - width)) as i128 >> (128 - width)
}

impl IntPredicate {
    /// The result for two zero-extended integers of `width` bits.
    pub fn holds(self, a: u128, b: u128, width: u32) -> bool {
        use IntPredicate::*;
        let order =
            if self.is_signed() { signed(a, width).cmp(&signed(b, width)) } else { a.cmp(&b) };
        match self {
            Eq => order.is_eq(),
            Ne => order.is_ne(),
            Ult | Slt => order.is_lt(),
            Ule | Sle => order.is_le(),
            Ugt | Sgt => order.is_gt(),
            Uge | Sge => order.is_ge(),
        }
    }
}

fn on_integers(op: Op, ty: Type, width: u32, args: &[u128]) -> Option<u128> {
    let (a, b) = (args[0], args.get(1).copied().unwrap_or(0));
    let (signed_a, signed_b) = (signed(a, width), signed(b, width));
    let largest = (mask(width) >> 1) as i128;
    let saturate = |number: i128| number.clamp(-largest - 1, largest) as u128;
    let shift = (b < width.into()).then_some(b as u32);
    let spare = 128 - width;
    Some(match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::UMulHi => high_product(a, b, width),
        Op::SMulHi => high_product(a, b, width)
            .wrapping_sub(if signed_a < 0 { b } else { 0 })
            .wrapping_sub(if signed_b < 0 { a } else { 0 }),
        Op::UDiv => a.checked_div(b)?,
        Op::URem => a.checked_rem(b)?,
        Op::SDiv => signed_a.checked_div(signed_b)? as u128,
        Op::SRem => signed_a.checked_rem(signed_b)? as u128,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << shift?,
        Op::LShr => a >> shift?,
        Op::AShr => (signed_a >> shift?) as u128,
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::SMin => signed_a.min(signed_b) as u128,
        Op::SMax => signed_a.max(signed_b) as u128,
        Op::UAddSat => a.saturating_add(b).min(mask(width)),
        Op::USubSat => a.saturating_sub(b),
        Op::SAddSat => saturate(signed_a.saturating_add(signed_b)),
        Op::SSubSat => saturate(signed_a.saturating_sub(signed_b)),
        Op::Abs => signed_a.unsigned_abs(),
        Op::FunnelShl | Op::FunnelShr => match (op, (args.get(2)? % u128::from(width)) as u32) {
            (Op::FunnelShl, 0) => a,
            (_, 0) => b,
            (Op::FunnelShl, amount) => a << amount | b >> (width - amount),
            (_, amount) => a << (width - amount) | b >> amount,
        },
        Op::CountOnes => a.count_ones().into(),
        Op::LeadingZeros => (a.leading_zeros() - spare).into(),
        Op::TrailingZeros => a.trailing_zeros().min(width).into(),
        Op::ByteSwap => a.swap_bytes() >> spare,
        Op::BitReverse => a.reverse_bits() >> spare,
        Op::ICmp(predicate) => predicate.holds(a, b, width).into(),
        Op::Trunc | Op::ZExt => a,
        Op::SExt => signed_a as u128,
        Op::UiToFp => integer_to_float(a, ty),
        Op::SiToFp if signed_a < 0 => integer_to_float(signed_a.unsigned_abs(), ty) | sign_bit(ty),
        Op::SiToFp => integer_to_float(a, ty),
        _ => return None,
    })
}

fn high_product(a: u128, b: u128, width: u32) -> u128 {
    let (low, high) = a.carrying_mul(b, 0);
    low.unbounded_shr(width) | high << (128 - width)
}

fn sign_bit(ty: Type) -> u128 {
    1 << (ty.element_bits() - 1)
}

/// The number that the bits of a float type stand for.
pub fn decode_float(bits: u128, ty: Type) -> f64 {
    match ty.scalar() {
        Scalar::F16 => f16::from_bits(bits as u16).to_f64(),
        Scalar::Bf16 => bf16::from_bits(bits as u16).to_f64(),
        Scalar::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits as u64),
    }
}

/// The bits of a float type that are nearest to `number`, ties to even.
pub fn encode_float(number: f64, ty: Type) -> u128 {
    // An inexact intermediate result is made odd, so that rounding it again is still right.
    let odd_single = || {
        let near = number as f32;
        if f64::from(near) == number || number.is_nan() {
            return near;
        }
        f32::from_bits((near.to_bits() - u32::from(f64::from(near).abs() > number.abs())) | 1)
    };
    match ty.scalar() {
        Scalar::F16 => f16::from_f32(odd_single()).to_bits().into(),
        Scalar::Bf16 => bf16::from_f32(odd_single()).to_bits().into(),
        Scalar::F32 => (number as f32).to_bits().into(),
        _ => number.to_bits().into(),
    }
}

fn integer_to_float(magnitude: u128, ty: Type) -> u128 {
    let excess = (128 - magnitude.leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
    let lost = magnitude & ((1 << excess) - 1);
    let odd = (magnitude - lost) | u128::from(lost != 0) << excess;
    encode_float(if ty == Type::F64 { magnitude as f64 } else { odd as f64 }, ty)
}

fn on_floats(op: Op, ty: Type, from: Type, imm: u64, args: &[u128]) -> Option<u128> {
    let second = args.get(1).copied().unwrap_or(0);
    let (a, b, sign) = (decode_float(args[0], from), decode_float(second, from), sign_bit(from));
    let number = match op {
        Op::FNeg => return Some(args[0] ^ sign),
        Op::FAbs => return Some(args[0] & !sign),
        Op::CopySign => return Some(args[0] & !sign | second & sign),
        Op::FCmp(predicate) => return Some(predicate.holds(a.partial_cmp(&b)).into()),
        Op::IsClass => return Some((imm >> class(args[0], from) & 1).into()),
        Op::FrexpExponent => return Some(split_exponent(a).1 as u128),
        Op::FpToUi | Op::FpToSi | Op::FpToUiSat | Op::FpToSiSat => return to_integer(op, a, ty),
        Op::FAdd => a + b,
        Op::FSub => a - b,
        Op::FMul => a * b,
        Op::FDiv => a / b,
        Op::FRem => a % b,
        Op::Fma | Op::FMulAdd => fused(a, b, decode_float(*args.get(2)?, from), ty),
        Op::FMinimum | Op::FMaximum if a.is_nan() || b.is_nan() => f64::NAN,
        Op::FMin | Op::FMax if a.is_nan() => b,
        Op::FMin | Op::FMax if b.is_nan() => a,
        Op::FMin | Op::FMinimum => std::cmp::min_by(a, b, f64::total_cmp),
        Op::FMax | Op::FMaximum => std::cmp::max_by(a, b, f64::total_cmp),
        Op::Sqrt => a.sqrt(),
        Op::Exp => a.exp(),
        Op::Exp2 => a.exp2(),
        Op::Exp10 => 10f64.powf(a),
        Op::Log => a.ln(),
        Op::Log2 => a.log2(),
        Op::Log10 => a.log10(),
        Op::Sin => a.sin(),
        Op::Cos => a.cos(),
        Op::Pow => a.powf(b),
        Op::Floor => a.floor(),
        Op::Ceil => a.ceil(),
        Op::RoundToZero => a.trunc(),
        Op::RoundEven => a.round_ties_even(),
        Op::RoundAway => a.round(),
        Op::Canonicalize | Op::FpTrunc | Op::FpExt => a,
        Op::Ldexp => scale(a, second as i32),
        Op::FrexpMantissa => split_exponent(a).0,
        _ => return None,
    };
    // The sign and payload of a host's NaNs vary, and the output must not.
    Some(encode_float(if number.is_nan() { f64::NAN } else { number }, ty))
}

fn to_integer(op: Op, number: f64, ty: Type) -> Option<u128> {
    let largest = mask(ty.bits());
    let (bits, fits) = if matches!(op, Op::FpToUi | Op::FpToUiSat) {
        ((number as u128).min(largest), number > -1.0 && number < power_of_two(ty.bits() as i32))
    } else {
        let largest = (largest >> 1) as i128;
        let clamped = (number as i128).clamp(-largest - 1, largest);
        let bound = power_of_two(ty.bits() as i32 - 1);
        (clamped as u128, (-bound..bound).contains(&number.trunc()))
    };
    (fits && number.is_finite() || matches!(op, Op::FpToUiSat | Op::FpToSiSat)).then_some(bits)
}

/// `a * b + c`, such that rounding it to `ty` rounds only once.
fn fused(a: f64, b: f64, c: f64, ty: Type) -> f64 {
    if ty == Type::F64 {
        return a.mul_add(b, c);
    }
    let (product, sum) = (a * b, a * b + c);
    let part = sum - product;
    let error = (product - (sum - part)) + (c - part);
    match sum.is_finite() && sum.to_bits() & 1 == 0 {
        true if error > 0.0 => sum.next_up(),
        true if error < 0.0 => sum.next_down(),
        _ => sum,
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// A mantissa from a half up to one, and its exponent.
fn split_exponent(number: f64) -> (f64, i32) {
    if number == 0.0 || !number.is_finite() {
        return (number, 0);
    }
    let boost = if number.is_subnormal() { 64 } else { 0 };
    let bits = (number * power_of_two(boost)).to_bits();
    (f64::from_bits(bits & !(0x7ff << 52) | 1022 << 52), (bits >> 52 & 0x7ff) as i32 - 1022 - boost)
}

fn scale(number: f64, exponent: i32) -> f64 {
    let (mantissa, own) = split_exponent(number);
    let total = own.saturating_add(exponent).clamp(-1100, 1100);
    mantissa * power_of_two(total / 2) * power_of_two(total - total / 2)
}

/// The bit of an `is.fpclass` mask that describes a value.
fn class(bits: u128, ty: Type) -> u32 {
    let fraction_bits = match ty.scalar() {
        Scalar::F16 => 10,
        Scalar::Bf16 => 7,
        Scalar::F32 => 23,
        _ => 52,
    };
    let (number, magnitude) = (decode_float(bits, ty), bits & !sign_bit(ty));
    if number.is_nan() {
        return (bits >> (fraction_bits - 1) & 1) as u32;
    }
    let size = u32::from(magnitude != 0)
        + u32::from(magnitude >> fraction_bits != 0)
        + u32::from(number.is_infinite());
    if magnitude == bits { 6 + size } else { 5 - size }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn same(op: Op, ty: Type, args: &[u128]) -> Option<u128> {
        evaluate(op, ty, ty, 0, args)
    }

    #[test]
    fn integers_wrap_and_saturate_at_their_own_width() {
        assert_eq!(same(Op::Add, Type::I8, &[200, 100]), Some(44));
        assert_eq!(same(Op::SAddSat, Type::I8, &[100, 100]), Some(127));
        assert_eq!(same(Op::SMulHi, Type::I8, &[0x80, 3]), Some(0xfe));
        assert_eq!(same(Op::UMulHi, Type::I128, &[u128::MAX, 4]), Some(3));
        assert_eq!(same(Op::FunnelShr, Type::I8, &[0x12, 0x34, 12]), Some(0x23));
    }

    #[test]
    fn undefined_results_are_not_guessed() {
        assert_eq!(same(Op::UDiv, Type::I32, &[1, 0]), None);
        assert_eq!(same(Op::Shl, Type::I32, &[1, 32]), None);
        let large = encode_float(300.0, Type::F32);
        assert_eq!(evaluate(Op::FpToUi, Type::I8, Type::F32, 0, &[large]), None);
        assert_eq!(evaluate(Op::FpToUiSat, Type::I8, Type::F32, 0, &[large]), Some(255));
    }

    #[test]
    fn narrow_floats_round_once() {
        let just_over_a_tie = 1.0 + power_of_two(-11) + power_of_two(-40);
        assert_eq!(encode_float(just_over_a_tie, Type::F16), 0x3c01);
        let integer = (1 << 60) + (1 << 52) + 1;
        assert_eq!(evaluate(Op::UiToFp, Type::BF16, Type::I64, 0, &[integer]), Some(0x5d81));
        assert_eq!(same(Op::Ldexp, Type::F64, &[1, 1074]), Some(1f64.to_bits().into()));
    }
}
