//! From allocated code to a machine program.

mod exec_compare;
mod frame;
mod inline_asm;
mod layout;
mod shorten;

use cranelift_entity::EntityRef;
use wavesmith_ir::{Error, Symbol};
use wavesmith_isa::{Class, Feature, Generation, Implicit, Inst, Op, Operand, Reg, Target};
use wavesmith_machine::{
    self as machine, Accesses, Alias, BlockId, Entry, Instruction, Program, Reference, Relocation,
};

use crate::abi::{FunctionAbi, ModuleAbi, Resources, convention};
use crate::allocate::{Allocation, Placed};
use crate::deferred::Deferred;
use crate::select::Selected;
use crate::ssa::{Block, InstId, Kind, Marks, Memory};
use frame::Frame;
use layout::Layout;

struct Emitter<'a> {
    target: Target,
    module: &'a ModuleAbi,
    selected: &'a Selected,
    allocation: &'a Allocation,
    frame: &'a Frame<'a>,
    program: Program,
    line: u32,
    /// The latest write of EXEC, if nothing has read it since.
    unread_exec: Option<usize>,
    /// See [`exec_compare::count_readers`].
    readers: Vec<u8>,
    /// The latest vector comparison to write each mask.
    compares: Vec<(Operand, InstId)>,
    /// The branches between blocks of machine SSA, until those have their labels.
    branches: Vec<(usize, Block)>,
}

pub fn emit(
    selected: &Selected,
    allocation: &Allocation,
    target: Target,
    (module, abi): (&ModuleAbi, &FunctionAbi),
) -> Result<(Program, Resources), Error> {
    let frame = Frame::new(selected, allocation, abi, target)?;
    let mut program =
        Program::new(if abi.kernel.is_some() { Entry::Kernel } else { Entry::Function });
    // Waits, hints and pairs are added later.
    program.instructions.reserve(allocation.code.len() * 3 / 2 + 16);
    let mut emitter = Emitter {
        target,
        module,
        selected,
        allocation,
        frame: &frame,
        program,
        line: 0,
        unread_exec: None,
        readers: exec_compare::count_readers(&selected.ssa, target),
        compares: Vec::new(),
        branches: Vec::new(),
    };
    emitter.function(&Layout::new(&selected.ssa, allocation))?;
    Ok((emitter.program, frame.resources()))
}

