//! Reads an instruction: its mnemonic, its operands into their slots, and the choice of its form.

use super::cursor::{Cursor, Result, error_at};
use super::operands::{Token, Written};
use super::syntax::{Item, avoids_inline, items, written_type};
use super::{ParseError, Resolver};
use crate::codec::dual::{Place, places};
use crate::codec::{image, memory};
use crate::table::{Kinds, Row, is_mnemonic};
use crate::{
    Class, Encoded, Encoding, Family, Feature, Flags, Form, Generation, Half, Inst, Op, Operand,
    Reg, Target, Type, Unused, slot,
};

const MAX_OPERANDS: usize = 8;

/// The operands of one instruction, as written.
#[derive(Default)]
struct Operands {
    len: usize,
    written: [Written; MAX_OPERANDS],
    scattered: Vec<Reg>,
    /// Where the operands end.
    end: usize,
}

impl Operands {
    fn all(&self) -> &[Written] {
        &self.written[..self.len]
    }

    /// Whether `neg` and `abs` appear on constants only, where a short form can fold them in.
    fn can_fold(&self) -> bool {
        self.all().iter().all(|written| {
            !written.neg && !written.abs || matches!(written.token, Token::Int(_) | Token::Float(_))
        })
    }
}

impl Inst {
    /// Reads one instruction, without label or comment, and validates it.
    pub fn parse(text: &str, target: Target, resolver: &mut dyn Resolver) -> Result<Inst> {
        Inst::assemble(text, target, resolver).map(|(inst, _)| inst)
    }

    /// [`Inst::parse`] and [`Inst::encode`] in one.
    pub fn assemble(
        text: &str,
        target: Target,
        resolver: &mut dyn Resolver,
    ) -> Result<(Inst, Encoded)> {
        let mut cursor = Cursor::new(text, target, resolver);
        if cursor.rest().starts_with("v_dual_") {
            return cursor.dual();
        }
        let start = cursor.at;
        let (row, suffix) = cursor.mnemonic()?;
        let mut inst = blank(row, target);
        let operands = cursor.operands(row, &mut inst)?;
        let forms = forms(suffix, inst.form, row, target);
        let mut first_error = None;
        for &form in forms {
            let mut inst = Inst { form, ..inst };
            let attempt = place_operands(&mut inst, row, &operands, target).and_then(|()| {
                inst.encode_checked(target).or_else(|error| error_at(start, error.0))
            });
            match attempt {
                Ok(encoded) => return Ok((inst, encoded)),
                // The widest form's complaint is the one that no change of form can cure.
                Err(error)
                    if first_error.is_none()
                        || matches!(form, Form::E64 | Form::E64Dpp16 | Form::E64Dpp8) =>
                {
                    first_error = Some(error)
                }
                Err(_) => {}
            }
        }
        let message = format!("`{}` does not have this form on {}", row.mnemonic(), target.name());
        Err(first_error.unwrap_or(ParseError { offset: start, message }))
    }
}

/// An instruction with the values that unwritten modifiers stand for.
fn blank(row: &Row, target: Target) -> Inst {
    let mut inst = Inst { form: Form::Native, ..Inst::bare(row.op) };
    if row.encoding == Encoding::Mtbuf {
        inst.imm = 1;
    } else if row.op.is(Class::BVH) {
        inst.dmask = 15;
        inst.flags = Flags::R128
            | if target.generation() < Generation::Gfx12 { Flags::UNORM } else { Flags::empty() };
    } else if row.op.is(Class::DS) && row.op.name().starts_with("ds_gws_")
        || row.op == Op::DS_ORDERED_COUNT
    {
        inst.flags = Flags::GDS;
    }
    inst.sdwa.dst_unused = Unused::Preserve;
    inst
}

