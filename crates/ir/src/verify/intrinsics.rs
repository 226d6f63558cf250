//! The signatures of the target intrinsics.
//!
//! A signature has one letter for the result, a colon, and one letter for each argument:
//!
//! | Letter | Type |
//! |---|---|
//! | `v`, `t` | `void`, a tuple |
//! | `b`, `s`, `i`, `l`, `n` | `i1`, `i16`, `i32`, `i64`, any integer |
//! | `f`, `w`, `x` | `float`, any type of 32 bits, any type |
//! | `q` | four lanes of 32 bits |
//! | `m` | a lane mask: `i32` or `i64` |
//! | `p`, `3` | any pointer, a pointer to LDS |
//! | `r` | a buffer resource |
//! | `F`, `X` | any scalar float, any type, but the same one throughout |
//! | `B`, `I` | a constant `i1`, a constant `i32` or `i16` |

use super::require;
use super::types::{is_data, is_integer, is_pointer};
use crate::{AddressSpace, Function, Intrinsic, MatrixFamily, MatrixOp, Op, Type, Value};

const fn signature(intrinsic: Intrinsic) -> &'static str {
    use Intrinsic::*;
    match intrinsic {
        WorkitemIdX | WorkitemIdY | WorkitemIdZ | WorkgroupIdX | WorkgroupIdY | WorkgroupIdZ
        | WaveId | WaveSize | StaticLdsSize => "i:",
        KernargPtr | ImplicitArgPtr | DispatchPtr | QueuePtr => "p:",
        DispatchId | GetPc | MemTime | MemRealTime | CycleCounter | SteadyCounter => "l:",
        IsShared | IsPrivate => "b:p",

        MbcntLo | MbcntHi | Permute | BackwardPermute => "i:ii",
        Ballot => "m:b",
        InverseBallot => "b:m",
        IntCompareMask => "m:XXI",
        FloatCompareMask => "m:FFI",
        ReadFirstLane | Permlane64 => "X:X",
        ReadLane => "X:Xi",
        WriteLane => "X:XiX",
        UpdateDpp => "X:XXIIIB",
        MovDpp => "X:XIIIB",
        MovDpp8 => "X:XI",
        Permlane16 | PermlaneX16 => "X:XXiiBB",
        Permlane16Swap | Permlane32Swap => "t:iiBB",
        Swizzle => "i:iI",

        Barrier | WaveBarrier | EndProgram | Trap | DebugTrap => "v:",
        BarrierSignal | BarrierWait | Waitcnt | WaitLoadcnt | WaitStorecnt | WaitDscnt
        | WaitKmcnt | SetPriority | Sleep | Nop | SchedBarrier | InterleaveHint => "v:I",
        SendMessage | SetRegister => "v:Ii",
        GetRegister => "i:I",
        SchedGroupBarrier => "v:III",

        Sample | SampleCompare | SampleLevel | SampleLevelCompare | SampleBias
        | SampleBiasCompare | TexelLoad | TextureSize | DerivativeX | DerivativeY => "q:qIIIIIIIII",
        SampleGradients | SampleGradientsCompare => "q:qqqIIIIIIIII",
        Dot4 => "f:qq",
        Cube => "q:q",
        RsqClamped => "F:F",
        Kill => "v:f",
        Export => "v:qII",
        StreamOutput => "v:qIII",
        ImageStore => "v:qqI",

        MakeBufferResource => "p:psni",
        BufferLoad => "x:riiI",
        BufferStore => "v:xriiI",
        BufferAtomic => "X:XriiI",
        BufferCompareSwap => "X:XXriiI",
        BufferLoadToLds => "v:r3IiiII",
        StructBufferLoad => "x:riiiI",
        StructBufferStore => "v:xriiiI",
        StructBufferAtomic => "X:XriiiI",
        StructBufferCompareSwap => "X:XXriiiI",
        ScalarBufferLoad => "x:riI",
        GlobalLoadToLds => "v:p3III",
        LdsLoadTransposed4 | LdsLoadTransposed6 | LdsLoadTransposed8 | LdsLoadTransposed16 => "x:3",
        GlobalLoadTransposed64 | GlobalLoadTransposed128 => "x:p",

        Rcp | Rsq | Sqrt | Exp2 | Log2 | Sin | Cos | Fract | FrexpMantissa => "F:F",
        FrexpExponent => "n:F",
        Class => "b:Fi",
        Median | DivFixup => "F:FFF",
        MulLegacy => "f:ff",
        FmaLegacy | CubeId | CubeMa | CubeSc | CubeTc => "f:fff",
        DivScale => "t:FFB",
        DivFmas => "F:FFFb",
        TrigPreop => "F:Fi",
        BytePermute | AlignByte | Lerp | SadU8 | SadHiU8 | SadU16 | MaskedSadU8 => "i:iii",
        UnsignedField | SignedField => "X:Xii",
        LeadingSignBits => "i:i",
        MulU24 | MulI24 | MulHiU24 | MulHiI24 => "m:ii",
        PackHalvesToZero | PackNormI16 | PackNormU16 => "w:ff",
        PackI16 | PackU16 => "w:ii",
        PackU8 => "i:fii",
        PackFp8 | PackBf8 => "i:ffiB",
        StochasticFp8 | StochasticBf8 => "i:fiiI",
        FromFp8 | FromBf8 => "f:iI",
        UnpackFp8 | UnpackBf8 => "x:iB",
        Dot2F32F16 | Dot2F32Bf16 => "f:wwfB",
        Dot2F16F16 | Dot2Bf16Bf16 => "X:wwX",
        SignedDot2 | UnsignedDot2 | SignedDot4 | UnsignedDot4 | SignedDot8 | UnsignedDot8 => {
            "i:wwiB"
        }
        MixedDot4 | MixedDot8 => "i:BiBiiB",
        Matrix => "X:xxX",
    }
}

