//! What needs several files, options or odd bytes. The corpus and `tests/diagnostics` cover single sources.

use super::*;
use crate::ir::{self, Scalar, ScalarOp};

struct Memory<'a>(&'a [(&'a str, &'a [u8])]);

impl Files for Memory<'_> {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        Ok(self.0.iter().find(|(name, _)| Path::new(name) == path).map(|(_, bytes)| bytes.to_vec()))
    }

    fn is_folder(&self, path: &Path) -> bool {
        self.0.iter().any(|(name, _)| Path::new(name).parent().is_some_and(|folder| folder.starts_with(path)))
    }
}

/// Lowers the first file, with `lib` to import from. Gives the codes of the diagnostics.
fn compile(files: &[(&str, &[u8])], defines: &[(&str, &str)]) -> (Option<Program>, Vec<&'static str>) {
    let defines = defines.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let options = Options { source: files[0].0.into(), include: vec!["lib".into()], defines, ..Options::default() };
    let run = || lower(&options, &Memory(files), &mut Sources::default());
    let thread = std::thread::Builder::new().stack_size(1 << 30);
    let (program, diagnostics) = std::thread::scope(|scope| thread.spawn_scoped(scope, run).unwrap().join().unwrap());
    (program, diagnostics.iter().map(|diagnostic| diagnostic.code).collect())
}

/// The value of `SIZE` after `code` has run as the entry module, or the code of the error for using it.
fn size(code: &str, others: &[(&str, &str)], defines: &[(&str, &str)]) -> Result<u32, &'static str> {
    let entry = format!("import quadrants as qd\n{code}\n__all__ = ['x']\nx = qd.field(qd.i32, shape=SIZE)\n");
    let files = [&[("unit.qd.py", entry.as_str())], others].concat();
    let files: Vec<_> = files.iter().map(|&(name, text)| (name, text.as_bytes())).collect();
    let (program, codes) = compile(&files, defines);
    program.map(|program| program.fields[0].shape[0]).ok_or_else(|| codes[codes.len() - 1])
}

#[test]
fn how_a_file_is_saved_changes_nothing() {
    let clean = "import taichi as ti\n@ti.kernel\ndef größe() -> int:\n\t'''One.\n\n\tTwo.'''\n\treturn 1 + \\\n 2\n";
    let lowered = |text: String| {
        let program = compile(&[("unit.py", text.as_bytes())], &[]).0.unwrap();
        (program.module.to_string(), program.exports[0].entry.signature.doc.clone())
    };
    assert_eq!(lowered(clean.into()).1, "One.\n\nTwo.");
    assert_eq!(lowered(format!("\u{feff}{}", clean.replace('\n', "\r\n"))), lowered(clean.into()));
}

#[test]
fn other_encodings_are_refused() {
    let utf16: Vec<u8> = "\u{feff}x = 1".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [&utf16[..], b"x = '\xe9'", "# coding: latin-1\nx = 'é'".as_bytes()] {
        assert_eq!(compile(&[("unit.py", bytes)], &[]).1, ["encoding"]);
    }
}

#[test]
fn defines_override_names_before_they_are_read() {
    assert_eq!(size("N = 1\nSIZE = 2 * N", &[], &[("unit.N", "math.isqrt(17)")]), Ok(8));
    assert_eq!(size("from a.b import SIZE", &[("lib/a/b.py", "N = f()\nSIZE = N + 1")], &[("a.b.N", "4")]), Ok(5));
    assert_eq!(size("import torch\nSIZE = torch.threads", &[], &[("torch.threads", "3")]), Ok(3));
    assert_eq!(size("import numpy as np\nSIZE = np.ones(np.N).size", &[], &[("numpy.N", "3")]), Ok(3));
    assert_eq!(size("SIZE = 1", &[], &[("SIZE", "2")]), Err("define"));
    assert_eq!(size("SIZE = 1", &[], &[("unit.SIZE", "2 +")]), Err("syntax"));
}

#[test]
fn a_define_sees_its_module_and_those_that_can_be_imported() {
    let files = [("lib/sizes.py", "WIDE = 7\nN = 1\nSIZE = N"), ("lib/p/q.py", "N = 9")];
    assert_eq!(size("N = 1\ndef twice(n):\n  return 2 * n\nSIZE = N", &[], &[("unit.N", "twice(3)")]), Ok(6));
    assert_eq!(size("SIZE = 1", &files, &[("unit.SIZE", "sizes.WIDE + p.q.N")]), Ok(16));
    assert_eq!(size("sizes = 2\nSIZE = 1", &files, &[("unit.SIZE", "sizes")]), Ok(2));
    assert_eq!(size("from sizes import SIZE", &files, &[("sizes.N", "WIDE")]), Ok(7));
    assert_eq!(size("A = SIZE = 1", &[], &[("unit.SIZE", "A + 1"), ("unit.A", "4")]), Ok(5));
    assert_eq!(size("SIZE = 1", &[], &[("unit.SIZE", "SIZE + 1")]), Err("define"));
    assert_eq!(size("SIZE = 1", &files, &[("unit.SIZE", "WIDE")]), Err("undefined-name"));
}

#[test]
fn imports_cost_nothing_until_they_are_used() {
    let files = [("a.py", "import broken\nfrom endless import x\nSIZE = 3"), ("broken.py", "(")];
    assert_eq!(size("from a import SIZE", &files, &[]), Ok(3));
    assert_eq!(size("import a\nSIZE = a.broken.x", &files, &[]), Err("syntax"));
}

