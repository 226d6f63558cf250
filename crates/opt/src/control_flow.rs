//! Merges straight runs of blocks, and turns branches round cheap arms into selects.

use smallvec::SmallVec;
use wavesmith_ir::analysis::reverse_postorder;
use wavesmith_ir::{Block, Builder, Edge, Effect, Function, Op, Value};

use crate::cost::cost;

/// Each sweep flattens one more level of nested branches.
const MAX_SWEEPS: usize = 4;

/// Says whether it made selects, which may fold further.
pub(crate) fn simplify_control_flow(function: &mut Function, branch_cost: u32) -> bool {
    if function.blocks.len() == 1 {
        return false;
    }
    let (mut any_converted, mut any_replaced) = (false, false);
    let order = reverse_postorder(function);
    for _ in 0..MAX_SWEEPS {
        let mut converted = false;
        for &block in &order {
            loop {
                any_replaced |= absorb_successors(function, block);
                if !convert_branch(function, block, branch_cost) {
                    break;
                }
                converted = true;
            }
        }
        any_converted |= converted;
        if !converted {
            break;
        }
    }
    if any_replaced {
        function.resolve_replacements();
    }
    any_converted
}

/// Appends each successor that has no other predecessor. Says whether that replaced a phi.
pub(crate) fn absorb_successors(function: &mut Function, block: Block) -> bool {
    let mut replaced = false;
    while let [Edge { block: next, .. }] = function.blocks[block].succs[..]
        && function.blocks[next].preds.len() == 1
        && next != block
    {
        function.blocks[block].insts.pop();
        for inst in std::mem::take(&mut function.blocks[next].insts) {
            if function.op(inst) == Op::Phi {
                function.replace(inst, function.arg(inst, 0));
                replaced = true;
            } else {
                Builder::new(function, block).keep(inst);
            }
        }
        function.blocks[next].preds.clear();
        function.move_successors(next, block);
    }
    replaced
}

/// One side of a branch: the block that only this side runs, if any, and its edge into the join.
#[derive(Clone, Copy)]
pub(crate) struct Arm {
    pub(crate) body: Option<Block>,
    pub(crate) exit: Edge,
}

/// The sides of a branch that meet again after at most one block each.
pub(crate) fn arms(function: &Function, block: Block) -> Option<[Arm; 2]> {
    let [first, second] = function.blocks[block].succs[..] else { return None };
    if function.op(function.terminator(block)) != Op::Branch {
        return None;
    }
    let arms = [first, second].map(|edge| {
        let data = &function.blocks[edge.block];
        match (&data.preds[..], &data.succs[..]) {
            ([_], &[exit]) if function.op(data.insts[0]) != Op::Phi => {
                Arm { body: Some(edge.block), exit }
            }
            _ => Arm { body: None, exit: edge },
        }
    });
    (arms[0].exit.block == arms[1].exit.block && arms[0].exit.block != block).then_some(arms)
}

fn convert_branch(function: &mut Function, block: Block, branch_cost: u32) -> bool {
    let Some(arms) = arms(function, block) else { return false };
    let mut total = 0;
    for body in arms.iter().filter_map(|arm| arm.body) {
        for &inst in function.blocks[body].insts.iter().rev().skip(1) {
            total += cost(function, inst);
            if function[inst].effect() != Effect::None || total > branch_cost {
                return false;
            }
        }
    }
    let differs = |phi| {
        function.arg(phi, arms[0].exit.index as usize)
            != function.arg(phi, arms[1].exit.index as usize)
    };
    let phis = function.phis(arms[0].exit.block).iter();
    total += phis.filter(|&&phi| differs(phi)).map(|&phi| function.ty(phi).dwords()).sum::<u32>();
    if total <= branch_cost {
        flatten(function, block, arms);
    }
    total <= branch_cost
}

/// Runs both arms in `block`, which then jumps to the join with selects for its phis.
pub(crate) fn flatten(function: &mut Function, block: Block, arms: [Arm; 2]) {
    let join = arms[0].exit.block;
    let branch = function.blocks[block].insts.pop().expect("the block ends in a branch");
    let (condition, line) = (function.arg(branch, 0), function[branch].line);
    let phis = SmallVec::<[Value; 8]>::from_slice(function.phis(join));
    let mut builder = Builder { function, block, line };
    for body in arms.iter().filter_map(|arm| arm.body) {
        let mut insts = std::mem::take(&mut builder.function.blocks[body].insts);
        insts.pop();
        insts.into_iter().for_each(|inst| builder.keep(inst));
    }
    for phi in phis {
        let slots = arms.map(|arm| arm.exit.index as usize);
        let [a, b] = slots.map(|slot| builder.function.arg(phi, slot));
        let chosen = if a == b { a } else { builder.select(condition, a, b) };
        builder.function.args_mut(phi)[slots[0]] = chosen;
    }
    builder.keep(branch);
    function[branch].op = Op::Jump;
    function.set_args(branch, &[]);
    if let Some(body) = arms[1].body {
        function.remove_edge(body, 0);
    }
    function.remove_edge(block, 1);
    if let Some(body) = arms[0].body {
        function.blocks[body].preds.clear();
        function.move_successors(body, block);
    }
}
