//! Inserts the copies that lists make unavoidable, so that scheduling and spilling can see them.
//!
//! Lists that share temps are laid over each other. A temp that does not fit, because it would
//! need two places or a place that another has, is copied or made again. Each phi also gets its
//! own instance of a constant.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesmith_isa::Target;

use super::alignment::Alignment;
use super::edit::{Definition, Insertions};
use crate::ssa::{Block, File, Function, InstId, Span, Temp};

/// The longest list that is laid out, and the longest run of lists laid over each other.
pub(super) const LONGEST: usize = 40;

pub(super) fn untangle(function: &mut Function, target: Target) {
    let mut untangler = Untangler {
        target,
        definitions: Definition::of_all(function),
        layout: Layout::new(function),
        tangles: Vec::new(),
        known: FxHashMap::default(),
        insertions: Insertions::default(),
        repeated: Vec::new(),
    };
    untangler.lay_out(function);
    untangler.place_copies(function);
    untangler.repeat_phi_constants(function);
    untangler.insertions.apply(function);
    remove_unused(function, &untangler.repeated);
}

type List = SmallVec<[Temp; 4]>;

/// A list that needs copies, with all its uses.
struct Tangle {
    old: List,
    new: List,
    first_use: (Block, usize),
    in_one_block: bool,
    line: u32,
}

struct Untangler {
    target: Target,
    definitions: Vec<Definition>,
    layout: Layout,
    tangles: Vec<Tangle>,
    /// Tangles by their list, and by their block too if they must not be shared.
    known: FxHashMap<(List, Option<Block>), usize>,
    insertions: Insertions,
    /// Constants that may have lost their last use.
    repeated: Vec<(Block, InstId)>,
}

impl Untangler {
    /// Results come first, since they cannot be replaced, and then the uses in the deepest loops.
    fn lay_out(&mut self, function: &mut Function) {
        let mut uses = Vec::with_capacity(function.insts.len());
        for (block, data) in function.blocks.iter() {
            for (place, &inst) in data.insts.iter().enumerate() {
                for binding in function.bindings(inst) {
                    let list = function.temps(binding.temps);
                    if !(2..=LONGEST).contains(&list.len()) {
                        continue;
                    } else if binding.written {
                        self.layout.add_fresh(list, self.alignment(list));
                    } else if binding.fixed.is_none() {
                        uses.push((Reverse(data.loop_depth), block, place, binding.temps));
                    }
                }
            }
        }
        uses.sort_by_key(|&(depth, ..)| depth);
        for (_, block, place, span) in uses {
            let list = function.temps(span);
            if !self.layout.holds(list, self.alignment(list)) {
                self.lay_out_use(function, block, place, span);
            }
        }
    }

    fn alignment(&self, list: &[Temp]) -> Alignment {
        Alignment::of_list(self.target, list[0].file(), list.len())
    }

    fn last_definition(&self, list: &[Temp]) -> Definition {
        list.iter().map(|temp| self.definitions[temp.index()]).max().unwrap_or_default()
    }

    fn lay_out_use(&mut self, function: &mut Function, block: Block, place: usize, span: Span) {
        let old = List::from_slice(function.temps(span));
        let depth = |block: Block| function.blocks[block].loop_depth;
        let leaves_loop = depth(self.last_definition(&old).block) > depth(block);
        let key = (old, leaves_loop.then_some(block));
        if let Some(&index) = self.known.get(&key) {
            let tangle = &mut self.tangles[index];
            tangle.in_one_block &= tangle.first_use.0 == block;
            function.temps[span.range()].copy_from_slice(&tangle.new);
            return;
        }
        let (old, mut new) = (key.0.clone(), key.0.clone());
        let alignment = self.alignment(&old);
        self.layout.add(&mut new, alignment, |file| function.new_temp(file));
        if new != old {
            function.temps[span.range()].copy_from_slice(&new);
            let line = function.insts[function.blocks[block].insts[place]].line;
            self.known.insert(key, self.tangles.len());
            let first_use = (block, place);
            self.tangles.push(Tangle { old, new, first_use, in_one_block: true, line });
        }
    }

    /// Copies go just before their use, unless that is in a deeper loop or there are several.
    fn place_copies(&mut self, function: &mut Function) {
        for tangle in std::mem::take(&mut self.tangles) {
            let last = self.last_definition(&tangle.old);
            let depth = |block: Block| function.blocks[block].loop_depth;
            let (block, place) = match tangle.first_use {
                (block, _) if tangle.in_one_block && depth(block) <= depth(last.block) => {
                    tangle.first_use
                }
                _ => (last.block, last.place_after(function, tangle.old[0])),
            };
            for (&old, &new) in tangle.old.iter().zip(&tangle.new).filter(|(old, new)| old != new) {
                let repeat = self.repeat(function, old, new);
                let inst = repeat.unwrap_or_else(|| function.copy(new, old, tangle.line));
                self.insertions.add(block, place, inst);
            }
        }
    }

    fn constant(&self, function: &Function, temp: Temp) -> Option<InstId> {
        self.definitions[temp.index()].inst(function).filter(|&inst| function.is_repeatable(inst))
    }

    fn repeat(&mut self, function: &mut Function, old: Temp, new: Temp) -> Option<InstId> {
        let inst = self.constant(function, old)?;
        self.repeated.push((self.definitions[old.index()].block, inst));
        Some(function.repeat(inst, new))
    }

