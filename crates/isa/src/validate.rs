//! The rules that an instruction must obey beyond fitting its encoding.

use crate::codec::dual::{Place, places};
use crate::codec::{Error, Result, ensure, image, memory, vop3};
use crate::table::{Kinds, Row, Shape, Traits};
use crate::{
    Class, DppControl, Encoding, Family, Feature, Flags, Form, Generation, Implicit, Inst, Omod,
    Op, Operand, Reg, Target, Type, slot,
};

const WRONG_WIDTH: &str = "an operand has the wrong number of registers";

impl Inst {
    /// Checks that the hardware allows the instruction: its encoding, the kinds, widths and alignment
    /// of its operands, its modifiers, the constant bus, and the register banks of a VOPD.
    pub fn validate(&self, target: Target) -> Result<()> {
        self.encode_checked(target).map(drop)
    }

    /// [`Inst::validate`] and [`Inst::encode`] in one.
    pub fn encode_checked(&self, target: Target) -> Result<crate::Encoded> {
        let encoded = self.encode(target)?;
        for reg in self.dst.iter().chain(&self.src).filter_map(|operand| operand.reg()) {
            check_placement(reg, self, target)?;
        }
        if let Some(halves) = self.halves() {
            check_dual(self, &halves, target)?;
            return Ok(encoded);
        }
        let row = target.row(self.op)?;
        if self.op.is(Class::SALU | Class::VALU | Class::LDSDIR) {
            check_alu_operands(self, row, target)?;
        } else if !self.op.is(Class::EXPORT) {
            check_memory(self, row, target)?;
        }
        if self.op.is(Class::VALU) {
            check_modifiers(self, row, target)?;
            check_constant_bus(self, target.constant_bus_limit(self.op), target)?;
        }
        Ok(encoded)
    }
}

fn check_placement(reg: Reg, inst: &Inst, target: Target) -> Result<()> {
    if reg.is_vector() {
        ensure(reg.number() + u16::from(reg.count) <= 256, "the registers run past the last one")?;
        ensure(!reg.is_agpr() || target.has(Feature::Agprs), "this processor has no AGPRs")?;
        let is_exempt = matches!(
            inst.op,
            Op::DS_LOAD_B96_TR_B6 | Op::DS_LOAD_TR6_B96 | Op::GLOBAL_LOAD_TR6_B96
        ) && reg.count == 3;
        let is_aligned = reg.index.is_multiple_of(target.vgpr_alignment(reg.count).into());
        return ensure(
            is_aligned || is_exempt,
            "on this processor a tuple of vector registers starts at an even one",
        );
    }
    let first = if (Reg::FIRST_TTMP..Reg::M0.index).contains(&reg.index) {
        reg.index - Reg::FIRST_TTMP
    } else {
        reg.index
    };
    ensure(
        first.is_multiple_of(target.sgpr_alignment(reg.count).into()),
        "a tuple of scalar registers is not aligned",
    )
}

/// `null` and the read-only sources stand for any width up to 64 bits.
fn has_width(reg: Reg, dwords: u8) -> bool {
    reg.count == dwords
        || reg == Reg::NULL
        || dwords == 2 && reg.is_scalar() && reg.index > Reg::MODE.index
}

fn check_operand(operand: Operand, shape: Shape, dwords: u8, allows_literal: bool) -> Result<()> {
    let (is_allowed, otherwise) = match operand {
        _ if !shape.is_used() => (operand.is_none(), "the operation has too many operands"),
        Operand::None | Operand::Vgprs(_) => (false, "an operand is missing"),
        Operand::Reg(reg) if !has_width(reg, dwords) => (false, WRONG_WIDTH),
        Operand::Reg(reg) if reg.is_agpr() => {
            (shape.has(Kinds::AGPR), "this operand cannot be an AGPR")
        }
        Operand::Reg(reg) if reg.is_vgpr() || reg == Reg::LDS_DIRECT => {
            (shape.has(Kinds::VGPR), "this operand cannot be a VGPR")
        }
        Operand::Reg(_) => (shape.has(Kinds::SCALAR), "this operand cannot be a scalar register"),
        Operand::Inline(_) => (shape.has(Kinds::INLINE), "this operand cannot be a constant"),
        _ => (
            allows_literal || shape.has(Kinds::LITERAL | Kinds::ALWAYS_LITERAL),
            "this operand cannot be a literal",
        ),
    };
    ensure(is_allowed, otherwise)
}

