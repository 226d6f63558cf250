//! Which memory operations can touch the same bytes.

use crate::{AddressSpace, Effect, Flags, Function, Intrinsic, Op, Value};

/// How many definitions are followed from a pointer towards its object.
const SEARCH_STEPS: u32 = 24;

/// The bytes that an operation may touch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub space: AddressSpace,
    /// The parameter, global or private slot that they lie in, if that is known.
    pub object: Option<Value>,
    /// They start `offset` bytes from `base`.
    pub base: Value,
    pub offset: i64,
    /// `None` where they may lie anywhere in the object.
    pub bytes: Option<u32>,
}

impl Location {
    pub fn new(function: &Function, pointer: Value, bytes: Option<u32>) -> Self {
        let space = match function.ty(pointer).address_space() {
            None | Some(AddressSpace::BUFFER_RESOURCE | AddressSpace::BUFFER_FAT) => {
                AddressSpace::GLOBAL
            }
            Some(space) => space,
        };
        let (base, offset) = split_constant_offset(function, pointer);
        Self { space, object: underlying_object(function, base), base, offset, bytes }
    }

    /// What an instruction that reads or writes memory touches; `None` if that may be anything.
    /// Its ordering is not considered.
    pub fn of(function: &Function, inst: Value) -> Option<Self> {
        use Intrinsic::*;
        let args = function.args(inst);
        let (pointer, bytes) = match function.op(inst) {
            Op::Load => (0, Some(function.ty(inst).bytes())),
            Op::Store | Op::Atomic | Op::CompareSwap => (0, Some(function.ty(args[1]).bytes())),
            Op::MemSet | Op::Intrinsic(BufferLoad | StructBufferLoad) => (0, None),
            Op::Intrinsic(BufferStore | BufferAtomic | StructBufferStore | StructBufferAtomic) => {
                (1, None)
            }
            Op::Intrinsic(BufferCompareSwap | StructBufferCompareSwap) => (2, None),
            Op::Intrinsic(intrinsic) if intrinsic.effect() == Effect::ReadsConvergent => (0, None),
            _ => return None,
        };
        Some(Self::new(function, args[pointer], bytes))
    }

    /// Whether the two can overlap in one thread, where a `base` that they share has one value.
    pub fn may_overlap(&self, other: &Self, function: &Function) -> bool {
        if let (true, Some(own), Some(others)) = (self.base == other.base, self.bytes, other.bytes)
        {
            let distance = other.offset.wrapping_sub(self.offset) as i32;
            return i64::from(distance) < own.into() && -i64::from(distance) < others.into();
        }
        self.may_share_object(other, function)
    }

    /// Whether the two can overlap whatever their offsets: in any threads, at any times.
    pub fn may_share_object(&self, other: &Self, function: &Function) -> bool {
        let region = |space| match space {
            AddressSpace::CONSTANT | AddressSpace::CONSTANT_32 => AddressSpace::GLOBAL,
            space => space,
        };
        let (own, others) = (region(self.space), region(other.space));
        if own != others && own != AddressSpace::FLAT && others != AddressSpace::FLAT {
            return false;
        }
        let (Some(a), Some(b)) = (self.object, other.object) else { return true };
        let is_apart = |object| function.op(object) == Op::Alloca || is_no_alias(function, object);
        // LDS variables of unknown size all begin at one address.
        let are_globals = function.op(a) == Op::Address
            && function.op(b) == Op::Address
            && function.ty(a).address_space() != Some(AddressSpace::LOCAL)
            && function[a].imm != function[b].imm;
        a == b || !(is_apart(a) || is_apart(b) || are_globals)
    }

    /// Whether only pointers derived from its object can reach these bytes, if any writes them.
    pub fn is_no_alias(&self, function: &Function) -> bool {
        self.object.is_some_and(|object| is_no_alias(function, object))
    }

    /// Whether nothing writes these bytes while the function runs.
    pub fn is_constant(&self, function: &Function) -> bool {
        matches!(self.space, AddressSpace::CONSTANT | AddressSpace::CONSTANT_32)
            || self.space == AddressSpace::GLOBAL
                && self.object.is_some_and(|object| {
                    is_no_alias(function, object)
                        && function.params[function[object].imm as usize].read_only
                })
    }
}

fn is_no_alias(function: &Function, object: Value) -> bool {
    function.op(object) == Op::Param && function.params[function[object].imm as usize].no_alias
}

/// The bytes that a `PtrAdd` adds, if its index is a constant.
#[inline]
pub fn constant_step(function: &Function, ptr_add: Value) -> Option<i64> {
    let (node, index) = (&function[ptr_add], function.arg(ptr_add, 1));
    let index = match node.flags.contains(Flags::UNSIGNED_INDEX) {
        true => function.as_constant(index)? as i64,
        false => function.as_signed_constant(index)?,
    };
    let spare = 64u32.saturating_sub(node.ty.element_bits());
    Some(index.wrapping_mul(node.imm as i64) << spare >> spare)
}

/// A pointer as another one plus a constant number of bytes.
#[inline]
pub fn split_constant_offset(function: &Function, mut pointer: Value) -> (Value, i64) {
    let mut offset = 0i64;
    for _ in 0..SEARCH_STEPS {
        if function.op(pointer) != Op::PtrAdd {
            break;
        }
        let Some(step) = constant_step(function, pointer) else { break };
        (pointer, offset) = (function.arg(pointer, 0), offset.wrapping_add(step));
    }
    (pointer, offset)
}

/// The parameter, global or private slot that a pointer or buffer resource is derived from.
pub fn underlying_object(function: &Function, pointer: Value) -> Option<Value> {
    let origin = origin(function, pointer, None, &mut { SEARCH_STEPS })?;
    let is_object = matches!(function.op(origin), Op::Param | Op::Address | Op::Alloca);
    (is_object && function.ty(origin).is_ptr()).then_some(origin)
}

/// Follows a pointer back as far as it has one source, or to the phi that is being looked through.
fn origin(
    function: &Function,
    mut at: Value,
    open: Option<Value>,
    steps: &mut u32,
) -> Option<Value> {
    loop {
        *steps = steps.checked_sub(1)?;
        at = function.resolve(at);
        let args = function.args(at);
        let sources = match function.op(at) {
            Op::PtrAdd | Op::AddrSpaceCast | Op::Intrinsic(Intrinsic::MakeBufferResource) => {
                at = args[0];
                continue;
            }
            Op::Phi if open != Some(at) => args,
            Op::Select => &args[1..],
            _ => return Some(at),
        };
        let open = if function.op(at) == Op::Phi { Some(at) } else { open };
        let mut found = None;
        for &source in sources {
            let source = origin(function, source, open, steps)?;
            if source != at && *found.get_or_insert(source) != source {
                return None;
            }
        }
        return found;
    }
}
