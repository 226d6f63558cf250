//! Finds the address space that flat pointers really point into, and accesses memory through it.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavesmith_ir::analysis::reverse_postorder;
use wavesmith_ir::{AddressSpace, Block, Builder, Function, Op, Type, Value};

const FLAT: Type = Type::ptr(AddressSpace::FLAT);
const GLOBAL: Type = Type::ptr(AddressSpace::GLOBAL);
/// Each sweep carries a space round one more back edge.
const MAX_SWEEPS: usize = 8;

/// Each flat pointer that can only point into one space is retyped in place. A user that needs it
/// flat gets a cast. The flat arguments of a kernel come from the host, so they are global.
pub(crate) fn infer_address_spaces(function: &mut Function) {
    let mut retyped = vec![false; function.value_count()];
    let mut any_flat = false;
    for value in (0..function.value_count()).map(Value::new) {
        let node = function[value];
        if node.ty == FLAT && node.op == Op::Param && function.is_kernel() {
            let param = &mut function.params[node.imm as usize];
            if param.by_ref.is_none() && param.by_value.is_none() {
                (param.ty, param.declared_flat, retyped[value.index()]) = (GLOBAL, true, true);
                function.retype_param(value);
            }
        }
        any_flat |= node.ty == FLAT;
    }
    if !any_flat {
        return;
    }
    let order = reverse_postorder(function);
    let inferred = infer(function, &order);
    for &(value, ty) in &inferred {
        (function[value].ty, retyped[value.index()]) = (ty, true);
    }
    let mut phis = Vec::new();
    for &block in &order {
        rewrite(function, block, &retyped, &mut phis);
    }
    for phi in phis {
        cast_phi_arguments(function, phi);
    }
    for (value, ty) in inferred {
        if function.op(value) == Op::AddrSpaceCast {
            debug_assert_eq!(function.ty(function.arg(value, 0)), ty);
            function.replace(value, function.arg(value, 0));
        }
    }
    function.resolve_replacements();
}

/// The flat instructions that have one space, each with its new type.
fn infer(function: &Function, order: &[Block]) -> Vec<(Value, Type)> {
    let insts = order.iter().flat_map(|&block| &function.blocks[block].insts).copied();
    let flat: Vec<Value> = insts.filter(|&inst| function.ty(inst) == FLAT).collect();
    // `VOID` stands for a pointer that nothing constrains yet.
    let mut types = vec![Type::VOID; function.value_count()];
    let has_phis = flat.iter().any(|&inst| function.op(inst) == Op::Phi);
    for sweep in 0..=MAX_SWEEPS {
        let mut changed = false;
        for &inst in &flat {
            let of = |value: Value| match function[value] {
                node if node.op == Op::Undef => Type::VOID,
                node if node.op.is_floating() || node.ty != FLAT => node.ty,
                _ => types[value.index()],
            };
            let meet = |args: &[Value]| {
                let known = args.iter().map(|&arg| of(arg)).filter(|&ty| ty != Type::VOID);
                known.reduce(|a, b| if a == b { a } else { FLAT }).unwrap_or(Type::VOID)
            };
            let args = function.args(inst);
            let ty = match function.op(inst) {
                Op::Alloca => Type::ptr(AddressSpace::PRIVATE),
                Op::Phi if sweep == MAX_SWEEPS => FLAT,
                Op::Phi => meet(args),
                Op::Select => meet(&args[1..]),
                Op::PtrAdd => of(args[0]),
                Op::AddrSpaceCast if is_addressable(function.ty(args[0])) => function.ty(args[0]),
                _ => FLAT,
            };
            changed |= std::mem::replace(&mut types[inst.index()], ty) != ty;
        }
        if !changed || !has_phis {
            break;
        }
    }
    let typed = flat.into_iter().map(|inst| (inst, types[inst.index()]));
    typed.filter(|&(_, ty)| ty != FLAT && ty != Type::VOID).collect()
}

fn is_addressable(ty: Type) -> bool {
    use AddressSpace as Space;
    matches!(
        ty.address_space(),
        Some(Space::GLOBAL | Space::CONSTANT | Space::LOCAL | Space::PRIVATE)
    )
}

fn rewrite(function: &mut Function, block: Block, retyped: &[bool], phis: &mut Vec<Value>) {
    let insts = std::mem::take(&mut function.blocks[block].insts);
    function.blocks[block].insts.reserve(insts.len());
    let is_retyped = |value: Value| retyped.get(value.index()) == Some(&true);
    let mut builder = Builder::new(function, block);
    for inst in insts {
        let node = builder.function[inst];
        builder.line = node.line;
        if node.op == Op::Phi {
            phis.extend((node.ty == FLAT || is_retyped(inst)).then_some(inst));
        } else if is_retyped(inst) || builder.function.args(inst).iter().any(|&arg| is_retyped(arg))
        {
            let args = SmallVec::<[Value; 4]>::from_slice(builder.function.args(inst));
            let types = |at: usize| builder.function.ty(args[at]);
            let compares_alike = matches!(node.op, Op::ICmp(_)) && types(0) == types(1);
            if node.op == Op::AddrSpaceCast && types(0) == node.ty && !is_retyped(inst) {
                builder.function.replace(inst, args[0]);
                continue;
            }
            for (at, &arg) in args.iter().enumerate() {
                let ty = builder.function.ty(arg);
                let wanted = match (node.op, at) {
                    (Op::PtrAdd, 0) | (Op::Select, 1..) if is_retyped(inst) => node.ty,
                    (Op::Load | Op::Store | Op::Atomic | Op::CompareSwap | Op::MemSet, 0) => ty,
                    (Op::MemCopy | Op::MemMove, _) => ty,
                    _ if is_retyped(arg) && !compares_alike => FLAT,
                    _ => ty,
                };
                builder.function.args_mut(inst)[at] = convert(&mut builder, arg, wanted);
            }
        }
        builder.keep(inst);
    }
}

/// Only a flat pointer that nothing defines is ever converted to another space.
fn convert(builder: &mut Builder, pointer: Value, ty: Type) -> Value {
    if ty == FLAT || builder.function.ty(pointer) == ty {
        builder.cast(Op::AddrSpaceCast, ty, pointer)
    } else {
        builder.function.undef(ty)
    }
}

fn cast_phi_arguments(function: &mut Function, phi: Value) {
    let node = function[phi];
    for at in 0..function.args(phi).len() {
        let (arg, block) = (function.arg(phi, at), function.blocks[node.block].preds[at].block);
        if function.ty(arg) != node.ty {
            let end = function.blocks[block].insts.pop();
            let cast = convert(&mut Builder { function, block, line: node.line }, arg, node.ty);
            function.blocks[block].insts.extend(end);
            function.args_mut(phi)[at] = cast;
        }
    }
}
