//! Reads expressions, with the GNU assembler's precedence, and folds those of known numbers.

use wavesmith_isa::{Target, integer_prefix};
use wavesmith_object::{RelocationKind, SectionId};

use super::symbols::{Expr, Node, Symbols};
use super::{Assembler, Result};
use crate::scan;

const MAX_DEPTH: u32 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    LogicalOr,
    LogicalAnd,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Or,
    OrNot,
    Xor,
    And,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    Max,
}

impl Operator {
    /// The operator that starts `text`, its length and its precedence.
    #[inline]
    fn read(text: &str) -> Option<(Operator, usize, u8)> {
        use Operator::*;
        Some(match text.as_bytes() {
            [b'|', b'|', ..] => (LogicalOr, 2, 1),
            [b'&', b'&', ..] => (LogicalAnd, 2, 2),
            [b'=', b'=', ..] => (Equal, 2, 3),
            [b'!', b'=', ..] | [b'<', b'>', ..] => (NotEqual, 2, 3),
            [b'<', b'=', ..] => (LessOrEqual, 2, 3),
            [b'>', b'=', ..] => (GreaterOrEqual, 2, 3),
            [b'<', b'<', ..] => (ShiftLeft, 2, 6),
            [b'>', b'>', ..] => (ShiftRight, 2, 6),
            [b'<', ..] => (Less, 1, 3),
            [b'>', ..] => (Greater, 1, 3),
            [b'+', ..] => (Add, 1, 4),
            [b'-', ..] => (Subtract, 1, 4),
            [b'|', ..] => (Or, 1, 5),
            [b'!', ..] => (OrNot, 1, 5),
            [b'^', ..] => (Xor, 1, 5),
            [b'&', ..] => (And, 1, 5),
            [b'*', ..] => (Multiply, 1, 6),
            [b'/', ..] => (Divide, 1, 6),
            [b'%', ..] => (Remainder, 1, 6),
            _ => return None,
        })
    }

    /// A true comparison is -1. `None` for a division by zero.
    #[inline]
    pub fn apply(self, left: i64, right: i64) -> Option<i64> {
        use Operator::*;
        Some(match self {
            Divide | Remainder if right == 0 => return None,
            LogicalOr => (left != 0 || right != 0).into(),
            LogicalAnd => (left != 0 && right != 0).into(),
            Equal => -i64::from(left == right),
            NotEqual => -i64::from(left != right),
            Less => -i64::from(left < right),
            LessOrEqual => -i64::from(left <= right),
            Greater => -i64::from(left > right),
            GreaterOrEqual => -i64::from(left >= right),
            Add => left.wrapping_add(right),
            Subtract => left.wrapping_sub(right),
            Or => left | right,
            OrNot => left | !right,
            Xor => left ^ right,
            And => left & right,
            Multiply => left.wrapping_mul(right),
            Divide => left.wrapping_div(right),
            Remainder => left.wrapping_rem(right),
            ShiftLeft => left.wrapping_shl(right as u32),
            ShiftRight => (left as u64).wrapping_shr(right as u32) as i64,
            Max => left.max(right),
        })
    }
}

/// What may follow a symbol's name, to ask for a relocation.
pub const RELOCATION_SUFFIXES: [(&str, RelocationKind); 9] = [
    ("@rel32@lo", RelocationKind::Rel32Lo),
    ("@rel32@hi", RelocationKind::Rel32Hi),
    ("@gotpcrel32@lo", RelocationKind::GotPcRel32Lo),
    ("@gotpcrel32@hi", RelocationKind::GotPcRel32Hi),
    ("@gotpcrel", RelocationKind::GotPcRel),
    ("@abs32@lo", RelocationKind::Abs32Lo),
    ("@abs32@hi", RelocationKind::Abs32Hi),
    ("@rel64", RelocationKind::Rel64),
    ("@abs64", RelocationKind::Abs64),
];

pub struct Parser<'a, 't> {
    symbols: &'a mut Symbols,
    /// What `.` stands for.
    position: (SectionId, u64),
    target: Option<Target>,
    /// Never starts with a space.
    pub rest: &'t str,
    depth: u32,
}

impl<'a, 't> Parser<'a, 't> {
    #[inline]
    pub fn new(
        symbols: &'a mut Symbols,
        position: (SectionId, u64),
        target: Option<Target>,
        text: &'t str,
    ) -> Parser<'a, 't> {
        Parser { symbols, position, target, rest: text.trim_ascii_start(), depth: 0 }
    }

