//! Rules for conversions and pointer arithmetic.

use wavesmith_ir::analysis::{Facts, constant_step};
use wavesmith_ir::{Flags, Op, Type, Value};

use super::{Simplifier, Stage};

impl Simplifier<'_> {
    pub(super) fn fold_cast(&mut self, inst: Value) -> Option<Value> {
        use Op::*;
        let (node, source) = (self.function[inst], self.function.arg(inst, 0));
        let (ty, from, inner_op) = (node.ty, self.function.ty(source), self.function.op(source));
        let is_non_negative = || Facts::tracks(from) && self.known(source).is_non_negative();
        match (node.op, inner_op) {
            (Freeze, Undef) if ty.element_bits() <= 64 => Some(self.function.constant(ty, 0)),
            (Freeze, Const | Param | Address | Freeze) => Some(source),
            (Trunc | Bitcast, Undef) => Some(self.function.undef(ty)),
            (Bitcast, _) if ty == from => Some(source),
            (Bitcast, Bitcast) | (Trunc, Trunc) | (ZExt | SExt, ZExt) | (SExt, SExt) => {
                Some(self.make(inner_op, ty, &[self.function.arg(source, 0)]))
            }
            (Bitcast, Shl) if ty == Type::F32 && from == Type::I32 => {
                let (wide, 16) = self.with_constant(source, Shl)? else { return None };
                let brain_float = self.unary(self.unary(wide, ZExt)?, Bitcast)?;
                (self.function.ty(brain_float) == Type::BF16 && self.stage != Stage::Legal)
                    .then(|| self.make(FpExt, ty, &[brain_float]))
            }
            (Bitcast, Const | ConstVector) => self.reinterpret(source, ty),
            (FpTrunc, FpExt) => self.unary(source, FpExt).filter(|&v| self.function.ty(v) == ty),
            (Trunc, ZExt | SExt) => Some(self.resize(inner_op, ty, self.function.arg(source, 0))),
            (Trunc, Add | Sub | Mul | And | Or | Xor | Shl) => self.narrow(source, ty),
            (FpToUi | FpToSi, Bitcast) if from == Type::F32 => self.power_of_two(source, ty),
            (SExt, _) if is_non_negative() => Some(self.make(ZExt, ty, &[source])),
            (SiToFp, _) if is_non_negative() && self.stage != Stage::Legal => {
                Some(self.make(UiToFp, ty, &[source]))
            }
            (ZExt | SExt, Trunc) => {
                let wide = self.function.arg(source, 0);
                let (known, bits) = (self.known(wide), from.element_bits());
                let fits = if node.op == ZExt {
                    known.fits_unsigned(bits)
                } else {
                    known.fits_signed(bits)
                };
                (Facts::tracks(self.function.ty(wide)) && fits)
                    .then(|| self.resize(node.op, ty, wide))
            }
            _ => None,
        }
    }

    fn resize(&mut self, extend: Op, ty: Type, value: Value) -> Value {
        match ty.element_bits().cmp(&self.function.ty(value).element_bits()) {
            std::cmp::Ordering::Less => self.make(Op::Trunc, ty, &[value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.make(extend, ty, &[value]),
        }
    }

    /// A float that is built from its exponent alone, as an integer. tinygrad shifts that way.
    fn power_of_two(&mut self, float: Value, ty: Type) -> Option<Value> {
        const FRACTION_BITS: u64 = 23;
        const BIAS: i64 = 127;
        let (biased, FRACTION_BITS) = self.with_constant(self.function.arg(float, 0), Op::Shl)?
        else {
            return None;
        };
        let known = self.known(biased);
        (matches!(ty, Type::I32 | Type::I64)
            && known.min >= BIAS
            && known.max < BIAS + i64::from(ty.bits()) - 1)
            .then(|| {
                let exponent = self.apply(Op::Add, biased, -BIAS as u64, Flags::empty());
                let args = [self.function.constant(ty, 1), self.resize(Op::ZExt, ty, exponent)];
                self.make(Op::Shl, ty, &args)
            })
    }

    /// The low half of 64-bit arithmetic on extended values is 32-bit arithmetic.
    fn narrow(&mut self, wide: Value, ty: Type) -> Option<Value> {
        let (op, (left, right)) = (self.function.op(wide), self.pair(wide));
        let is_free = |arg| matches!(self.function.op(arg), Op::Const | Op::ZExt | Op::SExt);
        let is_exact = op != Op::Shl || self.known(right).fits_unsigned(5);
        (ty == Type::I32
            && self.function.ty(wide) == Type::I64
            && is_exact
            && is_free(left)
            && is_free(right))
        .then(|| {
            let args = [left, right].map(|arg| self.make(Op::Trunc, ty, &[arg]));
            self.make(op, ty, &args)
        })
    }

    /// A constant of up to 128 bits as another type with other lanes.
    fn reinterpret(&mut self, constant: Value, ty: Type) -> Option<Value> {
        let function = &mut *self.function;
        let (own, width) = ([constant], function.ty(constant).element_bits());
        let lanes = if function.op(constant) == Op::Const { &own } else { function.args(constant) };
        if ty.bits() > 128 {
            return None;
        }
        let bits = lanes.iter().rev().try_fold(0u128, |bits, &lane| {
            Some(bits.unbounded_shl(width) | u128::from(function.as_constant(lane)?))
        })?;
        let lanes: Vec<Value> = (0..ty.lanes())
            .map(|lane| function.wide_constant(ty.element(), bits >> (lane * ty.element_bits())))
            .collect();
        Some(if ty.is_vector() { function.constant_vector(ty, &lanes) } else { lanes[0] })
    }

    pub(super) fn fold_ptr_add(&mut self, inst: Value) -> Option<Value> {
        let (node, base) = (self.function[inst], self.function.arg(inst, 0));
        let step = constant_step(self.function, inst)?;
        if step == 0 && self.function.ty(base) == node.ty {
            return Some(base);
        }
        let root = self.unary(base, Op::PtrAdd).filter(|_| !node.ty.is_vector())?;
        let total = step.wrapping_add(constant_step(self.function, base)?);
        let index = self.function.constant(Type::int(node.ty.element_bits().min(64)), total as u64);
        let flags = node.flags & self.function[base].flags & Flags::IN_BOUNDS;
        Some(self.make_with(Op::PtrAdd, node.ty, &[root, index], 1, flags))
    }
}
