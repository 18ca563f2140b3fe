//! The operating system accounts that jobs run as.

use std::ffi::CString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use nix::unistd::{self, Gid, Uid, User};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    pub home: PathBuf,
}

impl From<User> for Account {
    fn from(user: User) -> Self {
        Self { name: user.name, uid: user.uid.as_raw(), gid: user.gid.as_raw(), home: user.dir }
    }
}

impl Account {
    pub fn named(name: &str) -> Result<Option<Self>> {
        let user = User::from_name(name).with_context(|| format!("cannot look up the account `{name}`"))?;
        Ok(user.map(Self::from))
    }

    /// Turns this process, which is root's, into one of this account for good.
    pub fn assume(&self, extra_group: Option<u32>) -> Result<()> {
        let mut groups = unistd::getgrouplist(&CString::new(self.name.as_str())?, Gid::from_raw(self.gid))?;
        groups.extend(extra_group.map(Gid::from_raw));
        unistd::setgroups(&groups)?;
        unistd::setgid(Gid::from_raw(self.gid))?;
        Ok(unistd::setuid(Uid::from_raw(self.uid))?)
    }

    /// The first of `names` that exists.
    pub fn first_of(names: &[&str]) -> Result<Option<Self>> {
        names.iter().find_map(|name| Self::named(name).transpose()).transpose()
    }
}

/// Who jobs run as. The default is the caller.
#[derive(Clone, Debug, Default)]
pub struct Accounts {
    /// Set when Weir runs as root.
    pub job_account: Option<Account>,
    /// Set when `user.to.proxy` switches accounts: those that it may never name.
    pub proxy_blacklist: Option<Vec<String>>,
}

impl Accounts {
    /// For a server. Started as root, it runs jobs as `job_user`, else as `weir-job`, else as `nobody`.
    pub fn for_server(job_user: Option<&str>, proxy_blacklist: Option<Vec<String>>) -> Result<Self> {
        if !Uid::effective().is_root() {
            if job_user.is_some() || proxy_blacklist.is_some() {
                bail!("running jobs as other accounts needs Weir to be started as root");
            }
            return Ok(Self::default());
        }
        let names = job_user.map_or(vec!["weir-job", "nobody"], |name| vec![name]);
        let account = Account::first_of(&names)?.with_context(|| {
            format!("there is no account `{}` to run jobs as; create it, or set --job-user", names[0])
        })?;
        if account.uid == 0 {
            bail!("jobs never run as root; set --job-user to another account");
        }
        Ok(Self { job_account: Some(account), proxy_blacklist })
    }

    /// The account for one job, or `None` for the caller's.
    pub fn choose(&self, asked: Option<&str>, submitter: &str, allowed: &[String]) -> Result<Option<Account>, String> {
        let Some(blacklist) = &self.proxy_blacklist else { return Ok(self.job_account.clone()) };
        let name = asked.unwrap_or(submitter);
        if name != submitter && !allowed.iter().any(|user| user == name) {
            return Err(format!("`user.to.proxy` is `{name}`, which is not among the project's proxy users"));
        }
        let look_up = |name: &str| Account::named(name).map_err(|error| format!("{error:#}"));
        let Some(account) = look_up(name)? else {
            return match asked {
                Some(_) => Err(format!("`user.to.proxy` is `{name}`, and this worker has no such account")),
                None => Ok(self.job_account.clone()),
            };
        };
        // By number, because one account can have several names.
        let banned = blacklist.iter().map(|name| look_up(name)).collect::<Result<Vec<_>, _>>()?;
        if account.uid == 0 || banned.iter().flatten().any(|banned| banned.uid == account.uid) {
            return Err(format!("jobs may not run as `{name}`"));
        }
        Ok(Some(account))
    }
}
