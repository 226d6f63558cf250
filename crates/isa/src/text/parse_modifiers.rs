//! Reads what follows the operands.

use super::cursor::{Cursor, Result, error_at};
use super::names;
use super::print_modifiers::{op_sel_entries, selects_result_byte, swap_byte_select};
use crate::codec::vop3;
use crate::table::{Row, Traits};
use crate::{
    Class, DppControl, Encoding, Feature, Flags, Form, Generation, Inst, Omod, Op, Scope, Select,
    Unused,
};

/// Each of these returns false for a name that it does not know, or that `row` does not take.
type Reader<'a> = fn(&mut Cursor<'a>, &str, &Row, &mut Inst) -> Result<bool>;

impl<'a> Cursor<'a> {
    /// Reads one modifier into `inst`, if one comes next. SDWA and DPP set `inst.form`.
    pub(super) fn modifier(
        &mut self,
        row: &Row,
        inst: &mut Inst,
        has_operands: bool,
    ) -> Result<bool> {
        let (start, name) = (self.at, self.peek_word());
        if name.len() < 2 || row.op.is(Class::SALU) {
            return Ok(false);
        }
        if self.byte_after(name.len()) != b':' {
            let is_flag =
                (has_operands || row.op.is(Class::DS | Class::CACHE)) && self.flag(name, row, inst);
            self.advance(if is_flag { name.len() } else { 0 });
            return Ok(is_flag);
        }
        self.word();
        self.expect(b':')?;
        let readers: &[Reader<'a>] = match row.op.is(Class::VALU | Class::LDSDIR) {
            true => &[
                Self::alu_modifier,
                Self::dpp_modifier,
                Self::sdwa_modifier,
                Self::matrix_modifier,
            ],
            false => &[Self::memory_modifier],
        };
        for reader in readers {
            if reader(self, name, row, inst)? {
                return Ok(true);
            }
        }
        error_at(
            start,
            format!("`{}` does not take `{name}` on {}", row.mnemonic(), self.target.name()),
        )
    }

    fn flag(&self, name: &str, row: &Row, inst: &mut Inst) -> bool {
        if row.op.is(Class::VALU) {
            match name {
                "clamp" => inst.clamp = true,
                "row_mirror" => {
                    (inst.form, inst.dpp.control) = (Form::Dpp16, DppControl::RowMirror.bits())
                }
                "row_half_mirror" => {
                    (inst.form, inst.dpp.control) = (Form::Dpp16, DppControl::RowHalfMirror.bits())
                }
                "high" if row.has(Traits::HIGH) => inst.flags |= Flags::HIGH,
                "matrix_a_reuse" if row.has(Traits::REUSE) => inst.flags |= Flags::MATRIX_A_REUSE,
                "matrix_b_reuse" if row.has(Traits::REUSE) => inst.flags |= Flags::MATRIX_B_REUSE,
                _ => return false,
            }
            return true;
        }
        let is_renamed = self.target.has(Feature::ScopeBits) && row.encoding != Encoding::Smem;
        let renamed = names::SCOPE_FLAGS.iter().filter(|_| is_renamed);
        let others = names::FLAGS.iter().filter(|(_, flag)| {
            !is_renamed || !flag.intersects(Flags::GLC | Flags::SLC | Flags::SCC)
        });
        let cleared = name.strip_prefix("no");
        let flag = renamed.chain(others).find(|(known, _)| *known == cleared.unwrap_or(name));
        flag.inspect(|(_, flag)| inst.flags.set(*flag, cleared.is_none())).is_some()
    }

