//! Finds and inserts waits on the memory counters, each as late and as loose as is safe.

mod counter;
mod needs;
mod pending;
mod reach;
mod stream;

use wavesmith_isa::{Generation, Inst, Op, Reg};

pub(crate) use counter::{Counter, Wait};
use needs::{Cause, LDS_CONTENTS, Need};
use pending::{Pending, Snapshot, StaleFlag};
use reach::Reach;
pub(crate) use stream::{Stream, streams_of};

use crate::code::{Code, Id};
use crate::effects::{Access, Class, Effects, RegisterSet};
use crate::finding::{Author, Finding, Fix, Policy};
use crate::flow::{self, Flow, Output};
use crate::hazards::DEALLOC_VGPRS;
use crate::program::{Accesses, Entry, Marks};
use crate::rules::Rule;

/// Repairs the layout of `code`. For a user's code, returns what was wrong.
pub(crate) fn repair(
    code: &mut Code,
    policy: &Policy,
    author: Author,
    release_vgprs: bool,
) -> Vec<Finding> {
    run(code, policy, author, release_vgprs, None)
}

/// Repairs a user's code on the paths that can happen, and returns what was wrong.
pub(crate) fn review(code: &mut Code, policy: &Policy) -> Vec<Finding> {
    let layout = code.layout.clone();
    let findings = repair(code, policy, Author::User, false);
    let may_cross_branch = |finding: &Finding| {
        finding.first.is_some_and(|first| {
            first >= finding.second || (first..finding.second).any(|id| code.is(id, Class::BRANCH))
        })
    };
    if !findings.iter().any(may_cross_branch) {
        return findings;
    }
    let repaired = std::mem::replace(&mut code.layout, layout);
    let Some(reach) = Reach::new(code) else {
        code.layout = repaired;
        return findings;
    };
    run(code, policy, Author::User, false, Some(reach))
}

fn run(
    code: &mut Code,
    policy: &Policy,
    author: Author,
    release_vgprs: bool,
    reach: Option<Reach>,
) -> Vec<Finding> {
    let mut pass = Waits {
        pending: Pending::new(code.target, reach.is_some()),
        reach,
        policy,
        author,
        owed: Wait::NONE,
        release_vgprs: release_vgprs
            && code.entry != Entry::Function
            && code.target.generation() >= Generation::Gfx11
            && !code.classes.intersects(Class::SCRATCH | Class::FLAT | Class::CALL),
    };
    let mut at_entry = Snapshot::default();
    if code.entry == Entry::Function {
        pass.pending.fill(Stream::Stores.bit());
        pass.pending.inherited = needs::convention_streams(code.target);
        pass.pending.merge_into(&mut at_entry);
    }
    let (layout, findings) = flow::run(code, &mut pass, at_entry);
    code.layout = layout;
    findings
}

struct Waits<'a> {
    pending: Pending,
    reach: Option<Reach>,
    policy: &'a Policy,
    author: Author,
    /// What soft waits have asked for since the last real instruction.
    owed: Wait,
    release_vgprs: bool,
}

/// Instructions that need attention even when no register is claimed.
const NOTABLE: Class = crate::effects::class!(
    MEMORY | EXPORT | LDS_PARAM | WAIT | OPAQUE | INTERP | WRITES_VCC | WRITES_EXEC
);

impl Flow for Waits<'_> {
    type Snapshot = Snapshot;

    fn restore(&mut self, _: &Code, snapshot: &Snapshot) {
        self.pending.restore(snapshot);
    }

    fn merge_into(&self, snapshot: &mut Snapshot) -> bool {
        self.pending.merge_into(snapshot)
    }

    fn branch(&mut self, code: &Code, branch: Id, at_target: &mut Snapshot) -> bool {
        let Some(reach) = &mut self.reach else { return self.merge_into(at_target) };
        let mut taken = self.pending.clone();
        for (pending, is_taken) in [(&mut taken, true), (&mut self.pending, false)] {
            pending.age_claims(|it| reach.least_age(code, (it.by, it.stream), (branch, is_taken)));
        }
        taken.merge_into(at_target)
    }

    #[inline]
    fn visit(&mut self, code: &mut Code, id: Id, out: &mut Output) {
        let is_plain = !code.is(id, NOTABLE) && self.pending.inherited == 0 && self.owed.is_none();
        let is_free = || {
            let Effects { reads, writes, .. } = code.effects(id);
            self.pending.signature() & (reads | writes) == 0
                || !code.accesses(id).iter().any(|&access| self.pending.is_claimed(access))
        };
        if is_plain && is_free() {
            out.push(id);
        } else if code.is(id, Class::WAIT) {
            self.visit_wait(code, id, out);
        } else {
            self.visit_user(code, id, out);
        }
    }

    fn fall_through(&mut self, code: &mut Code, next_loop: &[Id], out: &mut Output) {
        if self.author == Author::Compiler && !next_loop.is_empty() {
            self.owed = self.owed.and(self.before_loop(code, next_loop));
        }
        let owed = std::mem::replace(&mut self.owed, Wait::NONE);
        self.emit(code, owed, out);
    }
}

