//! The temps that are live at the borders of each block, each on the graph of its file.
//!
//! Each temp is followed backwards from its uses, so the cost is the size of the answer.

use cranelift_entity::EntityRef;

use super::Error;
use crate::ssa::{Block, File, Function, Graph, Temp};

pub(super) struct Liveness {
    /// By border: where its temps start.
    starts: Vec<u32>,
    temps: Vec<Temp>,
}

/// The start or the end of a block.
type Border = u32;

const NO_BORDER: Border = Border::MAX;

fn start_of(block: Block) -> Border {
    2 * block.index() as Border
}

fn end_of(block: Block) -> Border {
    start_of(block) + 1
}

impl Liveness {
    pub fn compute(function: &Function) -> Result<Liveness, Error> {
        let Uses { by_temp, uses } = Uses::of(function);
        let mut walk = Walk::new(function);
        // Each temp that is live anywhere, with the end of its borders in `walk.reached`.
        let mut runs = Vec::new();
        for summary in by_temp.iter().filter(|summary| summary.latest_use != 0) {
            let (temp, mut next) = (uses[summary.latest_use as usize].temp, summary.latest_use);
            while next != 0 {
                let Use { border, previous, .. } = uses[next as usize];
                walk.follow(temp, border, summary.home)?;
                next = previous;
            }
            runs.push((temp, walk.reached.len() as u32));
        }

        let mut starts = Vec::with_capacity(walk.states.len() + 1);
        let mut total = 0;
        starts.extend(walk.states.iter().map(|state| {
            total += state.count;
            total
        }));
        starts.push(total);
        let mut temps = vec![Temp::undefined(File::Scalar); walk.reached.len()];
        for (at, &(temp, end)) in runs.iter().enumerate().rev() {
            let start = at.checked_sub(1).map_or(0, |before| runs[before].1);
            for &border in &walk.reached[start as usize..end as usize] {
                starts[border as usize] -= 1;
                temps[starts[border as usize] as usize] = temp;
            }
        }
        Ok(Liveness { starts, temps })
    }

    /// Sorted, and without the block's phis.
    #[inline]
    pub fn live_in(&self, block: Block) -> &[Temp] {
        self.at(start_of(block))
    }

    /// Sorted, and with the sources of the next block's phis.
    #[inline]
    pub fn live_out(&self, block: Block) -> &[Temp] {
        self.at(end_of(block))
    }

    #[inline]
    fn at(&self, border: Border) -> &[Temp] {
        let border = border as usize;
        &self.temps[self.starts[border] as usize..self.starts[border + 1] as usize]
    }
}

/// A use that no earlier instruction of its block defines, or one by the next block's phi.
#[derive(Clone, Copy)]
struct Use {
    temp: Temp,
    border: Border,
    /// The same temp's use before this one. Use 0 ends every chain.
    previous: u32,
}

#[derive(Clone, Copy)]
struct Summary {
    /// The end of the block that defines the temp.
    home: Border,
    /// The end of the last block that defined it or was seen to use it.
    seen: Border,
    latest_use: u32,
}

struct Uses {
    by_temp: Vec<Summary>,
    uses: Vec<Use>,
}

impl Uses {
    fn of(function: &Function) -> Self {
        let blank = Summary { home: NO_BORDER, seen: NO_BORDER, latest_use: 0 };
        let mut by_temp = vec![blank; function.temp_count as usize + 1];
        let mut uses = vec![Use { temp: Temp::undefined(File::Scalar), border: 0, previous: 0 }];
        let mut note = |summary: &mut Summary, temp, border| {
            let previous = std::mem::replace(&mut summary.latest_use, uses.len() as u32);
            uses.push(Use { temp, border, previous });
        };
        for (block, data) in function.blocks.iter() {
            let here = end_of(block);
            for phi in &data.phis {
                let summary = &mut by_temp[phi.result.index()];
                (summary.home, summary.seen) = (here, here);
                let preds = function.graph(phi.result.file()).preds(block);
                for (&temp, &pred) in function.temps(phi.sources).iter().zip(preds) {
                    note(&mut by_temp[temp.index()], temp, end_of(pred));
                }
            }
            for &inst in &data.insts {
                for binding in function.bindings(inst) {
                    for &temp in function.temps(binding.temps) {
                        let summary = &mut by_temp[temp.index()];
                        if binding.written {
                            summary.home = here;
                        } else if summary.seen != here {
                            note(summary, temp, start_of(block));
                        }
                        summary.seen = here;
                    }
                }
            }
        }
        // The undefined temp is never live.
        by_temp[0] = blank;
        Self { by_temp, uses }
    }
}

struct BorderState {
    /// The index of the last temp to reach it, and how many have.
    last: u32,
    count: u32,
    /// On the wave's graph and on the lanes': the border before it, if there is just one.
    before: [Border; 2],
}

struct Walk<'a> {
    function: &'a Function,
    states: Vec<BorderState>,
    /// The borders at which each temp is live, one temp after another.
    reached: Vec<Border>,
    pending: Vec<Border>,
}

impl<'a> Walk<'a> {
    fn new(function: &'a Function) -> Self {
        let mut states = Vec::with_capacity(2 * function.blocks.len());
        for block in function.blocks.keys() {
            let only = |graph: &Graph| match graph.preds(block) {
                &[pred] => end_of(pred),
                _ => NO_BORDER,
            };
            let before = [[only(&function.wave), only(&function.lane)], [start_of(block); 2]];
            states.extend(before.map(|before| BorderState { last: 0, count: 0, before }));
        }
        let reached = Vec::with_capacity(8 * states.len());
        Self { function, states, reached, pending: Vec::new() }
    }

    /// Makes the temp live from `border` back to `home`.
    #[inline]
    fn follow(&mut self, temp: Temp, mut border: Border, home: Border) -> Result<(), Error> {
        let (index, graph) = (temp.index() as u32, usize::from(!temp.is_scalar()));
        loop {
            let state = &mut self.states[border as usize];
            if std::mem::replace(&mut state.last, index) != index {
                state.count += 1;
                self.reached.push(border);
                match state.before[graph] {
                    _ if border == home => {}
                    NO_BORDER => self.fork(temp, Block::new(border as usize / 2))?,
                    before => {
                        border = before;
                        continue;
                    }
                }
            }
            let Some(next) = self.pending.pop() else { return Ok(()) };
            border = next;
        }
    }

    fn fork(&mut self, temp: Temp, block: Block) -> Result<(), Error> {
        let preds = self.function.graph(temp.file()).preds(block);
        if preds.is_empty() {
            let message = format!("internal error: {temp:?} is undefined in {block}");
            return Err(Error { line: 0, message });
        }
        self.pending.extend(preds.iter().map(|&pred| end_of(pred)));
        Ok(())
    }
}