    fn repeat_phi_constants(&mut self, function: &mut Function) {
        for block in function.blocks.keys() {
            for index in 0..function.blocks[block].phis.len() {
                let phi = function.blocks[block].phis[index];
                let file = phi.result.file();
                for (edge, entry) in phi.sources.range().enumerate() {
                    let old = function.temps[entry];
                    if self.constant(function, old).is_none() {
                        continue;
                    }
                    let new = function.new_temp(file);
                    function.temps[entry] = new;
                    let pred = function.graph(file).preds(block)[edge];
                    let home = home_of_constant(function, pred, file);
                    let inst = self.repeat(function, old, new);
                    inst.into_iter()
                        .for_each(|i| self.insertions.add(home, function.end_of(home), i));
                }
            }
        }
    }
}

/// A block that only stands for an edge should stay empty, so its constants go before the branch.
fn home_of_constant(function: &Function, pred: Block, file: File) -> Block {
    let data = &function.blocks[pred];
    let selects_lanes = file != File::Scalar && function.selects_lanes(pred);
    match function.graph(file).preds(pred)[..] {
        [above] if selects_lanes => above,
        [above]
            if data.insts.is_empty() && function.blocks[above].loop_depth <= data.loop_depth =>
        {
            above
        }
        _ => pred,
    }
}

fn remove_unused(function: &mut Function, candidates: &[(Block, InstId)]) {
    if candidates.is_empty() {
        return;
    }
    // Every entry of the pool is in use, so a temp with one entry is only defined.
    let mut entries = vec![0u32; function.temp_count as usize + 1];
    function.temps.iter().for_each(|temp| entries[temp.index()] += 1);
    let is_unused = |inst| function.results(inst).all(|result| entries[result.index()] == 1);
    let mut unused: Vec<_> = candidates.iter().copied().filter(|&(_, i)| is_unused(i)).collect();
    unused.sort_unstable();
    for run in unused.chunk_by(|a, b| a.0 == b.0) {
        let insts = &mut function.blocks[run[0].0].insts;
        insts.retain(|inst| run.binary_search_by_key(inst, |&(_, inst)| inst).is_err());
    }
}

/// Temps that must keep their distances: one for each place, with gaps.
#[derive(Clone, Copy)]
struct Row {
    temps: Span,
    alignment: Alignment,
}

struct Layout {
    rows: Vec<Row>,
    pool: Vec<Temp>,
    /// Each temp's row, counted from 1, and its place there.
    seats: Vec<(u32, u8)>,
}

impl Layout {
    fn new(function: &Function) -> Self {
        let seats = vec![(0, 0); function.temp_count as usize + 1];
        Self {
            rows: Vec::with_capacity(seats.len() / 4),
            pool: Vec::with_capacity(seats.len()),
            seats,
        }
    }

    fn add_fresh(&mut self, list: &[Temp], alignment: Alignment) {
        let temps = Span { start: self.pool.len() as u32, len: list.len() as u32 };
        self.pool.extend_from_slice(list);
        self.rows.push(Row { temps, alignment });
        for (temp, place) in list.iter().zip(0..).filter(|(temp, _)| !temp.is_undefined()) {
            if let Some(seat) = self.seats.get_mut(temp.index()) {
                *seat = (self.rows.len() as u32, place);
            }
        }
    }

    /// Whether the list is part of a row already. If so, that row takes on its alignment.
    fn holds(&mut self, list: &[Temp], alignment: Alignment) -> bool {
        let (row @ 1.., place) = self.seats[list[0].index()] else { return false };
        let row = &mut self.rows[row as usize - 1];
        let fits = self.pool[row.temps.range()][place.into()..].starts_with(list);
        let met = row.alignment.meet(alignment.moved(-i32::from(place))).filter(|_| fits);
        met.inspect(|&met| row.alignment = met).is_some()
    }

    /// Joins the rows of the list's temps into one, replacing the temps whose rows do not fit.
    fn add(
        &mut self,
        list: &mut [Temp],
        mut alignment: Alignment,
        mut fresh: impl FnMut(File) -> Temp,
    ) {
        let gap = Temp::undefined(list[0].file());
        let mut window = [gap; 3 * LONGEST];
        window[LONGEST..][..list.len()].copy_from_slice(list);
        let (mut low, mut high) = (LONGEST, LONGEST + list.len());
        let mut joined = SmallVec::<[(u32, usize); 8]>::new();
        for index in 0..list.len() {
            let temp = list[index];
            let (row, place) = self.seats[temp.index()];
            let start = LONGEST + index - usize::from(place);
            let fits = match joined.iter().find(|&&(other, _)| other == row) {
                _ if temp.is_undefined() => true,
                _ if row == 0 => !list[..index].contains(&temp),
                Some(&(_, at)) => at == start,
                None => {
                    let Row { temps, alignment: own } = self.rows[row as usize - 1];
                    let temps = &self.pool[temps.range()];
                    let (from, to) = (low.min(start), high.max(start + temps.len()));
                    let agrees = |(&a, &b): (&Temp, &Temp)| a == b || a == gap || b == gap;
                    let met =
                        alignment.meet(own.moved(LONGEST as i32 - start as i32)).filter(|_| {
                            to - from <= LONGEST && temps.iter().zip(&window[start..]).all(agrees)
                        });
                    if let Some(met) = met {
                        let seats = window[start..].iter_mut().zip(temps);
                        seats.filter(|(_, temp)| **temp != gap).for_each(|(to, temp)| *to = *temp);
                        (alignment, low, high) = (met, from, to);
                        joined.push((row, start));
                    }
                    met.is_some()
                }
            };
            if !fits {
                list[index] = fresh(temp.file());
                window[LONGEST + index] = list[index];
            }
        }
        self.add_fresh(&window[low..high], alignment.moved(low as i32 - LONGEST as i32));
    }
}
