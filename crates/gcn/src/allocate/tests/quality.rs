//! What the allocator must achieve on small functions, beyond being right.

use wavesmith_isa::{Class, Op, Reg};

use super::{Builder, target};
use crate::allocate::{Allocation, Request, allocate};
use crate::ssa::{Block, File, InstId, Kind, Marks, Memory, Phi, Temp};

/// A kernel with a pointer in `s[0:1]` and an offset in `v0`.
struct Kernel {
    builder: Builder,
    base: Vec<Temp>,
    offset: Vec<Temp>,
}

impl Kernel {
    fn new() -> Self {
        let mut builder = Builder::new();
        let (base, offset) = (builder.temps(File::Scalar, 2), builder.temps(File::Vector, 1));
        let entry = builder.add(Kind::Entry, Op::S_NOP, &[&base, &offset], &[]);
        builder.bindings(entry).iter_mut().for_each(|binding| binding.fixed = Some(0));
        Self { builder, base, offset }
    }

    fn load(&mut self, len: usize, offset: i32) -> Vec<Temp> {
        let result = self.builder.temps(File::Vector, len);
        let id = self.builder.real(Op::GLOBAL_LOAD_B32, &[&result], &[&self.offset, &self.base]);
        let inst = &mut self.builder.function.insts[id];
        inst.memory = Memory { base: 1, offset, bytes: 4 * len as u32, ..Memory::default() };
        self.builder.function.templates[id].offset = offset;
        result
    }

    fn store(&mut self, data: &[Temp]) {
        let id = self.builder.real(Op::GLOBAL_STORE_B32, &[], &[&self.offset, data, &self.base]);
        self.builder.function.insts[id].marks = Marks::KEPT;
    }

    fn compute(&mut self, op: Op, len: usize, sources: &[&[Temp]]) -> Vec<Temp> {
        let result = self.builder.temps(File::Vector, len);
        self.builder.real(op, &[&result], sources);
        result
    }

    fn marker(&mut self, kind: Kind) -> InstId {
        self.builder.add(kind, Op::S_NOP, &[], &[])
    }

    /// A loop that carries `initial`. Returns its header and the last values.
    fn repeat(
        &mut self,
        initial: &[Temp],
        body: impl FnOnce(&mut Self, &[Temp]) -> Vec<Temp>,
    ) -> (Block, Vec<Temp>) {
        let before = self.builder.block;
        self.builder.loop_depth = 1;
        let header = self.builder.start(&[before], &[before]);
        let carried = self.builder.temps(File::Vector, initial.len());
        let next = body(self, &carried);
        for ((&result, &first), &again) in carried.iter().zip(initial).zip(&next) {
            let sources = self.builder.function.list(&[first, again]);
            self.builder.function.blocks[header].phis.push(Phi { result, sources });
        }
        let branch = self.builder.real(Op::S_CBRANCH_SCC1, &[], &[]);
        self.builder.function.insts[branch].marks = Marks::KEPT | Marks::BOUNDARY;
        let latch = self.builder.start(&[header], &[header]);
        self.builder.wave_edges.push((latch, header));
        self.builder.lane_edges.push((latch, header));
        self.builder.loop_depth = 0;
        self.builder.start(&[header], &[header]);
        (header, next)
    }

    fn finish(mut self, processor: &str, request: Request) -> Allocation {
        self.builder.end();
        let request = Request { verify: true, workgroup_threads: 64, ..request };
        allocate(&mut self.builder.function, target(processor), &request, &mut |_| {}).unwrap()
    }

    /// A product with `tiles` accumulators of 16 registers. Returns the loop's header.
    fn matrix_loop(&mut self, tiles: usize) -> Block {
        let initial: Vec<Temp> = (0..4 * tiles).flat_map(|_| self.load(4, 0)).collect();
        let (header, last) = self.repeat(&initial, |kernel, carried| {
            let (a, b) = (kernel.load(2, 0), kernel.load(2, 8));
            let step = |tile| kernel.compute(Op::V_MFMA_F32_32X32X8_F16, 16, &[&a, &b, tile]);
            carried.chunks(16).flat_map(step).collect()
        });
        last.chunks(4).for_each(|part| self.store(part));
        header
    }
}

