//! Turns short copies and fills of slots into loads and stores.

use rustc_hash::FxHashSet;
use wavesmith_ir::{Block, Builder, Function, Op, Type, Value};

const MAX_PARTS: u64 = 256;

pub(super) fn is_expandable(function: &Function, copy: Value) -> bool {
    let limit = MAX_PARTS * part_size(function, copy);
    function[copy].access().is_plain()
        && function.as_constant(function.arg(copy, 2)).is_some_and(|bytes| bytes <= limit)
}

/// A fill is made of dwords, as constants come apart and together at no cost.
fn part_size(function: &Function, copy: Value) -> u64 {
    let node = &function[copy];
    if node.op == Op::MemSet { 4 } else { node.access().align().min(8).into() }
}

pub(super) fn expand(function: &mut Function, copies: &[Value]) {
    let mut blocks: Vec<Block> = copies.iter().map(|&copy| function[copy].block).collect();
    blocks.dedup();
    let copies: FxHashSet<Value> = copies.iter().copied().collect();
    for block in blocks {
        let insts = std::mem::take(&mut function.blocks[block].insts);
        let mut builder = Builder::new(function, block);
        for inst in insts {
            if copies.contains(&inst) {
                expand_one(&mut builder, inst);
            } else {
                builder.keep(inst);
            }
        }
    }
}

/// All the loads come before the stores, so the two ranges may overlap.
fn expand_one(builder: &mut Builder, copy: Value) {
    let node = builder.function[copy];
    let [destination, source, length] = [0, 1, 2].map(|at| builder.function.arg(copy, at));
    let (length, largest) = (builder.function[length].imm, part_size(builder.function, copy));
    builder.line = node.line;
    let (mut parts, mut offset) = (Vec::new(), 0);
    while offset < length {
        let size = largest.min(1 << (length - offset).ilog2());
        let ty = Type::int(size as u32 * 8);
        let value = if node.op == Op::MemSet {
            let byte = builder.cast(Op::ZExt, ty, source);
            builder.apply_constant(Op::Mul, byte, 0x0101_0101)
        } else {
            let pointer = builder.offset(source, offset as i64);
            builder.load(ty, pointer, node.access().at_offset(offset))
        };
        parts.push((offset, value));
        offset += size;
    }
    for (offset, value) in parts {
        let pointer = builder.offset(destination, offset as i64);
        builder.store(pointer, value, node.access().at_offset(offset));
    }
}
