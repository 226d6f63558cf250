//! Float division and square root. The hardware's reciprocal and root are within an ulp for `f32`,
//! treat its denormals as zero, and give only the first half of an `f64`.

use wavesmith_ir::{Flags, FloatPredicate, Intrinsic, Op, Type, Value};
use wavesmith_opt::legalize::{Inst, Legalizer};

use super::Description;

impl Description {
    pub(super) fn divide(&self, cx: &mut Legalizer, inst: Inst) -> Value {
        let (a, b) = (inst.args[0], inst.args[1]);
        let approximate = inst.flags.contains(Flags::APPROXIMATE);
        let is_reciprocal = cx.function().as_float_constant(a).is_some_and(|a| a.abs() == 1.0);
        // In halves of an ulp.
        let allowed = if is_reciprocal { 2 } else { 5 };
        let quotient = match inst.ty {
            Type::F16 if approximate || is_reciprocal || inst.flags.contains(Flags::RECIPROCAL) => {
                return times_reciprocal(cx, a, b, inst.flags);
            }
            Type::F16 => divide_half(cx, a, b),
            Type::F64 if inst.flags.contains(Flags::APPROXIMATE | Flags::NO_INFINITIES) => {
                return estimate_double(cx, a, b);
            }
            Type::F64 if approximate => estimate_double(cx, a, b),
            Type::F32 if approximate || inst.imm >= 2 && is_reciprocal && self.flushes_f32 => {
                return times_reciprocal(cx, a, b, inst.flags);
            }
            Type::F32 if inst.imm >= allowed && self.flushes_f32 => {
                return divide_below_overflow(cx, a, b);
            }
            Type::F32 if inst.imm >= allowed => {
                return on_mantissas(cx, a, b, |cx, a, b| {
                    times_reciprocal(cx, a, b, Flags::empty())
                });
            }
            // The scaled sequence needs denormal residuals, which mantissas never have.
            Type::F32 if self.flushes_f32 => on_mantissas(cx, a, b, |cx, a, b| {
                let [residual, inverse, quotient] = last_step(cx, a, b);
                cx.fma(residual, inverse, quotient)
            }),
            _ => divide_scaled(cx, a, b),
        };
        cx.intrinsic(Intrinsic::DivFixup, &[quotient, b, a])
    }

    pub(super) fn square_root(&self, cx: &mut Legalizer, inst: Inst) -> Value {
        let x = inst.args[0];
        let root = |cx: &mut Legalizer, x| cx.intrinsic(Intrinsic::Sqrt, &[x]);
        match inst.ty {
            Type::F16 => root(cx, x),
            Type::F64 => scaled_root(cx, x, 2f64.powi(-767), 256, root_double),
            _ if inst.flags.contains(Flags::APPROXIMATE) => root(cx, x),
            _ if inst.imm >= 2 && !self.may_be_denormal(cx, x) => root(cx, x),
            _ if inst.imm >= 2 => scaled_root(cx, x, f32::MIN_POSITIVE.into(), 32, root),
            _ if is_from_half(cx, x) => root_single(cx, x),
            _ => scaled_root(cx, x, 2f64.powi(-64), 64, root_single),
        }
    }

    pub(super) fn may_be_denormal(&self, cx: &mut Legalizer, x: Value) -> bool {
        !self.flushes_f32 && !is_from_half(cx, x)
    }
}

fn is_from_half(cx: &mut Legalizer, x: Value) -> bool {
    let function = cx.function();
    function.op(x) == Op::FpExt && function.ty(function.arg(x, 0)) == Type::F16
}

fn times_reciprocal(cx: &mut Legalizer, a: Value, b: Value, flags: Flags) -> Value {
    let inverse = if flags.contains(Flags::CONTRACT)
        && cx.function().op(b) == Op::Intrinsic(Intrinsic::Sqrt)
    {
        let square = cx.function().arg(b, 0);
        cx.intrinsic(Intrinsic::Rsq, &[square])
    } else {
        cx.intrinsic(Intrinsic::Rcp, &[b])
    };
    match cx.function().as_float_constant(a) {
        Some(1.0) => inverse,
        Some(-1.0) => cx.apply(Op::FNeg, &[inverse]),
        _ => cx.emit(Inst { flags, ..Inst::new(Op::FMul, cx.ty(a), &[a, inverse]) }),
    }
}

/// Scales a large divisor down first, so that its reciprocal is not flushed.
fn divide_below_overflow(cx: &mut Legalizer, a: Value, b: Value) -> Value {
    let size = cx.apply(Op::FAbs, &[b]);
    let is_large = cx.fcmp_float(FloatPredicate::OGT, size, 2f64.powi(96));
    let shift = cx.int32_if(is_large, -8);
    let b = cx.apply(Op::Ldexp, &[b, shift]);
    let quotient = times_reciprocal(cx, a, b, Flags::empty());
    cx.apply(Op::Ldexp, &[quotient, shift])
}

fn on_mantissas(
    cx: &mut Legalizer,
    a: Value,
    b: Value,
    divide: fn(&mut Legalizer, Value, Value) -> Value,
) -> Value {
    let [(a, exponent_a), (b, exponent_b)] =
        [a, b].map(|x| match cx.function().as_float_constant(x) {
            Some(1.0 | -1.0) => (x, cx.int32(0)),
            _ => (cx.apply(Op::FrexpMantissa, &[x]), cx.cast(Op::FrexpExponent, Type::I32, x)),
        });
    let (quotient, exponent) = (divide(cx, a, b), cx.apply(Op::Sub, &[exponent_a, exponent_b]));
    cx.apply(Op::Ldexp, &[quotient, exponent])
}

