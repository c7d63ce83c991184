//! What a source may ask about its device while it is compiled: the size of a subgroup, and whether it is a CPU.
//!
//! Invariant: an export that asks is lowered again for each kind of GPU, and a kernel once for each set of answers.
//! Only kernels and routines may ask, so no answer outlasts the export that it was given for.

use std::mem::take;

use qdc_bundle::abi::CPU_SUBGROUP;

use super::Exported;
use super::error::Result;
use super::interpreter::Interpreter;
use crate::diagnostic::Diagnostic;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Device {
    #[default]
    Cpu,
    Gpu {
        subgroup: u8,
    },
}

/// Why an export that compiles for the CPU does not for the GPUs with one size of subgroup.
pub struct Refusal {
    pub entry: String,
    pub subgroup: u8,
    pub cause: Diagnostic,
}

/// What has been asked.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Answers {
    subgroup: Option<u8>,
    is_cpu: Option<bool>,
}

#[derive(Default)]
pub struct Asking {
    device: Device,
    answers: Answers,
    pub refusals: Vec<Refusal>,
}

impl Asking {
    fn subgroup(&self) -> u8 {
        if let Device::Gpu { subgroup } = self.device { subgroup } else { CPU_SUBGROUP }
    }

    /// Whether code that was given `answers` suits this device.
    pub fn agrees(&self, Answers { subgroup, is_cpu }: Answers) -> bool {
        subgroup.is_none_or(|it| it == self.subgroup()) && is_cpu.is_none_or(|it| it == (self.device == Device::Cpu))
    }

    pub fn answers(&self) -> Answers {
        self.answers
    }

    pub fn take_answers(&mut self) -> Answers {
        take(&mut self.answers)
    }

    pub fn note(&mut self, Answers { subgroup, is_cpu }: Answers) {
        self.answers = Answers { subgroup: self.answers.subgroup.or(subgroup), is_cpu: self.answers.is_cpu.or(is_cpu) };
    }
}

impl Interpreter<'_> {
    pub fn subgroup_size(&mut self) -> Result<u8> {
        let asking = self.asking()?;
        Ok(*asking.answers.subgroup.insert(asking.subgroup()))
    }

    pub fn is_for_cpu(&mut self) -> Result<bool> {
        let asking = self.asking()?;
        Ok(*asking.answers.is_cpu.insert(asking.device == Device::Cpu))
    }

    fn asking(&mut self) -> Result<&mut Asking> {
        if !self.stage.is_open() {
            let message = "the size of a subgroup differs between devices, but a module's values are the same on all";
            return self.fail_with("misplaced-call", message, "ask in the kernel or the routine that needs it");
        }
        Ok(&mut self.output.device)
    }

    /// What `export` gives for the CPU, and if that depends on the device, for a GPU with each of `subgroups`.
    pub fn for_each_device(
        &mut self,
        subgroups: &[u8],
        export: impl Fn(&mut Self) -> Result<Exported>,
    ) -> Result<Vec<Exported>> {
        self.output.device.take_answers();
        let first = export(self)?;
        if self.output.device.answers() == Answers::default() {
            return Ok(vec![first]);
        }
        let (name, mut all) = (first.entry.signature.name.clone(), vec![first.only_for(Device::Cpu)]);
        for &subgroup in subgroups {
            self.output.device.device = Device::Gpu { subgroup };
            let reported = self.diagnostics.len();
            let exported = export(self);
            let errors: Vec<_> = self.diagnostics.extract_if(reported.., |it| it.is_error()).collect();
            match errors.into_iter().next().map_or(exported, |first| Err(first.into())) {
                Ok(exported) => all.push(exported.only_for(self.output.device.device)),
                Err(cause) => {
                    self.output.device.refusals.push(Refusal { entry: name.clone(), subgroup, cause: *cause })
                }
            }
        }
        self.output.device.device = Device::Cpu;
        Ok(all)
    }
}

impl Exported {
    fn only_for(mut self, device: Device) -> Self {
        let derived = self.gradient.iter_mut().flat_map(|gradient| gradient.entries.iter_mut().flatten());
        derived.map(|it| &mut it.entry).chain([&mut self.entry]).for_each(|entry| entry.device = Some(device));
        self
    }
}
