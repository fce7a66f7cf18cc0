//! A campaign against a compiler or a driver: make variants, try them, shrink what fails and sort it.

mod child;
mod folder;
mod grouping;
mod script;
mod subject;
mod summary;

pub use folder::{CAMPAIGN_FORMAT_VERSION, Finding, Folder};
pub use subject::{Compiler, Driver, Failure, FailureKind};

use grouping::{Clues, Remains};
use spirel_binary::Module;
use spirel_fuzz::{Donor, Fuzzed, Original, Strategy};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};
use subject::Subject;

const DONORS_A_VARIANT: u64 = 3;
/// How long one finding may be shrunk, and then reduced.
const SHRINK_TIME: Duration = Duration::from_secs(40);
const REDUCE_TIME: Duration = Duration::from_secs(20);
const MOST_SHRINK_STEPS: usize = 1000;
/// Each job has threads, pipes and a folder of its own.
const MOST_JOBS: usize = 1024;

/// Why a campaign cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file or a program is out of reach.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        /// What was tried.
        action: &'static str,
        /// With what.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The campaign, or its folder, is not fit to run, for this reason.
    #[error("{0}")]
    Unusable(String),
    /// The flag of [`Campaign::run_until`] was set. The campaign can resume.
    #[error("the campaign was interrupted")]
    Stopped,
    /// The fuzzer failed.
    #[error(transparent)]
    Fuzz(#[from] spirel_fuzz::Error),
    /// The reducer failed.
    #[error(transparent)]
    Reduce(#[from] spirel_reduce::Error),
}

fn cannot(action: &'static str, path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Error {
    move |cause| Error::Io { action, path: path.into(), cause }
}

/// A valid module that variants are made of.
pub struct Seed {
    /// How reports refer to it.
    pub name: String,
    /// The module.
    pub module: Module<'static>,
}

/// One of several parts of a campaign: the trials whose number leaves `index` when divided by `count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    /// The whole campaign.
    pub const WHOLE: Shard = Shard { index: 0, count: 1 };
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    /// Job schedulers count from 0 or from 1, so `N/N` is the same as `0/N`.
    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        match text.split_once('/').map(|(index, count)| (index.parse::<u32>(), count.parse::<u32>())) {
            Some((Ok(index), Ok(count @ 1..))) if index <= count => {
                Ok(Shard { index: (index % count).into(), count: count.into() })
            }
            _ => Err("expected I/N with I at most N, such as 2/8"),
        }
    }
}

/// What to test, with what, and for how long.
pub struct Campaign {
    /// The modules to make variants of. They are also the donors.
    pub seeds: Vec<Seed>,
    /// Each gets every variant.
    pub compilers: Vec<Compiler>,
    /// Runs modules instead of the interpreter. Without a compiler, it is what is tested.
    pub driver: Option<Driver>,
    /// What variants, and the compilers' output, must be valid under.
    pub rules: spirel_val::Options,
    /// The options of `spirel val` that stand for `rules`, for the commands that reproduce findings.
    pub rule_flags: Vec<String>,
    /// Decides the variants.
    pub seed: u64,
    /// Whether variants may use extensions that their seeds do not.
    pub add_features: bool,
    /// How long a compiler or a driver may take on one module.
    pub time_limit: Duration,
    /// The part to run.
    pub shard: Shard,
    /// How many variants all shards together try.
    pub count: Option<u64>,
    /// How long this run goes on.
    pub time: Option<Duration>,
    /// How many variants are tried at once.
    pub jobs: usize,
}

/// How far a campaign has come, in this run and earlier ones.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    /// Variants tried.
    pub trials: usize,
    /// Groups of failures.
    pub findings: usize,
    /// The finding that the last variant added.
    pub new: Option<&'a Finding>,
}

struct Run<'a> {
    campaign: &'a Campaign,
    folder: Mutex<&'a mut Folder>,
    deadline: Option<Instant>,
    turn: AtomicU64,
    has_failed: AtomicBool,
    stop: &'a AtomicBool,
    report: &'a (dyn Fn(Progress) + Sync),
}

