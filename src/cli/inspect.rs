//! `qdc inspect`

use std::path::PathBuf;

use itertools::Itertools;
use qdc_bundle::{
    Bundle, CHECKED, Entry, FORMAT_VERSION, Field, Formula, Index, Param, ParamKind, Plan, Returns, Step, Target, Task,
    TaskKind, Usage,
};
use serde_json::json;

use super::report::{self, Outcome, Reporter, failure};

#[derive(clap::Args)]
pub struct Args {
    /// A file made by `qdc build`
    bundle: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write each payload to a file in DIR
    #[arg(long, value_name = "DIR")]
    extract: Option<PathBuf>,
}

impl Args {
    pub fn run(self, _: &mut Reporter) -> Outcome {
        let file = report::read(&self.bundle)?;
        let damaged = |error| failure("bad-bundle", format!("{}: {error}", self.bundle.display()));
        let bundle = Bundle::parse(&file).map_err(damaged)?;
        let payloads =
            bundle.payloads().iter().map(|payload| Ok((payload.target(), payload.bytes().map_err(damaged)?)));
        let payloads: Vec<_> = payloads.collect::<Outcome<_>>()?;
        if let Some(folder) = &self.extract {
            let paths = file_names(&payloads).into_iter().map(|name| folder.join(name));
            paths.zip(&payloads).try_for_each(|(path, (_, bytes))| report::write(&path, bytes))?;
        }
        report::print(if self.json { as_json(bundle.index(), &payloads) } else { as_text(bundle.index(), &payloads) })
    }
}

fn file_names(payloads: &[(&Target, &[u8])]) -> Vec<String> {
    let alike = payloads.chunk_by(|(one, _), (other, _)| one == other);
    alike.flat_map(|run| run.iter().zip(0..).map(|((target, _), ordinal)| file_name(target, ordinal))).collect()
}

/// A CPU has several payloads, which `ordinal` tells apart.
fn file_name(target: &Target, ordinal: usize) -> String {
    let (stem, suffix) = match target {
        Target::Cpu { triple, level } => (format!("{triple}-{level}-{ordinal}"), "o"),
        Target::Cuda { sm, .. } => (format!("sm_{sm}"), "ptx"),
        Target::Amdgpu { processor, .. } => (processor.clone(), "hsaco"),
        Target::Vulkan { task, features } => {
            (features.iter().fold(format!("task{task}"), |stem, f| format!("{stem}-{f:?}")), "spv")
        }
        Target::Metal { compiled } => ("kernels".into(), if *compiled { "metallib" } else { "metal" }),
    };
    // The names come from the bundle, and must not lead out of the folder.
    format!("{}.{suffix}", stem.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-"))
}

/// Each task, and the slots in its argument block.
fn tasks_of<'a>(index: &'a Index, plan: &'a Plan) -> impl Iterator<Item = (&'a Task, usize)> {
    let launches = plan.steps.iter().filter_map(|step| match step {
        Step::Launch { task, args, .. } => Some((*task as usize, args.len())),
        _ => None,
    });
    launches.unique().map(|(task, slots)| (&index.tasks[task], slots))
}

fn usage_of(index: &Index, payload: u32) -> impl Iterator<Item = (&Task, &Usage)> {
    let own = index.usage.iter().filter(move |usage| usage.payload == payload);
    own.filter_map(|usage| Some((index.tasks.get(usage.task as usize)?, usage)))
}

