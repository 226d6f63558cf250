//! Known bits and ranges of every scalar integer, in one forward pass.

use cranelift_entity::EntityRef;

use super::known::low_bits;
use super::{Counter, Known};
use crate::{Block, Flags, Function, IntPredicate, Intrinsic, Op, Type, Value};

const NOT_COMPUTED: u32 = u32::MAX;

/// Vectors, pointers, floats and integers over 64 bits are not tracked.
pub struct Facts {
    places: Vec<u32>,
    known: Vec<Known>,
}

impl Facts {
    /// Knows only constants, until [`Self::learn`] is called.
    pub fn new(function: &Function) -> Self {
        let count = function.value_count();
        Self { places: vec![NOT_COMPUTED; count], known: Vec::with_capacity(count / 4) }
    }

    /// `order` is a reverse postorder.
    pub fn compute(function: &Function, order: &[Block]) -> Self {
        let mut this = Self::new(function);
        for &block in order {
            for &inst in &function.blocks[block].insts {
                if Self::tracks(function.ty(inst)) {
                    this.learn(inst, this.derive(function, inst));
                }
            }
        }
        this
    }

    #[inline]
    pub fn tracks(ty: Type) -> bool {
        (Type::I1..=Type::I64).contains(&ty)
    }

    /// Nothing is known of a value made since the analysis. For a type that is not tracked, the
    /// answer is that of an unknown integer of its width, or of 64 bits if it is wider.
    #[inline]
    pub fn get(&self, function: &Function, value: Value) -> Known {
        if let Some(known) =
            self.places.get(value.index()).and_then(|&at| self.known.get(at as usize))
        {
            return *known;
        }
        let node = &function[value];
        match node.op {
            Op::Const if Self::tracks(node.ty) => Known::exactly(node.imm, node.ty.element_bits()),
            _ => Known::any(node.ty.bits()),
        }
    }

    #[inline]
    pub fn learn(&mut self, value: Value, known: Known) {
        if value.index() >= self.places.len() {
            self.places.resize(value.index() + 64, NOT_COMPUTED);
        }
        self.places[value.index()] = self.known.len() as u32;
        self.known.push(known);
    }

    /// Whether an `Add`, `Sub`, `Mul` or `Shl` is exact on signed numbers, by its flag or by ranges.
    pub fn has_no_signed_wrap(&self, function: &Function, inst: Value) -> bool {
        let (node, args) = (&function[inst], function.args(inst));
        node.flags.contains(Flags::NO_SIGNED_WRAP)
            || Self::tracks(node.ty)
                && exact_range(node.op, self.get(function, args[0]), self.get(function, args[1]))
                    .is_some_and(|range| fits(range, node.ty.element_bits()))
    }

    /// Like [`Self::has_no_signed_wrap`], for unsigned numbers.
    pub fn has_no_unsigned_wrap(&self, function: &Function, inst: Value) -> bool {
        let (node, args) = (&function[inst], function.args(inst));
        let width = node.ty.element_bits();
        if node.flags.contains(Flags::NO_UNSIGNED_WRAP) || !Self::tracks(node.ty) {
            return node.flags.contains(Flags::NO_UNSIGNED_WRAP);
        }
        let [a, b] = [0, 1].map(|at| self.get(function, args[at]).unsigned_range(width));
        let largest = match node.op {
            Op::Add => a.1.checked_add(b.1),
            Op::Sub => a.0.checked_sub(b.1),
            Op::Mul => a.1.checked_mul(b.1),
            _ => (b.1 < 64).then(|| a.1.checked_mul(1 << b.1)).flatten(),
        };
        largest.is_some_and(|largest| largest <= low_bits(width))
    }

