//! The passes, in order.

use cranelift_entity::EntityRef;
use rayon::prelude::*;
use wavesmith_ir::analysis::{Dominators, Facts, Loops, Uniformity};
use wavesmith_ir::{Error, Function, Module, Stopwatch, Trace};
use wavesmith_isa::{Generation, Target};
use wavesmith_machine as machine;
use wavesmith_object::{CodeObject, Version};
use wavesmith_opt::{self as opt, Context, Remark, legalize};

use crate::abi::{FunctionAbi, Globals, ModuleAbi, Needs, stands_alone};
use crate::link::{self, Compiled};
use crate::search::{self, Candidate};
use crate::{
    allocate, emit, expand, lds_pairs, lines, modes, select, short_division, tuning, waterfall,
};

#[derive(Clone, Debug)]
pub struct Options {
    /// How many functions to compile at once; 0 for as many as there are cores.
    pub jobs: usize,
    /// Checks the IR after each pass, the allocation, and every instruction.
    pub verify: bool,
    pub remarks: bool,
    pub max_effort: bool,
    pub scalar_loads: bool,
    pub schedule: bool,
    pub cluster: bool,
    pub keep_clauses: bool,
}

pub struct Output {
    pub object: CodeObject,
    pub remarks: Vec<Remark>,
}

pub fn compile(
    mut module: Module,
    target: Target,
    options: &Options,
    trace: &Trace,
) -> Result<Output, Error> {
    let version = code_object_version(&module, target)?;
    let mut watch = trace.stopwatch();
    modes::settle(&mut module)?;
    opt::optimize_module(&mut module);
    watch.after("inline", &module);

    let tuning = tuning::for_middle_end(target, options);
    let optimize = |function: &mut Function, globals: &Globals| {
        let (mut remarks, mut watch, mut broken) = (Vec::new(), trace.stopwatch(), None);
        let after_pass = &mut |pass, function: &Function| {
            if options.verify && broken.is_none() {
                broken = wavesmith_ir::verify_function(function)
                    .err()
                    .map(|error| internal(pass, error));
            }
            watch.after(pass, function);
        };
        let context = &mut Context {
            tuning: &tuning,
            globals,
            after_pass,
            remarks: options.remarks.then_some(&mut remarks),
        };
        middle_end(function, target, context)?;
        broken.map_or(Ok(remarks), Err)
    };

    // Calls are compiled by what their callees need once optimised. A kernel with none goes through
    // all passes at once, while it is in the cache, and then makes room for the next.
    let alone: Vec<bool> = module.functions.values().map(stands_alone).collect();
    let Module { functions, globals, .. } = &mut module;
    let linked = functions.values_mut().zip(&alone);
    let linked = linked.filter(|(function, is_alone)| !function.is_declaration() && !**is_alone);
    let early = each(linked.collect(), options.jobs, |(function, _)| optimize(function, globals))?;

    let abi = ModuleAbi::new(&module, &alone, target, version)?;
    let Module { functions, globals, .. } = &mut module;
    let compiled = each(functions.iter_mut().collect(), options.jobs, |(id, function)| {
        if function.is_declaration() {
            return Ok((None, Vec::new()));
        }
        let mut remarks = if alone[id.index()] { optimize(function, globals)? } else { Vec::new() };
        let watch = &mut trace.stopwatch();
        let own = FunctionAbi::new((id, function), &abi, globals, target)?;
        let (compiled, searched) = back_end(function, &abi, own, target, options, watch)?;
        remarks.extend(searched);
        Ok((Some(compiled), remarks))
    })?;
    let (compiled, late): (Vec<_>, Vec<_>) = compiled.into_iter().unzip();
    let remarks = early.into_iter().chain(late).flatten();

    let mut watch = trace.stopwatch();
    let object = link::link(&module, &abi, &compiled, target)?;
    watch.after("link", &"");
    Ok(Output { object, remarks: remarks.collect() })
}

fn middle_end(function: &mut Function, target: Target, context: &mut Context) -> Result<(), Error> {
    opt::optimize(function, context);
    legalize::normalize_control_flow(function);
    short_division::bypass_long_divisions(function);
    let expanded = expand::legalize(function, &target)?;
    (context.after_pass)("legalize", function);
    if expanded {
        opt::tidy(function, context);
    }
    legalize::unify_returns(function);
    opt::finish(function, context);
    if !context.tuning.scalar_loads {
        select::forbid_scalar_loads(function);
    }
    Ok(())
}

