//! Making instructions, and inserting many at once.

use wavesmith_isa::{Inst, Op};

use crate::ssa::{Binding, Block, Function, InstId, Instruction, Kind, Marks, Slot, Span, Temp};

impl Function {
    /// A pseudo-instruction with at most one result and one source, which is in no block yet.
    pub(super) fn pseudo(
        &mut self,
        kind: Kind,
        result: Option<Temp>,
        source: Option<Temp>,
        line: u32,
    ) -> InstId {
        let start = self.bindings.len() as u32;
        for (temp, written) in [(result, true), (source, false)] {
            let Some(temp) = temp else { continue };
            let temps = self.list(&[temp]);
            self.bindings.push(Binding {
                temps,
                slot: Slot::Unnamed,
                written,
                fixed: None,
                tied: None,
                early_clobber: false,
            });
        }
        self.new_inst(kind, Inst::bare(Op::S_NOP), start, line)
    }

    pub(super) fn copy(&mut self, result: Temp, source: Temp, line: u32) -> InstId {
        self.pseudo(Kind::Copy, Some(result), Some(source), line)
    }

    /// Whether [`Function::repeat`] can make the instruction's one result again, anywhere.
    pub(super) fn is_repeatable(&self, inst: InstId) -> bool {
        self.insts[inst].marks - Marks::GLUED == Marks::REMATERIALIZABLE
            && matches!(self.bindings(inst), [only] if only.temps.len == 1 && only.fixed.is_none())
    }

    pub(super) fn repeat(&mut self, inst: InstId, result: Temp) -> InstId {
        let binding = Binding { temps: self.list(&[result]), ..self.bindings(inst)[0] };
        let bindings = Span { start: self.bindings.len() as u32, len: 1 };
        self.bindings.push(binding);
        let marks = Marks::REMATERIALIZABLE;
        let again = self.insts.push(Instruction { bindings, marks, ..self.insts[inst] });
        self.templates.push(self.templates[inst]);
        self.repeats.insert(again, self.original(inst));
        again
    }

    pub(super) fn original(&self, inst: InstId) -> InstId {
        self.repeats.get(&inst).copied().unwrap_or(inst)
    }

    /// The first place in a block where an instruction that names `temp` may go.
    pub(super) fn start_for(&self, block: Block, temp: Temp) -> usize {
        let opens = |&inst: &InstId| match self.insts[inst].kind {
            Kind::Entry => true,
            Kind::SelectLanes { .. } => !temp.is_scalar(),
            _ => false,
        };
        let insts = &self.blocks[block].insts;
        insts.iter().take(OPENING).position(opens).map_or(0, |index| index + 1)
    }

    /// The place before the block's terminator and the run that is glued to it.
    pub(super) fn end_of(&self, block: Block) -> usize {
        let data = &self.blocks[block];
        if self.wave.succs(block).len() == 1 || data.insts.is_empty() {
            return data.insts.len();
        }
        let body = &data.insts[..data.insts.len() - 1];
        let loose = body.iter().rposition(|&inst| !self.insts[inst].marks.contains(Marks::GLUED));
        loose.map_or(0, |index| index + 1)
    }

    /// The last place where an instruction may go. It may be inside a glued run.
    pub(super) fn before_terminator(&self, block: Block) -> usize {
        let data = &self.blocks[block];
        data.insts.len().saturating_sub((self.wave.succs(block).len() != 1).into())
    }

    pub(super) fn selects_lanes(&self, block: Block) -> bool {
        let mut opening = self.blocks[block].insts.iter().take(OPENING);
        opening.any(|&inst| matches!(self.insts[inst].kind, Kind::SelectLanes { .. }))
    }
}

/// How far into a block its `SelectLanes` may be: after the reloads of its mask.
const OPENING: usize = 8;

/// Instructions to insert. Those for one place keep the order in which they were added.
#[derive(Default)]
pub(super) struct Insertions(Vec<(Block, u32, InstId)>);

impl Insertions {
    pub fn add(&mut self, block: Block, before: usize, inst: InstId) {
        self.0.push((block, before as u32, inst));
    }

    pub fn apply(mut self, function: &mut Function) {
        self.0.sort_by_key(|&(block, before, _)| (block, before));
        for run in self.0.chunk_by(|a, b| a.0 == b.0) {
            let old = std::mem::take(&mut function.blocks[run[0].0].insts);
            let mut insts = Vec::with_capacity(old.len() + run.len());
            let mut copied = 0;
            for &(_, before, inst) in run {
                insts.extend_from_slice(&old[copied..before as usize]);
                copied = before as usize;
                if let Some(&previous) = insts.last() {
                    let glue = function.insts[previous].marks & Marks::GLUED;
                    function.insts[inst].marks |= glue;
                }
                insts.push(inst);
            }
            insts.extend_from_slice(&old[copied..]);
            function.blocks[run[0].0].insts = insts.into();
        }
    }
}

/// Where a temp is defined.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Definition {
    pub block: Block,
    /// The place after its instruction, or 0 for a phi.
    pub after: u32,
}

impl Definition {
    pub fn of_all(function: &Function) -> Vec<Definition> {
        let mut all = vec![Definition::default(); function.temp_count as usize + 1];
        for (block, data) in function.blocks.iter() {
            data.phis.iter().for_each(|phi| all[phi.result.index()].block = block);
            for (&inst, after) in data.insts.iter().zip(1..) {
                function.results(inst).for_each(|it| all[it.index()] = Definition { block, after });
            }
        }
        all
    }

    pub fn inst(self, function: &Function) -> Option<InstId> {
        Some(function.blocks[self.block].insts[self.after.checked_sub(1)? as usize])
    }

    /// The first place where an instruction may read `temp`, which is defined here.
    pub fn place_after(self, function: &Function, temp: Temp) -> usize {
        match self.after {
            0 => function.start_for(self.block, temp),
            after => after as usize,
        }
    }
}