    /// What follows for an instruction of a tracked type from the facts about its arguments.
    pub fn derive(&self, function: &Function, inst: Value) -> Known {
        let (node, args) = (&function[inst], function.args(inst));
        let width = node.ty.element_bits();
        let get = |at: usize| self.get(function, args[at]);
        let source = || Some(function.ty(args[0])).filter(|&ty| Self::tracks(ty)).map(Type::bits);
        let any = Known::any(width);
        match node.op {
            Op::Add | Op::Sub | Op::Mul | Op::Shl => {
                arithmetic(node.op, get(0), get(1), node.flags, width)
            }
            Op::And | Op::Or | Op::Xor => logic(node.op, get(0), get(1), width),
            Op::LShr | Op::AShr => shift_right(node.op, get(0), get(1), width),
            Op::UDiv | Op::URem | Op::SDiv | Op::SRem | Op::UMulHi | Op::USubSat => {
                quotient(node.op, get(0), get(1), width)
            }
            Op::UMin | Op::UMax | Op::SMin | Op::SMax => extreme(node.op, get(0), get(1)),
            Op::CountOnes | Op::LeadingZeros | Op::TrailingZeros => {
                Known::at_most(width.into(), width)
            }
            Op::ICmp(predicate) => source()
                .and_then(|from| get(0).compare(predicate, get(1), from))
                .map_or(any, |holds| Known::exactly(holds.into(), 1)),
            Op::SExt => get(0),
            Op::ZExt if node.flags.contains(Flags::NON_NEGATIVE) => get(0).within(0, i64::MAX),
            Op::ZExt => zero_extend(get(0), function.ty(args[0]).bits(), width),
            Op::Trunc => match get(0) {
                _ if source().is_none() => any,
                known if known.fits_signed(width) => known,
                known => Known::from_bits(known.zeros, known.ones, width),
            },
            Op::Select => get(1).either(get(2)),
            Op::Phi => self
                .counter(function, inst)
                .unwrap_or_else(|| (0..args.len()).map(get).reduce(Known::either).unwrap_or(any)),
            Op::Intrinsic(intrinsic) => self.intrinsic(function, intrinsic, args, width),
            _ => any,
        }
    }

    fn intrinsic(
        &self,
        function: &Function,
        which: Intrinsic,
        args: &[Value],
        width: u32,
    ) -> Known {
        use Intrinsic::*;
        let get = |at: usize| self.get(function, args[at]);
        let id =
            |axis| Known::at_most((function.attributes.workitem_limit(axis) - 1).into(), width);
        match which {
            WorkitemIdX => id(0),
            WorkitemIdY => id(1),
            WorkitemIdZ => id(2),
            WaveId => Known::at_most(31, width),
            MbcntLo | MbcntHi => {
                arithmetic(Op::Add, Known::at_most(32, width), get(1), Flags::empty(), width)
            }
            // Only an active lane is read, so what holds in every lane holds of the result.
            ReadFirstLane => get(0),
            UnsignedField => match get(2).as_constant() {
                Some(bits @ 0..32) => Known::at_most(low_bits(bits as u32), width),
                _ => Known::any(width),
            },
            MulU24 if get(0).fits_unsigned(24) && get(1).fits_unsigned(24) => {
                arithmetic(Op::Mul, get(0), get(1), Flags::empty(), width)
            }
            _ => Known::any(width),
        }
    }

    /// A phi that moves by a constant step is bounded by its start and by its loop's test.
    fn counter(&self, function: &Function, phi: Value) -> Option<Known> {
        use IntPredicate::*;
        let counter = Counter::of(function, phi)?;
        let (start, step) = (self.get(function, counter.start), counter.step);
        let width = function.ty(phi).element_bits();
        let fixed = low_bits(step.trailing_zeros());
        let mut known = Known::from_bits(start.zeros & fixed, start.ones & fixed, width);
        let exact = function[counter.next].flags.contains(Flags::NO_SIGNED_WRAP);
        let limit = counter.test.and_then(|test| {
            let bound = self.get(function, test.bound);
            let lead = if test.on_next { 0 } else { step };
            let unsigned_is_signed = bound.min >= 0 && start.min >= 0;
            let last = match test.predicate {
                Slt if step > 0 => bound.max.checked_sub(1)?,
                Ult if step > 0 && unsigned_is_signed => bound.max - 1,
                Sle if step > 0 => bound.max,
                Sgt if step < 0 => bound.min.checked_add(1)?,
                Sge if step < 0 => bound.min,
                _ => {
                    let steps = i64::try_from(counter.trip_count(function)? - 1).ok()?;
                    return start.min.checked_add(steps.checked_mul(step)?);
                }
            };
            last.checked_add(lead)
        });
        let room = Known::any(width);
        if let Some(limit) = limit {
            let (min, max) = (start.min.min(limit), start.max.max(limit));
            let beyond = if step > 0 { max } else { min }.checked_add(step);
            if exact || beyond.is_some_and(|beyond| (room.min..=room.max).contains(&beyond)) {
                known = if step > 0 {
                    known.within(start.min, max)
                } else {
                    known.within(min, start.max)
                };
            }
        } else if exact {
            known = if step > 0 {
                known.within(start.min, room.max)
            } else {
                known.within(room.min, start.max)
            };
        }
        Some(known)
    }
}

