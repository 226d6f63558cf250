//! Operations. Unless a variant says otherwise it means what LLVM's namesake means, lane by lane.

use crate::{Effect, Intrinsic};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    // These belong to no block, and dominate everything.
    /// A scalar of at most 64 bits, zero-extended in `imm`; floats and pointers by their bits. A
    /// wider scalar is `imm` zero-extended.
    Const,
    /// An integer over 64 bits whose high half is not zero: `[low, high]`, two `i64` constants.
    WideConst,
    /// A vector whose arguments are each `Const`, `WideConst` or `Undef`.
    ConstVector,
    /// LLVM's `undef` and `poison`.
    Undef,
    /// Parameter number `imm`.
    Param,
    /// The address of the [`crate::Symbol`] packed in `imm`.
    Address,
    /// Superseded by the value numbered `imm`; see [`crate::Function::replace`].
    Replaced,

    /// One argument for each predecessor of the block, in their order.
    Phi,
    /// Result number `imm` of the tuple `[call]`. It is in the call's block.
    Result,

    Add,
    Sub,
    Mul,
    /// The high half of the double-width unsigned product.
    UMulHi,
    SMulHi,
    UDiv,
    SDiv,
    URem,
    SRem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    UMin,
    UMax,
    SMin,
    SMax,
    UAddSat,
    SAddSat,
    USubSat,
    SSubSat,
    Abs,
    /// `[high, low, amount]`.
    FunnelShl,
    /// `[high, low, amount]`.
    FunnelShr,
    CountOnes,
    /// With [`Flags::EXACT`], zero gives poison.
    LeadingZeros,
    /// With [`Flags::EXACT`], zero gives poison.
    TrailingZeros,
    ByteSwap,
    BitReverse,
    ICmp(IntPredicate),

    FAdd,
    FSub,
    FMul,
    /// `imm` holds the error that `!fpmath` allows in halves of an ulp; 0 asks for exact rounding.
    FDiv,
    FRem,
    FNeg,
    FAbs,
    CopySign,
    Fma,
    /// `llvm.fmuladd`: fused or not, whichever is faster.
    FMulAdd,
    /// `llvm.minnum` and `llvm.minimumnum`: a NaN operand is ignored.
    FMin,
    FMax,
    /// `llvm.minimum`: a NaN operand is the result.
    FMinimum,
    FMaximum,
    /// `imm` as for `FDiv`.
    Sqrt,
    Exp,
    Exp2,
    Exp10,
    Log,
    Log2,
    Log10,
    Sin,
    Cos,
    Pow,
    Floor,
    Ceil,
    /// `llvm.trunc`.
    RoundToZero,
    /// `llvm.rint`, `llvm.nearbyint` and `llvm.roundeven`.
    RoundEven,
    /// `llvm.round`.
    RoundAway,
    Canonicalize,
    /// `[x, i32 exponent]`.
    Ldexp,
    /// The first result of `llvm.frexp`.
    FrexpMantissa,
    /// The second result of `llvm.frexp`, as `i32`.
    FrexpExponent,
    /// `llvm.is.fpclass`, with the mask in `imm`.
    IsClass,
    FCmp(FloatPredicate),

    Trunc,
    ZExt,
    SExt,
    FpTrunc,
    FpExt,
    FpToUi,
    FpToSi,
    FpToUiSat,
    FpToSiSat,
    UiToFp,
    SiToFp,
    /// Between any two types of one size. `ptrtoint` and `inttoptr` are this plus a change of width.
    Bitcast,
    AddrSpaceCast,
    Freeze,
    /// `[condition, if true, if false]`; the condition is a scalar or has the result's lanes.
    Select,

    /// A vector of its scalar arguments.
    Vector,
    /// `[vector, index]`.
    Extract,
    /// `[vector, element, index]`.
    Insert,

    /// `[pointer, index]`: the pointer plus `index * imm` bytes, with `imm` signed. An index of
    /// another width than the pointer is truncated or sign-extended first, or zero-extended under
    /// [`Flags::UNSIGNED_INDEX`].
    PtrAdd,
    /// A private slot, in the entry block; see [`crate::Node::slot`].
    Alloca,
    /// `[pointer]`. This and the operations down to `MemSet` keep an [`crate::Access`] in `imm`.
    Load,
    /// `[pointer, value]`.
    Store,
    /// `[pointer, value]`, giving the old value.
    Atomic,
    /// `[pointer, expected, new]`, giving the old value. It never fails spuriously.
    CompareSwap,
    Fence,
    /// `[destination, source, bytes]`, with the lesser of the two alignments.
    MemCopy,
    MemMove,
    /// `[destination, i8 value, bytes]`.
    MemSet,

    /// `[callee, arguments...]`. Several results make the type a tuple. `imm` holds the index of
    /// the call's parameter list in [`crate::Function::call_params`] plus one, or 0 if no argument
    /// has an attribute.
    Call,
    /// Runs entry `imm` of [`crate::Function::inline_asm`] on the arguments.
    InlineAsm,
    /// The arguments are LLVM's, immediate ones as constants.
    Intrinsic(Intrinsic),

    // One of these ends each block. The successors are in the block.
    Jump,
    /// `[condition]`: the first successor if true, else the second.
    Branch,
    /// `[value, cases...]`: the first successor is the default, then one for each constant.
    Switch,
    /// `[results...]`.
    Return,
    Unreachable,
}

