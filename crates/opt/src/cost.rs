//! A rough count of the machine instructions that an operation becomes.

use wavesmith_ir::{Flags, Function, Intrinsic, Op, Value};

pub(crate) fn cost(function: &Function, inst: Value) -> u32 {
    use Op::*;
    let node = &function[inst];
    let by_constant = || function.op(function.arg(inst, 1)).is_constant();
    let each = match node.op {
        Phi | Result | Bitcast | Freeze | Trunc | Vector | FNeg | FAbs | Jump | Alloca => 0,
        Extract | PtrAdd if by_constant() => 0,
        Load | Store | Intrinsic(self::Intrinsic::BufferLoad) => {
            return node.ty.dwords().div_ceil(4).max(1);
        }
        Intrinsic(self::Intrinsic::Matrix) => return 2,
        UDiv | SDiv | URem | SRem if by_constant() => 4,
        UDiv | SDiv | URem | SRem => 24,
        FDiv | Sqrt if node.flags.contains(Flags::APPROXIMATE) => 4,
        FDiv | Sqrt | FRem | Pow | Exp | Exp10 | Log | Log10 => 12,
        Exp2 | Log2 | Sin | Cos | Extract | Insert | Branch => 4,
        Call | InlineAsm | MemCopy | MemMove | MemSet | Switch => return 16,
        _ => 1,
    };
    each * node.ty.dwords().max(1)
}
