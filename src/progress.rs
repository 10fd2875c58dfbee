//! Progress bars on stderr. They are drawn only if it is a terminal.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use guru_pipeline::{Progress, ProgressTask};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

const SPINNER_TEMPLATE: &str = "{spinner:.cyan} {prefix:20} {elapsed:.dim}";
const BAR_TEMPLATE: &str =
    "{spinner:.cyan} {prefix:20} {bar:30.cyan/dim} {human_pos}/{human_len} {eta:.dim}";
const TICK_INTERVAL: Duration = Duration::from_millis(100);

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Returns the reporter that draws a bar for each stage.
pub fn create_reporter() -> Arc<dyn Progress> {
    Arc::new(TerminalProgress)
}

/// Disables all bars for the rest of the process.
pub fn hide_bars() {
    BARS.set_draw_target(ProgressDrawTarget::hidden());
}

/// Clears the bars, calls `write_output` and redraws them.
pub fn suspend_bars<T>(write_output: impl FnOnce() -> T) -> T {
    BARS.suspend(write_output)
}

struct TerminalProgress;

impl Progress for TerminalProgress {
    fn start_task(&self, name: &str) -> Box<dyn ProgressTask> {
        Box::new(TaskBar::new(name))
    }
}

/// The progress of one task: a spinner until its step count is known, then a bar.
pub struct TaskBar(ProgressBar);

impl TaskBar {
    /// Shows a spinner labelled `name`. It is cleared on drop.
    pub fn new(name: &str) -> Self {
        let bar = BARS.add(
            ProgressBar::no_length()
                .with_prefix(name.to_owned())
                .with_finish(ProgressFinish::AndClear),
        );
        bar.set_style(parse_template(SPINNER_TEMPLATE));
        if !bar.is_hidden() {
            bar.enable_steady_tick(TICK_INTERVAL);
        }
        Self(bar)
    }
}

impl ProgressTask for TaskBar {
    fn add_total(&self, step_count: usize) {
        self.0.set_style(parse_template(BAR_TEMPLATE));
        self.0.set_length(self.0.length().unwrap_or(0) + step_count as u64);
    }

    fn advance(&self, step_count: usize) {
        self.0.inc(step_count as u64);
    }
}

fn parse_template(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the progress template is valid")
}
