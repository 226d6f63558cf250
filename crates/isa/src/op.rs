//! Operations, and what is true of each on every processor.

use bitflags::bitflags;

use crate::Target;

include!(concat!(env!("OUT_DIR"), "/ops.rs"));

/// A family of encodings.
///
/// A vector ALU operation is `Vop1`, `Vop2` or `Vopc` if it has an E32 form on some processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    Sop1,
    Sop2,
    Sopk,
    Sopc,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    /// Packed and mixed-precision arithmetic, most dot products, and all matrix operations.
    Vop3p,
    /// Interpolation up to gfx10.
    Vintrp,
    /// Interpolation from gfx11.
    Vinterp,
    /// LDS parameter and direct loads.
    Ldsdir,
    Ds,
    Mubuf,
    Mtbuf,
    Flat,
    Scratch,
    Global,
    Image,
    Export,
}

bitflags! {
    /// What kind of operation an [`Op`] is.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Class: u64 {
        /// Every SOP1, SOP2, SOPK, SOPC and SOPP operation, so branches and waits too.
        const SALU = 1 << 0;
        /// Every vector ALU operation: matrix, lane and interpolation operations too.
        const VALU = 1 << 1;
        const SMEM = 1 << 2;
        const DS = 1 << 3;
        /// `buffer_*` and `tbuffer_*`.
        const BUFFER = 1 << 4;
        /// Generic `flat_*` only.
        const FLAT = 1 << 5;
        const GLOBAL = 1 << 6;
        const SCRATCH = 1 << 7;
        const IMAGE = 1 << 8;
        const EXPORT = 1 << 9;
        const LDSDIR = 1 << 10;
        /// Test it with `intersects`, or with [`Op::is`].
        const VMEM = 0b11111 << 4;

        /// Reads memory. Atomics have `ATOMIC` instead.
        const LOAD = 1 << 11;
        /// Writes memory. Atomics have `ATOMIC` instead.
        const STORE = 1 << 12;
        const ATOMIC = 1 << 13;
        /// Loads into LDS. So does a buffer or global load with [`crate::Flags::LDS`].
        const LDS_DMA = 1 << 14;
        /// Invalidates, writes back or prefetches a cache.
        const CACHE = 1 << 15;
        /// An image operation with a sampler.
        const SAMPLE = 1 << 16;
        const BVH = 1 << 17;
        /// A DS operation with two offsets.
        const TWO_ADDRESSES = 1 << 18;

        /// exp, log, rcp, rsq, sqrt, sin, cos and tanh, of every width.
        const TRANS = 1 << 19;
        const DOT = 1 << 20;
        /// `v_mfma_*` and `v_smfmac_*`.
        const MFMA = 1 << 21;
        /// `v_wmma_*` and `v_swmmac_*`.
        const WMMA = 1 << 22;
        /// `v_smfmac_*` and `v_swmmac_*`: `src[2]` is the index, and `dst[0]` the accumulator.
        const SPARSE = 1 << 23;
        /// `v_cmp*` and `v_cmpx*`, and the scalar compares.
        const COMPARE = 1 << 24;
        const CMPX = 1 << 25;
        const PERMLANE = 1 << 26;
        const INTERP = 1 << 27;
        /// `v_fma_mix*` and `v_mad_mix*`, where `op_sel_hi` marks the 16-bit sources.
        const MIX = 1 << 28;

        /// Jumps by the signed count of dwords in `imm`: `s_branch`, `s_cbranch_*`, `s_call_b64`.
        const BRANCH = 1 << 29;
        /// A branch that may fall through.
        const CONDITIONAL = 1 << 30;
        /// `s_call_b64` and `s_swappc_b64`.
        const CALL = 1 << 31;
        /// Jumps to an address in a register.
        const INDIRECT = 1 << 32;
        /// `s_endpgm*` and `s_code_end`.
        const END = 1 << 33;
        /// `s_waitcnt*` and `s_wait_*`.
        const WAIT = 1 << 34;
        /// Has an effect that its registers and memory classes do not show.
        const SIDE_EFFECT = 1 << 35;

        /// The first two sources can be exchanged. See [`Op::commuted`] for those that change name.
        const COMMUTES = 1 << 36;
        /// `v_fmac_f32` and the like: `src[2]` is the accumulator, and is the same as `dst[0]`.
        const ACCUMULATES = 1 << 37;
        /// The old value of `dst[0]` matters: accumulators, `s_cmov`, `s_addk`, `v_writelane`.
        const READS_DST = 1 << 38;
        /// `v_swap_b32` and the like also write `src[0]`.
        const WRITES_SRC = 1 << 39;
        /// The result is 16 bits, in the low half of `dst[0]` unless `op_sel` says otherwise.
        const DST_LO = 1 << 40;
        /// The result goes to the high half of `dst[0]`.
        const DST_HI = 1 << 41;
        /// The result goes to the byte or the half of `dst[0]` that `op_sel` picks.
        const DST_PART = 1 << 42;
        /// A matrix operation with scales, which `op_sel` and `op_sel_hi` pick the bytes of.
        const SCALED = 1 << 43;
    }
}

