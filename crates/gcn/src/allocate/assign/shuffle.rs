//! Rearranges one file so that an instruction's operands fit.
//!
//! Fixed operands claim their registers first, then lists of sources, then results, each where it
//! costs the fewest copies. Whatever was in their way moves to what is left.

use smallvec::SmallVec;

use super::{Assigner, Move, NoRoom, VACANT};
use crate::allocate::alignment::{Alignment, Overlap};
use crate::allocate::registers::{FILES, Mask};
use crate::ssa::{Binding, File, InstId, Temp};

const COPY: u32 = 4;
/// For each register that a result is off its plan: more than pushing a stray aside.
const OFF_PLAN: u32 = 6;
const COSTLY: u32 = 2;

struct Shuffle<'s, 'a> {
    assigner: &'s Assigner<'a>,
    file: File,
    bindings: &'a [Binding],
    overlap: Overlap,
    clobbered: Mask,
    /// The first register of each binding that has been placed.
    firsts: SmallVec<[Option<u16>; 8]>,
    /// What the registers in `read` must hold when the instruction starts.
    wanted: [Temp; 256],
    read: Mask,
    /// The part of `read` that results must avoid.
    apart: Mask,
    results: Mask,
    /// The present registers of the temps that need not outlast the instruction's start.
    dying: Mask,
}

impl Assigner<'_> {
    pub(super) fn make_room(&mut self, id: InstId) -> Result<(), NoRoom> {
        let function = self.function;
        let (inst, bindings) = (&function.insts[id], function.bindings(id));
        let start = self.out.moves.len();
        for file in FILES {
            let clobbered = self.clobbers(id).map_or(Mask::EMPTY, |set| set.of(file));
            let mut shuffle = Shuffle {
                assigner: self,
                file,
                bindings,
                overlap: Overlap::of(inst, bindings, self.target),
                clobbered,
                firsts: SmallVec::from_elem(None, bindings.len()),
                wanted: [VACANT; 256],
                read: Mask::EMPTY,
                apart: Mask::EMPTY,
                results: Mask::EMPTY,
                dying: Mask::EMPTY,
            };
            if clobbered.is_empty() && shuffle.own_bindings().next().is_none() {
                continue;
            }
            let no_room = NoRoom { file, line: inst.line };
            let moved = shuffle.claim_all().and_then(|()| shuffle.settle()).ok_or(no_room)?;
            let Shuffle { firsts, wanted, read, .. } = shuffle;
            let copies = read.iter().map(|number| (wanted[usize::from(number)], number));
            let others = moved.iter().copied().filter(|&(_, number)| !read.contains(number));
            for (temp, to) in copies.chain(others) {
                let from = self.locations[temp.index()];
                self.out.moves.extend((to != from).then(|| Move::within(file, to, from)));
            }
            moved.iter().for_each(|&(temp, _)| self.vacate(temp));
            moved.iter().for_each(|&(temp, number)| self.occupy(temp, number));
            self.record(id, file, &firsts);
        }
        self.push_moves_since(start);
        Ok(())
    }

    /// A single source that claimed nothing is read wherever it ended up.
    fn record(&mut self, id: InstId, file: File, firsts: &[Option<u16>]) {
        let base = self.function.insts[id].bindings.start as usize;
        for (index, binding) in self.function.bindings(id).iter().enumerate() {
            let list = self.function.temps(binding.temps);
            if let Some(temp) = list.first().filter(|temp| temp.file() == file) {
                let first = firsts[index].unwrap_or(self.locations[temp.index()]);
                self.out.firsts[base + index] = first;
                self.out.used.of_mut(file).insert_run(first, list.len());
            }
        }
    }
}

