//! Seeded random functions, with every kind of constraint and control flow.

use wavesmith_isa::{Feature, Op, Operand, Reg, Target};

use super::Builder;
use crate::allocate::{RegSet, Request, Strategy};
use crate::ssa::{Block, File, Function, Kind, Marks, Memory, Phi, Slot, Temp};

pub struct Generator {
    seed: u64,
    target: Target,
    builder: Builder,
    /// The scalar and vector temps that are in scope.
    scope: [Vec<Temp>; 2],
    /// Lists that were used before, to be used again.
    lists: Vec<Vec<Temp>>,
    /// How far back sources are picked from.
    reach: usize,
    makes_calls: bool,
}

const FILES: [File; 2] = [File::Scalar, File::Vector];

impl Generator {
    pub fn generate(seed: u64, target: Target) -> (Function, Request) {
        let mut generator = Generator {
            seed: seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1,
            target,
            builder: Builder::new(),
            scope: Default::default(),
            lists: Vec::new(),
            reach: 0,
            makes_calls: false,
        };
        generator.reach = [6, 30, 200, 1000][generator.below(4)];
        generator.makes_calls = generator.below(4) == 0;
        let inputs = [generator.fresh(File::Scalar, 4), generator.fresh(File::Vector, 1)];
        let entry = generator.builder.add(Kind::Entry, Op::S_NOP, &[&inputs[0], &inputs[1]], &[]);
        generator.builder.bindings(entry)[0].fixed = Some(4);
        generator.builder.bindings(entry)[1].fixed = Some(0);
        generator.scope = inputs;
        generator.region(3);
        (0..generator.reach.min(100)).for_each(|_| generator.store());
        generator.builder.end();
        let request = generator.request();
        (generator.builder.function, request)
    }

    fn request(&mut self) -> Request {
        let mut request = Request { verify: true, workgroup_threads: 64, ..Request::default() };
        request.max_vgprs = [Some(48), Some(64), Some(128), None][self.below(4)];
        request.strategy = Strategy::alternatives().nth(self.below(24)).unwrap_or_default();
        request.max_sgprs = [Some(32), Some(48), None][self.below(3)];
        request.frame.first_free = [0, 20, 4000][self.below(3)];
        if self.makes_calls {
            request.clobbers.push(RegSet::from_iter([
                Reg::sgpr(4, 16),
                Reg::VCC,
                Reg::vgpr(0, 24),
            ]));
            request.frame.base = Some(Reg::sgpr(22, 1));
            request.reserved.insert(Reg::sgpr(22, 1));
        }
        request
    }

    fn below(&mut self, end: usize) -> usize {
        self.seed ^= self.seed << 13;
        self.seed ^= self.seed >> 7;
        self.seed ^= self.seed << 17;
        (self.seed >> 24) as usize % end
    }

    fn fresh(&mut self, file: File, len: usize) -> Vec<Temp> {
        self.builder.temps(file, len)
    }

    fn pick(&mut self, file: File) -> Temp {
        let len = self.scope[file as usize].len();
        let back = self.below(len.min(self.reach));
        self.scope[file as usize][len - 1 - back]
    }

    fn pick_or_undefined(&mut self, file: File) -> Temp {
        if self.below(12) == 0 { Temp::undefined(file) } else { self.pick(file) }
    }

    /// Often a list or part of one that exists already.
    fn list(&mut self, file: File, len: usize) -> Vec<Temp> {
        for _ in 0..self.lists.len().min(6) {
            let index = self.below(self.lists.len());
            let old = self.lists[index].clone();
            if old[0].file() == file && old.len() >= len {
                let mut list = old[self.below(old.len() - len + 1)..][..len].to_vec();
                if self.below(4) == 0 {
                    list[self.below(len)] = self.pick(file);
                }
                return list;
            }
        }
        let list: Vec<Temp> = (0..len).map(|_| self.pick_or_undefined(file)).collect();
        self.lists.push(list.clone());
        list
    }

    fn define(&mut self, temps: &[Temp]) {
        self.scope[temps[0].file() as usize].extend(temps);
        self.lists.extend((temps.len() > 1).then(|| temps.to_vec()));
    }

    fn memory(&mut self, writes: bool) -> Memory {
        let (spaces, object) = (1 + self.below(3) as u8, self.below(3) as u16);
        let (base, offset) = (self.below(3) as u32, 4 * self.below(8) as i32);
        Memory { spaces, writes, object, base, offset, bytes: 8 }
    }

