mod faults;
mod quality;
mod random;

use wavesmith_isa::{Inst, Op, Target};

use self::random::Generator;
use super::{Request, allocate};
use crate::ssa::{
    Binding, Block, BlockData, Edge, File, Function, Graph, InstId, Kind, Marks, Slot, Temp,
};

/// Builds machine SSA by hand. Results and sources fill the slots in order.
struct Builder {
    function: Function,
    block: Block,
    loop_depth: u16,
    wave_edges: Vec<Edge>,
    lane_edges: Vec<Edge>,
}

impl Builder {
    fn new() -> Self {
        let mut function = Function::default();
        let block = function.blocks.push(BlockData { has_lanes: true, ..BlockData::default() });
        Self { function, block, loop_depth: 0, wave_edges: Vec::new(), lane_edges: Vec::new() }
    }

    fn start(&mut self, wave_preds: &[Block], lane_preds: &[Block]) -> Block {
        let (has_lanes, loop_depth) = (!lane_preds.is_empty(), self.loop_depth);
        self.block =
            self.function.blocks.push(BlockData { has_lanes, loop_depth, ..BlockData::default() });
        wave_preds.iter().for_each(|&pred| self.wave_edges.push((pred, self.block)));
        lane_preds.iter().for_each(|&pred| self.lane_edges.push((pred, self.block)));
        self.block
    }

    fn temps(&mut self, file: File, len: usize) -> Vec<Temp> {
        (0..len).map(|_| self.function.new_temp(file)).collect()
    }

    fn add(&mut self, kind: Kind, op: Op, results: &[&[Temp]], sources: &[&[Temp]]) -> InstId {
        let start = self.function.bindings.len() as u32;
        for (lists, written) in [(results, true), (sources, false)] {
            for (list, index) in lists.iter().zip(0..) {
                let slot = if written { Slot::Dst(index) } else { Slot::Src(index) };
                let temps = self.function.list(list);
                let binding =
                    Binding { temps, slot, written, fixed: None, tied: None, early_clobber: false };
                self.function.bindings.push(binding);
            }
        }
        let id = self.function.new_inst(kind, Inst::bare(op), start, 1);
        self.function.insts[id].marks.set(Marks::KEPT | Marks::BOUNDARY, kind == Kind::Entry);
        self.function.blocks[self.block].insts.push(id);
        id
    }

    fn real(&mut self, op: Op, results: &[&[Temp]], sources: &[&[Temp]]) -> InstId {
        self.add(Kind::Real, op, results, sources)
    }

    fn bindings(&mut self, id: InstId) -> &mut [Binding] {
        &mut self.function.bindings[self.function.insts[id].bindings.range()]
    }

    fn end(&mut self) {
        let blocks = self.function.blocks.len();
        self.function.wave = Graph::new(blocks, &self.wave_edges);
        self.function.lane = Graph::new(blocks, &self.lane_edges);
        let id = self.real(Op::S_ENDPGM, &[], &[]);
        self.function.insts[id].marks = Marks::KEPT | Marks::BOUNDARY;
    }
}

fn target(name: &str) -> Target {
    Target::parse(name, "").unwrap()
}

const PROCESSORS: [&str; 6] = ["gfx803", "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100"];

/// `WAVESMITH_SEEDS` asks for more.
#[test]
fn random_functions_pass_the_checker() {
    let seeds = std::env::var("WAVESMITH_SEEDS").map_or(60, |text| text.parse().unwrap());
    let (mut scalar_spills, mut vector_spills) = (0, 0);
    for seed in 0..seeds {
        let target = target(PROCESSORS[seed as usize % PROCESSORS.len()]);
        let (mut function, request): (_, Request) = Generator::generate(seed, target);
        let result = allocate(&mut function, target, &request, &mut |_| {});
        let allocation = result.unwrap_or_else(|error| panic!("{function}\nseed {seed}: {error}"));
        scalar_spills += allocation.spilled_sgprs;
        vector_spills += allocation.spilled_vgprs;
    }
    assert!(scalar_spills > 0 && vector_spills > 0);
}
