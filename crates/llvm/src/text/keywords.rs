//! The keywords that instructions and constant expressions share.

use wavesmith_ir::{AtomicOp, Flags, FloatPredicate, IntPredicate, Op, Ordering};

use super::cursor::Cursor;
use crate::Result;
use crate::body::Cast;

#[derive(Clone, Copy)]
pub enum Opcode {
    Binary(Op),
    Unary(Op),
    Cast(Cast),
    IntCompare,
    FloatCompare,
    Select,
    Phi,
    ElementAddress,
    ExtractElement,
    InsertElement,
    Shuffle,
    ExtractValue,
    InsertValue,
    Alloca,
    Load,
    Store,
    Atomic,
    CompareSwap,
    Fence,
    /// A word before `call`.
    Tail,
    Call,
    Branch,
    Switch,
    Return,
    Unreachable,
    Unsupported,
}

impl Opcode {
    #[inline]
    pub fn named(word: &[u8]) -> Option<Self> {
        let cast = |op| Self::Cast(Cast::Plain(op));
        Some(match word {
            b"add" => Self::Binary(Op::Add),
            b"sub" => Self::Binary(Op::Sub),
            b"mul" => Self::Binary(Op::Mul),
            b"udiv" => Self::Binary(Op::UDiv),
            b"sdiv" => Self::Binary(Op::SDiv),
            b"urem" => Self::Binary(Op::URem),
            b"srem" => Self::Binary(Op::SRem),
            b"and" => Self::Binary(Op::And),
            b"or" => Self::Binary(Op::Or),
            b"xor" => Self::Binary(Op::Xor),
            b"shl" => Self::Binary(Op::Shl),
            b"lshr" => Self::Binary(Op::LShr),
            b"ashr" => Self::Binary(Op::AShr),
            b"fadd" => Self::Binary(Op::FAdd),
            b"fsub" => Self::Binary(Op::FSub),
            b"fmul" => Self::Binary(Op::FMul),
            b"fdiv" => Self::Binary(Op::FDiv),
            b"frem" => Self::Binary(Op::FRem),
            b"fneg" => Self::Unary(Op::FNeg),
            b"freeze" => Self::Unary(Op::Freeze),
            b"trunc" => cast(Op::Trunc),
            b"zext" => cast(Op::ZExt),
            b"sext" => cast(Op::SExt),
            b"fptrunc" => cast(Op::FpTrunc),
            b"fpext" => cast(Op::FpExt),
            b"fptoui" => cast(Op::FpToUi),
            b"fptosi" => cast(Op::FpToSi),
            b"uitofp" => cast(Op::UiToFp),
            b"sitofp" => cast(Op::SiToFp),
            b"bitcast" => cast(Op::Bitcast),
            b"addrspacecast" => cast(Op::AddrSpaceCast),
            b"ptrtoint" | b"ptrtoaddr" => Self::Cast(Cast::PtrToInt),
            b"inttoptr" => Self::Cast(Cast::IntToPtr),
            b"icmp" => Self::IntCompare,
            b"fcmp" => Self::FloatCompare,
            b"select" => Self::Select,
            b"phi" => Self::Phi,
            b"getelementptr" => Self::ElementAddress,
            b"extractelement" => Self::ExtractElement,
            b"insertelement" => Self::InsertElement,
            b"shufflevector" => Self::Shuffle,
            b"extractvalue" => Self::ExtractValue,
            b"insertvalue" => Self::InsertValue,
            b"alloca" => Self::Alloca,
            b"load" => Self::Load,
            b"store" => Self::Store,
            b"atomicrmw" => Self::Atomic,
            b"cmpxchg" => Self::CompareSwap,
            b"fence" => Self::Fence,
            b"tail" | b"musttail" | b"notail" => Self::Tail,
            b"call" => Self::Call,
            b"br" => Self::Branch,
            b"switch" => Self::Switch,
            b"ret" => Self::Return,
            b"unreachable" => Self::Unreachable,
            b"invoke" | b"callbr" | b"indirectbr" | b"resume" | b"landingpad" | b"va_arg"
            | b"catchswitch" | b"catchpad" | b"catchret" | b"cleanuppad" | b"cleanupret" => {
                Self::Unsupported
            }
            _ => return None,
        })
    }
}

