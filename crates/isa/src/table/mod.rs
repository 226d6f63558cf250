//! The opcode tables: how each processor encodes each operation.

use bitflags::bitflags;

use crate::{Class, Encoding, Error, Form, Generation, Op, Target, Type};

include!("keys.rs");
include!(concat!(env!("OUT_DIR"), "/rows.rs"));

static ROW_BY_OP: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/row_by_op.bin"));
static ROW_BY_OPCODE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/row_by_opcode.bin"));
static MEANING_BY_HASH: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/meaning_by_hash.bin"));

/// Entry `at` of a table of 16-bit indices that count from 1.
#[inline]
fn index(table: &[u8], at: usize) -> Option<usize> {
    usize::from(u16::from_le_bytes(table.as_chunks().0[at])).checked_sub(1)
}

/// The start and, in the low byte, the length of a piece of `MNEMONICS`.
#[derive(Clone, Copy)]
struct Name(u32);

impl Name {
    fn text(self) -> &'static str {
        &MNEMONICS[self.0 as usize >> 8..][..self.0 as usize & 0xff]
    }
}

struct Meaning {
    name: Name,
    op: Op,
    /// A bit for each instruction set in which the name means this.
    sets: u32,
}

bitflags! {
    /// What an operand may be.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Kinds: u8 {
        const VGPR = 1 << 0;
        /// A VGPR here is named by its half.
        const HALF = 1 << 1;
        const AGPR = 1 << 2;
        const SCALAR = 1 << 3;
        const INLINE = 1 << 4;
        const LITERAL = 1 << 5;
        /// The operand has no field: it is always the literal.
        const ALWAYS_LITERAL = 1 << 6;
    }
}

bitflags! {
    /// The further forms and the named modifiers that an operation has.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Traits: u16 {
        const SDWA = 1 << 0;
        const DPP = 1 << 1;
        const E64_DPP = 1 << 2;
        const CLAMP = 1 << 3;
        const OMOD = 1 << 4;
        const BYTE_SEL = 1 << 5;
        const INDEX_KEY = 1 << 6;
        const SCALE_SEL = 1 << 7;
        const BITOP3 = 1 << 8;
        const OP_SEL_HI = 1 << 9;
        const BLGP = 1 << 10;
        /// The `blgp` field is written `neg`.
        const BLGP_NEG = 1 << 11;
        const REUSE = 1 << 12;
        const HIGH = 1 << 13;
        /// A SOPP operation that uses its immediate.
        const IMM = 1 << 14;
    }
}

/// One operand slot of a row, in its widest form and in wave32 where the processor has that.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub dwords: u8,
    pub kinds: Kinds,
}

const UNUSED: Shape = shape(0, 0);

const fn shape(dwords: u8, kinds: u8) -> Shape {
    Shape { dwords, kinds: Kinds::from_bits_retain(kinds) }
}

impl Shape {
    pub fn is_used(self) -> bool {
        self.dwords != 0
    }

    pub fn has(self, kinds: Kinds) -> bool {
        self.kinds.intersects(kinds)
    }

    /// The width at the target's wave size. A matrix that is `spread` over all lanes is halved in wave64.
    #[inline]
    fn dwords_at(self, ty: Type, spread: bool, target: Target) -> u8 {
        match ty {
            Type::Mask if self.is_used() => target.mask_dwords(),
            _ if spread && target.is_wave64() => self.dwords.div_ceil(2),
            _ => self.dwords,
        }
    }
}

/// One operation on one processor.
pub(crate) struct Row {
    pub op: Op,
    name: Name,
    /// The shortest encoding.
    pub encoding: Encoding,
    pub opcode: u16,
    /// The VOP3 opcode beside a shorter one, or the opcode of the scale instruction that comes first.
    pub second_opcode: Option<u16>,
    pub dst: [Shape; 2],
    pub src: [Shape; 5],
    pub traits: Traits,
    /// A bit for each source that takes the modifier in the E64 form.
    pub neg: u8,
    pub abs: u8,
    pub sext: u8,
    pub neg_hi: u8,
    /// The bit that each entry of a written `op_sel` stands for.
    pub op_sel: [u8; 4],
    /// The encoded `op_sel_hi` when none is written.
    pub op_sel_hi: u8,
}

