//! Who calls whom. An indirect call may reach any function whose address is taken.

use cranelift_entity::EntityRef;
use wavesmith_ir::{FuncId, Module, Symbol};

use super::usage::Usage;

pub struct CallGraph {
    callees: Vec<Vec<FuncId>>,
    address_taken: Vec<FuncId>,
    /// Callees come before their callers, except within recursion.
    postorder: Vec<FuncId>,
}

impl CallGraph {
    pub(super) fn new(module: &Module, usages: &[Usage]) -> Self {
        let stored =
            module.globals.values().flat_map(|global| &global.pointers).filter_map(|pointer| {
                match pointer.symbol {
                    Symbol::Function(id) => Some(id),
                    Symbol::Global(_) => None,
                }
            });
        let mut address_taken: Vec<FuncId> = usages
            .iter()
            .flat_map(|usage| usage.addresses_taken.iter().copied())
            .chain(stored)
            .collect();
        address_taken.retain(|&id| !module.functions[id].is_kernel());
        address_taken.sort_unstable();
        address_taken.dedup();
        let callees_of = |usage: &Usage| {
            [&usage.callees[..], if usage.calls_indirectly { &address_taken } else { &[] }].concat()
        };
        let callees: Vec<_> = usages.iter().map(callees_of).collect();

        let (mut postorder, mut seen, mut path) =
            (Vec::new(), vec![false; usages.len()], Vec::new());
        for root in module.functions.keys() {
            path.extend((!std::mem::replace(&mut seen[root.index()], true)).then_some((root, 0)));
            while let Some((caller, next)) = path.pop() {
                let Some(&callee) = callees[caller.index()].get(next) else {
                    postorder.push(caller);
                    continue;
                };
                path.push((caller, next + 1));
                path.extend(
                    (!std::mem::replace(&mut seen[callee.index()], true)).then_some((callee, 0)),
                );
            }
        }
        Self { callees, address_taken, postorder }
    }

    pub fn address_taken(&self) -> &[FuncId] {
        &self.address_taken
    }

    pub fn callees(&self, caller: FuncId) -> &[FuncId] {
        &self.callees[caller.index()]
    }

    pub fn postorder(&self) -> &[FuncId] {
        &self.postorder
    }

    /// Merges the value of each callee into those of its callers, until nothing changes.
    pub fn propagate<T: Copy + PartialEq>(&self, values: &mut [T], merge: impl Fn(T, T) -> T) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &caller in &self.postorder {
                let merged = self
                    .callees(caller)
                    .iter()
                    .fold(values[caller.index()], |all, callee| merge(all, values[callee.index()]));
                changed |= std::mem::replace(&mut values[caller.index()], merged) != merged;
            }
        }
    }
}