fn check_alu_operands(inst: &Inst, row: &Row, target: Target) -> Result<()> {
    for (index, &operand) in inst.dst.iter().enumerate() {
        check_operand(operand, row.dst[index], row.dst_dwords(index, target), false)?;
    }
    if matches!(row.encoding, Encoding::Sopp | Encoding::Sopk) && inst.op.is(Class::BRANCH) {
        return Ok(());
    }
    let is_short = row.form(inst.form) == Form::E32;
    for (index, (&operand, &shape)) in inst.src.iter().zip(&row.src).enumerate() {
        if index == 2 && inst.op.is(Class::ACCUMULATES) {
            let same =
                |reg: Reg| inst.dst[0].reg().is_some_and(|dst| dst.indices() == reg.indices());
            ensure(operand.reg().is_some_and(same), "the accumulator must be the destination")?;
        } else if inst.op != Op::V_INTERP_MOV_F32 {
            let allows_literal = is_short && index == 0 && shape.has(Kinds::INLINE);
            check_operand(
                operand,
                shape,
                vop3::source_dwords(inst, row, index, target),
                allows_literal,
            )?;
            ensure(
                index == 0 || operand != Reg::LDS_DIRECT.into(),
                "only the first source can be `lds_direct`",
            )?;
        }
    }
    match (inst.dst[0], inst.src[2]) {
        (Operand::Reg(d), Operand::Reg(c))
            if inst.op.is(Class::MFMA) && !inst.op.is(Class::SPARSE) =>
        {
            ensure(
                d.is_agpr() == c.is_agpr(),
                "an MFMA's result and accumulator must be in the same register file",
            )?;
            ensure(
                d == c || d.count <= 4 || !d.overlaps(c),
                "an MFMA's accumulator must not partly overlap its result",
            )
        }
        _ => Ok(()),
    }
}

fn check_modifiers(inst: &Inst, row: &Row, target: Target) -> Result<()> {
    const NO_MODIFIER: &str = "the operation does not have this modifier";
    let form = row.form(inst.form);
    let is_interpolation = inst.op.is(Class::INTERP);
    if matches!(form, Form::Dpp16 | Form::E64Dpp16) {
        check_dpp_control(inst, target)?;
    }
    if inst.neg | inst.abs | inst.neg_hi != 0 && !is_interpolation {
        let floats =
            (0..2).map(|source| u8::from(inst.src_type(source).is_float()) << source).sum::<u8>();
        let short = if matches!(form, Form::Sdwa | Form::Dpp16) { floats } else { 0 };
        let fits = inst.neg & !(row.neg | row.sext | short)
            | inst.abs & !(row.abs | short)
            | inst.neg_hi & !row.neg_hi
            == 0;
        ensure(fits, NO_MODIFIER)?;
    }
    ensure(!inst.clamp || row.has(Traits::CLAMP) || form == Form::Sdwa, NO_MODIFIER)?;
    ensure(inst.omod == Omod::None || row.has(Traits::OMOD), NO_MODIFIER)?;
    ensure(
        inst.blgp == 0 || row.has(Traits::BLGP | Traits::BLGP_NEG) || vop3::has_formats(inst.op),
        NO_MODIFIER,
    )?;
    if form == Form::Sdwa {
        let narrow =
            inst.src[..2].iter().all(|operand| operand.reg().is_none_or(|reg| reg.count == 1));
        ensure(narrow, "SDWA operands are single registers")?;
    }
    let scalar_allowed =
        !form.is_dpp() || !row.src[1].is_used() || target.family() >= Family::Gfx115;
    ensure(
        scalar_allowed || inst.src[1].is_vgpr(),
        "on this processor the second source of DPP must be a VGPR",
    )
}