    #[inline]
    fn advance(&mut self, length: usize) {
        self.rest = self.rest[length..].trim_ascii_start();
    }

    fn eat(&mut self, character: char) -> bool {
        let is_there = self.rest.starts_with(character);
        self.advance(is_there.into());
        is_there
    }

    #[inline]
    fn combine(&mut self, operator: Operator, left: Expr, right: Expr) -> Result<Expr> {
        // A division by zero is an error only if its value is ever needed.
        if let (Expr::Int(left), Expr::Int(right)) = (left, right)
            && let Some(value) = operator.apply(left, right)
        {
            return Ok(Expr::Int(value));
        }
        self.symbols.node(Node::Binary(operator, left, right))
    }

    #[inline]
    pub fn expression(&mut self) -> Result<Expr> {
        self.binary(1)
    }

    fn binary(&mut self, lowest: u8) -> Result<Expr> {
        let mut left = self.primary()?;
        while let Some((operator, length, precedence)) =
            Operator::read(self.rest).filter(|read| read.2 >= lowest)
        {
            self.advance(length);
            let right = self.binary(precedence + 1)?;
            left = self.combine(operator, left, right)?;
        }
        Ok(left)
    }

    pub fn primary(&mut self) -> Result<Expr> {
        match self.rest.as_bytes() {
            [b'0'..=b'9', ..] => self.number(),
            [first @ (b'(' | b'[' | b'-' | b'+' | b'~' | b'!'), ..] => {
                self.nested(|parser| parser.prefixed(*first))
            }
            [b'\'', after @ ..] => {
                let mut after = after;
                let byte = match after.split_off_first() {
                    Some(b'\\') => scan::escape(&mut after)?,
                    byte => byte.copied().unwrap_or(0),
                };
                let after = after
                    .strip_prefix(b"'")
                    .ok_or("expected one character between single quotes")?;
                self.advance(self.rest.len() - after.len());
                Ok(Expr::Int(byte.into()))
            }
            _ => self.named(),
        }
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Result<Expr>) -> Result<Expr> {
        if self.depth == MAX_DEPTH {
            return Err(format!("the expression is nested more than {MAX_DEPTH} deep"));
        }
        self.depth += 1;
        self.advance(1);
        read(self).inspect(|_| self.depth -= 1)
    }

    fn prefixed(&mut self, prefix: u8) -> Result<Expr> {
        if let b'(' | b'[' = prefix {
            let (inner, closer) = (self.expression()?, if prefix == b'(' { ')' } else { ']' });
            return if self.eat(closer) { Ok(inner) } else { Err(format!("expected `{closer}`")) };
        }
        let operand = self.primary()?;
        match prefix {
            b'-' => self.combine(Operator::Subtract, Expr::Int(0), operand),
            b'~' => self.combine(Operator::Xor, operand, Expr::Int(-1)),
            b'!' => self
                .combine(Operator::Equal, operand, Expr::Int(0))
                .and_then(|is_zero| self.combine(Operator::And, is_zero, Expr::Int(1))),
            _ => Ok(operand),
        }
    }

    fn number(&mut self) -> Result<Expr> {
        let (word, rest) = scan::word(self.rest);
        self.rest = rest;
        if let Some((value, _)) = integer_prefix(word).filter(|&(_, length)| length == word.len()) {
            return Ok(Expr::Int(value));
        }
        if let Some(Ok(label)) = word.strip_suffix(['b', 'f']).map(str::parse) {
            return self.symbols.numeric_reference(label, word.ends_with('f'));
        }
        // As in LLVM, a float inside an expression is the bits of its `f64`.
        let float = word.parse::<f64>().ok().filter(|_| word.contains('.'));
        float
            .map(|float| Expr::Int(float.to_bits() as i64))
            .ok_or_else(|| format!("`{word}` is not a number of at most 64 bits"))
    }

    fn named(&mut self) -> Result<Expr> {
        let (name, rest) = scan::name(self.rest);
        if name.is_empty() {
            return Err("expected an expression".into());
        }
        self.rest = rest;
        match rest.as_bytes() {
            _ if name == "." => self.symbols.mark(self.position),
            [b'(', ..]
                if matches!(name, "max" | "or" | "alignto" | "totalnumvgprs" | "extrasgprs") =>
            {
                self.nested(|parser| parser.call(name))
            }
            [b'@', ..] => {
                let matches = |suffix: &str| {
                    rest.get(..suffix.len())
                        .is_some_and(|written| written.eq_ignore_ascii_case(suffix))
                };
                let (suffix, kind) = RELOCATION_SUFFIXES
                    .into_iter()
                    .find(|(suffix, _)| matches(suffix))
                    .ok_or("unknown relocation after `@`")?;
                self.advance(suffix.len());
                self.symbols.reference(name, Some(kind))
            }
            _ => self.symbols.reference(name, None),
        }
    }