#[test]
fn imports_may_be_circular() {
    let files = [
        ("p/__init__.py", "from . import a\nN = 2"),
        ("p/a.py", "import p\nfrom .b import M"),
        ("p/b.py", "from . import N, a\nM = N * 3"),
    ];
    assert_eq!(size("import p\nSIZE = p.a.M", &files, &[]), Ok(6));
    assert_eq!(
        size("from a import SIZE", &[("a.py", "from b import SIZE"), ("b.py", "from a import SIZE")], &[]),
        Err("unknown-attribute")
    );
}

#[test]
fn an_import_that_is_put_off_sees_what_python_would_have() {
    let files = [("config.py", "N = 1"), ("user.py", "from config import N")];
    assert_eq!(size("import user, config\nconfig.N = 2\nSIZE = user.N", &files, &[]), Ok(1));
    assert_eq!(size("import config\nconfig.N = 2\nimport user\nconfig.N = 3\nSIZE = user.N", &files, &[]), Ok(2));
}

#[test]
fn source_that_is_installed_in_the_languages_package_can_be_imported() {
    let files = [
        ("lib/taichi/__init__.py", "("),
        ("lib/taichi/extras/a.py", "import taichi as ti\nfrom .b import N\nSIZE = ti.Vector([N, 1]).sum()"),
        ("lib/taichi/extras/b.py", "N = 4"),
        ("lib/taichi/math.py", "pi = 1"),
        ("lib/taichi/ui.py", "SIZE = 1"),
    ];
    assert_eq!(size("from taichi.extras.a import SIZE", &files, &[]), Ok(5));
    assert_eq!(size("import taichi.extras.b\nSIZE = taichi.extras.b.N", &files, &[]), Ok(4));
    assert_eq!(size("from taichi.math import pi\nSIZE = int(pi)", &files, &[]), Ok(3));
    assert_eq!(size("from taichi.ui import SIZE", &files, &[]), Err("unsupported"));
    assert_eq!(size("from taichi.extras.a import SIZE", &[], &[]), Err("unknown-module"));
}

#[test]
fn an_option_has_its_default_unless_that_is_unknown() {
    let parsed = |code: &str| {
        let parser = "import argparse, gui\np = argparse.ArgumentParser()\np.add_argument('-n', default=2)";
        size(&format!("{parser}\n{code}\nSIZE = p.parse_args().n"), &[], &[])
    };
    assert_eq!(parsed(""), Ok(2));
    assert_eq!(parsed("p.add_argument('file')"), Err("unsupported"));
    assert_eq!(parsed("p.add_argument('-m', required=True)"), Err("unsupported"));
    assert_eq!(parsed("g = p.add_argument_group()\nif gui.wide:\n  g.set_defaults(n=3)"), Err("unknown-module"));
}

#[test]
fn what_abandoned_code_might_have_changed_is_poison() {
    for code in [
        "SIZE = 1\nif gui.wide:\n  SIZE = 2",
        "SIZE = 1\ndef a():\n  global SIZE\n  SIZE = 2\ndef b():\n  a()\ngui.wide and b()",
        "L = [1]\nwhile gui.running:\n  L[0] += 1\nSIZE = L[0]",
        "D = {'a': 1}\ndef load():\n  for f in gui.files():\n    D.update(f)\nload()\nSIZE = D['a']",
        "import numpy as np\nA = np.ones(1, int)\nB = gui.add(A, A, out=A)\nSIZE = A[0]",
        "S = {1}\nS.add(gui.width)\nSIZE = len(S)",
        "def sizes():\n  if gui.wide:\n    yield 2\n  yield 1\nSIZE = next(sizes())",
        "try:\n  import torch\n  SIZE = 1\nexcept ImportError:\n  SIZE = 2",
    ] {
        assert_eq!(size(&format!("import gui\n{code}"), &[], &[]), Err("unknown-module"), "{code}");
    }
    assert_eq!(size("import gui\nL = [1, gui.width]\nprint(L, gui.title)\nSIZE = len(L)", &[], &[]), Ok(2));
}

#[test]
fn evaluation_always_ends() {
    let sum = format!("SIZE = 1{}", " + 1".repeat(100_000));
    for (code, error) in [
        ("SIZE = 's'\nwhile True:\n  SIZE += SIZE", "budget"),
        ("SIZE = len([0] * 10**15)", "budget"),
        ("SIZE = []\nwhile True:\n  SIZE = [[[[SIZE]]]]", "budget"),
        ("L = []\nL.append(L)\nSIZE = L == L", "budget"),
        ("def f():\n  return f()\nSIZE = f()", "recursion"),
        ("SIZE = 9**9**9", "unsupported"),
        (&sum, "syntax"),
    ] {
        assert_eq!(size(code, &[], &[]), Err(error));
    }
}

#[test]
fn the_library_has_every_op_that_asks_for_it() {
    for (&op, &scalar) in itertools::iproduct!(ScalarOp::ALL, Scalar::ALL) {
        // An `f16` has been widened before the library is asked.
        if op.accepts(scalar) && op.is_library(scalar) && scalar != Scalar::F16 {
            let function = library_function(op, scalar);
            ir::verify(&Module::default(), &function).unwrap();
            assert!(!function.body.any(&mut |inst| inst.loc.is_some()));
        }
    }
}
