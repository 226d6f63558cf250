//! The C interface. `include/wavesmith.h` declares it.

#![expect(unsafe_code, reason = "C passes raw pointers")]

use std::ffi::{CStr, CString, c_char};

use crate::{Output, Result, compile};

/// What a compilation gave: bytes, a message, or both.
pub struct WavesmithResult {
    bytes: Option<Vec<u8>>,
    message: CString,
}

impl From<Result<Output>> for WavesmithResult {
    fn from(result: Result<Output>) -> Self {
        let (message, bytes) = match result {
            Ok(output) => (output.log().to_owned(), Some(output.into_bytes())),
            Err(error) => (error.to_string(), None),
        };
        Self { bytes, message: CString::new(message.replace('\0', "\\00")).unwrap_or_default() }
    }
}

/// Compiles LLVM IR, as text or bitcode. `options` holds the flags of `wavesmith compile`, such
/// as "--mcpu=gfx1100 --jobs=1". It never returns NULL, and any number of threads may call it.
///
/// # Safety
///
/// `ir` is NULL or points to `length` bytes. `options` is NULL or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_compile(
    ir: *const u8,
    length: usize,
    options: *const c_char,
) -> *mut WavesmithResult {
    // SAFETY: the caller vouches for the string where it is not null.
    let options = if options.is_null() { c"" } else { unsafe { CStr::from_ptr(options) } };
    let result = if ir.is_null() {
        Err(crate::Error::new("the input is NULL"))
    } else {
        // SAFETY: the caller vouches for `length` bytes.
        let ir = unsafe { std::slice::from_raw_parts(ir, length) };
        // `compile` turns a panic into an error, so none reaches the caller.
        options.to_string_lossy().parse().and_then(|options| compile(ir, &options))
    };
    Box::into_raw(Box::new(result.into()))
}

/// The output, or NULL if the compilation failed. It lives as long as `result`.
///
/// # Safety
///
/// `result` is NULL or has not been freed. `length` is NULL or may be written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_result_bytes(
    result: *const WavesmithResult,
    length: *mut usize,
) -> *const u8 {
    // SAFETY: the caller vouches for both pointers where they are not null.
    let (result, length) = unsafe { (result.as_ref(), length.as_mut()) };
    let bytes = result.and_then(|result| result.bytes.as_deref());
    if let Some(length) = length {
        *length = bytes.map_or(0, <[u8]>::len);
    }
    bytes.map_or(std::ptr::null(), <[u8]>::as_ptr)
}

/// The error, or what --time-passes and --print-after wrote, as UTF-8; "" if there is neither.
/// It lives as long as `result`.
///
/// # Safety
///
/// `result` is NULL or has not been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_result_message(result: *const WavesmithResult) -> *const c_char {
    // SAFETY: the caller vouches for the pointer where it is not null.
    unsafe { result.as_ref() }.map_or(c"", |result| &result.message).as_ptr()
}

/// Frees a result.
///
/// # Safety
///
/// `result` is NULL or has not been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavesmith_result_free(result: *mut WavesmithResult) {
    if !result.is_null() {
        // SAFETY: it came from `Box::into_raw` in `wavesmith_compile`, and is freed only once.
        drop(unsafe { Box::from_raw(result) });
    }
}
