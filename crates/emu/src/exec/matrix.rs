//! MFMA and WMMA, dense and sparse. They ignore EXEC and the float modes.
//!
//! The operands are unpacked into `f64` matrices by tables made when the instruction is prepared.
//! Narrow products and their sums are then exact or nearly so, and the result is rounded once.

use wavesmith_isa::{Class, Element, Generation, Inst, Matrix, Target};

use crate::alu::rows::from_half;
use crate::alu::{Num, small_format};
use crate::fault::{Outcome, forbidden, implemented};
use crate::float::{Format, power_of_two};
use crate::wave::{Uniform, Wave, vector_slot};

/// A lane, and an element's number among that lane's.
#[derive(Clone, Copy)]
struct Cell {
    lane: u8,
    item: u8,
}

fn cell(lane: usize, item: usize) -> Cell {
    Cell { lane: lane as u8, item: item as u8 }
}

enum Values {
    Vector(usize),
    Constant(Uniform),
}

impl Values {
    fn of(inst: &Inst, index: usize, target: Target) -> Outcome<Values> {
        vector_slot(inst.src[index])
            .map(Values::Vector)
            .or_else(|_| Uniform::source(inst, index, target).map(Values::Constant))
    }

    #[inline]
    fn bits(&self, wave: &Wave, cell: Cell, width: u32) -> u64 {
        let (lane, item) = (usize::from(cell.lane), u32::from(cell.item));
        match *self {
            Values::Constant(value) => value.read(wave),
            Values::Vector(slot) if width == 64 => {
                wave.bit_field(slot, lane, item * 64, 32)
                    | wave.bit_field(slot, lane, item * 64 + 32, 32) << 32
            }
            Values::Vector(slot) => wave.bit_field(slot, lane, item * width, width),
        }
    }
}

/// A matrix in registers.
struct Operand {
    values: Values,
    ty: Num,
    /// The bits of an element that are used.
    precision: u64,
    /// In row-major order, block by block.
    cells: Vec<Cell>,
    /// Whether even and odd items are negated.
    negated: [bool; 2],
    absolute: bool,
}

impl Operand {
    fn unpack(&self, wave: &Wave, into: &mut Vec<f64>) {
        let width = self.ty.bits();
        let bits = self.cells.iter().map(|&cell| self.values.bits(wave, cell, width));
        into.clear();
        match self.ty {
            Num::Float(Format::F32) => into
                .extend(bits.map(|bits| f64::from(f32::from_bits((bits & self.precision) as u32)))),
            Num::Float(Format::F16) => {
                into.extend(bits.map(|bits| f64::from(from_half(bits as u32))))
            }
            Num::Float(format) => into.extend(bits.map(|bits| format.decode(bits))),
            ty => into.extend(bits.map(|bits| ty.extend(bits) as i64 as f64)),
        }
        if self.absolute || self.negated != [false; 2] {
            for (value, cell) in into.iter_mut().zip(&self.cells) {
                let magnitude = if self.absolute { value.abs() } else { *value };
                *value =
                    if self.negated[usize::from(cell.item % 2)] { -magnitude } else { magnitude };
            }
        }
    }
}

/// A byte of a VGPR, or a constant's exponent, scales each 32 values along K.
struct Scale {
    values: Values,
    byte: u8,
}

impl Scale {
    fn factor(&self, wave: &Wave, lane: usize) -> f64 {
        let exponent = match self.values {
            Values::Constant(value) if (value.read(wave) as i32).unsigned_abs() > 64 => {
                value.read(wave) >> 23 & 0xff
            }
            Values::Constant(value) => value.read(wave) >> (8 * self.byte) & 0xff,
            _ => self.values.bits(wave, Cell { lane: lane as u8, item: self.byte }, 8),
        };
        if exponent == 0xff { f64::NAN } else { power_of_two(exponent as i32 - 127) }
    }
}

/// Two bits for each element of a sparse A say which of four columns it is in.
struct Sparsity {
    indices: Values,
    /// For each element of A, where its two bits are.
    cells: Vec<Cell>,
}

#[derive(Default)]
pub struct Workspace {
    a: Vec<f64>,
    b: Vec<f64>,
    c: Vec<f64>,
}

