//! Induction variables that move by a constant step, and the trip counts of their loops.

use crate::{Block, Flags, Function, IntPredicate, Op, Value};

/// A phi of `start` and `next`, where `next` is the phi plus `step`.
#[derive(Clone, Copy, Debug)]
pub struct Counter {
    pub start: Value,
    pub next: Value,
    pub step: i64,
    pub test: Option<CounterTest>,
}

/// The back edge is taken exactly when the counter stands in this relation to `bound`.
#[derive(Clone, Copy, Debug)]
pub struct CounterTest {
    pub predicate: IntPredicate,
    pub bound: Value,
    /// Whether it is `next` that is compared, and not the phi.
    pub on_next: bool,
    /// The block that ends in the test.
    pub block: Block,
}

impl Counter {
    pub fn of(function: &Function, phi: Value) -> Option<Self> {
        let &[first, second] = function.args(phi) else { return None };
        let args = [first, second].map(|arg| function.resolve(arg));
        (0..2).find_map(|back| {
            let (next, start) = (args[back], args[1 - back]);
            let adds = match function.op(next) {
                Op::Or => function[next].flags.contains(Flags::DISJOINT),
                op => op == Op::Add,
            };
            if !adds || function.resolve(function.arg(next, 0)) != phi {
                return None;
            }
            let step = function.as_signed_constant(function.resolve(function.arg(next, 1)))?;
            (step != 0).then(|| Self { start, next, step, test: test(function, phi, next, back) })
        })
    }

    /// How many values the phi takes before the test fails, if its start and bound are constants.
    pub fn trip_count(&self, function: &Function) -> Option<u64> {
        use IntPredicate::*;
        let test = self.test?;
        let width = function.ty(self.start).element_bits();
        let signed = test.predicate.is_signed() || test.predicate == Ne;
        let number = |value| match signed {
            true => function.as_signed_constant(value).map(i128::from),
            false => function.as_constant(value).map(i128::from),
        };
        let (step, bound) = (i128::from(self.step), number(test.bound)?);
        let first = number(self.start)? + if test.on_next { step } else { 0 };
        let distance = (bound - first) * step.signum();
        let passes = match test.predicate {
            Ne if distance >= 0 && distance % step == 0 => distance,
            Ult | Slt if step > 0 => distance,
            Ugt | Sgt if step < 0 => distance,
            Ule | Sle if step > 0 => distance + 1,
            Uge | Sge if step < 0 => distance + 1,
            _ => return None,
        };
        let passes = (passes.max(0) + step.abs() - 1) / step.abs();
        let lowest = if signed { -(1i128 << (width - 1)) } else { 0 };
        let unwrapped = (lowest..lowest + (1 << width)).contains(&(first + passes * step));
        u64::try_from(passes + 1).ok().filter(|_| unwrapped)
    }
}

fn test(function: &Function, phi: Value, next: Value, back: usize) -> Option<CounterTest> {
    let mut edge = *function.blocks[function[phi].block].preds.get(back)?;
    if let ([_], &[above]) =
        (&function.blocks[edge.block].succs[..], &function.blocks[edge.block].preds[..])
    {
        edge = above;
    }
    let branch = *function.blocks[edge.block].insts.last()?;
    if function.op(branch) != Op::Branch {
        return None;
    }
    let condition = function.resolve(function.arg(branch, 0));
    let Op::ICmp(predicate) = function.op(condition) else { return None };
    let predicate = if edge.index == 0 { predicate } else { predicate.inverse() };
    let [left, right] = [0, 1].map(|at| function.resolve(function.arg(condition, at)));
    [(left, predicate, right), (right, predicate.swapped(), left)].into_iter().find_map(
        |(tested, predicate, bound)| {
            let test = CounterTest { predicate, bound, on_next: tested == next, block: edge.block };
            (tested == next || tested == phi).then_some(test)
        },
    )
}
