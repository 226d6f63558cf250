//! What the functions of a module agree on with each other and with the runtime.

mod call_graph;
pub mod convention;
mod kernel;
mod lds;
mod metadata;
mod usage;

use cranelift_entity::{EntityRef, PrimaryMap};
use wavesmith_ir::{
    AddressSpace, CallingConvention, Error, FuncId, Function, Global, GlobalId, Linkage, Module,
    Symbol, Type, Visibility,
};
use wavesmith_isa::{Feature, Target};
use wavesmith_object::Version;

pub use call_graph::CallGraph;
pub use kernel::{KernelLayout, argument_offsets};
pub use lds::LdsLayout;
pub use metadata::{Resources, describe_kernel};
use usage::Usage;
pub use usage::{Needs, stands_alone};

pub struct ModuleAbi {
    pub version: Version,
    pub calls: CallGraph,
    /// The largest workgroup that runs any function but a kernel.
    pub callers_group_size: u32,
    /// Whether the code object gets a line table.
    pub has_locations: bool,
    interfaces: PrimaryMap<FuncId, Interface>,
    shared_lds: LdsLayout,
    lds_globals: Vec<bool>,
    /// By packed symbol: whether another module may supply the definition.
    preemptible: Vec<bool>,
}

pub struct FunctionAbi {
    /// What it and its callees need.
    pub needs: Needs,
    pub lds: LdsLayout,
    pub kernel: Option<KernelLayout>,
}

/// What a function's callers must know of it.
struct Interface {
    needs: Needs,
    returns: Vec<Type>,
}

pub type Globals = PrimaryMap<GlobalId, Global>;

/// How many bytes of the stack pointer stand for one byte of each lane.
pub fn stack_scale(target: Target) -> u32 {
    if target.has(Feature::ArchitectedFlatScratch) { 1 } else { target.wave_size.into() }
}

impl FunctionAbi {
    /// The function must have been through the middle end.
    pub fn new(
        (id, function): (FuncId, &Function),
        module: &ModuleAbi,
        globals: &Globals,
        target: Target,
    ) -> Result<Self, Error> {
        let (needs, shared) = (module.interfaces[id].needs, &module.shared_lds);
        if !function.is_kernel() {
            return Ok(Self { needs, lds: shared.clone(), kernel: None });
        }
        let usage = Usage::of(function, globals, target, module.version);
        let needs = needs | usage.needs;
        let lds = LdsLayout::of_kernel(globals, function, usage, needs, shared, target)?;
        let kernel = KernelLayout::new(function, needs, target, module.version);
        Ok(Self { needs, lds, kernel: Some(kernel) })
    }
}

impl ModuleAbi {
    /// The functions that [`stands_alone`] picked are not read. The others must have been through
    /// the middle end.
    pub fn new(
        module: &Module,
        alone: &[bool],
        target: Target,
        version: Version,
    ) -> Result<Self, Error> {
        let usage = |(function, &is_alone)| match is_alone {
            true => Usage::default(),
            false => Usage::of(function, &module.globals, target, version),
        };
        let usages: Vec<Usage> = module.functions.values().zip(alone).map(usage).collect();
        let calls = CallGraph::new(module, &usages);
        let mut needs: Vec<Needs> = usages.iter().map(|usage| usage.needs).collect();
        calls.propagate(&mut needs, Needs::union);
        let mut interfaces = PrimaryMap::with_capacity(usages.len());
        for (function, &needs) in module.functions.values().zip(&needs) {
            if matches!(
                function.convention,
                CallingConvention::PixelShader | CallingConvention::VertexShader
            ) {
                return Err(Error::new(
                    function.line,
                    format!("shaders are not supported on {}", target.name()),
                ));
            }
            interfaces.push(Interface { needs, returns: function.returns.clone() });
        }
        let callers = module.functions.iter().filter(|(id, function)| {
            function.is_kernel() && needs[id.index()].contains(Needs::CALLS)
        });
        Ok(Self {
            version,
            interfaces,
            shared_lds: lds::shared_with_functions(module, &usages),
            calls,
            callers_group_size: callers
                .map(|(_, kernel)| kernel.attributes.max_group_size())
                .max()
                .unwrap_or(1024),
            has_locations: !module.locations.is_empty(),
            lds_globals: module
                .globals
                .values()
                .map(|global| global.space == AddressSpace::LOCAL)
                .collect(),
            preemptible: preemptible_symbols(module),
        })
    }

    pub fn is_lds(&self, id: GlobalId) -> bool {
        self.lds_globals[id.index()]
    }

    /// Whether the symbol's address comes from the global offset table.
    pub fn is_preemptible(&self, symbol: Symbol) -> bool {
        self.preemptible[symbol.pack() as usize]
    }

    fn callees<'a>(&'a self, direct: &'a Option<FuncId>) -> impl Iterator<Item = &'a Interface> {
        let callees = if direct.is_some() { direct.as_slice() } else { self.calls.address_taken() };
        callees.iter().map(|&id| &self.interfaces[id])
    }

    /// What a call must pass on; `None` is an indirect one.
    pub fn callee_needs(&self, direct: Option<FuncId>) -> Needs {
        self.callees(&direct).map(|callee| callee.needs).collect()
    }

    /// The result types of a call, as far as the last of those `used`, each with its index.
    pub fn callee_results(
        &self,
        direct: Option<FuncId>,
        used: &[(usize, Type)],
    ) -> Option<Vec<Type>> {
        let count = used.iter().map(|&(index, _)| index + 1).max().unwrap_or(0);
        let known: Option<Vec<Type>> =
            (0..count).map(|at| Some(used.iter().find(|each| each.0 == at)?.1)).collect();
        known.or_else(|| {
            let candidates = self.callees(&direct).filter_map(|callee| callee.returns.get(..count));
            let mut matching =
                candidates.filter(|types| used.iter().all(|&(index, ty)| types[index] == ty));
            let first = matching.next()?;
            matching.all(|other| other == first).then(|| first.to_vec())
        })
    }
}

fn preemptible_symbols(module: &Module) -> Vec<bool> {
    let mut preemptible = vec![false; 2 * module.functions.len().max(module.globals.len())];
    let is_open =
        |linkage, visibility| linkage != Linkage::Internal && visibility == Visibility::Default;
    for (id, function) in &module.functions {
        preemptible[Symbol::Function(id).pack() as usize] =
            !function.is_kernel() && is_open(function.linkage, function.visibility);
    }
    for (id, global) in &module.globals {
        preemptible[Symbol::Global(id).pack() as usize] =
            is_open(global.linkage, global.visibility);
    }
    preemptible
}
