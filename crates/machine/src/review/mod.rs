//! Checks, repairs and reschedules code that someone else wrote.
//!
//! The programs here come from [`crate::decode`], so that no two instructions share an origin.

mod path;
mod reschedule;
mod tighten;
mod upkeep;

use wavesmith_isa::{Class as Kind, Family, Inst, Op, Operand, Reg, Target};

pub use path::offending_path;
pub use reschedule::{Rescheduled, reschedule};

use crate::code::{Code, Id};
use crate::effects::Class;
use crate::encode::FAULTY_OFFSET;
use crate::finding::{Author, Finding, Fix, Policy};
use crate::program::{Entry, Marks, Program};
use crate::rules::Rule;
use crate::{hazards, waits};

/// Every broken rule, in layout order. One missing fix gives one finding for each rule, however
/// many later instructions it would protect too.
pub fn check(target: Target, program: &mut Program, policy: &Policy) -> Vec<Finding> {
    let mut code = Code::new(target, std::mem::take(program));
    let layout = code.layout.clone();
    let mut findings = unseen(&code, policy);
    if !policy.skips_waits {
        findings.extend(waits::review(&mut code, policy));
        code.layout = layout.clone();
    }
    if !policy.skips_hazards {
        findings.extend(upkeep::check_clauses(&code, policy));
        findings.extend(hazards::repair(&mut code, policy, Author::User));
    }
    // Findings about a fix that this run has only imagined are not the user's.
    let is_original = |id: Id| id < code.originals;
    findings.retain(|finding| is_original(finding.second) && finding.first.is_none_or(is_original));
    findings.sort_by_key(|finding| finding.second);
    *program = code.into_originals(layout.starts);
    findings
}

/// Instructions that cannot be decoded, jumps that cannot be followed, and gfx10.1's bad offset.
fn unseen(code: &Code, policy: &Policy) -> Vec<Finding> {
    let rule_for = |id: Id| {
        let (instruction, class) = (code.instruction(id), code.class(id));
        let inst = &instruction.inst;
        let is_conventional = instruction.marks.contains(Marks::TAIL_CALL)
            || matches!(inst.op, Op::S_RFE_B64 | Op::S_RFE_RESTORE_B64)
            || inst.op == Op::S_SETPC_B64
                && (code.entry == Entry::Function || inst.src[0] == Operand::Reg(Reg::sgpr(30, 2)));
        let is_faulty = code.target.family() == Family::Gfx101
            && inst.op.is(Kind::BRANCH)
            && i64::from(inst.imm) == FAULTY_OFFSET
            && !policy.skips_hazards;
        match () {
            () if instruction.marks.contains(Marks::UNDECODED) => Some("undecodable"),
            () if class.contains(Class::JUMP_OUT) && !is_conventional => Some("unfollowed-jump"),
            () => is_faulty.then_some("branch-offset-3f"),
        }
    };
    let suspects =
        (0..code.originals).filter(|&id| code.is(id, Class::CHANGES_PC | Class::NO_FALL_THROUGH));
    let findings = suspects
        .filter_map(|id| Some(Finding::new(Rule::named(rule_for(id)?), None, id, Fix::Described)));
    findings.filter(|finding| !policy.allows(finding.rule)).collect()
}

/// What happens to one instruction of the original program.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Edit {
    pub origin: u32,
    /// These go after any label that the instruction has.
    pub before: Vec<Inst>,
    pub change: Change,
    /// These go before any label that follows.
    pub after: Vec<Inst>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Change {
    #[default]
    Keep,
    Replace(Box<Inst>),
    Remove,
}

/// The edits, by ascending origin, that settle every finding which `policy` enforces.
///
/// With `tighten`, nops that no rule needs go too. `removable` says which those may be, by origin.
pub fn fix(
    target: Target,
    program: Program,
    policy: &Policy,
    tighten: Option<&dyn Fn(u32) -> bool>,
) -> Vec<Edit> {
    let mut code = Code::new(target, program);
    let hints = upkeep::Hints::of(&code);
    if let Some(removable) = tighten {
        tighten::run(&mut code, policy, removable);
    }
    if !policy.skips_waits {
        waits::review(&mut code, policy);
    }
    if !policy.skips_hazards {
        hazards::repair(&mut code, policy, Author::User);
    }
    hints.restore(&mut code, policy);
    edits(&code)
}

fn edits(code: &Code) -> Vec<Edit> {
    let originals: Vec<u32> = (0..code.originals).map(|id| code.instruction(id).origin).collect();
    let mut edits: Vec<Edit> = Vec::new();
    let (mut next, mut previous) = (0, None);
    let mut inserted = Vec::new();
    for block in code.layout.blocks() {
        for &id in block {
            let instruction = code.instruction(id);
            if instruction.marks.contains(Marks::INSERTED) {
                inserted.push(instruction.inst);
                continue;
            }
            let origin = instruction.origin;
            let removed = originals[next..].iter().take_while(|&&earlier| earlier != origin);
            let before = edits.len();
            edits.extend(removed.map(|&origin| Edit {
                origin,
                change: Change::Remove,
                ..Edit::default()
            }));
            next += edits.len() - before + 1;
            let is_changed = instruction.inst != *code.inst(next as Id - 1);
            let change =
                if is_changed { Change::Replace(Box::new(instruction.inst)) } else { Change::Keep };
            if is_changed || !inserted.is_empty() {
                edits.push(Edit {
                    origin,
                    before: std::mem::take(&mut inserted),
                    change,
                    after: Vec::new(),
                });
            }
            previous = Some(origin);
        }
        if let Some(origin) = previous.filter(|_| !inserted.is_empty()) {
            let at = edits.partition_point(|edit| edit.origin < origin);
            if edits.get(at).is_none_or(|edit| edit.origin != origin) {
                edits.insert(at, Edit { origin, ..Edit::default() });
            }
            edits[at].after.append(&mut inserted);
        }
    }
    let removed = originals[next..].iter();
    edits.extend(removed.map(|&origin| Edit { origin, change: Change::Remove, ..Edit::default() }));
    edits
}
