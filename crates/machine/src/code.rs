//! A program in the form that passes work on.

use std::ops::Range;

use wavesmith_isa::{Inst, Target};

use crate::effects::{Access, Class, Effects, describe};
use crate::program::{Entry, Instruction, Marks, Program};

/// An instruction in a [`Code`]. Those of the original program keep their index.
pub(crate) type Id = u32;

/// Instructions are large, so they stay where they are. A pass adds new ones to the pool and
/// rewrites only the layout, a list of ids.
pub(crate) struct Code {
    pub target: Target,
    pub entry: Entry,
    pub max_group_size: Option<u32>,
    instructions: Vec<Instruction>,
    effects: Vec<Effects>,
    accesses: Vec<Access>,
    /// How many instructions the original program had.
    pub originals: u32,
    /// Every class that occurs, so that passes can skip what cannot matter.
    pub classes: Class,
    pub layout: Layout,
}

/// Ids in layout order, cut into blocks.
#[derive(Clone, Default)]
pub(crate) struct Layout {
    pub order: Vec<Id>,
    pub starts: Vec<u32>,
}

impl Layout {
    /// An empty layout with room for a slightly longer version of this one.
    pub(crate) fn successor(&self) -> Layout {
        let order = Vec::with_capacity(self.order.len() * 5 / 4 + 8);
        Layout { order, starts: Vec::with_capacity(self.starts.len()) }
    }

    pub(crate) fn block_count(&self) -> usize {
        self.starts.len()
    }

    pub(crate) fn start_block(&mut self) {
        self.starts.push(self.order.len() as u32);
    }

    /// The positions of the instructions in these blocks.
    pub(crate) fn span(&self, blocks: Range<usize>) -> Range<usize> {
        let end = self.starts.get(blocks.end).map_or(self.order.len(), |&end| end as usize);
        self.starts[blocks.start] as usize..end
    }

    pub(crate) fn block(&self, block: usize) -> &[Id] {
        &self.order[self.span(block..block + 1)]
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = &[Id]> {
        (0..self.block_count()).map(|block| self.block(block))
    }
}

impl Code {
    pub(crate) fn new(target: Target, program: Program) -> Code {
        let Program { entry, max_group_size, instructions, block_starts } = program;
        let count = instructions.len();
        let mut accesses = Vec::with_capacity(count * 4);
        let mut effects = Vec::with_capacity(count * 3 / 2);
        let mut classes = Class::empty();
        for instruction in &instructions {
            classes |= describe(instruction, target, entry, &mut accesses, &mut effects);
        }
        let starts = if block_starts.is_empty() { vec![0] } else { block_starts };
        let layout = Layout { order: (0..count as Id).collect(), starts };
        let originals = count as u32;
        Code {
            target,
            entry,
            max_group_size,
            instructions,
            effects,
            accesses,
            originals,
            classes,
            layout,
        }
    }

    /// Lays the instructions out, giving each inserted one the origin of the next that was not.
    pub(crate) fn into_program(self) -> Program {
        let mut instructions = self.instructions;
        let mut origin = instructions[..self.originals as usize].last().map(|it| it.origin);
        gather(&mut instructions, &self.layout.order);
        for instruction in instructions.iter_mut().rev() {
            match origin {
                Some(origin) if instruction.marks.contains(Marks::INSERTED) => {
                    instruction.origin = origin;
                }
                _ => origin = Some(instruction.origin),
            }
        }
        Program {
            entry: self.entry,
            max_group_size: self.max_group_size,
            instructions,
            block_starts: self.layout.starts,
        }
    }

    /// Gives back the program that this was made from.
    pub(crate) fn into_originals(mut self, block_starts: Vec<u32>) -> Program {
        self.instructions.truncate(self.originals as usize);
        Program {
            entry: self.entry,
            max_group_size: self.max_group_size,
            instructions: self.instructions,
            block_starts,
        }
    }

    pub(crate) fn originals(&self, block_starts: Vec<u32>) -> Program {
        let instructions = self.instructions[..self.originals as usize].to_vec();
        Program {
            entry: self.entry,
            max_group_size: self.max_group_size,
            instructions,
            block_starts,
        }
    }

    #[inline]
    pub(crate) fn instruction(&self, id: Id) -> &Instruction {
        &self.instructions[id as usize]
    }

    #[inline]
    pub(crate) fn inst(&self, id: Id) -> &Inst {
        &self.instruction(id).inst
    }

    #[inline]
    pub(crate) fn effects(&self, id: Id) -> &Effects {
        &self.effects[id as usize]
    }

    #[inline]
    pub(crate) fn class(&self, id: Id) -> Class {
        self.effects(id).class
    }

    #[inline]
    pub(crate) fn is(&self, id: Id, any: Class) -> bool {
        self.effects(id).is(any)
    }

