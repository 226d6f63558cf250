//! What the spiller needs to know about one file before it starts.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavesmith_isa::Target;

use crate::allocate::Request;
use crate::allocate::alignment::Overlap;
use crate::allocate::liveness::Liveness;
use crate::allocate::pressure::LiveSet;
use crate::allocate::registers::Mask;
use crate::ssa::{Block, File, Function, InstId, Kind, Temp};

/// The registers that an instruction needs besides those of the temps that it does not touch.
#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    /// As it starts, its sources included.
    pub before: u32,
    /// As it writes, without the sources that live on.
    pub after: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct BlockFacts {
    /// The position of its first instruction. One more position follows its last.
    pub start: u32,
    pub end: u32,
    pub peak: u32,
    /// The most that any one instruction needs.
    pub widest: u32,
    pub dominator: Block,
}

#[derive(Clone, Copy)]
pub(super) struct Use {
    pub position: u32,
    pub loop_depth: u16,
}

pub(super) struct Survey {
    pub blocks: Vec<BlockFacts>,
    /// By position.
    pub needs: Vec<Needs>,
    /// For each entry of the function's pool: a source's last use, or a result with no use.
    pub dies: Vec<bool>,
    use_starts: Vec<u32>,
    uses: Vec<Use>,
}

pub(in crate::allocate) struct Subject<'a> {
    pub liveness: &'a Liveness,
    pub target: Target,
    pub request: &'a Request,
    pub file: File,
    pub allowed: Mask,
}

impl Survey {
    pub fn new(function: &Function, subject: &Subject) -> Survey {
        let mut survey = Survey {
            blocks: Vec::with_capacity(function.blocks.len()),
            needs: Vec::new(),
            dies: vec![false; function.temps.len()],
            use_starts: vec![0; function.temp_count as usize + 3],
            uses: Vec::new(),
        };
        let mut live = LiveSet::new(function);
        for block in function.blocks.keys() {
            survey.add_block(function, subject, block, &mut live);
        }
        survey.list_uses(function, subject.file);
        survey
    }

    pub fn peak(&self) -> u32 {
        self.blocks.iter().map(|facts| facts.peak).max().unwrap_or(0)
    }

    /// In ascending order.
    pub fn uses(&self, temp: Temp) -> &[Use] {
        &self.uses
            [self.use_starts[temp.index()] as usize..self.use_starts[temp.index() + 1] as usize]
    }

    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if a > b { &mut a } else { &mut b };
            *later = self.blocks[later.index()].dominator;
        }
        a
    }

    fn add_block(
        &mut self,
        function: &Function,
        subject: &Subject,
        block: Block,
        live: &mut LiveSet,
    ) {
        let (data, file) = (&function.blocks[block], subject.file);
        let start = self.needs.len();
        self.needs.resize(start + data.insts.len() + 1, Needs::default());
        live.reset(subject.liveness.live_out(block));
        let (mut peak, mut widest) = (live.counts[file as usize], 1);
        for (index, &inst) in data.insts.iter().enumerate().rev() {
            for entry in function.bindings(inst).iter().flat_map(|binding| binding.temps.range()) {
                self.dies[entry] = !live.contains(function.temps[entry]);
            }
            let needs = self.needs_of(function, subject, inst);
            function.results(inst).for_each(|result| live.remove(result));
            peak = peak.max(live.counts[file as usize] + needs.after);
            function.sources(inst).for_each(|source| live.insert(source));
            peak = peak.max(live.counts[file as usize]);
            widest = widest.max(needs.before).max(needs.after);
            self.needs[start + index] = needs;
        }
        // Starting from the last predecessor keeps each walk short.
        let mut preds = SmallVec::<[Block; 2]>::from_slice(function.graph(file).preds(block));
        preds.sort_unstable();
        let earlier = preds.into_iter().rev().filter(|&pred| pred < block);
        let dominator = earlier.reduce(|a, b| self.common_dominator(a, b)).unwrap_or_default();
        let (start, end) = (start as u32, self.needs.len() as u32 - 1);
        self.blocks.push(BlockFacts { start, end, peak, widest, dominator });
    }

    fn needs_of(&self, function: &Function, subject: &Subject, id: InstId) -> Needs {
        let (inst, bindings) = (&function.insts[id], function.bindings(id));
        let overlap = Overlap::of(inst, bindings, subject.target);
        let clobbers = match inst.kind {
            Kind::Deferred(index) => subject.request.clobbers.get(index as usize),
            _ => None,
        };
        let clobbered = clobbers.map_or(Mask::EMPTY, |set| set.of(subject.file) & subject.allowed);
        let mut needs = Needs { before: 0, after: clobbered.len() };
        for (index, binding) in bindings.iter().enumerate() {
            let list = function.temps(binding.temps);
            if list.first().is_none_or(|temp| temp.file() != subject.file) {
                continue;
            }
            let len = binding.temps.len;
            if binding.written {
                let is_counted = binding.fixed.is_some_and(|first| clobbered.contains(first));
                needs.after += if is_counted { 0 } else { len };
                continue;
            }
            needs.before += len;
            if overlap.is_apart(index) || clobbers.is_some() && binding.fixed.is_none() {
                needs.after +=
                    binding.temps.range().filter(|&entry| self.dies[entry]).count() as u32;
            }
        }
        needs
    }

    fn list_uses(&mut self, function: &Function, file: File) {
        let mut all = Vec::new();
        for (block, data) in function.blocks.iter() {
            let (facts, loop_depth) = (self.blocks[block.index()], data.loop_depth);
            let mut add = |temp: Temp, position| {
                all.extend((temp.file() == file).then_some((temp, Use { position, loop_depth })));
            };
            for (&inst, position) in data.insts.iter().zip(facts.start..) {
                function.sources(inst).for_each(|source| add(source, position));
            }
            if let Some((next, edge)) = join_after(function, block, file) {
                for phi in function.blocks[next].phis.iter().filter(|phi| phi.result.file() == file)
                {
                    add(function.temps(phi.sources)[edge], facts.end);
                }
            }
        }
        let starts = &mut self.use_starts;
        all.iter().for_each(|(temp, _)| starts[temp.index() + 2] += 1);
        (2..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        self.uses = all.iter().map(|&(_, each)| each).collect();
        for (temp, each) in all {
            self.uses[starts[temp.index() + 1] as usize] = each;
            starts[temp.index() + 1] += 1;
        }
    }
}

/// The block's one successor and the number of the edge there, if that block has others.
pub(super) fn join_after(function: &Function, block: Block, file: File) -> Option<(Block, usize)> {
    let [next] = function.graph(file).succs(block)[..] else { return None };
    let preds = function.graph(file).preds(next);
    // Predecessors are usually in order, and there may be thousands.
    let edge = preds.binary_search(&block).ok().or_else(|| preds.iter().position(|&p| p == block));
    Some((next, edge?)).filter(|_| preds.len() > 1)
}