fn check_dpp_control(inst: &Inst, target: Target) -> Result<()> {
    use DppControl::*;
    let control =
        DppControl::from_bits(inst.dpp.control).ok_or(Error("there is no such DPP pattern"))?;
    let has_broadcasts = target.has(Feature::DppBroadcast);
    let exists = match control {
        RowShare(_) => !has_broadcasts || target.has(Feature::UnifiedAgprs),
        RowXmask(_) => !has_broadcasts,
        WaveShl1 | WaveRol1 | WaveShr1 | WaveRor1 | RowBcast15 | RowBcast31 => has_broadcasts,
        _ => true,
    };
    ensure(exists, "this processor does not have the DPP pattern")?;
    let is_wide = inst.src[0].reg().is_some_and(|reg| reg.count > 1);
    ensure(!is_wide || matches!(control, RowShare(_)), "64-bit DPP can only broadcast within a row")
}

fn check_constant_bus(inst: &Inst, limit: u32, target: Target) -> Result<()> {
    let implicit = inst.op.info().implicit_reads;
    let mut used = 0u128;
    let (mut others, mut has_literal) = (0u128, false);
    if implicit.contains(Implicit::VCC) {
        used |= 1 << Reg::VCC.index;
    }
    if implicit.contains(Implicit::M0) && !inst.op.is(Class::INTERP) {
        used |= 1 << Reg::M0.index;
    }
    for (index, operand) in inst.src.iter().enumerate() {
        let is_free_lane =
            inst.op == Op::V_WRITELANE_B32 && index == 1 && target.generation() < Generation::Gfx10;
        match *operand {
            Operand::Reg(Reg::NULL | Reg::LDS_DIRECT) => {}
            Operand::Reg(Reg::M0) if is_free_lane => {}
            Operand::Reg(reg) if reg.index < 128 => used |= 1 << reg.index,
            Operand::Reg(reg) if reg.is_scalar() => others |= 1 << (reg.index - 128),
            _ => has_literal |= operand.is_literal(),
        }
    }
    let count = used.count_ones() + others.count_ones() + u32::from(has_literal);
    ensure(count <= limit, "too many different scalar registers and literals for the constant bus")
}

fn check_memory(inst: &Inst, row: &Row, target: Target) -> Result<()> {
    let width = |operand: Operand, dwords: u8, is_optional: bool| match operand {
        Operand::None => ensure(is_optional || dwords == 0, "an operand is missing"),
        Operand::Reg(reg) => ensure(has_width(reg, dwords), WRONG_WIDTH),
        _ => Err(Error("this operand must be a register")),
    };
    if image::is_tensor(inst.op) {
        return (0..4)
            .try_for_each(|index| width(inst.src[index], row.src[index].dwords, index >= 2));
    }
    let (result, data) = memory::value_dwords(inst, row, target);
    let is_atomic = inst.op.is(Class::ATOMIC) && !inst.op.is(Class::DS);
    width(inst.dst[0], result, is_atomic)?;
    width(inst.src[slot::DATA], data, false)?;
    let asks = if target.has(Feature::TemporalHints) {
        inst.th & 1 != 0
    } else {
        inst.flags.contains(Flags::GLC)
    };
    ensure(
        !is_atomic || !asks || inst.dst[0].is_some(),
        "an atomic that returns a value needs a destination",
    )?;
    let is_flat = matches!(row.encoding, Encoding::Flat | Encoding::Global | Encoding::Scratch);
    let base = if row.encoding == Encoding::Flat { 2 } else { row.src[slot::BASE].dwords };
    width(
        inst.src[slot::BASE],
        if inst.flags.contains(Flags::R128) {
            inst.src[slot::BASE].reg().map_or(base, |reg| reg.count)
        } else {
            base
        },
        is_flat,
    )?;
    match memory::address_dwords(inst, row) {
        Some(dwords) => width(inst.src[slot::ADDR], dwords, false)?,
        None if row.encoding == Encoding::Image => check_image(inst, row, target)?,
        None if row.encoding == Encoding::Scratch => width(inst.src[slot::ADDR], 1, true)?,
        None => {}
    }
    ensure(!inst.src[slot::ADDR].reg().is_some_and(Reg::is_agpr), "an address cannot be in AGPRs")?;
    let values = [
        inst.dst[0],
        inst.src[slot::DATA],
        if inst.op.is(Class::DS) { inst.src[slot::DATA1] } else { Operand::None },
    ];
    let in_file = |is_agpr: bool| {
        values.iter().filter_map(|operand| operand.reg()).all(|reg| reg.is_agpr() == is_agpr)
    };
    ensure(
        in_file(true) || in_file(false),
        "the data and the result must be in the same register file",
    )?;
    let may_go_to_lds = inst.op.is(Class::LOAD) && row.encoding != Encoding::Flat
        || inst.op == Op::BUFFER_STORE_LDS_B32;
    ensure(
        may_go_to_lds || !inst.flags.contains(Flags::LDS),
        "only buffer, global and scratch loads can go to LDS",
    )?;
    let is_unsigned =
        inst.op.is(Class::BUFFER) || inst.op.is(Class::SMEM) && row.src[slot::BASE].dwords == 4;
    ensure(inst.offset >= 0 || !is_unsigned, "the offset into a buffer cannot be negative")
}

