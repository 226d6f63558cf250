//! A callee's address, a buffer resource and a scalar offset must be in scalar registers. Where one
//! is divergent, the instruction is put in a loop that serves the lanes of one value at a time.

use smallvec::SmallVec;
use wavesmith_ir::analysis::Uniformity;
use wavesmith_ir::{Builder, Function, IntPredicate, Intrinsic, Op, Type, Value};

/// The indices of the arguments that must be uniform.
fn scalar_arguments(function: &Function, inst: Value) -> SmallVec<[usize; 2]> {
    use Intrinsic::*;
    let soffset = function.args(inst).len().wrapping_sub(2);
    SmallVec::from_slice(match function.op(inst) {
        Op::Call | Op::Intrinsic(ScalarBufferLoad) => &[0],
        Op::Intrinsic(BufferLoad | StructBufferLoad) => return [0, soffset].into(),
        Op::Intrinsic(BufferStore | StructBufferStore | BufferAtomic | StructBufferAtomic) => {
            return [1, soffset].into();
        }
        Op::Intrinsic(BufferCompareSwap | StructBufferCompareSwap) => return [2, soffset].into(),
        Op::Intrinsic(BufferLoadToLds) => &[0, 4],
        _ => &[],
    })
}

/// Says whether it changed anything.
pub fn serialize_divergent_operands(function: &mut Function, uniformity: &Uniformity) -> bool {
    let mut work = Vec::new();
    for inst in
        function.insts().filter(|&inst| matches!(function.op(inst), Op::Call | Op::Intrinsic(_)))
    {
        let mut divergent = scalar_arguments(function, inst);
        divergent.retain(|at| {
            !uniformity.is_uniform_in(function, function.arg(inst, *at), function[inst].block)
        });
        if !divergent.is_empty() {
            work.push((inst, divergent));
        }
    }
    // From the back, so that each split moves only the instructions up to the next one.
    for (inst, divergent) in work.iter().rev() {
        wrap_in_loop(function, *inst, divergent);
    }
    if !work.is_empty() {
        function.resolve_replacements();
    }
    !work.is_empty()
}

fn wrap_in_loop(function: &mut Function, inst: Value, divergent: &[usize]) {
    let block = function[inst].block;
    let [header, body, latch, exit] = [(); 4].map(|()| function.add_block());
    let insts = &mut function.blocks[block].insts;
    let rest = insts.split_off(insts.iter().rposition(|&each| each == inst).unwrap_or(0));
    let is_result = |&each: &Value| {
        each == inst || function.op(each) == Op::Result && function.arg(each, 0) == inst
    };
    let (inside, after): (Vec<Value>, Vec<Value>) = rest.into_iter().partition(is_result);
    function.move_successors(block, exit);

    let mut build = Builder { line: function[inst].line, ..Builder::new(function, block) };
    build.jump(header);
    build.block = header;
    let (mut args, mut matches) = (build.function.args(inst).to_vec(), None);
    for &at in divergent {
        let (own, ty) = (args[at], build.function.ty(args[at]));
        args[at] = build.intrinsic(Intrinsic::ReadFirstLane, ty, &[own]);
        let [own, first] = [own, args[at]]
            .map(|value| build.cast(Op::Bitcast, Type::I32.with_lanes(ty.dwords()), value));
        for word in 0..ty.dwords() {
            let (own, first) = (build.extract(own, word), build.extract(first, word));
            let same = build.icmp(IntPredicate::Eq, own, first);
            matches = Some(matches.map_or(same, |all| build.apply(Op::And, &[all, same])));
        }
    }
    let Some(matches) = matches else { return };
    build.branch(matches, body, latch);

    build.block = body;
    let node = build.function[inst];
    let copy = build.emit_with(node.op, node.ty, &args, node.imm, node.flags);
    let results: Vec<(Value, Value)> = (inside.iter())
        .map(|&old| {
            if old == inst {
                (old, copy)
            } else {
                (old, build.result(copy, build.function[old].imm as usize, build.function.ty(old)))
            }
        })
        .collect();
    build.jump(latch);

    build.block = latch;
    for (old, new) in results {
        let (ty, mut merged) = (build.function.ty(new), new);
        if ty != Type::VOID && ty != Type::TUPLE {
            let unset = build.function.undef(ty);
            merged = build.emit(Op::Phi, ty, &[unset, new]);
        }
        build.function.replace(old, merged);
    }
    build.branch(matches, exit, header);
    build.block = exit;
    after.into_iter().for_each(|each| build.keep(each));
}
