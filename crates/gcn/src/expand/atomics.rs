//! Which atomics are one instruction.
//!
//! Over PCIe only exchange, integer add and compare-and-swap are atomic; the rest may silently do
//! nothing to fine-grained or remote memory, so they need a promise that the address is neither.

use wavesmith_ir::{Access, AddressSpace, AtomicOp, Scope, Type};
use wavesmith_isa::Family::{self, *};

use super::Description;

const HALF_PAIR: Type = Type::F16.with_lanes(2);
const BRAIN_PAIR: Type = Type::BF16.with_lanes(2);

/// The families with a float atomic on flat, global and local pointers.
fn float_families(op: AtomicOp, ty: Type) -> [&'static [Family]; 3] {
    const ALL: &[Family] = &[
        Gfx8, Gfx9, Gfx908, Gfx90a, Gfx942, Gfx950, Gfx101, Gfx103, Gfx110, Gfx115, Gfx120, Gfx125,
    ];
    const NEWEST: &[Family] = &[Gfx942, Gfx950, Gfx120, Gfx125];
    const DOUBLE_ADD: &[Family] = &[Gfx90a, Gfx942, Gfx950, Gfx125];
    const DOUBLE_MIN: &[Family] = &[Gfx90a, Gfx942, Gfx950, Gfx101, Gfx103, Gfx125];
    const RDNA: &[Family] = &[Gfx101, Gfx103, Gfx110, Gfx115, Gfx120, Gfx125];
    match (op, ty) {
        (AtomicOp::FAdd, Type::F32) => [
            &[Gfx942, Gfx950, Gfx110, Gfx115, Gfx120, Gfx125],
            &[Gfx90a, Gfx942, Gfx950, Gfx110, Gfx115, Gfx120, Gfx125],
            ALL,
        ],
        (AtomicOp::FAdd, Type::F64) => [DOUBLE_ADD; 3],
        (AtomicOp::FAdd, HALF_PAIR) => [NEWEST, &[Gfx90a, Gfx942, Gfx950, Gfx120, Gfx125], NEWEST],
        (AtomicOp::FAdd, BRAIN_PAIR) => [NEWEST; 3],
        (AtomicOp::FMin | AtomicOp::FMax, Type::F32) => [RDNA, RDNA, ALL],
        (AtomicOp::FMin | AtomicOp::FMax, Type::F64) => [DOUBLE_MIN, DOUBLE_MIN, ALL],
        _ => [&[]; 3],
    }
}

impl Description {
    pub(super) fn does_atomic(&self, space: AddressSpace, ty: Type, access: Access) -> bool {
        use AtomicOp::*;
        let family = self.target.family();
        let is_local = matches!(space, AddressSpace::LOCAL | AddressSpace::REGION);
        // These processors keep fine-grained memory coherent within one device.
        let is_coherent = matches!(family, Gfx942 | Gfx950 | Gfx120 | Gfx125);
        let is_near = is_local
            || access.no_fine_grained
            || is_coherent && (access.no_remote || access.scope < Scope::System);
        match access.atomic {
            Exchange => true,
            Add => !ty.is_vector(),
            Sub | And | Or | Xor | SMax | SMin | UMax | UMin | IncrementWrap | DecrementWrap => {
                !ty.is_vector() && (is_near || access.no_remote)
            }
            FAdd | FMin | FMax => {
                let column = if is_local { 2 } else { usize::from(space != AddressSpace::FLAT) };
                let loses_denormals =
                    family == Gfx90a && access.atomic == FAdd && ty == Type::F32 && !is_local;
                let keeps_mode =
                    !loses_denormals || self.flushes_f32 || access.ignore_denormal_mode;
                float_families(access.atomic, ty)[column].contains(&family)
                    && (self.unsafe_float_atomics || is_near && keeps_mode)
            }
            Nand | FSub | FMaximum | FMinimum | SubConditional | SubSaturating => false,
        }
    }
}
