//! The flags of the compiler that this macro runs in.

/// What a crate checks at run time.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Checks {
    pub(crate) overflow: bool,
    pub(crate) debug_assertions: bool,
}

#[derive(Default)]
pub(crate) struct Flags {
    /// Whether there is a command line at all. An editor's macro server has none.
    pub(crate) is_compiler: bool,
    pub(crate) is_optimised: bool,
    pub(crate) is_test: bool,
    pub(crate) features: Vec<String>,
    /// The names of the dependencies.
    pub(crate) externs: Vec<String>,
    /// Each setting of `-C overflow-checks`, and of `-C debug-assertions`, in order.
    pub(crate) overflow_checks: Vec<bool>,
    pub(crate) debug_assertions: Vec<bool>,
}

impl Flags {
    pub(crate) fn own() -> Self {
        let given = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned());
        let arguments = given.flat_map(|argument| {
            match argument.strip_prefix('@').map(std::fs::read_to_string) {
                Some(Ok(file)) => file.lines().map(str::to_owned).collect(),
                _ => vec![argument],
            }
        });
        let (mut flags, mut is_extern) = (Self::default(), false);
        for argument in arguments {
            let library =
                if is_extern { Some(&*argument) } else { argument.strip_prefix("--extern=") };
            is_extern = argument == "--extern";
            if let Some(library) = library {
                // Options such as `priv:` can stand before the name.
                let name = library.split('=').next().and_then(|name| name.rsplit(':').next());
                flags.externs.extend(name.map(str::to_owned));
                continue;
            }
            let option = argument.trim_start_matches("-C").trim_start_matches("--cfg=");
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let is_on = !["off", "no", "n", "false", "0"].contains(&value);
            match &*name.replace('_', "-") {
                "--crate-name" | "--edition" => flags.is_compiler = true,
                "--test" => flags.is_test = true,
                "opt-level" => flags.is_optimised = is_on,
                "feature" => flags.features.push(value.trim_matches('"').to_owned()),
                "overflow-checks" => flags.overflow_checks.push(is_on),
                "debug-assertions" => flags.debug_assertions.push(is_on),
                _ => {}
            }
        }
        flags
    }
}