impl Row {
    pub fn mnemonic(&self) -> &'static str {
        self.name.text()
    }

    pub fn has(&self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    pub fn has_e32(&self) -> bool {
        matches!(self.encoding, Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc | Encoding::Vintrp)
    }

    pub fn has_e64(&self) -> bool {
        self.second_opcode.is_some() || matches!(self.encoding, Encoding::Vop3 | Encoding::Vop3p)
    }

    /// Whether the SDWA form can write part of its result.
    pub fn has_dst_sel(&self) -> bool {
        use Op::*;
        let unpacks =
            matches!(self.op, V_CVT_F32_FP8 | V_CVT_F32_BF8 | V_CVT_PK_F32_FP8 | V_CVT_PK_F32_BF8);
        self.encoding != Encoding::Vopc && self.dst[0].is_used() && !unpacks
    }

    /// How many sources the text has.
    pub fn source_count(&self) -> usize {
        self.src.iter().filter(|shape| shape.is_used()).count()
    }

    /// The bits of `op_sel` that stand for the halves of named VGPRs.
    pub fn half_bits(&self) -> u8 {
        let bit = |shape: Shape, at: u8| u8::from(shape.has(Kinds::HALF)) << at;
        bit(self.src[0], 0) | bit(self.src[1], 1) | bit(self.src[2], 2) | bit(self.dst[0], 3)
    }

    /// The form that `wanted` stands for on this processor.
    #[inline]
    pub fn form(&self, wanted: Form) -> Form {
        match (wanted, self.has_e32(), self.has_e64()) {
            (Form::Native | Form::E32, true, _) | (Form::E64, true, false) => Form::E32,
            (Form::Native | Form::E32, false, true) => Form::E64,
            (Form::Dpp16, false, true) => Form::E64Dpp16,
            (Form::Dpp8, false, true) => Form::E64Dpp8,
            _ => wanted,
        }
    }

    #[inline]
    pub fn dst_dwords(&self, index: usize, target: Target) -> u8 {
        let spread = self.op.is(Class::WMMA)
            || matches!(self.op, Op::GLOBAL_LOAD_TR_B64 | Op::GLOBAL_LOAD_TR_B128);
        self.dst[index].dwords_at(self.op.info().dst[index], spread, target)
    }

    #[inline]
    pub fn src_dwords(&self, index: usize, target: Target) -> u8 {
        let spread =
            self.op.is(Class::WMMA) && (index == 2 || target.generation() == Generation::Gfx12);
        self.src[index].dwords_at(self.op.info().src[index], spread, target)
    }
}

/// One operation of a VOPD.
pub(crate) struct Dual {
    pub op: Op,
    pub mnemonic: &'static str,
    pub form: Form,
    pub opcode: u8,
    pub can_be_first: bool,
}

/// Whether `mnemonic` is an instruction of any processor.
pub(crate) fn is_mnemonic(mnemonic: &str) -> bool {
    meanings(mnemonic).next().is_some()
}

fn meanings(mnemonic: &str) -> impl Iterator<Item = &'static Meaning> {
    let chain = (first_bucket(mnemonic)..).map_while(|at| index(MEANING_BY_HASH, at % BUCKETS));
    chain.map(|at| &MEANINGS[at]).filter(move |meaning| meaning.name.text() == mnemonic)
}

