//! What a processor can do, beyond having an opcode (ask [`crate::Target::supports`] for that).
//!
//! To add a feature, add one row to the list below.

use crate::processor::{Family, Processor};

/// The processors that have a feature.
enum Holders {
    /// Every family from the first to the second, in the order of [`Family`].
    Span(Family, Family),
    Families(&'static [Family]),
    Named(&'static [&'static str]),
}

impl Holders {
    const fn hold(&self, processor: &Processor) -> bool {
        let family = processor.family as u8;
        let mut index = 0;
        match *self {
            Holders::Span(first, last) => return first as u8 <= family && family <= last as u8,
            Holders::Families(families) => {
                while index < families.len() {
                    if families[index] as u8 == family {
                        return true;
                    }
                    index += 1;
                }
            }
            Holders::Named(names) => {
                while index < names.len() {
                    if names[index].eq_ignore_ascii_case(processor.name) {
                        return true;
                    }
                    index += 1;
                }
            }
        }
        false
    }
}

macro_rules! features {
    ($($(#[$doc:meta])* $name:ident: $($holders:expr),+;)*) => {
        /// A property of a processor. Test it with [`crate::Target::has`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Feature { $($(#[$doc])* $name,)* }

        /// One bit for each feature of `processor`.
        pub(crate) const fn feature_bits(processor: &Processor) -> u128 {
            use {Family::*, Holders::*};
            0 $(| (($($holders.hold(processor))||+) as u128) << Feature::$name as u32)*
        }
    };
}

features! {
    /// Can run 32-lane waves.
    Wave32: Span(Gfx101, Gfx125);
    /// Can run 64-lane waves.
    Wave64: Span(Gfx6, Gfx120);
    /// Can replay memory accesses after a page fault.
    Xnack: Named(&["gfx801", "gfx810"]), Span(Gfx9, Gfx101), Families(&[Gfx125]);
    /// Can have error-correcting registers, where 16-bit loads overwrite the other half.
    Sramecc: Named(&["gfx906"]), Span(Gfx908, Gfx950), Families(&[Gfx125]);
    /// A workgroup may span the two compute units of a workgroup processor.
    WgpMode: Span(Gfx101, Gfx120);
    /// Has flat instructions.
    Flat: Span(Gfx7, Gfx125);
    /// Has `global_*` and `scratch_*` instructions, and offsets on flat ones.
    GlobalScratch: Span(Gfx9, Gfx125);
    /// The hardware sets up the scratch base.
    ArchitectedFlatScratch: Span(Gfx942, Gfx950), Span(Gfx110, Gfx125);
    /// Workgroup ids arrive in TTMP registers.
    ArchitectedSgprs: Span(Gfx120, Gfx125);
    /// A scratch access may have both a vector and a scalar address.
    ScratchSvs: Span(Gfx942, Gfx950), Span(Gfx110, Gfx125);
    /// A scratch access may have neither a vector nor a scalar address.
    ScratchOffsetOnly: Span(Gfx942, Gfx950), Span(Gfx103, Gfx125);
    /// The three work-item ids arrive packed in v0.
    PackedWorkitemIds: Span(Gfx90a, Gfx950), Span(Gfx110, Gfx125);
    /// Kernel arguments can be preloaded into user SGPRs.
    KernargPreload: Span(Gfx90a, Gfx950), Families(&[Gfx125]);
    /// The aperture bases can be read as operands.
    ApertureRegs: Span(Gfx9, Gfx125);
    /// LDS instructions check their address against M0.
    LdsLimitInM0: Span(Gfx6, Gfx8);
    /// Buffer instructions take a 64-bit vector address.
    Addr64: Span(Gfx6, Gfx7);
    /// Has accumulator registers and MFMA.
    Agprs: Span(Gfx908, Gfx950);
    /// VGPRs and AGPRs share one file, and memory and matrix instructions take either.
    UnifiedAgprs: Span(Gfx90a, Gfx950);
    /// Vector register tuples start at even registers.
    AlignedVgprs: Span(Gfx90a, Gfx950), Families(&[Gfx125]);
    /// The vector register file is half as large again.
    LargeVgprFile: Named(&["gfx1100", "gfx1101", "gfx1151", "gfx1200", "gfx1201"]);
    /// Has 16-bit arithmetic.
    Insts16: Span(Gfx8, Gfx125);
    /// Has packed 16-bit arithmetic, and `op_sel`.
    Packed16: Span(Gfx9, Gfx125);
    /// Has packed `f32` arithmetic.
    PackedF32: Span(Gfx90a, Gfx950), Families(&[Gfx125]);
    /// Instructions name the 16-bit halves of VGPRs (`v1.h`). E32 forms then reach v127 at most.
    True16: Span(Gfx110, Gfx125);
    /// 1/(2 pi) is an inline constant.
    InlineInv2Pi: Span(Gfx8, Gfx125);
    /// E64 forms take a literal.
    Vop3Literal: Span(Gfx101, Gfx125);
    /// Has 64-bit literals.
    Literal64: Families(&[Gfx125]);
    /// Has the `null` register.
    NullReg: Span(Gfx101, Gfx125);
    /// `v_cmpx_*` writes only EXEC.
    CmpxWritesOnlyExec: Span(Gfx101, Gfx125);
    /// Has sub-dword addressing.
    Sdwa: Span(Gfx8, Gfx103);
    /// Has DPP16.
    Dpp: Span(Gfx8, Gfx125);
    /// DPP has the wave shifts and row broadcasts; otherwise `row_share` and `row_xmask`.
    DppBroadcast: Span(Gfx8, Gfx950);
    /// Has DPP8.
    Dpp8: Span(Gfx101, Gfx125);
    /// E64 forms take DPP.
    Vop3Dpp: Span(Gfx110, Gfx125);
    /// Can issue two vector operations at once (VOPD) in wave32.
    Vopd: Span(Gfx110, Gfx125);
    /// Has the three-dword VOPD encoding.
    Vopd3: Families(&[Gfx125]);
    /// Has scalar floating-point arithmetic.
    SaluFloat: Span(Gfx115, Gfx125);
    /// `v_fma_f32` runs at full rate.
    FastFmaF32: Named(&["gfx600", "gfx701", "gfx702", "gfx801"]), Span(Gfx9, Gfx125);
    /// A scalar load may have both a register and an immediate offset.
    SmemBothOffsets: Span(Gfx9, Gfx125);
    /// Stores have a wait counter of their own.
    StoreCounter: Span(Gfx101, Gfx125);
    /// Loads, samples, BVH, LDS and scalar memory each have their own wait counter.
    SplitCounters: Span(Gfx120, Gfx125);
    /// Cache control is `sc0`, `sc1` and `nt`.
    ScopeBits: Span(Gfx942, Gfx950);
    /// Cache control is `th` and `scope`.
    TemporalHints: Span(Gfx120, Gfx125);
    /// Wave launch is faulty unless the kernel declares exactly 96 SGPRs.
    SgprInitBug: Named(&["gfx802", "gfx805"]);
    /// Wave32 launch is faulty unless 16 SGPRs are initialised.
    UserSgprInit16Bug: Named(&["gfx1100", "gfx1102", "gfx11-generic"]);
    /// The destination of `v_mad_u64_u32` and `v_mad_i64_i32` must not overlap a source.
    Mad64OverlapBug: Families(&[Gfx110]);
    /// Flat instructions ignore their offset when the address is global.
    FlatOffsetBug: Families(&[Gfx101]);
}
