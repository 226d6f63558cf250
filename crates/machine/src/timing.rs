//! How long instructions take for one wave, from the rates and latencies that AMD documents.
//!
//! The unit is the wave's issue slot: one cycle on RDNA, and four on GCN and CDNA, where a SIMD
//! serves a wave every fourth cycle. Memory figures are those of a hit in the nearest cache that
//! usually hits (L2 for vector memory). None was measured here.

use wavesmith_isa::{Family, Generation, Op, Reg, Target, Type};

use crate::code::{Code, Id};
use crate::effects::Class;
use crate::program::Program;
use crate::waits::{Counter, Stream, Wait, streams_of};

#[derive(Clone, Copy)]
pub(crate) struct Model {
    valu: u16,
    /// 32-bit integer multiplies, at a quarter of the rate on RDNA.
    multiply: u16,
    transcendental: u16,
    double: u16,
    salu: u16,
    scalar_memory: u16,
    lds: u16,
    vector_memory: u16,
    /// How long a WMMA holds the matrix unit.
    wmma: u16,
}

const GCN: Model = Model {
    valu: 1,
    multiply: 1,
    transcendental: 4,
    double: 1,
    salu: 1,
    scalar_memory: 12,
    lds: 16,
    vector_memory: 100,
    wmma: 0,
};

const RDNA: Model = Model {
    valu: 5,
    multiply: 8,
    transcendental: 10,
    double: 38,
    salu: 2,
    scalar_memory: 32,
    lds: 40,
    vector_memory: 320,
    wmma: 32,
};

impl Model {
    pub(crate) fn of(target: Target) -> Model {
        match target.generation() {
            Generation::Gfx12 if target.family() == Family::Gfx125 => Model { wmma: 8, ..RDNA },
            Generation::Gfx12 => Model { wmma: 16, ..RDNA },
            Generation::Gfx10 | Generation::Gfx11 => RDNA,
            _ => GCN,
        }
    }

    /// Slots from the issue of `id` to that of an instruction that uses its result.
    #[inline]
    pub(crate) fn latency(&self, code: &Code, id: Id) -> u16 {
        let class = code.class(id);
        if class.contains(Class::VALU) {
            let op = code.inst(id).op;
            match op {
                _ if class.intersects(Class::MATRIX) => self.matrix_slots(code, id) + 4,
                _ if self.double > self.valu && op.info().src[0] == Type::F64 => self.double,
                _ if class.contains(Class::TRANS) => self.transcendental,
                Op::V_MUL_LO_U32 | Op::V_MUL_HI_U32 | Op::V_MUL_HI_I32 => self.multiply,
                Op::V_MAD_U64_U32 | Op::V_MAD_I64_I32 => self.multiply,
                _ => self.valu,
            }
        } else if class.contains(Class::SALU) {
            self.salu
        } else if class.contains(Class::VMEM) {
            self.vector_memory
        } else if class.contains(Class::SMEM) {
            self.scalar_memory
        } else {
            self.lds
        }
    }

    /// How long a matrix instruction keeps the next one from starting.
    #[inline]
    pub(crate) fn matrix_slots(&self, code: &Code, id: Id) -> u16 {
        match code.effects(id).passes {
            0 => self.wmma,
            passes => passes.into(),
        }
    }
}

/// A loop is taken to run this many times.
const TRIPS: u64 = 8;
const DEEPEST_LOOP: u32 = 4;

/// What the model says of a finished program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Estimate {
    pub cycles: u64,
    /// No order of each block's instructions, with whatever registers, takes fewer cycles.
    pub lower_bound: u64,
}

pub fn estimate(target: &Target, program: &Program) -> Estimate {
    let code = Code::new(*target, program.clone());
    Estimate { cycles: cycles(&code), lower_bound: weighted(&code, |ids| least_slots(&code, ids)) }
}

/// The modelled cycles of finished code: every block once in layout order, loops [`TRIPS`] times.
pub(crate) fn cycles(code: &Code) -> u64 {
    let mut wave = Wave::new(code.target);
    weighted(code, |ids| {
        let start = wave.now;
        ids.iter().for_each(|&id| _ = wave.issue(code, id));
        wave.now - start
    })
}

