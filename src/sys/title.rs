//! The name that `ps` shows.

#[cfg(target_os = "linux")]
pub use linux::set;

/// macOS has no supported way to retitle a process.
///
/// # Safety
///
/// As on Linux, the process must have one thread.
#[cfg(not(target_os = "linux"))]
pub unsafe fn set(_title: &str) {}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::{CStr, CString, c_char};
    use std::ops::Range;

    use crate::sys::process_table::stat_fields;

    unsafe extern "C" {
        static mut environ: *mut *mut c_char;
    }

    /// Where the kernel put the arguments, and where the environment strings that follow them end.
    fn original_strings() -> Option<(Range<usize>, usize)> {
        let stat = std::fs::read("/proc/self/stat").ok()?;
        let fields = stat_fields(&stat)?;
        let address = |index: usize| {
            fields
                .get(index)?
                .parse::<usize>()
                .ok()
                .filter(|address| *address != 0)
        };
        let arguments = address(45)?..address(46)?;
        let limit = if address(47)? == arguments.end {
            address(48)?
        } else {
            arguments.end
        };
        (!arguments.is_empty()).then_some((arguments, limit))
    }

    /// Moves to the heap each environment string that starts in `area`.
    ///
    /// # Safety
    ///
    /// The process must have one thread.
    unsafe fn vacate(area: &Range<usize>) {
        // SAFETY: `environ` is null or a null-terminated array of C strings, and with one thread nobody
        // else reads it meanwhile. The copies are leaked, so they live as long as the originals would.
        unsafe {
            let mut slot = environ;
            while !slot.is_null() && !(*slot).is_null() {
                if area.contains(&(*slot).addr()) {
                    *slot = CString::from(CStr::from_ptr(*slot)).into_raw();
                }
                slot = slot.add(1);
            }
        }
    }

    /// # Safety
    ///
    /// The process must have one thread, and must not go on to use a pointer to its original arguments or
    /// environment strings, which this overwrites.
    pub unsafe fn set(title: &str) {
        if let Ok(name) = CString::new(title) {
            let _ = nix::sys::prctl::set_name(&name);
        }
        let Some((arguments, limit)) = original_strings() else {
            return;
        };
        let length = title.len().min(limit - arguments.start - 1);
        let area = arguments.start..arguments.end.max(arguments.start + length + 1);
        // SAFETY: the caller has one thread.
        unsafe { vacate(&area) };
        // SAFETY: the kernel says that this writable memory holds the original argument and environment
        // strings. CPython copied the arguments at start-up, and `vacate` has moved the environment.
        let memory = unsafe {
            std::slice::from_raw_parts_mut(
                std::ptr::with_exposed_provenance_mut::<u8>(area.start),
                area.len(),
            )
        };
        memory.fill(0);
        memory[..length].copy_from_slice(&title.as_bytes()[..length]);
    }
}
