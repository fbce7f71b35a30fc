//! Where the socket lives, and removing it afterwards.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use nix::unistd::{Pid, getpid};

use crate::sys::socket::MAX_PATH;

/// Room for the folder's name and for a socket's name inside it.
const RESERVED: usize = 40;

/// Makes a folder for this user alone whose sockets have short enough paths: under `temp` if that fits.
pub fn private_folder(temp: &Path) -> io::Result<PathBuf> {
    let mut failure = io::Error::from(ErrorKind::NotFound);
    let parents = [temp, Path::new("/tmp"), Path::new("/var/tmp"), Path::new("/run")];
    for parent in parents
        .into_iter()
        .filter(|parent| parent.as_os_str().len() + RESERVED <= MAX_PATH)
    {
        match tempfile::Builder::new()
            .prefix("myelin-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)
        {
            Ok(folder) => return Ok(folder.keep()),
            Err(error) => failure = error,
        }
    }
    let advice = format!(
        "set TMPDIR to a writable folder with a path of at most {} bytes",
        MAX_PATH - RESERVED
    );
    Err(io::Error::new(
        failure.kind(),
        format!("found no folder for a socket ({failure}): {advice}"),
    ))
}

#[derive(Debug)]
pub(super) struct Place {
    owner: Pid,
    path: PathBuf,
    folder: Option<PathBuf>,
}

impl Place {
    pub(super) fn bind(path: Option<PathBuf>, temp: &Path) -> io::Result<(Self, UnixListener)> {
        let (path, folder) = if let Some(path) = path {
            (std::path::absolute(path)?, None)
        } else {
            let folder = private_folder(temp)?;
            (folder.join("mux.sock"), Some(folder))
        };
        let socket = listen(&path).inspect_err(|_| drop(folder.as_ref().map(fs::remove_dir)))?;
        let place = Self {
            owner: getpid(),
            path,
            folder,
        };
        // Until this, the umask decides who may connect; the check of each peer's uid covers the gap.
        fs::set_permissions(&place.path, Permissions::from_mode(0o600))?;
        socket.set_nonblocking(true)?;
        Ok((place, socket))
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }
}

/// The standard library asks for the longest backlog that the system allows.
fn listen(path: &Path) -> io::Result<UnixListener> {
    if path.as_os_str().len() > MAX_PATH {
        let reason =
            format!("a socket's path can have at most {MAX_PATH} bytes: give a shorter one, or none");
        return Err(io::Error::new(ErrorKind::InvalidInput, reason));
    }
    let is_socket = fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
    if is_socket && UnixStream::connect(path).is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
    {
        fs::remove_file(path)?;
    }
    UnixListener::bind(path)
}

impl Drop for Place {
    fn drop(&mut self) {
        if self.owner == getpid() {
            let _ = fs::remove_file(&self.path);
            let _ = self.folder.as_ref().map(fs::remove_dir);
        }
    }
}
