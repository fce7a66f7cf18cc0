//! Running the compiler or the driver on one module, and telling what went wrong.

use super::{Campaign, Error, cannot, child};
use serde::{Deserialize, Serialize};
use spirel_binary::{Module, to_bytes, words_from_bytes};
use spirel_run::{CompareOptions, Device, Job, Verdict};
use spirel_vulkan::Vulkan;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Many variants briefly find more than few at length.
pub(super) const COMPARISON: CompareOptions =
    CompareOptions { seed: 0, jobs: 8, step_budget: 2_000_000, specialize: true, exact: false };
const DRIVERS_FAULT: &str = "the driver ";

/// A command that compiles `{in}`, and may write SPIR-V to `{out}`. It is split as a shell would, but no shell runs it.
#[derive(Clone, Debug)]
pub struct Compiler {
    words: Vec<String>,
}

impl std::str::FromStr for Compiler {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Compiler, Self::Err> {
        let words = crate::process::split(text).ok_or("a quotation is not closed")?;
        let takes_input = words.iter().skip(1).any(|word| word.contains("{in}"));
        takes_input
            .then_some(Compiler { words })
            .ok_or("expected a command with {in}, such as 'spirv-opt -O {in} -o {out}'")
    }
}

impl std::fmt::Display for Compiler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&quote(self.words.iter().map(String::as_str)))
    }
}

/// Words as a shell reads them.
pub(super) fn quote<'w>(words: impl IntoIterator<Item = &'w str>) -> String {
    // On Windows a backslash escapes nothing. Elsewhere campaign folders hold this spelling.
    let apostrophe = if cfg!(windows) { r#"'"'"'"# } else { r"'\''" };
    let is_bare =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=./:".contains(c));
    let quoted = |word: &str| match word {
        "{in}" | "{out}" => word.into(),
        _ if is_bare(word) => word.into(),
        _ => format!("'{}'", word.replace('\'', apostrophe)),
    };
    words.into_iter().map(quoted).collect::<Vec<String>>().join(" ")
}

impl Compiler {
    pub(super) fn writes_output(&self) -> bool {
        self.words.iter().any(|word| word.contains("{out}"))
    }

    /// The command for a script that has the paths in `$in` and `$out`.
    pub(super) fn for_shell(&self) -> String {
        let fill = |word: &String| match word.as_str() {
            "{in}" => r#""$in""#.into(),
            "{out}" => r#""$out""#.into(),
            word => quote([word]).replace("{in}", r#"'"$in"'"#).replace("{out}", r#"'"$out"'"#),
        };
        self.words.iter().map(fill).collect::<Vec<String>>().join(" ")
    }

    fn words_for(&self, input: &str, output: &str) -> Vec<String> {
        let fill = |word: &String| {
            word.split("{in}").map(|part| part.replace("{out}", output)).collect::<Vec<_>>().join(input)
        };
        self.words.iter().map(fill).collect()
    }
}

/// How to start a worker process for the Vulkan driver, as [`Vulkan::new`] describes.
#[derive(Clone, Debug)]
pub struct Driver {
    /// The program.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<OsString>,
}

impl Driver {
    /// The device behind such a worker, which may take `time_limit` over one job.
    pub fn device(&self, time_limit: Duration) -> Vulkan {
        let mut worker = Command::new(&self.program);
        worker.args(&self.args);
        Vulkan::new(worker, time_limit)
    }
}

/// The ways to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    /// The output computes something else.
    WrongResult,
    /// The output is not valid SPIR-V.
    InvalidOutput,
    /// It died, or refused a valid module.
    Crash,
    /// It ran past the time limit.
    Hang,
}

impl FailureKind {
    /// How folders and reports spell it.
    pub fn name(self) -> &'static str {
        match self {
            FailureKind::WrongResult => "wrong-result",
            FailureKind::InvalidOutput => "invalid-output",
            FailureKind::Crash => "crash",
            FailureKind::Hang => "hang",
        }
    }
}

/// What went wrong with one module.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    /// In which way.
    pub kind: FailureKind,
    /// The message without what differs from module to module, if there is one to go by.
    pub signature: Option<String>,
    /// All that was said about it.
    pub detail: String,
}

impl Failure {
    /// How the process ended, which is all that tells silent crashes apart.
    pub(super) fn ending(&self) -> &str {
        let is_silent_crash = self.kind == FailureKind::Crash && self.signature.is_none();
        self.detail.lines().next().filter(|_| is_silent_crash).unwrap_or_default()
    }

