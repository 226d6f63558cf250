//! The 32-bit vector ALU encodings with their SDWA and DPP dwords, and interpolation.

use super::source::{FIRST_VGPR, vector_number, vector_reg};
use super::{Error, Reader, Result, Writer, bits, ensure};
use crate::table::{Kinds, Row, Shape, Traits};
use crate::{
    Class, Dpp, Encoding, Feature, Flags, Form, Generation, Half, Inst, Omod, Op, Operand, Sdwa,
    Select, Type, Unused,
};

// Codes of the first source that announce another dword.
const SDWA: u32 = 249;
const DPP16: u32 = 250;
const DPP8: u32 = 233;
const DPP8_FETCH_INACTIVE: u32 = 234;

/// The slot of the source in the `vsrc1` field, if there is one.
fn second_source(row: &Row) -> Option<usize> {
    let slot = if row.src[1].has(Kinds::ALWAYS_LITERAL) { 2 } else { 1 };
    row.src[slot].is_used().then_some(slot)
}

/// Whether the result goes to VCC, with no field for it.
fn result_is_vcc(row: &Row) -> bool {
    row.encoding == Encoding::Vopc && row.dst[0].is_used()
}

impl Writer<'_> {
    #[inline]
    pub(super) fn valu(&mut self, row: &Row) -> Result<()> {
        let form = row.form(self.inst.form);
        let is_plain = matches!(form, Form::E32 | Form::E64);
        ensure(
            is_plain || self.target.supports_form(row.op, form),
            "the operation does not have this form on this processor",
        )?;
        match form {
            Form::E32 if row.encoding == Encoding::Vintrp => self.vintrp(row),
            Form::E32 | Form::Sdwa | Form::Dpp16 | Form::Dpp8 => self.vop32(row, form),
            _ if row.encoding == Encoding::Vop3p => self.vop3p(row, form),
            _ => self.vop3(row, form),
        }
    }

    /// An 8-bit VGPR field, whose top bit picks the half of a 16-bit operand.
    #[inline]
    fn short_vgpr(&self, operand: Operand, shape: Shape, is_high: bool) -> Result<u32> {
        let number = vector_number(operand)?;
        if !shape.has(Kinds::HALF) {
            return Ok(number);
        }
        ensure(number < 128, "a 16-bit operand above v127 needs the e64 form")?;
        Ok(number | u32::from(is_high) << 7)
    }

    /// Refuses the operands and modifiers that only the E64 form has room for.
    #[inline]
    fn check_short(&self, row: &Row, form: Form) -> Result<()> {
        let (inst, vcc) = (self.inst, Operand::Reg(self.target.vcc()));
        let any_result = form == Form::Sdwa && self.target.generation() > Generation::Gfx8;
        let masks_are_vcc = (!result_is_vcc(row) || any_result || inst.dst[0] == vcc)
            && (!row.dst[1].is_used() || inst.dst[1] == vcc)
            && (row.op.info().src[2] != Type::Mask || inst.src[2] == vcc);
        ensure(masks_are_vcc, "only the e64 form takes a lane mask other than vcc")?;
        let source_modifiers = if matches!(form, Form::Sdwa | Form::Dpp16) { 3 } else { 0 };
        let fits = (inst.neg | inst.abs) & !source_modifiers == 0
            && inst.op_sel & !row.half_bits() == 0
            && (form == Form::Sdwa || !inst.clamp && inst.omod == Omod::None);
        ensure(fits, "this form does not have the modifier")
    }

    #[inline]
    fn vop32(&mut self, row: &Row, form: Form) -> Result<()> {
        self.check_short(row, form)?;
        let inst = self.inst;
        let dst = match row.dst[0] {
            shape if !shape.is_used() || result_is_vcc(row) => 0,
            shape if shape.has(Kinds::SCALAR) => self.scalar_register(inst.dst[0])?,
            shape => self.short_vgpr(inst.dst[0], shape, inst.dst_is_high())?,
        };
        let scalar_sdwa = form == Form::Sdwa && self.target.generation() > Generation::Gfx8;
        let mut field = |slot: usize, any_source: bool| match inst.src[slot] {
            _ if !row.src[slot].is_used() => Ok(0),
            operand @ Operand::Reg(reg) if reg.is_vector() => {
                Ok(FIRST_VGPR + self.short_vgpr(operand, row.src[slot], inst.src_is_high(slot))?)
            }
            operand if any_source && !inst.src_is_high(slot) => self.scalar_source(operand),
            _ => Err(Error("in this form the operand must be a vector register")),
        };
        let first = field(0, form == Form::E32 || scalar_sdwa)?;
        let second = match second_source(row) {
            Some(slot) => field(slot, scalar_sdwa || !row.src[slot].has(Kinds::VGPR))?,
            None => 0,
        };
        ensure(form == Form::E32 || self.literal.is_none(), "this form cannot have a literal")?;
        if let Some(slot) = (1..3).find(|&slot| row.src[slot].has(Kinds::ALWAYS_LITERAL)) {
            self.literal(inst.src[slot])?;
        }
        let opcode = u32::from(row.opcode);
        let word = match row.encoding {
            Encoding::Vop1 => 0x7e00_0000 | dst << 17 | opcode << 9,
            Encoding::Vopc => 0x7c00_0000 | opcode << 17 | (second & 0xff) << 9,
            _ => opcode << 25 | dst << 17 | (second & 0xff) << 9,
        };
        match form {
            Form::E32 => self.push(word | first),
            Form::Sdwa => {
                self.push(word | SDWA);
                self.sdwa(row, [first, second])?;
            }
            _ => {
                let (marker, control) = self.dpp(form)?;
                let modifiers =
                    |source: u8| u32::from(inst.neg >> source & 1 | (inst.abs >> source & 1) << 1);
                self.push(word | marker);
                self.push(control | first & 0xff | modifiers(0) << 20 | modifiers(1) << 22);
            }
        }
        Ok(())
    }

    fn sdwa(&mut self, row: &Row, sources: [u32; 2]) -> Result<()> {
        let Inst { sdwa, neg, abs, clamp, omod, .. } = *self.inst;
        let is_gfx8 = self.target.generation() == Generation::Gfx8;
        ensure(
            omod == Omod::None || !is_gfx8 && row.encoding != Encoding::Vopc,
            "this form has no output modifier",
        )?;
        let mut word = sources[0] & 0xff | u32::from(clamp) << 13 | (omod as u32) << 14;
        if row.encoding != Encoding::Vopc {
            word |= if row.dst[0].is_used() {
                (sdwa.dst_sel as u32) << 8 | (sdwa.dst_unused as u32) << 11
            } else {
                0
            };
        } else if !is_gfx8 {
            ensure(!clamp, "this form does not have the modifier")?;
            if row.dst[0].is_used() && self.inst.dst[0] != self.target.vcc().into() {
                word |= 1 << 15 | self.scalar_register(self.inst.dst[0])? << 8;
            }
        }
        for source in (0..2).filter(|&source| row.src[source].is_used()) {
            let bit = |mask: u8| u32::from(mask >> source & 1);
            let is_scalar = u32::from(sources[source] < FIRST_VGPR);
            let byte = sdwa.src_sel[source] as u32
                | bit(sdwa.sext) << 3
                | bit(neg) << 4
                | bit(abs) << 5
                | is_scalar << 7;
            word |= byte << (16 + 8 * source);
        }
        self.push(word);
        Ok(())
    }

    /// The code for the first source's field, and the DPP dword without its source.
    pub(super) fn dpp(&self, form: Form) -> Result<(u32, u32)> {
        let Dpp { control, row_mask, bank_mask, bound_ctrl, fetch_inactive } = self.inst.dpp;
        ensure(
            !fetch_inactive || self.target.has(Feature::Dpp8),
            "this processor cannot fetch inactive lanes",
        )?;
        if matches!(form, Form::Dpp8 | Form::E64Dpp8) {
            ensure(control < 1 << 24, "DPP8 has eight selections of three bits")?;
            return Ok((if fetch_inactive { DPP8_FETCH_INACTIVE } else { DPP8 }, control << 8));
        }
        ensure(control < 1 << 9 && (row_mask | bank_mask) < 16, "a DPP field is out of range")?;
        let masks = u32::from(row_mask << 4 | bank_mask) << 24;
        Ok((
            DPP16,
            control << 8 | u32::from(fetch_inactive) << 18 | u32::from(bound_ctrl) << 19 | masks,
        ))
    }

    /// The VGPR that is interpolated, or the number of the parameter that `v_interp_mov_f32` moves.
    pub(super) fn interpolated(&mut self) -> Result<u32> {
        match self.inst.src[0].constant_bits(Type::I32) {
            Some(parameter @ 0..3) if self.inst.op == Op::V_INTERP_MOV_F32 => Ok(parameter as u32),
            _ => Ok(FIRST_VGPR + vector_number(self.inst.src[0])?),
        }
    }

    fn vintrp(&mut self, row: &Row) -> Result<()> {
        self.check_short(row, Form::E32)?;
        let is_gfx8_or_9 = matches!(self.target.generation(), Generation::Gfx8 | Generation::Gfx9);
        let prefix = if is_gfx8_or_9 { 0xd400_0000 } else { 0xc800_0000 };
        let fields = vector_number(self.inst.dst[0])? << 18 | u32::from(self.inst.imm & 0xff) << 8;
        let source = self.interpolated()? & 0xff;
        self.push(prefix | u32::from(row.opcode) << 16 | fields | source);
        Ok(())
    }

    pub(super) fn ldsdir(&mut self, row: &Row) -> Result<()> {
        let inst = self.inst;
        ensure(inst.wait < 16, "the wait is out of range")?;
        let waits =
            u32::from(inst.flags.contains(Flags::WAIT_VM_VSRC)) << 23 | u32::from(inst.wait) << 16;
        self.push(
            0xce00_0000
                | u32::from(row.opcode) << 20
                | waits
                | u32::from(inst.imm & 0xff) << 8
                | vector_number(inst.dst[0])?,
        );
        Ok(())
    }
}

