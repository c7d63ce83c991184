//! The two ways to make a call: through the loader, as a user's program does, or on the interpreter.

use std::collections::BTreeMap;

use itertools::Itertools;
use qdc_bundle::{Bundle, CHECKED, Family, Field, GRAD, Index, ParamKind, Signature, Solution};
use qdc_loader::{Arg, Options};

use super::arguments::{Call, gradient_help};
use super::tensor::{Tensor, full_shape};
use crate::cli::report::{Outcome, failure};
use crate::diagnostic::Diagnostic;
use crate::driver::Compilation;
use crate::interp::{self, Argument, Array, Fault, Host, Watch};
use crate::ir::{self, Scalar};

/// Takes what kernels print.
pub type Printer = fn(&str);

pub struct Engine {
    signatures: Vec<Signature>,
    /// As in [`Index`].
    without_gradient: BTreeMap<String, String>,
    fields: Vec<Field>,
    runner: Runner,
}

enum Runner {
    Loader(qdc_loader::Module),
    Interpreter(Box<Interpreter>),
}

struct Interpreter {
    module: ir::Module,
    compilation: Compilation,
    solution: Solution,
    printer: Printer,
}

fn refusal(error: impl Into<qdc_loader::Error>) -> Box<Diagnostic> {
    let error = error.into();
    failure(if let qdc_loader::Error::Failed { .. } = error { "failed" } else { "cannot-run" }, error)
}

impl Engine {
    /// With no `family`, the loader chooses.
    pub fn load(file: &[u8], family: Option<Family>, extents: &[(String, usize)], printer: Printer) -> Outcome<Self> {
        let options = match family {
            Some(family) => Options::new().arch(family.name().parse::<qdc_loader::Arch>().map_err(refusal)?),
            None => Options::new(),
        };
        Self::load_with(file, options.printer(printer), extents)
    }

    pub fn load_with(file: &[u8], options: Options, extents: &[(String, usize)]) -> Outcome<Self> {
        let options = extents.iter().fold(options, |options, (name, value)| options.extent(name, *value));
        let Index { formulas, mut fields, entries, without_gradient, .. } =
            Bundle::parse(file).map_err(refusal)?.into_index();
        Solution::new(&formulas, extents, &mut fields).map_err(|fault| failure("bad-extent", fault))?;
        // SAFETY: the user has asked for this code to be run.
        let module = unsafe { qdc_loader::Module::from_bytes_with(file, &options) }.map_err(refusal)?;
        let signatures = entries.into_iter().map(|entry| entry.signature).collect();
        Ok(Self { signatures, without_gradient, fields, runner: Runner::Loader(module) })
    }

    pub fn interpreter(
        module: ir::Module,
        mut compilation: Compilation,
        extents: &[(String, usize)],
        printer: Printer,
    ) -> Outcome<Self> {
        let solution = Solution::new(&compilation.formulas, extents, &mut compilation.fields);
        let solution = solution.map_err(|fault| failure("bad-extent", fault))?;
        for Field { name, element, shape, .. } in &compilation.fields {
            let size = full_shape(shape, element).iter().product::<usize>() * element.scalar.bytes();
            let refuse = |_| failure("cannot-run", format!("cannot allocate {size} bytes for field `{name}`"));
            Vec::<u8>::new().try_reserve_exact(size).map_err(refuse)?;
        }
        Ok(Self {
            signatures: compilation.entries.iter().map(|entry| entry.signature.clone()).collect(),
            without_gradient: compilation.without_gradient.clone(),
            fields: compilation.fields.clone(),
            runner: Runner::Interpreter(Interpreter { module, compilation, solution, printer }.into()),
        })
    }

    /// Gives an interpreter another form of its program. The loader has no use for one.
    pub fn reinterpret(&mut self, module: ir::Module) {
        if let Runner::Interpreter(interpreter) = &mut self.runner {
            interpreter.module = module;
        }
    }

    pub fn signature(&self, name: &str) -> Outcome<&Signature> {
        let public = || self.signatures.iter().filter(|signature| !signature.name.ends_with(CHECKED));
        let named = |name: &str| public().find(|signature| signature.name == name);
        named(name).ok_or_else(|| match name.strip_suffix(GRAD).filter(|&entry| named(entry).is_some()) {
            Some(entry) if let Some(reason) = self.without_gradient.get(entry) => failure("no-gradient", reason),
            Some(entry) if !entry.ends_with(GRAD) => {
                let reason = format!("`{entry}` has no gradient: it uses no array that has a `grad`");
                Diagnostic::error("no-gradient", reason).help(gradient_help(entry)).into()
            }
            _ => {
                let names = public().map(|signature| &signature.name).join(", ");
                failure("no-such-entry", format!("there is no entry `{name}`; there are: {names}"))
            }
        })
    }