impl Emitter<'_> {
    fn function(&mut self, layout: &Layout) -> Result<(), Error> {
        self.program.start_block();
        self.frame.prologue(&mut |inst| self.push_plain(inst));
        let mut labels = vec![BlockId(0); self.selected.ssa.blocks.len()];
        for (place, &block) in layout.order.iter().enumerate() {
            if layout.is_branch_target(block) {
                labels[block.index()] = self.program.start_block();
            }
            let exit = layout.exit(place);
            let code = self.allocation.block(block);
            for placed in &code[..code.len() - usize::from(exit.branch.is_some())] {
                self.placed(placed)?;
            }
            for (op, to) in exit.branch.into_iter().chain(exit.jump.map(|to| (Op::S_BRANCH, to))) {
                if op == Op::S_BRANCH && layout.only_ends(to) {
                    self.push_plain(Inst::bare(Op::S_ENDPGM));
                } else {
                    self.push_plain(Inst::bare(op));
                    self.branches.push((self.program.instructions.len() - 1, to));
                }
            }
        }
        for &(at, to) in &self.branches {
            self.program.instructions[at].reference = Reference::Block(labels[to.index()]);
        }
        Ok(())
    }

    fn placed(&mut self, placed: &Placed) -> Result<(), Error> {
        let inst = self.allocation.inst(placed);
        self.line = placed.line;
        if !self.readers.is_empty() && placed.kind == Kind::Real {
            if self.narrow_by_comparing(placed).is_some() {
                return Ok(());
            }
            if let Some(id) = placed.origin.filter(|_| inst.is(Class::COMPARE)) {
                self.compares.push((inst.dst[0], id));
            }
        }
        let instruction = match placed.kind {
            Kind::Deferred(index) => {
                return self.deferred(&self.selected.deferred[index as usize], placed);
            }
            Kind::ScheduleBarrier { .. } | Kind::ScheduleGroup { .. } => {
                Instruction::schedule_barrier(placed.line)
            }
            _ if placed.marks.contains(Marks::SOFT_WAIT) => {
                Instruction::soft_wait(Accesses::from_bits_retain(inst.imm), placed.line)
            }
            _ => {
                let mut marks = machine::Marks::empty();
                let avoids_lds =
                    inst.op.is(Class::FLAT) && placed.memory.spaces & Memory::LOCAL == 0;
                marks.set(
                    machine::Marks::NOT_LDS,
                    avoids_lds && !self.target.has(Feature::GlobalScratch),
                );
                marks.set(machine::Marks::ORDERED, placed.marks.contains(Marks::ORDERED));
                marks.set(
                    machine::Marks::PINNED,
                    placed.marks.contains(Marks::BOUNDARY) && !self.writes_exec(inst),
                );
                Instruction::new(shorten::shortest(inst, self.target), placed.line)
                    .marked(marks)
                    .aliasing(alias(placed, inst))
            }
        };
        self.push(instruction);
        Ok(())
    }

    fn writes_exec(&self, inst: &Inst) -> bool {
        inst.dst[0] == self.target.exec().into()
            || inst.op.info().implicit_writes.contains(Implicit::EXEC)
    }

    fn push_plain(&mut self, inst: Inst) {
        self.push(Instruction::new(inst, self.line));
    }

    /// Lanes often meet only to part again, or to end: then restoring EXEC is wasted.
    fn push(&mut self, instruction: Instruction) {
        let (inst, exec) = (&instruction.inst, Operand::from(self.target.exec()));
        let ignores_exec = inst.op.is(Class::SALU)
            && !inst.op.is(Class::BRANCH | Class::CALL | Class::INDIRECT)
            && !inst.op.info().implicit_reads.contains(Implicit::EXEC)
            && !inst
                .src
                .iter()
                .any(|source| source.reg().is_some_and(|reg| reg.overlaps(Reg::EXEC)));
        let supersedes = inst.dst[0] == exec || inst.op == Op::S_ENDPGM;
        if (!ignores_exec || supersedes)
            && let Some(at) = self.unread_exec.take()
            && ignores_exec
        {
            self.remove(at);
        }
        if inst.dst[0] == exec && matches!(inst.op, Op::S_MOV_B32 | Op::S_MOV_B64) {
            self.unread_exec = Some(self.program.instructions.len());
        }
        self.program.push(instruction);
    }

    /// It must come after every branch.
    fn remove(&mut self, at: usize) {
        self.program.instructions.remove(at);
        let later = self.program.block_starts.iter_mut().rev();
        later.take_while(|start| **start as usize > at).for_each(|start| *start -= 1);
    }

    fn deferred(&mut self, deferred: &Deferred, placed: &Placed) -> Result<(), Error> {
        let registers = self.allocation.operands(placed);
        let return_address = Operand::from(Reg::sgpr(convention::RETURN_ADDRESS, 2));
        match deferred {
            Deferred::Address(symbol) => self.address(*symbol, registers[0]),
            Deferred::StackTop => self.push_plain(self.frame.stack_top(registers[0])),
            Deferred::Call => {
                let [grow, shrink] = self.frame.around_call();
                let call = Some(Inst::new(Op::S_SWAPPC_B64, &[return_address], &[return_address]));
                [grow, call, shrink].into_iter().flatten().for_each(|inst| self.push_plain(inst));
            }
            Deferred::Return => {
                self.frame.epilogue(&mut |inst| self.push_plain(inst));
                self.push_plain(Inst::new(Op::S_SETPC_B64, &[], &[return_address]));
            }
            Deferred::InlineAsm { text, operands, .. } => {
                return self.inline_asm(text, operands, registers).map_err(|cause| {
                    Error::new(placed.line, format!("in inline assembly: {cause}"))
                });
            }
        }
        Ok(())
    }

    fn address(&mut self, symbol: Symbol, result: Reg) {
        let [low, high] = [0, 1].map(|half| Operand::from(result.part(half, 1)));
        self.push_plain(Inst::new(Op::S_GETPC_B64, &[result.into()], &[]));
        if self.target.generation() >= Generation::Gfx12 {
            // It gives 48 bits, zero-extended.
            self.push_plain(Inst::new(Op::S_SEXT_I32_I16, &[high], &[high]));
        }
        let relocations = match self.module.is_preemptible(symbol) {
            true => [Relocation::GotLo, Relocation::GotHi],
            false => [Relocation::RelativeLo, Relocation::RelativeHi],
        };
        for ((op, half), relocation) in
            [(Op::S_ADD_U32, low), (Op::S_ADDC_U32, high)].into_iter().zip(relocations)
        {
            let inst = Inst::new(op, &[half], &[half, Operand::Symbol(symbol.pack() as u32)]);
            self.push(
                Instruction::new(inst, self.line)
                    .referring_to(Reference::Symbol { relocation, addend: 0 }),
            );
        }
    }
}

fn alias(placed: &Placed, inst: &Inst) -> Alias {
    match placed.memory {
        Memory { spaces: 0, .. } if placed.origin.is_some() && inst.op.is(Class::LOAD) => {
            Alias::CONSTANT
        }
        Memory { object: 0, .. } => Alias::ANY,
        Memory { object, .. } => Alias::region(object.into()),
    }
}
