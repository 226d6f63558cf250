//! Finds the `noalias` buffers that a kernel only reads or only writes. The metadata tells the
//! runtime, and nothing can clobber a load from the first kind.

use cranelift_entity::EntityRef;
use wavesmith_ir::analysis::reverse_postorder;
use wavesmith_ir::{Function, Op, Param};

/// Only raw IR has flat parameters; an optimiser has marked the others already.
pub(crate) fn infer_parameter_access(function: &mut Function) {
    let is_wanted = |param: &Param| param.no_alias && param.declared_flat;
    if !function.params.iter().any(is_wanted) {
        return;
    }
    // By parameter: whether it may be read, and written. By value: the parameter that it is derived from.
    let mut uses = vec![[false; 2]; function.params.len()];
    let mut origins = vec![None; function.value_count()];
    for block in reverse_postorder(function) {
        for &inst in &function.blocks[block].insts {
            for (at, &arg) in function.args(inst).iter().enumerate() {
                let own = (function.op(arg) == Op::Param).then(|| function[arg].imm as u32);
                let Some(origin) = own.or(origins[arg.index()]) else { continue };
                match (function.op(inst), at) {
                    (Op::PtrAdd | Op::AddrSpaceCast, 0) => origins[inst.index()] = Some(origin),
                    (Op::Load, 0) if function[inst].access().is_plain() => {
                        uses[origin as usize][0] = true
                    }
                    (Op::Store, 0) if function[inst].access().is_plain() => {
                        uses[origin as usize][1] = true
                    }
                    _ => uses[origin as usize] = [true; 2],
                }
            }
        }
    }
    // A phi comes before what its loop derives.
    for phi in function.insts().filter(|&inst| function.op(inst) == Op::Phi) {
        for origin in function.args(phi).iter().filter_map(|arg| origins[arg.index()]) {
            uses[origin as usize] = [true; 2];
        }
    }
    for (param, [reads, writes]) in
        function.params.iter_mut().zip(uses).filter(|(param, _)| is_wanted(param))
    {
        param.read_only |= !writes;
        param.write_only |= !reads && writes;
    }
}
