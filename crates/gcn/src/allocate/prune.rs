//! Removes what selection left behind: copies within a file, trivial phis and dead code.
//!
//! Afterwards no two lists share storage, every `Copy` moves one temp, and a phi has two sources
//! or more.

use cranelift_entity::EntityRef;
use wavesmith_isa::{Feature, Reg, Target};

use crate::ssa::{Binding, Block, Function, InstId, Kind, Marks, Slot, Span, Temp};

pub(super) fn prune(function: &mut Function, target: Target) {
    let mut pruner = Pruner::new(function);
    pruner.survey(function);
    pruner.mark(function);
    pruner.sweep(function, target);
}

#[derive(Clone, Copy)]
enum Origin {
    Unknown,
    Inst(InstId),
    Phi(Span),
    /// A copy from another file.
    Copy(Temp),
    /// Another name for a temp of the same file.
    Same(Temp),
}

struct Pruner {
    origins: Vec<Origin>,
    /// The instruction that is glued to each one from before.
    glued_from: Vec<Option<InstId>>,
    live_temps: Vec<bool>,
    live_insts: Vec<bool>,
    roots: Vec<InstId>,
    /// Marking goes down through the temps. Those above this one that turn out to be needed wait
    /// in `pending`.
    cursor: usize,
    pending: Vec<Temp>,
}

impl Pruner {
    fn new(function: &Function) -> Self {
        let temps = function.temp_count as usize + 1;
        Self {
            origins: vec![Origin::Unknown; temps],
            glued_from: vec![None; function.insts.len()],
            live_temps: vec![false; temps],
            live_insts: vec![false; function.insts.len()],
            roots: Vec::new(),
            cursor: temps,
            pending: Vec::new(),
        }
    }

    #[inline]
    fn resolve(&self, mut temp: Temp) -> Temp {
        while let Origin::Same(other) = self.origins[temp.index()] {
            temp = other;
        }
        temp
    }

    fn survey(&mut self, function: &Function) {
        for data in function.blocks.values() {
            for phi in &data.phis {
                self.origins[phi.result.index()] = Origin::Phi(phi.sources);
                self.skip_if_trivial(function, phi.result);
            }
            let mut glued = None;
            for &id in &data.insts {
                let inst = &function.insts[id];
                if inst.kind == Kind::Copy {
                    self.survey_copy(function, id);
                    continue;
                }
                self.glued_from[id.index()] = glued;
                glued = inst.marks.contains(Marks::GLUED).then_some(id);
                let mut has_purpose = glued.is_some();
                function.results(id).for_each(|result| {
                    self.origins[result.index()] = Origin::Inst(id);
                    has_purpose = true;
                });
                if !has_purpose || inst.marks.intersects(Marks::KEPT | Marks::BOUNDARY) {
                    self.roots.push(id);
                }
            }
        }
        // What comes round a loop is known only now. Inner loops come first.
        for phi in function.blocks.values().rev().flat_map(|data| &data.phis) {
            self.skip_if_trivial(function, phi.result);
        }
    }

    fn survey_copy(&mut self, function: &Function, id: InstId) {
        for (result, source) in function.results(id).zip(function.sources(id)) {
            let source = self.resolve(source);
            self.origins[result.index()] = match source {
                _ if result.is_undefined() => continue,
                _ if source.is_undefined() => Origin::Same(Temp::undefined(result.file())),
                _ if source.file() == result.file() => Origin::Same(source),
                _ => Origin::Copy(source),
            };
        }
    }

    fn skip_if_trivial(&mut self, function: &Function, result: Temp) {
        let Origin::Phi(sources) = self.origins[result.index()] else { return };
        let resolved = function.temps(sources).iter().map(|&source| self.resolve(source));
        let mut others = resolved.filter(|&source| source != result);
        let first = others.next().unwrap_or(Temp::undefined(result.file()));
        if others.all(|source| source == first) {
            self.origins[result.index()] = Origin::Same(first);
        }
    }

    fn mark(&mut self, function: &Function) {
        for root in std::mem::take(&mut self.roots) {
            self.keep(function, root);
        }
        while let Some(index) = self.next_needed() {
            match self.origins[index] {
                Origin::Inst(id) => self.keep(function, id),
                Origin::Phi(sources) => function.temps(sources).iter().for_each(|&t| self.need(t)),
                Origin::Copy(source) => self.need(source),
                Origin::Unknown | Origin::Same(_) => {}
            }
        }
    }

    /// Temps are numbered as they were made, so this visits the instructions nearly in order.
    #[inline]
    fn next_needed(&mut self) -> Option<usize> {
        self.pending.pop().map(Temp::index).or_else(|| {
            self.cursor = self.live_temps[..self.cursor].iter().rposition(|&is_live| is_live)?;
            Some(self.cursor)
        })
    }

