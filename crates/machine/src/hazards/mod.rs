//! Finds and repairs hazards: one forward dataflow evaluates every row of `crate::rules`.

mod hoist;
mod sequences;
mod shift64;
mod table;
mod tracker;

use smallvec::{SmallVec, smallvec};
use wavesmith_isa::{Family, Flags, Inst, Op, Operand, Reg, Target};

pub(crate) use sequences::DEALLOC_VGPRS;
pub(crate) use table::Rows;
pub(crate) use tracker::{Tracker, Violation};

use crate::code::{Code, Id};
use crate::effects::{Class, DEP_FIELDS};
use crate::finding::{Author, Finding, Fix, Gap, Policy};
use crate::flow::{self, Flow, Output};
use crate::rules::case::{Case, Remedy};
use crate::rules::{Clock, Rule};
use crate::waits::{Counter, Wait};

/// Repairs the layout of `code`. For a user's code, returns what was wrong.
pub(crate) fn repair(code: &mut Code, policy: &Policy, author: Author) -> Vec<Finding> {
    let mut findings = sequences::repair(code, policy);
    findings.extend(track(code, policy, author));
    if hoist::hoist_vector_nops(code) {
        // The nops may have served other rules where they stood.
        track(code, policy, author);
    }
    findings
}

fn track(code: &mut Code, policy: &Policy, author: Author) -> Vec<Finding> {
    let settles = policy.strict && !policy.allowed.iter().any(|rule| rule.id == UNKNOWN_CODE);
    let tracker = Tracker::new(code, policy, settles);
    if tracker.is_idle() {
        return Vec::new();
    }
    let at_entry = tracker.at_entry(code.entry);
    let (found, self_moves) = Default::default();
    let mut pass = Repair { tracker, strict: policy.strict, settles, author, found, self_moves };
    let (layout, findings) = flow::run(code, &mut pass, at_entry);
    code.layout = layout;
    findings
}

const UNKNOWN_CODE: &str = "unknown-code";

struct Repair {
    tracker: Tracker,
    strict: bool,
    settles: bool,
    author: Author,
    found: Vec<Violation>,
    /// These can open hazards themselves, so each must keep its id from one visit to the next.
    self_moves: Vec<Id>,
}

impl Flow for Repair {
    type Snapshot = tracker::Snapshot;

    fn restore(&mut self, code: &Code, snapshot: &Self::Snapshot) {
        self.tracker.restore(code, snapshot);
    }

    fn merge_into(&self, snapshot: &mut Self::Snapshot) -> bool {
        self.tracker.merge_into(snapshot)
    }

    fn whole_state(&self) -> Option<&Self::Snapshot> {
        self.tracker.whole_state()
    }

    #[inline]
    fn visit(&mut self, code: &mut Code, id: Id, out: &mut Output) {
        self.tracker.violations(code, id, &mut self.found);
        let emitted = if self.found.is_empty() { id } else { self.settle(code, id, out) };
        if code.is(id, Class::LEAVES) {
            self.settle_jump(code, id, out);
        }
        self.tracker.step(code, id);
        out.push(emitted);
    }
}

impl Repair {
    fn case(&self, violation: &Violation) -> &Case {
        &self.tracker.row(violation.row).1
    }

    fn is_enforced(&self, violation: &Violation) -> bool {
        self.strict || self.case(violation).disputed.is_none()
    }

    /// Nops come last, as every other fix counts towards them.
    fn most_urgent(&self, found: &[Violation]) -> Option<Violation> {
        let enforced = found.iter().filter(|violation| self.is_enforced(violation));
        enforced.max_by_key(|it| (self.case(it).remedy != Remedy::Nops, it.shortfall)).copied()
    }

    /// Fixes the violations in `self.found`, and returns what takes the place of `id`.
    #[inline(never)]
    fn settle(&mut self, code: &mut Code, id: Id, out: &mut Output) -> Id {
        let mut found = std::mem::take(&mut self.found);
        self.report(code, id, &mut found, true, out);
        let mut current = id;
        while let Some(violation) = self.most_urgent(&found) {
            current = self.apply(code, current, &violation, out);
            found.clear();
            self.tracker.violations(code, current, &mut found);
        }
        self.report(code, id, &mut found, false, out);
        found.clear();
        self.found = found;
        current
    }

    /// Closes what is open before a jump to code that cannot be seen. Every compiler does that
    /// for marked registers, which are part of the calling convention.
    #[inline(never)]
    fn settle_jump(&mut self, code: &mut Code, id: Id, out: &mut Output) {
        loop {
            let mut found = Vec::new();
            self.tracker.left_open(code, id, &mut found);
            let is_marked = |case: &Case| case.first.all.intersects(Class::MARKED);
            found.retain(|violation| self.settles || is_marked(self.case(violation)));
            let Some(violation) = self.most_urgent(&found) else { return };
            if self.author == Author::User {
                let mut finding = self.finding(code, id, &violation);
                if !is_marked(self.case(&violation)) {
                    let rule = Rule::named(UNKNOWN_CODE);
                    finding =
                        Finding { rule, disputed: rule.cases[0].disputed, gap: None, ..finding };
                }
                out.findings.push(finding);
            }
            self.apply(code, id, &violation, out);
        }
    }

    /// Records the worst violation of each rule, among those that are enforced or those that are not.
    fn report(
        &self,
        code: &Code,
        id: Id,
        found: &mut [Violation],
        enforced: bool,
        out: &mut Output,
    ) {
        if self.author == Author::Compiler {
            return;
        }
        found.sort_by_key(|it| (self.case(it).disputed.is_some(), std::cmp::Reverse(it.shortfall)));
        let already = out.findings.len();
        for violation in found.iter().filter(|it| self.is_enforced(it) == enforced) {
            let rule = self.tracker.row(violation.row).0;
            if !out.findings[already..].iter().any(|finding| finding.rule.id == rule.id) {
                out.findings.push(self.finding(code, id, violation));
            }
        }
    }

