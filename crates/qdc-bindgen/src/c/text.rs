//! The source's text as identifiers, comments and string literals that C and C++ both take with no warning.

use std::fmt::Write;

use crate::{names, prose};

/// Those of C23 and C++23, and GNU's.
const KEYWORDS: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t \
    char8_t class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue \
    decltype default delete do double dynamic_cast else enum explicit export extern false float for friend goto if \
    inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public \
    register reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct \
    switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned using \
    virtual void volatile wchar_t while xor xor_eq";

/// What the compiler or a common header may have defined, and a simulation may well use as a name.
const PREDEFINED: &str = "EOF FLT_EPSILON FLT_MAX HUGE I INFINITY M_E M_PI NAN NULL RAND_MAX complex errno far i386 \
    imaginary linux max_align_t near noreturn nullptr_t ptrdiff_t size_t small stderr stdin stdout unix";

fn is_reserved(name: &str) -> bool {
    let is = |starts: &[&str], ends: &[&str]| {
        starts.iter().any(|start| name.starts_with(start)) && ends.iter().any(|end| name.ends_with(end))
    };
    let is_integer_type = is(&["int", "uint"], &["8_t", "16_t", "32_t", "64_t", "max_t", "ptr_t"]);
    let is_limit = is(&["INT", "UINT", "PTRDIFF", "SIG_ATOMIC", "SIZE", "WCHAR", "WINT"], &["_MAX", "_MIN", "_WIDTH"]);
    is_integer_type || is_limit || KEYWORDS.split(' ').chain(PREDEFINED.split(' ')).any(|word| word == name)
}

/// Whether it starts as the compiler's names do, or qdc's. No suffix would make such a name safe.
fn has_reserved_prefix(name: &str) -> bool {
    let is_the_compilers = matches!(name.as_bytes(), [b'_', b'_' | b'A'..=b'Z', ..]);
    is_the_compilers || name.starts_with("qdc_") || name.starts_with("QDC_")
}

/// The identifiers of one scope. None is among `outer`, which it would hide.
pub fn identifiers(names: impl IntoIterator<Item = impl Into<String>>, outer: &[String]) -> Vec<String> {
    let with_safe_prefix = |name: String| {
        let plain = names::identifiers([&*name], |_| false).concat();
        if has_reserved_prefix(&plain) { format!("x_{plain}") } else { name }
    };
    let names: Vec<_> = names.into_iter().map(Into::into).map(with_safe_prefix).collect();
    names::identifiers(names.iter().map(String::as_str), |name| is_reserved(name) || outer.iter().any(|it| it == name))
}

/// A documentation comment, on lines of its own.
pub fn comment(text: &str) -> String {
    match &text.trim().lines().map(comment_line).collect::<Vec<_>>()[..] {
        [] => String::new(),
        [line] => format!("/** {line} */\n"),
        lines => {
            let lines: String = lines.iter().map(|line| format!(" * {line}").trim_end().to_owned() + "\n").collect();
            format!("/**\n{lines} */\n")
        }
    }
}

/// Parts whatever would open or close a comment, or make a trigraph.
fn comment_line(line: &str) -> String {
    let mut safe = String::new();
    for c in prose::visible(line).chars() {
        if c == '/' && (safe.ends_with('*') || safe.ends_with("??")) || c == '*' && safe.ends_with('/') {
            safe.push(' ');
        }
        safe.push(c);
    }
    safe
}

/// It has the same bytes in any character set.
pub fn literal(text: &str) -> String {
    let mut literal = String::from('"');
    for byte in text.bytes() {
        match byte {
            b' '..=b'~' if !b"\"\\?".contains(&byte) => literal.push(byte.into()),
            _ => _ = write!(literal, "\\{byte:03o}"),
        }
    }
    literal + "\""
}
