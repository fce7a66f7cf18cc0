//! A campaign's folder. Files appear whole, by renaming, and journals only grow, so a run can be killed at
//! any moment and several shards can share one folder.

use super::grouping::{Clues, Remains};
use super::script::script;
use super::{Campaign, Case, Error, Failure, Shard, cannot, summary};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use spirel_binary::{Module, to_bytes, words_from_bytes};
use spirel_fuzz::Fuzzed;
use spirel_inspect::DiffOptions;
use std::collections::BTreeMap;
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

/// The version of the layout of campaign folders that this release writes.
pub const CAMPAIGN_FORMAT_VERSION: u32 = 1;

/// FNV-1a, which gives the same on every machine and in every release.
pub(super) fn fingerprint(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xCBF2_9CE4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3))
}

/// What decides the trials, and so must stay the same when a campaign resumes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Settings {
    version: u32,
    pub compilers: Vec<String>,
    pub device: String,
    rules: Vec<String>,
    seed: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    add_features: bool,
    seed_modules: String,
}

impl Settings {
    fn of(campaign: &Campaign) -> Settings {
        let modules = campaign.seeds.iter().flat_map(|seed| fingerprint(to_bytes(seed.module.words())).to_le_bytes());
        Settings {
            version: CAMPAIGN_FORMAT_VERSION,
            compilers: campaign.compilers.iter().map(ToString::to_string).collect(),
            device: if campaign.driver.is_some() { "vulkan" } else { "interpreter" }.into(),
            rules: campaign.rule_flags.clone(),
            seed: campaign.seed,
            add_features: campaign.add_features,
            seed_modules: format!("{:016x}", fingerprint(&modules.collect::<Vec<u8>>())),
        }
    }
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

/// One line of a journal.
#[derive(Serialize, Deserialize)]
pub(super) struct Trial {
    trial: u64,
    /// Whether results could be compared.
    pub compared: bool,
    /// The groups that its failures belong to.
    pub findings: Vec<String>,
}

/// The first failure of a group, shrunk.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// The group, and its folder under `findings`.
    #[serde(skip)]
    pub name: String,
    /// What goes wrong with the shrunk variant.
    pub failure: Failure,
    /// The command that fails, unless the driver does.
    pub compiler: Option<String>,
    /// The seed module's name.
    pub seed: String,
    /// The trial that found it.
    pub trial: u64,
    /// The kind of each transformation that is left.
    pub transformations: Vec<String>,
    /// The size of `reduced.spv`, if there is one.
    pub reduced_instructions: Option<usize>,
}

/// Where a campaign keeps its progress and its findings.
pub struct Folder {
    path: PathBuf,
    pub(super) settings: Option<Settings>,
    pub(super) trials: BTreeMap<u64, Trial>,
    findings: BTreeMap<String, (Finding, Option<Remains>)>,
    /// Findings that were never made, each with the one that its reduced module proved to resemble.
    merged: BTreeMap<String, String>,
}

fn parse<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    let bytes = fs::read(path).map_err(cannot("read", path))?;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    serde_json::from_slice(json).map_err(|error| Error::Unusable(format!("{}: {error}", path.display())))
}

fn pretty(value: &impl Serialize) -> Vec<u8> {
    (serde_json::to_string_pretty(value).expect("it is plain data") + "\n").into_bytes()
}

/// For all who may read it.
#[cfg(unix)]
fn make_executable(path: &Path) -> std::io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let mode = fs::metadata(path)?.permissions().mode();
    fs::set_permissions(path, fs::Permissions::from_mode(mode | (mode & 0o444) >> 2))
}

/// The names in a folder that may not exist yet, apart from drafts.
fn names_in(folder: &Path) -> Result<Vec<String>, Error> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(cannot("read", folder))?,
    };
    Ok(entries
        .iter()
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| !name.starts_with('.'))
        .collect())
}

