//! The wait states that AMD's manuals require between two instructions: section 4.5 of Vega and
//! CDNA 1 to 4, and each CDNA manual's table for the matrix unit.

use wavesmith_isa::Family::{Gfx9, Gfx90a, Gfx908, Gfx942, Gfx950};
use wavesmith_isa::imm::HwReg;
use wavesmith_isa::{
    Class, Element, Family, Form, Inst, Op, Operand, Reg, Regs, Select, Target, Type, slot,
};

/// The most that any rule needs after an MFMA, and after anything else.
const LONGEST: u32 = 20;
const LONGEST_WITHOUT_MFMA: u32 = 5;

struct Pair<'a> {
    first: &'a Inst,
    second: &'a Inst,
    target: Target,
    first_writes: Regs,
    second_reads: Regs,
    second_writes: Regs,
}

/// The processors from the first to the second, a description, and the wait states that a pair needs.
type Rule = (Family, Family, &'static str, fn(&Pair) -> u32);

const RULES: &[Rule] = &[
    (Gfx9, Gfx950, "an access to a hardware register after `s_setreg`", |p| {
        let is_set = |inst: &Inst| matches!(inst.op, Op::S_SETREG_B32 | Op::S_SETREG_IMM32_B32);
        let same = HwReg::decode(p.first.imm).id == HwReg::decode(p.second.imm).id;
        when(is_set(p.first) && (is_set(p.second) || p.second.op == Op::S_GETREG_B32) && same, 2)
    }),
    (Gfx9, Gfx950, "VCCZ or EXECZ as data after a VALU write", |p| {
        let reads =
            |flag: Reg, mask: Reg| p.second.src.contains(&flag.into()) && p.valu_writes(mask);
        when(
            p.second.is(Class::VALU)
                && (reads(Reg::VCCZ, Reg::VCC) || reads(Reg::EXECZ, Reg::EXEC)),
            5,
        )
    }),
    (Gfx9, Gfx950, "a lane select that the VALU has written", |p| {
        when(
            matches!(p.second.op, Op::V_READLANE_B32 | Op::V_WRITELANE_B32)
                && p.feeds(1)
                && p.first.is(Class::VALU),
            4,
        )
    }),
    (Gfx9, Gfx950, "`v_div_fmas` after a VALU write of VCC", |p| {
        when(
            matches!(p.second.op, Op::V_DIV_FMAS_F32 | Op::V_DIV_FMAS_F64)
                && p.valu_writes(Reg::VCC),
            4,
        )
    }),
    (Gfx9, Gfx950, "overwriting the data of a wide store", |p| {
        let has_register_offset = p.first.src[slot::SOFFSET].reg().is_some();
        let data = p.first.src[slot::DATA]
            .reg()
            .filter(|data| data.count > 2 && p.first.is(Class::VMEM) && !has_register_offset);
        when(
            p.second.is(Class::VALU) && data.is_some_and(|data| p.second_writes(data)),
            if p.family() >= Gfx942 { 2 } else { 1 },
        )
    }),
    (Gfx9, Gfx950, "a memory instruction's SGPR that the VALU has written", |p| {
        when(
            p.second.is(Class::VMEM)
                && p.sources().any(|(_, reg)| reg.is_scalar() && p.valu_writes(reg)),
            5,
        )
    }),
    (Gfx9, Gfx950, "a use of M0 after the SALU has written it", |p| {
        let is_named = |part: &&str| p.second.op.name().contains(part);
        let uses = || {
            p.second.is(Class::LDS_DMA) || ["s_sendmsg", "s_movrel", "addtid"].iter().any(is_named)
        };
        when(p.first.is(Class::SALU) && p.first_writes(Reg::M0) && uses(), 1)
    }),
    (Gfx9, Gfx950, "DPP of a VGPR that the VALU has written", |p| {
        when(p.second.form.is_dpp() && p.first.is(Class::VALU) && p.feeds(0), 2)
    }),
    (Gfx9, Gfx950, "DPP after a VALU write of EXEC", |p| {
        when(p.second.form.is_dpp() && p.valu_writes(Reg::EXEC), 5)
    }),
    (Gfx942, Gfx950, "a VALU constant that the VALU has written", |p| {
        let is_carry = |index: usize| {
            p.second.src_type(index) == Type::Mask && p.second.op.name().contains("_ci_")
        };
        when(
            p.second.is(Class::VALU)
                && p.sources()
                    .any(|(index, reg)| reg.is_scalar() && p.valu_writes(reg) && !is_carry(index)),
            2,
        )
    }),
    (Gfx942, Gfx950, "a lane access after `v_cmpx`", |p| {
        let is_lane_access = matches!(
            p.second.op,
            Op::V_READLANE_B32 | Op::V_READFIRSTLANE_B32 | Op::V_WRITELANE_B32
        );
        when(p.first.is(Class::CMPX) && (is_lane_access || p.second.is(Class::PERMLANE)), 4)
    }),
    (Gfx942, Gfx950, "reading a lane that the VALU has written", |p| {
        when(
            matches!(p.second.op, Op::V_READLANE_B32 | Op::V_READFIRSTLANE_B32)
                && p.first.is(Class::VALU)
                && p.feeds(0),
            1,
        )
    }),
    (Gfx942, Gfx950, "a VALU use of a result that was moved within its register", |p| {
        let by_sdwa = p.first.form == Form::Sdwa && p.first.sdwa.dst_sel != Select::Dword;
        let by_op_sel = p.first.form == Form::E64 && p.first.op_sel & 8 != 0;
        when(
            p.first.is(Class::VALU)
                && (by_sdwa || by_op_sel)
                && p.second.is(Class::VALU)
                && p.result_is_read(),
            1,
        )
    }),
    (Gfx942, Gfx950, "a VALU use of a transcendental's result", |p| {
        when(
            p.first.is(Class::TRANS)
                && p.second.is(Class::VALU)
                && !p.second.is(Class::TRANS)
                && p.result_is_read(),
            1,
        )
    }),
    (Gfx950, Gfx950, "`v_permlane` of a VGPR that the VALU has written", |p| {
        when(
            p.second.is(Class::PERMLANE)
                && p.first.is(Class::VALU)
                && (p.result_is_read() || p.result_is_overwritten()),
            2,
        )
    }),
    (Gfx908, Gfx950, "the matrix unit after `v_cmpx`", |p| {
        when(p.first.is(Class::CMPX) && p.enters_matrix_unit(), 4)
    }),
    (Gfx908, Gfx950, "a matrix operand that the VALU has written", |p| {
        let from_plain_valu = p.first.is(Class::VALU)
            && !p.first.is(Class::MFMA)
            && !(p.family() == Gfx908 && p.first.op == Op::V_ACCVGPR_WRITE_B32);
        when(from_plain_valu && p.enters_matrix_unit() && p.result_is_read(), 2)
    }),
    (Gfx90a, Gfx950, "a use of a dot product's result", |p| {
        let conflicts = if p.first.op == p.second.op {
            p.feeds(0) || p.feeds(1)
        } else {
            p.result_is_read() || p.result_is_overwritten()
        };
        when(p.first.is(Class::DOT) && conflicts, 3)
    }),
    (Gfx908, Gfx908, "a use of an accumulator register", accumulators_of_cdna1),
    (Gfx90a, Gfx950, "an MFMA's result as the next one's accumulator", result_as_accumulator),
    (Gfx90a, Gfx950, "a use of an MFMA's result", result_as_operand),
    (Gfx90a, Gfx950, "overwriting an MFMA's accumulator input", |p| {
        let overwritten = accumulator(p.first).is_some_and(|input| p.second_writes(input));
        when(
            p.unit(p.first) == Some(Unit::Xdl)
                && p.second.is(Class::VALU)
                && !p.second.is(Class::MFMA)
                && overwritten,
            p.passes().saturating_sub(1),
        )
    }),
];

/// A rule that needs more than the `found` wait states, and how many.
pub fn unmet(
    first: &Inst,
    second: &Inst,
    found: u32,
    target: Target,
) -> Option<(&'static str, u32)> {
    if found >= if first.is(Class::MFMA) { LONGEST } else { LONGEST_WITHOUT_MFMA } {
        return None;
    }
    let (second_reads, second_writes) = (second.reads(target), second.writes(target));
    let pair = Pair {
        first,
        second,
        target,
        first_writes: first.writes(target),
        second_reads,
        second_writes,
    };
    let applicable = RULES.iter().filter(|(from, to, ..)| (*from..=*to).contains(&target.family()));
    applicable
        .map(|&(_, _, name, needs)| (name, needs(&pair)))
        .filter(|&(_, needed)| needed > found)
        .max_by_key(|&(_, needed)| needed)
}

fn when(applies: bool, wait_states: u32) -> u32 {
    if applies { wait_states } else { 0 }
}

/// The manuals' names for the three kinds of MFMA.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Xdl,
    Sgemm,
    Dgemm,
}

