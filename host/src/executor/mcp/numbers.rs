//! The MCP library holds numbers in 64 bits, so what it would round is refused.

/// Whether the JSON has an integer that doesn't fit 64 bits, which would reach the server rounded.
pub fn has_number_too_long(json: &str) -> bool {
    let is_too_long = |word: &str| {
        let digits = word.trim_start_matches('-');
        digits.len() > 18
            && digits.bytes().all(|it| it.is_ascii_digit())
            && word.parse::<i64>().is_err()
            && word.parse::<u64>().is_err()
    };
    let unescaped = json.replace(r"\\", "").replace("\\\"", "");
    let outside_strings = unescaped.split('"').step_by(2);
    outside_strings
        .flat_map(|text| text.split([':', ',', '[', ']', '}']))
        .any(|word| is_too_long(word.trim()))
}
