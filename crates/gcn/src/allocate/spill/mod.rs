//! Brings the number of live temps of one file down to a limit.
//!
//! Within a block, the temp whose next use is furthest away gives up its register. A temp that is
//! live all through a loop either keeps its register there or loses it beforehand. At a join, only
//! what is in a register under one name on all edges stays, so no new phis are needed. Each temp is
//! stored once, at the last place that dominates all its evictions and reloads; constants are made
//! again instead.

mod joins;
mod survey;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

pub(super) use self::survey::Subject;
use self::survey::Survey;
use super::edit::{Definition, Insertions};
use crate::ssa::{Block, File, Function, InstId, Instruction, Kind, Memory, Span, Temp};

/// The [`Memory::object`]s that order accesses to slots, for the scheduler.
pub(super) const VECTOR_SLOTS: u16 = u16::MAX;
const SCALAR_SLOTS: u16 = u16::MAX - 1;

/// The spill slots of the scalar file, or those that the other two share.
#[derive(Clone, Copy, Default)]
pub(super) struct Slots {
    pub count: u32,
    /// How many temps have been stored.
    pub spilled: u32,
}

#[derive(Clone, Copy)]
struct State {
    /// The name of the temp's value while that is in a register; undefined otherwise.
    name: Temp,
    /// How many of its uses are behind.
    uses_passed: u32,
    /// It keeps its register up to this position.
    pinned_until: u32,
    /// Its entry in `homes`, counted from 1.
    home: u32,
    constant: Option<InstId>,
}

/// A spill slot that has no number yet.
struct Home {
    temp: Temp,
    /// Where to store the temp. None for a phi, whose predecessors fill the slot.
    store: Option<(Block, usize)>,
    first_position: u32,
    last_position: u32,
    accesses: Vec<InstId>,
}

struct Spiller<'a> {
    function: &'a mut Function,
    subject: &'a Subject<'a>,
    survey: Survey,
    limit: usize,
    definitions: Vec<Definition>,
    states: Vec<State>,
    /// The temps that are in registers.
    resident: Vec<Temp>,
    /// The resident temps with their names, at the end of each block.
    exits: Vec<Span>,
    exit_pool: Vec<(Temp, Temp)>,
    /// The header and last position of the loops around the present block, outermost first.
    loops: Vec<(Block, u32)>,
    /// For each join, once its first predecessor is done, its phis that are in memory.
    memory_phis: Vec<Option<Vec<joins::MemoryPhi>>>,
    homes: Vec<Home>,
    /// Reloads, and stores for phis, in the order that they must keep.
    additions: Vec<(Block, usize, InstId)>,
    block: Block,
    place: usize,
    line: u32,
}

/// Returns whether anything had to change.
pub(super) fn spill(
    function: &mut Function,
    subject: &Subject,
    limit: u32,
    slots: &mut Slots,
) -> bool {
    let survey = Survey::new(function, subject);
    if survey.peak() <= limit {
        return false;
    }
    let definitions = Definition::of_all(function);
    let state = |definition: &Definition| State {
        name: Temp::undefined(subject.file),
        uses_passed: 0,
        pinned_until: 0,
        home: 0,
        constant: definition.inst(function).filter(|&inst| function.is_repeatable(inst)),
    };
    let blocks = function.blocks.len();
    let mut spiller = Spiller {
        states: definitions.iter().map(state).collect(),
        function,
        subject,
        survey,
        limit: limit as usize,
        definitions,
        resident: Vec::new(),
        exits: vec![Span::default(); blocks],
        exit_pool: Vec::new(),
        loops: Vec::new(),
        memory_phis: vec![None; blocks],
        homes: Vec::new(),
        additions: Vec::new(),
        block: Block::default(),
        place: 0,
        line: 0,
    };
    (0..blocks).map(Block::new).for_each(|block| spiller.visit(block));
    spiller.finish(slots);
    true
}

fn give_slot(inst: &mut Instruction, slot: u32, file: File) {
    let writes = matches!(inst.kind, Kind::Spill(_));
    let object = if file == File::Scalar { SCALAR_SLOTS } else { VECTOR_SLOTS };
    let (spaces, base, offset) = (Memory::PRIVATE, u32::from(object) << 16, 4 * slot as i32);
    inst.kind = if writes { Kind::Spill(slot) } else { Kind::Reload(slot) };
    inst.memory = Memory { spaces, writes, object, base, offset, bytes: 4 };
}