/// The C matrix of an MFMA, if it is in registers.
fn accumulator(inst: &Inst) -> Option<Reg> {
    if inst.is(Class::SPARSE) { inst.dst[0] } else { inst.src[2] }
        .reg()
        .filter(|_| inst.is(Class::MFMA))
}

impl Pair<'_> {
    fn family(&self) -> Family {
        self.target.family()
    }

    fn passes(&self) -> u32 {
        self.first.mfma_passes(self.target).into()
    }

    fn unit(&self, inst: &Inst) -> Option<Unit> {
        inst.op.info().matrix.map(|shape| match shape.a {
            Element::F64 => Unit::Dgemm,
            Element::F32 if self.family() >= Gfx942 => Unit::Sgemm,
            _ => Unit::Xdl,
        })
    }

    fn enters_matrix_unit(&self) -> bool {
        self.second.is(Class::MFMA)
            || (self.family() == Gfx908 && self.second.op == Op::V_ACCVGPR_WRITE_B32)
    }

    fn first_writes(&self, reg: Reg) -> bool {
        self.first_writes.overlaps(reg)
    }

    fn valu_writes(&self, reg: Reg) -> bool {
        self.first.is(Class::VALU) && self.first_writes(reg)
    }

    fn second_writes(&self, reg: Reg) -> bool {
        self.second_writes.overlaps(reg)
    }

    /// The registers that the second instruction names as sources.
    fn sources(&self) -> impl Iterator<Item = (usize, Reg)> {
        self.second
            .src
            .map(Operand::reg)
            .into_iter()
            .enumerate()
            .filter_map(|(index, reg)| Some((index, reg?)))
    }

    fn feeds(&self, source: usize) -> bool {
        self.second.src[source].reg().is_some_and(|reg| self.first_writes(reg))
    }

    /// Of a vector result.
    fn result_is_read(&self) -> bool {
        self.second_reads.iter().any(|&reg| reg.is_vector() && self.first_writes(reg))
    }

    fn result_is_overwritten(&self) -> bool {
        self.second_writes.iter().any(|&reg| reg.is_vector() && self.first_writes(reg))
    }

    /// Whether the first's result is all of the second's accumulator, or only overlaps it.
    fn is_accumulated(&self) -> Option<bool> {
        let (result, input) = (self.first.dst[0].reg()?, accumulator(self.second)?);
        result.overlaps(input).then_some(result == input)
    }
}

