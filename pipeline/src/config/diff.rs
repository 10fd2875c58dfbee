//! Describing the differences between two versions of the settings.

use std::collections::BTreeSet;

use serde_json::Value;

/// Longer values are truncated to this many characters.
const MAX_VALUE_LENGTH: usize = 60;

/// Describes each setting that differs between `old` and `new`, with its key and both values.
pub fn diff_settings(old: &Value, new: &Value) -> Vec<String> {
    let mut differences = Vec::new();
    collect_differences("", old, new, &mut differences);
    differences
}

/// `path` is the dotted key of `old` and `new`, and is empty at the root.
fn collect_differences(path: &str, old: &Value, new: &Value, differences: &mut Vec<String>) {
    if old == new {
        return;
    }
    if let Value::Object(old_object) = old
        && let Value::Object(new_object) = new
    {
        let keys: BTreeSet<_> = old_object.keys().chain(new_object.keys()).collect();
        for key in keys {
            let child_path = format!("{path}.{key}");
            collect_differences(
                child_path.trim_start_matches('.'),
                &old[key],
                &new[key],
                differences,
            );
        }
    } else if path.is_empty() {
        differences.push("its settings changed".into());
    } else {
        differences.push(format!(
            "{path} went from {} to {}",
            format_value(old),
            format_value(new)
        ));
    }
}

fn format_value(value: &Value) -> String {
    match value {
        Value::Null => "unset".into(),
        // Many settings are `f32`, and would show rounding noise if formatted as `f64`.
        Value::Number(number) if number.is_f64() => {
            (number.as_f64().unwrap_or_default() as f32).to_string()
        }
        _ => truncate_text(value.to_string()),
    }
}

fn truncate_text(text: String) -> String {
    if text.chars().count() <= MAX_VALUE_LENGTH {
        return text;
    }
    text.chars().take(MAX_VALUE_LENGTH - 1).chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lists_nested_keys_with_both_values() {
        let old = json!({ "graph": { "weight": 0.1_f32, "size": 5 }, "name": "a" });
        let new = json!({ "graph": { "weight": 0.3_f32, "size": 5 }, "limit": 2, "name": "a" });
        assert_eq!(
            diff_settings(&old, &new),
            ["graph.weight went from 0.1 to 0.3", "limit went from unset to 2"]
        );
    }
}