pub struct Multiply {
    /// Each block is an `m` by `k` times a `k` by `n` matrix.
    size: Size,
    a: Operand,
    b: Operand,
    c: Operand,
    dst: usize,
    sparsity: Option<Sparsity>,
    scales: Option<[Scale; 2]>,
    saturates: bool,
}

#[derive(Clone, Copy)]
struct Size {
    blocks: usize,
    m: usize,
    n: usize,
    k: usize,
}

fn table(
    blocks: usize,
    rows: usize,
    columns: usize,
    place: impl Fn(usize, usize, usize) -> Cell,
) -> Vec<Cell> {
    (0..blocks * rows * columns)
        .map(|at| place(at / (rows * columns), at / columns % rows, at % columns))
        .collect()
}

/// Where the elements of A, B and C are.
struct Layout {
    size: Size,
    cells: [Vec<Cell>; 3],
}

/// The MFMA layout, from the manuals' general formulas. A sparse A has half the columns.
fn mfma_layout(inst: &Inst, size: Size, types: [Num; 3]) -> Layout {
    let Size { blocks, m, n, k } = size;
    let (is_double, is_sparse) = (types[2].bits() == 64, inst.is(Class::SPARSE));
    let groups = 64 / (m * blocks);
    let input = |ty: Num, k_size: usize, block: usize, line: usize, k: usize| {
        // Beyond 16 bytes, a lane's next 8-bit elements follow those of all the other lanes.
        let run = if ty.bits() == 8 { (k_size / groups).min(16) } else { k_size / groups };
        (line + m * (block + blocks * (k / run % groups)), k / (run * groups) * run + k % run)
    };
    let broadcasts = !is_double
        && !is_sparse
        && inst.op.info().matrix.is_some_and(|shape| shape.a != Element::F8f6f4);
    let span = if broadcasts { 64 >> inst.cbsz.min(4) } else { 64 };
    let a_columns = if is_sparse { k / 2 } else { k };
    let a = table(blocks, m, a_columns, |block, i, k| {
        let (lane, item) = input(types[0], a_columns, block, i, k);
        cell((lane % span + span * usize::from(inst.abid)) % 64, item)
    });
    let b = table(blocks, k, n, |block, row, j| {
        let (lane, item) = input(types[1], k, block, j, row);
        let lane = match if broadcasts { usize::from(inst.blgp) } else { 0 } {
            0 => lane,
            pattern @ (1 | 2) => lane % 32 + 32 * (pattern - 1),
            3 => (lane + 16) % 64,
            pattern => lane % 16 + 16 * (pattern & 3),
        };
        cell(lane, item)
    });
    let height = if is_double { 1 } else { 4 };
    let blocks_across = 64_usize.div_ceil(n * m / height);
    let tiles_across = 64 / blocks_across / n;
    let tiles_down = m / (height * tiles_across);
    let c = table(blocks, m, n, |block, i, j| match (is_double, m) {
        (true, 4) => cell(j + 4 * block + 16 * i, 0),
        _ => cell(
            j + n * (i / height % tiles_across + tiles_across * (block % blocks_across)),
            i % height
                + height * (i / (height * tiles_across) + tiles_down * (block / blocks_across)),
        ),
    });
    Layout { size, cells: [a, b, c] }
}

/// On gfx11, each row of 16 lanes has its own copy of A and B, and computes some rows of the result.
fn replicated_layout(inst: &Inst, size: Size, result: Num, target: Target) -> Layout {
    let copies = usize::from(target.wave_size) / 16;
    let size = Size { blocks: copies, m: 16 / copies, ..size };
    let a = table(copies, size.m, size.k, |copy, i, k| cell(16 * copy + i * copies + copy, k));
    let b = table(copies, size.k, 16, |copy, k, j| cell(16 * copy + j, k));
    let item =
        |i: usize| if result.bits() == 16 { 2 * i + usize::from(inst.op_sel >> 2 & 1) } else { i };
    Layout {
        size,
        cells: [a, b, table(copies, size.m, 16, |copy, i, j| cell(16 * copy + j, item(i)))],
    }
}

