//! Control-flow edges. Each end knows its place in the other's list, so every edit is O(1) per phi.

use crate::{Block, Function, Op, Type};

/// One end of an edge: the block at the other end, and this edge's index in that block's opposite
/// list. In a successor list, `index` is therefore the phi argument that the edge supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub block: Block,
    pub index: u32,
}

impl Function {
    /// Appends a successor to `from`. The caller appends an argument to each phi of `to`.
    pub fn add_edge(&mut self, from: Block, to: Block) {
        self.blocks[from].succs.push(Edge { block: to, index: 0 });
        self.attach(from, self.blocks[from].succs.len() - 1, to);
    }

    fn attach(&mut self, from: Block, successor: usize, to: Block) {
        let index = self.blocks[to].preds.len() as u32;
        self.blocks[from].succs[successor] = Edge { block: to, index };
        self.blocks[to].preds.push(Edge { block: from, index: successor as u32 });
    }

    /// Takes an edge out of its target's predecessors and phis; the last one takes its place.
    fn detach(&mut self, from: Block, successor: usize) {
        let Edge { block: to, index } = self.blocks[from].succs[successor];
        self.blocks[to].preds.swap_remove(index as usize);
        if let Some(&moved) = self.blocks[to].preds.get(index as usize) {
            self.blocks[moved.block].succs[moved.index as usize].index = index;
        }
        for at in 0..self.blocks[to].insts.len() {
            let inst = self.blocks[to].insts[at];
            match self.op(inst) {
                Op::Phi => self.swap_remove_arg(inst, index as usize),
                Op::Replaced => {}
                _ => break,
            }
        }
    }

    /// Removes a successor and its phi arguments. The last successor takes its place.
    pub fn remove_edge(&mut self, from: Block, successor: usize) {
        self.detach(from, successor);
        self.blocks[from].succs.swap_remove(successor);
        if let Some(&moved) = self.blocks[from].succs.get(successor) {
            self.blocks[moved.block].preds[moved.index as usize].index = successor as u32;
        }
    }

    /// Points an edge at another block. The caller appends an argument to each phi of `to`.
    pub fn redirect_edge(&mut self, from: Block, successor: usize, to: Block) {
        self.detach(from, successor);
        self.attach(from, successor, to);
    }

    /// Puts a new block, holding only a jump, on an edge.
    pub fn split_edge(&mut self, from: Block, successor: usize) -> Block {
        let (middle, to) = (self.add_block(), self.blocks[from].succs[successor]);
        let jump = self.create(middle, Op::Jump, Type::VOID, &[], 0);
        self.blocks[middle].insts.push(jump);
        self.blocks[middle].succs.push(to);
        self.blocks[to.block].preds[to.index as usize] = Edge { block: middle, index: 0 };
        self.attach(from, successor, middle);
        middle
    }

    /// Hands all successors of `from` to `to`, which has none. Phis stay as they are.
    pub fn move_successors(&mut self, from: Block, to: Block) {
        let succs = std::mem::take(&mut self.blocks[from].succs);
        for edge in &succs {
            self.blocks[edge.block].preds[edge.index as usize].block = to;
        }
        self.blocks[to].succs = succs;
        self.blocks[to].unroll = std::mem::take(&mut self.blocks[from].unroll);
    }

    /// Exchanges the two successors of a branch.
    pub fn swap_successors(&mut self, block: Block) {
        self.blocks[block].succs.swap(0, 1);
        for index in 0..2 {
            let edge = self.blocks[block].succs[index];
            self.blocks[edge.block].preds[edge.index as usize].index = index as u32;
        }
    }

    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> {
        self.blocks[block].succs.iter().map(|edge| edge.block)
    }

    pub fn predecessors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> {
        self.blocks[block].preds.iter().map(|edge| edge.block)
    }
}
