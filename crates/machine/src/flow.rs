//! The forward dataflow that both the wait pass and the hazard pass are.
//!
//! Each visit of a block starts from the block's original instructions and decides its fixes
//! afresh, so only the last visit counts. What is known at a label only ever grows, and is finite,
//! so the visits end; and the last visit of each block has seen every path into it.

use std::ops::Range;

use crate::code::{Code, Id, Layout};
use crate::effects::Class;
use crate::finding::Finding;

/// What the visit of one block produces.
#[derive(Default)]
pub(crate) struct Output {
    ids: Vec<Id>,
    block_start: usize,
    pub findings: Vec<Finding>,
}

impl Output {
    #[inline]
    pub(crate) fn push(&mut self, id: Id) {
        self.ids.push(id);
    }

    /// The instructions of the present block so far.
    #[inline]
    pub(crate) fn block(&mut self) -> &mut [Id] {
        &mut self.ids[self.block_start..]
    }
}

pub(crate) trait Flow {
    /// What is known at a label. The default is "nothing in flight".
    type Snapshot: Default + Clone + PartialEq;

    fn restore(&mut self, code: &Code, snapshot: &Self::Snapshot);

    /// Joins the present state into `snapshot`, and says whether that changed it.
    fn merge_into(&self, snapshot: &mut Self::Snapshot) -> bool;

    /// Joins the state after `branch`, just visited, into its target's, and goes on past it.
    fn branch(&mut self, _code: &Code, _branch: Id, at_target: &mut Self::Snapshot) -> bool {
        self.merge_into(at_target)
    }

    /// The present state, if nothing else bears on what the rest of the block will get.
    fn whole_state(&self) -> Option<&Self::Snapshot> {
        None
    }

    /// Emits `id`, after whatever it needs.
    fn visit(&mut self, code: &mut Code, id: Id, out: &mut Output);

    /// Called where a block falls through. `next_loop` is the loop that starts there, or empty.
    fn fall_through(&mut self, _code: &mut Code, _next_loop: &[Id], _out: &mut Output) {}
}

/// Runs `flow` to a fixed point, and returns the repaired layout and the findings in its order.
///
/// Blocks that nothing reaches start with nothing in flight.
pub(crate) fn run<F: Flow>(
    code: &mut Code,
    flow: &mut F,
    at_entry: F::Snapshot,
) -> (Layout, Vec<Finding>) {
    let layout = std::mem::take(&mut code.layout);
    let count = layout.block_count();
    let loop_ends = code.loop_ends(&layout);
    let has_loops = loop_ends.iter().any(|&end| end > 0);
    let mut work = Worklist {
        known: vec![F::Snapshot::default(); count],
        stale: vec![true; count],
        results: vec![(0..0, 0..0); count],
        settled: vec![None; if has_loops { count } else { 0 }],
    };
    work.known[0] = at_entry;
    let mut out = Output { ids: layout.successor().order, ..Output::default() };
    let mut block = 0;
    while block < count {
        if !std::mem::take(&mut work.stale[block]) {
            block += 1;
            continue;
        }
        out.block_start = out.ids.len();
        let first_finding = out.findings.len();
        let next_loop = match loop_ends.get(block + 1) {
            Some(&end) if end > 0 => &layout.order[layout.span(block + 1..end as usize)],
            _ => &[],
        };
        let next = work.visit_block(code, flow, block, layout.block(block), next_loop, &mut out);
        work.results[block] = (out.block_start..out.ids.len(), first_finding..out.findings.len());
        block = next;
    }
    let (mut repaired, mut findings) = (layout.successor(), Vec::new());
    for (ids, found) in work.results {
        repaired.start_block();
        repaired.order.extend_from_slice(&out.ids[ids]);
        findings.extend_from_slice(&out.findings[found]);
    }
    code.layout = layout;
    (repaired, findings)
}

/// By this far into a block, most of what came in at its label is over.
const SETTLING: usize = 32;

struct Worklist<S> {
    known: Vec<S>,
    stale: Vec<bool>,
    /// Where the ids and the findings of each block's latest visit are in the output.
    results: Vec<(Range<usize>, Range<usize>)>,
    /// That visit's state after [`SETTLING`] instructions, and the lengths of the output then.
    settled: Vec<Option<(S, usize, usize)>>,
}

impl<S: Default + Clone + PartialEq> Worklist<S> {
    /// Completes this visit from the last one if both have come to the same state, and says so.
    fn repeats(&mut self, block: usize, state: Option<&S>, out: &mut Output) -> bool {
        let Some(settled) = self.settled.get_mut(block) else { return false };
        let now = state.map(|state| (state.clone(), out.ids.len(), out.findings.len()));
        let Some((_, ids, findings)) =
            std::mem::replace(settled, now).filter(|earlier| Some(&earlier.0) == state)
        else {
            return false;
        };
        out.ids.extend_from_within(ids..self.results[block].0.end);
        out.findings.extend_from_within(findings..self.results[block].1.end);
        true
    }

    /// Returns the earliest block that may now be stale.
    fn visit_block<F: Flow<Snapshot = S>>(
        &mut self,
        code: &mut Code,
        flow: &mut F,
        block: usize,
        ids: &[Id],
        next_loop: &[Id],
        out: &mut Output,
    ) -> usize {
        flow.restore(code, &self.known[block]);
        let (mut next, mut falls_through) = (block + 1, true);
        for (at, &id) in ids.iter().enumerate() {
            if !falls_through {
                flow.restore(code, &S::default());
            }
            // A fix may change a wait just before it, so the two visits cannot be joined after one.
            if at == SETTLING
                && !code.is(ids[at - 1], Class::DEP | Class::WAIT)
                && self.repeats(block, flow.whole_state(), out)
            {
                return next;
            }
            flow.visit(code, id, out);
            let class = code.class(id);
            falls_through = !class.contains(Class::NO_FALL_THROUGH);
            if class.contains(Class::BRANCH)
                && let Some(target) = code.instruction(id).target()
                && flow.branch(code, id, &mut self.known[target.index()])
            {
                self.stale[target.index()] = true;
                next = next.min(target.index());
            }
        }
        if falls_through {
            flow.fall_through(code, next_loop, out);
            if self.known.get_mut(block + 1).is_some_and(|known| flow.merge_into(known)) {
                self.stale[block + 1] = true;
            }
        }
        next
    }
}
