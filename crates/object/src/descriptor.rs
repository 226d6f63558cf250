//! The 64-byte kernel descriptor, from which the hardware sets up each wave.
//!
//! Each field is named as its directive is, less `.amdhsa_`. [`DIRECTIVES`] is the one table of
//! names, positions and processors that the encoder, the decoder and assemblers share.

use wavesmith_isa::{Family, Feature, Target};

use crate::{Error, Result};

pub const SIZE: usize = 64;
/// Where the distance from the descriptor to the first instruction is stored.
pub const ENTRY_OFFSET: usize = 16;

// Bit positions of the descriptor's words.
const RSRC3: u16 = 44 * 8;
const RSRC1: u16 = 48 * 8;
const RSRC2: u16 = 52 * 8;
const PROPERTIES: u16 = 56 * 8;
const PRELOAD: u16 = 58 * 8;

const VGPR_BLOCKS: Bits = Bits(RSRC1, 6);
const SGPR_BLOCKS: Bits = Bits(RSRC1 + 6, 4);
const ACCUM_BLOCKS: Bits = Bits(RSRC3, 6);
const SGPR_GRANULE: u32 = 8;
const ACCUM_GRANULE: u32 = 4;
/// Processors that initialise SGPRs wrongly must always be asked for this many.
const FIXED_SGPRS: u32 = 96;

/// A position and a width, in bits. No field crosses a 32-bit word.
#[derive(Debug, Clone, Copy)]
struct Bits(u16, u8);

impl Bits {
    fn max(self) -> u32 {
        u32::MAX >> (32 - self.1)
    }

    fn get(self, bytes: &[u8; SIZE]) -> u32 {
        u32::from_le_bytes(bytes.as_chunks().0[usize::from(self.0 / 32)]) >> (self.0 % 32)
            & self.max()
    }

    fn put(self, bytes: &mut [u8; SIZE], value: u32, name: &str) -> Result<()> {
        if value > self.max() {
            return Err(Error::Descriptor(format!("{name} is out of range")));
        }
        let word = &mut bytes.as_chunks_mut().0[usize::from(self.0 / 32)];
        *word = (u32::from_le_bytes(*word) | value << (self.0 % 32)).to_le_bytes();
        Ok(())
    }
}

/// An `.amdhsa_*` directive.
#[derive(Debug, Clone, Copy)]
pub struct Directive {
    /// With its `.amdhsa_` prefix.
    pub name: &'static str,
    /// Where the value is stored as it is. Register counts are stored in blocks instead.
    bits: fn(Target) -> Option<Bits>,
    applies: fn(Target) -> bool,
    get: fn(&KernelDescriptor) -> u32,
    set: fn(&mut KernelDescriptor, u32) -> bool,
}

impl Directive {
    pub fn find(name: &str) -> Option<&'static Directive> {
        DIRECTIVES.iter().find(|directive| directive.name == name)
    }

    /// Whether the processor has this field.
    pub fn applies(&self, target: Target) -> bool {
        (self.applies)(target)
    }

    /// Whether an `.amdhsa_kernel` block must state it.
    pub fn is_required(&self, target: Target) -> bool {
        let required = [".amdhsa_next_free_vgpr", ".amdhsa_next_free_sgpr", ".amdhsa_accum_offset"];
        required.contains(&self.name) && self.applies(target)
    }

    pub fn get(&self, descriptor: &KernelDescriptor) -> u32 {
        (self.get)(descriptor)
    }

    /// Fails if the processor lacks the field, or the value does not fit it.
    pub fn set(&self, descriptor: &mut KernelDescriptor, value: i64, target: Target) -> Result<()> {
        if !self.applies(target) {
            return Err(Error::Descriptor(format!("{} does not exist on {target}", self.name)));
        }
        let max = (self.bits)(target).map_or(u32::MAX, Bits::max);
        match u32::try_from(value) {
            Ok(value) if value <= max && (self.set)(descriptor, value) => Ok(()),
            _ => Err(Error::Descriptor(format!("{} is out of range", self.name))),
        }
    }
}

