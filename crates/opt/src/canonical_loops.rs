//! Gives each natural loop a preheader with one successor, and a single latch.

use smallvec::SmallVec;
use wavesmith_ir::analysis::{Dominators, Loops};
use wavesmith_ir::{Block, Builder, Edge, Function, Op, Value};

/// Afterwards each header has two predecessors. Gives the analyses of the function as it is then.
/// There must be no edges from unreachable blocks.
pub fn canonicalize_loops(function: &mut Function) -> (Dominators, Loops) {
    let dominators = Dominators::compute(function);
    let loops = Loops::compute(function, &dominators);
    let block_count = function.blocks.len();
    for id in loops.iter() {
        if loops.preheader(function, id).is_some() {
            continue;
        }
        let header = loops.header(id);
        // A block added for another loop only leads to that loop's header, so is never asked about.
        let latches = edges_into(function, header, |pred| loops.contains(id, pred));
        let entries = edges_into(function, header, |pred| !loops.contains(id, pred));
        if latches.len() > 1 {
            let unroll = latches.iter().map(|edge| function.blocks[edge.block].unroll).max();
            let latch = gather_edges(function, header, &latches);
            function.blocks[latch].unroll = unroll.unwrap_or(0);
        }
        if entries.len() > 1 {
            gather_edges(function, header, &entries);
        } else if function.blocks[entries[0].block].succs.len() > 1 {
            function.split_edge(entries[0].block, entries[0].index as usize);
        }
    }
    if function.blocks.len() == block_count {
        return (dominators, loops);
    }
    let dominators = Dominators::compute(function);
    let loops = Loops::compute(function, &dominators);
    (dominators, loops)
}

fn edges_into(function: &Function, block: Block, from: impl Fn(Block) -> bool) -> Vec<Edge> {
    function.blocks[block].preds.iter().copied().filter(|edge| from(edge.block)).collect()
}

/// Leads some entries of `target`'s predecessor list through one new block, and gives that block.
pub fn gather_edges(function: &mut Function, target: Block, edges: &[Edge]) -> Block {
    let middle = function.add_block();
    let phis: SmallVec<[Value; 8]> = function.phis(target).into();
    let mut merged = SmallVec::<[Value; 8]>::new();
    for &phi in &phis {
        let slot = |edge: &Edge| function.blocks[edge.block].succs[edge.index as usize].index;
        let args: SmallVec<[Value; 8]> =
            edges.iter().map(|edge| function.arg(phi, slot(edge) as usize)).collect();
        merged.push(if args.iter().all(|&arg| arg == args[0]) {
            args[0]
        } else {
            let (ty, line) = (function.ty(phi), function[phi].line);
            Builder { function, block: middle, line }.emit(Op::Phi, ty, &args)
        });
    }
    for edge in edges {
        function.redirect_edge(edge.block, edge.index as usize, middle);
    }
    Builder::new(function, middle).jump(target);
    for (phi, value) in phis.into_iter().zip(merged) {
        function.push_arg(phi, value);
    }
    middle
}