    fn memory_modifier(&mut self, name: &str, row: &Row, inst: &mut Inst) -> Result<bool> {
        let has_two = row.op.is(Class::TWO_ADDRESSES);
        match (name, row.encoding) {
            ("offset", _) if row.op == Op::DS_SWIZZLE_B32 && self.eat_call("swizzle") => {
                inst.offset = self.swizzle()?.into()
            }
            ("offset" | "inst_offset", encoding)
                if !has_two && !matches!(encoding, Encoding::Image | Encoding::Export) =>
            {
                inst.offset = self.int(i32::MIN.into()..=i32::MAX.into())? as i32;
                let is_spelled_out = encoding == Encoding::Smem
                    && inst.offset == 0
                    && self.target.generation() == Generation::Gfx9;
                inst.flags.set(Flags::ZERO_OFFSET, is_spelled_out);
            }
            ("offset0", _) if has_two => inst.offset = self.small(255)?.into(),
            ("offset1", _) if has_two => inst.offset1 = self.small(255)?,
            ("format", Encoding::Mtbuf) => inst.imm = self.buffer_format()?,
            ("dfmt", Encoding::Mtbuf) => inst.imm = inst.imm & !15 | u16::from(self.small(15)?),
            ("nfmt", Encoding::Mtbuf) => inst.imm = inst.imm & 15 | u16::from(self.small(7)?) << 4,
            ("dmask", Encoding::Image) => inst.dmask = self.small(15)?,
            ("dim", Encoding::Image) if self.target.generation() >= Generation::Gfx10 => {
                self.advance(if self.rest().starts_with("SQ_RSRC_IMG_") {
                    "SQ_RSRC_IMG_".len()
                } else {
                    0
                });
                inst.dim = self.choice(&names::DIMS, 7)?;
            }
            ("th" | "scope", encoding)
                if encoding == Encoding::Ds || !self.target.has(Feature::TemporalHints) =>
            {
                return Ok(false);
            }
            ("th", _) => inst.th = self.temporal_hint(row.op)?,
            ("scope", _) => inst.scope = Scope::from_bits(self.choice(&names::SCOPES, 3)?.into()),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn temporal_hint(&mut self, op: Op) -> Result<u8> {
        let (start, word) = (self.at, self.word());
        let (prefix, hints) = match op {
            _ if op.is(Class::ATOMIC) => ("TH_ATOMIC_", &names::ATOMIC_HINTS),
            _ if op.is(Class::STORE) => ("TH_STORE_", &names::STORE_HINTS),
            _ => ("TH_LOAD_", &names::LOAD_HINTS),
        };
        let hint = match word.strip_prefix(prefix) {
            _ if word == "TH_DEFAULT" => Some(0),
            Some("RT_RETURN") if op.is(Class::ATOMIC) => Some(1),
            Some("BYPASS" | "RT_WB") if !op.is(Class::ATOMIC) => Some(3),
            Some(name) if name != "RESERVED" => hints.iter().position(|hint| *hint == name),
            _ => None,
        };
        hint.map_or_else(
            || error_at(start, format!("expected a temporal hint such as {prefix}NT")),
            |hint| Ok(hint as u8),
        )
    }

    fn bits(&mut self) -> Result<u8> {
        self.packed_list(4, 1).map(|(bits, _)| bits as u8)
    }

    fn alu_modifier(&mut self, name: &str, row: &Row, inst: &mut Inst) -> Result<bool> {
        let is_packed = row.encoding == Encoding::Vop3p && !row.op.is(Class::MIX | Class::MFMA);
        match name {
            "op_sel" if vop3::op_sel_bits(row) != 0 => {
                if inst.form == Form::Native && row.has_e32() {
                    inst.form = Form::E64;
                }
                let written = self.bits()?;
                let entries = op_sel_entries(row).into_iter().enumerate();
                inst.op_sel |= entries
                    .filter(|(at, _)| written >> at & 1 != 0)
                    .fold(0, |bits, (_, bit)| bits | bit);
            }
            "op_sel_hi" if row.has(Traits::OP_SEL_HI) => {
                let own = vop3::op_sel_hi_bits(row);
                inst.op_sel_hi = self.bits()? & own | inst.op_sel_hi & !own;
            }
            "neg_lo" if is_packed => inst.neg = self.bits()? & ((1 << row.source_count()) - 1),
            "neg_hi" if is_packed => inst.neg_hi = self.bits()? & ((1 << row.source_count()) - 1),
            "mul" | "div" => {
                let start = self.at;
                inst.omod = match (name, self.small(4)?) {
                    (_, 1) => Omod::None,
                    ("mul", 2) => Omod::Mul2,
                    ("mul", 4) => Omod::Mul4,
                    ("div", 2) => Omod::Div2,
                    _ => return error_at(start, "the output modifiers are mul:2, mul:4 and div:2"),
                };
            }
            "byte_sel" if row.has(Traits::BYTE_SEL) => {
                let byte = self.small(3)?;
                inst.op_sel |=
                    if selects_result_byte(row.op) { byte << 2 } else { swap_byte_select(byte) };
            }
            "scale_sel" if row.has(Traits::SCALE_SEL) => inst.op_sel = self.small(15)?,
            "bitop3" if row.has(Traits::BITOP3) => inst.imm = self.small(255)?.into(),
            "wait_exp" if row.encoding == Encoding::Vinterp => inst.wait = self.small(7)?,
            "wait_vdst" | "wait_va_vdst" if row.encoding == Encoding::Ldsdir => {
                inst.wait = self.small(15)?
            }
            "wait_vm_vsrc"
                if row.encoding == Encoding::Ldsdir
                    && self.target.generation() == Generation::Gfx12 =>
            {
                inst.flags.set(Flags::WAIT_VM_VSRC, self.small(1)? != 0)
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn full_list(&mut self, count: u32, width: u32) -> Result<u32> {
        let start = self.at;
        match self.packed_list(count, width)? {
            (packed, length) if length == count => Ok(packed),
            _ => error_at(start, format!("the list must have {count} entries")),
        }
    }

    fn dpp_modifier(&mut self, name: &str, _: &Row, inst: &mut Inst) -> Result<bool> {
        use DppControl::*;
        let has_broadcasts = self.target.has(Feature::DppBroadcast);
        let control = match name {
            "dpp8" => {
                (inst.form, inst.dpp.control) = (Form::Dpp8, self.full_list(8, 3)?);
                return Ok(true);
            }
            "quad_perm" => QuadPerm(self.full_list(4, 2)? as u8),
            "row_shl" => RowShl(self.int(1..=15)? as u8),
            "row_shr" => RowShr(self.int(1..=15)? as u8),
            "row_ror" => RowRor(self.int(1..=15)? as u8),
            "wave_shl" => self.int(1..=1).map(|_| WaveShl1)?,
            "wave_rol" => self.int(1..=1).map(|_| WaveRol1)?,
            "wave_shr" => self.int(1..=1).map(|_| WaveShr1)?,
            "wave_ror" => self.int(1..=1).map(|_| WaveRor1)?,
            "row_bcast" => match (self.at, self.small(31)?) {
                (_, 15) => RowBcast15,
                (_, 31) => RowBcast31,
                (start, _) => return error_at(start, "`row_bcast` is 15 or 31"),
            },
            "row_newbcast" if has_broadcasts => RowShare(self.small(15)?),
            "row_share" if !has_broadcasts => RowShare(self.small(15)?),
            "row_xmask" => RowXmask(self.small(15)?),
            _ => return self.dpp_option(name, inst),
        };
        (inst.form, inst.dpp.control) = (Form::Dpp16, control.bits());
        Ok(true)
    }

    fn dpp_option(&mut self, name: &str, inst: &mut Inst) -> Result<bool> {
        match name {
            "row_mask" if inst.form == Form::Dpp16 => inst.dpp.row_mask = self.small(15)?,
            "bank_mask" if inst.form == Form::Dpp16 => inst.dpp.bank_mask = self.small(15)?,
            // Old assemblers wrote the set bit as `bound_ctrl:0`, so both values set it.
            "bound_ctrl" if inst.form == Form::Dpp16 => {
                inst.dpp.bound_ctrl = self.small(1).map(|_| true)?
            }
            "fi" if inst.form.is_dpp() => inst.dpp.fetch_inactive = self.small(1)? == 1,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn sdwa_modifier(&mut self, name: &str, row: &Row, inst: &mut Inst) -> Result<bool> {
        let select = match name {
            "dst_unused" if row.has_dst_sel() => {
                (inst.form, inst.sdwa.dst_unused) =
                    (Form::Sdwa, Unused::ALL[usize::from(self.choice(&names::UNUSED, 2)?)]);
                return Ok(true);
            }
            "dst_sel" if row.has_dst_sel() => &mut inst.sdwa.dst_sel,
            "src0_sel" => &mut inst.sdwa.src_sel[0],
            "src1_sel" if row.src[1].is_used() => &mut inst.sdwa.src_sel[1],
            _ => return Ok(false),
        };
        *select = Select::ALL[usize::from(self.choice(&names::SELECTS, 6)?)];
        inst.form = Form::Sdwa;
        Ok(true)
    }

    fn matrix_modifier(&mut self, name: &str, row: &Row, inst: &mut Inst) -> Result<bool> {
        let (is_mfma, is_scaled) = (row.op.is(Class::MFMA), row.op.is(Class::SCALED));
        match name {
            "cbsz" if is_mfma => inst.cbsz = self.small(7)?,
            "abid" if is_mfma && !vop3::has_formats(row.op) => inst.abid = self.small(15)?,
            "blgp" if row.has(Traits::BLGP) => inst.blgp = self.small(7)?,
            "neg" if row.has(Traits::BLGP_NEG) => inst.blgp = self.bits()?,
            _ if is_mfma => return Ok(false),
            "index_key" if row.has(Traits::INDEX_KEY) => inst.op_sel = self.small(3)?,
            "matrix_a_fmt" if vop3::has_formats(row.op) => {
                inst.cbsz = self.choice(&names::MATRIX_FORMATS, 7)?
            }
            "matrix_b_fmt" if vop3::has_formats(row.op) => {
                inst.blgp = self.choice(&names::MATRIX_FORMATS, 7)?
            }
            "matrix_a_scale" if is_scaled => inst.op_sel = self.choice(&names::SCALE_ROWS, 1)?,
            "matrix_b_scale" if is_scaled => inst.op_sel_hi = self.choice(&names::SCALE_ROWS, 1)?,
            "matrix_a_scale_fmt" if is_scaled => {
                inst.imm |= u16::from(self.choice(&names::SCALE_FORMATS, 3)?)
            }
            "matrix_b_scale_fmt" if is_scaled => {
                inst.imm |= u16::from(self.choice(&names::SCALE_FORMATS, 3)?) << 2
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
