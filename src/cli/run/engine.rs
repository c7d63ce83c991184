//! The two ways to make a call: through the loader, as a user's program does, or on the interpreter.

use itertools::Itertools;
use qdc_bundle::{Bundle, Family, Field, Index, ParamKind, Signature, Solution};
use qdc_loader::{Arg, Options};

use super::arguments::Call;
use super::tensor::{Tensor, full_shape};
use crate::cli::report::{self, Outcome, failure};
use crate::diagnostic::Diagnostic;
use crate::driver::Compilation;
use crate::interp::{self, Argument, Array, Fault, Host};
use crate::ir::{self, Scalar};

pub enum Engine {
    Loader { module: qdc_loader::Module, fields: Vec<Field> },
    Interpreter { module: ir::Module, compilation: Box<Compilation>, solution: Solution },
}

fn refusal(error: impl Into<qdc_loader::Error>) -> Box<Diagnostic> {
    let error = error.into();
    failure(if let qdc_loader::Error::Failed { .. } = error { "failed" } else { "cannot-run" }, error)
}

impl Engine {
    /// With no `family`, the loader chooses.
    pub fn load(file: &[u8], family: Option<Family>, extents: &[(String, usize)]) -> Outcome<Self> {
        let options = match family {
            Some(family) => Options::new().arch(family.name().parse::<qdc_loader::Arch>().map_err(refusal)?),
            None => Options::new(),
        };
        let options = extents.iter().fold(options, |options, (name, value)| options.extent(name, *value));
        let Index { formulas, mut fields, .. } = Bundle::parse(file).map_err(refusal)?.into_index();
        Solution::new(&formulas, extents, &mut fields).map_err(|fault| failure("bad-extent", fault))?;
        // SAFETY: the user has asked for this code to be run.
        let module = unsafe { qdc_loader::Module::from_bytes_with(file, &options) }.map_err(refusal)?;
        Ok(Self::Loader { module, fields })
    }

    pub fn interpreter(module: ir::Module, mut compilation: Compilation, extents: &[(String, usize)]) -> Outcome<Self> {
        let solution = Solution::new(&compilation.formulas, extents, &mut compilation.fields);
        let solution = solution.map_err(|fault| failure("bad-extent", fault))?;
        for Field { name, element, shape, .. } in &compilation.fields {
            let size = full_shape(shape, element).iter().product::<usize>() * element.scalar.bytes();
            let refuse = |_| failure("cannot-run", format!("cannot allocate {size} bytes for field `{name}`"));
            Vec::<u8>::new().try_reserve_exact(size).map_err(refuse)?;
        }
        Ok(Self::Interpreter { module, compilation: compilation.into(), solution })
    }

    pub fn signature(&self, name: &str) -> Outcome<Signature> {
        let all = match self {
            Self::Loader { module, .. } => module.entries().map(|entry| entry.signature().clone()).collect_vec(),
            Self::Interpreter { compilation, .. } => {
                compilation.entries.iter().map(|entry| entry.signature.clone()).collect()
            }
        };
        let names = all.iter().map(|signature| &signature.name).join(", ");
        let found = all.into_iter().find(|signature| signature.name == name);
        found.ok_or_else(|| failure("no-such-entry", format!("there is no entry `{name}`; there are: {names}")))
    }

    pub fn fields(&self) -> Vec<Field> {
        match self {
            Self::Loader { fields, .. } => fields.clone(),
            Self::Interpreter { compilation, .. } => compilation.fields.clone(),
        }
    }

    /// Returns the results, and leaves in `call` its arrays and, if they are wanted, the exported fields.
    pub fn call(&self, signature: &Signature, call: &mut Call, wants_fields: bool) -> Outcome<Vec<Tensor>> {
        for (field, contents) in
            self.fields().iter().zip(&mut call.fields).filter(|(field, _)| field.exported && wants_fields)
        {
            contents
                .get_or_insert_with(|| Tensor::zeros(field.element.scalar, full_shape(&field.shape, &field.element)));
        }
        match self {
            Self::Loader { module, fields } => launch(module, fields, signature, call).map_err(refusal),
            Self::Interpreter { module, compilation, solution } => {
                interpret(module, compilation, solution, signature, call)
            }
        }
    }
}