impl Folder {
    /// Reads a campaign's folder. One that is empty or missing is a campaign that has not started.
    pub fn open(path: &Path) -> Result<Folder, Error> {
        let mut folder = Folder {
            path: path.into(),
            settings: None,
            trials: BTreeMap::new(),
            findings: BTreeMap::new(),
            merged: BTreeMap::new(),
        };
        let (names, file) = (names_in(path)?, path.join("campaign.json"));
        if names.is_empty() {
            return Ok(folder);
        } else if !file.exists() {
            return Err(Error::Unusable(format!("{} holds other files than a campaign's", path.display())));
        }
        let Versioned { version } = parse(&file)?;
        if version != CAMPAIGN_FORMAT_VERSION {
            let cause =
                format!("has format version {version}, and this release reads version {CAMPAIGN_FORMAT_VERSION}");
            return Err(Error::Unusable(format!("the campaign in {} {cause}", path.display())));
        }
        folder.settings = Some(parse(&file)?);
        for journal in names.iter().filter(|name| name.starts_with("journal-")).map(|name| path.join(name)) {
            let bytes = fs::read(&journal).map_err(cannot("read", journal))?;
            // A line that a kill cut short is a trial to run again.
            let trials =
                bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Trial>(line).ok());
            folder.trials.extend(trials.map(|trial| (trial.trial, trial)));
        }
        folder.read_new_findings()?;
        Ok(folder)
    }

    /// Other shards add findings at any time.
    fn read_new_findings(&mut self) -> Result<(), Error> {
        for name in names_in(&self.path.join("findings"))? {
            let files = self.path.join("findings").join(&name);
            if !self.findings.contains_key(&name) && files.join("finding.json").exists() {
                let reduced = fs::read(files.join("reduced.spv")).unwrap_or_default();
                let remains = words_from_bytes(&reduced).and_then(Module::parse).ok().and_then(|it| Remains::of(&it));
                self.findings.insert(name.clone(), (Finding { name, ..parse(&files.join("finding.json"))? }, remains));
            }
        }
        Ok(())
    }

    /// One for each group of failures.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.values().map(|(finding, _)| finding)
    }

    /// How many variants have been tried.
    pub fn trial_count(&self) -> usize {
        self.trials.len()
    }

    /// Of how many the results could be compared.
    pub fn compared_count(&self) -> usize {
        self.trials.values().filter(|trial| trial.compared).count()
    }

    /// Writes `index.html`, with what other shards have added in the meantime.
    pub fn write_summary(&mut self) -> Result<(), Error> {
        *self = Folder::open(&self.path)?;
        self.write("index.html", summary::html(self).as_bytes())
    }

    pub(super) fn has_tried(&self, trial: u64) -> bool {
        self.trials.contains_key(&trial)
    }

    /// The name of the finding that a failure joins, as far as the clues tell.
    pub(super) fn group_of(&mut self, case: &Case, clues: &Clues) -> Result<Option<String>, Error> {
        self.read_new_findings()?;
        let own_name = clues.kinds.as_ref().map(|kinds| case.name(kinds));
        let joined = self.findings.values().find(|(finding, remains)| {
            own_name.as_ref() == Some(&finding.name) || case.belongs_to(clues, finding, remains.as_ref())
        });
        let joined = joined.map(|(finding, _)| finding.name.clone());
        self.merged.extend(own_name.clone().zip(joined.clone()));
        Ok(joined.or_else(|| self.merged.get(&own_name?).cloned()))
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        let path = self.path.join(name);
        let write = || {
            let mut draft = tempfile::Builder::new().make_in(&self.path, |path| fs::File::create_new(path))?;
            draft.write_all(bytes)?;
            draft.persist(&path)?;
            Ok(())
        };
        write().map_err(cannot("write", &path))
    }

    /// Starts a campaign here, unless one has been started.
    pub(super) fn claim(&mut self, campaign: &Campaign) -> Result<(), Error> {
        if self.settings.is_none() {
            // Another shard may have started since the folder was opened.
            *self = Folder::open(&self.path)?;
            self.check(campaign)?;
            let settings = Settings::of(campaign);
            fs::create_dir_all(&self.path).map_err(cannot("make", &self.path))?;
            self.write("campaign.json", &pretty(&settings))?;
            self.settings = Some(settings);
        }
        Ok(())
    }

    /// Refuses another campaign than the one that was started here.
    pub(super) fn check(&self, campaign: &Campaign) -> Result<(), Error> {
        let Some(found) = &self.settings else { return Ok(()) };
        let wanted = Settings::of(campaign);
        let differences = [
            (found.compilers != wanted.compilers, "other compilers"),
            (found.device != wanted.device, "another device"),
            (found.rules != wanted.rules, "other validation options"),
            (found.seed != wanted.seed, "another --seed"),
            (found.add_features != wanted.add_features, "another choice of --add-features"),
            (found.seed_modules != wanted.seed_modules, "other seed modules"),
        ];
        differences.iter().find(|(differs, _)| *differs).map_or(Ok(()), |(_, what)| {
            Err(Error::Unusable(format!("{} holds a campaign with {what}; choose another folder", self.path.display())))
        })
    }

    pub(super) fn record(
        &mut self,
        shard: Shard,
        trial: u64,
        compared: bool,
        findings: Vec<String>,
    ) -> Result<(), Error> {
        let (entry, path) = (
            Trial { trial, compared, findings },
            self.path.join(format!("journal-{}-of-{}.jsonl", shard.index, shard.count)),
        );
        // The line break comes first, to end whatever a killed run left.
        let line = format!("\n{}", serde_json::to_string(&entry).expect("it is plain data"));
        let journal = fs::OpenOptions::new().create(true).append(true).open(&path);
        journal.and_then(|mut journal| journal.write_all(line.as_bytes())).map_err(cannot("write", path))?;
        self.trials.insert(trial, entry);
        Ok(())
    }

    pub(super) fn add_finding(
        &mut self,
        campaign: &Campaign,
        name: &str,
        case: &Case,
        shrunk: &Fuzzed,
        reduced: Option<&[u32]>,
    ) -> Result<Finding, Error> {
        let finding = Finding {
            name: name.into(),
            failure: case.failure.clone(),
            compiler: case.compiler.map(ToString::to_string),
            seed: case.seed.name.clone(),
            trial: case.trial,
            transformations: shrunk.log.transformations.iter().map(|step| step.kind().into()).collect(),
            reduced_instructions: reduced.and_then(|words| Module::parse(words).ok()).map(|module| module.inst_count()),
        };
        let options = DiffOptions { names: ["original.spv", "variant.spv"], ..Default::default() };
        let diff = Module::parse(&shrunk.words[..])
            .map(|variant| spirel_inspect::diff(&case.seed.module, &variant, &options).text);
        let mut files = vec![
            ("finding.json", pretty(&finding)),
            ("original.spv", to_bytes(case.seed.module.words()).to_vec()),
            ("variant.spv", to_bytes(&shrunk.words).to_vec()),
            ("variant.transformations", shrunk.log.to_text().into_bytes()),
            ("variant.diff", diff.unwrap_or_default()),
            ("reproduce.sh", script(campaign, case).into_bytes()),
        ];
        files.extend(reduced.map(|words| ("reduced.spv", to_bytes(words).to_vec())));
        let (parent, target) = (self.path.join("findings"), self.path.join("findings").join(name));
        let write = || {
            fs::create_dir_all(&parent)?;
            let draft = tempfile::tempdir_in(&parent)?;
            // A temporary folder itself is private to its owner.
            let inner = draft.path().join(name);
            fs::create_dir(&inner)?;
            files.iter().try_for_each(|(file, bytes)| fs::write(inner.join(file), bytes))?;
            #[cfg(unix)]
            make_executable(&inner.join("reproduce.sh"))?;
            // Another worker or shard may have been first.
            fs::rename(inner, &target).or_else(|error| if target.exists() { Ok(()) } else { Err(error) })
        };
        write().map_err(cannot("write", &target))?;
        self.read_new_findings()?;
        self.write("index.html", summary::html(self).as_bytes())?;
        Ok(finding)
    }
}
