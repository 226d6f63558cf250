//! What is known of the registers that decide scalar branches, so that paths can be ruled out.
//!
//! Hand-written kernels wait only on the paths that can happen: a loop's first trip, the tail
//! that the remainder of its count picks, or one arm for each wave of the workgroup.

mod count;
mod division;
mod value;

use count::Count;
use division::Division;
use value::{Order, Value};
use wavesmith_isa::{Inst, Op, Operand, Reg, Type};

use crate::code::{Code, Id};
use crate::effects::{Access, Class};
use crate::program::Entry;

/// A counter that may be further than this past its bound says nothing of that bound.
const MAX_EXCESS: i64 = 1 << 16;
/// The bits of `v0` that hold a work-item's first id at a kernel's entry.
const ID_BITS: u32 = 10;

#[derive(Clone, Copy, PartialEq)]
enum Test {
    Equal(Operand, Operand),
    Less(Order, Operand, Operand),
}

/// Two registers that were compared, in the order of the comparison.
type Pair = (Order, Operand, Operand);

/// What holds on every path to one place.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Facts {
    /// A vector register's holds in each lane that was active at the entry.
    values: Vec<(Reg, Value)>,
    /// The first of each pair is at most so much more than the second.
    excesses: Vec<(Pair, i64)>,
    /// SCC is set exactly if the test has this outcome.
    scc: Option<(Test, bool)>,
    counts: Vec<(Reg, Count)>,
    /// Pairs of scalar registers that hold the same.
    copies: Vec<(Reg, Reg)>,
    division: Option<Division>,
    /// EXEC is not zero.
    has_lanes: bool,
}

impl Facts {
    pub(crate) fn at_entry(code: &Code) -> Facts {
        let mut facts = Facts { has_lanes: code.entry == Entry::Kernel, ..Facts::default() };
        if let (Entry::Kernel, Some(size @ 1..)) = (code.entry, code.max_group_size) {
            facts.set(Reg::vgpr(0, 1).into(), Value::new(ID_BITS, 0, i64::from(size) - 1));
        }
        facts
    }

    fn get(&self, operand: Operand) -> Value {
        let known = self.values.iter().find(|(reg, _)| operand.reg() == Some(*reg));
        let constant = || operand.constant_bits(Type::I32).map(|it| Value::constant(it as i64));
        known.map(|&(_, value)| value).or_else(constant).unwrap_or(Value::ANY)
    }

    fn set(&mut self, operand: Operand, value: Value) {
        let Some(reg) = operand.reg().filter(|_| is_tracked(operand)) else { return };
        self.values.retain(|(other, _)| *other != reg);
        self.values.extend((value != Value::ANY).then_some((reg, value)));
    }

    fn count(&self, operand: Operand) -> Option<Count> {
        let recorded = self.counts.iter().find(|(reg, _)| operand.reg() == Some(*reg));
        let constant = self.get(operand).as_constant().map(|it| Count::constant(it as u32));
        constant.or(recorded.map(|&(_, count)| count))
    }

    fn are_copies(&self, one: Reg, other: Reg) -> bool {
        one == other || self.copies.iter().any(|&pair| pair == (one, other) || pair == (other, one))
    }

    fn excess(&self, pair @ (order, left, right): Pair) -> i64 {
        let by_bounds = self.get(left).bounds(order).1 - self.get(right).bounds(order).0;
        let recorded = self.excesses.iter().filter(|(other, _)| *other == pair);
        recorded.fold(by_bounds, |least, &(_, excess)| least.min(excess))
    }

    fn forget(&mut self, written: Access) {
        let is_lost = |operand: Operand| operand.reg().is_some_and(|reg| written.touches(reg));
        self.values.retain(|&(reg, _)| !written.touches(reg));
        self.counts.retain(|&(reg, _)| !written.touches(reg));
        self.copies.retain(|&(one, other)| !written.touches(one) && !written.touches(other));
        self.excesses.retain(|&((_, left, right), _)| !is_lost(left) && !is_lost(right));
        self.scc.take_if(|&mut (Test::Equal(left, right) | Test::Less(_, left, right), _)| {
            written.touches(Reg::SCC) || is_lost(left) || is_lost(right)
        });
    }

    pub(crate) fn step(&mut self, code: &Code, id: Id) {
        let class = code.class(id);
        if class.contains(Class::CALL)
            || class.contains(Class::INDEXES_REGISTERS | Class::M0_INDEXED)
        {
            return *self = Facts::default();
        }
        let inst = code.inst(id);
        let division = Division::after(self, inst, code.accesses(id));
        let result = self.remainder(division.as_ref(), inst).unwrap_or_else(|| self.result(inst));
        let (counted, count) = (self.excesses_after_counting(inst), self.count_after(inst));
        self.division = division;
        code.accesses(id).iter().filter(|it| it.writes()).for_each(|&it| self.forget(it));
        if class.intersects(Class::WRITES_EXEC | Class::INDEXES_REGISTERS) {
            self.values.retain(|(reg, _)| !reg.is_vgpr());
            (self.division, self.has_lanes) = (None, false);
        }
        if result != Value::ANY {
            self.set(inst.dst[0], result);
        }
        self.excesses.extend(counted);
        self.counts.extend(inst.dst[0].reg().zip(count));
        self.copies.extend(copy(inst));
        self.scc = comparison(inst).or(self.scc);
    }

