//! Calls, returns and what a callee receives, by LLVM's calling convention.

use wavesmith_ir::{self as ir, Extension, Param, Symbol, Type, Value};
use wavesmith_isa::{Feature, Inst, Op};

use super::Selector;
use super::flow::CONTROL;
use super::load_store::Transfer;
use super::word::{Field, Word, Words, sources};
use crate::abi::Needs;
use crate::abi::convention::{self as cc, Assigner, Place};
use crate::deferred::Deferred;
use crate::ssa::{File, Marks, Memory, Slot, Temp};

/// A temp, and the register that it must be in.
type Fixed = (Temp, u16);

/// The registers that a value is passed in: the bytes of a vector get one each.
fn register_count(ty: Type) -> usize {
    (if ty.element_bits() <= 8 { ty.lanes() } else { ty.dwords() }) as usize
}

impl Selector<'_> {
    fn registers_of(&mut self, value: Value, extension: Extension) -> Words {
        let (ty, signed) = (self.function.ty(value), extension == Extension::Sign);
        let word = match ty {
            Type::I1 => self.choose(
                value,
                &[if signed { Word::ONES } else { Word::Const(1) }],
                &[Word::ZERO],
            )[0],
            Type::I8 | Type::I16 if extension != Extension::None => self.extended(value, signed),
            _ if ty.is_vector() && ty.element_bits() == 8 => {
                let words = self.words(value);
                return (0..ty.lanes())
                    .map(|lane| self.lowered(Field::at(words[lane as usize / 4], lane % 4)))
                    .collect();
            }
            _ => return self.words(value),
        };
        Words::from_slice(&[word])
    }

    fn value_of_registers(&mut self, ty: Type, words: Words) -> Words {
        if ty == Type::I1 {
            let bit = self.bitwise(ir::Op::And, words[0], Word::Const(1));
            return self.wide(Op::V_CMP_NE_U32, sources![0, bit])[..].into();
        }
        if ty.element_bits() > 8 {
            return words;
        }
        let lane =
            |group: &[Word], at: usize| Field::low(group.get(at).copied().unwrap_or(Word::Undef));
        words
            .chunks(4)
            .map(|group| self.pack_fields(&[0, 1, 2, 3].map(|at| lane(group, at))))
            .collect()
    }

    fn stack_transfer(&mut self, base: Word, offset: u32, bytes: u32, writes: bool) -> Transfer {
        let mut pointer = self.private_pointer(base);
        pointer.offset = offset as i32;
        let memory = Memory { spaces: Memory::PRIVATE, writes, ..Memory::default() };
        let marks = if writes { Marks::KEPT } else { Marks::empty() };
        Transfer { pointer, bytes, align: 4, policy: Default::default(), memory, marks }
    }

    pub(super) fn receive_call(&mut self, values: &[Option<Value>]) {
        let (needs, first) = (self.abi.needs, self.first_binding());
        let if_needed = |need: Needs, register: u16| needs.intersects(need).then_some(register);
        self.inputs.return_address = self.incoming(File::Scalar, Some(cc::RETURN_ADDRESS));
        self.inputs.dispatch =
            self.incoming(File::Scalar, if_needed(Needs::DISPATCH_PTR, cc::DISPATCH_PTR));
        self.inputs.queue = self.incoming(File::Scalar, if_needed(Needs::QUEUE_PTR, cc::QUEUE_PTR));
        self.inputs.implicit_args =
            self.incoming(File::Scalar, if_needed(Needs::IMPLICIT_ARGS, cc::IMPLICIT_ARGS));
        self.inputs.dispatch_id =
            self.incoming(File::Scalar, if_needed(Needs::DISPATCH_ID, cc::DISPATCH_ID));
        let id_registers = if self.target.has(Feature::ArchitectedSgprs) { 0 } else { 3 };
        for axis in 0..id_registers {
            [self.inputs.group_ids[axis]] = self.incoming(
                File::Scalar,
                if_needed(Needs::group_id(axis), cc::GROUP_IDS + axis as u16),
            );
        }
        [self.inputs.dynamic_lds] =
            self.incoming(File::Scalar, if_needed(Needs::DYNAMIC_LDS, cc::DYNAMIC_LDS));
        [self.inputs.workitem_ids[0]] =
            self.incoming(File::Vector, if_needed(Needs::WORKITEM_IDS, cc::WORKITEM_IDS));

        let mut assigner = Assigner::new(self.target);
        let mut received = Vec::new();
        for param in &self.function.params {
            let places = assigner.assign(param, register_count(param.ty));
            let receive = |place: &Place| match *place {
                Place::Register(file, number) => self.incoming::<1>(file, Some(number))[0],
                Place::Stack(_) => Word::Undef,
            };
            received.push((places.iter().map(receive).collect::<Words>(), places));
        }
        self.close_entry(first);
        self.frame_size = assigner.stack_size();
        let stack_pointer = self.op(Op::S_MOV_B32, sources![cc::STACK_POINTER]);
        self.inputs.frame = self.unscaled_stack_pointer(stack_pointer);

        for ((value, param), (mut words, places)) in
            values.iter().zip(&self.function.params).zip(received)
        {
            let Some(value) = *value else { continue };
            for (word, place) in words.iter_mut().zip(places) {
                match place {
                    Place::Stack(offset) if param.by_value.is_some() => {
                        *word = self.add(self.inputs.frame, Word::Const(offset))
                    }
                    Place::Stack(offset) => {
                        let transfer = self.stack_transfer(self.inputs.frame, offset, 4, false);
                        *word = self.load_words(&transfer)[0];
                    }
                    Place::Register(..) => {}
                }
            }
            let words = self.value_of_registers(param.ty, words);
            self.define(value, &words);
        }
    }

    pub(super) fn return_from_function(&mut self, terminator: Value) {
        if self.function.is_kernel() {
            return self.append_plain(Inst::bare(Op::S_ENDPGM), CONTROL);
        }
        let extension = self.function.attributes.return_extension;
        let words: Vec<Word> = self
            .function
            .args(terminator)
            .iter()
            .flat_map(|&value| self.registers_of(value, extension))
            .collect();
        self.check_result_count(words.len());
        let mut fixed: Vec<Fixed> =
            self.all_fresh(&words, File::Vector).into_iter().zip(0..).collect();
        self.pass(
            &mut fixed,
            &self.inputs.return_address.clone(),
            File::Scalar,
            cc::RETURN_ADDRESS,
        );
        let first = self.bind_fixed(&fixed);
        self.close_deferred(Deferred::Return, Inst::bare(Op::S_SETPC_B64), first, CONTROL);
    }

    fn check_result_count(&mut self, registers: usize) {
        if registers > cc::RESULT_REGISTERS {
            self.fail(format_args!(
                "a result of {registers} registers must be returned through `sret`"
            ));
        }
    }

    fn pass(&mut self, fixed: &mut Vec<Fixed>, words: &[Word], file: File, first: u16) {
        fixed.extend(self.all_fresh(words, file).into_iter().zip(first..));
    }

    fn bind_fixed(&mut self, fixed: &[Fixed]) -> u32 {
        let first = self.first_binding();
        for &(temp, register) in fixed.iter().filter(|(temp, _)| !temp.is_undefined()) {
            self.bind_source(Slot::Unnamed, &[temp]).fixed = Some(register);
        }
        first
    }

    pub(super) fn call(&mut self, inst: Value) {
        let (function, node) = (self.function, &self.function[inst]);
        let (callee, args) = (function.arg(inst, 0), &function.args(inst)[1..]);
        let direct = match function.as_symbol(callee) {
            Some(Symbol::Function(id)) => Some(id),
            _ => None,
        };
        let Some(results) = self.result_types(inst, direct) else {
            return self.fail(
                "the results of this indirect call match no function whose address is taken",
            );
        };
        let params: Vec<Param> = match (node.imm as usize).checked_sub(1) {
            Some(list) => function.call_params[list].clone(),
            None => args.iter().map(|&arg| Param::new(function.ty(arg))).collect(),
        };
        let mut fixed = Vec::new();
        self.pass_arguments(args, &params, &mut fixed);
        self.pass_inputs(self.module.callee_needs(direct), &mut fixed);
        let address = self.value_in_file(callee, File::Scalar);
        self.pass(
            &mut fixed,
            &[Word::Temp(address[0]), Word::Temp(address[1])],
            File::Scalar,
            cc::RETURN_ADDRESS,
        );

        let count = results.iter().map(|&ty| register_count(ty)).sum();
        self.check_result_count(count);
        let (returned, first) = (self.new_temps(count, File::Vector), self.bind_fixed(&fixed));
        for (&temp, register) in returned.iter().zip(0..) {
            self.bind_result(Slot::Unnamed, &[temp]).fixed = Some(register);
        }
        self.close_deferred(
            Deferred::Call,
            Inst::bare(Op::S_SWAPPC_B64),
            first,
            CONTROL | Marks::ORDERED,
        );

        let mut returned = returned.into_iter().map(Word::Temp);
        let values = results.iter().map(|&ty| {
            self.value_of_registers(ty, returned.by_ref().take(register_count(ty)).collect())
        });
        let values = values.collect();
        self.define_results(inst, values);
    }

    pub(super) fn define_results(&mut self, inst: Value, values: Vec<Words>) {
        match &values[..] {
            [only] if self.function.ty(inst) != Type::TUPLE => self.define(inst, only),
            _ => drop(self.tuples.insert(inst, values)),
        }
    }

    fn result_types(&self, call: Value, direct: Option<ir::FuncId>) -> Option<Vec<Type>> {
        let function = self.function;
        match function.ty(call) {
            Type::VOID => Some(Vec::new()),
            Type::TUPLE => {
                let is_result = |&&inst: &&Value| {
                    function.op(inst) == ir::Op::Result && function.arg(inst, 0) == call
                };
                let used = function.blocks[self.ir_block].insts.iter().filter(is_result);
                let used: Vec<_> =
                    used.map(|&inst| (function[inst].imm as usize, function.ty(inst))).collect();
                self.module.callee_results(direct, &used)
            }
            ty => Some(vec![ty]),
        }
    }

    fn pass_arguments(&mut self, args: &[Value], params: &[Param], fixed: &mut Vec<Fixed>) {
        let mut assigner = Assigner::new(self.target);
        let mut stack_top = None;
        for (&arg, param) in args.iter().zip(params) {
            let places = assigner.assign(param, register_count(param.ty));
            for (word, place) in self.registers_of(arg, param.extension).into_iter().zip(places) {
                let offset = match place {
                    Place::Register(file, number) => {
                        self.pass(fixed, &[word], file, number);
                        continue;
                    }
                    Place::Stack(offset) => offset,
                };
                let top = *stack_top.get_or_insert_with(|| {
                    let scaled = self.deferred_result(Deferred::StackTop, 1);
                    self.unscaled_stack_pointer(Word::Temp(scaled[0]))
                });
                match param.by_value {
                    Some(bytes) => self.copy_to_stack(word, param.align, top, offset, bytes),
                    None => {
                        let transfer = self.stack_transfer(top, offset, 4, true);
                        self.store_words(&[word], &transfer);
                    }
                }
            }
        }
    }

    fn copy_to_stack(&mut self, source: Word, align: u32, top: Word, offset: u32, bytes: u32) {
        for start in (0..bytes).step_by(16) {
            let size = (bytes - start).min(16);
            let from = Transfer {
                align: align.clamp(1, 4),
                ..self.stack_transfer(source, start, size, false)
            };
            let words = self.load_words(&from);
            let to = self.stack_transfer(top, offset + start, size, true);
            self.store_words(&words, &to);
        }
    }

    fn pass_inputs(&mut self, needs: Needs, fixed: &mut Vec<Fixed>) {
        let pointers = [
            (Needs::DISPATCH_PTR, self.inputs.dispatch, cc::DISPATCH_PTR),
            (Needs::QUEUE_PTR, self.inputs.queue, cc::QUEUE_PTR),
            (Needs::DISPATCH_ID, self.inputs.dispatch_id, cc::DISPATCH_ID),
        ];
        for (_, words, register) in pointers.into_iter().filter(|row| needs.contains(row.0)) {
            self.pass(fixed, &words, File::Scalar, register);
        }
        if needs.contains(Needs::IMPLICIT_ARGS) {
            let words = self.implicit_args();
            self.pass(fixed, &words, File::Scalar, cc::IMPLICIT_ARGS);
        }
        for axis in (0..3).filter(|&axis| needs.contains(Needs::group_id(axis))) {
            self.pass(
                fixed,
                &[self.inputs.group_ids[axis]],
                File::Scalar,
                cc::GROUP_IDS + axis as u16,
            );
        }
        if needs.contains(Needs::DYNAMIC_LDS) {
            self.pass(fixed, &[self.inputs.dynamic_lds], File::Scalar, cc::DYNAMIC_LDS);
        }
        if needs.intersects(Needs::WORKITEM_IDS) {
            let ids = self.packed_workitem_ids();
            self.pass(fixed, &[ids], File::Vector, cc::WORKITEM_IDS);
        }
    }
}
