//! A heap that starts inside the instance's initial memory.
//!
//! Every task gets a fresh instance, and `memory.grow` costs the host more than the rest of a small
//! task does. Rust's own allocator can call it for the very first allocation.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::arch::wasm32::memory_grow;
use std::cell::{Cell, UnsafeCell};
use std::ptr;

use dlmalloc::Dlmalloc;

#[cfg(target_feature = "atomics")]
compile_error!("the `allocator` feature of skep-agent is for single-threaded agents: turn it off");

const WASM_PAGE: usize = 64 * 1024;
const ARENA_SIZE: usize = 4 * WASM_PAGE;
const SMALLEST_GROWTH: usize = 4 * WASM_PAGE;

/// dlmalloc writes a footer at the end of what it has been given. Small helpings keep that beside
/// the data, so the host has one page less to reset.
const HELPING: usize = 512;

/// All zeros, so it takes no room in the file, and none in memory until it is used.
static mut ARENA: [u128; ARENA_SIZE / 16] = [0; ARENA_SIZE / 16];

#[global_allocator]
static HEAP: Heap = {
    let mut dlmalloc = Dlmalloc::new_with_allocator(Reserve {
        next: Cell::new((&raw mut ARENA).cast()),
        left: Cell::new(ARENA_SIZE),
    });
    assert!(dlmalloc.set_granularity(HELPING));
    Heap(UnsafeCell::new(dlmalloc))
};

/// Memory that the instance has and dlmalloc has not yet been given.
struct Reserve {
    next: Cell<*mut u8>,
    left: Cell<usize>,
}

impl Reserve {
    fn grow(&self, size: usize) -> Option<()> {
        let pages = size.max(SMALLEST_GROWTH).div_ceil(WASM_PAGE);
        let added = pages.checked_mul(WASM_PAGE)?;
        // A refusal is `usize::MAX` pages, which overflows here.
        let start = memory_grow::<0>(pages).checked_mul(WASM_PAGE)?;
        // No allocation may end at the very top of the address space.
        start.checked_add(added)?;

        if self.next.get().addr() + self.left.get() != start {
            self.next.set(ptr::with_exposed_provenance_mut(start));
            self.left.set(0);
        }
        self.left.set(self.left.get() + added);
        Some(())
    }
}

// SAFETY: there is one thread.
unsafe impl Send for Reserve {}

// SAFETY: `alloc` hands out each byte of the arena and of newly grown pages at most once, and
// nothing else refers to them.
unsafe impl dlmalloc::Allocator for Reserve {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        if size > self.left.get() && self.grow(size).is_none() {
            return (ptr::null_mut(), 0, 0);
        }
        let start = self.next.get();
        self.next.set(start.wrapping_add(size));
        self.left.set(self.left.get() - size);
        (start, size, 0)
    }

    // Wasm memory never shrinks, so dlmalloc keeps what is freed and uses it again.
    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        ptr::null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        WASM_PAGE
    }
}

struct Heap(UnsafeCell<Dlmalloc<Reserve>>);

// SAFETY: there is one thread.
unsafe impl Sync for Heap {}

// SAFETY: dlmalloc's methods have the contracts of `GlobalAlloc`'s. They never call back into this
// allocator, so on one thread each has the cell to itself.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for the impl.
        unsafe { (*self.0.get()).malloc(layout.size(), layout.align()) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as for the impl.
        unsafe { (*self.0.get()).free(block, layout.size(), layout.align()) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: as for the impl.
        unsafe { (*self.0.get()).realloc(block, layout.size(), layout.align(), new_size) }
    }
}
