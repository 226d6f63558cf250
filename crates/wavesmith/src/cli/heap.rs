//! Huge pages for the heap while a huge function compiles. Up to a third of its time otherwise goes
//! to page faults and address translation. The library leaves its host's heap alone.

use crate::files::Input;

/// From this much IR on, a function's tables fill several huge pages, and clearing those pays.
/// Small functions take turns in the same memory, however many they are.
const HUGE_FUNCTION: usize = 256 << 10;

pub fn prepare_for(input: &Input) {
    let definitions = memchr::memmem::find_iter(&input.bytes, "\ndefine ").count();
    if input.bytes.len() >= HUGE_FUNCTION * definitions.max(1) {
        use_huge_pages();
    }
}

/// Grows the heap by one block, marks that and frees it, so that later blocks are cut from it.
/// Until then it costs only addresses. Where a step fails, pages just stay small.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "only glibc can steer its allocator; see docs/performance.md")]
fn use_huge_pages() {
    const ROOM: usize = 256 << 20;
    const HUGE_PAGE: usize = 2 << 20;
    const DEFAULT_MMAP_MAX: i32 = 65536;
    // SAFETY: `mallopt` takes no pointer, and no other thread has started.
    let set = |parameter, value| unsafe { libc::mallopt(parameter, value) };
    set(libc::M_TRIM_THRESHOLD, i32::MAX);
    set(libc::M_MMAP_MAX, 0);
    let mut block = Vec::<u8>::new();
    if block.try_reserve_exact(ROOM).is_ok() {
        let start = block.as_mut_ptr().map_addr(|address| address.next_multiple_of(HUGE_PAGE));
        // SAFETY: the range is inside the block, and this advice changes no byte of it.
        unsafe { libc::madvise(start.cast(), ROOM - HUGE_PAGE, libc::MADV_HUGEPAGE) };
    }
    set(libc::M_MMAP_MAX, DEFAULT_MMAP_MAX);
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn use_huge_pages() {}
