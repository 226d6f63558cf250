//! The back end: the order of its passes.

mod allocate;
mod code;
mod copies;
mod data;
mod describe;
mod schedule;
mod select;
mod structure;

use cranelift_entity::PrimaryMap;
use wavesmith_ir::{CallingConvention, Error, Global, GlobalId, Linkage, Module, Stopwatch, Trace};
use wavesmith_opt::legalize::{legalize, normalize_control_flow};
use wavesmith_opt::{Context, Tuning};

use self::allocate::{REGISTERS, allocate};
use self::data::Data;
use self::schedule::{Reach, schedule};
use self::select::Phis;
use self::structure::Plan;
use crate::{Function, Generation, Object, Processor, Stage};

/// The channels that the scheduler aims to keep live at most: 48 registers, which leaves room for
/// five waves.
const BUDGET: u32 = 4 * 48;
const MAX_STACK_SIZE: u32 = 255;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Keeps instructions in source order, for comparison.
    pub source_order: bool,
    /// Verifies the IR after each pass, and checks the code.
    pub verify: bool,
}

/// Compiles the kernels and shaders of a module, with every call inlined.
pub fn compile(
    mut module: Module,
    processor: &'static Processor,
    options: Options,
    trace: &Trace,
) -> Result<Object, Error> {
    let mut stopwatch = trace.stopwatch();
    for function in module
        .functions
        .values_mut()
        .filter(|function| function.convention == CallingConvention::Function)
    {
        (function.attributes.always_inline, function.attributes.no_inline) = (true, false);
        function.linkage =
            if function.is_declaration() { function.linkage } else { Linkage::Internal };
    }
    wavesmith_opt::optimize_module(&mut module);
    stopwatch.after("inline", &module);
    let mut compiler = Compiler {
        processor,
        options,
        globals: &module.globals,
        data: Data::default(),
        data_literals: Vec::new(),
        stopwatch,
    };
    let mut object = Object {
        processor,
        functions: Vec::new(),
        data: Vec::new(),
        text: Vec::new(),
        relocations: Vec::new(),
    };
    for function in module.functions.values_mut().filter(|function| !function.is_declaration()) {
        let stage = match function.convention {
            CallingConvention::Function => continue,
            CallingConvention::Kernel if processor.generation < Generation::Evergreen => {
                return Err(Error::new(
                    function.line,
                    format!(
                        "{} runs only shaders: kernels need Evergreen or later",
                        processor.name
                    ),
                ));
            }
            CallingConvention::Kernel => Stage::Kernel,
            CallingConvention::PixelShader => Stage::Pixel,
            CallingConvention::VertexShader => Stage::Vertex,
        };
        compiler.optimize(function)?;
        object.functions.push(compiler.generate(function, stage)?);
    }
    compiler.data.link(&mut object, compiler.data_literals);
    compiler.stopwatch.after("encode", &object);
    match options.verify.then(|| object.check().into_iter().next()).flatten() {
        Some(finding) => Err(Error::new(0, format!("this is a bug in wavesmith: {finding}"))),
        None => Ok(object),
    }
}

struct Compiler<'a> {
    processor: &'static Processor,
    options: Options,
    globals: &'a PrimaryMap<GlobalId, Global>,
    data: Data,
    data_literals: Vec<Vec<(usize, usize)>>,
    stopwatch: Stopwatch<'a>,
}

impl Compiler<'_> {
    fn optimize(&mut self, function: &mut wavesmith_ir::Function) -> Result<(), Error> {
        function.attributes.flush_f32_denormals = true;
        let (tuning, mut failure) = (tuning(), None);
        let mut after_pass = |pass: &'static str, function: &wavesmith_ir::Function| {
            self.stopwatch.after(pass, function);
            if let Some(Err(error)) = (self.options.verify && failure.is_none())
                .then(|| wavesmith_ir::verify_function(function))
            {
                failure = Some(Error::new(
                    error.line,
                    format!("this is a bug in wavesmith: after {pass}, {error}"),
                ));
            }
        };
        let mut context = Context {
            tuning: &tuning,
            globals: self.globals,
            after_pass: &mut after_pass,
            remarks: None,
        };
        normalize_control_flow(function);
        wavesmith_opt::optimize(function, &mut context);
        if legalize(function, self.processor)? {
            (context.after_pass)("legalize", function);
            wavesmith_opt::tidy(function, &mut context);
        }
        wavesmith_opt::finish(function, &mut context);
        // Folding and merging may have formed what only GCN has.
        legalize(function, self.processor)?;
        (context.after_pass)("legalize", function);
        failure.map_or(Ok(()), Err)
    }

    fn generate(
        &mut self,
        function: &mut wavesmith_ir::Function,
        stage: Stage,
    ) -> Result<Function, Error> {
        let plan = Plan::new(function);
        for phis in [Phis::Apart, Phis::Pooled] {
            if let Some(generated) = self.attempt(function, stage, &plan, phis)? {
                return Ok(generated);
            }
        }
        Err(Error::new(
            function.line,
            format!(
                "`{}` needs more than the {REGISTERS} registers, and the R600 family has nowhere to spill to",
                function.name
            ),
        ))
    }

    /// `None` if there are too few registers.
    fn attempt(
        &mut self,
        function: &wavesmith_ir::Function,
        stage: Stage,
        plan: &Plan,
        phis: Phis,
    ) -> Result<Option<Function>, Error> {
        let mut code =
            select::select(function, self.globals, &mut self.data, plan, self.processor, phis)?;
        self.stopwatch.after("select", &"");
        copies::remove_dead(&mut code);
        if phis == Phis::Apart {
            copies::coalesce(&mut code);
        }
        copies::gather_tuples(&mut code);
        let uses = copies::remove_dead(&mut code);
        self.stopwatch.after("copies", &"");
        let attempts = [Reach::Budget(BUDGET), Reach::Budget(0), Reach::Source];
        for &reach in &attempts[if self.options.source_order { 2 } else { 0 }..] {
            let mut scheduled = schedule(&code, &uses, function, self.processor, reach);
            self.stopwatch.after("schedule", &"");
            if scheduled.stack_size > MAX_STACK_SIZE {
                return Err(Error::new(
                    function.line,
                    format!(
                        "the branches and loops of `{}` nest too deeply for the stack",
                        function.name
                    ),
                ));
            }
            let Some(registers) = allocate(&code, &mut scheduled) else { continue };
            self.stopwatch.after("allocate", &"");
            scheduled.program.lay_out();
            self.data_literals.push(scheduled.data_literals);
            let (name, stack_size, program) =
                (function.name.clone(), scheduled.stack_size, scheduled.program);
            return Ok(Some(Function {
                name,
                stage,
                registers,
                stack_size,
                lds_bytes: code.lds_bytes,
                kills: code.kills,
                offset: 0,
                program,
            }));
        }
        Ok(None)
    }
}

fn tuning() -> Tuning {
    Tuning {
        wave_size: 64,
        registers: BUDGET,
        // A branch costs two clause switches, in which a full group could run dozens of times.
        branch_cost: 48,
        global_offsets: 0..=0xffff,
        scalar_offsets: 0..=0xffff,
        local_offsets: 0..=0,
        private_offsets: 0..=0x1ff,
        scalar_base: false,
        scalar_loads: false,
        unaligned_global: false,
        packed_16: false,
        packed_f32: false,
        buffer_flags: None,
    }
}
