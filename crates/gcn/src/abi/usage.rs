//! What the code of one function uses. Attributes are not asked: Triton's are wrong.

use cranelift_entity::EntityRef;
use wavesmith_ir::{AddressSpace, FuncId, Function, GlobalId, Intrinsic, Op, Symbol, Value};
use wavesmith_isa::{Feature, Target};
use wavesmith_object::Version;

use super::Globals;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Needs: u32 {
        const WORKITEM_X = 1 << 0;
        const WORKITEM_Y = 1 << 1;
        const WORKITEM_Z = 1 << 2;
        const WORKITEM_IDS = 0b111;
        const GROUP_X = 1 << 3;
        const GROUP_Y = 1 << 4;
        const GROUP_Z = 1 << 5;
        const DISPATCH_PTR = 1 << 6;
        const QUEUE_PTR = 1 << 7;
        const DISPATCH_ID = 1 << 8;
        const IMPLICIT_ARGS = 1 << 9;
        /// It accesses LDS, perhaps through a flat pointer.
        const LDS = 1 << 10;
        const DYNAMIC_LDS = 1 << 11;
        /// A function other than a kernel names an LDS variable.
        const SHARED_LDS = 1 << 12;
        /// It makes flat pointers to private memory.
        const FLAT_SCRATCH = 1 << 13;
        const CALLS = 1 << 14;
        const PRIVATE = 1 << 15;
    }
}

impl Needs {
    pub fn workitem_id(axis: usize) -> Self {
        Self::from_bits_retain(Self::WORKITEM_X.bits() << axis)
    }

    pub fn group_id(axis: usize) -> Self {
        Self::from_bits_retain(Self::GROUP_X.bits() << axis)
    }
}

#[derive(Default)]
pub struct Usage {
    pub needs: Needs,
    pub callees: Vec<FuncId>,
    pub calls_indirectly: bool,
    pub addresses_taken: Vec<FuncId>,
    pub lds_variables: Vec<GlobalId>,
}

impl Usage {
    pub fn of(function: &Function, globals: &Globals, target: Target, version: Version) -> Self {
        let mut usage = Self::default();
        if function.is_declaration() {
            usage.needs = Needs::all() - Needs::SHARED_LDS - Needs::DYNAMIC_LDS;
            return usage;
        }
        let apertures = match version {
            _ if target.has(Feature::ApertureRegs) => Needs::empty(),
            Version::V4 => Needs::QUEUE_PTR,
            _ => Needs::IMPLICIT_ARGS,
        };
        let names_symbols =
            (0..function.value_count()).any(|index| function.op(Value::new(index)) == Op::Address);
        for inst in function.insts() {
            usage.needs |= needs_of(function, inst, apertures);
            usage.calls_indirectly |= function.op(inst) == Op::Call
                && function.as_symbol(function.arg(inst, 0)).is_none();
            if names_symbols {
                usage.note_symbols(function, inst, globals);
            }
        }
        usage.callees.sort_unstable();
        usage.callees.dedup();
        usage
    }

    fn note_symbols(&mut self, function: &Function, inst: Value, globals: &Globals) {
        for (index, &arg) in function.args(inst).iter().enumerate() {
            match function.as_symbol(arg) {
                Some(Symbol::Function(id)) if index == 0 && function.op(inst) == Op::Call => {
                    self.callees.push(id)
                }
                Some(Symbol::Function(id)) => self.addresses_taken.push(id),
                Some(Symbol::Global(id)) if globals[id].space == AddressSpace::LOCAL => {
                    self.lds_variables.push(id);
                    self.needs |= match globals[id].size {
                        0 => Needs::DYNAMIC_LDS,
                        _ if function.is_kernel() => Needs::empty(),
                        _ => Needs::SHARED_LDS,
                    };
                }
                _ => {}
            }
        }
    }
}

/// Whether it is a kernel that neither calls nor names a function, so that no other depends on it.
pub fn stands_alone(function: &Function) -> bool {
    let involves_function = |value| {
        function.op(value) == Op::Call
            || matches!(function.as_symbol(value), Some(Symbol::Function(_)))
    };
    function.is_kernel()
        && !function.is_declaration()
        && !(0..function.value_count()).map(Value::new).any(involves_function)
}

fn needs_of(function: &Function, inst: Value, apertures: Needs) -> Needs {
    let source_space = || function.ty(function.arg(inst, 0)).address_space();
    match function.op(inst) {
        Op::Load | Op::Store | Op::Atomic | Op::CompareSwap => match source_space() {
            Some(AddressSpace::LOCAL | AddressSpace::FLAT) => Needs::LDS,
            Some(AddressSpace::PRIVATE) => Needs::PRIVATE,
            _ => Needs::empty(),
        },
        Op::AddrSpaceCast => match source_space() {
            Some(AddressSpace::LOCAL) => apertures,
            Some(AddressSpace::PRIVATE) => apertures | Needs::FLAT_SCRATCH,
            _ => Needs::empty(),
        },
        Op::Call => Needs::CALLS | Needs::PRIVATE,
        Op::InlineAsm => Needs::LDS,
        Op::Intrinsic(intrinsic) => match intrinsic {
            Intrinsic::WorkitemIdX => Needs::WORKITEM_X,
            Intrinsic::WorkitemIdY => Needs::WORKITEM_Y,
            Intrinsic::WorkitemIdZ => Needs::WORKITEM_Z,
            Intrinsic::WorkgroupIdX => Needs::GROUP_X,
            Intrinsic::WorkgroupIdY => Needs::GROUP_Y,
            Intrinsic::WorkgroupIdZ => Needs::GROUP_Z,
            Intrinsic::DispatchPtr => Needs::DISPATCH_PTR,
            Intrinsic::QueuePtr => Needs::QUEUE_PTR,
            Intrinsic::DispatchId => Needs::DISPATCH_ID,
            Intrinsic::ImplicitArgPtr => Needs::IMPLICIT_ARGS,
            Intrinsic::StaticLdsSize => Needs::DYNAMIC_LDS,
            Intrinsic::IsShared | Intrinsic::IsPrivate => apertures,
            _ => Needs::empty(),
        },
        _ => Needs::empty(),
    }
}