/// The forms to try, given the mnemonic's suffix and the form that the modifiers imply.
fn forms(suffix: Option<Form>, implied: Form, row: &Row, target: Target) -> &'static [Form] {
    use Form::*;
    let forms: &[Form] = match (suffix, implied) {
        (None, Native) if !row.has_e32() && !row.has_e64() => return &[Native],
        (None, Native) if row.has_e32() && row.has_e64() => &[E32, E64, Sdwa],
        (None, Native) if row.has_e32() => &[E32, Sdwa],
        (None | Some(E64), Native | E64) => &[E64],
        (Some(E32), Native) => &[E32],
        (Some(Sdwa), Native) | (None | Some(Sdwa), Sdwa) => &[Sdwa],
        (None | Some(Dpp16), Dpp16) if row.has_e32() => &[Dpp16, E64Dpp16],
        (None | Some(Dpp16), Dpp8) if row.has_e32() => &[Dpp8, E64Dpp8],
        (None | Some(Dpp16 | E64 | E64Dpp16), Dpp16) => &[E64Dpp16],
        (None | Some(Dpp16 | E64 | E64Dpp16), Dpp8) => &[E64Dpp8],
        _ => &[],
    };
    &forms[..forms
        .iter()
        .rposition(|&form| target.supports_form(row.op, form))
        .map_or(0, |last| last + 1)]
}

impl Cursor<'_> {
    fn mnemonic(&mut self) -> Result<(&'static Row, Option<Form>)> {
        const SUFFIXES: [(&str, Form); 5] = [
            ("_e32", Form::E32),
            ("_e64", Form::E64),
            ("_sdwa", Form::Sdwa),
            ("_e64_dpp", Form::E64Dpp16),
            ("_dpp", Form::Dpp16),
        ];
        let (start, written, target) = (self.at, self.word(), self.target);
        let find = |word: &str| {
            let suffixed = SUFFIXES
                .iter()
                .find_map(|(suffix, form)| Some((word.strip_suffix(suffix)?, Some(*form))));
            let (name, form) = suffixed.unwrap_or((word, None));
            target
                .op_by_mnemonic(name)
                .and_then(|op| target.row(op).ok())
                .map(|row| (row, form))
                .ok_or_else(|| is_mnemonic(name))
        };
        match find(written).or_else(|_| find(&written.to_ascii_lowercase())) {
            Ok(found) => Ok(found),
            Err(true) => error_at(start, format!("{} does not have `{written}`", target.name())),
            Err(false) if written.is_empty() => error_at(start, "expected an instruction"),
            Err(false) => error_at(start, format!("unknown instruction `{written}`")),
        }
    }

    /// Reads to the end of the text. Modifiers go straight into `inst`.
    fn operands(&mut self, row: &Row, inst: &mut Inst) -> Result<Operands> {
        let mut operands = Operands { end: self.at, ..Operands::default() };
        let may_be_special = row.op.is(Class::SALU | Class::EXPORT | Class::INTERP | Class::LDSDIR);
        while !self.is_done() {
            let at = self.at;
            let plain = |token| Written { token, at, ..Written::default() };
            let is_word = self.peek().is_ascii_lowercase();
            let written = if is_word
                && may_be_special
                && let Some(value) = self.special_operand(row.op, operands.len)?
            {
                plain(Token::Int(value.into()))
            } else if is_word
                && !self.is_at_register_like_flag(row, operands.len)
                && let Some(reg) = self.register()?
            {
                plain(Token::Reg(reg))
            } else if is_word && self.modifier(row, inst, operands.len > 0)? {
                self.eat(b',');
                continue;
            } else if self.peek() == b'[' && row.encoding == Encoding::Image && operands.len == 1 {
                operands.scattered = self.register_list()?;
                plain(Token::Scattered)
            } else {
                self.operand()?
            };
            if operands.len == MAX_OPERANDS {
                return error_at(at, "too many operands");
            }
            operands.written[operands.len] = written;
            (operands.len, operands.end) = (operands.len + 1, self.at);
            self.eat(b',');
        }
        Ok(operands)
    }

    /// `scc` and `a16` are modifiers after the operands of a memory instruction.
    fn is_at_register_like_flag(&self, row: &Row, position: usize) -> bool {
        position >= 2 && row.op.is(Class::VMEM) && matches!(self.peek_word(), "scc" | "a16")
    }

    fn dual(&mut self) -> Result<(Inst, Encoded)> {
        let start = self.at;
        let (x_op, x_operands, _) = self.dual_half()?;
        self.expect(b':')
            .and_then(|()| self.expect(b':'))
            .or_else(|_| self.error("expected `::` and the second operation"))?;
        let (y_op, y_operands, table) = self.dual_half()?;
        if !self.is_done() {
            return self.error("a VOPD has only two operations");
        }
        let attempt = |form| {
            let (x, y) = (
                dual_half(x_op, &x_operands, form, self.target)?,
                dual_half(y_op, &y_operands, form, self.target)?,
            );
            let inst = Inst { imm: table.into(), ..Inst::from_halves(&x, &y, form) };
            inst.encode_checked(self.target)
                .map(|encoded| (inst, encoded))
                .or_else(|error| error_at(start, error.0))
        };
        if x_op == Op::V_DOT2C_F32_BF16 && self.target.has(Feature::Vopd3) {
            // Either form would do, and this is LLVM's choice.
            return attempt(Form::Vopd3).or_else(|_| attempt(Form::Vopd));
        }
        attempt(Form::Vopd).or_else(|error| {
            if self.target.has(Feature::Vopd3) { attempt(Form::Vopd3) } else { Err(error) }
        })
    }

    /// One operation of a VOPD, with its operands and its truth table.
    fn dual_half(&mut self) -> Result<(Op, Operands, u8)> {
        let (start, word) = (self.at, self.word());
        let plain = || {
            self.target
                .op_by_mnemonic(&word.replacen("v_dual_", "v_", 1))
                .filter(|_| word.starts_with("v_dual_"))
        };
        let Some(op) = self
            .target
            .duals()
            .iter()
            .find(|dual| dual.mnemonic == word)
            .map(|dual| dual.op)
            .or_else(plain)
        else {
            return error_at(start, format!("{} does not have `{word}`", self.target.name()));
        };
        let (mut operands, mut table) = (Operands::default(), 0);
        while !self.is_done() && self.peek() != b':' && operands.len < MAX_OPERANDS {
            if op == Op::V_BITOP3_B32 && self.peek_word() == "bitop3" {
                self.word();
                table = self.expect(b':').and_then(|()| self.small(255))?;
                continue;
            }
            operands.written[operands.len] = self.operand()?;
            (operands.len, operands.end) = (operands.len + 1, self.at);
            self.eat(b',');
        }
        Ok((op, operands, table))
    }
}

