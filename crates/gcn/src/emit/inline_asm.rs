//! Inline assembly is assembled like any other, so the wait and hazard passes see inside it.

use wavesmith_asm::assemble_inline;
use wavesmith_isa::Reg;
use wavesmith_machine::{BlockId, Instruction, Marks, Reference};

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
        let code = assemble_inline(&text, self.target)?;
        let mut labels: Vec<usize> = code.iter().filter_map(|each| each.destination).collect();
        labels.sort_unstable();
        labels.dedup();
        let first_label = self.program.block_starts.len();
        // What the text does with EXEC is its own affair.
        self.unread_exec = None;
        for index in 0..=code.len() {
            if labels.binary_search(&index).is_ok() {
                self.program.start_block();
            }
            let Some(each) = code.get(index) else { break };
            let label = each
                .destination
                .map(|to| BlockId((first_label + labels.partition_point(|&at| at < to)) as u32));
            let instruction = Instruction::new(each.inst, self.line).marked(Marks::PINNED);
            self.program
                .push(instruction.referring_to(label.map_or(Reference::None, Reference::Block)));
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