impl Target {
    #[inline]
    pub(crate) fn row(self, op: Op) -> Result<&'static Row, Error> {
        let at = index(ROW_BY_OP, usize::from(self.processor.set) * Op::COUNT + op as usize);
        at.map(|at| &ROWS[at]).ok_or(Error("this processor does not have the operation"))
    }

    /// `opcode` must fit the encoding's field.
    #[inline]
    pub(crate) fn row_by_opcode(
        self,
        encoding: Encoding,
        opcode: u32,
    ) -> Result<&'static Row, Error> {
        let slot = OPCODE_STARTS[encoding as usize] + opcode as usize;
        let at = index(ROW_BY_OPCODE, usize::from(self.processor.set) * OPCODE_SLOTS + slot);
        at.map(|at| &ROWS[at]).ok_or(Error("this processor has no such opcode"))
    }

    pub(crate) fn duals(self) -> &'static [Dual] {
        DUALS[usize::from(self.processor.set)]
    }

    pub(crate) fn dual(self, op: Op, form: Form) -> Option<&'static Dual> {
        self.duals().iter().find(|dual| dual.op == op && dual.form == form)
    }

    /// Whether this processor has the operation.
    #[inline]
    pub fn supports(self, op: Op) -> bool {
        self.row(op).is_ok()
    }

    /// Whether this processor has the operation in exactly this form.
    pub fn supports_form(self, op: Op, form: Form) -> bool {
        let dpp8 = self.has(crate::Feature::Dpp8);
        match (form, self.row(op)) {
            (Form::Vopd | Form::Vopd3, _) => !self.is_wave64() && self.dual(op, form).is_some(),
            (_, Err(_)) => false,
            (Form::Native, Ok(row)) => !row.has_e32() && !row.has_e64(),
            (Form::E32, Ok(row)) => row.has_e32(),
            (Form::E64, Ok(row)) => row.has_e64(),
            (Form::Sdwa, Ok(row)) => row.has(Traits::SDWA),
            (Form::Dpp16, Ok(row)) => row.has(Traits::DPP),
            (Form::Dpp8, Ok(row)) => row.has(Traits::DPP) && dpp8,
            (Form::E64Dpp16 | Form::E64Dpp8, Ok(row)) => row.has(Traits::E64_DPP),
        }
    }

    /// This processor's spelling of the operation; the canonical name if it lacks it.
    pub fn mnemonic(self, op: Op) -> &'static str {
        self.row(op).map_or(op.name(), Row::mnemonic)
    }

    /// The operation that a mnemonic or one of its aliases means here, without `_e32` or the like.
    pub fn op_by_mnemonic(self, mnemonic: &str) -> Option<Op> {
        meanings(mnemonic)
            .find(|meaning| meaning.sets >> self.processor.set & 1 != 0)
            .map(|meaning| meaning.op)
    }

    /// Registers in destination slot `index`, before modifiers such as `tfe`; 0 if it is unused.
    pub fn dst_dwords(self, op: Op, index: usize) -> u8 {
        self.row(op).map_or(0, |row| row.dst_dwords(index, self))
    }

    /// Registers in source slot `index`; 0 if it is unused. The width of a vector address also
    /// depends on the other operands and the modifiers.
    pub fn src_dwords(self, op: Op, index: usize) -> u8 {
        self.row(op)
            .map_or(0, |row| if index < row.src.len() { row.src_dwords(index, self) } else { 0 })
    }

    /// Whether source `index` takes `neg`, and whether it takes `abs`, in the E64 form.
    pub fn source_modifiers(self, op: Op, index: usize) -> (bool, bool) {
        self.row(op)
            .map_or((false, false), |row| (row.neg >> index & 1 != 0, row.abs >> index & 1 != 0))
    }

    /// Whether the E64 form takes `clamp`, and whether it takes an output modifier.
    pub fn result_modifiers(self, op: Op) -> (bool, bool) {
        self.row(op).map_or((false, false), |row| (row.has(Traits::CLAMP), row.has(Traits::OMOD)))
    }

    /// The bits of [`crate::Inst::op_sel`] that the E64 form has.
    pub fn op_sel_bits(self, op: Op) -> u8 {
        self.row(op)
            .map_or(0, |row| row.op_sel.iter().fold(row.half_bits(), |bits, bit| bits | bit))
    }
}
