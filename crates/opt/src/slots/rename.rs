//! Builds SSA form for the pieces: phis on iterated dominance frontiers, then a dominator walk.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavesmith_ir::analysis::Dominators;
use wavesmith_ir::{Block, Builder, Function, Op, Type, Value};

use super::{Origin, Slots, extension};

/// For each block, its new phis and the piece of each.
type NewPhis = Vec<Vec<(u32, Value)>>;

struct Renamer<'a> {
    slots: &'a Slots,
    current: Vec<Value>,
    /// The values that pieces had before the blocks now open changed them.
    undo: Vec<(u32, Value)>,
}

pub(super) fn rename(function: &mut Function, dominators: &Dominators, slots: &Slots) {
    let phis = place_phis(function, dominators, slots);
    let mut undefined: Option<Value> = None;
    let mut current = Vec::with_capacity(slots.pieces.len());
    for piece in &slots.pieces {
        let same = undefined.filter(|&value| function.ty(value) == piece.ty);
        current.push(*undefined.insert(same.unwrap_or_else(|| function.undef(piece.ty))));
    }
    let mut renamer = Renamer { slots, current, undo: Vec::new() };
    let mut open: Vec<(Block, usize)> = Vec::new();
    for &block in dominators.preorder() {
        while let Some((_, mark)) = open.pop_if(|(above, _)| !dominators.dominates(*above, block)) {
            for (piece, value) in renamer.undo.drain(mark..).rev() {
                renamer.current[piece as usize] = value;
            }
        }
        open.push((block, renamer.undo.len()));
        renamer.visit(&mut Builder::new(function, block), &phis[block.index()]);
        for at in 0..function.blocks[block].succs.len() {
            let edge = function.blocks[block].succs[at];
            for &(piece, phi) in &phis[edge.block.index()] {
                function.args_mut(phi)[edge.index as usize] = renamer.current[piece as usize];
            }
        }
    }
    function.resolve_replacements();
}

fn frontiers(function: &Function, dominators: &Dominators) -> Vec<SmallVec<[Block; 2]>> {
    let mut frontiers = vec![SmallVec::<[Block; 2]>::new(); function.blocks.len()];
    for &join in &dominators.reverse_postorder()[1..] {
        for pred in function.predecessors(join) {
            let mut runner = Some(pred);
            while let Some(block) = runner.filter(|_| runner != dominators.parent(join))
                && frontiers[block.index()].last() != Some(&join)
            {
                frontiers[block.index()].push(join);
                runner = dominators.parent(block);
            }
        }
    }
    frontiers
}

/// For each piece, the blocks that write it; none if no block reads it before writing it.
fn writers(function: &Function, order: &[Block], slots: &Slots) -> Vec<SmallVec<[Block; 4]>> {
    let mut writers = vec![SmallVec::<[Block; 4]>::new(); slots.pieces.len()];
    let mut crosses_blocks = vec![false; slots.pieces.len()];
    for &block in order {
        for &inst in &function.blocks[block].insts {
            let Some((origin, ty)) = access(function, inst, slots) else { continue };
            let is_store = function.op(inst) == Op::Store;
            for piece in slots.covered(origin, ty.bytes()) {
                if writers[piece].last() != Some(&block) {
                    crosses_blocks[piece] |= !is_store || origin.indexed_by.is_some();
                    writers[piece].extend(is_store.then_some(block));
                }
            }
        }
    }
    writers.iter_mut().zip(crosses_blocks).filter(|pair| !pair.1).for_each(|pair| pair.0.clear());
    writers
}

#[inline]
fn access(function: &Function, inst: Value, slots: &Slots) -> Option<(Origin, Type)> {
    let value = match function.op(inst) {
        Op::Load => inst,
        Op::Store => function.arg(inst, 1),
        _ => return None,
    };
    Some((slots.promoted(function.arg(inst, 0))?, function.ty(value)))
}

fn place_phis(function: &mut Function, dominators: &Dominators, slots: &Slots) -> NewPhis {
    let frontiers = frontiers(function, dominators);
    let mut phis: NewPhis = vec![Vec::new(); function.blocks.len()];
    let writers = writers(function, dominators.reverse_postorder(), slots);
    for (piece, mut pending) in (0..).zip(writers) {
        while let Some(block) = pending.pop() {
            for &join in &frontiers[block.index()] {
                if phis[join.index()].last().is_none_or(|last| last.0 != piece) {
                    let count = function.blocks[join].preds.len();
                    let args = SmallVec::<[Value; 4]>::from_elem(Value::default(), count);
                    let ty = slots.pieces[piece as usize].ty;
                    phis[join.index()].push((piece, function.create(join, Op::Phi, ty, &args, 0)));
                    pending.push(join);
                }
            }
        }
    }
    phis
}

