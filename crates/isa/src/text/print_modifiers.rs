//! Prints what follows the operands, in the order that LLVM's assembler wants.

use std::fmt::{self, Write};

use super::names;
use super::print::Printer;
use crate::codec::{image, memory, vop3};
use crate::table::{Row, Traits};
use crate::{Class, DppControl, Encoding, Feature, Flags, Form, Generation, Op, Scope, slot};

/// The bits of `op_sel` for `byte_sel:N`, which are also the N for those bits.
pub(super) fn swap_byte_select(bits: u8) -> u8 {
    (bits & 1) << 1 | bits >> 1 & 1
}

/// Whether `byte_sel` picks a byte of the result, rather than of the first source.
pub(super) fn selects_result_byte(op: Op) -> bool {
    op.is(Class::DST_PART)
}

/// The bit of `op_sel` that each written entry stands for.
pub(super) fn op_sel_entries(row: &Row) -> [u8; 4] {
    if row.op_sel != [0; 4]
        && row.half_bits() & !row.op_sel.iter().fold(0, |bits, bit| bits | bit) == 0
        || row.half_bits() == 0
    {
        return row.op_sel;
    }
    let sources = row.source_count().min(3);
    std::array::from_fn(|at| {
        if at < sources {
            1 << at
        } else if at == sources {
            8 & vop3::op_sel_bits(row)
        } else {
            0
        }
    })
}

