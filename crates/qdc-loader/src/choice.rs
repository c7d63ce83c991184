//! Finds the devices, and picks the one to run a bundle on.
//!
//! Invariant: an arch that is named is used, or else the error says why not. Otherwise a device that runs every entry
//! comes before any that does not, and among equals the order is that of [`Class`].

use std::cmp::Reverse;
use std::sync::Arc;

use qdc_bundle::Bundle;

use crate::cpu::Cpu;
use crate::gpu::{Adapter, Class, Coverage, Gpu, Program};
use crate::{Arch, Error, Options, drivers};

pub(crate) const CPU_NAME: &str = std::env::consts::ARCH;

/// A device that [`devices`] found, or an arch for which it found none.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Candidate {
    /// The kind of device.
    pub arch: Arch,
    /// Its index among the devices of its arch, and its name.
    pub device: Option<(usize, String)>,
    /// Why the loader would not take it. It is `None` for the one that it would.
    pub passed_over: Option<String>,
}

/// Lists the devices, best first, and says which one these options would load `bundle` on. Without a bundle, every
/// device is assumed to have code. No GPU is opened, and none of the bundle's code is run.
pub fn devices(bundle: Option<&[u8]>, options: &Options) -> Result<Vec<Candidate>, Error> {
    let bundle = bundle.map(Bundle::parse).transpose()?;
    let named = options.chosen_arch()?;
    let mut findings = Vec::new();
    for arch in Arch::ALL {
        findings.extend(survey(arch, bundle.as_ref(), options)?);
    }
    for finding in &mut findings {
        if let Some(named) = named.filter(|&named| named != finding.arch && finding.offer.is_ok()) {
            finding.offer = Err(format!("`{named}` was asked for"));
        }
    }
    findings.sort_by_key(|finding| Reverse(finding.merit()));
    let candidates = findings.into_iter().enumerate().map(|(position, Finding { arch, device, offer })| {
        let passed_over = match offer {
            Ok(_) if position == 0 => None,
            Ok(offer) => Some(offer.drawback().to_owned()),
            Err(reason) => Some(reason),
        };
        Candidate { arch, device, passed_over }
    });
    Ok(candidates.collect())
}

/// A bundle's code, on the device that runs it.
pub(crate) enum Engine {
    Cpu(Cpu),
    Gpu(Program),
}

impl Engine {
    pub(crate) fn choose(bundle: &Bundle, options: &Options) -> Result<Self, Error> {
        let named = options.chosen_arch()?;
        let mut findings: Vec<Finding> = Vec::new();
        for arch in named.map_or_else(|| arches_in(bundle), |arch| vec![arch]) {
            findings.extend(survey(arch, Some(bundle), options)?);
        }
        findings.sort_by_key(|finding| Reverse(finding.merit()));
        let mut reasons = Vec::new();
        for Finding { arch, device, offer } in findings {
            let label = device.as_ref().map_or_else(|| arch.to_string(), |(at, name)| format!("{arch}:{at} ({name})"));
            let reason = match offer.map(|offer| offer.take(arch, device.unwrap_or_default().0, bundle, options)) {
                // A GPU that is full or busy is no reason to fail while there is another device to try.
                Ok(Err(error @ (Error::Device(_) | Error::OutOfMemory(_) | Error::Unsupported(_))))
                    if named.is_none() =>
                {
                    error.to_string()
                }
                Ok(outcome) => return outcome,
                Err(reason) => reason,
            };
            reasons.push(format!("cannot run on {label}: {reason}"));
        }
        Err(Error::Unsupported(reasons.join("\n")))
    }

    #[inline]
    pub(crate) fn cpu(&self) -> Option<&Cpu> {
        if let Self::Cpu(cpu) = self { Some(cpu) } else { None }
    }

    #[inline]
    pub(crate) fn gpu(&self) -> Option<&Arc<Gpu>> {
        if let Self::Gpu(program) = self { Some(program.gpu()) } else { None }
    }
}

