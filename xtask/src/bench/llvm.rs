//! LLVM's code generator through its C interface, loaded only when the benchmark runs.

#![expect(unsafe_code, reason = "it calls a C library")]

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::null_mut;

use libloading::Library;

use crate::Result;

type Handle = *mut c_void;

const POSITION_INDEPENDENT: c_int = 2;
const OBJECT_FILE: c_int = 1;

/// Calls `LLVM$name`. Each use spells out the signature that `llvm-c` declares.
macro_rules! call {
    ($llvm:expr, $name:expr, ($($arg:expr => $ty:ty),*) -> $result:ty) => {{
        let name = format!("LLVM{}", $name);
        // SAFETY: the signature is the header's, and the handles come from the same library.
        unsafe { $llvm.0.get::<unsafe extern "C" fn($($ty),*) -> $result>(name.as_bytes())?($($arg),*) }
    }};
}

pub struct Llvm(Library);

/// A target machine, which lives as long as the process.
#[derive(Clone, Copy)]
pub struct Machine {
    handle: Handle,
    optimizes: bool,
}

impl Llvm {
    pub fn load(name: &str) -> Result<Self> {
        // SAFETY: loading LLVM runs only its own initialisers.
        let llvm = Self(unsafe { Library::new(name) }?);
        for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"] {
            call!(llvm, format!("InitializeAMDGPU{part}"), () -> ());
        }
        Ok(llvm)
    }

    /// Code generation at -O3, or if it `optimizes`, the -O2 pipeline and code generation at -O2.
    pub fn machine(&self, processor: &str, features: &str, optimizes: bool) -> Result<Machine> {
        let triple = if processor.starts_with("gfx") { c"amdgcn-amd-amdhsa" } else { c"r600" };
        let (processor, features) = (CString::new(processor)?, CString::new(features)?);
        let (mut target, mut message) = (null_mut(), null_mut());
        let failed = call!(self, "GetTargetFromTriple", (
            triple.as_ptr() => *const c_char, &mut target => *mut Handle, &mut message => *mut Handle
        ) -> c_int);
        if failed != 0 {
            return Err("this LLVM has no AMDGPU back end".into());
        }
        let handle = call!(self, "CreateTargetMachine", (
            target => Handle, triple.as_ptr() => *const c_char,
            processor.as_ptr() => *const c_char, features.as_ptr() => *const c_char,
            if optimizes { 2 } else { 3 } => c_int, POSITION_INDEPENDENT => c_int, 0 => c_int
        ) -> Handle);
        Ok(Machine { handle, optimizes })
    }

    /// From text or bitcode to an object in memory, which is thrown away.
    pub fn compile(&self, machine: Machine, ir: &[u8]) -> Result<()> {
        let (mut module, mut code, mut message) = (null_mut(), null_mut(), null_mut());
        let context = call!(self, "ContextCreate", () -> Handle);
        let buffer = call!(self, "CreateMemoryBufferWithMemoryRangeCopy", (
            ir.as_ptr() => *const u8, ir.len() => usize, c"ir".as_ptr() => *const c_char
        ) -> Handle);
        let failed = call!(self, "ParseIRInContext", (
            context => Handle, buffer => Handle, &mut module => *mut Handle, &mut message => *mut Handle
        ) -> c_int);
        if failed != 0 {
            return Err("LLVM cannot read it".into());
        }
        if machine.optimizes {
            self.optimize(machine, module)?;
        }
        let failed = call!(self, "TargetMachineEmitToMemoryBuffer", (
            machine.handle => Handle, module => Handle, OBJECT_FILE => c_int,
            &mut message => *mut Handle, &mut code => *mut Handle
        ) -> c_int);
        if failed != 0 {
            return Err("LLVM cannot compile it".into());
        }
        call!(self, "DisposeMemoryBuffer", (code => Handle) -> ());
        call!(self, "ContextDispose", (context => Handle) -> ());
        Ok(())
    }

    fn optimize(&self, machine: Machine, module: Handle) -> Result<()> {
        let options = call!(self, "CreatePassBuilderOptions", () -> Handle);
        for step in ["LoopUnrolling", "LoopVectorization", "SLPVectorization"] {
            call!(self, format!("PassBuilderOptionsSet{step}"), (options => Handle, 1 => c_int) -> ());
        }
        let error = call!(self, "RunPasses", (
            module => Handle, c"default<O2>".as_ptr() => *const c_char, machine.handle => Handle, options => Handle
        ) -> Handle);
        call!(self, "DisposePassBuilderOptions", (options => Handle) -> ());
        if error.is_null() { Ok(()) } else { Err("LLVM cannot optimise it".into()) }
    }
}
