//! A snapshot's families in memory, for look-up by seed and search by name.

use std::{cmp::Reverse, collections::HashMap};

use guru_recommend::Recommender;
use guru_schema::{
    ItemId, Rationale,
    tables::{FAMILIES, Family},
    text::fold_text,
};
use guru_text::to_term;

pub struct FamilyIndex {
    /// Sorted by rationale and seed.
    families: Vec<Family>,
    /// In descending order of the first seed's rating count over the square root of the number of
    /// families, so that well-known and distinctive names come first, and `drama` does not.
    groups: Vec<NameGroup>,
}

/// The distinct families of one rationale that have one name.
pub struct NameGroup {
    /// Indices into [`FamilyIndex::families`], in descending order of the seed's rating count.
    family_indices: Vec<usize>,
    /// The name's folded words and then their stems, each between spaces.
    search_text: String,
    word_count: usize,
}

impl NameGroup {
    pub fn family_count(&self) -> usize {
        self.family_indices.len()
    }
}

impl FamilyIndex {
    /// Reads `families`. One without a name, as in lake format 1, is named after its seed.
    pub fn load(recommender: &Recommender) -> guru_lake::Result<Self> {
        let titles = &recommender.titles;
        let mut families = recommender.snapshot.read(FAMILIES)?;
        for family in &mut families {
            let seed_id = family.seed_id;
            family.name.get_or_insert_with(|| format!("like {}", titles.format_item(seed_id)));
        }
        Ok(Self::new(families, |item_id| titles.rating_count(item_id).into()))
    }

    fn new(mut families: Vec<Family>, count_ratings: impl Fn(ItemId) -> i64) -> Self {
        families.sort_by_key(|family| (family.rationale, family.seed_id));
        let mut indices_by_name = HashMap::<_, Vec<usize>>::new();
        for (index, family) in families.iter().enumerate() {
            if get_canonical_seed(family) == family.seed_id {
                indices_by_name
                    .entry((family.rationale, get_name(family)))
                    .or_default()
                    .push(index);
            }
        }

        let rating_counts: Vec<i64> =
            families.iter().map(|family| count_ratings(family.seed_id)).collect();
        let mut stems_by_word = HashMap::new();
        let mut groups = Vec::new();
        for ((_, name), mut family_indices) in indices_by_name {
            family_indices.sort_by_key(|&index| Reverse(rating_counts[index]));
            let words = fold_text(name);
            let mut search_text = format!(" {words} ");
            for word in words.split(' ') {
                let stem = stems_by_word.entry(word.to_owned()).or_insert_with(|| to_term(word));
                search_text.extend([stem.as_deref().unwrap_or(word), " "]);
            }
            let word_count = words.split(' ').count();
            groups.push(NameGroup { family_indices, search_text, word_count });
        }
        groups.sort_by_cached_key(|NameGroup { family_indices: indices, .. }| {
            (
                Reverse(rating_counts[indices[0]].pow(2) / indices.len() as i64),
                indices.len(),
                indices[0],
            )
        });
        Self { families, groups }
    }

    pub fn get_family(&self, rationale: Rationale, seed_id: ItemId) -> Option<&Family> {
        let get_key = |family: &Family| (family.rationale, family.seed_id);
        let index = self.families.binary_search_by_key(&(rationale, seed_id), get_key).ok()?;
        Some(&self.families[index])
    }

    /// Returns the family of `group` whose seed has the most ratings.
    pub fn get_first_family(&self, group: &NameGroup) -> &Family {
        &self.families[group.family_indices[0]]
    }

    /// Lists the distinct families that are called `name`.
    pub fn list_families_named(&self, name: &str) -> Vec<&Family> {
        let groups =
            self.groups.iter().filter(|group| get_name(self.get_first_family(group)) == name);
        groups.flat_map(|group| &group.family_indices).map(|&index| &self.families[index]).collect()
    }

    /// Lists the groups whose name has each word of `query`, as a prefix or in another inflection,
    /// shortest name first. Stop words and `noun` count only if `query` has no other word.
    pub fn search_groups(&self, query: &str, noun: &str) -> Vec<&NameGroup> {
        if query.is_empty() {
            return self.groups.iter().collect();
        }
        let query = fold_text(query);
        let mut words: Vec<_> =
            query.split_whitespace().map(|word| (word, to_term(word))).collect();
        let ignored_stems = [None, to_term(&fold_text(noun))];
        if words.iter().any(|(_, stem)| !ignored_stems.contains(stem)) {
            words.retain(|(_, stem)| !ignored_stems.contains(stem));
        }
        let patterns: Vec<[String; 2]> = words
            .iter()
            .map(|(word, stem)| {
                [format!(" {word}"), format!(" {} ", stem.as_deref().unwrap_or(word))]
            })
            .collect();

        let is_match = |group: &&NameGroup| {
            let contains = |pattern: &String| group.search_text.contains(pattern);
            !patterns.is_empty() && patterns.iter().all(|pair| pair.iter().any(contains))
        };
        let mut groups: Vec<_> = self.groups.iter().filter(is_match).collect();
        groups.sort_by_key(|group| group.word_count);
        groups
    }
}

/// Returns the name of a family of a [`FamilyIndex`].
pub fn get_name(family: &Family) -> &str {
    family.name.as_deref().unwrap_or_default()
}

/// Returns the seed that identifies the set of members of `family`.
pub fn get_canonical_seed(family: &Family) -> ItemId {
    family.canonical_seed_id.unwrap_or(family.seed_id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_distinct_families_by_name_and_matches_prefixes_and_inflections() {
        let rows = [
            (1, 1, "romantic comedy"),
            (2, 1, "romantic comedy"),
            (3, 3, "romantic comedy"),
            (4, 4, "comedy"),
            (5, 5, "1980s slasher horror"),
        ];
        let families = rows.map(|(seed_id, canonical_seed_id, name)| Family {
            rationale: Rationale::Text,
            seed_id: ItemId(seed_id),
            size: 2,
            density: 1.0,
            mean_weight: 1.0,
            score: 1.0,
            seed_z: None,
            member_z: None,
            name: Some(name.into()),
            canonical_seed_id: Some(ItemId(canonical_seed_id)),
        });
        let index = FamilyIndex::new(families.into(), |item_id| item_id.0.pow(2).into());
        let search_seeds = |query| -> Vec<i32> {
            let groups = index.search_groups(query, "film");
            groups.iter().map(|group| index.get_first_family(group).seed_id.0).collect()
        };

        assert_eq!(search_seeds(""), [5, 4, 3]);
        assert_eq!(search_seeds("Comedies"), [4, 3]);
        assert_eq!(search_seeds("the horror films of 198"), [5]);
        assert_eq!(search_seeds("lasher"), [0; 0]);
        assert_eq!(search_seeds("?"), [0; 0]);
        assert_eq!(index.list_families_named("romantic comedy").len(), 2);
    }
}
