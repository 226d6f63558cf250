//! Proves that allocated code computes what the function did, sharing nothing with the allocator.
//!
//! It follows, for each register, lane and stack slot, the set of values that it is known to hold,
//! through the real moves and spill code, to a fixed point over the graph of each file. It checks:
//!
//! - every source is read from a register that holds it, on every path;
//! - tuples are aligned, and fixed, tied and early-clobber operands are honoured;
//! - every instruction is there once, glued ones in a row, and ordered ones in their order;
//! - no register is reserved, and all are reported as used.

mod added;
mod order;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use wavesmith_isa::{Class, Reg, Target};

use super::{Allocation, Error, Placed, Request};
use crate::ssa::{Binding, Block, File, Function, InstId, Kind, Slot, Temp};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
enum Place {
    Reg(u16),
    Lane(u16, i32),
    /// A byte offset into the frame, times the wave size where buffer instructions are used.
    Stack(i64),
}

impl Place {
    fn is_scalar(self) -> bool {
        matches!(self, Place::Reg(..256) | Place::Lane(..))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Value {
    Temp(u32),
    /// The frame's base plus this.
    Address(i64),
    /// The exclusive or of the values that two registers had: part of a swap.
    Mixed,
}

type Values = SmallVec<[Value; 2]>;
type State = FxHashMap<Place, Values>;

struct Checker<'a> {
    /// The function as it was before the allocator changed it.
    function: &'a Function,
    repeats: &'a FxHashMap<InstId, InstId>,
    allocation: &'a Allocation,
    target: Target,
    request: &'a Request,
    /// For each temp, the one that it is a copy of, or itself.
    roots: Vec<u32>,
}

pub(super) fn check(
    function: &Function,
    repeats: &FxHashMap<InstId, InstId>,
    allocation: &Allocation,
    target: Target,
    request: &Request,
) -> Result<(), Error> {
    let mut roots: Vec<u32> = (0..=function.temp_count).collect();
    for &inst in function.blocks.values().flat_map(|data| &data.insts) {
        if function.insts[inst].kind == Kind::Copy {
            for (result, source) in function.results(inst).zip(function.sources(inst)) {
                roots[result.index()] = roots[source.index()];
            }
        }
    }
    let checker = Checker { function, repeats, allocation, target, request, roots };
    function.blocks.keys().try_for_each(|block| checker.check_order(block))?;
    checker.check_values()
}

fn fault(line: u32, what: String) -> Error {
    Error { line, message: format!("internal error: register allocation is wrong: {what}") }
}

impl Checker<'_> {
    fn value(&self, temp: Temp) -> Value {
        Value::Temp(self.roots[temp.index()])
    }

    /// States only shrink from one round to the next, so a fault in any round is real.
    fn check_values(&self) -> Result<(), Error> {
        let mut exits: Vec<Option<State>> = vec![None; self.function.blocks.len()];
        let has_loop = self.function.blocks.keys().any(|block| {
            let Function { wave, lane, .. } = self.function;
            wave.preds(block).iter().chain(lane.preds(block)).any(|&pred| pred >= block)
        });
        loop {
            let mut changed = false;
            for block in self.function.blocks.keys() {
                let mut state = self.entry_state(block, &exits);
                self.run(block, &mut state)?;
                changed |= exits[block.index()].as_ref() != Some(&state);
                exits[block.index()] = Some(state);
            }
            if !changed || !has_loop {
                return Ok(());
            }
        }
    }