    fn finding(&self, code: &Code, second: Id, violation: &Violation) -> Finding {
        let &(rule, ref case) = self.tracker.row(violation.row);
        let distance = case.distance(code.effects(violation.first).size());
        let gap = distance.filter(|_| matches!(case.remedy, Remedy::Nops | Remedy::VectorNops));
        let gap = gap.map(|(clock, needed)| Gap {
            clock: Clock::ALL[clock],
            found: violation.elapsed[clock],
            needed,
        });
        let fix = match revised_load(code.inst(second), case.remedy, violation) {
            Some(load) => Fix::Replace(Box::new(load)),
            None => Fix::Insert(insertion(code, second, case.remedy, violation).into_vec()),
        };
        Finding { rule, disputed: case.disputed, first: Some(violation.first), second, gap, fix }
    }

    /// Emits the fix for one violation, and returns what takes the place of `id`.
    fn apply(&mut self, code: &mut Code, id: Id, violation: &Violation, out: &mut Output) -> Id {
        let remedy = self.case(violation).remedy;
        if let Some(load) = revised_load(code.inst(id), remedy, violation) {
            return code.revise(id, load);
        }
        if let (Remedy::Dep(fields), Some(last)) = (remedy, out.block().last_mut())
            && code.inst(*last).op == Op::S_WAITCNT_DEPCTR
        {
            *last = code.revise(*last, dependency_wait(code.inst(*last).imm, fields));
            self.tracker.clear(code.class(*last));
            return id;
        }
        for inst in insertion(code, id, remedy, violation) {
            let fix = if remedy == Remedy::SelfMove {
                self.self_move(code, inst)
            } else {
                code.insert(inst)
            };
            self.visit(code, fix, out);
        }
        id
    }

    fn self_move(&mut self, code: &mut Code, inst: Inst) -> Id {
        self.self_moves.iter().copied().find(|&id| *code.inst(id) == inst).unwrap_or_else(|| {
            self.self_moves.push(code.insert(inst));
            self.self_moves[self.self_moves.len() - 1]
        })
    }
}

/// The LDS load with its own wait field lowered, if that is the remedy.
fn revised_load(load: &Inst, remedy: Remedy, violation: &Violation) -> Option<Inst> {
    let valus = violation.elapsed[Clock::Valus as usize];
    match remedy {
        Remedy::LoadWaitsForDistance => Some(Inst { wait: valus, ..*load }),
        Remedy::LoadWaitsForAllValus => Some(Inst { wait: 0, ..*load }),
        Remedy::LoadWaitsForSources => {
            Some(Inst { flags: load.flags - Flags::WAIT_VM_VSRC, ..*load })
        }
        _ => None,
    }
}

fn insertion(
    code: &Code,
    second: Id,
    remedy: Remedy,
    violation: &Violation,
) -> SmallVec<[Inst; 2]> {
    let target = code.target;
    let drain = |counter| Wait::on(counter, 0).instructions(target).into_iter().collect();
    match remedy {
        Remedy::Nops => nops(target, violation.shortfall).collect(),
        Remedy::VectorNops => smallvec![vector_nop(target); violation.shortfall.into()],
        Remedy::Dep(fields) => smallvec![dependency_wait(no_dependency_wait(target), fields)],
        Remedy::MoveToNull => {
            smallvec![Inst::new(Op::S_MOV_B32, &[Reg::NULL.into()], &[Operand::ZERO])]
        }
        Remedy::DrainStores => drain(Counter::Store),
        Remedy::DrainScalarLoads => drain(Counter::Lds),
        Remedy::SelfMove => {
            let source = code.inst(second).src[0].reg().filter(|reg| reg.is_vgpr());
            let reg = Operand::Reg(source.map_or(Reg::vgpr(0, 1), |reg| reg.part(0, 1)));
            smallvec![Inst::new(Op::V_MOV_B32, &[reg], &[reg]).shrink(target)]
        }
        Remedy::LoadWaitsForDistance
        | Remedy::LoadWaitsForAllValus
        | Remedy::LoadWaitsForSources
        | Remedy::Described(_) => SmallVec::new(),
    }
}

/// The fewest `s_nop` that make `states` wait states.
pub(crate) fn nops(target: Target, states: u8) -> impl Iterator<Item = Inst> {
    let is_long = matches!(target.family(), Family::Gfx942 | Family::Gfx950)
        || target.family() >= Family::Gfx110;
    let reach = if is_long { 16 } else { 8 };
    let lengths = (0..states).step_by(reach.into()).map(move |done| (states - done).min(reach));
    lengths.map(|length| Inst::with_imm(Op::S_NOP, u16::from(length) - 1))
}

fn vector_nop(target: Target) -> Inst {
    Inst::bare(Op::V_NOP).shrink(target)
}

/// The immediate that waits for nothing, with the bits of no field clear as assemblers leave them.
fn no_dependency_wait(target: Target) -> u16 {
    if target.family() == Family::Gfx101 { 0xff1f } else { 0xff9f }
}

fn dependency_wait(imm: u16, fields: Class) -> Inst {
    let wanted = DEP_FIELDS.into_iter().filter(|(_, class)| fields.contains(*class));
    Inst::with_imm(Op::S_WAITCNT_DEPCTR, wanted.fold(imm, |imm, (field, _)| field.set(imm, 0)))
}
