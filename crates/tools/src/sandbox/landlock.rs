//! The sandbox on Linux.

use std::error::Error;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{self, FileType, Mode, OFlags, ResolveFlags};

use super::Policy;
use crate::shortage::if_readable;
use crate::state;

/// Later versions add rights over devices and sockets, which ordinary builds need.
const RIGHTS: ABI = ABI::V3;

/// The kernel's version of Landlock, or 0 if it has none.
#[allow(unsafe_code)]
pub(crate) fn version() -> u32 {
    const ASK_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call takes a null pointer and only returns a number.
    let answer =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, ASK_VERSION) };
    u32::try_from(answer).unwrap_or(0)
}

pub(crate) fn rules(policy: &Policy) -> io::Result<OwnedFd> {
    let mut readable = policy.readable.clone();
    all_but(Path::new("/"), &policy.private, &mut readable)?;
    let create = || {
        Ruleset::default().handle_access(AccessFs::from_all(RIGHTS))?.scope(Scope::Signal)?.create()
    };
    let mut rules = create().map_err(system_error)?;
    allow(&mut rules, &["/".into()], AccessFs::ReadDir.into())?;
    allow(&mut rules, &readable, AccessFs::from_read(RIGHTS))?;
    allow(&mut rules, &policy.writable, AccessFs::from_all(RIGHTS))?;
    Option::from(rules).ok_or(io::ErrorKind::Unsupported.into())
}

/// The system's own error, where there is one, since it tells whether this is a shortage.
fn system_error(error: RulesetError) -> io::Error {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    let code = causes.find_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error());
    code.map_or_else(|| io::Error::other(error), io::Error::from_raw_os_error)
}

/// Adds rules for those of the paths that exist and pass through no link. An agent could otherwise
/// swap a writable folder for a link, and be granted its target on the next call.
fn allow(
    rules: &mut RulesetCreated,
    paths: &[PathBuf],
    rights: BitFlags<AccessFs>,
) -> io::Result<()> {
    for path in paths {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let opened = fs::openat2(fs::CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
        let Some(opened) = if_readable(opened.map_err(Into::into))? else { continue };
        let Ok(status) = fs::fstat(&opened) else { continue };
        let is_folder = FileType::from_raw_mode(status.st_mode).is_dir();
        let rights = if is_folder { rights } else { rights & AccessFs::from_file(RIGHTS) };
        rules.add_rule(PathBeneath::new(opened, rights)).map_err(system_error)?;
    }
    Ok(())
}

/// Landlock can only allow. So a folder is hidden by allowing everything beside the path to it.
fn all_but(path: &Path, private: &[PathBuf], allowed: &mut Vec<PathBuf>) -> io::Result<()> {
    if private.iter().any(|it| it == path) {
        return Ok(());
    }
    if !private.iter().any(|it| it.starts_with(path)) {
        allowed.push(path.to_owned());
        return Ok(());
    }
    for entry in if_readable(state::list(path))?.unwrap_or_default() {
        all_but(&entry, private, allowed)?;
    }
    Ok(())
}

/// Confines the calling process. Safe between fork and exec.
#[allow(unsafe_code)]
pub(crate) fn enter(rules: &OwnedFd) -> io::Result<()> {
    // Either of these lets root read another process's environment in spite of Landlock.
    const CAP_SYS_ADMIN: usize = 21;
    const CAP_PERFMON: usize = 38;
    const UNUSED: usize = 0;
    // SAFETY: these calls take only numbers, and the descriptor is open.
    let failed = unsafe {
        for capability in [CAP_SYS_ADMIN, CAP_PERFMON] {
            // It fails for other users, who do not have them.
            libc::prctl(libc::PR_CAPBSET_DROP, capability, UNUSED, UNUSED, UNUSED);
        }
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_usize, UNUSED, UNUSED, UNUSED) != 0
            || libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), UNUSED) != 0
    };
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}