    /// The functions with which LLVM's listings count a kernel's registers.
    fn call(&mut self, name: &str) -> Result<Expr> {
        use Operator::*;
        let mut arguments = vec![self.expression()?];
        while self.eat(',') {
            arguments.push(self.expression()?);
        }
        if !self.eat(')') {
            return Err("expected `)`".into());
        }
        let has = |feature| self.target.is_some_and(|target| target.has(feature));
        match (name, &arguments[..]) {
            ("max" | "or", [first, others @ ..]) => others.iter().try_fold(*first, |all, &next| {
                self.combine(if name == "or" { Or } else { Max }, all, next)
            }),
            ("alignto", &[value, unit]) => self.round_up(value, unit),
            ("totalnumvgprs", &[agprs, vgprs]) if has(wavesmith_isa::Feature::UnifiedAgprs) => {
                let (offset, unified) = (
                    self.round_up(vgprs, Expr::Int(4))?,
                    self.combine(NotEqual, agprs, Expr::Int(0))?,
                );
                let total = self
                    .combine(Add, offset, agprs)
                    .and_then(|total| self.combine(And, total, unified))?;
                self.combine(Max, total, vgprs)
            }
            ("totalnumvgprs", &[agprs, vgprs]) => self.combine(Max, agprs, vgprs),
            ("extrasgprs", &[vcc, flat_scratch, xnack]) => {
                let flat_scratch = if has(wavesmith_isa::Feature::ArchitectedFlatScratch) {
                    Expr::Int(1)
                } else {
                    flat_scratch
                };
                let counts = match self.target.map_or(0, |target| target.generation() as u8) {
                    ..8 => [2, 4, 0],
                    8 | 9 => [2, 6, 4],
                    _ => [2, 0, 0],
                };
                [vcc, flat_scratch, xnack].into_iter().zip(counts).try_fold(
                    Expr::Int(0),
                    |most, (is_used, count)| {
                        let extra = self
                            .combine(NotEqual, is_used, Expr::Int(0))
                            .and_then(|mask| self.combine(And, mask, Expr::Int(count)))?;
                        self.combine(Max, most, extra)
                    },
                )
            }
            _ => Err(format!("`{name}` has the wrong number of arguments")),
        }
    }

    fn round_up(&mut self, value: Expr, unit: Expr) -> Result<Expr> {
        let steps = [
            (Operator::Add, unit),
            (Operator::Subtract, Expr::Int(1)),
            (Operator::Divide, unit),
            (Operator::Multiply, unit),
        ];
        steps
            .into_iter()
            .try_fold(value, |value, (operator, operand)| self.combine(operator, value, operand))
    }
}

pub fn expect_end(rest: &str) -> Result<()> {
    if rest.is_empty() {
        Ok(())
    } else {
        Err(format!("unexpected `{}`", rest.chars().take(40).collect::<String>()))
    }
}

impl Assembler<'_> {
    /// The expression that starts `text`, and the rest.
    #[inline]
    pub(super) fn expression_prefix<'t>(&mut self, text: &'t str) -> Result<(Expr, &'t str)> {
        let position = self.position();
        let mut parser = Parser::new(&mut self.symbols, position, self.target, text);
        Ok((parser.expression()?, parser.rest))
    }

    pub(super) fn expression(&mut self, text: &str) -> Result<Expr> {
        let (expression, rest) = self.expression_prefix(text)?;
        expect_end(rest).map(|()| expression)
    }

    /// The number that starts `text`, which cannot depend on later lines, and the rest.
    pub(super) fn known_prefix<'t>(&mut self, text: &'t str) -> Result<(i64, &'t str)> {
        let (expression, rest) = self.expression_prefix(text)?;
        Ok((self.number(expression)?, rest))
    }

    pub(super) fn known(&mut self, text: &str) -> Result<i64> {
        self.expression(text).and_then(|expression| self.number(expression))
    }

    pub(super) fn assign(&mut self, name: &str, text: &str) -> Result<()> {
        let (symbols, value) = (self.symbols.entries.len(), self.expression(text)?);
        self.symbols.assign(name, value)?;
        self.input
            .charge((self.symbols.entries.len() - symbols) * size_of::<super::symbols::Entry>())
    }
}
