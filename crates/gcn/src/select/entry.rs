//! What a kernel or function is given: its parameters, its ids and the runtime's pointers.

use cranelift_entity::EntityRef;
use wavesmith_ir::{self as ir, Intrinsic, Type, Value};
use wavesmith_isa::{Feature, Inst, Op, Operand, Reg};

use super::Selector;
use super::flow::CONTROL;
use super::word::{Field, Pair, Word, Words, constant_pair, sources};
use crate::abi::{self, KernelLayout, Needs};
use crate::ssa::{File, Kind, Slot};

const ID_BITS: u32 = 10;
/// Arguments this many dwords apart are still fetched by one load.
const WIDEST_GAP: u32 = 2;

/// `Word::Undef` for those that the function does not need.
pub struct Inputs {
    pub kernarg: Pair,
    pub dispatch: Pair,
    pub queue: Pair,
    pub dispatch_id: Pair,
    /// In a function; a kernel finds them after its arguments.
    pub implicit_args: Pair,
    pub group_ids: [Word; 3],
    /// All three in the first, if `ids_are_packed`.
    pub workitem_ids: [Word; 3],
    pub ids_are_packed: bool,
    pub dynamic_lds: Word,
    /// The private address of the frame.
    pub frame: Word,
    pub return_address: Pair,
}

impl Default for Inputs {
    fn default() -> Self {
        let (pair, three) = ([Word::Undef; 2], [Word::Undef; 3]);
        Self {
            kernarg: pair,
            dispatch: pair,
            queue: pair,
            dispatch_id: pair,
            implicit_args: pair,
            group_ids: three,
            workitem_ids: three,
            ids_are_packed: true,
            dynamic_lds: Word::Undef,
            frame: Word::ZERO,
            return_address: pair,
        }
    }
}

