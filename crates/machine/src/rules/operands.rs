//! Conditions on operands and immediates that a class cannot express.

use wavesmith_isa::imm::HwReg;
use wavesmith_isa::{Flags, Inst, Op, Operand, Reg, slot};

use super::case::Pair;
use crate::effects::Role;

fn register(inst: &Inst) -> HwReg {
    HwReg::decode(inst.imm)
}

pub(super) fn ranges_match(pair: &Pair) -> bool {
    pair.same_range()
}

pub(super) fn ranges_differ(pair: &Pair) -> bool {
    !pair.same_range()
}

pub(super) fn opcodes_differ(pair: &Pair) -> bool {
    pair.first.op != pair.second.op
}

pub(super) fn is_not_same_accumulation(pair: &Pair) -> bool {
    opcodes_differ(pair) || !pair.second_access.role.contains(Role::ACCUMULATOR)
}

pub(super) fn second_is_not_carry_in(pair: &Pair) -> bool {
    let has_carry_out = pair.second.op.info().dst[1] == wavesmith_isa::Type::Mask;
    !(has_carry_out && pair.second_access.role.contains(Role::MASK))
}

/// An instruction may write EXEC besides the marked register.
pub(super) fn register_can_be_marked(pair: &Pair) -> bool {
    pair.first_access.start < Reg::M0.index
}

pub(super) fn same_hardware_register(pair: &Pair) -> bool {
    register(pair.first).id == register(pair.second).id
}

pub(super) fn trap_status_then_return(pair: &Pair) -> bool {
    register(pair.first).id == HwReg::TRAPSTS
        && matches!(pair.second.op, Op::S_RFE_B64 | Op::S_RFE_RESTORE_B64)
}

pub(super) fn first_sets_vskip(pair: &Pair) -> bool {
    const VSKIP: u8 = 28;
    let HwReg { id, offset, width } = register(pair.first);
    id == HwReg::MODE && (offset..offset + width).contains(&VSKIP)
}

pub(super) fn vskip_then_mode_read(pair: &Pair) -> bool {
    pair.first.op == Op::S_SETVSKIP && register(pair.second).id == HwReg::MODE
}

pub(super) fn state_change_then_read(pair: &Pair) -> bool {
    matches!(
        (pair.first.op, register(pair.second).id),
        (Op::S_SETHALT, HwReg::STATUS | HwReg::STATE_PRIV) | (Op::S_SETPRIO, HwReg::STATE_PRIV)
    )
}

pub(super) fn mode_literal_then_bank_switch(pair: &Pair) -> bool {
    pair.first.op == Op::S_SETREG_IMM32_B32
        && register(pair.first).id == HwReg::MODE
        && pair.second.op == Op::S_SET_VGPR_MSB
}

pub(super) fn first_has_short_descriptor(pair: &Pair) -> bool {
    pair.first.flags.contains(wavesmith_isa::Flags::R128)
        || pair.first.src[slot::BASE].reg().is_some_and(|descriptor| descriptor.count == 4)
}

pub(super) fn second_offset_is_odd(pair: &Pair) -> bool {
    pair.second.offset & 6 != 0
}

pub(super) fn second_sets_denormals(pair: &Pair) -> bool {
    pair.second.op == Op::S_DENORM_MODE
}

pub(super) fn load_outruns_valu(pair: &Pair) -> bool {
    pair.second.wait > pair.valus
}

pub(super) fn load_leaves_valus(pair: &Pair) -> bool {
    pair.second.wait > 0
}

pub(super) fn load_ignores_sources(pair: &Pair) -> bool {
    pair.second.flags.contains(Flags::WAIT_VM_VSRC)
}

pub(super) fn shadows_scratch_base(pair: &Pair) -> bool {
    let halves = [
        (102, Reg::FLAT_SCRATCH_BASE_LO, HwReg::FLAT_SCRATCH_LO),
        (103, Reg::FLAT_SCRATCH_BASE_HI, HwReg::FLAT_SCRATCH_HI),
    ];
    halves.into_iter().any(|(sgpr, base, id)| {
        let mut written = pair.first.dst.iter().filter_map(|dst| dst.reg());
        let reads = |src: &Operand| src.reg().is_some_and(|reg| reg.index == base.index);
        let is_wide = |index| pair.second.src_type(index) == wavesmith_isa::Type::I64;
        let reads_both = (0..3).any(|index| {
            is_wide(index) && pair.second.src[index] == Operand::Reg(Reg::FLAT_SCRATCH_BASE_LO)
        });
        let gets = pair.second.op == Op::S_GETREG_B32 && register(pair.second).id == id;
        written.any(|reg| reg.overlaps(Reg::sgpr(sgpr, 1)))
            && (pair.second.src.iter().any(reads) || reads_both || gets)
    })
}
