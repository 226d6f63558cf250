//! The types of each operation's arguments and result.

use super::{intrinsics, require};
use crate::{AddressSpace, AtomicOp, Block, Function, Node, Op, Ordering, Type, Value};

#[inline]
pub(super) fn check(function: &Function, inst: Value) -> Result<(), &'static str> {
    let (node, args) = (&function[inst], function.args(inst));
    let ty = node.ty;
    // An argument that is missing is void, which no rule accepts.
    let arg = |index: usize| args.get(index).map_or(Type::VOID, |&arg| function.ty(arg));
    let (count, a, b) = (args.len(), arg(0), arg(1));
    let all_are = |ty: Type| args.iter().all(|&arg| function.ty(arg) == ty);
    let alike = |arity: usize| count == arity && all_are(ty);
    let compares = || count == 2 && a == b && ty == a.with_element(Type::I1);
    use Op::*;
    let valid = match node.op {
        Add | Sub | Mul | UMulHi | SMulHi | UDiv | SDiv | URem | SRem | And | Or | Xor | Shl
        | LShr | AShr | UMin | UMax | SMin | SMax | UAddSat | SAddSat | USubSat | SSubSat => {
            ty.is_int() && alike(2)
        }
        Abs | CountOnes | LeadingZeros | TrailingZeros | BitReverse => ty.is_int() && alike(1),
        ByteSwap => ty.is_int() && alike(1) && ty.element_bits().is_multiple_of(16),
        FunnelShl | FunnelShr => ty.is_int() && alike(3),
        FAdd | FSub | FMul | FDiv | FRem | CopySign | FMin | FMax | FMinimum | FMaximum | Pow => {
            ty.is_float() && alike(2)
        }
        FNeg | FAbs | Sqrt | Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Sin | Cos | Floor | Ceil
        | RoundToZero | RoundEven | RoundAway | Canonicalize | FrexpMantissa => {
            ty.is_float() && alike(1)
        }
        Fma | FMulAdd => ty.is_float() && alike(3),
        ICmp(_) => (a.is_int() || a.is_ptr()) && compares(),
        FCmp(_) => a.is_float() && compares(),
        Ldexp => count == 2 && ty.is_float() && a == ty && b == ty.with_element(Type::I32),
        FrexpExponent => count == 1 && a.is_float() && ty == a.with_element(Type::I32),
        IsClass => count == 1 && a.is_float() && ty == a.with_element(Type::I1),
        Trunc | ZExt | SExt | FpTrunc | FpExt | FpToUi | FpToSi | FpToUiSat | FpToSiSat
        | UiToFp | SiToFp | AddrSpaceCast => count == 1 && converts(node.op, a, ty),
        Bitcast => count == 1 && is_data(a) && a.bits() == ty.bits(),
        Freeze => is_data(ty) && alike(1),
        Phi => is_data(ty) && all_are(ty),
        Select => {
            let picks = a == Type::I1 || a == ty.with_element(Type::I1);
            count == 3 && picks && is_data(ty) && b == ty && arg(2) == ty
        }
        Vector => ty.is_vector() && count == ty.lanes() as usize && all_are(ty.element()),
        Extract => count == 2 && a.is_vector() && ty == a.element() && is_integer(b),
        Insert => {
            count == 3 && ty.is_vector() && a == ty && b == ty.element() && is_integer(arg(2))
        }
        PtrAdd => count == 2 && ty.is_ptr() && a == ty && b.is_int() && b.lanes() == ty.lanes(),
        Alloca => {
            require(node.block == Block::ENTRY, "an alloca must be in the entry block")?;
            count == 0 && is_pointer(ty) && ty.address_space() == Some(AddressSpace::PRIVATE)
        }
        Load | Store | Atomic | CompareSwap | Fence | MemCopy | MemMove | MemSet => {
            return check_memory(node, count, [a, b, arg(2)]);
        }
        Result => {
            let in_block = count == 1 && a == Type::TUPLE && function[args[0]].block == node.block;
            in_block && is_data(ty) && intrinsics::has_result(function, args[0], node.imm, ty)
        }
        Call | InlineAsm => check_call(function, node, args),
        Intrinsic(intrinsic) => return intrinsics::check(function, intrinsic, inst),
        Jump | Branch | Switch | Return | Unreachable => return check_exit(function, node, args),
        Const | WideConst | ConstVector | Undef | Param | Address | Replaced => false,
    };
    require(valid, "wrong types")
}

/// Whether a register can hold it.
pub(super) fn is_data(ty: Type) -> bool {
    ty.element_bits() != 0
}

pub(super) fn is_integer(ty: Type) -> bool {
    ty.is_int() && !ty.is_vector()
}

