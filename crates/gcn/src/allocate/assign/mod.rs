//! Walks the blocks in order and settles the register of every operand.
//!
//! Where the plan holds, that takes no copy. Where it does not, a parallel copy before the
//! instruction makes room. At a join every temp returns to its planned register.

mod edges;
mod shuffle;

use cranelift_entity::{EntityRef, PrimaryMap};
use wavesmith_isa::{Reg, Target};

use super::alignment::{Alignment, Overlap};
use super::liveness::Liveness;
use super::plan::{Plan, UNPLANNED};
use super::registers::{FILES, Mask, register};
use super::{RegSet, Request};
use crate::ssa::{Binding, Block, File, Function, InstId, Kind, Span, Temp};

/// One part of a parallel copy, between indices of [`Reg`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Move {
    pub to: u16,
    pub from: u16,
}

impl Move {
    fn within(file: File, to: u16, from: u16) -> Move {
        Move { to: register(file, to, 1).index, from: register(file, from, 1).index }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Step {
    Inst(InstId),
    Moves(Span),
}

#[derive(Clone, Copy, Default)]
pub(super) struct BlockSteps {
    pub steps: Span,
    /// The parallel copies on the way to the next block: on the wave's edge, and on the lanes'.
    pub exits: [Span; 2],
}

pub(super) struct Assignment {
    /// The first register of each binding of the function's pool, by its number in its file.
    pub firsts: Vec<u16>,
    pub steps: Vec<Step>,
    pub moves: Vec<Move>,
    pub blocks: PrimaryMap<Block, BlockSteps>,
    pub used: RegSet,
}

/// A file has too few registers for an instruction.
#[derive(Clone, Copy, Debug)]
pub(super) struct NoRoom {
    pub file: File,
    pub line: u32,
}

const VACANT: Temp = Temp::undefined(File::Scalar);

struct Assigner<'a> {
    function: &'a Function,
    liveness: &'a Liveness,
    plan: &'a Plan,
    target: Target,
    request: &'a Request,
    allowed: RegSet,
    /// Registers that cost neither occupancy nor a save.
    cheap: RegSet,
    locations: Vec<u16>,
    /// By index of [`Reg`]. Only the entries in `occupied` mean anything.
    occupants: [Temp; Reg::LIMIT],
    occupied: RegSet,
    /// By index of [`Reg`]: `stamp` if the present instruction frees it, one more if it needs it.
    stamps: [u32; Reg::LIMIT],
    stamp: u32,
    /// The temps that are not in their planned registers, at the start and end of each block.
    strays: Vec<(Temp, u16)>,
    borders: Vec<edges::Borders>,
    out: Assignment,
}

pub(super) fn assign(
    function: &Function,
    liveness: &Liveness,
    plan: &Plan,
    target: Target,
    request: &Request,
    allowed: RegSet,
) -> Result<Assignment, NoRoom> {
    let mut cheap = RegSet::default();
    for file in FILES {
        let granule = if file == File::Vector { target.vgpr_allocation_granule() } else { 8 };
        let end = plan.used.count(file).max(1).next_multiple_of(granule).min(256) as u16;
        let thrifty = !request.costly.of(file) | plan.used.of(file);
        *cheap.of_mut(file) = allowed.of(file) & Mask::below(end) & thrifty;
    }
    let out = Assignment {
        firsts: vec![0; function.bindings.len()],
        steps: Vec::with_capacity(function.insts.len()),
        moves: Vec::new(),
        blocks: PrimaryMap::with_capacity(function.blocks.len()),
        used: plan.used,
    };
    let mut assigner = Assigner {
        function,
        liveness,
        plan,
        target,
        request,
        allowed,
        cheap,
        locations: vec![UNPLANNED; plan.registers.len()],
        occupants: [VACANT; Reg::LIMIT],
        occupied: RegSet::default(),
        stamps: [0; Reg::LIMIT],
        stamp: 0,
        strays: Vec::new(),
        borders: vec![edges::Borders::default(); function.blocks.len()],
        out,
    };
    function.blocks.keys().try_for_each(|block| assigner.block(block))?;
    assigner.connect_blocks();
    Ok(assigner.out)
}

impl Assigner<'_> {
    fn block(&mut self, block: Block) -> Result<(), NoRoom> {
        let start = self.out.steps.len() as u32;
        let strays = self.enter(block)?;
        self.borders[block.index()].start = strays;
        let mut may_stray = strays.len != 0;
        for &inst in &self.function.blocks[block].insts {
            if !self.fits_as_planned(inst) {
                self.make_room(inst)?;
                may_stray = true;
            }
            self.out.steps.push(Step::Inst(inst));
            may_stray |= self.execute(inst);
        }
        if may_stray {
            self.borders[block.index()].end = self.note_strays(self.liveness.live_out(block));
        }
        let steps = Span { start, len: self.out.steps.len() as u32 - start };
        self.out.blocks.push(BlockSteps { steps, ..BlockSteps::default() });
        Ok(())
    }

