//! Projects and their versions.

use std::pin::pin;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use jiff::Timestamp;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, BufWriter};
use weir_shared::api::{ProjectView, Uploaded};
use weir_shared::message::{Blob, BlobHasher, PIECE_BYTES};
use weir_shared::project;
use weir_shared::run::VersionFacts;

use super::{Error, Operations, Result, User, on_a_thread};
use crate::signals::Topic;
use crate::store;
use crate::store::projects::ProjectRow;
use crate::store::versions::Definition;

fn check_name(kind: &str, name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_alphanumeric() || "_-.|".contains(c);
    if name.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && name.chars().all(is_allowed)
        && name.chars().count() <= 64
    {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "{name:?} cannot name {kind}: use 1 to 64 letters, digits, `_`, `-` or `.`, and start with a letter or digit"
    )))
}

impl Operations {
    pub async fn create_project(&self, user: &User, name: &str) -> Result<ProjectView> {
        check_name("a project", name)?;
        if !store::projects::add(&self.db, name, &user.name).await? {
            return Err(Error::Conflict(format!("there is already a project `{name}`")));
        }
        self.project(name).await
    }

    pub(super) async fn find_project(&self, name: &str) -> Result<ProjectRow> {
        store::projects::find(&self.db, name).await?.ok_or_else(|| no_project(name))
    }

    pub async fn project(&self, name: &str) -> Result<ProjectView> {
        let id = self.find_project(name).await?.id;
        store::projects::views(&self.db, Some(id)).await?.pop().ok_or_else(|| no_project(name))
    }

    pub async fn projects(&self) -> Result<Vec<ProjectView>> {
        Ok(store::projects::views(&self.db, None).await?)
    }

    pub async fn set_proxy_users(&self, project: &str, users: &[String]) -> Result<ProjectView> {
        if users.iter().any(|user| user == "root") {
            return Err(Error::Invalid("jobs never run as root".into()));
        }
        users.iter().try_for_each(|user| check_name("an account", user))?;
        store::projects::set_proxy_users(&self.db, self.find_project(project).await?.id, users).await?;
        self.project(project).await
    }

    /// Makes a zip the project's live version, if it loads. `length` is the size that the sender announced.
    pub async fn upload(
        &self,
        user: &User,
        project: &str,
        may_create: bool,
        length: Option<u64>,
        zip: impl Stream<Item = Result<Bytes>>,
    ) -> Result<Uploaded> {
        let existing = match self.find_project(project).await {
            Err(Error::NotFound(_)) if may_create => check_name("a project", project).map(|()| None)?,
            found => Some(found?),
        };
        let (name, limits) = (project, self.site.limits);
        let (mut file, archive) = receive(zip, length, limits.archive_bytes).await?;
        let to_load = file.try_clone().await?.into_std().await;
        let load = move || {
            let loaded = project::load_zip(to_load, "the uploaded zip", &limits);
            (loaded.project.as_ref().map(Definition::encode), loaded)
        };
        let (definition, loaded) = on_a_thread(&self.project_loads, load).await?;
        let Some((definition, project)) = definition.zip(loaded.project) else {
            return Err(Error::InvalidProject(loaded.errors));
        };

        if project.runnable.is_empty() && existing.is_some() && !self.project(name).await?.flows.is_empty() {
            // Far more likely a broken build than a wish, and the warnings say what is missing.
            return Err(Error::InvalidProject(loaded.warnings));
        }

        let mut transaction = self.db.begin().await?;
        if existing.is_none() {
            store::projects::add(&mut *transaction, name, &user.name).await?;
        }
        let row = store::projects::find(&mut *transaction, name).await?.ok_or_else(|| no_project(name))?;
        if !store::blobs::exists(&mut *transaction, archive).await? {
            file.rewind().await?;
            let mut data = Vec::with_capacity(PIECE_BYTES);
            for piece in 0..archive.pieces() {
                data.clear();
                (&mut file).take(PIECE_BYTES as u64).read_to_end(&mut data).await?;
                store::blobs::add_piece(&mut *transaction, archive, piece, &data, None).await?;
            }
        }
        let facts = VersionFacts {
            project_id: row.id,
            project: row.name.as_str().into(),
            version: store::projects::next_version(&mut *transaction, row.id).await?,
            uploaded_by: user.name.clone(),
            uploaded_at: Timestamp::now(),
        };
        let flows: Vec<String> = project.runnable.keys().cloned().collect();
        store::versions::add(&mut *transaction, &facts, archive, &definition, &flows).await?;
        let mut warnings = loaded.warnings;
        warnings.extend(self.follow_upload(&mut transaction, user, &row, &project).await?);
        transaction.commit().await?;
        let uploaded = Uploaded { project: row.name, version: facts.version, flows, warnings };
        self.catalog.add(facts, archive, project);
        self.announce(Topic::Schedules).await;
        Ok(uploaded)
    }
}

fn no_project(name: &str) -> Error {
    Error::NotFound(format!("there is no project `{name}`"))
}

/// Spools an upload to a file with no name, which vanishes however the upload ends.
async fn receive(zip: impl Stream<Item = Result<Bytes>>, length: Option<u64>, limit: u64) -> Result<(File, Blob)> {
    let check = |length: u64| {
        if length > limit {
            Err(Error::TooLarge(format!("the zip is larger than the limit of {limit} bytes")))
        } else {
            Ok(())
        }
    };
    length.map(check).transpose()?;
    let mut file = BufWriter::with_capacity(PIECE_BYTES, File::from_std(tempfile::tempfile()?));
    let mut hasher = BlobHasher::default();
    let mut zip = pin!(zip);
    while let Some(bytes) = zip.next().await.transpose()? {
        hasher.update(&bytes);
        check(hasher.length())?;
        file.write_all(&bytes).await?;
    }
    file.flush().await?;
    Ok((file.into_inner(), hasher.finish()))
}
