//! From LLVM IR to a code object: read, link and verify, then hand over to a back end.

mod backend;
mod options;

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use wavesmith_ir::{Record, Trace};
use wavesmith_llvm::{Input, InputError, Inputs, LinkOptions};

use self::backend::Backend;
pub use self::options::{Effort, FileType, Optimization, Options, Scheduler};
use crate::{Error, Result};

/// One module of LLVM IR, as text or bitcode.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    name: &'a str,
    bytes: &'a [u8],
}

impl<'a> Source<'a> {
    /// `name` is what errors call the module.
    pub fn new(name: &'a str, ir: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { name, bytes: ir.as_ref() }
    }
}

/// What a compilation gives.
#[derive(Clone, Debug)]
pub struct Output {
    bytes: Vec<u8>,
    log: String,
}

impl Output {
    /// The code object, or the assembly as UTF-8.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Like [`Self::bytes`], without a copy.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// What [`Options::remarks`], [`Options::time_passes`] and [`Options::print_after`] asked for.
    pub fn log(&self) -> &str {
        &self.log
    }
}

/// Compiles one module of LLVM IR, as text or bitcode.
///
/// ```
/// let options = wavesmith::Options::new().mcpu("gfx1100");
/// let output = wavesmith::compile("define amdgpu_kernel void @k() { ret void }", &options)?;
/// assert!(output.bytes().starts_with(b"\x7fELF"));
///
/// let error = wavesmith::compile("define void @f() {\n  return\n}", &options).unwrap_err();
/// assert_eq!(error.line(), Some(2));
/// # Ok::<(), wavesmith::Error>(())
/// ```
pub fn compile(ir: impl AsRef<[u8]>, options: &Options) -> Result<Output> {
    compile_sources(&[Source::new("<input>", &ir)], options)
}

/// Links several modules and compiles them as one.
///
/// The output has the kernels of them all, and whatever else the first exports. The others serve
/// as libraries: only the functions that are needed are read from them.
///
/// ```
/// use wavesmith::{Options, Source, compile_sources};
///
/// let kernel = Source::new("k.ll", "declare void @f()
///     define amdgpu_kernel void @k() { call void @f() ret void }");
/// let library = Source::new("f.ll", "define void @f() { ret void }");
/// let options = Options::new().mcpu("gfx942");
/// compile_sources(&[kernel, library], &options)?;
///
/// let error = compile_sources(&[kernel], &options).unwrap_err();
/// assert_eq!(error.to_string(), "k.ll:2: error: undefined symbol @f");
/// # Ok::<(), wavesmith::Error>(())
/// ```
pub fn compile_sources(sources: &[Source<'_>], options: &Options) -> Result<Output> {
    let Some(first) = sources.first() else { return Err(Error::new("there is no input")) };
    without_panic(|| run(sources, options)).map_err(|error| error.in_file(first.name))
}

/// A compilation shares no state with the next, so a failed one leaves nothing half done.
fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let cause = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("unknown");
        Err(Error::new(format!("this is a bug in wavesmith: {cause}")))
    })
}

fn run(sources: &[Source<'_>], options: &Options) -> Result<Output> {
    let is_traced = options.time_passes || !options.print_after.is_empty();
    let trace = if is_traced { Trace::new(options.print_after.clone()) } else { Trace::default() };
    let mut stopwatch = trace.stopwatch();
    let placed = |error: InputError| {
        Error::new(error.message).at_line(error.line).in_file(sources[error.input].name)
    };

    let texts: Vec<_> = sources.iter().map(|source| decode(source.bytes)).collect();
    let inputs: Vec<_> = std::iter::zip(sources, &texts)
        .map(|(source, text)| text.as_deref().map_or(Input::Bitcode(source.bytes), Input::Text))
        .collect();
    let for_r600 = options.mcpu.as_deref().is_some_and(Backend::is_r600);
    let inputs = Inputs::open(&inputs, for_r600).map_err(placed)?;
    let backend = Backend::choose(options, &inputs.target(), inputs.is_r600())
        .map_err(|error| error.in_file(sources[0].name))?;
    let allow_undefined = options.file_type != FileType::Loadable;
    let link_options = LinkOptions { allow_undefined, ..backend.link_options() };
    let (mut module, origins) = inputs.link(&link_options).map_err(placed)?;
    module.code_object_version = module.code_object_version.or(options.code_object_version);
    stopwatch.after("read", &module);
    wavesmith_ir::verify(&module).map_err(|error| placed(origins.locate(error)))?;
    stopwatch.after("verify", &"");

    let mut remarks = Vec::new();
    let bytes = backend
        .generate(module, options, &trace, &mut remarks)
        .map_err(|error| placed(origins.locate(error)))?;
    let remarks = remarks.into_iter().map(|remark| {
        let InputError { input, line, message } =
            origins.locate(wavesmith_ir::Error::new(remark.line, remark.message));
        format!("{}:{line}: remark: {message}\n", sources[input].name)
    });
    Ok(Output { bytes, log: remarks.collect::<String>() + &log(trace.finish(), options)? })
}

/// UTF-8, or what a byte order mark says; `None` for bitcode.
fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    (!wavesmith_llvm::is_bitcode(bytes)).then(|| encoding_rs::UTF_8.decode(bytes).0)
}

fn log(Record { times, mut printed }: Record, options: &Options) -> Result<String> {
    if !options.print_after.is_empty() && printed.is_empty() {
        let passes = times.iter().map(|row| row.0).collect::<Vec<_>>().join(", ");
        return Err(Error::new(format!(
            "--print-after names no pass that ran; these did: {passes}"
        )));
    }
    if options.time_passes {
        let total: Duration = times.iter().map(|row| row.1).sum();
        for (pass, time) in times.into_iter().chain([("total", total)]) {
            let (micros, share) = (time.as_secs_f64() * 1e6, time.div_duration_f64(total) * 100.0);
            printed += &format!("{micros:10.1} us {share:5.1}%  {pass}\n");
        }
    }
    Ok(printed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        let error = without_panic::<()>(|| panic!("no register {}", u8::MAX)).unwrap_err();
        assert_eq!(error.cause(), "this is a bug in wavesmith: no register 255");
    }
}
