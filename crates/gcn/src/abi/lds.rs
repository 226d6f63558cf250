//! Where LDS variables lie. After what a kernel reserves come those that functions name, at the
//! same address in every kernel; then a kernel's own; then the dynamic LDS.

use std::cmp::Reverse;

use wavesmith_ir::{AddressSpace, Error, Function, GlobalId, Module};
use wavesmith_isa::Target;

use super::usage::Usage;
use super::{Globals, Needs};

#[derive(Clone)]
pub struct LdsLayout {
    /// Ascending by variable.
    addresses: Vec<(GlobalId, u32)>,
    /// The end of the variables of known size, aligned for those that are not.
    pub dynamic_start: u32,
}

pub(super) fn shared_with_functions(module: &Module, usages: &[Usage]) -> LdsLayout {
    let of_functions =
        module.functions.values().zip(usages).filter(|(function, _)| !function.is_kernel());
    let reserved = module.functions.values().map(|function| function.attributes.reserved_lds).max();
    let mut layout = LdsLayout::after(reserved.unwrap_or(0));
    layout.place(
        &module.globals,
        of_functions.flat_map(|(_, usage)| usage.lds_variables.iter().copied()).collect(),
    );
    layout
}

impl LdsLayout {
    fn after(reserved: u32) -> Self {
        Self { addresses: Vec::new(), dynamic_start: reserved }
    }

    pub(super) fn of_kernel(
        globals: &Globals,
        kernel: &Function,
        usage: Usage,
        needs: Needs,
        shared: &Self,
        target: Target,
    ) -> Result<Self, Error> {
        let mut layout = if needs.contains(Needs::SHARED_LDS) {
            shared.clone()
        } else {
            Self::after(kernel.attributes.reserved_lds)
        };
        layout.place(globals, usage.lds_variables);
        if layout.dynamic_start > target.lds_size() {
            let (name, limit) = (&kernel.name, target.lds_size());
            return Err(Error::new(
                kernel.line,
                format!(
                    "`{name}` needs more than the {limit} bytes of LDS that {} has",
                    target.name()
                ),
            ));
        }
        if needs.contains(Needs::DYNAMIC_LDS) {
            let dynamic = globals
                .values()
                .filter(|global| global.space == AddressSpace::LOCAL && global.size == 0);
            layout.dynamic_start = layout
                .dynamic_start
                .next_multiple_of(dynamic.map(|global| global.align).max().unwrap_or(1));
        }
        Ok(layout)
    }

    /// The most aligned go first, which wastes the least.
    fn place(&mut self, globals: &Globals, mut variables: Vec<GlobalId>) {
        variables.retain(|&id| globals[id].size > 0 && self.address(id).is_none());
        variables.sort_by_key(|&id| (Reverse(globals[id].align), id));
        variables.dedup();
        for id in variables {
            let global = &globals[id];
            let address = u64::from(self.dynamic_start).next_multiple_of(global.align.into());
            self.addresses.push((id, address as u32));
            self.dynamic_start =
                u32::try_from(address.saturating_add(global.size)).unwrap_or(u32::MAX);
        }
        self.addresses.sort_unstable();
    }

    /// `None` for the dynamic LDS.
    pub fn address(&self, id: GlobalId) -> Option<u32> {
        self.addresses
            .binary_search_by_key(&id, |entry| entry.0)
            .ok()
            .map(|at| self.addresses[at].1)
    }
}
