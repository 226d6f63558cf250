//! Rules for integer arithmetic on scalars of up to 64 bits.

use wavesmith_ir::analysis::Facts;
use wavesmith_ir::{Flags, IntPredicate, Op, Type, Value};

use super::{Simplifier, Stage};

const NO_WRAP: Flags = Flags::NO_SIGNED_WRAP.union(Flags::NO_UNSIGNED_WRAP);
const NONE: Flags = Flags::empty();

impl Simplifier<'_> {
    pub(super) fn fold_integer(&mut self, inst: Value) -> Option<Value> {
        let node = self.function[inst];
        if !Facts::tracks(node.ty) {
            return None;
        }
        let (left, right) = self.pair(inst);
        let folded = match self.function.as_constant(right) {
            Some(bits) => self.fold_with_constant(inst, left, bits),
            None => self.fold_variables(inst, left, right).or_else(|| self.fold_rotation(inst)),
        };
        let folded = folded.or_else(|| self.move_constant_out(inst));
        folded.or_else(|| self.fold_by_facts(inst, left, right))
    }

    fn fold_variables(&mut self, inst: Value, left: Value, right: Value) -> Option<Value> {
        let (op, ty) = (self.function.op(inst), self.function.ty(inst));
        match op {
            Op::Sub | Op::Xor if left == right => Some(self.function.constant(ty, 0)),
            Op::And | Op::Or if left == right => Some(left),
            Op::And if ty == Type::I1 => {
                self.fold_range_check(left, right).or_else(|| self.fold_range_check(right, left))
            }
            Op::UDiv => self.logarithm(right).map(|by| self.make(Op::LShr, ty, &[left, by])),
            Op::Mul => [(left, right), (right, left)].into_iter().find_map(|(base, factor)| {
                self.logarithm(factor).map(|by| self.make(Op::Shl, ty, &[base, by]))
            }),
            Op::Sub if self.function.op(left) == Op::Add => match self.pair(left) {
                (kept, taken) | (taken, kept) if taken == right => Some(kept),
                _ => None,
            },
            Op::Add => [(left, right), (right, left)].into_iter().find_map(|(base, other)| {
                let subtrahend = self.negated(other)?;
                Some(self.make(Op::Sub, ty, &[base, subtrahend]))
            }),
            _ => None,
        }
    }

    /// Two shifts of one value that fill each other's gaps.
    fn fold_rotation(&mut self, inst: Value) -> Option<Value> {
        let (node, (a, b)) = (self.function[inst], self.pair(inst));
        if node.ty != Type::I32
            || !matches!(node.op, Op::Add | Op::Or | Op::Xor)
            || self.stage == Stage::Legal
        {
            return None;
        }
        let (up, down) = if self.function.op(a) == Op::Shl { (a, b) } else { (b, a) };
        let ((high, left), (low, right)) =
            (self.with_constant(up, Op::Shl)?, self.with_constant(down, Op::LShr)?);
        let amount = self.function.arg(down, 1);
        (high == low && left + right == 32)
            .then(|| self.make(Op::FunnelShr, node.ty, &[high, low, amount]))
    }

    /// Copies of an iteration differ by a constant added to the counter. With that added last, they
    /// share the rest. A promise not to wrap would be lost, so ranges must make it needless.
    fn move_constant_out(&mut self, inst: Value) -> Option<Value> {
        let (node, (left, right)) = (self.function[inst], self.pair(inst));
        if self.stage != Stage::Unrolled
            || node.ty.bits() < 32
            || !matches!(node.op, Op::Add | Op::Sub | Op::Mul | Op::Shl)
        {
            return None;
        }
        let (side, (inner, offset)) = [left, right]
            .into_iter()
            .enumerate()
            .find_map(|(side, arg)| Some((side, self.with_constant(arg, Op::Add)?)))?;
        if ![left, right, inner].into_iter().all(|value| self.known(value).fits_signed(30)) {
            return None;
        }
        let offset = match (node.op, side, self.function.as_constant(right)) {
            (Op::Add, _, None) | (Op::Sub, 0, None) => offset,
            (Op::Sub, 1, _) => offset.wrapping_neg(),
            (Op::Mul | Op::Shl, 0, Some(bits))
                if self.facts.derive(self.function, inst).fits_signed(30) =>
            {
                offset.wrapping_mul(if node.op == Op::Mul { bits } else { 1 << bits })
            }
            _ => return None,
        };
        let rest =
            self.make(node.op, node.ty, &if side == 0 { [inner, right] } else { [left, inner] });
        Some(self.apply(Op::Add, rest, offset, NONE))
    }

    /// The amount by which 1 is shifted to give a value.
    fn logarithm(&self, value: Value) -> Option<Value> {
        let one = self.unary(value, Op::Shl)?;
        (self.function.as_constant(one) == Some(1)).then(|| self.function.arg(value, 1))
    }

    fn negated(&self, value: Value) -> Option<Value> {
        let zero = self.unary(value, Op::Sub)?;
        (self.function.as_constant(zero) == Some(0)).then(|| self.function.arg(value, 1))
    }

    fn fold_with_constant(&mut self, inst: Value, left: Value, bits: u64) -> Option<Value> {
        use Op::*;
        let node = self.function[inst];
        let (ty, all) = (node.ty, node.ty.element_mask());
        let (width, log) = (u64::from(ty.element_bits()), u64::from(bits.trailing_zeros()));
        let is_positive = bits <= all >> 1;
        Some(match node.op {
            Add | Sub | Or | Xor | Shl | LShr | AShr if bits == 0 => left,
            Mul | UDiv | SDiv if bits == 1 => left,
            Shl | LShr | AShr if bits >= width => self.function.undef(ty),
            Sub => {
                let kept = if bits == all / 2 + 1 { NONE } else { Flags::NO_SIGNED_WRAP };
                self.apply(Add, left, bits.wrapping_neg(), node.flags & kept)
            }
            Mul if bits == all => {
                let zero = self.function.constant(ty, 0);
                self.make_with(Sub, ty, &[zero, left], 0, node.flags & Flags::NO_SIGNED_WRAP)
            }
            Mul if bits.is_power_of_two() && is_positive => self.apply(Shl, left, log, node.flags),
            UDiv if bits.is_power_of_two() => self.apply(LShr, left, log, node.flags),
            URem if bits.is_power_of_two() => self.apply(And, left, bits - 1, NONE),
            SDiv if bits.is_power_of_two() && is_positive && node.flags.contains(Flags::EXACT) => {
                self.apply(AShr, left, log, node.flags)
            }
            Xor if ty == Type::I1 && self.is_comparison(left) => self.invert_comparison(left),
            Add => return self.fold_offset(inst, left, bits),
            And | Or | Xor => return self.fold_mask(node.op, left, bits),
            Shl | LShr | AShr => return self.fold_shift(inst, left, bits),
            _ => return None,
        })
    }

    fn is_comparison(&self, value: Value) -> bool {
        matches!(self.function.op(value), Op::ICmp(_) | Op::FCmp(_))
    }

    fn invert_comparison(&mut self, comparison: Value) -> Value {
        let (node, (left, right)) = (self.function[comparison], self.pair(comparison));
        let op = match node.op {
            Op::ICmp(predicate) => Op::ICmp(predicate.inverse()),
            Op::FCmp(predicate) => Op::FCmp(predicate.inverse()),
            op => op,
        };
        self.make_with(op, node.ty, &[left, right], 0, node.flags)
    }

    /// Adds two constants together. The sum is exact wherever both steps were.
    fn fold_offset(&mut self, inst: Value, left: Value, bits: u64) -> Option<Value> {
        let (inner, first) = self.with_constant(left, Op::Add)?;
        let mut flags = self.function[inst].flags & self.function[left].flags & NO_WRAP;
        let [a, b] = [inst, left].map(|add| self.known(self.function.arg(add, 1)).min);
        let spare = 64 - self.function.ty(inst).element_bits();
        if (a << spare).checked_add(b << spare).is_none() {
            flags -= Flags::NO_SIGNED_WRAP;
        }
        Some(self.apply(Op::Add, inner, first.wrapping_add(bits), flags))
    }

    fn fold_mask(&mut self, op: Op, left: Value, bits: u64) -> Option<Value> {
        if let Some((inner, first)) = self.with_constant(left, op) {
            let (both, flags) = match op {
                Op::And => (first & bits, NONE),
                Op::Or => (first | bits, NONE),
                _ => (first ^ bits, NONE),
            };
            return Some(self.apply(op, inner, both, flags));
        }
        // An operand that changes only bits which the mask clears has no say.
        let changes = match self.function.op(left) {
            Op::Or | Op::Xor if op == Op::And => bits,
            Op::Add if op == Op::And && bits != 0 => u64::MAX >> bits.leading_zeros(),
            _ => return None,
        };
        let (a, b) = self.pair(left);
        let (kept, _) =
            [(a, b), (b, a)].into_iter().find(|pair| !self.known(pair.1).zeros & changes == 0)?;
        Some(self.apply(Op::And, kept, bits, NONE))
    }

    fn fold_shift(&mut self, inst: Value, left: Value, by: u64) -> Option<Value> {
        let node = self.function[inst];
        let (all, width) = (node.ty.element_mask(), u64::from(node.ty.element_bits()));
        let shared = node.flags & self.function[left].flags;
        if let Some((inner, first)) = self.with_constant(left, node.op) {
            return (first + by < width).then(|| self.apply(node.op, inner, first + by, shared));
        }
        match node.op {
            Op::LShr => {
                let (inner, first) = self.with_constant(left, Op::Shl)?;
                (first == by).then(|| self.apply(Op::And, inner, all >> by, NONE))
            }
            Op::Shl => {
                let (inner, first) = self.with_constant(left, Op::LShr)?;
                (first == by).then(|| self.apply(Op::And, inner, all << by, NONE))
            }
            _ => {
                let (inner, first) = self.with_constant(left, Op::Shl)?;
                (first == by && self.facts.has_no_signed_wrap(self.function, left)).then_some(inner)
            }
        }
    }

    fn fold_by_facts(&mut self, inst: Value, left: Value, right: Value) -> Option<Value> {
        use Op::*;
        let node = self.function[inst];
        if node.op == LShr && node.ty == Type::I64 && self.known(right).fits_unsigned(5) {
            let narrow =
                self.unary(left, ZExt).filter(|&narrow| self.function.ty(narrow) == Type::I32)?;
            let by = self.make(Trunc, Type::I32, &[right]);
            let shifted = self.make(LShr, Type::I32, &[narrow, by]);
            return Some(self.make(ZExt, node.ty, &[shifted]));
        }
        if matches!(node.op, Add | Sub | Mul | Shl | LShr) {
            return None;
        }
        let (a, b, width) = (self.known(left), self.known(right), node.ty.element_bits());
        let choose = |predicate| Some(if a.compare(predicate, b, width)? { left } else { right });
        let is_below = || a.compare(IntPredicate::Ult, b, width) == Some(true);
        let unsigned = a.is_non_negative() && b.is_non_negative();
        match node.op {
            And if a.zeros | b.ones == u64::MAX => Some(left),
            And if b.zeros | a.ones == u64::MAX => Some(right),
            Or if b.zeros | a.ones == u64::MAX => Some(left),
            Or if a.zeros | b.ones == u64::MAX => Some(right),
            Or | Xor if node.ty != Type::I1 && a.is_disjoint_from(b) => {
                (self.function[inst].op, self.function[inst].flags) = (Or, Flags::DISJOINT);
                None
            }
            AShr if a.is_non_negative() => {
                Some(self.make_with(LShr, node.ty, &[left, right], 0, node.flags))
            }
            SDiv | SRem if unsigned && self.stage != Stage::Legal => {
                let op = if node.op == SDiv { UDiv } else { URem };
                Some(self.make_with(op, node.ty, &[left, right], 0, node.flags))
            }
            URem if is_below() => Some(left),
            UDiv | URem if width == 64 && a.fits_unsigned(32) && b.fits_unsigned(32) => {
                let args = [left, right].map(|arg| self.make(Trunc, Type::I32, &[arg]));
                let narrow = self.make(node.op, Type::I32, &args);
                Some(self.make(ZExt, node.ty, &[narrow]))
            }
            UMin => choose(IntPredicate::Ule),
            UMax => choose(IntPredicate::Uge),
            SMin => choose(IntPredicate::Sle),
            SMax => choose(IntPredicate::Sge),
            _ => None,
        }
    }
}
