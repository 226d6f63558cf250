//! Sends each intrinsic to its selector, and selects those about the wave itself.

use wavesmith_ir::{self as ir, AddressSpace, Intrinsic, Value};
use wavesmith_isa::imm::HwReg;
use wavesmith_isa::{Feature, Generation, Inst, Op, Operand, Reg};
use wavesmith_machine::Accesses;

use super::Selector;
use super::flow::CONTROL;
use super::ordering::ORDERED;
use super::word::{Word, sources};
use crate::ssa::{File, Kind, Marks};

/// The ids that `s_trap` takes under the HSA runtime.
const TRAP: u16 = 2;
const DEBUG_TRAP: u16 = 3;
/// The barrier that all waves of a workgroup belong to.
const WORKGROUP_BARRIER: i32 = -1;
const MESSAGE_GET_REALTIME: u16 = 0x83;
/// The hardware register with the low bits of the cycle count, from gfx10.3.
const SHADER_CYCLES: u8 = 29;

impl Selector<'_> {
    pub(super) fn intrinsic(&mut self, inst: Value, intrinsic: Intrinsic) {
        use Intrinsic::*;
        match intrinsic {
            WorkitemIdX | WorkitemIdY | WorkitemIdZ | WorkgroupIdX | WorkgroupIdY
            | WorkgroupIdZ | WaveId | WaveSize | KernargPtr | ImplicitArgPtr | DispatchPtr
            | DispatchId | QueuePtr | StaticLdsSize => self.input(inst, intrinsic),
            IsShared => self.is_in_aperture(inst, AddressSpace::LOCAL),
            IsPrivate => self.is_in_aperture(inst, AddressSpace::PRIVATE),

            Ballot => self.ballot(inst),
            InverseBallot => self.inverse_ballot(inst),
            IntCompareMask | FloatCompareMask => self.compare_mask(inst, intrinsic),
            ReadFirstLane => self.read_first_lane(inst),
            ReadLane => self.read_lane(inst),
            WriteLane => self.write_lane(inst),
            UpdateDpp | MovDpp | MovDpp8 => self.dpp(inst, intrinsic),
            Permlane16 => self.permute_rows(inst, Op::V_PERMLANE16_B32),
            PermlaneX16 => self.permute_rows(inst, Op::V_PERMLANEX16_B32),
            Permlane64 => self.swap_wave_halves(inst),
            Permlane16Swap => self.swap_rows(inst, Op::V_PERMLANE16_SWAP_B32),
            Permlane32Swap => self.swap_rows(inst, Op::V_PERMLANE32_SWAP_B32),
            Permute => self.through_lds(inst, Op::DS_PERMUTE_B32),
            BackwardPermute => self.through_lds(inst, Op::DS_BPERMUTE_B32),
            Swizzle => self.through_lds(inst, Op::DS_SWIZZLE_B32),

            MakeBufferResource => self.make_resource(inst),
            BufferLoad
            | BufferStore
            | BufferAtomic
            | BufferCompareSwap
            | StructBufferLoad
            | StructBufferStore
            | StructBufferAtomic
            | StructBufferCompareSwap => self.buffer_access(inst, intrinsic),
            ScalarBufferLoad => self.scalar_buffer_load(inst),
            BufferLoadToLds | GlobalLoadToLds => self.load_to_lds(inst, intrinsic),
            LdsLoadTransposed4 => self.transposing_load(inst, Op::DS_LOAD_B64_TR_B4),
            LdsLoadTransposed6 => self.transposing_load(inst, Op::DS_LOAD_B96_TR_B6),
            LdsLoadTransposed8 => self.transposing_load(inst, Op::DS_LOAD_B64_TR_B8),
            LdsLoadTransposed16 => self.transposing_load(inst, Op::DS_LOAD_B64_TR_B16),
            GlobalLoadTransposed64 => self.transposing_load(inst, Op::GLOBAL_LOAD_TR_B64),
            GlobalLoadTransposed128 => self.transposing_load(inst, Op::GLOBAL_LOAD_TR_B128),
            Matrix => self.matrix(inst),

            _ if intrinsic.effect() == ir::Effect::Ordered => self.wave_control(inst, intrinsic),
            _ => self.arithmetic_intrinsic(inst, intrinsic),
        }
    }

    pub(super) fn result(&mut self, inst: Value) {
        let [tuple] = self.args(inst);
        let width = self.width(self.function.ty(inst));
        let words = self
            .tuples
            .get(&tuple)
            .and_then(|results| results.get(self.function[inst].imm as usize));
        match words.filter(|words| words.len() >= width).cloned() {
            Some(words) => self.define(inst, &words),
            None => self.fail("the call gives no such result"),
        }
    }

    fn is_in_aperture(&mut self, inst: Value, space: AddressSpace) {
        let (high, aperture) = (self.word_at(self.function.arg(inst, 0), 1), self.aperture(space));
        let mask = self.wide(Op::V_CMP_EQ_U32, sources![aperture, high]);
        self.define(inst, &mask);
    }

    fn wave_control(&mut self, inst: Value, intrinsic: Intrinsic) {
        use Intrinsic::*;
        let args = self.function.args(inst);
        let first = args.first().map_or(0, |&arg| self.immediate(arg));
        let (op, marks) = match intrinsic {
            Barrier => return self.barrier(),
            BarrierSignal => return self.signal_barrier(first as i32),
            WaveBarrier => return self.wait_for(Accesses::empty()),
            SchedBarrier => {
                return self.append_pseudo(Kind::ScheduleBarrier { mask: first as u16 });
            }
            SchedGroupBarrier => {
                let [mask, size, pipeline] = self.args(inst).map(|arg| self.immediate(arg) as u16);
                return self.append_pseudo(Kind::ScheduleGroup { mask, size, pipeline });
            }
            // It picks among LLVM's own strategies; the scheduler interleaves anyway.
            InterleaveHint => return,
            SendMessage | SetRegister => return self.write_state(intrinsic, first as u16, args[1]),
            GetRegister | GetPc | MemTime | MemRealTime | CycleCounter | SteadyCounter => {
                return self.read_state(inst, intrinsic, first as u16);
            }
            Trap => return self.append_plain(Inst::with_imm(Op::S_TRAP, TRAP), CONTROL),
            DebugTrap => return self.append_plain(Inst::with_imm(Op::S_TRAP, DEBUG_TRAP), CONTROL),
            BarrierWait => (Op::S_BARRIER_WAIT, ORDERED),
            Waitcnt => (Op::S_WAITCNT, ORDERED),
            WaitLoadcnt => (Op::S_WAIT_LOADCNT, ORDERED),
            WaitStorecnt => (Op::S_WAIT_STORECNT, ORDERED),
            WaitDscnt => (Op::S_WAIT_DSCNT, ORDERED),
            WaitKmcnt => (Op::S_WAIT_KMCNT, ORDERED),
            SetPriority => (Op::S_SETPRIO, CONTROL),
            Sleep => (Op::S_SLEEP, ORDERED),
            Nop => (Op::S_NOP, CONTROL),
            EndProgram => (Op::S_ENDPGM, CONTROL),
            _ => return self.unsupported(inst),
        };
        self.append_plain(Inst::with_imm(op, first as u16), marks);
    }

    fn barrier(&mut self) {
        if self.is_single_wave() {
            return self.wait_for(Accesses::empty());
        }
        if !self.target.supports(Op::S_BARRIER) || self.target.has(Feature::SplitCounters) {
            self.signal_barrier(WORKGROUP_BARRIER);
            return self.append_plain(
                Inst::with_imm(Op::S_BARRIER_WAIT, WORKGROUP_BARRIER as u16),
                ORDERED,
            );
        }
        // Older processors cannot back out of a barrier to handle a memory fault.
        if self.target.generation() < Generation::Gfx10 && !self.target.has(Feature::UnifiedAgprs) {
            self.wait_for(Accesses::all());
        }
        self.append_plain(Inst::bare(Op::S_BARRIER), ORDERED);
    }

    fn signal_barrier(&mut self, barrier: i32) {
        self.append_plain(Inst::new(Op::S_BARRIER_SIGNAL, &[], &[Operand::int(barrier)]), ORDERED);
    }

    fn write_state(&mut self, intrinsic: Intrinsic, immediate: u16, value: Value) {
        let word = self.word(value);
        let word = Word::Temp(self.promised_uniform(word));
        if intrinsic == Intrinsic::SetRegister {
            let built = self.build(Inst::with_imm(Op::S_SETREG_B32, immediate), sources![word]);
            return self.append(built.id, CONTROL);
        }
        let set_m0 = self.build(Inst::new(Op::S_MOV_B32, &[Reg::M0.into()], &[]), sources![word]);
        self.append(set_m0.id, Marks::GLUED | Marks::KEPT);
        self.append_plain(Inst::with_imm(Op::S_SENDMSG, immediate), CONTROL);
        self.lift_lds_limit();
    }

    fn read_state(&mut self, inst: Value, intrinsic: Intrinsic, register: u16) {
        use Intrinsic::*;
        let cycles = HwReg { id: SHADER_CYCLES, offset: 0, width: 20 }.encode();
        let (template, dwords) = match intrinsic {
            GetRegister => (Inst::with_imm(Op::S_GETREG_B32, register), 1),
            GetPc => (Inst::bare(Op::S_GETPC_B64), 2),
            CycleCounter if !self.target.supports(Op::S_MEMTIME) => {
                (Inst::with_imm(Op::S_GETREG_B32, cycles), 1)
            }
            SteadyCounter if !self.target.supports(Op::S_MEMREALTIME) => {
                (Inst::with_imm(Op::S_SENDMSG_RTN_B64, MESSAGE_GET_REALTIME), 2)
            }
            MemTime | CycleCounter => (Inst::bare(Op::S_MEMTIME), 2),
            _ => (Inst::bare(Op::S_MEMREALTIME), 2),
        };
        let (id, mut words) = self.assemble(template, (dwords, File::Scalar), &[], None);
        self.append(id, CONTROL);
        words.push(Word::ZERO);
        self.define(inst, &words);
    }
}