fn ops(allocation: &Allocation) -> Vec<Op> {
    allocation.code.iter().map(|placed| allocation.inst(placed).op).collect()
}

fn added_in_loop(allocation: &Allocation, header: Block) -> usize {
    let latch = Block::from_u32(header.as_u32() + 1);
    let code = allocation.block(header).iter().chain(allocation.block(latch));
    code.filter(|placed| placed.origin.is_none()).count()
}

#[test]
fn accumulators_near_the_limit_get_no_copies() {
    let mut kernel = Kernel::new();
    kernel.matrix_loop(15);
    let allocation = kernel.finish("gfx942", Request::default());
    let added = allocation.code.iter().filter(|placed| placed.origin.is_none());
    let added = added.map(|placed| allocation.inst(placed).display(target("gfx942")).to_string());
    assert_eq!(added.collect::<Vec<_>>(), [""; 0]);
    assert!(allocation.used.count(File::Vector) <= 15 * 16 + 8);
}

#[test]
fn accumulators_beyond_the_vgprs_move_to_agprs() {
    let mut kernel = Kernel::new();
    let header = kernel.matrix_loop(24);
    let allocation = kernel.finish("gfx942", Request::default());
    assert_eq!((added_in_loop(&allocation, header), allocation.spill_bytes), (0, 0));
    assert!(allocation.used.count(File::Accumulator) >= 8 * 16);
}

#[test]
fn gfx908_accumulates_in_agprs() {
    let mut kernel = Kernel::new();
    let header = kernel.matrix_loop(2);
    let allocation = kernel.finish("gfx908", Request::default());
    let products = allocation.code.iter().filter(|placed| allocation.inst(placed).is(Class::MFMA));
    let in_agprs =
        products.map(|placed| allocation.inst(placed).dst[0].reg().is_some_and(Reg::is_agpr));
    assert_eq!(in_agprs.collect::<Vec<_>>(), [true, true]);
    assert_eq!(added_in_loop(&allocation, header), 0);
}

#[test]
fn what_a_loop_does_not_use_is_spilled_outside_it() {
    let mut kernel = Kernel::new();
    let idle: Vec<Vec<Temp>> = (0..8).map(|_| kernel.load(4, 0)).collect();
    let header = kernel.matrix_loop(2);
    idle.iter().for_each(|data| kernel.store(data));
    let allocation = kernel.finish("gfx942", Request { max_vgprs: Some(48), ..Request::default() });
    assert!(allocation.spill_bytes > 0);
    assert_eq!(added_in_loop(&allocation, header), 0);
}

fn sum_of_loads(offsets: impl Iterator<Item = i32>, between: Option<Kind>) -> Kernel {
    let mut kernel = Kernel::new();
    let mut sum = kernel.offset.clone();
    for offset in offsets {
        let value = kernel.load(1, offset);
        sum = kernel.compute(Op::V_ADD_F32, 1, &[&sum, &value]);
        between.into_iter().for_each(|kind| _ = kernel.marker(kind));
    }
    kernel.store(&sum);
    kernel
}

#[test]
fn loads_go_before_the_arithmetic_on_them() {
    let allocation =
        sum_of_loads((0..8).map(|index| 4 * index), None).finish("gfx1100", Request::default());
    assert_eq!(ops(&allocation)[..8], [Op::GLOBAL_LOAD_B32; 8]);
}

#[test]
fn hoisting_loads_costs_no_waves() {
    let allocation = sum_of_loads(0..500, None).finish("gfx942", Request::default());
    assert!((48..=64).contains(&allocation.used.count(File::Vector)));
}

