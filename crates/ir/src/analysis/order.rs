//! Depth-first orders of the blocks.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::{Block, Function};

/// The reachable blocks, each before its successors except along back edges. Where there is a
/// choice, a block's first successor comes first.
pub fn reverse_postorder(function: &Function) -> Vec<Block> {
    depth_first(function, |_, _| {})
}

/// The reverse postorder. `enter` gets each block but the entry, and its parent, in preorder.
pub(super) fn depth_first(function: &Function, mut enter: impl FnMut(Block, Block)) -> Vec<Block> {
    let mut order = Vec::with_capacity(function.blocks.len());
    let mut seen = SmallVec::<[_; 64]>::from_elem(false, function.blocks.len());
    let mut stack = SmallVec::<[_; 32]>::new();
    stack.push((Block::ENTRY, function.blocks[Block::ENTRY].succs.len()));
    while let Some((block, left)) = stack.last_mut() {
        if *left == 0 {
            order.push(*block);
            stack.pop();
            continue;
        }
        *left -= 1;
        let next = function.blocks[*block].succs[*left].block;
        if !std::mem::replace(&mut seen[next.index()], true) {
            enter(next, *block);
            stack.push((next, function.blocks[next].succs.len()));
        }
    }
    order.reverse();
    order
}
