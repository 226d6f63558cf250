//! Sizes of register files and memories, and ranges of offsets.

use std::ops::RangeInclusive;

use crate::{Family, Feature, Generation, Op, Target};

/// The kinds of memory instruction whose immediate offsets differ in range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffsetKind {
    Smem,
    SmemBuffer,
    /// One address. The two offsets of a `2addr` form count elements, from 0 to 255.
    Ds,
    Buffer,
    Flat,
    Global,
    Scratch,
}

impl Target {
    /// How many of `s0`, `s1`, ... an instruction can name.
    pub fn addressable_sgprs(self) -> u32 {
        match self.generation() {
            Generation::Gfx6 | Generation::Gfx7 => 104,
            Generation::Gfx8 | Generation::Gfx9 => 102,
            _ => 106,
        }
    }

    /// VGPRs of one SIMD at this wave size, AGPRs included where the file is unified.
    pub fn vgpr_file_size(self) -> u32 {
        let wave32_size = if self.has(Feature::LargeVgprFile) { 1536 } else { 1024 };
        match self.generation() {
            generation if generation >= Generation::Gfx10 => {
                wave32_size / u32::from(self.mask_dwords())
            }
            _ if self.has(Feature::UnifiedAgprs) => 512,
            _ => 256,
        }
    }

    /// The hardware hands out VGPRs in multiples of this.
    pub fn vgpr_allocation_granule(self) -> u32 {
        let wave32_granule = if self.has(Feature::LargeVgprFile) { 24 } else { 16 };
        match self.family() {
            family if family >= Family::Gfx103 => wave32_granule / u32::from(self.mask_dwords()),
            _ => self.vgpr_encoding_granule(),
        }
    }

    /// The unit of a kernel descriptor's VGPR count.
    pub fn vgpr_encoding_granule(self) -> u32 {
        match self.family() {
            Family::Gfx125 => 16,
            _ if self.has(Feature::UnifiedAgprs) || !self.is_wave64() => 8,
            _ => 4,
        }
    }

    /// Waves that one SIMD can hold.
    pub fn max_waves(self) -> u32 {
        match self.family() {
            Family::Gfx90a | Family::Gfx942 | Family::Gfx950 => 8,
            Family::Gfx101 => 20,
            family if family >= Family::Gfx103 => 16,
            _ => 10,
        }
    }

    /// Waves that fit on one SIMD if each uses `vgprs` (with its AGPRs, where the file is unified).
    pub fn waves_with_vgprs(self, vgprs: u32) -> u32 {
        let allocated = vgprs.max(1).next_multiple_of(self.vgpr_allocation_granule());
        (self.vgpr_file_size() / allocated).clamp(1, self.max_waves())
    }

    /// The most VGPRs (with AGPRs, where the file is unified) that leave room for `waves` waves.
    pub fn vgprs_for_waves(self, waves: u32) -> u32 {
        let granule = self.vgpr_allocation_granule();
        let share = self.vgpr_file_size() / waves.clamp(1, self.max_waves()) / granule * granule;
        share.min(if self.has(Feature::UnifiedAgprs) { 512 } else { 256 })
    }

    /// Waves that fit on one SIMD if each uses `sgprs`, counting VCC and the other extras.
    pub fn waves_with_sgprs(self, sgprs: u32) -> u32 {
        let waves = match self.generation() {
            Generation::Gfx6 | Generation::Gfx7 => 512 / sgprs.max(1).next_multiple_of(8),
            Generation::Gfx8 | Generation::Gfx9 => 800 / sgprs.max(1),
            _ => u32::MAX,
        };
        waves.clamp(1, self.max_waves())
    }

    /// Bytes of LDS that one workgroup can use.
    pub fn lds_size(self) -> u32 {
        1024 * match self.family() {
            Family::Gfx6 => 32,
            Family::Gfx950 => 160,
            Family::Gfx125 => 320,
            _ => 64,
        }
    }

    /// A tuple of `count` SGPRs starts at a multiple of this.
    pub fn sgpr_alignment(self, count: u8) -> u8 {
        count.next_power_of_two().min(4)
    }

    /// A tuple of `count` VGPRs or AGPRs starts at a multiple of this.
    pub fn vgpr_alignment(self, count: u8) -> u8 {
        if count > 1 && self.has(Feature::AlignedVgprs) { 2 } else { 1 }
    }

    /// How many different SGPRs and literals the vector operation `op` may read.
    pub fn constant_bus_limit(self, op: Op) -> u32 {
        let shift64 = matches!(op, Op::V_LSHLREV_B64 | Op::V_LSHRREV_B64 | Op::V_ASHRREV_I64);
        if self.generation() >= Generation::Gfx10 && !shift64 { 2 } else { 1 }
    }

    /// The values of [`crate::Inst::offset`] that work. They are bytes, except for the scalar
    /// loads of gfx6 and gfx7, which count dwords.
    pub fn offset_range(self, kind: OffsetKind) -> RangeInclusive<i32> {
        use {Generation::*, OffsetKind::*};
        let signed = |bits: u32| -(1 << (bits - 1))..=(1 << (bits - 1)) - 1;
        let unsigned = |bits: u32| 0..=((1u32 << bits) - 1) as i32;
        match (kind, self.generation()) {
            (Ds, _) => unsigned(16),
            (Smem | Flat | Global | Scratch, Gfx12) => signed(24),
            (SmemBuffer | Buffer, Gfx12) => unsigned(23),
            (Buffer, _) => unsigned(12),
            (Smem | SmemBuffer, Gfx6) => unsigned(8),
            (Smem | SmemBuffer, Gfx7) => unsigned(31),
            (SmemBuffer, _) | (Smem, Gfx8) => unsigned(20),
            (Smem, _) => signed(21),
            (_, Gfx6 | Gfx7 | Gfx8) => unsigned(0),
            (Flat, _) if self.has(Feature::FlatOffsetBug) => unsigned(0),
            (Flat, Gfx10) => unsigned(11),
            (Flat, _) => unsigned(12),
            (_, Gfx10) => signed(12),
            _ => signed(13),
        }
    }
}
