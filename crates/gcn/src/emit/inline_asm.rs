//! Inline assembly is assembled like any other, so the wait and hazard passes see inside it.

use wavesmith_isa::{Inst, NoSymbols, Reg};
use wavesmith_machine::{Instruction, Marks};

use super::Emitter;
use crate::deferred::AsmOperand;

impl Emitter<'_> {
    pub(super) fn inline_asm(
        &mut self,
        template: &str,
        operands: &[AsmOperand],
        registers: &[Reg],
    ) -> Result<(), String> {
        let text = substitute(template, operands, registers, self.program.instructions.len())?;
        for line in text
            .lines()
            .filter_map(|line| line.split(';').next())
            .map(str::trim)
            .filter(|line| !line.is_empty())
        {
            let inst = Inst::parse(line, self.target, &mut NoSymbols)
                .map_err(|error| format!("`{line}`: {error}"))?;
            self.push(Instruction::new(inst, self.line).marked(Marks::PINNED));
        }
        Ok(())
    }
}

/// Replaces `$$`, `$N`, `${N}`, `${N:modifier}` and `${:uid}`.
fn substitute(
    template: &str,
    operands: &[AsmOperand],
    registers: &[Reg],
    unique: usize,
) -> Result<String, String> {
    let (mut text, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('$') {
        text += before;
        let digits = after.find(|c: char| !c.is_ascii_digit()).unwrap_or(after.len());
        let (name, tail) = match after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
            Some(braced) => braced,
            None if after.starts_with('$') => after.split_at(1),
            None => after.split_at(digits),
        };
        let (number, modifier) = name.split_once(':').unwrap_or((name, ""));
        text += &match (number.parse().ok().and_then(|index: usize| operands.get(index)), modifier)
        {
            (None, "") if name == "$" => name.to_string(),
            (None, "uid") => unique.to_string(),
            (Some(AsmOperand::Binding(index)), "" | "r") => registers[*index].to_string(),
            (Some(AsmOperand::Immediate(value)), "" | "c") => value.to_string(),
            (Some(AsmOperand::Immediate(value)), "n") => value.wrapping_neg().to_string(),
            _ => return Err(format!("`${name}` names no operand")),
        };
        rest = tail;
    }
    Ok(text + rest)
}
