//! Huge pages for the heap of a large compilation, a third of whose time otherwise goes to page
//! faults and address translation. The library leaves its host's heap alone.

use std::path::PathBuf;

/// From this much IR on, the heap fills several huge pages, and clearing them pays.
const LARGE_INPUT: u64 = 256 << 10;

pub fn prepare_for(inputs: &[PathBuf]) {
    let size: u64 = inputs.iter().filter_map(|path| Some(path.metadata().ok()?.len())).sum();
    if size >= LARGE_INPUT {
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