impl Waits<'_> {
    fn visit_wait(&mut self, code: &Code, id: Id, out: &mut Output) {
        let instruction = code.instruction(id);
        if instruction.marks.contains(Marks::SOFT) {
            let accesses = Accesses::from_bits_truncate(instruction.inst.imm);
            self.owed = self.owed.and(needs::fence(&self.pending, accesses));
            return;
        }
        if let Some(wait) = Wait::decode(&instruction.inst, code.target) {
            self.pending.apply(wait);
        }
        out.push(id);
    }

    fn visit_user(&mut self, code: &mut Code, id: Id, out: &mut Output) {
        let class = code.class(id);
        if class.contains(Class::INTERP) && code.target.generation() >= Generation::Gfx11 {
            let count = code.inst(id).wait;
            self.pending.apply(if count < 7 {
                Wait::on(Counter::Export, count)
            } else {
                Wait::NONE
            });
        }
        let Need { mut wait, cause, awaits_value } =
            needs::of(&self.pending, code, id, self.author);
        if let (Author::User, Some(Cause { rule, by })) = (self.author, cause) {
            let fix = Fix::Insert(wait.instructions(code.target).into_vec());
            let counts = self.report(Finding::new(Rule::named(rule), by, id, fix), out);
            if !counts || !awaits_value && self.join_recent_fix(code, wait, out) {
                wait = Wait::NONE;
            }
        }
        let owed = std::mem::replace(&mut self.owed, Wait::NONE);
        self.emit(code, wait.and(owed), out);
        if class.contains(Class::VMEM | Class::STORE) {
            self.before_store(code, id, out);
        }
        if code.target.generation() <= Generation::Gfx9 {
            self.track_vccz(code, id, out);
        }
        if self.release_vgprs && code.inst(id).op == Op::S_ENDPGM && self.is_storing() {
            out.push(code.insert(Inst::with_imm(Op::S_SENDMSG, DEALLOC_VGPRS)));
        }
        out.push(id);
        self.issue(code, id);
    }

    fn before_store(&mut self, code: &mut Code, id: Id, out: &mut Output) {
        let wait = needs::system_store(&self.pending, code, id);
        if !wait.is_none() {
            let rule = Rule::named("system-store-waits");
            let fix = Fix::Insert(wait.instructions(code.target).into_vec());
            let finding =
                Finding { disputed: rule.cases[0].disputed, ..Finding::new(rule, None, id, fix) };
            if self.report(finding, out) && self.policy.strict {
                self.emit(code, wait, out);
            }
        }
    }

    fn is_storing(&self) -> bool {
        self.pending.busy() & Stream::Stores.bit() != 0
    }

    /// Returns whether the finding counts.
    fn report(&self, finding: Finding, out: &mut Output) -> bool {
        let counts = !self.policy.allows(finding.rule);
        out.findings.extend(counts.then_some(finding));
        counts
    }

    /// A wait that brings no value is not worth a line of its own in a user's file, if one that
    /// was added a few ALU instructions earlier can do it too. Returns whether one did.
    fn join_recent_fix(&mut self, code: &mut Code, wait: Wait, out: &mut Output) -> bool {
        const REACH: usize = 4;
        let mut recent = out.block().iter_mut().rev().take(REACH);
        let Some(id) = recent.find(|id| code.is(**id, NOTABLE)) else { return false };
        let is_fix = code.instruction(*id).marks.contains(Marks::INSERTED);
        let earlier = Wait::decode(code.inst(*id), code.target).filter(|_| is_fix);
        let Some(both) = earlier.and_then(|it| it.and(wait).as_one(code.target)) else {
            return false;
        };
        *id = code.revise(*id, both);
        self.pending.apply(wait);
        true
    }

    /// Makes `wait` happen here, by tightening the waits just before if they can take it.
    fn emit(&mut self, code: &mut Code, mut wait: Wait, out: &mut Output) {
        if wait.is_none() {
            return;
        }
        self.pending.apply(wait);
        let target = code.target;
        for id in out.block().iter_mut().rev() {
            let Some(old) = code.is(*id, Class::WAIT).then(|| Wait::decode(code.inst(*id), target))
            else {
                break;
            };
            let Some(old) = old.filter(|_| !code.is(*id, Class::READS_SCALAR | Class::DEP)) else {
                break;
            };
            let mut merged = old;
            for counter in Counter::ALL {
                let Some(count) = wait.get(counter) else { continue };
                let tighter = merged.and(Wait::on(counter, count));
                if tighter.as_one(target).is_some() {
                    merged = tighter;
                    wait.forget(counter);
                }
            }
            if let Some(inst) = merged.as_one(target).filter(|_| merged != old) {
                *id = code.revise(*id, inst);
            }
        }
        for inst in wait.instructions(target) {
            out.push(code.insert(inst));
        }
    }

    /// Records the access that `id` starts.
    fn issue(&mut self, code: &Code, id: Id) {
        let (class, instruction) = (code.class(id), code.instruction(id));
        if class.contains(Class::CALL) {
            self.pending.drain(!Stream::Stores.bit() & ((1 << stream::STREAMS) - 1));
            return self.pending.fill(Stream::Stores.bit());
        }
        let mut streams = streams_of(&instruction.inst, class, code.target);
        if needs::may_be_global(class, code.target, self.author) {
            // Judge the user's waits as for a global access, but write ours for a generic one.
            Stream::each(streams).for_each(|stream| self.pending.issue(stream));
            streams = Stream::Loads.bit();
        }
        for stream in Stream::each(streams) {
            match stream {
                // The translation unit serves one of the two kinds at a time.
                Stream::VectorAddresses => self.pending.drain(Stream::ScalarAddresses.bit()),
                Stream::ScalarAddresses => self.pending.drain(Stream::VectorAddresses.bit()),
                _ => {}
            }
            self.pending.issue(stream);
            if stream == Stream::Loads {
                self.pending.note_kind(!stream::counts_as_load(&instruction.inst, class));
            }
            let tag = needs::result_order(class);
            for &access in code.accesses(id).iter().filter(|it| needs::is_guarded(**it, stream)) {
                self.pending.claim(id, access, stream, tag);
            }
            if self.author == Author::User {
                self.pending.retire_overflow(stream);
            } else if class.contains(Class::LDS_DMA) && stream == Stream::Loads {
                self.pending.claim(id, LDS_CONTENTS, stream, instruction.alias.0);
            }
        }
    }

    /// Up to gfx9, VCCZ follows only writes of the whole of VCC; on gfx6 and gfx7, only those
    /// made with no scalar load in flight.
    fn track_vccz(&mut self, code: &mut Code, id: Id, out: &mut Output) {
        let class = code.class(id);
        let loads_corrupt = code.target.generation() <= Generation::Gfx7;
        if class.contains(Class::VCCZ_BRANCH)
            && let Some(stale) = self.pending.stale_vccz.take()
        {
            self.refresh_vccz(code, id, stale, out);
        }
        if class.contains(Class::SMEM) && loads_corrupt {
            self.pending.stale_vccz = Some(StaleFlag { by: id, is_scalar_load: true });
        } else if class.contains(Class::WRITES_VCC) {
            let whole = |access: &Access| access.writes() && access.reg().contains(Reg::VCC);
            if !code.accesses(id).iter().any(whole) {
                self.pending.stale_vccz = Some(StaleFlag { by: id, is_scalar_load: false });
            } else if !loads_corrupt || self.pending.busy() & Stream::Scalar.bit() == 0 {
                self.pending.stale_vccz = None;
            }
        }
    }

    fn refresh_vccz(&mut self, code: &mut Code, branch: Id, stale: StaleFlag, out: &mut Output) {
        let mut wait = Wait::NONE;
        if code.target.generation() <= Generation::Gfx7 {
            self.pending.finish_streams(Stream::Scalar.bit(), &mut wait);
        }
        let rewrite = Inst::new(Op::S_MOV_B64, &[Reg::VCC.into()], &[Reg::VCC.into()]);
        let rule = Rule::named(if stale.is_scalar_load { "smem-vccz" } else { "partial-vcc-vccz" });
        let fix = wait.instructions(code.target).into_iter().chain([rewrite]).collect();
        if self.report(Finding::new(rule, Some(stale.by), branch, Fix::Insert(fix)), out) {
            self.emit(code, wait, out);
            out.push(code.insert(rewrite));
        }
    }

    /// The wait for results from before a loop that the loop uses and does not load again. Inside
    /// the loop it would run on every trip, and hold up the loop's own accesses.
    fn before_loop(&self, code: &Code, body: &[Id]) -> Wait {
        let mut wait = Wait::NONE;
        if self.pending.inherited != 0 {
            return Wait::everything_but_stores(code.target);
        }
        if self.pending.claims().is_empty() {
            return wait;
        }
        let (mut used, mut loaded) = (RegisterSet::default(), RegisterSet::default());
        for &id in body.iter().take(LOOP_SCAN_LIMIT) {
            for &access in code.accesses(id) {
                let is_load = access.writes() && code.is(id, Class::MEMORY);
                if is_load { &mut loaded } else { &mut used }.insert(access);
            }
        }
        for claim in self.pending.claims().iter().filter(|it| it.access.writes()) {
            if used.intersects(claim.access) && !loaded.intersects(claim.access) {
                self.pending.finish_claim(claim, &mut wait);
            }
        }
        wait
    }
}

/// Loops nest, so looking at all of each would not be linear.
const LOOP_SCAN_LIMIT: usize = 2048;
