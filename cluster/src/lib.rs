//! The private Postgres of `weir solo`.
//!
//! It listens only on a Unix socket in a folder that only its account can enter, and it ends when solo does.

mod programs;
mod supervisor;
mod tied;

use std::fs::{self, File, Permissions, TryLockError};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::{Uid, User};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use tempfile::TempDir;
use weir_worker::account::Account;

use self::supervisor::Supervisor;
pub use self::tied::{SUBCOMMAND, exec_tied};

/// A socket's whole path must fit in 107 bytes.
const LONGEST_SOCKET_FOLDER: usize = 90;

/// Stops Postgres when it is dropped.
pub struct Cluster {
    _supervisor: Supervisor,
    socket_folder: PathBuf,
    _borrowed_folder: Option<TempDir>,
    _lock: File,
    /// The account that Postgres runs as, if not the caller's.
    pub account: Option<Account>,
}

impl Cluster {
    /// Creates the cluster under `data` if need be, and returns once it accepts connections. Blocks.
    pub fn start(data: &Path, programs: Option<&Path>, job_account: Option<&Account>) -> Result<Self> {
        let (data, lock) = claim(data)?;
        let home = data.join("postgres");
        let account = choose_account(&home, job_account)?;
        make_private(&home, account.as_ref())?;
        let files = home.join("data");
        let major = fs::read_to_string(files.join("PG_VERSION")).ok().map(|version| version.trim().to_owned());
        let programs = programs::find(programs, major.as_deref())?;
        if major.is_none() {
            create(&programs, &files, account.as_ref())?;
        }

        let is_plain = |path: &str| path.len() <= LONGEST_SOCKET_FOLDER && !path.contains([',', '"', ' ']);
        let borrowed =
            if home.to_str().is_some_and(is_plain) { None } else { Some(TempDir::with_prefix_in("weir-", "/tmp")?) };
        let socket_folder = borrowed.as_ref().map_or(home.as_path(), TempDir::path).to_owned();
        make_private(&socket_folder, account.as_ref())?;
        let mut postgres = tied::command(&programs.join("postgres"), account.as_ref());
        postgres.arg("-D").arg(&files).arg("-k").arg(&socket_folder).args(["-p", "5432", "-h", ""]);
        postgres.args(["-c", "fsync=on", "-c", "synchronous_commit=on", "-c", "log_checkpoints=off"]);
        let supervisor = Supervisor::start(postgres, &files, &data.join("postgres.log"))?;
        Ok(Self { _supervisor: supervisor, socket_folder, _borrowed_folder: borrowed, _lock: lock, account })
    }

    /// The URL of a cluster that exists. Unless solo has it running, it is started for as long as the second value lasts.
    pub fn reach(data: &Path, programs: Option<&Path>) -> Result<(String, Option<Self>)> {
        let files = data.join("postgres/data");
        fs::metadata(files.join("PG_VERSION"))
            .with_context(|| format!("cannot find solo's database in {}", data.display()))?;
        if File::open(data.join("solo.lock"))?.try_lock().is_ok() {
            return Self::start(data, programs, None).map(|cluster| (cluster.url(), Some(cluster)));
        }
        // The file's fifth line is the folder of the server's socket.
        let running = fs::read_to_string(files.join("postmaster.pid")).unwrap_or_default();
        Ok((url_of(running.lines().nth(4).context("solo is starting or stopping; try again")?.as_ref()), None))
    }

    pub fn url(&self) -> String {
        url_of(&self.socket_folder)
    }
}

fn url_of(socket_folder: &Path) -> String {
    let folder = percent_encode(socket_folder.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    format!("postgres://weir@{folder}:5432/postgres?sslmode=disable")
}

fn claim(data: &Path) -> Result<(PathBuf, File)> {
    let context = || format!("cannot use the data directory {}", data.display());
    fs::create_dir_all(data).with_context(context)?;
    let data = data.canonicalize().with_context(context)?;
    let lock = File::options().create(true).append(true).open(data.join("solo.lock")).with_context(context)?;
    lock.set_permissions(Permissions::from_mode(0o600)).with_context(context)?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => bail!("another `weir solo` is using {}", data.display()),
        other => other.with_context(context)?,
    }
    if Uid::effective().is_root() {
        // Postgres and the jobs run as other accounts, which must be able to pass through.
        fs::set_permissions(&data, Permissions::from_mode(data.metadata()?.mode() | 0o011)).with_context(context)?;
    }
    Ok((data, lock))
}

/// Postgres refuses to run as root, and jobs must not be able to open its files.
fn choose_account(home: &Path, job_account: Option<&Account>) -> Result<Option<Account>> {
    let owner = home.metadata().ok().map(|metadata| Uid::from_raw(metadata.uid()));
    if !Uid::effective().is_root() {
        ensure!(owner.is_none_or(|owner| owner == Uid::effective()), "{} belongs to another account", home.display());
        return Ok(None);
    }
    let account = match owner.filter(|owner| !owner.is_root()) {
        Some(owner) => User::from_uid(owner)?.map(Account::from),
        None => Account::first_of(&["postgres", "weir", "daemon"])?,
    };
    let account = account.context("there is no account for Postgres to run as; create one named `postgres`")?;
    if job_account.is_some_and(|jobs| jobs.uid == account.uid) {
        bail!("jobs and Postgres would both run as `{}`; set --job-user to another account", account.name);
    }
    Ok(Some(account))
}

fn make_private(folder: &Path, account: Option<&Account>) -> Result<()> {
    let make = || {
        fs::create_dir_all(folder)?;
        fs::set_permissions(folder, Permissions::from_mode(0o700))?;
        account.map_or(Ok(()), |account| chown(folder, Some(account.uid), Some(account.gid)))
    };
    make().with_context(|| format!("cannot make {}", folder.display()))
}

/// Under another name first, so that a start that is cut short leaves no half-made cluster.
fn create(programs: &Path, files: &Path, account: Option<&Account>) -> Result<()> {
    let partial = files.with_extension("new");
    weir_worker::runner::remove_tree(&partial)?;
    let mut initdb = tied::command(&programs.join("initdb"), account);
    let made =
        initdb.arg("-D").arg(&partial).args(["-U", "weir", "-A", "trust", "-E", "UTF8", "--no-locale"]).output()?;
    let complaint = String::from_utf8_lossy(&made.stderr);
    if let Some(account) = account.filter(|_| complaint.contains("Permission denied")) {
        bail!(
            "Postgres runs as `{}`, which cannot reach {}; choose a --data that other accounts can pass through, such as /var/lib/weir",
            account.name,
            files.display()
        );
    }
    ensure!(made.status.success(), "cannot create the database: {}", complaint.trim());
    fs::rename(&partial, files)?;
    files.parent().map(|home| File::open(home)?.sync_all()).transpose()?;
    Ok(())
}
