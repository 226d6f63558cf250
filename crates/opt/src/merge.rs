//! Merges loads, and stores, of neighbouring bytes within a block.
//!
//! Accesses through one base gather in a group until something in between could tell. A merged load
//! takes the place of the first of its members, and a merged store that of the last.

use std::collections::VecDeque;

use smallvec::SmallVec;
use wavesmith_ir::analysis::{Location, Uniformity, constant_step};
use wavesmith_ir::{
    Access, AddressSpace, Block, Builder, Effect, Flags, Function, Intrinsic, Op, Type, Value,
};

use crate::Tuning;

const MAX_OPEN_GROUPS: usize = 48;
const MAX_MEMBERS: usize = 256;

#[derive(Clone, Copy)]
struct Member {
    offset: i64,
    /// Its index in the block.
    at: u32,
    inst: Value,
    ty: Type,
    align_log2: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Key {
    /// A pointer; or for a buffer load, an offset into `resource`.
    base: Value,
    resource: Option<Value>,
    is_store: bool,
    /// The packed access, without its alignment.
    access: u64,
}

struct Group {
    key: Key,
    location: Location,
    is_scalar: bool,
    members: SmallVec<[Member; 4]>,
}

/// Members that become one access, in the order of their offsets.
struct Run {
    at: u32,
    key: Key,
    members: SmallVec<[Member; 4]>,
}

struct Merger<'a> {
    function: &'a Function,
    tuning: &'a Tuning,
    uniformity: &'a Uniformity,
    open: &'a mut VecDeque<Group>,
    runs: Vec<Run>,
}

/// Leaves replacements and dead code.
pub(crate) fn merge_accesses(function: &mut Function, tuning: &Tuning, uniformity: &Uniformity) {
    let mut open = VecDeque::with_capacity(MAX_OPEN_GROUPS);
    for block in function.blocks.keys() {
        open.clear();
        let mut merger = Merger { function, tuning, uniformity, open: &mut open, runs: Vec::new() };
        for (at, &inst) in (0..).zip(&function.blocks[block].insts) {
            merger.visit(inst, at);
        }
        let runs = merger.runs;
        if !runs.is_empty() {
            rewrite(function, block, runs);
        }
    }
}

fn classify(function: &Function, inst: Value, at: u32) -> Option<(Key, Member)> {
    let (node, args) = (&function[inst], function.args(inst));
    if node.op == Op::Intrinsic(Intrinsic::BufferLoad) && node.flags.contains(Flags::IN_BOUNDS) {
        let (base, offset) = match (function.op(args[1]), function.args(args[1])) {
            (Op::Add, &[base, offset]) => (base, function.as_signed_constant(offset)?),
            _ => (args[1], 0),
        };
        let key = Key { base, resource: Some(args[0]), is_store: false, access: 0 };
        return Some((key, Member { offset, at, inst, ty: node.ty, align_log2: 0 }));
    }
    let access = matches!(node.op, Op::Load | Op::Store)
        .then(|| node.access())
        .filter(|access| access.is_plain())?;
    let step =
        (function.op(args[0]) == Op::PtrAdd).then(|| constant_step(function, args[0])).flatten();
    let (base, offset) = step.map_or((args[0], 0), |step| (function.arg(args[0], 0), step));
    let is_store = node.op == Op::Store;
    let key =
        Key { base, resource: None, is_store, access: Access { align_log2: 0, ..access }.pack() };
    let ty = if is_store { function.ty(args[1]) } else { node.ty };
    i32::try_from(offset)
        .ok()
        .map(|_| (key, Member { offset, at, inst, ty, align_log2: access.align_log2 }))
}

