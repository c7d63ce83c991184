//! Finds the fastest implementation of each `qd.perf_dispatch`, by timing the calls that the program makes anyway.
//!
//! Invariant: a call runs one implementation, and that one is compatible with its arguments.

use std::collections::BTreeMap;
use std::env;
use std::fmt::Write;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use qdc_bundle::Dispatcher;

use crate::Error;
use crate::error::list;
use crate::gpu::lock;

const FORCE: &str = "QD_PERFDISPATCH_FORCE";
/// The first line of saved choices. Each later one has a dispatcher, a geometry, the winner and then its rivals.
const HEADER: &str = "qdc choices 1";

/// A geometry, and a bit for each implementation that is compatible.
type Case = [u64; 2];

pub(crate) struct Dispatchers(Vec<Tuner>);

struct Tuner {
    about: Dispatcher,
    forced: Option<u32>,
    contests: Mutex<BTreeMap<Case, Contest>>,
}

enum Contest {
    /// The implementations take turns, untimed for the first `warmup` rounds.
    Open {
        turns: u64,
        warmup: u32,
        fastest: Option<(Duration, u32)>,
    },
    Won {
        winner: u32,
        calls: u64,
        since: Instant,
    },
}

/// A call that counts in a contest.
pub(crate) struct Trial {
    dispatcher: usize,
    case: Case,
    picked: u32,
    started: Instant,
}

fn members(set: u64) -> impl Iterator<Item = u32> {
    (0..u64::BITS).filter(move |member| set >> member & 1 == 1)
}

impl Dispatchers {
    pub(crate) fn new(all: Vec<Dispatcher>) -> Self {
        let forced = env::var(FORCE).unwrap_or_default();
        let tuner = |about| Tuner { forced: forced_in(&about, &forced), about, contests: Mutex::default() };
        Self(all.into_iter().map(tuner).collect())
    }

    /// The implementation to run. If it is on trial, that starts after `wait`.
    pub(crate) fn pick(
        &self,
        dispatcher: usize,
        case @ [_, compatible]: Case,
        wait: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(u32, Option<Trial>), Error> {
        let Tuner { about, forced, contests } = &self.0[dispatcher];
        if let Some(forced) = forced.filter(|forced| compatible >> forced & 1 == 1) {
            return Ok((forced, None));
        } else if compatible.count_ones() < 2 {
            return Ok((compatible.trailing_zeros(), None));
        }
        let mut contests = lock(contests);
        let contest = contests.entry(case).or_insert(Contest::after(about.first_warmup));
        let turns = match contest {
            Contest::Open { turns, .. } => *turns,
            Contest::Won { winner, calls, since } => {
                *calls += 1;
                let is_stale = about.repeat_after_calls.is_some_and(|most| *calls > most)
                    || about.repeat_after.is_some_and(|most| since.elapsed() > most);
                if !is_stale {
                    return Ok((*winner, None));
                }
                *contest = Contest::after(about.warmup);
                0
            }
        };
        drop(contests);
        let picked = members(compatible).nth((turns % u64::from(compatible.count_ones())) as usize).unwrap_or_default();
        wait().map(|()| (picked, Some(Trial { dispatcher, case, picked, started: Instant::now() })))
    }

    pub(crate) fn finish(&self, Trial { dispatcher, case, picked, started }: Trial) {
        let (time, Tuner { about, contests, .. }) = (started.elapsed(), &self.0[dispatcher]);
        let (mut contests, rivals) = (lock(contests), u64::from(case[1].count_ones()));
        let Some(Contest::Open { turns, warmup, fastest }) = contests.get_mut(&case) else { return };
        if *turns >= u64::from(*warmup) * rivals {
            *fastest = fastest.iter().copied().chain([(time, picked)]).min();
        }
        *turns += 1;
        if let Some((_, winner)) = fastest.filter(|_| *turns >= (u64::from(*warmup) + u64::from(about.active)) * rivals)
        {
            contests.insert(case, Contest::won_by(winner));
        }
    }

    pub(crate) fn save(&self) -> String {
        let mut text = format!("{HEADER}\n");
        for Tuner { about, contests, .. } in &self.0 {
            for (&[geometry, compatible], contest) in lock(contests).iter() {
                let &Contest::Won { winner, .. } = contest else { continue };
                let ranked = [winner].into_iter().chain(members(compatible).filter(|&rival| rival != winner));
                let names: Vec<_> = ranked.filter_map(|it| Some(&**about.implementations.get(it as usize)?)).collect();
                _ = writeln!(text, "{} {geometry:016x} {}", about.name, names.join(" "));
            }
        }
        text
    }

    /// Passes over a line that names what this bundle lacks, since the source may have changed.
    pub(crate) fn restore(&self, text: &str) -> Result<(), Error> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let mut lines = (1..).zip(lines).filter(|(_, words)| !words.is_empty());
        if lines.next().is_none_or(|(_, words)| words.join(" ") != HEADER) {
            return Err(Error::InvalidOption(format!("saved choices must start with the line `{HEADER}`")));
        }
        let choices = lines.map(|(number, words)| match words[..] {
            [name, geometry, _, ..] if let Ok(geometry) = u64::from_str_radix(geometry, 16) => {
                Ok((name, geometry, words[2..].to_vec()))
            }
            _ => Err(Error::InvalidOption(format!(
                "line {number} of the saved choices is not a dispatcher, a geometry and its implementations"
            ))),
        });
        for (name, geometry, ranked) in choices.collect::<Result<Vec<_>, _>>()? {
            for Tuner { about, contests, .. } in self.0.iter().filter(|tuner| tuner.about.name == name) {
                let Some(ranked) = ranked.iter().map(|name| position(about, name)).collect::<Option<Vec<_>>>() else {
                    continue;
                };
                let compatible = ranked.iter().fold(0, |set, member| set | 1 << member);
                lock(contests).insert([geometry, compatible], Contest::won_by(ranked[0]));
            }
        }
        Ok(())
    }
}

impl Contest {
    fn after(warmup: u32) -> Self {
        Self::Open { turns: 0, warmup, fastest: None }
    }

    fn won_by(winner: u32) -> Self {
        Self::Won { winner, calls: 0, since: Instant::now() }
    }
}

fn position(about: &Dispatcher, implementation: &str) -> Option<u32> {
    about.implementations.iter().position(|own| own == implementation).map(|position| position as u32)
}

/// `forced` is a list of `dispatcher:implementation`. As under Quadrants, a mistake in it is only a warning, and any
/// value lists the names that it could have.
fn forced_in(about: &Dispatcher, forced: &str) -> Option<u32> {
    if forced.is_empty() {
        return None;
    }
    let name = &about.name;
    eprintln!("perf_dispatch `{name}` has {}", list(&about.implementations));
    let mut pairs = forced.split(',').filter_map(|pair| pair.split_once(':'));
    let wanted = pairs.find(|(dispatcher, _)| dispatcher.trim() == name)?.1.trim();
    position(about, wanted).or_else(|| {
        eprintln!("warning: {FORCE} names `{wanted}`, which is no implementation of `{name}`");
        None
    })
}
