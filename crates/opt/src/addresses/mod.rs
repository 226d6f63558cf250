//! Address shaping: rebuilds each address in the form that memory instructions take.
//!
//! That is a base that neighbours share, plus an immediate offset. For global memory the base is,
//! where ranges allow, a uniform pointer that advances on the scalar unit, plus a 32-bit offset
//! that differs by lane and is the same in every iteration.

mod guarded;
mod place;
mod sum;

use std::ops::RangeInclusive;

use cranelift_entity::PrimaryMap;
use wavesmith_ir::analysis::{Dominators, Facts, Loops, Uniformity};
use wavesmith_ir::{
    Access, AddressSpace, Block, Effect, Flags, Function, Global, GlobalId, Intrinsic, Op, Symbol,
    Type, Value,
};

use crate::{Context, Tuning};
pub(crate) use guarded::flatten_guards;
use place::Placer;
use sum::{Depth, Splitter, Sum, Term, Terms, Widening};

struct Shaper<'a> {
    placer: Placer<'a>,
    tuning: &'a Tuning,
    globals: &'a PrimaryMap<GlobalId, Global>,
    facts: Facts,
    loops: &'a Loops,
    uniformity: &'a Uniformity,
    /// Neighbours come in runs, so the last few bases are remembered whole.
    recent: Vec<(Sum, i64, Base)>,
}

/// A uniform pointer and a 32-bit offset by lane, or any pointer alone.
#[derive(Clone, Copy)]
struct Base {
    pointer: Value,
    by_lane: Option<Value>,
    /// Their sum, once it has been needed.
    whole: Option<Value>,
}

const RECENT_BASES: usize = 8;

/// An address that has been taken apart.
struct Address {
    sum: Sum,
    constant: i64,
    /// The bounds of the divergent terms, if they go in a 32-bit offset from a uniform pointer.
    by_lane: Option<(i64, i64)>,
}

/// Leaves dead code. Gives the blocks whose branch only guards loads that now need no guard: see
/// [`flatten_guards`].
pub(crate) fn shape_addresses(
    function: &mut Function,
    context: &Context,
    dominators: &Dominators,
    loops: &Loops,
    uniformity: &Uniformity,
) -> Vec<Block> {
    let facts = Facts::compute(function, loops.order());
    let placer = Placer::new(function, dominators, loops);
    let mut shaper = Shaper {
        placer,
        tuning: context.tuning,
        globals: context.globals,
        facts,
        loops,
        uniformity,
        recent: Vec::new(),
    };
    let guards = loops.order().iter().filter_map(|&block| shaper.visit(block)).collect();
    shaper.placer.finish();
    guards
}