fn weighted(code: &Code, mut slots_of_block: impl FnMut(&[Id]) -> u64) -> u64 {
    let loop_ends = code.loop_ends(&code.layout);
    let (mut total, mut open_loops) = (0, Vec::new());
    for (block, ids) in code.layout.blocks().enumerate() {
        open_loops.retain(|&end| end as usize > block);
        open_loops.extend(Some(loop_ends[block]).filter(|&end| end > 0));
        total += slots_of_block(ids) * TRIPS.pow((open_loops.len() as u32).min(DEEPEST_LOOP));
    }
    total * cycles_per_slot(code.target)
}

/// When each instruction issues if every block runs once, and then when the last is over.
pub(crate) fn issue_cycles(code: &Code) -> Vec<u64> {
    let mut wave = Wave::new(code.target);
    let mut slots: Vec<u64> = code.layout.order.iter().map(|&id| wave.issue(code, id)).collect();
    slots.push(wave.now);
    slots.iter_mut().for_each(|slot| *slot *= cycles_per_slot(code.target));
    slots
}

fn cycles_per_slot(target: Target) -> u64 {
    if target.generation() >= Generation::Gfx10 { 1 } else { 4 }
}

/// The longest of: issuing a block's work, feeding the matrix unit, and its chain of results.
fn least_slots(code: &Code, ids: &[Id]) -> u64 {
    let model = Model::of(code.target);
    let mut ready = [0u64; Reg::LIMIT];
    let (mut issued, mut chain, mut matrix, mut longest_matrix) = (0, 0, 0, 0);
    for &id in ids.iter().filter(|&&id| !code.is(id, Class::HINT | Class::WAIT | Class::S_NOP)) {
        let read = code.accesses(id).iter().filter(|access| access.reads());
        let start = read.flat_map(|access| &ready[access.units()]).copied().max().unwrap_or(0);
        let end = start + u64::from(model.latency(code, id));
        let written = code.accesses(id).iter().filter(|access| access.writes());
        written.for_each(|access| ready[access.units()].fill(end));
        (issued, chain) = (issued + 1, chain.max(start + 1));
        if code.is(id, Class::MATRIX) {
            let slots = u64::from(model.matrix_slots(code, id));
            (matrix, longest_matrix) = (matrix + slots, longest_matrix.max(slots));
        }
    }
    chain.max(issued).max(matrix - longest_matrix)
}

/// One wave that issues in order.
struct Wave {
    model: Model,
    now: u64,
    matrix_free: u64,
    ready: [u64; Reg::LIMIT],
    /// When each access on each counter ends.
    ends: [Vec<u64>; Counter::ALL.len()],
}

impl Wave {
    fn new(target: Target) -> Wave {
        let model = Model::of(target);
        Wave { model, now: 0, matrix_free: 0, ready: [0; Reg::LIMIT], ends: Default::default() }
    }

    /// Gives the slot in which it issues.
    fn issue(&mut self, code: &Code, id: Id) -> u64 {
        let (class, inst) = (code.class(id), code.inst(id));
        if class.contains(Class::HINT) {
            return self.now;
        }
        let read = code.accesses(id).iter().filter(|access| access.reads());
        self.now =
            read.flat_map(|access| &self.ready[access.units()]).fold(self.now, |a, &b| a.max(b));
        let wait = class.contains(Class::WAIT).then(|| Wait::decode(inst, code.target)).flatten();
        for (counter, ends) in Counter::ALL.into_iter().zip(&self.ends) {
            let left = wait.and_then(|wait| wait.get(counter));
            let awaited = left.and_then(|left| ends.iter().rev().nth(left.into()));
            self.now = self.now.max(awaited.copied().unwrap_or(0));
        }
        if class.intersects(Class::MATRIX) {
            self.now = self.now.max(self.matrix_free);
            self.matrix_free = self.now + u64::from(self.model.matrix_slots(code, id));
        }
        let end = self.now + u64::from(self.model.latency(code, id));
        let streams = streams_of(inst, class, code.target);
        for stream in Stream::each(streams).filter(|stream| !stream.guards_sources()) {
            let ends = &mut self.ends[stream.counter(code.target) as usize];
            ends.push(end.max(ends.last().copied().unwrap_or(0)));
        }
        if streams == 0 {
            let written = code.accesses(id).iter().filter(|access| access.writes());
            written.for_each(|access| self.ready[access.units()].fill(end));
        }
        let issued = self.now;
        self.now += u64::from(code.effects(id).wait_states);
        issued
    }
}
