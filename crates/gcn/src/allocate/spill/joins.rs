//! Spilling at the borders of blocks: joins, phis and loops.

use std::cmp::Reverse;

use cranelift_entity::EntityRef;

use super::Spiller;
use super::survey::join_after;
use crate::ssa::{Block, Kind, Phi, Span, Temp};

/// A phi for which there is no register. Its predecessors store their sources to a slot.
#[derive(Clone, Copy)]
pub(super) struct MemoryPhi {
    result: Temp,
    sources: Span,
    /// Not the result's own slot, if the result's old value is another phi's source.
    incoming: u32,
}

impl Spiller<'_> {
    fn live_in(&self, block: Block) -> Vec<Temp> {
        let all = self.subject.liveness.live_in(block).iter().copied();
        all.filter(|temp| temp.file() == self.file()).collect()
    }

    /// The phis that have registers, once that has been decided.
    fn register_phis(&self, block: Block) -> Vec<Phi> {
        let in_memory = self.memory_phis[block.index()].as_deref().unwrap_or_default();
        let has_register = |phi: &&Phi| {
            phi.result.file() == self.file()
                && in_memory.binary_search_by_key(&phi.result, |each| each.result).is_err()
        };
        self.function.blocks[block].phis.iter().filter(has_register).copied().collect()
    }

    fn latch(&self, header: Block) -> Option<Block> {
        let preds = self.function.graph(self.file()).preds(header);
        preds.get(1).copied().filter(|&pred| pred >= header)
    }

    fn name_at_exit(&self, block: Block, temp: Temp) -> Option<Temp> {
        let exit = &self.exit_pool[self.exits[block.index()].range()];
        exit.binary_search_by_key(&temp, |&(temp, _)| temp).ok().map(|index| exit[index].1)
    }

    pub(super) fn enter(&mut self) {
        let (block, position) = (self.block, self.position());
        for temp in std::mem::take(&mut self.resident) {
            self.states[temp.index()].name = Temp::undefined(temp.file());
        }
        self.loops.retain(|&(_, last)| last >= position);
        let latch = self.latch(block);
        self.loops.extend(latch.map(|latch| (block, self.survey.blocks[latch.index()].end)));
        let preds = self.function.graph(self.file()).preds(block).to_vec();
        let Some((&first, others)) = preds.split_first() else { return };
        let others = if latch.is_some() { &[] } else { others };

        let live_in = self.subject.liveness.live_in(block);
        let phis = self.register_phis(block);
        for index in self.exits[first.index()].range() {
            let (temp, name) = self.exit_pool[index];
            let agrees = |&pred: &Block| self.name_at_exit(pred, temp) == Some(name);
            let may_stay = latch.is_none() || self.is_pinned(temp);
            if may_stay && live_in.binary_search(&temp).is_ok() && others.iter().all(agrees) {
                self.admit(temp, name);
            }
        }
        let memory_phis = self.memory_phis[block.index()].clone().unwrap_or_default();
        if preds.len() > 1 {
            let room = self.limit.saturating_sub(phis.len() + usize::from(!memory_phis.is_empty()));
            let above = self.survey.blocks[block.index()].dominator;
            self.make_room_from(room, above);
        }
        self.place = self.function.start_for(block, Temp::undefined(self.file()));
        for phi in memory_phis {
            let own = self.states[phi.result.index()].home;
            if own != phi.incoming {
                let name = self.function.new_temp(self.file());
                self.access(phi.incoming, Kind::Reload(0), name);
                self.access(own, Kind::Spill(0), name);
            }
        }
        phis.iter().for_each(|phi| self.admit(phi.result, phi.result));
    }

    /// Evicts as if at the end of a block that dominates this one.
    fn make_room_from(&mut self, room: usize, above: Block) {
        if self.resident.len() <= room {
            return;
        }
        let before = self.resident.clone();
        self.make_room(room, &[]);
        for temp in before {
            if !self.is_resident(temp) {
                self.note_absence(temp, above, self.function.before_terminator(above));
            }
        }
    }

    pub(super) fn leave(&mut self) {
        if let Some((next, edge)) = join_after(self.function, self.block, self.file()) {
            let mut wanted = Vec::new();
            if self.memory_phis[next.index()].is_none() {
                let invariants = self.latch(next).map(|latch| self.choose_invariants(next, latch));
                self.choose_memory_phis(next, invariants.as_ref().map(Vec::len));
                wanted.extend(invariants.into_iter().flatten().map(|temp| (usize::MAX, temp)));
            }
            self.feed_phis(next, edge, wanted);
        }
        let start = self.exit_pool.len();
        let names = self.resident.iter().map(|&temp| (temp, self.states[temp.index()].name));
        self.exit_pool.extend(names);
        self.exit_pool[start..].sort_unstable();
        self.exits[self.block.index()] =
            Span { start: start as u32, len: self.resident.len() as u32 };
    }

    /// Pins the temps from outside a loop that have registers all through it, and returns them.
    fn choose_invariants(&mut self, header: Block, latch: Block) -> Vec<Temp> {
        let body = &self.survey.blocks[header.index()..=latch.index()];
        let (start, end) = (body[0].start, body[body.len() - 1].end);
        let peak = body.iter().map(|facts| facts.peak as usize).max().unwrap_or(0);
        let widest = body.iter().map(|facts| facts.widest as usize).max().unwrap_or(0);
        let worth = |temp: Temp| -> u64 {
            let uses = self.survey.uses(temp);
            let inside = uses[uses.partition_point(|each| each.position < start)..].iter();
            let inside = inside.take_while(|each| each.position <= end);
            let cost = if self.states[temp.index()].constant.is_some() { 1 } else { 4 };
            inside.map(|each| cost << (3 * each.loop_depth.min(10))).sum()
        };
        let rank =
            |temp| (Reverse((self.is_pinned(temp), worth(temp), self.is_resident(temp))), temp);
        let mut ranked: Vec<_> = self.live_in(header).into_iter().map(rank).collect();
        ranked.sort_unstable();
        let fitting = (ranked.len() + self.limit).saturating_sub(peak);
        let count = fitting.min(self.limit.saturating_sub(widest));
        let mut chosen = Vec::new();
        for (index, (Reverse((is_pinned, worth, is_resident)), temp)) in
            ranked.into_iter().enumerate()
        {
            if is_pinned || index < count && (worth != 0 || is_resident) {
                let state = &mut self.states[temp.index()];
                state.pinned_until = state.pinned_until.max(end + 1);
                chosen.push(temp);
            } else if is_resident {
                self.note_absence(temp, self.block, self.place);
            }
        }
        chosen
    }

    fn choose_memory_phis(&mut self, block: Block, invariants: Option<usize>) {
        let pinned = || self.resident.iter().filter(|&&temp| self.is_pinned(temp)).count();
        let room = self.limit.saturating_sub(invariants.unwrap_or_else(pinned));
        let mut phis = self.register_phis(block);
        let mut in_memory = Vec::new();
        if phis.len() > room {
            let pool = &self.function.temps;
            let sources = phis.iter().flat_map(|phi| &pool[phi.sources.range()]);
            let mut sources: Vec<Temp> = sources.copied().collect();
            sources.sort_unstable();
            phis.sort_by_key(|phi| self.survey.uses(phi.result).first().map(|each| each.position));
            let last = self.latch(block).map_or(0, |latch| self.survey.blocks[latch.index()].end);
            for phi in &phis[room.saturating_sub(1)..] {
                let own = self.new_home(phi.result, None);
                self.states[phi.result.index()].home = own;
                self.homes[own as usize - 1].last_position = last;
                let is_source = sources.binary_search(&phi.result).is_ok();
                let incoming = if is_source { self.new_home(phi.result, None) } else { own };
                in_memory.push(MemoryPhi { result: phi.result, sources: phi.sources, incoming });
            }
            in_memory.sort_unstable_by_key(|phi| phi.result);
        }
        self.memory_phis[block.index()] = Some(in_memory);
    }

    /// Brings the sources of the next block's phis where those expect them, and `wanted` too.
    fn feed_phis(&mut self, next: Block, edge: usize, mut wanted: Vec<(usize, Temp)>) {
        let source_of = |spiller: &Self, sources: Span| {
            let entry = sources.start as usize + edge;
            Some((entry, spiller.function.temps[entry])).filter(|(_, temp)| !temp.is_undefined())
        };
        for phi in self.memory_phis[next.index()].clone().unwrap_or_default() {
            let Some(source) = source_of(self, phi.sources) else { continue };
            self.bring_in(&[source], self.limit.saturating_sub(1));
            self.access(phi.incoming, Kind::Spill(0), self.states[source.1.index()].name);
        }
        let invariants = wanted.len();
        wanted
            .extend(self.register_phis(next).iter().filter_map(|phi| source_of(self, phi.sources)));
        let mut distinct: Vec<Temp> = wanted.iter().map(|&(_, temp)| temp).collect();
        distinct.sort_unstable();
        distinct.dedup();
        self.bring_in(&wanted, self.limit.saturating_sub(distinct.len()));
        for &(entry, temp) in &wanted[invariants..] {
            self.function.temps[entry] = self.states[temp.index()].name;
        }
    }

    pub(super) fn remove_memory_phis(&mut self) {
        for (data, phis) in self.function.blocks.values_mut().zip(&self.memory_phis) {
            if let Some(phis) = phis.as_ref().filter(|phis| !phis.is_empty()) {
                data.phis
                    .retain(|phi| phis.binary_search_by_key(&phi.result, |p| p.result).is_err());
            }
        }
    }
}
