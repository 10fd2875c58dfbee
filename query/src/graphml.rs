//! Exporting a graph as GraphML, which Gephi, Cytoscape and NetworkX read.

use std::{
    collections::BTreeSet,
    io::{self, Write},
};

use guru_lake::Result;
use guru_recommend::Recommender;
use guru_schema::{
    ItemId, Rationale,
    control::is_bidi_control,
    item_schema::TermKind,
    tables::{Edge, FactValue, edges_table},
};

const HEADER: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">"#;

/// The names and types of the attributes that every graph's nodes have. `genres` holds the item
/// schema's category, whatever its name. Gephi maps `label` to its built-in property.
const FIXED_ATTRIBUTES: [(&str, &str); 5] = [
    ("label", "string"),
    ("key", "string"),
    ("year", "int"),
    ("genres", "string"),
    ("ratings", "int"),
];

/// Part of one rationale's graph, with the attributes of its items.
pub struct Graph<'a> {
    recommender: &'a Recommender,
    node_ids: BTreeSet<ItemId>,
    edges: Vec<Edge>,
    /// The facts of the nodes, sorted by item.
    facts: Vec<FactValue>,
}

impl<'a> Graph<'a> {
    /// Reads the edges of at least `min_weight`, and their endpoints.
    pub fn read(
        recommender: &'a Recommender,
        rationale: Rationale,
        min_weight: f32,
    ) -> Result<Self> {
        let edges = recommender.snapshot.read(edges_table(rationale))?;
        Self::from_edges(recommender, BTreeSet::new(), edges, min_weight)
    }

    /// Reads the members of the family of `seed_id`, and the edges of at least `min_weight` between
    /// them. Returns `None` if there is no such family.
    pub fn read_family(
        recommender: &'a Recommender,
        rationale: Rationale,
        seed_id: ItemId,
        min_weight: f32,
    ) -> Result<Option<Self>> {
        let Some(members) = recommender.read_families(seed_id)?.remove(&(rationale, seed_id))
        else {
            return Ok(None);
        };
        let node_ids: BTreeSet<ItemId> = members.iter().map(|member| member.item_id).collect();
        let mut edges =
            recommender.snapshot.lookup(edges_table(rationale), "src", node_ids.iter().copied())?;
        edges.retain(|edge| node_ids.contains(&edge.dst));
        Self::from_edges(recommender, node_ids, edges, min_weight).map(Some)
    }

    fn from_edges(
        recommender: &'a Recommender,
        mut node_ids: BTreeSet<ItemId>,
        mut edges: Vec<Edge>,
        min_weight: f32,
    ) -> Result<Self> {
        edges.retain(|edge| edge.weight >= min_weight);
        node_ids.extend(edges.iter().flat_map(|edge| [edge.src, edge.dst]));
        let facts = recommender.read_facts(node_ids.iter().copied())?;
        Ok(Self { recommender, node_ids, edges, facts })
    }

    /// Writes the graph as a GraphML document.
    pub fn write_graphml(&self, mut writer: impl Write) -> io::Result<()> {
        let field_attributes = self.list_field_attributes();
        writeln!(writer, "{HEADER}")?;
        for (name, data_type) in FIXED_ATTRIBUTES.iter().chain(&field_attributes) {
            let name = escape_xml(name);
            writeln!(
                writer,
                r#"<key id="{name}" for="node" attr.name="{name}" attr.type="{data_type}"/>"#
            )?;
        }
        writeln!(writer, r#"<key id="weight" for="edge" attr.name="weight" attr.type="double"/>"#)?;
        writeln!(writer, r#"<graph edgedefault="undirected">"#)?;

        for &item_id in &self.node_ids {
            let data = self.format_node_data(item_id, &field_attributes);
            writeln!(writer, r#"<node id="{item_id}">{data}</node>"#)?;
        }
        for Edge { src, dst, weight } in &self.edges {
            writeln!(
                writer,
                r#"<edge source="{src}" target="{dst}"><data key="weight">{weight}</data></edge>"#
            )?;
        }
        writeln!(writer, "</graph>\n</graphml>")?;
        writer.flush()
    }

    /// Returns the name and type of each declared field whose name no other attribute has.
    fn list_field_attributes(&self) -> Vec<(&'a str, &'static str)> {
        let is_reserved = |name: &str| {
            name == "weight" || FIXED_ATTRIBUTES.iter().any(|&(fixed_name, _)| fixed_name == name)
        };
        let fields = self.recommender.item_schema.fields();
        fields
            .filter(|(_, field)| !is_reserved(&field.name))
            .map(|(term, field)| {
                let is_number = matches!(term.kind, TermKind::Number { .. });
                (field.name.as_str(), if is_number { "double" } else { "string" })
            })
            .collect()
    }

    fn format_node_data(&self, item_id: ItemId, field_attributes: &[(&str, &str)]) -> String {
        let Recommender { titles, keys, item_schema, .. } = self.recommender;
        let year = titles.get(item_id).and_then(|title| title.year);
        let mut elements = vec![
            format_data_element("label", &titles.format_item(item_id)),
            format_data_element("key", &keys.get_key(item_id)),
            year.map_or_default(|year| format_data_element("year", &year.to_string())),
            format_data_element("genres", &self.join_values(item_id, &item_schema.category)),
            format_data_element("ratings", &titles.rating_count(item_id).to_string()),
        ];
        for (field, _) in field_attributes {
            let values = self.join_values(item_id, field);
            if !values.is_empty() {
                elements.push(format_data_element(field, &values));
            }
        }
        elements.concat()
    }

    fn join_values(&self, item_id: ItemId, field: &str) -> String {
        let start = self.facts.partition_point(|fact| fact.item_id < item_id);
        let values: Vec<&str> = self.facts[start..]
            .iter()
            .take_while(|fact| fact.item_id == item_id)
            .filter(|fact| fact.field == field)
            .map(|fact| fact.value.as_str())
            .collect();
        values.join(", ")
    }
}

fn format_data_element(key: &str, value: &str) -> String {
    format!(r#"<data key="{}">{}</data>"#, escape_xml(key), escape_xml(value))
}

/// XML 1.0 (section 2.2) forbids most control characters, even as character references.
fn is_forbidden_in_xml(character: char) -> bool {
    character.is_control() || matches!(character, '\u{FFFE}' | '\u{FFFF}')
}

/// Escapes `value` for an element's text or a double-quoted attribute.
fn escape_xml(value: &str) -> String {
    let value = value.replace(is_forbidden_in_xml, " ");
    let mut escaped = String::new();
    for character in html_escape::encode_double_quoted_attribute(&value).chars() {
        if is_bidi_control(character) {
            escaped += &format!("&#x{:x};", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_markup_and_control_characters() {
        assert_eq!(escape_xml("</data>Q&A\u{1b}\u{FFFF}é\""), "&lt;/data&gt;Q&amp;A  é&quot;");
        assert_eq!(escape_xml("a\u{202e}b"), "a&#x202e;b");
    }
}
