//! Rules for float arithmetic. None changes a result by more than its flags allow.

use wavesmith_ir::{Flags, FloatPredicate, Op, Type, Value, decode_float, encode_float, evaluate};

use super::{Simplifier, Stage};

/// The mask of `is.fpclass` for normal numbers of either sign.
const NORMAL_CLASSES: u64 = 0x108;

impl Simplifier<'_> {
    pub(super) fn fold_float(&mut self, inst: Value) -> Option<Value> {
        let (node, left) = (self.function[inst], self.function.arg(inst, 0));
        match (node.op, self.function.op(left)) {
            (Op::FNeg, _) => return self.unary(left, Op::FNeg),
            (Op::FAbs, Op::FAbs | Op::FNeg) => {
                return Some(self.make(Op::FAbs, node.ty, &[self.function.arg(left, 0)]));
            }
            (Op::FAbs, _) => return None,
            _ => {}
        }
        if matches!(node.op, Op::FAdd | Op::FSub) && node.flags.contains(Flags::CONTRACT) {
            for at in 0..2 {
                if let Some(product) = self.widen_product(self.function.arg(inst, at)) {
                    self.function.args_mut(inst)[at] = product;
                }
            }
        }
        let (left, right) = self.pair(inst);
        if node.op == Op::FAdd || node.op == Op::FSub {
            let flipped = if node.op == Op::FAdd { Op::FSub } else { Op::FAdd };
            let on_left =
                || self.unary(left, Op::FNeg).filter(|_| node.op == Op::FAdd).map(|x| [right, x]);
            if let Some(args) = self.unary(right, Op::FNeg).map(|x| [left, x]).or_else(on_left) {
                return Some(self.make_with(flipped, node.ty, &args, 0, node.flags));
            }
        }
        let any_zero = node.flags.contains(Flags::NO_SIGNED_ZEROS);
        let is_early = self.stage != Stage::Legal;
        let is_negative_zero =
            |number: f64| number == 0.0 && (any_zero || number.is_sign_negative());
        let Some(number) = self.function.as_float_constant(right) else {
            let negates =
                node.op == Op::FSub && is_negative_zero(self.function.as_float_constant(left)?);
            return (negates && is_early).then(|| self.make(Op::FNeg, node.ty, &[right]));
        };
        match node.op {
            Op::FAdd if is_negative_zero(number) => Some(left),
            Op::FSub if is_negative_zero(-number) => Some(left),
            Op::FMul | Op::FDiv if number == 1.0 => Some(left),
            Op::FMul if number == -1.0 && is_early => Some(self.make(Op::FNeg, node.ty, &[left])),
            Op::FMul if number == 0.0 && any_zero && node.flags.contains(Flags::NO_NANS) => {
                Some(right)
            }
            Op::FDiv if is_early => self.multiply_by_reciprocal(inst, left, number),
            _ => None,
        }
    }

    /// `select` of the greater or lesser of two floats. It keeps its last argument when the other
    /// is a NaN, as `FMax` and `FMin` do, so they agree if that argument is never one itself.
    pub(super) fn as_float_extreme(&self, select: Value) -> Option<Op> {
        let (op, kept) = self.float_choice(select)?;
        let is_number = |value| self.function.as_float_constant(value).is_some_and(|x| !x.is_nan());
        let keeps =
            |next| self.float_choice(self.function.resolve(next)).is_some_and(|c| c.1 == kept);
        let is_accumulator = self.function.op(kept) == Op::Phi
            && self.function.args(kept).iter().all(|&arg| is_number(arg) || keeps(arg));
        (is_accumulator || is_number(kept)).then_some(op)
    }

    /// The extreme that a select picks, and the argument that it keeps when they are unordered.
    fn float_choice(&self, select: Value) -> Option<(Op, Value)> {
        let arg = |inst, at| self.function.resolve(self.function.arg(inst, at));
        let test = (self.function.op(select) == Op::Select).then(|| arg(select, 0))?;
        let Op::FCmp(predicate) = self.function.op(test) else { return None };
        let (taken, kept) = (arg(select, 1), arg(select, 2));
        let predicate = match (arg(test, 0), arg(test, 1)) {
            pair if pair == (taken, kept) => predicate,
            pair if pair == (kept, taken) => predicate.swapped(),
            _ => return None,
        };
        let op = match predicate {
            FloatPredicate::OGT | FloatPredicate::OGE => Op::FMax,
            FloatPredicate::OLT | FloatPredicate::OLE => Op::FMin,
            _ => return None,
        };
        let flags = self.function[test].flags | self.function[select].flags;
        flags.contains(Flags::NO_SIGNED_ZEROS).then_some((op, kept))
    }

    /// An extended product of halves as a product of floats, which is exact and can fuse with a sum.
    fn widen_product(&mut self, extended: Value) -> Option<Value> {
        let product = self.unary(extended, Op::FpExt)?;
        let (node, ty) = (self.function[product], self.function.ty(extended));
        let fuses = node.op == Op::FMul && node.flags.contains(Flags::CONTRACT);
        (fuses && node.ty == Type::F16 && ty == Type::F32).then(|| {
            let (left, right) = self.pair(product);
            let args = [left, right].map(|arg| self.make(Op::FpExt, ty, &[arg]));
            self.make_with(Op::FMul, ty, &args, 0, node.flags)
        })
    }

    fn multiply_by_reciprocal(&mut self, inst: Value, left: Value, divisor: f64) -> Option<Value> {
        let node = self.function[inst];
        let bits = encode_float(1.0 / divisor, node.ty);
        let is_power_of_two = divisor.is_normal() && divisor.to_bits() << 12 == 0;
        let is_exact = is_power_of_two && decode_float(bits, node.ty) * divisor == 1.0;
        let is_normal = evaluate(Op::IsClass, node.ty, node.ty, NORMAL_CLASSES, &[bits])? == 1;
        (is_normal && (is_exact || node.flags.contains(Flags::RECIPROCAL)))
            .then(|| self.apply(Op::FMul, left, bits as u64, node.flags))
    }
}