impl<'a> Shuffle<'_, 'a> {
    fn list(&self, index: usize) -> &'a [Temp] {
        self.assigner.function.temps(self.bindings[index].temps)
    }

    fn own_bindings(&self) -> impl Iterator<Item = usize> {
        let is_own =
            |&index: &usize| self.list(index).first().is_some_and(|t| t.file() == self.file);
        (0..self.bindings.len()).filter(is_own)
    }

    fn location(&self, temp: Temp) -> u16 {
        self.assigner.locations[temp.index()]
    }

    fn survives(&self, temp: Temp) -> bool {
        !self.dying.contains(self.location(temp))
    }

    fn tied_result(&self, source: usize) -> Option<usize> {
        self.bindings.iter().position(|binding| binding.tied == Some(source as u8))
    }

    fn fixed(&self, index: usize) -> Option<u16> {
        self.bindings[index].fixed.or_else(|| self.bindings[self.tied_result(index)?].fixed)
    }

    fn is_loose_source(&self, index: usize) -> bool {
        !self.bindings[index].written
            && matches!(self.list(index), [temp] if !temp.is_undefined())
            && self.fixed(index).is_none()
            && self.tied_result(index).is_none()
    }

    fn find_dying(&mut self) {
        let mut lasting = Mask::EMPTY;
        let mut dying = Mask::EMPTY;
        for index in self.own_bindings().filter(|&index| !self.bindings[index].written) {
            let entries = self.bindings[index].temps.range().zip(self.list(index));
            for (entry, &temp) in entries.filter(|(_, temp)| !temp.is_undefined()) {
                if self.assigner.plan.dies[entry] {
                    dying.insert(self.location(temp));
                }
                let is_exposed = self.overlap.is_apart(index) || !self.clobbered.is_empty();
                if is_exposed && self.is_loose_source(index) {
                    lasting.insert(self.location(temp));
                }
            }
        }
        self.dying = dying & !lasting;
    }

    fn claim_all(&mut self) -> Option<()> {
        self.find_dying();
        let claims =
            |&index: &usize| !self.is_loose_source(index) && self.bindings[index].tied.is_none();
        let mut order: SmallVec<[usize; 8]> = self.own_bindings().filter(claims).collect();
        order.sort_by_key(|&index| {
            let width = std::cmp::Reverse(self.list(index).len());
            (self.fixed(index).is_none(), self.bindings[index].written, width)
        });
        for index in order {
            match self.bindings[index].written {
                true => self.claim_result(index)?,
                false => self.claim_source(index)?,
            }
        }
        Some(())
    }

    /// The start that costs least, of those whose registers are all outside `barred`.
    fn cheapest(
        &self,
        len: usize,
        barred: Mask,
        favourites: [Option<u16>; 2],
        cost: impl Fn(u16) -> Option<u32>,
    ) -> Option<(u32, u16)> {
        let assigner = self.assigner;
        let alignment = Alignment::of_list(assigner.target, self.file, len);
        let barred = barred | self.clobbered;
        let is_clear = |&first: &u16| (Mask::run(first, len) & barred).is_empty();
        let favourites = favourites.into_iter().flatten().filter(is_clear);
        let mut best = favourites.filter_map(|first| Some((cost(first)?, first))).min();
        let starts =
            (assigner.allowed.of(self.file) & !barred).run_starts(len) & alignment.starts();
        let cheap = assigner.cheap.of(self.file).run_starts(len);
        for (starts, extra) in [(starts & cheap, 0), (starts & !cheap, COSTLY * len as u32)] {
            for first in starts.iter() {
                if best.is_some_and(|(least, _)| least <= extra) {
                    return best;
                }
                let total = cost(first).map(|cost| (cost + extra, first));
                best = best.into_iter().chain(total).min_by_key(|&(cost, _)| cost);
            }
        }
        best
    }

    fn claim_source(&mut self, index: usize) -> Option<()> {
        let (list, assigner) = (self.list(index), self.assigner);
        let tied = self.tied_result(index);
        let first = match self.fixed(index) {
            Some(first) => first,
            None => {
                let mut barred = Mask::EMPTY;
                if tied.is_some() {
                    barred = self.results | self.apart;
                } else if self.overlap.is_apart(index) {
                    barred = self.results;
                }
                let planned =
                    assigner.row(self.list(tied.unwrap_or(index)), &assigner.plan.registers);
                let favourites = [assigner.row(list, &assigner.locations), planned];
                let cost = |first| {
                    let off_plan =
                        planned.is_some_and(|planned| planned != first) && tied.is_some();
                    Some(
                        self.source_cost(list, first, tied.is_some())?
                            + u32::from(off_plan) * OFF_PLAN * list.len() as u32,
                    )
                };
                self.cheapest(list.len(), barred, favourites, cost)?.1
            }
        };
        self.firsts[index] = Some(first);
        for (&temp, number) in list.iter().zip(first..).filter(|(temp, _)| !temp.is_undefined()) {
            self.wanted[usize::from(number)] = temp;
            self.read.insert(number);
        }
        if let Some(result) = tied {
            self.firsts[result] = Some(first);
            self.results.insert_run(first, list.len());
        } else if self.overlap.is_apart(index) {
            self.apart.insert_run(first, list.len());
        }
        Some(())
    }

    fn source_cost(&self, list: &[Temp], first: u16, overwritten: bool) -> Option<u32> {
        let mut cost = 0;
        for (&temp, number) in list.iter().zip(first..) {
            let occupant = self.assigner.occupant(self.file, number);
            if temp.is_undefined() {
                cost += if overwritten { self.overwrite_cost(number) } else { 0 };
            } else if self.read.contains(number) {
                (self.wanted[usize::from(number)] == temp).then_some(())?;
            } else if occupant == Some(temp) {
                cost += COPY * u32::from(overwritten && self.survives(temp));
            } else {
                let is_home = self.assigner.planned(temp) == number;
                cost += COPY - u32::from(is_home) + COPY * u32::from(occupant.is_some());
            }
        }
        Some(cost)
    }

    fn overwrite_cost(&self, number: u16) -> u32 {
        let content = match self.read.contains(number) {
            true => Some(self.wanted[usize::from(number)]),
            false => self.assigner.occupant(self.file, number),
        };
        COPY * u32::from(content.is_some_and(|temp| self.survives(temp)))
    }

    fn claim_result(&mut self, index: usize) -> Option<()> {
        let (list, assigner) = (self.list(index), self.assigner);
        let len = list.len() as u16;
        let first = match self.bindings[index].fixed {
            Some(first) => first,
            None => {
                let planned = assigner.row(list, &assigner.plan.registers);
                let addend = self.overlap.addend.and_then(|addend| self.firsts[addend]);
                let cost = |first: u16| {
                    let straddles =
                        addend.is_some_and(|other| (1..len).contains(&other.abs_diff(first)));
                    let off_plan = planned.is_some_and(|planned| planned != first);
                    let evictions: u32 = (first..first + len).map(|n| self.overwrite_cost(n)).sum();
                    (!straddles)
                        .then_some(evictions + u32::from(off_plan) * OFF_PLAN * u32::from(len))
                };
                let is_cheap = |&first: &u16| assigner.cheap.of(self.file).contains(first);
                let free = assigner.allowed.of(self.file) & !assigner.occupied.of(self.file);
                let refuge = assigner.refuge(list[0], free).filter(|n| len == 1 && is_cheap(n));
                self.cheapest(
                    list.len(),
                    self.results | self.apart,
                    [planned, addend.or(refuge)],
                    cost,
                )?
                .1
            }
        };
        self.firsts[index] = Some(first);
        self.results.insert_run(first, list.len());
        Some(())
    }

    /// A claimed register that can be the temp's own from now on.
    fn claimed_home(&self, temp: Temp) -> Option<u16> {
        let lost = if self.survives(temp) { self.results | self.clobbered } else { Mask::EMPTY };
        (self.read & !lost).iter().find(|&number| self.wanted[usize::from(number)] == temp)
    }

    /// The temps that change register, with their new ones.
    fn settle(&self) -> Option<Vec<(Temp, u16)>> {
        let assigner = self.assigner;
        let occupied = assigner.occupied.of(self.file);
        let occupant = |number| assigner.occupant(self.file, number).unwrap_or(VACANT);
        let lost = self.results | self.clobbered;
        let mut moved = Vec::new();
        let mut leaving = Mask::EMPTY;
        for number in (occupied & (self.read | lost)).iter() {
            let temp = occupant(number);
            let displaced = self.read.contains(number) && self.wanted[usize::from(number)] != temp;
            if displaced || lost.contains(number) && self.survives(temp) {
                leaving.insert(number);
            }
        }
        // Those that stay where they are, though they also have a claimed register.
        let mut doubled = Mask::EMPTY;
        for number in self.read.iter() {
            let temp = self.wanted[usize::from(number)];
            let own = self.location(temp);
            if !self.read.contains(own) && self.claimed_home(temp).is_some() {
                doubled.insert(own);
            }
        }
        doubled = doubled & !leaving;
        let allowed = assigner.allowed.of(self.file);
        let mut free = allowed & !self.read & (!occupied | leaving);
        let mut movable = occupied & self.dying & allowed & !(self.read | lost | leaving | doubled);
        let (lasting, mut brief) = (leaving & !self.dying, leaving & self.dying);
        let mut lasting = lasting.iter();
        loop {
            let (number, barred) = match (lasting.next(), brief.first()) {
                (Some(number), _) => (number, lost),
                (None, Some(number)) => (number, Mask::EMPTY),
                (None, None) => return Some(moved),
            };
            brief.remove(number);
            let temp = occupant(number);
            let mut home =
                self.claimed_home(temp).or_else(|| assigner.refuge(temp, free & !barred));
            if home.is_none()
                && let Some(spare) = (doubled & allowed & !barred).first()
            {
                doubled.remove(spare);
                moved.push((occupant(spare), self.claimed_home(occupant(spare))?));
                home = Some(spare);
            }
            if home.is_none() && !barred.is_empty() {
                let bumped = movable.first()?;
                movable.remove(bumped);
                brief.insert(bumped);
                home = Some(bumped);
            }
            free.remove(home?);
            moved.push((temp, home?));
        }
    }
}
