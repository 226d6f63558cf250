//! Phis. Vector ones stay on the lane edges. Scalar ones, and the masks of gathering blocks, are
//! parked until the wave gets to their block, with a phi wherever its paths meet on the way.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavesmith_ir::analysis::Uniformity;
use wavesmith_ir::{self as ir, Function, Intrinsic, Type, Value};
use wavesmith_isa::{Feature, Op, Target};

use super::Selector;
use super::flow::{Arrival, Condition};
use super::flow_plan::Gate;
use super::materialize::Temps;
use super::scalar_load::may_be_scalar;
use super::word::{Pair, Word, Words};
use crate::ssa::{Block, File, Phi, Span, Temp};

/// Lanes that wait at a block. `words` holds their mask if the block gathers, then its scalar phis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Parked {
    pub position: u32,
    words: Span,
}

/// The furthest block first.
pub type ParkedList = SmallVec<[Parked; 4]>;

/// Which phis go in vector registers: the divergent ones, and those that vector instructions feed.
pub struct PhiFiles {
    is_vector: Vec<bool>,
}

impl PhiFiles {
    pub fn compute(function: &Function, uniformity: &Uniformity, target: Target) -> Self {
        let blocks = uniformity.layout.order();
        let phis = || blocks.iter().flat_map(|&block| function.phis(block));
        if phis().next().is_none() {
            return Self { is_vector: Vec::new() };
        }
        let is_divergent = |index| !uniformity.is_uniform(Value::new(index));
        let mut is_vector: Vec<bool> = (0..function.value_count()).map(is_divergent).collect();
        // Two rounds see through a loop. A wrong guess only costs a move.
        for _ in 0..2 * usize::from(phis().any(|&phi| uniformity.is_uniform(phi))) {
            for &inst in blocks.iter().flat_map(|&block| &function.blocks[block].insts) {
                if !is_vector[inst.index()] {
                    let fed = function.args(inst).iter().any(|arg| is_vector[arg.index()]);
                    is_vector[inst.index()] = uses_vector_unit(function, inst, target, fed);
                }
            }
        }
        Self { is_vector }
    }
}

/// For a uniform instruction. `fed` says whether an argument is in a vector register.
fn uses_vector_unit(function: &Function, inst: Value, target: Target, fed: bool) -> bool {
    use ir::Op::*;
    let node = &function[inst];
    match node.op {
        _ if node.ty == Type::I1 => false,
        Load => !may_be_scalar(function, inst),
        FpToUi | FpToSi | Intrinsic(self::Intrinsic::ReadFirstLane | self::Intrinsic::ReadLane) => {
            false
        }
        Phi | Select | Bitcast | Vector | Extract | Freeze | FNeg | FAbs => fed,
        FAdd | FSub | FMul | Fma | FMin | FMax if node.ty == Type::F32 => {
            fed || !target.has(Feature::SaluFloat)
        }
        _ => fed || node.ty.is_float(),
    }
}

