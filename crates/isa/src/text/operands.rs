//! Reads operands, and turns written constants into the operands of a given type.

use super::Value;
use super::cursor::{Cursor, Result, error_at};
use crate::reg::NAMED;
use crate::{Feature, Half, Inline, Operand, Reg, Target, Type};

/// An operand as it is written.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Token {
    #[default]
    Off,
    Reg(Reg),
    Int(i64),
    Float(f64),
    Symbol(u32),
    /// The registers of an image address, which the parser keeps aside.
    Scattered,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Written {
    pub token: Token,
    pub at: usize,
    pub neg: bool,
    pub abs: bool,
    pub sext: bool,
    /// The width that `lit()` or `lit64()` asks for, or 0.
    pub literal_bits: u8,
}

/// The first index and the size of the register file that a name's prefix stands for.
#[inline]
fn file(prefix: &str) -> Option<(u16, u16)> {
    match prefix {
        "v" => Some((Reg::FIRST_VGPR, 256)),
        "s" => Some((0, 106)),
        "a" | "acc" => Some((Reg::FIRST_AGPR, 256)),
        "ttmp" => Some((Reg::FIRST_TTMP, 16)),
        _ => None,
    }
}

fn split_half(word: &str) -> (&str, Half) {
    match word.as_bytes() {
        [.., b'.', b'l'] => (&word[..word.len() - 2], Half::Lo),
        [.., b'.', b'h'] => (&word[..word.len() - 2], Half::Hi),
        _ => (word, Half::Full),
    }
}