/// The signatures that a matrix intrinsic may have.
fn matrix_signatures(family: MatrixFamily) -> &'static [&'static str] {
    match family {
        MatrixFamily::Mfma => &["X:xxXIII"],
        MatrixFamily::ScaledMfma => &["X:xxXIIIiIi"],
        MatrixFamily::SparseMfma => &["X:xxXiII"],
        MatrixFamily::Wmma => &["X:xxX", "X:xxXB", "X:BxBxXB"],
        MatrixFamily::SparseWmma => &["X:xxXn", "X:BxBxXnB"],
    }
}

pub(super) fn check(
    function: &Function,
    intrinsic: Intrinsic,
    inst: Value,
) -> Result<(), &'static str> {
    let (node, args) = (&function[inst], function.args(inst));
    let own = [signature(intrinsic)];
    let candidates = match intrinsic {
        Intrinsic::Matrix => matrix_signatures(MatrixOp::unpack(node.imm).family),
        _ => &own[..],
    };
    let Some(letters) = candidates.iter().find(|it| it.len() == 2 + args.len()) else {
        return Err("wrong number of arguments");
    };
    let letters = letters.as_bytes();
    let mut shared = None;
    require(fits(letters[0], node.ty, &mut shared), "wrong result type")?;
    for (&letter, &arg) in letters[2..].iter().zip(args) {
        require(fits(letter, function.ty(arg), &mut shared), "wrong types")?;
        let is_settled = !matches!(letter, b'B' | b'I') || function.op(arg) == Op::Const;
        require(is_settled, "an argument that must be a constant is not one")?;
    }
    Ok(())
}

/// `shared` is the type that `F` and `X` stand for, once one has been seen.
fn fits(letter: u8, ty: Type, shared: &mut Option<Type>) -> bool {
    match letter {
        b'v' => ty == Type::VOID,
        b't' => ty == Type::TUPLE,
        b'b' | b'B' => ty == Type::I1,
        b's' => ty == Type::I16,
        b'i' => ty == Type::I32,
        b'I' => ty == Type::I32 || ty == Type::I16,
        b'l' => ty == Type::I64,
        b'm' => ty == Type::I32 || ty == Type::I64,
        b'n' => is_integer(ty),
        b'f' => ty == Type::F32,
        b'w' => ty.bits() == 32,
        b'q' => ty.element_bits() == 32 && ty.lanes() == 4,
        b'p' => is_pointer(ty),
        b'3' => ty == Type::ptr(AddressSpace::LOCAL),
        b'r' => ty == Type::ptr(AddressSpace::BUFFER_RESOURCE) || ty == Type::I32.with_lanes(4),
        b'F' => ty.is_float() && !ty.is_vector() && *shared.get_or_insert(ty) == ty,
        b'X' => is_data(ty) && *shared.get_or_insert(ty) == ty,
        _ => is_data(ty),
    }
}

/// Whether result `index` of a tuple may have this type.
pub(super) fn has_result(function: &Function, tuple: Value, index: u64, ty: Type) -> bool {
    match (function.op(tuple), index) {
        (Op::Intrinsic(Intrinsic::DivScale), 1) => ty == Type::I1,
        (Op::Intrinsic(_), 0 | 1) => {
            function.args(tuple).first().is_some_and(|&it| function.ty(it) == ty)
        }
        (Op::Intrinsic(_), _) => false,
        _ => true,
    }
}
