//! What the allocator is asked for, and what it hands back.

use std::fmt;
use std::ops::RangeInclusive;

use cranelift_entity::PrimaryMap;
use wavesmith_isa::{Inst, Reg};

use super::{RegSet, Strategy};
use crate::ssa::{Block, InstId, Kind, Marks, Memory, Span};

#[derive(Clone, Debug)]
pub struct Request {
    /// The most threads in a workgroup, all of whose waves must be resident at once.
    pub workgroup_threads: u32,
    /// The workgroup's LDS; 0 if that is unknown or dynamic.
    pub lds_bytes: u32,
    /// At least so many waves must fit on a SIMD, and more than so many are of no use.
    pub waves_per_eu: RangeInclusive<u32>,
    /// A cap on VGPRs, with AGPRs where the file is unified.
    pub max_vgprs: Option<u32>,
    /// A cap on numbered SGPRs.
    pub max_sgprs: Option<u32>,
    /// Never handed out. No binding may be fixed to one.
    pub reserved: RegSet,
    /// What [`Kind::Deferred`] overwrites, by its index; nothing, past the end. It does so after
    /// reading its fixed sources, and its other operands stay out of these registers.
    pub clobbers: Vec<RegSet>,
    /// Used only when nothing else will do: the callee-saved registers, in a callable function.
    pub costly: RegSet,
    /// So many of the costly VGPRs within the budget are left unused.
    pub spare_vgprs: usize,
    pub frame: Frame,
    /// Runs the symbolic checker on the result.
    pub verify: bool,
    pub schedule: bool,
    pub cluster: bool,
    pub strategy: Strategy,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            workgroup_threads: 1024,
            lds_bytes: 0,
            waves_per_eu: 1..=u32::MAX,
            max_vgprs: None,
            max_sgprs: None,
            reserved: RegSet::default(),
            clobbers: Vec::new(),
            costly: RegSet::default(),
            spare_vgprs: 0,
            frame: Frame::default(),
            verify: false,
            schedule: true,
            cluster: true,
            strategy: Strategy::default(),
        }
    }
}

/// Where spill slots go. They are reached by `scratch_*` instructions where flat scratch is
/// architected, and otherwise by buffer instructions with the resource in `s[0:3]`. The allocator
/// keeps those four free only if it uses them, which a non-zero [`Allocation::spill_bytes`] shows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Frame {
    /// The first byte of each lane's frame that is free.
    pub first_free: u32,
    /// The reserved SGPR with the frame's address, as `saddr` or `soffset` takes it.
    pub base: Option<Reg>,
}

/// An instruction with physical registers.
#[derive(Clone, Copy, Debug)]
pub struct Placed {
    /// `Real`, `Deferred`, `ScheduleBarrier` or `ScheduleGroup`.
    pub kind: Kind,
    /// In [`Allocation::insts`].
    pub inst: InstId,
    pub marks: Marks,
    pub memory: Memory,
    pub line: u32,
    /// The instruction that it stands for; none for copies and spill code.
    pub origin: Option<InstId>,
    /// See [`Allocation::operands`].
    pub operands: Span,
}

#[derive(Clone, Debug)]
pub struct Allocation {
    /// The instructions of all blocks, in order. See [`Allocation::block`].
    pub code: Vec<Placed>,
    /// The function's templates with their registers filled in, and then what allocation has added.
    pub insts: PrimaryMap<InstId, Inst>,
    pub blocks: PrimaryMap<Block, Span>,
    pub(super) operands: Vec<Reg>,
    /// Every register that was handed out, without those that are only clobbered or reserved.
    pub used: RegSet,
    /// Bytes of each lane's frame that spill slots take, from [`Frame::first_free`] rounded up to 4.
    pub spill_bytes: u32,
    pub spilled_sgprs: u32,
    pub spilled_vgprs: u32,
    /// VGPRs with spilled SGPRs in their lanes, inactive ones too. No `Deferred` clobbers them.
    pub lane_vgprs: Vec<Reg>,
    /// A pair of SGPRs that is free between blocks. It is in `used` only if the code names it.
    pub spare_sgprs: Reg,
}

impl Allocation {
    pub fn block(&self, block: Block) -> &[Placed] {
        &self.code[self.blocks[block].range()]
    }

    #[inline]
    pub fn inst(&self, placed: &Placed) -> &Inst {
        &self.insts[placed.inst]
    }

    /// The registers of the instruction's bindings, in their order.
    pub fn operands(&self, placed: &Placed) -> &[Reg] {
        &self.operands[placed.operands.range()]
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The line of the input, or 0.
    pub line: u32,
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
