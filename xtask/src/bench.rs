//! Times spirel beside SPIRV-Tools. The two run turn by turn, one process a module, and CPU time counts.

mod chart;
mod contenders;
mod jobs;

use anyhow::{Context, Result, ensure};
use contenders::Contender;
use jobs::{Job, Reads};
use std::fs;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Options {
    /// Where to look for .spv files, subfolders included
    folder: PathBuf,
    /// Run only these jobs, as in --jobs=val,-O,--ccp; `tools`, `pipelines`, `flags` and `calls` name groups
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    jobs: Vec<String>,
    /// Use this many modules, spread evenly from the smallest to the largest
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
    /// Leave out modules under this size
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    larger_than: u64,
    /// Leave out modules whose paths contain this
    #[arg(long, value_name = "TEXT")]
    skip: Vec<String>,
    /// Time this program, and the C library beside it, instead of a fresh release build
    #[arg(long, value_name = "FILE")]
    spirel: Option<PathBuf>,
    /// Also draw the results, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

/// Seconds of CPU time.
#[derive(Clone, Copy)]
struct Lap {
    ours: f64,
    peer: f64,
}

/// One job's result, over the modules that both programs accept.
struct Row {
    job: String,
    modules: usize,
    /// The modules that only spirel refuses.
    refused: usize,
    total: Lap,
    /// The geometric mean of the modules' ratios.
    ratio: f64,
    /// The ratio of the totals, less what each program takes to start.
    work_ratio: f64,
    worst: (f64, PathBuf),
}

pub fn run(options: &Options) -> Result<()> {
    let modules = modules(options)?;
    let spirel = options.spirel.clone().map_or_else(|| contenders::build(&["spirel", "spirel-capi"]), Ok)?;
    let jobs = jobs::select(&spirel, &options.jobs)?;
    let scratch = tempfile::tempdir()?;
    let mut rows = Vec::new();
    for job in &jobs {
        match contenders::of(job, &spirel)? {
            Err(reason) => eprintln!("{}: {reason}", job.name),
            Ok(pair) => match measure(&spirel, job, &pair, &modules, scratch.path())? {
                Some(row) => rows.push(row),
                None => eprintln!("{}: no module that both accept", job.name),
            },
        }
    }
    rows.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
    println!("  times  less start-up  spirel ms    peer ms  modules  job (worst module: times)");
    for Row { job, modules, refused, total, ratio, work_ratio, worst: (least, module) } in &rows {
        let (ours, peer) = (total.ours * 1e3, total.peer * 1e3);
        let module = module.strip_prefix(&options.folder)?.display();
        let note = if *refused > 0 { format!(", and spirel refused {refused}") } else { String::new() };
        println!(
            "{ratio:7.1} {work_ratio:14.1} {ours:10.1} {peer:10.1} {modules:8}  {job} ({module}: {least:.1}){note}"
        );
    }
    options.chart.iter().try_for_each(|path| fs::write(path, chart::draw(&rows)).context("cannot write the chart"))
}

fn modules(options: &Options) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(&options.folder) {
        let path = entry?.into_path();
        let is_skipped = options.skip.iter().any(|text| path.to_string_lossy().contains(text));
        if path.extension().is_some_and(|extension| extension == "spv") && !is_skipped {
            found.push((path.metadata()?.len(), path));
        }
    }
    found.retain(|&(size, _)| size >= options.larger_than);
    ensure!(!found.is_empty(), "{} has no .spv file to time", options.folder.display());
    found.sort();
    let count = options.sample.unwrap_or(usize::MAX).clamp(1, found.len());
    Ok((0..count).map(|part| found[(2 * part + 1) * found.len() / (2 * count)].1.clone()).collect())
}

/// The files that a job reads for a module, unless they cannot be made.
fn inputs(spirel: &Path, job: &Job, module: &Path, scratch: &Path) -> Result<Option<Vec<PathBuf>>> {
    let made = scratch.join("input");
    let make = |args: &[&str]| Contender::command(spirel, args).time(&[module.into(), "-o".into(), made.clone()]);
    Ok(match job.reads {
        Reads::Module => Some(vec![module.into()]),
        Reads::Listing => make(&["dis"])?.map(|_| vec![made.clone()]),
        Reads::BeforeAndAfter => make(&["opt", "--eliminate-local-single-block"])?.map(|_| vec![module.into(), made]),
    })
}

fn measure(
    spirel: &Path,
    job: &Job,
    [ours, peer]: &[Contender; 2],
    modules: &[PathBuf],
    scratch: &Path,
) -> Result<Option<Row>> {
    let start = Lap { ours: ours.start_up()?, peer: peer.start_up()? };
    let (mut laps, mut refused) = (Vec::new(), 0);
    for module in modules {
        let Some(files) = inputs(spirel, job, module, scratch)? else { continue };
        let Some(peer) = peer.time(&files)? else { continue };
        match ours.time(&files)? {
            Some(ours) => laps.push((Lap { ours, peer }, module)),
            None => refused += 1,
        }
    }
    Ok(summarize(&job.name, &laps, start, refused))
}

fn summarize(job: &str, laps: &[(Lap, &PathBuf)], start: Lap, refused: usize) -> Option<Row> {
    let ratios = || laps.iter().map(|(lap, module)| (lap.peer / lap.ours, *module));
    let (least, module) = ratios().min_by(|a, b| a.0.total_cmp(&b.0))?;
    let count = laps.len() as f64;
    let total = Lap { ours: laps.iter().map(|it| it.0.ours).sum(), peer: laps.iter().map(|it| it.0.peer).sum() };
    // Where starting is nearly all of a run, what is left of it is noise.
    let work = |total: f64, start: f64| (total - count * start).max(total / 10.0);
    Some(Row {
        job: job.into(),
        modules: laps.len(),
        refused,
        total,
        ratio: (ratios().map(|(ratio, _)| ratio.ln()).sum::<f64>() / count).exp(),
        work_ratio: work(total.peer, start.peer) / work(total.ours, start.ours),
        worst: (least, module.clone()),
    })
}

#[test]
fn a_row_has_the_geometric_mean_and_the_worst_module() {
    let [a, b] = ["a", "b"].map(PathBuf::from);
    let laps = [(Lap { ours: 2.0, peer: 16.0 }, &a), (Lap { ours: 3.0, peer: 6.0 }, &b)];
    let row = summarize("-O <&>", &laps, Lap { ours: 1.0, peer: 2.0 }, 0).unwrap();
    assert!((row.ratio - 4.0).abs() < 1e-9);
    assert_eq!((row.work_ratio, &row.worst), (6.0, &(2.0, b.clone())));
    let svg = chart::draw(&[row]);
    let drawing = roxmltree::Document::parse(&svg).unwrap();
    assert!(["-O <&>", "4.0×"].iter().all(|&text| drawing.descendants().any(|node| node.text() == Some(text))));
}
