//! Where an output goes, and replacing a file whole or not at all.

use crate::terminal::{Colors, Escaping};
use anstream::AutoStream;
use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, IsTerminal, Write};
use std::path::{Component, Path, PathBuf, Prefix};

/// As on Linux. Opening a longer chain reports the loop.
const MOST_LINKS: usize = 40;

/// What an output's path stands for.
#[derive(PartialEq)]
pub enum Destination {
    /// `-`, `/dev/stdout` or a link to that.
    StandardOutput,
    StandardError,
    /// A device, a pipe or another open descriptor, which cannot be renamed over.
    Stream(PathBuf),
    /// A file or the place for one, with links followed.
    File(PathBuf),
}

impl Destination {
    pub fn of(path: &Path) -> Destination {
        if path.as_os_str() == "-" {
            return Destination::StandardOutput;
        }
        let mut path = path.to_path_buf();
        if cfg!(windows) && is_windows_device(&path) {
            return Destination::Stream(path);
        }
        for _ in 0..MOST_LINKS {
            let Ok(metadata) = path.symlink_metadata() else { return Destination::File(path) };
            if metadata.is_file() && !path.starts_with("/dev") {
                return Destination::File(path);
            }
            match descriptor(&path) {
                Some(1) => return Destination::StandardOutput,
                Some(2) => return Destination::StandardError,
                Some(_) => break,
                None if metadata.is_file() => return Destination::File(path),
                None => {}
            }
            let Ok(target) = path.read_link() else { break };
            path = path.with_file_name(target);
        }
        Destination::Stream(path)
    }

    /// Writes what `fill` gives, without a buffer. Only a terminal gets it with control characters escaped.
    pub fn write(&self, colors: Colors, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let (mut stream, is_terminal): (Box<dyn Write>, bool) = match self {
            Destination::File(path) => return replace(path, fill),
            Destination::StandardOutput if io::stdout().is_terminal() => {
                (Box::new(AutoStream::always(io::stdout())), true)
            }
            Destination::StandardOutput => (Box::new(unbuffered(io::stdout())?), false),
            Destination::StandardError => (Box::new(io::stderr()), io::stderr().is_terminal()),
            Destination::Stream(path) => {
                let file = OpenOptions::new().append(true).open(path)?;
                let is_terminal = file.is_terminal();
                (Box::new(file), is_terminal)
            }
        };
        if is_terminal {
            stream = Box::new(Escaping::new(stream, colors));
        }
        match fill(&mut stream).and_then(|()| stream.flush()) {
            // The reader has seen enough, as `head` does.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe && *self == Destination::StandardOutput => Ok(()),
            written => written,
        }
    }
}

/// `NUL`, `CON` and their like, or a named pipe. Their metadata cannot be read, or is that of a file.
fn is_windows_device(path: &Path) -> bool {
    let path = std::path::absolute(path).unwrap_or_default();
    let Some(Component::Prefix(prefix)) = path.components().next() else { return false };
    // `\\.\C:\a.spv` is an ordinary file.
    matches!(prefix.kind(), Prefix::DeviceNS(name) if path.file_name().is_none() || name.eq_ignore_ascii_case("pipe"))
}

/// The number of this process's open file that `path` names.
fn descriptor(path: &Path) -> Option<u32> {
    let number = path.file_name()?.to_str()?.parse().ok()?;
    (path.parent()?.canonicalize().ok()? == Path::new("/dev/fd").canonicalize().ok()?).then_some(number)
}

/// A standard stream as a file, which reads with its size known and writes without looking for line ends.
pub fn unbuffered(
    #[cfg(unix)] stream: impl std::os::fd::AsFd,
    #[cfg(windows)] stream: impl std::os::windows::io::AsHandle,
) -> io::Result<File> {
    cfg_select! {
        unix => stream.as_fd().try_clone_to_owned().map(File::from),
        windows => stream.as_handle().try_clone_to_owned().map(File::from),
    }
}

fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    // Renaming asks only the folder for leave, so the file is asked here. Root would be let in anywhere.
    let old = match OpenOptions::new().write(true).open(path).and_then(|file| file.metadata()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Ok(old) if old.permissions().readonly() => return Err(io::Error::other("it is read-only")),
        old => Some(old?),
    };
    rename_into(path, old.as_ref(), fill)
}

/// Puts a finished file in the place of whatever `target` is, with the owner and the permissions of `old`.
pub fn rename_into(
    target: &Path,
    old: Option<&Metadata>,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut options = OpenOptions::new();
    options.write(true).create_new(true);
    #[cfg(unix)]
    if old.is_some() {
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    let folder = target.parent().unwrap_or(Path::new("."));
    let mut draft = tempfile::Builder::new().prefix(".spirel").make_in(folder, |path| options.open(path))?;
    fill(draft.as_file_mut())?;
    if let Some(old) = old {
        draft.as_file().set_permissions(hand_over(draft.as_file(), old))?;
    }
    draft.persist(target)?;
    Ok(())
}

/// Gives the draft the old file's owner and group, where the system allows it. Returns the old permissions
/// without what they would grant to an owner or a group that has changed.
#[cfg(unix)]
fn hand_over(draft: &File, old: &Metadata) -> fs::Permissions {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
    const SET_USER: u32 = 0o4000;
    const SET_GROUP: u32 = 0o2000;
    let mut mode = old.mode();
    if fchown(draft, Some(old.uid()), None).is_err() {
        mode &= !SET_USER;
    }
    if fchown(draft, None, Some(old.gid())).is_err() {
        let denied_to_others = !mode & 0o7;
        mode &= !(SET_GROUP | denied_to_others << 3);
    }
    fs::Permissions::from_mode(mode)
}

#[cfg(not(unix))]
fn hand_over(_: &File, old: &Metadata) -> fs::Permissions {
    old.permissions()
}