bitflags! {
    /// Registers that an operation uses without naming them in any form.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Implicit: u8 {
        const EXEC = 1 << 0;
        const VCC = 1 << 1;
        const SCC = 1 << 2;
        const M0 = 1 << 3;
        const MODE = 1 << 4;
    }
}

/// How an operand's bits are read, which decides its constants and modifiers.
///
/// Wider operands (memory data, matrices) have the type of their constants, and their width comes
/// from [`Target::src_dwords`] and [`Target::dst_dwords`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Type {
    /// The slot is unused.
    #[default]
    None,
    I16,
    F16,
    Bf16,
    PkI16,
    PkF16,
    PkBf16,
    I32,
    F32,
    /// Two `f32` in a register pair. A constant is 32 bits.
    PkF32,
    I64,
    F64,
    /// One bit for each lane.
    Mask,
}

impl Type {
    pub fn is_float(self) -> bool {
        use Type::*;
        matches!(self, F16 | Bf16 | PkF16 | PkBf16 | F32 | PkF32 | F64)
    }

    /// One 16-bit value.
    pub fn is_16_bit(self) -> bool {
        matches!(self, Type::I16 | Type::F16 | Type::Bf16)
    }

    /// Bits in a constant of this type: 16, 32 or 64.
    pub fn constant_bits(self, target: Target) -> u32 {
        match self {
            Type::I16 | Type::F16 | Type::Bf16 => 16,
            Type::I64 | Type::F64 => 64,
            Type::Mask => target.wave_size.into(),
            _ => 32,
        }
    }
}

/// The element type of a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    F64,
    F32,
    Xf32,
    F16,
    Bf16,
    Fp8,
    Bf8,
    /// The instruction's `cbsz` (for A) or `blgp` (for B) picks the format.
    F8f6f4,
    F4,
    I32,
    I8,
    /// The instruction's `neg` bit marks it as signed.
    Iu8,
    Iu4,
}

/// The shape of a matrix operation: `blocks` products of an m x k by a k x n matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Matrix {
    pub m: u8,
    pub n: u8,
    pub k: u8,
    pub blocks: u8,
    pub a: Element,
    pub b: Element,
    pub result: Element,
}

/// What is true of an operation on every processor that has it.
#[derive(Debug)]
pub struct OpInfo {
    /// The canonical name, in lower case. A target's own spelling is [`Target::mnemonic`].
    pub name: &'static str,
    pub encoding: Encoding,
    pub class: Class,
    /// The type of each destination slot.
    pub dst: [Type; 2],
    /// The type of each source slot.
    pub src: [Type; 5],
    pub implicit_reads: Implicit,
    pub implicit_writes: Implicit,
    pub matrix: Option<Matrix>,
    commuted: Option<Op>,
}

impl Op {
    /// The conditional branch that is taken exactly when this one is not.
    pub fn opposite_branch(self) -> Option<Op> {
        let pairs = [
            (Op::S_CBRANCH_SCC0, Op::S_CBRANCH_SCC1),
            (Op::S_CBRANCH_VCCZ, Op::S_CBRANCH_VCCNZ),
            (Op::S_CBRANCH_EXECZ, Op::S_CBRANCH_EXECNZ),
        ];
        let mut both_ways = pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
        both_ways.find(|pair| pair.0 == self).map(|pair| pair.1)
    }

    /// `op as usize` is below this.
    pub const COUNT: usize = OP_COUNT;

    /// Every operation, in the order of `op as usize`, which is that of their names.
    pub fn all() -> &'static [Op] {
        &ALL_OPS
    }

    /// Looks up a canonical name.
    pub fn by_name(name: &str) -> Option<Op> {
        OP_INFO.binary_search_by_key(&name, |info| info.name).ok().map(|index| ALL_OPS[index])
    }

    #[inline]
    pub fn info(self) -> &'static OpInfo {
        &OP_INFO[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.info().name
    }

    #[inline]
    pub fn class(self) -> Class {
        self.info().class
    }

    #[inline]
    pub fn encoding(self) -> Encoding {
        self.info().encoding
    }

    /// Whether the operation is in any of `classes`.
    #[inline]
    pub fn is(self, classes: Class) -> bool {
        self.info().class.intersects(classes)
    }

    /// The operation that gives the same result with its first two sources exchanged: itself,
    /// a reversed compare, or `subrev` for `sub`.
    pub fn commuted(self) -> Option<Op> {
        self.info().commuted
    }
}