    fn entry_state(&self, block: Block, exits: &[Option<State>]) -> State {
        let mut state = State::default();
        for file in [File::Scalar, File::Vector] {
            let is_scalar = file == File::Scalar;
            let mut met: Option<State> = None;
            // Phis that every edge so far has left undefined: any place may yet turn out to hold them.
            let mut open: Vec<Value> =
                self.phis_on_edge(block, is_scalar, 0).map(|(r, _)| r).collect();
            for (edge, pred) in self.function.graph(file).preds(block).iter().enumerate() {
                let Some(exit) = &exits[pred.index()] else { continue };
                let phis: Vec<_> = self.phis_on_edge(block, is_scalar, edge).collect();
                let arriving = arrive(exit, is_scalar, &phis);
                let undefined = phis.iter().filter(|(_, source)| source.is_none());
                let undefined: Vec<Value> = undefined.map(|&(result, _)| result).collect();
                met = Some(match met {
                    None => arriving,
                    Some(met) => meet((met, &open), (arriving, &undefined)),
                });
                open.retain(|result| undefined.contains(result));
            }
            state.extend(met.unwrap_or_default());
            if !open.is_empty() {
                state.entry(ANYWHERE[usize::from(!is_scalar)]).or_default().extend(open);
            }
        }
        state
    }

    fn phis_on_edge(
        &self,
        block: Block,
        is_scalar: bool,
        edge: usize,
    ) -> impl Iterator<Item = (Value, Option<Value>)> {
        let phis = self.function.blocks[block].phis.iter();
        phis.filter(move |phi| phi.result.is_scalar() == is_scalar).map(move |phi| {
            let source = self.function.temps(phi.sources)[edge];
            (self.value(phi.result), (!source.is_undefined()).then(|| self.value(source)))
        })
    }

    fn run(&self, block: Block, state: &mut State) -> Result<(), Error> {
        let insts = &self.function.blocks[block].insts;
        if let Some(&entry) =
            insts.first().filter(|&&id| self.function.insts[id].kind == Kind::Entry)
        {
            for binding in self.function.bindings(entry) {
                let list = self.function.temps(binding.temps);
                for (&temp, number) in list.iter().zip(binding.fixed.unwrap_or(0)..) {
                    let place = Place::Reg((temp.file() as u16) << 8 | number);
                    state.insert(place, smallvec![self.value(temp)]);
                }
            }
        }
        let mut swapped = None;
        for placed in self.allocation.block(block) {
            match placed.origin {
                Some(id) => {
                    self.original(self.repeats.get(&id).copied().unwrap_or(id), placed, state)
                }
                None => self.added(block, self.allocation.inst(placed), state, &mut swapped),
            }
            .map_err(|what| fault(placed.line, format!("{what} in {block}")))?;
        }
        Ok(())
    }

    fn expect(&self, state: &State, temp: Temp, index: u16) -> Result<(), String> {
        let holds =
            |place| state.get(&place).is_some_and(|values| values.contains(&self.value(temp)));
        if temp.is_undefined() || holds(Place::Reg(index)) || ANYWHERE.into_iter().any(holds) {
            return Ok(());
        }
        Err(format!("{} does not hold {temp:?}", Reg::new(index, 1)))
    }

    fn original(&self, id: InstId, placed: &Placed, state: &mut State) -> Result<(), String> {
        let (bindings, regs) = (self.function.bindings(id), self.allocation.operands(placed));
        let operands = || bindings.iter().zip(regs).filter(|(binding, _)| binding.temps.len != 0);
        for (binding, &reg) in operands() {
            self.check_constraints(binding, reg, placed, bindings)
                .map_err(|what| format!("{reg} of {id} {what}"))?;
            let temps = self.function.temps(binding.temps).iter().filter(|_| !binding.written);
            for (&temp, index) in temps.zip(reg.index..) {
                self.expect(state, temp, index).map_err(|what| format!("{what} for {id}"))?;
            }
        }
        if let Kind::Deferred(index) = placed.kind
            && let Some(clobbers) = self.request.clobbers.get(index as usize)
        {
            state.retain(|place, _| match *place {
                _ if ANYWHERE.contains(place) => true,
                Place::Reg(index) | Place::Lane(index, _) => !clobbers.overlaps(Reg::new(index, 1)),
                Place::Stack(_) => true,
            });
        }
        for (binding, &reg) in operands().filter(|(binding, _)| binding.written) {
            for (&temp, index) in self.function.temps(binding.temps).iter().zip(reg.index..) {
                state.insert(Place::Reg(index), smallvec![self.value(temp)]);
            }
        }
        Ok(())
    }

