//! AMD's memory model: the cache bits of an access, and the waits, write-backs and invalidations
//! that give it its ordering.

use wavesmith_ir::{Access, Ordering, Scope};
use wavesmith_isa::{self as isa, Family, Feature, Flags, Generation, Inst, Op};
use wavesmith_machine::Accesses;

use super::Selector;
use super::address::Route;
use crate::ssa::Marks;

pub const ORDERED: Marks = Marks::ORDERED.union(Marks::KEPT);
const VECTOR_MEMORY: Accesses = Accesses::LOADS.union(Accesses::STORES);
/// gfx12's temporal hint for data that is not reused.
const NON_TEMPORAL: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Load,
    Store,
    Atomic,
}

#[derive(Clone, Copy, Default)]
pub struct CachePolicy {
    pub flags: Flags,
    pub hint: u8,
    pub scope: isa::Scope,
}

impl CachePolicy {
    pub fn apply(self, inst: &mut Inst) {
        inst.flags |= self.flags;
        (inst.th, inst.scope) = (self.hint, self.scope);
    }
}

impl Selector<'_> {
    /// A workgroup of one wave needs no more than a wave does.
    fn effective_scope(&self, scope: Scope) -> Scope {
        if scope == Scope::Workgroup && self.is_single_wave() { Scope::Wave } else { scope }
    }

    pub(super) fn is_single_wave(&self) -> bool {
        self.function.is_kernel()
            && self.function.attributes.max_group_size() <= self.target.wave_size.into()
    }

    /// Whether the threads of a scope may be behind different first-level caches.
    fn spans_caches(&self, scope: Scope) -> bool {
        scope > Scope::Workgroup
            || scope == Scope::Workgroup && (!self.target.cumode || self.target.tgsplit)
    }

    /// The bits that make an access, write-back or invalidation reach as far as `scope`.
    fn reaching(&self, scope: Scope) -> CachePolicy {
        let mut policy = CachePolicy::default();
        if self.target.has(Feature::TemporalHints) {
            policy.scope = match scope {
                Scope::System => isa::Scope::System,
                Scope::Agent => isa::Scope::Device,
                _ if self.spans_caches(scope) => isa::Scope::Se,
                _ => isa::Scope::Cu,
            };
        } else if self.target.has(Feature::ScopeBits) {
            policy.flags.set(Flags::SC0, matches!(scope, Scope::Workgroup | Scope::System));
            policy.flags.set(Flags::SC1, scope >= Scope::Agent);
        }
        policy
    }

    pub(super) fn cache_policy(
        &self,
        access: Access,
        direction: Direction,
        route: Route,
    ) -> CachePolicy {
        if route == Route::Lds || access.is_plain() && !access.nontemporal {
            return CachePolicy::default();
        }
        let (target, generation) = (self.target, self.target.generation());
        let is_volatile = access.volatile && access.ordering == Ordering::NotAtomic;
        let scope = match access.ordering {
            Ordering::NotAtomic if is_volatile => Scope::System,
            Ordering::NotAtomic => Scope::Thread,
            _ => self.effective_scope(access.scope),
        };
        let streams = access.nontemporal && access.is_plain();
        let mut policy = self.reaching(scope);
        if target.has(Feature::TemporalHints) {
            let is_hinted = access.nontemporal && access.ordering == Ordering::NotAtomic;
            policy.hint = if is_hinted { NON_TEMPORAL } else { 0 };
        } else if target.has(Feature::ScopeBits) {
            if direction == Direction::Atomic {
                policy.flags = if scope == Scope::System { Flags::SC1 } else { Flags::empty() };
            }
            policy.flags.set(Flags::NT, streams);
        } else {
            let misses = direction == Direction::Load && self.spans_caches(scope);
            let evicts =
                streams && (direction == Direction::Store || generation < Generation::Gfx10);
            policy.flags.set(Flags::GLC, misses || evicts);
            policy.flags.set(Flags::SLC, streams);
            let skips_shared_cache = match generation {
                Generation::Gfx10 => misses && scope >= Scope::Agent,
                Generation::Gfx11 => is_volatile || streams,
                _ => false,
            };
            policy.flags.set(Flags::DLC, skips_shared_cache);
        }
        policy
    }

    /// Waits until no earlier access of these kinds is in flight.
    pub(super) fn wait_for(&mut self, accesses: Accesses) {
        self.append_plain(
            Inst::with_imm(Op::S_WAITCNT, accesses.bits()),
            ORDERED | Marks::SOFT_WAIT,
        );
    }

    fn cache_operation(&mut self, op: Op, scope: Scope) {
        let mut inst = Inst::bare(op);
        self.reaching(scope).apply(&mut inst);
        self.append_plain(inst, ORDERED);
    }

    /// What must have finished for the threads of a scope to see it, or for its effects to be seen.
    fn outstanding(&self, access: Access, releasing: bool) -> Accesses {
        let scope = self.effective_scope(access.scope);
        // RDNA keeps vector memory in order only within a wave.
        let reorders =
            releasing && scope == Scope::Workgroup && self.target.generation() >= Generation::Gfx10;
        let mut accesses = Accesses::empty();
        accesses.set(VECTOR_MEMORY, !access.local_only && (reorders || self.spans_caches(scope)));
        accesses.set(Accesses::LDS, !access.global_only && scope >= Scope::Workgroup);
        accesses
    }

    fn release(&mut self, access: Access) {
        let write_back = match (self.target.family(), access.scope) {
            _ if access.local_only => None,
            (Family::Gfx90a, Scope::System)
            | (Family::Gfx942 | Family::Gfx950, Scope::Agent | Scope::System) => {
                Some(Op::BUFFER_WBL2)
            }
            (_, Scope::System) if self.target.has(Feature::TemporalHints) => Some(Op::GLOBAL_WB),
            _ => None,
        };
        if let Some(op) = write_back {
            self.cache_operation(op, access.scope);
        }
        self.wait_for(self.outstanding(access, true));
    }

    fn acquire(&mut self, access: Access) {
        self.wait_for(self.outstanding(access, access.ordering.releases()));
        let scope = self.effective_scope(access.scope);
        if access.local_only || !self.spans_caches(scope) {
            return;
        }
        let ops: &[Op] = match self.target.generation() {
            Generation::Gfx12 => &[Op::GLOBAL_INV],
            Generation::Gfx10 | Generation::Gfx11 if scope == Scope::Workgroup => {
                &[Op::BUFFER_GL0_INV]
            }
            Generation::Gfx10 | Generation::Gfx11 => &[Op::BUFFER_GL1_INV, Op::BUFFER_GL0_INV],
            _ if self.target.has(Feature::ScopeBits) => &[Op::BUFFER_INV],
            _ if scope == Scope::System && self.target.supports(Op::BUFFER_INVL2) => {
                &[Op::BUFFER_INVL2, Op::BUFFER_WBINVL1_VOL]
            }
            _ => &[Op::BUFFER_WBINVL1_VOL],
        };
        ops.iter().for_each(|&op| self.cache_operation(op, scope));
    }

    pub(super) fn fence(&mut self, access: Access) {
        if access.ordering.releases() {
            self.release(access);
        }
        if access.ordering.acquires() {
            self.acquire(access);
        }
    }

    /// Surrounds the instructions of an access with what its ordering asks for.
    pub(super) fn ordered(
        &mut self,
        mut access: Access,
        direction: Direction,
        route: Route,
        emit: impl FnOnce(&mut Self),
    ) {
        if access.is_plain() {
            return emit(self);
        }
        if route == Route::Lds {
            // No other workgroup can see it.
            access.scope = access.scope.min(Scope::Workgroup);
        }
        access.local_only = access.one_address_space && route == Route::Lds;
        access.global_only = access.one_address_space && route == Route::Global;
        match direction {
            Direction::Load if access.ordering == Ordering::Sequential => {
                self.wait_for(self.outstanding(access, true))
            }
            Direction::Store | Direction::Atomic if access.ordering.releases() => {
                self.release(access)
            }
            _ => {}
        }
        emit(self);
        if direction != Direction::Store && access.ordering.acquires() {
            self.acquire(access);
        } else if access.ordering == Ordering::NotAtomic && route != Route::Lds {
            self.wait_for(if direction == Direction::Load {
                Accesses::LOADS
            } else {
                Accesses::STORES
            });
        }
    }
}