    fn store(&mut self) {
        let len = 1 + self.below(4);
        let sources =
            [self.list(File::Vector, 1), self.list(File::Vector, len), self.list(File::Scalar, 2)];
        let id =
            self.builder.real(Op::GLOBAL_STORE_B32, &[], &[&sources[0], &sources[1], &sources[2]]);
        self.builder.function.insts[id].memory = self.memory(true);
        self.builder.function.insts[id].marks = Marks::KEPT;
    }

    fn instruction(&mut self) {
        let file = FILES[usize::from(self.below(3) != 0)];
        let (one, a, b) = (self.fresh(file, 1), [self.pick(file)], [self.pick(File::Scalar)]);
        let by_file = |scalar, vector| if file == File::Scalar { scalar } else { vector };
        match self.below(16) {
            0 => return self.store(),
            1 | 2 => return self.load(file),
            3 => return self.matrix(),
            4 => return self.glued_run(),
            5 if self.makes_calls => return self.call(),
            6 => {
                let id = self.builder.real(by_file(Op::S_MOV_B32, Op::V_MOV_B32), &[&one], &[]);
                self.builder.function.templates[id].src[0] = Operand::ZERO;
                self.builder.function.insts[id].marks = Marks::REMATERIALIZABLE;
            }
            7 => drop(self.builder.add(Kind::Copy, Op::S_NOP, &[&one], &[&b])),
            8 => {
                let tied = [self.pick_or_undefined(file)];
                let id = self.builder.real(
                    by_file(Op::S_CMOV_B32, Op::V_FMAC_F32),
                    &[&one],
                    &[&a, &b, &tied],
                );
                self.builder.bindings(id)[0].tied = Some(3);
            }
            9 => {
                let id =
                    self.builder.real(by_file(Op::S_MUL_I32, Op::V_MUL_LO_U32), &[&one], &[&a, &b]);
                self.builder.bindings(id)[0].early_clobber = true;
            }
            10 if file == File::Vector => {
                let mask = self.list(File::Scalar, self.target.mask_dwords().into());
                let id = self.builder.real(Op::V_CNDMASK_B32, &[&one], &[&a, &a, &mask]);
                self.builder.bindings(id)[3].fixed = (self.below(2) == 0).then_some(Reg::VCC.index);
            }
            11 if self.below(4) == 0 => {
                let id = self.builder.real(Op::S_BARRIER, &[], &[]);
                let marks = [Marks::ORDERED, Marks::BOUNDARY][self.below(2)];
                self.builder.function.insts[id].marks = marks | Marks::KEPT;
                return;
            }
            _ => {
                let c = [self.pick(file)];
                self.builder.real(by_file(Op::S_MUL_I32, Op::V_FMA_F32), &[&one], &[&a, &b, &c]);
            }
        }
        self.define(&one);
    }

    fn load(&mut self, file: File) {
        let len = [1, 2, 4, 4, 8][self.below(5)];
        let (result, address) = (self.fresh(file, len), self.list(file, 2));
        let op = if file == File::Scalar { Op::S_LOAD_B64 } else { Op::GLOBAL_LOAD_B64 };
        let id = self.builder.real(op, &[&result], &[&address]);
        self.builder.function.insts[id].memory = self.memory(false);
        self.define(&result);
    }

    fn matrix(&mut self) {
        let has_mfma = self.target.has(Feature::Agprs);
        let op = if has_mfma { Op::V_MFMA_F32_16X16X16_F16 } else { Op::V_WMMA_F32_16X16X16_F16 };
        let len = [4, 8][self.below(2)];
        let sources = [2, 2, len].map(|len| self.list(File::Vector, len));
        let result = self.fresh(File::Vector, len);
        self.builder.real(op, &[&result], &[&sources[0], &sources[1], &sources[2]]);
        self.define(&result);
    }

    fn glued_run(&mut self) {
        let result = self.fresh(File::Scalar, 2);
        for (op, half) in [(Op::S_ADD_U32, 0), (Op::S_ADDC_U32, 1)] {
            let sources = [[self.pick(File::Scalar)], [self.pick(File::Scalar)]];
            let id = self.builder.real(op, &[&result[half..=half]], &[&sources[0], &sources[1]]);
            self.builder.function.insts[id].marks.set(Marks::GLUED, half == 0);
        }
        self.define(&result);
    }

    fn call(&mut self) {
        let sources =
            [self.list(File::Vector, 3), self.list(File::Scalar, 2), self.list(File::Scalar, 2)];
        let result = self.fresh(File::Vector, 2);
        let sources = [&sources[0][..], &sources[1], &sources[2]];
        let id = self.builder.add(Kind::Deferred(0), Op::S_NOP, &[&result], &sources);
        self.builder.function.insts[id].marks = Marks::KEPT | Marks::BOUNDARY;
        for (binding, fixed) in
            self.builder.bindings(id).iter_mut().zip([Some(0), Some(0), Some(4), None])
        {
            (binding.fixed, binding.slot) = (fixed, Slot::Unnamed);
        }
        self.define(&result);
    }

