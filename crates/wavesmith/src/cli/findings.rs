//! The output of `check`: text, JSON or SARIF.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::{Value, json};
use wavesmith::{Finding, Place, Report};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// SARIF 2.1.0, for code review tools
    Sarif,
}

#[derive(Default, serde::Serialize)]
struct Totals {
    files: usize,
    routines: usize,
    instructions: usize,
    errors: BTreeMap<&'static str, usize>,
    warnings: BTreeMap<&'static str, usize>,
}

impl Totals {
    fn of(reports: &[Report]) -> Totals {
        let mut totals = Totals { files: reports.len(), ..Totals::default() };
        for report in reports {
            totals.routines += report.routines;
            totals.instructions += report.instructions;
            for (all, own) in
                [(&mut totals.errors, &report.errors), (&mut totals.warnings, &report.warnings)]
            {
                own.iter().for_each(|(rule, count)| *all.entry(rule).or_default() += count);
            }
        }
        totals
    }
}

pub fn render(reports: &[Report], format: Format) -> String {
    let findings: Vec<&Finding> = reports.iter().flat_map(|report| &report.findings).collect();
    let totals = Totals::of(reports);
    match format {
        Format::Text => text(&findings, &totals),
        Format::Json => format!("{:#}\n", json!({ "findings": findings, "totals": totals })),
        Format::Sarif => format!("{:#}\n", sarif(&findings)),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn text(findings: &[&Finding], totals: &Totals) -> String {
    let mut text: String = findings.iter().map(|finding| format!("{finding}\n")).collect();
    for (level, counts) in [("error", &totals.errors), ("warning", &totals.warnings)] {
        counts.iter().for_each(|(rule, count)| _ = writeln!(text, "{count:>8} {level}[{rule}]"));
    }
    let _ = writeln!(
        text,
        "{} and {} in {} of {} in {}",
        counted(totals.errors.values().sum(), "error"),
        counted(totals.warnings.values().sum(), "warning"),
        counted(totals.instructions, "instruction"),
        counted(totals.routines, "routine"),
        counted(totals.files, "file"),
    );
    text
}

fn sarif(findings: &[&Finding]) -> Value {
    let used =
        wavesmith::rules().filter(|(id, _)| findings.iter().any(|finding| finding.rule == *id));
    let rules: Vec<Value> = used
        .map(|(id, summary)| {
            let help = wavesmith::explain(id).unwrap_or_default();
            json!({ "id": id, "shortDescription": { "text": summary }, "help": { "text": help } })
        })
        .collect();
    let driver =
        json!({ "name": "wavesmith", "version": env!("CARGO_PKG_VERSION"), "rules": rules });
    let results: Vec<Value> = findings.iter().map(|finding| sarif_result(finding)).collect();
    json!({ "version": "2.1.0", "runs": [{ "tool": { "driver": driver }, "results": results }] })
}

fn sarif_result(finding: &Finding) -> Value {
    let missing = finding.missing.iter().map(|missing| format!(" It {missing}."));
    let message =
        format!("{}.{} Fix: {}.", finding.message, missing.collect::<String>(), finding.fix);
    let steps = finding.first.iter().chain(&finding.path).chain([&finding.second]);
    let steps: Vec<Value> =
        steps.map(|place| json!({ "location": sarif_location(place) })).collect();
    let calls = finding.second.expanded_from.iter().map(|(file, line)| {
        let place =
            json!({ "artifactLocation": { "uri": uri(file) }, "region": { "startLine": line } });
        json!({ "physicalLocation": place, "message": { "text": "expanded from here" } })
    });
    json!({
        "ruleId": finding.rule,
        "level": if finding.is_error { "error" } else { "warning" },
        "message": { "text": message },
        "locations": [sarif_location(&finding.second)],
        "relatedLocations": calls.collect::<Vec<_>>(),
        "codeFlows": [{ "threadFlows": [{ "locations": steps }] }],
    })
}

fn sarif_location(place: &Place) -> Value {
    let mut physical = json!({ "artifactLocation": { "uri": uri(&place.file) } });
    match place.line {
        Some(line) => physical["region"] = json!({ "startLine": line }),
        None => physical["address"] = json!({ "absoluteAddress": place.address }),
    }
    json!({ "physicalLocation": physical, "message": { "text": place.text } })
}

fn uri(path: &str) -> String {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    percent_encoding::utf8_percent_encode(path, ESCAPED).to_string()
}