    #[inline]
    pub(crate) fn accesses(&self, id: Id) -> &[Access] {
        self.effects(id).accesses(&self.accesses)
    }

    /// Whether `reader` reads a register that `writer` writes.
    #[inline]
    pub(crate) fn feeds(&self, writer: Id, reader: Id) -> bool {
        self.effects(writer).writes & self.effects(reader).reads != 0
            && self.accesses(writer).iter().filter(|access| access.writes()).any(|written| {
                self.accesses(reader).iter().any(|read| read.reads() && read.overlaps(*written))
            })
    }

    #[inline]
    pub(crate) fn push(&mut self, instruction: Instruction) -> Id {
        let id = self.instructions.len();
        self.instructions.push(instruction);
        let (accesses, effects) = (&mut self.accesses, &mut self.effects);
        self.classes |=
            describe(&self.instructions[id], self.target, self.entry, accesses, effects);
        id as Id
    }

    /// Adds an instruction that the program did not have.
    #[inline]
    pub(crate) fn insert(&mut self, inst: Inst) -> Id {
        self.push(Instruction::new(inst, 0).marked(Marks::INSERTED))
    }

    /// Adds a changed version of an instruction.
    pub(crate) fn revise(&mut self, id: Id, inst: Inst) -> Id {
        self.push(Instruction { inst, ..*self.instruction(id) })
    }

    /// Changes an immediate on which no effect depends, such as a hint's.
    pub(crate) fn set_immediate(&mut self, id: Id, imm: u16) {
        self.instructions[id as usize].inst.imm = imm;
    }

    /// Takes the instructions that `unwanted` picks out of the layout.
    pub(crate) fn remove(&mut self, unwanted: impl Fn(&Code, Id) -> bool) {
        let mut kept = self.layout.successor();
        for block in self.layout.blocks() {
            kept.start_block();
            kept.order.extend(block.iter().filter(|&&id| !unwanted(self, id)));
        }
        self.layout = kept;
    }

    /// For each block that heads a loop, one past the loop's last block; for the others, 0.
    ///
    /// A compiler puts the copies of a rare edge out of line, in a block that only jumps back.
    /// Such a block counts as standing where it is entered from.
    pub(crate) fn loop_ends(&self, layout: &Layout) -> Vec<u32> {
        let mut ends = vec![0; layout.block_count()];
        if !self.classes.contains(Class::BRANCH) {
            return ends;
        }
        let mut entered_from = vec![None; layout.block_count()];
        let (mut is_fallen_into, mut branches) = (true, Vec::<Id>::new());
        for (block, ids) in layout.blocks().enumerate() {
            branches.clear();
            branches.extend(ids.iter().filter(|&&id| self.is(id, Class::BRANCH)));
            let falls_out = ids.last().is_none_or(|&id| !self.is(id, Class::NO_FALL_THROUGH));
            let is_detour = !is_fallen_into && !falls_out && branches.len() == 1;
            let place = entered_from[block].filter(|_| is_detour).unwrap_or(block);
            for target in branches.iter().filter_map(|&id| self.instruction(id).target()) {
                if target.index() <= place {
                    ends[target.index()] = ends[target.index()].max(place as u32 + 1);
                } else {
                    entered_from[target.index()] = Some(place);
                }
            }
            is_fallen_into = falls_out;
        }
        ends
    }
}

/// Rearranges `pool` to hold the entries that `order` lists. Fresh memory would cost more than
/// all the copying, so it works in place.
fn gather<T: Copy>(pool: &mut Vec<T>, order: &[Id]) {
    let (Some(&filler), count) = (pool.first(), order.len()) else { return };
    // Most entries move up, so it fills from the end, and sets aside those that move down.
    let moves_down = |at: usize, id: Id| (at + 1..count).contains(&(id as usize));
    let sinking = order.iter().enumerate().filter(|&(at, &id)| moves_down(at, id));
    let mut aside = Vec::with_capacity(sinking.clone().count());
    aside.extend(sinking.map(|(_, &id)| pool[id as usize]));
    pool.resize(pool.len().max(count), filler);
    for (at, &id) in order.iter().enumerate().rev() {
        pool[at] = aside.pop_if(|_| moves_down(at, id)).unwrap_or(pool[id as usize]);
    }
    pool.truncate(count);
}

#[cfg(test)]
mod tests {
    #[test]
    fn gathering_gives_every_order_with_repeats_and_gaps() {
        for length in 0..6 {
            for choice in 0..4_u32.pow(length) {
                let order: Vec<u32> = (0..length).map(|at| choice >> (2 * at) & 3).collect();
                let mut pool = vec![0, 1, 2, 3];
                super::gather(&mut pool, &order);
                assert_eq!(pool, order);
            }
        }
    }
}