impl Cursor<'_> {
    /// Wrapping, exactness and fast-math flags.
    #[inline(always)]
    pub fn flags(&mut self) -> Flags {
        // Most instructions go straight on to their type.
        match [self.peek(), self.peek_at(1)] {
            [b'i', b'0'..=b'9'] | [b'f', b'l'] | [b'<' | b'p' | b'h' | b'v', _] => Flags::empty(),
            _ => self.some_flags(),
        }
    }

    fn some_flags(&mut self) -> Flags {
        let mut flags = Flags::empty();
        loop {
            flags |= match self.peek() {
                b'n' if self.eat_word("nsw") => Flags::NO_SIGNED_WRAP,
                b'n' if self.eat_word("nuw") => Flags::NO_UNSIGNED_WRAP,
                b'n' if self.eat_word("nsz") => Flags::NO_SIGNED_ZEROS,
                b'n' if self.eat_word("nneg") => Flags::NON_NEGATIVE,
                b'n' if self.eat_word("nusw") => Flags::NO_SIGNED_WRAP,
                b'n' if self.eat_word("nnan") => Flags::NO_NANS,
                b'n' if self.eat_word("ninf") => Flags::NO_INFINITIES,
                b'a' if self.eat_word("arcp") => Flags::RECIPROCAL,
                b'a' if self.eat_word("afn") => Flags::APPROXIMATE,
                b'c' if self.eat_word("contract") => Flags::CONTRACT,
                b'i' if self.eat_word("inbounds") => Flags::IN_BOUNDS | Flags::NO_SIGNED_WRAP,
                b'd' if self.eat_word("disjoint") => Flags::DISJOINT,
                b'e' if self.eat_word("exact") => Flags::EXACT,
                b'r' if self.eat_word("reassoc") => Flags::REASSOCIATE,
                b'f' if self.eat_word("fast") => Flags::FAST,
                b's' if self.eat_word("samesign") => Flags::empty(),
                _ => return flags,
            };
        }
    }

    /// Passes the next word, given what it stands for, or says that `wanted` is missing.
    #[inline]
    fn keyword<T>(&mut self, wanted: &str, look_up: impl FnOnce(&[u8]) -> Option<T>) -> Result<T> {
        let word = self.peek_word();
        let Some(found) = look_up(word) else { return self.unexpected(wanted) };
        self.advance(word.len());
        Ok(found)
    }

    pub fn int_predicate(&mut self) -> Result<Op> {
        self.keyword("an integer comparison", |word| {
            Some(Op::ICmp(match word {
                b"eq" => IntPredicate::Eq,
                b"ne" => IntPredicate::Ne,
                b"ult" => IntPredicate::Ult,
                b"ule" => IntPredicate::Ule,
                b"ugt" => IntPredicate::Ugt,
                b"uge" => IntPredicate::Uge,
                b"slt" => IntPredicate::Slt,
                b"sle" => IntPredicate::Sle,
                b"sgt" => IntPredicate::Sgt,
                b"sge" => IntPredicate::Sge,
                _ => return None,
            }))
        })
    }

    pub fn float_predicate(&mut self) -> Result<Op> {
        self.keyword("a float comparison", |word| {
            let number = FloatPredicate::NAMES.iter().position(|name| name.as_bytes() == word)?;
            Some(Op::FCmp(FloatPredicate(number as u8)))
        })
    }

    pub fn ordering(&mut self) -> Result<Ordering> {
        self.keyword("a memory ordering", |word| {
            Some(match word {
                b"unordered" | b"monotonic" => Ordering::Monotonic,
                b"acquire" => Ordering::Acquire,
                b"release" => Ordering::Release,
                b"acq_rel" => Ordering::AcquireRelease,
                b"seq_cst" => Ordering::Sequential,
                _ => return None,
            })
        })
    }

    pub fn atomic_op(&mut self) -> Result<AtomicOp> {
        self.keyword("an atomic operation", |word| {
            Some(match word {
                b"xchg" => AtomicOp::Exchange,
                b"add" => AtomicOp::Add,
                b"sub" => AtomicOp::Sub,
                b"and" => AtomicOp::And,
                b"nand" => AtomicOp::Nand,
                b"or" => AtomicOp::Or,
                b"xor" => AtomicOp::Xor,
                b"max" => AtomicOp::SMax,
                b"min" => AtomicOp::SMin,
                b"umax" => AtomicOp::UMax,
                b"umin" => AtomicOp::UMin,
                b"fadd" => AtomicOp::FAdd,
                b"fsub" => AtomicOp::FSub,
                b"fmax" | b"fmaximumnum" => AtomicOp::FMax,
                b"fmin" | b"fminimumnum" => AtomicOp::FMin,
                b"fmaximum" => AtomicOp::FMaximum,
                b"fminimum" => AtomicOp::FMinimum,
                b"uinc_wrap" => AtomicOp::IncrementWrap,
                b"udec_wrap" => AtomicOp::DecrementWrap,
                b"usub_cond" => AtomicOp::SubConditional,
                b"usub_sat" => AtomicOp::SubSaturating,
                _ => return None,
            })
        })
    }
}
