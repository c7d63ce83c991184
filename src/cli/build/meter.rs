//! Shows how a long build is going, if standard error is a terminal.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::driver::Progress;

/// A build that is over by then shows nothing.
const PATIENCE: Duration = Duration::from_millis(500);
const FRAME: Duration = Duration::from_millis(100);

/// Runs `build`, with a meter if it has a `title`. The meter is gone when this returns.
pub fn showing<T>(title: Option<&str>, progress: &Progress, build: impl FnOnce() -> T) -> T {
    let Some(title) = title else { return build() };
    thread::scope(|scope| {
        let (_running, end) = mpsc::channel::<()>();
        scope.spawn(move || {
            let outlasts = |wait| end.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            if outlasts(PATIENCE) {
                let bar = ProgressBar::no_length().with_prefix(title.to_owned());
                while outlasts(FRAME) {
                    draw(&bar, progress);
                }
                bar.finish_and_clear();
            }
        });
        build()
    })
}

fn draw(bar: &ProgressBar, progress: &Progress) {
    let (expected, total) = {
        let account = progress.account();
        (account.expected, account.total())
    };
    // There is nothing to count until the front end has finished.
    let template = if expected == 0 { "{prefix} {spinner}" } else { "{prefix} {wide_bar} {pos}/{len} tasks" };
    bar.set_style(ProgressStyle::with_template(template).expect("it is a template"));
    bar.update(|state| {
        state.set_len(expected as u64);
        state.set_pos((total.compiled + total.reused) as u64);
    });
}
