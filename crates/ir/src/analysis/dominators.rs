//! The dominator tree, by semidominators and nearest common ancestors.

use cranelift_entity::EntityRef;

use super::order::depth_first;
use crate::{Block, Function};

const UNREACHED: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Entry {
    parent: Block,
    /// The place in reverse postorder.
    rank: u32,
    /// The place in the tree's preorder, and the size of the subtree that starts there.
    start: u32,
    size: u32,
}

/// Queries other than [`Self::is_reachable`] and [`Self::dominates`] need reachable blocks.
pub struct Dominators {
    order: Vec<Block>,
    preorder: Vec<Block>,
    entries: Vec<Entry>,
}

impl Dominators {
    pub fn compute(function: &Function) -> Self {
        let count = function.blocks.len();
        let mut number = vec![UNREACHED; count];
        let mut visited = Vec::with_capacity(count);
        let mut vertices = Vec::with_capacity(count);
        number[0] = 0;
        visited.push(Block::ENTRY);
        vertices.push(Vertex { dominator: 0, ancestor: 0, least: 0 });
        let order = depth_first(function, |block, parent| {
            let (own, parent) = (visited.len() as u32, number[parent.index()]);
            number[block.index()] = own;
            visited.push(block);
            vertices.push(Vertex { dominator: parent, ancestor: parent, least: own });
        });
        find_dominators(function, &visited, &number, &mut vertices);

        let blank = Entry { parent: Block::ENTRY, rank: UNREACHED, start: UNREACHED, size: 0 };
        let mut entries = vec![blank; count];
        for (rank, &block) in order.iter().enumerate().rev() {
            let parent = visited[vertices[number[block.index()] as usize].dominator as usize];
            let size = entries[block.index()].size + 1;
            entries[block.index()] = Entry { parent, rank: rank as u32, start: 0, size };
            if rank != 0 {
                entries[parent.index()].size += size;
            }
        }
        let (mut preorder, mut next_free) = (visited, number);
        next_free[0] = 1;
        for &block in &order[1..] {
            let entry = &mut entries[block.index()];
            entry.start = next_free[entry.parent.index()];
            next_free[entry.parent.index()] += entry.size;
            next_free[block.index()] = entry.start + 1;
            preorder[entry.start as usize] = block;
        }
        Self { order, preorder, entries }
    }

    /// The reachable blocks, as [`super::reverse_postorder`] gives them.
    pub fn reverse_postorder(&self) -> &[Block] {
        &self.order
    }

    /// The tree in preorder, with children in reverse postorder. In a reducible graph this too puts
    /// each block before its successors, except along back edges.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// The block's index in [`Self::reverse_postorder`].
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.entries[block.index()].rank
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank(block) != UNREACHED
    }

    /// The immediate dominator; the entry has none.
    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        (block != Block::ENTRY).then(|| self.entries[block.index()].parent)
    }

    /// Whether every path to `below` passes `above`. A reachable block dominates itself; the answer
    /// is false if either is unreachable.
    #[inline]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let above = &self.entries[above.index()];
        self.entries[below.index()].start.wrapping_sub(above.start) < above.size
    }

    /// The blocks that `block` dominates, itself first, in preorder.
    pub fn subtree(&self, block: Block) -> &[Block] {
        let entry = &self.entries[block.index()];
        &self.preorder[entry.start as usize..][..entry.size as usize]
    }

    /// The blocks that `block` dominates immediately, in reverse postorder.
    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> {
        let mut rest = &self.subtree(block)[1..];
        std::iter::from_fn(move || {
            let child = *rest.first()?;
            rest = &rest[self.entries[child.index()].size as usize..];
            Some(child)
        })
    }

    /// The nearest block that dominates both. It costs the distance from `first` up to the answer.
    pub fn common(&self, mut first: Block, second: Block) -> Block {
        while first != Block::ENTRY && !self.dominates(first, second) {
            first = self.entries[first.index()].parent;
        }
        first
    }
}

/// A block by its depth-first number.
#[derive(Clone, Copy)]
struct Vertex {
    /// The depth-first parent at first.
    dominator: u32,
    /// A depth-first ancestor, and the least semidominator on the way up to it.
    ancestor: u32,
    least: u32,
}

fn find_dominators(function: &Function, visited: &[Block], number: &[u32], tree: &mut [Vertex]) {
    let mut semidominators = vec![0; visited.len()];
    let mut path = Vec::new();
    for own in (1..visited.len()).rev() {
        let mut least = tree[own].dominator;
        for pred in function.predecessors(visited[own]) {
            let pred = number[pred.index()];
            if pred != UNREACHED {
                least = least.min(least_above(tree, pred, own as u32, &mut path));
            }
        }
        (tree[own].least, semidominators[own]) = (least, least);
    }
    for own in 1..visited.len() {
        let mut dominator = tree[own].dominator;
        while dominator > semidominators[own] {
            dominator = tree[dominator as usize].dominator;
        }
        tree[own].dominator = dominator;
    }
}

/// The least semidominator among `start` and its ancestors numbered above `limit`.
fn least_above(tree: &mut [Vertex], start: u32, limit: u32, path: &mut Vec<u32>) -> u32 {
    let mut at = start;
    while tree[at as usize].ancestor > limit {
        path.push(at);
        at = tree[at as usize].ancestor;
    }
    let mut top = tree[at as usize];
    while let Some(below) = path.pop() {
        let vertex = &mut tree[below as usize];
        (vertex.ancestor, vertex.least) = (top.ancestor, vertex.least.min(top.least));
        top = *vertex;
    }
    top.least
}
