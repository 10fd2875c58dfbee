//! Messages and prompts on stderr.

/// Shadows `std::eprintln!` in every command, so that no message prints control characters and a
/// closed stderr causes no panic.
macro_rules! eprintln {
    () => { eprintln!("") };
    ($($arg:tt)*) => { $crate::output::write_stderr_line(&format!($($arg)*)) };
}
