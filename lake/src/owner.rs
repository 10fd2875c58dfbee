//! A lake belongs to one pipeline: the one named in the settings of its latest manifest.

use guru_schema::TableSchema;

use crate::{Error, Lake, Manifest, Result, Snapshot};

impl Manifest {
    /// The name of the pipeline that published this snapshot.
    pub fn pipeline_name(&self) -> Option<&str> {
        self.settings["name"].as_str()
    }

    /// Returns the pipeline that published `ancestor`, unless it is this one under its current or a
    /// former name. Older versions of guru let pipelines share a lake.
    pub(crate) fn find_other_pipeline<'a>(&self, ancestor: &'a Self) -> Option<&'a str> {
        let name = ancestor.pipeline_name()?;
        let is_same_pipeline =
            self.pipeline_name() == Some(name) || self.former_names.contains(name);
        (!is_same_pipeline).then_some(name)
    }
}

impl Lake {
    /// Returns the name of the pipeline that owns the lake. A lake with no snapshot has no owner.
    pub fn read_owner(&self) -> Result<Option<String>> {
        let latest = self.try_latest()?;
        Ok(latest.and_then(|latest| latest.manifest.pipeline_name().map(String::from)))
    }

    /// Fails with [`Error::WrongPipeline`] if a pipeline other than `pipeline` owns the lake.
    pub fn check_owner(&self, pipeline: &str) -> Result<()> {
        match self.read_owner() {
            Ok(Some(owner)) if owner != pipeline => Err(self.build_owner_error(&owner, pipeline)),
            // Older snapshots stay readable. A writer fails when it reads this manifest.
            Ok(_) | Err(Error::Corrupt { .. } | Error::NewerFormat { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Publishes the latest tables again under `new_name`, with the current rows of `logs`. If the
    /// lake already belongs to `new_name`, this adopts the snapshots published under `old_name`.
    pub fn rename_pipeline(
        &self,
        old_name: &str,
        new_name: &str,
        logs: &[TableSchema],
    ) -> Result<Manifest> {
        let history_lock = self.lock_history()?;
        self.check_no_pending_erasure()?;
        let latest = self.latest()?.manifest;
        let owner = latest.pipeline_name().unwrap_or_default();
        let has_old_name =
            |snapshot: &Snapshot| snapshot.manifest.pipeline_name() == Some(old_name);
        let is_adoption = owner == new_name && self.list_snapshots()?.iter().any(has_old_name);
        if owner != old_name && !is_adoption {
            let lake = self.location().to_string();
            return Err(Error::NoSuchPipeline {
                lake,
                owner: owner.into(),
                pipeline: old_name.into(),
            });
        }
        let mut manifest = self.prepare_restore(latest, logs)?;
        manifest.settings["name"] = new_name.into();
        manifest.renamed_from = Some(old_name.into());
        self.commit_restore(&history_lock, manifest)
    }

    /// Returns `manifest` with `former_names` set. Fails if it would change the owner without a
    /// rename.
    pub(crate) fn inherit_ownership(
        &self,
        manifest: &Manifest,
        parent: Option<&Manifest>,
    ) -> Result<Manifest> {
        let mut manifest = manifest.clone();
        let Some(parent) = parent else { return Ok(manifest) };
        if let Some((owner, pipeline)) = parent.pipeline_name().zip(manifest.pipeline_name())
            && owner != pipeline
            && manifest.renamed_from.as_deref() != Some(owner)
        {
            return Err(self.build_owner_error(owner, pipeline));
        }
        manifest.former_names = parent.former_names.clone();
        manifest.former_names.extend(manifest.renamed_from.clone());
        Ok(manifest)
    }

    fn build_owner_error(&self, owner: &str, pipeline: &str) -> Error {
        let lake = self.location().to_string();
        Error::WrongPipeline { lake, owner: owner.into(), pipeline: pipeline.into() }
    }
}
