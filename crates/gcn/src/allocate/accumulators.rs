//! Moves the accumulators of matrix instructions from VGPRs to AGPRs.
//!
//! The addends and results of MFMAs and the phis between them form webs. A web moves as a whole,
//! with copies where other instructions write or read it.

use rustc_hash::FxHashMap;
use wavesmith_isa::{Class, Feature, Op, Operand, Target};

use super::edit::{Definition, Insertions};
use crate::ssa::{Binding, Block, File, Function, InstId, Instruction, Kind, Slot, Temp};

/// Moves the webs that need the fewest copies, until about `wanted` registers have moved or
/// `room` is used up. Returns whether any did.
pub(super) fn move_to_agprs(
    function: &mut Function,
    target: Target,
    wanted: u32,
    room: u32,
) -> bool {
    let mut webs = Webs::find(function);
    let chosen = webs.choose(function, target, wanted, room);
    if !chosen.contains(&true) {
        return false;
    }
    let mut mover = Mover {
        target,
        definitions: Definition::of_all(function),
        moved: (0..chosen.len()).map(|t| webs.is_member[t] && chosen[webs.root(t)]).collect(),
        insertions: Insertions::default(),
        copies: FxHashMap::default(),
    };
    function.blocks.keys().for_each(|block| mover.block(function, block));
    mover.insertions.apply(function);
    true
}

fn is_mfma(inst: &Instruction) -> bool {
    inst.kind == Kind::Real && inst.op.is(Class::MFMA)
}

/// The binding of an MFMA that its result accumulates onto.
fn addend(inst: &Instruction, bindings: &[Binding]) -> Option<usize> {
    let tied = bindings.iter().find_map(|binding| binding.tied).map(usize::from);
    let named = || bindings.iter().position(|binding| binding.slot == Slot::Src(2));
    tied.or_else(|| named().filter(|_| !inst.op.is(Class::SPARSE)))
}

/// Whether an instruction may read this source from AGPRs, other than as an addend.
fn takes_agprs(inst: &Instruction, binding: &Binding, target: Target) -> bool {
    let op = inst.op;
    let stores = op.is(Class::STORE) && !op.is(Class::TWO_ADDRESSES);
    inst.kind == Kind::Real
        && match binding.slot {
            Slot::Src(0 | 1) if op.is(Class::MFMA) => true,
            Slot::Src(1) => stores && target.has(Feature::UnifiedAgprs),
            _ => false,
        }
}

struct Webs {
    parents: Vec<u32>,
    /// Results of MFMAs, and phis that they flow into.
    is_member: Vec<bool>,
}

impl Webs {
    fn find(function: &Function) -> Webs {
        let count = function.temp_count as usize + 1;
        let mut webs = Webs { parents: (0..count as u32).collect(), is_member: vec![false; count] };
        let all = || function.blocks.values().flat_map(|data| data.insts.iter().copied());
        let mfmas: Vec<InstId> = all().filter(|&inst| is_mfma(&function.insts[inst])).collect();
        for result in mfmas.iter().flat_map(|&inst| function.results(inst)) {
            webs.is_member[result.index()] = result.file() == File::Vector;
        }
        // Backwards for what comes round a loop, then forwards for what leaves it.
        let phis: Vec<_> = function.blocks.values().flat_map(|data| &data.phis).collect();
        for phi in phis.iter().chain(phis.iter().rev()).chain(&phis) {
            for &source in function.temps(phi.sources) {
                if webs.is_member[source.index()] {
                    webs.is_member[phi.result.index()] = true;
                    webs.unite(phi.result, source);
                }
            }
        }
        for inst in mfmas {
            let (bindings, mut results) = (function.bindings(inst), function.results(inst));
            let Some(first) = results.next() else { continue };
            let addend = addend(&function.insts[inst], bindings).map(|index| bindings[index].temps);
            let addend = addend.iter().flat_map(|&list| function.temps(list)).copied();
            for temp in results.chain(addend) {
                if webs.is_member[temp.index()] {
                    webs.unite(first, temp);
                }
            }
        }
        webs
    }

    fn root(&self, mut index: usize) -> usize {
        while self.parents[index] as usize != index {
            index = self.parents[index] as usize;
        }
        index
    }

    fn unite(&mut self, a: Temp, b: Temp) {
        let roots = [self.root(a.index()), self.root(b.index())];
        let lowest = roots[0].min(roots[1]) as u32;
        for index in [roots[0], roots[1], a.index(), b.index()] {
            self.parents[index] = lowest;
        }
    }