    #[inline]
    fn planned(&self, temp: Temp) -> u16 {
        self.plan.registers[temp.index()]
    }

    #[inline]
    fn occupant(&self, file: File, number: u16) -> Option<Temp> {
        let index = register(file, number, 1).index;
        self.occupied.has(file, number).then(|| self.occupants[usize::from(index)])
    }

    #[inline]
    fn occupy(&mut self, temp: Temp, number: u16) {
        self.locations[temp.index()] = number;
        self.occupants[usize::from(register(temp.file(), number, 1).index)] = temp;
        self.occupied.of_mut(temp.file()).insert(number);
    }

    #[inline]
    fn vacate(&mut self, temp: Temp) {
        self.occupied.of_mut(temp.file()).remove(self.locations[temp.index()]);
    }

    /// A register for a temp that must leave its own. The plan needs the high ones least.
    fn refuge(&self, temp: Temp, free: Mask) -> Option<u16> {
        let planned = self.planned(temp);
        let highest_cheap = || (free & self.cheap.of(temp.file())).end().checked_sub(1);
        free.contains(planned).then_some(planned).or_else(highest_cheap).or(free.first())
    }

    fn clobbers(&self, inst: InstId) -> Option<&RegSet> {
        let Kind::Deferred(index) = self.function.insts[inst].kind else { return None };
        self.request.clobbers.get(index as usize)
    }

    /// Where a list starts, if its temps are in a row. `numbers` has a register for each temp.
    #[inline]
    fn row(&self, list: &[Temp], numbers: &[u16]) -> Option<u16> {
        if let [temp] = list {
            return Some(numbers[temp.index()]).filter(|&number| number != UNPLANNED);
        }
        let place = list.iter().position(|temp| !temp.is_undefined())?;
        let first = numbers[list[place].index()].checked_sub(place as u16).filter(|&n| n < 256)?;
        let file = list[0].file();
        let fits = |(temp, number): (&Temp, u16)| match temp.is_undefined() {
            true => self.allowed.has(file, number),
            false => numbers[temp.index()] == number,
        };
        let aligned = Alignment::of_list(self.target, file, list.len()).allows(first);
        (aligned && list.iter().zip(first..).all(fits)).then_some(first)
    }

