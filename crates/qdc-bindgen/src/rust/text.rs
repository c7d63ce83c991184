//! The source's text as Rust's identifiers and documentation.
//!
//! Invariant: rustdoc finds no test, link or HTML in a docstring.

use crate::{names, prose};

/// Those of every edition, then what a parameter or a struct may not hide.
const RESERVED: &str = "_ Self abstract as async await become box break const continue crate do dyn else enum extern \
    false final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static \
    struct super trait true try type typeof unsafe unsized use virtual where while yield \
    Err Into None Ok Result Some bool f32 f64 i16 i32 i64 i8 u16 u32 u64 u8";

/// The methods that the prelude's traits give to `Kernels`. One of the same name would hide it, or be hidden.
const METHODS: &str = "clone clone_from clone_into into to_owned try_into";

/// From `α` on, in the order of Unicode, which has two sigmas.
const GREEK: &str = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho sigma \
    sigma tau upsilon phi chi psi omega";

/// The identifiers of one scope.
pub fn identifiers<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    names::spelt_identifiers(names, without_greek, |name| is_among(RESERVED, name))
}

pub fn method_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    names::spelt_identifiers(names, without_greek, |name| is_among(RESERVED, name) || is_among(METHODS, name))
}

fn is_among(words: &str, name: &str) -> bool {
    words.split(' ').any(|word| word == name)
}

/// `Δt` gives `Delta_t`. rustc warns of Greek letters that look like Latin ones, and only a whole crate can allow that.
fn without_greek(name: &str) -> String {
    let word = |letter: char, first: char| GREEK.split(' ').nth((letter as usize).checked_sub(first as usize)?);
    let (mut spelt, mut is_after_greek) = (String::new(), false);
    for letter in name.chars() {
        let greek = word(letter, 'α').map(str::to_owned).or_else(|| word(letter, 'Α').map(upper_camel_case));
        let is_new_word =
            is_after_greek && letter.is_alphabetic() || greek.is_some() && spelt.ends_with(char::is_alphanumeric);
        spelt.extend(is_new_word.then_some('_'));
        is_after_greek = greek.is_some();
        spelt += &greek.unwrap_or_else(|| letter.into());
    }
    spelt
}

pub fn upper_camel_case(name: &str) -> String {
    let capitalize = |word: &str| {
        let mut letters = word.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
    };
    name.split('_').map(capitalize).collect()
}

/// Markdown that reads as `text` does. Its code spans are kept.
pub fn markdown(text: &str) -> String {
    let lines: Vec<_> = text.trim().lines().map(prose::visible).collect();
    let paragraphs = lines.split(String::is_empty).filter(|lines| !lines.is_empty());
    paragraphs.map(paragraph).collect::<Vec<_>>().join("\n\n")
}

fn paragraph(lines: &[String]) -> String {
    let is_laid_out =
        |line: &String| line.starts_with(' ') || ["    ", "\t", ">>>", "```"].iter().any(|sign| line.contains(sign));
    if !lines.iter().any(is_laid_out) {
        return lines.iter().map(|line| escape(line)).collect::<Vec<_>>().join("\n");
    }
    let text = lines.join("\n");
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{text}\n{fence}")
}

fn escape(line: &str) -> String {
    // reStructuredText doubles its backticks.
    let line = line.replace("``", "`");
    let spans_are_closed = line.matches('`').count().is_multiple_of(2);
    let (mut escaped, mut in_span) = (String::new(), false);
    for c in line.chars() {
        if c == '`' && spans_are_closed {
            in_span = !in_span;
        } else if !in_span && "\\`*_[]<>#&~|".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// A documentation comment, on lines of its own.
pub fn comment(markdown: &str) -> String {
    markdown.trim().lines().map(|line| format!("/// {line}").trim_end().to_owned() + "\n").collect()
}

pub fn indented(code: &str) -> String {
    code.lines().map(|line| format!("    {line}").trim_end().to_owned() + "\n").collect()
}

#[cfg(test)]
mod tests {
    use super::{identifiers, markdown};

    #[test]
    fn greek_is_spelt_out_and_gives_way() {
        let names = ["α", "alpha", "Δt", "dθ", "ω_0", "σ2", "ΣΩ", "größe"];
        let expected = ["alpha_", "alpha", "Delta_t", "d_theta", "omega_0", "sigma2", "Sigma_Omega", "größe"];
        assert_eq!(identifiers(names), expected);
    }

    #[test]
    fn prose_keeps_its_code_spans_and_nothing_else() {
        assert_eq!(
            markdown("Sets x[i] to <b>, or ``y[i]``.\n# a ` b"),
            "Sets x\\[i\\] to \\<b\\>, or `y[i]`.\n\\# a \\` b"
        );
    }

    #[test]
    fn what_is_laid_out_is_fenced() {
        assert_eq!(
            markdown("Args:\n  n: size\n\n```\nf()\n```"),
            "```text\nArgs:\n  n: size\n```\n\n````text\n```\nf()\n```\n````"
        );
    }
}
