//! A project's versions: upload, rollback and download.

use std::pin::pin;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use jiff::Timestamp;
use sqlx::{Postgres, Transaction};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, BufWriter};
use weir_shared::access::{AuditKind, Permission};
use weir_shared::message::{Blob, BlobHasher, PIECE_BYTES};
use weir_shared::project::{self, NewProject, Project, Uploaded, VersionView};
use weir_shared::run::VersionFacts;

use super::projects::{add, check_name, hold};
use super::{Error, Operations, Result, User, on_a_thread};
use crate::signals::Topic;
use crate::store;
use crate::store::projects::ProjectRow;
use crate::store::versions::Definition;

const MOST_LISTED: u32 = 1_000;

pub(super) struct NewVersion {
    pub archive: Blob,
    pub project: Project,
    pub definition: Definition,
    pub edit_of: Option<i32>,
    pub is_paused: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Arrival {
    /// Create the project if there is none of this name, and the zip loads.
    pub may_create: bool,
    /// The schedules that its triggers add start out paused.
    pub is_paused: bool,
}

pub struct Download<Pieces> {
    pub facts: VersionFacts,
    pub length: u64,
    pub pieces: Pieces,
}

impl Operations {
    /// Makes a zip the project's live version, if it loads. `length` is the size that the sender announced.
    pub async fn upload(
        &self,
        user: &User,
        name: &str,
        how: Arrival,
        length: Option<u64>,
        zip: impl Stream<Item = Result<Bytes>>,
    ) -> Result<Uploaded> {
        let existing = match self.project_for(user, name, Permission::Write).await {
            Err(Error::NotFound(_)) if how.may_create => {
                self.check_may_create(user).and(check_name(name)).map(|()| None)?
            }
            found => Some(found?),
        };
        self.check_may_change_code(user)?;
        let limits = self.site.limits;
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
        if let Some(row) = existing.as_ref().filter(|_| project.runnable.is_empty())
            && !self.project_view(user, row).await?.flows.is_empty()
        {
            // Far more likely a broken build than a wish, and the warnings say what is missing.
            return Err(Error::InvalidProject(loaded.warnings));
        }

        let mut transaction = self.db.begin().await?;
        let row = match existing {
            Some(row) => hold(&mut transaction, &row).await?,
            None => add(&mut transaction, user, &NewProject { name: name.into(), ..NewProject::default() }).await?,
        };
        if !store::blobs::keep(&mut transaction, archive).await? {
            file.rewind().await?;
            let mut data = Vec::with_capacity(PIECE_BYTES);
            for piece in 0..archive.pieces() {
                data.clear();
                (&mut file).take(PIECE_BYTES as u64).read_to_end(&mut data).await?;
                store::blobs::add_piece(&mut *transaction, archive, piece, &data, None).await?;
            }
        }
        let new = NewVersion { archive, project, definition, edit_of: None, is_paused: how.is_paused };
        let message = format!("a zip of {} bytes", archive.length);
        let mut uploaded = self.add_version(transaction, user, &row, new, AuditKind::Uploaded, &message).await?;
        uploaded.warnings.splice(..0, loaded.warnings);
        Ok(uploaded)
    }

    /// Makes it the live one, and commits. The transaction must hold the project.
    pub(super) async fn add_version(
        &self,
        mut transaction: Transaction<'_, Postgres>,
        user: &User,
        row: &ProjectRow,
        new: NewVersion,
        kind: AuditKind,
        message: &str,
    ) -> Result<Uploaded> {
        let version = store::versions::next_number(&mut *transaction, row.id).await?;
        let (project, uploaded_by) = (row.name.as_str().into(), user.name.clone());
        let facts = VersionFacts { project_id: row.id, project, version, uploaded_by, uploaded_at: Timestamp::now() };
        let flows: Vec<String> = new.project.runnable.keys().cloned().collect();
        store::versions::add(&mut *transaction, &facts, new.archive, &new.definition, &flows, new.edit_of).await?;
        user.audit(&mut transaction, row.id, kind, format!("version {version}: {message}")).await?;
        let uploaded = self.go_live(transaction, user, row, version, &new.project, new.is_paused).await?;
        self.catalog.add(facts, new.archive, new.project);
        Ok(uploaded)
    }

