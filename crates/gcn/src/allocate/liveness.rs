//! The temps that are live at the borders of each block, each on the graph of its file.
//!
//! Each temp is followed backwards from its uses, so the cost is the size of the answer.

use cranelift_entity::EntityRef;

use super::Error;
use crate::ssa::{Block, File, Function, Temp};

pub(super) struct Liveness {
    live_in: ByBlock<Temp>,
    live_out: ByBlock<Temp>,
}

impl Liveness {
    pub fn compute(function: &Function) -> Result<Liveness, Error> {
        let blocks = function.blocks.len();
        let mut homes = vec![None; function.temp_count as usize + 1];
        let mut uses = exposed_uses(function, &mut homes);
        uses.sort_unstable_by_key(|each| each.temp);

        let (mut live_in, mut live_out) = (Vec::new(), Vec::new());
        let (mut last_in, mut last_out) = (vec![0; blocks], vec![0; blocks]);
        let graphs = [File::Scalar, File::Vector].map(|file| ByBlock::predecessors(function, file));
        let mut pending = Vec::new();
        for Use { temp, block, at_end } in uses {
            pending.push((block, at_end));
            while let Some((block, at_end)) = pending.pop() {
                let is_new = |last: &mut [u32]| {
                    let index = temp.index() as u32;
                    std::mem::replace(&mut last[block.index()], index) != index
                };
                if at_end && is_new(&mut last_out) {
                    live_out.push((block, temp));
                }
                if at_end && homes[temp.index()] == Some(block) || !is_new(&mut last_in) {
                    continue;
                }
                live_in.push((block, temp));
                let preds = graphs[usize::from(!temp.is_scalar())].get(block);
                if preds.is_empty() {
                    let message = format!("internal error: {temp:?} is undefined in {block}");
                    return Err(Error { line: 0, message });
                }
                pending.extend(preds.iter().map(|&pred| (pred, true)));
            }
        }
        Ok(Liveness {
            live_in: ByBlock::new(blocks, &live_in),
            live_out: ByBlock::new(blocks, &live_out),
        })
    }

    /// Sorted, and without the block's phis.
    pub fn live_in(&self, block: Block) -> &[Temp] {
        self.live_in.get(block)
    }

    /// Sorted, and with the sources of the next block's phis.
    pub fn live_out(&self, block: Block) -> &[Temp] {
        self.live_out.get(block)
    }
}

/// A use that no earlier instruction of its block defines, or one by the next block's phi.
struct Use {
    temp: Temp,
    block: Block,
    at_end: bool,
}

fn exposed_uses(function: &Function, homes: &mut [Option<Block>]) -> Vec<Use> {
    let mut uses = Vec::new();
    // The last block that defined the temp or was seen to use it.
    let mut seen = vec![None; homes.len()];
    for (block, data) in function.blocks.iter() {
        let here = Some(block);
        seen[0] = here;
        for phi in &data.phis {
            (homes[phi.result.index()], seen[phi.result.index()]) = (here, here);
            let edges =
                function.temps(phi.sources).iter().zip(&data.edges(phi.result.file()).preds);
            for (&temp, &block) in edges.filter(|(temp, _)| !temp.is_undefined()) {
                uses.push(Use { temp, block, at_end: true });
            }
        }
        for binding in data.insts.iter().flat_map(|&inst| function.bindings(inst)) {
            for &temp in function.temps(binding.temps) {
                if binding.written {
                    homes[temp.index()] = here;
                } else if seen[temp.index()] != here {
                    uses.push(Use { temp, block, at_end: false });
                }
                seen[temp.index()] = here;
            }
        }
    }
    uses
}

struct ByBlock<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl ByBlock<Block> {
    /// Each long-lived temp walks these, and the blocks themselves would not stay in the cache.
    fn predecessors(function: &Function, file: File) -> Self {
        let room = || function.blocks.len() + 1;
        let (mut starts, mut items) = (Vec::with_capacity(room()), Vec::with_capacity(2 * room()));
        starts.push(0);
        for data in function.blocks.values() {
            items.extend_from_slice(&data.edges(file).preds);
            starts.push(items.len() as u32);
        }
        Self { starts, items }
    }
}

impl<T: Copy> ByBlock<T> {
    fn new(blocks: usize, pairs: &[(Block, T)]) -> Self {
        let mut starts = vec![0; blocks + 2];
        pairs.iter().for_each(|(block, _)| starts[block.index() + 2] += 1);
        (2..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut items: Vec<T> = pairs.iter().map(|&(_, item)| item).collect();
        for &(block, item) in pairs {
            let next = &mut starts[block.index() + 1];
            items[*next as usize] = item;
            *next += 1;
        }
        Self { starts, items }
    }

    fn get(&self, block: Block) -> &[T] {
        &self.items[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }
}
