//! The frame, and the code that sets it up and takes it down.
//!
//! A frame holds stack arguments, private variables, spills, and then the registers that the
//! function must give back. The stack pointer stays at its start, except during a call.

use wavesmith_ir::Error;
use wavesmith_isa::imm::HwReg;
use wavesmith_isa::{Feature, Generation, Inst, OffsetKind, Op, Operand, Reg, Target, slot};

use crate::abi::convention::{SCRATCH_RESOURCE, STACK_ALIGN, STACK_POINTER, is_callee_saved};
use crate::abi::{FunctionAbi, KernelLayout, Needs, Resources, stack_scale};
use crate::allocate::{Allocation, RegSet};
use crate::deferred::Deferred;
use crate::select::Selected;
use crate::ssa::File;

type Sink<'a> = &'a mut dyn FnMut(Inst);

pub struct Frame<'a> {
    target: Target,
    abi: &'a FunctionAbi,
    allocation: &'a Allocation,
    used: RegSet,
    saves_start: u32,
    /// Saved for the active lanes.
    vectors: Vec<Reg>,
    /// Saved for all lanes, as they hold SGPRs.
    whole_vectors: Vec<Reg>,
    /// Each saved SGPR, with the VGPR and lane that keep it.
    scalars: Vec<(Reg, Reg, i32)>,
    size: u32,
}

impl<'a> Frame<'a> {
    pub fn new(
        selected: &Selected,
        allocation: &'a Allocation,
        abi: &'a FunctionAbi,
        target: Target,
    ) -> Result<Self, Error> {
        let mut used = allocation.used;
        for deferred in &selected.deferred {
            if let Deferred::InlineAsm { clobbers, .. } = deferred {
                used |= *clobbers;
            }
        }
        let saves_start = selected.frame_size.next_multiple_of(4) + allocation.spill_bytes;
        let (vectors, whole_vectors, scalars) = Default::default();
        let mut frame = Self {
            target,
            abi,
            allocation,
            used,
            saves_start,
            vectors,
            whole_vectors,
            scalars,
            size: saves_start,
        };
        if abi.kernel.is_none() {
            frame.choose_saves()?;
            frame.used.insert(Reg::VCC);
        }
        if abi.kernel.is_none() || abi.needs.contains(Needs::CALLS) {
            frame.size = frame.size.next_multiple_of(STACK_ALIGN);
            frame.used.insert(STACK_POINTER);
        }
        Ok(frame)
    }

    fn choose_saves(&mut self) -> Result<(), Error> {
        let (target, used) = (self.target, self.used);
        let kept = |file| used.iter(file).filter(move |&reg| is_callee_saved(reg, target));
        self.whole_vectors.clone_from(&self.allocation.lane_vgprs);
        self.vectors = kept(File::Vector)
            .chain(kept(File::Accumulator))
            .filter(|reg| !self.whole_vectors.contains(reg))
            .collect();
        let survives = |&reg: &Reg| {
            !used.overlaps(reg)
                && (is_callee_saved(reg, target) || !self.abi.needs.contains(Needs::CALLS))
        };
        let mut spare = (0..256).map(|number| Reg::vgpr(number, 1)).filter(survives);
        for group in kept(File::Scalar).collect::<Vec<_>>().chunks(target.wave_size.into()) {
            let holder = spare.next().ok_or_else(|| {
                Error::new(0, "no vector register is left to save scalar ones in")
            })?;
            self.scalars.extend(group.iter().zip(0..).map(|(&reg, lane)| (reg, holder, lane)));
            self.whole_vectors.push(holder);
            self.used.insert(holder);
        }
        self.size += 4 * (self.vectors.len() + self.whole_vectors.len()) as u32;
        Ok(())
    }

    pub fn resources(&self) -> Resources {
        Resources {
            sgprs: self.used.count(File::Scalar),
            vgprs: self.used.count(File::Vector),
            agprs: self.used.count(File::Accumulator),
            uses_vcc: self.used.overlaps(Reg::VCC),
            stack: self.size,
            spilled_sgprs: self.allocation.spilled_sgprs,
            spilled_vgprs: self.allocation.spilled_vgprs,
            ..Resources::default()
        }
    }

    fn scaled(&self, bytes: u32) -> i32 {
        (bytes * stack_scale(self.target)) as i32
    }

    fn add_to_stack_pointer(result: Reg, amount: i32) -> Inst {
        Inst::new(Op::S_ADD_I32, &[result.into()], &[STACK_POINTER.into(), Operand::int(amount)])
    }

    /// How far a callee's stack pointer is above this function's. A kernel's is there all along.
    fn step_to_callee(&self) -> i32 {
        if self.abi.kernel.is_some() { 0 } else { self.scaled(self.size) }
    }

    pub fn stack_top(&self, result: Reg) -> Inst {
        Self::add_to_stack_pointer(result, self.step_to_callee())
    }

    pub fn around_call(&self) -> [Option<Inst>; 2] {
        let step = self.step_to_callee();
        [step, -step]
            .map(|amount| (amount != 0).then(|| Self::add_to_stack_pointer(STACK_POINTER, amount)))
    }