impl Renamer<'_> {
    fn set(&mut self, piece: usize, value: Value) {
        self.undo.push((piece as u32, std::mem::replace(&mut self.current[piece], value)));
    }

    fn visit(&mut self, builder: &mut Builder, phis: &[(u32, Value)]) {
        let insts = std::mem::take(&mut builder.function.blocks[builder.block].insts);
        builder.function.blocks[builder.block].insts.reserve(insts.len() + phis.len());
        for &(piece, phi) in phis {
            builder.function[phi].line = builder.function[insts[0]].line;
            builder.keep(phi);
            self.set(piece as usize, phi);
        }
        for inst in insts {
            builder.line = builder.function[inst].line;
            match access(builder.function, inst, self.slots) {
                Some((origin, ty)) if builder.function.op(inst) == Op::Load => {
                    let value = self.load(builder, origin, ty);
                    builder.function.replace(inst, value);
                }
                Some((origin, _)) => {
                    let value = builder.function.resolve(builder.function.arg(inst, 1));
                    self.store(builder, origin, value);
                }
                None if self.slots.promoted(inst).is_some() => {}
                None => builder.keep(inst),
            }
        }
    }

    fn load(&mut self, builder: &mut Builder, origin: Origin, ty: Type) -> Value {
        let element = ty.element();
        let array =
            origin.indexed_by.map(|ptr_add| (ptr_add, self.array(builder, origin, element)));
        let lanes: SmallVec<[Value; 8]> = (0..ty.lanes())
            .map(|lane| {
                let origin = lane_origin(origin, element, lane);
                let Some((ptr_add, array)) = array else {
                    return self.read(builder, origin, element);
                };
                let index = element_index(builder, ptr_add, origin.offset, element);
                builder.emit(Op::Extract, element, &[array, index])
            })
            .collect();
        builder.vector(&lanes)
    }

    fn store(&mut self, builder: &mut Builder, origin: Origin, value: Value) {
        let ty = builder.function.ty(value);
        let element = ty.element();
        for lane in 0..ty.lanes() {
            let (origin, value) =
                (lane_origin(origin, element, lane), builder.extract(value, lane));
            let Some(ptr_add) = origin.indexed_by else {
                self.write(builder, origin, value);
                continue;
            };
            // A select for each element leaves them all as they were if the index is out of range.
            let index = element_index(builder, ptr_add, origin.offset, element);
            for (at, piece) in (0..).zip(self.slots.covered(origin, 0)) {
                let at = builder.function.constant(Type::I32, at);
                let is_hit = builder.icmp(wavesmith_ir::IntPredicate::Eq, index, at);
                let new = convert(builder, value, self.slots.pieces[piece].ty);
                let chosen = builder.select(is_hit, new, self.current[piece]);
                self.set(piece, chosen);
            }
        }
    }

    fn array(&self, builder: &mut Builder, origin: Origin, element: Type) -> Value {
        let pieces = &self.current[self.slots.covered(origin, 0)];
        let lanes: SmallVec<[Value; 16]> =
            pieces.iter().map(|&piece| convert(builder, piece, element)).collect();
        builder.vector(&lanes)
    }

    fn read(&self, builder: &mut Builder, origin: Origin, ty: Type) -> Value {
        let pieces = self.slots.covered(origin, ty.bytes());
        if pieces.len() == 1 {
            return convert(builder, self.current[pieces.start], ty);
        }
        let mut whole = builder.function.constant(Type::int(ty.bytes() * 8), 0);
        for piece in pieces {
            if builder.function.op(self.current[piece]) != Op::Undef {
                let part = convert(builder, self.current[piece], builder.function.ty(whole));
                let shift = (u64::from(self.slots.pieces[piece].offset) - origin.offset as u64) * 8;
                let part = builder.apply_constant(Op::Shl, part, shift);
                whole = builder.apply(Op::Or, &[whole, part]);
            }
        }
        convert(builder, whole, ty)
    }

    fn write(&mut self, builder: &mut Builder, origin: Origin, value: Value) {
        let bytes = builder.function.ty(value).bytes();
        for at in self.slots.covered(origin, bytes) {
            let piece = self.slots.pieces[at];
            let mut part = value;
            if let shift @ 1.. = (u64::from(piece.offset) - origin.offset as u64) * 8 {
                let whole = convert(builder, value, Type::int(bytes * 8));
                part = builder.apply_constant(Op::LShr, whole, shift);
            }
            let part = convert(builder, part, piece.ty);
            self.set(at, part);
        }
    }
}

fn lane_origin(origin: Origin, element: Type, lane: u32) -> Origin {
    Origin { offset: origin.offset.wrapping_add((lane * element.bytes()).into()), ..origin }
}

fn element_index(builder: &mut Builder, ptr_add: Value, offset: i64, element: Type) -> Value {
    let (node, size) = (builder.function[ptr_add], i64::from(element.bytes()));
    let index = builder.resize(extension(node.flags), Type::I32, builder.function.arg(ptr_add, 1));
    let scaled = builder.apply_constant(Op::Mul, index, (node.imm as i64 / size) as u64);
    builder.apply_constant(Op::Add, scaled, (offset / size) as u64)
}

/// The low bits of a scalar, or all of them and zeros above, as another type.
fn convert(builder: &mut Builder, value: Value, ty: Type) -> Value {
    let from = builder.function.ty(value);
    if from.bits() == ty.bits() {
        return builder.cast(Op::Bitcast, ty, value);
    }
    let bits = builder.cast(Op::Bitcast, from.as_int(), value);
    let resized = builder.resize(Op::ZExt, ty.as_int(), bits);
    builder.cast(Op::Bitcast, ty, resized)
}
