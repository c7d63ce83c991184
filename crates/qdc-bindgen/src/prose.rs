//! What the comments of every language need done to the source's text.

use qdc_bundle::Signature;

/// Spells out what would end a line, or what an editor would not show.
pub fn visible(line: &str) -> String {
    let is_hidden =
        |c: char| c.is_control() && c != '\t' || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    line.trim_end().chars().map(|c| if is_hidden(c) { c.escape_default().collect() } else { c.to_string() }).collect()
}

/// A sentence for each parameter that has a default, for languages in which a call gives every argument.
pub fn defaults(signature: &Signature) -> impl Iterator<Item = String> {
    signature.declared.iter().filter_map(|it| Some(format!("`{}` is {} by default.", it.name, it.default.as_ref()?)))
}
