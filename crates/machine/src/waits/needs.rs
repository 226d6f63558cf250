//! What an instruction has to wait for.

use wavesmith_isa::{Class as Kind, Family, Feature, Generation, Op, Scope, Target};

use super::counter::{Counter, Wait};
use super::pending::{Claim, Pending};
use super::stream::{Stream, Streams};
use crate::code::{Code, Id};
use crate::effects::{Access, Class, Role};
use crate::finding::Author;
use crate::program::{Accesses, Alias, Marks};

/// Stands for the LDS that a load into LDS fills. No real register has this number.
pub(super) const LDS_CONTENTS: Access = Access { start: 200, end: 201, role: Role::empty() };

pub(super) struct Need {
    pub wait: Wait,
    pub cause: Option<Cause>,
    /// The instruction reads a result, rather than only being in the way of one.
    pub awaits_value: bool,
}

/// The rule that asks for a wait, and the access that it is for.
#[derive(Clone, Copy)]
pub(super) struct Cause {
    pub rule: &'static str,
    pub by: Option<Id>,
}

const fn set<const N: usize>(streams: [Stream; N]) -> Streams {
    let (mut bits, mut index) = (0, 0);
    while index < N {
        bits |= streams[index].bit();
        index += 1;
    }
    bits
}

const EXPORTS: Streams = {
    use Stream::*;
    set([PositionExports, ParameterExports, OtherExports, GdsSources])
};
const ADDRESSES: Streams = set([Stream::VectorAddresses, Stream::ScalarAddresses]);
const ALL_BUT_STORES: Streams = !Stream::Stores.bit() & !ADDRESSES;

/// One stream of each counter that a callee has to drain.
pub(super) fn convention_streams(target: Target) -> Streams {
    use Stream::*;
    let streams = [Loads, Samples, Bvh, Lds, Scalar, OtherExports].into_iter();
    streams.filter(|it| it.counter(target).limit(target) > 0).fold(0, |all, it| all | it.bit())
}

/// Vector memory results with the same number reach their registers in order.
#[inline]
pub(super) fn result_order(class: Class) -> u32 {
    u32::from(class.contains(Class::SAMPLE)) | u32::from(class.contains(Class::BVH)) << 1
}

/// gfx7 and gfx8 reach global memory by flat instructions too, and only the author knows which is which.
#[inline]
pub(super) fn may_be_global(class: Class, target: Target, author: Author) -> bool {
    class.contains(Class::FLAT) && author == Author::User && !target.has(Feature::GlobalScratch)
}

/// Whether `stream` protects this access of its instruction.
#[inline]
pub(super) fn is_guarded(access: Access, stream: Stream) -> bool {
    match stream {
        Stream::VectorAddresses | Stream::ScalarAddresses => access.reads(),
        Stream::StoreSources => access.role.contains(Role::DATA),
        _ if stream.guards_sources() => access.role.contains(Role::READ | Role::VECTOR),
        _ => access.writes(),
    }
}

/// The wait that a soft wait stands for here.
pub(super) fn fence(pending: &Pending, accesses: Accesses) -> Wait {
    use Stream::*;
    let mut wait = Wait::NONE;
    let groups = [
        (Accesses::LOADS, set([Samples, Bvh, FlatMemory])),
        (Accesses::STORES, set([Stores, FlatMemory])),
        (Accesses::LDS, set([Lds, Gds, FlatLds])),
        (Accesses::SCALAR, set([Scalar, Messages])),
        (Accesses::EXPORTS, EXPORTS),
    ];
    for (_, streams) in groups.into_iter().filter(|(kind, _)| accesses.contains(*kind)) {
        pending.finish_streams(streams, &mut wait);
    }
    for (kind, is_store) in [(Accesses::LOADS, false), (Accesses::STORES, true)] {
        if accesses.contains(kind) {
            pending.finish_kind(is_store, &mut wait);
        }
    }
    if accesses.contains(Accesses::LDS) {
        finish_lds_fills(pending, Alias::ANY, &mut wait);
    }
    wait
}

fn finish_lds_fills(pending: &Pending, alias: Alias, wait: &mut Wait) {
    if pending.is_claimed(LDS_CONTENTS) {
        let fills = pending.claims().iter().filter(|claim| claim.access == LDS_CONTENTS);
        fills
            .filter(|it| alias.overlaps(Alias(it.tag)))
            .for_each(|it| pending.finish_claim(it, wait));
    }
}

pub(super) fn of(pending: &Pending, code: &Code, id: Id, author: Author) -> Need {
    let mut need = Need { wait: Wait::NONE, cause: None, awaits_value: false };
    let class = code.class(id);
    if pending.inherited != 0 && (author == Author::Compiler || touches_registers(code, id)) {
        Stream::each(pending.inherited).for_each(|it| need.wait.require(pending.counter(it), 0));
        need.cause = Some(Cause { rule: "call-boundary-wait", by: None });
    }
    for &access in code.accesses(id).iter().filter(|access| pending.is_claimed(**access)) {
        let claims = pending.claims().iter().filter(|claim| claim.access.shares_register(access));
        for claim in claims.filter(|claim| conflicts(claim, access, class, code.target, author)) {
            need.add(pending, claim, None);
            need.awaits_value |= access.reads();
            if may_be_global(code.class(claim.by), code.target, author) {
                pending.finish_streams(Stream::FlatLds.bit(), &mut need.wait);
            }
        }
    }
    if class.intersects(Class::WRITES_EXEC | Class::OPAQUE | Class::VMEM | Class::DS) {
        by_class(pending, code, id, author, &mut need);
    }
    if let (Some(left), Some(count)) =
        (pending.translated_by(need.wait), need.wait.get(Counter::Translation))
        && left <= count
        && pending.busy() & Stream::ScalarAddresses.bit() == 0
    {
        need.wait.forget(Counter::Translation);
    }
    if need.wait.get(Counter::Scalar) == Some(0)
        && pending.busy() & Stream::VectorAddresses.bit() == 0
    {
        need.wait.forget(Counter::Translation);
    }
    need
}