    /// The interpreter has none.
    pub fn module(&self) -> Option<&qdc_loader::Module> {
        if let Runner::Loader(module) = &self.runner { Some(module) } else { None }
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// Returns the results, and leaves in `call` the new contents of its arrays and fields.
    pub fn call(&self, signature: &Signature, call: &mut Call) -> Outcome<Vec<Tensor>> {
        self.call_watched(signature, call, None)
    }

    /// Only the interpreter can be watched.
    pub fn call_watched(
        &self,
        signature: &Signature,
        call: &mut Call,
        watch: Option<&mut Watch>,
    ) -> Outcome<Vec<Tensor>> {
        match &self.runner {
            Runner::Loader(module) => launch(module, &self.fields, signature, call).map_err(refusal),
            Runner::Interpreter(interpreter) => interpret(interpreter, signature, call, watch),
        }
    }
}

fn launch(
    module: &qdc_loader::Module,
    fields: &[Field],
    signature: &Signature,
    call: &mut Call,
) -> Result<Vec<Tensor>, qdc_loader::Error> {
    let kept = fields.iter().zip(&call.fields).filter_map(|(field, &position)| Some((field, position?)));
    let kept: Vec<_> =
        kept.map(|(field, position)| module.field(&field.name).map(|it| (it, position))).try_collect()?;
    kept.iter().try_for_each(|(field, position)| field.write_bytes(0, call.tensors[*position].bytes()))?;
    let memory = call.tensors.iter_mut().map(|tensor| &raw mut *tensor.bytes_mut()).collect_vec();
    let arg = |param: &qdc_bundle::Param| {
        let position = call.params[&param.name];
        let (tensor, bytes): (&Tensor, _) = (&call.tensors[position], memory[position]);
        match param.kind {
            ParamKind::Value => Arg::value(tensor.scalar, &tensor.shape, tensor.bytes()),
            // SAFETY: the tensor's bytes are not otherwise touched until the call is over.
            ParamKind::Array { .. } => unsafe {
                Arg::from_raw_parts(tensor.scalar, &tensor.shape, bytes.cast(), bytes.len(), true)
            },
        }
    };
    let (entry, args) = (module.entry(&signature.name)?, signature.params.iter().map(arg).collect_vec());
    // SAFETY: the user answers for the kernel's indices, as in any program that calls it.
    let results = unsafe { entry.call(&args) }?;
    module.sync()?;
    kept.iter().try_for_each(|(field, position)| field.read_bytes(0, call.tensors[*position].bytes_mut()))?;
    Ok(results
        .iter()
        .map(|(element, bytes)| Tensor::from_bytes(element.scalar, full_shape(&[], element), bytes))
        .collect())
}

fn interpret(
    interpreter: &Interpreter,
    signature: &Signature,
    call: &mut Call,
    watch: Option<&mut Watch>,
) -> Outcome<Vec<Tensor>> {
    let Interpreter { module, compilation, solution, printer } = interpreter;
    let array = |name: &str, scalar: Scalar, width, shape, contents: Option<&Tensor>| {
        let mut array = Array::zeros(format!("`{name}`"), scalar, width, shape);
        contents.inspect(|contents| array.bytes.copy_from_slice(contents.bytes()));
        array
    };
    let fields = compilation.fields.iter().zip(&call.fields);
    let mut arrays = fields
        .map(|(Field { name, element, shape, .. }, given)| {
            array(name, element.scalar, element.width() as u32, shape.clone(), given.map(|it| &call.tensors[it]))
        })
        .collect_vec();
    let (mut args, mut homes) = (Vec::new(), vec![None; call.tensors.len()]);
    for param in &signature.params {
        let position = call.params[&param.name];
        let tensor = &call.tensors[position];
        let ParamKind::Array { rank, .. } = param.kind else {
            args.extend(tensor.scalars().map(Argument::Number));
            continue;
        };
        let shape = tensor.shape[..rank.into()].iter().map(|&extent| extent as u32).collect_vec();
        let home = *homes[position].get_or_insert_with(|| {
            arrays.push(array(&param.name, tensor.scalar, param.element.width() as u32, shape.clone(), Some(tensor)));
            arrays.len() - 1
        });
        if arrays[home].shape != shape {
            let problem = format!("`{}` and {} are one array with two ranks", param.name, arrays[home].name);
            return Err(failure("cannot-run", format!("{problem}, which the interpreter does not support")));
        }
        args.push(Argument::Array(home));
    }

    let entry = compilation.entries.iter().find(|entry| entry.signature.name == signature.name);
    let function = entry.expect("the signature is an entry's").function_in(module);
    let explain = |fault| match fault {
        Fault::Memory { message, loc } => Diagnostic::error("out-of-bounds", message).at(module.spans(loc)).into(),
        Fault::Divergence { message, loc } => Diagnostic::error("divergent", message).at(module.spans(loc)).into(),
        Fault::Failed(failed) => failure("failed", failed),
    };
    let mut host =
        Host { log: &compilation.log, solution, print: &mut |text| printer(text), stacks: Default::default(), watch };
    let mut scalars = &interp::call(module, function, &args, &mut arrays, &mut host).map_err(explain)?[..];

    let fields = call.fields.iter().enumerate().filter_map(|(home, &position)| Some((home, position?)));
    let params = homes.into_iter().enumerate().filter_map(|(position, home)| Some((home?, position)));
    fields.chain(params).for_each(|(home, at)| call.tensors[at].bytes_mut().copy_from_slice(&arrays[home].bytes));
    let result = |element: &qdc_bundle::Element| {
        Tensor::from_scalars(element, scalars.split_off(..element.width()).expect("the kernel gives every result"))
    };
    Ok(signature.returns.elements().iter().map(result).collect())
}
