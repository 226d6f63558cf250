//! Joins scalar phis that only carry the lanes of a vector round a loop, as accumulators do.

use smallvec::SmallVec;
use wavesmith_ir::{Block, Builder, Function, Op, Value};

use crate::remove_dead_code;
use crate::simplify::reassembled;

pub(crate) fn join_vector_phis(function: &mut Function) {
    let is_seed = |&inst: &Value| {
        function.op(inst) == Op::Vector && function.op(function.arg(inst, 0)) == Op::Phi
    };
    let seeds: Vec<Value> = function.insts().filter(is_seed).collect();
    let mut changed: Vec<Block> = Vec::new();
    for seed in seeds {
        let lanes = SmallVec::<[Value; 16]>::from_slice(function.args(seed));
        let whole = reassembled(function, lanes.iter().copied());
        if let Some(whole) = whole.or_else(|| join(function, &lanes)) {
            changed.push(function[whole].block);
            function.replace(seed, whole);
        }
    }
    changed.sort_unstable();
    changed.dedup();
    for &block in &changed {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        insts.sort_by_key(|&inst| function.op(inst) != Op::Phi);
        function.blocks[block].insts = insts;
    }
    if !changed.is_empty() {
        remove_dead_code(function);
    }
}

/// Makes a vector phi at the end of the lanes' block, and turns each lane into an `Extract`.
fn join(function: &mut Function, lanes: &[Value]) -> Option<Value> {
    let first = function[lanes[0]];
    let is_sibling =
        |&lane: &Value| function.op(lane) == Op::Phi && function[lane].block == first.block;
    if !lanes.iter().all(is_sibling) {
        return None;
    }
    let sources: SmallVec<[Option<Value>; 2]> = (0..function.args(lanes[0]).len())
        .map(|at| reassembled(function, lanes.iter().map(|&lane| function.arg(lane, at))))
        .collect();
    sources.iter().find_map(|&source| source)?;
    let mut args = SmallVec::<[Value; 2]>::new();
    for (at, source) in sources.into_iter().enumerate() {
        args.push(source.unwrap_or_else(|| {
            let parts: SmallVec<[Value; 16]> =
                lanes.iter().map(|&lane| function.arg(lane, at)).collect();
            let block = function.blocks[first.block].preds[at].block;
            let end = function.blocks[block].insts.pop();
            let vector = Builder { function, block, line: first.line }.vector(&parts);
            function.blocks[block].insts.extend(end);
            vector
        }));
    }
    let end = function.blocks[first.block].insts.pop();
    let mut builder = Builder { function, block: first.block, line: first.line };
    let phi = builder.emit(Op::Phi, first.ty.with_lanes(lanes.len() as u32), &args);
    function.blocks[first.block].insts.extend(end);
    for (at, &lane) in (0..).zip(lanes) {
        let index = function.constant(wavesmith_ir::Type::I32, at);
        function[lane].op = Op::Extract;
        function.set_args(lane, &[phi, index]);
    }
    Some(phi)
}