    pub(super) fn is_like(&self, other: &Failure) -> bool {
        (self.kind, &self.signature, self.ending()) == (other.kind, &other.signature, other.ending())
    }

    /// Whether it was the driver that crashed or hung.
    pub(super) fn is_drivers(&self) -> bool {
        self.detail.starts_with(DRIVERS_FAULT)
    }
}

/// A message without its numbers, ids, paths and quoted names.
fn signature(message: &str) -> String {
    let is_particular =
        |word: &str| word.contains(|c: char| c.is_ascii_digit() || "%/\\`\"".contains(c)) || word.starts_with('\'');
    let words = message.split_whitespace().take(40).map(|word| if is_particular(word) { "_" } else { word });
    let mut words: Vec<&str> = words.collect();
    words.dedup();
    words.join(" ")
}

/// The line that best tells one crash from another. The place of a panic or an assertion is kept as it is.
fn crash_signature(printed: &str) -> Option<String> {
    let lines = || printed.lines().map(str::trim).filter(|line| !line.is_empty());
    let place = lines()
        .find_map(|line| Some(&line[line.find("panicked at").or_else(|| line.contains("Assertion").then_some(0))?..]));
    let error = || lines().find(|line| line.to_ascii_lowercase().contains("error")).or_else(|| lines().next_back());
    place.map(String::from).or_else(|| error().map(signature))
}

/// One worker's means of testing.
pub(super) struct Subject<'c> {
    campaign: &'c Campaign,
    stop: &'c AtomicBool,
    scratch: tempfile::TempDir,
    device: Option<Vulkan>,
}

