//! Has glibc give freed memory back to the system. Elsewhere these do nothing.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    use std::ffi::c_int;

    pub const M_MMAP_THRESHOLD: c_int = -3;

    #[expect(unsafe_code, reason = "the standard library has no such calls")]
    // SAFETY: these are glibc's signatures, and they touch only its settings and free memory.
    unsafe extern "C" {
        pub safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
        pub safe fn malloc_trim(keep: usize) -> c_int;
    }
}

/// Left alone, glibc raises its thresholds to the largest block so far, and each thread's heap then keeps twice that.
pub fn tune() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    glibc::mallopt(glibc::M_MMAP_THRESHOLD, 128 << 10);
}

/// For after a burst of work, such as loading a module, which leaves free pages between those in use.
pub(crate) fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    tokio::task::spawn_blocking(|| glibc::malloc_trim(0));
}
