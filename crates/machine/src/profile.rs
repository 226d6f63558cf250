//! What a program costs, instruction by instruction, for reports.

use std::ops::Range;

use wavesmith_isa::{Reg, Target};

use crate::code::Code;
use crate::effects::Class;
use crate::{Program, timing};

pub struct Profile {
    /// The cycle at which each instruction issues when every block runs once, and then the end.
    pub issued: Vec<u64>,
    /// The instructions of each loop, outer ones before those within.
    pub loops: Vec<Range<usize>>,
    /// The vector registers that are live before each instruction. A write counts as one of all
    /// lanes, so under divergence this may be too few.
    pub live_vectors: Vec<u32>,
}

/// One bit for each VGPR and AGPR.
type Vectors = [u64; 8];

pub fn profile(target: Target, program: &Program) -> Profile {
    let code = Code::new(target, program.clone());
    let ends = code.loop_ends(&code.layout).into_iter().enumerate().filter(|&(_, end)| end > 0);
    Profile {
        issued: timing::issue_cycles(&code),
        loops: ends.map(|(header, end)| loop_span(&code, header, end as usize)).collect(),
        live_vectors: live_vectors(&code),
    }
}

/// The last block may go on after its branch back.
fn loop_span(code: &Code, header: usize, end: usize) -> Range<usize> {
    let span = code.layout.span(header..end);
    let goes_back = |&at: &usize| {
        code.instruction(code.layout.order[at]).target().is_some_and(|to| to.index() == header)
    };
    span.start..span.clone().rfind(goes_back).map_or(span.end, |last| last + 1)
}

fn live_vectors(code: &Code) -> Vec<u32> {
    let mut counts = vec![0; code.layout.order.len()];
    let mut live_in = vec![Vectors::default(); code.layout.block_count() + 1];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in (0..code.layout.block_count()).rev() {
            let mut live = live_in[block + 1];
            for at in code.layout.span(block..block + 1).rev() {
                let id = code.layout.order[at];
                if code.is(id, Class::NO_FALL_THROUGH) {
                    live = Vectors::default();
                }
                if let Some(to) = code.instruction(id).target() {
                    live = std::array::from_fn(|word| live[word] | live_in[to.index()][word]);
                }
                let inst = code.inst(id);
                bits(inst.writes(code.target).iter().copied())
                    .for_each(|(word, bit)| live[word] &= !bit);
                bits(inst.reads(code.target).iter().copied())
                    .for_each(|(word, bit)| live[word] |= bit);
                counts[at] = live.iter().map(|word| word.count_ones()).sum();
            }
            changed |= std::mem::replace(&mut live_in[block], live) != live;
        }
    }
    counts
}

fn bits(registers: impl Iterator<Item = Reg>) -> impl Iterator<Item = (usize, u64)> {
    let indices = registers.filter(|reg| reg.is_vector()).flat_map(Reg::indices);
    indices.map(|index| ((index - usize::from(Reg::FIRST_VGPR)) / 64 % 8, 1 << (index % 64)))
}