impl Shaper<'_> {
    fn function(&self) -> &Function {
        self.placer.builder.function
    }

    fn block(&self) -> Block {
        self.placer.builder.block
    }

    /// Gives the block whose branch guarded this one, if that is now needless.
    fn visit(&mut self, block: Block) -> Option<Block> {
        self.placer.builder.block = block;
        self.recent.clear();
        let guard = self.find_guard();
        let insts = std::mem::take(&mut self.placer.builder.function.blocks[block].insts);
        self.placer.builder.function.blocks[block].insts.reserve(insts.len() + insts.len() / 2);
        for inst in insts {
            let node = self.function()[inst];
            (self.placer.builder.line, self.placer.user) = (node.line, block);
            match (node.op, guard) {
                (Op::Load, Some(guard)) => self.load_under_guard(inst, guard),
                (Op::Load | Op::Store | Op::Atomic | Op::CompareSwap, _) => self.shape_access(inst),
                (Op::Intrinsic(intrinsic), _) => self.shape_intrinsic(inst, intrinsic),
                _ => {}
            }
            self.placer.builder.keep(inst);
        }
        guard.map(|guard| guard.block)
    }

    fn split(&self, pointer: Value, depth: Depth) -> Address {
        let (function, facts, block) = (self.function(), &self.facts, self.block());
        let splitter = Splitter {
            function,
            facts,
            loops: self.loops,
            uniformity: self.uniformity,
            block,
            depth,
        };
        let (sum, constant) = splitter.split(pointer);
        Address { sum, constant, by_lane: None }
    }

    fn is_uniform(&self, value: Value) -> bool {
        self.uniformity.is_uniform_in(self.function(), value, self.block())
    }

    /// The address as a uniform pointer plus terms by lane that span less than 32 bits.
    fn split_by_lane(&self, pointer: Value) -> Option<Address> {
        let address = self.split(pointer, Depth::Steps);
        let divergent = address.sum.terms.iter().filter(|term| !self.is_uniform(term.value));
        let (min, max) = self.bounds(divergent)?;
        let fits = max.checked_sub(min.min(0))? <= u32::MAX.into() && min >= i32::MIN.into();
        (fits && self.is_uniform(address.sum.root))
            .then_some(Address { by_lane: Some((min, max)), ..address })
    }

    fn bounds<'t>(&self, mut terms: impl Iterator<Item = &'t Term>) -> Option<(i64, i64)> {
        terms.try_fold((0i64, 0i64), |(low, high), term| {
            let known = self.facts.get(self.function(), term.value);
            let (min, max) = match (
                term.widening,
                known.unsigned_range(self.function().ty(term.value).bits()),
            ) {
                (Widening::Unsigned, (min, max)) => (min as i64, max as i64),
                _ => (known.min, known.max),
            };
            let (a, b) = (min.checked_mul(term.scale)?, max.checked_mul(term.scale)?);
            Some((low.checked_add(a.min(b))?, high.checked_add(a.max(b))?))
                .filter(|_| term.flip == 0)
        })
    }

    fn analyse(&self, pointer: Value) -> Option<Address> {
        let ty = self.function().ty(pointer);
        match (ty.address_space()?, ty.bits()) {
            (AddressSpace::PRIVATE, 32) => {
                // The hardware checks a private base before it adds the offset.
                let address = self.split(pointer, Depth::Sums);
                let is_slot = self.function().op(address.sum.root) == Op::Alloca;
                let is_inside =
                    self.bounds(address.sum.terms.iter()).is_some_and(|(min, _)| min >= 0);
                (is_slot && is_inside && address.constant >= 0).then_some(address)
            }
            (AddressSpace::LOCAL | AddressSpace::GLOBAL | AddressSpace::CONSTANT, 32) => {
                Some(self.split(pointer, Depth::Sums))
            }
            (AddressSpace::GLOBAL | AddressSpace::CONSTANT, 64) => {
                self.split_by_lane(pointer).or_else(|| Some(self.split(pointer, Depth::Constants)))
            }
            _ => None,
        }
    }

    /// The log of a power of two that divides the address, whatever its constant.
    fn alignment(&self, sum: &Sum) -> u32 {
        let function = self.function();
        let root = &function[sum.root];
        let align = match (root.op, function.as_symbol(sum.root)) {
            (Op::Param, _) => function.params[root.imm as usize].align,
            (Op::Alloca, _) => root.slot().1,
            (_, Some(Symbol::Global(id))) => self.globals[id].align,
            (
                Op::Intrinsic(
                    Intrinsic::KernargPtr | Intrinsic::ImplicitArgPtr | Intrinsic::DispatchPtr,
                ),
                _,
            ) => 4,
            _ => 1,
        };
        let zeros = |value| self.facts.get(function, value).trailing_zeros();
        let terms = sum.terms.iter().map(|term| {
            zeros(term.value).min(term.flip.trailing_zeros()) + term.scale.trailing_zeros()
        });
        let steps = sum.steps.iter().map(|step| {
            step.factor.map_or(0, |factor| zeros(factor.0)) + step.scale.trailing_zeros()
        });
        terms.chain(steps).fold(align.max(1).trailing_zeros(), u32::min)
    }

    fn shape_access(&mut self, inst: Value) {
        let (node, pointer) = (self.function()[inst], self.function().arg(inst, 0));
        let Some(mut address) = self.analyse(pointer) else { return };
        let (tuning, mut access) = (self.tuning, node.access());
        let base_alignment = self.alignment(&address.sum);
        let is_scalar = tuning.scalar_loads && access.unclobbered && self.is_uniform(pointer);
        let within_dword = (address.constant & 3) as u32;
        let widens = is_scalar
            && base_alignment >= 2
            && matches!(node.ty.bytes(), 1 | 2)
            && !node.ty.is_vector()
            && within_dword.is_multiple_of(node.ty.bytes());
        if widens {
            address.constant &= !3;
        }
        access.align_log2 =
            access.align_log2.max(base_alignment.min(address.constant.trailing_zeros()) as u8);
        let space = self.function().ty(pointer).address_space().unwrap_or(AddressSpace::FLAT);
        let offsets = if is_scalar { tuning.scalar_offsets.clone() } else { tuning.offsets(space) };
        let pointer = self.rebuild(address, &offsets);
        if widens {
            self.widen(inst, pointer, access, within_dword);
        } else {
            self.placer.builder.function.args_mut(inst)[0] = pointer;
            self.placer.builder.function[inst].imm = access.pack();
        }
    }

    /// Turns a load into a lane of the dword around it, which the scalar unit can load.
    fn widen(&mut self, load: Value, pointer: Value, access: Access, offset: u32) {
        let builder = &mut self.placer.builder;
        let ty = builder.function.ty(load);
        let dword = builder.load(ty.with_lanes(4 / ty.bytes()), pointer, access);
        let lane = builder.function.constant(Type::I32, (offset / ty.bytes()).into());
        (builder.function[load].op, builder.function[load].imm) = (Op::Extract, 0);
        builder.function.set_args(load, &[dword, lane]);
    }

    fn shape_intrinsic(&mut self, inst: Value, intrinsic: Intrinsic) {
        let offset_at = match intrinsic {
            Intrinsic::BufferLoad => 1,
            Intrinsic::BufferStore | Intrinsic::BufferAtomic => 2,
            _ if intrinsic.effect() == Effect::ReadsConvergent => {
                let pointer = self.function().arg(inst, 0);
                let space =
                    self.function().ty(pointer).address_space().unwrap_or(AddressSpace::FLAT);
                if let Some(address) = self.analyse(pointer) {
                    let pointer = self.rebuild(address, &self.tuning.offsets(space));
                    self.placer.builder.function.args_mut(inst)[0] = pointer;
                }
                return;
            }
            _ => return,
        };
        let offset = self.function().arg(inst, offset_at);
        if self.function().op(offset) == Op::Add
            && self.facts.has_no_unsigned_wrap(self.function(), offset)
        {
            self.placer.builder.function[offset].flags |= Flags::NO_UNSIGNED_WRAP;
        }
    }

    fn rebuild(&mut self, address: Address, offsets: &RangeInclusive<i64>) -> Value {
        let (at, immediate) = self.base(address, offsets);
        let base = self.recent[at].2;
        let whole = match (base.whole, base.by_lane) {
            (Some(whole), _) => whole,
            (None, Some(by_lane)) => {
                self.placer.ptr_add(base.pointer, by_lane, 1, Widening::Unsigned)
            }
            (None, None) => base.pointer,
        };
        self.recent[at].2.whole = Some(whole);
        self.placer.builder.offset(whole, immediate)
    }

    /// The index in `recent` of a base for the address, and the immediate offset that remains.
    fn base(&mut self, address: Address, offsets: &RangeInclusive<i64>) -> (usize, i64) {
        let bias = address.by_lane.map_or(0, |(min, _)| min.min(0));
        let constant = address.constant.wrapping_add(bias);
        let span = offsets.end() - offsets.start() + 1;
        let immediate = constant.wrapping_sub(*offsets.start()).rem_euclid(span) + offsets.start();
        let anchor = constant.wrapping_sub(immediate);
        if let Some(at) =
            self.recent.iter().rposition(|seen| seen.1 == anchor && seen.0 == address.sum)
        {
            return (at, immediate);
        }
        let base = self.build_base(&address, anchor, bias);
        if self.recent.len() == RECENT_BASES {
            self.recent.remove(0);
        }
        self.recent.push((address.sum, anchor, base));
        (self.recent.len() - 1, immediate)
    }

    fn build_base(&mut self, address: &Address, anchor: i64, bias: i64) -> Base {
        let (sum, block) = (&address.sum, self.block());
        let (uniform, divergent): (Terms, Terms) =
            sum.terms.iter().copied().partition(|term| self.is_uniform(term.value));
        if self.function().ty(sum.root).bits() == 32 {
            let mut terms = sum.terms.clone();
            terms.sort_by_key(|term| {
                (
                    self.loops.block_depth(self.function()[term.value].block),
                    !self.is_uniform(term.value),
                )
            });
            let offset = self.placer.narrow_sum(terms.into_iter());
            let pointer = offset.map_or(sum.root, |offset| {
                self.placer.ptr_add(sum.root, offset, 1, Widening::None)
            });
            return Base {
                pointer: self.placer.offset(pointer, anchor),
                by_lane: None,
                whole: None,
            };
        }
        let (mut pointer, mut rest) = (sum.root, &uniform[..]);
        for &step in &sum.steps {
            self.placer.user = self.placer.preheader(step);
            let header = self.loops.position(self.loops.header(step.id));
            let before;
            (before, rest) = rest.split_at(rest.partition_point(|term| term.position < header));
            pointer = self.placer.add_uniform_terms(pointer, before);
            pointer = self.placer.advance(pointer, step);
        }
        self.placer.user = block;
        pointer = self.placer.add_uniform_terms(pointer, rest);
        if address.by_lane.is_none() {
            for term in divergent {
                pointer = self.placer.ptr_add(pointer, term.value, term.scale, term.widening);
            }
            return Base {
                pointer: self.placer.offset(pointer, anchor),
                by_lane: None,
                whole: None,
            };
        }
        let by_lane = self.placer.narrow_sum(divergent.into_iter());
        let by_lane =
            by_lane.map(
                |offset| if bias == 0 { offset } else { self.placer.apply(Op::Add, offset, -bias) },
            );
        // Without a scalar base the lanes add in any case, so bases far apart share that sum.
        let whole = by_lane.filter(|_| !self.tuning.scalar_base).map(|by_lane| {
            let near = self.placer.ptr_add(pointer, by_lane, 1, Widening::Unsigned);
            self.placer.offset(near, anchor)
        });
        Base { pointer: self.placer.offset(pointer, anchor), by_lane, whole }
    }
}
