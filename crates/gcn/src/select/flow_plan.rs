//! How each block gets its EXEC.

use cranelift_entity::EntityRef;
use wavesmith_ir::analysis::Uniformity;
use wavesmith_ir::{AddressSpace, Block, Effect, Function, Op};

use super::Facts;

/// A block longer than this is worth a branch around it when it has no lanes.
const LONGEST_UNSKIPPED: usize = 12;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Gate {
    /// The wave arrives with the right lanes, or has nothing left to do with them.
    #[default]
    Open,
    /// It has the lanes that its owner had: they have all met again.
    Restore,
    /// It has one side of the divergent branch of its only predecessor.
    Split { from: Block, taken: bool },
    /// Each edge into it adds its lanes to a mask.
    Gather,
}

#[derive(Clone, Copy, Default)]
pub struct BlockPlan {
    pub gate: Gate,
    /// The earliest dominator that is known to run with the same lanes.
    pub owner: Block,
    /// A later block needs this one's lanes.
    pub saves: bool,
}

/// By block.
pub fn plan(function: &Function, Facts { loops, uniformity, .. }: &Facts) -> Vec<BlockPlan> {
    let layout = &uniformity.layout;
    let mut plans = vec![BlockPlan::default(); function.blocks.len()];
    let mut reach = Reach::default();
    for (position, &block) in layout.order().iter().enumerate() {
        let (position, anchor) = (position as u32, layout.anchor(block));
        let only_pred = match function.blocks[block].preds[..] {
            [edge] if loops.innermost(edge.block) == loops.innermost(block) => Some(edge),
            _ => None,
        };
        let loses_lanes = loops.headed_by(block).is_some_and(|id| uniformity.is_divergent_loop(id));
        let has_all_lanes = position > 0
            && !loses_lanes
            && (reach.since(layout.position(anchor)) <= position
                || only_pred.is_some_and(|edge| !uniformity.parts(edge.block)));
        let owner = if has_all_lanes { plans[anchor.index()].owner } else { block };
        let gate = match only_pred {
            _ if !uniformity.is_awaited(block) || only_ends(function, uniformity, block) => {
                Gate::Open
            }
            _ if has_all_lanes && only_pred.is_none() => Gate::Restore,
            Some(edge) if uniformity.parts(edge.block) => {
                Gate::Split { from: edge.block, taken: edge.index == 0 }
            }
            _ => Gate::Gather,
        };
        plans[block.index()] = BlockPlan { gate, owner, saves: false };
        let needed = match gate {
            Gate::Restore => Some(owner),
            Gate::Split { from, .. } if layout.position(from) + 1 != position => {
                Some(plans[from.index()].owner)
            }
            _ => None,
        };
        if let Some(needed) = needed {
            plans[needed.index()].saves = true;
        }
        let targets = function.successors(block).map(|successor| layout.position(successor));
        reach.push(position, targets.max().unwrap_or(u32::MAX));
    }
    plans
}

/// Whether the block does nothing but end the kernel, with no lanes waiting beyond it.
fn only_ends(function: &Function, uniformity: &Uniformity, block: Block) -> bool {
    let data = &function.blocks[block];
    function.is_kernel()
        && data.succs.is_empty()
        && data.insts.len() == 1
        && uniformity.layout.order().last() == Some(&block)
}

/// Whether the block is short, and harmless when it runs with no lanes.
pub fn may_run_empty(function: &Function, uniformity: &Uniformity, block: Block) -> bool {
    let data = &function.blocks[block];
    let position = uniformity.layout.position(block);
    let is_harmless = |&inst: &_| match (function.op(inst), function[inst].effect()) {
        // A wave with no lanes here should not wait for memory.
        (Op::Load, _) => {
            function.ty(function.arg(inst, 0)).address_space() == Some(AddressSpace::LOCAL)
        }
        (Op::Intrinsic(_), Effect::None) => {
            function.op(inst) != Op::Intrinsic(wavesmith_ir::Intrinsic::ScalarBufferLoad)
        }
        (Op::Jump, _) => true,
        (_, effect) => !effect.is_convergent(),
    };
    let leads_on =
        |next: Block| uniformity.is_awaited(next) && uniformity.layout.position(next) > position;
    data.insts.len() <= LONGEST_UNSKIPPED
        && data.insts.iter().all(is_harmless)
        && function.successors(block).all(leads_on)
        && uniformity.layout.end(block) == position + 1
}

/// The furthest position that the edges of a run of blocks go to, for runs that end at the latest.
#[derive(Default)]
struct Reach {
    /// Positions ascend, and what they reach descends.
    peaks: Vec<(u32, u32)>,
}

impl Reach {
    fn push(&mut self, position: u32, furthest: u32) {
        while self.peaks.pop_if(|peak| peak.1 <= furthest).is_some() {}
        self.peaks.push((position, furthest));
    }

    fn since(&self, start: u32) -> u32 {
        let first = self.peaks.partition_point(|peak| peak.0 < start);
        self.peaks.get(first).map_or(0, |peak| peak.1)
    }
}
