//! A survey as plain tables.

use super::{Survey, matched, table, title};

pub fn render(sides: &[&Survey]) -> String {
    let mut out = String::new();
    for group in matched(sides) {
        let lines = table(sides, &group);
        let width = lines.iter().map(|line| line.1[0].chars().count()).max().unwrap_or(0);
        out += &format!(
            "{}{}\n",
            if out.is_empty() { "" } else { "\n" },
            title(&group).escape_debug()
        );
        for (label, values) in lines {
            let cells: String = values.iter().map(|value| format!("  {value:width$}")).collect();
            out += format!("  {label:22}{cells}").trim_end();
            out.push('\n');
        }
    }
    out
}
