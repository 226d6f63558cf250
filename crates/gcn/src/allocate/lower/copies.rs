//! Parallel copies as sequences of moves and swaps.

use wavesmith_isa::{Family, Feature, Generation, Inst, Op, Reg};

use super::Lowering;
use crate::allocate::assign::Move;

impl Lowering<'_> {
    /// Adds a copy that comes after those that are pending.
    pub(super) fn queue_copy(&mut self, copy: Move) {
        if copy.to == copy.from {
            return;
        }
        let depends = |earlier: &Move| earlier.to == copy.from || earlier.to == copy.to;
        if self.pending.len() >= 32 || self.pending.iter().any(depends) {
            self.flush_copies();
        }
        self.pending.push(copy);
    }

    #[inline]
    pub(super) fn flush_copies(&mut self) {
        if !self.pending.is_empty() {
            let mut moves = std::mem::take(&mut self.pending);
            self.parallel_copy(&mut moves);
            self.pending = moves;
        }
    }

    /// Leaves `moves` empty.
    fn parallel_copy(&mut self, moves: &mut Vec<Move>) {
        moves.sort_unstable();
        let mut readers = [0u16; Reg::LIMIT];
        moves.iter().for_each(|each| readers[usize::from(each.from)] += 1);
        while !moves.is_empty() {
            let before = moves.len();
            let mut index = 0;
            while let Some(&first) = moves.get(index) {
                let is_ready = |each: &Move| readers[usize::from(each.to)] == 0;
                if !is_ready(&first) {
                    index += 1;
                    continue;
                }
                let second = moves.get(index + 1).filter(|&second| is_ready(second));
                let count =
                    1 + u8::from(second.is_some_and(|&second| self.can_pair(first, second)));
                self.copy(Reg::new(first.to, count), Reg::new(first.from, count));
                let done = moves.drain(index..index + usize::from(count));
                done.for_each(|each| readers[usize::from(each.from)] -= 1);
            }
            if moves.len() == before {
                self.break_cycle(moves);
                readers.fill(0);
                moves.iter().for_each(|each| readers[usize::from(each.from)] += 1);
            }
        }
    }

    fn can_pair(&self, low: Move, high: Move) -> bool {
        let (to, from) = (Reg::new(low.to, 2), Reg::new(low.from, 2));
        let has_move = to.is_scalar()
            || self.target.has(Feature::UnifiedAgprs) && to.is_vgpr() && !from.is_agpr();
        has_move
            && (low.to | low.from) & 1 == 0
            && (high.to, high.from) == (low.to + 1, low.from + 1)
    }

    /// Only cycles are left. Shortens one by a swap, or opens it with a spare register.
    fn break_cycle(&mut self, moves: &mut Vec<Move>) {
        let Move { to, from } = moves[0];
        let (a, b) = (Reg::new(to, 1), Reg::new(from, 1));
        let parked = if a.is_vgpr() && b.is_vgpr() {
            self.swap(a, b);
            moves.remove(0);
            b
        } else {
            let spare =
                if a.is_scalar() { self.spare_sgprs[1].part(0, 1) } else { self.spare_vgprs[0] };
            self.copy(spare, a);
            spare
        };
        moves.iter_mut().filter(|each| each.from == to).for_each(|each| each.from = parked.index);
        moves.retain(|each| each.to != each.from);
    }

    fn swap(&mut self, a: Reg, b: Reg) {
        if self.target.generation() >= Generation::Gfx9 {
            return self.emit_op(Op::V_SWAP_B32, a, &[b.into()]);
        }
        for result in [a, b, a] {
            self.emit_op(Op::V_XOR_B32, result, &[a.into(), b.into()]);
        }
    }

    pub(super) fn copy(&mut self, to: Reg, from: Reg) {
        let is_unified = self.target.has(Feature::UnifiedAgprs);
        let op = match to.count {
            1 if to.is_scalar() => Op::S_MOV_B32,
            _ if to.is_scalar() => Op::S_MOV_B64,
            _ if to.is_agpr() && !from.is_vgpr() && !is_unified => {
                self.copy(self.spare_vgprs[1], from);
                return self.copy(to, self.spare_vgprs[1]);
            }
            _ if to.is_agpr() && from.is_agpr() => Op::V_ACCVGPR_MOV_B32,
            _ if to.is_agpr() => Op::V_ACCVGPR_WRITE_B32,
            _ if from.is_agpr() => Op::V_ACCVGPR_READ_B32,
            1 => Op::V_MOV_B32,
            _ if self.target.family() > Family::Gfx90a => Op::V_MOV_B64,
            _ => {
                let both = Inst::new(Op::V_PK_MOV_B32, &[to.into()], &[from.into(), from.into()]);
                return self.emit(Inst { op_sel: 2, ..both });
            }
        };
        self.emit_op(op, to, &[from.into()]);
    }
}
