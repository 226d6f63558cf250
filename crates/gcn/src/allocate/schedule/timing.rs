//! What the scheduler assumes about an instruction. Times are in issue slots of one wave.

use wavesmith_isa::{Class, Family, Generation, Op, Target, Type};

use crate::allocate::spill::VECTOR_SLOTS;
use crate::ssa::{Function, InstId, Kind};

/// The part of the processor that an instruction goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Scalar,
    Vector,
    Transcendental,
    Matrix,
    ScalarLoad,
    LocalLoad,
    LocalStore,
    GlobalLoad,
    GlobalStore,
    /// Takes no time.
    None,
}

impl Unit {
    /// The bits that select it in the masks of `sched.barrier` and `sched.group.barrier`.
    pub fn mask(self) -> u16 {
        const ALU: u16 = 1;
        match self {
            Unit::Vector => ALU | 0x2,
            Unit::Scalar => ALU | 0x4,
            Unit::Matrix => ALU | 0x8,
            Unit::GlobalLoad => 0x10 | 0x20,
            Unit::GlobalStore => 0x10 | 0x40,
            Unit::LocalLoad => 0x80 | 0x100,
            Unit::LocalStore => 0x80 | 0x200,
            Unit::Transcendental => ALU | 0x400,
            Unit::ScalarLoad | Unit::None => 0,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub unit: Unit,
    /// Until the results can be read.
    pub latency: u16,
    /// How long it keeps its unit busy.
    pub interval: u8,
    /// Up to gfx9, it must wait this much longer for a vector ALU result.
    pub reads_late: u8,
    /// A multiply-add of the vector ALU.
    pub accumulates: bool,
}

impl Timing {
    #[inline]
    pub fn of(function: &Function, id: InstId, target: Target) -> Timing {
        let is_rdna = target.generation() >= Generation::Gfx10;
        let by_family = |gcn, rdna| if is_rdna { rdna } else { gcn };
        let plain = |unit, latency| Timing {
            unit,
            latency,
            interval: 1,
            reads_late: 0,
            accumulates: false,
        };
        let (inst, template) = (&function.insts[id], &function.templates[id]);
        let class = inst.op.class();
        let returns = class.intersects(Class::LOAD) || !class.intersects(Class::STORE);
        let is_in_memory = inst.memory.object == VECTOR_SLOTS;
        match inst.kind {
            Kind::Real => {}
            Kind::Copy => return plain(Unit::Vector, by_family(1, 5)),
            Kind::Reload(_) if is_in_memory => return plain(Unit::GlobalLoad, by_family(100, 340)),
            Kind::Spill(_) if is_in_memory => return plain(Unit::GlobalStore, 1),
            Kind::Spill(_) | Kind::Reload(_) => return plain(Unit::Vector, by_family(3, 5)),
            Kind::Deferred(_) => return plain(Unit::Scalar, 2),
            _ => return Timing { interval: 0, ..plain(Unit::None, 0) },
        }
        if class.intersects(Class::MFMA) {
            let passes = template.mfma_passes(target);
            let latency = u16::from(passes) + 4;
            Timing { interval: passes, reads_late: 2, ..plain(Unit::Matrix, latency) }
        } else if class.intersects(Class::WMMA) {
            Timing { interval: 6, ..plain(Unit::Matrix, 12) }
        } else if class.intersects(Class::TRANS) {
            plain(Unit::Transcendental, by_family(4, 10))
        } else if class.intersects(Class::VALU) {
            let latency =
                if is_rdna { rdna_latency(inst.op) } else { gcn_latency(inst.op, target) };
            let crosses_lanes = inst.form.is_dpp() || class.intersects(Class::PERMLANE);
            Timing {
                reads_late: 2 * u8::from(crosses_lanes && !is_rdna),
                accumulates: is_multiply_add(inst.op),
                ..plain(Unit::Vector, latency)
            }
        } else if class.intersects(Class::SMEM) {
            plain(Unit::ScalarLoad, by_family(10, 24))
        } else if class.intersects(Class::DS) {
            if returns {
                plain(Unit::LocalLoad, by_family(16, 32))
            } else {
                plain(Unit::LocalStore, 1)
            }
        } else if class.intersects(Class::VMEM) {
            if returns {
                plain(Unit::GlobalLoad, by_family(100, 340))
            } else {
                plain(Unit::GlobalStore, 1)
            }
        } else {
            plain(Unit::Scalar, by_family(1, 2))
        }
    }
}

fn is_multiply_add(op: Op) -> bool {
    use Op::*;
    op.is(Class::DOT | Class::MIX | Class::ACCUMULATES)
        || matches!(op, V_FMA_F16 | V_FMA_F32 | V_FMA_F64 | V_PK_FMA_F16 | V_PK_FMA_F32 | V_MAD_F32)
        || matches!(op, V_MAD_I32_I24 | V_MAD_U32_U24 | V_MAD_U64_U32 | V_ADD3_U32)
}

fn is_quarter_rate(op: Op) -> bool {
    matches!(
        op,
        Op::V_MUL_LO_U32
            | Op::V_MUL_HI_U32
            | Op::V_MUL_HI_I32
            | Op::V_MAD_U64_U32
            | Op::V_MAD_I64_I32
    )
}

fn rdna_latency(op: Op) -> u16 {
    let info = op.info();
    match (info.dst[0], info.src[0]) {
        (Type::F64, _) | (_, Type::F64) => 32,
        _ if is_quarter_rate(op) => 8,
        (Type::I64, _) => 6,
        _ => 5,
    }
}

/// A wave issues every fourth cycle, which hides plain latencies. What remains are wait states.
fn gcn_latency(op: Op, target: Target) -> u16 {
    let info = op.info();
    let is_recent = target.family() >= Family::Gfx942;
    let writes_sgpr = info.dst.contains(&Type::Mask)
        || matches!(op, Op::V_READLANE_B32 | Op::V_READFIRSTLANE_B32);
    let converts = info.name.starts_with("v_cvt_");
    match () {
        () if converts || op.is(Class::DOT) => 4,
        () if is_recent => 1 + 2 * u16::from(writes_sgpr),
        () if is_quarter_rate(op) || info.dst[0] == Type::F64 => 4,
        () => 1,
    }
}
