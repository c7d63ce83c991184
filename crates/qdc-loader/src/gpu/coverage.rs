//! Which of a bundle's payloads one GPU would run, and which entries that leaves out.
//!
//! Invariant: every task of an entry that is not refused has a payload.

use qdc_bundle::{Bundle, Entry, Family, Payload, Target};

#[derive(Default)]
pub(crate) struct Coverage {
    /// For each task, a position among the bundle's payloads.
    pub(super) payloads: Vec<Option<usize>>,
    /// For each entry, why it cannot be called.
    pub(super) refusals: Vec<Option<String>>,
}

impl Coverage {
    /// `fit` is [`Adapter::fit`](super::Adapter::fit). It is an error if there are entries that need code, and none
    /// has it.
    pub(crate) fn of(
        bundle: &Bundle,
        family: Family,
        fit: impl Fn(&Target) -> Result<u32, String>,
    ) -> Result<Self, String> {
        let index = bundle.index();
        let targets = bundle.payloads().iter().map(Payload::target).enumerate();
        let fits = targets.filter(|(_, target)| target.family() == family).map(|(at, it)| (at, it, fit(it)));
        let fits: Vec<_> = fits.collect();
        let holding = |task| fits.iter().filter(move |(_, target, _)| holds(target, task));

        // Of equals, the first is taken.
        let best =
            |task| holding(task).rev().filter_map(|(at, _, fit)| Some((*at, fit.as_ref().ok()?))).max_by_key(|it| it.1);
        let payloads: Vec<_> = (0..index.tasks.len()).map(|task| best(task).map(|(at, _)| at)).collect();

        let misfits = |task| {
            let reasons = holding(task).filter_map(|(_, it, fit)| Some(format!("{it} {}", fit.as_ref().err()?)));
            reasons.reduce(|all, next| format!("{all}; {next}")).unwrap_or(format!("the bundle has no {family} code"))
        };
        let omission = |entry: &Entry| {
            index.omissions.iter().find(|omission| omission.family == family && omission.entry == entry.signature.name)
        };
        let lack = |entry: &Entry| entry.plan.tasks().find(|&task| payloads[task].is_none());
        if payloads.iter().all(Option::is_none)
            && let Some(task) = index.entries.iter().filter(|entry| omission(entry).is_none()).find_map(lack)
        {
            return Err(misfits(task));
        }
        let refusal = |entry: &Entry| {
            let lacks_code = || lack(entry).map(|task| format!("has no code for this device: {}", misfits(task)));
            let reason = omission(entry).map(|omission| omission.reason.clone()).or_else(lacks_code)?;
            Some(format!("`{}` {reason}", entry.signature.name))
        };
        let refusals = index.entries.iter().map(refusal).collect();
        Ok(Self { payloads, refusals })
    }

    pub(crate) fn first_refusal(&self) -> Option<&str> {
        self.refusals.iter().find_map(Option::as_deref)
    }
}

fn holds(target: &Target, task: usize) -> bool {
    !matches!(target, Target::Vulkan { task: only, .. } if *only as usize != task)
}

#[cfg(test)]
mod tests {
    use qdc_bundle::Feature::{self, Float32AtomicAdd, Float64};
    use qdc_bundle::{Index, Plan, Returns, Signature, Step, Task, TaskKind};

    use super::*;

    /// Each of two entries launches the task of its own number.
    fn on_vulkan_with(has: &[Feature], modules: &[(u32, &[Feature])]) -> Result<Coverage, String> {
        let entry = |task| Entry {
            signature: Signature {
                name: format!("k{task}"),
                doc: "".into(),
                declared: vec![],
                params: vec![],
                returns: Returns::Nothing,
            },
            structs: Default::default(),
            plan: Plan { steps: vec![Step::Launch { task, args: vec![] }], ..Plan::default() },
        };
        let task = Task { symbol: "t".into(), source: "".into(), kind: TaskKind::Serial, size: None };
        let index = Index { entries: vec![entry(0), entry(1)], tasks: vec![task; 2], ..Index::default() };
        let payloads = modules.iter().map(|&(task, needs)| (Target::Vulkan { task, features: needs.into() }, vec![]));
        let file = qdc_bundle::write(&index, &payloads.collect::<Vec<_>>());
        Coverage::of(&Bundle::parse(&file).unwrap(), Family::Vulkan, |target| match target {
            Target::Vulkan { features, .. } if features.iter().all(|feature| has.contains(feature)) => Ok(0),
            _ => Err("needs more".into()),
        })
    }

    #[test]
    fn each_task_takes_its_first_module_that_fits() {
        let modules: [(_, &[_]); 3] = [(0, &[Float32AtomicAdd]), (0, &[]), (1, &[Float64])];
        let rich = on_vulkan_with(&[Float32AtomicAdd, Float64], &modules).unwrap();
        assert_eq!((&*rich.payloads, rich.first_refusal()), (&[Some(0), Some(2)][..], None));

        let poor = on_vulkan_with(&[], &modules).unwrap();
        assert_eq!(poor.payloads, [Some(1), None]);
        let refusal = "`k1` has no code for this device: vulkan (task 1, shaderFloat64) needs more";
        assert_eq!(poor.refusals, [None, Some(refusal.into())]);
        assert!(on_vulkan_with(&[], &[modules[0], modules[2]]).is_err());
    }
}
