//! The `llvm.r600.*` intrinsics of graphics: textures, reductions, kills and exports.

use wavesmith_ir::{Intrinsic, Value};

use super::{Result, Selector, Words};
use crate::compile::code::{Boundary, Kind, Operand, Order};
use crate::isa::{Export, Opcode, Rat, Stream, Texture, flow, rat, texture};

fn texture_op(intrinsic: Intrinsic) -> Option<u32> {
    use {Intrinsic::*, texture::*};
    Some(match intrinsic {
        Sample => SAMPLE,
        SampleCompare => SAMPLE + COMPARE,
        SampleLevel => SAMPLE_LEVEL,
        SampleLevelCompare => SAMPLE_LEVEL + COMPARE,
        SampleBias => SAMPLE_BIAS,
        SampleBiasCompare => SAMPLE_BIAS + COMPARE,
        SampleGradients => SAMPLE_GRADIENTS,
        SampleGradientsCompare => SAMPLE_GRADIENTS + COMPARE,
        TexelLoad => LOAD,
        TextureSize => SIZE,
        DerivativeX => GET_GRADIENTS_H,
        DerivativeY => GET_GRADIENTS_V,
        _ => return None,
    })
}

impl Selector<'_> {
    pub(super) fn graphics(&mut self, intrinsic: Intrinsic, inst: Value) -> Result<Words> {
        let (kind, args) = match intrinsic {
            _ if let Some(op) = texture_op(intrinsic) => return self.sample(op, inst),
            Intrinsic::Dot4 | Intrinsic::Cube => return self.reduction(intrinsic, inst),
            Intrinsic::Kill => {
                self.build.code.kills = true;
                (Kind::Alu(Opcode::KillGt), smallvec::smallvec![0.into(), self.arg(inst, 0)?])
            }
            Intrinsic::Export => {
                let (base, kind) = (self.immediate(inst, 1, 1 << 13)?, self.immediate(inst, 2, 3)?);
                let export = Export {
                    base,
                    kind,
                    element_size: 3,
                    op: flow::EXPORT,
                    barrier: 1,
                    ..Export::default()
                };
                (Kind::Export(export), self.quads(inst, 1)?)
            }
            Intrinsic::StreamOutput => {
                let (base, buffer, mask) = (
                    self.immediate(inst, 1, 1 << 13)?,
                    self.immediate(inst, 2, 4)?,
                    self.immediate(inst, 3, 16)?,
                );
                let stream = Stream {
                    base,
                    size: 0xfff,
                    mask,
                    op: flow::STREAM + buffer,
                    barrier: 1,
                    ..Stream::default()
                };
                (Kind::Stream(stream), self.quads(inst, 1)?)
            }
            Intrinsic::ImageStore if self.build.has(Opcode::Barrier) => {
                let target = self.immediate(inst, 2, 12)?;
                let rat = Rat {
                    target,
                    operation: rat::STORE_TYPED,
                    indexing: 1,
                    mask: 15,
                    op: flow::RAT,
                    barrier: 1,
                    ..Rat::default()
                };
                (Kind::Rat(rat), self.quads(inst, 2)?)
            }
            _ => {
                return Err(format!(
                    "`llvm.{}` does not exist here on the R600 family",
                    intrinsic.name()
                ));
            }
        };
        self.build.effect(kind, Order::Output, &[], &args);
        Ok(Words::new())
    }

    fn immediate(&self, inst: Value, index: usize, limit: u32) -> Result<u32> {
        let number = self
            .function
            .as_constant(self.function.arg(inst, index))
            .filter(|&number| number < limit.into());
        number
            .map(|number| number as u32)
            .ok_or_else(|| format!("argument {} must be a constant below {limit}", index + 1))
    }

    /// The channels of the first `count` arguments.
    fn quads(&mut self, inst: Value, count: usize) -> Result<Words> {
        let mut channels = Words::new();
        for (index, &arg) in self.function.args(inst)[..count].iter().enumerate() {
            channels.extend(self.words(arg)?);
            if channels.len() != 4 * (index + 1) {
                return Err(format!("argument {} must be a vector of four dwords", index + 1));
            }
        }
        Ok(channels)
    }

    fn expect_result(&self, inst: Value, dwords: u32) -> Result {
        let ty = self.function.ty(inst);
        if ty.dwords() == dwords {
            Ok(())
        } else {
            Err(format!("the result has {dwords} dwords, and cannot be `{ty}`"))
        }
    }

    /// The vectors come first, then three offsets, the resource, the sampler and four coordinate kinds.
    fn sample(&mut self, op: u32, inst: Value) -> Result<Words> {
        self.expect_result(inst, 4)?;
        let vectors = if op & !texture::COMPARE == texture::SAMPLE_GRADIENTS { 3 } else { 1 };
        let (resource, sampler) =
            (self.immediate(inst, vectors + 3, 256)?, self.immediate(inst, vectors + 4, 32)?);
        let mut fetch = Texture { op, resource, sampler, ..Texture::default() };
        for axis in 0..3 {
            let offset = self.function.as_signed_constant(self.function.arg(inst, vectors + axis));
            let offset = offset
                .filter(|offset| (-16..32).contains(offset))
                .ok_or("a texel offset is a constant of five bits")?;
            fetch.offsets |= (offset as u32 & 31) << (5 * axis);
        }
        for axis in 0..4 {
            fetch.normalized |= self.immediate(inst, vectors + 5 + axis, 2)? << axis;
        }
        let (args, results) = (self.quads(inst, vectors)?, self.build.code.new_tuple(4, None));
        self.build.effect(Kind::Sample(fetch), Order::None, &results, &args);
        Ok(results.into_iter().map(Operand::from).collect())
    }

    fn reduction(&mut self, intrinsic: Intrinsic, inst: Value) -> Result<Words> {
        let (op, args, results) = if intrinsic == Intrinsic::Dot4 {
            (Opcode::Dot4, self.quads(inst, 2)?, smallvec::smallvec![self.build.code.new_reg()])
        } else {
            (
                Opcode::Cube,
                Words::from_slice(&self.quads(inst, 1)?[..3]),
                self.build.code.new_tuple(4, None),
            )
        };
        self.expect_result(inst, results.len() as u32)?;
        self.build.effect(Kind::Alu(op), Order::None, &results, &args);
        Ok(results.into_iter().map(Operand::from).collect())
    }

    /// The hardware waits for the export of each kind that says it is the last, so that must run.
    pub(super) fn mark_last_exports(&mut self) -> Result {
        let (mut is_done, mut depth) = ([false; 3], 0);
        for block in self.build.code.blocks.iter_mut().rev() {
            depth += i32::from(matches!(block.end, Boundary::EndIf | Boundary::EndLoop))
                - i32::from(matches!(block.end, Boundary::If | Boundary::Loop));
            for inst in block.insts.iter_mut().rev() {
                if let Kind::Export(export) = &mut inst.kind
                    && !std::mem::replace(&mut is_done[export.kind as usize], true)
                {
                    export.op = flow::EXPORT_DONE;
                    if depth > 0 {
                        self.line = self.function.line;
                        return Err(
                            "the last export of each kind must be outside every branch and loop"
                                .into(),
                        );
                    }
                }
            }
        }
        Ok(())
    }
}
