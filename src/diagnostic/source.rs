//! The source text that spans point into.

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId(u32);
entity_impl!(FileId, "file");

/// A range of bytes in one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

struct File {
    name: String,
    text: Arc<str>,
    /// The offset of each `\n`.
    line_ends: Vec<usize>,
}

/// Every file that a compilation has read.
#[derive(Default)]
pub struct Sources {
    files: PrimaryMap<FileId, File>,
}

impl Sources {
    /// `name` is the path as messages should show it.
    pub fn add(&mut self, name: impl Into<String>, text: impl Into<Arc<str>>) -> FileId {
        let text = text.into();
        let line_ends = text.match_indices('\n').map(|(end, _)| end).collect();
        self.files.push(File { name: name.into(), text, line_ends })
    }

    pub fn name(&self, file: FileId) -> &str {
        &self.files[file].name
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.files.values().map(|file| file.name.as_str())
    }

    pub fn text(&self, file: FileId) -> &Arc<str> {
        &self.files[file].text
    }

    /// `FILE:LINE`. No folder is named, so that a bundle is the same wherever it is built.
    pub fn place(&self, span: Span) -> String {
        let file = std::path::Path::new(self.name(span.file)).file_name().unwrap_or_default();
        format!("{}:{}", file.display(), self.line(span))
    }

    /// The line on which `span` starts, counting from 1.
    pub fn line(&self, span: Span) -> usize {
        self.files[span.file].line_ends.partition_point(|&end| end < span.start as usize) + 1
    }

    /// The line and the column of the byte at `offset`, counting from 1. A column counts characters.
    pub fn position(&self, file: FileId, offset: u32) -> (usize, usize) {
        let text = self.text(file);
        let before = &text[..text.floor_char_boundary(offset as usize)];
        let on_line = before.chars().rev().take_while(|&character| character != '\n');
        (self.line(Span { file, start: offset, end: offset }), on_line.count() + 1)
    }
}
