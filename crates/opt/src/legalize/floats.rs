//! Float operations in terms of wider floats, simpler operations or their bits.

use wavesmith_ir::{Flags, FloatPredicate, IntPredicate, Op, Type, Value};

use super::integers::ones;
use super::{Inst, Legalizer, Values};

// Masks of `llvm.is.fpclass`.
const NAN: u64 = 0x3;
const INFINITE: u64 = 0x204;
const ZERO: u64 = 0x60;

impl Legalizer<'_> {
    pub(super) fn expand_float(&mut self, inst: Inst) -> Option<Value> {
        use Op::*;
        let ty = self.ty(inst.args[0]);
        Some(match (inst.op, inst.args) {
            (FNeg | FAbs | CopySign, _) => self.change_sign(inst),
            (IsClass, &[x]) => self.classify(x, inst.imm),
            (FMinimum | FMaximum, &[a, b]) if ty != Type::BF16 => {
                let op = if inst.op == FMinimum { FMin } else { FMax };
                let ordered = self.emit(Inst { op, ..inst });
                if inst.flags.contains(Flags::NO_NANS) {
                    return Some(ordered);
                }
                let (any_nan, nan) =
                    (self.fcmp(FloatPredicate::UNO, a, b), self.float_like(a, f64::NAN));
                self.select(any_nan, nan, ordered)
            }
            _ if ty.bits() == 16 => self.in_single_precision(inst),
            (RoundAway, &[x]) => self.round_away(x),
            (FRem, &[x, y]) => self.remainder(x, y),
            (Pow, &[x, y]) if ty == Type::F32 => self.power(x, y),
            _ => return None,
        })
    }

    /// Does a 16-bit operation in `f32`, which has bits enough that rounding twice does no harm.
    fn in_single_precision(&mut self, inst: Inst) -> Value {
        let narrow = self.ty(inst.args[0]);
        let widen = |&arg: &Value| {
            if self.ty(arg) == narrow { self.cast(Op::FpExt, Type::F32, arg) } else { arg }
        };
        let args: Values = inst.args.iter().map(widen).collect();
        if inst.ty != narrow {
            return self.emit(Inst { args: &args, ..inst });
        }
        let result = self.emit(Inst { ty: Type::F32, args: &args, ..inst });
        self.emit(Inst {
            flags: inst.flags & Flags::NO_NANS,
            ..Inst::new(Op::FpTrunc, narrow, &[result])
        })
    }

    fn change_sign(&mut self, inst: Inst) -> Value {
        let (bits, sign) = (self.as_int(inst.args[0]), 1u128 << (inst.ty.bits() - 1));
        let mut result = match inst.op {
            Op::FNeg => self.with_bits(Op::Xor, bits, sign),
            _ => self.with_bits(Op::And, bits, !sign),
        };
        if let Some(&source) = inst.args.get(1) {
            let source = self.as_int(source);
            let source = self.with_bits(Op::And, source, sign);
            result = self.apply(Op::Or, &[result, source]);
        }
        self.cast(Op::Bitcast, inst.ty, result)
    }

    /// Each class is a range of bit patterns, so neighbouring classes share one test.
    fn classify(&mut self, value: Value, mask: u64) -> Value {
        let ty = self.ty(value);
        let normal = 1u128 << fraction_bits(ty);
        let (sign, infinity) = (1u128 << (ty.bits() - 1), ones(ty.bits() - 1) + 1 - normal);
        // Zero, subnormal, normal, infinite, signalling and quiet, by their bits in the mask.
        let starts = [0, 1, normal, infinity, infinity + 1, infinity + normal / 2, sign];
        let [positive, negative] = [[6, 7, 8, 9, 0, 1], [5, 4, 3, 2, 0, 1]]
            .map(|bits| bits.map(|bit| mask >> bit & 1 != 0));
        let bits = self.as_int(value);
        let magnitude = self.with_bits(Op::And, bits, sign - 1);
        let mut result = self.function().constant(Type::I1, 0);
        for (wanted, tested, base) in
            [((true, true), magnitude, 0), ((true, false), bits, 0), ((false, true), bits, sign)]
        {
            let is_wanted =
                |class: usize| class < 6 && (positive[class], negative[class]) == wanted;
            for first in
                (0..6).filter(|&class| is_wanted(class) && (class == 0 || !is_wanted(class - 1)))
            {
                let end = (first..6).find(|&class| !is_wanted(class)).unwrap_or(6);
                let offset = self.with_bits(Op::Sub, tested, base + starts[first]);
                let inside = self.icmp_bits(IntPredicate::Ult, offset, starts[end] - starts[first]);
                result = self.apply(Op::Or, &[result, inside]);
            }
        }
        result
    }

    fn round_away(&mut self, x: Value) -> Value {
        let whole = self.apply(Op::RoundToZero, &[x]);
        let fraction = self.apply(Op::FSub, &[x, whole]);
        let fraction = self.apply(Op::FAbs, &[fraction]);
        let rounds_up = self.fcmp_float(FloatPredicate::OGE, fraction, 0.5);
        let [one, zero] = [1.0, 0.0].map(|number| self.float_like(x, number));
        let step = self.select(rounds_up, one, zero);
        let step = self.apply(Op::CopySign, &[step, x]);
        self.apply(Op::FAdd, &[whole, step])
    }

    /// The exact remainder, by long division of the mantissas, half a mantissa at a time.
    fn remainder(&mut self, x: Value, y: Value) -> Value {
        let [size_x, size_y] = [x, y].map(|number| self.apply(Op::FAbs, &[number]));
        let [dividend, divisor] =
            [size_x, size_y].map(|number| self.apply(Op::FrexpMantissa, &[number]));
        let [from, to] =
            [size_x, size_y].map(|number| self.cast(Op::FrexpExponent, Type::I32, number));
        let (inverse, distance) = (self.reciprocal(divisor), self.apply(Op::Sub, &[from, to]));
        let stride = fraction_bits(self.ty(x)) / 2;
        let [rest, _] = self.repeat([dividend, distance], |this, [rest, distance]| {
            let step = this.with_bits(Op::SMin, distance, stride);
            let rest = this.apply(Op::Ldexp, &[rest, step]);
            let digit = this.apply(Op::FMul, &[rest, inverse]);
            let digit = this.apply(Op::RoundEven, &[digit]);
            let rest = this.residual(digit, divisor, rest);
            let overshot = this.fcmp_float(FloatPredicate::OLT, rest, 0.0);
            let restored = this.apply(Op::FAdd, &[rest, divisor]);
            let distance = this.apply(Op::Sub, &[distance, step]);
            (
                [this.select(overshot, restored, rest), distance],
                this.icmp_bits(IntPredicate::Sgt, distance, 0u32),
            )
        });
        let size = self.apply(Op::Ldexp, &[rest, to]);
        let reduced = self.apply(Op::CopySign, &[size, x]);
        let is_small = self.fcmp(FloatPredicate::OLT, size_x, size_y);
        let result = self.select(is_small, x, reduced);
        let invalid = [self.is_class(x, NAN | INFINITE), self.is_class(y, NAN | ZERO)];
        let (invalid, nan) = (self.apply(Op::Or, &invalid), self.float_like(x, f64::NAN));
        self.select(invalid, nan, result)
    }

    /// `2^(y log2 |x|)`, with C's signs and special cases. The error grows with the exponent.
    fn power(&mut self, x: Value, y: Value) -> Value {
        let size = self.apply(Op::FAbs, &[x]);
        let logarithm = self.apply(Op::Log2, &[size]);
        let product = self.apply(Op::FMul, &[logarithm, y]);
        let general = self.apply(Op::Exp2, &[product]);
        let (one, nan) = (self.float_like(x, 1.0), self.float_like(x, f64::NAN));
        let is_one = [
            self.fcmp(FloatPredicate::OEQ, size, one),
            self.fcmp_float(FloatPredicate::OEQ, y, 0.0),
        ];
        let is_one = self.apply(Op::Or, &is_one);
        let magnitude = self.select(is_one, one, general);
        let half = self.with_float(Op::FMul, y, 0.5);
        let [y_has_fraction, half_has_fraction] = [y, half].map(|number| {
            let whole = self.apply(Op::RoundToZero, &[number]);
            self.fcmp(FloatPredicate::UNE, whole, number)
        });
        let is_odd = self.apply(Op::Xor, &[y_has_fraction, half_has_fraction]);
        let signed = self.apply(Op::CopySign, &[magnitude, x]);
        let result = self.select(is_odd, signed, magnitude);
        let is_negative = self.is_class(x, 0x18);
        let is_complex = self.apply(Op::And, &[is_negative, y_has_fraction]);
        self.select(is_complex, nan, result)
    }
}

fn fraction_bits(ty: Type) -> u32 {
    match ty {
        Type::BF16 => 7,
        Type::F16 => 10,
        Type::F32 => 23,
        _ => 52,
    }
}
