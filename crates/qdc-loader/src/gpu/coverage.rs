//! Which of a bundle's payloads one GPU would run, and which entries that leaves out.
//!
//! Invariant: every task of an entry that is not refused has a payload, and blocks that fit the device.

use qdc_bundle::{Bundle, Entry, Family, Index, Payload, Plan, Target};

use super::BlockLimits;

#[derive(Default)]
pub(crate) struct Coverage {
    /// For each task, a position among the bundle's payloads.
    pub(super) payloads: Vec<Option<usize>>,
    /// For each entry, why it cannot be called.
    pub(super) refusals: Vec<Option<String>>,
    /// For each entry whose code depends on the device, the entry with this one's plan.
    pub(super) variants: Vec<Option<Entry>>,
}

impl Coverage {
    /// `fit` is [`Adapter::fit`](super::Adapter::fit). It is an error if there are entries that need code, and none
    /// has it.
    pub(crate) fn of(
        bundle: &Bundle,
        family: Family,
        limits: BlockLimits,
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
        let tasks = |entry| plan(index, entry, limits).into_iter().flat_map(Plan::tasks);
        let lack = |entry| tasks(entry).find(|&task| payloads[task].is_none());
        if payloads.iter().all(Option::is_none)
            && let Some(task) = index.entries.iter().filter(|entry| omission(entry).is_none()).find_map(lack)
        {
            return Err(misfits(task));
        }
        let refusal = |entry| {
            let lacks_code = || lack(entry).map(|task| format!("has no code for this device: {}", misfits(task)));
            let lacks_room = || tasks(entry).find_map(|task| excess(index, task, payloads[task]?, limits));
            let omitted = omission(entry).map(|omission| omission.reason.clone());
            let reason =
                omitted.or_else(lacks_code).or_else(|| plan(index, entry, limits).err()).or_else(lacks_room)?;
            Some(format!("`{}` {reason}", entry.signature.name))
        };
        let refusals = index.entries.iter().map(refusal).collect();
        let variant = |entry: &Entry| {
            let plan = plan(index, entry, limits).ok().filter(|&plan| *plan != entry.plan)?;
            Some(Entry { plan: plan.clone(), ..entry.clone() })
        };
        Ok(Self { payloads, refusals, variants: index.entries.iter().map(variant).collect() })
    }

    pub(crate) fn first_refusal(&self) -> Option<&str> {
        self.refusals.iter().find_map(Option::as_deref)
    }
}

/// The plan that the device would run. The error is the rest of a sentence that starts with the entry.
fn plan<'a>(index: &'a Index, entry: &'a Entry, BlockLimits { subgroup, .. }: BlockLimits) -> Result<&'a Plan, String> {
    let Some(variants) = index.variants.get(&entry.signature.name) else { return Ok(&entry.plan) };
    match u8::try_from(subgroup).ok().and_then(|lanes| variants.get(&lanes)) {
        Some(variant) => variant.as_ref().map_err(|why| format!("cannot run in subgroups of {subgroup} lanes: {why}")),
        None => Err(format!("has no code for subgroups of {subgroup} lanes")),
    }
}

/// What a block of `task`, in the payload at `payload`, needs more of than the device has.
fn excess(index: &Index, task: usize, payload: usize, limits: BlockLimits) -> Option<String> {
    let usage = index.usage.iter().find(|it| (it.payload as usize, it.task as usize) == (payload, task));
    let demands = [
        (index.tasks[task].kind.block_threads(), limits.threads, "threads"),
        (usage.map_or(0, |usage| usage.shared_bytes), limits.shared_bytes, "bytes of shared memory"),
    ];
    let (needed, most, what) = demands.into_iter().find(|(needed, most, _)| needed > most)?;
    Some(format!("needs {needed} {what} in a block ({}), and the device allows {most}", index.tasks[task].source))
}

fn holds(target: &Target, task: usize) -> bool {
    !matches!(target, Target::Vulkan { task: only, .. } if *only as usize != task)
}

#[cfg(test)]
mod tests {
    use qdc_bundle::Feature::{self, Float32AtomicAdd, Float64};
    use qdc_bundle::{Returns, Signature, Step, Task, TaskKind};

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
            plan: Plan { steps: vec![Step::Launch { task, args: vec![], footprint: None }], ..Plan::default() },
        };
        let task = Task { symbol: "t".into(), source: "".into(), kind: TaskKind::Serial, size: None };
        let index = Index { entries: vec![entry(0), entry(1)], tasks: vec![task; 2], ..Index::default() };
        let payloads = modules.iter().map(|&(task, needs)| (Target::Vulkan { task, features: needs.into() }, vec![]));
        let file = qdc_bundle::write(&index, &payloads.collect::<Vec<_>>());
        Coverage::of(&Bundle::parse(&file).unwrap(), Family::Vulkan, BlockLimits::with_subgroups_of(32), |target| {
            match target {
                Target::Vulkan { features, .. } if features.iter().all(|feature| has.contains(feature)) => Ok(0),
                _ => Err("needs more".into()),
            }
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