fn fits((min, max): (i128, i128), width: u32) -> bool {
    let room = Known::any(width);
    min >= room.min.into() && max <= room.max.into()
}

/// The bounds of the result if it did not wrap.
#[inline]
fn exact_range(op: Op, a: Known, b: Known) -> Option<(i128, i128)> {
    let [a_min, a_max, b_min, b_max] = [a.min, a.max, b.min, b.max].map(i128::from);
    let product = |b_min: i128, b_max: i128| {
        let ends = [a_min * b_min, a_min * b_max, a_max * b_min, a_max * b_max];
        (
            ends[0].min(ends[1]).min(ends[2]).min(ends[3]),
            ends[0].max(ends[1]).max(ends[2]).max(ends[3]),
        )
    };
    match op {
        Op::Add => Some((a_min + b_min, a_max + b_max)),
        Op::Sub => Some((a_min - b_max, a_max - b_min)),
        Op::Mul => Some(product(b_min, b_max)),
        _ => (b.min >= 0 && b.max < 63).then(|| product(1 << b.min, 1 << b.max)),
    }
}

#[inline]
fn arithmetic(op: Op, a: Known, b: Known, flags: Flags, width: u32) -> Known {
    let (zeros, ones) = match op {
        Op::Add => sum_bits(a, b.zeros, b.ones, 0),
        Op::Sub => sum_bits(a, b.ones, b.zeros, 1),
        Op::Mul => (low_bits(a.trailing_zeros() + b.trailing_zeros()), 0),
        _ => match b.as_constant() {
            Some(by @ 0..64) => (a.zeros << by | low_bits(by as u32), a.ones << by),
            _ => (low_bits(a.trailing_zeros()), 0),
        },
    };
    let known = Known::from_bits(zeros, ones, width);
    match exact_range(op, a, b) {
        Some(range) if flags.contains(Flags::NO_SIGNED_WRAP) || fits(range, width) => {
            let clamp = |end: i128| end.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
            known.within(clamp(range.0), clamp(range.1))
        }
        _ => known,
    }
}

/// A bit of a sum is known where both addends are, and the least and greatest sums carry alike.
#[inline]
fn sum_bits(a: Known, zeros: u64, ones: u64, carry: u64) -> (u64, u64) {
    let least = a.ones.wrapping_add(ones).wrapping_add(carry);
    let greatest = (!a.zeros).wrapping_add(!zeros).wrapping_add(carry);
    let known = (a.zeros | a.ones) & (zeros | ones) & !(least ^ greatest);
    (!least & known, least & known)
}

#[inline]
fn logic(op: Op, a: Known, b: Known, width: u32) -> Known {
    let (zeros, ones) = match op {
        Op::And => (a.zeros | b.zeros, a.ones & b.ones),
        Op::Or => (a.zeros & b.zeros, a.ones | b.ones),
        _ => (a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros),
    };
    let known = Known::from_bits(zeros, ones, width);
    let cap = |side: Known| if side.min >= 0 { side.max } else { i64::MAX };
    match op {
        Op::And => known.within(i64::MIN, cap(a).min(cap(b))),
        _ => known.within(i64::MIN, cap(a).saturating_add(cap(b))),
    }
}

fn shift_right(op: Op, a: Known, b: Known, width: u32) -> Known {
    let (min, max) = a.unsigned_range(width);
    match (op, b.as_constant().filter(|by| (0..width.into()).contains(by))) {
        (_, Some(0)) => a,
        (Op::LShr, Some(by)) => {
            let mask = low_bits(width);
            Known::from_bits(!((!a.zeros & mask) >> by), (a.ones & mask) >> by, width)
                .within((min >> by) as i64, (max >> by) as i64)
        }
        (Op::LShr, None) => Known::at_most(max >> b.min.clamp(0, 63), width),
        (_, Some(by)) => {
            let [zeros, ones] = [a.zeros, a.ones].map(|bits| (bits as i64 >> by) as u64);
            Known { zeros, ones, min: a.min >> by, max: a.max >> by }
        }
        (_, None) => Known::any(width).within(a.min.min(0), a.max.max(0)),
    }
}

