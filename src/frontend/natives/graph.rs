//! What checkpoints and `qd.perf_dispatch` are built from.

use super::Native;
use crate::frontend::value::Value;

pub static NATIVES: &[Native] = &[
    Native::new("enter_checkpoint", 1, |this, args| this.enter_checkpoint(&args[0]).map(|()| Value::None)),
    Native::new("leave_checkpoint", 2, |this, args| {
        this.require_top("`qd.checkpoint`")
            .and_then(|()| this.leave_checkpoint(&args[0], &args[1]))
            .map(|()| Value::None)
    }),
    Native::new("dispatch", 3, |this, args| this.call_fastest(&args[0], &args[1], &args[2])),
];