impl Selector<'_> {
    pub(super) fn receive_inputs(&mut self) {
        let function = self.function;
        let is_used_param =
            |&value: &Value| function.op(value) == ir::Op::Param && self.uses[value] > 0;
        let mut params = vec![None; function.params.len()];
        for value in (0..function.value_count()).map(Value::new).filter(is_used_param) {
            params[function[value].imm as usize] = Some(value);
        }
        match &self.abi.kernel {
            Some(layout) => self.receive_kernel_inputs(layout, &params),
            None => self.receive_call(&params),
        }
    }

    /// Adds a result to the `Entry` instruction that is being built.
    pub(super) fn incoming<const N: usize>(
        &mut self,
        file: File,
        register: Option<u16>,
    ) -> [Word; N] {
        let Some(register) = register else { return [Word::Undef; N] };
        let temps: [_; N] = std::array::from_fn(|_| self.ssa.new_temp(file));
        self.bind_result(Slot::Unnamed, &temps).fixed = Some(register);
        temps.map(Word::Temp)
    }

    pub(super) fn close_entry(&mut self, first: u32) {
        let id = self.close(Kind::Entry, Inst::bare(Op::S_NOP), first);
        self.append(id, CONTROL);
        self.lift_lds_limit();
    }

    pub(super) fn lift_lds_limit(&mut self) {
        if self.target.has(Feature::LdsLimitInM0) && self.abi.needs.contains(Needs::LDS) {
            self.append_plain(
                Inst::new(Op::S_MOV_B32, &[Reg::M0.into()], &[Operand::int(-1)]),
                CONTROL,
            );
        }
    }

    fn receive_kernel_inputs(&mut self, layout: &KernelLayout, params: &[Option<Value>]) {
        let first = self.first_binding();
        self.inputs.dispatch = self.incoming(File::Scalar, layout.dispatch_ptr);
        self.inputs.queue = self.incoming(File::Scalar, layout.queue_ptr);
        self.inputs.kernarg = self.incoming(File::Scalar, layout.kernarg_ptr);
        self.inputs.dispatch_id = self.incoming(File::Scalar, layout.dispatch_id);
        self.inputs.group_ids =
            layout.group_ids.map(|register| self.incoming::<1>(File::Scalar, register)[0]);
        let mut segment: Vec<Word> = layout
            .preloaded
            .clone()
            .map(|register| self.incoming::<1>(File::Scalar, Some(register))[0])
            .collect();
        self.inputs.ids_are_packed = self.target.has(Feature::PackedWorkitemIds);
        let id_registers =
            if self.inputs.ids_are_packed { 1 } else { layout.last_workitem_axis + 1 };
        for axis in 0..id_registers {
            [self.inputs.workitem_ids[axis]] = self.incoming(File::Vector, Some(axis as u16));
        }
        self.close_entry(first);
        self.inputs.dynamic_lds = Word::Const(self.abi.lds.dynamic_start);

        let used = || {
            params
                .iter()
                .zip(&self.function.params)
                .zip(&layout.offsets)
                .filter_map(|((value, param), &offset)| Some(((*value)?, param, offset)))
        };
        let ranges: Vec<_> = used()
            .filter(|(_, param, _)| param.by_ref.is_none())
            .map(|(_, param, offset)| offset / 4..(offset + param.ty.bytes()).div_ceil(4))
            .collect();
        let used: Vec<_> = used().collect();
        self.fetch_arguments(&ranges, &mut segment);
        for (value, param, offset) in used {
            if param.by_ref.is_some() {
                let address = self.add64(self.inputs.kernarg, constant_pair(offset.into()));
                self.define(value, &address);
            } else {
                self.define_argument(value, &segment[offset as usize / 4..], offset % 4);
            }
        }
    }

    /// Extends `segment`, the dwords of the arguments, to cover some ascending ranges.
    fn fetch_arguments(&mut self, ranges: &[std::ops::Range<u32>], segment: &mut Vec<Word>) {
        for run in ranges.chunk_by(|left, right| right.start <= left.end + WIDEST_GAP) {
            let (start, end) = (run[0].start.max(segment.len() as u32), run[run.len() - 1].end);
            if start < end {
                // One wider load is better than two, if the segment is long enough for it.
                let padded = (end - start).next_power_of_two();
                let has_room = padded <= 16
                    && 4 * (start + padded)
                        <= self.abi.kernel.as_ref().map_or(0, |layout| layout.segment_size);
                segment.resize(start as usize, Word::Undef);
                segment.extend(self.load_constants(
                    self.inputs.kernarg,
                    4 * start,
                    if has_room { padded } else { end - start },
                ));
            }
        }
    }

    fn define_argument(&mut self, value: Value, words: &[Word], byte: u32) {
        let (ty, field) = (self.function.ty(value), Field::at(words[0], byte));
        if ty == Type::I1 {
            let mask = self.bit_field(words[0], 8 * byte, 1, true);
            self.define(value, &[mask; 2]);
        } else if byte == 0 {
            self.define(value, words);
        } else if ty.is_vector() {
            let word = self.lowered(field);
            self.define(value, &[word]);
        } else {
            self.define_field(value, field);
        }
    }

    pub(super) fn implicit_args(&mut self) -> Pair {
        match &self.abi.kernel {
            Some(layout) => {
                self.add64(self.inputs.kernarg, constant_pair(layout.hidden_start.into()))
            }
            None => self.inputs.implicit_args,
        }
    }

    pub(super) fn workgroup_id(&mut self, axis: usize) -> Word {
        if !self.target.has(Feature::ArchitectedSgprs) {
            return self.inputs.group_ids[axis];
        }
        match axis {
            0 => self.op(Op::S_MOV_B32, sources![Reg::ttmp(9, 1)]),
            _ => self.bit_field(Word::Reg(Reg::ttmp(7, 1)), 16 * (axis as u32 - 1), 16, false),
        }
    }

    fn workitem_id(&mut self, axis: usize) -> Word {
        let last_axis = self.abi.kernel.as_ref().map(|layout| layout.last_workitem_axis);
        match last_axis {
            Some(last) if axis > last => Word::ZERO,
            Some(0) => self.inputs.workitem_ids[0],
            _ if !self.inputs.ids_are_packed => self.inputs.workitem_ids[axis],
            _ => self.bit_field(self.inputs.workitem_ids[0], ID_BITS * axis as u32, ID_BITS, false),
        }
    }

    /// The three ids in one word, as a callee takes them.
    pub(super) fn packed_workitem_ids(&mut self) -> Word {
        let ids = self.inputs.workitem_ids;
        (1..3).filter(|&axis| ids[axis] != Word::Undef).fold(ids[0], |packed, axis| {
            let shifted = self.shift(ir::Op::Shl, ids[axis], Word::Const(ID_BITS * axis as u32));
            self.bitwise(ir::Op::Or, packed, shifted)
        })
    }

    pub(super) fn input(&mut self, inst: Value, intrinsic: Intrinsic) {
        use Intrinsic::*;
        let words: Words = match intrinsic {
            WorkitemIdX | WorkitemIdY | WorkitemIdZ => {
                [self.workitem_id(intrinsic as usize - WorkitemIdX as usize)][..].into()
            }
            WorkgroupIdX | WorkgroupIdY | WorkgroupIdZ => {
                [self.workgroup_id(intrinsic as usize - WorkgroupIdX as usize)][..].into()
            }
            WaveId if self.target.has(Feature::ArchitectedSgprs) => {
                [self.bit_field(Word::Reg(Reg::ttmp(8, 1)), 25, 5, false)][..].into()
            }
            WaveSize => [Word::Const(self.target.wave_size.into())][..].into(),
            StaticLdsSize => [self.inputs.dynamic_lds][..].into(),
            KernargPtr if self.function.is_kernel() => self.inputs.kernarg[..].into(),
            KernargPtr => [Word::ZERO; 2][..].into(),
            ImplicitArgPtr => self.implicit_args()[..].into(),
            DispatchPtr => self.inputs.dispatch[..].into(),
            DispatchId => self.inputs.dispatch_id[..].into(),
            QueuePtr => self.inputs.queue[..].into(),
            _ => return self.unsupported(inst),
        };
        self.define(inst, &words);
    }

    /// The lane's private address that the stack pointer stands for.
    pub(super) fn unscaled_stack_pointer(&mut self, pointer: Word) -> Word {
        self.shift(ir::Op::LShr, pointer, Word::Const(abi::stack_scale(self.target).ilog2()))
    }
}