impl Printer<'_> {
    pub(super) fn modifiers(&mut self, row: &Row, form: Form) -> fmt::Result {
        match row.encoding {
            _ if row.op.is(Class::SALU) => Ok(()),
            Encoding::Ldsdir if self.target.generation() == Generation::Gfx11 => {
                write!(self.out, " wait_vdst:{}", self.inst.wait)
            }
            Encoding::Ldsdir => write!(
                self.out,
                " wait_va_vdst:{} wait_vm_vsrc:{}",
                self.inst.wait,
                u8::from(self.inst.flags.contains(Flags::WAIT_VM_VSRC))
            ),
            _ if row.op.is(Class::VALU) => self.vector_modifiers(row, form),
            _ => self.memory_modifiers(row),
        }
    }

    fn number(&mut self, name: &str, value: impl Into<i64>) -> fmt::Result {
        match value.into() {
            0 => Ok(()),
            value => write!(self.out, " {name}:{value}"),
        }
    }

    fn choice(&mut self, name: &str, names: &[&str], value: u8) -> fmt::Result {
        match names.get(usize::from(value)) {
            Some(choice) if value != 0 => write!(self.out, " {name}:{choice}"),
            _ => self.number(name, value),
        }
    }

    fn list(&mut self, name: &str, values: impl Iterator<Item = u32>) -> fmt::Result {
        write!(self.out, " {name}:")?;
        for (index, value) in values.enumerate() {
            write!(self.out, "{}{value}", if index == 0 { '[' } else { ',' })?;
        }
        self.out.write_str("]")
    }

    /// One entry for each of the low `count` bits, unless they are all as in `default`.
    fn bit_list(&mut self, name: &str, bits: u8, default: u8, count: usize) -> fmt::Result {
        if (bits ^ default) & ((1 << count) - 1) == 0 {
            return Ok(());
        }
        self.list(name, (0..count).map(|at| u32::from(bits >> at & 1)))
    }

    fn vector_modifiers(&mut self, row: &Row, form: Form) -> fmt::Result {
        let inst = self.inst;
        let is_matrix = row.op.is(Class::MFMA | Class::WMMA);
        if !is_matrix {
            self.flags(&names::FLAGS, inst.flags);
        }
        let clamp = if inst.clamp { " clamp" } else { "" };
        let clamps_first = row.encoding == Encoding::Vinterp;
        *self.out += if clamps_first { clamp } else { "" };
        if row.has(Traits::BITOP3) && inst.imm != 0 {
            write!(self.out, " bitop3:{:#x}", inst.imm)?;
        }
        if is_matrix {
            self.matrix_modifiers(row)?;
        } else if matches!(form, Form::E64 | Form::E64Dpp16 | Form::E64Dpp8 | Form::Native) {
            self.selections(row)?;
            self.packed_modifiers(row)?;
        }
        *self.out += if clamps_first { "" } else { clamp };
        *self.out += ["", " mul:2", " mul:4", " div:2"][inst.omod as usize];
        match form {
            Form::Sdwa => self.sdwa(row),
            Form::Dpp16 | Form::E64Dpp16 => self.dpp16(),
            Form::Dpp8 | Form::E64Dpp8 => {
                self.list("dpp8", (0..8).map(|lane| inst.dpp.control >> (3 * lane) & 7))?;
                self.number("fi", inst.dpp.fetch_inactive)
            }
            Form::Native => write!(self.out, " wait_exp:{}", inst.wait),
            _ => Ok(()),
        }
    }

    /// `op_sel`, under whichever name the operation gives it.
    fn selections(&mut self, row: &Row) -> fmt::Result {
        let inst = self.inst;
        let high = (0..3).fold(0, |bits, slot| bits | u8::from(inst.src_is_high(slot)) << slot);
        let result_is_high = inst.dst_is_high() && !row.op.is(Class::DST_HI);
        let mut op_sel = (high | u8::from(result_is_high) << 3) & vop3::op_sel_bits(row);
        if row.has(Traits::SCALE_SEL) {
            return self.number("scale_sel", op_sel);
        } else if row.has(Traits::INDEX_KEY) {
            return self.number("index_key", op_sel);
        }
        let byte = match (row.has(Traits::BYTE_SEL), selects_result_byte(row.op)) {
            (false, _) => 0,
            (true, true) => std::mem::replace(&mut op_sel, inst.op_sel & 3 | high & 3) >> 2,
            (true, false) => {
                swap_byte_select(std::mem::replace(&mut op_sel, u8::from(result_is_high) << 3))
            }
        };
        let is_vgpr =
            [inst.src[0], inst.src[1], inst.src[2], inst.dst[0]].map(|operand| operand.is_vgpr());
        let named = (0..4)
            .fold(0, |bits, at| bits | u8::from(self.names_halves && is_vgpr[at]) << at)
            & row.half_bits();
        if op_sel & !named != 0 {
            let entries = op_sel_entries(row);
            let count = entries.iter().rposition(|&bit| bit != 0).map_or(0, |last| last + 1);
            self.list("op_sel", entries[..count].iter().map(|bit| u32::from(op_sel & bit != 0)))?;
        }
        self.number("byte_sel", byte)
    }

    fn packed_modifiers(&mut self, row: &Row) -> fmt::Result {
        let (inst, count) = (self.inst, row.source_count().min(3));
        if row.has(Traits::OP_SEL_HI) {
            let default = if row.op.is(Class::MIX | Class::SCALED) { 0 } else { 7 };
            self.bit_list("op_sel_hi", inst.op_sel_hi, default, count)?;
        }
        if row.encoding == Encoding::Vop3p && !row.op.is(Class::MIX) {
            self.bit_list("neg_lo", inst.neg, 0, count)?;
            self.bit_list("neg_hi", inst.neg_hi, 0, count)?;
        }
        Ok(())
    }

    fn matrix_modifiers(&mut self, row: &Row) -> fmt::Result {
        let (inst, is_scaled) = (self.inst, row.op.is(Class::SCALED));
        if row.op.is(Class::MFMA) {
            if is_scaled {
                self.bit_list("op_sel", inst.op_sel, 0, 3)?;
                self.list("op_sel_hi", (0..3).map(|at| u32::from((inst.op_sel_hi & 3) >> at & 1)))?;
            }
            self.number("cbsz", inst.cbsz)?;
            self.number("abid", inst.abid)?;
            return if row.has(Traits::BLGP_NEG) {
                self.bit_list("neg", inst.blgp, 0, 3)
            } else {
                self.number("blgp", inst.blgp)
            };
        }
        self.choice("matrix_a_fmt", &names::MATRIX_FORMATS, inst.cbsz)?;
        self.choice("matrix_b_fmt", &names::MATRIX_FORMATS, inst.blgp)?;
        if is_scaled {
            self.choice("matrix_a_scale", &names::SCALE_ROWS, inst.op_sel & 1)?;
            self.choice("matrix_b_scale", &names::SCALE_ROWS, inst.op_sel_hi & 1)?;
            self.choice("matrix_a_scale_fmt", &names::SCALE_FORMATS, inst.imm as u8 & 3)?;
            self.choice("matrix_b_scale_fmt", &names::SCALE_FORMATS, inst.imm as u8 >> 2)?;
        } else {
            self.selections(row)?;
        }
        self.flags(&names::FLAGS, inst.flags);
        self.packed_modifiers(row)
    }

    fn sdwa(&mut self, row: &Row) -> fmt::Result {
        let sdwa = self.inst.sdwa;
        if row.has_dst_sel() {
            let (select, unused) =
                (names::SELECTS[sdwa.dst_sel as usize], names::UNUSED[sdwa.dst_unused as usize]);
            write!(self.out, " dst_sel:{select} dst_unused:{unused}")?;
        }
        for source in (0..2).filter(|&source| row.src[source].is_used()) {
            write!(self.out, " src{source}_sel:{}", names::SELECTS[sdwa.src_sel[source] as usize])?;
        }
        Ok(())
    }

    fn dpp16(&mut self) -> fmt::Result {
        use DppControl::*;
        let dpp = self.inst.dpp;
        let mut word = |name: &str, amount: u8| write!(self.out, " {name}:{amount}");
        match DppControl::from_bits(dpp.control) {
            Some(QuadPerm(lanes)) => {
                self.list("quad_perm", (0..4).map(|lane| u32::from(lanes >> (2 * lane) & 3)))
            }
            Some(RowShl(amount)) => word("row_shl", amount),
            Some(RowShr(amount)) => word("row_shr", amount),
            Some(RowRor(amount)) => word("row_ror", amount),
            Some(WaveShl1) => word("wave_shl", 1),
            Some(WaveRol1) => word("wave_rol", 1),
            Some(WaveShr1) => word("wave_shr", 1),
            Some(WaveRor1) => word("wave_ror", 1),
            Some(RowBcast15) => word("row_bcast", 15),
            Some(RowBcast31) => word("row_bcast", 31),
            Some(RowShare(lane)) if self.target.has(Feature::DppBroadcast) => {
                word("row_newbcast", lane)
            }
            Some(RowShare(lane)) => word("row_share", lane),
            Some(RowXmask(mask)) => word("row_xmask", mask),
            Some(RowMirror) => self.out.write_str(" row_mirror"),
            Some(RowHalfMirror) => self.out.write_str(" row_half_mirror"),
            None => write!(self.out, " invalid_dpp:{:#x}", dpp.control),
        }?;
        write!(self.out, " row_mask:{:#x} bank_mask:{:#x}", dpp.row_mask, dpp.bank_mask)?;
        self.number("bound_ctrl", dpp.bound_ctrl)?;
        self.number("fi", dpp.fetch_inactive)
    }

    fn memory_modifiers(&mut self, row: &Row) -> fmt::Result {
        let (inst, target) = (self.inst, self.target);
        let (mut flags, th) = memory::cache_control(inst, target);
        if row.encoding == Encoding::Mtbuf && inst.imm != 1 {
            self.format()?;
        }
        let addressing = Flags::IDXEN | Flags::OFFEN | Flags::ADDR64;
        self.flags(&names::FLAGS, flags & addressing);
        self.offsets(row)?;
        let before_hints = Flags::UNORM | Flags::SCALE_OFFSET;
        self.flags(
            &names::FLAGS,
            flags & if row.op.is(Class::BVH) { Flags::empty() } else { before_hints },
        );
        self.hints(th)?;
        flags -= addressing | before_hints;
        if row.op == Op::BUFFER_STORE_LDS_B32 {
            self.flags(&names::FLAGS, flags & Flags::LDS);
            flags -= Flags::LDS;
        }
        if target.has(Feature::ScopeBits) && row.encoding != Encoding::Smem {
            self.flags(&names::SCOPE_FLAGS, flags);
            flags -= Flags::SC0 | Flags::NT | Flags::SC1;
        }
        if row.op.is(Class::BVH) {
            flags -= Flags::R128;
        }
        self.flags(&names::FLAGS, flags);
        Ok(())
    }

    fn offsets(&mut self, row: &Row) -> fmt::Result {
        let inst = self.inst;
        match row.encoding {
            Encoding::Smem => {
                let beside_register =
                    inst.src[slot::SOFFSET].reg().is_some() && !row.op.name().contains("prefetch");
                if beside_register && (inst.offset != 0 || inst.flags.contains(Flags::ZERO_OFFSET))
                {
                    *self.out += " offset:";
                    self.signed_hex(inst.offset)?;
                }
                Ok(())
            }
            Encoding::Image if image::is_tensor(row.op) || row.op.is(Class::BVH) => Ok(()),
            Encoding::Image => {
                if inst.dmask != 0 {
                    write!(self.out, " dmask:{:#x}", inst.dmask)?;
                }
                if self.target.generation() < Generation::Gfx10 {
                    return Ok(());
                }
                write!(self.out, " dim:SQ_RSRC_IMG_{}", names::DIMS[usize::from(inst.dim & 7)])
            }
            _ if row.op.is(Class::TWO_ADDRESSES) => {
                self.number("offset0", inst.offset)?;
                self.number("offset1", inst.offset1)
            }
            _ => self.number("offset", inst.offset),
        }
    }

    fn hints(&mut self, th: u8) -> fmt::Result {
        let inst = self.inst;
        let (kind, hints) = match inst.op {
            op if op.is(Class::ATOMIC) => ("ATOMIC", &names::ATOMIC_HINTS),
            op if op.is(Class::STORE) => ("STORE", &names::STORE_HINTS),
            _ => ("LOAD", &names::LOAD_HINTS),
        };
        let bypasses = th == 3 && inst.scope == Scope::System && kind != "ATOMIC";
        if th != 0 {
            write!(
                self.out,
                " th:TH_{kind}_{}",
                if bypasses { "BYPASS" } else { hints[usize::from(th & 7)] }
            )?;
        }
        self.choice("scope", &names::SCOPES, inst.scope as u8)
    }

    fn format(&mut self) -> fmt::Result {
        let format = usize::from(self.inst.imm & 127);
        if self.target.generation() < Generation::Gfx10 {
            let (data, number) =
                (names::DATA_FORMATS[format & 15], names::NUMBER_FORMATS[format >> 4]);
            return match number {
                "RESERVED_6" => write!(self.out, " format:{format}"),
                _ => write!(self.out, " format:[BUF_DATA_FORMAT_{data},BUF_NUM_FORMAT_{number}]"),
            };
        }
        match format.checked_sub(1).and_then(|index| names::unified_formats(self.target).nth(index))
        {
            Some((data, number)) => write!(
                self.out,
                " format:[BUF_FMT_{}_{}]",
                names::DATA_FORMATS[data],
                names::NUMBER_FORMATS[number]
            ),
            None => write!(self.out, " format:{format}"),
        }
    }
}
