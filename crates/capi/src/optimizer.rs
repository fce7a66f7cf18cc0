//! `spv_optimizer_t`.

use crate::boundary::{Buffer, Out, c_string, required, slice, store_module, string};
use crate::diagnostic::{BoundConsumer, Consumer, Failure, PlainConsumer, Status};
use crate::env::EnvCode;
use crate::options::{RunOptions, setters};
use spirel::grammar::BuiltIn;
use spirel::opt::LiveInputs;
use spirel::{Event, OptimizeOptions, Pass, SpecValue, Specialization};
use std::ffi::{CString, c_char, c_void};

type Write = unsafe extern "C" fn(*mut c_void, *const u8, usize);
type Insert = unsafe extern "C" fn(*mut c_void, u32);
type Export = unsafe extern "C" fn(*mut c_void, *mut u32, usize) -> usize;

/// Two sets of the caller's, and the function that reaches them.
#[derive(Clone, Copy)]
struct LiveSets<F> {
    function: F,
    locations: *mut c_void,
    built_ins: *mut c_void,
}

// A pass runs only on the thread that called `spvOptimizerRun`.
unsafe impl Send for LiveSets<Export> {}
unsafe impl Sync for LiveSets<Export> {}

/// The sets are read only now, since another optimizer may fill them after this pass is registered.
impl Pass for LiveSets<Export> {
    fn name(&self) -> &str {
        "--eliminate-dead-output-stores"
    }

    fn run(&self, ctx: &mut spirel::ir::Context, options: &OptimizeOptions) -> Result<(), String> {
        let read = |set| {
            let mut values = vec![0; unsafe { (self.function)(set, std::ptr::null_mut(), 0) }];
            unsafe { (self.function)(set, values.as_mut_ptr(), values.len()) };
            values.into_iter()
        };
        let built_ins = read(self.built_ins).map(BuiltIn).collect();
        LiveInputs { locations: read(self.locations).collect(), built_ins }.run(ctx, options)
    }
}

#[derive(Default)]
struct Optimizer {
    inner: spirel::Optimizer,
    consumer: Consumer,
    print_all: Option<(Write, *mut c_void)>,
    time_report: Option<(Write, *mut c_void)>,
    /// For each `--analyze-live-input`, where its result goes.
    analyses: Vec<Option<LiveSets<Insert>>>,
    /// The names that have been handed out so far.
    names: Vec<CString>,
}

impl Optimizer {
    fn register(&mut self, flag: &str) -> bool {
        let added = self.consumer.guard(None, || Ok(self.inner.add_flag(flag).map(drop)?)) == Status::SUCCESS;
        if spirel::opt::Flag::find(flag).is_some_and(|known| known.properties.reports_live_inputs) {
            self.analyses.push(None);
        }
        added
    }

    fn register_analysis(&mut self, sets: Option<LiveSets<Insert>>) {
        self.register("--analyze-live-input");
        self.analyses.pop();
        self.analyses.push(sets);
    }

    fn run(&self, words: &[u32], options: RunOptions) -> Result<Vec<u32>, Failure> {
        let mut optimizer = self.inner.clone();
        let OptimizeOptions { target_env, preserve_interface, remove_unused_outputs, .. } = *optimizer.options();
        *optimizer.options_mut() =
            OptimizeOptions { target_env, preserve_interface, remove_unused_outputs, ..options.passes };
        optimizer.validation = options.validation;
        optimizer.skip_validation = options.skip_validation;
        optimizer.print_all = self.print_all.is_some();
        optimizer.time_report = self.time_report.is_some();
        let write = |stream: Option<(Write, *mut c_void)>, text: &[u8]| {
            if let Some((function, user_data)) = stream {
                unsafe { function(user_data, text.as_ptr(), text.len()) }
            }
        };
        let mut analyses = self.analyses.iter();
        Ok(optimizer.run_observed(words, &mut |event| match event {
            Event::Listing(text) => write(self.print_all, text),
            Event::Time(line) => write(self.time_report, line.as_bytes()),
            Event::LiveInputs(live) => {
                if let Some(&Some(LiveSets { function, locations, built_ins })) = analyses.next() {
                    live.locations.iter().for_each(|&location| unsafe { function(locations, location) });
                    live.built_ins.iter().for_each(|built_in| unsafe { function(built_ins, built_in.0) });
                }
            }
            Event::Warning(report) => self.consumer.warn(report),
            _ => {}
        })?)
    }
}

unsafe fn spec_defaults(ids: *const u32, bits: *const u64, count: usize) -> Specialization {
    let pairs = unsafe { slice(ids, count).iter().zip(slice(bits, count)) };
    pairs.fold(Specialization::new(), |values, (&id, &bits)| values.with(id, SpecValue::Bits(bits))).as_defaults()
}

