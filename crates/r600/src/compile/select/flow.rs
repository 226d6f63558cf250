//! Guards, loops and phis, as the plan has them.
//!
//! A block sets its successors' phis and flags in all its lanes, whichever way they branch: lanes
//! that go elsewhere either never read them, or have them set again on the way.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use wavesmith_ir::analysis::Loop;
use wavesmith_ir::{Block, Edge, Value};

use super::pool::Pool;
use super::{Phis, Result, Selector, UNDEFINED, Words};
use crate::compile::code::{Boundary, Operand, Reg};
use crate::compile::structure::{Guard, Step, exited};
use crate::isa::Opcode;

#[derive(Default)]
pub(super) struct Variables {
    phis: rustc_hash::FxHashMap<Value, SmallVec<[Reg; 4]>>,
    pool: Option<Pool>,
    flags: SecondaryMap<Block, Reg>,
    /// Set in the lanes that leave the next loop out too.
    far_exits: SecondaryMap<Loop, Reg>,
}

impl Variables {
    pub(super) fn new(phis: Phis) -> Self {
        Self { pool: (phis == Phis::Pooled).then(Pool::default), ..Self::default() }
    }
}

impl Selector<'_> {
    pub(super) fn step(&mut self, step: Step) -> Result {
        let (function, plan) = (self.function, self.plan);
        match step {
            Step::Enter(block) => self.enter(block)?,
            Step::EndIf => self.build.end_block(Boundary::EndIf),
            Step::StartLoop(id) => {
                plan.after[id].iter().for_each(|&block| self.new_flag(block, true));
                if plan.has_far_exit[id] {
                    self.variables.far_exits[id] = self.build.code.new_reg();
                    self.build.assign(self.variables.far_exits[id], 0.into());
                }
                self.build.end_block(Boundary::Loop);
            }
            Step::EndLoop(id) => {
                self.build.end_block(Boundary::EndLoop);
                if plan.has_far_exit[id] {
                    self.build.end_on(self.variables.far_exits[id].into(), true, Boundary::Break);
                }
            }
            Step::Code(block) => {
                self.read_phis(block);
                function.blocks[block].insts.iter().try_for_each(|&inst| self.instruction(inst))?;
                self.leave(block)?;
            }
        }
        Ok(())
    }

    fn enter(&mut self, block: Block) -> Result {
        match self.plan.guards[block] {
            Guard::Else => self.build.end_block(Boundary::Else),
            Guard::Flag => {
                self.build.end_on(self.variables.flags[block].into(), true, Boundary::If)
            }
            _ => {
                let loops = &self.plan.loops;
                let is_forward = |edge: &&Edge| loops.position(edge.block) < loops.position(block);
                let edge = self.function.blocks[block]
                    .preds
                    .iter()
                    .find(is_forward)
                    .expect("a branch leads here");
                let condition = self.arg(self.function.terminator(edge.block), 0)?;
                self.build.end_on(condition, edge.index == 0, Boundary::If);
            }
        }
        Ok(())
    }

    fn new_flag(&mut self, block: Block, clears: bool) {
        if self.plan.guards[block] == Guard::Flag {
            self.variables.flags[block] = self.build.code.new_reg();
            if clears {
                self.build.assign(self.variables.flags[block], 0.into());
            }
        }
    }

    fn variables_of(&mut self, phi: Value) -> SmallVec<[Reg; 4]> {
        let Variables { phis, pool, .. } = &mut self.variables;
        if let Some(pool) = pool.as_mut().filter(|_| !phis.contains_key(&phi)) {
            phis.extend(pool.take(self.function, self.function[phi].block, &mut self.build.code));
        }
        let new =
            || (0..self.function.ty(phi).dwords()).map(|_| self.build.code.new_reg()).collect();
        phis.entry(phi).or_insert_with(new).clone()
    }

    /// A loop reads its phis through copies, which outlive the next turn's values if they must.
    fn read_phis(&mut self, block: Block) {
        let is_header = self.plan.loops.headed_by(block).is_some();
        let is_copied = is_header || self.variables.pool.is_some();
        for &phi in self.function.phis(block) {
            let mut regs = self.variables_of(phi);
            for reg in regs.iter_mut().filter(|_| is_copied) {
                self.build.code.regs[*reg].is_carried = true;
                let variable = std::mem::replace(reg, self.build.code.new_reg());
                self.build.assign(*reg, variable.into());
            }
            self.define(phi, &regs.into_iter().map(Operand::from).collect::<Words>());
        }
    }

    fn leave(&mut self, block: Block) -> Result {
        let (function, plan) = (self.function, self.plan);
        let edges = &function.blocks[block].succs;
        for &child in &plan.within[block] {
            self.new_flag(child, edges.iter().all(|edge| edge.block != child));
        }
        let condition = if edges.len() == 2 {
            self.arg(function.terminator(block), 0)?
        } else {
            u32::MAX.into()
        };
        let mut exit = None;
        for (index, &edge) in edges.iter().enumerate() {
            let left: SmallVec<[Loop; 2]> = exited(&plan.loops, block, edge.block).collect();
            let goes_back = plan.loops.position(edge.block) <= plan.loops.position(block);
            let mut flags: SmallVec<[Reg; 2]> =
                left.iter().rev().skip(1).map(|&id| self.variables.far_exits[id]).collect();
            flags.extend(
                (plan.guards[edge.block] == Guard::Flag && !goes_back)
                    .then(|| self.variables.flags[edge.block]),
            );
            for flag in flags {
                let is_taken =
                    if index == 0 { condition } else { self.build.alu(Opcode::Not, &[condition]) };
                self.build.assign(flag, is_taken);
            }
            exit = if left.is_empty() { exit } else { Some(index) };
        }
        // The values that leave a loop come first, as they may be its phis of this turn.
        let first = exit.unwrap_or(0);
        edges[first..].iter().chain(&edges[..first]).try_for_each(|&edge| self.write_phis(edge))?;
        if let Some(index) = exit {
            self.build.end_on(condition, index == 0, Boundary::Break);
        }
        Ok(())
    }

    fn write_phis(&mut self, edge: Edge) -> Result {
        // A loop's phi must be live from before the loop, even with no value.
        let is_header = self.plan.loops.headed_by(edge.block).is_some();
        for &phi in self.function.phis(edge.block) {
            let words = self.words(self.function.arg(phi, edge.index as usize))?;
            for (variable, word) in self.variables_of(phi).into_iter().zip(words) {
                if word != UNDEFINED || is_header {
                    self.build.assign(variable, word);
                }
            }
        }
        Ok(())
    }
}