macro_rules! fields {
    (|$t:ident| $($(#[$doc:meta])* $field:ident: $type:ty, $bits:expr, $applies:expr;)*) => {
        /// Fields that a processor lacks are ignored when the descriptor is encoded for it.
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
        pub struct KernelDescriptor {
            /// From the descriptor to the first instruction, in bytes. A relocation fills it in.
            pub entry_offset: i64,
            $($(#[$doc])* pub $field: $type,)*
        }

        /// Every directive, in the order that listings state them.
        pub static DIRECTIVES: &[Directive] = &[$(Directive {
            name: concat!(".amdhsa_", stringify!($field)),
            bits: |$t| { let _ = $t; $bits.into() },
            applies: |$t| { let _ = $t; $applies },
            get: |descriptor| descriptor.$field.into(),
            set: |descriptor, value| <$type>::try_from(value).map(|v| descriptor.$field = v).is_ok(),
        }),*];
    };
}

fields! { |t|
    group_segment_fixed_size: u32, Bits(0, 32), true;
    private_segment_fixed_size: u32, Bits(32, 32), true;
    kernarg_size: u32, Bits(64, 32), true;
    /// Raised to [`Self::implied_user_sgprs`] when encoded, so it may be left 0.
    user_sgpr_count: u32, Bits(RSRC2 + 1, if is_gfx125(t) { 6 } else { 5 }), true;
    user_sgpr_private_segment_buffer: bool, Bits(PROPERTIES, 1), !t.has(Feature::ArchitectedFlatScratch);
    user_sgpr_dispatch_ptr: bool, Bits(PROPERTIES + 1, 1), true;
    user_sgpr_queue_ptr: bool, Bits(PROPERTIES + 2, 1), true;
    user_sgpr_kernarg_segment_ptr: bool, Bits(PROPERTIES + 3, 1), true;
    user_sgpr_dispatch_id: bool, Bits(PROPERTIES + 4, 1), true;
    user_sgpr_flat_scratch_init: bool, Bits(PROPERTIES + 5, 1), !t.has(Feature::ArchitectedFlatScratch);
    /// In dwords. They follow the other user SGPRs.
    user_sgpr_kernarg_preload_length: u32, Bits(PRELOAD, 7), t.has(Feature::KernargPreload);
    /// In dwords.
    user_sgpr_kernarg_preload_offset: u32, Bits(PRELOAD + 7, 9), t.has(Feature::KernargPreload);
    user_sgpr_private_segment_size: bool, Bits(PROPERTIES + 6, 1), true;
    wavefront_size32: bool, Bits(PROPERTIES + 10, 1), major(t) >= 10;
    uses_dynamic_stack: bool, Bits(PROPERTIES + 11, 1), true;
    /// The same bit as the next field: [`Self::set_uses_scratch`] sets whichever applies.
    system_sgpr_private_segment_wavefront_offset: bool, Bits(RSRC2, 1), !t.has(Feature::ArchitectedFlatScratch);
    enable_private_segment: bool, Bits(RSRC2, 1), t.has(Feature::ArchitectedFlatScratch);
    system_sgpr_workgroup_id_x: bool, Bits(RSRC2 + 7, 1), true;
    system_sgpr_workgroup_id_y: bool, Bits(RSRC2 + 8, 1), true;
    system_sgpr_workgroup_id_z: bool, Bits(RSRC2 + 9, 1), true;
    system_sgpr_workgroup_info: bool, Bits(RSRC2 + 10, 1), true;
    /// 0 for the X id alone, 1 for X and Y, 2 for all three.
    system_vgpr_workitem_id: u32, Bits(RSRC2 + 11, 2), true;
    /// With the accumulator registers: see [`Self::set_registers`]. Decoding gives the allocation.
    next_free_vgpr: u32, None, true;
    /// Without the `reserve_*` registers. Decoding gives the allocation less those always reserved.
    next_free_sgpr: u32, None, true;
    /// Where the accumulator registers start in the unified file; a multiple of 4.
    accum_offset: u32, None, t.has(Feature::UnifiedAgprs);
    named_barrier_count: u32, Bits(RSRC3 + 14, 3), is_gfx125(t);
    reserve_vcc: bool, None, true;
    reserve_flat_scratch: bool, None, major(t) >= 7 && !t.has(Feature::ArchitectedFlatScratch);
    /// Follows from the target; listings leave it out.
    reserve_xnack_mask: bool, None, major(t) >= 8;
    float_round_mode_32: u32, Bits(RSRC1 + 12, 2), true;
    float_round_mode_16_64: u32, Bits(RSRC1 + 14, 2), true;
    /// Bit 0 keeps denormal inputs, bit 1 denormal results.
    float_denorm_mode_32: u32, Bits(RSRC1 + 16, 2), true;
    float_denorm_mode_16_64: u32, Bits(RSRC1 + 18, 2), true;
    dx10_clamp: bool, Bits(RSRC1 + 21, 1), major(t) < 12;
    ieee_mode: bool, Bits(RSRC1 + 23, 1), major(t) < 12;
    fp16_overflow: bool, Bits(RSRC1 + 26, 1), major(t) >= 9;
    tg_split: bool, Bits(RSRC3 + 16, 1), t.has(Feature::UnifiedAgprs);
    workgroup_processor_mode: bool, Bits(RSRC1 + 29, 1), t.has(Feature::WgpMode);
    memory_ordered: bool, Bits(RSRC1 + 30, 1), major(t) >= 10;
    forward_progress: bool, Bits(RSRC1 + 31, 1), major(t) >= 10;
    shared_vgpr_count: u32, Bits(RSRC3, 4), matches!(major(t), 10 | 11);
    /// In lines of 128 bytes: see [`Self::set_code_size`].
    inst_pref_size: u32, prefetch_bits(t), major(t) >= 11;
    round_robin_scheduling: bool, Bits(RSRC1 + 21, 1), major(t) >= 12;
    exception_fp_ieee_invalid_op: bool, Bits(RSRC2 + 24, 1), true;
    exception_fp_denorm_src: bool, Bits(RSRC2 + 25, 1), true;
    exception_fp_ieee_div_zero: bool, Bits(RSRC2 + 26, 1), true;
    exception_fp_ieee_overflow: bool, Bits(RSRC2 + 27, 1), true;
    exception_fp_ieee_underflow: bool, Bits(RSRC2 + 28, 1), true;
    exception_fp_ieee_inexact: bool, Bits(RSRC2 + 29, 1), true;
    exception_int_div_zero: bool, Bits(RSRC2 + 30, 1), true;
}

fn major(target: Target) -> u8 {
    target.generation() as u8
}

fn is_gfx125(target: Target) -> bool {
    target.family() == Family::Gfx125
}

fn prefetch_bits(target: Target) -> Bits {
    Bits(RSRC3 + 4, if major(target) >= 12 { 8 } else { 6 })
}

fn blocks(count: u32, granule: u32) -> u32 {
    count.max(1).div_ceil(granule) - 1
}

impl KernelDescriptor {
    /// What an `.amdhsa_kernel` block that states nothing means. The wave size, the WGP mode and
    /// the threadgroup split follow the target. 32-bit denormals are flushed.
    pub fn new(target: Target) -> KernelDescriptor {
        let defaults = KernelDescriptor {
            wavefront_size32: target.wave_size == 32,
            system_sgpr_workgroup_id_x: true,
            accum_offset: ACCUM_GRANULE,
            reserve_vcc: true,
            reserve_flat_scratch: true,
            reserve_xnack_mask: target.xnack.may_be_on(),
            float_denorm_mode_16_64: 3,
            dx10_clamp: true,
            ieee_mode: true,
            tg_split: target.tgsplit,
            workgroup_processor_mode: !target.cumode,
            memory_ordered: true,
            forward_progress: true,
            ..KernelDescriptor::default()
        };
        let mut descriptor = KernelDescriptor::default();
        for directive in DIRECTIVES.iter().filter(|directive| directive.applies(target)) {
            (directive.set)(&mut descriptor, directive.get(&defaults));
        }
        descriptor
    }

    /// Sets the register counts, each one more than the highest register used. `sgprs` leaves out
    /// VCC and the other `reserve_*` registers. `next_free_vgpr` is then the metadata's
    /// `vgpr_count`.
    pub fn set_registers(&mut self, target: Target, sgprs: u32, vgprs: u32, agprs: u32) {
        self.next_free_sgpr = sgprs;
        self.next_free_vgpr = vgprs.max(agprs);
        if target.has(Feature::UnifiedAgprs) {
            self.accum_offset = vgprs.max(1).next_multiple_of(ACCUM_GRANULE);
            self.next_free_vgpr = if agprs > 0 { self.accum_offset + agprs } else { vgprs };
        }
    }

    /// Asks for as much of the kernel's code to be prefetched as the processor can.
    pub fn set_code_size(&mut self, target: Target, bytes: u32) {
        if major(target) >= 11 {
            self.inst_pref_size = bytes.div_ceil(128).min(prefetch_bits(target).max());
        }
    }

    pub fn set_uses_scratch(&mut self, target: Target, used: bool) {
        self.enable_private_segment = used && target.has(Feature::ArchitectedFlatScratch);
        self.system_sgpr_private_segment_wavefront_offset =
            used && !target.has(Feature::ArchitectedFlatScratch);
    }

    pub fn uses_scratch(&self) -> bool {
        self.enable_private_segment || self.system_sgpr_private_segment_wavefront_offset
    }

    /// The SGPRs that the `user_sgpr_*` fields ask for.
    pub fn implied_user_sgprs(&self) -> u32 {
        let pointers = [
            self.user_sgpr_dispatch_ptr,
            self.user_sgpr_queue_ptr,
            self.user_sgpr_kernarg_segment_ptr,
            self.user_sgpr_dispatch_id,
            self.user_sgpr_flat_scratch_init,
        ];
        4 * u32::from(self.user_sgpr_private_segment_buffer)
            + 2 * pointers.map(u32::from).iter().sum::<u32>()
            + u32::from(self.user_sgpr_private_segment_size)
            + self.user_sgpr_kernarg_preload_length
    }

    /// The SGPRs allocated beyond `next_free_sgpr`. They lie at the top, in a fixed order, so one
    /// of them brings those above it along.
    pub fn extra_sgprs(&self, target: Target) -> u32 {
        let flat_scratch = self.reserve_flat_scratch || target.has(Feature::ArchitectedFlatScratch);
        match major(target) {
            7 if flat_scratch => 4,
            8 | 9 if flat_scratch => 6,
            8 | 9 if self.reserve_xnack_mask => 4,
            _ => 2 * u32::from(self.reserve_vcc),
        }
    }

    /// The name and value of each directive that a listing states.
    pub fn directives(&self, target: Target) -> impl Iterator<Item = (&'static str, u32)> + use<> {
        let whole = self.completed();
        let stated =
            move |d: &&Directive| d.applies(target) && d.name != ".amdhsa_reserve_xnack_mask";
        DIRECTIVES
            .iter()
            .filter(stated)
            .map(move |directive| (directive.name, directive.get(&whole)))
    }

    fn completed(&self) -> KernelDescriptor {
        let user_sgpr_count = self.user_sgpr_count.max(self.implied_user_sgprs());
        KernelDescriptor { user_sgpr_count, ..*self }
    }

    fn vgpr_granule(&self, target: Target) -> u32 {
        self.refine(target).vgpr_encoding_granule()
    }

    pub fn to_bytes(&self, target: Target) -> Result<[u8; SIZE]> {
        let mut bytes = [0; SIZE];
        let whole = self.completed();
        for directive in DIRECTIVES.iter().filter(|directive| directive.applies(target)) {
            if let Some(bits) = (directive.bits)(target) {
                bits.put(&mut bytes, directive.get(&whole), directive.name)?;
            }
        }
        bytes[ENTRY_OFFSET..][..8].copy_from_slice(&self.entry_offset.to_le_bytes());
        let vgpr_blocks = blocks(self.next_free_vgpr, self.vgpr_granule(target));
        VGPR_BLOCKS.put(&mut bytes, vgpr_blocks, ".amdhsa_next_free_vgpr")?;
        if major(target) < 10 {
            let used = self.next_free_sgpr.saturating_add(self.extra_sgprs(target));
            let asked = if target.has(Feature::SgprInitBug) { used.max(FIXED_SGPRS) } else { used };
            SGPR_BLOCKS.put(&mut bytes, blocks(asked, SGPR_GRANULE), ".amdhsa_next_free_sgpr")?;
        }
        if target.has(Feature::UnifiedAgprs) {
            let most = (vgpr_blocks + 1) * self.vgpr_granule(target);
            if !self.accum_offset.is_multiple_of(ACCUM_GRANULE)
                || !(1..=most).contains(&self.accum_offset)
            {
                let rule = "must be a positive multiple of 4 within the allocated registers";
                return Err(Error::Descriptor(format!(".amdhsa_accum_offset {rule}")));
            }
            ACCUM_BLOCKS.put(
                &mut bytes,
                blocks(self.accum_offset, ACCUM_GRANULE),
                ".amdhsa_accum_offset",
            )?;
        }
        Ok(bytes)
    }

    /// Bits that no directive can set are dropped.
    pub fn from_bytes(bytes: &[u8; SIZE], target: Target) -> KernelDescriptor {
        let entry_offset = i64::from_le_bytes(bytes.as_chunks().0[ENTRY_OFFSET / 8]);
        let mut descriptor = KernelDescriptor { entry_offset, ..KernelDescriptor::default() };
        for directive in DIRECTIVES.iter().filter(|directive| directive.applies(target)) {
            if let Some(bits) = (directive.bits)(target) {
                (directive.set)(&mut descriptor, bits.get(bytes));
            }
        }
        descriptor.reserve_xnack_mask = target.xnack.may_be_on();
        descriptor.next_free_vgpr = (VGPR_BLOCKS.get(bytes) + 1) * descriptor.vgpr_granule(target);
        descriptor.next_free_sgpr =
            (SGPR_BLOCKS.get(bytes) + 1) * SGPR_GRANULE - descriptor.extra_sgprs(target);
        if target.has(Feature::UnifiedAgprs) {
            descriptor.accum_offset = (ACCUM_BLOCKS.get(bytes) + 1) * ACCUM_GRANULE;
        }
        descriptor
    }

    /// `target` in this kernel's wave size, WGP mode and threadgroup split.
    pub fn refine(&self, target: Target) -> Target {
        Target {
            wave_size: if self.wavefront_size32 && target.has(Feature::Wave32) { 32 } else { 64 },
            cumode: !(self.workgroup_processor_mode && target.has(Feature::WgpMode)),
            tgsplit: self.tg_split && target.has(Feature::UnifiedAgprs),
            ..target
        }
    }
}
