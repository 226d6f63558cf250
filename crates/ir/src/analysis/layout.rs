//! The order in which a wave visits blocks when its lanes part ways.
//!
//! It is topological, each loop is contiguous, and so is everything that a block dominates within
//! its loop. A wave with no lanes for a block can therefore jump over all that depends on it.

use cranelift_entity::EntityRef;

use super::{Dominators, Loops};
use crate::{Block, Function};

pub struct Layout {
    order: Vec<Block>,
    places: Vec<Place>,
}

#[derive(Clone, Copy, Default)]
struct Place {
    position: u32,
    /// The length of the run that starts here and holds what this block anchors.
    size: u32,
    anchor: Block,
}

impl Layout {
    /// The graph must be reducible, and each loop header must have one predecessor from outside.
    pub fn compute(function: &Function, dominators: &Dominators, loops: &Loops) -> Self {
        let mut places = vec![Place::default(); function.blocks.len()];
        let blocks = topological_order(function, dominators);
        for &block in blocks[1..].iter().rev() {
            let anchor = anchor(block, dominators, loops);
            let place = &mut places[block.index()];
            (place.anchor, place.size) = (anchor, place.size + 1);
            places[anchor.index()].size += places[block.index()].size;
        }
        places[Block::ENTRY.index()].size += 1;

        let mut order = vec![Block::ENTRY; blocks.len()];
        let mut next_free = vec![1; places.len()];
        for &block in &blocks[1..] {
            let place = &mut places[block.index()];
            place.position = next_free[place.anchor.index()];
            next_free[place.anchor.index()] += place.size;
            next_free[block.index()] = place.position + 1;
            order[place.position as usize] = block;
        }
        Self { order, places }
    }

    /// The reachable blocks.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    #[inline]
    pub fn position(&self, block: Block) -> u32 {
        self.places[block.index()].position
    }

    /// The nearest dominator that is in no loop which the block is outside of.
    pub fn anchor(&self, block: Block) -> Block {
        self.places[block.index()].anchor
    }

    /// The position after the last block that this one dominates within its loop. For a loop's
    /// header, that is the end of the loop.
    pub fn end(&self, block: Block) -> u32 {
        self.position(block) + self.places[block.index()].size
    }
}

fn anchor(block: Block, dominators: &Dominators, loops: &Loops) -> Block {
    let mut above = dominators.parent(block).unwrap_or(Block::ENTRY);
    while let Some(left) = loops.innermost(above).filter(|&id| !loops.contains(id, block)) {
        above = dominators.parent(loops.header(left)).unwrap_or(Block::ENTRY);
    }
    above
}

/// A reverse postorder with the smaller arm of a branch first, so that lanes wait at few places.
fn topological_order(function: &Function, dominators: &Dominators) -> Vec<Block> {
    let mut seen = vec![false; function.blocks.len()];
    let mut postorder = Vec::with_capacity(seen.len());
    let mut path = vec![(Block::ENTRY, 0)];
    while let Some((block, visited)) = path.pop() {
        let succs = &function.blocks[block].succs;
        if visited == succs.len() {
            postorder.push(block);
            continue;
        }
        path.push((block, visited + 1));
        let size = |index: usize| dominators.subtree(succs[index].block).len();
        let first_is_larger = succs.len() == 2 && size(0) > size(1);
        let next = succs[if first_is_larger { visited } else { succs.len() - 1 - visited }].block;
        if !std::mem::replace(&mut seen[next.index()], true) {
            path.push((next, 0));
        }
    }
    postorder.reverse();
    postorder
}
