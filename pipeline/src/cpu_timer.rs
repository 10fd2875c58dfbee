//! Measuring CPU time.

use rustix::time::{ClockId, clock_gettime};

/// Measures the CPU time of the whole process, on all of its threads.
pub struct CpuTimer {
    start_seconds: f64,
}

impl CpuTimer {
    pub fn start() -> Self {
        Self { start_seconds: get_cpu_seconds() }
    }

    pub fn elapsed_seconds(&self) -> f64 {
        get_cpu_seconds() - self.start_seconds
    }
}

fn get_cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
