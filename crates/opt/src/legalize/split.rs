//! Operations on `i64` and `i128` in terms of their halves.

use wavesmith_ir::{Flags, IntPredicate, Op, Type, Value};

use super::{Inst, Legalizer};

type Halves = [Value; 2];

impl Legalizer<'_> {
    pub(super) fn split(&mut self, inst: Inst) -> Option<Value> {
        use Op::*;
        if self.ty(inst.args[0]).bits() < 64 {
            return None;
        }
        let a @ [low, high] = self.halves(inst.args[0]);
        let [low, high] = match inst.op {
            Shl | LShr | AShr => self.split_shift(inst.op, a, inst.args[1]),
            FunnelShr => self.split_funnel(a, inst.args[1], inst.args[2]),
            ByteSwap | BitReverse => [high, low].map(|half| self.apply(inst.op, &[half])),
            CountOnes | LeadingZeros | TrailingZeros => {
                [self.split_count(inst.op, a), self.bits_like(low, 0)]
            }
            Add | Sub | Mul | UMulHi | ICmp(_) => {
                let b = self.halves(inst.args[1]);
                match inst.op {
                    ICmp(predicate) => return Some(self.split_compare(predicate, a, b)),
                    UMulHi => return Some(self.split_multiply_high(a, b)),
                    Mul => self.split_multiply(a, b),
                    _ => self.split_add(inst.op, a, b),
                }
            }
            _ => return None,
        };
        Some(self.join(low, high))
    }

    fn split_add(&mut self, op: Op, a: Halves, b: Halves) -> Halves {
        let [low, high] = [0, 1].map(|half| self.apply(op, &[a[half], b[half]]));
        if low == a[0] || op == Op::Add && low == b[0] {
            return [low, high];
        }
        let (less, greater) = if op == Op::Add { (low, a[0]) } else { (a[0], b[0]) };
        let carry = self.icmp(IntPredicate::Ult, less, greater);
        let minus_carry = self.cast(Op::SExt, self.ty(low), carry);
        [low, self.apply(if op == Op::Add { Op::Sub } else { Op::Add }, &[high, minus_carry])]
    }

    fn split_multiply(&mut self, a: Halves, b: Halves) -> Halves {
        let low = self.apply(Op::Mul, &[a[0], b[0]]);
        let mut high = self.apply(Op::UMulHi, &[a[0], b[0]]);
        for cross in [[a[0], b[1]], [a[1], b[0]]] {
            let product = self.apply(Op::Mul, &cross);
            high = self.apply(Op::Add, &[high, product]);
        }
        [low, high]
    }

    /// Long multiplication. Each step is a widening multiply-add that cannot overflow.
    fn split_multiply_high(&mut self, a: Halves, b: Halves) -> Value {
        let ty = Type::int(2 * self.ty(a[0]).bits());
        let step = |this: &mut Self, x: Value, y: Value, addend: Value| {
            let [x, y, addend] = [x, y, addend].map(|half| this.cast(Op::ZExt, ty, half));
            let product = this.apply(Op::Mul, &[x, y]);
            this.apply(Op::Add, &[product, addend])
        };
        let lowest = self.apply(Op::UMulHi, &[a[0], b[0]]);
        let first = step(self, a[1], b[0], lowest);
        let first = self.halves(first);
        let second = step(self, a[0], b[1], first[0]);
        let carry = self.halves(second)[1];
        let carry = self.cast(Op::ZExt, ty, carry);
        let top = step(self, a[1], b[1], first[1]);
        self.apply(Op::Add, &[top, carry])
    }

    fn split_compare(&mut self, predicate: IntPredicate, a: Halves, b: Halves) -> Value {
        use IntPredicate::*;
        if matches!(predicate, Eq | Ne) {
            let differences = [0, 1].map(|half| self.apply(Op::Xor, &[a[half], b[half]]));
            let any = self.apply(Op::Or, &differences);
            return self.icmp_bits(predicate, any, 0u32);
        }
        let unsigned = match predicate {
            Slt => Ult,
            Sle => Ule,
            Sgt => Ugt,
            Sge => Uge,
            other => other,
        };
        let by_high = self.icmp(predicate, a[1], b[1]);
        if matches!(unsigned, Ult | Uge) && self.function().as_constant(b[0]) == Some(0) {
            return by_high;
        }
        let by_low = self.icmp(unsigned, a[0], b[0]);
        let tie = self.icmp(Eq, a[1], b[1]);
        self.select(tie, by_low, by_high)
    }

    fn split_count(&mut self, op: Op, [low, high]: Halves) -> Value {
        let count = |this: &mut Self, half: Value, flags: Flags| {
            this.emit(Inst { flags, ..Inst::new(op, this.ty(half), &[half]) })
        };
        if op == Op::CountOnes {
            let counts = [low, high].map(|half| self.apply(op, &[half]));
            return self.apply(Op::Add, &counts);
        }
        let (near, far) = if op == Op::LeadingZeros { (high, low) } else { (low, high) };
        let (within, beyond) = (count(self, near, Flags::EXACT), count(self, far, Flags::empty()));
        let beyond = self.with_bits(Op::Add, beyond, self.ty(low).bits());
        let is_empty = self.icmp_bits(IntPredicate::Eq, near, 0u32);
        self.select(is_empty, beyond, within)
    }

    /// Whether a shift moves a whole half, and how far it moves besides.
    fn split_amount(&mut self, amount: Value) -> (Value, Value) {
        let bits = self.ty(amount).bits() / 2;
        let low = self.halves(amount)[0];
        if let Some(amount) = self.function().as_constant(low) {
            let whole = self.function().constant(Type::I1, amount / u64::from(bits));
            return (whole, self.bits_like(low, (amount % u64::from(bits)).into()));
        }
        let whole = self.with_bits(Op::And, low, bits);
        (self.icmp_bits(IntPredicate::Ne, whole, 0u32), self.with_bits(Op::And, low, bits - 1))
    }

    fn split_shift(&mut self, op: Op, [low, high]: Halves, amount: Value) -> Halves {
        let (whole, rest) = self.split_amount(amount);
        let (funnel, source) =
            if op == Op::Shl { (Op::FunnelShl, low) } else { (Op::FunnelShr, high) };
        let (moved, mixed) =
            (self.apply(op, &[source, rest]), self.funnel(funnel, high, low, rest));
        let fill = if op == Op::AShr { self.sign_mask(high) } else { self.bits_like(low, 0) };
        let (vacated, filled) = (self.select(whole, fill, moved), self.select(whole, moved, mixed));
        if op == Op::Shl { [vacated, filled] } else { [filled, vacated] }
    }

    fn split_funnel(&mut self, high: Halves, low: Value, amount: Value) -> Halves {
        let low = self.halves(low);
        let (whole, rest) = self.split_amount(amount);
        let all = [low[0], low[1], high[0], high[1]];
        let window = [0, 1, 2].map(|at| self.select(whole, all[at + 1], all[at]));
        [0, 1].map(|at| self.funnel(Op::FunnelShr, window[at + 1], window[at], rest))
    }

    fn funnel(&mut self, op: Op, high: Value, low: Value, amount: Value) -> Value {
        match (self.function().as_constant(amount), op) {
            (Some(0), Op::FunnelShl) => high,
            (Some(0), _) => low,
            _ => self.apply(op, &[high, low, amount]),
        }
    }
}
