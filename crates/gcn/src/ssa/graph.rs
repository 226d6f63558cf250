//! The edges between blocks. They never change after selection, so they lie in two flat tables.

use cranelift_entity::EntityRef;

use super::Block;

/// From one block to another.
pub type Edge = (Block, Block);

#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// For each block: where its predecessors start in `neighbours`, and then its successors.
    starts: Vec<u32>,
    neighbours: Vec<Block>,
}

impl Graph {
    /// A block's neighbours keep the order of the edges.
    pub fn new(blocks: usize, edges: &[Edge]) -> Self {
        let lists = |(from, to): Edge| [(2 * to.index(), from), (2 * from.index() + 1, to)];
        let mut starts = vec![0; 2 * blocks + 1];
        edges.iter().flat_map(|&edge| lists(edge)).for_each(|(list, _)| starts[list] += 1);
        (1..starts.len()).for_each(|list| starts[list] += starts[list - 1]);
        let mut neighbours = vec![Block::default(); 2 * edges.len()];
        edges.iter().rev().flat_map(|&edge| lists(edge)).for_each(|(list, neighbour)| {
            starts[list] -= 1;
            neighbours[starts[list] as usize] = neighbour;
        });
        Self { starts, neighbours }
    }

    #[inline]
    pub fn preds(&self, block: Block) -> &[Block] {
        self.list(2 * block.index())
    }

    #[inline]
    pub fn succs(&self, block: Block) -> &[Block] {
        self.list(2 * block.index() + 1)
    }

    #[inline]
    fn list(&self, list: usize) -> &[Block] {
        &self.neighbours[self.starts[list] as usize..self.starts[list + 1] as usize]
    }
}
