//! Turns a case with a `table` into one case for each row.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};
use serde_saphyr::{Location, Spanned};
use tenon_core::units::show_bytes;
use tenon_core::{json, manifest};

const MAX_ROWS: usize = 1_000;

/// Where the parts of a case are written. A case that is made from a row has no lines of its own.
#[derive(Deserialize)]
struct Layout {
    table: Spanned<Vec<Spanned<Value>>>,
    #[serde(default)]
    given: Vec<Spanned<Value>>,
    steps: Vec<Spanned<Value>>,
}

/// One case as JSON, with the values of a row in place of its placeholders.
pub struct Filled {
    pub case: Value,
    /// Where the row is written.
    pub place: Location,
    pub places_of_given: Vec<Location>,
    pub places_of_steps: Vec<Location>,
}

/// Returns a case for each row of each table in a file's text, and that text with only the cases that have no table.
pub fn expand(text: &str) -> Result<(Vec<Filled>, String)> {
    let documents: Vec<Spanned<Value>> = manifest::documents(text).map_err(anyhow::Error::msg)?;
    let has_table = |document: &Spanned<Value>| document.value.get("table").is_some();
    if !documents.iter().any(has_table) {
        return Ok((Vec::new(), text.into()));
    }
    let layouts: Vec<Layout> = manifest::documents(&only(text, &documents, has_table)).map_err(anyhow::Error::msg)?;
    let others = only(text, &documents, |document| !has_table(document));
    let (mut cases, mut room) = (Vec::new(), manifest::MAX_FILE);
    for (document, Layout { table, given, steps }) in documents.into_iter().filter(has_table).zip(layouts) {
        let (rows, line) = (table.value, table.referenced.line());
        ensure!((1..=MAX_ROWS).contains(&rows.len()), "line {line}: give the table 1 to {MAX_ROWS} rows");
        let mut template = document.value;
        json::object_mut(&mut template).remove("table");
        let places = |parts: &[Spanned<Value>]| parts.iter().map(|part| part.referenced).collect();
        for (index, row) in rows.iter().enumerate() {
            let mut case = fill_in(&template, &row.value, &mut room)
                .with_context(|| format!("line {}: row {} of the table", row.referenced.line(), index + 1))?;
            let row_number = if case["name"] == template["name"] { format!(" (row {})", index + 1) } else { "".into() };
            make_name_text(&mut case, &row_number);
            let filled_steps = case.get_mut("steps").and_then(Value::as_array_mut).into_iter().flatten();
            filled_steps.for_each(|step| make_name_text(step, ""));
            let (places_of_given, places_of_steps) = (places(&given), places(&steps));
            cases.push(Filled { case, place: row.referenced, places_of_given, places_of_steps });
        }
    }
    Ok((cases, others))
}

/// Empties the lines of the documents that are not wanted, so that the others keep their line numbers.
fn only(text: &str, documents: &[Spanned<Value>], is_wanted: impl Fn(&Spanned<Value>) -> bool) -> String {
    let (mut documents, mut is_in_wanted) = (documents.iter().peekable(), true);
    let lines = (1..).zip(text.split_inclusive('\n')).map(|(number, line)| {
        let Some(opened) = documents.next_if(|document| document.referenced.line() <= number) else {
            return if is_in_wanted || line.starts_with("---") { line } else { "\n" };
        };
        is_in_wanted = is_wanted(opened);
        if is_in_wanted { line } else { "---\n" }
    });
    lines.collect()
}

/// A name may be a placeholder that stands for a number.
fn make_name_text(named: &mut Value, suffix: &str) {
    if let Some(name) = as_text(&named["name"]) {
        named["name"] = format!("{name}{suffix}").into();
    }
}

fn fill_in(case: &Value, row: &Value, room: &mut usize) -> Result<Value> {
    let values = row.as_object().context("a row must be a map, such as {who: Ada}")?;
    let mut row = Row { values, unused: values.keys().map(String::as_str).collect(), room };
    let filled = row.value(case)?;
    // A misspelt column would otherwise leave an expectation unchecked.
    match row.unused.first() {
        Some(column) => bail!("the case has no $({column}): use that column, or remove it"),
        None => Ok(filled),
    }
}

/// One row while its values are being put into a case.
struct Row<'a> {
    values: &'a Map<String, Value>,
    unused: Vec<&'a str>,
    /// The bytes that the file's cases may still grow by.
    room: &'a mut usize,
}

