//! `guru family`: shows the families that contain an item.

use std::io;

use anyhow::Result;
use clap::Args;
use console::style;
use guru_pipeline::operations::families::{FamilyDetails, list_families};
use guru_recommend::ItemKeys;
use guru_schema::Rationale;

use crate::{
    commands::{
        GlobalArgs, SnapshotArgs,
        title::{format_title_for_terminal, resolve_title},
    },
    output::{outln, print_item_json, print_table, sanitize_for_terminal},
};

#[derive(Args)]
pub struct FamilyArgs {
    /// Title or key of the item
    #[arg(required = true)]
    title: Vec<String>,
    #[command(flatten)]
    snapshot_args: SnapshotArgs,
    /// Show only one graph's families: text, provenance, ratings or a custom rationale
    #[arg(long)]
    rationale: Option<String>,
    /// Also show the families that contain the item but have another seed
    #[arg(long)]
    all: bool,
}

impl FamilyArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let recommender = self.snapshot_args.open_recommender()?;
        let item_id = resolve_title(&recommender, &self.title.join(" "))?;
        let mut families = list_families(&recommender, item_id)?;
        if let Some(name) = &self.rationale {
            let rationale = Rationale::find_by_name(&recommender.rationales, name)
                .map_err(anyhow::Error::msg)?;
            families.retain(|details| details.family.rationale == rationale);
        }
        let total_count = families.len();
        if !self.all {
            families.retain(|details| details.family.seed_id == item_id);
        }

        if global_args.json {
            print_item_json(&recommender.keys, &families)?;
        } else {
            families.iter().try_for_each(|details| print_family(&recommender.keys, details))?;
        }

        let title = format_title_for_terminal(&recommender, item_id);
        let hidden_count = total_count - families.len();
        if total_count == 0 {
            eprintln!("{title} has no edge, so it is in no family.");
        } else if hidden_count == 1 {
            eprintln!("{title} is in one other family, which --all shows.");
        } else if hidden_count > 1 {
            eprintln!("{title} is in {hidden_count} other families, which --all shows.");
        }
        Ok(())
    }
}

fn print_family(keys: &ItemKeys, details: &FamilyDetails) -> io::Result<()> {
    let family = &details.family;
    let seed_title = sanitize_for_terminal(&details.seed_title);
    let name =
        family.name.as_deref().map_or_default(|name| format!(": {}", sanitize_for_terminal(name)));
    outln!("{}", style(format!("The {} family of {seed_title}{name}", family.rationale)).bold())?;
    outln!(
        "{} members, {:.0}% of pairs linked, mean weight {:.3}",
        family.size,
        family.density * 100.0,
        family.mean_weight
    )?;

    let rows = details.members.iter().map(|member| {
        vec![
            format!("{:.3}", member.mean_weight),
            member.z_score.map_or_default(|z_score| format!("{z_score:.1}")),
            keys.get_key(member.item_id).into(),
            member.title.clone(),
        ]
    });
    print_table(&["weight", "z", "key", "title"], rows)?;
    outln!()
}
