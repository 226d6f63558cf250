//! Branches, waits, barriers, modes and hardware registers.

use wavesmith_isa::imm::{HwReg, Waitcnt};
use wavesmith_isa::{Class, Feature, Generation, Inst, Op, Reg, Target};

use super::Flow;
use crate::alu::Mode;
use crate::counters::{Event, Queue};
use crate::device::{CODE_BASE, Device, PRIVATE_APERTURE, SHARED_APERTURE};
use crate::fault::{Cause, Outcome, forbidden, implemented};
use crate::wave::{Uniform, Wave, scalar_destination};

/// The immediate of `s_barrier_signal` and `s_barrier_wait` that names the workgroup's barrier.
const WORKGROUP_BARRIER: u16 = u16::MAX;
const DEBUG_TRAP: u16 = 3;
const MESSAGE_GET_REALTIME: u16 = 131;
const SHADER_CYCLES: u8 = 29;
const NO_WAIT: u8 = u8::MAX;

/// Bits of a scalar register, and what to put in them.
#[derive(Clone, Copy)]
pub struct Update {
    reg: Reg,
    offset: u32,
    width: u32,
    value: Uniform,
}

pub enum Control {
    Flow(Flow),
    /// Jumps if the tested value is zero, or if it is not.
    Branch {
        distance: i64,
        test: Uniform,
        if_zero: bool,
    },
    /// Leaves the address of the next instruction in `link`, and then may jump.
    Call {
        link: Reg,
        address: Option<Uniform>,
        distance: i64,
    },
    /// The count for each [`Queue`].
    Wait([u8; 4]),
    Update(Vec<Update>),
    GetReg {
        dst: Reg,
        field: HwReg,
    },
    ReadClock(Reg),
    InvalidateScalarCache,
    Trap,
}

impl Control {
    pub fn prepare(inst: &Inst, target: Target) -> Outcome<Option<Control>> {
        use Op::*;
        let source = || Uniform::source(inst, 0, target);
        let link = || scalar_destination(inst.dst[0]);
        let branch =
            |test, if_zero| Control::Branch { distance: inst.branch_distance(), test, if_zero };
        Ok(Some(match inst.op {
            S_ENDPGM | S_ENDPGM_SAVED => Control::Flow(Flow::End),
            S_CODE_END | V_ILLEGAL => {
                return Err(forbidden("this instruction must never be reached"));
            }
            S_TRAP if inst.imm != DEBUG_TRAP => Control::Trap,
            S_SETHALT | S_SENDMSGHALT => Control::Trap,
            S_BRANCH => branch(Uniform::ZERO, true),
            S_CBRANCH_SCC0 | S_CBRANCH_SCC1 => {
                branch(Uniform::One(Reg::SCC), inst.op == S_CBRANCH_SCC0)
            }
            S_CBRANCH_VCCZ | S_CBRANCH_VCCNZ => {
                branch(Uniform::of(target.vcc()), inst.op == S_CBRANCH_VCCZ)
            }
            S_CBRANCH_EXECZ | S_CBRANCH_EXECNZ => {
                branch(Uniform::of(target.exec()), inst.op == S_CBRANCH_EXECZ)
            }
            S_GETPC_B64 => Control::Call { link: link()?, address: None, distance: 4 },
            S_CALL_B64 => {
                Control::Call { link: link()?, address: None, distance: inst.branch_distance() }
            }
            S_SETPC_B64 | S_SWAPPC_B64 => {
                Control::Call { link: link()?, address: Some(source()?), distance: 0 }
            }
            S_BARRIER | S_BARRIER_SIGNAL | S_BARRIER_SIGNAL_ISFIRST | S_BARRIER_WAIT => {
                Control::Flow(implemented(barrier(inst))?)
            }
            S_GETREG_B32 => Control::GetReg { dst: link()?, field: HwReg::decode(inst.imm) },
            S_MEMTIME | S_MEMREALTIME => Control::ReadClock(link()?),
            S_SENDMSG_RTN_B32 | S_SENDMSG_RTN_B64 if message(inst) == MESSAGE_GET_REALTIME => {
                Control::ReadClock(link()?)
            }
            S_DCACHE_INV | S_DCACHE_INV_VOL => Control::InvalidateScalarCache,
            _ if inst.is(Class::WAIT) => Control::Wait(wait_counts(inst, target)),
            _ if has_no_effect(inst) => Control::Flow(Flow::Next),
            _ => return Ok(updates(inst, target)?.map(Control::Update)),
        }))
    }

