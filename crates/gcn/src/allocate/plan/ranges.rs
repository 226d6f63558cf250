//! The stretches of the program in which each temp needs a register.
//!
//! A point is the moment after an instruction, or the start of a block. Points are counted apart
//! for the two graphs, so that a block without lanes makes no hole in the range of a vector temp.

use wavesmith_isa::{Class, Generation, Target, Type};

use crate::allocate::alignment::Overlap;
use crate::allocate::liveness::Liveness;
use crate::allocate::{RegSet, Request};
use crate::ssa::{Binding, Block, File, Function, InstId, Instruction, Kind, Slot, Temp};

/// The point after the last. Ranges are built backwards from here.
pub(super) const END: u32 = 1 << 30;

/// The points from `start` to before `end`, as a node of a sorted list. Node 0 ends every list.
#[derive(Clone, Copy, Default)]
pub(super) struct Segment {
    pub start: u32,
    pub end: u32,
    pub next: u32,
}

/// A register that an instruction needs for itself at one point.
pub(super) struct Fixed {
    pub point: u32,
    pub temp: Temp,
    pub number: u16,
}

pub(super) struct Ranges<'a> {
    pub segments: Vec<Segment>,
    /// Each temp's first segment.
    pub heads: Vec<u32>,
    /// Every temp that is defined, the last first.
    pub temps: Vec<Temp>,
    /// The first point of each graph: the wave's, then the lanes'.
    pub first_points: [u32; 2],
    pub fixed: Vec<Fixed>,
    pub clobbers: Vec<([u32; 2], &'a RegSet)>,
    /// Lane masks that a shorter encoding would name as VCC.
    pub masks: Vec<Temp>,
    /// For each entry of the function's pool: a source's last use, or a result with no use.
    pub dies: Vec<bool>,
}

#[inline]
pub(super) fn graph(file: File) -> usize {
    usize::from(file != File::Scalar)
}

struct Builder<'a, 'f> {
    function: &'f Function,
    target: Target,
    request: &'a Request,
    lingering: bool,
    ranges: Ranges<'a>,
    /// Where the open segment of each live temp ends; 0 for the others.
    ends: Vec<u32>,
    now: [u32; 2],
    block_end: [u32; 2],
    /// The class of the memory instructions that follow at once, and how many there are.
    clause: (Class, u32),
}

impl<'a> Ranges<'a> {
    /// With `lingering`, sources stay a little longer where reusing their registers costs a `nop`.
    pub fn compute(
        function: &Function,
        liveness: &Liveness,
        target: Target,
        request: &'a Request,
        lingering: bool,
    ) -> Ranges<'a> {
        let temps = function.temp_count as usize + 1;
        let mut segments = Vec::with_capacity(temps);
        segments.push(Segment { start: u32::MAX, end: u32::MAX, next: 0 });
        let ranges = Ranges {
            segments,
            heads: vec![0; temps],
            temps: Vec::with_capacity(temps),
            first_points: [0; 2],
            fixed: Vec::new(),
            clobbers: Vec::new(),
            masks: Vec::new(),
            dies: vec![false; function.temps.len()],
        };
        let mut builder = Builder {
            function,
            target,
            request,
            lingering,
            ranges,
            ends: vec![0; temps],
            now: [END; 2],
            block_end: [END; 2],
            clause: (Class::empty(), 0),
        };
        function.blocks.keys().rev().for_each(|block| builder.block(block, liveness));
        Ranges { first_points: builder.now, ..builder.ranges }
    }
}

impl Builder<'_, '_> {
    fn block(&mut self, block: Block, liveness: &Liveness) {
        let data = &self.function.blocks[block];
        self.block_end = self.now;
        self.clause = (Class::empty(), 0);
        for temp in liveness.live_out(block) {
            self.ends[temp.index()] = self.now[graph(temp.file())];
        }
        let step = [1, u32::from(data.has_lanes)];
        data.insts.iter().rev().for_each(|&inst| self.instruction(inst, step));
        self.go_back(step);
        for phi in &data.phis {
            self.define(phi.result, self.now[graph(phi.result.file())], 0);
        }
        for &temp in liveness.live_in(block) {
            self.close(temp, self.now[graph(temp.file())]);
        }
    }

    #[inline]
    fn go_back(&mut self, step: [u32; 2]) {
        self.now = [self.now[0] - step[0], self.now[1] - step[1]];
    }

