//! Loads that a branch guards become buffer loads, which need no branch.
//!
//! A lane that must not load gets an offset beyond the buffer's end: it touches no memory, and
//! reads zero. Padded convolutions and ragged tiles then run as one block.

use wavesmith_ir::analysis::Location;
use wavesmith_ir::{AddressSpace, Block, Effect, Flags, Function, Intrinsic, Op, Type, Value};

use super::Shaper;
use crate::control_flow::{absorb_successors, arms, flatten};
use crate::cost::cost;

/// These are far enough apart for any immediate offset, and `OUTSIDE` is an inline constant.
const MAX_SPAN: i64 = 0xa000_0000;
const BUFFER_BYTES: i64 = 0xb000_0000;
const OUTSIDE: i64 = 0xc000_0000;
const BUFFER_OFFSETS: std::ops::RangeInclusive<i64> = 0..=4095;
/// What the other instructions of a guarded block may cost, address arithmetic included.
const MAX_OTHER_COST: u32 = 12;

#[derive(Clone, Copy)]
pub(super) struct Guard {
    pub(super) block: Block,
    condition: Value,
    /// Whether the loads run where the condition is true.
    when: bool,
}

impl Shaper<'_> {
    /// The branch that skips the current block, if the block is loads that can do without it.
    pub(super) fn find_guard(&self) -> Option<Guard> {
        let (function, own) = (self.function(), self.block());
        self.tuning.buffer_flags.filter(|_| self.tuning.unaligned_global)?;
        let [edge] = function.blocks[own].preds[..] else { return None };
        let other = arms(function, edge.block)?[1 - edge.index as usize];
        if other.body.is_some_and(|body| function.blocks[body].insts.len() > 1) {
            return None;
        }
        let (mut loads, mut other_cost) = (0, 0);
        for &inst in function.blocks[own].insts.iter().rev().skip(1) {
            match function[inst].effect() {
                Effect::None => other_cost += cost(function, inst),
                Effect::Reads if function.op(inst) == Op::Load => loads += 1,
                _ => return None,
            }
        }
        let condition = function.arg(function.terminator(edge.block), 0);
        if self.loops.block_depth(own) == 0 && edge.index == 0 && self.has_uniform_part(condition) {
            return None;
        }
        let mut all =
            function.blocks[own].insts.iter().filter(|&&inst| function.op(inst) == Op::Load);
        (loads > 0 && other_cost <= MAX_OTHER_COST && all.all(|&load| self.fits_buffer(load)))
            .then_some(Guard { block: edge.block, condition, when: edge.index == 0 })
    }

    /// Whether whole waves fail the condition. Outside a loop, their branch saves them the wait.
    fn has_uniform_part(&self, condition: Value) -> bool {
        let function = self.function();
        let parts =
            if function.op(condition) == Op::And { function.args(condition) } else { &[condition] };
        parts.iter().any(|&part| self.is_uniform(part))
    }

    fn fits_buffer(&self, load: Value) -> bool {
        let (node, pointer) = (&self.function()[load], self.function().arg(load, 0));
        let is_whole = matches!(node.ty.bytes(), 4 | 8 | 12 | 16)
            || node.ty.bytes() < 3 && !node.ty.is_vector();
        self.function().ty(pointer) == Type::ptr(AddressSpace::GLOBAL)
            && is_whole
            && !node.ty.is_ptr()
            && !node.access().nontemporal
            && !self.is_uniform(pointer)
            // The descriptor must be that of real memory even when no lane loads.
            && Location::new(self.function(), pointer, None).object.is_some()
            && self.split_by_lane(pointer).and_then(|address| address.by_lane).is_some_and(|(min, max)| max - min.min(0) < MAX_SPAN)
    }

    /// The result is marked `IN_BOUNDS`: a lane's access is wholly in range or far outside it.
    pub(super) fn load_under_guard(&mut self, load: Value, guard: Guard) {
        let address =
            self.split_by_lane(self.function().arg(load, 0)).expect("the load fits a buffer");
        let (at, immediate) = self.base(address, &BUFFER_OFFSETS);
        let (base, placer, none) = (self.recent[at].2, &mut self.placer, Flags::empty());
        let flags = self.tuning.buffer_flags.unwrap_or_default();
        let [zero, outside, flags] =
            [0, OUTSIDE, flags.into()].map(|number| placer.constant(Type::I32, number));
        let args = [
            base.pointer,
            placer.constant(Type::I16, 0),
            placer.constant(Type::I64, BUFFER_BYTES),
            flags,
        ];
        let ty = Type::ptr(AddressSpace::BUFFER_RESOURCE);
        let resource =
            placer.emit(Op::Intrinsic(Intrinsic::MakeBufferResource), ty, &args, 0, none);
        let inside = base.by_lane.unwrap_or(zero);
        let [a, b] = if guard.when { [inside, outside] } else { [outside, inside] };
        let mut offset = placer.emit(Op::Select, Type::I32, &[guard.condition, a, b], 0, none);
        if immediate != 0 {
            let args = [offset, placer.constant(Type::I32, immediate)];
            offset =
                placer.builder.emit_with(Op::Add, Type::I32, &args, 0, Flags::NO_UNSIGNED_WRAP);
        }
        let function = &mut *placer.builder.function;
        let node = &mut function[load];
        (node.op, node.imm, node.flags) =
            (Op::Intrinsic(Intrinsic::BufferLoad), 0, Flags::IN_BOUNDS);
        function.set_args(load, &[resource, offset, zero, zero]);
    }
}

/// Removes the branches that [`super::shape_addresses`] made needless. Leaves replacements.
pub(crate) fn flatten_guards(function: &mut Function, guards: &[Block]) {
    for &block in guards {
        let arms = arms(function, block).expect("a guard has two arms");
        for at in 0..function.phis(arms[0].exit.block).len() {
            let phi = function.blocks[arms[0].exit.block].insts[at];
            for (own, other) in [(arms[0], arms[1]), (arms[1], arms[0])] {
                let [loaded, default] =
                    [own, other].map(|arm| function.arg(phi, arm.exit.index as usize));
                let is_guarded_load = function.op(loaded) == Op::Intrinsic(Intrinsic::BufferLoad)
                    && Some(function[loaded].block) == own.body;
                if is_guarded_load && is_zero(function, default) {
                    function.args_mut(phi)[other.exit.index as usize] = loaded;
                }
            }
        }
        flatten(function, block, arms);
    }
    for &block in guards {
        absorb_successors(function, block);
    }
}

fn is_zero(function: &Function, value: Value) -> bool {
    match function.op(value) {
        Op::ConstVector => function.args(value).iter().all(|&lane| is_zero(function, lane)),
        op => op == Op::Undef || function.as_constant(value) == Some(0),
    }
}
