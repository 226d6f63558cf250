//! Intrinsics that move data between lanes. Those that take any type work word by word.

use wavesmith_ir::{self as ir, FloatPredicate, IntPredicate, Intrinsic, Value};
use wavesmith_isa::{Dpp, DppControl, Feature, Form, Inst, Op, Operand, Reg, slot};

use super::Selector;
use super::flow::Condition;
use super::word::{Pair, Word, Words, sources};
use crate::ssa::{File, Marks, Slot, Temp};

/// LLVM's number for the first integer predicate.
const FIRST_INTEGER_PREDICATE: u32 = 32;

impl Selector<'_> {
    /// Defines `inst` by applying `each` to the corresponding words of some values.
    fn by_word<const N: usize>(
        &mut self,
        inst: Value,
        values: [Value; N],
        mut each: impl FnMut(&mut Self, [Word; N]) -> Word,
    ) {
        if self.function.ty(inst) == ir::Type::I1 {
            return self.unsupported(inst);
        }
        let lists = values.map(|value| self.words(value));
        let words: Words = (0..lists[0].len())
            .map(|at| each(self, std::array::from_fn(|list| lists[list][at])))
            .collect();
        self.define(inst, &words);
    }

    /// Appends an instruction with one result, in the vector file unless it reads a lane.
    fn lane_instruction(
        &mut self,
        template: Inst,
        sources: &[(usize, Temp)],
        old: Option<Word>,
    ) -> Word {
        let old = old.map(|word| self.fresh(word, File::Vector));
        let mut lists: smallvec::SmallVec<[(Slot, &[Temp]); 4]> = sources
            .iter()
            .map(|(at, temp)| (Slot::Src(*at as u8), std::slice::from_ref(temp)))
            .collect();
        lists.push((Slot::Unnamed, old.as_slice()));
        let file = if template.op == Op::V_READLANE_B32 { File::Scalar } else { File::Vector };
        let (id, words) = self.assemble(template, (1, file), &lists, Some(Slot::Unnamed));
        self.append(id, Marks::empty());
        words[0]
    }

    /// Puts a uniform word in a source slot, as an inline constant or a scalar register.
    fn scalar_source(
        &mut self,
        template: &mut Inst,
        at: usize,
        word: Word,
    ) -> Option<(usize, Temp)> {
        match word
            .constant()
            .map(|bits| Operand::int(bits as i32))
            .filter(|operand| !operand.is_literal())
        {
            Some(inline) => template.src[at] = inline,
            None => return Some((at, self.promised_uniform(word))),
        }
        None
    }

    pub(super) fn read_first_lane(&mut self, inst: Value) {
        self.by_word(inst, self.args(inst), |this, [word]| {
            if word.is_scalar() { word } else { Word::Temp(this.fresh(word, File::Scalar)) }
        });
    }

    pub(super) fn read_lane(&mut self, inst: Value) {
        let [value, lane] = self.args(inst);
        let (lane, mut template) = (self.word(lane), Inst::bare(Op::V_READLANE_B32));
        let lane = self.scalar_source(&mut template, 1, lane);
        self.by_word(inst, [value], |this, [word]| match word {
            Word::Temp(temp) if !temp.is_scalar() => {
                let sources: smallvec::SmallVec<[_; 2]> =
                    [(0, temp)].into_iter().chain(lane).collect();
                this.lane_instruction(template, &sources, None)
            }
            _ => word,
        });
    }

    pub(super) fn write_lane(&mut self, inst: Value) {
        let [value, lane, old] = self.args(inst);
        let lane = self.word(lane);
        self.by_word(inst, [value, old], |this, [word, old]| {
            let mut template = Inst::bare(Op::V_WRITELANE_B32);
            let mut sources = [
                this.scalar_source(&mut template, 0, word),
                this.scalar_source(&mut template, 1, lane),
            ];
            let old = Word::Temp(this.fresh(old, File::Vector));
            // M0 may pick the lane without taking the constant bus.
            if sources[0].is_some()
                && this.target.constant_bus_limit(template.op) < 2
                && let Some((_, lane)) = sources[1].take()
            {
                let set_m0 = this.build(
                    Inst::new(Op::S_MOV_B32, &[Reg::M0.into()], &[]),
                    sources![Word::Temp(lane)],
                );
                this.append(set_m0.id, Marks::GLUED);
                template.src[1] = Reg::M0.into();
            }
            let sources: smallvec::SmallVec<[_; 2]> = sources.into_iter().flatten().collect();
            this.lane_instruction(template, &sources, Some(old))
        });
    }

    /// The modifiers of `llvm.amdgcn.update.dpp` or `mov.dpp`, from their last four arguments.
    fn dpp_modifiers(&mut self, inst: Value) -> Dpp {
        let args = *self.function.args(inst).last_chunk().expect("the verifier counts arguments");
        let [control, rows, banks, bound] = args.map(|arg| self.immediate(arg));
        let has_broadcast = self.target.has(Feature::DppBroadcast);
        let exists = match DppControl::from_bits(control) {
            Some(DppControl::RowShare(_)) => {
                !has_broadcast || self.target.has(Feature::UnifiedAgprs)
            }
            Some(DppControl::RowXmask(_)) => !has_broadcast,
            Some(DppControl::RowMirror | DppControl::RowHalfMirror) => true,
            Some(_) => control < DppControl::WaveShl1.bits() || has_broadcast,
            None => false,
        };
        if !exists {
            self.lacks(format_args!("the DPP control {control:#x}"));
        }
        Dpp {
            row_mask: rows as u8 & 15,
            bank_mask: banks as u8 & 15,
            bound_ctrl: bound != 0,
            ..Dpp::new(control)
        }
    }

    pub(super) fn dpp(&mut self, inst: Value, intrinsic: Intrinsic) {
        let [first, second] = self.args(inst);
        let (form, dpp) = match intrinsic {
            Intrinsic::MovDpp8 => (Form::Dpp8, Dpp::new(self.immediate(second))),
            _ => (Form::Dpp16, self.dpp_modifiers(inst)),
        };
        if !self.target.supports_form(Op::V_MOV_B32, form) {
            self.unsupported(inst);
        }
        let template = Inst { form, dpp, ..Inst::bare(Op::V_MOV_B32) };
        let writes_all = form == Form::Dpp8 || writes_every_lane(dpp);
        let source = if intrinsic == Intrinsic::UpdateDpp { second } else { first };
        self.by_word(inst, [first, source], |this, [old, word]| {
            let source = this.in_file(word, File::Vector);
            this.lane_instruction(
                template,
                &[(0, source)],
                Some(old).filter(|&old| !writes_all && old != Word::Undef),
            )
        });
    }

    /// A step of a reduction, which reads another lane's value itself rather than through a move.
    pub(super) fn with_dpp_source(&mut self, inst: Value) -> Option<Word> {
        let node = &self.function[inst];
        let &[left, right] = self.function.args(inst) else { return None };
        let moved = |value| {
            self.sole_use::<6>(value, ir::Op::Intrinsic(Intrinsic::UpdateDpp))
                .map(|args| (value, args[1]))
        };
        let ((dpp, source), other) =
            moved(left).zip(Some(right)).or_else(|| moved(right).zip(Some(left)))?;
        let op = match (node.op, node.ty) {
            (ir::Op::FAdd, ir::Type::F32) => Op::V_ADD_F32,
            (ir::Op::FMul, ir::Type::F32) => Op::V_MUL_F32,
            (ir::Op::FMin, ir::Type::F32) => Op::V_MIN_F32,
            (ir::Op::FMax, ir::Type::F32) => Op::V_MAX_F32,
            (ir::Op::Add, ir::Type::I32) => Op::V_ADD_NC_U32,
            (ir::Op::UMin, ir::Type::I32) => Op::V_MIN_U32,
            (ir::Op::UMax, ir::Type::I32) => Op::V_MAX_U32,
            (ir::Op::SMin, ir::Type::I32) => Op::V_MIN_I32,
            (ir::Op::SMax, ir::Type::I32) => Op::V_MAX_I32,
            _ => return None,
        };
        let dpp = self.dpp_modifiers(dpp);
        if !writes_every_lane(dpp) || !self.target.supports_form(op, Form::Dpp16) {
            return None;
        }
        let [source, other] =
            [source, other].map(|value| self.value_in_file(value, File::Vector)[0]);
        Some(self.lane_instruction(
            Inst { form: Form::Dpp16, dpp, ..Inst::bare(op) },
            &[(0, source), (1, other)],
            None,
        ))
    }

    pub(super) fn permute_rows(&mut self, inst: Value, op: Op) {
        let [old, source, low, high, fetch_inactive, bound] = self.args(inst);
        let op_sel = (self.immediate(fetch_inactive) | self.immediate(bound) << 1) as u8;
        let mut template = Inst { op_sel, ..Inst::bare(op) };
        let selectors = [(1, low), (2, high)].map(|(at, value)| {
            let word = self.word(value);
            self.scalar_source(&mut template, at, word)
        });
        self.by_word(inst, [old, source], |this, [old, word]| {
            let source = (0, this.in_file(word, File::Vector));
            let sources: smallvec::SmallVec<[_; 3]> =
                [source].into_iter().chain(selectors.into_iter().flatten()).collect();
            // With either flag, every active lane is written.
            this.lane_instruction(
                template,
                &sources,
                Some(old).filter(|&old| op_sel == 0 && old != Word::Undef),
            )
        });
    }

    pub(super) fn swap_wave_halves(&mut self, inst: Value) {
        self.by_word(inst, self.args(inst), |this, [word]| {
            let source = this.in_file(word, File::Vector);
            this.lane_instruction(Inst::bare(Op::V_PERMLANE64_B32), &[(0, source)], None)
        });
    }

    /// `v_permlane16_swap` and `v_permlane32_swap` write both of their operands.
    pub(super) fn swap_rows(&mut self, inst: Value, op: Op) {
        let [first, second, fetch_inactive, bound] = self.args(inst);
        let op_sel = (self.immediate(fetch_inactive) | self.immediate(bound) << 1) as u8;
        let old = [first, second].map(|value| self.value_in_file(value, File::Vector));
        let new = self.new_temps(2, File::Vector);
        let start = self.first_binding();
        self.bind_source(Slot::Unnamed, &old[0]);
        self.bind_source(Slot::Src(0), &old[1]);
        self.bind_result(Slot::Dst(0), &new[..1]).tied = Some(0);
        self.bind_result(Slot::Unnamed, &new[1..]).tied = Some(1);
        let id = self.close(crate::ssa::Kind::Real, Inst { op_sel, ..Inst::bare(op) }, start);
        self.append(id, Marks::empty());
        self.tuples
            .insert(inst, new.iter().map(|&temp| Words::from_slice(&[Word::Temp(temp)])).collect());
    }

    /// The permutes and the swizzle, which use the LDS crossbar but no memory.
    pub(super) fn through_lds(&mut self, inst: Value, op: Op) {
        let [first, second] = self.args(inst);
        let mut template = Inst::bare(op);
        let mut sources = smallvec::SmallVec::<[_; 2]>::new();
        sources.push((slot::ADDR, self.value_in_file(first, File::Vector)[0]));
        match op {
            Op::DS_SWIZZLE_B32 => template.offset = self.immediate(second) as i32 & 0xffff,
            _ => sources.push((slot::DATA, self.value_in_file(second, File::Vector)[0])),
        }
        let word = self.lane_instruction(template, &sources, None);
        self.define(inst, &[word]);
    }

    fn define_mask_as_integer(&mut self, inst: Value, mask: Pair) {
        let high = if self.target.is_wave64() { mask[1] } else { Word::ZERO };
        self.define(inst, &[mask[0], high]);
    }

    pub(super) fn ballot(&mut self, inst: Value) {
        let [value] = self.args(inst);
        let (node, condition) = (&self.function[value], self.condition(value));
        // A vector comparison has cleared the bits of the lanes that are inactive here.
        let is_exact = matches!(node.op, ir::Op::ICmp(_) | ir::Op::FCmp(_))
            && node.block == self.ir_block
            && !self.function.args(value).iter().all(|&arg| self.is_scalar(arg))
            && condition.mask[0].constant().is_none();
        let mask = if is_exact { condition.mask } else { self.active_lanes(Some(condition)) };
        self.define_mask_as_integer(inst, mask);
    }

    pub(super) fn inverse_ballot(&mut self, inst: Value) {
        let words = self.pair(self.function.arg(inst, 0));
        let words = words.map(|word| Word::Temp(self.promised_uniform(word)));
        self.define(inst, &words);
    }

    /// `llvm.amdgcn.icmp` and `fcmp`: a comparison and its ballot.
    pub(super) fn compare_mask(&mut self, inst: Value, intrinsic: Intrinsic) {
        use IntPredicate::*;
        let [left, right, predicate] = self.args(inst);
        let number = self.immediate(predicate);
        let integer = number
            .checked_sub(FIRST_INTEGER_PREDICATE)
            .and_then(|at| [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle].get(at as usize));
        let op = match (intrinsic, integer) {
            (Intrinsic::IntCompareMask, Some(&predicate)) => ir::Op::ICmp(predicate),
            (Intrinsic::FloatCompareMask, None) if number < 16 => {
                ir::Op::FCmp(FloatPredicate(number as u8))
            }
            _ => return self.fail(format_args!("{number} is not a predicate")),
        };
        let mask = self.compared(op, [left, right]);
        let mask = self.active_lanes(Some(Condition { mask, set: true }));
        self.define_mask_as_integer(inst, mask);
    }
}

fn writes_every_lane(dpp: Dpp) -> bool {
    dpp.bound_ctrl && dpp.row_mask == 15 && dpp.bank_mask == 15
}
