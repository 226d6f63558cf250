//! Checks that scheduling kept every instruction, and the order of those that need one.

use rustc_hash::FxHashMap;

use super::{Checker, fault};
use crate::allocate::Error;
use crate::ssa::{Block, InstId, Kind, Marks, Memory};

impl Checker<'_> {
    pub(super) fn check_order(&self, block: Block) -> Result<(), Error> {
        let stays = |&id: &InstId| {
            let inst = &self.function.insts[id];
            let is_lowered =
                matches!(inst.kind, Kind::Copy | Kind::Entry | Kind::SelectLanes { .. });
            !is_lowered && !self.function.is_repeatable(id)
        };
        let before: Vec<InstId> =
            self.function.blocks[block].insts.iter().copied().filter(stays).collect();
        let origins = self.allocation.block(block).iter().filter_map(|placed| placed.origin);
        let after = origins.filter(|id| !self.repeats.contains_key(id)).filter(stays);
        let places: FxHashMap<InstId, usize> = after.clone().zip(0..).collect();
        if after.count() != before.len() || !before.iter().all(|id| places.contains_key(id)) {
            return Err(fault(0, format!("{block} has lost or gained an instruction")));
        }
        for (index, id) in before.iter().enumerate() {
            let inst = &self.function.insts[*id];
            let place = places[id];
            let next = before.get(index + 1).filter(|_| inst.marks.contains(Marks::GLUED));
            // Looking back only so far keeps this linear.
            let earlier = &before[index.saturating_sub(256)..index];
            let overtakes =
                |other: &InstId| places[other] > place && self.must_precede(*other, *id);
            if next.is_some_and(|next| places[next] != place + 1)
                || inst.marks.contains(Marks::BOUNDARY) && place != index
                || earlier.iter().any(overtakes)
            {
                return Err(fault(inst.line, format!("{id} is out of order")));
            }
        }
        Ok(())
    }

    fn must_precede(&self, first: InstId, second: InstId) -> bool {
        let (a, b) = (&self.function.insts[first], &self.function.insts[second]);
        let is_fence = |marks: Marks| marks.contains(Marks::ORDERED);
        let end = |memory: Memory| i64::from(memory.offset) + i64::from(memory.bytes);
        let (x, y) = (a.memory, b.memory);
        let distinct = x.object != 0 && y.object != 0 && x.object != y.object;
        let disjoint = x.base != 0
            && x.base == y.base
            && (end(x) <= y.offset.into() || end(y) <= x.offset.into());
        (a.marks | b.marks).contains(Marks::BOUNDARY)
            || is_fence(a.marks) && (is_fence(b.marks) || y.spaces != 0)
            || is_fence(b.marks) && x.spaces != 0
            || (x.writes || y.writes) && x.spaces & y.spaces != 0 && !distinct && !disjoint
    }
}
