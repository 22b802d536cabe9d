//! `chart`: the `copy` suite's output as a picture, with a row for each layout.

use anyhow::{Context, Result, ensure};
use std::fmt::Write;
use std::path::Path;

const OURS: &str = "#1f6feb";
const PEERS: [(&str, &str); 5] = [
    ("cuda::copy", "#2da44e"),
    ("torch", "#e5534b"),
    ("cupy", "#8250df"),
    ("jax", "#d4a72c"),
    ("torch.compile", "#57606a"),
];
/// The share of memcpy's speed at the right edge. Marks beyond it are drawn there.
const MOST_SHARE: f64 = 1.1;
// In pixels.
const LEFT: f64 = 170.0;
const PLOT: f64 = 600.0;
const TOP: f64 = 62.0;
const ROW: f64 = 16.0;

/// One layout's speeds, as shares of memcpy's.
struct Case<'a> {
    name: &'a str,
    ours: f64,
    peers: Vec<(&'a str, f64)>,
}

fn parse(text: &str) -> Result<Vec<Case<'_>>> {
    let mut cases = Vec::<Case<'_>>::new();
    for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        let fields: Vec<_> = line.split('\t').map(str::trim).collect();
        let ["copy", name, _, ours, peer, theirs, memcpy] = fields[..] else { continue };
        if ["fused/", "axes/", "call/"].iter().any(|group| name.starts_with(group)) {
            continue;
        }
        let time = |text: &str| {
            let time = text.parse().ok().filter(|time: &f64| time.is_normal() && *time > 0.0);
            time.with_context(|| format!("line {number}: {text:?} is not a time"))
        };
        let peer = if peer.is_empty() { None } else { Some((peer, time(memcpy)? / time(theirs)?)) };
        match cases.last_mut().filter(|case| case.name == name) {
            Some(case) => case.peers.extend(peer),
            None => cases.push(Case {
                name,
                ours: time(memcpy)? / time(ours)?,
                peers: Vec::from_iter(peer),
            }),
        }
    }
    ensure!(!cases.is_empty(), "it has no plain copy of the `copy` suite");
    Ok(cases)
}

fn draw(cases: &[Case<'_>]) -> Result<String, std::fmt::Error> {
    let (width, bottom) = (LEFT + PLOT + 50.0, TOP + ROW * cases.len() as f64);
    let x = |share: f64| (LEFT + PLOT * share.min(MOST_SHARE) / MOST_SHARE).round();
    let mut svg = String::new();
    let size = format!(r#"width="{width}" height="{}""#, bottom + 26.0);
    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">"#
    )?;
    writeln!(svg, r#"<rect {size} fill="white"/>"#)?;
    writeln!(
        svg,
        r#"<text x="{LEFT}" y="22" font-size="14">Strided copies, as a share of memcpy's speed</text>"#
    )?;
    writeln!(
        svg,
        r#"<rect x="{LEFT}" y="37" width="20" height="10" fill="{OURS}" opacity="0.45"/>"#
    )?;
    writeln!(svg, r#"<text x="{}" y="46">warpiter</text>"#, LEFT + 25.0)?;
    for ((peer, color), place) in PEERS.iter().zip(1..) {
        let left = LEFT + 100.0 * f64::from(place);
        writeln!(
            svg,
            r#"<circle cx="{left}" cy="42" r="4" fill="{color}"/><text x="{}" y="46">{peer}</text>"#,
            left + 8.0
        )?;
    }
    for share in [0.0, 0.25, 0.5, 0.75, 1.0] {
        writeln!(svg, r#"<path d="M{} {TOP}V{bottom}" stroke="lightgray"/>"#, x(share))?;
        writeln!(
            svg,
            r#"<text x="{}" y="{}" text-anchor="middle">{share}</text>"#,
            x(share),
            bottom + 15.0
        )?;
    }
    for (case, row) in cases.iter().zip(0..) {
        let (y, name) = (
            TOP + ROW * (f64::from(row) + 0.5),
            case.name.replace('&', "&amp;").replace('<', "&lt;"),
        );
        writeln!(
            svg,
            r#"<text x="{}" y="{}" text-anchor="end">{name}</text>"#,
            LEFT - 6.0,
            y + 4.0
        )?;
        writeln!(
            svg,
            r#"<rect x="{LEFT}" y="{}" width="{}" height="12" fill="{OURS}" opacity="0.45"/>"#,
            y - 6.0,
            x(case.ours) - LEFT
        )?;
        writeln!(
            svg,
            r#"<text x="{}" y="{}" fill="{OURS}">{:.2}</text>"#,
            LEFT + PLOT + 10.0,
            y + 4.0,
            case.ours
        )?;
        for (peer, color) in PEERS {
            if let Some((_, share)) = case.peers.iter().find(|(name, _)| *name == peer) {
                writeln!(svg, r#"<circle cx="{}" cy="{y}" r="3.5" fill="{color}"/>"#, x(*share))?;
            }
        }
    }
    Ok(svg + "</svg>\n")
}

pub(crate) fn write(results: &Path, out: &Path) -> Result<()> {
    let context = || results.display().to_string();
    let text = std::fs::read_to_string(results).with_context(context)?;
    let svg = draw(&parse(&text).with_context(context)?)?;
    std::fs::write(out, svg).with_context(|| out.display().to_string())
}

#[test]
fn bars_and_marks_are_at_their_shares() -> Result<()> {
    let rows = "suite\tcase\ncopy\ta<b\t8\t20\tjax\t40\t11\r\ncopy\ta<b\t8\t20\ttorch\t1\t11\ncopy\taxes/x\t8\t1\t\t\t1\n";
    let svg = draw(&parse(rows)?)?;
    for part in
        ["a&lt;b<", r#"width="300""#, r#"cx="320" cy="70""#, r#"cx="770" cy="70""#, ">0.55<"]
    {
        assert_eq!(svg.matches(part).count(), 1, "{part} in {svg}");
    }
    assert!(
        !svg.contains("axes/x") && parse("copy\ta\t8\t0\t\t\t1").is_err() && parse("").is_err()
    );
    Ok(())
}
