//! Where spill slots are, and the code that reaches them.

use wavesmith_isa::{Feature, Inst, OffsetKind, Op, Operand, Reg, slot};

use super::Lowering;
use crate::allocate::RegSet;
use crate::allocate::spill::Slots;
use crate::ssa::Memory;

/// Tells spill slots from the frame's other objects.
const SPILL_BASE: u32 = u32::MAX;

#[derive(Clone, Default)]
pub(in crate::allocate) struct Storage {
    pub scalar: Slots,
    pub vector: Slots,
    /// Their lanes are the scalar slots.
    pub lane_vgprs: Vec<Reg>,
    /// The first vector slots. The rest are in scratch memory.
    pub agprs: Vec<Reg>,
}

impl Storage {
    pub fn scratch_bytes(&self) -> u32 {
        4 * (self.vector.count - self.agprs.len() as u32)
    }

    pub(super) fn mark(&self, used: &mut RegSet) {
        self.lane_vgprs.iter().chain(&self.agprs).for_each(|&reg| used.insert(reg));
    }
}

const SCRATCH: [[Op; 4]; 2] = [
    [Op::SCRATCH_LOAD_B32, Op::SCRATCH_LOAD_B64, Op::SCRATCH_LOAD_B96, Op::SCRATCH_LOAD_B128],
    [Op::SCRATCH_STORE_B32, Op::SCRATCH_STORE_B64, Op::SCRATCH_STORE_B96, Op::SCRATCH_STORE_B128],
];

impl Lowering<'_> {
    fn lane(&self, slot: u32) -> (Reg, Operand) {
        let lanes = u32::from(self.target.wave_size);
        (self.storage.lane_vgprs[(slot / lanes) as usize], Operand::int((slot % lanes) as i32))
    }

    /// Without a unified file, memory instructions cannot name AGPRs.
    fn go_between(&self, reg: Reg) -> Option<Reg> {
        (reg.is_agpr() && !self.target.has(Feature::UnifiedAgprs)).then_some(self.spare_vgprs[0])
    }

    pub(super) fn spill(&mut self, slot: u32, reg: Reg) {
        if reg.is_scalar() {
            let (holder, lane) = self.lane(slot);
            self.emit_op(Op::V_WRITELANE_B32, holder, &[reg.into(), lane]);
        } else if let Some(&agpr) = self.storage.agprs.get(slot as usize) {
            self.copy(agpr, reg);
        } else if let Some(vgpr) = self.go_between(reg) {
            self.copy(vgpr, reg);
            self.access_scratch(slot, vgpr, true);
        } else {
            self.access_scratch(slot, reg, true);
        }
    }

    pub(super) fn reload(&mut self, slot: u32, reg: Reg) {
        if reg.is_scalar() {
            let (holder, lane) = self.lane(slot);
            self.emit_op(Op::V_READLANE_B32, reg, &[holder.into(), lane]);
        } else if let Some(&agpr) = self.storage.agprs.get(slot as usize) {
            self.copy(reg, agpr);
        } else if let Some(vgpr) = self.go_between(reg) {
            self.access_scratch(slot, vgpr, false);
            self.copy(reg, vgpr);
        } else {
            self.access_scratch(slot, reg, false);
        }
    }

    fn access_scratch(&mut self, slot: u32, reg: Reg, writes: bool) {
        let first_byte = self.request.frame.first_free.next_multiple_of(4);
        let offset = (first_byte + 4 * (slot - self.storage.agprs.len() as u32)) as i32;
        let is_flat = self.target.has(Feature::ArchitectedFlatScratch);
        if is_flat && self.widen_last_access(offset, reg, writes) {
            return;
        }
        let kind = if is_flat { OffsetKind::Scratch } else { OffsetKind::Buffer };
        let near = offset & self.target.offset_range(kind).end();
        let scale = if is_flat { 1 } else { i32::from(self.target.wave_size) };
        let base = self.address((offset - near) * scale);
        let mut inst = Inst::bare(match (is_flat, writes) {
            (true, _) => SCRATCH[usize::from(writes)][0],
            (false, true) => Op::BUFFER_STORE_B32,
            (false, false) => Op::BUFFER_LOAD_B32,
        });
        inst.offset = near;
        *data(&mut inst, writes) = reg.into();
        if is_flat {
            inst.src[slot::BASE] = base.map_or(Operand::None, Operand::from);
        } else {
            inst.src[slot::BASE] = Reg::sgpr(0, 4).into();
            inst.src[slot::SOFFSET] = base.map_or(Operand::ZERO, Operand::from);
        }
        self.emit(inst);
        let spaces = Memory::PRIVATE;
        let memory = Memory { spaces, writes, object: 0, base: SPILL_BASE, offset, bytes: 4 };
        self.out.code.last_mut().into_iter().for_each(|placed| placed.memory = memory);
    }

    /// Extends the access just before, if this one continues both its registers and its bytes.
    fn widen_last_access(&mut self, offset: i32, reg: Reg, writes: bool) -> bool {
        let block_start = self.out.blocks.last().map_or(0, |(_, span)| span.range().end);
        let Some(last) = self.out.code[block_start..].last_mut() else { return false };
        let (memory, inst) = (&mut last.memory, &mut self.out.insts[last.inst]);
        let Some(old) = data(inst, writes).reg() else { return false };
        let continues = (memory.base, memory.writes) == (SPILL_BASE, writes)
            && last.origin.is_none()
            && memory.offset + memory.bytes as i32 == offset
            && old.end() == reg.index
            && old.is_agpr() == reg.is_agpr()
            && old.count < 4
            && old.index.is_multiple_of(self.target.vgpr_alignment(2).into());
        if continues {
            *data(inst, writes) = old.with_count(old.count + 1).into();
            inst.op = SCRATCH[usize::from(writes)][usize::from(old.count)];
            memory.bytes += 4;
            self.out.used.insert(reg);
        }
        continues
    }

    /// An SGPR with the frame's base plus `distance`, unless that is zero. SCC keeps its value.
    fn address(&mut self, distance: i32) -> Option<Reg> {
        let (sum, saved) = (self.spare_sgprs[1].part(0, 1), self.spare_sgprs[1].part(1, 1));
        match self.request.frame.base {
            base if distance == 0 => return base,
            None => self.emit_op(Op::S_MOV_B32, sum, &[Operand::int(distance)]),
            Some(base) => {
                if self.glued {
                    self.emit_op(Op::S_CSELECT_B32, saved, &[Operand::int(1), Operand::ZERO]);
                }
                self.emit_op(Op::S_ADD_U32, sum, &[base.into(), Operand::int(distance)]);
                if self.glued {
                    self.emit(Inst::new(Op::S_CMP_LG_U32, &[], &[saved.into(), Operand::ZERO]));
                }
            }
        }
        Some(sum)
    }
}

fn data(inst: &mut Inst, writes: bool) -> &mut Operand {
    if writes { &mut inst.src[slot::DATA] } else { &mut inst.dst[0] }
}
