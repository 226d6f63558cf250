//! Reads the operands and modifiers that pack named fields into one number.

use super::cursor::{Cursor, Result, error_at};
use super::names::{self, Named, number_of};
use crate::imm::{DelayAlu, Depctr, HwReg, Waitcnt};
use crate::{Class, Encoding, Generation, Op};

impl Cursor<'_> {
    /// Reads an operand that only `op` or its kind has, if one comes next.
    pub(super) fn special_operand(&mut self, op: Op, position: usize) -> Result<Option<u16>> {
        let word = self.peek_word();
        let is_call = self.byte_after(word.len()) == b'(';
        Ok(Some(match (op, word) {
            (Op::S_WAITCNT, _) if is_call && word.contains("cnt") => self.waitcnt()?,
            (Op::S_WAITCNT_DEPCTR, _) if word.starts_with("depctr_") => self.depctr()?,
            (Op::S_DELAY_ALU, "instid0" | "instid1" | "instskip") => self.delay()?,
            (_, "hwreg") if is_call => self.call(Self::hardware_register)?,
            (_, "sendmsg") if is_call => self.call(Self::message)?,
            (_, "gpr_idx") if is_call => self.call(Self::index_modes)?,
            (Op::EXP, _) if position == 0 => self.export_target()?,
            (Op::V_INTERP_MOV_F32, "p10" | "p20" | "p0") => {
                self.choice(&names::PARAMETERS, 2)?.into()
            }
            _ if word.starts_with("attr")
                && (op.is(Class::INTERP) || op.encoding() == Encoding::Ldsdir) =>
            {
                self.attribute()?
            }
            _ => return Ok(None),
        }))
    }

    fn call(&mut self, arguments: fn(&mut Self) -> Result<u16>) -> Result<u16> {
        self.word();
        self.expect(b'(')?;
        let value = arguments(self)?;
        self.expect(b')').map(|()| value)
    }

    /// Reads `name(...)` pieces to the end of the text. `field` reads what is in the brackets.
    fn fields(
        &mut self,
        mut field: impl FnMut(&mut Self, &str) -> Option<Result<()>>,
    ) -> Result<()> {
        while !self.is_done() {
            let (start, name) = (self.at, self.word());
            self.expect(b'(')?;
            field(self, name).unwrap_or_else(|| {
                error_at(start, format!("this instruction has no field `{name}`"))
            })?;
            self.expect(b')')?;
            let _ = self.eat(b'&') || self.eat(b',') || self.eat(b'|');
        }
        Ok(())
    }

    fn waitcnt(&mut self) -> Result<u16> {
        let max = Waitcnt::max(self.target);
        let mut counts = max;
        self.fields(|cursor, name| {
            let (count, max) = match name.trim_end_matches("_sat") {
                "vmcnt" => (&mut counts.vm, max.vm),
                "expcnt" => (&mut counts.exp, max.exp),
                "lgkmcnt" => (&mut counts.lgkm, max.lgkm),
                _ => return None,
            };
            let limit = if name.ends_with("_sat") { i64::MAX } else { max.into() };
            Some(cursor.int(0..=limit).map(|value| *count = value.min(max.into()) as u8))
        })?;
        Ok(counts.encode(self.target))
    }

    fn depctr(&mut self) -> Result<u16> {
        let all = Depctr::no_wait(self.target);
        let mut imm = all;
        self.fields(|cursor, name| {
            let field = Depctr::ALL
                .into_iter()
                .find(|field| field.name() == name && field.get(all) != 0)?;
            Some(cursor.small(field.get(all) as u8).map(|value| imm = field.set(imm, value.into())))
        })?;
        Ok(imm)
    }

    fn delay(&mut self) -> Result<u16> {
        let mut delay = DelayAlu::default();
        self.fields(|cursor, name| {
            let (field, names, max) = match name {
                "instid0" => (&mut delay.first, &names::DELAYS[..], 15),
                "instskip" => (&mut delay.skip, &names::SKIPS[..], 7),
                "instid1" => (&mut delay.second, &names::DELAYS[..], 15),
                _ => return None,
            };
            Some(cursor.choice(names, max).map(|value| *field = value))
        })?;
        Ok(delay.encode())
    }

    /// A name from `table` or a number up to `max`.
    fn named_number(&mut self, table: &[Named], max: u8) -> Result<u16> {
        match number_of(table, self.peek_word(), self.target) {
            Some(number) => {
                self.word();
                Ok(number)
            }
            None => self.small(max).map(u16::from),
        }
    }

    fn hardware_register(&mut self) -> Result<u16> {
        let id = match self.peek_word().strip_prefix("HW_REG_") {
            Some(name) => {
                let find = |name: &str| number_of(names::HARDWARE_REGISTERS, name, self.target);
                let Some(id) = find(name).or_else(|| find(&format!("WAVE_{name}"))) else {
                    return self.error(format!(
                        "{} has no hardware register HW_REG_{name}",
                        self.target.name()
                    ));
                };
                self.word();
                id as u8
            }
            None => self.small(63)?,
        };
        let mut register = HwReg { id, offset: 0, width: 32 };
        if self.eat(b',') {
            register.offset = self.small(31)?;
            self.expect(b',')?;
            register.width = self.int(1..=32)? as u8;
        }
        Ok(register.encode())
    }

    fn message(&mut self) -> Result<u16> {
        let max = if self.target.generation() >= Generation::Gfx11 { 255 } else { 15 };
        let mut message = self.named_number(names::MESSAGES, max)?;
        if self.eat(b',') {
            message |= self.named_number(names::MESSAGE_OPERATIONS, 7)? << 4;
        }
        if self.eat(b',') {
            message |= u16::from(self.small(3)?) << 8;
        }
        Ok(message)
    }

    fn index_modes(&mut self) -> Result<u16> {
        let mut modes = 0;
        while self.peek() != b')' {
            modes |= 1 << self.choice(&names::INDEX_MODES, 3)?;
            self.eat(b',');
        }
        Ok(modes)
    }

    fn export_target(&mut self) -> Result<u16> {
        let (start, word) = (self.at, self.word());
        let number = |&(name, first, count): &(&str, u16, u16)| match word.strip_prefix(name)? {
            "" if count == 1 => Some(first),
            digits => digits
                .parse::<u16>()
                .ok()
                .filter(|&number| count > 1 && number < count)
                .map(|number| first + number),
        };
        names::EXPORT_TARGETS
            .iter()
            .find_map(number)
            .map_or_else(|| error_at(start, format!("there is no export target `{word}`")), Ok)
    }

    fn attribute(&mut self) -> Result<u16> {
        let (start, word) = (self.at, self.word());
        let read = || {
            let (number, channel) = word["attr".len()..].split_once('.')?;
            let channel = ["x", "y", "z", "w"].iter().position(|name| *name == channel)?;
            number
                .parse::<u16>()
                .ok()
                .filter(|&number| number < 64)
                .map(|number| number << 2 | channel as u16)
        };
        read().map_or_else(|| error_at(start, "expected an attribute such as `attr0.x`"), Ok)
    }

    /// The offset of `ds_swizzle_b32`, after `swizzle(`.
    pub(super) fn swizzle(&mut self) -> Result<u16> {
        let (start, mode) = (self.at, self.word());
        let mut argument =
            |max: u8| self.expect(b',').and_then(|()| self.small(max)).map(u16::from);
        let masks = |and: u16, or: u16, xor: u16| and | or << 5 | xor << 10;
        let group = |size: u16| {
            if size.is_power_of_two() {
                Ok(size)
            } else {
                error_at(start, "the group size must be a power of two")
            }
        };
        let offset = match mode {
            "QUAD_PERM" => {
                0x8000 | argument(3)? | argument(3)? << 2 | argument(3)? << 4 | argument(3)? << 6
            }
            "BROADCAST" => {
                let size = group(argument(32)?)?;
                masks(32 - size, argument(size as u8 - 1)?, 0)
            }
            "SWAP" => masks(31, 0, group(argument(16)?)?),
            "REVERSE" => masks(31, 0, group(argument(32)?)? - 1),
            "FFT" => 0xe000 | argument(31)?,
            "ROTATE" => 0xc000 | argument(1)? << 10 | argument(31)? << 5,
            "BITMASK_PERM" => {
                self.expect(b',')?;
                self.expect(b'"')?;
                let pattern = self.word();
                if pattern.len() != 5 || !pattern.chars().all(|bit| "01pi".contains(bit)) {
                    return error_at(start, "the mask must be five of `0`, `1`, `p` and `i`");
                }
                self.expect(b'"')?;
                let mask = |marks: &str| {
                    pattern.chars().fold(0, |mask, bit| mask << 1 | u16::from(marks.contains(bit)))
                };
                masks(mask("pi"), mask("1"), mask("i"))
            }
            _ => return error_at(start, format!("there is no swizzle `{mode}`")),
        };
        self.expect(b')').map(|()| offset)
    }

    /// What follows `format:`.
    pub(super) fn buffer_format(&mut self) -> Result<u16> {
        if !self.eat(b'[') {
            return self.small(127).map(u16::from);
        }
        let (start, mut data, mut number) = (self.at, 1, 0);
        while !self.eat(b']') {
            let word = self.word();
            let find = |names: &[&str], name: &str| names.iter().position(|known| *known == name);
            let pair = |name: &str| {
                let (data, number) = name.rsplit_once('_')?;
                find(&names::DATA_FORMATS, data).zip(find(&names::NUMBER_FORMATS, number))
            };
            let read = match word {
                "BUF_FMT_INVALID" => Some((0, 0)),
                "BUF_NUM_FORMAT_SNORM_OGL" => Some((data, 6)),
                _ => (word.strip_prefix("BUF_FMT_").and_then(pair))
                    .or_else(|| {
                        Some((
                            find(&names::DATA_FORMATS, word.strip_prefix("BUF_DATA_FORMAT_")?)?,
                            number,
                        ))
                    })
                    .or_else(|| {
                        Some((
                            data,
                            find(&names::NUMBER_FORMATS, word.strip_prefix("BUF_NUM_FORMAT_")?)?,
                        ))
                    }),
            };
            let Some(read) = read else {
                return error_at(start, format!("there is no format `{word}`"));
            };
            (data, number) = read;
            self.eat(b',');
        }
        if self.target.generation() < Generation::Gfx10 || data == 0 {
            return Ok((number << 4 | data) as u16);
        }
        let index = names::unified_formats(self.target).position(|pair| pair == (data, number));
        index.map_or_else(
            || error_at(start, "this processor does not have the format"),
            |index| Ok(index as u16 + 1),
        )
    }
}
