//! A project of its own, which cargo builds in several ways: see `tests/outside/project`.
//!
//! Its program prints what each op gives on the CPU, and the constant that the op's PTX has.

use crate::deployment::Result;
use crate::needs_core;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::SystemTime;

const FILES: [(&str, &str); 9] = [
    ("examples/stray.rs", include_str!("../outside/project/stray.rs")),
    ("Cargo.toml", MANIFEST),
    ("src/main.rs", include_str!("../outside/project/main.rs")),
    (
        "physics/Cargo.toml",
        "package = { name = 'physics', edition = '2024' }\nfeatures = { metric = [], fine = [] }",
    ),
    ("physics/src/lib.rs", include_str!("../outside/project/physics.rs")),
    ("base/Cargo.toml", "package = { name = 'base', edition = '2024' }\nfeatures = { area = [] }"),
    ("base/src/lib.rs", include_str!("../outside/project/base.rs")),
    (
        "shapes/Cargo.toml",
        "package = { name = 'shapes', edition = '2024' }\ndependencies.base = { path = '../base', features = ['area'] }",
    ),
    (
        "shapes/src/lib.rs",
        "#![no_std]\npub fn twice(square: base::Square) -> u32 { 2 * square.area() }",
    ),
];

const MANIFEST: &str = r#"
[package]
name = "project"
edition = "2024"

[features]
default = ["metric"]
metric = ["physics/metric"]

[dependencies]
base.path = "base"
half = "2"
physics.path = "physics"
shapes.path = "shapes"
warpiter.path = 'CHECKOUT/host/warpiter'

[workspace]

[profile.dev]
debug = false
incremental = false
panic = "abort"
"#;

/// What `physics` reads when it is built.
const VARIABLE: &str = "PHYSICS_MODE";

struct Project(PathBuf);

impl Project {
    fn new() -> Result<Self> {
        let (dir, checkout) =
            (Path::new(env!("CARGO_TARGET_TMPDIR")).join("project"), env!("CARGO_MANIFEST_DIR"));
        for (name, text) in FILES {
            fs::create_dir_all(dir.join(name).with_file_name(""))?;
            fs::write(dir.join(name), text.replace("CHECKOUT", checkout))?;
        }
        fs::copy(Path::new(checkout).join("Cargo.lock"), dir.join("Cargo.lock"))?;
        Ok(Self(dir))
    }

    fn run(&self, arguments: &str) -> Result<Output> {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["run", "--offline", "--target-dir=target"]).args(arguments.split_whitespace());
        Ok(cargo.current_dir(&self.0).env(VARIABLE, "built").output()?)
    }

    #[track_caller]
    fn prints(&self, arguments: &str, lines: &[&str]) -> Result<()> {
        let output = self.run(arguments)?;
        let [text, errors] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(output.status.success(), "{text}{errors}");
        for line in lines {
            assert!(
                text.lines().any(|own| own == *line),
                "`cargo run {arguments}` did not print `{line}`:\n{text}"
            );
        }
        Ok(())
    }
}

#[test]
fn crates_are_built_for_a_gpu_as_cargo_built_them_for_the_host() -> Result<()> {
    needs_core();
    let project = Project::new()?;
    let overflows = "overflow: no value in the PTX";
    let faults = "faults: BadIndex BadIndex BadOffsets BadOffsets BadEdges OutputTooShort, then 6";
    let always = [
        "area: 270000 on the CPU, 270000 in the PTX",
        "half: patched",
        "printed: (7, 0.50)",
        faults,
    ];
    project.prints(
        "",
        &[&always[..], &["unit: 100000 on the CPU, 100000 in the PTX", overflows]].concat(),
    )?;

    // A crate is not built again for a GPU where it would read something else.
    fs::write(project.0.join("physics/src/new.rs"), format!("// {:?}", SystemTime::now()))?;
    fs::write(project.0.join("src/main.rs"), FILES[2].1)?;
    let mut build = Command::new(env!("CARGO"));
    assert!(
        build
            .args(["build", "--offline", "--target-dir=target"])
            .current_dir(&project.0)
            .env(VARIABLE, "built")
            .output()?
            .status
            .success()
    );
    let changed =
        Command::new(project.0.join("target/debug/project")).env(VARIABLE, "other").output()?;
    fs::remove_file(project.0.join("physics/src/new.rs"))?;
    assert!(
        String::from_utf8_lossy(&changed.stderr)
            .contains("reads the variable PHYSICS_MODE: give it the value")
    );

    // The check of atomics comes with code generation, which the other tests of refusals do not reach.
    let errors = String::from_utf8_lossy(&project.run("--example stray")?.stderr).into_owned();
    assert_eq!(errors.matches("error[").count(), 1, "{errors}");
    assert!(
        errors.contains("give it to `for_each` or a kernel")
            && errors.contains("examples/stray.rs:9:"),
        "{errors}"
    );

    project.prints("--no-default-features", &["unit: 304800 on the CPU, 304800 in the PTX"])?;
    project.prints("--features physics/fine", &["unit: 100001 on the CPU, 100001 in the PTX"])?;

    let manifest = project.0.join("Cargo.toml");
    let more = "\n[profile.dev.package.physics]\noverflow-checks = false\n";
    let changed =
        fs::read_to_string(&manifest)?.replace(r#"["physics/metric"]"#, r#"["physics/fine"]"#);
    fs::write(&manifest, changed + more)?;
    project.prints(
        "",
        &[
            "unit: 304801 on the CPU, 304801 in the PTX",
            "overflow: 199999 on the CPU, 199999 in the PTX",
        ],
    )
}
