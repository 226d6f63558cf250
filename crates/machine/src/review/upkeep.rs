//! Keeps a user's `s_clause` and `s_delay_alu` right while instructions come and go around them.

use std::collections::HashMap;

use wavesmith_isa::imm::DelayAlu;
use wavesmith_isa::{Family, Inst, Op};

use crate::code::{Code, Id};
use crate::effects::Class;
use crate::finding::{Finding, Fix, Policy};
use crate::hints::{MAX_SKIP, TRANS_DEP_1, VALU_DEP_1};
use crate::program::Marks;
use crate::rules::Rule;

/// The bits of `s_clause` that hold its length less one.
const LENGTH: u16 = 63;

/// The rule that keeps an instruction out of a hard clause.
fn forbids_member(code: &Code, id: Id) -> Option<&'static str> {
    let class = code.class(id);
    let is_filler = class.contains(Class::S_NOP) || code.inst(id).op == Op::S_DELAY_ALU;
    match () {
        () if class.contains(Class::NSA) && code.target.family() == Family::Gfx101 => {
            Some("nsa-in-clause")
        }
        () if code.inst(id).op == Op::S_SET_VGPR_MSB => None,
        () => {
            (class.intersects(Class::SALU | Class::EXPORT) && !is_filler).then_some("hard-clause")
        }
    }
}

fn is_clause(code: &Code, id: Id) -> bool {
    code.is(id, Class::HINT) && code.inst(id).op == Op::S_CLAUSE
}

/// The original instructions that the clause `id` binds.
fn members(code: &Code, id: Id) -> std::ops::Range<Id> {
    id + 1..(id + 2 + Id::from(code.inst(id).imm & LENGTH)).min(code.originals)
}

pub(super) fn check_clauses(code: &Code, policy: &Policy) -> Vec<Finding> {
    if !code.classes.contains(Class::HINT) {
        return Vec::new();
    }
    let broken = |clause: Id| {
        members(code, clause).find_map(|member| {
            let rule = Rule::named(forbids_member(code, member)?);
            (!policy.allows(rule)).then(|| Finding::new(rule, Some(clause), member, Fix::Described))
        })
    };
    (0..code.originals).filter(|&id| is_clause(code, id)).filter_map(broken).collect()
}

/// Each hint of the original program, with the origin of the last instruction that it covers.
pub(super) struct Hints(HashMap<Id, u32>);

impl Hints {
    pub(super) fn of(code: &Code) -> Hints {
        let hints = (0..code.originals).filter(|&id| code.is(id, Class::HINT));
        let last_covered = |id: Id| match code.inst(id).op {
            Op::S_CLAUSE => members(code, id).end - 1,
            _ => (id + 1 + Id::from(DelayAlu::decode(code.inst(id).imm).skip))
                .min(code.originals - 1),
        };
        Hints(hints.map(|id| (id, code.instruction(last_covered(id)).origin)).collect())
    }

    pub(super) fn restore(&self, code: &mut Code, policy: &Policy) {
        if self.0.is_empty() {
            return;
        }
        let mut layout = std::mem::take(&mut code.layout);
        for block in 0..layout.block_count() {
            let span = layout.span(block..block + 1);
            keep_hints_next_to_their_instructions(code, &mut layout.order[span]);
        }
        let mut dropped = Vec::new();
        for at in 0..layout.order.len() {
            let id = layout.order[at];
            let Some(&last) = self.0.get(&id) else { continue };
            let is_covered =
                |&&later: &&Id| is_inserted(code, later) || code.instruction(later).origin <= last;
            let mut count = layout.order[at + 1..].iter().take_while(is_covered).count();
            while count > 0 && is_inserted(code, layout.order[at + count]) {
                count -= 1;
            }
            let imm = match code.inst(id).op {
                Op::S_CLAUSE => recount_clause(code, policy, id, &layout.order[at + 1..][..count]),
                _ => Some(retarget_delay(code, id, &layout.order, at, count)),
            };
            match imm {
                Some(imm) if imm == code.inst(id).imm => {}
                Some(imm) => layout.order[at] = code.revise(id, Inst { imm, ..*code.inst(id) }),
                None => dropped.push(id),
            }
        }
        code.layout = layout;
        code.remove(|_, id| dropped.binary_search(&id).is_ok());
    }
}

fn is_inserted(code: &Code, id: Id) -> bool {
    code.instruction(id).marks.contains(Marks::INSERTED)
}

/// A fix for the instruction that a hint speaks of goes before the hint.
fn keep_hints_next_to_their_instructions(code: &Code, block: &mut [Id]) {
    for at in 1..block.len() {
        if is_inserted(code, block[at]) {
            let hints =
                block[..at].iter().rev().take_while(|&&id| code.is(id, Class::HINT)).count();
            block[at - hints..=at].rotate_right(1);
        }
    }
}

/// The clause's new immediate, or `None` if too little of it is left.
fn recount_clause(code: &Code, policy: &Policy, clause: Id, covered: &[Id]) -> Option<u16> {
    let may_stay = |&&id: &&Id| match is_inserted(code, id) {
        true => code.is(id, Class::S_NOP),
        false => forbids_member(code, id)
            .is_none_or(|rule| policy.skips_hazards || policy.allows(Rule::named(rule))),
    };
    let imm = code.inst(clause).imm;
    let kept = covered
        .iter()
        .take(usize::from(LENGTH).max(members(code, clause).len()))
        .take_while(may_stay)
        .count();
    if kept == covered.len() && covered.iter().copied().eq(members(code, clause)) {
        return Some(imm);
    }
    (kept > 1).then(|| imm & !LENGTH | (kept as u16 - 1))
}

/// `count` instructions follow the hint at `at`, up to the one that its second half is for.
fn retarget_delay(code: &Code, id: Id, order: &[Id], at: usize, count: usize) -> u16 {
    let old = DelayAlu::decode(code.inst(id).imm);
    let mut new = DelayAlu { first: recount_valus(code, old.first, &order[..at]), ..old };
    if old.second != 0 && count > 0 {
        (new.skip, new.second) = match count - 1 {
            skip if skip <= MAX_SKIP => {
                (skip as u8, recount_valus(code, old.second, &order[..at + count]))
            }
            _ => (0, 0),
        };
    }
    if new == old { code.inst(id).imm } else { new.encode() }
}

/// The dependence that names the same VALU instruction of `earlier` now that some were inserted.
fn recount_valus(code: &Code, dependence: u8, earlier: &[Id]) -> u8 {
    if !(VALU_DEP_1..TRANS_DEP_1).contains(&dependence) {
        return dependence;
    }
    let recent = earlier
        .iter()
        .rev()
        .take(64)
        .filter(|&&id| code.is(id, Class::VALU) && !code.is(id, Class::TRANS));
    let mut originals = recent.enumerate().filter(|&(_, &id)| !is_inserted(code, id));
    match originals.nth(usize::from(dependence - VALU_DEP_1)) {
        Some((back, _)) if back < 4 => VALU_DEP_1 + back as u8,
        Some(_) => 0,
        None => dependence,
    }
}