    #[inline]
    pub fn run(&self, wave: &mut Wave, device: &mut Device) -> Outcome<Flow> {
        match *self {
            Control::Flow(flow) => return Ok(flow),
            Control::Branch { distance, test, if_zero } if (test.read(wave) == 0) == if_zero => {
                return Ok(Flow::Jump(wave.pc.wrapping_add_signed(distance)));
            }
            Control::Branch { .. } => {}
            Control::Call { link, address, distance } => {
                let base =
                    address.map_or(wave.pc, |address| address.read(wave).wrapping_sub(CODE_BASE));
                wave.set(link, CODE_BASE + wave.pc + 4);
                return Ok(Flow::Jump(base.wrapping_add_signed(distance)));
            }
            Control::Wait(counts) => {
                let queues = [Queue::Vector, Queue::Lds, Queue::VectorUnordered, Queue::Unordered];
                queues
                    .into_iter()
                    .zip(counts)
                    .for_each(|(queue, count)| wave.counters.wait(queue, count.into()));
            }
            Control::Update(ref updates) => updates.iter().for_each(|update| update.apply(wave)),
            Control::GetReg { dst, field } => {
                let whole = implemented(hardware_register(field.id, wave, device))?;
                wave.set(dst, u64::from(whole) >> field.offset & ((1 << field.width) - 1));
            }
            Control::ReadClock(dst) => {
                wave.set(dst, device.clock);
                wave.counters.issue(Queue::Unordered, Event::new(wave.pc, dst));
            }
            Control::InvalidateScalarCache => wave.stamp = device.stores.new_stamp(),
            Control::Trap => return Err(Cause::Trap.into()),
        }
        Ok(Flow::Next)
    }
}

impl Update {
    fn apply(&self, wave: &mut Wave) {
        let field = ((1_u64 << self.width) - 1) << self.offset;
        let kept = u64::from(wave.scalar(self.reg)) & !field;
        wave.set(self.reg, kept | self.value.read(wave) << self.offset & field);
    }
}

fn message(inst: &Inst) -> u16 {
    inst.src_constant(0).map_or(inst.imm, |value| value as u16)
}

fn barrier(inst: &Inst) -> Option<Flow> {
    match inst.op {
        Op::S_BARRIER => Some(Flow::Barrier { signal: true, wait: true }),
        _ if message(inst) != WORKGROUP_BARRIER => None,
        Op::S_BARRIER_SIGNAL_ISFIRST => Some(Flow::SignalIsFirst),
        op => Some(Flow::Barrier {
            signal: op == Op::S_BARRIER_SIGNAL,
            wait: op == Op::S_BARRIER_WAIT,
        }),
    }
}

/// Hints, and what only a debugger or a cache would notice.
fn has_no_effect(inst: &Inst) -> bool {
    use Op::*;
    let is_scalar_cache = inst.is(Class::CACHE) && !inst.is(Class::VMEM);
    is_scalar_cache
        || inst.op.name().starts_with("s_cbranch_cdbg")
        || matches!(
            inst.op,
            S_NOP
                | V_NOP
                | S_CLAUSE
                | S_DELAY_ALU
                | S_SLEEP
                | S_SLEEP_VAR
                | S_WAKEUP
                | S_SETPRIO
                | S_SENDMSG
                | S_TRAP
                | S_VERSION
                | S_SET_INST_PREFETCH_DISTANCE
                | S_ICACHE_INV
                | S_INCPERFLEVEL
                | S_DECPERFLEVEL
                | S_TTRACEDATA
                | S_TTRACEDATA_IMM
                | S_ATC_PROBE
                | S_ATC_PROBE_BUFFER
                | V_PIPEFLUSH
                | V_CLREXCP
        )
}