fn check_image(inst: &Inst, row: &Row, target: Target) -> Result<()> {
    if row.src[slot::SAMPLER].is_used() {
        ensure(inst.src[slot::SAMPLER].reg().is_some_and(|reg| has_width(reg, 4)), WRONG_WIDTH)?;
    }
    let (given, needed) = (image::addresses(inst).items().len() as u8, image::address_dwords(inst));
    // A consecutive address may be padded to 8 or 16 registers.
    let is_padded = !image::is_scattered(inst, target)
        && given > needed
        && (given == 8 && needed >= 5 || given == 16 && needed > 12);
    let fits = if target.generation() < Generation::Gfx10 {
        given > 0
    } else {
        given == needed || is_padded
    };
    ensure(fits, "the width of the address does not match the operation, `dim` and `a16`")
}

fn check_dual(inst: &Inst, halves: &[Inst; 2], target: Target) -> Result<()> {
    let [x, y] = halves;
    for half in halves {
        let dwords = |ty| if ty == Type::F64 { 2 } else { 1 };
        let fits = |operand: Operand, ty| {
            operand.reg().is_none_or(|reg| has_width(reg, dwords(ty)) && !reg.is_agpr())
        };
        ensure(
            fits(half.dst[0], half.op.info().dst[0])
                && (0..3).all(|slot| fits(half.src[slot], half.src_type(slot))),
            WRONG_WIDTH,
        )?;
        let in_place =
            places(half.op, inst.form)[2] != Place::Accumulator || half.src[2] == half.dst[0];
        ensure(in_place, "the accumulator must be the destination")?;
    }
    let has_wider_ports = target.has(Feature::Vopd3);
    let both_move =
        x.op == Op::V_MOV_B32 && y.op == Op::V_MOV_B32 && target.generation() >= Generation::Gfx12;
    for (slot, banks) in [4, 4, if inst.form == Form::Vopd { 2 } else { 4 }].into_iter().enumerate()
    {
        if let (Operand::Reg(a), Operand::Reg(b)) = (x.src[slot], y.src[slot])
            && a.is_vgpr()
            && b.is_vgpr()
            && !both_move
            && !(has_wider_ports && a == b)
        {
            let bank_set =
                |reg: Reg| reg.indices().fold(0, |set, index| set | 1 << (index % banks));
            ensure(
                bank_set(a) & bank_set(b) == 0,
                "the matching sources of a VOPD must be in different register banks",
            )?;
        }
    }
    let collide =
        matches!((x.dst[0], y.dst[0]), (Operand::Reg(a), Operand::Reg(b)) if a.overlaps(b));
    ensure(!collide, "the results of a VOPD must be in different registers")?;
    check_constant_bus(inst, 2, target)
}