    fn result(&self, inst: &Inst) -> Value {
        let [a, b] = [0, 1].map(|slot| move || self.get(inst.src[slot]));
        let immediate = Value::constant((inst.imm as i16).into());
        // Only what comes from a known vector register was made under the entry's EXEC.
        let is_by_lane = || division::is_plain(inst) && inst.src[1].is_vgpr() && b() != Value::ANY;
        match inst.op {
            Op::S_MOV_B32 | Op::V_READFIRSTLANE_B32 => a(),
            Op::S_MOVK_I32 => immediate,
            Op::S_ADDK_I32 => self.get(inst.dst[0]).plus(immediate),
            Op::S_ADD_U32 | Op::S_ADD_I32 => a().plus(b()),
            Op::S_SUB_U32 | Op::S_SUB_I32 => a().minus(b()),
            Op::S_AND_B32 => a().and(b()),
            Op::S_LSHR_B32 => a().shifted_right(b()),
            Op::V_AND_B32 if is_by_lane() => a().and(b()),
            Op::V_LSHRREV_B32 if is_by_lane() => b().shifted_right(a()),
            _ => Value::ANY,
        }
    }

    /// The result of `inst`, if it ends `division` with the remainder.
    fn remainder(&self, division: Option<&Division>, inst: &Inst) -> Option<Value> {
        let (dividend, divisor) = division?.remainder_in(inst.dst[0].reg()?)?;
        let known = self.count(dividend.into()).and_then(|count| count.remainder(divisor));
        let (least, most) = known.map_or((0, divisor - 1), |it| (it, it));
        Some(Value::between(least.into(), most.into()))
    }

    /// By how much `inst` counts its result up.
    fn stride(&self, inst: &Inst) -> Option<i64> {
        let counter = inst.dst[0];
        let stride = match inst.op {
            Op::S_ADDK_I32 => Some((inst.imm as i16).into()),
            Op::S_ADD_U32 | Op::S_ADD_I32 if inst.src[..2].contains(&counter) => {
                self.get(inst.src[usize::from(inst.src[0] == counter)]).as_constant()
            }
            _ => None,
        };
        stride.filter(|it| (0..MAX_EXCESS).contains(it))
    }

    fn count_after(&self, inst: &Inst) -> Option<Count> {
        let source = copy(inst).map_or(inst.dst[0], |(_, source)| source.into());
        let &(_, count) = self.counts.iter().find(|(reg, _)| source.reg() == Some(*reg))?;
        count.plus(if copy(inst).is_some() { 0 } else { self.stride(inst)? as u32 })
    }

    /// If `inst` counts a register up, that one's excesses afterwards. Should the count wrap, it
    /// becomes smaller, so they hold all the more.
    fn excesses_after_counting(&self, inst: &Inst) -> Vec<(Pair, i64)> {
        let Some(stride) = self.stride(inst) else { return Vec::new() };
        let counted = self.excesses.iter().filter(|((_, left, _), _)| *left == inst.dst[0]);
        counted.map(|&(pair, excess)| (pair, excess + stride)).collect()
    }

    /// What holds once a branch has gone one way; `None` if it cannot go that way.
    pub(crate) fn after_branch(&self, branch: &Inst, is_taken: bool) -> Option<Facts> {
        let mut facts = self.clone();
        let (is_set, (test, outcome)) = match (branch.op, self.scc) {
            (Op::S_CBRANCH_SCC1, Some(scc)) => (is_taken, scc),
            (Op::S_CBRANCH_SCC0, Some(scc)) => (!is_taken, scc),
            _ => return Some(facts),
        };
        match (test, is_set == outcome) {
            (Test::Less(order, left, right), true) => facts.assume((order, left, right), -1)?,
            (Test::Less(order, left, right), false) => facts.assume((order, right, left), 0)?,
            (Test::Equal(left, right), true) => {
                facts.assume((Order::Unsigned, left, right), 0)?;
                facts.assume((Order::Unsigned, right, left), 0)?;
            }
            (Test::Equal(left, right), false) => {
                facts.set(left, self.get(left).other_than(self.get(right))?);
                facts.set(right, self.get(right).other_than(self.get(left))?);
            }
        }
        Some(facts)
    }