    async fn go_live(
        &self,
        mut transaction: Transaction<'_, Postgres>,
        user: &User,
        row: &ProjectRow,
        version: i32,
        project: &Project,
        is_paused: bool,
    ) -> Result<Uploaded> {
        store::projects::set_live_version(&mut *transaction, row.id, version).await?;
        let mut warnings = self.follow_upload(&mut transaction, user, row, project, is_paused).await?;
        warnings.extend(super::secrets::guarded_schedules(&mut *transaction, row, project).await?);
        warnings.extend(super::secrets::unset_secrets(&mut *transaction, row.id, project).await?);
        transaction.commit().await?;
        self.announce(Topic::Schedules).await;
        let flows = project.runnable.keys().cloned().collect();
        Ok(Uploaded { project: row.name.clone(), project_id: row.id, version, flows, warnings })
    }

    /// Newest first.
    pub async fn versions(
        &self,
        user: &User,
        project: &str,
        before: Option<i32>,
        most: u32,
    ) -> Result<Vec<VersionView>> {
        let project = self.project_for(user, project, Permission::Read).await?;
        let last = before.map_or(i32::MAX, |before| before.saturating_sub(1));
        Ok(store::versions::newest(&self.db, &project, last, most.min(MOST_LISTED)).await?)
    }

    /// The default is the live one.
    pub(super) async fn find_version(&self, project: &ProjectRow, version: Option<i32>) -> Result<VersionView> {
        let wanted = version.map_or_else(|| super::runs::live_version(project), Ok)?;
        let found =
            store::versions::newest(&self.db, project, wanted, 1).await?.pop().filter(|found| found.version == wanted);
        found.ok_or_else(|| Error::NotFound(format!("project `{}` has no version {wanted}", project.name)))
    }

    /// Makes another version the live one: by default, the one that it replaced. Runs that exist keep theirs.
    pub async fn roll_back(&self, user: &User, project: &str, version: Option<i32>) -> Result<Uploaded> {
        let project = self.project_for(user, project, Permission::Write).await?;
        self.check_may_change_code(user)?;
        let live = super::runs::live_version(&project)?;
        let none_before =
            || Error::Conflict(format!("project `{}` had no version before {live}, the live one", project.name));
        let wanted = match version {
            Some(version) => version,
            None => store::versions::replaced_by(&self.db, project.id, live).await?.ok_or_else(none_before)?,
        };
        let wanted = self.find_version(&project, Some(wanted)).await?;
        let loaded = self.catalog.version(&self.db, project.id, wanted.version).await?;
        let mut transaction = self.db.begin().await?;
        hold(&mut transaction, &project).await?;
        let message = format!("made version {} live in place of {live}", wanted.version);
        user.audit(&mut transaction, project.id, AuditKind::Rollback, message).await?;
        self.go_live(transaction, user, &project, wanted.version, &loaded.project, false).await
    }

    /// A version's zip, as it was uploaded. The default is the live one.
    pub async fn download(
        &self,
        user: &User,
        project: &str,
        version: Option<i32>,
    ) -> Result<Download<impl Stream<Item = Result<Vec<u8>>> + use<>>> {
        let project = self.project_for(user, project, Permission::Read).await?;
        let version = self.find_version(&project, version).await?.version;
        let loaded = self.catalog.version(&self.db, project.id, version).await?;
        let (db, archive) = (self.db.clone(), loaded.archive);
        let pieces = stream::iter(0..archive.pieces()).then(move |piece| {
            let db = db.clone();
            async move {
                let data = store::blobs::piece(&db, archive.hash, piece).await?;
                data.ok_or_else(|| Error::NotFound("the zip has been purged".into()))
            }
        });
        Ok(Download { facts: loaded.facts.clone(), length: archive.length, pieces })
    }
}

/// Spools an upload to a file with no name, which vanishes however the upload ends.
pub(super) async fn receive(
    zip: impl Stream<Item = Result<Bytes>>,
    length: Option<u64>,
    limit: u64,
) -> Result<(File, Blob)> {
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
