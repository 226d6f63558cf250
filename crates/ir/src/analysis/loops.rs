//! The forest of natural loops, and an order of the blocks that keeps each loop together.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use super::Dominators;
use crate::{Block, Function};

/// A loop's number is greater than those of the loops within it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

struct LoopData {
    header: Block,
    parent: PackedOption<Loop>,
    depth: u32,
    /// Its blocks in the order.
    start: u32,
    size: u32,
    is_innermost: bool,
}

pub struct Loops {
    loops: PrimaryMap<Loop, LoopData>,
    innermost: Vec<PackedOption<Loop>>,
    order: Vec<Block>,
    positions: Vec<u32>,
    irreducible: bool,
}

impl Loops {
    pub fn compute(function: &Function, dominators: &Dominators) -> Self {
        let mut this = Self {
            loops: PrimaryMap::new(),
            innermost: vec![None.into(); function.blocks.len()],
            order: dominators.reverse_postorder().to_vec(),
            positions: vec![u32::MAX; function.blocks.len()],
            irreducible: false,
        };
        let (mut pending, mut outermost) = (Vec::new(), Vec::new());
        for &header in dominators.reverse_postorder().iter().rev() {
            for pred in function.predecessors(header) {
                if dominators.dominates(header, pred) {
                    pending.push(pred);
                } else if dominators.is_reachable(pred) {
                    this.irreducible |= dominators.rank(pred) > dominators.rank(header);
                }
            }
            if !pending.is_empty() {
                this.discover(function, dominators, header, &mut pending, &mut outermost);
            }
        }
        this.arrange(dominators);
        this
    }

    /// Walks back from the latches in `pending`. `outermost` is a union-find forest over the loops.
    fn discover(
        &mut self,
        function: &Function,
        dominators: &Dominators,
        header: Block,
        pending: &mut Vec<Block>,
        outermost: &mut Vec<Loop>,
    ) {
        let parent = None.into();
        let data = LoopData { header, parent, depth: 1, start: 0, size: 1, is_innermost: true };
        let id = self.loops.push(data);
        outermost.push(id);
        self.innermost[header.index()] = id.into();
        while let Some(mut block) = pending.pop() {
            if let Some(mut inner) = self.innermost(block) {
                while outermost[inner.index()] != inner {
                    outermost[inner.index()] = outermost[outermost[inner.index()].index()];
                    inner = outermost[inner.index()];
                }
                if inner == id {
                    continue;
                }
                (outermost[inner.index()], self.loops[inner].parent) = (id, id.into());
                self.loops[id].size += self.loops[inner].size;
                self.loops[id].is_innermost = false;
                block = self.loops[inner].header;
            } else {
                self.innermost[block.index()] = id.into();
                self.loops[id].size += 1;
            }
            pending.extend(function.predecessors(block).filter(|&b| dominators.is_reachable(b)));
        }
    }

    fn arrange(&mut self, dominators: &Dominators) {
        let top = self.loops.len();
        let slot = |id: Option<Loop>| id.map_or(top, Loop::index);
        let mut next_free = vec![0; top + 1];
        for &block in dominators.reverse_postorder() {
            if let Some(id) = self.headed_by(block) {
                let parent = self.parent(id);
                self.loops[id].depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
                self.loops[id].start = next_free[slot(parent)];
                next_free[id.index()] = self.loops[id].start;
                next_free[slot(parent)] += self.loops[id].size;
            }
            let position = &mut next_free[slot(self.innermost(block))];
            self.positions[block.index()] = *position;
            self.order[*position as usize] = block;
            *position += 1;
        }
    }

    /// Whether some cycle has more than one entry. Such cycles are not listed as loops.
    pub fn is_irreducible(&self) -> bool {
        self.irreducible
    }

    pub fn len(&self) -> usize {
        self.loops.len()
    }

    pub fn is_empty(&self) -> bool {
        self.loops.is_empty()
    }

    /// Every loop, inner ones before those around them.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Loop> + use<> {
        self.loops.keys()
    }

    /// A reverse postorder of the reachable blocks in which those of each loop are consecutive.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The block's index in [`Self::order`].
    #[inline]
    pub fn position(&self, block: Block) -> u32 {
        self.positions[block.index()]
    }

    /// The loop's part of [`Self::order`]: the header first, and inner loops included.
    pub fn blocks(&self, id: Loop) -> &[Block] {
        &self.order[self.loops[id].start as usize..][..self.loops[id].size as usize]
    }

    #[inline]
    pub fn header(&self, id: Loop) -> Block {
        self.loops[id].header
    }

    #[inline]
    pub fn parent(&self, id: Loop) -> Option<Loop> {
        self.loops[id].parent.expand()
    }

    /// 1 for an outermost loop.
    #[inline]
    pub fn depth(&self, id: Loop) -> u32 {
        self.loops[id].depth
    }

    /// How many loops are around a block.
    #[inline]
    pub fn block_depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |id| self.depth(id))
    }

    /// Whether no loop lies within this one.
    pub fn is_innermost(&self, id: Loop) -> bool {
        self.loops[id].is_innermost
    }

    /// The smallest loop around a block. A block added since the analysis is in none.
    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost.get(block.index())?.expand()
    }

    /// The loop whose header this is.
    #[inline]
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&id| self.header(id) == block)
    }

    /// Whether the block is in the loop, or in one within it.
    #[inline]
    pub fn contains(&self, id: Loop, block: Block) -> bool {
        let data = &self.loops[id];
        self.positions.get(block.index()).is_some_and(|at| at.wrapping_sub(data.start) < data.size)
    }

    /// Whether `inner` is `outer`, or lies within it.
    pub fn encloses(&self, outer: Loop, inner: Loop) -> bool {
        self.contains(outer, self.header(inner))
    }

    /// The sources of the back edges, once for each edge. A canonical loop has one.
    pub fn latches(&self, function: &Function, id: Loop) -> impl Iterator<Item = Block> {
        function.predecessors(self.header(id)).filter(move |&pred| self.contains(id, pred))
    }

    /// For a header with two predecessors: the index of the one outside the loop, then the latch's.
    /// These also index the arguments of the header's phis.
    pub fn entry_and_back_edge(&self, function: &Function, id: Loop) -> Option<(usize, usize)> {
        let [first, _] = function.blocks[self.header(id)].preds[..] else { return None };
        Some(if self.contains(id, first.block) { (1, 0) } else { (0, 1) })
    }

    /// The only predecessor from outside of a loop with one latch, if it has no other successor.
    pub fn preheader(&self, function: &Function, id: Loop) -> Option<Block> {
        let (entry, back) = self.entry_and_back_edge(function, id)?;
        let preds = &function.blocks[self.header(id)].preds;
        let block = preds[entry].block;
        (function.blocks[block].succs.len() == 1 && self.contains(id, preds[back].block))
            .then_some(block)
    }
}
