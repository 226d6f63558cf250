//! The rule files beside this one: regular expressions on names.

use regex_lite::Regex;

use super::Result;

/// The columns of each line that is not blank or a comment.
fn lines(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| line.split(' ').collect())
}

/// Replacements that each hold for a range of generations.
pub struct Renames(Vec<(std::ops::RangeInclusive<u32>, Regex, &'static str)>);

impl Renames {
    pub fn parse(text: &'static str) -> Result<Renames> {
        let rule = |columns: Vec<&'static str>| {
            let replacement = columns.get(3).copied().unwrap_or_default();
            Ok((columns[0].parse()?..=columns[1].parse()?, Regex::new(columns[2])?, replacement))
        };
        Ok(Renames(lines(text).map(rule).collect::<Result<_>>()?))
    }

    /// `name` after every rule in turn.
    pub fn apply(&self, name: &str, generation: u32) -> String {
        let rules = self.0.iter().filter(|rule| rule.0.contains(&generation));
        rules.fold(name.to_string(), |name, (_, pattern, new)| {
            pattern.replace(&name, *new).into_owned()
        })
    }

    /// What each matching rule makes of `name`.
    pub fn alternatives(&self, name: &str, generation: u32) -> Vec<String> {
        let rules =
            self.0.iter().filter(|rule| rule.0.contains(&generation) && rule.1.is_match(name));
        rules.map(|(_, pattern, new)| pattern.replace(name, *new).into_owned()).collect()
    }
}

/// Lists of words, each under a pattern.
pub struct Labels(Vec<(Regex, Vec<&'static str>)>);

impl Labels {
    pub fn parse(text: &'static str) -> Result<Labels> {
        let rule =
            |columns: Vec<&'static str>| Ok((Regex::new(columns[0])?, columns[1..].to_vec()));
        Ok(Labels(lines(text).map(rule).collect::<Result<_>>()?))
    }

    pub fn matching(&self, subject: &str) -> impl Iterator<Item = &[&'static str]> {
        self.0.iter().filter(move |rule| rule.0.is_match(subject)).map(|rule| &rule.1[..])
    }
}
