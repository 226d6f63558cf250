//! Writes out the assigned function as instructions on physical registers.

mod copies;
mod slots;

use cranelift_entity::PrimaryMap;
use wavesmith_isa::{Generation, Inst, Op, Operand, Reg, Target};

pub(super) use self::slots::Storage;
use super::assign::{Assignment, Move, Step};
use super::budget::Budget;
use super::registers::{Mask, register};
use super::{Allocation, Placed, RegSet, Request};
use crate::ssa::{Block, File, Function, InstId, Kind, Marks, Memory, Slot, Span};

/// The edge of a divergent branch that the present block stands for.
#[derive(Clone, Copy)]
struct Selection {
    mask: Reg,
    taken: bool,
    /// Where EXEC must be narrowed, as an index into the code.
    start: usize,
}

struct Lowering<'a> {
    function: &'a Function,
    assignment: &'a Assignment,
    target: Target,
    request: &'a Request,
    storage: &'a Storage,
    /// Two pairs: the first holds EXEC, the second values and addresses.
    spare_sgprs: [Reg; 2],
    spare_vgprs: [Reg; 2],
    out: Allocation,
    line: u32,
    /// The last instruction hands SCC or M0 to one that is yet to come.
    glued: bool,
    selection: Option<Selection>,
    /// The end of the last instruction that depends on EXEC, as an index into the code.
    vector_end: usize,
    /// Copies that are yet to be written, and can be one parallel copy.
    pending: Vec<Move>,
}

pub(super) fn lower(
    function: &mut Function,
    assignment: &Assignment,
    budget: &Budget,
    request: &Request,
    storage: &Storage,
) -> Allocation {
    let mut used = assignment.used;
    storage.mark(&mut used);
    let spare_sgprs = spares(File::Scalar, budget.sgprs(), &used, request, 2);
    let all_vgprs = budget.unreserved(File::Vector, 256);
    let out = Allocation {
        code: Vec::with_capacity(assignment.steps.len() + assignment.moves.len() + 8),
        insts: std::mem::take(&mut function.templates),
        blocks: PrimaryMap::with_capacity(function.blocks.len()),
        operands: Vec::with_capacity(function.bindings.len()),
        used,
        spill_bytes: storage.scratch_bytes(),
        spilled_sgprs: storage.scalar.spilled,
        spilled_vgprs: storage.vector.spilled,
        lane_vgprs: storage.lane_vgprs.clone(),
        spare_sgprs: spare_sgprs[0],
    };
    let mut lowering = Lowering {
        function,
        assignment,
        target: budget.target,
        request,
        storage,
        spare_sgprs,
        spare_vgprs: spares(File::Vector, all_vgprs, &used, request, 1),
        out,
        line: 0,
        glued: false,
        selection: None,
        vector_end: 0,
        pending: Vec::new(),
    };
    lowering.function.blocks.keys().for_each(|block| lowering.block(block));
    lowering.out
}

/// The two lowest tuples that hold no temp. The budget has left room for those that are needed.
fn spares(file: File, all: Mask, used: &RegSet, request: &Request, width: u8) -> [Reg; 2] {
    let mut free = (all & !used.of(file)).run_starts(width.into()) & Mask::congruent(0, width);
    [(); 2].map(|()| {
        let number = (free & !request.costly.of(file)).first().or(free.first()).unwrap_or(0);
        free.remove(number);
        register(file, number, width.into())
    })
}

