//! Follows the instructions that the allocator added: moves, swaps and spill code.

use smallvec::smallvec;
use wavesmith_isa::{Inst, Op, Operand, Reg, slot};

use super::{ANYWHERE, Checker, Place, State, Value, Values};
use crate::ssa::{Block, InstId, Kind};

/// How many xors of a swap have been seen, and what its registers held before.
pub(super) type Swap = Option<(u8, [Values; 2])>;

fn reg(operand: Operand) -> Result<Reg, String> {
    operand.reg().ok_or_else(|| "an added instruction lacks a register".into())
}

fn places(operand: Operand) -> Result<Vec<Place>, String> {
    Ok(reg(operand)?.indices().map(|index| Place::Reg(index as u16)).collect())
}

fn is_exec(operand: &Operand) -> bool {
    operand.reg().is_some_and(|reg| reg.overlaps(Reg::EXEC))
}

impl Checker<'_> {
    pub(super) fn added(
        &self,
        block: Block,
        inst: &Inst,
        state: &mut State,
        swap: &mut Swap,
    ) -> Result<(), String> {
        let ([result, _], [a, b, ..]) = (inst.dst, inst.src);
        if let Some(result) =
            result.reg().filter(|_| !is_exec(&result) && inst.op != Op::V_WRITELANE_B32)
            && !self.is_writable(result)
        {
            return Err(format!("{result} is reserved, or not reported as used"));
        }
        let address = match inst.op {
            Op::S_CMP_LG_U32 => return Ok(()),
            Op::V_XOR_B32 => return follow_xor(reg(result)?, [reg(a)?, reg(b)?], state, swap),
            Op::S_ADD_U32 if a.reg() == self.request.frame.base => b,
            Op::S_MOV_B32 if a.reg().is_none() => a,
            _ => {
                let (to, from) = self.transfer(block, inst, state)?;
                copy(&to, &from, state);
                return Ok(());
            }
        };
        state.insert(places(result)?[0], smallvec![Value::Address(constant(address))]);
        Ok(())
    }

    /// The places that an instruction writes, and those whose values they get.
    fn transfer(
        &self,
        block: Block,
        inst: &Inst,
        state: &State,
    ) -> Result<(Vec<Place>, Vec<Place>), String> {
        let ([result, _], [a, b, ..], name) = (inst.dst, inst.src, inst.op.name());
        let lane = |holder: Reg| vec![Place::Lane(holder.index, constant(b) as i32)];
        Ok(match inst.op {
            _ if name.contains("_saveexec_") || inst.op == Op::S_AND_NOT1_B64 => {
                self.check_selection(block, reg(if is_exec(&a) { b } else { a })?, state)?;
                (places(result)?, Vec::new())
            }
            Op::S_CSELECT_B32 => (places(result)?, Vec::new()),
            Op::V_SWAP_B32 => {
                let (x, y) = (places(result)?[0], places(a)?[0]);
                (vec![x, y], vec![y, x])
            }
            Op::V_WRITELANE_B32 => (lane(reg(result)?), places(a)?),
            Op::V_READLANE_B32 => (places(result)?, lane(reg(a)?)),
            _ if name.contains("_store_") => (self.stack(inst, reg(b)?, state)?, places(b)?),
            _ if name.contains("_load_") => {
                (places(result)?, self.stack(inst, reg(result)?, state)?)
            }
            _ if name.contains("_mov_b") || name.starts_with("v_accvgpr") => {
                (places(result)?, places(a)?)
            }
            _ => return Err(format!("{name} is no copy")),
        })
    }

    fn check_selection(&self, block: Block, mask: Reg, state: &State) -> Result<(), String> {
        let selects =
            |&&id: &&InstId| matches!(self.function.insts[id].kind, Kind::SelectLanes { .. });
        let id =
            self.function.blocks[block].insts.iter().find(selects).ok_or("EXEC is narrowed")?;
        let mut temps = self.function.sources(*id).zip(mask.index..);
        temps.try_for_each(|(temp, index)| self.expect(state, temp, index))
    }

    fn stack(&self, inst: &Inst, data: Reg, state: &State) -> Result<Vec<Place>, String> {
        let is_buffer = inst.op.name().starts_with("buffer_");
        let base = inst.src[if is_buffer { slot::SOFFSET } else { slot::BASE }].reg();
        let distance = match base.filter(|_| base != self.request.frame.base) {
            None => 0,
            Some(reg) => match state.get(&Place::Reg(reg.index)).map(|values| values[0]) {
                Some(Value::Address(distance)) => distance,
                _ => return Err(format!("{reg} holds no address")),
            },
        };
        let scale = if is_buffer { self.target.wave_size.into() } else { 1 };
        let first = distance / scale + i64::from(inst.offset);
        let start = i64::from(self.request.frame.first_free.next_multiple_of(4));
        if first < start
            || first + 4 * i64::from(data.count) > start + i64::from(self.allocation.spill_bytes)
        {
            return Err(format!("byte {first} is outside the spill area"));
        }
        Ok((0..i64::from(data.count)).map(|index| Place::Stack(first + 4 * index)).collect())
    }
}

fn constant(operand: Operand) -> i64 {
    operand.constant_bits(wavesmith_isa::Type::I32).unwrap_or(0) as i64
}

/// Places of `to` beyond the length of `from` get no known value.
fn copy(to: &[Place], from: &[Place], state: &mut State) {
    let held = |place: &Place| state.get(place).cloned().unwrap_or_default();
    let mut values: Vec<Values> = from.iter().map(held).collect();
    if from.iter().any(|place| place.is_scalar()) && !to[0].is_scalar() {
        values.iter_mut().for_each(|values| values.extend(held(&ANYWHERE[0])));
    }
    for (index, &place) in to.iter().enumerate() {
        match values.get(index).filter(|values| !values.is_empty()) {
            Some(values) => state.insert(place, values.clone()),
            None => state.remove(&place),
        };
    }
}

/// Three xors of `a` and `b`, to `a`, `b` and `a`, exchange them.
fn follow_xor(
    result: Reg,
    [a, b]: [Reg; 2],
    state: &mut State,
    swapped: &mut Swap,
) -> Result<(), String> {
    let before = |reg: Reg| state.get(&Place::Reg(reg.index)).cloned().unwrap_or_default();
    let (step, old) = swapped.take().unwrap_or_else(|| (0, [before(a), before(b)]));
    if result != [a, b, a][usize::from(step)] {
        return Err("an xor is no part of a swap".into());
    }
    let values =
        if step == 0 { smallvec![Value::Mixed] } else { old[usize::from(step) - 1].clone() };
    state.insert(Place::Reg(result.index), values);
    *swapped = (step < 2).then_some((step + 1, old));
    Ok(())
}