fn check_count(operands: &Operands, wanted: usize) -> Result<()> {
    match operands.all().get(wanted) {
        Some(extra) => error_at(
            extra.at,
            format!("too many operands, or an unknown modifier: expected {wanted} operands"),
        ),
        None if operands.len < wanted => {
            error_at(operands.end, format!("too few operands: expected {wanted}"))
        }
        None => Ok(()),
    }
}

fn dual_half(op: Op, operands: &Operands, form: Form, target: Target) -> Result<Inst> {
    let places = places(op, form);
    let is_written = |slot: &usize| matches!(places[*slot], Place::Field(_) | Place::Literal);
    check_count(operands, 1 + (0..3).filter(is_written).count())?;
    let mut inst =
        Inst::new(op, &[operands.written[0].operand(Type::I32, false, false, target)?.0], &[]);
    for (slot, written) in (0..3).filter(is_written).zip(&operands.all()[1..]) {
        if written.abs || written.sext {
            return error_at(written.at, "a VOPD does not have this modifier");
        }
        inst.src[slot] =
            written.operand(inst.src_type(slot), places[slot] == Place::Literal, false, target)?.0;
        inst.neg |= u8::from(written.neg) << slot;
    }
    if places[2] == Place::Vcc {
        inst.src[2] = target.vcc().into();
    } else if op == Op::V_BITOP3_B32 {
        inst.src[2] = Operand::ZERO;
    }
    Ok(inst)
}

