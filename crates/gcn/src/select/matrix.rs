//! MFMA and WMMA.

use smallvec::SmallVec;
use wavesmith_ir::{MatrixElement, MatrixFamily, MatrixOp, Type, Value};
use wavesmith_isa::{self as isa, Class, Element, Feature, Inline, Inst, Op, Operand};

use super::Selector;
use super::materialize::Temps;
use super::word::Word;
use crate::ssa::{File, Marks, Slot};

fn element(element: MatrixElement) -> Element {
    use Element::*;
    [F64, F32, Xf32, F16, Bf16, Bf16, Fp8, Bf8, F8f6f4, I32, I8, Iu8, Iu4][element as usize]
}

/// The registers that a matrix of mixed formats takes, by its `cbsz` or `blgp`.
fn format_dwords(format: u8) -> usize {
    [8, 8, 6, 6, 4][usize::from(format.min(4))]
}

impl Selector<'_> {
    fn matrix_instruction(&mut self, shape: MatrixOp, a_dwords: u32) -> Option<Op> {
        if let Some((_, op)) = self.last_matrix.filter(|last| last.0 == shape.pack()) {
            return Some(op);
        }
        let class = match shape.family {
            MatrixFamily::Mfma | MatrixFamily::ScaledMfma => Class::MFMA,
            MatrixFamily::SparseMfma => Class::MFMA | Class::SPARSE,
            MatrixFamily::Wmma => Class::WMMA,
            MatrixFamily::SparseWmma => Class::WMMA | Class::SPARSE,
        };
        let wanted =
            (shape.m, shape.n, shape.k, element(shape.a), element(shape.b), element(shape.result));
        let is_wanted = |&op: &Op| {
            op.class() & (Class::MFMA | Class::WMMA | Class::SPARSE) == class
                && op
                    .info()
                    .matrix
                    .is_some_and(|it| (it.m, it.n, it.k, it.a, it.b, it.result) == wanted)
                && self.target.supports(op)
                && op.name().contains("scale") == (shape.family == MatrixFamily::ScaledMfma)
                && (shape.a == MatrixElement::F8F6F4
                    || u32::from(self.target.src_dwords(op, 0)) == a_dwords)
        };
        let op = Op::all().iter().copied().find(is_wanted)?;
        self.last_matrix = Some((shape.pack(), op));
        Some(op)
    }

    pub(super) fn matrix(&mut self, inst: Value) {
        let (node, args) = (&self.function[inst], self.function.args(inst));
        let mut shape = MatrixOp::unpack(node.imm);
        // Integer WMMAs have a flag before each of A and B, which says that it is signed.
        let has_signs = matches!(shape.a, MatrixElement::Iu8 | MatrixElement::Iu4);
        let (signs, [a, b, c], rest) = match args {
            &[first, a, second, b, c, ref rest @ ..] if has_signs => {
                (Some([first, second]), [a, b, c], rest)
            }
            _ => (None, self.args(inst), &args[3..]),
        };
        // Two scales of zero stand for none.
        if let (MatrixFamily::ScaledMfma, &[_, _, _, first, _, second]) = (shape.family, rest)
            && [first, second].iter().all(|&scale| self.function.as_constant(scale) == Some(0))
        {
            shape.family = MatrixFamily::Mfma;
        }
        let found = self.matrix_instruction(shape, self.function.ty(a).dwords());
        let is_whole = |&op: &Op| {
            u32::from(self.target.dst_dwords(op, 0)) == node.ty.dwords()
                && self.function.ty(c) == node.ty
        };
        let Some(op) = found.filter(is_whole) else {
            let MatrixOp { m, n, k, .. } = shape;
            let (result, input, wave) =
                (shape.result.name(), shape.a.name(), self.target.wave_size);
            return self.lacks(format_args!(
                "in wave{wave}, this {m}x{n}x{k} matrix intrinsic from {input} to {result}"
            ));
        };
        let mut template = Inst::bare(op);
        for (at, sign) in signs.into_iter().flatten().enumerate() {
            template.neg |= (self.immediate(sign) as u8) << at;
        }
        let mut sources = SmallVec::<[(Slot, Temps); 5]>::new();
        sources.extend(
            [(0, a), (1, b)]
                .map(|(at, value)| (Slot::Src(at), self.value_in_file(value, File::Vector))),
        );
        let is_sparse = op.is(Class::SPARSE);
        let accumulator = if is_sparse { Slot::Unnamed } else { Slot::Src(2) };
        // gfx908 reads a constant accumulator wrongly.
        let takes_constant = !is_sparse
            && !shape.tied
            && self.target.has(Feature::Agprs) == self.target.has(Feature::UnifiedAgprs);
        match self.uniform_constant(c).filter(|_| takes_constant) {
            Some(constant) => template.src[2] = constant,
            None => sources.push((accumulator, self.value_in_file(c, File::Vector))),
        }
        self.matrix_modifiers(&mut template, shape, rest, &mut sources);
        if shape.a == MatrixElement::F8F6F4 {
            sources[0].1.truncate(format_dwords(template.cbsz));
            sources[1].1.truncate(format_dwords(template.blgp));
        }
        let sources: SmallVec<[_; 5]> =
            sources.iter().map(|(slot, temps)| (*slot, &temps[..])).collect();
        let tied = (is_sparse || shape.tied).then_some(accumulator);
        let (id, words) =
            self.assemble(template, (node.ty.dwords() as usize, File::Vector), &sources, tied);
        self.append(id, Marks::empty());
        self.define(inst, &words);
    }

    /// Applies the arguments that follow the three matrices.
    fn matrix_modifiers(
        &mut self,
        template: &mut Inst,
        shape: MatrixOp,
        mut rest: &[Value],
        sources: &mut SmallVec<[(Slot, Temps); 5]>,
    ) {
        if template.op.is(Class::SPARSE)
            && let Some(&index) = rest.split_off_first()
        {
            sources.push((Slot::Src(2), self.value_in_file(index, File::Vector)));
        }
        let number = |this: &mut Self, at: usize| {
            rest.get(at).map_or(0, |&value| this.immediate(value) as u8)
        };
        if shape.a == MatrixElement::F8F6F4 {
            (template.cbsz, template.blgp) = (number(self, 0), number(self, 1));
        } else if template.op.is(Class::MFMA) {
            (template.cbsz, template.abid, template.blgp) =
                (number(self, 0), number(self, 1), number(self, 2));
        } else if shape.result == MatrixElement::I32 {
            template.clamp = number(self, 0) != 0;
        } else {
            template.op_sel = number(self, 0) << 2;
        }
        if shape.family == MatrixFamily::ScaledMfma {
            template.op_sel_hi = 0;
            for (at, &[byte, scale]) in
                rest.get(2..).unwrap_or_default().as_chunks().0.iter().enumerate()
            {
                let byte = self.immediate(byte) as u8;
                template.op_sel |= (byte & 1) << at;
                template.op_sel_hi |= (byte >> 1 & 1) << at;
                sources.push((Slot::Src(3 + at as u8), self.value_in_file(scale, File::Vector)));
            }
        }
    }

    /// The inline constant that every element of an accumulator equals.
    fn uniform_constant(&mut self, value: Value) -> Option<Operand> {
        let first @ Word::Const(bits) = self.word_at(value, 0) else { return None };
        let is_splat = self.words(value).iter().all(|&word| word == first);
        let is_plain =
            bits == 0 || matches!(self.function.ty(value).element(), Type::F32 | Type::I32);
        Inline::from_bits(bits.into(), isa::Type::F32, self.target)
            .filter(|_| is_splat && is_plain)
            .map(Operand::Inline)
    }
}
