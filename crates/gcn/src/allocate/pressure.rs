//! How many registers are needed at once.

use wavesmith_isa::Target;

use super::alignment::Overlap;
use super::budget::Counts;
use super::liveness::Liveness;
use crate::ssa::{Block, Function, InstId, Temp};

pub(super) fn most(a: Counts, b: Counts) -> Counts {
    std::array::from_fn(|file| a[file].max(b[file]))
}

/// The live temps, while walking a block backwards.
pub(super) struct LiveSet {
    /// Equal to `stamp` for the members.
    stamps: Vec<u32>,
    stamp: u32,
    pub counts: Counts,
}

impl LiveSet {
    pub fn new(function: &Function) -> Self {
        Self { stamps: vec![0; function.temp_count as usize + 1], stamp: 0, counts: [0; 3] }
    }

    pub fn reset(&mut self, temps: &[Temp]) {
        self.stamp += 1;
        self.counts = [0; 3];
        self.stamps[0] = self.stamp;
        temps.iter().for_each(|&temp| self.insert(temp));
    }

    /// The undefined temp always is, but does not count.
    #[inline]
    pub fn contains(&self, temp: Temp) -> bool {
        self.stamps[temp.index()] == self.stamp
    }

    #[inline]
    pub fn insert(&mut self, temp: Temp) {
        self.counts[temp.file() as usize] += u32::from(!self.contains(temp));
        self.stamps[temp.index()] = self.stamp;
    }

    #[inline]
    pub fn remove(&mut self, temp: Temp) {
        self.counts[temp.file() as usize] -= u32::from(self.contains(temp));
        self.stamps[temp.index()] = 0;
    }

    /// Goes from after an instruction to before it, and returns what it needs as it writes.
    pub fn step_back(&mut self, function: &Function, id: InstId, target: Target) -> Counts {
        let bindings = function.bindings(id);
        let overlap = Overlap::of(&function.insts[id], bindings, target);
        function.results(id).for_each(|result| self.insert(result));
        for (index, binding) in bindings.iter().enumerate() {
            if !binding.written && overlap.is_apart(index) {
                function.temps(binding.temps).iter().for_each(|&temp| self.insert(temp));
            }
        }
        let needed = self.counts;
        function.results(id).for_each(|result| self.remove(result));
        function.sources(id).for_each(|source| self.insert(source));
        needed
    }

    pub fn peak_of_block(
        &mut self,
        function: &Function,
        liveness: &Liveness,
        block: Block,
        target: Target,
    ) -> Counts {
        self.reset(liveness.live_out(block));
        let mut peak = self.counts;
        for &inst in function.blocks[block].insts.iter().rev() {
            peak = most(most(peak, self.step_back(function, inst, target)), self.counts);
        }
        peak
    }
}

pub(super) fn peak(function: &Function, liveness: &Liveness, target: Target) -> Counts {
    let mut live = LiveSet::new(function);
    let peaks = function.blocks.keys().map(|b| live.peak_of_block(function, liveness, b, target));
    peaks.fold([0; 3], most)
}
