//! The target intrinsics, one row each: LLVM's name, argument count, effect and uniformity.

use crate::{AtomicOp, MatrixOp};

/// What an operation does besides giving its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It may be removed, merged with its twin and moved anywhere.
    None,
    /// Its result depends on which lanes are active, so it stays under the same control flow.
    Convergent,
    Reads,
    ReadsConvergent,
    /// It may read and write the memory that its pointer or resource names.
    Writes,
    /// It touches no memory, but is kept, convergent, and keeps its place among memory operations.
    Ordered,
    /// It may do anything.
    Unknown,
}

impl Effect {
    /// Whether the operation must run even when nothing uses its result.
    pub const fn is_observable(self) -> bool {
        matches!(self, Self::Writes | Self::Ordered | Self::Unknown)
    }

    pub const fn is_convergent(self) -> bool {
        matches!(self, Self::Convergent | Self::ReadsConvergent | Self::Ordered | Self::Unknown)
    }
}

/// How the result compares between the lanes of a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    Agree,
    /// They agree if the arguments do.
    Follow,
    Differ,
}

macro_rules! intrinsics {
    ($($(#[$doc:meta])* $variant:ident $name:literal $arity:literal $effect:ident $lanes:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Intrinsic { $($(#[$doc])* $variant,)* }

        const ROWS: &[(&str, u8, Effect, Lanes)] =
            &[$(($name, $arity, Effect::$effect, Lanes::$lanes),)*];

        fn exactly_named(name: &str) -> Option<Intrinsic> {
            match name {
                $($name => Some(Intrinsic::$variant),)*
                _ => None,
            }
        }
    };
}

intrinsics! {
    // Where a thread is.
    WorkitemIdX "amdgcn.workitem.id.x" 0 None Differ,
    WorkitemIdY "amdgcn.workitem.id.y" 0 None Differ,
    WorkitemIdZ "amdgcn.workitem.id.z" 0 None Differ,
    WorkgroupIdX "amdgcn.workgroup.id.x" 0 None Agree,
    WorkgroupIdY "amdgcn.workgroup.id.y" 0 None Agree,
    WorkgroupIdZ "amdgcn.workgroup.id.z" 0 None Agree,
    WaveId "amdgcn.wave.id" 0 None Agree,
    WaveSize "amdgcn.wavefrontsize" 0 None Agree,
    KernargPtr "amdgcn.kernarg.segment.ptr" 0 None Agree,
    ImplicitArgPtr "amdgcn.implicitarg.ptr" 0 None Agree,
    DispatchPtr "amdgcn.dispatch.ptr" 0 None Agree,
    DispatchId "amdgcn.dispatch.id" 0 None Agree,
    QueuePtr "amdgcn.queue.ptr" 0 None Agree,
    StaticLdsSize "amdgcn.groupstaticsize" 0 None Agree,
    IsShared "amdgcn.is.shared" 1 None Follow,
    IsPrivate "amdgcn.is.private" 1 None Follow,

    // Across lanes.
    MbcntLo "amdgcn.mbcnt.lo" 2 None Differ,
    MbcntHi "amdgcn.mbcnt.hi" 2 None Differ,
    Ballot "amdgcn.ballot" 1 Convergent Agree,
    InverseBallot "amdgcn.inverse.ballot" 1 Convergent Differ,
    IntCompareMask "amdgcn.icmp" 3 Convergent Agree,
    FloatCompareMask "amdgcn.fcmp" 3 Convergent Agree,
    ReadFirstLane "amdgcn.readfirstlane" 1 Convergent Agree,
    ReadLane "amdgcn.readlane" 2 Convergent Agree,
    WriteLane "amdgcn.writelane" 3 Convergent Differ,
    UpdateDpp "amdgcn.update.dpp" 6 Convergent Differ,
    MovDpp "amdgcn.mov.dpp" 5 Convergent Differ,
    MovDpp8 "amdgcn.mov.dpp8" 2 Convergent Differ,
    Permlane16 "amdgcn.permlane16" 6 Convergent Differ,
    PermlaneX16 "amdgcn.permlanex16" 6 Convergent Differ,
    Permlane64 "amdgcn.permlane64" 1 Convergent Differ,
    Permlane16Swap "amdgcn.permlane16.swap" 4 Convergent Differ,
    Permlane32Swap "amdgcn.permlane32.swap" 4 Convergent Differ,
    Permute "amdgcn.ds.permute" 2 Convergent Differ,
    BackwardPermute "amdgcn.ds.bpermute" 2 Convergent Differ,
    Swizzle "amdgcn.ds.swizzle" 2 Convergent Differ,

    // Order and time.
    Barrier "amdgcn.s.barrier" 0 Ordered Agree,
    BarrierSignal "amdgcn.s.barrier.signal" 1 Ordered Agree,
    BarrierWait "amdgcn.s.barrier.wait" 1 Ordered Agree,
    WaveBarrier "amdgcn.wave.barrier" 0 Ordered Agree,
    Waitcnt "amdgcn.s.waitcnt" 1 Ordered Agree,
    WaitLoadcnt "amdgcn.s.wait.loadcnt" 1 Ordered Agree,
    WaitStorecnt "amdgcn.s.wait.storecnt" 1 Ordered Agree,
    WaitDscnt "amdgcn.s.wait.dscnt" 1 Ordered Agree,
    WaitKmcnt "amdgcn.s.wait.kmcnt" 1 Ordered Agree,
    SetPriority "amdgcn.s.setprio" 1 Ordered Agree,
    Sleep "amdgcn.s.sleep" 1 Ordered Agree,
    Nop "amdgcn.s.nop" 1 Ordered Agree,
    SendMessage "amdgcn.s.sendmsg" 2 Ordered Agree,
    GetRegister "amdgcn.s.getreg" 1 Ordered Agree,
    SetRegister "amdgcn.s.setreg" 2 Ordered Agree,
    GetPc "amdgcn.s.getpc" 0 Ordered Agree,
    MemTime "amdgcn.s.memtime" 0 Ordered Agree,
    MemRealTime "amdgcn.s.memrealtime" 0 Ordered Agree,
    CycleCounter "readcyclecounter" 0 Ordered Agree,
    SteadyCounter "readsteadycounter" 0 Ordered Agree,
    SchedBarrier "amdgcn.sched.barrier" 1 Ordered Agree,
    SchedGroupBarrier "amdgcn.sched.group.barrier" 3 Ordered Agree,
    InterleaveHint "amdgcn.iglp.opt" 1 Ordered Agree,
    EndProgram "amdgcn.endpgm" 0 Ordered Agree,
    Trap "trap" 0 Ordered Agree,
    DebugTrap "debugtrap" 0 Ordered Agree,

    // Buffers and LDS. A resource is a `ptr addrspace(8)` or a `<4 x i32>`.
    MakeBufferResource "amdgcn.make.buffer.rsrc" 4 None Follow,
    BufferLoad "amdgcn.raw.buffer.load" 4 Reads Follow,
    BufferStore "amdgcn.raw.buffer.store" 5 Writes Follow,
    /// `imm` holds the [`AtomicOp`].
    BufferAtomic "amdgcn.raw.buffer.atomic" 5 Writes Differ,
    BufferCompareSwap "amdgcn.raw.buffer.atomic.cmpswap" 6 Writes Differ,
    BufferLoadToLds "amdgcn.raw.buffer.load.lds" 7 Writes Follow,
    StructBufferLoad "amdgcn.struct.buffer.load" 5 Reads Follow,
    StructBufferStore "amdgcn.struct.buffer.store" 6 Writes Follow,
    /// `imm` holds the [`AtomicOp`].
    StructBufferAtomic "amdgcn.struct.buffer.atomic" 6 Writes Differ,
    StructBufferCompareSwap "amdgcn.struct.buffer.atomic.cmpswap" 7 Writes Differ,
    ScalarBufferLoad "amdgcn.s.buffer.load" 3 None Follow,
    GlobalLoadToLds "amdgcn.global.load.lds" 5 Writes Follow,
    LdsLoadTransposed4 "amdgcn.ds.read.tr4.b64" 1 ReadsConvergent Differ,
    LdsLoadTransposed6 "amdgcn.ds.read.tr6.b96" 1 ReadsConvergent Differ,
    LdsLoadTransposed8 "amdgcn.ds.read.tr8.b64" 1 ReadsConvergent Differ,
    LdsLoadTransposed16 "amdgcn.ds.read.tr16.b64" 1 ReadsConvergent Differ,
    GlobalLoadTransposed64 "amdgcn.global.load.tr.b64" 1 ReadsConvergent Differ,
    GlobalLoadTransposed128 "amdgcn.global.load.tr.b128" 1 ReadsConvergent Differ,

    // The hardware's own arithmetic.
    Rcp "amdgcn.rcp" 1 None Follow,
    Rsq "amdgcn.rsq" 1 None Follow,
    Sqrt "amdgcn.sqrt" 1 None Follow,
    Exp2 "amdgcn.exp2" 1 None Follow,
    Log2 "amdgcn.log" 1 None Follow,
    Sin "amdgcn.sin" 1 None Follow,
    Cos "amdgcn.cos" 1 None Follow,
    Fract "amdgcn.fract" 1 None Follow,
    FrexpMantissa "amdgcn.frexp.mant" 1 None Follow,
    FrexpExponent "amdgcn.frexp.exp" 1 None Follow,
    Class "amdgcn.class" 2 None Follow,
    Median "amdgcn.fmed3" 3 None Follow,
    MulLegacy "amdgcn.fmul.legacy" 2 None Follow,
    FmaLegacy "amdgcn.fma.legacy" 3 None Follow,
    /// Gives a tuple: the scaled value and an `i1`.
    DivScale "amdgcn.div.scale" 3 None Follow,
    DivFmas "amdgcn.div.fmas" 4 None Follow,
    DivFixup "amdgcn.div.fixup" 3 None Follow,
    TrigPreop "amdgcn.trig.preop" 2 None Follow,
    CubeId "amdgcn.cubeid" 3 None Follow,
    CubeMa "amdgcn.cubema" 3 None Follow,
    CubeSc "amdgcn.cubesc" 3 None Follow,
    CubeTc "amdgcn.cubetc" 3 None Follow,
    BytePermute "amdgcn.perm" 3 None Follow,
    AlignByte "amdgcn.alignbyte" 3 None Follow,
    UnsignedField "amdgcn.ubfe" 3 None Follow,
    SignedField "amdgcn.sbfe" 3 None Follow,
    LeadingSignBits "amdgcn.sffbh" 1 None Follow,
    MulU24 "amdgcn.mul.u24" 2 None Follow,
    MulI24 "amdgcn.mul.i24" 2 None Follow,
    MulHiU24 "amdgcn.mulhi.u24" 2 None Follow,
    MulHiI24 "amdgcn.mulhi.i24" 2 None Follow,
    Lerp "amdgcn.lerp" 3 None Follow,
    SadU8 "amdgcn.sad.u8" 3 None Follow,
    SadHiU8 "amdgcn.sad.hi.u8" 3 None Follow,
    SadU16 "amdgcn.sad.u16" 3 None Follow,
    MaskedSadU8 "amdgcn.msad.u8" 3 None Follow,
    PackHalvesToZero "amdgcn.cvt.pkrtz" 2 None Follow,
    PackNormI16 "amdgcn.cvt.pknorm.i16" 2 None Follow,
    PackNormU16 "amdgcn.cvt.pknorm.u16" 2 None Follow,
    PackI16 "amdgcn.cvt.pk.i16" 2 None Follow,
    PackU16 "amdgcn.cvt.pk.u16" 2 None Follow,
    PackU8 "amdgcn.cvt.pk.u8.f32" 3 None Follow,
    PackFp8 "amdgcn.cvt.pk.fp8.f32" 4 None Follow,
    PackBf8 "amdgcn.cvt.pk.bf8.f32" 4 None Follow,
    StochasticFp8 "amdgcn.cvt.sr.fp8.f32" 4 None Follow,
    StochasticBf8 "amdgcn.cvt.sr.bf8.f32" 4 None Follow,
    FromFp8 "amdgcn.cvt.f32.fp8" 2 None Follow,
    FromBf8 "amdgcn.cvt.f32.bf8" 2 None Follow,
    UnpackFp8 "amdgcn.cvt.pk.f32.fp8" 2 None Follow,
    UnpackBf8 "amdgcn.cvt.pk.f32.bf8" 2 None Follow,
    Dot2F32F16 "amdgcn.fdot2" 4 None Follow,
    Dot2F32Bf16 "amdgcn.fdot2.f32.bf16" 4 None Follow,
    Dot2F16F16 "amdgcn.fdot2.f16.f16" 3 None Follow,
    Dot2Bf16Bf16 "amdgcn.fdot2.bf16.bf16" 3 None Follow,
    SignedDot2 "amdgcn.sdot2" 4 None Follow,
    UnsignedDot2 "amdgcn.udot2" 4 None Follow,
    SignedDot4 "amdgcn.sdot4" 4 None Follow,
    UnsignedDot4 "amdgcn.udot4" 4 None Follow,
    MixedDot4 "amdgcn.sudot4" 6 None Follow,
    SignedDot8 "amdgcn.sdot8" 4 None Follow,
    UnsignedDot8 "amdgcn.udot8" 4 None Follow,
    MixedDot8 "amdgcn.sudot8" 6 None Follow,
    /// Any MFMA or WMMA: `imm` holds its [`MatrixOp`], and the argument count is the least.
    Matrix "amdgcn.matrix" 3 Convergent Differ,

    // The R600 family. A texture operation ends in three texel offsets, the resource, the sampler,
    // and whether each of the four coordinates is normalised.
    Sample "r600.tex" 10 ReadsConvergent Differ,
    SampleCompare "r600.texc" 10 ReadsConvergent Differ,
    SampleLevel "r600.txl" 10 Reads Differ,
    SampleLevelCompare "r600.txlc" 10 Reads Differ,
    SampleBias "r600.txb" 10 ReadsConvergent Differ,
    SampleBiasCompare "r600.txbc" 10 ReadsConvergent Differ,
    /// Not one of LLVM's. The coordinates are followed by their gradients across and down.
    SampleGradients "r600.txd" 12 Reads Differ,
    SampleGradientsCompare "r600.txdc" 12 Reads Differ,
    TexelLoad "r600.txf" 10 Reads Differ,
    TextureSize "r600.txq" 10 Reads Differ,
    DerivativeX "r600.ddx" 10 Convergent Differ,
    DerivativeY "r600.ddy" 10 Convergent Differ,
    Dot4 "r600.dot4" 2 None Follow,
    Cube "r600.cube" 1 None Follow,
    RsqClamped "r600.recipsqrt.clamped" 1 None Follow,
    Kill "r600.kill" 1 Ordered Agree,
    Export "r600.store.swizzle" 3 Ordered Agree,
    StreamOutput "r600.store.stream.output" 4 Ordered Agree,
    ImageStore "r600.rat.store.typed" 3 Ordered Agree,
}

const BUFFER_ATOMICS: [(&str, AtomicOp); 15] = [
    ("swap", AtomicOp::Exchange),
    ("add", AtomicOp::Add),
    ("sub", AtomicOp::Sub),
    ("and", AtomicOp::And),
    ("or", AtomicOp::Or),
    ("xor", AtomicOp::Xor),
    ("smax", AtomicOp::SMax),
    ("smin", AtomicOp::SMin),
    ("umax", AtomicOp::UMax),
    ("umin", AtomicOp::UMin),
    ("inc", AtomicOp::IncrementWrap),
    ("dec", AtomicOp::DecrementWrap),
    ("fadd", AtomicOp::FAdd),
    ("fmax", AtomicOp::FMax),
    ("fmin", AtomicOp::FMin),
];

impl Intrinsic {
    /// The intrinsic that a name after `llvm.` calls, and its immediate. Type suffixes are ignored.
    pub fn parse(name: &str) -> Option<(Self, u64)> {
        if let Some(matrix) = name.strip_prefix("amdgcn.").and_then(MatrixOp::parse) {
            return Some((Self::Matrix, matrix.pack()));
        }
        let name = name.replacen(".ptr.buffer.", ".buffer.", 1);
        let mut stem = name.as_str();
        loop {
            match exactly_named(stem) {
                Some(Self::Matrix | Self::BufferAtomic | Self::StructBufferAtomic) => return None,
                Some(intrinsic) => return Some((intrinsic, 0)),
                None => {}
            }
            let (rest, last) = stem.rsplit_once('.')?;
            if let Some(atomic @ (Self::BufferAtomic | Self::StructBufferAtomic)) =
                exactly_named(rest)
            {
                let (_, operation) = BUFFER_ATOMICS.iter().find(|row| row.0 == last)?;
                return Some((atomic, *operation as u64));
            }
            if !is_type_suffix(last) {
                return None;
            }
            stem = rest;
        }
    }

    /// The name after `llvm.`, without type suffixes.
    pub const fn name(self) -> &'static str {
        ROWS[self as usize].0
    }

    pub const fn arity(self) -> usize {
        ROWS[self as usize].1 as usize
    }

    pub const fn effect(self) -> Effect {
        ROWS[self as usize].2
    }

    pub const fn lanes(self) -> Lanes {
        ROWS[self as usize].3
    }
}

/// Whether a word of a name is a mangled type, such as `v4f32`, or tinygrad's `float`.
fn is_type_suffix(word: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let element = word.strip_prefix('v').map_or(word, |rest| rest.trim_start_matches(is_digit));
    let letters = element.trim_end_matches(is_digit);
    matches!(element, "half" | "bfloat" | "float" | "double")
        || letters.len() < element.len() && matches!(letters, "i" | "f" | "bf" | "p")
}
