//! Reorders the lines of an assembly file.

use std::collections::HashMap;

use wavesmith_isa::{Class, Op};
use wavesmith_machine::{self as machine, Decoded, Marks, Policy, Program};
use wavesmith_object::fat::Container;

use super::CheckOptions;
use super::draft::{Draft, Line, main_site};
use super::source::{MAIN_FILE, Source, Statement};
use super::unit::{Routine, Unit};
use crate::{Error, Result};

/// The result of [`schedule`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scheduled {
    /// The new assembly text.
    pub bytes: Vec<u8>,
    /// Modelled cycles of one wave through every routine, each loop taken to run eight times.
    pub cycles_before: u64,
    /// Never more than `cycles_before`: a routine that does not gain stays as it was.
    pub cycles_after: u64,
    /// What was left alone or had to be done besides, and why.
    pub notes: Vec<String>,
}

/// Reorders assembly text to hide latency, and writes its waits, nops and hints anew.
///
/// Lines move with their comments, and never across a label or a directive. A file whose
/// instructions come from macros or included files is written out flat.
pub fn schedule(name: &str, input: &[u8], options: &CheckOptions) -> Result<Scheduled> {
    if Container::of(input).is_some() {
        return Err(
            Error::new("only assembly text can be scheduled: disassemble it first").in_file(name)
        );
    }
    let unit = Unit::assemble(name, &super::text(name, input)?, options)?;
    let is_plain =
        |it: &Statement| !it.is_instruction || it.expansion.is_none() && it.site.file == MAIN_FILE;
    if unit.source.iter().flat_map(Source::all_statements).all(is_plain) {
        return schedule_unit(&unit, input, options);
    }
    let flat = wavesmith_asm::listing(&unit.object);
    let mut scheduled =
        schedule_unit(&Unit::assemble(name, &flat, options)?, flat.as_bytes(), options)?;
    if scheduled.cycles_after == scheduled.cycles_before {
        scheduled.bytes = input.to_vec();
    } else {
        scheduled
            .notes
            .push("its macros are expanded, as each use is scheduled by itself".to_owned());
    }
    Ok(scheduled)
}

fn schedule_unit(unit: &Unit, input: &[u8], options: &CheckOptions) -> Result<Scheduled> {
    let mut result =
        Scheduled { bytes: input.to_vec(), cycles_before: 0, cycles_after: 0, notes: Vec::new() };
    let Some(source) = &unit.source else { return Ok(result) };
    let passes = machine::Options {
        keep_clauses: !options.part_clauses,
        mfma_padding_ratio: options.mfma_padding_ratio,
        ..machine::Options::default()
    };
    let mut draft = Draft::new(unit, source);
    for routine in unit.routines(options)? {
        let statements = source.statements(routine.section, routine.range.clone());
        let mut decoded = unit.decode(&routine, &barriers(source, statements));
        let obstacle = obstacle(source, &routine, &mut decoded);
        pin_addresses(source, &routine, &mut decoded);
        let outcome = machine::reschedule(routine.target, decoded.program.clone(), &passes);
        result.cycles_before += outcome.cycles_before;
        result.cycles_after +=
            if obstacle.is_some() { outcome.cycles_before } else { outcome.cycles_after };
        match (obstacle, outcome.program) {
            (Some((line, cause)), _) => {
                result.notes.push(format!("line {line}: {cause}, so this routine stays as it is"))
            }
            (None, Some(program)) => {
                fill_lines(&mut draft, source, &routine, &decoded.program, &program)
            }
            (None, None) => {}
        }
    }
    if !draft.lines.is_empty() {
        draft.keeps_order = false;
        result.bytes = draft.finish(input, options)?;
    }
    Ok(result)
}

/// The offsets of the statements that follow a label or a directive, whose meaning may depend on
/// what stands before it. Line and frame information does not count.
fn barriers(source: &Source, statements: &[Statement]) -> Vec<u32> {
    let is_parted = |pair: &&[Statement]| {
        let lines = pair[0].site.line + 1..=pair[1].site.line;
        !pair[0].is_instruction
            || lines.clone().any(|line| {
                let parts = source.parts(main_site(line));
                let is_neutral = parts.statement.is_empty()
                    || [".loc\t", ".loc ", ".cfi_"]
                        .iter()
                        .any(|it| parts.statement.starts_with(it));
                source.is_labelled(main_site(line))
                    || parts.has_label()
                    || line != *lines.end() && !is_neutral
            })
    };
    statements.windows(2).filter(is_parted).map(|pair| pair[1].offset).collect()
}