/// Spreads consecutive numbers over all 64 bits.
fn scramble(number: u64) -> u64 {
    folder::fingerprint(&number.wrapping_mul(0x9E37_79B9_7F4A_7C15).to_be_bytes()) >> 8
}

impl Campaign {
    /// Runs the trials that `folder` has no record of, and writes the summary. `report` hears of each.
    pub fn run(&self, folder: &mut Folder, report: &(dyn Fn(Progress) + Sync)) -> Result<(), Error> {
        self.run_until(&AtomicBool::new(false), folder, report)
    }

    /// The same, but setting `stop` kills the compilers and ends the run at once.
    pub fn run_until(
        &self,
        stop: &AtomicBool,
        folder: &mut Folder,
        report: &(dyn Fn(Progress) + Sync),
    ) -> Result<(), Error> {
        if self.jobs > MOST_JOBS {
            return Err(Error::Unusable(format!("{} jobs at once are above the limit of {MOST_JOBS}", self.jobs)));
        }
        if self.seeds.is_empty() || (self.compilers.is_empty() && self.driver.is_none()) {
            return Err(Error::Unusable("a campaign needs a seed, and a compiler or a driver".into()));
        }
        folder.check(self)?;
        let deadline = self.time.and_then(|time| Instant::now().checked_add(time));
        let (turn, has_failed) = Default::default();
        let run = Run { campaign: self, folder: Mutex::new(folder), deadline, turn, has_failed, stop, report };
        let outcome = std::thread::scope(|scope| {
            let work = || run.work().inspect_err(|_| run.has_failed.store(true, Ordering::Relaxed));
            // Threads that the system refuses leave their share to the others.
            let start = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
            let others: Vec<_> = (1..self.jobs).map_while(start).collect();
            others.into_iter().fold(work(), |outcome, other| {
                outcome.and(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            })
        });
        // A campaign that never got going leaves the folder to the corrected command.
        if outcome.is_err() && folder.settings.is_none() {
            return outcome;
        }
        outcome.and(folder.claim(self).and_then(|()| folder.write_summary()))
    }
}

impl<'a> Run<'a> {
    fn folder(&self) -> std::sync::MutexGuard<'_, &'a mut Folder> {
        self.folder.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn is_over(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed) || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn work(&self) -> Result<(), Error> {
        let Campaign { shard, count, .. } = *self.campaign;
        let mut subject = Subject::new(self.campaign, self.stop)?;
        loop {
            let trial = self.turn.fetch_add(1, Ordering::Relaxed) * shard.count + shard.index;
            if self.is_over() || count.is_some_and(|count| trial >= count) {
                return Ok(());
            }
            if !self.folder().has_tried(trial) {
                self.trial(&mut subject, trial)?;
            }
        }
    }

    fn trial(&self, subject: &mut Subject, trial: u64) -> Result<(), Error> {
        let Campaign { seeds, rules, compilers, .. } = self.campaign;
        let number = scramble(self.campaign.seed).wrapping_add(trial);
        let pick = |draw: u64| &seeds[(scramble(scramble(number).wrapping_add(draw)) % seeds.len() as u64) as usize];
        let (seed, original) = (pick(0), Original::new(&pick(0).module, rules)?);
        let donors: Vec<Donor> =
            (1..=DONORS_A_VARIANT).filter_map(|draw| Donor::new(&pick(draw).module).ok()).collect();
        let strategy = [Strategy::Looped, Strategy::Random][(number % 2) as usize];
        let variant = spirel_fuzz::fuzz(
            &original,
            &donors,
            &spirel_fuzz::Options {
                seed: number,
                strategy,
                add_features: self.campaign.add_features,
                ..Default::default()
            },
        )?;

        let (mut cases, mut is_judged) = (Vec::new(), false);
        for compiler in compilers.iter().map(Some).chain(compilers.is_empty().then_some(None)) {
            // A trial that is left unfinished has no record, so a resumed campaign runs it again.
            if self.is_over() {
                return Ok(());
            }
            let (failure, was_compared) = subject.examine(compiler, &seed.module, &variant.words)?;
            is_judged |= was_compared;
            cases.extend(failure.map(|failure| Case { trial, seed, original: &original, compiler, failure }));
        }
        // Only now is every compiler known to start.
        self.folder().claim(self.campaign)?;
        let mut groups = Vec::new();
        for case in cases {
            groups.extend(self.investigate(subject, case, &variant)?);
        }
        let mut folder = self.folder();
        folder.record(self.campaign.shard, trial, is_judged, groups)?;
        (self.report)(Progress { trials: folder.trial_count(), findings: folder.findings().count(), new: None });
        Ok(())
    }

    /// Returns the name of the failure's group, unless it does not happen again.
    fn investigate(&self, subject: &mut Subject, mut case: Case, variant: &Fuzzed) -> Result<Option<String>, Error> {
        let mut clues = Clues::default();
        if let Some(name) = self.folder().group_of(&case, &clues)? {
            return Ok(Some(name));
        }
        let (first, mut until) = (case.failure.clone(), None);
        let mut persists = |words: &[u32], time: Duration, until: &mut Option<Instant>| {
            // The first call only confirms the failure, so it is made whatever the time.
            if until.is_some_and(|until| Instant::now() >= until || self.is_over()) {
                return Ok::<_, Error>(None);
            }
            until.get_or_insert_with(|| Instant::now() + time);
            let failure = subject.examine(case.compiler, &case.seed.module, words)?.0;
            Ok(failure.filter(|failure| failure.is_like(&first)))
        };
        let mut latest = first.clone();
        let shrunk = spirel_fuzz::shrink(case.original, &variant.log, MOST_SHRINK_STEPS, false, |words| {
            Ok(persists(words, SHRINK_TIME, &mut until)?.map(|failure| latest = failure).is_some())
        });
        let shrunk = match shrunk {
            Err(Error::Fuzz(spirel_fuzz::Error::NotInteresting)) => return Ok(None),
            other => other?,
        };
        let name = case.name(clues.kinds.insert(shrunk.log.kinds()));
        if let Some(name) = self.folder().group_of(&case, &clues)? {
            return Ok(Some(name));
        }
        // Two modules on a driver are comparable only while one is a variant of the other.
        let is_self_contained = case.compiler.is_some() || first.kind != FailureKind::WrongResult;
        let (options, mut until) =
            (spirel_reduce::Options { rules: self.campaign.rules.clone(), ..Default::default() }, None);
        let reduce = |module: Module| {
            spirel_reduce::reduce(&module, &options, |words| {
                Ok::<_, Error>(persists(words, REDUCE_TIME, &mut until)?.is_some())
            })
        };
        let reduced =
            match Module::parse(&shrunk.words[..]).ok().filter(|_| is_self_contained && !self.is_over()).map(reduce) {
                None | Some(Err(Error::Reduce(_))) => None,
                Some(reduced) => Some(reduced?.words),
            };
        case.failure = latest;
        clues.remains = reduced.as_deref().and_then(|words| Remains::of(&Module::parse(words).ok()?));
        let mut folder = self.folder();
        if let Some(name) = folder.group_of(&case, &clues)? {
            return Ok(Some(name));
        }
        let finding = folder.add_finding(self.campaign, &name, &case, &shrunk, reduced.as_deref())?;
        (self.report)(Progress {
            trials: folder.trial_count(),
            findings: folder.findings().count(),
            new: Some(&finding),
        });
        Ok(Some(name))
    }
}

/// One failure on one variant.
struct Case<'a> {
    trial: u64,
    seed: &'a Seed,
    original: &'a Original,
    compiler: Option<&'a Compiler>,
    failure: Failure,
}