fn accumulators_of_cdna1(p: &Pair) -> u32 {
    let as_factor = p.second.is(Class::MFMA) && (p.feeds(0) || p.feeds(1));
    match (p.first.op, p.second.op) {
        (Op::V_ACCVGPR_WRITE_B32, Op::V_ACCVGPR_READ_B32) => when(p.feeds(0), 3),
        (Op::V_ACCVGPR_WRITE_B32, _) => {
            when(as_factor, 3).max(when(p.is_accumulated().is_some(), 1))
        }
        _ if !p.first.is(Class::MFMA) => 0,
        (_, Op::V_ACCVGPR_READ_B32) => when(p.feeds(0), p.passes() + 2),
        (_, Op::V_ACCVGPR_WRITE_B32) if p.result_is_overwritten() => p.passes() - 1,
        (_, Op::V_ACCVGPR_WRITE_B32) => when(
            accumulator(p.first).is_some_and(|input| p.second_writes(input)),
            p.passes().saturating_sub(3),
        ),
        _ => when(as_factor, 4).max(when(p.is_accumulated() == Some(false), 2)),
    }
}

fn result_as_accumulator(p: &Pair) -> u32 {
    let (Some(first), Some(second), Some(is_same)) =
        (p.unit(p.first), p.unit(p.second), p.is_accumulated())
    else {
        return 0;
    };
    let (passes, family) = (p.passes(), p.family());
    match (first, second) {
        (Unit::Dgemm, Unit::Xdl) => 0,
        (Unit::Dgemm, _) if passes == 4 => 4,
        (Unit::Dgemm, _) => when(!is_same, passes + 1),
        (Unit::Sgemm, Unit::Xdl) if is_same || family == Gfx950 => 0,
        _ if is_same => when(family >= Gfx942 && passes == 2, 2),
        (Unit::Sgemm, _) => passes,
        (Unit::Xdl, Unit::Xdl) if family == Gfx90a => passes,
        (Unit::Xdl, _) => {
            passes + 1 + u32::from(family == Gfx950 && (second == Unit::Xdl || passes > 2))
        }
    }
}

fn result_as_operand(p: &Pair) -> u32 {
    let Some(unit) = p.unit(p.first) else { return 0 };
    let is_used = match p.second.class() {
        class if class.contains(Class::MFMA) => p
            .sources()
            .any(|(index, _)| (index != 2 || class.contains(Class::SPARSE)) && p.feeds(index)),
        class => p.result_is_read() || (class.contains(Class::VALU) && p.result_is_overwritten()),
    };
    let passes = p.passes();
    when(
        is_used,
        match unit {
            Unit::Dgemm if !p.second.is(Class::VALU) => {
                if passes == 4 {
                    9
                } else {
                    18
                }
            }
            Unit::Dgemm => {
                if passes == 4 {
                    6
                } else {
                    passes + 3
                }
            }
            Unit::Sgemm => passes + 2,
            Unit::Xdl => passes + 3 + u32::from(p.family() == Gfx950 && passes > 2),
        },
    )
}