/// One Newton step on the reciprocal of `b`, or with `a` on the quotient `a / b`.
fn refine(cx: &mut Legalizer, estimate: Value, a: Value, b: Value, inverse: Value) -> Value {
    let residual = cx.residual(b, estimate, a);
    cx.fma(residual, inverse, estimate)
}

fn refined_reciprocal(cx: &mut Legalizer, b: Value, steps: u32) -> Value {
    let (one, rough) = (cx.float_like(b, 1.0), cx.intrinsic(Intrinsic::Rcp, &[b]));
    (0..steps).fold(rough, |inverse, _| refine(cx, inverse, one, b, inverse))
}

/// The arguments of the multiply-add that rounds a quotient correctly.
fn last_step(cx: &mut Legalizer, a: Value, b: Value) -> [Value; 3] {
    let is_double = cx.ty(a) == Type::F64;
    let inverse = refined_reciprocal(cx, b, if is_double { 2 } else { 1 });
    let mut quotient = cx.apply(Op::FMul, &[a, inverse]);
    if !is_double {
        quotient = refine(cx, quotient, a, b, inverse);
    }
    [cx.residual(b, quotient, a), inverse, quotient]
}

/// The sequence that `v_div_scale` and `v_div_fmas` were made for.
fn divide_scaled(cx: &mut Legalizer, a: Value, b: Value) -> Value {
    let ty = cx.ty(a);
    let result = |cx: &mut Legalizer, tuple: Value, index: u64, ty: Type| {
        cx.emit(Inst { imm: index, ..Inst::new(Op::Result, ty, &[tuple]) })
    };
    let [(divisor, _), (dividend, tuple)] = [0, 1].map(|scales_dividend| {
        let args = [a, b, cx.function().constant(Type::I1, scales_dividend)];
        let tuple = cx.emit(Inst::new(Op::Intrinsic(Intrinsic::DivScale), Type::TUPLE, &args));
        (result(cx, tuple, 0, ty), tuple)
    });
    let must_unscale = result(cx, tuple, 1, Type::I1);
    let [residual, inverse, quotient] = last_step(cx, dividend, divisor);
    cx.intrinsic(Intrinsic::DivFmas, &[residual, inverse, quotient, must_unscale])
}

/// A quotient of halves is never within an `f32`'s rounding error of a tie, unless it is one.
fn divide_half(cx: &mut Legalizer, a: Value, b: Value) -> Value {
    let [a, b] = [a, b].map(|x| cx.cast(Op::FpExt, Type::F32, x));
    let inverse = cx.intrinsic(Intrinsic::Rcp, &[b]);
    let rough = cx.apply(Op::FMul, &[a, inverse]);
    let quotient = refine(cx, rough, a, b, inverse);
    cx.cast(Op::FpTrunc, Type::F16, quotient)
}

fn estimate_double(cx: &mut Legalizer, a: Value, b: Value) -> Value {
    let inverse = refined_reciprocal(cx, b, 1);
    let rough = times(cx, a, inverse);
    refine(cx, rough, a, b, inverse)
}

fn times(cx: &mut Legalizer, a: Value, b: Value) -> Value {
    if cx.function().as_float_constant(a) == Some(1.0) { b } else { cx.apply(Op::FMul, &[a, b]) }
}

/// Raises numbers below `least` by `2^shift` first, so that no residual is denormal.
fn scaled_root(
    cx: &mut Legalizer,
    x: Value,
    least: f64,
    shift: i32,
    root: fn(&mut Legalizer, Value) -> Value,
) -> Value {
    let is_small = cx.fcmp_float(FloatPredicate::OLT, x, least);
    let (up, down) = (cx.int32_if(is_small, shift), cx.int32_if(is_small, -shift / 2));
    let raised = cx.apply(Op::Ldexp, &[x, up]);
    let result = root(cx, raised);
    cx.apply(Op::Ldexp, &[result, down])
}

/// Moves to a neighbour of the estimate if the root lies beyond their midpoint, whose square is
/// their product but for a quarter of an ulp squared. Zeros and infinities fail both tests.
fn root_single(cx: &mut Legalizer, x: Value) -> Value {
    let estimate = cx.intrinsic(Intrinsic::Sqrt, &[x]);
    let (bits, mut result) = (cx.as_int(estimate), estimate);
    for (step, beyond) in [(u32::MAX, FloatPredicate::OLE), (1, FloatPredicate::OGT)] {
        let neighbour = cx.with_bits(Op::Add, bits, step);
        let neighbour = cx.cast(Op::Bitcast, Type::F32, neighbour);
        let residual = cx.residual(neighbour, estimate, x);
        let is_nearer = cx.fcmp_float(beyond, residual, 0.0);
        result = cx.select(is_nearer, neighbour, result);
    }
    result
}

/// One Goldschmidt step on the root and half its reciprocal, then two Newton steps on the root.
fn root_double(cx: &mut Legalizer, x: Value) -> Value {
    const ZERO_OR_PLUS_INFINITY: u64 = 0x260;
    let (inverse, half) = (cx.intrinsic(Intrinsic::Rsq, &[x]), cx.float_like(x, 0.5));
    let rough = [x, half].map(|factor| cx.apply(Op::FMul, &[inverse, factor]));
    let error = cx.residual(rough[0], rough[1], half);
    let [root, half_inverse] = rough.map(|estimate| cx.fma(estimate, error, estimate));
    let root = (0..2).fold(root, |root, _| refine(cx, root, x, root, half_inverse));
    let is_own_root = cx.is_class(x, ZERO_OR_PLUS_INFINITY);
    cx.select(is_own_root, x, root)
}