fn as_json(index: &Index, payloads: &[(&Target, &[u8])]) -> String {
    let task = |(Task { symbol, source, kind, .. }, slots): (&Task, _)| {
        let (parallel, threads) = (*kind != TaskKind::Serial, kind.block_threads());
        json!({ "symbol": symbol, "source": source, "parallel": parallel, "threads": threads, "slots": slots })
    };
    let tasks = |plan| tasks_of(index, plan).map(task).collect::<serde_json::Value>();
    let entries = index.entries.iter().map(|entry| {
        let mut described = json!(entry.signature);
        described["tasks"] = tasks(&entry.plan);
        for (lanes, variant) in index.variants.get(&entry.signature.name).into_iter().flatten() {
            described["variants"][lanes.to_string()] = variant
                .as_ref()
                .map_or_else(|why| json!({ "tasks": [], "refusal": why }), |it| json!({ "tasks": tasks(it) }));
        }
        described
    });
    let files = file_names(payloads);
    let payload = |(&(target, bytes), position): (&(_, &[u8]), _)| {
        let usage = usage_of(index, position).map(|(task, usage)| {
            json!({ "task": task.symbol, "registers": usage.registers, "shared_bytes": usage.shared_bytes })
        });
        json!({ "target": target, "file": files[position as usize], "size": bytes.len(), "usage": usage.collect_vec() })
    };
    let field = |field: &Field| {
        let mut described = json!(field);
        described["formulas"] =
            field.formulas.iter().map(|it| it.map(|it| Formula::text(&index.formulas, it))).collect();
        described
    };
    let described = json!({
        "format_version": FORMAT_VERSION,
        "entries": entries.collect_vec(),
        "extents": index.extents().collect_vec(),
        "fields": index.fields.iter().map(field).collect_vec(),
        "payloads": payloads.iter().zip(0..).map(payload).collect_vec(),
        "dispatchers": index.dispatchers,
        "omissions": index.omissions,
        "without_gradient": index.without_gradient,
    });
    format!("{described:#}\n")
}

fn as_text(index: &Index, payloads: &[(&Target, &[u8])]) -> String {
    let mut lines = vec![format!("format {FORMAT_VERSION}")];
    let is_for_users = |entry: &str| !index.is_derived(entry, CHECKED);
    for entry @ Entry { signature, .. } in index.entries.iter().filter(|entry| is_for_users(&entry.signature.name)) {
        let returns = match &signature.returns {
            Returns::Nothing => String::new(),
            Returns::One(element) => format!(" -> {element}"),
            Returns::Tuple(elements) => format!(" -> ({})", elements.iter().join(", ")),
            Returns::Struct(names, elements) => {
                format!(" -> {{{}}}", names.iter().zip(elements).map(|(name, it)| format!("{name}: {it}")).join(", "))
            }
        };
        lines.push(format!("entry {}({}){returns}", signature.name, signature.params.iter().map(param).join(", ")));
        lines.extend(tasks_of(index, &entry.plan).map(|(task, _)| {
            let kind = if task.kind == TaskKind::Serial { "serial" } else { "parallel" };
            format!("  {kind:8} {} {}", task.symbol, task.source).trim_end().to_owned()
        }));
        lines.extend(index.refusal(&signature.name).map(|refusal| format!("  {refusal}")));
    }
    lines.extend(
        index.dispatchers.iter().map(|it| format!("dispatcher {}: {}", it.name, it.implementations.join(", "))),
    );
    lines.extend(index.extents().map(|extent| format!("extent {} = {}", extent.name, extent.default)));
    lines.extend(index.fields.iter().map(|field| {
        let privacy = if field.exported { "" } else { " (private)" };
        let mut shape = field.shape.iter().zip(&field.formulas).map(|(length, formula)| {
            formula.map_or_else(|| length.to_string(), |formula| Formula::text(&index.formulas, formula))
        });
        format!("field {}: {}[{}]{privacy}", field.name, field.element, shape.join(", "))
    }));
    for (target, alike) in &payloads.iter().zip(0..).chunk_by(|&(&(target, _), _)| target) {
        let (sizes, positions): (Vec<_>, Vec<_>) = alike.map(|((_, bytes), position)| (bytes.len(), position)).unzip();
        lines.push(format!("payload {target}: {} bytes", sizes.iter().sum::<usize>()));
        for (task, usage) in positions.into_iter().flat_map(|position| usage_of(index, position)) {
            let registers = usage.registers.map(|count| format!("{count} registers"));
            let shared = (usage.shared_bytes > 0).then(|| format!("{} bytes shared", usage.shared_bytes));
            let known = registers.into_iter().chain(shared).join(", ");
            lines.extend((!known.is_empty()).then(|| format!("  {}: {known}", task.symbol)));
        }
    }
    let omissions = index.omissions.iter().filter(|each| is_for_users(&each.entry));
    lines.extend(omissions.map(|each| format!("left out of {}: `{}` {}", each.family, each.entry, each.reason)));
    lines.join("\n") + "\n"
}

fn param(Param { name, element, kind }: &Param) -> String {
    match kind {
        ParamKind::Value => format!("{name}: {element}"),
        ParamKind::Array { rank, written } => {
            format!("{name}: {}{element}[{rank}d]", if *written { "mut " } else { "" })
        }
    }
}