    fn region(&mut self, depth: u32) {
        for _ in 0..1 + self.below(3) {
            (0..self.below(if depth == 3 { 120 } else { 25 })).for_each(|_| self.instruction());
            match self.below(4) {
                _ if depth == 0 => {}
                0 => self.uniform_diamond(depth - 1),
                1 => self.divergent_if(depth - 1),
                2 => self.repeat(depth - 1),
                _ => {}
            }
        }
    }

    fn branch(&mut self) -> Block {
        let condition = [self.pick(File::Scalar)];
        let compare = self.builder.real(Op::S_CMP_LG_U32, &[], &[&condition]);
        self.builder.function.insts[compare].marks = Marks::GLUED;
        let branch = self.builder.real(Op::S_CBRANCH_SCC1, &[], &[]);
        self.builder.function.insts[branch].marks = Marks::KEPT | Marks::BOUNDARY;
        self.builder.block
    }

    /// Makes a region whose temps then leave scope, and returns sources for phis from it.
    fn arm(&mut self, depth: u32, files: &[File]) -> (Block, Vec<Temp>) {
        let (scope, lists) = (self.scope.clone(), self.lists.clone());
        self.region(depth);
        let sources = files.iter().map(|&file| self.pick_or_undefined(file)).collect();
        (self.scope, self.lists) = (scope, lists);
        (self.builder.block, sources)
    }

    fn phi_files(&mut self) -> Vec<File> {
        let most = [3, 10, 70][self.below(3)];
        (0..self.below(most)).map(|_| FILES[self.below(2)]).collect()
    }

    fn add_phis(&mut self, first: &[Temp], second: &[Temp]) {
        for (&a, &b) in first.iter().zip(second) {
            let (result, sources) = (self.fresh(a.file(), 1), self.builder.function.list(&[a, b]));
            let block = self.builder.block;
            self.builder.function.blocks[block].phis.push(Phi { result: result[0], sources });
            self.define(&result);
        }
    }

    fn uniform_diamond(&mut self, depth: u32) {
        let (top, files) = (self.branch(), self.phi_files());
        let arms = [(); 2].map(|()| {
            self.builder.start(&[top], &[top]);
            self.arm(depth, &files)
        });
        let ends = [arms[0].0, arms[1].0];
        self.builder.start(&ends, &ends);
        self.add_phis(&arms[0].1, &arms[1].1);
    }

    fn divergent_if(&mut self, depth: u32) {
        let files = vec![File::Vector; self.phi_files().len()];
        let mask = self.fresh(File::Scalar, self.target.mask_dwords().into());
        let operand = [self.pick(File::Vector)];
        self.builder.real(Op::V_CMP_LT_F32, &[&mask], &[&operand, &operand]);
        let top = self.builder.block;
        let bypass = self.builder.start(&[top], &[top]);
        self.builder.add(Kind::SelectLanes { taken: false }, Op::S_NOP, &[], &[&mask]);
        let unchanged: Vec<Temp> = files.iter().map(|&file| self.pick_or_undefined(file)).collect();
        self.builder.start(&[bypass], &[]);
        let test = self.branch();
        self.builder.start(&[test], &[top]);
        let (end, changed) = self.arm(depth, &files);
        let skip = self.builder.start(&[test], &[]);
        let restore = self.builder.start(&[end, skip], &[]);
        self.builder.start(&[restore], &[bypass, end]);
        self.add_phis(&unchanged, &changed);
    }

    fn repeat(&mut self, depth: u32) {
        let (before, files) = (self.builder.block, self.phi_files());
        let initial: Vec<Temp> = files.iter().map(|&file| self.pick_or_undefined(file)).collect();
        self.builder.loop_depth += 1;
        let header = self.builder.start(&[before], &[before]);
        self.add_phis(&initial, &initial);
        self.region(depth);
        for (index, &file) in files.iter().enumerate() {
            let sources = self.builder.function.blocks[header].phis[index].sources;
            self.builder.function.temps[sources.start as usize + 1] = self.pick_or_undefined(file);
        }
        let last = self.branch();
        let latch = self.builder.start(&[last], &[last]);
        self.builder.wave_edges.push((latch, header));
        self.builder.lane_edges.push((latch, header));
        self.builder.loop_depth -= 1;
        self.builder.start(&[last], &[last]);
    }
}
