//! Removes instructions that nothing observable depends on, and blocks that nothing reaches.

use cranelift_entity::EntityRef;
use wavesmith_ir::analysis::reverse_postorder;
use wavesmith_ir::{Block, BlockData, Function};

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unseen,
    /// The sweep has gone by, and nothing had asked for it.
    Passed,
    Live,
}

/// Also resolves pending replacements, so a pass may end with this alone.
///
/// One sweep backwards meets nearly every user before what it uses, and keeps to the cache. Only
/// what comes round a loop has to be followed.
pub fn remove_dead_code(function: &mut Function) {
    let mut states = vec![State::Unseen; function.value_count()];
    let mut late = Vec::new();
    for block in function.blocks.keys().rev() {
        for at in (0..function.blocks[block].insts.len()).rev() {
            let inst = function.blocks[block].insts[at];
            if states[inst.index()] != State::Live && !function[inst].effect().is_observable() {
                states[inst.index()] = State::Passed;
                continue;
            }
            states[inst.index()] = State::Live;
            let mut next = Some(inst);
            while let Some(user) = next {
                function.resolve_args(user);
                for &arg in function.args(user) {
                    if std::mem::replace(&mut states[arg.index()], State::Live) == State::Passed {
                        late.push(arg);
                    }
                }
                next = late.pop();
            }
        }
    }
    for block in function.blocks.values_mut() {
        block.insts.retain(|inst| states[inst.index()] == State::Live);
    }
}

/// Empties the blocks that the entry does not reach, and says whether there were any. Blocks keep
/// their numbers: see [`compact_blocks`].
pub fn remove_unreachable_blocks(function: &mut Function) -> bool {
    let mut reached = vec![false; function.blocks.len()];
    for block in reverse_postorder(function) {
        reached[block.index()] = true;
    }
    let mut changed = false;
    for block in function.blocks.keys().filter(|block| !reached[block.index()]) {
        changed |= !function.blocks[block].insts.is_empty();
        function.blocks[block].insts = Vec::new();
        for successor in (0..function.blocks[block].succs.len()).rev() {
            function.remove_edge(block, successor);
        }
    }
    changed
}

/// Drops unreachable and removed blocks, and numbers the others in reverse postorder.
pub fn compact_blocks(function: &mut Function) {
    let order = reverse_postorder(function);
    let in_place = order.iter().enumerate().all(|(at, block)| block.index() == at);
    if in_place && order.len() == function.blocks.len() {
        return;
    }
    if order.len() < function.blocks.len() {
        remove_unreachable_blocks(function);
    }
    let mut renamed = vec![Block::ENTRY; function.blocks.len()];
    for (at, block) in order.iter().enumerate() {
        renamed[block.index()] = Block::new(at);
    }
    let mut old = std::mem::take(&mut function.blocks);
    function.blocks.reserve(order.len());
    for block in order {
        let mut data: BlockData = std::mem::take(&mut old[block]);
        for edge in data.preds.iter_mut().chain(&mut data.succs) {
            edge.block = renamed[edge.block.index()];
        }
        if renamed[block.index()] != block {
            for &inst in &data.insts {
                function[inst].block = renamed[block.index()];
            }
        }
        function.blocks.push(data);
    }
}