    pub fn prologue(&self, out: Sink) {
        if let Some(layout) = &self.abi.kernel {
            return self.kernel_prologue(layout, out);
        }
        self.transfer_saves(true, out);
        for &(reg, holder, lane) in &self.scalars {
            out(Inst::new(
                Op::V_WRITELANE_B32,
                &[holder.into()],
                &[reg.into(), Operand::int(lane)],
            ));
        }
    }

    pub fn epilogue(&self, out: Sink) {
        for &(reg, holder, lane) in &self.scalars {
            out(Inst::new(Op::V_READLANE_B32, &[reg.into()], &[holder.into(), Operand::int(lane)]));
        }
        self.transfer_saves(false, out);
    }

    fn transfer_saves(&self, stores: bool, out: Sink) {
        let kind = if self.target.has(Feature::ArchitectedFlatScratch) {
            OffsetKind::Scratch
        } else {
            OffsetKind::Buffer
        };
        let is_far = !self.target.offset_range(kind).contains(&(self.size as i32));
        let (step, first) =
            if is_far { (self.scaled(self.saves_start), 0) } else { (0, self.saves_start) };
        let (exec, vcc) = (Operand::from(self.target.exec()), Operand::from(self.target.vcc()));
        let (enable_all, restore) = match self.target.is_wave64() {
            true => (Op::S_OR_SAVEEXEC_B64, Op::S_MOV_B64),
            false => (Op::S_OR_SAVEEXEC_B32, Op::S_MOV_B32),
        };
        let mut offsets = (first..).step_by(4);
        let mut transfer = |registers: &[Reg], out: Sink| {
            registers
                .iter()
                .zip(&mut offsets)
                .for_each(|(&reg, offset)| out(self.slot_access(reg, offset, stores)));
        };
        if is_far {
            out(Self::add_to_stack_pointer(STACK_POINTER, step));
        }
        transfer(&self.vectors, out);
        if !self.whole_vectors.is_empty() {
            out(Inst::new(enable_all, &[vcc], &[Operand::int(-1)]));
            transfer(&self.whole_vectors, out);
            out(Inst::new(restore, &[exec], &[vcc]));
        }
        if is_far {
            out(Self::add_to_stack_pointer(STACK_POINTER, -step));
        }
    }

    fn slot_access(&self, reg: Reg, offset: u32, stores: bool) -> Inst {
        let is_architected = self.target.has(Feature::ArchitectedFlatScratch);
        let ops = if is_architected {
            [Op::SCRATCH_LOAD_B32, Op::SCRATCH_STORE_B32]
        } else {
            [Op::BUFFER_LOAD_B32, Op::BUFFER_STORE_B32]
        };
        let mut inst = Inst { offset: offset as i32, ..Inst::bare(ops[usize::from(stores)]) };
        *(if stores { &mut inst.src[slot::DATA] } else { &mut inst.dst[0] }) = reg.into();
        if is_architected {
            inst.src[slot::BASE] = STACK_POINTER.into();
        } else {
            (inst.src[slot::BASE], inst.src[slot::SOFFSET]) =
                (SCRATCH_RESOURCE.into(), STACK_POINTER.into());
        }
        inst
    }

    fn kernel_prologue(&self, layout: &KernelLayout, out: Sink) {
        let sgpr = |number: u16| Operand::from(Reg::sgpr(number, 1));
        let add_wave_offset = |results: [Operand; 2], first: u16, out: Sink| {
            out(Inst::new(Op::S_ADD_U32, &[results[0]], &[sgpr(first), sgpr(layout.wave_offset)]));
            out(Inst::new(Op::S_ADDC_U32, &[results[1]], &[sgpr(first + 1), Operand::ZERO]));
        };
        if let Some(init) = layout.flat_scratch_init {
            let [low, high] = [Reg::FLAT_SCRATCH_LO, Reg::FLAT_SCRATCH_HI].map(Operand::from);
            match self.target.generation() {
                Generation::Gfx9 => add_wave_offset([low, high], init, out),
                // The pair is an offset and a size, and the register wants them the other way round.
                generation if generation < Generation::Gfx9 => {
                    out(Inst::new(Op::S_MOV_B32, &[low], &[sgpr(init + 1)]));
                    out(Inst::new(
                        Op::S_ADD_I32,
                        &[sgpr(init)],
                        &[sgpr(init), sgpr(layout.wave_offset)],
                    ));
                    out(Inst::new(Op::S_LSHR_B32, &[high], &[sgpr(init), Operand::int(8)]));
                }
                _ => {
                    add_wave_offset([sgpr(init), sgpr(init + 1)], init, out);
                    for (id, source) in
                        [(HwReg::FLAT_SCRATCH_LO, init), (HwReg::FLAT_SCRATCH_HI, init + 1)]
                    {
                        let imm = HwReg { id, offset: 0, width: 32 }.encode();
                        out(Inst { imm, ..Inst::new(Op::S_SETREG_B32, &[], &[sgpr(source)]) });
                    }
                }
            }
        }
        let uses_scratch = self.size > 0 || self.abi.needs.contains(Needs::PRIVATE);
        if uses_scratch && !self.target.has(Feature::ArchitectedFlatScratch) {
            add_wave_offset([sgpr(0), sgpr(1)], 0, out);
        }
        if self.abi.needs.contains(Needs::CALLS) {
            out(Inst::new(
                Op::S_MOV_B32,
                &[STACK_POINTER.into()],
                &[Operand::int(self.scaled(self.size))],
            ));
        }
    }
}
