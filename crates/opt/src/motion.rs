//! Moves invariant work out of loops, and other work down to where it is used.

use cranelift_entity::EntityRef;
use wavesmith_ir::analysis::{Dominators, Loop, Loops, Uniformity};
use wavesmith_ir::{Block, Effect, Function, Op, Type, Value};

use crate::Tuning;
use crate::cost::cost;
use crate::unroll::only_exit;

/// The scalar registers that hoisting may keep busy throughout a loop.
const SCALAR_BUDGET: u32 = 32;
/// Work is hoisted out of this many levels of loops, counted from the innermost.
const MAX_HEIGHT: u8 = 4;
/// How far up the dominator tree the search for a place to sink to goes.
const MAX_CLIMB: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Varies,
    Invariant,
    /// It is invariant, and so is a user that will be hoisted.
    Needed,
}

/// The loops must be canonical.
pub(crate) fn hoist_invariants(
    function: &mut Function,
    tuning: &Tuning,
    dominators: &Dominators,
    loops: &Loops,
    uniformity: &Uniformity,
) {
    if loops.is_empty() {
        return;
    }
    let mut states = vec![State::Varies; function.value_count()];
    let mut heights = vec![0; loops.len()];
    for id in loops.iter() {
        let height = heights[id.index()];
        if let Some(parent) = loops.parent(id) {
            heights[parent.index()] = heights[parent.index()].max((height + 1).min(MAX_HEIGHT));
        }
        if height < MAX_HEIGHT {
            let invariants = find_invariants(function, dominators, loops, id, &mut states);
            let chosen = choose(function, &invariants, tuning, uniformity, &mut states);
            move_out(function, loops, id, &chosen);
        }
    }
}

fn find_invariants(
    function: &Function,
    dominators: &Dominators,
    loops: &Loops,
    id: Loop,
    states: &mut [State],
) -> Vec<Value> {
    let mut invariants = Vec::new();
    let exit = only_exit(function, loops, id);
    for &block in loops.blocks(id).iter().filter(|&&block| loops.innermost(block) == Some(id)) {
        let always_runs = block == loops.header(id)
            || exit.is_some_and(|(exit, _)| dominators.dominates(block, exit));
        for &inst in &function.blocks[block].insts {
            let node = &function[inst];
            let is_ready = |&arg: &Value| {
                states[arg.index()] != State::Varies || !loops.contains(id, function[arg].block)
            };
            let can_move = match node.effect() {
                Effect::None => !matches!(node.op, Op::Phi | Op::Result) && node.ty != Type::TUPLE,
                Effect::Reads => node.op == Op::Load && always_runs && node.access().unclobbered,
                _ => false,
            };
            if can_move && function.args(inst).iter().all(is_ready) {
                states[inst.index()] = State::Invariant;
                invariants.push(inst);
            }
        }
    }
    invariants
}

/// Each hoisted value that the loop reads takes registers throughout it, so those are rationed.
fn choose(
    function: &Function,
    invariants: &[Value],
    tuning: &Tuning,
    uniformity: &Uniformity,
    states: &mut [State],
) -> Vec<Value> {
    let mut budgets = [tuning.registers / 3, SCALAR_BUDGET];
    let mut chosen = Vec::new();
    for &inst in invariants.iter().rev() {
        let (ty, price) = (function.ty(inst), cost(function, inst));
        if std::mem::replace(&mut states[inst.index()], State::Varies) != State::Needed {
            let budget = &mut budgets
                [usize::from(ty == Type::I1 || uniformity.is_uniform(inst) && !ty.is_float())];
            let is_free = price == 0 && function.op(inst) != Op::Vector;
            if is_free || *budget < ty.dwords() {
                continue;
            }
            *budget -= ty.dwords();
        }
        chosen.push(inst);
        for arg in function.args(inst) {
            if states[arg.index()] == State::Invariant {
                states[arg.index()] = State::Needed;
            }
        }
    }
    chosen.reverse();
    chosen
}