fn launch(
    module: &qdc_loader::Module,
    fields: &[Field],
    signature: &Signature,
    call: &mut Call,
) -> Result<Vec<Tensor>, qdc_loader::Error> {
    for (field, contents) in fields.iter().zip(&call.fields) {
        contents.iter().try_for_each(|contents| module.field(&field.name)?.write_bytes(0, contents.bytes()))?;
    }
    let memory = call.tensors.iter_mut().map(|tensor| &raw mut *tensor.bytes_mut()).collect_vec();
    let arg = |(param, &position): (&qdc_bundle::Param, &usize)| {
        let (tensor, bytes): (&Tensor, _) = (&call.tensors[position], memory[position]);
        match param.kind {
            ParamKind::Value => Arg::value(tensor.scalar, &tensor.shape, tensor.bytes()),
            // SAFETY: the tensor's bytes are not otherwise touched until the call is over.
            ParamKind::Array { .. } => unsafe {
                Arg::from_raw_parts(tensor.scalar, &tensor.shape, bytes.cast(), bytes.len(), true)
            },
        }
    };
    let (entry, args) =
        (module.entry(&signature.name)?, signature.params.iter().zip(&call.params).map(arg).collect_vec());
    // SAFETY: the user answers for the kernel's indices, as in any program that calls it.
    let results = unsafe { entry.call(&args) }?;
    module.sync()?;
    for (field, contents) in fields.iter().zip(&mut call.fields) {
        contents.iter_mut().try_for_each(|contents| module.field(&field.name)?.read_bytes(0, contents.bytes_mut()))?;
    }
    Ok(results
        .iter()
        .map(|(element, bytes)| Tensor::from_bytes(element.scalar, full_shape(&[], element), bytes))
        .collect())
}

fn interpret(
    module: &ir::Module,
    compilation: &Compilation,
    solution: &Solution,
    signature: &Signature,
    call: &mut Call,
) -> Outcome<Vec<Tensor>> {
    let array = |name: &str, scalar: Scalar, width, shape, contents: Option<&Tensor>| {
        let mut array = Array::zeros(format!("`{name}`"), scalar, width, shape);
        contents.inspect(|contents| array.bytes.copy_from_slice(contents.bytes()));
        array
    };
    let fields = compilation.fields.iter().zip(&call.fields);
    let mut arrays = fields
        .map(|(Field { name, element, shape, .. }, given)| {
            array(name, element.scalar, element.width() as u32, shape.clone(), given.as_ref())
        })
        .collect_vec();
    let (mut args, mut homes) = (Vec::new(), vec![None; call.tensors.len()]);
    for (param, &position) in signature.params.iter().zip(&call.params) {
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
        Fault::Failed(failed) => failure("failed", failed),
    };
    let mut host = Host {
        log: &compilation.log,
        solution,
        print: &mut |text| _ = report::print(text),
        stacks: Default::default(),
    };
    let mut scalars = &interp::call(module, function, &args, &mut arrays, &mut host).map_err(explain)?[..];

    let fields = call.fields.iter_mut().enumerate().filter_map(|(home, contents)| Some((home, contents.as_mut()?)));
    let tensors = homes.into_iter().zip(&mut call.tensors).filter_map(|(home, tensor)| Some((home?, tensor)));
    fields.chain(tensors).for_each(|(home, tensor)| tensor.bytes_mut().copy_from_slice(&arrays[home].bytes));
    let result = |element: &qdc_bundle::Element| {
        Tensor::from_scalars(element, scalars.split_off(..element.width()).expect("the kernel gives every result"))
    };
    Ok(signature.returns.elements().iter().map(result).collect())
}