    /// The usual case: the sources are in place, and the results' planned registers are free.
    fn fits_as_planned(&mut self, id: InstId) -> bool {
        let function = self.function;
        let (inst, bindings) = (&function.insts[id], function.bindings(id));
        let base = inst.bindings.start as usize;
        let overlap = Overlap::of(inst, bindings, self.target);
        self.stamp += 2;
        let (released, claimed) = (self.stamp, self.stamp + 1);
        for (index, binding) in bindings.iter().enumerate().filter(|(_, each)| !each.written) {
            let list = function.temps(binding.temps);
            let Some(first) = self.row(list, &self.locations) else { return false };
            if binding.fixed.is_some_and(|fixed| fixed != first) {
                return false;
            }
            self.out.firsts[base + index] = first;
            let stamps = &mut self.stamps[register(list[0].file(), first, list.len()).indices()];
            if overlap.is_apart(index) {
                stamps.fill(claimed);
                continue;
            }
            for ((stamp, temp), &dies) in
                stamps.iter_mut().zip(list).zip(&self.plan.dies[binding.temps.range()])
            {
                *stamp = (*stamp).max(if dies && !temp.is_undefined() { released } else { 0 });
            }
        }
        for (index, binding) in bindings.iter().enumerate().filter(|(_, each)| each.written) {
            let list = function.temps(binding.temps);
            let Some(file) = list.first().map(|temp| temp.file()) else { continue };
            let Some(first) = binding.fixed.or_else(|| self.row(list, &self.plan.registers)) else {
                return false;
            };
            let source = |index: usize| self.out.firsts[base + index];
            let straddles =
                |addend: usize| (1..list.len() as u16).contains(&source(addend).abs_diff(first));
            if binding.tied.is_some_and(|tied| source(tied.into()) != first)
                || overlap.addend.is_some_and(straddles)
            {
                return false;
            }
            let stamps = &mut self.stamps[register(file, first, list.len()).indices()];
            for (stamp, number) in stamps.iter_mut().zip(first..) {
                if *stamp == claimed || *stamp != released && self.occupied.has(file, number) {
                    return false;
                }
                *stamp = claimed;
            }
            self.out.firsts[base + index] = first;
        }
        self.clobbers(id).is_none()
    }

    /// Returns whether a result has a fixed register.
    fn execute(&mut self, id: InstId) -> bool {
        let function = self.function;
        let (bindings, base) = (function.bindings(id), function.insts[id].bindings.start as usize);
        let mut has_fixed = false;
        for binding in bindings.iter().filter(|binding| !binding.written) {
            for entry in binding.temps.range().filter(|&entry| self.plan.dies[entry]) {
                if !function.temps[entry].is_undefined() {
                    self.vacate(function.temps[entry]);
                }
            }
        }
        for (index, binding) in bindings.iter().enumerate().filter(|(_, each)| each.written) {
            for (entry, number) in binding.temps.range().zip(self.out.firsts[base + index]..) {
                let temp = function.temps[entry];
                self.out.used.of_mut(temp.file()).insert(number);
                if !self.plan.dies[entry] {
                    self.occupy(temp, number);
                }
            }
            has_fixed |= binding.fixed.is_some();
        }
        if has_fixed {
            self.release_fixed(bindings);
        }
        has_fixed
    }

    /// Moves fixed results to their planned registers, as far as those are free.
    fn release_fixed(&mut self, bindings: &[Binding]) {
        let results = bindings.iter().filter(|binding| binding.written && binding.fixed.is_some());
        let entries = results.flat_map(|binding| binding.temps.range());
        let mut movers: Vec<Temp> = entries
            .filter(|&entry| !self.plan.dies[entry])
            .map(|entry| self.function.temps[entry])
            .filter(|&t| ![UNPLANNED, self.locations[t.index()]].contains(&self.planned(t)))
            .collect();
        let is_blocked = |temp: Temp, movers: &[Temp]| {
            self.occupant(temp.file(), self.planned(temp)).is_some_and(|t| !movers.contains(&t))
        };
        while let Some(index) = movers.iter().position(|&temp| is_blocked(temp, &movers)) {
            movers.swap_remove(index);
        }
        let start = self.out.moves.len();
        for &temp in &movers {
            let (to, from) = (self.planned(temp), self.locations[temp.index()]);
            self.out.moves.push(Move::within(temp.file(), to, from));
            self.vacate(temp);
        }
        movers.iter().for_each(|&temp| self.occupy(temp, self.planned(temp)));
        self.push_moves_since(start);
    }

    fn moves_since(&mut self, start: usize) -> Span {
        for each in &self.out.moves[start..] {
            self.out.used.insert(Reg::new(each.to, 1));
        }
        Span { start: start as u32, len: (self.out.moves.len() - start) as u32 }
    }

    fn push_moves_since(&mut self, start: usize) {
        let moves = self.moves_since(start);
        if moves.len != 0 {
            self.out.steps.push(Step::Moves(moves));
        }
    }
}
