//! What each ALU operation gives in one lane. Arithmetic flushes denormals, as the hardware does.
//! Transcendental results are correctly rounded, where the hardware's may be an ulp off.

use std::f64::consts::TAU;

use crate::Generation;
use crate::isa::Opcode::{self, *};

fn flush(x: f32) -> f32 {
    if x.is_subnormal() { 0f32.copysign(x) } else { x }
}

pub(super) fn float(bits: u32) -> f32 {
    flush(f32::from_bits(bits))
}

/// Direct3D 9's product, where zero times anything is zero.
pub(super) fn legacy_product(a: f32, b: f32) -> f32 {
    if a == 0.0 || b == 0.0 { 0.0 } else { flush(a * b) }
}

fn signed24(bits: u32) -> i32 {
    (bits << 8) as i32 >> 8
}

/// The outcome of a comparison, of whatever kind.
pub(super) fn holds(op: Opcode, a: u32, b: u32) -> bool {
    let (x, y) = (float(a), float(b));
    match op {
        SetE | SetEDx10 | PredE | CndE => x == y,
        SetGt | SetGtDx10 | PredGt | KillGt | CndGt => x > y,
        SetGe | SetGeDx10 | PredGe | CndGe => x >= y,
        SetNe | SetNeDx10 | PredNe => x != y,
        SetEInt | PredEInt | CndEInt => a == b,
        SetGtInt | PredGtInt | CndGtInt => a as i32 > b as i32,
        SetGeInt | PredGeInt | CndGeInt => a as i32 >= b as i32,
        SetGtUint | PredGtUint => a > b,
        SetGeUint | PredGeUint => a >= b,
        _ => a != b,
    }
}

