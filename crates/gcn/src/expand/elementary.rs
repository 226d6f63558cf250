//! Exponentials, logarithms, sine and cosine of `f16` and `f32`.

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2, TAU};

use wavesmith_ir::{Flags, FloatPredicate, Intrinsic, Op, Type, Value};
use wavesmith_isa::Family;
use wavesmith_opt::legalize::{Inst, Legalizer};

use super::Description;

impl Description {
    pub(super) fn elementary(&self, cx: &mut Legalizer, inst: Inst) -> Option<Value> {
        use Op::{Cos, Exp, Exp2, Exp10, FMul, FpExt, FpTrunc, Log, Log2, Log10, Sin};
        let (x, is_half) = (inst.args[0], inst.ty == Type::F16);
        let is_rough = inst.flags.contains(Flags::APPROXIMATE);
        let factor = match inst.op {
            _ if inst.ty == Type::F64 => return None,
            Exp => LOG2_E,
            Exp10 => LOG2_10,
            Log => LN_2,
            Log10 => LOG10_2,
            Sin | Cos => 1.0 / TAU,
            Exp2 | Log2 => 1.0,
            _ => return None,
        };
        Some(match inst.op {
            Exp2 if is_half => cx.intrinsic(Intrinsic::Exp2, &[x]),
            Log2 if is_half => cx.intrinsic(Intrinsic::Log2, &[x]),
            Exp | Exp10 if is_half => {
                let single = cx.cast(FpExt, Type::F32, x);
                let exponent = cx.with_float(FMul, single, factor);
                let power = cx.intrinsic(Intrinsic::Exp2, &[exponent]);
                cx.cast(FpTrunc, Type::F16, power)
            }
            Log | Log10 if is_half => {
                let single = cx.cast(FpExt, Type::F32, x);
                let binary = self.log2(cx, single);
                let logarithm = cx.with_float(FMul, binary, factor);
                cx.cast(FpTrunc, Type::F16, logarithm)
            }
            _ if is_half => return None,
            Exp2 => self.exp2(cx, x),
            Exp | Exp10 if is_rough => {
                let exponent = cx.with_float(FMul, x, factor);
                self.exp2(cx, exponent)
            }
            Exp | Exp10 => exponential(cx, x, factor),
            Log2 => self.log2(cx, x),
            Log | Log10 => {
                let binary = self.log2(cx, x);
                if is_rough {
                    cx.with_float(FMul, binary, factor)
                } else {
                    times_exactly(cx, binary, factor)
                }
            }
            _ => {
                let mut turns = cx.with_float(FMul, x, factor);
                // The older processors take at most 256 turns.
                if self.target.family() < Family::Gfx101 {
                    turns = cx.intrinsic(Intrinsic::Fract, &[turns]);
                }
                cx.intrinsic(if inst.op == Sin { Intrinsic::Sin } else { Intrinsic::Cos }, &[turns])
            }
        })
    }

    /// The instruction flushes denormal results, so the whole part is applied afterwards. The
    /// conversion saturates, which leaves infinities and huge numbers to the instruction.
    fn exp2(&self, cx: &mut Legalizer, x: Value) -> Value {
        if self.flushes_f32 {
            return cx.intrinsic(Intrinsic::Exp2, &[x]);
        }
        let (exponent, whole) = whole_part(cx, x);
        let fraction = cx.apply(Op::FSub, &[x, whole]);
        let power = cx.intrinsic(Intrinsic::Exp2, &[fraction]);
        cx.apply(Op::Ldexp, &[power, exponent])
    }

    fn log2(&self, cx: &mut Legalizer, x: Value) -> Value {
        if !self.may_be_denormal(cx, x) {
            return cx.intrinsic(Intrinsic::Log2, &[x]);
        }
        let is_denormal = cx.fcmp_float(FloatPredicate::OLT, x, f32::MIN_POSITIVE.into());
        let shift = cx.int32_if(is_denormal, 32);
        let raised = cx.apply(Op::Ldexp, &[x, shift]);
        let (logarithm, excess) =
            (cx.intrinsic(Intrinsic::Log2, &[raised]), cx.cast(Op::SiToFp, Type::F32, shift));
        cx.apply(Op::FSub, &[logarithm, excess])
    }
}

/// A number rounded towards zero, as a saturated integer and as a float again.
fn whole_part(cx: &mut Legalizer, x: Value) -> (Value, Value) {
    let integer = cx.cast(Op::FpToSiSat, Type::I32, x);
    (integer, cx.cast(Op::SiToFp, Type::F32, integer))
}

/// A positive factor as the sum of two positive `f32`s, so that an infinity times both is no NaN.
fn two_terms(cx: &mut Legalizer, factor: f64) -> [Value; 2] {
    let nearest = factor as f32;
    let high = f64::from(if f64::from(nearest) > factor { nearest.next_down() } else { nearest });
    [high, factor - high].map(|term| cx.function().float_constant(Type::F32, term))
}

fn times_exactly(cx: &mut Legalizer, x: Value, factor: f64) -> Value {
    let [high, low] = two_terms(cx, factor);
    let correction = cx.apply(Op::FMul, &[x, low]);
    cx.fma(x, high, correction)
}

/// `2^(x * factor)`, with the fraction of the product kept to more bits than an `f32` has.
fn exponential(cx: &mut Legalizer, x: Value, factor: f64) -> Value {
    let [high, low] = two_terms(cx, factor);
    let product = cx.apply(Op::FMul, &[x, high]);
    // The fraction must stay small wherever the exponent does not decide the result by itself.
    let bounds = [-256.0, 256.0].map(|bound| cx.float_like(x, bound));
    let bounded = cx.intrinsic(Intrinsic::Median, &[product, bounds[0], bounds[1]]);
    let whole = cx.apply(Op::RoundEven, &[bounded]);
    let (exponent, minus_whole) =
        (cx.cast(Op::FpToSiSat, Type::I32, whole), cx.apply(Op::FNeg, &[whole]));
    let fraction = cx.fma(x, high, minus_whole);
    let fraction = cx.fma(x, low, fraction);
    let power = cx.intrinsic(Intrinsic::Exp2, &[fraction]);
    cx.apply(Op::Ldexp, &[power, exponent])
}
