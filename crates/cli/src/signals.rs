//! Signal handlers, which remove temporary files and report truncated inputs.

use dexsmith::Error;
use signal_hook::consts::{SIGBUS, SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level;

use crate::json::{FailureRecord, encode_json_line};

pub fn install_handlers(is_json: bool) {
    // With SIGXFSZ caught, exceeding the file size limit is an ordinary I/O error.
    let Ok(mut signals) =
        Signals::new([SIGHUP, SIGINT, SIGTERM, SIGXFSZ].into_iter().filter(|&signal| !is_ignored(signal)))
    else {
        return;
    };
    _ = std::thread::Builder::new().stack_size(64 << 10).spawn(move || {
        if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
            dexsmith_fs::remove_temp_files(|| _ = low_level::emulate_default_handler(signal));
        }
    });

    // A signal handler must not allocate, so the report is formatted now.
    let message = "an input file was truncated while it was being read; no output was written";
    let (stream, report) = match is_json {
        true => {
            let failure = FailureRecord::from_errors(&[Error::malformed(message)]);
            (rustix::stdio::stdout(), encode_json_line(&failure))
        }
        false => (rustix::stdio::stderr(), format!("error: {message}\n").into_bytes()),
    };
    let report_truncated_input = move || {
        _ = rustix::io::write(stream, &report);
        low_level::exit(crate::FAILURE_STATUS.into());
    };
    // SAFETY: the handler calls only `write` and `_exit`, which are async-signal-safe. It must run on the
    // thread that accessed the truncated mapping, because that thread cannot continue.
    #[allow(unsafe_code)]
    let _ = unsafe { low_level::register(SIGBUS, report_truncated_input) };
}

/// Returns true if the parent process set `signal` to be ignored, as `nohup` does.
#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: an all-zero `sigaction` is valid, and with a null new action the call only writes the current
    // one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
