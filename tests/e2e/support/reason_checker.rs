//! Parses a reason, and checks each clause against the source tables. It shares no code with the
//! recommender, and does not read the tables that are derived for reasons.

use std::collections::{HashMap, HashSet};

use guru_lake::Snapshot;
use guru_schema::{
    ItemId, UserId,
    item_schema::{Field, ItemSchema, TermKind},
    tables::*,
};

type CheckResult = Result<(), String>;

pub struct ReasonChecker {
    item_schema: ItemSchema,
    titles: HashMap<ItemId, String>,
    /// The values of each field, and of the pseudo-field `topics`.
    values: HashMap<(ItemId, String), Vec<String>>,
    /// Sorted by user.
    ratings: HashMap<ItemId, Vec<(UserId, f32)>>,
    min_liked_rating: f32,
    /// Sorted by item and token.
    text_features: Vec<TextFeature>,
    custom_edges: HashMap<String, HashSet<(ItemId, ItemId)>>,
}

impl ReasonChecker {
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut values = HashMap::<_, Vec<String>>::new();
        for fact in snapshot.read(FACTS).unwrap() {
            values.entry((fact.item_id, fact.field)).or_default().push(fact.value);
        }
        for row in snapshot.read(TOPICS).unwrap() {
            values.insert(
                (row.item_id, "topics".into()),
                row.topics.into_iter().map(String::from).collect(),
            );
        }

        let mut ratings = HashMap::<_, Vec<_>>::new();
        let (mut lowest, mut highest) = (f32::MAX, f32::MIN);
        for row in snapshot.read(RATING_VALUES).unwrap() {
            ratings.entry(row.item_id).or_default().push((row.user_id, row.rating));
            lowest = lowest.min(row.rating);
            highest = highest.max(row.rating);
        }

        let mut custom_edges = HashMap::new();
        for rationale in
            list_rationales(snapshot.table_names()).into_iter().filter(|r| r.is_custom())
        {
            let edges = snapshot.read(edges_table(rationale)).unwrap();
            let pairs = edges.iter().flat_map(|edge| [(edge.src, edge.dst), (edge.dst, edge.src)]);
            custom_edges.insert(rationale.name().replace('_', " "), pairs.collect());
        }

