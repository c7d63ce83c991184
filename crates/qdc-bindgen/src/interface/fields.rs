//! The exported fields, grouped as the source has them.

use qdc_bundle::{DUAL, Field, GRAD, Index};

/// A field of structs has a field for each member. A gradient or a tangent is beside its field.
pub enum FieldTree<'a> {
    /// Its name within its struct, and the field.
    Field(&'a str, &'a Field),
    Struct(&'a str, Vec<FieldTree<'a>>),
}

impl<'a> FieldTree<'a> {
    pub(super) fn all(index: &'a Index) -> Vec<Self> {
        let mut trees = Vec::new();
        for field in index.fields.iter().filter(|field| field.exported) {
            let primal = [GRAD, DUAL].iter().find_map(|suffix| index.primal_of(field, suffix)).unwrap_or(field);
            Self::insert(&mut trees, &field.name, primal.name.matches('.').count(), field);
        }
        trees
    }

    pub fn name(&self) -> &'a str {
        let (Self::Field(name, _) | Self::Struct(name, _)) = self;
        name
    }

    /// Whether it is a gradient or a tangent.
    pub fn is_shadow(&self) -> bool {
        self.name().contains('.')
    }

    /// The first `depth` steps of `path` are structs.
    fn insert(trees: &mut Vec<Self>, path: &'a str, depth: usize, field: &'a Field) {
        let Some((outer, rest)) = path.split_once('.').filter(|_| depth > 0) else {
            return trees.push(Self::Field(path, field));
        };
        match trees.iter_mut().find(|tree| tree.name() == outer) {
            Some(Self::Struct(_, members)) => Self::insert(members, rest, depth - 1, field),
            _ => {
                let mut members = Vec::new();
                Self::insert(&mut members, rest, depth - 1, field);
                trees.push(Self::Struct(outer, members));
            }
        }
    }
}
