//! Prints mnemonics and operands.

use std::fmt::{self, Write};

use super::names::{self, name_of};
use super::syntax::{Item, items, written_type};
use crate::codec::dual::{Place, places};
use crate::codec::image;
use crate::imm::{DelayAlu, Depctr, HwReg, Waitcnt};
use crate::table::{Kinds, Row};
use crate::{
    Class, Encoding, Family, Flags, Form, Generation, Half, Inline, Inst, Op, Operand, Reg, Target,
    Type, slot,
};

pub(super) struct Printer<'a> {
    pub inst: &'a Inst,
    pub target: Target,
    pub out: &'a mut String,
    symbol: &'a dyn Fn(u32, &mut String),
    /// Whether 16-bit operands are written `v1.l` and `v1.h`.
    pub names_halves: bool,
}

impl Inst {
    /// The text in LLVM's syntax, with symbol N written as `symbolN`.
    pub fn display(&self, target: Target) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let mut text = String::new();
            self.print(target, &mut text, &|symbol, out| *out += &format!("symbol{symbol}"));
            f.pad(&text)
        })
    }

    /// Appends the text in LLVM's syntax. `symbol` appends the text of an [`Operand::Symbol`].
    pub fn print(&self, target: Target, out: &mut String, symbol: &dyn Fn(u32, &mut String)) {
        let mut printer = Printer { inst: self, target, out, symbol, names_halves: false };
        let written = match (self.halves(), target.row(self.op)) {
            (Some(halves), _) => printer.dual(&halves),
            (None, Ok(row)) => printer.plain(row),
            (None, Err(_)) => printer.unsupported(),
        };
        written.expect("a string takes any text");
    }
}

/// Whether only `v1.h` can say what the instruction does, for want of an `op_sel`.
fn needs_halves(inst: &Inst, row: &Row) -> bool {
    let written = row.op_sel.iter().fold(0, |bits, bit| bits | bit);
    let high = (0..3).fold(u8::from(inst.dst_is_high()) << 3, |bits, slot| {
        bits | u8::from(inst.src_is_high(slot)) << slot
    });
    let has_op_sel = matches!(row.form(inst.form), Form::E64 | Form::E64Dpp16 | Form::E64Dpp8);
    high & row.half_bits() & !if has_op_sel { written } else { 0 } != 0
        || inst.op == Op::V_SWAP_B16
        || inst.op == Op::V_MOV_B16
}

