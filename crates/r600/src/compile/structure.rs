//! Lays a reducible graph out as nested `if`s and loops, without copying a block.
//!
//! Blocks follow the dominator tree, in an order where every edge but a loop's goes forward. A
//! block runs within its dominator's lanes, under a guard that picks those that have come to it.
//! An edge out of a loop is a `break`, and its target is placed after the loop.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;
use wavesmith_ir::analysis::{Dominators, Loop, Loops};
use wavesmith_ir::{Block, Function, Op};
use wavesmith_opt::canonicalize_loops;

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(super) enum Guard {
    /// Every lane that is still active has come here.
    #[default]
    None,
    /// The condition of the branch that leads here.
    Branch,
    /// The lanes that the guard just before left out.
    Else,
    /// A flag that each edge into the block sets.
    Flag,
}

#[derive(Clone, Copy)]
pub(super) enum Step {
    /// Opens the block's guard.
    Enter(Block),
    StartLoop(Loop),
    Code(Block),
    EndLoop(Loop),
    EndIf,
}

type Blocks = SmallVec<[Block; 2]>;

pub(super) struct Plan {
    pub loops: Loops,
    pub steps: Vec<Step>,
    pub guards: SecondaryMap<Block, Guard>,
    /// The blocks placed directly within each block, and directly after each loop.
    pub within: SecondaryMap<Block, Blocks>,
    pub after: SecondaryMap<Loop, Blocks>,
    /// Whether some edge leaves the loop around it too.
    pub has_far_exit: SecondaryMap<Loop, bool>,
}

/// A block or loop whose children are being placed.
struct Frame {
    children: smallvec::IntoIter<[Block; 2]>,
    /// How many edges were open before any of its own.
    base: usize,
    /// The block whose branch can guard a child.
    owner: Option<Block>,
    /// The loop to end before the frame is done.
    ends: Option<Loop>,
    is_guarded: bool,
    last_guard: Guard,
}

impl Plan {
    pub fn new(function: &mut Function) -> Self {
        let (dominators, loops) = prepare(function);
        let (steps, guards, within, after, has_far_exit) = Default::default();
        let mut plan = Self { loops, steps, guards, within, after, has_far_exit };
        for &block in plan.loops.order().iter().skip(1) {
            let above = dominators.parent(block).expect("only the entry has no dominator");
            match exited(&plan.loops, above, block).last() {
                Some(outermost) => plan.after[outermost].push(block),
                None => plan.within[above].push(block),
            }
        }
        plan.place(function);
        plan
    }

    /// An edge is open from its source's place to its target's. A block needs no guard if all the
    /// edges that have opened within its parent lead to it.
    fn place(&mut self, function: &Function) {
        let mut exits = SecondaryMap::<Loop, usize>::new();
        let mut open = 0;
        let mut stack = vec![self.visit(function, Block::ENTRY, &mut open, &mut exits)];
        while let Some(frame) = stack.last_mut() {
            if let Some(block) = frame.children.next() {
                let data = &function.blocks[block];
                let incoming =
                    data.preds.len() - usize::from(self.loops.headed_by(block).is_some());
                let is_direct =
                    incoming == 1 && data.preds.iter().any(|edge| Some(edge.block) == frame.owner);
                let guard = match () {
                    _ if open - frame.base == incoming => Guard::None,
                    _ if is_direct && frame.last_guard == Guard::Branch => Guard::Else,
                    _ if is_direct => Guard::Branch,
                    _ => Guard::Flag,
                };
                if guard == Guard::Else {
                    self.steps.pop();
                }
                (self.guards[block], frame.last_guard) = (guard, guard);
                open -= incoming;
                stack.push(self.visit(function, block, &mut open, &mut exits));
            } else if let Some(id) = frame.ends.take() {
                self.steps.push(Step::EndLoop(id));
                open = frame.base + exits[id];
                (frame.children, frame.owner) = (self.after[id].clone().into_iter(), None);
            } else {
                self.steps.extend(frame.is_guarded.then_some(Step::EndIf));
                stack.pop();
            }
        }
    }

    fn visit(
        &mut self,
        function: &Function,
        block: Block,
        open: &mut usize,
        exits: &mut SecondaryMap<Loop, usize>,
    ) -> Frame {
        let (base, ends, is_guarded) =
            (*open, self.loops.headed_by(block), self.guards[block] != Guard::None);
        self.steps.extend(is_guarded.then_some(Step::Enter(block)));
        self.steps.extend(ends.map(Step::StartLoop));
        self.steps.push(Step::Code(block));
        // Lanes that return wait for the end of the program.
        *open += usize::from(function.op(function.terminator(block)) == Op::Return);
        for next in function.successors(block) {
            let left: SmallVec<[Loop; 2]> = exited(&self.loops, block, next).collect();
            let Some((&outermost, inner)) = left.split_last() else {
                *open += 1;
                continue;
            };
            exits[outermost] += 1;
            inner.iter().for_each(|&id| self.has_far_exit[id] = true);
        }
        let children = self.within[block].clone().into_iter();
        Frame { children, base, owner: Some(block), ends, is_guarded, last_guard: Guard::None }
    }
}

/// The loops that hold `from` but not `to`, innermost first.
pub(super) fn exited(loops: &Loops, from: Block, to: Block) -> impl Iterator<Item = Loop> {
    std::iter::successors(loops.innermost(from), |&id| loops.parent(id))
        .take_while(move |&id| !loops.contains(id, to))
}

/// Gives each loop a latch outside its inner loops, and each branch two different targets.
fn prepare(function: &mut Function) -> (Dominators, Loops) {
    let (dominators, loops) = canonicalize_loops(function);
    let count = function.blocks.len();
    for block in (0..count).map(Block::new) {
        for (successor, edge) in function.blocks[block].succs.clone().into_iter().enumerate() {
            let closes = loops.headed_by(edge.block).filter(|&id| loops.contains(id, block));
            let is_twin = successor == 1 && function.blocks[block].succs[0].block == edge.block;
            if is_twin || closes.is_some_and(|id| loops.innermost(block) != Some(id)) {
                function.split_edge(block, successor);
            }
        }
    }
    if function.blocks.len() == count { (dominators, loops) } else { canonicalize_loops(function) }
}
