//! The numbers that bitcode gives to operators, flags and orderings.

use wavesmith_ir::{AtomicOp, Flags, FloatPredicate, IntPredicate, Op, Ordering};

use crate::Result;
use crate::body::Cast;
use crate::types::Ty;

fn pick<T: Copy>(choices: &[T], number: u64, what: &str) -> Result<T> {
    match choices.get(number as usize) {
        Some(&choice) => Ok(choice),
        None => bail!("the {what} with bitcode number {number} is not supported"),
    }
}

/// The flags whose bits are set, lowest first.
fn flag_bits(bits: u64, meanings: &[Flags]) -> Flags {
    meanings.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 != 0).map(|it| *it.1).collect()
}

pub fn binary(number: u64, ty: Ty) -> Result<Op> {
    use Op::*;
    let ops = [Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor];
    let is_float = matches!(ty, Ty::Plain(ty) if ty.is_float());
    Ok(match pick(&ops, number, "operator")? {
        Add if is_float => FAdd,
        Sub if is_float => FSub,
        Mul if is_float => FMul,
        SDiv if is_float => FDiv,
        SRem if is_float => FRem,
        op => op,
    })
}

pub fn comparison(number: u64) -> Result<Op> {
    use IntPredicate::*;
    if number < 16 {
        return Ok(Op::FCmp(FloatPredicate(number as u8)));
    }
    let predicates = [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle];
    pick(&predicates, number.wrapping_sub(32), "comparison").map(Op::ICmp)
}

pub fn cast(number: u64) -> Result<Cast> {
    use Op::*;
    Ok(match number {
        9 | 13 => Cast::PtrToInt,
        10 => Cast::IntToPtr,
        11 => Cast::Plain(Bitcast),
        12 => Cast::Plain(AddrSpaceCast),
        _ => {
            let ops = [Trunc, ZExt, SExt, FpToUi, FpToSi, UiToFp, SiToFp, FpTrunc, FpExt];
            Cast::Plain(pick(&ops, number, "cast")?)
        }
    })
}

/// What the optional last field of an instruction means for this operation.
pub fn flags(op: Op, bits: u64) -> Flags {
    use Op::*;
    let meanings: &[Flags] = match op {
        _ if bits == 0 => &[],
        Add | Sub | Mul | Shl | Trunc => &[Flags::NO_UNSIGNED_WRAP, Flags::NO_SIGNED_WRAP],
        UDiv | SDiv | LShr | AShr => &[Flags::EXACT],
        Or => &[Flags::DISJOINT],
        ZExt | UiToFp => &[Flags::NON_NEGATIVE],
        PtrAdd => &[
            Flags::IN_BOUNDS | Flags::NO_SIGNED_WRAP,
            Flags::NO_SIGNED_WRAP,
            Flags::NO_UNSIGNED_WRAP,
        ],
        FAdd | FSub | FMul | FDiv | FRem | FNeg | FCmp(_) | FpTrunc | FpExt | Select | Phi
        | Call => &[
            Flags::FAST,
            Flags::NO_NANS,
            Flags::NO_INFINITIES,
            Flags::NO_SIGNED_ZEROS,
            Flags::RECIPROCAL,
            Flags::CONTRACT,
            Flags::APPROXIMATE,
            Flags::REASSOCIATE,
        ],
        _ => &[],
    };
    flag_bits(bits, meanings)
}

pub fn ordering(number: u64) -> Result<Ordering> {
    use Ordering::*;
    let orderings = [NotAtomic, Monotonic, Monotonic, Acquire, Release, AcquireRelease, Sequential];
    pick(&orderings, number, "memory ordering")
}

pub fn atomic(number: u64) -> Result<AtomicOp> {
    use AtomicOp::*;
    let operations = [
        Exchange,
        Add,
        Sub,
        And,
        Nand,
        Or,
        Xor,
        SMax,
        SMin,
        UMax,
        UMin,
        FAdd,
        FSub,
        FMax,
        FMin,
        IncrementWrap,
        DecrementWrap,
        SubConditional,
        SubSaturating,
        FMaximum,
        FMinimum,
    ];
    pick(&operations, number, "atomic operation")
}

/// An alignment is written as one more than its logarithm, or 0 for none.
pub fn alignment(field: u64) -> Option<u32> {
    field.checked_sub(1).map(|log2| 1 << log2.min(31))
}