fn move_out(function: &mut Function, loops: &Loops, id: Loop, chosen: &[Value]) {
    let Some(preheader) = loops.preheader(function, id).filter(|_| !chosen.is_empty()) else {
        return;
    };
    let mut sources: Vec<Block> = chosen
        .iter()
        .map(|&inst| std::mem::replace(&mut function[inst].block, preheader))
        .collect();
    sources.dedup();
    for block in sources {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        insts.retain(|&inst| function[inst].block == block);
        function.blocks[block].insts = insts;
    }
    let insts = &mut function.blocks[preheader].insts;
    insts.splice(insts.len() - 1..insts.len() - 1, chosen.iter().copied());
}

/// Moves cheap work to the last block that comes before all its users, within the same loop. That
/// skips it on other paths and shortens its life.
pub(crate) fn sink(function: &mut Function, dominators: &Dominators, loops: &Loops) {
    if loops.order().len() == 1 {
        return;
    }
    let mut wanted: Vec<Option<Block>> = vec![None; function.value_count()];
    let mut arrivals: Vec<Vec<Value>> = vec![Vec::new(); function.blocks.len()];
    let want = |wanted: &mut [Option<Block>], function: &Function, arg: Value, user: Block| {
        let home = function[arg].block;
        let slot = &mut wanted[arg.index()];
        let meeting = |seen: Block| match dominators.dominates(user, seen) {
            true => Some(user),
            false => climb(dominators, seen).find(|&above| dominators.dominates(above, user)),
        };
        if *slot != Some(home) {
            *slot = Some(
                slot.filter(|_| user != home).map_or(user, |seen| meeting(seen).unwrap_or(home)),
            );
        }
    };
    for &block in loops.order() {
        for &phi in function.phis(block) {
            for (&arg, pred) in function.args(phi).iter().zip(function.predecessors(block)) {
                want(&mut wanted, function, arg, pred);
            }
        }
    }
    for &block in loops.order().iter().rev() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        for &inst in insts.iter().rev() {
            if function.op(inst) == Op::Phi {
                break;
            }
            let target = wanted[inst.index()]
                .filter(|&user| user != block && is_worth_sinking(function, inst))
                .and_then(|user| {
                    climb(dominators, user)
                        .find(|&above| loops.innermost(above) == loops.innermost(block))
                })
                .unwrap_or(block);
            if target != block {
                function[inst].block = target;
                arrivals[target.index()].push(inst);
            }
            for at in 0..function.args(inst).len() {
                want(&mut wanted, function, function.arg(inst, at), target);
            }
        }
        insts.retain(|&inst| function[inst].block == block);
        function.blocks[block].insts = insts;
    }
    for (block, arrived) in function.blocks.keys().zip(arrivals).filter(|pair| !pair.1.is_empty()) {
        let at = function.phis(block).len();
        function.blocks[block].insts.splice(at..at, arrived.into_iter().rev());
    }
}

fn climb(dominators: &Dominators, from: Block) -> impl Iterator<Item = Block> {
    std::iter::successors(Some(from), |&block| dominators.parent(block)).take(MAX_CLIMB)
}

/// Sinking keeps the arguments alive longer, so it is for address and mask arithmetic, whose
/// inputs many values share, and for operations on one value that is no larger than the result.
fn is_worth_sinking(function: &Function, inst: Value) -> bool {
    let node = &function[inst];
    if node.effect() != Effect::None
        || matches!(node.op, Op::Alloca | Op::Result)
        || node.ty == Type::TUPLE
    {
        return false;
    }
    let variables = function.args(inst).iter().filter(|&&arg| !function.op(arg).is_floating());
    let is_index = |ty: Type| !ty.is_float() && !ty.is_vector();
    let is_loaded = |arg: Value| function[arg].effect() != Effect::None;
    let held: u32 = variables.clone().map(|&arg| function.ty(arg).dwords()).sum();
    !function.args(inst).is_empty()
        && (held <= node.ty.dwords()
            || is_index(node.ty)
                && variables.clone().all(|&arg| is_index(function.ty(arg)) && !is_loaded(arg)))
}
