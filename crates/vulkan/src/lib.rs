//! Runs jobs on a Vulkan 1.3 driver, which is loaded at run time.
//!
//! The driver lives in a worker process, so that its crash or hang is an [`Error::Driver`] and not the
//! end of the caller. A worker is any program that calls [`serve`]; `spirel run --serve-vulkan` is one.

mod admission;
mod context;
mod device;
mod execute;
mod instance;
mod interface;
mod pipeline;
mod plan;
mod resources;
mod stages;

use context::Context;
use instance::Instance;
use serde::{Deserialize, Serialize};
use spirel_binary::Module;
use spirel_run::{Device, Error, Job, Outcome, Result};
use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

/// Sets replies apart from whatever a driver prints.
const REPLY_MARK: &str = "spirel-reply ";

#[derive(Serialize, Deserialize)]
struct Request<'a> {
    words: Cow<'a, [u32]>,
    job: Cow<'a, Job>,
}

/// The Vulkan device of a worker.
pub struct Vulkan {
    command: Command,
    time_limit: Duration,
    worker: Option<Worker>,
}

struct Worker {
    child: Child,
    requests: Sender<String>,
    replies: Receiver<String>,
}

impl Vulkan {
    /// `command` starts a worker when one is needed. Each run may take `time_limit`, compiling included.
    pub fn new(command: Command, time_limit: Duration) -> Vulkan {
        Vulkan { command, time_limit, worker: None }
    }
}

impl Worker {
    /// Threads carry both directions, so that a stuck worker cannot block the caller.
    fn start(command: &mut Command) -> io::Result<Worker> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let ((requests, to_send), (received, replies)) = (mpsc::channel::<String>(), mpsc::channel());
        thread::spawn(move || to_send.iter().try_for_each(|line| input.write_all((line + "\n").as_bytes())));
        thread::spawn(move || {
            let lines = BufReader::new(output).split(b'\n').map_while(io::Result::ok);
            let mut marked =
                lines.filter_map(|line| Some(String::from_utf8(line).ok()?.strip_prefix(REPLY_MARK)?.into()));
            marked.try_for_each(|reply| received.send(reply))
        });
        Ok(Worker { child, requests, replies })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Either fails only if the worker is gone already.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Device for Vulkan {
    fn run(&mut self, module: &Module, job: &Job) -> Result<Outcome> {
        job.check()?;
        let worker = self.worker.take().map_or_else(|| Worker::start(&mut self.command), Ok);
        let mut worker =
            worker.map_err(|error| Error::NoDriver(format!("its worker process does not start: {error}")))?;
        let request = Request { words: module.words().into(), job: Cow::Borrowed(job) };
        _ = worker.requests.send(serde_json::to_string(&request).expect("a request is plain data"));
        match worker.replies.recv_timeout(self.time_limit) {
            Ok(reply) => {
                let reply =
                    serde_json::from_str(&reply).map_err(|error| Error::Driver(format!("garbled a reply: {error}")))?;
                // A driver that has failed once may be in any state.
                self.worker = Some(worker).filter(|_| !matches!(reply, Err(Error::Driver(_))));
                reply
            }
            Err(RecvTimeoutError::Timeout) => {
                Err(Error::Driver(format!("did not finish within {:?}", self.time_limit)))
            }
            Err(RecvTimeoutError::Disconnected) => {
                _ = worker.child.kill();
                let status = worker.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
                Err(Error::Driver(format!("crashed ({status})")))
            }
        }
    }
}

/// A line for each device that the system's loader lists, in the order that [`serve_device`] counts them.
/// This loads the drivers into the calling process.
pub fn devices() -> Result<Vec<String>> {
    let all = Instance::new()?.list()?;
    let default = instance::choose(&all, None).ok();
    let line = |(index, device): (usize, &instance::Listed)| {
        let version = device.properties.api_version;
        let (major, minor) = (ash::vk::api_version_major(version), ash::vk::api_version_minor(version));
        let note = match device.family {
            None => ", cannot be used",
            Some(_) if default == Some(index) => ", the default",
            Some(_) => "",
        };
        format!("{}: {}, Vulkan {major}.{minor}{note}", spirel_text::printable(device.name()), device.kind())
    };
    Ok(all.iter().enumerate().map(line).collect())
}

/// Answers a [`Vulkan`]'s requests on the standard streams until its input ends. It takes the first device
/// of the best kind: a discrete GPU if there is one.
pub fn serve() -> io::Result<()> {
    serve_device(None)
}

/// [`serve`], on the device of this index among [`devices`] if one is given.
pub fn serve_device(index: Option<usize>) -> io::Result<()> {
    let chosen = Instance::new().and_then(|instance| {
        let mut all = instance.list()?;
        let listed = all.swap_remove(instance::choose(&all, index)?);
        Ok((instance, listed))
    });
    let read = |line: io::Result<String>| {
        let Request { words, job } = serde_json::from_str(&line?)?;
        let module = Module::parse(words.into_owned()).map_err(|error| Error::Invalid(error.to_string()));
        io::Result::Ok(module.and_then(|module| job.check().map(|()| (module, job.into_owned()))))
    };
    let (mut requests, mut wanted) = (io::stdin().lock().lines().map(read).peekable(), device::Wanted::new());
    let needs = |request: &io::Result<Result<(Module, Job)>>| match request {
        Ok(Ok((module, _))) => device::wanted_by(module),
        _ => device::Wanted::new(),
    };
    // The device is opened anew when a module needs more of it.
    while let Some(next) = requests.peek() {
        wanted.extend(needs(next));
        let context =
            chosen.as_ref().map_err(Error::clone).and_then(|(instance, it)| Context::new(instance, it, &wanted));
        let mut runner = context.as_ref().map(execute::Runner::new);
        while let Some(request) = requests.next_if(|request| needs(request).is_subset(&wanted)) {
            let reply: Result<Outcome> = match (&mut runner, request?) {
                (Ok(runner), request) => request.and_then(|(module, job)| runner.run(&module, &job)),
                (Err(error), _) => Err(error.clone()),
            };
            writeln!(io::stdout(), "\n{REPLY_MARK}{}", serde_json::to_string(&instance::heed_layers().and(reply))?)?;
        }
    }
    Ok(())
}