/// The line and the reason, if the routine's instructions cannot move.
fn obstacle(
    source: &Source,
    routine: &Routine,
    decoded: &mut Decoded,
) -> Option<(u32, &'static str)> {
    let statement = |offset| source.statement(routine.section, offset);
    let is_numeric = |offset| statement(offset).is_some_and(|it| !it.is_symbolic);
    let unseen = Policy { skips_hazards: true, skips_waits: true, ..Policy::default() };
    let findings = machine::check(routine.target, &mut decoded.program, &unseen);
    let instructions = &decoded.program.instructions;
    let unseen =
        findings.iter().map(|it| (instructions[it.second as usize].origin, it.rule.second));
    let raw =
        instructions.iter().filter(|it| statement(it.origin).is_some_and(|it| !it.is_instruction));
    let counted =
        instructions.iter().filter(|it| it.inst.op.is(Class::BRANCH) && is_numeric(it.origin));
    let fixed = decoded
        .pc_relative
        .iter()
        .filter(|it| it.adds.is_none_or(|adds| it.target.is_some() && is_numeric(adds[0])));
    let mut obstacles =
        unseen
            .chain(raw.map(|it| (it.origin, "an instruction is written as data")))
            .chain(counted.map(|it| (it.origin, "a branch has a number for its distance")))
            .chain(fixed.map(|it| {
                (it.get_pc, "an address is made from `s_getpc_b64` with a fixed distance")
            }));
    obstacles.next().map(|(offset, cause)| (statement(offset).map_or(0, |it| it.site.line), cause))
}

/// Keeps in place what depends on its address or names a symbol, and takes out alignment padding,
/// which the assembler writes anew.
fn pin_addresses(source: &Source, routine: &Routine, decoded: &mut Decoded) {
    let old = std::mem::take(&mut decoded.program);
    let program = &mut decoded.program;
    program.entry = old.entry;
    for block in old.blocks() {
        program.start_block();
        for instruction in old.block(block) {
            let Some(statement) = source.statement(routine.section, instruction.origin) else {
                continue;
            };
            let is_pinned = instruction.inst.op == Op::S_GETPC_B64 || statement.is_symbolic;
            program.push(instruction.marked(if is_pinned {
                Marks::PINNED
            } else {
                Marks::empty()
            }));
        }
    }
}

/// Deals each block's new instructions out over the lines that its old ones had.
fn fill_lines(draft: &mut Draft, source: &Source, routine: &Routine, old: &Program, new: &Program) {
    let number = |origin| source.statement(routine.section, origin).map_or(0, |it| it.site.line);
    let originals: HashMap<u32, _> =
        old.instructions.iter().map(|it| (it.origin, it.inst)).collect();
    for block in old.blocks() {
        let slots: Vec<u32> = old.block(block).iter().map(|it| number(it.origin)).collect();
        let Some(&first) = slots.first() else { continue };
        let opening = source.parts(main_site(first));
        let indent = opening.indent();
        let mut lines = new.block(block).iter().map(|it| {
            if it.marks.contains(Marks::INSERTED) || originals.get(&it.origin) != Some(&it.inst) {
                return Line {
                    text: format!("{indent}{}", it.inst.display(routine.target)),
                    from: None,
                };
            }
            let parts = source.parts(main_site(number(it.origin)));
            Line {
                text: [parts.indent(), parts.statement, parts.rest].concat(),
                from: Some(number(it.origin)),
            }
        });
        for (at, &slot) in slots.iter().enumerate() {
            let label = (at == 0 && opening.has_label())
                .then(|| Line { text: opening.lead.trim_end().to_owned(), from: None });
            let share = if at + 1 == slots.len() { usize::MAX } else { 1 };
            draft.lines.insert(slot, label.into_iter().chain(lines.by_ref().take(share)).collect());
        }
    }
}