impl Spiller<'_> {
    fn file(&self) -> File {
        self.subject.file
    }

    fn position(&self) -> u32 {
        self.survey.blocks[self.block.index()].start + self.place as u32
    }

    fn is_resident(&self, temp: Temp) -> bool {
        !self.states[temp.index()].name.is_undefined()
    }

    fn is_pinned(&self, temp: Temp) -> bool {
        self.states[temp.index()].pinned_until > self.position()
    }

    fn admit(&mut self, temp: Temp, name: Temp) {
        self.states[temp.index()].name = name;
        self.resident.push(temp);
    }

    fn release(&mut self, temp: Temp) {
        if let Some(index) = self.resident.iter().rposition(|&other| other == temp) {
            self.resident.swap_remove(index);
            self.states[temp.index()].name = Temp::undefined(self.file());
        }
    }

    fn visit(&mut self, block: Block) {
        if self.file() != File::Scalar && !self.function.blocks[block].has_lanes {
            return;
        }
        (self.block, self.place) = (block, 0);
        self.enter();
        let mut sources = Vec::new();
        for place in 0..self.function.blocks[block].insts.len() {
            self.place = place;
            self.instruction(self.function.blocks[block].insts[place], &mut sources);
        }
        self.place = self.function.before_terminator(block);
        self.leave();
    }

    /// `sources` is scratch space.
    fn instruction(&mut self, id: InstId, sources: &mut Vec<(usize, Temp)>) {
        let needs = self.survey.needs[self.position() as usize];
        self.line = self.function.insts[id].line;
        sources.clear();
        sources.extend(self.entries(id, false));
        let others = self.limit.saturating_sub(needs.before as usize);
        self.bring_in(sources, others);
        for &(entry, temp) in sources.iter() {
            self.function.temps[entry] = self.states[temp.index()].name;
        }
        for &(entry, temp) in sources.iter() {
            if self.survey.dies[entry] && !self.is_pinned(temp) {
                self.release(temp);
            }
        }
        self.make_room(self.limit.saturating_sub(needs.after as usize), &[]);
        sources.clear();
        sources.extend(self.entries(id, true).filter(|&(entry, _)| !self.survey.dies[entry]));
        sources.iter().for_each(|&(_, result)| self.admit(result, result));
    }

    /// The instruction's results or sources in this file, each with its entry in the pool.
    fn entries(&self, id: InstId, written: bool) -> impl Iterator<Item = (usize, Temp)> {
        let bindings =
            self.function.bindings(id).iter().filter(move |each| each.written == written);
        let entries = bindings.flat_map(|binding| binding.temps.range());
        let temps = entries.map(|entry| (entry, self.function.temps[entry]));
        temps.filter(|(_, temp)| temp.file() == self.file() && !temp.is_undefined())
    }

    /// Makes `wanted` resident, with at most `others` temps beside them.
    fn bring_in(&mut self, wanted: &[(usize, Temp)], others: usize) {
        if self.resident.len() > others {
            let mut kept: SmallVec<[Temp; 16]> = wanted.iter().map(|&(_, temp)| temp).collect();
            kept.retain(|temp| self.is_resident(*temp));
            kept.sort_unstable();
            kept.dedup();
            self.make_room(others + kept.len(), &kept);
        }
        for &(_, temp) in wanted {
            if !self.is_resident(temp) {
                self.reload(temp);
            }
        }
    }

    /// Evicts until `room` temps are resident, but none of `kept`, which is sorted.
    fn make_room(&mut self, room: usize, kept: &[Temp]) {
        let Some(excess @ 1..) = self.resident.len().checked_sub(room) else { return };
        let mut ranked = Vec::with_capacity(self.resident.len());
        for index in 0..self.resident.len() {
            let temp = self.resident[index];
            if !self.is_pinned(temp) && kept.binary_search(&temp).is_err() {
                ranked.push((Reverse(self.remoteness(temp)), temp));
            }
        }
        if excess < ranked.len() {
            ranked.select_nth_unstable(excess);
            ranked.truncate(excess);
        }
        ranked.sort_unstable_by_key(|&(_, temp)| temp);
        for (_, temp) in ranked {
            self.note_absence(temp, self.block, self.place);
            self.release(temp);
        }
    }

    /// The distance to the temp's next use, stretched if evicting it is cheap.
    fn remoteness(&mut self, temp: Temp) -> u64 {
        let position = self.position();
        let (uses, state) = (self.survey.uses(temp), &mut self.states[temp.index()]);
        while uses.get(state.uses_passed as usize).is_some_and(|next| next.position <= position) {
            state.uses_passed += 1;
        }
        let next = uses.get(state.uses_passed as usize).map_or(u32::MAX, |next| next.position);
        let stretch = if state.constant.is_some() { 8 } else { 1 + u64::from(state.home != 0) };
        u64::from(next - position) * stretch
    }

    /// From here on the temp may be in no register, so its store must dominate this place.
    fn note_absence(&mut self, temp: Temp, block: Block, place: usize) {
        let state = self.states[temp.index()];
        if state.constant.is_some() {
            return;
        }
        if state.home == 0 {
            self.states[temp.index()].home = self.new_home(temp, Some((block, place)));
            return;
        }
        if let Some(store) = &mut self.homes[state.home as usize - 1].store {
            let above = self.survey.common_dominator(store.0, block);
            if above != store.0 {
                *store = (above, self.function.before_terminator(above));
            }
        }
    }

    fn new_home(&mut self, temp: Temp, store: Option<(Block, usize)>) -> u32 {
        let position = self.position();
        let accesses = Vec::new();
        self.homes.push(Home {
            temp,
            store,
            first_position: position,
            last_position: position,
            accesses,
        });
        self.homes.len() as u32
    }

    fn add(&mut self, inst: InstId) {
        self.additions.push((self.block, self.place, inst));
    }

    /// Adds a load or store of a slot, which must then last as long as any loop that it is not in.
    fn access(&mut self, home: u32, kind: Kind, name: Temp) {
        let (result, source) = match kind {
            Kind::Reload(_) => (Some(name), None),
            _ => (None, Some(name)),
        };
        let inst = self.function.pseudo(kind, result, source, self.line);
        self.add(inst);
        let position = self.position();
        let home = &mut self.homes[home as usize - 1];
        let defined = self.definitions[home.temp.index()].block;
        let around = self.loops.iter().find(|&&(header, _)| header > defined);
        home.last_position = home.last_position.max(around.map_or(position, |&(_, last)| last));
        home.accesses.push(inst);
    }

    fn reload(&mut self, temp: Temp) {
        let name = self.function.new_temp(self.file());
        if let Some(constant) = self.states[temp.index()].constant {
            let inst = self.function.repeat(constant, name);
            self.add(inst);
        } else {
            self.note_absence(temp, self.block, self.place);
            self.access(self.states[temp.index()].home, Kind::Reload(0), name);
        }
        self.admit(temp, name);
    }

    /// Inserts the stores, and numbers the slots.
    fn finish(mut self, slots: &mut Slots) {
        let mut insertions = Insertions::default();
        self.homes.retain(|home| !home.accesses.is_empty());
        for home in &mut self.homes {
            let Some((block, place)) = home.store else { continue };
            let inst = self.function.pseudo(Kind::Spill(0), None, Some(home.temp), 0);
            home.accesses.push(inst);
            home.first_position = self.survey.blocks[block.index()].start + place as u32;
            insertions.add(block, place, inst);
        }
        self.additions.iter().for_each(|&(block, place, inst)| insertions.add(block, place, inst));
        self.remove_memory_phis();
        insertions.apply(self.function);

        self.homes.sort_by_key(|home| (home.first_position, home.temp));
        let (mut busy, mut free) = (BinaryHeap::new(), BinaryHeap::new());
        for home in &self.homes {
            while busy.peek().is_some_and(|&Reverse((last, _))| last < home.first_position) {
                free.extend(busy.pop().map(|Reverse((_, slot))| Reverse(slot)));
            }
            let Reverse(slot) = free.pop().unwrap_or(Reverse(slots.count));
            slots.count = slots.count.max(slot + 1);
            busy.push(Reverse((home.last_position, slot)));
            for &inst in &home.accesses {
                give_slot(&mut self.function.insts[inst], slot, self.subject.file);
            }
        }
        slots.spilled += self.homes.len() as u32;
    }
}