impl Cursor<'_> {
    /// Reads a register, if one comes next.
    #[inline]
    pub(super) fn register(&mut self) -> Result<Option<Reg>> {
        let (start, word) = (self.at, self.peek_word());
        let (name, mut half) = split_half(word);
        let (prefix, digits) = name.split_at(
            name.bytes().position(|byte| !byte.is_ascii_lowercase()).unwrap_or(name.len()),
        );
        let numbers = match file(prefix) {
            Some(file) if digits.is_empty() && self.byte_after(word.len()) == b'[' => {
                self.advance(word.len());
                let (first, last) = self.register_range()?;
                if let ("", named @ (Half::Lo | Half::Hi)) = split_half(self.peek_word()) {
                    half = named;
                    self.advance(2);
                }
                Some((file, first, last))
            }
            Some(file) => digits
                .parse::<u32>()
                .ok()
                .map(|number| (file, number.into(), number.into()))
                .inspect(|_| self.advance(word.len())),
            None => None,
        };
        let Some(((base, size), first, last)) = numbers else {
            let named = NAMED.iter().find(|(name, _)| *name == word).map(|(_, reg)| *reg);
            return Ok(named.inspect(|_| self.advance(word.len())));
        };
        if first > last || last >= size.into() || last - first >= 32 {
            return error_at(start, format!("there is no register `{prefix}[{first}:{last}]`"));
        }
        Ok(Some(Reg { index: base + first as u16, count: (last - first + 1) as u8, half }))
    }

    fn register_range(&mut self) -> Result<(i64, i64)> {
        self.expect(b'[')?;
        let first = self.int(0..=i32::MAX.into())?;
        let last = if self.eat(b':') { self.int(0..=i32::MAX.into())? } else { first };
        self.expect(b']').map(|()| (first, last))
    }

    /// `[v1, v[4:5], ...]`.
    pub(super) fn register_list(&mut self) -> Result<Vec<Reg>> {
        self.expect(b'[')?;
        let mut regs = Vec::new();
        loop {
            match self.register()? {
                Some(reg) if regs.len() < 32 => regs.push(reg),
                _ => return self.error("expected a register, of at most 32"),
            }
            if self.eat(b']') {
                return Ok(regs);
            }
            self.expect(b',')?;
        }
    }

    /// `[s4, s5]`, which is `s[4:5]`.
    fn consecutive_registers(&mut self) -> Result<Reg> {
        let start = self.at;
        let regs = self.register_list()?;
        if !regs
            .iter()
            .zip(regs[0].index..)
            .all(|(reg, index)| *reg == Reg::new(index, 1) && index >> 8 == regs[0].index >> 8)
        {
            return error_at(start, "the registers of a list must be single and consecutive");
        }
        Ok(regs[0].with_count(regs.len() as u8))
    }

    fn float(&mut self) -> Option<f64> {
        let rest = self.rest();
        let unsigned = rest.strip_prefix('-').unwrap_or(rest).trim_ascii_start();
        let bytes = unsigned.as_bytes();
        let digits_end = |from: usize| {
            from + bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count()
        };
        let whole = digits_end(0);
        let mut end = if bytes.get(whole) == Some(&b'.') { digits_end(whole + 1) } else { whole };
        if let [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] | [b'e' | b'E', b'0'..=b'9', ..] =
            bytes[end..]
        {
            end = digits_end(end + 2);
        }
        let value: f64 = unsigned[..end].parse().ok().filter(|_| end > whole)?;
        self.advance(rest.len() - unsigned.len() + end);
        Some(if rest.starts_with('-') { -value } else { value })
    }

    /// A register or a constant, with no modifiers.
    #[inline]
    fn token(&mut self, primary: bool) -> Result<Token> {
        match self.peek() {
            b'[' => return self.consecutive_registers().map(Token::Reg),
            b'a'..=b'z' => {
                if let Some(reg) = self.register()? {
                    return Ok(Token::Reg(reg));
                } else if self.peek_word() == "off" {
                    self.word();
                    return Ok(Token::Off);
                }
            }
            b'0'..=b'9' | b'-' | b'.' => {
                if let Some(value) = self.float() {
                    return Ok(Token::Float(value));
                }
            }
            _ => {}
        }
        Ok(match self.value(primary)? {
            Value::Int(value) => Token::Int(value),
            Value::Symbol(symbol) => Token::Symbol(symbol),
        })
    }

    /// Moves past a minus sign that negates a register or a magnitude, rather than starting an expression.
    fn eat_negation(&mut self) -> Result<bool> {
        let start = self.at;
        if !self.eat(b'-') {
            return Ok(false);
        }
        let after = self.at;
        let negates = self.peek() == b'|'
            || self.eat_call("abs")
            || self.peek().is_ascii_lowercase() && self.register()?.is_some();
        self.at = if negates { after } else { start };
        Ok(negates)
    }

    #[inline]
    pub(super) fn operand(&mut self) -> Result<Written> {
        let mut written = Written { at: self.at, ..Written::default() };
        let is_call =
            self.peek().is_ascii_lowercase() && self.byte_after(self.peek_word().len()) == b'(';
        if !is_call && !matches!(self.peek(), b'-' | b'|') {
            written.token = self.token(false)?;
            return Ok(written);
        }
        written.sext = self.eat_call("sext");
        let calls_neg = self.eat_call("neg");
        written.neg = calls_neg || self.eat_negation()?;
        let calls_abs = self.eat_call("abs");
        let has_bars = !calls_abs && self.eat(b'|');
        written.abs = calls_abs || has_bars;
        written.literal_bits =
            if self.eat_call("lit64") { 64 } else { 32 * u8::from(self.eat_call("lit")) };
        written.token = self.token(has_bars && written.literal_bits == 0)?;
        let closers = [
            (written.literal_bits != 0, b')'),
            (has_bars, b'|'),
            (calls_abs, b')'),
            (calls_neg, b')'),
            (written.sext, b')'),
        ];
        closers
            .into_iter()
            .filter(|(is_open, _)| *is_open)
            .try_for_each(|(_, closer)| self.expect(closer))?;
        Ok(written)
    }
}

/// `value` rounded to a float of the given widths, or `None` if it overflows or vanishes.
fn narrow(value: f64, exponent_bits: u32, fraction_bits: u32) -> Option<u64> {
    let sign = value.to_bits() >> 63 << (exponent_bits + fraction_bits);
    let lowest = 2 - (1 << (exponent_bits - 1));
    let exponent = ((value.to_bits() >> 52 & 0x7ff) as i32 - 1023).max(lowest);
    let scaled = value.abs() * 2f64.powi(fraction_bits as i32 - exponent);
    let bits = (((exponent - lowest) as u64) << fraction_bits)
        .saturating_add(scaled.round_ties_even() as u64);
    let is_lost = bits >> fraction_bits == 0 && scaled.fract() != 0.0;
    (bits >> fraction_bits < (1 << exponent_bits) - 1 && !is_lost).then_some(sign | bits)
}

