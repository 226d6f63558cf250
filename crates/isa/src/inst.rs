//! One instruction.

use crate::{Class, Dpp, Encoding, Flags, Half, Omod, Op, Operand, Scope, Sdwa, Type};

/// Which of an operation's encodings an instruction uses.
///
/// Where a target has only one of `E32` and `E64` for an operation, either stands for that one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// The only encoding of everything but the vector ALU.
    Native,
    /// VOP1, VOP2 or VOPC.
    E32,
    /// VOP3 or VOP3P.
    E64,
    Sdwa,
    Dpp16,
    Dpp8,
    E64Dpp16,
    E64Dpp8,
    /// Two operations in one instruction: see [`Inst::halves`].
    Vopd,
    /// gfx1250's longer VOPD, with third sources and negation.
    Vopd3,
}

impl Form {
    pub fn is_dpp(self) -> bool {
        matches!(self, Form::Dpp16 | Form::Dpp8 | Form::E64Dpp16 | Form::E64Dpp8)
    }

    pub fn is_vopd(self) -> bool {
        matches!(self, Form::Vopd | Form::Vopd3)
    }
}

/// Indices into [`Inst::src`] for memory instructions.
pub mod slot {
    /// The vector address.
    pub const ADDR: usize = 0;
    /// What is stored, or an atomic's operand.
    pub const DATA: usize = 1;
    /// The scalar address (`saddr`, `sbase`) or the resource descriptor.
    pub const BASE: usize = 2;
    /// The second data operand of a DS instruction.
    pub const DATA1: usize = 2;
    /// The scalar offset of a buffer or scalar memory instruction.
    pub const SOFFSET: usize = 3;
    pub const SAMPLER: usize = 3;
}

/// An instruction, with operands in slots that are the same in every form and generation.
///
/// | Kind | `dst` | `src` |
/// |---|---|---|
/// | Scalar and vector ALU | result | in the order of the assembly text |
/// | `v_cmp*` | lane mask (`vcc` in E32; unused for `v_cmpx*` from gfx10) | a, b |
/// | With a carry; `v_div_scale*`; `v_mad_u64_u32` | result, lane mask (`vcc` in E32) | a, b, carry in |
/// | `v_cndmask_b32` | result | if clear, if set, lane mask (`vcc` in E32) |
/// | `v_fmac*` and other [`Class::ACCUMULATES`] | result | a, b, the result's register again |
/// | `v_fmamk*`, `v_fmaak*` | result | a, b, c, with the constant as a [`Operand::Literal`] |
/// | Matrix | D | A, B, C or the sparse index, scale of A, scale of B |
/// | `s_cmpk*`, `s_setreg*`, `s_waitcnt_vscnt` | | the register or literal; the rest is in `imm` |
/// | Scalar memory | loaded | -, data, base, soffset |
/// | DS | loaded | address, data, second data |
/// | Buffer | loaded | vaddr, data, descriptor, soffset |
/// | Flat, global, scratch | loaded | vaddr, data, saddr |
/// | Image | loaded | first address, data, descriptor, sampler, [`Operand::Vgprs`] twice |
/// | Export | | the four values |
///
/// - An atomic returns the old value exactly if `dst[0]` is set. For buffer, image and scalar
///   atomics that must be the register of the data, or for `cmpswap` its first half.
/// - `ds_cmpstore*` has the new value in [`slot::DATA`] and the compared one in [`slot::DATA1`] on
///   every generation, though `ds_cmpst*` is written and encoded the other way round.
/// - A buffer's `soffset` may be [`Operand::ZERO`] everywhere; gfx12 encodes that as `null`.
/// - A branch's distance is `imm`, unless a source is an [`Operand::Symbol`].
/// - A high half is chosen by [`Half::Hi`] or by the bit of `op_sel`. Either is enough for
///   encoding, and decoding sets both. Ask [`Inst::src_is_high`] and [`Inst::dst_is_high`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    /// For VOPD, the first operation.
    pub op: Op,
    /// The second operation of a VOPD, and `V_NOP` otherwise.
    pub op_y: Op,
    pub form: Form,
    pub dst: [Operand; 2],
    pub src: [Operand; 6],

    /// Bit N negates source N. This is `neg_lo` for VOP3P.
    pub neg: u8,
    /// Bit N takes the magnitude of source N, before `neg`. [`Class::MIX`] uses this too.
    pub abs: u8,
    /// VOP3P: bit N negates the high half of source N.
    pub neg_hi: u8,
    /// Bit N picks the high half of source N, and bit 3 that of the destination. These are the
    /// encoding's bits, so they are also `fi` and `bound_ctrl` of `v_permlane*`, the byte of
    /// fp8 conversions, and `index_key` of `v_swmmac*`.
    pub op_sel: u8,
    /// VOP3P: bit N gives the high result the high half of source N. 7 unless [`Class::MIX`].
    pub op_sel_hi: u8,
    pub clamp: bool,
    pub omod: Omod,
    pub dpp: Dpp,
    pub sdwa: Sdwa,
    pub cbsz: u8,
    pub abid: u8,
    /// For an `f64` MFMA on gfx942 and gfx950, these bits negate A, B and C.
    pub blgp: u8,

    pub flags: Flags,
    /// A memory instruction's immediate offset; `offset0` of [`Class::TWO_ADDRESSES`].
    pub offset: i32,
    /// The second offset of [`Class::TWO_ADDRESSES`].
    pub offset1: u8,
    /// gfx12's temporal hint. Bit 0 of an atomic's follows from `dst[0]` when encoding.
    pub th: u8,
    pub scope: Scope,
    pub dmask: u8,
    pub dim: u8,

    /// The immediate of SOPP and SOPK. Also a typed buffer's format, an export's target, the truth
    /// table of `v_bitop3*`, and an interpolated attribute times 4 plus its channel.
    pub imm: u16,
    /// `wait_exp` of interpolation, and `wait_va_vdst` of an LDS parameter or direct load.
    pub wait: u8,
}

