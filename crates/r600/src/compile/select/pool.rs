//! Variables that all phis share, for a function that is short of registers.
//!
//! A phi's own variable is held from its first write in the program's order, so nested loops and a
//! `switch` that falls through hold each value many times over. If a block copies its phis out at
//! once, a lane needs the variables only along one edge, and every block can use the same ones.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use wavesmith_ir::{Block, Function, Value};

use crate::compile::code::{Code, Reg};

#[derive(Default)]
pub(super) struct Pool {
    regs: Vec<Reg>,
    taken: SecondaryMap<Block, Range<usize>>,
}

impl Pool {
    /// The variables of each of a block's phis. Call it once for a block.
    pub(super) fn take(
        &mut self,
        function: &Function,
        block: Block,
        code: &mut Code,
    ) -> Vec<(Value, SmallVec<[Reg; 4]>)> {
        let (phis, dwords) = (function.phis(block), |phi| function.ty(phi).dwords() as usize);
        let count: usize = phis.iter().map(|&phi| dwords(phi)).sum();
        // A branch writes the phis of both its targets.
        let siblings = function.predecessors(block).flat_map(|pred| function.successors(pred));
        let mut busy: Vec<_> = siblings.map(|sibling| self.taken[sibling].clone()).collect();
        busy.sort_unstable_by_key(|range| range.start);
        let start = busy.iter().fold(0, |start, range| {
            if range.start < start + count { start.max(range.end) } else { start }
        });
        self.taken[block] = start..start + count;
        self.regs.resize_with(self.regs.len().max(start + count), || code.new_reg());
        let mut regs = self.regs[start..].iter().copied();
        phis.iter().map(|&phi| (phi, regs.by_ref().take(dwords(phi)).collect())).collect()
    }
}