impl Merger<'_> {
    fn visit(&mut self, inst: Value, at: u32) {
        let function = self.function;
        let effect = function[inst].effect();
        if matches!(effect, Effect::None | Effect::Convergent) {
            return;
        }
        let Some((key, member)) = classify(function, inst, at) else {
            let is_simple =
                matches!(function.op(inst), Op::Intrinsic(_)) && !effect.is_convergent();
            let location = Location::of(function, inst).filter(|_| is_simple);
            return self.close_where(|group| {
                (group.key.is_store || effect.is_observable())
                    && location
                        .is_none_or(|location| location.may_share_object(&group.location, function))
            });
        };
        let own = self.open.iter().rfind(|group| group.key == key).map(|group| group.location);
        let location =
            own.unwrap_or_else(|| Location::new(function, key.resource.unwrap_or(key.base), None));
        let overlaps = |other: &Member| {
            other.offset < member.offset + i64::from(member.ty.bytes())
                && member.offset < other.offset + i64::from(other.ty.bytes())
        };
        self.close_where(|group| match (group.key.is_store, key.is_store) {
            (false, false) => group.members.len() == MAX_MEMBERS,
            (true, _) if group.key.base == key.base => {
                group.members.len() == MAX_MEMBERS || group.members.iter().any(overlaps)
            }
            _ => location.may_share_object(&group.location, function),
        });
        if own.is_some()
            && let Some(group) = self.open.iter_mut().rfind(|group| group.key == key)
        {
            return group.members.push(member);
        }
        if self.open.len() == MAX_OPEN_GROUPS
            && let Some(oldest) = self.open.pop_front()
        {
            self.close(oldest);
        }
        let is_scalar = self.tuning.scalar_loads
            && Access::unpack(key.access).unclobbered
            && self.uniformity.is_uniform(inst);
        self.open.push_back(Group {
            key,
            location,
            is_scalar,
            members: smallvec::smallvec![member],
        });
    }

    fn close_where(&mut self, conflicts: impl Fn(&Group) -> bool) {
        let mut end = self.open.len();
        while let Some(at) = self.open.range(..end).rposition(&conflicts) {
            self.open.remove(at).into_iter().for_each(|group| self.close(group));
            end = at;
        }
    }

    fn close(&mut self, mut group: Group) {
        group.members.sort_unstable_by_key(|member| (member.offset, member.at));
        let mut rest = &group.members[..];
        while rest.len() > 1 {
            let members;
            (members, rest) = rest.split_at(self.longest_run(&group, rest));
            if members.len() > 1 {
                let places = members.iter().map(|member| member.at);
                let at = if group.key.is_store { places.max() } else { places.min() };
                self.runs.push(Run {
                    at: at.unwrap_or_default(),
                    key: group.key,
                    members: members.into(),
                });
            }
        }
    }

    /// How many of the first members one instruction can serve.
    fn longest_run(&self, group: &Group, members: &[Member]) -> usize {
        let first = members[0];
        let (mut bytes, mut best) = (first.ty.bytes(), 1);
        for (count, pair) in (2..).zip(members.windows(2)) {
            let repeats = (pair[0].offset, pair[0].ty) == (pair[1].offset, pair[1].ty);
            let follows = pair[1].offset == first.offset + i64::from(bytes)
                && lane_type(pair[1].ty).bits() == lane_type(first.ty).bits();
            if !(repeats || follows) || bytes > 64 {
                break;
            }
            bytes += if repeats { 0 } else { pair[1].ty.bytes() };
            if self.is_one_access(group, bytes, 1 << first.align_log2) {
                best = count;
            }
        }
        best
    }

    fn is_one_access(&self, group: &Group, bytes: u32, align: u32) -> bool {
        if group.is_scalar && align >= 4 {
            return bytes.is_power_of_two() && bytes <= 64;
        }
        let needed = match group.location.space {
            AddressSpace::GLOBAL | AddressSpace::CONSTANT if self.tuning.unaligned_global => 1,
            // LDS moves two aligned halves in one instruction.
            AddressSpace::LOCAL if bytes == 12 => 16,
            AddressSpace::LOCAL if bytes == 16 => 8,
            AddressSpace::FLAT => bytes.next_power_of_two(),
            _ => bytes.min(4),
        };
        matches!(bytes, 2 | 4 | 8 | 12 | 16) && align >= needed
    }
}

/// The lanes in which a member travels: its own, unless it is whole dwords made of other lanes.
fn lane_type(ty: Type) -> Type {
    if ty.bits().is_multiple_of(32) && ty.element_bits() != 32 { Type::I32 } else { ty.element() }
}

fn rewrite(function: &mut Function, block: Block, mut runs: Vec<Run>) {
    runs.sort_unstable_by_key(|run| run.at);
    let insts = std::mem::take(&mut function.blocks[block].insts);
    let mut is_merged = vec![false; insts.len()];
    runs.iter()
        .flat_map(|run| &run.members)
        .for_each(|member| is_merged[member.at as usize] = true);
    function.blocks[block].insts.reserve(insts.len() + runs.len());
    let mut builder = Builder::new(function, block);
    let mut runs = runs.iter().peekable();
    for (at, inst) in (0..).zip(insts) {
        builder.line = builder.function[inst].line;
        match runs.next_if(|run| run.at == at) {
            Some(run) if run.key.is_store => merge_stores(&mut builder, run),
            Some(run) => merge_loads(&mut builder, run),
            None if is_merged[at as usize] => {}
            None => builder.keep(inst),
        }
    }
}

fn access_of(run: &Run) -> Access {
    Access { align_log2: run.members[0].align_log2, ..Access::unpack(run.key.access) }
}

fn merge_loads(builder: &mut Builder, run: &Run) {
    let (first, last) = (run.members[0], run.members[run.members.len() - 1]);
    let lane = lane_type(first.ty);
    let index = |offset: i64| (offset - first.offset) as u32 / lane.bytes();
    let ty = lane.with_lanes(index(last.offset) + last.ty.bytes() / lane.bytes());
    let whole = if let Some(resource) = run.key.resource {
        let [zero, step] =
            [0, first.offset as u64].map(|bits| builder.function.constant(Type::I32, bits));
        let offset = match first.offset {
            0 => run.key.base,
            _ => builder.emit_with(
                Op::Add,
                Type::I32,
                &[run.key.base, step],
                0,
                Flags::NO_UNSIGNED_WRAP,
            ),
        };
        builder.intrinsic(Intrinsic::BufferLoad, ty, &[resource, offset, zero, zero])
    } else {
        let pointer = builder.offset(run.key.base, first.offset);
        builder.load(ty, pointer, access_of(run))
    };
    for member in &run.members {
        let lanes = index(member.offset)..index(member.offset) + member.ty.bytes() / lane.bytes();
        let lanes: SmallVec<[Value; 4]> = lanes.map(|lane| builder.extract(whole, lane)).collect();
        let value = builder.vector(&lanes);
        let value = builder.cast(Op::Bitcast, member.ty, value);
        builder.function.replace(member.inst, value);
    }
}

fn merge_stores(builder: &mut Builder, run: &Run) {
    let lane = lane_type(run.members[0].ty);
    let mut lanes = SmallVec::<[Value; 16]>::new();
    for member in &run.members {
        let count = member.ty.bytes() / lane.bytes();
        let value = builder.function.resolve(builder.function.arg(member.inst, 1));
        let value = builder.cast(Op::Bitcast, lane.with_lanes(count), value);
        lanes.extend((0..count).map(|lane| builder.extract(value, lane)));
    }
    let (value, pointer) =
        (builder.vector(&lanes), builder.offset(run.key.base, run.members[0].offset));
    builder.store(pointer, value, access_of(run));
}
