//! What a CPU makes of each parallel loop, by source line.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;

use super::{Compilation, Fallible, Target};
use crate::diagnostic::Sources;
use crate::passes::{self, Stage};

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Remark {
    pub file: String,
    pub line: usize,
    /// Whether it is about something in the loop of the remarks before it, and not about a loop.
    pub is_detail: bool,
    pub message: String,
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { file, line, is_detail, message } = self;
        writeln!(f, "{}{file}:{line}: {message}", if *is_detail { "  " } else { "" })
    }
}

impl Compilation {
    /// In the order of the source, and none twice for one loop.
    pub fn remarks(&self, cpu: Target, sources: &Sources) -> Fallible<Vec<Remark>> {
        let (mut module, mut cx) = (self.module.clone(), self.context(&[cpu]));
        cx.remarks = Some(Vec::new());
        Stage::Lanes.path().try_for_each(|stage| stage.run(&mut module, &mut cx))?;

        let place = |loc| module.spans(loc).next().map(|span| (sources.name(span.file), sources.line(span)));
        let describe = |passes::Remark { detail, text, .. }, parallel| {
            let (file, line) = place(detail).unwrap_or(parallel);
            Remark { file: file.into(), line, is_detail: detail.is_some(), message: text }
        };
        // A loop that comes out in several ways, as a template's or a gradient's may, is listed for each.
        let tasks = cx.remarks.into_iter().flatten().filter_map(|task| {
            let parallel = place(task.first()?.parallel)?;
            let remarks = task.into_iter().map(|remark| describe(remark, parallel)).unique();
            Some((parallel, remarks.sorted_by_key(|it| it.is_detail.then(|| (it.file.clone(), it.line))).collect_vec()))
        });
        Ok(tasks.unique().sorted_by_key(|(parallel, _)| *parallel).flat_map(|(_, remarks)| remarks).collect())
    }
}
