//! The real disk. All that depends on the operating system is here.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileExt as _, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use fs4::{FileExt, TryLockError};
use notify::event::ModifyKind;
use notify::{EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use rustix::fs::{Access, Dir, OFlags};

use crate::disk::{Change, Disk, File, Lock, Mode, Report, Stamp, Watched};

pub(crate) struct OsDisk {
    root: PathBuf,
}

impl OsDisk {
    /// `root` is absolute, so that the store stays put if the current folder changes.
    pub(crate) fn new(root: PathBuf) -> Self {
        Self { root }
    }

    /// Makes the folder and its missing parents, private to the user, and makes them durable.
    pub(crate) fn make_root(&self) -> io::Result<()> {
        let missing = self.root.ancestors().take_while(|folder| !folder.exists()).count();
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.root)?;
        // At least one, since whoever made the folder may have died before syncing its parent.
        for parent in self.root.ancestors().skip(1).take(missing.max(1)) {
            match fs::File::open(parent) {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
                folder => unless_read_only(folder?.sync_all())?,
            }
        }
        Ok(())
    }

    pub(crate) fn check_writable(&self, path: &str) -> io::Result<()> {
        Ok(rustix::fs::access(self.root.join(path).join("."), Access::WRITE_OK)?)
    }
}

impl Disk for OsDisk {
    fn is_inline(&self) -> bool {
        false
    }

    fn open(&self, path: &str, mode: Mode) -> io::Result<Box<dyn File>> {
        let writable = mode != Mode::Read;
        let mut options = fs::OpenOptions::new();
        options.read(true).write(writable).create(mode == Mode::Create).mode(0o600);
        // A stray named pipe must not hang the open. Files and folders ignore the flag.
        options.custom_flags(libc::O_NONBLOCK);
        Ok(Box::new(OsFile { file: options.open(self.root.join(path))?, writable, lock: None }))
    }

    fn stamp(&self, path: &str) -> io::Result<Stamp> {
        fs::metadata(self.root.join(path)).map(stamp)
    }

    fn link(&self, from: &str, to: &str) -> io::Result<()> {
        fs::hard_link(self.root.join(from), self.root.join(to))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.root.join(from), self.root.join(to))
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        fs::remove_file(self.root.join(path))
    }

    fn make_folder(&self, path: &str) -> io::Result<()> {
        fs::DirBuilder::new().mode(0o700).create(self.root.join(path))
    }

    fn remove_folder(&self, path: &str) -> io::Result<()> {
        fs::remove_dir(self.root.join(path))
    }

    fn sync_folder(&self, path: &str) -> io::Result<()> {
        fs::File::open(self.root.join(path))?.sync_all()
    }

    fn names(&self, path: &str, each: &mut dyn FnMut(&str) -> bool) -> io::Result<()> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let mut folder = Dir::new(rustix::fs::open(self.root.join(path), flags, 0.into())?)?;
        while let Some(entry) = folder.read() {
            match entry?.file_name().to_str() {
                Ok("." | "..") | Err(_) => {}
                Ok(name) if each(name) => {}
                Ok(_) => break,
            }
        }
        Ok(())
    }

    fn watch(&self, path: &str, watched: Watched, report: Report) -> io::Result<Box<dyn Send>> {
        let mut kinds = EventKindMask::CREATE | EventKindMask::MODIFY_NAME;
        kinds.set(EventKindMask::REMOVE, watched == Watched::AllNames);
        let config = notify::Config::default().with_event_kinds(kinds);
        let mut watcher = RecommendedWatcher::new(move |event| relay(event, &report), config)
            .map_err(io::Error::other)?;
        let folder = self.root.join(path);
        watcher.watch(&folder, RecursiveMode::NonRecursive).map_err(io::Error::other)?;
        Ok(Box::new(watcher))
    }

    fn now(&self) -> Duration {
        since_epoch(SystemTime::now())
    }

    fn random(&self) -> u64 {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        high ^ low
    }
}