    fn check_constraints(
        &self,
        binding: &Binding,
        reg: Reg,
        placed: &Placed,
        all: &[Binding],
    ) -> Result<(), &'static str> {
        let regs = self.allocation.operands(placed);
        let alignment = match reg.is_scalar() {
            true => self.target.sgpr_alignment(reg.count),
            false => self.target.vgpr_alignment(reg.count),
        };
        let inst = self.allocation.inst(placed);
        let is_matrix = placed.kind == Kind::Real && inst.is(Class::MFMA | Class::WMMA);
        let is_early =
            binding.early_clobber || is_matrix && (reg.count > 4 || inst.is(Class::WMMA));
        let collides = |(index, (other, &its)): (usize, (&Binding, &Reg))| {
            let is_addend = is_matrix && other.slot == Slot::Src(2);
            match other.written {
                _ if std::ptr::eq(other, binding) || !its.overlaps(reg) => false,
                _ if binding.tied == Some(index as u8) => false,
                true => true,
                false => {
                    if is_addend {
                        its != reg
                    } else {
                        is_early
                    }
                }
            }
        };
        let rules = [
            (u32::from(reg.count) == binding.temps.len, "has the wrong width"),
            (binding.fixed.is_none_or(|first| first == reg.number()), "is not its fixed register"),
            (
                binding.fixed.is_some() || reg.number().is_multiple_of(alignment.into()),
                "is misaligned",
            ),
            (binding.tied.is_none_or(|tied| regs[usize::from(tied)] == reg), "is not tied"),
            (
                !binding.written || !all.iter().zip(regs).enumerate().any(collides),
                "overlaps an operand",
            ),
            (!binding.written || self.is_writable(reg), "is reserved, or not reported as used"),
        ];
        rules.into_iter().try_for_each(|(holds, otherwise)| holds.then_some(()).ok_or(otherwise))
    }

    fn is_writable(&self, reg: Reg) -> bool {
        let is_used = |index: usize| self.allocation.used.overlaps(Reg::new(index as u16, 1));
        reg.indices().all(is_used)
            && !self.request.reserved.overlaps(reg)
            && !self.allocation.lane_vgprs.iter().any(|holder| holder.overlaps(reg))
    }
}

/// For each graph, a stand-in that holds the values which are undefined on all paths seen so far.
const ANYWHERE: [Place; 2] = [Place::Lane(0, -1), Place::Stack(-1)];

/// The state of one graph after an edge: each phi's result is wherever its source was.
fn arrive(exit: &State, is_scalar: bool, phis: &[(Value, Option<Value>)]) -> State {
    let mut state = State::default();
    for (&place, values) in exit.iter().filter(|(place, _)| place.is_scalar() == is_scalar) {
        let kept = values.iter().filter(|&&value| phis.iter().all(|&(result, _)| result != value));
        let is_fed =
            |(_, source): &&(Value, Option<Value>)| source.is_some_and(|s| values.contains(&s));
        let values: Values =
            kept.copied().chain(phis.iter().filter(is_fed).map(|phi| phi.0)).collect();
        state.extend((!values.is_empty()).then_some((place, values)));
    }
    state
}

/// What two edges agree on. Each comes with the phis that it leaves undefined.
fn meet((a, open_a): (State, &[Value]), (b, open_b): (State, &[Value])) -> State {
    let holds = |state: &State, place: &Place, value: &Value| {
        state.get(place).is_some_and(|values| values.contains(value))
    };
    let allows = |state: &State, open: &[Value], place: &Place, value: &Value| {
        open.contains(value)
            || holds(state, place, value)
            || ANYWHERE.iter().any(|anywhere| holds(state, anywhere, value))
    };
    let mut met = State::default();
    for (own, other, open) in [(&a, &b, open_b), (&b, &a, open_a)] {
        for (place, values) in own {
            for value in values.iter().filter(|value| allows(other, open, place, value)) {
                if !holds(&met, place, value) {
                    met.entry(*place).or_default().push(*value);
                }
            }
        }
    }
    met
}