impl Selector<'_> {
    fn is_vector_phi(&self, phi: Value) -> bool {
        self.function.ty(phi) != Type::I1 && self.flow.phi_files.is_vector[phi.index()]
    }

    /// Whether each edge supplies only the bits of its own lanes.
    fn gathers_bits(&self, phi: Value) -> bool {
        let node = &self.function[phi];
        node.ty == Type::I1 && self.uniformity.joins(node.block) && !self.uniformity.is_uniform(phi)
    }

    fn gathers_lanes(&self, block: ir::Block) -> bool {
        self.flow.plans[block.index()].gate == Gate::Gather
    }

    /// What is parked at a block before any edge into it is taken.
    fn nothing_parked(&self, position: u32) -> Words {
        let block = self.uniformity.layout.order()[position as usize];
        let mask = if self.gathers_lanes(block) { self.width(Type::I1) } else { 0 };
        let mut words = Words::from_elem(Word::ZERO, mask);
        for &phi in self.function.phis(block).iter().filter(|&&phi| !self.is_vector_phi(phi)) {
            let word = if self.gathers_bits(phi) { Word::ZERO } else { Word::Undef };
            words.extend(std::iter::repeat_n(word, self.width(self.function.ty(phi))));
        }
        words
    }

    fn parked_words(&self, list: &[Parked], position: u32) -> Words {
        match list.iter().rev().find(|parked| parked.position == position) {
            Some(parked) => Words::from_slice(&self.pool[parked.words.range()]),
            None => self.nothing_parked(position),
        }
    }

    fn set_parked(&mut self, position: u32, words: &[Word]) {
        let span = Span { start: self.pool.len() as u32, len: words.len() as u32 };
        self.pool.extend_from_slice(words);
        let (list, parked) = (&mut self.flow.parked, Parked { position, words: span });
        match list.binary_search_by(|other| position.cmp(&other.position)) {
            Ok(at) => list[at] = parked,
            Err(at) => list.insert(at, parked),
        }
    }

    /// Parks at a successor the active lanes that meet the condition.
    pub(super) fn park(&mut self, successor: usize, condition: Option<Condition>) {
        let function = self.function;
        let edge = function.blocks[self.ir_block].succs[successor];
        let position = self.uniformity.layout.position(edge.block);
        let mut words = self.parked_words(&self.flow.parked, position);
        let (mut lanes, mut at) = (None, 0);
        let mut gather = |this: &mut Self, slots: &mut [Word], bits: Pair| {
            let so_far = [slots[0], slots[slots.len() - 1]];
            if bits[0].constant() == Some(0) {
                return;
            }
            let mut on_edge = || match condition {
                None if so_far[0] != Word::ZERO || bits[0] != Word::ONES => {
                    [Word::Reg(this.target.exec()); 2]
                }
                _ => *lanes.get_or_insert_with(|| this.active_lanes(condition)),
            };
            let on_edge = on_edge();
            let new = this.mask_logic(ir::Op::And, on_edge, bits);
            slots.copy_from_slice(&this.mask_logic(ir::Op::Or, so_far, new)[..slots.len()]);
        };
        if self.gathers_lanes(edge.block) {
            at = self.width(Type::I1);
            gather(self, &mut words[..at], [Word::ONES; 2]);
        }
        for &phi in function.phis(edge.block) {
            if self.is_vector_phi(phi) {
                continue;
            }
            let argument = function.arg(phi, edge.index as usize);
            let slots = &mut words[at..][..self.width(function.ty(phi))];
            at += slots.len();
            if self.gathers_bits(phi) {
                let bits = self.pair(argument);
                gather(self, slots, bits);
                continue;
            }
            for (slot, word) in slots.iter_mut().zip(self.words(argument)) {
                *slot = self.on_scalar_unit(word);
            }
        }
        self.set_parked(position, &words);
    }

    /// A uniform word, where the scalar unit can read it.
    pub(super) fn on_scalar_unit(&mut self, word: Word) -> Word {
        if word.is_scalar() { word } else { Word::Temp(self.in_file(word, File::Scalar)) }
    }

    /// Makes `self.flow.parked` what the arrivals at the current block have in common, with phis
    /// where they differ.
    pub(super) fn merge_parked(&mut self, arrivals: &[Arrival]) {
        let Some(first) = arrivals.first() else { return };
        self.flow.parked.clone_from(&first.parked);
        let differing = |arrival: &Arrival| {
            let only_in = |a: &ParkedList, b: &ParkedList| -> SmallVec<[u32; 4]> {
                a.iter()
                    .filter(|parked| !b.contains(parked))
                    .map(|parked| parked.position)
                    .collect()
            };
            only_in(&arrival.parked, &first.parked)
                .into_iter()
                .chain(only_in(&first.parked, &arrival.parked))
        };
        let mut positions: SmallVec<[u32; 4]> = arrivals[1..].iter().flat_map(differing).collect();
        positions.sort_unstable();
        positions.dedup();
        for position in positions {
            let incoming: SmallVec<[Words; 2]> = arrivals
                .iter()
                .map(|arrival| self.parked_words(&arrival.parked, position))
                .collect();
            let mut merged = incoming[0].clone();
            for (slot, word) in merged.iter_mut().enumerate() {
                if incoming.iter().any(|words| words[slot] != *word) {
                    let edges = arrivals.iter().zip(&incoming);
                    let sources: Temps =
                        edges.map(|(edge, words)| self.at_end_of(edge.from, words[slot])).collect();
                    *word = self.new_phi(File::Scalar, &sources);
                }
            }
            self.set_parked(position, &merged);
        }
    }

    fn at_end_of(&mut self, block: Block, word: Word) -> Temp {
        let current = std::mem::replace(&mut self.block, block);
        let temp = self.fresh(word, File::Scalar);
        self.block = current;
        temp
    }

    fn new_phi(&mut self, file: File, sources: &[Temp]) -> Word {
        let phi = Phi { result: self.ssa.new_temp(file), sources: self.ssa.list(sources) };
        self.ssa.blocks[self.block].phis.push(phi);
        Word::Temp(phi.result)
    }

    /// Gives the current loop header a phi for each parked word that an iteration may change: its
    /// own, and in a divergent loop those of the exits.
    pub(super) fn carry_round_loop(&mut self, preheader: Block) -> SmallVec<[u32; 4]> {
        let (layout, header) = (&self.uniformity.layout, self.ir_block);
        let mut carried = SmallVec::from_slice(&[self.position]);
        if let Some(id) =
            self.loops.headed_by(header).filter(|&id| self.uniformity.is_divergent_loop(id))
        {
            let targets =
                self.loops.blocks(id).iter().flat_map(|&block| self.function.successors(block));
            carried.extend(
                targets.map(|to| layout.position(to)).filter(|&to| to >= layout.end(header)),
            );
            carried.sort_unstable();
            carried.dedup();
        }
        for &position in &carried {
            let mut words = self.parked_words(&self.flow.parked, position);
            for word in &mut words {
                let sources = [self.at_end_of(preheader, *word), Temp::undefined(File::Scalar)];
                *word = self.new_phi(File::Scalar, &sources);
            }
            self.set_parked(position, &words);
        }
        carried
    }

    /// Adds the wave's back edge from `latch`, and unparks the header.
    pub(super) fn close_loop(&mut self, latch: Block) {
        let Some(open) = self.open_loops.last() else { return };
        let (header, carried) = (open.header, open.carried.clone());
        let mut phi = 0;
        for position in carried {
            for word in self.parked_words(&self.flow.parked, position) {
                let source = self.at_end_of(latch, word);
                self.ssa.temps[self.ssa.blocks[header].phis[phi].sources.start as usize + 1] =
                    source;
                phi += 1;
            }
        }
        self.flow.parked.pop();
        self.flow.wave_edges.push((latch, header));
    }

    /// Defines the current block's scalar phis from what was parked there, and gives its lanes if
    /// it gathers them.
    pub(super) fn define_scalar_phis(&mut self, parked: Option<Parked>) -> Pair {
        let words = self.parked_words(parked.as_slice(), self.position);
        let mut at = if self.gathers_lanes(self.ir_block) { self.width(Type::I1) } else { 0 };
        let lanes = if at == 0 { [Word::Undef; 2] } else { [words[0], words[at - 1]] };
        for &phi in self.function.phis(self.ir_block) {
            if !self.is_vector_phi(phi) {
                self.define(phi, &words[at..]);
                at += self.width(self.function.ty(phi));
            }
        }
        lanes
    }

    /// What an edge gives the vector phis of its target, in vector registers.
    pub(super) fn vector_phi_arguments(&mut self, successor: usize) -> Span {
        let function = self.function;
        let edge = function.blocks[self.ir_block].succs[successor];
        let mut temps = SmallVec::<[Temp; 32]>::new();
        for &phi in function.phis(edge.block) {
            if self.is_vector_phi(phi) {
                let words = self.words(function.arg(phi, edge.index as usize));
                temps.extend(self.all_fresh(&words, File::Vector));
            }
        }
        self.ssa.list(&temps)
    }

    pub(super) fn add_lane_edge(&mut self, successor: usize, from: Block, arguments: Span) {
        let to = self.function.blocks[self.ir_block].succs[successor].block;
        let position = self.uniformity.layout.position(to);
        let Some(open) = self.open_loops.last().filter(|_| position <= self.position) else {
            self.flow.lane_arrivals[position as usize].push((from, arguments));
            return;
        };
        let header = open.header;
        self.flow.lane_edges.push((from, header));
        let phis = &self.ssa.blocks[header].phis;
        for (phi, at) in phis[phis.len() - arguments.len as usize..].iter().zip(arguments.range()) {
            self.ssa.temps[phi.sources.start as usize + 1] = self.ssa.temps[at];
        }
    }

    pub(super) fn define_vector_phis(&mut self, is_header: bool) {
        let arrivals = std::mem::take(&mut self.flow.lane_arrivals[self.position as usize]);
        for &(from, _) in &arrivals {
            self.flow.lane_edges.push((from, self.block));
        }
        let mut slot = 0;
        for &phi in self.function.phis(self.ir_block) {
            if !self.is_vector_phi(phi) {
                continue;
            }
            let mut words = Words::new();
            for _ in 0..self.width(self.function.ty(phi)) {
                let mut sources: Temps =
                    arrivals.iter().map(|(_, list)| self.ssa.temps(*list)[slot]).collect();
                sources.extend(is_header.then_some(Temp::undefined(File::Vector)));
                words.push(match sources[..] {
                    [only] if only.is_undefined() => Word::Undef,
                    [only] => Word::Temp(only),
                    _ => self.new_phi(File::Vector, &sources),
                });
                slot += 1;
            }
            self.define(phi, &words);
        }
    }

    /// `And`, `Or` or `Xor` of two lane masks.
    pub(super) fn mask_logic(&mut self, op: ir::Op, left: Pair, right: Pair) -> Pair {
        let neutral = if op == ir::Op::And { Word::ONES } else { Word::ZERO };
        let is_neutral =
            |mask: Pair| mask[0] == neutral && (mask[1] == neutral || !self.target.is_wave64());
        let op = match op {
            _ if is_neutral(left) => return right,
            _ if is_neutral(right) => return left,
            ir::Op::And => self.for_masks(Op::S_AND_B32, Op::S_AND_B64),
            ir::Op::Or => self.for_masks(Op::S_OR_B32, Op::S_OR_B64),
            _ => self.for_masks(Op::S_XOR_B32, Op::S_XOR_B64),
        };
        self.wide(op, &[left.into(), right.into()])
    }
}