impl Lowering<'_> {
    fn block(&mut self, block: Block) {
        let assignment = self.assignment;
        let start = self.out.code.len();
        let steps = &assignment.steps[assignment.blocks[block].steps.range()];
        let has_terminator = self.function.wave.succs(block).len() == 2;
        let (body, terminator) = steps.split_at(steps.len().saturating_sub(has_terminator.into()));
        let [scalar, vector] = assignment.blocks[block].exits;
        body.iter().for_each(|&step| self.step(step));
        self.step(Step::Moves(vector));
        self.select_lanes();
        self.step(Step::Moves(scalar));
        terminator.iter().for_each(|&step| self.step(step));
        let len = (self.out.code.len() - start) as u32;
        self.out.blocks.push(Span { start: start as u32, len });
    }

    #[inline]
    fn step(&mut self, step: Step) {
        match step {
            Step::Inst(id) => self.instruction(id),
            Step::Moves(moves) if moves.len == 0 => self.flush_copies(),
            Step::Moves(moves) => {
                self.flush_copies();
                self.pending.extend_from_slice(&self.assignment.moves[moves.range()]);
                self.flush_copies();
            }
        }
    }

    #[inline]
    fn operand(&self, binding: usize) -> Reg {
        let list = self.function.temps(self.function.bindings[binding].temps);
        let first = self.assignment.firsts[binding];
        list.first().map_or(Reg::NULL, |temp| register(temp.file(), first, list.len()))
    }

    fn instruction(&mut self, id: InstId) {
        let inst = &self.function.insts[id];
        let first = inst.bindings.start as usize;
        if inst.kind == Kind::Copy {
            let (to, from) = (self.operand(first).index, self.operand(first + 1).index);
            return self.queue_copy(Move { to, from });
        }
        self.flush_copies();
        self.line = if inst.line != 0 { inst.line } else { self.line };
        match inst.kind {
            Kind::Spill(slot) => self.spill(slot, self.operand(first)),
            Kind::Reload(slot) => self.reload(slot, self.operand(first)),
            Kind::SelectLanes { taken } => {
                let (mask, start) = (self.operand(first), self.out.code.len());
                self.selection = Some(Selection { mask, taken, start });
            }
            Kind::Entry => {}
            _ => self.place(id),
        }
    }

    #[inline]
    fn place(&mut self, id: InstId) {
        let source = &self.function.insts[id];
        let operands = Span { start: self.out.operands.len() as u32, len: source.bindings.len };
        let mut is_vector = false;
        for binding in source.bindings.range() {
            let reg = self.operand(binding);
            is_vector |= reg.is_vector();
            self.out.operands.push(reg);
            let inst = &mut self.out.insts[id];
            match self.function.bindings[binding].slot {
                Slot::Dst(index) => inst.dst[usize::from(index)] = reg.into(),
                Slot::Src(index) => inst.src[usize::from(index)] = reg.into(),
                Slot::Unnamed => {}
            }
        }
        let (kind, marks, memory, line) = (source.kind, source.marks, source.memory, source.line);
        self.out.code.push(Placed {
            kind,
            inst: id,
            marks,
            memory,
            line,
            origin: Some(id),
            operands,
        });
        self.glued = marks.contains(Marks::GLUED);
        if is_vector {
            self.vector_end = self.out.code.len();
        }
    }

    fn made(&mut self, inst: Inst) -> Placed {
        if let Some(reg) = inst.dst[0].reg().filter(|reg| reg.is_sgpr() || reg.is_vector()) {
            self.out.used.insert(reg);
        }
        Placed {
            kind: Kind::Real,
            inst: self.out.insts.push(inst),
            marks: if self.glued { Marks::GLUED } else { Marks::empty() },
            memory: Memory::default(),
            line: self.line,
            origin: None,
            operands: Span::default(),
        }
    }

    fn emit(&mut self, inst: Inst) {
        let placed = self.made(inst);
        self.out.code.push(placed);
        let ignores_exec = matches!(inst.op, Op::V_READLANE_B32 | Op::V_WRITELANE_B32);
        let mut regs = inst.dst.iter().chain(&inst.src).filter_map(|operand| operand.reg());
        if !ignores_exec && regs.any(Reg::is_vector) {
            self.vector_end = self.out.code.len();
        }
    }

    fn emit_op(&mut self, op: Op, result: Reg, sources: &[Operand]) {
        self.emit(Inst::new(op, &[result.into()], sources));
    }

    /// Narrows EXEC round the block's vector code, if it has any and stands for an edge.
    fn select_lanes(&mut self) {
        let Some(Selection { mask, taken, start }) = self.selection.take() else { return };
        if self.vector_end <= start {
            return;
        }
        let by_size = |wave32, wave64| if self.target.is_wave64() { wave64 } else { wave32 };
        let exec = Operand::from(self.target.exec());
        let saved = Operand::from(self.spare_sgprs[0].with_count(self.target.mask_dwords()));
        let copy = by_size(Op::S_MOV_B32, Op::S_MOV_B64);
        let save = |op| Inst::new(op, &[saved], &[mask.into()]);
        let opening = match (taken, self.target.generation() >= Generation::Gfx9) {
            (true, _) => vec![save(by_size(Op::S_AND_SAVEEXEC_B32, Op::S_AND_SAVEEXEC_B64))],
            (false, true) => {
                vec![save(by_size(Op::S_AND_NOT0_SAVEEXEC_B32, Op::S_AND_NOT0_SAVEEXEC_B64))]
            }
            (false, false) => vec![
                Inst::new(copy, &[saved], &[exec]),
                Inst::new(Op::S_AND_NOT1_B64, &[exec], &[exec, mask.into()]),
            ],
        };
        let closing = (self.vector_end, Inst::new(copy, &[exec], &[saved]));
        for (index, inst) in opening.into_iter().map(|inst| (start, inst)).chain([closing]).rev() {
            let placed = self.made(inst);
            self.out.code.insert(index, Placed { marks: Marks::BOUNDARY, ..placed });
        }
    }
}