/// On gfx12, the rows of 16 lanes share K between them. A and B take K in the same order, so the
/// product does not depend on which order that is.
fn shared_layout(inst: &Inst, size: Size, types: [Num; 3], target: Target) -> Layout {
    let a_columns = if inst.is(Class::SPARSE) { size.k / 2 } else { size.k };
    let rows = usize::from(target.wave_size) / 16;
    let groups = rows.min(size.k * types[0].bits() as usize / 32);
    let input = |k_size: usize, line: usize, k: usize| {
        cell(line + 16 * (k / (k_size / groups)), k % (k_size / groups))
    };
    let a = table(1, 16, a_columns, |_, i, k| input(a_columns, i, k));
    let b = table(1, size.k, 16, |_, k, j| input(size.k, j, k));
    let c = table(1, 16, 16, |_, i, j| {
        if rows == 2 {
            cell(j + 16 * (i / 8), i % 8)
        } else {
            cell(j + 16 * (i / 8) + 32 * (i / 4 % 2), i % 4)
        }
    });
    Layout { size, cells: [a, b, c] }
}

fn element_type(element: Element, inst: &Inst, index: usize, target: Target) -> Option<Num> {
    let by_neg =
        |bits| if inst.neg >> index & 1 != 0 { Num::Signed(bits) } else { Num::Unsigned(bits) };
    let small = |word| Num::Float(small_format(word, target));
    Some(match element {
        Element::F64 => Num::Float(Format::F64),
        Element::F32 | Element::Xf32 => Num::Float(Format::F32),
        Element::F16 => Num::Float(Format::F16),
        Element::Bf16 => Num::Float(Format::BF16),
        Element::Fp8 => small("fp8"),
        Element::Bf8 => small("bf8"),
        Element::F4 => small("fp4"),
        Element::F8f6f4 => small(
            ["fp8", "bf8", "fp6", "bf6", "fp4"].get(usize::from([inst.cbsz, inst.blgp][index]))?,
        ),
        Element::I32 => Num::Signed(32),
        Element::I8 => Num::Signed(8),
        Element::Iu8 => by_neg(8),
        Element::Iu4 => by_neg(4),
    })
}

impl Multiply {
    pub fn prepare(inst: &Inst, shape: Matrix, target: Target) -> Outcome<Multiply> {
        let ty = |element, index| {
            element_type(element, inst, index, target)
                .ok_or_else(|| forbidden("unknown element format"))
        };
        let types = [ty(shape.a, 0)?, ty(shape.b, 1)?, ty(shape.result, 2)?];
        let size = Size {
            blocks: shape.blocks.into(),
            m: shape.m.into(),
            n: shape.n.into(),
            k: shape.k.into(),
        };
        let Layout { size, cells: [a, b, c] } = match target.generation() {
            Generation::Gfx11 => replicated_layout(inst, size, types[2], target),
            Generation::Gfx12 => shared_layout(inst, size, types, target),
            _ => mfma_layout(inst, size, types),
        };
        let dst = vector_slot(inst.dst[0])?;
        let sparsity =
            if inst.is(Class::SPARSE) { Some(Sparsity::prepare(inst, &a, target)?) } else { None };
        let operand = |index: usize, cells: Vec<Cell>| -> Outcome<Operand> {
            let values = if index == 2 && sparsity.is_some() {
                Values::Vector(dst)
            } else {
                Values::of(inst, index, target)?
            };
            let reg =
                if index == 2 && sparsity.is_some() { inst.dst[0] } else { inst.src[index] }.reg();
            let bits = cells
                .iter()
                .map(|cell| (u32::from(cell.item) + 1) * types[index].bits())
                .max()
                .unwrap_or(0);
            if reg.is_some_and(|reg| reg.is_vector() && bits > 32 * u32::from(reg.count)) {
                return Err(forbidden("an operand has too few registers for its matrix"));
            }
            let bit = |bits: u8| types[index].is_float() && bits >> index & 1 != 0;
            let (low, high) = match types[index] {
                Num::Float(Format::F64) if target.family() >= wavesmith_isa::Family::Gfx942 => {
                    (bit(inst.blgp), bit(inst.blgp))
                }
                _ => (bit(inst.neg), bit(if index == 2 { inst.neg } else { inst.neg_hi })),
            };
            let precision = if index < 2 && shape.a == Element::Xf32 { !0x1fff } else { u64::MAX };
            Ok(Operand {
                values,
                ty: types[index],
                precision,
                cells,
                negated: [low, high],
                absolute: index == 2 && bit(inst.neg_hi),
            })
        };
        let scale = |index: usize| {
            Ok::<_, crate::fault::Stop>(Scale {
                values: Values::of(inst, 3 + index, target)?,
                byte: inst.op_sel >> index & 1 | (inst.op_sel_hi >> index & 1) << 1,
            })
        };
        let scales = if inst.src[3].is_some() { Some([scale(0)?, scale(1)?]) } else { None };
        let (a, b, c) = (operand(0, a)?, operand(1, b)?, operand(2, c)?);
        Ok(Multiply { size, a, b, c, dst, sparsity, scales, saturates: inst.clamp })
    }

