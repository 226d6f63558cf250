//! Machine SSA as text, for debugging.

use std::fmt;

use wavesmith_isa::Operand;

use super::{Binding, Function, InstId, Kind, Slot};

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (block, data) in self.blocks.iter() {
            write!(
                f,
                "{block}: wave {:?} -> {:?}",
                self.wave.preds(block),
                self.wave.succs(block)
            )?;
            if data.has_lanes {
                write!(f, ", lane {:?} -> {:?}", self.lane.preds(block), self.lane.succs(block))?;
            }
            writeln!(f, ", depth {}", data.loop_depth)?;
            for phi in &data.phis {
                writeln!(f, "  {:?} = phi {:?}", phi.result, self.temps(phi.sources))?;
            }
            for &inst in &data.insts {
                self.write_instruction(f, inst)?;
            }
        }
        Ok(())
    }
}

impl Function {
    fn write_instruction(&self, f: &mut fmt::Formatter<'_>, id: InstId) -> fmt::Result {
        let (inst, template) = (&self.insts[id], &self.templates[id]);
        write!(f, "  {id}:")?;
        for binding in self.bindings(id).iter().filter(|binding| binding.written) {
            self.write_binding(f, binding)?;
        }
        match inst.kind {
            Kind::Real => write!(f, " = {}", inst.op.name())?,
            kind => write!(f, " = {kind:?}")?,
        }
        for binding in self.bindings(id).iter().filter(|binding| !binding.written) {
            self.write_binding(f, binding)?;
        }
        for (index, operand) in template.src.iter().enumerate() {
            if *operand != Operand::None {
                write!(f, " {index}:{operand:?}")?;
            }
        }
        if template.offset != 0 {
            write!(f, " offset:{}", template.offset)?;
        }
        inst.marks.iter_names().try_for_each(|(name, _)| write!(f, " {name}"))?;
        writeln!(f)
    }

    fn write_binding(&self, f: &mut fmt::Formatter<'_>, binding: &Binding) -> fmt::Result {
        f.write_str(" ")?;
        if let Slot::Src(index) = binding.slot {
            write!(f, "{index}:")?;
        }
        match self.temps(binding.temps) {
            [temp] => write!(f, "{temp:?}")?,
            temps => write!(f, "{temps:?}")?,
        }
        if let Some(number) = binding.fixed {
            write!(f, "@{number}")?;
        }
        binding.tied.map_or(Ok(()), |source| write!(f, "(tied to {source})"))
    }
}
