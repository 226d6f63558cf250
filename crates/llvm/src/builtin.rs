//! What each `llvm.*` name asks for.

use wavesmith_ir::{AtomicOp, Intrinsic, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    /// A hint that code generation can do without. Its arguments are not looked at.
    Ignored,
    /// Its first argument.
    Identity,
    /// One operation on that many arguments.
    Plain(Op, u8),
    /// One operation on the first argument; the second says whether an edge case is poison.
    WithPoisonFlag(Op),
    Target(Intrinsic, u64),
    /// `memcpy`, `memmove` or `memset`.
    Bulk(Op),
    /// `Add`, `Sub` or `Mul`, and whether the signed or unsigned result overflows.
    WithOverflow {
        op: Op,
        signed: bool,
    },
    Reduce(Op),
    ThreeWayCompare {
        signed: bool,
    },
    SaturatingShift {
        signed: bool,
    },
    /// Rounds in this way, then converts to an integer.
    RoundToInt(Op),
    IsClass,
    Ldexp,
    Frexp,
    Modf,
    SinCos,
    PowInt,
    PointerMask,
    IsConstant,
    ObjectSize,
    ToHalfBits,
    FromHalfBits,
    Subvector,
    InsertSubvector,
    Reverse,
    /// `masked.load` or `masked.gather`.
    MaskedLoad,
    /// `masked.store` or `masked.scatter`.
    MaskedStore,
    /// What was an intrinsic before `atomicrmw` had the operation.
    Atomic(AtomicOp),
    /// That dword of the grid's sizes, with which an R600 kernel's arguments begin.
    GridDword(u8),
}

impl Builtin {
    /// Looks up what follows `llvm.`, whatever its type suffixes.
    pub fn parse(name: &str) -> Option<Self> {
        let target = || Intrinsic::parse(name).map(|(intrinsic, imm)| Self::Target(intrinsic, imm));
        match name.split_once('.') {
            Some(("amdgcn", rest)) => target().or_else(|| longest_stem(rest, retired)),
            Some(("r600", rest)) => longest_stem(rest, r600).or_else(target),
            Some(("dbg", _)) => Some(Self::Ignored),
            _ => longest_stem(name, generic).or_else(target),
        }
    }
}

/// Drops type suffixes, such as `v4f32` and tinygrad's `float`, until the name is known.
fn longest_stem(mut name: &str, look_up: fn(&str) -> Option<Builtin>) -> Option<Builtin> {
    loop {
        if let Some(builtin) = look_up(name) {
            return Some(builtin);
        }
        let (stem, suffix) = name.rsplit_once('.')?;
        let is_type = suffix.contains(|c: char| c.is_ascii_digit())
            || matches!(suffix, "half" | "bfloat" | "float" | "double");
        name = is_type.then_some(stem)?;
    }
}