fn float_bits(value: f64, ty: Type, target: Target) -> Option<u64> {
    match ty {
        Type::F16 | Type::PkF16 => narrow(value, 5, 10),
        // Rounded to nearest, 1/(2 pi) would miss the inline constant by one.
        Type::Bf16 | Type::PkBf16 if narrow(value, 8, 23) == Some(0x3e22_f983) => Some(0x3e22),
        Type::Bf16 | Type::PkBf16 => narrow(value, 8, 7),
        _ if ty.constant_bits(target) == 64 => Some(value.to_bits()),
        _ => narrow(value, 8, 23),
    }
}

impl Written {
    /// The operand for a slot of type `ty`, with the high dword of a 64-bit literal.
    ///
    /// With `fold`, `neg` and `abs` are applied to a constant's bits.
    #[inline]
    pub fn operand(
        &self,
        ty: Type,
        always_literal: bool,
        fold: bool,
        target: Target,
    ) -> Result<(Operand, u32)> {
        match self.token {
            Token::Off | Token::Scattered => Ok((Operand::None, 0)),
            Token::Reg(reg) => Ok((reg.into(), 0)),
            Token::Symbol(symbol) => Ok((Operand::Symbol(symbol), 0)),
            Token::Int(_) | Token::Float(_) => {
                match self.constant(ty, always_literal, fold, target) {
                    Some(constant) => Ok(constant),
                    None => error_at(self.at, "the constant does not fit this operand"),
                }
            }
        }
    }

    fn constant(
        &self,
        ty: Type,
        always_literal: bool,
        fold: bool,
        target: Target,
    ) -> Option<(Operand, u32)> {
        let written_width = ty.constant_bits(target);
        // A 16-bit integer's constant has all 32 bits, and so has an integer that is always a literal.
        let is_extended = ty == Type::I16
            || ty.is_16_bit() && always_literal && matches!(self.token, Token::Int(_));
        let ty = if is_extended { Type::I32 } else { ty };
        let width = ty.constant_bits(target);
        let fits = |value: i64, width: u32| {
            width == 64 || (-1 << (width - 1)..1 << width).contains(&value)
        };
        let mut bits = match self.token {
            Token::Float(value) => float_bits(value, ty, target)?,
            Token::Int(value) if fits(value, written_width) => value as u64,
            _ => return None,
        };
        if fold {
            let sign = 1 << (width - 1);
            bits = bits & !(sign * u64::from(self.abs)) ^ (sign * u64::from(self.neg));
        }
        match Inline::from_bits(bits, ty, target).filter(|_| !always_literal) {
            Some(inline) if self.literal_bits == 0 => return Some((Operand::Inline(inline), 0)),
            Some(_) if width == 64 && target.has(Feature::Literal64) => {
                return Some((Operand::Literal64(bits as u32), (bits >> 32) as u32));
            }
            _ => {}
        }
        if width < 64 {
            return Some((Operand::Literal(bits as u32 & u32::MAX >> (32 - width)), 0));
        }
        let is_float = matches!(self.token, Token::Float(_));
        if ty == Type::F64 && !is_float && self.literal_bits != 64 && fits(bits as i64, 32) {
            // A 32-bit integer stands for the high half of an `f64`.
            bits <<= 32;
        }
        let (low, high) = (bits as u32, (bits >> 32) as u32);
        let is_short = if ty == Type::F64 { low == 0 && !always_literal } else { bits >> 31 == 0 };
        if self.literal_bits == 64
            || target.has(Feature::Literal64)
                && (self.literal_bits == 0 || always_literal)
                && !is_short
        {
            return Some((Operand::Literal64(low), high));
        }
        match ty {
            // As in LLVM, a float loses its low half.
            Type::F64 => (is_float || low == 0).then_some((Operand::Literal(high), 0)),
            _ => (!is_float && fits(bits as i64, 32)).then_some((Operand::Literal(low), 0)),
        }
    }
}