fn relay(event: notify::Result<notify::Event>, report: &Report) {
    let Ok(event) = event else { return report(Change::Broken) };
    if event.need_rescan() {
        return report(Change::Overflowed);
    }
    for name in event.paths.iter().filter_map(|path| Path::file_name(path)?.to_str()) {
        match event.kind {
            EventKind::Create(_) => report(Change::Created(name)),
            EventKind::Modify(ModifyKind::Name(_)) => report(Change::Renamed(name)),
            EventKind::Remove(_) => report(Change::Removed(name)),
            _ => {}
        }
    }
}

fn stamp(metadata: fs::Metadata) -> Stamp {
    let modified = metadata.modified().map(since_epoch).unwrap_or_default();
    Stamp { id: metadata.ino(), len: metadata.len(), modified }
}

fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

/// A read-only file system may refuse a sync, and has nothing to sync.
fn unless_read_only(synced: io::Result<()>) -> io::Result<()> {
    match synced.as_ref().map_err(io::Error::kind) {
        Err(ErrorKind::ReadOnlyFilesystem | ErrorKind::InvalidInput) => Ok(()),
        _ => synced,
    }
}

struct OsFile {
    file: fs::File,
    writable: bool,
    lock: Option<Lock>,
}

impl OsFile {
    /// An `flock` cannot be probed without taking it, so an owner also holds a record lock, which
    /// can. On macOS the two kinds are one, and the probe sees the `flock` itself.
    fn set_owner_marker(&self, held: bool) -> io::Result<()> {
        if cfg!(target_os = "linux") {
            self.record_lock(libc::F_OFD_SETLK, if held { libc::F_WRLCK } else { libc::F_UNLCK })?;
        }
        Ok(())
    }

    /// Runs an open file description lock command on the whole file; says if a lock is there.
    #[allow(unsafe_code, reason = "neither std nor rustix has open file description locks")]
    fn record_lock(&self, command: libc::c_int, kind: impl Into<i32>) -> io::Result<bool> {
        // SAFETY: `flock` holds only integers, for which zero is valid.
        let mut lock: libc::flock = unsafe { std::mem::zeroed() };
        lock.l_type = kind.into() as _;
        // SAFETY: the descriptor is open, and these commands take one `flock`, which outlives the call.
        if unsafe { libc::fcntl(self.file.as_raw_fd(), command, &raw mut lock) } == -1 {
            return Err(io::Error::last_os_error());
        }
        Ok(lock.l_type != libc::F_UNLCK as libc::c_short)
    }
}

impl File for OsFile {
    fn stamp(&self) -> io::Result<Stamp> {
        self.file.metadata().map(stamp)
    }

    fn read(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let (mut bytes, mut filled) = (vec![0; len], 0);
        while filled < len {
            match self.file.read_at(&mut bytes[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        bytes.truncate(filled);
        Ok(bytes)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, offset)
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.file.set_len(len)
    }

    fn sync(&self) -> io::Result<()> {
        // On macOS std uses F_FULLFSYNC, which reaches the medium as a plain fsync there does not.
        let synced = self.file.sync_data();
        if self.writable { synced } else { unless_read_only(synced) }
    }

    fn try_lock(&mut self, lock: Lock) -> io::Result<bool> {
        let tried = match lock {
            Lock::Shared => FileExt::try_lock_shared(&self.file),
            Lock::Exclusive | Lock::Owner => FileExt::try_lock(&self.file),
        };
        match tried {
            Ok(()) => self.lock = Some(lock),
            Err(TryLockError::WouldBlock) => return Ok(false),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        match (lock == Lock::Owner).then(|| self.set_owner_marker(true)) {
            // The last owner is dying, and the kernel has freed only one of its locks so far.
            Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => Ok(false),
            Some(Err(error)) => Err(error),
            _ => Ok(true),
        }
    }

    fn is_owned(&self) -> io::Result<bool> {
        self.record_lock(libc::F_OFD_GETLK, libc::F_RDLCK)
    }
}

impl Drop for OsFile {
    /// Closing is not enough: a child between fork and exec shares the file, and so its locks.
    fn drop(&mut self) {
        if self.lock == Some(Lock::Owner) {
            let _ = self.set_owner_marker(false);
        }
        if self.lock.is_some() {
            let _ = FileExt::unlock(&self.file);
        }
    }
}