impl Need {
    fn add(&mut self, pending: &Pending, claim: &Claim, rule: Option<&'static str>) {
        let before = self.wait;
        pending.finish_claim(claim, &mut self.wait);
        if self.wait != before {
            let own =
                if claim.stream.guards_sources() { "source-overwritten" } else { "missing-wait" };
            self.cause = Some(Cause { rule: rule.unwrap_or(own), by: Some(claim.by) });
        }
    }

    fn add_streams(&mut self, pending: &Pending, streams: Streams, rule: &'static str) {
        let before = self.wait;
        pending.finish_streams(streams, &mut self.wait);
        if self.wait != before {
            let youngest = pending.claims().iter().rfind(|claim| claim.stream.bit() & streams != 0);
            self.cause = Some(Cause { rule, by: youngest.map(|claim| claim.by) });
        }
    }
}

fn touches_registers(code: &Code, id: Id) -> bool {
    !code.accesses(id).is_empty() && !code.is(id, Class::CONTROL)
}

/// Whether an instruction of `class` must wait for `claim` before making `access`.
#[inline]
fn conflicts(claim: &Claim, access: Access, class: Class, target: Target, author: Author) -> bool {
    if claim.stream.guards_sources() {
        let in_order = claim.stream == Stream::VectorAddresses && class.contains(Class::VMEM);
        return access.writes() && !in_order;
    }
    if author == Author::User && !claim.access.overlaps(access) {
        return false;
    }
    if access.reads() {
        return true;
    }
    // A later result of the same stream lands after the earlier one.
    let is_whole = !(access.role | claim.access.role).intersects(Role::HALVES);
    let follows = match claim.stream {
        Stream::Loads => {
            let may_run_as_load =
                class.contains(Class::SAMPLE) && target.family() == Family::Gfx115;
            class.contains(Class::VMEM)
                && (!class.contains(Class::FLAT) || may_be_global(class, target, author))
                && claim.tag == result_order(class)
                && target.generation() < Generation::Gfx12
                && !may_run_as_load
                && (is_whole || author == Author::User || target.generation() == Generation::Gfx11)
        }
        Stream::Lds => {
            class.contains(Class::DS) && !class.contains(Class::GDS) && author == Author::User
        }
        Stream::LdsParameters => class.contains(Class::LDS_PARAM),
        _ => false,
    };
    !follows
}

/// Needs that do not come from the instruction's own operands.
fn by_class(pending: &Pending, code: &Code, id: Id, author: Author, need: &mut Need) {
    let class = code.class(id);
    if class.contains(Class::WRITES_EXEC) {
        need.add_streams(pending, EXPORTS | Stream::VectorAddresses.bit(), "source-overwritten");
    }
    if class.contains(Class::RETURN) {
        let results = pending.claims().iter().filter(|claim| claim.access.writes());
        results.for_each(|claim| need.add(pending, claim, Some("call-boundary-wait")));
    }
    if author == Author::Compiler {
        precautions(pending, code, id, &mut need.wait);
    }
}

/// Waits that a compiler has to write because it cannot know the addresses or the other code.
fn precautions(pending: &Pending, code: &Code, id: Id, wait: &mut Wait) {
    let (class, instruction, target) = (code.class(id), code.instruction(id), code.target);
    if class.intersects(Class::DS | Class::FLAT) && class.intersects(Class::LOAD | Class::STORE) {
        finish_lds_fills(pending, instruction.alias, wait);
    }
    let backs_off = target.family() >= Family::Gfx90a;
    if class.contains(Class::RETURN) || instruction.inst.op == Op::S_BARRIER && !backs_off {
        pending.finish_streams(ALL_BUT_STORES, wait);
    }
    if class.contains(Class::INDEXES_REGISTERS) {
        pending.claims().iter().for_each(|claim| pending.finish_claim(claim, wait));
    }
    let is_ordered =
        instruction.marks.contains(Marks::ORDERED) || instruction.inst.op.is(Kind::ATOMIC);
    if class.intersects(Class::LEAVES) || is_ordered && class.contains(Class::VMEM) {
        pending.finish_streams(ADDRESSES, wait);
    }
}

/// What gfx12.0 has to finish before a store with system scope.
#[inline]
pub(super) fn system_store(pending: &Pending, code: &Code, id: Id) -> Wait {
    use Stream::*;
    let (inst, mut wait) = (code.inst(id), Wait::NONE);
    if inst.scope == Scope::System
        && inst.op.is(Kind::STORE)
        && code.target.family() == Family::Gfx120
    {
        pending.finish_streams(set([Loads, Stores, Samples, Bvh, Scalar, Messages]), &mut wait);
    }
    wait
}
