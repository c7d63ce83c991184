//! What `write` produces, `parse` reads back; anything else is an error.

use qdc_bundle::*;

type Payloads = Vec<(Target, Vec<u8>)>;

fn index() -> Index {
    let vector = Element { scalar: Scalar::F32, shape: vec![3] };
    let params = vec![
        Param { name: "wind".into(), element: vector.clone(), kind: ParamKind::Value },
        Param { name: "x".into(), element: vector.clone(), kind: ParamKind::Array { rank: 1, written: true } },
    ];
    let args = vec![
        Operand::Value { param: 0, component: 2 },
        Operand::Address { param: 1 },
        Operand::Extent { param: 1, axis: 0 },
        Operand::Field { field: 0 },
        Operand::Scratch { offset: 0 },
    ];
    let returns = Returns::One(Scalar::F64.into());
    let formulas = vec![
        Formula::Extent(Extent { name: "n".into(), default: 3 }),
        Formula::Int(2),
        Formula::Apply(Operation::Add, [0, 1]),
    ];
    Index {
        formulas,
        fields: vec![Field {
            name: "grid".into(),
            exported: true,
            element: vector,
            shape: vec![4, 5],
            formulas: vec![None, Some(2)],
            offset: vec![0, -2],
        }],
        entries: vec![Entry {
            signature: Signature { name: "step".into(), doc: "Moves.".into(), declared: Vec::new(), params, returns },
            structs: Default::default(),
            plan: Plan {
                scratch_bytes: 8,
                registers: 1,
                steps: vec![Step::Launch { task: 0, args, footprint: None }],
                results: vec![Operand::Register(0)],
            },
        }],
        tasks: vec![Task {
            symbol: "step0".into(),
            source: "a.py:3".into(),
            kind: TaskKind::Parallel { cost: None },
            size: None,
        }],
        ..Index::default()
    }
}

fn payloads() -> Payloads {
    let payload = |&level: &VectorLevel| {
        (Target::Cpu { triple: "x86_64-unknown-linux-gnu".into(), level }, level.name().as_bytes().to_vec())
    };
    Architecture::X86_64.levels().iter().map(payload).collect()
}

fn read(file: &[u8]) -> Result<(Index, Payloads), Error> {
    let bundle = Bundle::parse(file)?;
    let payloads = bundle.payloads().iter().map(|payload| Ok((payload.target().clone(), payload.bytes()?.to_vec())));
    Ok((bundle.index().clone(), payloads.collect::<Result<_, Error>>()?))
}

#[test]
fn a_bundle_reads_back() {
    assert_eq!(read(&write(&index(), &payloads())), Ok((index(), payloads())));
}

#[test]
fn a_wrong_length_is_noticed_before_any_payload_is_read() {
    let mut file = write(&index(), &payloads());
    for length in 0..file.len() {
        assert_eq!(Bundle::parse(&file[..length]).unwrap_err(), Error::Truncated, "at {length} bytes");
    }
    file.push(0);
    assert!(matches!(Bundle::parse(&file), Err(Error::Damaged(_))));
}

#[test]
fn every_flipped_bit_is_noticed() {
    let file = write(&index(), &payloads());
    for bit in 0..file.len() * 8 {
        let mut damaged = file.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(read(&damaged).is_err(), "bit {bit}");
    }
}

#[test]
fn damage_to_one_payload_leaves_the_others_usable() {
    let mut file = write(&index(), &payloads());
    *file.last_mut().unwrap() ^= 1;
    let bundle = Bundle::parse(&file).unwrap();
    let usable: Vec<_> = bundle.payloads().iter().map(|payload| payload.bytes().is_ok()).collect();
    assert_eq!(usable, [true, true, false]);
}

#[test]
fn other_files_and_newer_versions_are_named_as_such() {
    assert_eq!(read(b"import quadrants as qd\n"), Err(Error::NotABundle));
    let mut file = write(&index(), &[]);
    file[8] = 7;
    assert_eq!(read(&file), Err(Error::NewerVersion { found: 7, supported: FORMAT_VERSION }));
}

#[track_caller]
fn refused(words: &str, spoil: impl FnOnce(&mut Index)) {
    let mut index = index();
    spoil(&mut index);
    match read(&write(&index, &[])) {
        Err(Error::InvalidIndex(message)) => assert!(message.contains(words), "{message}"),
        other => panic!("{other:?}"),
    }
}

#[test]
fn each_rule_of_the_index_is_enforced() {
    refused("two fields", |index| index.fields.push(index.fields[0].clone()));
    refused("two entries", |index| index.entries.push(index.entries[0].clone()));
    refused("too large", |index| index.fields[0].shape = vec![1 << 31, 1]);
    refused("too large", |index| index.fields[0].shape = vec![0, 1 << 30, 1 << 30, 1 << 30]);
    refused("indices overflow", |index| index.fields[0].offset[0] = i32::MAX);
    refused("two extents", |index| index.formulas.push(index.formulas[0].clone()));
    refused("does not come before", |index| index.formulas[1] = Formula::Convert(Scalar::I32, 1));
    refused("formula that does not exist", |index| index.fields[0].formulas[0] = Some(3));
    refused("`assert 0` does not hold", |index| index.formulas.extend([Formula::Int(0), Formula::Assert(3, None)]));
    refused("1 formulas", |index| index.fields[0].formulas.truncate(1));
    refused("not what its formulas give", |index| index.formulas[1] = Formula::Int(3));
    refused("`n + 0.0` is 3.0", |index| index.formulas[1] = Formula::Real(0));
    for shape in [vec![0], vec![1, 1, 1], vec![u32::MAX, u32::MAX]] {
        refused("element", |index| index.entries[0].signature.params[1].element.shape = shape);
    }
    refused("task: 0", |index| index.tasks.clear());
    refused("operands for 0", |index| index.entries[0].plan.results.clear());
    refused("Register(0)", |index| index.entries[0].plan.registers = 0);
    refused("1 offsets", |index| index.fields[0].offset.truncate(1));
    refused("no earlier type", |index| {
        index.structs.push(Struct { name: "Loop".into(), members: vec![("inner".into(), Member::Struct(0))] });
    });
    refused("a type that does not exist", |index| _ = index.entries[0].structs.insert("x".into(), 0));
    refused("the log", |index| index.log.field = Some(0));
    for step in [
        Step::Move { value: Operand::Constant(0), to: 1 },
        Step::Jump { unless: Operand::Constant(0), target: 3 },
        Step::Say { message: 0, args: Vec::new() },
        Step::Drain,
    ] {
        refused(&format!("{step:?}"), |index| index.entries[0].plan.steps.push(step));
    }
    for operand in [
        Operand::Value { param: 0, component: 3 },
        Operand::Value { param: 1, component: 0 },
        Operand::Address { param: 0 },
        Operand::Address { param: 2 },
        Operand::Extent { param: 1, axis: 1 },
        Operand::Field { field: 1 },
        Operand::Scratch { offset: 9 },
        Operand::Formula { formula: 3 },
    ] {
        let steps = vec![Step::Launch { task: 0, args: vec![operand], footprint: None }];
        refused(&format!("{operand:?}"), |index| index.entries[0].plan.steps = steps);
    }
}
