//! A 64-bit division takes some hundred instructions, and its operands often fit in 32 bits. So it
//! gets a 32-bit twin, which runs instead when that holds in every lane: the branch is uniform.

use wavesmith_ir::analysis::{Facts, reverse_postorder};
use wavesmith_ir::{Builder, Function, IntPredicate, Intrinsic, Op, Type, Value};

fn is_candidate(function: &Function, inst: Value) -> bool {
    matches!(function.op(inst), Op::UDiv | Op::URem | Op::SDiv | Op::SRem)
        && function.ty(inst) == Type::I64
        && !function.op(function.arg(inst, 1)).is_constant()
}

pub fn bypass_long_divisions(function: &mut Function) {
    if !function.insts().any(|inst| is_candidate(function, inst)) {
        return;
    }
    let order = reverse_postorder(function);
    let facts = Facts::compute(function, &order);
    let is_open = |function: &Function, inst: Value| {
        let known = [0, 1].map(|at| facts.get(function, function.arg(inst, at)));
        let is_unsigned =
            matches!(function.op(inst), Op::UDiv | Op::URem) || known[1].is_non_negative();
        !(is_unsigned && known[0].fits_unsigned(32))
            && known.iter().all(|each| each.ones >> 32 == 0)
    };
    for block in order {
        let insts = std::mem::take(&mut function.blocks[block].insts);
        let tail = function.add_block();
        function.move_successors(block, tail);
        let mut build = Builder::new(function, block);
        for (at, &inst) in insts.iter().enumerate() {
            if is_candidate(build.function, inst) && is_open(build.function, inst) {
                // A quotient and its remainder share their work, so they stay together.
                let is_twin = |&&other: &&Value| {
                    is_candidate(build.function, other)
                        && build.function.args(other) == build.function.args(inst)
                };
                let group: Vec<Value> =
                    insts[at..].iter().take(TWIN_WINDOW).filter(is_twin).copied().collect();
                add_bypass(&mut build, &group);
            } else if build.function.op(inst) != Op::Replaced {
                build.keep(inst);
            }
        }
        let last = build.block;
        function.move_successors(tail, last);
    }
    function.resolve_replacements();
}

/// How many instructions after a division are searched for others of the same operands.
const TWIN_WINDOW: usize = 32;

fn add_bypass(build: &mut Builder, divisions: &[Value]) {
    build.line = build.function[divisions[0]].line;
    let operands = [0, 1].map(|at| build.function.resolve(build.function.arg(divisions[0], at)));
    let [short, long, join] = [(); 3].map(|()| build.function.add_block());
    let (either, zero) = (build.apply(Op::Or, &operands), build.function.constant(Type::I64, 0));
    let high = build.apply_constant(Op::LShr, either, 32);
    let is_long = build.icmp(IntPredicate::Ne, high, zero);
    let long_lanes = build.intrinsic(Intrinsic::Ballot, Type::I64, &[is_long]);
    let all_short = build.icmp(IntPredicate::Eq, long_lanes, zero);
    build.branch(all_short, short, long);

    build.block = short;
    let narrow = operands.map(|operand| build.cast(Op::Trunc, Type::I32, operand));
    let mut results = Vec::new();
    for &division in divisions {
        let op = build.function.op(division);
        build.block = short;
        let quick = build
            .apply(if matches!(op, Op::UDiv | Op::SDiv) { Op::UDiv } else { Op::URem }, &narrow);
        let quick = build.cast(Op::ZExt, Type::I64, quick);
        build.block = long;
        results.push([quick, build.apply(op, &operands)]);
    }
    for arm in [short, long] {
        build.block = arm;
        build.jump(join);
    }
    build.block = join;
    for (&division, result) in divisions.iter().zip(results) {
        let merged = build.emit(Op::Phi, Type::I64, &result);
        build.function.replace(division, merged);
    }
}