fn place_operands(inst: &mut Inst, row: &Row, operands: &Operands, target: Target) -> Result<()> {
    let (op, is_flat) =
        (row.op, matches!(row.encoding, Encoding::Flat | Encoding::Global | Encoding::Scratch));
    let asks = if target.has(Feature::TemporalHints) {
        inst.th & 1 != 0
    } else {
        inst.flags.contains(Flags::GLC)
    };
    let has_result =
        !inst.flags.contains(Flags::LDS) && (asks || !is_flat || !op.is(Class::ATOMIC));
    let last_is_scalar = operands
        .all()
        .last()
        .is_some_and(|last| matches!(last.token, Token::Reg(reg) if reg.is_scalar()));
    let has_base = if image::is_tensor(op) { operands.len > 2 } else { last_is_scalar };
    let items = items(row, has_result, has_base, target);
    let items = items.as_slice();
    // From gfx10 the short forms may leave out `vcc`, and a few operations their last operand.
    let is_mask = |item: &Item| {
        matches!(item, Item::Dst(index) if op.info().dst[*index] == Type::Mask)
            || matches!(item, Item::Src(2) if op.info().src[2] == Type::Mask)
    };
    let omits_masks = operands.len < items.len()
        && matches!(inst.form, Form::E32 | Form::Dpp16 | Form::Dpp8 | Form::Sdwa);
    let omits_last = operands.len + 1 == items.len()
        && (op == Op::S_ENDPGM || items.last() == Some(&Item::ScalarOffset));
    let wanted = items[..items.len() - usize::from(omits_last)]
        .iter()
        .filter(|item| !omits_masks || !is_mask(item));
    check_count(operands, wanted.clone().count())?;
    let fold = inst.form == Form::E32 && operands.can_fold();
    for (&item, written) in wanted.zip(operands.all()) {
        place(inst, row, item, written, fold, target)?;
        if written.token == Token::Scattered {
            image::set_addresses(inst, &operands.scattered)
                .or_else(|error| error_at(written.at, error.0))?;
        }
    }
    for item in items.iter().filter(|item| omits_masks && is_mask(item)) {
        *(if let Item::Dst(index) = item { &mut inst.dst[*index] } else { &mut inst.src[2] }) =
            target.vcc().into();
    }
    complete(inst, row, asks, target);
    Ok(())
}

/// Cache bits that an operation does not have, and that LLVM accepts and leaves out.
fn ignored_flags(op: Op, target: Target) -> Flags {
    let is_float = || ["f16", "f32", "f64"].iter().any(|ty| op.name().ends_with(ty));
    match target.family() {
        Family::Gfx90a if op.is(Class::ATOMIC) && is_float() => Flags::SCC,
        Family::Gfx101 | Family::Gfx103 if op.class().contains(Class::BUFFER | Class::ATOMIC) => {
            Flags::DLC
        }
        _ if matches!(op, Op::BUFFER_WBL2 | Op::BUFFER_INV) => Flags::NT,
        _ => Flags::empty(),
    }
}

/// Fills in what follows from the rest, as decoding would.
fn complete(inst: &mut Inst, row: &Row, asks_for_result: bool, target: Target) {
    if row.op.is(Class::ACCUMULATES) {
        inst.src[2] = inst.dst[0];
    } else if asks_for_result
        && row.op.is(Class::ATOMIC)
        && row.op.is(Class::SMEM | Class::BUFFER | Class::IMAGE)
    {
        let dwords = memory::value_dwords(inst, row, target).0;
        inst.dst[0] =
            inst.src[slot::DATA].reg().map_or(Operand::None, |data| data.with_count(dwords).into());
    }
    if inst.form != Form::Sdwa || !row.has_dst_sel() {
        inst.sdwa.dst_unused = Unused::Pad;
    }
    if !inst.flags.is_empty() {
        inst.flags -= ignored_flags(row.op, target);
    }
    let halves = [inst.src[0], inst.src[1], inst.src[2], inst.dst[0]]
        .map(|operand| operand.reg().map(|reg| reg.half));
    let high = (0..4).fold(0, |bits, at| bits | u8::from(halves[at] == Some(Half::Hi)) << at);
    inst.op_sel |= high & if row.op.is(Class::ACCUMULATES) { !4 } else { 15 };
}

