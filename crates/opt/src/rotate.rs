//! Moves a loop's test from its top to its bottom, so that an iteration takes one branch.
//!
//! The header's instructions stay where they are, and its test is copied to the preheader and the
//! latch. Code after the loop gets phis of the two copies.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavesmith_ir::analysis::{Loop, Loops};
use wavesmith_ir::{Block, Builder, Effect, Function, Op, Type, Value};

use crate::cost::cost;
use crate::unroll::only_exit;

const MAX_HEADER_COST: u32 = 16;

/// The loops must be canonical; afterwards they may lack preheaders.
pub(crate) fn rotate_loops(function: &mut Function, loops: &Loops) {
    let candidates: Vec<Loop> =
        loops.iter().filter(|&id| is_rotatable(function, loops, id)).collect();
    if candidates.is_empty() {
        return;
    }
    let mut outside = vec![None; function.value_count()];
    let mut copies = vec![Value::default(); function.value_count()];
    let first_exit = function.blocks.len();
    let mut exit_targets = Vec::new();
    for id in candidates {
        exit_targets.push(rotate(function, loops, id, &mut copies, &mut outside));
    }
    for block in function.blocks.keys() {
        // A new exit block lies in the same loops as the block that it leads to.
        let place = block.index().checked_sub(first_exit).map_or(block, |at| exit_targets[at]);
        for at in 0..function.blocks[block].insts.len() {
            let inst = function.blocks[block].insts[at];
            for arg in function.args_mut(inst) {
                if let Some(&Some((id, exit, phi))) = outside.get(arg.index())
                    && !loops.contains(id, place)
                    && exit != block
                {
                    *arg = phi;
                }
            }
        }
    }
}

fn is_rotatable(function: &Function, loops: &Loops, id: Loop) -> bool {
    let header = loops.header(id);
    let Some((end, insts)) = function.blocks[header].insts.split_last() else { return false };
    let is_plain_latch = |latch: Block| {
        function.blocks[latch].succs.len() == 1 && loops.innermost(latch) == Some(id)
    };
    // A latch that only jumps, straight after the test, belongs to a loop that is rotated already.
    let is_whole_body =
        |latch: Block| function.blocks[latch].insts.len() == 1 && loops.blocks(id).len() == 2;
    function.op(*end) == Op::Branch
        && loops.latches(function, id).all(|latch| is_plain_latch(latch) && !is_whole_body(latch))
        && insts.iter().all(|&inst| {
            function[inst].effect() == Effect::None && function.ty(inst) != Type::TUPLE
        })
        && insts.iter().map(|&inst| cost(function, inst)).sum::<u32>() <= MAX_HEADER_COST
        && only_exit(function, loops, id).is_some_and(|(block, _)| block == header)
}

/// Notes the phi that stands for each header value after the loop. Gives the block that follows.
fn rotate(
    function: &mut Function,
    loops: &Loops,
    id: Loop,
    copies: &mut [Value],
    outside: &mut [Option<(Loop, Block, Value)>],
) -> Block {
    let header = loops.header(id);
    let leaves = usize::from(loops.contains(id, function.blocks[header].succs[0].block));
    let after = function.blocks[header].succs[leaves].block;
    let exit = function.split_edge(header, leaves);
    function.remove_edge(header, leaves);
    let insts = function.blocks[header].insts.clone();
    let (&branch, values) = insts.split_last().expect("a block ends in a terminator");
    let mut incoming: SmallVec<[SmallVec<[Value; 8]>; 2]> = SmallVec::new();
    for side in 0..2 {
        let block = function.blocks[header].preds[side].block;
        function.blocks[block].insts.pop();
        for &inst in &insts {
            let node = function[inst];
            if node.op == Op::Phi {
                copies[inst.index()] = function.arg(inst, side);
                continue;
            }
            let is_own =
                |arg: Value| function[arg].block == header && !function.op(arg).is_floating();
            let copy_of = |&arg: &Value| if is_own(arg) { copies[arg.index()] } else { arg };
            let args: SmallVec<[Value; 4]> = function.args(inst).iter().map(copy_of).collect();
            let mut builder = Builder { function, block, line: node.line };
            copies[inst.index()] = builder.emit_with(node.op, node.ty, &args, node.imm, node.flags);
        }
        function.add_edge(block, exit);
        if leaves == 0 {
            function.swap_successors(block);
        }
        incoming.push(values.iter().map(|value| copies[value.index()]).collect());
    }
    function[branch].op = Op::Jump;
    function.set_args(branch, &[]);
    let jump = function.blocks[exit].insts.pop();
    for (at, &value) in values.iter().enumerate() {
        let (ty, line) = (function.ty(value), function[value].line);
        let args = [incoming[0][at], incoming[1][at]];
        let phi = Builder { function, block: exit, line }.emit(Op::Phi, ty, &args);
        outside[value.index()] = Some((id, exit, phi));
    }
    function.blocks[exit].insts.extend(jump);
    after
}
