//! The page that lists a campaign's findings.

use super::{Finding, Folder};
use std::collections::HashMap;

const STYLE: &str = "body{font:15px system-ui,sans-serif;margin:2em;color-scheme:light dark}\
    table{border-collapse:collapse}td,th{border-top:1px solid #8886;padding:.5em;text-align:left;vertical-align:top}\
    pre{white-space:pre-wrap;max-width:70em}";

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn row(finding: &Finding, hits: usize) -> String {
    let Finding { name, failure, compiler, seed, transformations, reduced_instructions, .. } = finding;
    let link = |file: &str, text: &str| format!("<a href=\"findings/{}/{file}\">{text}</a>", escape(name));
    let mut files =
        ["original.spv", "variant.spv", "variant.diff", "reproduce.sh"].map(|file| link(file, file)).to_vec();
    files.extend(reduced_instructions.map(|size| link("reduced.spv", &format!("reduced.spv ({size} instructions)"))));
    let headline = failure.signature.as_deref().or(failure.detail.lines().next()).unwrap_or_default();
    let cells = [
        escape(name),
        hits.to_string(),
        format!(
            "<details><summary>{}</summary><pre>{}</pre></details><code>{}</code>",
            escape(headline),
            escape(&failure.detail),
            escape(compiler.as_deref().unwrap_or_default())
        ),
        escape(seed),
        if transformations.is_empty() { "none".into() } else { escape(&transformations.join(", ")) },
        files.join("<br>"),
    ];
    format!("<tr><td>{}</td></tr>\n", cells.join("</td><td>"))
}

pub(super) fn html(folder: &Folder) -> String {
    let mut hits: HashMap<&str, usize> = HashMap::new();
    folder.trials.values().flat_map(|trial| &trial.findings).for_each(|name| *hits.entry(name).or_default() += 1);
    let mut findings: Vec<&Finding> = folder.findings().collect();
    findings.sort_by_key(|finding| (finding.failure.kind, finding.trial));
    let rows: String =
        findings.iter().map(|&finding| row(finding, hits.get(&*finding.name).copied().unwrap_or(1))).collect();
    let (compilers, device) = folder.settings.as_ref().map_or((&[][..], ""), |it| (&it.compilers[..], &it.device[..]));
    let compilers: String =
        compilers.iter().map(|compiler| format!("<p>Compiler: <code>{}</code></p>\n", escape(compiler))).collect();
    let table = format!(
        "<table>\n<tr><th>Finding</th><th>Failures</th><th>What happens</th><th>Seed</th>\
         <th>Transformations left</th><th>Files</th></tr>\n{rows}</table>\n"
    );
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>spirel hunt</title>\n<style>{STYLE}</style>\n\
         <h1>Findings: {}</h1>\n{compilers}<p>Variants: {}, of which {} had their results compared. Device: {}.</p>\n{}</html>\n",
        findings.len(),
        folder.trial_count(),
        folder.compared_count(),
        escape(device),
        if findings.is_empty() { "" } else { &table },
    )
}