    /// Learns that the first of the pair is at most `excess` more than the second.
    fn assume(&mut self, pair @ (order, left, right): Pair, excess: i64) -> Option<()> {
        let (a, b) = (self.get(left), self.get(right));
        let shortfall = self.excess((order, right, left));
        if -shortfall > excess {
            return None;
        }
        let below = a.within(order, i64::MIN, b.bounds(order).1 + excess)?;
        // A counter that has just passed its bound gives the bound its own phase.
        let near = b.plus(Value::between(-shortfall, excess));
        let is_near = shortfall < MAX_EXCESS && near != Value::ANY && !near.contains(below);
        self.set(left, if is_near { near } else { below });
        self.set(right, b.within(order, a.bounds(order).0 - excess, i64::MAX)?);
        for (_, count) in self.counts.iter_mut().filter(|(reg, _)| left.reg() == Some(*reg)) {
            *count = count.at_most(order, b.bounds(order).1 + excess);
        }
        if excess.max(shortfall) <= 0 && is_scalar(left) && self.count(left).is_none() {
            self.counts.extend(left.reg().zip(self.count(right)));
        }
        if left != right && left.reg().is_some() && right.reg().is_some() {
            let excess = excess.min(self.excess(pair));
            self.excesses.retain(|(other, _)| *other != pair);
            self.excesses.push((pair, excess));
        }
        Some(())
    }

    /// Keeps what holds of `other` too, and says whether anything was lost.
    pub(crate) fn join(&mut self, other: &Facts, widens: bool) -> bool {
        let is_recorded = |pair: &Pair| self.excesses.iter().any(|(own, _)| own == pair);
        let others = other.excesses.iter().filter(|(pair, _)| !is_recorded(pair));
        let excesses = self.excesses.iter().chain(others).filter_map(|&(pair, _)| {
            let (own, theirs) = (self.excess(pair), other.excess(pair));
            let grows = widens && theirs > own && is_recorded(&pair);
            (own.max(theirs) < MAX_EXCESS && !grows).then_some((pair, own.max(theirs)))
        });
        let values =
            self.values.iter().map(|&(reg, it)| (reg, it.join(other.get(reg.into()), widens)));
        let constants = self.values.iter().filter(|(_, value)| value.as_constant().is_some());
        let mut counted: Vec<Reg> = constants.map(|&(reg, _)| reg).collect();
        counted.extend(self.counts.iter().map(|&(reg, _)| reg));
        counted.sort_unstable_by_key(|reg| reg.index);
        counted.dedup();
        let counts = counted.into_iter().filter(|&reg| is_scalar(reg.into())).filter_map(|reg| {
            Some((reg, self.count(reg.into())?.join(other.count(reg.into())?, widens)?))
        });
        let joined = Facts {
            counts: counts.collect(),
            copies: self.copies.iter().copied().filter(|&(a, b)| other.are_copies(a, b)).collect(),
            division: self.division.clone().filter(|_| self.division == other.division),
            has_lanes: self.has_lanes && other.has_lanes,
            values: values.filter(|(_, value)| *value != Value::ANY).collect(),
            excesses: excesses.collect(),
            scc: self.scc.filter(|_| self.scc == other.scc),
        };
        std::mem::replace(self, joined) != *self
    }
}

/// Constants, and the registers that nothing but an instruction changes.
fn is_tracked(operand: Operand) -> bool {
    match operand {
        Operand::Reg(reg) => is_scalar(operand) || reg.is_vgpr(),
        _ => operand.constant_bits(Type::I32).is_some(),
    }
}

fn is_scalar(operand: Operand) -> bool {
    operand.reg().is_some_and(|reg| reg.end() <= Reg::VCC.index)
}

/// The result and the source of a move between scalar registers.
fn copy(inst: &Inst) -> Option<(Reg, Reg)> {
    let is_copy = inst.op == Op::S_MOV_B32 && is_scalar(inst.dst[0]) && is_scalar(inst.src[0]);
    inst.dst[0].reg().zip(inst.src[0].reg()).filter(|_| is_copy)
}

/// The test that a comparison of 32-bit integers makes, and the outcome that sets SCC.
fn comparison(inst: &Inst) -> Option<(Test, bool)> {
    let (kind, rest) = inst.op.name().strip_prefix("s_cmp")?.split_once('_')?;
    let (relation, order, immediate) = match rest.split_once('_')? {
        (relation, "i32") => (relation, Order::Signed, i32::from(inst.imm as i16)),
        (relation, "u32") => (relation, Order::Unsigned, i32::from(inst.imm)),
        _ => return None,
    };
    let (a, b) = (inst.src[0], if kind == "k" { Operand::int(immediate) } else { inst.src[1] });
    let test = match relation {
        "eq" | "lg" => Test::Equal(a, b),
        "lt" | "ge" => Test::Less(order, a, b),
        _ => Test::Less(order, b, a),
    };
    (is_tracked(a) && is_tracked(b)).then_some((test, matches!(relation, "eq" | "lt" | "gt")))
}
