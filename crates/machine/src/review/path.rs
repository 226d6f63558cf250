//! The way from a finding's first instruction to its second.
//!
//! The passes keep no paths, so one is searched for afterwards. The shortest is not always the
//! one to show: it may well have the wait that a longer one lacks.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::ops::Range;

use wavesmith_isa::{Class as Kind, Target};

use crate::effects::{Class, Effects, describe};
use crate::finding::{Finding, Gap};
use crate::processors::Processors;
use crate::program::Program;
use crate::rules::Clock;
use crate::waits::{Stream, streams_of};

/// A search gives up after so many instructions: a longer path would tell a reader nothing.
const SEARCH_LIMIT: usize = 20_000;

/// The indices of the instructions between the two of a finding, on a path that breaks its rule.
pub fn offending_path(target: Target, program: &Program, finding: &Finding) -> Option<Vec<u32>> {
    let (first, second) = (finding.first?, finding.second);
    let (mut accesses, mut all) = (Vec::new(), Vec::new());
    let mut effects = |index: u32| {
        accesses.clear();
        all.clear();
        describe(
            &program.instructions[index as usize],
            target,
            program.entry,
            &mut accesses,
            &mut all,
        );
        all[0]
    };
    if first < second && (first..second).all(|index| falls_only(program, index)) {
        return Some((first + 1..second).collect());
    }
    let inst = |index: u32| &program.instructions[index as usize].inst;
    let cases = || finding.rule.cases_for(Processors::of(target));
    let stream = Stream::each(streams_of(inst(first), effects(first).class, target)).next();
    let found = match (finding.gap, stream.filter(|_| finding.rule.id == "missing-wait")) {
        (Some(gap), _) => search(program, first, second, |index, elapsed: u8| {
            Some(elapsed.saturating_add(ticks(gap, &effects(index)))).filter(|&it| it <= gap.found)
        }),
        (None, Some(stream)) => search(program, first, second, |index, younger| {
            stream.age_after(inst(index), effects(index).class, target, younger)
        }),
        (None, None) => search(program, first, second, |index, _| {
            let class = effects(index).class;
            let clears = cases().all(|case| case.cleared_by.iter().any(|it| it.matches(class)));
            (!clears).then_some(0)
        }),
    };
    found.or_else(|| shortest_path(program, first, second))
}

fn ticks(gap: Gap, effects: &Effects) -> u8 {
    match gap.clock {
        Clock::WaitStates => effects.wait_states,
        Clock::Valus => effects.is(Class::VALU).into(),
        Clock::Transcendentals | Clock::ScalarWrites => 0,
    }
}

/// The indices of the instructions strictly between `first` and `second` on a shortest path.
pub(super) fn shortest_path(program: &Program, first: u32, second: u32) -> Option<Vec<u32>> {
    search(program, first, second, |_, _| Some(0))
}

fn falls_only(program: &Program, index: u32) -> bool {
    !program.instructions[index as usize].inst.op.is(Kind::BRANCH | Kind::INDIRECT | Kind::END)
}

fn successors(program: &Program, index: u32) -> impl Iterator<Item = u32> {
    let instruction = &program.instructions[index as usize];
    let (op, target) = (instruction.inst.op, instruction.target());
    let falls = falls_only(program, index)
        || op.is(Kind::CONDITIONAL)
        || op.is(Kind::CALL) && target.is_none();
    let target = target.map(|block| program.block_starts[block.index()]);
    falls.then_some(index + 1).into_iter().chain(target)
}

/// A run of instructions with no branch inside, and the run before it on its path.
struct Leg {
    run: Range<u32>,
    previous: Option<usize>,
}

/// The shortest path on which `step` never gives `None`. It gets each instruction, with the count
/// that it gave for the one before.
fn search(
    program: &Program,
    first: u32,
    second: u32,
    mut step: impl FnMut(u32, u8) -> Option<u8>,
) -> Option<Vec<u32>> {
    let starts = successors(program, first).map(|start| Reverse((0, start, 0, None)));
    let mut queue: BinaryHeap<_> = starts.collect();
    let (mut legs, mut seen, mut budget) = (Vec::<Leg>::new(), HashSet::new(), SEARCH_LIMIT);
    while let Some(Reverse((length, start, count, previous))) = queue.pop() {
        if start == second {
            let back = std::iter::successors(previous, |&leg: &usize| legs[leg].previous);
            let back: Vec<usize> = back.collect();
            return Some(back.into_iter().rev().flat_map(|leg| legs[leg].run.clone()).collect());
        }
        let ends = |&index: &u32| index + 1 == second || !falls_only(program, index);
        let last = (start..program.instructions.len() as u32).take(budget).find(ends);
        let Some(last) = last.filter(|_| seen.insert((start, count))) else { continue };
        let run = start..last + 1;
        budget -= run.len();
        let Some(count) = run.clone().try_fold(count, |count, index| step(index, count)) else {
            continue;
        };
        let (length, leg) = (length + run.len(), Some(legs.len()));
        queue.extend(successors(program, last).map(|next| Reverse((length, next, count, leg))));
        legs.push(Leg { run, previous });
    }
    None
}
