//! What the passes are told about the processor and the module, and how they report back.

use std::ops::RangeInclusive;

use cranelift_entity::PrimaryMap;
use wavesmith_ir::{AddressSpace, Function, Global, GlobalId};

/// What the passes know of a processor. The default resembles RDNA 3.
#[derive(Clone, Debug)]
pub struct Tuning {
    pub wave_size: u32,
    /// The vector registers that a thread can use before occupancy falls.
    pub registers: u32,
    /// What a divergent branch costs, in instructions. Cheaper arms run both, and become selects.
    pub branch_cost: u32,
    /// The immediate offsets of memory instructions, in bytes. Each range includes 0.
    pub global_offsets: RangeInclusive<i64>,
    pub scalar_offsets: RangeInclusive<i64>,
    pub local_offsets: RangeInclusive<i64>,
    pub private_offsets: RangeInclusive<i64>,
    /// Whether a global access can add a 32-bit vector offset to a scalar base.
    pub scalar_base: bool,
    /// Whether uniform loads that nothing has clobbered go to the scalar unit.
    pub scalar_loads: bool,
    /// Whether a global access needs no alignment.
    pub unaligned_global: bool,
    /// Whether arithmetic on two 16-bit lanes, and on two `f32` lanes, is one instruction.
    pub packed_16: bool,
    pub packed_f32: bool,
    /// The last word of a raw buffer resource that reads zero out of range, if there are buffers.
    pub buffer_flags: Option<u32>,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            wave_size: 32,
            registers: 96,
            branch_cost: 10,
            global_offsets: -4096..=4095,
            scalar_offsets: 0..=0xf_ffff,
            local_offsets: 0..=0xffff,
            private_offsets: 0..=4095,
            scalar_base: true,
            scalar_loads: true,
            unaligned_global: true,
            packed_16: true,
            packed_f32: false,
            buffer_flags: Some(0x3100_4000),
        }
    }
}

impl Tuning {
    /// The immediate offsets of a vector access.
    pub(crate) fn offsets(&self, space: AddressSpace) -> RangeInclusive<i64> {
        match space {
            AddressSpace::GLOBAL | AddressSpace::CONSTANT => self.global_offsets.clone(),
            AddressSpace::LOCAL => self.local_offsets.clone(),
            AddressSpace::PRIVATE => self.private_offsets.clone(),
            _ => 0..=0,
        }
    }
}

/// Something about a line of the input that its author may want to change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub line: u32,
    pub message: String,
}

pub struct Context<'a> {
    pub tuning: &'a Tuning,
    pub globals: &'a PrimaryMap<GlobalId, Global>,
    /// Called with the name of each pass that has just run, to time it, verify or print.
    pub after_pass: &'a mut dyn FnMut(&'static str, &Function),
    /// Receives the reason why each uniform load of global memory stays a vector load.
    pub remarks: Option<&'a mut Vec<Remark>>,
}
