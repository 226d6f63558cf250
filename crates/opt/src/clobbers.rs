//! Marks the global loads whose bytes nothing can have written since the kernel began.
//!
//! Only those may go through the scalar cache, which does not see vector stores. A write counts if
//! it comes earlier in the wave's order of blocks, or shares a loop with the load. That takes in
//! the other arm of a branch, which a divergent wave runs as well.

use wavesmith_ir::analysis::{Location, Loops, Uniformity};
use wavesmith_ir::{AddressSpace, Effect, Function, Intrinsic, Op, Value};

use crate::{Context, Remark};

/// Beyond this many distinct places, a further write counts as one to anywhere.
const MAX_WRITES: usize = 64;

/// The first write to some place, or to anywhere.
struct Write {
    location: Option<Location>,
    /// Its block's place in the order, or that of the head of the outermost loop around it; then
    /// its place in the block, or 0 in a loop.
    time: (u32, u32),
    inst: Value,
}

pub(crate) fn mark_unclobbered_loads(
    function: &mut Function,
    context: &mut Context,
    loops: &Loops,
    uniformity: &Uniformity,
) {
    let (mut writes, mut acquire, mut loads) = (Vec::new(), None, Vec::new());
    let mut loop_start = 0;
    for (position, &block) in (0..).zip(uniformity.layout.order()) {
        let depth = loops.block_depth(block);
        if depth == 1 && loops.headed_by(block).is_some() {
            loop_start = position;
        }
        for (at, &inst) in (1..).zip(&function.blocks[block].insts) {
            let node = &function[inst];
            match node.effect() {
                Effect::Reads if node.op == Op::Load => loads.push((inst, (position, at))),
                Effect::Writes | Effect::Unknown => {
                    let time = if depth == 0 { (position, at) } else { (loop_start, 0) };
                    if acquires(function, inst) {
                        acquire.get_or_insert(Write { location: None, time, inst });
                    }
                    note_write(function, loops, &mut writes, inst, time);
                }
                _ => {}
            }
        }
    }
    for (load, time) in loads {
        let pointer = function.arg(load, 0);
        if !matches!(
            function.ty(pointer).address_space(),
            Some(AddressSpace::GLOBAL | AddressSpace::CONSTANT | AddressSpace::CONSTANT_32)
        ) {
            continue;
        }
        let mut access = function[load].access();
        let is_first = writes.iter().take(1).chain(&acquire).all(|write| write.time > time);
        let mut clobber = None;
        access.unclobbered = access.invariant || function.is_kernel() && is_first || {
            let location = padded_location(function, load);
            clobber = find_clobber(function, &writes, acquire.as_ref(), &location, time);
            location.is_constant(function) || function.is_kernel() && clobber.is_none()
        };
        function[load].imm = access.pack();
        if let Some(remarks) = &mut context.remarks
            && !access.unclobbered
            && uniformity.is_uniform(load)
        {
            remarks.push(Remark { line: function[load].line, message: explain(function, clobber) });
        }
    }
}

/// A load that is not whole dwords may be widened to them.
fn padded_location(function: &Function, load: Value) -> Location {
    let bytes = function.ty(load).bytes();
    let pad = if bytes.is_multiple_of(4) { 0 } else { 3 };
    let location = Location::new(function, function.arg(load, 0), Some(bytes + 2 * pad));
    Location { offset: location.offset.wrapping_sub(pad.into()), ..location }
}

fn acquires(function: &Function, inst: Value) -> bool {
    let node = &function[inst];
    matches!(node.op, Op::Load | Op::Atomic | Op::CompareSwap | Op::Fence)
        && node.access().ordering.acquires()
        && !node.access().local_only
}

fn note_write(
    function: &Function,
    loops: &Loops,
    writes: &mut Vec<Write>,
    inst: Value,
    time: (u32, u32),
) {
    use Intrinsic::{BufferLoadToLds, GlobalLoadToLds};
    match function.op(inst) {
        Op::Load | Op::Fence | Op::Intrinsic(BufferLoadToLds | GlobalLoadToLds) => return,
        _ if writes.last().is_some_and(|write| write.location.is_none()) => return,
        _ => {}
    }
    let mut location = Location::of(function, inst);
    if let Some(new) = &mut location {
        if matches!(new.space, AddressSpace::LOCAL | AddressSpace::PRIVATE) {
            return;
        }
        // Offsets only tell places apart from a base that has one value for the whole kernel.
        let home = function[new.base].block;
        if loops.block_depth(home) > 0 || function.op(new.base) == Op::PtrAdd {
            new.bytes = None;
        }
        let covers = |old: Location| {
            old == *new || old.bytes.is_none() && (old.space, old.object) == (new.space, new.object)
        };
        if writes.iter().any(|write| write.location.is_some_and(covers)) {
            return;
        }
        if writes.len() >= MAX_WRITES / 2 {
            new.bytes = None;
        }
    }
    writes.push(Write { location: location.filter(|_| writes.len() < MAX_WRITES), time, inst });
}

fn find_clobber(
    function: &Function,
    writes: &[Write],
    acquire: Option<&Write>,
    location: &Location,
    time: (u32, u32),
) -> Option<Value> {
    let mut earlier = writes.iter().take_while(|write| write.time < time);
    if let Some(write) =
        earlier.find(|write| write.location.is_none_or(|to| to.may_overlap(location, function)))
    {
        return Some(write.inst);
    }
    // No other thread can have written to a `noalias` argument that this code never writes.
    let is_private = || {
        location.is_no_alias(function)
            && writes.iter().all(|write| {
                write.location.is_some_and(|to| !to.may_share_object(location, function))
            })
    };
    acquire.filter(|acquire| acquire.time < time && !is_private()).map(|acquire| acquire.inst)
}

fn explain(function: &Function, clobber: Option<Value>) -> String {
    let cause = match clobber.map(|inst| (inst, function[inst].line)) {
        None => "a caller may have written its bytes".to_owned(),
        Some((inst, line)) if acquires(function, inst) => {
            format!("it must see what the acquire on line {line} makes visible")
        }
        Some((_, line)) => format!("line {line} may write its bytes first"),
    };
    format!("this uniform load stays a vector load: {cause}")
}
