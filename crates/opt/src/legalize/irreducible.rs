//! Gives each cycle with several entries one header, which dispatches to them by number.
//!
//! No value needs a new phi: each entry could be reached without passing through the cycle, so
//! whatever dominated a block before still does. The cost is the size of the function times the
//! depth of its loops, and a reducible function pays only for the test.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use wavesmith_ir::analysis::{Dominators, reverse_postorder};
use wavesmith_ir::{Block, Builder, Function, Op, Type, Value};

use crate::remove_unreachable_blocks;

/// Each new header ends in a `Switch`. Says whether anything changed.
pub(super) fn make_reducible(function: &mut Function) -> bool {
    if !is_irreducible(function) {
        return false;
    }
    remove_unreachable_blocks(function);
    let mut search = Search::default();
    let mut regions = vec![reverse_postorder(function)];
    while let Some(region) = regions.pop() {
        for mut cycle in search.cycles(function, &region) {
            let number = search.mark(&cycle);
            let is_outside = |block: Block| search.region[block] != number;
            let entries: Vec<Block> = cycle
                .iter()
                .copied()
                .filter(|&block| function.predecessors(block).any(is_outside))
                .collect();
            if entries.len() > 1 {
                let edge_blocks = add_dispatch(function, &entries);
                let is_inside = |&block: &Block| !function.predecessors(block).any(is_outside);
                cycle.extend(edge_blocks.into_iter().filter(is_inside));
            } else {
                cycle.retain(|block| !entries.contains(block));
            }
            regions.push(cycle);
        }
    }
    function.resolve_replacements();
    true
}

fn is_irreducible(function: &Function) -> bool {
    let goes_back =
        |block: Block| function.successors(block).any(|next| next.index() <= block.index());
    if !function.blocks.keys().any(goes_back) {
        return false;
    }
    let dominators = Dominators::compute(function);
    dominators.reverse_postorder().iter().any(|&block| {
        let retreats = |&next: &Block| dominators.rank(next) <= dominators.rank(block);
        function.successors(block).filter(retreats).any(|next| !dominators.dominates(next, block))
    })
}

/// Finds strongly connected components, by Kosaraju's two searches.
#[derive(Default)]
struct Search {
    /// The number of the last marking that took in each block.
    region: SecondaryMap<Block, u32>,
    markings: u32,
}

impl Search {
    fn mark(&mut self, blocks: &[Block]) -> u32 {
        self.markings += 1;
        blocks.iter().for_each(|&block| self.region[block] = self.markings);
        self.markings
    }

    /// Moves a block from one marking to the next, and says whether it was there.
    fn claim(&mut self, block: Block, from: u32) -> bool {
        let is_there = self.region[block] == from;
        self.region[block] += u32::from(is_there);
        is_there
    }

    /// The components of more than one block.
    fn cycles(&mut self, function: &Function, blocks: &[Block]) -> Vec<Vec<Block>> {
        let unseen = self.mark(blocks);
        self.markings += 2;
        let (mut postorder, mut stack) = (Vec::new(), Vec::new());
        for &root in blocks {
            stack.extend(self.claim(root, unseen).then_some((root, 0)));
            while let Some((block, next)) = stack.pop() {
                let Some(edge) = function.blocks[block].succs.get(next) else {
                    postorder.push(block);
                    continue;
                };
                stack.push((block, next + 1));
                stack.extend(self.claim(edge.block, unseen).then_some((edge.block, 0)));
            }
        }
        let mut cycles = Vec::new();
        for &root in postorder.iter().rev() {
            let mut component = Vec::from_iter(self.claim(root, unseen + 1).then_some(root));
            let mut next = 0;
            while let Some(&block) = component.get(next) {
                component.extend(
                    function.predecessors(block).filter(|&from| self.claim(from, unseen + 1)),
                );
                next += 1;
            }
            cycles.extend((component.len() > 1).then_some(component));
        }
        cycles
    }
}

/// Leads every edge into `entries` through a new header. Gives the blocks put on those edges.
fn add_dispatch(function: &mut Function, entries: &[Block]) -> Vec<Block> {
    let header = function.add_block();
    let edge_count: usize = entries.iter().map(|&entry| function.blocks[entry].preds.len()).sum();
    let (mut choices, mut edge_blocks) = (Vec::new(), Vec::new());
    // Entries share the header's phis: the nth phi of a type in each of them is the same one.
    let mut shared: FxHashMap<(Type, usize), usize> = FxHashMap::default();
    let mut columns: Vec<(Value, Vec<Value>)> = Vec::new();
    for (number, &entry) in entries.iter().enumerate() {
        let mut counts: FxHashMap<Type, usize> = FxHashMap::default();
        for phi in function.phis(entry).to_vec() {
            let ty = function.ty(phi);
            let nth = *counts.entry(ty).and_modify(|count| *count += 1).or_default();
            let column = *shared.entry((ty, nth)).or_insert_with(|| {
                let undef = function.undef(ty);
                columns.push((
                    Builder::new(function, header).emit(Op::Phi, ty, &[]),
                    vec![undef; edge_count],
                ));
                columns.len() - 1
            });
            let args = function.args(phi);
            columns[column].1[choices.len()..][..args.len()].copy_from_slice(args);
            function.replace(phi, columns[column].0);
        }
        for edge in function.blocks[entry].preds.clone() {
            // Splitting keeps an edge's place, so redirecting them all afterwards keeps the order.
            edge_blocks.push(function.split_edge(edge.block, edge.index as usize));
            choices.push(function.constant(Type::I32, number as u64));
        }
    }
    for &block in &edge_blocks {
        function.redirect_edge(block, 0, header);
    }
    for (phi, args) in columns {
        function.set_args(phi, &args);
    }
    let mut cases = vec![Builder::new(function, header).emit(Op::Phi, Type::I32, &choices)];
    cases.extend((1..entries.len()).map(|number| function.constant(Type::I32, number as u64)));
    Builder::new(function, header).emit(Op::Switch, Type::VOID, &cases);
    entries.iter().for_each(|&entry| function.add_edge(header, entry));
    edge_blocks
}
