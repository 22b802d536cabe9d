//! Runs a typed job, and writes its kernels out if that is asked for.

use super::bundled::Visitor;
use crate::{Result, Stream, lock};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};
use warpiter::Job;
use warpiter::bindings::Pasting;

/// The folder that gets the PTX of each job's kernels, on the CPU too.
static DUMP: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    std::env::var_os("WARPITER_PTX_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from)
});

/// Whether a job on this stream needs its kernels.
pub(super) fn needs_kernels(stream: &Stream) -> bool {
    !stream.is_cpu() || DUMP.is_some()
}

/// What runs a template, once it has its arguments.
#[derive(Clone, Copy)]
pub(super) struct Launcher<'a> {
    pub(super) stream: &'a Stream,
    pub(super) pasting: Option<&'a Pasting>,
    /// Whether the CPU does the job in another way.
    pub(super) is_only_for_gpus: bool,
}

impl<'a> Launcher<'a> {
    /// The launcher of jobs that have no kernel of their own to write out.
    pub(super) fn plain(stream: &'a Stream) -> Self {
        Self { stream, pasting: None, is_only_for_gpus: false }
    }

    pub(super) fn only_on_gpus(self) -> Self {
        Self { is_only_for_gpus: true, ..self }
    }

    pub(super) fn with<A>(self, arguments: A) -> Launch<'a, A> {
        Launch(self, arguments)
    }
}

pub(super) struct Launch<'a, A>(Launcher<'a>, A);

impl<A> Visitor<A> for Launch<'_, A> {
    fn visit<J: Job<Output = ()>>(self, make: impl FnOnce(A) -> J) -> warpiter::Result<()> {
        let Self(Launcher { stream, pasting, is_only_for_gpus }, arguments) = self;
        if let (Some(dir), Some(pasting)) = (&*DUMP, pasting) {
            dump(dir, pasting, J::kernels())?;
        }
        if is_only_for_gpus && stream.is_cpu() {
            Ok(())
        } else {
            make(arguments).run(stream.get()?)
        }
    }
}

#[cold]
fn dump(
    dir: &std::path::Path,
    pasting: &Pasting,
    kernels: Vec<&'static warpiter_device::desc::Desc>,
) -> Result<()> {
    static WRITTEN: Mutex<BTreeSet<u128>> = Mutex::new(BTreeSet::new());
    for desc in kernels.into_iter().filter(|desc| lock(&WRITTEN).insert(desc.id ^ pasting.identity))
    {
        let source = warpiter_compile::Source::new(&desc.into()).map_err(warpiter::Error::from)?;
        let template = warpiter_compile::find(&source).map_err(warpiter::Error::from)?;
        if !template.text().contains("/*run ") {
            continue;
        }
        let ptx = (pasting.paste)(&template)?;
        let file = dir.join(format!("{:032x}.ptx", desc.id ^ pasting.identity));
        std::fs::write(&file, ptx.text())
            .map_err(|error| warpiter::Error::other(format!("{}: {error}", file.display())))?;
    }
    Ok(())
}
