//! Number formatting for messages.

/// Formats `count` with thousands separators, as in `1,234,567`. A negative `count` gives `0`.
pub fn format_count(count: impl TryInto<u64>) -> String {
    let mut text = count.try_into().unwrap_or_default().to_string();
    for offset in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(offset, ',');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separates_thousands() {
        let formatted = [0, 999, 1000, 123_456, 1_234_567].map(format_count);
        assert_eq!(formatted, ["0", "999", "1,000", "123,456", "1,234,567"]);
    }
}