fn generic(name: &str) -> Option<Builtin> {
    use Builtin::*;
    Some(match name {
        "assume"
        | "lifetime.start"
        | "lifetime.end"
        | "invariant.start"
        | "invariant.end"
        | "donothing"
        | "sideeffect"
        | "prefetch"
        | "pseudoprobe"
        | "var.annotation"
        | "fake.use"
        | "stacksave"
        | "stackrestore"
        | "experimental.noalias.scope.decl"
        | "experimental.convergence.entry"
        | "experimental.convergence.anchor"
        | "experimental.convergence.loop" => Ignored,
        "expect"
        | "expect.with.probability"
        | "ssa.copy"
        | "annotation"
        | "ptr.annotation"
        | "launder.invariant.group"
        | "strip.invariant.group" => Identity,

        "smin" => Plain(Op::SMin, 2),
        "smax" => Plain(Op::SMax, 2),
        "umin" => Plain(Op::UMin, 2),
        "umax" => Plain(Op::UMax, 2),
        "uadd.sat" => Plain(Op::UAddSat, 2),
        "sadd.sat" => Plain(Op::SAddSat, 2),
        "usub.sat" => Plain(Op::USubSat, 2),
        "ssub.sat" => Plain(Op::SSubSat, 2),
        "fshl" => Plain(Op::FunnelShl, 3),
        "fshr" => Plain(Op::FunnelShr, 3),
        "ctpop" => Plain(Op::CountOnes, 1),
        "bswap" => Plain(Op::ByteSwap, 1),
        "bitreverse" => Plain(Op::BitReverse, 1),
        "abs" => WithPoisonFlag(Op::Abs),
        "ctlz" => WithPoisonFlag(Op::LeadingZeros),
        "cttz" => WithPoisonFlag(Op::TrailingZeros),
        "uadd.with.overflow" => WithOverflow { op: Op::Add, signed: false },
        "sadd.with.overflow" => WithOverflow { op: Op::Add, signed: true },
        "usub.with.overflow" => WithOverflow { op: Op::Sub, signed: false },
        "ssub.with.overflow" => WithOverflow { op: Op::Sub, signed: true },
        "umul.with.overflow" => WithOverflow { op: Op::Mul, signed: false },
        "smul.with.overflow" => WithOverflow { op: Op::Mul, signed: true },
        "ucmp" => ThreeWayCompare { signed: false },
        "scmp" => ThreeWayCompare { signed: true },
        "ushl.sat" => SaturatingShift { signed: false },
        "sshl.sat" => SaturatingShift { signed: true },

        "fabs" => Plain(Op::FAbs, 1),
        "copysign" => Plain(Op::CopySign, 2),
        "fma" => Plain(Op::Fma, 3),
        "fmuladd" => Plain(Op::FMulAdd, 3),
        "minnum" | "minimumnum" => Plain(Op::FMin, 2),
        "maxnum" | "maximumnum" => Plain(Op::FMax, 2),
        "minimum" => Plain(Op::FMinimum, 2),
        "maximum" => Plain(Op::FMaximum, 2),
        "sqrt" => Plain(Op::Sqrt, 1),
        "exp" => Plain(Op::Exp, 1),
        "exp2" => Plain(Op::Exp2, 1),
        "exp10" => Plain(Op::Exp10, 1),
        "log" => Plain(Op::Log, 1),
        "log2" => Plain(Op::Log2, 1),
        "log10" => Plain(Op::Log10, 1),
        "sin" => Plain(Op::Sin, 1),
        "cos" => Plain(Op::Cos, 1),
        "pow" => Plain(Op::Pow, 2),
        "floor" => Plain(Op::Floor, 1),
        "ceil" => Plain(Op::Ceil, 1),
        "trunc" => Plain(Op::RoundToZero, 1),
        "rint" | "nearbyint" | "roundeven" => Plain(Op::RoundEven, 1),
        "round" => Plain(Op::RoundAway, 1),
        "canonicalize" => Plain(Op::Canonicalize, 1),
        "arithmetic.fence" => Plain(Op::Freeze, 1),
        "fptoui.sat" => Plain(Op::FpToUiSat, 1),
        "fptosi.sat" => Plain(Op::FpToSiSat, 1),
        "lround" | "llround" => RoundToInt(Op::RoundAway),
        "lrint" | "llrint" => RoundToInt(Op::RoundEven),
        "is.fpclass" => IsClass,
        "ldexp" => Ldexp,
        "frexp" => Frexp,
        "modf" => Modf,
        "sincos" => SinCos,
        "powi" => PowInt,
        "convert.to.fp16" => ToHalfBits,
        "convert.from.fp16" => FromHalfBits,

        "vector.reduce.add" => Reduce(Op::Add),
        "vector.reduce.mul" => Reduce(Op::Mul),
        "vector.reduce.and" => Reduce(Op::And),
        "vector.reduce.or" => Reduce(Op::Or),
        "vector.reduce.xor" => Reduce(Op::Xor),
        "vector.reduce.smin" => Reduce(Op::SMin),
        "vector.reduce.smax" => Reduce(Op::SMax),
        "vector.reduce.umin" => Reduce(Op::UMin),
        "vector.reduce.umax" => Reduce(Op::UMax),
        "vector.reduce.fadd" => Reduce(Op::FAdd),
        "vector.reduce.fmul" => Reduce(Op::FMul),
        "vector.reduce.fmin" => Reduce(Op::FMin),
        "vector.reduce.fmax" => Reduce(Op::FMax),
        "vector.reduce.fminimum" => Reduce(Op::FMinimum),
        "vector.reduce.fmaximum" => Reduce(Op::FMaximum),
        "vector.extract" => Subvector,
        "vector.insert" => InsertSubvector,
        "vector.reverse" | "experimental.vector.reverse" => Reverse,

        "memcpy" | "memcpy.inline" => Bulk(Op::MemCopy),
        "memmove" => Bulk(Op::MemMove),
        "memset" | "memset.inline" => Bulk(Op::MemSet),
        "masked.load" | "masked.gather" => MaskedLoad,
        "masked.store" | "masked.scatter" => MaskedStore,
        "ptrmask" => PointerMask,
        "is.constant" => IsConstant,
        "objectsize" => ObjectSize,
        _ => return None,
    })
}

/// The `llvm.amdgcn.*` names that older versions of LLVM write, and plain instructions replaced.
fn retired(name: &str) -> Option<Builtin> {
    Some(match name {
        "unreachable" => Builtin::Ignored,
        "ldexp" => Builtin::Ldexp,
        "alignbit" => Builtin::Plain(Op::FunnelShr, 3),
        "atomic.inc" => Builtin::Atomic(AtomicOp::IncrementWrap),
        "atomic.dec" => Builtin::Atomic(AtomicOp::DecrementWrap),
        "ds.fadd" | "global.atomic.fadd" | "flat.atomic.fadd" => Builtin::Atomic(AtomicOp::FAdd),
        "ds.fmin" | "global.atomic.fmin" | "flat.atomic.fmin" => Builtin::Atomic(AtomicOp::FMin),
        "ds.fmax" | "global.atomic.fmax" | "flat.atomic.fmax" => Builtin::Atomic(AtomicOp::FMax),
        _ => return None,
    })
}

fn r600(name: &str) -> Option<Builtin> {
    use Intrinsic::*;
    let target = |intrinsic| Some(Builtin::Target(intrinsic, 0));
    match name {
        "group.barrier" => return target(Barrier),
        "implicitarg.ptr" => return target(ImplicitArgPtr),
        "recipsqrt.ieee" => return target(Rsq),
        _ => {}
    }
    let (what, axis) = name.strip_prefix("read.")?.rsplit_once('.')?;
    let axis = ["x", "y", "z"].iter().position(|&it| it == axis)?;
    match what {
        "tidig" => target([WorkitemIdX, WorkitemIdY, WorkitemIdZ][axis]),
        "tgid" => target([WorkgroupIdX, WorkgroupIdY, WorkgroupIdZ][axis]),
        "ngroups" => Some(Builtin::GridDword(axis as u8)),
        "global.size" => Some(Builtin::GridDword(3 + axis as u8)),
        "local.size" => Some(Builtin::GridDword(6 + axis as u8)),
        _ => None,
    }
}
