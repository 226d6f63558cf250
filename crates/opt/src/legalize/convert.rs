//! Conversions between floats, and between floats and integers. Each rounds once.

use wavesmith_ir::{Flags, FloatPredicate, IntPredicate, Op, Type, Value};

use super::integers::ones;
use super::parts::promoted;
use super::{Inst, Legalizer};

impl Legalizer<'_> {
    pub(super) fn expand_conversion(&mut self, inst: Inst) -> Option<Value> {
        use Op::*;
        let (value, to) = (inst.args[0], inst.ty);
        let from = self.ty(value);
        Some(match (inst.op, from, to) {
            (UiToFp | SiToFp, ..) => self.int_to_float(inst.op, value, to)?,
            (FpExt, Type::BF16, Type::F32) => {
                let bits = self.as_int(value);
                let word = self.cast(ZExt, Type::I32, bits);
                let word = self.with_bits(Shl, word, 16u32);
                self.cast(Bitcast, to, word)
            }
            (FpTrunc, Type::F32, Type::BF16) => self.round_to_bf16(value, inst.flags),
            (FpTrunc, Type::F64, Type::F16 | Type::BF16) => {
                let single = self.round_to_odd(value, inst.flags);
                self.emit(Inst { args: &[single], ..inst })
            }
            (FpExt, _, Type::F32) | (FpExt, Type::F32, _) | (FpTrunc, ..) => return None,
            (_, Type::F16 | Type::BF16, _) => {
                let single = self.cast(FpExt, Type::F32, value);
                if matches!(inst.op, FpToUi | FpToSi) && from == Type::F16 && to.bits() > 32 {
                    let word = self.cast(FpToSi, Type::I32, single);
                    return Some(self.cast(SExt, to, word));
                }
                self.cast(inst.op, to, single)
            }
            (FpToUiSat | FpToSiSat, ..) => self.saturate(inst.op, value, to),
            (_, _, Type::I32) => return None,
            _ if to != promoted(to) => {
                let wide = self.cast(inst.op, promoted(to), value);
                self.cast(Trunc, to, wide)
            }
            _ => self.float_to_wide(inst.op == FpToSi, value, to),
        })
    }

    fn round_to_bf16(&mut self, value: Value, flags: Flags) -> Value {
        let bits = self.as_int(value);
        let upper = self.with_bits(Op::LShr, bits, 16u32);
        let odd = self.with_bits(Op::And, upper, 1u32);
        let sum = self.apply(Op::Add, &[bits, odd]);
        let mut rounded = self.with_bits(Op::Add, sum, 0x7fffu32);
        if !flags.contains(Flags::NO_NANS) {
            let (is_nan, nan) =
                (self.fcmp(FloatPredicate::UNO, value, value), self.int32(0x7fff_0000));
            rounded = self.select(is_nan, nan, rounded);
        }
        let upper = self.with_bits(Op::LShr, rounded, 16u32);
        let bits = self.cast(Op::Trunc, Type::I16, upper);
        self.cast(Op::Bitcast, Type::BF16, bits)
    }

    /// An `f64` as the `f32` beside it whose last bit is set, unless it is exact. Rounding that to
    /// fewer bits gives what rounding the `f64` would.
    fn round_to_odd(&mut self, value: Value, flags: Flags) -> Value {
        let nearest = self.cast(Op::FpTrunc, Type::F32, value);
        if flags.contains(Flags::APPROXIMATE) {
            return nearest;
        }
        let back = self.cast(Op::FpExt, Type::F64, nearest);
        let inexact = self.fcmp(FloatPredicate::ONE, back, value);
        let [back, value] = [back, value].map(|number| self.apply(Op::FAbs, &[number]));
        let overshot = self.fcmp(FloatPredicate::OGT, back, value);
        let [inexact, overshot] =
            [inexact, overshot].map(|bit| self.cast(Op::ZExt, Type::I32, bit));
        let bits = self.as_int(nearest);
        let truncated = self.apply(Op::Sub, &[bits, overshot]);
        let odd = self.apply(Op::Or, &[truncated, inexact]);
        self.cast(Op::Bitcast, Type::F32, odd)
    }

    fn saturate(&mut self, op: Op, value: Value, to: Type) -> Value {
        let (signed, bits) = (op == Op::FpToSiSat, to.bits());
        if bits < 32 {
            let word = self.cast(op, Type::I32, value);
            let word = if signed {
                self.clamp_signed(word, bits)
            } else {
                self.with_bits(Op::UMin, word, ones(bits))
            };
            return self.cast(Op::Trunc, to, word);
        }
        let mut result = self.cast(if signed { Op::FpToSi } else { Op::FpToUi }, to, value);
        let (bound, most) =
            (2f64.powi(bits as i32 - i32::from(signed)), ones(bits) >> u32::from(signed));
        let cases: &[_] = if signed {
            &[
                (FloatPredicate::OGE, bound, most),
                (FloatPredicate::OLT, -bound, !most),
                (FloatPredicate::UNO, 0.0, 0),
            ]
        } else {
            &[(FloatPredicate::OGE, bound, most), (FloatPredicate::ULT, 0.0, 0)]
        };
        for &(predicate, number, limit) in cases {
            let (beyond, limit) =
                (self.fcmp_float(predicate, value, number), self.bits_like(result, limit));
            result = self.select(beyond, limit, result);
        }
        result
    }

    /// Converts each half by itself. What is left below the high half is exact.
    fn float_to_wide(&mut self, signed: bool, value: Value, to: Type) -> Value {
        let half = Type::int(to.bits() / 2);
        // A negative number's low half takes all its bits, which only an `f64` has for an `i32`.
        if signed && !(self.ty(value) == Type::F64 && half == Type::I32) {
            let magnitude = self.apply(Op::FAbs, &[value]);
            let magnitude = self.float_to_wide(false, magnitude, to);
            let bits = self.as_int(value);
            let sign = self.sign_mask(bits);
            let sign = self.resize(Op::SExt, half, sign);
            let sign = self.join(sign, sign);
            return self.negate_under(magnitude, sign);
        }
        let unit = 2f64.powi(half.bits() as i32);
        let value = if signed { self.apply(Op::RoundToZero, &[value]) } else { value };
        let scaled = self.with_float(Op::FMul, value, 1.0 / unit);
        let high = self.apply(if signed { Op::Floor } else { Op::RoundToZero }, &[scaled]);
        let minus_unit = self.float_like(value, -unit);
        let low = self.apply(Op::FMulAdd, &[high, minus_unit, value]);
        let low = self.cast(Op::FpToUi, half, low);
        let high = self.cast(if signed { Op::FpToSi } else { Op::FpToUi }, half, high);
        self.join(low, high)
    }

    fn int_to_float(&mut self, op: Op, value: Value, to: Type) -> Option<Value> {
        let (from, signed) = (self.ty(value), op == Op::SiToFp);
        let needed = if signed { self.signed_bits(value) } else { self.unsigned_bits(value) };
        let fitting = promoted(Type::int(needed.max(1)));
        Some(match (from, to) {
            (Type::I1, _) => {
                let one = self.function().float_constant(to, if signed { -1.0 } else { 1.0 });
                let zero = self.bits_like(one, 0);
                self.select(value, one, zero)
            }
            _ if from != fitting => {
                let value = self.resize(if signed { Op::SExt } else { Op::ZExt }, fitting, value);
                self.cast(op, to, value)
            }
            // Whatever an `f32` must round is beyond the range of an `f16`.
            (_, Type::F16 | Type::BF16) => {
                let exact = to == Type::F16 || needed <= 24;
                let value = if exact { value } else { self.keep_leading_bits(signed, value) };
                let single = self.cast(op, Type::F32, value);
                self.emit(Inst { flags: Flags::NO_NANS, ..Inst::new(Op::FpTrunc, to, &[single]) })
            }
            (Type::I32, _) => return None,
            (Type::I64, Type::F64) => {
                let [low, high] = self.halves(value);
                let (low, high) = (self.cast(Op::UiToFp, to, low), self.cast(op, to, high));
                let unit = self.float_like(low, 2f64.powi(32));
                self.fma(high, unit, low)
            }
            _ => self.wide_to_float(op, value, to),
        })
    }

    /// Rounds an integer to odd at 20 significant bits, so that an `f32` holds it exactly.
    fn keep_leading_bits(&mut self, signed: bool, value: Value) -> Value {
        let magnitude = if signed { self.apply(Op::Abs, &[value]) } else { value };
        let magnitude = self.with_bits(Op::Or, magnitude, 1u32);
        let zeros = self.apply(Op::LeadingZeros, &[magnitude]);
        let below = self.bits_like(value, ones(self.ty(value).bits() - 20));
        let below = self.apply(Op::LShr, &[below, zeros]);
        let lost = self.apply(Op::And, &[value, below]);
        let sticky = self.apply(Op::Add, &[lost, below]);
        let (marked, kept) = (self.apply(Op::Or, &[value, sticky]), self.not(below));
        self.apply(Op::And, &[marked, kept])
    }

    /// Shifts the significant bits into the high half, and marks there whether any are left over.
    fn wide_to_float(&mut self, op: Op, value: Value, to: Type) -> Value {
        let [low, mut leading] = self.halves(value);
        let bits = self.ty(low).bits();
        if op == Op::SiToFp {
            let (sign, amount) = (self.sign_mask(leading), self.bits_like(low, (bits - 1).into()));
            let after_sign = self.apply(Op::FunnelShr, &[leading, low, amount]);
            leading = self.apply(Op::Xor, &[after_sign, sign]);
        }
        let shift = self.apply(Op::LeadingZeros, &[leading]);
        let wide_shift = self.cast(Op::ZExt, self.ty(value), shift);
        let normal = self.apply(Op::Shl, &[value, wide_shift]);
        let [low, high] = self.halves(normal);
        let sticky = if self.selects(Op::UMin, self.ty(low)) {
            self.with_bits(Op::UMin, low, 1u32)
        } else {
            let any = self.icmp_bits(IntPredicate::Ne, low, 0u32);
            self.cast(Op::ZExt, self.ty(low), any)
        };
        let top = self.apply(Op::Or, &[high, sticky]);
        let (top, width) = (self.cast(op, to, top), self.int32(bits as i32));
        let shift = self.cast(Op::Trunc, Type::I32, shift);
        let exponent = self.apply(Op::Sub, &[width, shift]);
        self.apply(Op::Ldexp, &[top, exponent])
    }
}