        Self {
            item_schema: snapshot.manifest.get_settings("/declaration").unwrap(),
            titles: snapshot
                .read(TITLES)
                .unwrap()
                .into_iter()
                .map(|row| (row.item_id, row.title))
                .collect(),
            values,
            ratings,
            min_liked_rating: (lowest + 2.0 * highest) / 3.0,
            text_features: snapshot.read(TEXT_FEATURES).unwrap(),
            custom_edges,
        }
    }

    /// Fails if a clause of `reason` is false of `item`, or is not understood.
    pub fn check(&self, liked_items: &[ItemId], item: ItemId, reason: &str) -> CheckResult {
        let mut errors = Vec::new();
        for &liked_item in liked_items {
            // A final full stop may belong to a title or a name.
            for text in reason.strip_suffix('.').into_iter().chain([reason]) {
                match self.check_sentence(liked_item, item, text) {
                    Ok(()) => return Ok(()),
                    Err(error) => errors.push(error),
                }
            }
        }
        Err(format!("{reason:?} for {}: {}", self.titles[&item], errors.join("; ")))
    }

    fn check_sentence(&self, liked_item: ItemId, item: ItemId, text: &str) -> CheckResult {
        let title = &self.titles[&liked_item];
        let strip_clause = |clause: &str| text.strip_suffix(&format!(" {clause}"));
        let verb = self.item_schema.interaction_verb.as_deref();

        let mut description = text;
        if let Some(prefix) = strip_clause(&format!("liked by fans of {title}")) {
            require(verb.is_none(), "implicit feedback shows no liking")?;
            self.check_audience(liked_item, item, self.min_liked_rating)?;
            description = prefix;
        } else if let Some(prefix) =
            strip_clause(&format!("{0} by people who {0} {title}", verb.unwrap_or("picked")))
        {
            self.check_audience(liked_item, item, f32::MIN)?;
            description = prefix;
        } else if let Some(prefix) = strip_clause(&format!("with themes like those of {title}")) {
            let cosine = self.compute_text_cosine(liked_item, item);
            require(cosine > 0.0999, &format!("the tf-idf cosine is {cosine}"))?;
            description = prefix;
        } else if let Some(prefix) = strip_clause(&format!("like {title}")) {
            self.check_description(liked_item, prefix)?;
            description = prefix;
        }
        for (name, edges) in &self.custom_edges {
            if let Some(prefix) = strip_clause(&format!("close to {title} by {name}")) {
                require(edges.contains(&(liked_item, item)), "there is no such edge")?;
                description = prefix;
            }
        }
        for amount in ["little", "little other"] {
            description = strip_clause(&format!("with {amount} evidence of a link to {title}"))
                .unwrap_or(description);
        }
        self.check_description(item, description)
    }

    fn check_audience(&self, liked_item: ItemId, item: ItemId, min_rating: f32) -> CheckResult {
        let [liked_ratings, item_ratings] =
            [liked_item, item].map(|id| self.ratings.get(&id).map_or(&[][..], Vec::as_slice));
        let is_fan = |user: &UserId| {
            let index = liked_ratings.binary_search_by_key(user, |&(user, _)| user);
            index.is_ok_and(|index| liked_ratings[index].1 >= min_rating)
        };
        let fan_ratings: Vec<f64> = item_ratings
            .iter()
            .filter(|(user, _)| is_fan(user))
            .map(|&(_, rating)| rating.into())
            .collect();
        let liked_count = fan_ratings.iter().filter(|&&rating| rating >= min_rating.into()).count();
        let mean = fan_ratings.iter().sum::<f64>() / fan_ratings.len() as f64;
        require(
            liked_count >= 3
                && 2 * liked_count > fan_ratings.len()
                && mean >= f64::from(min_rating) - 1e-5,
            &format!("{liked_count} of {} fans liked it, with mean {mean}", fan_ratings.len()),
        )
    }

    fn compute_text_cosine(&self, a: ItemId, b: ItemId) -> f32 {
        let multiply = |a, b| -> f32 {
            let rows = get_item_rows(&self.text_features, b);
            let products = get_item_rows(&self.text_features, a).iter().filter_map(|row| {
                let index = rows.binary_search_by_key(&&row.token, |other| &other.token).ok()?;
                Some(row.weight * rows[index].weight)
            });
            products.sum()
        };
        multiply(a, b) / (multiply(a, a) * multiply(b, b)).sqrt()
    }

    /// Checks text such as "A war film about a heist, directed by Ann Lee, and".
    fn check_description(&self, item: ItemId, text: &str) -> CheckResult {
        let noun_phrase =
            text.strip_prefix("A ").or(text.strip_prefix("An ")).ok_or("no article")?;
        let categories = self.get_values(item, &self.item_schema.category);
        let noun = self.item_schema.noun.as_str();
        // A category may include the noun: "film noir".
        let mut remainder =
            match strip_list(noun_phrase, |text| strip_value(text, categories, true)) {
                Some(rest) if noun_phrase[..noun_phrase.len() - rest.len()].contains(noun) => rest,
                rest => rest
                    .unwrap_or(noun_phrase)
                    .trim_start()
                    .strip_prefix(noun)
                    .ok_or("false category")?,
            };

        loop {
            remainder =
                remainder.strip_prefix(", and").unwrap_or(remainder).trim_start_matches([',', ' ']);
            if remainder.is_empty() {
                return Ok(());
            }
            let topics = self.get_values(item, "topics");
            let after_topics = remainder
                .strip_prefix("about ")
                .and_then(|list| strip_list(list, |text| strip_value(text, topics, false)));
            let mut fields = self.item_schema.fields();
            remainder = after_topics
                .or_else(|| {
                    fields.find_map(|(term, field)| {
                        self.strip_field_phrase(item, &term.kind, field, remainder)
                    })
                })
                .ok_or_else(|| format!("nothing in the lake supports {remainder:?}"))?;
        }
    }

    fn strip_field_phrase<'a>(
        &self,
        item: ItemId,
        kind: &TermKind,
        field: &Field,
        text: &'a str,
    ) -> Option<&'a str> {
        let (prefix, suffix) = field.phrase.split_once("{}")?;
        let values = self.get_values(item, &field.name);
        let remainder = if let TermKind::Number { window } = *kind {
            let text = text
                .strip_prefix(prefix)
                .or(text.strip_prefix(prefix.strip_suffix("the ").unwrap_or(prefix)))?;
            strip_range(text, values.first()?.parse().ok()?, window)?
        } else {
            strip_list(text.strip_prefix(prefix)?, |text| strip_value(text, values, false))?
        };
        remainder.strip_prefix(suffix)
    }

    fn get_values(&self, item: ItemId, field: &str) -> &[String] {
        self.values.get(&(item, field.into())).map_or(&[], Vec::as_slice)
    }
}

fn require(condition: bool, message: &str) -> CheckResult {
    if condition { Ok(()) } else { Err(message.into()) }
}

/// Removes "x" or "x and y" from the start of `text`.
fn strip_list<'a>(
    text: &'a str,
    strip_element: impl Fn(&'a str) -> Option<&'a str>,
) -> Option<&'a str> {
    let remainder = strip_element(text)?;
    remainder.strip_prefix(" and ").map_or(Some(remainder), strip_element)
}

/// Removes the longest of `values` that `text` starts with.
fn strip_value<'a>(text: &'a str, values: &[String], ignore_case: bool) -> Option<&'a str> {
    let remainders = values.iter().filter_map(|value| {
        let (prefix, remainder) = text.split_at_checked(value.len())?;
        let is_match =
            prefix == value || ignore_case && prefix.to_lowercase() == value.to_lowercase();
        (is_match && !remainder.starts_with(char::is_alphanumeric)).then_some(remainder)
    });
    remainders.min_by_key(|remainder| remainder.len())
}

/// Removes "1990s" or "200 to 300" from the start of `text`, if that range contains `number`.
fn strip_range(text: &str, number: f32, window: f32) -> Option<&str> {
    let is_numeric = |character: char| character.is_ascii_digit() || matches!(character, '-' | '.');
    let remainder = text.trim_start_matches(is_numeric);
    let start: f32 = text[..text.len() - remainder.len()].parse().ok()?;
    let remainder = remainder
        .strip_prefix('s')
        .or_else(|| Some(remainder.strip_prefix(" to ")?.trim_start_matches(is_numeric)))?;
    (start..start + window).contains(&number).then_some(remainder)
}