    /// Marks the roots of the webs to move.
    fn choose(&mut self, function: &Function, target: Target, wanted: u32, room: u32) -> Vec<bool> {
        // For each root: the copies that it would cost, and its width.
        let mut facts = vec![(0u64, 0u32); self.parents.len()];
        for data in function.blocks.values() {
            let weight = 1 << (3 * data.loop_depth.min(10));
            for &id in &data.insts {
                let (inst, bindings) = (&function.insts[id], function.bindings(id));
                let own = addend(inst, bindings).filter(|_| is_mfma(inst));
                for (index, binding) in bindings.iter().enumerate() {
                    let is_free = own == Some(index) || takes_agprs(inst, binding, target);
                    for temp in function.temps(binding.temps) {
                        let (cost, width) = &mut facts[self.root(temp.index())];
                        match binding.written {
                            _ if !self.is_member[temp.index()] => {}
                            true => *width = binding.temps.len.max(*width),
                            false => *cost += if is_free { 0 } else { weight },
                        }
                    }
                }
            }
        }
        let mut roots: Vec<usize> = (0..facts.len()).filter(|&root| facts[root].1 != 0).collect();
        roots.sort_by_key(|&root| facts[root].0 / u64::from(facts[root].1));
        let (mut chosen, mut total) = (vec![false; facts.len()], 0u32);
        for root in roots {
            chosen[root] = total < wanted && total.saturating_add(facts[root].1) <= room;
            total += if chosen[root] { facts[root].1 } else { 0 };
        }
        chosen
    }
}

struct Mover {
    target: Target,
    definitions: Vec<Definition>,
    moved: Vec<bool>,
    insertions: Insertions,
    /// The present block's copies back to VGPRs.
    copies: FxHashMap<Temp, Temp>,
}

fn in_agpr(temp: Temp) -> Temp {
    Temp::new(temp.index() as u32, File::Accumulator)
}

impl Mover {
    fn is_moved(&self, temp: Temp) -> bool {
        self.moved[temp.index()]
    }

    fn block(&mut self, function: &mut Function, block: Block) {
        self.copies.clear();
        for index in 0..function.blocks[block].phis.len() {
            let phi = function.blocks[block].phis[index];
            if phi.result.is_scalar() {
                continue;
            }
            let moves = self.is_moved(phi.result);
            if moves {
                function.blocks[block].phis[index].result = in_agpr(phi.result);
            }
            for (edge, entry) in phi.sources.range().enumerate() {
                let pred = function.lane.preds(block)[edge];
                let place = (pred, function.before_terminator(pred));
                let source = function.temps[entry];
                function.temps[entry] = match moves {
                    true => self.read_as_agpr(function, source, place, 0),
                    false if self.is_moved(source) => self.copy_out(function, source, place, 0),
                    false => source,
                };
            }
        }
        for place in 0..function.blocks[block].insts.len() {
            self.instruction(function, (block, place));
        }
    }

    fn instruction(&mut self, function: &mut Function, place: (Block, usize)) {
        let id = function.blocks[place.0].insts[place.1];
        let inst = function.insts[id];
        let moves = is_mfma(&inst) && function.results(id).any(|result| self.is_moved(result));
        let own = addend(&inst, function.bindings(id)).filter(|_| moves);
        for index in 0..inst.bindings.len as usize {
            let binding = function.bindings(id)[index];
            let stays_whole = takes_agprs(&inst, &binding, self.target)
                && function.temps(binding.temps).iter().all(|&temp| self.is_moved(temp));
            for entry in binding.temps.range() {
                let temp = function.temps[entry];
                function.temps[entry] = match self.is_moved(temp) {
                    _ if own == Some(index) => self.read_as_agpr(function, temp, place, inst.line),
                    false => temp,
                    true if binding.written || stays_whole => in_agpr(temp),
                    true => match self.copies.get(&temp) {
                        Some(&copy) => copy,
                        None => {
                            let copy = self.copy_out(function, temp, place, inst.line);
                            self.copies.insert(temp, copy);
                            copy
                        }
                    },
                };
            }
        }
    }

    fn copy_out(
        &mut self,
        function: &mut Function,
        temp: Temp,
        at: (Block, usize),
        line: u32,
    ) -> Temp {
        let copy = function.new_temp(File::Vector);
        self.insertions.add(at.0, at.1, function.copy(copy, in_agpr(temp), line));
        copy
    }

    fn read_as_agpr(
        &mut self,
        function: &mut Function,
        temp: Temp,
        at: (Block, usize),
        line: u32,
    ) -> Temp {
        if temp.is_undefined() || self.is_moved(temp) {
            return in_agpr(temp);
        }
        let copy = function.new_temp(File::Accumulator);
        let is_inline = |&inst: &InstId| {
            let template = &function.templates[inst];
            function.is_repeatable(inst)
                && template.op == Op::V_MOV_B32
                && matches!(template.src[0], Operand::Inline(_))
        };
        let inst = match self.definitions[temp.index()].inst(function).filter(is_inline) {
            Some(constant) => {
                let again = function.repeat(constant, copy);
                let source = function.templates[constant].src[0];
                function.set_template(
                    again,
                    wavesmith_isa::Inst::new(Op::V_ACCVGPR_WRITE_B32, &[], &[source]),
                );
                again
            }
            None => function.copy(copy, temp, line),
        };
        self.insertions.add(at.0, at.1, inst);
        copy
    }
}
