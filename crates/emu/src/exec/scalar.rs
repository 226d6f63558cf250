//! Scalar arithmetic.

use wavesmith_isa::{Class, Encoding, Inst, Reg, Target};

use super::operands::{Signs, widened_constant};
use crate::alu::{Lane, Operation};
use crate::fault::{Outcome, implemented};
use crate::wave::{Uniform, Wave, scalar_destination};

pub struct Scalar {
    operation: Operation,
    sources: [Uniform; 3],
    /// Only the vector unit's scalar transcendentals have modifiers.
    signs: Signs,
    dst: Reg,
    /// The result goes to EXEC too.
    exec: Reg,
    /// The destination takes EXEC's old value instead.
    saves_exec: bool,
}

impl Scalar {
    pub fn prepare(inst: &Inst, target: Target) -> Outcome<Scalar> {
        let name = inst.op.name();
        let (saves_exec, writes_exec) = (name.contains("_saveexec"), name.contains("exec"));
        let plain = name.trim_start_matches("v_")[2..]
            .replace("_saveexec", "")
            .replace("_wrexec", "")
            .replace("cmpk", "cmp");
        let operation = implemented(Operation::scalar(&plain, inst, target))?;
        let source = |index| {
            Ok(widened_constant(
                Uniform::source(inst, index, target)?,
                inst,
                index,
                operation.env.src,
            ))
        };
        let [first, second, third]: [Outcome<Uniform>; 3] = std::array::from_fn(source);
        let (mut sources, dst) = ([first?, second?, third?], scalar_destination(inst.dst[0])?);
        let exec = if writes_exec {
            Reg::EXEC.with_count(operation.env.dst.bits() as u8 / 32)
        } else {
            Reg::NULL
        };
        if writes_exec {
            sources[1] = Uniform::of(exec);
        }
        if inst.op.encoding() == Encoding::Sopk {
            let immediate =
                if name.ends_with("u32") { inst.imm.into() } else { inst.imm as i16 as u32 };
            sources[usize::from(inst.is(Class::COMPARE))] = Uniform::Constant(immediate.into());
        }
        if inst.is(Class::READS_DST) {
            sources[2] = Uniform::of(dst);
        }
        let signs = Signs::of(inst, 0, 1 << (operation.env.src.bits().min(32) - 1));
        Ok(Scalar { operation, sources, signs, dst, exec, saves_exec })
    }

    #[inline]
    pub fn run(&self, wave: &mut Wave) {
        let [a, b, c] = self.sources;
        let mut src = [a.read(wave), b.read(wave), c.read(wave)];
        src[0] = src[0] & !u64::from(self.signs.clear) ^ u64::from(self.signs.flip);
        let mut lane =
            Lane { env: &self.operation.env, mode: wave.mode(), src, flag: wave.scc(), index: 0 };
        let result = (self.operation.function)(&mut lane);
        wave.set(Reg::SCC, lane.flag.into());
        wave.set(self.exec, result);
        wave.set(self.dst, if self.saves_exec { src[1] } else { result });
    }
}