#[test]
fn loads_sink_to_save_registers() {
    let mut kernel = Kernel::new();
    let values: Vec<Vec<Temp>> = (0..300).map(|index| kernel.load(4, index)).collect();
    values.iter().for_each(|data| kernel.store(data));
    let allocation = kernel.finish("gfx942", Request { max_vgprs: Some(64), ..Request::default() });
    assert_eq!(allocation.spilled_vgprs, 0);
}

#[test]
fn a_counter_advances_after_its_other_readers() {
    let mut kernel = Kernel::new();
    let initial = kernel.load(1, 0);
    let (header, last) = kernel.repeat(&initial, |kernel, counter| {
        let value = kernel.load(1, 0);
        let sum = kernel.compute(Op::V_ADD_F32, 1, &[&value, counter]);
        kernel.store(&sum);
        kernel.compute(Op::V_MUL_F32, 1, &[counter, counter])
    });
    kernel.store(&last);
    assert_eq!(added_in_loop(&kernel.finish("gfx1100", Request::default()), header), 0);
}

#[test]
fn a_product_in_tile_order_does_not_keep_a_whole_factor() {
    let mut kernel = Kernel::new();
    let mut slices = || (0..16).map(|_| kernel.load(4, 0)).collect::<Vec<_>>();
    let (rows, columns) = ([slices(), slices()], [slices(), slices()]);
    let mut tiles = Vec::new();
    for (row, column) in rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column)))
    {
        let step = |sum: Vec<Temp>, (a, b): (&Vec<Temp>, &Vec<Temp>)| {
            kernel.compute(Op::V_WMMA_F32_16X16X16_F16, 8, &[a, b, &sum])
        };
        tiles.extend(row.iter().zip(column).fold(vec![Temp::undefined(File::Vector); 8], step));
    }
    tiles.chunks(4).for_each(|part| kernel.store(part));
    let allocation =
        kernel.finish("gfx1201", Request { max_vgprs: Some(72), ..Request::default() });
    assert_eq!(allocation.spilled_vgprs, 0);
}

#[test]
fn nothing_crosses_a_full_schedule_barrier() {
    let kernel = sum_of_loads(0..3, Some(Kind::ScheduleBarrier { mask: 0 }));
    let expected = [Op::GLOBAL_LOAD_B32, Op::V_ADD_F32, Op::S_NOP].repeat(3);
    assert_eq!(ops(&kernel.finish("gfx942", Request::default()))[..9], expected);
}

#[test]
fn a_schedule_barrier_lets_its_kinds_through() {
    let kernel = sum_of_loads(0..3, Some(Kind::ScheduleBarrier { mask: 0x20 }));
    let expected = [vec![Op::GLOBAL_LOAD_B32; 3], [Op::V_ADD_F32, Op::S_NOP].repeat(3)].concat();
    assert_eq!(ops(&kernel.finish("gfx942", Request::default()))[..9], expected);
}

#[test]
fn schedule_groups_set_the_pattern() {
    let mut kernel = sum_of_loads(0..4, None);
    for mask in [0x20, 0x2, 0x20, 0x2] {
        kernel.marker(Kind::ScheduleGroup { mask, size: 2, pipeline: 0 });
    }
    let mut ops = ops(&kernel.finish("gfx942", Request::default()));
    ops.retain(|&op| op != Op::S_NOP);
    let (load, add) = (Op::GLOBAL_LOAD_B32, Op::V_ADD_F32);
    assert_eq!(ops[..8], [load, load, add, add].repeat(2));
}

#[test]
fn an_instruction_that_cannot_fit_is_an_error() {
    let mut kernel = Kernel::new();
    kernel.matrix_loop(1);
    kernel.builder.end();
    let request = Request { max_vgprs: Some(16), ..Request::default() };
    let result = allocate(&mut kernel.builder.function, target("gfx942"), &request, &mut |_| {});
    assert!(result.unwrap_err().message.contains("more VGPRs"));
}
