//! The final order of the blocks, and the branches between them. Most edge blocks are empty by now.

use cranelift_entity::EntityRef;
use wavesmith_isa::Op;

use crate::allocate::{Allocation, Placed};
use crate::ssa::{Block, Function};

pub struct Layout<'a> {
    function: &'a Function,
    allocation: &'a Allocation,
    pub order: Vec<Block>,
    /// By block: the first one from it on that has code or heads a loop.
    landing: Vec<Block>,
    is_target: Vec<bool>,
}

/// How a block is left. With neither, it falls through or ends.
pub struct Exit {
    /// Takes the place of the block's last instruction.
    pub branch: Option<(Op, Block)>,
    pub jump: Option<Block>,
}

impl<'a> Layout<'a> {
    pub fn new(function: &'a Function, allocation: &'a Allocation) -> Self {
        let mut landing: Vec<Block> = function.blocks.keys().collect();
        for block in function.blocks.keys().rev() {
            let is_header = function.wave.preds(block).iter().any(|&pred| pred >= block);
            if let [next] = function.wave.succs(block)[..]
                && !is_header
                && block.index() > 0
                && allocation.block(block).is_empty()
            {
                landing[block.index()] = landing[next.index()];
            }
        }
        let is_target = vec![false; landing.len()];
        let mut layout = Self { function, allocation, order: Vec::new(), landing, is_target };
        let mut detours = Vec::new();
        for block in function.blocks.keys() {
            if layout.landing[block.index()] == block {
                if layout.is_detour(block) { detours.push(block) } else { layout.order.push(block) }
            }
        }
        layout.order.append(&mut detours);
        for place in 0..layout.order.len() {
            let Exit { branch, jump } = layout.exit(place);
            for to in branch.map(|(_, to)| to).into_iter().chain(jump) {
                layout.is_target[to.index()] = true;
            }
        }
        layout
    }

    fn op(&self, placed: &Placed) -> Op {
        self.allocation.inst(placed).op
    }

    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.function.wave.succs(block).iter().map(|succ| self.landing[succ.index()])
    }

    /// Whether the block is an edge's copies, which the block before would have to jump over.
    fn is_detour(&self, block: Block) -> bool {
        let (wave, Some(&before)) = (&self.function.wave, self.order.last()) else { return false };
        let is_edge = matches!(wave.preds(block), &[pred] if wave.succs(pred).len() == 2)
            && wave.succs(block).len() == 1
            && self.allocation.block(block).iter().all(|placed| {
                placed.origin.is_none() || matches!(self.op(placed), Op::S_MOV_B32 | Op::V_MOV_B32)
            });
        is_edge
            && self.successors(before).all(|next| next != block)
            && self.successors(before).any(|next| next > block && self.successors(block).eq([next]))
    }

    pub fn is_branch_target(&self, block: Block) -> bool {
        self.is_target[block.index()]
    }

    pub fn only_ends(&self, block: Block) -> bool {
        matches!(self.allocation.block(block), [only] if self.op(only) == Op::S_ENDPGM)
    }

    /// For the block at `place` in the order.
    pub fn exit(&self, place: usize) -> Exit {
        let (block, next) = (self.order[place], self.order.get(place + 1).copied());
        let mut successors = self.successors(block);
        let (first, second) = (successors.next(), successors.next());
        let (Some(taken), Some(other), Some(last)) =
            (first, second, self.allocation.block(block).last())
        else {
            return Exit { branch: None, jump: first.filter(|&to| Some(to) != next) };
        };
        // A loop's back edge is the one that is taken most.
        let inverts = Some(taken) == next || Some(other) != next && other <= block;
        let (op, taken, other) = match self.op(last).opposite_branch() {
            Some(opposite) if inverts => (opposite, other, taken),
            _ => (self.op(last), taken, other),
        };
        Exit { branch: Some((op, taken)), jump: Some(other).filter(|&to| Some(to) != next) }
    }
}
