//! Registers at the borders of blocks, and the copies on the edges between them.

use cranelift_entity::EntityRef;

use super::{Assigner, Move, NoRoom};
use crate::allocate::RegSet;
use crate::allocate::plan::UNPLANNED;
use crate::ssa::{Block, File, Span, Temp};

/// The strays of a block, each sorted by temp.
#[derive(Clone, Copy, Default)]
pub(super) struct Borders {
    pub start: Span,
    pub end: Span,
}

impl Assigner<'_> {
    /// Fills the registers for the start of a block, and returns its strays.
    pub(super) fn enter(&mut self, block: Block) -> Result<Span, NoRoom> {
        let data = &self.function.blocks[block];
        let inherited =
            [&self.function.wave, &self.function.lane].map(|graph| match graph.preds(block) {
                [pred] => self.borders[pred.index()].end,
                _ => Span::default(),
            });
        self.occupied = RegSet::default();
        let live_in = self.liveness.live_in(block).iter().copied();
        let temps = live_in.chain(data.phis.iter().map(|phi| phi.result));
        // Planned registers never clash, so only a stray can displace a temp.
        if inherited.iter().all(|strays| strays.len == 0) && self.plan.unplanned == [0; 3] {
            if !data.insts.is_empty() {
                temps.for_each(|temp| self.occupy(temp, self.planned(temp)));
            }
            return Ok(Span::default());
        }
        let mut homeless = Vec::new();
        let start = self.strays.len();
        for temp in temps {
            let number = self.location_in(inherited[usize::from(!temp.is_scalar())], temp);
            if number == UNPLANNED || self.occupant(temp.file(), number).is_some() {
                homeless.push(temp);
                continue;
            }
            self.occupy(temp, number);
            if number != self.planned(temp) {
                self.strays.push((temp, number));
            }
        }
        for temp in homeless {
            let file = temp.file();
            let free = self.allowed.of(file) & !self.occupied.of(file);
            let before = Some(self.locations[temp.index()]).filter(|&number| free.contains(number));
            let number =
                before.or_else(|| self.refuge(temp, free)).ok_or(NoRoom { file, line: 0 })?;
            self.occupy(temp, number);
            self.out.used.of_mut(file).insert(number);
            self.strays.push((temp, number));
        }
        self.strays[start..].sort_unstable();
        Ok(Span { start: start as u32, len: (self.strays.len() - start) as u32 })
    }

    pub(super) fn note_strays(&mut self, live: &[Temp]) -> Span {
        let start = self.strays.len();
        for &temp in live {
            if self.locations[temp.index()] != self.planned(temp) {
                self.strays.push((temp, self.locations[temp.index()]));
            }
        }
        Span { start: start as u32, len: (self.strays.len() - start) as u32 }
    }

    #[inline]
    fn location_in(&self, strays: Span, temp: Temp) -> u16 {
        let strays = &self.strays[strays.range()];
        let found = strays.binary_search_by_key(&temp, |&(stray, _)| stray);
        found.map_or(self.planned(temp), |index| strays[index].1)
    }

    pub(super) fn connect_blocks(&mut self) {
        for block in self.function.blocks.keys() {
            for (graph, file) in [File::Scalar, File::Vector].into_iter().enumerate() {
                let preds = self.function.graph(file).preds(block);
                for (edge, &pred) in preds.iter().enumerate().filter(|_| preds.len() > 1) {
                    self.out.blocks[pred].exits[graph] =
                        self.connect(pred, block, edge, graph == 0);
                }
            }
        }
    }

    fn connect(&mut self, pred: Block, block: Block, edge: usize, scalar: bool) -> Span {
        let (before, after) = (self.borders[pred.index()].end, self.borders[block.index()].start);
        let mut moves = std::mem::take(&mut self.out.moves);
        let start = moves.len();
        let mut carry = |result: Temp, source: Temp| {
            let (to, from) = (self.location_in(after, result), self.location_in(before, source));
            if result.is_scalar() == scalar && !source.is_undefined() && to != from {
                moves.push(Move::within(result.file(), to, from));
            }
        };
        for phi in &self.function.blocks[block].phis {
            if phi.result.is_scalar() == scalar {
                carry(phi.result, self.function.temps(phi.sources)[edge]);
            }
        }
        if before.len + after.len != 0 {
            self.liveness.live_in(block).iter().for_each(|&temp| carry(temp, temp));
        }
        self.out.moves = moves;
        self.moves_since(start)
    }
}
