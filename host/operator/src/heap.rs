//! Gives freed memory back to the system.

/// Loading a module passes megabytes through several threads' heaps, and glibc would keep them all.
pub fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        #[expect(unsafe_code, reason = "the standard library has no such call")]
        // SAFETY: this is glibc's signature, and it touches only free memory.
        unsafe extern "C" {
            safe fn malloc_trim(keep: usize) -> std::ffi::c_int;
        }
        tokio::task::spawn_blocking(|| malloc_trim(0));
    }
}
