//! The order in which a wave visits blocks. Every cycle, reducible or not, is one run of it, so
//! lanes that leave a cycle wait for those that go round again.

use cranelift_entity::EntityRef;

use crate::analysis::reverse_postorder;
use crate::{Block, Function};

#[derive(Default)]
pub struct Order {
    /// A cycle's first block comes once more after its last, as the place to go round again.
    steps: Vec<Block>,
    /// Where each block first is in `steps`.
    positions: Vec<usize>,
}

enum Work {
    /// Blocks in reverse postorder, to be split into their strongly connected components.
    Split(Vec<Block>),
    Visit(Block),
}

impl Order {
    pub fn new(function: &Function) -> Self {
        let mut order =
            Self { steps: Vec::new(), positions: vec![usize::MAX; function.blocks.len()] };
        let mut ranks = vec![None; function.blocks.len()];
        let mut work = vec![Work::Split(reverse_postorder(function))];
        while let Some(next) = work.pop() {
            match next {
                Work::Visit(block) => {
                    let position = &mut order.positions[block.index()];
                    *position = order.steps.len().min(*position);
                    order.steps.push(block);
                }
                Work::Split(blocks) => {
                    for mut component in components(function, &blocks, &mut ranks).into_iter().rev()
                    {
                        let first = component.remove(0);
                        work.extend([
                            Work::Visit(first),
                            Work::Split(component),
                            Work::Visit(first),
                        ]);
                    }
                }
            }
        }
        order
    }

    /// The block to run after `block`, of those that lanes wait at.
    pub fn next(&self, block: Block, is_awaited: impl Fn(Block) -> bool) -> Option<Block> {
        self.steps[self.positions[block.index()] + 1..].iter().copied().find(|&it| is_awaited(it))
    }
}

/// In topological order, each in reverse postorder. `ranks` is all `None` before and after.
fn components(
    function: &Function,
    blocks: &[Block],
    ranks: &mut [Option<usize>],
) -> Vec<Vec<Block>> {
    for (rank, block) in blocks.iter().enumerate() {
        ranks[block.index()] = Some(rank);
    }
    let mut components = Vec::new();
    for &first in blocks {
        let (mut members, mut stack) = (Vec::new(), vec![first]);
        while let Some(block) = stack.pop() {
            if let Some(rank) = ranks[block.index()].take() {
                members.push(rank);
                stack.extend(function.predecessors(block));
            }
        }
        members.sort_unstable();
        if !members.is_empty() {
            components.push(members.into_iter().map(|rank| blocks[rank]).collect());
        }
    }
    components
}
