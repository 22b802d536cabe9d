//! The description of a crate and of all that its build needs, as cargo builds it for the host.

use super::graph::{Edge, Graph, Unit};
use super::manifest::Manifest;
use super::sources::Sources;
use super::{Result, hosted, rustc};
use crate::unit;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

/// The crates that every kernel is built with: each one's package, the start of its versions, and its path there.
const PROVIDED: [[&str; 3]; 4] = [
    ["half", "2.", "::half"],
    ["libm", "0.2.", "::std::libm"],
    ["num-complex", "0.4.", "::num_complex"],
    ["num-traits", "0.2.", "::num_traits"],
];

/// Where a crate's code runs.
#[derive(Clone, Copy, PartialEq)]
enum Runs {
    InKernels,
    /// In a build script or a procedural macro.
    InTheBuild,
}

/// Declares a constant for each crate, as several can depend on one.
struct Describer<'a> {
    graph: &'a Graph,
    done: Vec<(usize, Runs)>,
    constants: TokenStream,
}

fn provided(unit: &Unit) -> Option<&'static str> {
    let (name, version) = unit.package();
    let is_it = |row: &&[&str; 3]| row[0] == name && version.starts_with(row[1]);
    PROVIDED.iter().find(is_it).filter(|_| unit.is_from_a_registry()).map(|row| row[2])
}

impl Describer<'_> {
    /// The constant that describes unit `index`.
    fn constant(&mut self, index: usize, runs: Runs) -> Result<Ident> {
        let unit = &self.graph.units[index];
        let runs = if unit.is_a_macro() { Runs::InTheBuild } else { runs };
        let known = self.done.iter().position(|&done| done == (index, runs));
        if known.is_none() {
            let support = unit::support();
            let described = match provided(unit).filter(|_| runs == Runs::InKernels) {
                Some(path) => quote!(#support::text!(#path)),
                None => self.describe(unit, runs)?,
            };
            let name = format_ident!("__CRATE{}", self.done.len());
            self.constants.extend(quote!(const #name: &#support::Desc = #described;));
            self.done.push((index, runs));
        }
        Ok(format_ident!("__CRATE{}", known.unwrap_or(self.done.len() - 1)))
    }

    /// Each dependency's table in the manifest, its name, and its description.
    fn dependencies(
        &mut self,
        manifest: &Manifest,
        kind: &str,
        edges: &[&Edge],
        runs: Runs,
    ) -> Result<Vec<TokenStream>> {
        let (support, mut entries) = (unit::support(), Vec::new());
        for Edge { index, extern_crate_name: name } in edges {
            let described = self.constant(*index, runs)?;
            for table in manifest.tables_with(kind, name, self.graph.units[*index].package().0) {
                entries.push(quote!(#support::list!(#support::text!(#table), #support::text!(#name), #described)));
            }
        }
        Ok(entries)
    }

    fn describe(&mut self, unit: &Unit, runs: Runs) -> Result<TokenStream> {
        let (graph, support, (package, version)) = (self.graph, unit::support(), unit.package());
        let manifest = Manifest::above(&unit.target.src_path)?;
        if !graph.is_known
            && manifest
                .features()
                .any(|name| name != "default" && !hosted::FEATURES.contains(&name))
        {
            return Err(format!(
                "the features of `{package}` cannot be known, as cargo's command line is out of this compiler's sight: build \
                 with `cargo build` or its kin, and with no RUSTC_WRAPPER that compiles in a server"
            ));
        }
        let script = graph.script_of(unit);
        let sources = Sources::read(manifest.dir(), unit, script)?;
        let mut edges: Vec<_> = graph.libraries_of(unit).collect();
        let mut features: Vec<_> = unit.features.iter().map(String::as_str).collect();
        if runs == Runs::InKernels && features.iter().any(|name| hosted::FEATURES.contains(name)) {
            // The published crates that only `std` and `alloc` bring in stay behind with those.
            let brought = manifest.only_enabled_by(&hosted::FEATURES, &features);
            let stays = |edge: &&Edge| {
                let other = &graph.units[edge.index];
                brought.iter().any(|key| key.replace('-', "_") == edge.extern_crate_name)
                    && provided(other).is_none()
                    && (!other.is_local() || other.is_a_macro() || graph.script_of(other).is_some())
            };
            let (behind, kept): (Vec<_>, Vec<_>) = edges.iter().copied().partition(stays);
            let is_behind = |key: &&str| {
                behind.iter().any(|edge| key.replace('-', "_") == edge.extern_crate_name)
            };
            let dropped: Vec<_> =
                brought.iter().copied().filter(is_behind).chain(hosted::FEATURES).collect();
            if !sources.code().any(|text| hosted::changes_meaning(text, &dropped)) {
                features.retain(|name| !dropped.contains(name));
                edges = kept;
            }
        }
        let mut dependencies = self.dependencies(&manifest, "dependencies", &edges, runs)?;
        if let Some(script) = script {
            let edges: Vec<_> = graph.libraries_of(script).collect();
            dependencies.extend(self.dependencies(
                &manifest,
                "build-dependencies",
                &edges,
                Runs::InTheBuild,
            )?);
        }
        let kind = match runs {
            Runs::InTheBuild if unit.is_a_macro() => "macro",
            Runs::InTheBuild => "tool",
            Runs::InKernels => "library",
        };
        let texts = [
            kind,
            package,
            version,
            &unit.target.name.replace('-', "_"),
            &unit.target.edition,
            &sources.name_of(&unit.target.src_path),
            &script.map(|script| sources.name_of(&script.target.src_path)).unwrap_or_default(),
            &features.join(" "),
        ];
        let rustc::Checks { overflow, debug_assertions } = graph.checks(unit);
        let origin = sources.describe(unit)?;
        let variables = sources.variables(runs == Runs::InKernels);
        let (dependencies, variables) = (long_list(&dependencies), long_list(&variables));
        Ok(quote! {
            #support::list!(
                #support::CRATE,
                #(#support::text!(#texts),)*
                #support::number!(#support::flags(#overflow, #debug_assertions)),
                #origin,
                #variables,
                #dependencies
            )
        })
    }
}

/// A list in parts. Lists nest for each element, so a long one would be past the macros' depth.
pub(super) fn long_list(entries: &[TokenStream]) -> TokenStream {
    let support = unit::support();
    let parts = entries.chunks(32).map(|part| quote!(#support::list!(#(#part),*)));
    quote!(#support::list!(#(#parts),*))
}

/// The text of an expression that describes the library in unit `index`.
pub(super) fn library(graph: &Graph, index: usize) -> Result<String> {
    let mut describer = Describer { graph, done: Vec::new(), constants: TokenStream::new() };
    let (last, constants) = (describer.constant(index, Runs::InKernels)?, describer.constants);
    Ok(quote!({ #constants #last }).to_string())
}
