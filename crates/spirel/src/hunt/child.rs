//! Running a compiler so that neither its processes nor its output outlast or outgrow the campaign.

use crate::process;
use process_wrap::std::CommandWrap;
use std::io::{self, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

/// How much of what a compiler prints is kept.
const LONGEST_MESSAGE: u64 = 16 << 10;
/// How long a process that has left the compiler's group may hold its output open.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Runs a command until it ends or `gives_up`, and then kills all that it started. Returns its status, if
/// it ended by itself, and the start of what it printed.
pub fn run(words: &[String], gives_up: impl Fn() -> bool) -> io::Result<(Option<ExitStatus>, Vec<u8>)> {
    let ((mut reader, writer), (sender, parts)) = (io::pipe()?, mpsc::channel());
    thread::Builder::new().spawn(move || {
        let (mut kept, mut part) = ((&mut reader).take(LONGEST_MESSAGE), [0; 4096]);
        while let Ok(length @ 1..) = kept.read(&mut part) {
            _ = sender.send(part[..length].to_vec());
        }
        drop(sender);
        // A full pipe would stall the compiler.
        io::copy(&mut reader, &mut io::sink())
    })?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let group = cfg_select! {
        windows => process_wrap::std::JobObject,
        _ => process_wrap::std::ProcessGroup::leader(),
    };
    let mut child = CommandWrap::from(command).wrap(group).spawn()?;
    let status = process::wait(|| child.try_wait(), gives_up);
    // This fails if no process is left.
    _ = child.start_kill();
    if !matches!(status, Ok(Some(_))) {
        child.wait()?;
    }
    Ok((status?, std::iter::from_fn(|| parts.recv_timeout(LAST_WORDS).ok()).flatten().collect()))
}