/// The result of an operation that depends on nothing but its sources.
pub(crate) fn compute(op: Opcode, [a, b, c]: [u32; 3], generation: Generation) -> u32 {
    // From Evergreen on, the signed conversion rounds as arithmetic does. The unsigned one truncates.
    let whole =
        || if generation >= Generation::Evergreen { float(a).round_ties_even() } else { float(a) };
    let low24 = |bits: u32| u64::from(bits & 0xff_ffff);
    match op {
        Mov | SetAddress => a,
        SetEDx10 | SetGtDx10 | SetGeDx10 | SetNeDx10 | SetEInt | SetGtInt | SetGeInt | SetNeInt
        | SetGtUint | SetGeUint => u32::from(holds(op, a, b)).wrapping_neg(),
        CndE | CndGt | CndGe | CndEInt | CndGtInt | CndGeInt => {
            if holds(op, a, 0) {
                b
            } else {
                c
            }
        }
        AShr => (a as i32).wrapping_shr(b) as u32,
        LShr => a.wrapping_shr(b),
        LShl => a.wrapping_shl(b),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Not => !a,
        AddInt => a.wrapping_add(b),
        SubInt => a.wrapping_sub(b),
        MaxInt => (a as i32).max(b as i32) as u32,
        MinInt => (a as i32).min(b as i32) as u32,
        MaxUint => a.max(b),
        MinUint => a.min(b),
        FloatToInt => whole() as i32 as u32,
        FloatToUint => float(a) as u32,
        BitReverse => a.reverse_bits(),
        Carry => a.overflowing_add(b).1.into(),
        Borrow => (a < b).into(),
        MulLo | MulLoUint => a.wrapping_mul(b),
        MulHiInt => ((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u32,
        MulHiUint => ((u64::from(a) * u64::from(b)) >> 32) as u32,
        MulInt24 => signed24(a).wrapping_mul(signed24(b)) as u32,
        MulAddInt24 => (signed24(a).wrapping_mul(signed24(b)) as u32).wrapping_add(c),
        MulUint24 => (low24(a) * low24(b)) as u32,
        MulHiUint24 => ((low24(a) * low24(b)) >> 32) as u32,
        MulAddUint24 => (low24(a) * low24(b) + u64::from(c)) as u32,
        RecipUint => (1u64 << 32)
            .checked_div(a.into())
            .map_or(u32::MAX, |quotient| quotient.min(u32::MAX.into()) as u32),
        BitMask => (1u32.wrapping_shl(a) - 1).wrapping_shl(b),
        FloatToHalf => half::f16::from_f32(float(a)).to_bits().into(),
        CountOnes => a.count_ones(),
        FirstHigh | FirstLow if a == 0 => u32::MAX,
        FirstHigh => a.leading_zeros(),
        FirstLow => a.trailing_zeros(),
        FieldUint => a.wrapping_shr(b) & (1u32.wrapping_shl(c) - 1),
        FieldInt if c & 31 == 0 => 0,
        FieldInt => ((a as i32).wrapping_shr(b) << (32 - (c & 31)) >> (32 - (c & 31))) as u32,
        Blend => a & b | !a & c,
        BitAlign => ((u64::from(a) << 32 | u64::from(b)) >> (c & 31)) as u32,
        _ => flush(compute_float(op, [a, b, c], generation)).to_bits(),
    }
}

fn compute_float(op: Opcode, bits: [u32; 3], generation: Generation) -> f32 {
    let [x, y, z] = bits.map(float);
    let (wide, finite) = (f64::from(x), |x: f64| x.clamp(f32::MIN.into(), f32::MAX.into()) as f32);
    let angle = if generation == Generation::R600 { wide } else { wide * TAU };
    match op {
        Add => x + y,
        Mul => legacy_product(x, y),
        MulIeee => x * y,
        Max => {
            if x >= y {
                x
            } else {
                y
            }
        }
        Min => {
            if x < y {
                x
            } else {
                y
            }
        }
        MaxDx10 | MinDx10 if x.is_nan() || y.is_nan() => x.max(y),
        MaxDx10 => std::cmp::max_by(x, y, f32::total_cmp),
        MinDx10 => std::cmp::min_by(x, y, f32::total_cmp),
        SetE | SetGt | SetGe | SetNe | KillGt => holds(op, bits[0], bits[1]).into(),
        Fract => x - x.floor(),
        Trunc => x.trunc(),
        Ceil => x.ceil(),
        RoundEven => x.round_ties_even(),
        Floor => x.floor(),
        Exp => wide.exp2() as f32,
        Log => wide.log2() as f32,
        LogClamped => finite(wide.log2()),
        Recip => x.recip(),
        RecipClamped => finite(wide.recip()),
        Rsq => wide.sqrt().recip() as f32,
        RsqClamped => finite(wide.sqrt().recip()),
        Sqrt => x.sqrt(),
        Sin => angle.sin() as f32,
        Cos => angle.cos() as f32,
        IntToFloat => bits[0] as i32 as f32,
        UintToFloat => bits[0] as f32,
        HalfToFloat => half::f16::from_bits(bits[0] as u16).to_f32(),
        Fma => x.mul_add(y, z),
        MulAdd => legacy_product(x, y) + z,
        MulAddIeee => flush(x * y) + z,
        _ if op.is_predicate() => (!holds(op, bits[0], bits[1])).into(),
        _ => 0.0,
    }
}

/// The two coordinates on a cube's face, twice the major axis, and the face's number.
pub(super) fn cube(x: f32, y: f32, z: f32) -> [f32; 4] {
    let side = |axis: f32, positive: [f32; 2], negative: [f32; 2], face: f32| {
        let [t, s] = if axis < 0.0 { negative } else { positive };
        [t, s, 2.0 * axis, face + f32::from(axis < 0.0)]
    };
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        side(z, [-y, x], [-y, -x], 4.0)
    } else if y.abs() >= x.abs() {
        side(y, [z, x], [-z, x], 2.0)
    } else {
        side(x, [-y, -z], [-y, z], 0.0)
    }
}

/// What an LDS operation leaves in a dword that held `old`.
pub(super) fn update_lds(op: Opcode, old: u32, [a, b]: [u32; 2]) -> u32 {
    let plain = match op {
        LdsAdd | LdsAddRet => AddInt,
        LdsSub | LdsSubRet => SubInt,
        LdsMinInt | LdsMinIntRet => MinInt,
        LdsMaxInt | LdsMaxIntRet => MaxInt,
        LdsMinUint | LdsMinUintRet => MinUint,
        LdsMaxUint | LdsMaxUintRet => MaxUint,
        LdsAnd | LdsAndRet => And,
        LdsOr | LdsOrRet => Or,
        LdsXor | LdsXorRet => Xor,
        LdsInc | LdsIncRet => return if old >= a { 0 } else { old + 1 },
        LdsDec | LdsDecRet => return old.wrapping_sub(1).min(a),
        LdsCompareStore | LdsCompareStoreRet => return if old == a { b } else { old },
        LdsWrite | LdsExchangeRet | LdsWriteByte | LdsWriteShort => return a,
        _ => return old,
    };
    compute(plain, [old, a, 0], Generation::Evergreen)
}