impl Inst {
    /// An instruction with no modifiers. Vector ALU operations start as [`Form::E64`]; see
    /// [`Inst::shrink`]. An accumulator that is left out is filled in from the destination.
    #[inline]
    pub fn new(op: Op, dsts: &[Operand], srcs: &[Operand]) -> Inst {
        let mut inst = Inst::bare(op);
        inst.dst[..dsts.len()].copy_from_slice(dsts);
        inst.src[..srcs.len()].copy_from_slice(srcs);
        if op.is(Class::ACCUMULATES) && inst.src[2].is_none() {
            inst.src[2] = inst.dst[0];
        }
        inst
    }

    /// An instruction with only an immediate, such as `s_nop` or `s_waitcnt`.
    pub fn with_imm(op: Op, imm: u16) -> Inst {
        Inst { imm, ..Inst::bare(op) }
    }

    /// An instruction with no operands.
    #[inline]
    pub fn bare(op: Op) -> Inst {
        use Encoding::*;
        let encoding = op.encoding();
        let is_vop = matches!(encoding, Vop1 | Vop2 | Vopc | Vop3 | Vop3p);
        Inst {
            op,
            op_y: Op::V_NOP,
            form: if is_vop { Form::E64 } else { Form::Native },
            dst: [Operand::None; 2],
            src: [Operand::None; 6],
            neg: 0,
            abs: 0,
            neg_hi: 0,
            op_sel: 0,
            op_sel_hi: if encoding == Vop3p && !op.is(Class::MIX | Class::SCALED) { 7 } else { 0 },
            clamp: false,
            omod: Omod::None,
            dpp: Dpp::new(0),
            sdwa: Sdwa::default(),
            cbsz: 0,
            abid: 0,
            blgp: 0,
            flags: Flags::empty(),
            offset: 0,
            offset1: 0,
            th: 0,
            scope: Scope::Cu,
            dmask: 0,
            dim: 0,
            imm: 0,
            wait: 0,
        }
    }

    /// The classes of the operation, or of both of a VOPD, with [`Class::LDS_DMA`] for a load to LDS.
    #[inline]
    pub fn class(&self) -> Class {
        let mut class = self.op.class();
        if self.form.is_vopd() {
            class |= self.op_y.class();
        }
        if self.flags.contains(Flags::LDS) {
            class |= Class::LDS_DMA;
        }
        class
    }

    /// Whether the instruction is in any of `classes`.
    #[inline]
    pub fn is(&self, classes: Class) -> bool {
        self.class().intersects(classes)
    }

    /// Joins two vector ALU instructions into a VOPD, unchecked. [`Inst::pair`] checks.
    ///
    /// `y` takes `dst[1]`, `src[3..]` and the upper three bits of `neg`.
    pub fn from_halves(x: &Inst, y: &Inst, form: Form) -> Inst {
        let srcs = [x.src[0], x.src[1], x.src[2], y.src[0], y.src[1], y.src[2]];
        let (op_y, neg, imm) = (y.op, x.neg | y.neg << 3, y.imm);
        Inst {
            op_y,
            form,
            dst: [x.dst[0], y.dst[0]],
            src: srcs,
            neg,
            imm,
            op_sel_hi: 0,
            ..Inst::bare(x.op)
        }
    }

    /// The two operations of a VOPD as ordinary instructions. Both read before either writes.
    pub fn halves(&self) -> Option<[Inst; 2]> {
        let form = if self.form == Form::Vopd { Form::E32 } else { Form::E64 };
        let half = |op, index: usize, imm| {
            let plain = Inst::new(op, &[self.dst[index]], &self.src[3 * index..][..3]);
            Inst { form, neg: self.neg >> (3 * index) & 7, imm, ..plain }
        };
        self.form.is_vopd().then(|| [half(self.op, 0, 0), half(self.op_y, 1, self.imm)])
    }

    /// The type of source slot `index`, in a VOPD too.
    pub fn src_type(&self, index: usize) -> Type {
        match index {
            3.. if self.form.is_vopd() => self.op_y.info().src[index - 3],
            _ => self.op.info().src.get(index).copied().unwrap_or_default(),
        }
    }

    /// What source `index` reads if it is a constant, 64-bit literals included.
    pub fn src_constant(&self, index: usize) -> Option<u64> {
        match self.src[index] {
            Operand::Literal64(low) => Some((self.offset as u64) << 32 | u64::from(low)),
            operand => operand.constant_bits(self.src_type(index)),
        }
    }

    /// Whether the 16-bit source `index` is the high half of its register.
    pub fn src_is_high(&self, index: usize) -> bool {
        self.op_sel >> index & 1 != 0
            || self.src[index].reg().is_some_and(|reg| reg.half == Half::Hi)
    }

    /// Whether a 16-bit result goes to the high half of its register.
    pub fn dst_is_high(&self) -> bool {
        self.op_sel & 8 != 0
            || self.op.is(Class::DST_HI)
            || self.dst[0].reg().is_some_and(|reg| reg.half == Half::Hi)
    }

    /// Where a branch goes, in bytes from the branch's own address.
    pub fn branch_distance(&self) -> i64 {
        4 + 4 * i64::from(self.imm as i16)
    }
}
