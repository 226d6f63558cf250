//! Inline assembly: a piece of text that becomes instructions inside a compiled function.

use wavesmith_isa::{Class, Inst, Target};
use wavesmith_object::SectionKind;

use crate::{Options, assemble};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InlineInstruction {
    pub inst: Inst,
    /// For a branch, the index of the instruction that it goes to. The end is one past the last.
    pub destination: Option<usize>,
}

/// Assembles text that stands alone: it may have labels, macros and raw instruction words, but no
/// data and no symbols from outside.
pub fn assemble_inline(text: &str, target: Target) -> Result<Vec<InlineInstruction>, String> {
    let options = Options { target: Some(target), refuse_includes: true, ..Options::default() };
    let object = assemble("", text, &options).map_err(|error| error.message)?.object;
    let mut sections = object.sections.iter().filter(|section| section.size() > 0);
    let Some(code) = sections.next() else { return Ok(Vec::new()) };
    if code.kind != SectionKind::Text || sections.next().is_some() {
        return Err("it cannot add to other sections".into());
    }
    if let Some(relocation) = code.relocations.first() {
        return Err(format!(
            "it cannot refer to the outside symbol `{}`",
            object.symbol(relocation.symbol).name
        ));
    }
    let (mut insts, mut offsets) = (Vec::new(), vec![0]);
    while let rest @ [_, ..] = &code.bytes[offsets[insts.len()]..] {
        let (inst, size) = Inst::decode(rest, target)
            .map_err(|error| format!("its data is not an instruction: {error}"))?;
        offsets.push(offsets[insts.len()] + size);
        insts.push(inst);
    }
    let with_destination = |(inst, &offset): (Inst, &usize)| {
        let destination = || {
            offsets.binary_search(&offset.checked_add_signed(inst.branch_distance() as isize)?).ok()
        };
        let destination = inst
            .op
            .is(Class::BRANCH)
            .then(|| destination().ok_or("a branch leaves it"))
            .transpose()?;
        Ok(InlineInstruction { inst, destination })
    };
    insts.into_iter().zip(&offsets).map(with_destination).collect()
}
