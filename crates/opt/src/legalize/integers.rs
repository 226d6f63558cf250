//! Integer operations in terms of wider or simpler ones.

use wavesmith_ir::{Flags, IntPredicate, Op, Type, Value};

use super::parts::{is_legal_type, promoted};
use super::{Inst, Legalizer, Values};

impl Legalizer<'_> {
    pub(super) fn expand_integer(&mut self, inst: Inst) -> Option<Value> {
        use Op::*;
        let ty = self.ty(inst.args[0]);
        if ty.is_ptr() {
            let args: Values = inst.args.iter().map(|&arg| self.as_int(arg)).collect();
            return Some(self.emit(Inst { args: &args, ..inst }));
        }
        match (inst.op, ty) {
            (Trunc | ZExt | SExt, _) => Some(self.expand_resize(inst.op, inst.args[0], inst.ty)),
            (And | Or | Xor, _) => Some(self.expand_by_parts(inst)),
            (Add | Sub | ICmp(IntPredicate::Ne), Type::I1) => Some(self.apply(Xor, inst.args)),
            (ICmp(IntPredicate::Eq), Type::I1) => {
                let differ = self.apply(Xor, inst.args);
                Some(self.not(differ))
            }
            _ if ty != promoted(ty) => Some(self.widen(inst)),
            _ => self.rewrite(inst).or_else(|| self.split(inst)),
        }
    }

    fn expand_resize(&mut self, op: Op, value: Value, to: Type) -> Value {
        let from = self.ty(value);
        let is_odd = |ty: Type| !is_legal_type(ty) && ty != Type::I128;
        if is_odd(from) {
            let mut wide = self.parts(value)[0];
            if op == Op::SExt {
                let spare = promoted(from).bits() - from.bits();
                let top = self.with_bits(Op::Shl, wide, spare);
                wide = self.with_bits(Op::AShr, top, spare);
            }
            self.resize(op_or_zero_extend(op), to, wide)
        } else if is_odd(to) {
            let mut wide = self.resize(op_or_zero_extend(op), promoted(to), value);
            if op != Op::ZExt {
                wide = self.with_bits(Op::And, wide, ones(to.bits()));
            }
            self.bundle(to, &[wide])
        } else if from == Type::I128 {
            let [low, _] = self.halves(value);
            self.cast(Op::Trunc, to, low)
        } else {
            let low = self.cast(op, Type::I64, value);
            let high = if op == Op::SExt { self.sign_mask(low) } else { self.bits_like(low, 0) };
            self.join(low, high)
        }
    }

    pub(super) fn expand_pointer_add(&mut self, inst: Inst) -> Value {
        let extend = if inst.flags.contains(Flags::UNSIGNED_INDEX) { Op::ZExt } else { Op::SExt };
        let index = self.resize(extend, Type::int(inst.ty.bits().min(64)), inst.args[1]);
        self.emit(Inst { args: &[inst.args[0], index], ..inst })
    }

    /// Does an operation in the promoted type.
    fn widen(&mut self, inst: Inst) -> Value {
        use Op::*;
        let ty = self.ty(inst.args[0]);
        let (bits, wide) = (ty.bits(), promoted(ty));
        let spare = wide.bits() - bits;
        let signed = match inst.op {
            ICmp(predicate) => predicate.is_signed(),
            op => matches!(op, SMulHi | SDiv | SRem | AShr | SMin | SMax | SAddSat | SSubSat | Abs),
        };
        let extend = if signed { SExt } else { ZExt };
        let args: Values = inst.args.iter().map(|&arg| self.cast(extend, wide, arg)).collect();
        let result = match inst.op {
            ICmp(predicate) => return self.icmp(predicate, args[0], args[1]),
            UDiv | SDiv | URem | SRem => self.divide(inst.op, args[0], args[1], inst.flags),
            UMulHi | SMulHi if bits <= spare => {
                let product = self.apply(Mul, &args);
                self.with_bits(LShr, product, bits)
            }
            UMulHi | SMulHi => {
                let top = self.with_bits(Shl, args[0], spare);
                self.apply(inst.op, &[top, args[1]])
            }
            UAddSat => {
                let sum = self.apply(Add, &args);
                self.with_bits(UMin, sum, ones(bits))
            }
            SAddSat | SSubSat => {
                let exact = self.apply(if inst.op == SAddSat { Add } else { Sub }, &args);
                self.clamp_signed(exact, bits)
            }
            LeadingZeros => {
                let count = self.emit(Inst { ty: wide, args: &args, ..inst });
                self.with_bits(Sub, count, spare)
            }
            TrailingZeros => {
                let bounded = [self.with_bits(Or, args[0], 1u128 << bits)];
                self.emit(Inst { flags: Flags::EXACT, ..Inst::new(TrailingZeros, wide, &bounded) })
            }
            ByteSwap | BitReverse => {
                let reversed = self.apply(inst.op, &args);
                self.with_bits(LShr, reversed, spare)
            }
            FunnelShl | FunnelShr => self.narrow_funnel(inst.op, &args, bits),
            op => self.apply(op, &args),
        };
        self.cast(Trunc, ty, result)
    }

    /// Limits a value to the range of a signed integer of fewer bits.
    pub(super) fn clamp_signed(&mut self, value: Value, bits: u32) -> Value {
        let capped = self.with_bits(Op::SMin, value, ones(bits) >> 1);
        self.with_bits(Op::SMax, capped, !(ones(bits) >> 1))
    }

    /// A funnel shift of zero-extended arguments, so that a shift by `bits` is harmless.
    fn narrow_funnel(&mut self, op: Op, args: &[Value], bits: u32) -> Value {
        let amount = match self.function().as_wide_constant(args[2]) {
            Some(amount) => self.bits_like(args[2], amount % u128::from(bits)),
            None => self.with_bits(Op::URem, args[2], bits),
        };
        let width = self.bits_like(amount, bits.into());
        let rest = self.apply(Op::Sub, &[width, amount]);
        let (left, right) = if op == Op::FunnelShl { (amount, rest) } else { (rest, amount) };
        let high = self.apply(Op::Shl, &[args[0], left]);
        let low = self.apply(Op::LShr, &[args[1], right]);
        self.apply(Op::Or, &[high, low])
    }

    /// The rules that hold at 32, 64 and 128 bits alike.
    fn rewrite(&mut self, inst: Inst) -> Option<Value> {
        use {IntPredicate::*, Op::*};
        Some(match (inst.op, inst.args) {
            (UDiv | SDiv | URem | SRem, &[a, b]) => self.divide(inst.op, a, b, inst.flags),
            (UMin, &[a, b]) => self.choose(Ult, a, b),
            (UMax, &[a, b]) => self.choose(Ugt, a, b),
            (SMin, &[a, b]) => self.choose(Slt, a, b),
            (SMax, &[a, b]) => self.choose(Sgt, a, b),
            (Abs, &[a, ..]) if self.selects(SMax, inst.ty) => {
                let negated = self.negate(a);
                self.apply(SMax, &[a, negated])
            }
            (Abs, &[a, ..]) => {
                let sign = self.sign_mask(a);
                self.negate_under(a, sign)
            }
            (UAddSat, &[a, b]) => {
                let (sum, most) = (self.apply(Add, &[a, b]), self.bits_like(a, u128::MAX));
                let wrapped = self.icmp(Ult, sum, a);
                self.select(wrapped, most, sum)
            }
            (USubSat, &[a, b]) => {
                let larger = self.apply(UMax, &[a, b]);
                self.apply(Sub, &[larger, b])
            }
            (SAddSat | SSubSat, &[a, b]) => self.saturate_signed(inst.op == SAddSat, a, b),
            (SMulHi, &[a, b]) => {
                let mut high = self.apply(UMulHi, &[a, b]);
                for (one, other) in [(a, b), (b, a)] {
                    let sign = self.sign_mask(one);
                    let excess = self.apply(And, &[sign, other]);
                    high = self.apply(Sub, &[high, excess]);
                }
                high
            }
            (FunnelShl, &[high, low, amount]) => self.funnel_left(high, low, amount),
            _ => return None,
        })
    }

    fn choose(&mut self, predicate: IntPredicate, a: Value, b: Value) -> Value {
        let first = self.icmp(predicate, a, b);
        self.select(first, a, b)
    }

    /// The result has wrapped if it moved the other way than the sign of `b` says.
    fn saturate_signed(&mut self, adds: bool, a: Value, b: Value) -> Value {
        let result = self.apply(if adds { Op::Add } else { Op::Sub }, &[a, b]);
        let fell = self.icmp(IntPredicate::Slt, result, a);
        let should_fall =
            self.icmp_bits(if adds { IntPredicate::Slt } else { IntPredicate::Sgt }, b, 0u32);
        let wrapped = self.apply(Op::Xor, &[fell, should_fall]);
        let sign = self.sign_mask(result);
        let limit = self.with_bits(Op::Xor, sign, 1u128 << (self.ty(a).bits() - 1));
        self.select(wrapped, limit, result)
    }

    fn funnel_left(&mut self, high: Value, low: Value, amount: Value) -> Value {
        let bits = u128::from(self.ty(high).bits());
        if let Some(amount) = self.function().as_wide_constant(amount) {
            let opposite = self.bits_like(high, bits - amount % bits);
            return if amount % bits == 0 {
                high
            } else {
                self.apply(Op::FunnelShr, &[high, low, opposite])
            };
        }
        if high == low {
            let opposite = self.negate(amount);
            return self.apply(Op::FunnelShr, &[high, low, opposite]);
        }
        // Right by one, then by the rest: a shift by the whole width would count as none.
        let one = self.bits_like(high, 1);
        let low = self.apply(Op::FunnelShr, &[high, low, one]);
        let high = self.apply(Op::LShr, &[high, one]);
        let rest = self.not(amount);
        self.apply(Op::FunnelShr, &[high, low, rest])
    }
}

fn op_or_zero_extend(op: Op) -> Op {
    if op == Op::SExt { op } else { Op::ZExt }
}

/// That many low bits set, from 1 to 128.
pub(super) fn ones(bits: u32) -> u128 {
    u128::MAX >> (128 - bits)
}
