//! Rules for integer comparisons and selects.

use wavesmith_ir::analysis::Facts;
use wavesmith_ir::{Flags, IntPredicate, Op, Type, Value};

use super::{Simplifier, Stage};

impl Simplifier<'_> {
    pub(super) fn fold_compare(&mut self, inst: Value, predicate: IntPredicate) -> Option<Value> {
        let (left, right) = self.pair(inst);
        let (ty, operand) = (self.function.ty(inst), self.function.ty(left));
        if left == right {
            return Some(self.function.constant(ty, predicate.holds(0, 0, 1).into()));
        }
        if self.function.op(left).is_constant() && !self.function.op(right).is_constant() {
            return Some(self.make(Op::ICmp(predicate.swapped()), ty, &[right, left]));
        }
        if !Facts::tracks(operand) {
            return None;
        }
        let fits = |value| self.known(value).fits_signed(32);
        let is_cheap = |value| matches!(self.function.op(value), Op::Const | Op::ZExt | Op::SExt);
        if operand == Type::I64 && [left, right].into_iter().all(|arg| is_cheap(arg) && fits(arg)) {
            let args = [left, right].map(|arg| self.make(Op::Trunc, Type::I32, &[arg]));
            return Some(self.make(Op::ICmp(predicate), ty, &args));
        }
        let bits = self.function.as_constant(right)?;
        if let Some((wide, 0xffff)) = self.with_constant(left, Op::And)
            && operand == Type::I32
            && bits <= 0xffff
            && !predicate.is_signed()
        {
            let args = [wide, right].map(|arg| self.make(Op::Trunc, Type::I16, &[arg]));
            return Some(self.make(Op::ICmp(predicate), ty, &args));
        }
        let holds = |own: u64| predicate.holds(own.into(), bits.into(), operand.element_bits());
        let (condition, if_true, if_false) = self.as_choice_of_constants(left)?;
        Some(match (holds(if_true), holds(if_false)) {
            (true, false) => condition,
            (false, true) => self.not(condition),
            (both, _) => self.function.constant(ty, both.into()),
        })
    }

    /// A test for not being negative and one for being below a bound are one unsigned test.
    pub(super) fn fold_range_check(&mut self, lower: Value, upper: Value) -> Option<Value> {
        let (value, bits) = self.with_constant(lower, Op::ICmp(IntPredicate::Sgt))?;
        let same = self.unary(upper, Op::ICmp(IntPredicate::Slt))?;
        let (ty, bound) = (self.function.ty(value), self.function.arg(upper, 1));
        (same == value
            && Facts::tracks(ty)
            && bits == ty.element_mask()
            && self.known(bound).is_non_negative())
        .then(|| self.make(Op::ICmp(IntPredicate::Ult), Type::I1, &[value, bound]))
    }

    /// A scalar integer as one of two constants, by a condition.
    fn as_choice_of_constants(&self, value: Value) -> Option<(Value, u64, u64)> {
        let function = &*self.function;
        let ty = function.ty(value);
        match (function.op(value), function.args(value)) {
            _ if ty == Type::I1 => Some((value, 1, 0)),
            (Op::ZExt, &[bit]) if function.ty(bit) == Type::I1 => Some((bit, 1, 0)),
            (Op::SExt, &[bit]) if function.ty(bit) == Type::I1 => Some((bit, ty.element_mask(), 0)),
            (Op::Select, &[condition, a, b]) => {
                Some((condition, function.as_constant(a)?, function.as_constant(b)?))
            }
            _ => None,
        }
    }

    fn not(&mut self, condition: Value) -> Value {
        self.apply(Op::Xor, condition, 1, Flags::empty())
    }

    pub(super) fn fold_select(&mut self, inst: Value) -> Option<Value> {
        let &[condition, a, b] = self.function.args(inst) else { return None };
        let node = self.function[inst];
        match (self.function.as_constant(condition), self.function.op(a), self.function.op(b)) {
            (Some(0), ..) | (None, Op::Undef, _) => return Some(b),
            (Some(_), ..) | (None, _, Op::Undef) => return Some(a),
            _ if a == b => return Some(a),
            _ => {}
        }
        let arm = |value, side| match self.unary(value, Op::Select) {
            Some(same) if same == condition => self.function.arg(value, side),
            _ => value,
        };
        let simpler = match self.with_constant(condition, Op::Xor) {
            Some((inner, 1)) => [inner, b, a],
            _ => [condition, arm(a, 1), arm(b, 2)],
        };
        if simpler != [condition, a, b] {
            return Some(self.make_with(Op::Select, node.ty, &simpler, 0, node.flags));
        }
        if node.ty == Type::I1 {
            return self.fold_logical_select(condition, a, b);
        }
        let op = match node.ty {
            _ if self.stage == Stage::Legal => None,
            Type::I32 => self.as_extreme(condition, a, b),
            Type::F16 | Type::F32 => self.as_float_extreme(inst),
            _ => None,
        }?;
        Some(self.make(op, node.ty, &[a, b]))
    }

    /// A poisoned arm is just some bit here, which `And` and `Or` ignore as the select would.
    fn fold_logical_select(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let (op, condition, arm) = match [a, b].map(|arm| self.function.as_constant(arm)) {
            [_, Some(0)] => (Op::And, condition, a),
            [Some(1), _] => (Op::Or, condition, b),
            [Some(0), _] => (Op::And, self.not(condition), b),
            [_, Some(1)] => (Op::Or, self.not(condition), a),
            _ => return None,
        };
        Some(self.make(op, Type::I1, &[condition, arm]))
    }

    fn as_extreme(&self, condition: Value, a: Value, b: Value) -> Option<Op> {
        use IntPredicate::*;
        let Op::ICmp(predicate) = self.function.op(condition) else { return None };
        let predicate = match self.pair(condition) {
            pair if pair == (a, b) => predicate,
            pair if pair == (b, a) => predicate.swapped(),
            _ => return None,
        };
        match predicate {
            Ult | Ule => Some(Op::UMin),
            Ugt | Uge => Some(Op::UMax),
            Slt | Sle => Some(Op::SMin),
            Sgt | Sge => Some(Op::SMax),
            Eq | Ne => None,
        }
    }
}