impl<'c> Subject<'c> {
    pub fn new(campaign: &'c Campaign, stop: &'c AtomicBool) -> Result<Subject<'c>, Error> {
        let scratch = tempfile::tempdir().map_err(cannot("make a folder in", std::env::temp_dir()))?;
        let mut device = campaign.driver.as_ref().map(|driver| driver.device(campaign.time_limit));
        // Without a driver every comparison would pass for one that cannot be judged.
        let probe = campaign.seeds.iter().find_map(|seed| {
            let reflection = spirel_run::reflect(&seed.module).ok().filter(|_| device.is_some())?;
            Some((&seed.module, Job::from_seed(&reflection, reflection.entry_points.first()?, 0).ok()?))
        });
        if let Some(Err(error @ spirel_run::Error::NoDriver(_))) =
            device.as_mut().zip(probe).map(|(device, (module, job))| device.run(module, &job))
        {
            return Err(Error::Unusable(error.to_string()));
        }
        Ok(Subject { campaign, stop, scratch, device })
    }

    /// Returns what went wrong, and whether results could be compared. A compiler's output is compared with
    /// its input, so that the verdict does not rest on the fuzzer.
    pub fn examine(
        &mut self,
        compiler: Option<&Compiler>,
        original: &Module,
        variant: &[u32],
    ) -> Result<(Option<Failure>, bool), Error> {
        let outcome = self.judge(compiler, original, variant);
        // What was killed on the way out has not failed.
        if self.stop.load(Ordering::Relaxed) { Err(Error::Stopped) } else { outcome }
    }

    fn judge(
        &mut self,
        compiler: Option<&Compiler>,
        original: &Module,
        variant: &[u32],
    ) -> Result<(Option<Failure>, bool), Error> {
        let input =
            Module::parse(variant).map_err(|error| Error::Unusable(format!("a variant is malformed: {error}")))?;
        let Some(compiler) = compiler else { return Ok(self.compare(original, &input)) };
        let output = match self.compile(compiler, variant)? {
            Err(failure) => return Ok((Some(failure), false)),
            Ok(_) if !compiler.writes_output() => return Ok((None, false)),
            Ok(output) => output,
        };
        let invalid = |cause: String, detail: String| {
            Ok((Some(Failure { kind: FailureKind::InvalidOutput, signature: Some(cause), detail }), false))
        };
        let output = match words_from_bytes(&output).and_then(Module::parse) {
            Ok(output) => output,
            Err(error) => return invalid(signature(&error.to_string()), error.to_string()),
        };
        match spirel_val::validate(&output, &self.campaign.rules) {
            Ok(()) => Ok(self.compare(&input, &output)),
            Err(report) => {
                let first =
                    report.diagnostics.first().map(|first| format!("{}: {}", first.rule, signature(&first.message)));
                invalid(first.unwrap_or_default(), report.to_string())
            }
        }
    }

    fn compare(&mut self, first: &Module, second: &Module) -> (Option<Failure>, bool) {
        let mut watched = self.device.as_mut().map(|device| Watched { device, trouble: None });
        let verdict = match &mut watched {
            Some(device) => spirel_run::compare_on(device, first, second, &COMPARISON),
            None => spirel_run::compare(first, second, &COMPARISON),
        };
        let Verdict::Different(difference) = verdict else { return (None, matches!(verdict, Verdict::Same(_))) };
        let failure = match watched.and_then(|watched| watched.trouble) {
            Some(trouble) => {
                let kind = if trouble.starts_with("did not finish") { FailureKind::Hang } else { FailureKind::Crash };
                Failure { kind, signature: None, detail: format!("{DRIVERS_FAULT}{trouble}") }
            }
            None => Failure { kind: FailureKind::WrongResult, signature: None, detail: difference.to_string() },
        };
        (Some(failure), true)
    }

    /// What the compiler wrote, which is nothing if it made no file.
    fn compile(&self, compiler: &Compiler, words: &[u32]) -> Result<Result<Vec<u8>, Failure>, Error> {
        let [input, output] = ["in.spv", "out.spv"].map(|name| self.scratch.path().join(name));
        fs::write(&input, to_bytes(words)).map_err(cannot("write", &input))?;
        _ = fs::remove_file(&output);
        let words = compiler.words_for(&input.to_string_lossy(), &output.to_string_lossy());
        let start = Instant::now();
        let gives_up = || start.elapsed() >= self.campaign.time_limit || self.stop.load(Ordering::Relaxed);
        let (status, printed) = child::run(&words, gives_up).map_err(cannot("run", &words[0]))?;
        let printed = String::from_utf8_lossy(&printed).replace(&*self.scratch.path().to_string_lossy(), ".");
        Ok(match status {
            Some(status) if status.success() => Ok(fs::read(&output).unwrap_or_default()),
            Some(status) => {
                let signature = crash_signature(&printed).map(|line| format!("{status}: {line}"));
                Err(Failure { kind: FailureKind::Crash, signature, detail: format!("{status}\n{printed}") })
            }
            None => {
                let detail = format!("still running after {:?}\n{printed}", self.campaign.time_limit);
                Err(Failure { kind: FailureKind::Hang, signature: None, detail })
            }
        })
    }
}

/// A driver, and how its last run failed.
struct Watched<'d> {
    device: &'d mut Vulkan,
    trouble: Option<String>,
}

impl Device for Watched<'_> {
    fn run(&mut self, module: &Module, job: &Job) -> spirel_run::Result<spirel_run::Outcome> {
        let outcome = self.device.run(module, job);
        self.trouble =
            if let Err(spirel_run::Error::Driver(trouble)) = &outcome { Some(trouble.clone()) } else { None };
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_leave_out_what_varies() {
        let of = |id: u32| {
            crash_signature(&format!("note\nerror: line {id}: ID '{id}[%x{id}]' in /tmp/{id}/in.spv is not defined\n"))
        };
        assert_eq!(of(7), of(1234));
        assert_eq!(of(7).unwrap(), "error: line _ ID _ in _ is not defined");
        assert_eq!(
            crash_signature("thread 'main' (77) panicked at a.rs:3:9:\nindex 5").unwrap(),
            "panicked at a.rs:3:9:"
        );
        let named = |name: &str| crash_signature(&format!("error: fold in `{name}` isn't valid, see '{name}'"));
        assert_eq!(named("main"), named("shade(vf;"));
        assert_eq!(named("main").unwrap(), "error: fold in _ isn't valid, see _");
        assert_eq!(crash_signature(" \n"), None);
    }

    #[test]
    fn commands_survive_quoting() {
        let compiler: Compiler = r#"'my cc' "it's $HOME; `x`" --in={in} {out}"#.parse().unwrap();
        assert_eq!(compiler.to_string().parse::<Compiler>().unwrap().words, compiler.words);
        assert_eq!(compiler.words_for("{out}", "b")[2..], ["--in={out}", "b"]);
    }
}
