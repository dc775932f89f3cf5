//! A progress spinner for long runs.

use std::io::{IsTerminal, stderr};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// The delay before the spinner appears. Most runs finish sooner.
const SPINNER_DELAY: Duration = Duration::from_secs(1);
const TICK_INTERVAL: Duration = Duration::from_millis(100);

/// A spinner on standard error. It is `None` if it is disabled or standard error is not a terminal.
pub struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn start(enabled: bool) -> Self {
        let style = ProgressStyle::with_template("{spinner} working on {wide_msg} {elapsed}");
        Self((enabled && stderr().is_terminal()).then_some(style).and_then(Result::ok).map(|style| {
            let bar = ProgressBar::hidden().with_style(style).with_message("the sources");
            let delayed_bar = bar.clone();
            std::thread::spawn(move || {
                std::thread::sleep(SPINNER_DELAY);
                if !delayed_bar.is_finished() {
                    delayed_bar.set_draw_target(ProgressDrawTarget::stderr());
                    delayed_bar.enable_steady_tick(TICK_INTERVAL);
                }
            });
            bar
        }))
    }

    pub fn set_input_name(&self, name: &str) {
        self.0.iter().for_each(|bar| bar.set_message(dexsmith_base::escape_control_chars(name)));
    }

    /// Hides the spinner while `write` uses the terminal.
    pub fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        match &self.0 {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    pub fn stop(&self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}
