//! Tells a terminal that a slow step is under way.

use std::io::{IsTerminal, Write};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

/// Runs `work`. If standard error is a terminal, a line there counts the seconds until it ends.
pub(crate) fn showing<R>(what: &str, work: impl FnOnce() -> R) -> R {
    let (start, (running, ended)) = (Instant::now(), channel::<()>());
    tracing::info!("building {what}");
    let show = move || {
        let say = |end| {
            _ = write!(
                std::io::stderr(),
                "\rwarpiter: building {what}, which is needed only once: {} s{end}",
                start.elapsed().as_secs()
            )
        };
        say("");
        while ended.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
            say("");
        }
        say("\n");
    };
    std::thread::scope(|scope| {
        if std::io::stderr().is_terminal() {
            _ = std::thread::Builder::new().spawn_scoped(scope, show);
        }
        let _running = running;
        work()
    })
}