    /// An instruction with fixed registers takes four points: one with its fixed sources, one
    /// with what it clobbers, one with its fixed results, and one after those have moved on.
    fn instruction(&mut self, id: InstId, step: [u32; 2]) {
        let function = self.function;
        let (inst, bindings) = (&function.insts[id], function.bindings(id));
        let clobbers = match inst.kind {
            Kind::Deferred(index) => self.request.clobbers.get(index as usize),
            _ => None,
        };
        let is_fixed = clobbers.is_some() || bindings.iter().any(|each| each.fixed.is_some());
        let overlap = Overlap::of(inst, bindings, self.target);
        let linger = self.linger(inst, bindings);
        self.go_back(step);
        let last = self.now;
        if is_fixed {
            self.go_back([3 * step[0], 3 * step[1]]);
            let point = [self.now[0] + step[0], self.now[1] + step[1]];
            self.ranges.clobbers.extend(clobbers.map(|set| (point, set)));
        }
        for binding in bindings.iter().filter(|binding| binding.written) {
            self.results(binding, bindings, last, is_fixed);
        }
        for binding in bindings.iter().filter(|binding| !binding.written) {
            for entry in binding.temps.range() {
                self.ranges.dies[entry] = self.ends[function.temps[entry].index()] == 0;
            }
        }
        for (index, binding) in bindings.iter().enumerate().filter(|(_, each)| !each.written) {
            let extra = match binding.fixed {
                Some(_) => 0,
                None if is_fixed => {
                    1 + u32::from(clobbers.is_some()) + 2 * u32::from(overlap.is_apart(index))
                }
                None => linger.max(overlap.is_apart(index).into()),
            };
            self.sources(binding, extra);
            self.note_mask(inst, binding);
        }
    }

    fn results(&mut self, binding: &Binding, all: &[Binding], last: [u32; 2], is_fixed: bool) {
        let function = self.function;
        // A tied source that lives on is copied to the result's registers beforehand.
        let early = binding.tied.is_some_and(|tied| {
            let source = function.temps(all[usize::from(tied)].temps);
            source.iter().any(|temp| self.ends[temp.index()] != 0)
        });
        for (entry, place) in binding.temps.range().zip(0..) {
            let temp = function.temps[entry];
            let point = last[graph(temp.file())];
            self.ranges.dies[entry] = self.ends[temp.index()] == 0;
            let lead = match binding.fixed {
                Some(first) => {
                    self.ranges.fixed.push(Fixed { point: point - 1, temp, number: first + place });
                    0
                }
                None if is_fixed => 2,
                None => early.into(),
            };
            self.define(temp, point, lead);
        }
    }

    #[inline]
    fn sources(&mut self, binding: &Binding, extra: u32) {
        for (&temp, place) in self.function.temps(binding.temps).iter().zip(0..) {
            if temp.is_undefined() {
                continue;
            }
            let graph = graph(temp.file());
            let point = self.now[graph];
            let end = &mut self.ends[temp.index()];
            *end = (*end).max((point + extra).min(self.block_end[graph]));
            if let Some(first) = binding.fixed {
                self.ranges.fixed.push(Fixed { point, temp, number: first + place });
            }
        }
    }

    #[inline]
    fn note_mask(&mut self, inst: &Instruction, binding: &Binding) {
        if let Slot::Src(2) = binding.slot
            && inst.op.info().src[2] == Type::Mask
        {
            self.ranges.masks.extend(self.function.temps(binding.temps).first());
        }
    }

    /// Under XNACK a clause must not overwrite its own sources; and up to gfx9 a wide store reads
    /// its data late.
    #[inline]
    fn linger(&mut self, inst: &Instruction, bindings: &[Binding]) -> u32 {
        if !self.lingering {
            return 0;
        }
        let class = inst.op.class();
        let kind = match inst.kind {
            Kind::Real if class.intersects(Class::VMEM) => Class::VMEM,
            Kind::Real if class.intersects(Class::SMEM) => Class::SMEM,
            _ => {
                self.clause = (Class::empty(), 0);
                return 0;
            }
        };
        let following = if self.clause.0 == kind { self.clause.1 } else { 0 };
        self.clause = (kind, following + 1);
        if class.intersects(Class::STORE) {
            let is_wide =
                bindings.iter().any(|each| each.slot == Slot::Src(1) && each.temps.len > 2);
            return if is_wide && self.target.generation() <= Generation::Gfx9 { 3 } else { 0 };
        }
        if self.target.xnack.may_be_on() { following + 1 } else { 0 }
    }

    #[inline]
    fn define(&mut self, temp: Temp, point: u32, lead: u32) {
        let end = &mut self.ends[temp.index()];
        *end = (*end).max(point + 1);
        self.close(temp, point - lead);
        self.ranges.temps.push(temp);
    }

    #[inline]
    fn close(&mut self, temp: Temp, start: u32) {
        let end = std::mem::take(&mut self.ends[temp.index()]);
        let head = &mut self.ranges.heads[temp.index()];
        let segments = &mut self.ranges.segments;
        if segments[*head as usize].start == end {
            segments[*head as usize].start = start;
        } else {
            segments.push(Segment { start, end, next: *head });
            *head = segments.len() as u32 - 1;
        }
    }
}
