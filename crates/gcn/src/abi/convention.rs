//! LLVM's calling convention for functions.
//!
//! The stack grows upwards. A function's frame starts at the stack pointer that it is entered
//! with, and the arguments that did not fit in registers are its first bytes.

use smallvec::SmallVec;
use wavesmith_ir::Param;
use wavesmith_isa::{Feature, Reg, Target};

use crate::allocate::RegSet;
use crate::ssa::File;

pub const SCRATCH_RESOURCE: Reg = Reg::sgpr(0, 4);
pub const STACK_POINTER: Reg = Reg::sgpr(32, 1);
pub const STACK_ALIGN: u32 = 16;

// SGPR numbers.
pub const DISPATCH_PTR: u16 = 4;
pub const QUEUE_PTR: u16 = 6;
pub const IMPLICIT_ARGS: u16 = 8;
pub const DISPATCH_ID: u16 = 10;
pub const GROUP_IDS: u16 = 12;
/// LLVM passes an index into a table of LDS addresses here; we pass the one address that varies.
pub const DYNAMIC_LDS: u16 = 15;
pub const RETURN_ADDRESS: u16 = 30;

/// The VGPR with the three work-item ids. Arguments take those below it.
pub const WORKITEM_IDS: u16 = 31;
pub const RESULT_REGISTERS: usize = 32;

/// From s48 and from v40, every other eight registers are kept by a callee.
pub fn is_callee_saved(reg: Reg, target: Target) -> bool {
    match reg.number() {
        number if reg.is_agpr() => number >= 32 && target.has(Feature::UnifiedAgprs),
        number if reg.is_vgpr() => number >= 40 && number / 8 % 2 == 1,
        number @ 48..96 => number / 8 % 2 == 0,
        number => matches!(number, 33..40 | 96..106),
    }
}

/// Every register that the allocator could use, as those that a callee keeps and the others.
pub fn saved_and_clobbered(target: Target) -> (RegSet, RegSet) {
    let scalars = (0..Reg::VCC.end()).map(|number| Reg::sgpr(number, 1));
    let vectors = (Reg::FIRST_VGPR..Reg::LIMIT as u16).map(|index| Reg::new(index, 1));
    let has_resource = !target.has(Feature::ArchitectedFlatScratch);
    let all = scalars
        .chain(vectors)
        .filter(|&reg| reg != STACK_POINTER && !(has_resource && SCRATCH_RESOURCE.contains(reg)));
    let with =
        |saved: bool| all.clone().filter(|&reg| is_callee_saved(reg, target) == saved).collect();
    (with(true), with(false))
}

#[derive(Clone, Copy)]
pub enum Place {
    Register(File, u16),
    /// Bytes from the start of the callee's frame. For a `byval` parameter, the copy is there.
    Stack(u32),
}

/// Hands out the places of a call's arguments, in order.
pub struct Assigner {
    next_sgpr: u16,
    next_vgpr: u16,
    stack_size: u32,
}

impl Assigner {
    pub fn new(target: Target) -> Self {
        let next_sgpr =
            if target.has(Feature::ArchitectedFlatScratch) { 0 } else { SCRATCH_RESOURCE.end() };
        Self { next_sgpr, next_vgpr: 0, stack_size: 0 }
    }

    pub fn assign(&mut self, param: &Param, registers: usize) -> SmallVec<[Place; 4]> {
        match param.by_value {
            Some(bytes) => {
                smallvec::smallvec![self.on_stack(bytes, param.align.clamp(4, STACK_ALIGN))]
            }
            None => (0..registers).map(|_| self.next_place(param.in_register)).collect(),
        }
    }

    fn next_place(&mut self, is_uniform: bool) -> Place {
        if self.next_sgpr == DISPATCH_PTR {
            self.next_sgpr = DYNAMIC_LDS + 1;
        }
        if is_uniform && self.next_sgpr < RETURN_ADDRESS {
            self.next_sgpr += 1;
            Place::Register(File::Scalar, self.next_sgpr - 1)
        } else if self.next_vgpr < WORKITEM_IDS {
            self.next_vgpr += 1;
            Place::Register(File::Vector, self.next_vgpr - 1)
        } else {
            self.on_stack(4, 4)
        }
    }

    fn on_stack(&mut self, bytes: u32, align: u32) -> Place {
        let offset = self.stack_size.next_multiple_of(align);
        self.stack_size = offset.saturating_add(bytes).min(u32::MAX >> 2);
        Place::Stack(offset)
    }

    pub fn stack_size(&self) -> u32 {
        self.stack_size
    }
}