fn wait_counts(inst: &Inst, target: Target) -> [u8; 4] {
    let count = inst.imm as u8;
    // A count in a register is not known ahead, and proves nothing.
    let stated =
        if inst.src[0].reg().is_none_or(|reg| reg == Reg::NULL) { count & 63 } else { NO_WAIT };
    let (vector, lds, scalar) = match inst.op {
        Op::S_WAITCNT if target.has(Feature::SplitCounters) => (0, 0, 0),
        Op::S_WAITCNT => {
            let Waitcnt { vm, lgkm, .. } = Waitcnt::decode(inst.imm, target);
            (vm, lgkm, lgkm)
        }
        Op::S_WAIT_IDLE => (0, 0, 0),
        Op::S_WAITCNT_VMCNT | Op::S_WAIT_LOADCNT => (stated, NO_WAIT, NO_WAIT),
        Op::S_WAITCNT_LGKMCNT => (NO_WAIT, stated, stated),
        Op::S_WAIT_DSCNT | Op::S_WAIT_STORECNT_DSCNT => (NO_WAIT, stated, NO_WAIT),
        Op::S_WAIT_LOADCNT_DSCNT => ((inst.imm >> 8) as u8 & 63, stated, NO_WAIT),
        Op::S_WAIT_KMCNT => (NO_WAIT, NO_WAIT, count & 31),
        _ => (NO_WAIT, NO_WAIT, NO_WAIT),
    };
    [vector, lds, vector, scalar]
}

/// The hardware registers that can be written, as the scalar registers that hold them here.
fn writable(id: u8, target: Target) -> Option<Reg> {
    let has_scratch_base = matches!(target.generation(), Generation::Gfx10 | Generation::Gfx11);
    match id {
        HwReg::MODE => Some(Reg::MODE),
        HwReg::FLAT_SCRATCH_LO if has_scratch_base => Some(Reg::FLAT_SCRATCH_LO),
        HwReg::FLAT_SCRATCH_HI if has_scratch_base => Some(Reg::FLAT_SCRATCH_HI),
        _ => None,
    }
}

fn hardware_register(id: u8, wave: &Wave, device: &Device) -> Option<u32> {
    let generation = device.target.generation();
    match id {
        HwReg::SH_MEM_BASES if generation < Generation::Gfx12 => {
            Some((SHARED_APERTURE >> 32 | PRIVATE_APERTURE >> 48) as u32)
        }
        SHADER_CYCLES if generation >= Generation::Gfx10 => Some(device.clock as u32),
        _ if id == SHADER_CYCLES + 1 && generation >= Generation::Gfx12 => {
            Some((device.clock >> 32) as u32)
        }
        _ => writable(id, device.target).map(|reg| wave.scalar(reg)),
    }
}

fn updates(inst: &Inst, target: Target) -> Outcome<Option<Vec<Update>>> {
    let update = |reg, offset, width, value| Update { reg, offset, width, value };
    let source = || Uniform::source(inst, 0, target);
    let immediate = Uniform::Constant(inst.imm.into());
    let indexing =
        |on| update(Reg::MODE, Mode::GPR_INDEX.trailing_zeros(), 1, Uniform::Constant(on));
    Ok(Some(match inst.op {
        Op::S_ROUND_MODE => vec![update(Reg::MODE, 0, 4, immediate)],
        Op::S_DENORM_MODE => vec![update(Reg::MODE, Mode::DENORM_SHIFT, 4, immediate)],
        Op::S_SETREG_B32 | Op::S_SETREG_IMM32_B32 => {
            let HwReg { id, offset, width } = HwReg::decode(inst.imm);
            vec![update(implemented(writable(id, target))?, offset.into(), width.into(), source()?)]
        }
        Op::S_SET_GPR_IDX_ON => {
            vec![update(Reg::M0, 0, 8, source()?), update(Reg::M0, 12, 4, immediate), indexing(1)]
        }
        Op::S_SET_GPR_IDX_IDX => vec![update(Reg::M0, 0, 8, source()?)],
        Op::S_SET_GPR_IDX_MODE => vec![update(Reg::M0, 12, 4, immediate)],
        Op::S_SET_GPR_IDX_OFF => vec![indexing(0)],
        _ => return Ok(None),
    }))
}