impl Op {
    pub const fn is_constant(self) -> bool {
        matches!(self, Self::Const | Self::WideConst | Self::ConstVector | Self::Undef)
    }

    /// Whether the value belongs to no block.
    pub const fn is_floating(self) -> bool {
        self.is_constant() || matches!(self, Self::Param | Self::Address | Self::Replaced)
    }

    pub const fn is_terminator(self) -> bool {
        matches!(self, Self::Jump | Self::Branch | Self::Switch | Self::Return | Self::Unreachable)
    }

    /// Whether the first two arguments may change places.
    pub const fn is_commutative(self) -> bool {
        use Op::*;
        matches!(
            self,
            Add | Mul
                | UMulHi
                | SMulHi
                | And
                | Or
                | Xor
                | UMin
                | UMax
                | SMin
                | SMax
                | UAddSat
                | SAddSat
                | FAdd
                | FMul
                | Fma
                | FMulAdd
                | FMin
                | FMax
                | FMinimum
                | FMaximum
                | ICmp(IntPredicate::Eq | IntPredicate::Ne)
        )
    }

    /// What the operation does besides giving its result. See [`crate::Node::effect`] for a load.
    pub const fn effect(self) -> Effect {
        use Op::*;
        match self {
            Load => Effect::Reads,
            Store | Atomic | CompareSwap | MemCopy | MemMove | MemSet => Effect::Writes,
            Fence | Call | InlineAsm => Effect::Unknown,
            Jump | Branch | Switch | Return | Unreachable => Effect::Ordered,
            Intrinsic(intrinsic) => intrinsic.effect(),
            _ => Effect::None,
        }
    }
}

bitflags::bitflags! {
    /// Promises about an operation's arguments, and freedoms with its result.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        const NO_UNSIGNED_WRAP = 1 << 0;
        /// Also `nusw` on `PtrAdd`.
        const NO_SIGNED_WRAP = 1 << 1;
        const EXACT = 1 << 2;
        /// On `Or`: no bit is set in both arguments.
        const DISJOINT = 1 << 3;
        /// On `ZExt` and `UiToFp`.
        const NON_NEGATIVE = 1 << 4;
        const IN_BOUNDS = 1 << 5;
        const UNSIGNED_INDEX = 1 << 6;

        const NO_NANS = 1 << 8;
        const NO_INFINITIES = 1 << 9;
        const NO_SIGNED_ZEROS = 1 << 10;
        const RECIPROCAL = 1 << 11;
        const CONTRACT = 1 << 12;
        const APPROXIMATE = 1 << 13;
        const REASSOCIATE = 1 << 14;
        const FAST = 0x7f << 8;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntPredicate {
    Eq,
    Ne,
    Ult,
    Ule,
    Ugt,
    Uge,
    Slt,
    Sle,
    Sgt,
    Sge,
}

impl IntPredicate {
    /// True where this one is false.
    pub const fn inverse(self) -> Self {
        use IntPredicate::*;
        [Ne, Eq, Uge, Ugt, Ule, Ult, Sge, Sgt, Sle, Slt][self as usize]
    }

    /// The same test with its arguments exchanged.
    pub const fn swapped(self) -> Self {
        use IntPredicate::*;
        [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle][self as usize]
    }

    pub const fn is_signed(self) -> bool {
        self as u8 >= Self::Slt as u8
    }
}

/// The outcomes of a comparison that make it true, one bit each, in LLVM's numbering.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatPredicate(pub u8);

impl FloatPredicate {
    pub const FALSE: Self = Self(0);
    pub const OEQ: Self = Self(1);
    pub const OGT: Self = Self(2);
    pub const OGE: Self = Self(3);
    pub const OLT: Self = Self(4);
    pub const OLE: Self = Self(5);
    pub const ONE: Self = Self(6);
    pub const ORD: Self = Self(7);
    pub const UNO: Self = Self(8);
    pub const UEQ: Self = Self(9);
    pub const UGT: Self = Self(10);
    pub const UGE: Self = Self(11);
    pub const ULT: Self = Self(12);
    pub const ULE: Self = Self(13);
    pub const UNE: Self = Self(14);
    pub const TRUE: Self = Self(15);

    /// LLVM's spellings, by number.
    pub const NAMES: [&str; 16] = [
        "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge",
        "ult", "ule", "une", "true",
    ];

    /// True where this one is false.
    pub const fn inverse(self) -> Self {
        Self(self.0 ^ 15)
    }

    /// The same test with its arguments exchanged.
    pub const fn swapped(self) -> Self {
        Self(self.0 & 9 | (self.0 & 2) << 1 | (self.0 & 4) >> 1)
    }

    /// The result for two values that compare so; `None` stands for a NaN.
    pub const fn holds(self, order: Option<std::cmp::Ordering>) -> bool {
        let outcome = match order {
            Some(std::cmp::Ordering::Equal) => Self::OEQ,
            Some(std::cmp::Ordering::Greater) => Self::OGT,
            Some(std::cmp::Ordering::Less) => Self::OLT,
            None => Self::UNO,
        };
        self.0 & outcome.0 != 0
    }
}