impl Printer<'_> {
    fn plain(&mut self, row: &Row) -> fmt::Result {
        let inst = self.inst;
        let form = row.form(inst.form);
        self.names_halves =
            row.half_bits() != 0 && (self.target.real_true16 || needs_halves(inst, row));
        *self.out += row.mnemonic();
        *self.out += match form {
            Form::E32 if row.has_e64() && row.source_count() > 0 => "_e32",
            Form::E64 if row.has_e32() => "_e64",
            Form::Sdwa => "_sdwa",
            Form::Dpp16 | Form::Dpp8 => "_dpp",
            Form::E64Dpp16 | Form::E64Dpp8 => "_e64_dpp",
            _ => "",
        };
        let has_result = inst.dst[0].is_some() || !inst.op.is(Class::VMEM);
        let mut separator = " ";
        for &item in items(row, has_result, inst.src[slot::BASE].is_some(), self.target).as_slice()
        {
            if inst.op == Op::S_ENDPGM && inst.imm == 0 {
                break;
            }
            *self.out += separator;
            separator =
                if row.encoding == Encoding::Export && item == Item::Imm { " " } else { ", " };
            self.item(item, row)?;
        }
        self.modifiers(row, form)
    }

    /// For messages about an instruction that the processor lacks.
    fn unsupported(&mut self) -> fmt::Result {
        *self.out += self.inst.op.name();
        for (index, &operand) in self
            .inst
            .dst
            .iter()
            .chain(&self.inst.src)
            .filter(|operand| operand.is_some())
            .enumerate()
        {
            *self.out += if index == 0 { " " } else { ", " };
            self.operand(operand, Type::I32, true)?;
        }
        Ok(())
    }

    fn dual(&mut self, halves: &[Inst; 2]) -> fmt::Result {
        let form = self.inst.form;
        for (index, half) in halves.iter().enumerate() {
            *self.out += if index == 0 { "" } else { " :: " };
            *self.out +=
                self.target.dual(half.op, form).map_or(half.op.name(), |dual| dual.mnemonic);
            *self.out += " ";
            self.operand(half.dst[0], Type::I32, false)?;
            for (slot, place) in places(half.op, form).into_iter().enumerate() {
                if matches!(place, Place::Field(_) | Place::Literal) {
                    *self.out += ", ";
                    self.modified(
                        half.src[slot],
                        half.src_type(slot),
                        place == Place::Literal,
                        [half.neg >> slot & 1 != 0, false],
                    )?;
                }
            }
            if half.op == Op::V_BITOP3_B32 && half.imm != 0 {
                write!(self.out, " bitop3:{:#x}", half.imm)?;
            }
        }
        Ok(())
    }

    fn item(&mut self, item: Item, row: &Row) -> fmt::Result {
        let inst = self.inst;
        match item {
            Item::Dst(index) => self.operand(
                self.with_half(
                    inst.dst[index],
                    index == 0 && row.dst[0].has(Kinds::HALF),
                    inst.dst_is_high(),
                ),
                Type::I32,
                false,
            ),
            Item::Src(0) if inst.op == Op::V_INTERP_MOV_F32 => {
                let parameter =
                    inst.src_constant(0).and_then(|number| names::PARAMETERS.get(number as usize));
                self.out.write_str(parameter.unwrap_or(&"?"))
            }
            Item::Src(slot::SOFFSET) if inst.op.is(Class::BUFFER | Class::SMEM) => {
                self.scalar_offset()
            }
            Item::Src(index) if inst.op == Op::TENSOR_SAVE && inst.src[index].is_none() => {
                self.out.write_str("null")
            }
            Item::Src(index) => self.source(index, row),
            Item::Imm => self.immediate(row),
            Item::Attribute => write!(
                self.out,
                "attr{}.{}",
                inst.imm >> 2,
                ['x', 'y', 'z', 'w'][usize::from(inst.imm & 3)]
            ),
            Item::ScalarOffset if inst.src[slot::SOFFSET].reg().is_some() => self.scalar_offset(),
            Item::ScalarOffset | Item::Offset => self.signed_hex(inst.offset),
            Item::ImageAddress => self.image_address(row),
        }
    }

    pub(super) fn signed_hex(&mut self, value: i32) -> fmt::Result {
        write!(self.out, "{}{:#x}", if value < 0 { "-" } else { "" }, value.unsigned_abs())
    }

    fn scalar_offset(&mut self) -> fmt::Result {
        match self.inst.src[slot::SOFFSET] {
            Operand::None | Operand::ZERO if self.target.generation() == Generation::Gfx12 => {
                self.out.write_str("null")
            }
            Operand::None => self.out.write_str("0"),
            operand => self.operand(operand, Type::I32, false),
        }
    }

    fn image_address(&mut self, row: &Row) -> fmt::Result {
        let tuples: Vec<Reg> =
            image::address_tuples(self.inst, row, self.target).flatten().collect();
        if !image::is_scattered(self.inst, self.target) || tuples.len() < 2 {
            return self.operand(self.inst.src[slot::ADDR], Type::I32, false);
        }
        let texts: Vec<String> = tuples.iter().map(Reg::to_string).collect();
        write!(self.out, "[{}]", texts.join(", "))
    }

    fn with_half(&self, operand: Operand, has_half: bool, is_high: bool) -> Operand {
        match operand {
            Operand::Reg(reg) if has_half && self.names_halves && reg.is_vgpr() => {
                reg.with_half(if is_high { Half::Hi } else { Half::Lo }).into()
            }
            Operand::Reg(reg) => reg.with_half(Half::Full).into(),
            _ => operand,
        }
    }

    fn source(&mut self, index: usize, row: &Row) -> fmt::Result {
        let (inst, shape) = (self.inst, row.src[index]);
        let operand = self.with_half(
            inst.src[index],
            shape.has(Kinds::HALF),
            index < 3 && inst.src_is_high(index),
        );
        let has = |bits: u8| bits >> index & 1 != 0;
        let is_listed = row.encoding == Encoding::Vop3p && !inst.op.is(Class::MIX);
        if inst.form == Form::Sdwa && has(inst.sdwa.sext)
            || inst.form != Form::Sdwa && has(inst.neg & row.sext & !row.neg)
        {
            *self.out += "sext(";
            self.operand(operand, inst.src_type(index), false)?;
            return self.out.write_str(")");
        }
        self.modified(
            operand,
            written_type(row, index, true),
            shape.has(Kinds::ALWAYS_LITERAL),
            [has(inst.neg) && !is_listed, has(inst.abs)],
        )
    }

    fn modified(
        &mut self,
        operand: Operand,
        ty: Type,
        always_literal: bool,
        [neg, abs]: [bool; 2],
    ) -> fmt::Result {
        let (before, after) = match (neg, abs) {
            (false, false) => ("", ""),
            (false, true) => ("|", "|"),
            (true, true) => ("-|", "|"),
            // A minus sign would be read as part of the constant.
            (true, false) if operand.reg().is_none() => ("neg(", ")"),
            (true, false) => ("-", ""),
        };
        *self.out += before;
        self.operand(operand, ty, always_literal)?;
        self.out.write_str(after)
    }

    fn operand(&mut self, operand: Operand, ty: Type, always_literal: bool) -> fmt::Result {
        match operand {
            Operand::None | Operand::Vgprs(_) => self.out.write_str("off"),
            Operand::Reg(reg) => write!(self.out, "{reg}"),
            Operand::Inline(inline) => match inline.as_int() {
                Some(value) => write!(self.out, "{value}"),
                None if inline.code() == 248 && ty.constant_bits(self.target) == 64 => {
                    self.out.write_str("0.15915494309189532")
                }
                None => self.out.write_str(names::FLOATS[usize::from(inline.code() - 240)]),
            },
            Operand::Literal(bits) if ty.is_16_bit() && bits > 0xffff => match bits as i32 {
                value @ -0x8000..0 if always_literal || value < -16 => self.signed_hex(value),
                _ if ty == Type::I16 && f32::from_bits(bits).is_normal() => {
                    write!(self.out, "{:?}", f32::from_bits(bits))
                }
                _ => write!(self.out, "{bits:#x}"),
            },
            Operand::Literal(bits) if !always_literal && self.reads_as_other(bits, ty) => {
                write!(self.out, "lit({bits:#x})")
            }
            Operand::Literal(bits) => write!(self.out, "{bits:#x}"),
            Operand::Literal64(low) => {
                let bits = (self.inst.offset as u64) << 32 | u64::from(low);
                match always_literal && low == 0 {
                    true => write!(self.out, "{:#x}", bits >> 32),
                    false => write!(self.out, "lit64({bits:#x})"),
                }
            }
            Operand::Symbol(symbol) => {
                (self.symbol)(symbol, self.out);
                Ok(())
            }
        }
    }

    /// Whether an assembler would take this number for an inline constant or a 64-bit literal.
    fn reads_as_other(&self, bits: u32, ty: Type) -> bool {
        let ty = if ty == Type::I16 { Type::I32 } else { ty };
        let is_wide_integer =
            self.target.family() == Family::Gfx125 && ty == Type::I64 && bits >> 31 != 0;
        is_wide_integer
            || Inline::from_bits(bits.into(), ty, self.target).is_some()
            || ty == Type::F64
                && Inline::from_bits(u64::from(bits) << 32, ty, self.target).is_some()
    }

    fn immediate(&mut self, row: &Row) -> fmt::Result {
        let (inst, imm) = (self.inst, self.inst.imm);
        match inst.op {
            op if op.is(Class::BRANCH) => {
                match inst.src.iter().find(|operand| matches!(operand, Operand::Symbol(_))) {
                    Some(&symbol) => self.operand(symbol, Type::I32, false),
                    None => write!(self.out, "{}", imm as i16),
                }
            }
            Op::S_WAITCNT => self.waitcnt(),
            Op::S_WAITCNT_DEPCTR => self.depctr(),
            Op::S_DELAY_ALU => self.delay(),
            Op::S_GETREG_B32 | Op::S_SETREG_B32 | Op::S_SETREG_IMM32_B32 => {
                self.hardware_register()
            }
            Op::S_SENDMSG | Op::S_SENDMSGHALT | Op::S_SENDMSG_RTN_B32 | Op::S_SENDMSG_RTN_B64 => {
                let needs_operation = imm == 15
                    || matches!(imm, 2 | 3) && self.target.generation() < Generation::Gfx11;
                match name_of(names::MESSAGES, imm, self.target).filter(|_| !needs_operation) {
                    Some(name) => write!(self.out, "sendmsg({name})"),
                    None => write!(self.out, "{imm:#x}"),
                }
            }
            Op::S_SET_GPR_IDX_ON | Op::S_SET_GPR_IDX_MODE if imm < 16 => {
                let modes: Vec<&str> = (0..4)
                    .filter(|bit| imm >> bit & 1 != 0)
                    .map(|bit| names::INDEX_MODES[bit])
                    .collect();
                write!(self.out, "gpr_idx({})", modes.join(","))
            }
            Op::EXP => match names::EXPORT_TARGETS
                .iter()
                .find(|(_, first, count)| (*first..first + count).contains(&imm))
            {
                Some((name, _, 1)) => self.out.write_str(name),
                Some((name, first, _)) => write!(self.out, "{name}{}", imm - first),
                None => write!(self.out, "invalid_target_{imm}"),
            },
            _ if row.encoding == Encoding::Sopk || imm > 64 => write!(self.out, "{imm:#x}"),
            _ => write!(self.out, "{imm}"),
        }
    }

    /// Writes `name(value)` for each part, or the immediate itself if `is_exact` is false.
    fn parts(
        &mut self,
        is_exact: bool,
        separator: &str,
        parts: impl Iterator<Item = (&'static str, impl fmt::Display)>,
    ) -> fmt::Result {
        let start = self.out.len();
        for (index, (name, value)) in parts.filter(|_| is_exact).enumerate() {
            write!(self.out, "{}{name}({value})", if index == 0 { "" } else { separator })?;
        }
        if self.out.len() == start { write!(self.out, "{:#x}", self.inst.imm) } else { Ok(()) }
    }

    fn waitcnt(&mut self) -> fmt::Result {
        let (counts, max) =
            (Waitcnt::decode(self.inst.imm, self.target), Waitcnt::max(self.target));
        let fields = [
            ("vmcnt", counts.vm, max.vm),
            ("expcnt", counts.exp, max.exp),
            ("lgkmcnt", counts.lgkm, max.lgkm),
        ];
        let waits = fields
            .into_iter()
            .filter(|(_, count, max)| count < max)
            .map(|(name, count, _)| (name, count));
        self.parts(counts.encode(self.target) == self.inst.imm, " ", waits)
    }

    fn depctr(&mut self) -> fmt::Result {
        let (imm, all) = (self.inst.imm, Depctr::no_wait(self.target));
        let waits = Depctr::ALL.into_iter().filter(|field| field.get(imm) < field.get(all));
        self.parts(imm & !all == 0, " ", waits.map(|field| (field.name(), field.get(imm))))
    }

    fn delay(&mut self) -> fmt::Result {
        let delay = DelayAlu::decode(self.inst.imm);
        let fields = [
            ("instid0", &names::DELAYS[..], delay.first),
            ("instskip", &names::SKIPS[..], delay.skip),
            ("instid1", &names::DELAYS[..], delay.second),
        ];
        let is_exact = delay.encode() == self.inst.imm
            && fields.iter().all(|(_, names, value)| usize::from(*value) < names.len());
        let named = fields
            .into_iter()
            .filter(|field| field.2 != 0)
            .filter_map(|(name, names, value)| Some((name, *names.get(usize::from(value))?)));
        self.parts(is_exact, " | ", named)
    }

    fn hardware_register(&mut self) -> fmt::Result {
        let register = HwReg::decode(self.inst.imm);
        match name_of(names::HARDWARE_REGISTERS, register.id.into(), self.target) {
            Some(name) => write!(self.out, "hwreg(HW_REG_{name}")?,
            None => write!(self.out, "hwreg({}", register.id)?,
        }
        if (register.offset, register.width) != (0, 32) {
            write!(self.out, ", {}, {}", register.offset, register.width)?;
        }
        self.out.write_str(")")
    }

    pub(super) fn flags(&mut self, names: &[(&str, Flags)], flags: Flags) {
        for (name, _) in names.iter().filter(|(_, flag)| flags.contains(*flag)) {
            *self.out += " ";
            *self.out += name;
        }
    }
}
