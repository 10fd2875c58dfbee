//! Sizes the batches of an API by its latency, to avoid the pause that follows a slow response.

use std::time::Duration;

use super::SlowResponsePause;

/// The latency to aim for after a slow response, as a fraction of the threshold.
const SHRINK_TARGET: f64 = 0.8;
/// The latency up to which batches grow, as a fraction of the threshold.
const GROWTH_TARGET: f64 = 0.9;
/// The latency up to which batches grow by one entry, while they are below `probe_limit`.
const PROBE_TARGET: f64 = 0.95;
/// The number of consecutive fast responses after which the size can grow.
const GROWTH_WINDOW: u32 = 4;
/// The number of slow responses at the maximum size before smaller batches are tried again.
const SLOW_RESPONSES_PER_PROBE: u32 = 100;

/// The batch size of one API operation.
pub struct BatchSizer {
    size: usize,
    max_size: usize,
    pause: SlowResponsePause,
    /// A margin below the last size that was slow. A latency that is mostly fixed overhead leaves no
    /// room for proportional growth, so the sizes up to this one are tried in turn.
    probe_limit: usize,
    /// The number of fast responses at `size`, and the greatest latency among them.
    fast_count: u32,
    max_fast_latency: Duration,
    /// The number of slow responses to tolerate, after even the smallest batch was slow.
    tolerated_slow_count: u32,
}

impl BatchSizer {
    pub fn new(max_size: usize, pause: SlowResponsePause) -> Self {
        Self {
            size: max_size,
            max_size,
            pause,
            probe_limit: 0,
            fast_count: 0,
            max_fast_latency: Duration::ZERO,
            tolerated_slow_count: 0,
        }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn record_latency(&mut self, batch_size: usize, latency: Duration) {
        if latency > self.pause.latency_threshold {
            self.record_slow_response(batch_size, latency);
        } else if batch_size >= self.size {
            self.record_fast_response(latency);
        }
    }

    /// Records that a request or its response was too large.
    pub fn record_oversized_batch(&mut self, batch_size: usize) {
        self.resize(self.size.min(batch_size / 2));
        self.probe_limit = 0;
    }

    fn record_slow_response(&mut self, batch_size: usize, latency: Duration) {
        let min_size = self.compute_break_even_size();
        if self.tolerated_slow_count > 0 {
            self.tolerated_slow_count -= 1;
        } else if batch_size > min_size {
            let size = self.scale_size(batch_size, latency, SHRINK_TARGET);
            self.resize(size.max(batch_size / 2).max(min_size));
            self.probe_limit = batch_size * 5 / 6;
        } else if batch_size >= self.size {
            // The pause is unavoidable, so the fewest requests are fastest.
            self.resize(self.max_size);
            self.tolerated_slow_count = SLOW_RESPONSES_PER_PROBE;
        }
    }

    fn record_fast_response(&mut self, latency: Duration) {
        self.fast_count += 1;
        self.max_fast_latency = self.max_fast_latency.max(latency);
        if self.fast_count == GROWTH_WINDOW {
            let size = self.scale_size(self.size, self.max_fast_latency, GROWTH_TARGET);
            let should_probe = self.size < self.probe_limit
                && self.max_fast_latency < self.pause.latency_threshold.mul_f64(PROBE_TARGET);
            self.resize(size.clamp(self.size + usize::from(should_probe), self.size * 2));
        }
    }

    fn resize(&mut self, size: usize) {
        self.size = size.clamp(1, self.max_size);
        self.fast_count = 0;
        self.max_fast_latency = Duration::ZERO;
        self.tolerated_slow_count = 0;
    }

    /// The size that would take `target` times the threshold if latency were proportional to size.
    fn scale_size(&self, batch_size: usize, latency: Duration, target: f64) -> usize {
        (batch_size as f64 * target * self.pause.latency_threshold.div_duration_f64(latency))
            as usize
    }

    /// The size below which fast batches have less throughput than full ones with their pauses.
    fn compute_break_even_size(&self) -> usize {
        let SlowResponsePause { latency_threshold, duration } = self.pause;
        let ratio = latency_threshold.div_duration_f64(latency_threshold + duration);
        (self.max_size as f64 * ratio).ceil() as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENTRY_COUNT: usize = 10_000;

    /// The simulated duration of fetching all entries, relative to that with batches of 50.
    /// `get_latency` maps a request's index and batch size to seconds.
    fn simulate_relative_duration(get_latency: impl Fn(usize, f64) -> f64) -> f64 {
        let pause = SlowResponsePause {
            latency_threshold: Duration::from_secs(1),
            duration: Duration::from_secs(5),
        };
        let get_cost = |latency: f64| if latency > 1.0 { latency + 5.0 } else { latency.max(0.33) };
        let mut sizer = BatchSizer::new(50, pause);
        let mut fetched_count = 0;
        let mut seconds = 0.0;
        for index in 0.. {
            if fetched_count >= ENTRY_COUNT {
                break;
            }
            let latency = get_latency(index, sizer.size() as f64);
            fetched_count += sizer.size();
            seconds += get_cost(latency);
            sizer.record_latency(sizer.size(), Duration::from_secs_f64(latency));
        }
        seconds / (0..ENTRY_COUNT / 50).map(|index| get_cost(get_latency(index, 50.0))).sum::<f64>()
    }

    #[test]
    fn batches_shrink_when_that_avoids_the_pause() {
        assert!(simulate_relative_duration(|_, size| 0.5 + 0.02 * size) < 0.37);
        assert!(simulate_relative_duration(|_, size| if size > 20.0 { 1.5 } else { 0.9 }) < 0.5);
        let get_noise = |index: usize| 0.85 + 0.03 * (index * 7 % 11) as f64;
        let ratio =
            simulate_relative_duration(|index, size| (0.5 + 0.02 * size) * get_noise(index));
        assert!(ratio < 0.5, "{ratio}");
    }

    #[test]
    fn batches_stay_full_when_latency_does_not_depend_on_size() {
        assert!(simulate_relative_duration(|_, _| 0.2) <= 1.0001);
        assert!(simulate_relative_duration(|_, _| 1.3) < 1.05);
        assert!(
            simulate_relative_duration(|index, _| if index % 20 == 0 { 3.0 } else { 0.2 }) < 1.2
        );
    }
}