fn place(
    inst: &mut Inst,
    row: &Row,
    item: Item,
    written: &Written,
    fold: bool,
    target: Target,
) -> Result<()> {
    let is_modified = written.neg || written.abs || written.sext;
    if is_modified && !(matches!(item, Item::Src(0..3)) && row.op.is(Class::VALU)) {
        return error_at(written.at, "this operand takes no modifier");
    }
    match (item, written.token) {
        (Item::Dst(index), Token::Reg(reg)) => {
            inst.dst[index] = checked_half(reg, row.dst[index].kinds, written)?
        }
        (Item::Dst(_), _) => return error_at(written.at, "expected a register"),
        (Item::Src(index), _) => place_source(inst, row, index, written, fold, target)?,
        (Item::ImageAddress, Token::Scattered) => {}
        (Item::ImageAddress, Token::Reg(reg)) => inst.src[slot::ADDR] = reg.into(),
        (Item::ScalarOffset, Token::Reg(reg)) => inst.src[slot::SOFFSET] = reg.into(),
        (Item::ScalarOffset | Item::Offset, Token::Int(value)) => {
            match i32::try_from(value.saturating_add(inst.offset.into())) {
                Ok(offset) => (inst.offset, inst.flags) = (offset, inst.flags - Flags::ZERO_OFFSET),
                Err(_) => return error_at(written.at, "the offset is out of range"),
            }
        }
        (Item::Imm, Token::Symbol(symbol)) if row.op.is(Class::BRANCH) => {
            inst.src[usize::from(row.src[0].is_used())] = Operand::Symbol(symbol)
        }
        (Item::Imm | Item::Attribute, Token::Int(value @ -0x8000..0x1_0000)) => {
            inst.imm = value as u16
        }
        (Item::Imm, Token::Int(_)) => {
            return error_at(written.at, "the immediate does not fit in 16 bits");
        }
        (_, Token::Symbol(_)) => {
            return error_at(written.at, "the value of this expression must be known here");
        }
        (Item::ImageAddress, _) => return error_at(written.at, "expected a register"),
        _ => return error_at(written.at, "expected an integer"),
    }
    Ok(())
}

fn checked_half(reg: Reg, kinds: Kinds, written: &Written) -> Result<Operand> {
    if reg.half != Half::Full && !(kinds.contains(Kinds::HALF) && reg.is_vgpr()) {
        return error_at(written.at, "this operand cannot be half of a register");
    }
    Ok(reg.into())
}

fn place_source(
    inst: &mut Inst,
    row: &Row,
    index: usize,
    written: &Written,
    fold: bool,
    target: Target,
) -> Result<()> {
    let kinds = row.src[index].kinds;
    if let Token::Reg(reg) = written.token {
        inst.src[index] = checked_half(reg, kinds, written)?;
    } else {
        let ty = written_type(row, index, matches!(written.token, Token::Int(_)));
        let (mut operand, high) =
            written.operand(ty, kinds.contains(Kinds::ALWAYS_LITERAL), fold, target)?;
        if let Operand::Inline(inline) = operand
            && avoids_inline(row.op, inline, target)
        {
            operand = Operand::Literal(inline.bits(ty) as u32);
        }
        inst.src[index] = operand;
        if let Operand::Literal64(_) = operand {
            if inst.src[..index].contains(&operand) && inst.offset != high as i32 {
                return error_at(written.at, "an instruction can have only one literal");
            }
            inst.offset = high as i32;
        }
    }
    if written.sext && inst.form == Form::Sdwa {
        inst.sdwa.sext |= 1 << index;
    } else if written.sext && row.sext >> index & 1 == 0 {
        return error_at(written.at, "this operand takes `sext` only in the SDWA form");
    } else if !fold || written.sext {
        if (written.neg || written.abs) && row.encoding == Encoding::Vop3p && !row.op.is(Class::MIX)
        {
            return error_at(written.at, "a packed operation takes `neg_lo` and `neg_hi` instead");
        }
        inst.neg |= u8::from(written.neg || written.sext) << index;
        inst.abs |= u8::from(written.abs) << index;
    }
    Ok(())
}