/// Leaves the function without its body.
fn back_end(
    function: &mut Function,
    module: &ModuleAbi,
    own: FunctionAbi,
    target: Target,
    options: &Options,
    watch: &mut Stopwatch,
) -> Result<(Compiled, Option<Remark>), Error> {
    let abi = (module, &own);
    let mut facts = analyse(function, target);
    if waterfall::serialize_divergent_operands(function, &facts.uniformity) {
        facts = analyse(function, target);
    }
    watch.after("uniformity", function);
    let mut selected = select::select(function, &facts, target, abi.0, abi.1)?;
    if abi.1.needs.contains(Needs::LDS) {
        lds_pairs::pair_lds_accesses(&mut selected.ssa);
    }
    drop(facts);
    watch.after("select", &selected.ssa);

    let mut request = tuning::for_allocator(function, &selected, abi, target, options);
    function.discard_body();
    let unallocated = (options.max_effort && options.schedule).then(|| selected.ssa.clone());
    let mut best = realize(function, &mut selected, &request, abi, target, options, watch)?;
    let mut remark = None;
    if let Some(unallocated) = unallocated {
        let message;
        (best, message) = search::search(best, target, |strategy| {
            (selected.ssa, request.strategy) = (unallocated.clone(), strategy);
            realize(function, &mut selected, &request, abi, target, options, watch)
        })?;
        remark = options.remarks.then_some(Remark { line: function.line, message });
    }

    let Candidate { mut program, mut resources, spare_sgprs } = best;
    let located = |line, message| locate(function, line, message);
    let count = program.instructions.len();
    let code = machine::encode(&target, &mut program, Some(spare_sgprs))
        .map_err(|error| internal("encode", located(error.origin, error.message)))?;
    if program.instructions.len() > count {
        resources.sgprs = resources.sgprs.max(spare_sgprs.end().into());
    }
    for each in program.instructions.iter().filter(|_| options.verify) {
        let refused = |cause| {
            internal(
                "encode",
                located(each.origin, format!("`{}`: {cause}", each.inst.display(target))),
            )
        };
        each.inst.validate(target).map_err(refused)?;
    }
    watch.after("encode", &"");
    let origins =
        if module.has_locations { lines::origins(function, &program, &code) } else { Vec::new() };
    Ok((Compiled { abi: own, code, resources, origins }, remark))
}

/// From machine SSA to a program that is ready to encode.
fn realize(
    function: &Function,
    selected: &mut select::Selected,
    request: &allocate::Request,
    abi: (&ModuleAbi, &FunctionAbi),
    target: Target,
    options: &Options,
    watch: &mut Stopwatch,
) -> Result<Candidate, Error> {
    let allocation =
        allocate::allocate(&mut selected.ssa, target, request, &mut |pass| watch.after(pass, &""))
            .map_err(|error| locate(function, error.line, error.message))?;
    let (mut program, mut resources) = emit::emit(selected, &allocation, target, abi)
        .map_err(|error| locate(function, error.line, error.message))?;
    // The next passes then get memory that has been touched already.
    let spare_sgprs = allocation.spare_sgprs;
    drop((allocation, std::mem::take(&mut selected.ssa)));
    if machine::relax_likely(target, &mut program, spare_sgprs) {
        resources.sgprs = resources.sgprs.max(spare_sgprs.end().into());
    }
    watch.after("emit", &"");

    let limits_occupancy = target.waves_with_vgprs(resources.vgprs) < target.max_waves();
    let finishing = machine::Options {
        schedule: options.schedule,
        keep_clauses: options.keep_clauses,
        release_vgprs: function.is_kernel()
            && limits_occupancy
            && resources.stack == 0
            && !abi.1.needs.contains(Needs::CALLS),
        ..machine::Options::default()
    };
    machine::finish(&target, &mut program, &finishing, &mut |pass| watch.after(pass, &""));
    Ok(Candidate { program, resources, spare_sgprs })
}

fn locate(function: &Function, line: u32, message: String) -> Error {
    Error::new(if line == 0 { function.line } else { line }, message)
}

/// Selection also wants each latch to be in no inner loop, and no branch with one target.
fn analyse(function: &mut Function, target: Target) -> select::Facts {
    let (mut dominators, mut loops) = opt::canonicalize_loops(function);
    let is_awkward = |&(block, successor): &(_, usize)| {
        let succs = &function.blocks[block].succs;
        let leaves_inner_loop = loops
            .headed_by(succs[successor].block)
            .is_some_and(|id| loops.contains(id, block) && loops.innermost(block) != Some(id));
        leaves_inner_loop || successor == 1 && succs[0].block == succs[1].block
    };
    let edges = loops.order().iter().flat_map(|&block| {
        (0..function.blocks[block].succs.len()).map(move |successor| (block, successor))
    });
    let awkward: Vec<_> = edges.filter(is_awkward).collect();
    if !awkward.is_empty() {
        awkward
            .into_iter()
            .for_each(|(block, successor)| _ = function.split_edge(block, successor));
        dominators = Dominators::compute(function);
        loops = Loops::compute(function, &dominators);
    }
    let uniformity = Uniformity::compute(function, &dominators, &loops, target.wave_size.into());
    select::Facts { known: Facts::compute(function, uniformity.layout.order()), loops, uniformity }
}

fn code_object_version(module: &Module, target: Target) -> Result<Version, Error> {
    if !(Generation::Gfx8..=Generation::Gfx12).contains(&target.generation())
        || !target.has(wavesmith_isa::Feature::Wave64)
    {
        return Err(Error::new(
            0,
            format!("{} can be assembled for and checked, but not compiled for", target.name()),
        ));
    }
    let version = module
        .code_object_version
        .and_then(|number| Version::from_number(number.into()))
        .unwrap_or(Version::V6);
    if target.processor.is_generic() && version < Version::V6 {
        return Err(Error::new(0, format!("{} needs code object version 6", target.name())));
    }
    Ok(version)
}

fn internal(pass: &str, error: Error) -> Error {
    Error::new(error.line, format!("internal error after `{pass}`: {}", error.message))
}

/// Results keep the order of the items, and an error is that of the first item to have one.
fn each<T: Send, R: Send>(
    items: Vec<T>,
    jobs: usize,
    work: impl Fn(T) -> Result<R, Error> + Sync + Send,
) -> Result<Vec<R>, Error> {
    if jobs == 1 || items.len() < 2 {
        return items.into_iter().map(work).collect();
    }
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(jobs)
        .build()
        .map_err(|error| Error::new(0, error.to_string()))?;
    pool.install(|| items.into_par_iter().map(work).collect::<Vec<_>>()).into_iter().collect()
}