    /// Keeps an instruction, and the part of its glued run that comes before it.
    fn keep(&mut self, function: &Function, id: InstId) {
        let mut next = Some(id);
        while let Some(id) = next.filter(|id| !self.live_insts[id.index()]) {
            self.live_insts[id.index()] = true;
            function.sources(id).for_each(|source| self.need(source));
            next = self.glued_from[id.index()];
        }
    }

    #[inline]
    fn need(&mut self, temp: Temp) {
        let temp = self.resolve(temp);
        if !std::mem::replace(&mut self.live_temps[temp.index()], true)
            && temp.index() >= self.cursor
        {
            self.pending.push(temp);
        }
    }

    fn sweep(&self, function: &mut Function, target: Target) {
        let old = Pools {
            bindings: std::mem::take(&mut function.bindings),
            temps: std::mem::take(&mut function.temps),
        };
        function.bindings.reserve(old.bindings.len());
        function.temps.reserve(old.temps.len());
        let mut kept = Vec::with_capacity(function.insts.len());
        for block in function.blocks.keys() {
            self.sweep_phis(function, block, &old);
            let mut insts = std::mem::take(&mut function.blocks[block].insts);
            let mut open_run = 0;
            for &id in &insts {
                if function.insts[id].kind == Kind::Copy {
                    self.split_copy(function, id, &old, &mut kept);
                } else if self.live_insts[id.index()] {
                    if self.glued_from[id.index()].is_some() {
                        glue(function, &kept[open_run..]);
                    }
                    open_run = kept.len();
                    self.rebuild(function, id, &old, target);
                    kept.push(id);
                }
            }
            insts.clear();
            insts.extend_from_slice(&kept);
            kept.clear();
            function.blocks[block].insts = insts;
        }
    }

    fn sweep_phis(&self, function: &mut Function, block: Block, old: &Pools) {
        let Function { blocks, temps, .. } = function;
        blocks[block].phis.retain(|phi| self.live_temps[phi.result.index()]);
        for phi in &mut blocks[block].phis {
            phi.sources = self.relist(temps, &old.temps[phi.sources.range()]);
        }
    }

    #[inline]
    fn relist(&self, pool: &mut Vec<Temp>, list: &[Temp]) -> Span {
        let span = Span { start: pool.len() as u32, len: list.len() as u32 };
        pool.extend(list.iter().map(|&temp| self.resolve(temp)));
        span
    }

    fn split_copy(&self, function: &mut Function, id: InstId, old: &Pools, kept: &mut Vec<InstId>) {
        let (bindings, line) = (function.insts[id].bindings, function.insts[id].line);
        let results = old.bindings[bindings.range()].iter().filter(|binding| binding.written);
        for &result in results.flat_map(|binding| &old.temps[binding.temps.range()]) {
            if let Origin::Copy(source) = self.origins[result.index()]
                && self.live_temps[result.index()]
            {
                kept.push(function.copy(result, self.resolve(source), line));
            }
        }
    }

    fn rebuild(&self, function: &mut Function, id: InstId, old: &Pools, target: Target) {
        let inst = &mut function.insts[id];
        inst.marks -= Marks::GLUED;
        let start = function.bindings.len() as u32;
        for binding in &old.bindings[inst.bindings.range()] {
            let mut list = &old.temps[binding.temps.range()];
            if binding.slot == Slot::Dst(1) && self.may_drop(binding, list, target) {
                function.templates[id].dst[1] = Reg::NULL.into();
                list = &[];
            }
            let temps = self.relist(&mut function.temps, list);
            if binding.written {
                for temp in function.temps[temps.range()].iter_mut().filter(|t| t.is_undefined()) {
                    function.temp_count += 1;
                    *temp = Temp::new(function.temp_count, temp.file());
                }
            }
            function.bindings.push(Binding { temps, ..*binding });
        }
        inst.bindings.start = start;
    }

    /// An unused carry can go to the null register.
    fn may_drop(&self, binding: &Binding, list: &[Temp], target: Target) -> bool {
        let unused = |temp: &Temp| temp.is_undefined() || !self.live_temps[temp.index()];
        target.has(Feature::NullReg)
            && binding.fixed.is_none()
            && list.iter().all(|temp| temp.is_scalar() && unused(temp))
    }
}

struct Pools {
    bindings: Vec<Binding>,
    temps: Vec<Temp>,
}

fn glue(function: &mut Function, insts: &[InstId]) {
    insts.iter().for_each(|&id| function.insts[id].marks |= Marks::GLUED);
}