fn quotient(op: Op, a: Known, b: Known, width: u32) -> Known {
    let ((_, a_max), (b_min, b_max)) = (a.unsigned_range(width), b.unsigned_range(width));
    let any = Known::any(width);
    match op {
        Op::UDiv => Known::at_most(a_max / b_min.max(1), width),
        Op::URem => Known::at_most(a_max.min(b_max.saturating_sub(1)), width),
        Op::UMulHi => {
            Known::at_most(((u128::from(a_max) * u128::from(b_max)) >> width) as u64, width)
        }
        Op::USubSat => Known::at_most(a_max, width),
        Op::SDiv if b.min > 0 => any.within(a.min.min(0) / b.min, a.max.max(0) / b.min),
        Op::SRem if b.min > 0 => any.within(a.min.clamp(1 - b.max, 0), a.max.clamp(0, b.max - 1)),
        Op::SRem => any.within(a.min.min(0), a.max.max(0)),
        _ => any,
    }
}

fn extreme(op: Op, a: Known, b: Known) -> Known {
    let either = a.either(b);
    match op {
        Op::SMin => either.within(i64::MIN, a.max.min(b.max)),
        Op::SMax => either.within(a.min.max(b.min), i64::MAX),
        Op::UMin => [a, b]
            .into_iter()
            .filter(|side| side.min >= 0)
            .fold(either, |known, side| known.within(0, side.max)),
        _ => either,
    }
}

fn zero_extend(known: Known, from: u32, width: u32) -> Known {
    let (mask, (min, max)) = (low_bits(from), known.unsigned_range(from));
    Known::from_bits(known.zeros | !mask, known.ones & mask, width).within(min as i64, max as i64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evaluate;

    const WIDTH: u32 = 4;

    fn admits(known: Known, bits: u64) -> bool {
        let exact = Known::exactly(bits, WIDTH);
        exact.either(known) == known
    }

    /// The facts about every pair of numbers, with all the numbers that each admits.
    fn samples() -> Vec<(Known, Vec<u64>)> {
        let pairs = (0..16).flat_map(|a| (a..16).step_by(2 - a as usize % 2).map(move |b| (a, b)));
        pairs
            .map(|(a, b)| Known::exactly(a, WIDTH).either(Known::exactly(b, WIDTH)))
            .map(|known| (known, (0..16).filter(|&bits| admits(known, bits)).collect()))
            .collect()
    }

    #[test]
    fn every_rule_admits_every_result() {
        use IntPredicate::*;
        use Op::*;
        let ops = [Add, Sub, Mul, Shl, And, Or, Xor, LShr, AShr, UDiv, URem, SDiv, SRem, UMulHi];
        let tests = [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge].map(ICmp);
        let (ty, samples) = (Type::int(WIDTH), samples());
        let mut function = Function::default();
        let args = [0, 1].map(|_| function.create(Block::ENTRY, Load, ty, &[], 0));
        for op in ops.into_iter().chain([USubSat, UMin, UMax, SMin, SMax]).chain(tests) {
            let result_ty = if matches!(op, ICmp(_)) { Type::I1 } else { ty };
            let inst = function.create(Block::ENTRY, op, result_ty, &args, 0);
            for (a, b) in samples.iter().flat_map(|a| samples.iter().map(move |b| (a, b))) {
                let mut facts = Facts::new(&function);
                facts.learn(args[0], a.0);
                facts.learn(args[1], b.0);
                let known = facts.derive(&function, inst);
                for (&x, &y) in a.1.iter().flat_map(|x| b.1.iter().map(move |y| (x, y))) {
                    if let Some(bits) = evaluate(op, result_ty, ty, 0, &[x.into(), y.into()]) {
                        let exact = Known::exactly(bits as u64, result_ty.bits());
                        assert_eq!(exact.either(known), known, "{op:?} {x} {y}");
                    }
                }
            }
        }
    }
}
