//! Fits a function into its registers: schedules, spills if it must, plans, assigns and lowers.

use wavesmith_isa::{Feature, Reg};

use super::assign::{Assignment, NoRoom, assign};
use super::budget::{ACCUMULATOR, Budget, Counts, VECTOR};
use super::liveness::Liveness;
use super::lower::{Storage, lower};
use super::plan::{Plan, Style, plan};
use super::pressure;
use super::registers::{FILES, Mask, register};
use super::schedule::{Aim, Scheduler};
use super::spill::{Subject, spill};
use super::{Allocation, Error, RegSet, Request};
use crate::ssa::{File, Function};

struct Fitter<'a> {
    function: &'a mut Function,
    liveness: Liveness,
    peak: Counts,
    budget: Budget,
    request: &'a Request,
    storage: Storage,
    /// Registers that the spiller leaves empty, because alignment has proved to need them.
    slack: Counts,
}

/// How often a function is scheduled or spilled again because its tuples did not pack.
const RETREATS: u32 = 2;

pub(super) fn fit(
    function: &mut Function,
    liveness: Liveness,
    scheduler: Scheduler,
    budget: Budget,
    request: &Request,
    finished: &mut dyn FnMut(&'static str),
) -> Result<Allocation, Error> {
    let (storage, peak, slack) = (Storage::default(), [0; 3], [0; 3]);
    let mut fitter = Fitter { function, liveness, peak, budget, request, storage, slack };
    let mut planned = fitter.schedule(scheduler, finished);
    loop {
        let plan = match planned.take() {
            Some(plan) => plan,
            None => fitter.spill_and_plan(finished)?,
        };
        finished("plan registers");
        let Fitter { function, liveness, budget, .. } = &fitter;
        match assign(function, liveness, &plan, budget.target, request, fitter.allowed()) {
            Err(no_room) => fitter.loosen(no_room)?,
            Ok(assignment) if fitter.place_slots(&assignment) => {
                finished("assign registers");
                let Fitter { function, budget, storage, .. } = &mut fitter;
                let allocation = lower(function, &assignment, budget, request, storage);
                finished("lower copies");
                return Ok(allocation);
            }
            Ok(_) => {}
        }
    }
}

impl Fitter<'_> {
    fn allowed(&self) -> RegSet {
        self.budget.allowed(self.peak[ACCUMULATOR])
    }

    fn must_spill(&self, file: File) -> bool {
        let peak = self.peak[file as usize];
        let has_clobbers = || self.request.clobbers.iter().any(|set| *set != RegSet::default());
        peak != 0 && (peak > self.limit(file) || has_clobbers())
    }

    fn limit(&self, file: File) -> u32 {
        self.allowed().of(file).len().saturating_sub(self.slack[file as usize])
    }

    fn waves_at_peak(&self) -> u32 {
        self.budget.waves(self.peak[VECTOR], self.peak[ACCUMULATOR])
    }

    /// Returns the schedule's plan, unless there may be something to spill first.
    fn schedule(
        &mut self,
        scheduler: Scheduler,
        finished: &mut dyn FnMut(&'static str),
    ) -> Option<Plan> {
        if !self.request.schedule {
            self.peak = pressure::peak(self.function, &self.liveness, self.budget.target);
            return None;
        }
        let mut aim;
        (aim, self.peak) = scheduler.start(self.function, &self.budget, self.request);
        for retreats in 0.. {
            finished("schedule");
            if FILES.into_iter().any(|file| self.must_spill(file)) {
                break;
            }
            // Packing does not double the need, and the plan can have the graph's memory.
            if 2 * self.peak[VECTOR] < scheduler.ceiling(&self.budget, aim.waves) {
                drop(scheduler);
                return Some(self.plan(aim.waves));
            }
            let plan = self.plan(aim.waves);
            let needed = plan.used.count(File::Vector) + plan.unplanned[VECTOR].min(8);
            match scheduler.retreat(&self.budget, aim, self.peak[VECTOR], needed) {
                Some(next) if retreats < RETREATS => aim = next,
                _ => return Some(plan),
            }
            finished("plan registers");
            self.peak = scheduler.apply(self.function, &self.budget, self.request, aim);
        }
        None
    }

    /// VGPRs that spill anyway spill a little more: first so that reloads can start early, and
    /// then if tuples would otherwise need copies.
    fn spill_and_plan(&mut self, finished: &mut dyn FnMut(&'static str)) -> Result<Plan, Error> {
        let may_reorder = self.request.schedule && self.slack == [0; 3];
        let step = 2 + self.limit(File::Vector) / 64;
        if may_reorder && self.peak[VECTOR] > self.limit(File::Vector) {
            self.slack[VECTOR] = 2 * step;
        }
        let mut rounds = 0;
        loop {
            self.spill_all()?;
            finished("spill");
            let has_spilled = self.storage.vector.spilled != 0;
            if may_reorder && has_spilled && rounds == 0 {
                let scheduler = Scheduler::new(self.function, &self.liveness, &self.budget);
                let aim = Aim {
                    margin: step,
                    ..scheduler.first_aim(&self.budget, self.request.strategy)
                };
                self.peak = scheduler.apply(self.function, &self.budget, self.request, aim);
                finished("schedule");
            }
            let plan = self.plan(self.waves_at_peak());
            if plan.unplanned[VECTOR] <= step || !has_spilled || rounds == RETREATS {
                return Ok(plan);
            }
            self.slack[VECTOR] += step;
            rounds += 1;
        }
    }

    /// Scalars come first, since their slots take VGPRs.
    fn spill_all(&mut self) -> Result<(), Error> {
        for file in FILES {
            if !self.must_spill(file) {
                continue;
            }
            let (allowed, limit) = (self.allowed().of(file), self.limit(file));
            let (liveness, target, request) = (&self.liveness, self.budget.target, self.request);
            let subject = Subject { liveness, target, request, file, allowed };
            let Storage { scalar, vector, .. } = &mut self.storage;
            let slots = if file == File::Scalar { scalar } else { vector };
            if spill(self.function, &subject, limit, slots) {
                self.liveness = Liveness::compute(self.function)?;
                self.peak[file as usize] = self.peak[file as usize].min(limit.max(1));
                self.reserve_lanes()?;
            }
        }
        Ok(())
    }

    /// Sets VGPRs aside until their lanes can hold all scalar slots.
    fn reserve_lanes(&mut self) -> Result<(), Error> {
        let needed = self.storage.scalar.count.div_ceil(self.budget.target.wave_size.into());
        if self.storage.lane_vgprs.len() >= needed as usize {
            return Ok(());
        }
        let mut barred = Mask::EMPTY;
        self.request.clobbers.iter().for_each(|set| barred |= set.of(File::Vector));
        for binding in &self.function.bindings {
            let list = self.function.temps(binding.temps);
            if let Some(first) = binding.fixed.filter(|_| list.iter().any(|t| !t.is_scalar())) {
                barred.insert_run(first, list.len());
            }
        }
        while self.storage.lane_vgprs.len() < needed as usize {
            let number = (self.allowed().of(File::Vector) & !barred).first();
            let holder = Reg::vgpr(number.ok_or_else(|| shortage(File::Vector, 0))?, 1);
            self.storage.lane_vgprs.push(holder);
            self.budget.reserve(holder);
        }
        Ok(())
    }

    /// Plans with room between neighbours, unless that costs waves.
    fn plan(&self, waves: u32) -> Plan {
        let (budget, allowed) = (&self.budget, self.allowed());
        let attempt = |roomy_below| {
            let style = Style { allowed, roomy_below };
            plan(self.function, &self.liveness, budget.target, self.request, style)
        };
        let quality = |plan: &Plan| {
            let waves =
                budget.waves(plan.used.count(File::Vector), plan.used.count(File::Accumulator));
            (std::cmp::Reverse(plan.unplanned.iter().sum::<u32>()), waves)
        };
        let ceiling = budget.vgprs_for_waves(waves, self.peak[ACCUMULATOR]);
        let roomy = attempt(Some(ceiling as u16));
        if quality(&roomy) >= (std::cmp::Reverse(0), waves) {
            return roomy;
        }
        let tight = attempt(None);
        if quality(&tight) > quality(&roomy) { tight } else { roomy }
    }

    fn loosen(&mut self, NoRoom { file, line }: NoRoom) -> Result<(), Error> {
        let available = self.allowed().of(file).len();
        let slack = &mut self.slack[file as usize];
        if *slack >= available {
            return Err(shortage(file, line));
        }
        *slack = (2 * *slack + 2).max(available.saturating_sub(self.peak[file as usize]) + 1);
        Ok(())
    }

    /// Gives vector slots the AGPRs that are left. Returns false if the rest need a buffer resource
    /// in registers that are taken, which are then reserved for the next attempt.
    fn place_slots(&mut self, assignment: &Assignment) -> bool {
        let (budget, used) = (&self.budget, assignment.used);
        let holders = self.storage.lane_vgprs.iter().map(|holder| u32::from(holder.number()) + 1);
        let spares = if used.count(File::Accumulator) != 0 { 1 } else { 0 };
        let vgprs = holders.fold(used.count(File::Vector) + spares, u32::max);
        let mut free = budget.unreserved(File::Accumulator, budget.agprs(vgprs));
        free = free & !used.of(File::Accumulator);
        self.request.clobbers.iter().for_each(|set| free = free & !set.of(File::Accumulator));
        let agprs = free.iter().map(|number| register(File::Accumulator, number, 1));
        self.storage.agprs = agprs.take(self.storage.vector.count as usize).collect();

        let resource = Mask::run(0, 4);
        let needs_resource = self.storage.scratch_bytes() != 0
            && !budget.target.has(Feature::ArchitectedFlatScratch);
        if needs_resource && !(budget.sgprs() & resource).is_empty() {
            self.budget.reserve(Reg::sgpr(0, 4));
            return false;
        }
        true
    }
}

fn shortage(file: File, line: u32) -> Error {
    let name = ["SGPRs", "VGPRs", "AGPRs"][file as usize];
    Error { line, message: format!("an instruction needs more {name} than the function may use") }
}
