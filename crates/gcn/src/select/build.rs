//! Making instructions of machine SSA.

use wavesmith_isa::{Inst, Op};

use super::Selector;
use super::materialize::Temps;
use super::word::{Word, Words};
use crate::ssa::{Binding, File, InstId, Kind, Marks, Slot, Temp};

impl Selector<'_> {
    /// Opens an instruction. Its operands must be in registers by now: nothing else may be built
    /// until [`Self::close`].
    #[inline]
    pub(super) fn first_binding(&self) -> u32 {
        self.ssa.bindings.len() as u32
    }

    #[inline]
    fn bind(&mut self, slot: Slot, temps: &[Temp], written: bool) -> &mut Binding {
        let temps = self.ssa.list(temps);
        let binding =
            Binding { temps, slot, written, fixed: None, tied: None, early_clobber: false };
        self.ssa.bindings.push_mut(binding)
    }

    #[inline]
    pub(super) fn bind_source(&mut self, slot: Slot, temps: &[Temp]) -> &mut Binding {
        self.bind(slot, temps, false)
    }

    #[inline]
    pub(super) fn bind_result(&mut self, slot: Slot, temps: &[Temp]) -> &mut Binding {
        self.bind(slot, temps, true)
    }

    /// Makes the instruction from the bindings since `first`. It is in no block yet.
    #[inline]
    pub(super) fn close(&mut self, kind: Kind, template: Inst, first: u32) -> InstId {
        if kind == Kind::Real && !self.target.supports(template.op) {
            self.lacks(format_args!("`{}`", template.op.name()));
        }
        self.ssa.new_inst(kind, template, first, self.line)
    }

    #[inline]
    pub(super) fn append(&mut self, id: InstId, marks: Marks) {
        self.ssa.insts[id].marks |= marks;
        self.ssa.blocks[self.block].insts.push(id);
    }

    /// Appends an instruction that names no temp.
    pub(super) fn append_plain(&mut self, inst: Inst, marks: Marks) {
        let id = self.close(Kind::Real, inst, self.first_binding());
        self.append(id, marks);
    }

    /// Appends a pseudo-instruction that names no temp.
    pub(super) fn append_pseudo(&mut self, kind: Kind) {
        let id = self.close(kind, Inst::bare(Op::S_NOP), self.first_binding());
        self.append(id, Marks::KEPT);
    }

    pub(super) fn new_temps(&mut self, count: usize, file: File) -> Temps {
        (0..count).map(|_| self.ssa.new_temp(file)).collect()
    }

    /// Makes an instruction whose sources are all in registers, by slot, and which writes `count`
    /// registers of `file`. With `tied`, they replace those of that source slot, or of `None`'s.
    pub(super) fn assemble(
        &mut self,
        inst: Inst,
        (count, file): (usize, File),
        sources: &[(Slot, &[Temp])],
        tied: Option<Slot>,
    ) -> (InstId, Words) {
        let results = self.new_temps(count, file);
        let first = self.first_binding();
        let mut tied_binding = None;
        for &(slot, temps) in sources.iter().filter(|(_, temps)| !temps.is_empty()) {
            if tied == Some(slot) {
                tied_binding = Some((self.first_binding() - first) as u8);
            }
            self.bind_source(slot, temps);
        }
        if count > 0 {
            self.bind_result(Slot::Dst(0), &results).tied = tied_binding;
        }
        (self.close(Kind::Real, inst, first), results.into_iter().map(Word::Temp).collect())
    }

    /// The binding that fills a slot of an instruction.
    pub(super) fn binding(&mut self, id: InstId, slot: Slot) -> Option<&mut Binding> {
        let range = self.ssa.insts[id].bindings.range();
        self.ssa.bindings[range].iter_mut().find(|binding| binding.slot == slot)
    }
}
