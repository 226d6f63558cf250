//! Switches as trees of comparisons, and one block that returns.

use wavesmith_ir::{Block, Builder, Edge, Function, IntPredicate, Op, Type, Value};

use super::irreducible::make_reducible;
use crate::remove_unreachable_blocks;

/// Leaves no `Switch` and no cycle with several entries. Says whether anything changed.
pub fn normalize_control_flow(function: &mut Function) -> bool {
    if function.blocks.len() < 2 {
        return false;
    }
    let changed = lower_switches(function);
    if make_reducible(function) {
        lower_switches(function);
        return true;
    }
    changed
}

/// Leaves no `Unreachable` and at most one `Return`. Says whether anything changed.
pub fn unify_returns(function: &mut Function) -> bool {
    let is_exit = |op| matches!(op, Op::Return | Op::Unreachable);
    let exits: Vec<Block> = blocks_ending_in(function, is_exit).collect();
    if exits.len() < 2
        && exits.iter().all(|&block| function.op(function.terminator(block)) == Op::Return)
    {
        return false;
    }
    let (join, types) = (function.add_block(), function.returns.clone());
    let mut columns = vec![Vec::new(); types.len()];
    let mut line = 0;
    for block in exits {
        let exit = function.terminator(block);
        for (index, column) in columns.iter_mut().enumerate() {
            let result = function.args(exit).get(index).copied();
            column.push(result.unwrap_or_else(|| function.undef(types[index])));
        }
        function.blocks[block].insts.pop();
        line = function[exit].line;
        Builder { function, block, line }.jump(join);
    }
    let mut builder = Builder { function, block: join, line };
    let results: Vec<Value> =
        types.iter().zip(&columns).map(|(&ty, column)| builder.emit(Op::Phi, ty, column)).collect();
    builder.emit(Op::Return, Type::VOID, &results);
    true
}

fn blocks_ending_in(
    function: &Function,
    wanted: impl Fn(Op) -> bool,
) -> impl Iterator<Item = Block> {
    let ends =
        function.blocks.iter().filter_map(|(block, data)| Some((block, *data.insts.last()?)));
    ends.filter(move |&(_, last)| wanted(function.op(last))).map(|(block, _)| block)
}

fn lower_switches(function: &mut Function) -> bool {
    let blocks: Vec<Block> = blocks_ending_in(function, |op| op == Op::Switch).collect();
    for &block in &blocks {
        lower_switch(function, block);
    }
    if !blocks.is_empty() {
        remove_unreachable_blocks(function);
    }
    !blocks.is_empty()
}

/// Consecutive values, from `first` to `last`, that take the same edge.
#[derive(Clone, Copy)]
struct Range {
    first: u128,
    last: u128,
    edge: Edge,
}

fn lower_switch(function: &mut Function, block: Block) {
    let switch = function.terminator(block);
    let (value, default) = (function.arg(switch, 0), function.blocks[block].succs[0]);
    let edges = function.blocks[block].succs.iter().copied();
    let mut ranges: Vec<Range> = (function.args(switch).iter().zip(edges).skip(1))
        .filter(|(_, edge)| edge.block != default.block)
        .filter_map(|(&case, edge)| {
            function.as_wide_constant(case).map(|first| Range { first, last: first, edge })
        })
        .collect();
    ranges.sort_by_key(|range| range.first);
    ranges.dedup_by(|next, range| {
        let joins = range.edge.block == next.edge.block && next.first - range.last == 1;
        range.last = if joins { next.last } else { range.last };
        joins
    });
    let is_total = function.op(function.blocks[default.block].insts[0]) == Op::Unreachable;

    // The old edges stay on a spare block until the tree has copied their phi arguments.
    let (spare, line) = (function.add_block(), function[switch].line);
    function.move_successors(block, spare);
    function.blocks[block].insts.pop();
    let most = u128::MAX >> (128 - function.ty(value).bits());
    let mut tree = Tree {
        builder: Builder { function, block, line },
        value,
        default,
        is_total,
        taken: Vec::new(),
    };
    tree.search(&ranges, 0, most);
    let mut taken = tree.taken;
    taken.sort_by_key(|edge| edge.block);
    for edges in taken.chunk_by(|a, b| a.block == b.block) {
        for phi in function.phis(edges[0].block).to_vec() {
            let mut args = function.args(phi).to_vec();
            args.extend(edges.iter().map(|edge| function.arg(phi, edge.index as usize)));
            function.set_args(phi, &args);
        }
    }
    for successor in (0..function.blocks[spare].succs.len()).rev() {
        function.remove_edge(spare, successor);
    }
}

struct Tree<'f> {
    builder: Builder<'f>,
    value: Value,
    default: Edge,
    /// The default is unreachable.
    is_total: bool,
    /// The old edge that each new one stands for, in the order in which they were added.
    taken: Vec<Edge>,
}

impl Tree<'_> {
    /// Ends the current block, where the value is known to lie from `least` to `most`.
    fn search(&mut self, ranges: &[Range], least: u128, most: u128) {
        if let Some(edge) = self.only_edge(ranges, least, most) {
            self.taken.push(edge);
            return self.builder.jump(edge.block);
        }
        let (condition, sides) = if ranges.len() <= 3 {
            let Range { first, last, .. } = ranges[0];
            let rest = if first == least { last + 1 } else { least };
            (
                self.contains(first, last, least),
                [(&ranges[..1], first, last), (&ranges[1..], rest, most)],
            )
        } else {
            let (low, high) = ranges.split_at(ranges.len() / 2);
            let pivot = high[0].first;
            (
                self.compare(IntPredicate::Ult, self.value, pivot),
                [(low, least, pivot - 1), (high, pivot, most)],
            )
        };
        let direct = sides.map(|(ranges, least, most)| self.only_edge(ranges, least, most));
        let targets = direct
            .map(|edge| edge.map_or_else(|| self.builder.function.add_block(), |edge| edge.block));
        self.builder.branch(condition, targets[0], targets[1]);
        self.taken.extend(direct.iter().flatten());
        for side in (0..2).filter(|&side| direct[side].is_none()) {
            self.builder.block = targets[side];
            self.search(sides[side].0, sides[side].1, sides[side].2);
        }
    }

    fn only_edge(&self, ranges: &[Range], least: u128, most: u128) -> Option<Edge> {
        match ranges {
            [] => Some(self.default),
            [only] if self.is_total || (only.first, only.last) == (least, most) => Some(only.edge),
            _ => None,
        }
    }

    fn contains(&mut self, first: u128, last: u128, least: u128) -> Value {
        if first == last {
            return self.compare(IntPredicate::Eq, self.value, first);
        }
        if first == least {
            return self.compare(IntPredicate::Ule, self.value, last);
        }
        let start = self.constant(first);
        let offset = self.builder.apply(Op::Sub, &[self.value, start]);
        self.compare(IntPredicate::Ule, offset, last - first)
    }

    fn constant(&mut self, bits: u128) -> Value {
        let ty = self.builder.function.ty(self.value);
        self.builder.function.wide_constant(ty, bits)
    }

    fn compare(&mut self, predicate: IntPredicate, value: Value, bits: u128) -> Value {
        let constant = self.constant(bits);
        self.builder.icmp(predicate, value, constant)
    }
}
