//! The way from a finding's first instruction to its second.

use std::collections::VecDeque;
use std::collections::hash_map::{Entry, HashMap};

use wavesmith_isa::Class;

use crate::program::Program;

/// A search gives up after so many instructions: a longer path would tell a reader nothing.
const SEARCH_LIMIT: usize = 20_000;

/// The indices of the instructions strictly between `first` and `second` on a shortest path.
pub fn shortest_path(program: &Program, first: u32, second: u32) -> Option<Vec<u32>> {
    let successors = |index: u32| {
        let instruction = program.instructions.get(index as usize);
        let falls = instruction.is_some_and(|it| {
            let jumps = it.inst.op.is(Class::BRANCH | Class::INDIRECT | Class::END);
            !jumps
                || it.inst.op.is(Class::CONDITIONAL)
                || it.inst.op.is(Class::CALL) && it.target().is_none()
        });
        let target = instruction.and_then(|it| it.target());
        [falls.then_some(index + 1), target.map(|block| program.block_starts[block.index()])]
    };
    if first < second && (first..second).all(|index| successors(index) == [Some(index + 1), None]) {
        return Some((first + 1..second).collect());
    }
    let mut came_from = HashMap::new();
    let mut queue = VecDeque::from([first]);
    while let Some(index) = queue.pop_front().filter(|_| came_from.len() < SEARCH_LIMIT) {
        for next in successors(index).into_iter().flatten() {
            if next == second {
                let back = std::iter::successors(Some(index), |at| came_from.get(at).copied());
                let mut path: Vec<u32> = back.take_while(|&at| at != first).collect();
                path.reverse();
                return Some(path);
            }
            if let Entry::Vacant(entry) = came_from.entry(next) {
                entry.insert(index);
                queue.push_back(next);
            }
        }
    }
    None
}
