//! The `ingest_catalogue` stage, which reads `items` and the new files of `interactions`.

use std::thread;

use anyhow::Result;
use guru_ingest::{
    catalogue::{Catalogue, read_catalogue},
    events::{EventReader, KnownUsers},
    records::list_custom_fields,
};
use guru_lake::{Lake, Reader, TableFiles};
use guru_schema::{ItemId, ItemIndex, Row, tables::*};

use super::events::{EventUpdate, StoredEvents};
use crate::{
    Config,
    scheduler::{Stage, StageContext, write_mode::Overwrite},
};

pub fn declare_stage(config: &Config) -> Stage<'_> {
    let pipeline = &config.pipeline;
    let files = pipeline.items.iter().chain(&pipeline.interactions);
    Stage::new("ingest_catalogue", |context| ingest_catalogue(context, config))
        .input_files(files.clone().map(|file| config.locate_input(file)))
        .output(CATALOGUE)
        .output(WITHDRAWN_ITEMS)
        .output(EVENTS)
        .output(EVENT_FILES)
        .output(TAGS)
        .output(KEYS)
        .output(REJECTS)
        .settings((
            Vec::from_iter(files.map(|file| file.to_parser_settings())),
            pipeline.ingest.max_reject_share,
            list_custom_fields(&config.item_schema),
        ))
}

/// What the stage's previous build knew. It is read in a full build too, so that each key keeps its
/// id and no file is read twice.
#[derive(Default)]
struct History {
    keys: Vec<Key>,
    /// The items that any earlier catalogue has listed.
    items: ItemIndex,
    events: StoredEvents,
}

impl History {
    fn load(build: &Reader) -> Result<Self> {
        let keys = build.read(KEYS)?;
        let mut items = build.read(CATALOGUE_IDS)?;
        if build.has_table(WITHDRAWN_ITEMS) {
            items.extend(build.read(WITHDRAWN_ITEMS)?);
        }
        let item_keys = keys.iter().filter(|key| key.kind == KeyKind::Item);
        let items = items.iter().map(|row| row.item_id).chain(item_keys.map(|key| ItemId(key.id)));
        Ok(Self { items: items.collect(), events: StoredEvents::load(build)?, keys })
    }
}

fn ingest_catalogue(context: &mut StageContext, config: &Config) -> Result<()> {
    let pipeline = &config.pipeline;
    let base_build = context.open_base_build();
    let history = base_build.as_ref().map(History::load).transpose()?.unwrap_or_default();
    let stored_ids = Vec::from_iter(history.keys.iter().map(|key| (key.kind, key.id)));
    let item_keys = history.keys.iter().filter(|key| key.kind == KeyKind::Item);
    let item_keys = Vec::from_iter(item_keys.cloned());
    let (catalogue, known_users) = thread::scope(|scope| {
        let indexer = scope.spawn(|| KnownUsers::new(history.keys));
        let catalogue = read_items(context, config, &item_keys);
        (catalogue, indexer.join().expect("indexing keys does not panic"))
    });
    let Catalogue { items, mut keys, mut rejects, .. } = catalogue?;
    let current_items: ItemIndex = items.iter().map(|row| row.item_id).collect();
    let withdrawn_items = subtract_items(&history.items, &current_items);

    let mut event_files = Vec::new();
    if let Some(input) = &pipeline.interactions {
        let known_items = current_items.ids().iter().chain(&withdrawn_items).copied();
        let update = EventUpdate {
            context,
            input,
            settings: &pipeline.ingest,
            reader: EventReader::new(known_items, &keys, known_users, &pipeline.ingest),
            stored: history.events,
            new_items: &subtract_items(&current_items, &history.items),
        };
        let output = update.apply()?;
        keys.extend(output.user_keys);
        rejects.extend(output.rejects);
        context.set_output(EVENTS, output.table);
        event_files = output.files;
    } else {
        context.write(EVENTS, Vec::new(), Overwrite)?;
    }

    let withdrawn_rows = withdrawn_items.into_iter().map(|item_id| ItemIdRow { item_id });
    let stored_keys = base_build.as_ref().and_then(|build| build.table_files(KEYS.name()));
    let lake = context.lake;
    let (key_files, result) = rayon::join(
        || write_keys(lake, keys, stored_keys, &stored_ids),
        || {
            context.write(CATALOGUE, items, Overwrite)?;
            context.write(WITHDRAWN_ITEMS, withdrawn_rows.collect(), Overwrite)?;
            context.write(EVENT_FILES, event_files, Overwrite)?;
            context.write(TAGS, Vec::new(), Overwrite)?;
            context.write(REJECTS, rejects, Overwrite)
        },
    );
    context.set_output(KEYS, key_files?);
    result
}

fn read_items(context: &StageContext, config: &Config, previous_keys: &[Key]) -> Result<Catalogue> {
    let Some(file) = &config.pipeline.items else { return Ok(Catalogue::default()) };
    let custom_fields = list_custom_fields(&config.item_schema);
    let parts = context.fetch_input(file)?;
    Ok(read_catalogue(&parts, &custom_fields, previous_keys, &config.pipeline.ingest)?)
}

/// Stores `keys`. If they include all of `stored_keys`, whose kinds and ids are `stored_ids`, only
/// the others are written. An id never changes its key.
fn write_keys(
    lake: &Lake,
    mut keys: Vec<Key>,
    stored_keys: Option<&TableFiles>,
    stored_ids: &[(KeyKind, i32)],
) -> Result<TableFiles> {
    keys.sort_by(Row::compare);
    let mut missing_ids = stored_ids.iter().peekable();
    let is_new = |key: &&Key| missing_ids.next_if(|&&id| id == (key.kind, key.id)).is_none();
    let new_keys: Vec<&Key> = keys.iter().filter(is_new).collect();
    Ok(match stored_keys {
        Some(files) if missing_ids.peek().is_none() => lake.replace_rows(
            KEYS,
            files,
            &ItemIndex::default(),
            new_keys.into_iter().cloned().collect(),
        )?,
        _ => lake.write(KEYS, &mut keys)?,
    })
}

fn subtract_items(items: &ItemIndex, excluded_items: &ItemIndex) -> Vec<ItemId> {
    items.ids().iter().copied().filter(|&item| !excluded_items.contains(item)).collect()
}