/// Starting a driver takes time, so those that the bundle has no code for are left alone.
fn arches_in(bundle: &Bundle) -> Vec<Arch> {
    let has_code = |arch: Arch| bundle.payloads().iter().any(|payload| payload.target().family() == arch.family());
    Arch::ALL.into_iter().filter(|&arch| arch == Arch::Cpu || has_code(arch)).collect()
}

struct Finding {
    arch: Arch,
    device: Option<(usize, String)>,
    offer: Result<Offer, String>,
}

/// A device that can run some or all of a bundle.
enum Offer {
    /// Loading is how the CPU is judged. There is nothing to load without a bundle.
    Cpu(Option<Cpu>),
    Gpu(Box<dyn Adapter>, Coverage),
}

impl Finding {
    fn merit(&self) -> Option<(bool, Class)> {
        self.offer.as_ref().ok().map(|offer| match offer {
            Offer::Cpu(_) => (true, Class::Cpu),
            Offer::Gpu(adapter, coverage) => (coverage.first_refusal().is_none(), adapter.class()),
        })
    }
}

impl Offer {
    /// Why another comes first.
    fn drawback(&self) -> &str {
        match self {
            Self::Gpu(_, coverage) if let Some(refusal) = coverage.first_refusal() => refusal,
            Self::Gpu(adapter, _) if adapter.class() == Class::Software => "it is a software driver",
            _ => "another device is preferred",
        }
    }

    fn take(self, arch: Arch, index: usize, bundle: &Bundle, options: &Options) -> Result<Engine, Error> {
        match self {
            Self::Cpu(cpu) => Ok(Engine::Cpu(cpu.expect("the survey was given the bundle"))),
            Self::Gpu(adapter, coverage) => {
                let gpu = Gpu::open(arch, index, &*adapter, options.handles())?;
                Program::load(gpu, bundle, coverage, options.uses_graphs()?).map(Engine::Gpu)
            }
        }
    }
}

/// Returns one finding for each device of an arch, or one that says why there are none.
fn survey(arch: Arch, bundle: Option<&Bundle>, options: &Options) -> Result<Vec<Finding>, Error> {
    let absent = |reason| Ok(vec![Finding { arch, device: None, offer: Err(reason) }]);
    let offers = if arch == Arch::Cpu {
        vec![(CPU_NAME.to_owned(), cpu_offer(bundle, options)?)]
    } else {
        match drivers::find(arch) {
            Ok(adapters) if adapters.is_empty() => return absent("the driver has no device".to_owned()),
            Ok(adapters) => {
                adapters.into_iter().map(|it| (it.name().to_owned(), gpu_offer(arch, it, bundle))).collect()
            }
            Err(error) => return absent(error.to_string()),
        }
    };
    let asked = options.chosen_device().filter(|_| options.chosen_arch().is_ok_and(|named| named == Some(arch)));
    if let Some(asked) = asked.filter(|&asked| asked >= offers.len()) {
        return absent(format!("there is no device {asked}; the last is {}", offers.len() - 1));
    }
    let findings = offers.into_iter().enumerate().map(|(index, (name, offer))| {
        let offer = asked.filter(|&asked| asked != index).map_or(offer, |at| Err(format!("device {at} was asked for")));
        Finding { arch, device: Some((index, name)), offer }
    });
    Ok(findings.collect())
}

/// Damage and meaningless options are errors, whichever device would have been taken.
fn cpu_offer(bundle: Option<&Bundle>, options: &Options) -> Result<Result<Offer, String>, Error> {
    match bundle.map(|bundle| Cpu::load(bundle, options)).transpose() {
        Err(Error::Unsupported(reason)) => Ok(Err(reason)),
        loaded => Ok(Ok(Offer::Cpu(loaded?))),
    }
}

fn gpu_offer(arch: Arch, adapter: Box<dyn Adapter>, bundle: Option<&Bundle>) -> Result<Offer, String> {
    adapter.meets_minimum()?;
    let cover = |bundle| Coverage::of(bundle, arch.family(), adapter.block_limits(), |target| adapter.fit(target));
    let coverage = bundle.map(cover).transpose()?;
    Ok(Offer::Gpu(adapter, coverage.unwrap_or_default()))
}