    pub fn run(&self, wave: &mut Wave, workspace: &mut Workspace) {
        let (Workspace { a, b, c }, Size { m, n, k, .. }) = (workspace, self.size);
        self.a.unpack(wave, a);
        self.b.unpack(wave, b);
        self.c.unpack(wave, c);
        if let Some(sparsity) = &self.sparsity {
            *a = sparsity.expand(wave, a);
        }
        if let Some([rows, columns]) = &self.scales {
            a.iter_mut()
                .enumerate()
                .for_each(|(at, value)| *value *= rows.factor(wave, at / k + m * (at % k / 32)));
            b.iter_mut()
                .enumerate()
                .for_each(|(at, value)| *value *= columns.factor(wave, at % n + n * (at / n / 32)));
        }
        for (row, (sums, factors)) in c.chunks_exact_mut(n).zip(a.chunks_exact(k)).enumerate() {
            for (&factor, others) in factors.iter().zip(b[row / m * k * n..].chunks_exact(n)) {
                let terms = sums.iter_mut().zip(others);
                match self.a.ty {
                    Num::Float(Format::F64) => {
                        terms.for_each(|(sum, other)| *sum = factor.mul_add(*other, *sum))
                    }
                    _ => terms.for_each(|(sum, other)| *sum += factor * other),
                }
            }
        }
        self.store(wave, c);
    }

    fn store(&self, wave: &mut Wave, results: &[f64]) {
        for (&value, &Cell { lane, item }) in results.iter().zip(&self.c.cells) {
            let (lane, item) = (usize::from(lane), usize::from(item));
            match self.c.ty {
                Num::Float(Format::F32) => {
                    wave.vector_mut(self.dst + item)[lane] = (value as f32).to_bits()
                }
                Num::Float(Format::F64) => {
                    wave.vector_mut(self.dst + 2 * item)[lane] = value.to_bits() as u32;
                    wave.vector_mut(self.dst + 2 * item + 1)[lane] = (value.to_bits() >> 32) as u32;
                }
                Num::Float(format) => {
                    let (word, shift) =
                        (&mut wave.vector_mut(self.dst + item / 2)[lane], 16 * (item % 2));
                    *word = *word & !(0xffff << shift) | (format.nearest(value) as u32) << shift;
                }
                _ => {
                    wave.vector_mut(self.dst + item)[lane] =
                        if self.saturates { value as i32 as u32 } else { value as i64 as u32 }
                }
            }
        }
    }
}

impl Sparsity {
    fn prepare(inst: &Inst, a: &[Cell], target: Target) -> Outcome<Sparsity> {
        let per_lane = a.iter().map(|cell| cell.item + 1).max().unwrap_or(1);
        // The manual does not give the layout of A for gfx950's double-width forms.
        implemented(inst.src[0].reg().filter(|a| inst.is(Class::WMMA) || a.count <= 2))?;
        let set = match target.generation() {
            Generation::Gfx12 => inst.op_sel & 3,
            _ => {
                if inst.cbsz & 3 == 0 {
                    inst.abid
                } else {
                    0
                }
            }
        };
        let first = set % (16 / per_lane) * per_lane;
        Ok(Sparsity {
            indices: Values::Vector(vector_slot(inst.src[2])?),
            cells: a.iter().map(|&cell| Cell { item: first + cell.item, ..cell }).collect(),
        })
    }

    fn expand(&self, wave: &Wave, packed: &[f64]) -> Vec<f64> {
        let mut dense = vec![0.0; 2 * packed.len()];
        for (at, (value, &cell)) in packed.iter().zip(&self.cells).enumerate() {
            dense[at / 2 * 4 + self.indices.bits(wave, cell, 2) as usize] += value;
        }
        dense
    }
}