impl Reader<'_> {
    /// An operand of a 32-bit encoding. A high half also sets `bit` of `op_sel`.
    #[inline(always)]
    fn short_operand(
        &mut self,
        code: u32,
        shape: Shape,
        op_sel: &mut u8,
        bit: usize,
    ) -> Result<Operand> {
        if code < FIRST_VGPR {
            return self.source(code, shape.dwords);
        }
        if !shape.has(Kinds::HALF) {
            return vector_reg(
                code & 0xff,
                shape.dwords,
                !shape.has(Kinds::VGPR) && shape.has(Kinds::AGPR),
            );
        }
        *op_sel |= (bits(code, 7, 1) as u8) << bit;
        let half = if code & 0x80 != 0 { Half::Hi } else { Half::Lo };
        Ok(crate::Reg::vgpr(code as u16 & 0x7f, 1).with_half(half).into())
    }

    #[inline]
    pub(super) fn vop32(&mut self, word: u32, inst: &mut Inst) -> Result<()> {
        let (encoding, opcode) = match word >> 25 {
            0x3f => (Encoding::Vop1, bits(word, 9, 8)),
            0x3e => (Encoding::Vopc, bits(word, 17, 8)),
            opcode => (Encoding::Vop2, opcode),
        };
        let row = self.target.row_by_opcode(encoding, opcode)?;
        *inst = Inst { form: Form::E32, ..Inst::bare(row.op) };
        let vcc = Operand::Reg(self.target.vcc());
        inst.dst[0] = match row.dst[0] {
            shape if !shape.is_used() => Operand::None,
            _ if result_is_vcc(row) => vcc,
            shape if shape.has(Kinds::SCALAR) => {
                self.scalar_register(bits(word, 17, 8), shape.dwords)?
            }
            shape => {
                self.short_operand(FIRST_VGPR + bits(word, 17, 8), shape, &mut inst.op_sel, 3)?
            }
        };
        let second_file =
            if row.src[1].has(Kinds::VGPR | Kinds::ALWAYS_LITERAL) { FIRST_VGPR } else { 0 };
        let mut codes = [bits(word, 0, 9), second_file + bits(word, 9, 8)];
        match codes[0] {
            SDWA if row.has(Traits::SDWA) => self.sdwa(row, inst, &mut codes)?,
            DPP16 | DPP8 | DPP8_FETCH_INACTIVE if row.has(Traits::DPP) => {
                codes[0] = self.dpp(codes[0], inst)?
            }
            _ => {}
        }
        if row.src[0].is_used() {
            inst.src[0] = self.short_operand(codes[0], row.src[0], &mut inst.op_sel, 0)?;
        }
        if let Some(slot) = second_source(row) {
            inst.src[slot] = self.short_operand(codes[1], row.src[slot], &mut inst.op_sel, slot)?;
        }
        if let Some(slot) = (1..3).find(|&slot| row.src[slot].has(Kinds::ALWAYS_LITERAL)) {
            inst.src[slot] = if row.op.info().src[slot] == Type::F64 {
                self.literal64()?
            } else {
                self.literal()?
            };
        }
        if row.dst[1].is_used() {
            inst.dst[1] = vcc;
        }
        if row.op.info().src[2] == Type::Mask {
            inst.src[2] = vcc;
        } else if row.op.is(Class::ACCUMULATES) {
            inst.src[2] = inst.dst[0];
        }
        Ok(())
    }

    fn sdwa(&mut self, row: &Row, inst: &mut Inst, codes: &mut [u32; 2]) -> Result<()> {
        let word = self.next()?;
        let is_gfx8 = self.target.generation() == Generation::Gfx8;
        let select = |low| {
            Select::ALL
                .get(bits(word, low, 3) as usize)
                .copied()
                .ok_or(Error("SDWA has no such selection"))
        };
        let mut sdwa = Sdwa::default();
        if row.encoding != Encoding::Vopc || is_gfx8 {
            inst.clamp = bits(word, 13, 1) != 0;
            inst.omod = Omod::from_bits(if is_gfx8 { 0 } else { word >> 14 });
        } else if bits(word, 15, 1) != 0 && row.dst[0].is_used() {
            inst.dst[0] = self.scalar_register(bits(word, 8, 7), self.target.mask_dwords())?;
        }
        if row.has_dst_sel() {
            sdwa.dst_sel = select(8)?;
            sdwa.dst_unused = *Unused::ALL
                .get(bits(word, 11, 2) as usize)
                .ok_or(Error("SDWA has no such selection"))?;
        }
        codes[0] = FIRST_VGPR + bits(word, 0, 8);
        for source in (0..2).filter(|&source| row.src[source].is_used()) {
            let low = 16 + 8 * source as u32;
            let bit = |at: u32| (bits(word, low + at, 1) as u8) << source;
            sdwa.src_sel[source] = select(low)?;
            sdwa.sext |= bit(3);
            inst.neg |= bit(4);
            inst.abs |= bit(5);
            if bit(7) != 0 && !is_gfx8 {
                codes[source] -= FIRST_VGPR;
                ensure(codes[source] != 255, "this form cannot have a literal")?;
            }
        }
        (inst.form, inst.sdwa) = (Form::Sdwa, sdwa);
        Ok(())
    }

    /// If `marker` announces a DPP dword, reads it. Returns the code of the first source.
    pub(super) fn dpp(&mut self, marker: u32, inst: &mut Inst) -> Result<u32> {
        let is_short = inst.form == Form::E32;
        if marker == DPP16 {
            let word = self.next()?;
            inst.form = if is_short { Form::Dpp16 } else { Form::E64Dpp16 };
            inst.dpp = Dpp {
                control: bits(word, 8, 9),
                row_mask: bits(word, 28, 4) as u8,
                bank_mask: bits(word, 24, 4) as u8,
                bound_ctrl: bits(word, 19, 1) != 0,
                fetch_inactive: bits(word, 18, 1) != 0 && self.target.has(Feature::Dpp8),
            };
            if is_short {
                inst.neg = (bits(word, 20, 1) | bits(word, 22, 1) << 1) as u8;
                inst.abs = (bits(word, 21, 1) | bits(word, 23, 1) << 1) as u8;
            }
            return Ok(FIRST_VGPR + bits(word, 0, 8));
        }
        if !matches!(marker, DPP8 | DPP8_FETCH_INACTIVE) || !self.target.has(Feature::Dpp8) {
            return Ok(marker);
        }
        let word = self.next()?;
        inst.form = if is_short { Form::Dpp8 } else { Form::E64Dpp8 };
        inst.dpp = Dpp { fetch_inactive: marker == DPP8_FETCH_INACTIVE, ..Dpp::new(word >> 8) };
        Ok(FIRST_VGPR + bits(word, 0, 8))
    }

    pub(super) fn interpolated(op: Op, code: u32) -> Result<Operand> {
        if op != Op::V_INTERP_MOV_F32 {
            return vector_reg(code & 0xff, 1, false);
        }
        ensure(code < 3, "there is no such interpolation parameter")
            .map(|()| Operand::int(code as i32))
    }

    pub(super) fn vintrp(&mut self, word: u32, inst: &mut Inst) -> Result<()> {
        let op = self.target.row_by_opcode(Encoding::Vintrp, bits(word, 16, 2))?.op;
        let wide = Inst::new(
            op,
            &[vector_reg(bits(word, 18, 8), 1, false)?],
            &[Self::interpolated(op, bits(word, 0, 8))?],
        );
        *inst = Inst { form: Form::E32, imm: bits(word, 8, 8) as u16, ..wide };
        Ok(())
    }

    pub(super) fn ldsdir(&mut self, word: u32, inst: &mut Inst) -> Result<()> {
        let op = self.target.row_by_opcode(Encoding::Ldsdir, bits(word, 20, 2))?.op;
        *inst = Inst::new(op, &[vector_reg(bits(word, 0, 8), 1, false)?], &[]);
        inst.imm = if op == Op::LDS_PARAM_LOAD { bits(word, 8, 8) as u16 } else { 0 };
        inst.wait = bits(word, 16, 4) as u8;
        let has_source_wait = self.target.generation() == Generation::Gfx12;
        inst.flags.set(Flags::WAIT_VM_VSRC, has_source_wait && bits(word, 23, 1) != 0);
        Ok(())
    }
}