setters! {
    Optimizer, |o|
    spvOptimizerSetMessageConsumer(f: Option<PlainConsumer>) => o.consumer = f.map_or(Consumer::Nobody, Consumer::Plain);
    spvOptimizerRegisterLegalizationPasses() => o.register("--legalize-hlsl");
    spvOptimizerRegisterPerformancePasses() => o.register("-O");
    spvOptimizerRegisterSizePasses() => o.register("-Os");
    spirelOptimizerSetMessageConsumer(f: Option<BoundConsumer>, data: *mut c_void) => o.consumer = Consumer::bound(f, data);
    spirelOptimizerSetTargetEnv(code: EnvCode) => o.inner.options_mut().target_env = code.env().unwrap_or(o.inner.options().target_env);
    spirelOptimizerPreserveInterface() => o.inner.options_mut().preserve_interface = true;
    spirelOptimizerRemoveUnusedOutputs() => o.inner.options_mut().remove_unused_outputs = true;
    spirelOptimizerSetValidateAfterAll(on: bool) => o.inner.validate_after_all = on;
    spirelOptimizerSetPrintAll(f: Option<Write>, data: *mut c_void) => o.print_all = f.zip(Some(data));
    spirelOptimizerSetTimeReport(f: Option<Write>, data: *mut c_void) => o.time_report = f.zip(Some(data));
    spirelOptimizerRegisterSpecDefaults(ids: *const u32, bits: *const u64, count: usize) =>
        o.inner.add_pass(unsafe { spec_defaults(ids, bits, count) });
    spirelOptimizerRegisterLiveInputAnalysis(f: Option<Insert>, locations: *mut c_void, built_ins: *mut c_void) =>
        o.register_analysis(f.map(|function| LiveSets { function, locations, built_ins }));
    spirelOptimizerRegisterDeadOutputStores(f: Option<Export>, locations: *mut c_void, built_ins: *mut c_void) =>
        f.map(|function| o.inner.add_pass(LiveSets { function, locations, built_ins }));
}

#[apply(export)]
extern "C" fn spvOptimizerCreate(code: EnvCode) -> Option<Box<Optimizer>> {
    Some(Box::new(Optimizer { inner: spirel::Optimizer::new(code.env()?), ..Optimizer::default() }))
}

#[apply(export)]
extern "C" fn spvOptimizerDestroy(_: Option<Box<Optimizer>>) {}

#[apply(export)]
unsafe extern "C" fn spvOptimizerRegisterPassFromFlag(optimizer: Option<&mut Optimizer>, flag: *const c_char) -> bool {
    unsafe { spvOptimizerRegisterPassesFromFlags(optimizer, &flag, 1) }
}

#[apply(export)]
unsafe extern "C" fn spvOptimizerRegisterPassesFromFlags(
    optimizer: Option<&mut Optimizer>,
    flags: *const *const c_char,
    count: usize,
) -> bool {
    optimizer
        .is_some_and(|optimizer| unsafe { slice(flags, count).iter().all(|&flag| optimizer.register(&string(flag))) })
}

#[apply(export)]
unsafe extern "C" fn spvOptimizerRegisterPassesFromFlagsWhilePreservingTheInterface(
    mut optimizer: Option<&mut Optimizer>,
    flags: *const *const c_char,
    count: usize,
) -> bool {
    unsafe {
        spirelOptimizerPreserveInterface(optimizer.as_deref_mut());
        spvOptimizerRegisterPassesFromFlags(optimizer, flags, count)
    }
}

#[apply(export)]
extern "C" fn spirelOptimizerPassName(optimizer: Option<&mut Optimizer>, index: usize) -> *const c_char {
    let name = optimizer.and_then(|Optimizer { inner, names, .. }| {
        let name = c_string(inner.pass_names().nth(index)?.trim_start_matches("--"));
        if !names.contains(&name) {
            names.push(name.clone());
        }
        names.iter().find(|known| **known == name)
    });
    name.map_or(std::ptr::null(), |name| name.as_ptr())
}

#[apply(export)]
unsafe extern "C" fn spvOptimizerRun(
    optimizer: Option<&Optimizer>,
    words: *const u32,
    count: usize,
    out: Out<Buffer<u32>>,
    options: Option<&RunOptions>,
) -> Status {
    optimizer.map(|optimizer| optimizer.consumer).unwrap_or_default().guard(None, || {
        store_module(out, || {
            required(optimizer, "the optimizer")?
                .run(unsafe { slice(words, count) }, options.cloned().unwrap_or_default())
                // SPIRV-Tools has one status for every failed run.
                .map_err(|failure| failure.with_status(Status::INTERNAL))
        })
    })
}