pub(super) fn is_pointer(ty: Type) -> bool {
    ty.is_ptr() && !ty.is_vector()
}

fn converts(op: Op, from: Type, to: Type) -> bool {
    let widening = to.element_bits().cmp(&from.element_bits());
    from.lanes() == to.lanes()
        && match op {
            Op::Trunc => from.is_int() && to.is_int() && widening.is_lt(),
            Op::ZExt | Op::SExt => from.is_int() && to.is_int() && widening.is_gt(),
            Op::FpTrunc => from.is_float() && to.is_float() && widening.is_lt(),
            Op::FpExt => from.is_float() && to.is_float() && widening.is_gt(),
            Op::UiToFp | Op::SiToFp => from.is_int() && to.is_float(),
            Op::AddrSpaceCast => from.is_ptr() && to.is_ptr() && from != to,
            _ => from.is_float() && to.is_int(),
        }
}

fn check_memory(node: &Node, count: usize, [a, b, c]: [Type; 3]) -> Result<(), &'static str> {
    let (ty, access) = (node.ty, node.access());
    let is_void = ty == Type::VOID;
    let valid = match node.op {
        Op::Fence => count == 0 && is_void,
        _ if !is_pointer(a) => false,
        Op::Load => count == 1 && is_data(ty),
        Op::Store => count == 2 && is_void && is_data(b),
        Op::Atomic => {
            let on_floats = (AtomicOp::FAdd..=AtomicOp::FMinimum).contains(&access.atomic);
            let fits = if on_floats { ty.is_float() } else { is_integer(ty) };
            count == 2 && b == ty && (fits || access.atomic == AtomicOp::Exchange)
        }
        Op::CompareSwap => count == 3 && b == ty && c == ty && (is_integer(ty) || is_pointer(ty)),
        Op::MemSet => count == 3 && is_void && b == Type::I8 && is_integer(c),
        _ => count == 3 && is_void && is_pointer(b) && is_integer(c),
    };
    require(valid, "wrong types")?;
    let ordered = match (node.op, access.ordering) {
        (Op::Atomic | Op::CompareSwap, Ordering::NotAtomic) => false,
        (_, Ordering::NotAtomic) if node.op != Op::Fence => return Ok(()),
        (Op::Fence, ordering) => {
            return require(ordering > Ordering::Monotonic, "a fence must acquire or release");
        }
        (Op::Load, ordering) => !matches!(ordering, Ordering::Release | Ordering::AcquireRelease),
        (Op::Store, ordering) => !matches!(ordering, Ordering::Acquire | Ordering::AcquireRelease),
        _ => true,
    };
    require(ordered, "the operation cannot have this memory ordering")?;
    let bits = if is_void { b.bits() } else { ty.bits() };
    require(matches!(bits, 8 | 16 | 32 | 64), "an atomic access must have 8, 16, 32 or 64 bits")?;
    require(access.align() >= bits / 8, "an atomic access must be aligned to its size")
}

fn check_call(function: &Function, node: &Node, args: &[Value]) -> bool {
    let has_tables = if node.op == Op::InlineAsm {
        (node.imm as usize) < function.inline_asm.len()
    } else {
        let params = function.call_params.get((node.imm as usize).wrapping_sub(1));
        args.first().is_some_and(|&callee| is_pointer(function.ty(callee)))
            && params.map_or(node.imm == 0, |params| params.len() + 1 == args.len())
    };
    has_tables && args.iter().all(|&arg| is_data(function.ty(arg)))
}

fn check_exit(function: &Function, node: &Node, args: &[Value]) -> Result<(), &'static str> {
    let types = args.iter().map(|&arg| function.ty(arg));
    let successors = match node.op {
        Op::Return => {
            let matches = types.eq(function.returns.iter().copied());
            require(matches, "the function has another return type")?;
            0
        }
        Op::Branch => require(types.eq([Type::I1]), "the condition must be an i1").map(|()| 2)?,
        Op::Switch => check_cases(function, args).map(|()| args.len())?,
        op => require(args.is_empty(), "wrong types").map(|()| usize::from(op == Op::Jump))?,
    };
    require(function.blocks[node.block].succs.len() == successors, "wrong number of successors")
}

fn check_cases(function: &Function, args: &[Value]) -> Result<(), &'static str> {
    let ty = args.first().map_or(Type::VOID, |&value| function.ty(value));
    require(is_integer(ty), "a switch needs an integer")?;
    let mut cases = args[1..].to_vec();
    let is_case = |&case| function.ty(case) == ty && function.as_wide_constant(case).is_some();
    require(cases.iter().all(is_case), "a case must be a constant of the value's type")?;
    cases.sort_unstable();
    require(cases.windows(2).all(|pair| pair[0] != pair[1]), "a case appears twice")
}
