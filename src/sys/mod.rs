//! Every raw call, and every difference between Linux and macOS.

pub mod fd;
pub mod process;
pub mod process_table;
#[cfg(feature = "python")]
pub mod python;
pub mod socket;
pub mod title;
