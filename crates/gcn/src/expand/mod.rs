//! What the selector accepts on each processor, and the expansions that use GCN's own instructions.
//!
//! Beyond the data and control flow that [`wavesmith_opt::legalize`] lists, this is left:
//!
//! | Type | Operations |
//! |---|---|
//! | `i1` to `i64` | `And` `Or` `Xor` `Select` `Trunc` `ZExt` `SExt` |
//! | `i8` to `i64` | `Add` `Sub` `Mul` `Shl` `LShr` `AShr` `ICmp`; `ICmp` on pointers too |
//! | `i8` to `i32` | `UMin` `UMax` `SMin` `SMax` `Abs` |
//! | `i32` | `UMulHi` `SMulHi` `FunnelShr` `CountOnes` `LeadingZeros` `TrailingZeros` `ByteSwap` `BitReverse` `UAddSat` `USubSat`; from gfx9 `SAddSat` `SSubSat` |
//! | `f16` `f32` `f64` | `FAdd` `FSub` `FMul` `FNeg` `FAbs` `CopySign` `Fma` `FMulAdd` `FMin` `FMax` `Floor` `Ceil` `RoundToZero` `RoundEven` `Canonicalize` `IsClass` `FCmp` |
//! | `f32` `f64` | `Ldexp`; conversions to and from `i32`, saturating ones too |
//! | conversions | `f16` and `f64` to and from `f32`; `bf16` to `f32`; on gfx950 `f32` to `bf16` |
//! | `<2 x half>`, from gfx9 | `FAdd` `FSub` `FMul` `Fma` `FMulAdd` `FMin` `FMax` `FNeg` `FAbs` |
//! | `<2 x i16>`, from gfx9 | `Add` `Sub` `Mul` `Shl` `LShr` `AShr` `UMin` `UMax` `SMin` `SMax` |
//! | `<2 x float>`, gfx90a to gfx950 | `FAdd` `FSub` `FMul` `Fma` `FMulAdd` `FNeg` |
//!
//! Each `Atomic` that is left is one instruction.

mod atomics;
mod divide;
mod elementary;
#[cfg(test)]
mod tests;

use wavesmith_ir::{Access, AddressSpace, Error, Function, Intrinsic, Op, Type, Value};
use wavesmith_isa::{Family, Feature, Target};
use wavesmith_opt::legalize::{self, Inst, Legalizer};

/// Rewrites what the selector does not accept, and says whether there was any.
pub fn legalize(function: &mut Function, target: &Target) -> Result<bool, Error> {
    let description = Description {
        target: *target,
        flushes_f32: function.attributes.flush_f32_denormals,
        unsafe_float_atomics: function.attributes.unsafe_float_atomics,
    };
    legalize::legalize(function, &description)
}

/// A processor, and the attributes of the function that change what it can do.
struct Description {
    target: Target,
    flushes_f32: bool,
    unsafe_float_atomics: bool,
}

impl Description {
    fn selects_pair(&self, op: Op, element: Type) -> bool {
        use Op::*;
        let arithmetic = matches!(op, FAdd | FSub | FMul | Fma | FMulAdd | FNeg);
        match element {
            Type::F32 => arithmetic && self.target.has(Feature::PackedF32),
            _ if !self.target.has(Feature::Packed16) => false,
            Type::F16 => arithmetic || matches!(op, FMin | FMax | FAbs),
            Type::I16 => {
                matches!(op, Add | Sub | Mul | Shl | LShr | AShr | UMin | UMax | SMin | SMax)
            }
            _ => false,
        }
    }
}

impl legalize::Target for Description {
    fn selects(&self, op: Op, ty: Type, operand: Type) -> bool {
        use Op::*;
        if ty.is_vector() {
            return ty.lanes() == 2 && self.selects_pair(op, ty.element());
        }
        let is_wide_float = |ty| matches!(ty, Type::F32 | Type::F64);
        match op {
            Add | Sub | Mul | Shl | LShr | AShr | ICmp(_) => operand != Type::I1,
            UMin | UMax | SMin | SMax | Abs => matches!(ty, Type::I8 | Type::I16 | Type::I32),
            UMulHi | SMulHi | FunnelShr | CountOnes | LeadingZeros | TrailingZeros | ByteSwap
            | BitReverse | UAddSat | USubSat => ty == Type::I32,
            SAddSat | SSubSat => ty == Type::I32 && self.target.family() >= Family::Gfx9,
            FAdd | FSub | FMul | FNeg | FAbs | CopySign | Fma | FMulAdd | FMin | FMax | Floor
            | Ceil | RoundToZero | RoundEven | Canonicalize | IsClass | FCmp(_) => {
                operand != Type::BF16
            }
            Ldexp => is_wide_float(ty),
            FpExt => ty == Type::F32 || operand == Type::F32,
            FpTrunc if ty == Type::BF16 => {
                operand == Type::F32 && self.target.family() == Family::Gfx950
            }
            FpTrunc => ty == Type::F32 || operand == Type::F32,
            FpToUi | FpToSi | FpToUiSat | FpToSiSat => ty == Type::I32 && is_wide_float(operand),
            UiToFp | SiToFp => operand == Type::I32 && is_wide_float(ty),
            _ => false,
        }
    }

    fn has_atomic(&self, space: AddressSpace, ty: Type, access: Access) -> bool {
        self.does_atomic(space, ty, access)
    }

    /// Scratch memory is interleaved by dwords, which a 64-bit atomic does not follow.
    fn flat_atomic_misses_private(&self, ty: Type) -> bool {
        ty.bits() == 64
    }

    fn expand(&self, cx: &mut Legalizer, inst: Inst) -> Option<Value> {
        let (x, ty) = (inst.args[0], cx.ty(inst.args[0]));
        let is_wide_float = matches!(ty, Type::F32 | Type::F64);
        match inst.op {
            _ if ty == Type::BF16 => None,
            Op::FDiv => Some(self.divide(cx, inst)),
            Op::Sqrt => Some(self.square_root(cx, inst)),
            Op::FrexpMantissa if is_wide_float => {
                Some(cx.intrinsic(Intrinsic::FrexpMantissa, &[x]))
            }
            Op::FrexpExponent if is_wide_float => {
                Some(cx.cast(Op::Intrinsic(Intrinsic::FrexpExponent), Type::I32, x))
            }
            _ => self.elementary(cx, inst),
        }
    }

    fn kernel_argument(&self, cx: &mut Legalizer, index: usize) -> Value {
        let offset = crate::abi::argument_offsets(&cx.function().params)[index];
        let segment = Type::ptr(AddressSpace::CONSTANT);
        let base = cx.emit(Inst::new(Op::Intrinsic(Intrinsic::KernargPtr), segment, &[]));
        cx.offset(base, offset.into())
    }
}
