//! `--verbose`: prints each `tracing` span with its duration on standard error.

use tracing::Level;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::fmt::time::uptime;

/// Installs the global subscriber. Without one, a span costs one atomic load.
///
/// String fields are printed with `Debug`, which escapes the control characters in untrusted names.
pub fn install_subscriber() {
    _ = tracing_subscriber::fmt()
        .with_max_level(Level::DEBUG)
        .with_span_events(FmtSpan::CLOSE)
        .with_timer(uptime())
        .with_level(false)
        .with_target(false)
        .with_writer(std::io::stderr)
        // Reporting a failed write would panic if standard error is a closed pipe.
        .log_internal_errors(false)
        .try_init();
}