impl<'a> Row<'a> {
    fn value(&mut self, template: &Value) -> Result<Value> {
        self.spend(size_of::<Value>())?;
        Ok(match template {
            Value::String(text) => match placeholder(text) {
                Some((column, "")) => self.cell(column)?.clone(),
                _ => self.text(text)?.into(),
            },
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect::<Result<_>>()?,
            Value::Object(fields) => {
                let fields = fields.iter().map(|(key, value)| Ok((self.text(key)?, self.value(value)?)));
                Value::Object(fields.collect::<Result<_>>()?)
            }
            other => other.clone(),
        })
    }

    fn text(&mut self, template: &str) -> Result<String> {
        self.spend(template.len())?;
        let (mut filled, mut rest) = (String::new(), template);
        while let Some(start) = rest.find('$') {
            filled.push_str(&rest[..start]);
            rest = &rest[start..];
            if let Some((column, after)) = placeholder(rest) {
                let text = as_text(self.cell(column)?);
                filled += &text
                    .with_context(|| format!("{column} is not text or a number, so $({column}) must stand alone"))?;
                rest = after;
            } else if let Some(after) = rest.strip_prefix("$$(") {
                filled.push_str("$(");
                rest = after;
            } else {
                filled.push('$');
                rest = &rest[1..];
            }
        }
        Ok(filled + rest)
    }

    fn cell(&mut self, column: &str) -> Result<&'a Value> {
        let missing = || anyhow!("it has no {column}: add that column, or write $$({column}) for the text $({column})");
        let cell = self.values.get(column).ok_or_else(missing)?;
        self.unused.retain(|unused| *unused != column);
        self.spend(json::compact(cell).len()).map(|()| cell)
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        let too_large = || anyhow!("the file's cases grow past {}: split it", show_bytes(manifest::MAX_FILE));
        *self.room = self.room.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }
}

/// If `text` starts with `$(column)`, returns the column and the text after it.
fn placeholder(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix("$(")?;
    let end = inside.find(|letter: char| !letter.is_alphanumeric() && !"_-".contains(letter)).filter(|end| *end > 0)?;
    Some((&inside[..end], inside[end..].strip_prefix(')')?))
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cases(table: &str, step: &str) -> Result<Vec<Value>, String> {
        let filled = expand(&format!("name: a\ntable: {table}\nsteps: [{step}]")).map_err(|error| format!("{error:#}"));
        Ok(filled?.0.into_iter().map(|filled| filled.case).collect())
    }

    #[test]
    fn a_placeholder_alone_keeps_its_type_and_one_in_text_or_a_key_becomes_text() {
        let filled =
            cases("[{count: 2, all: [x], who: $(count)}]", "{a: $(count), b: $(all), k-$(count): $(who)/$(count)}");
        assert_eq!(filled.unwrap()[0]["steps"][0], json!({"a": 2, "b": ["x"], "k-2": "$(count)/2"}));
    }

    #[test]
    fn other_dollar_signs_stay_as_they_are() {
        let filled = cases("[{who: é}]", "{$any: '$$(POD) $5 $(a b) $() $(who)$'}");
        assert_eq!(filled.unwrap()[0]["steps"][0], json!({"$any": "$(POD) $5 $(a b) $() é$"}));
    }

    #[test]
    fn each_row_gets_a_name_and_a_case_with_no_table_is_left_alone_on_its_line() {
        let rows = "table: [{who: 1}, {who: b}]\nsteps: [{name: $(who)}]";
        let text =
            format!("# first\nname: $(who)\n{rows}\n--- {{name: $(x)}}\n---\nname: plain\n{rows}\n---\n\nname: z");
        let (filled, others) = expand(&text).unwrap();
        let names: Vec<_> = filled.iter().map(|filled| filled.case["name"].clone()).collect();
        assert_eq!(names, ["1", "b", "plain (row 1)", "plain (row 2)"]);
        assert_eq!((&filled[0].case["steps"][0]["name"], filled[2].place.line()), (&json!("1"), 8));
        let others = manifest::documents::<Spanned<Value>>(&others).unwrap();
        let others: Vec<_> = others.into_iter().map(|other| (other.value, other.referenced.line())).collect();
        assert_eq!(others, [(json!({"name": "$(x)"}), 5), (json!({"name": "z"}), 12)]);
    }

    #[test]
    fn a_mistake_names_its_row_and_its_cure() {
        let wide = format!("[{{who: {}}}]", "x".repeat(1 << 20));
        for (table, step, words) in [
            ("[{who: a}, {how: b}]", "$(who)", "line 2: row 2 of the table: it has no who: add that column"),
            ("[{who: a, text: b}]", "$(who)", "the case has no $(text)"),
            ("[{who: [a]}]", "to $(who)", "must stand alone"),
            ("[a]", "$(who)", "a row must be a map"),
            ("[]", "$(who)", "1 to 1000 rows"),
            (&wide, &"$(who)".repeat(40), "split it"),
        ] {
            let error = cases(table, step).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }
}
