//! Huge pages for the heap. Faulting small pages in is a quarter of a large job's time, and one huge
//! page costs as much as sixty small ones.

/// Readies the main thread's heap for a job that takes about this many bytes. Only speed depends on it.
pub fn expect(bytes: usize) {
    const WORTH_A_HUGE_PAGE: usize = 384 << 10;
    if bytes >= WORTH_A_HUGE_PAGE {
        grow_in_huge_pages(bytes);
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "the C library's allocator has no safe interface")]
fn grow_in_huge_pages(bytes: usize) {
    use libc::{M_MMAP_THRESHOLD, M_TOP_PAD, M_TRIM_THRESHOLD, MADV_HUGEPAGE, free, madvise, malloc, mallopt};
    use std::hint::black_box;
    const HUGE_PAGE: usize = 2 << 20;
    const DEFAULT_PAD: usize = 128 << 10;
    // Beyond this, blocks get mappings of their own, which grow without being copied.
    const LARGEST_SPAN: usize = 32 << 20;
    let span = bytes.saturating_mul(4).clamp(2 * HUGE_PAGE, LARGEST_SPAN).next_multiple_of(HUGE_PAGE);
    // SAFETY: the settings and the advice change no memory's contents, and no block is read or written.
    unsafe {
        mallopt(M_MMAP_THRESHOLD, 2 * HUGE_PAGE as i32);
        mallopt(M_TRIM_THRESHOLD, 2 * LARGEST_SPAN as i32);
        // A block larger than the heap has room for makes it grow by the padding.
        mallopt(M_TOP_PAD, (HUGE_PAGE + span) as i32);
        let top = black_box(malloc(2 * DEFAULT_PAD));
        mallopt(M_TOP_PAD, DEFAULT_PAD as i32);
        if !top.is_null() {
            let gap = top.addr().next_multiple_of(HUGE_PAGE) - top.addr();
            madvise(top.wrapping_byte_add(gap), span, MADV_HUGEPAGE);
            free(top);
            // The small pages before the first huge one stay untouched.
            black_box(malloc(gap));
        }
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn grow_in_huge_pages(_: usize) {}
