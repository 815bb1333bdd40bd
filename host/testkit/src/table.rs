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
    name: Spanned<Value>,
    table: Option<Spanned<Vec<Spanned<Value>>>>,
    #[serde(default)]
    given: Vec<Spanned<Value>>,
    steps: Vec<Spanned<Value>>,
}

/// One case as JSON, with the values of a row in place of its placeholders.
pub struct Filled {
    pub case: Value,
    /// Where the row is written, or the name if the case has no table.
    pub place: Location,
    pub places_of_given: Vec<Location>,
    pub places_of_steps: Vec<Location>,
}

/// Returns each case in a file's text, with one for each row of a table. Returns `None` if no case has a table.
pub fn expand(text: &str) -> Result<Option<Vec<Filled>>> {
    let documents: Vec<Value> = manifest::documents(text).map_err(anyhow::Error::msg)?;
    if documents.iter().all(|document| document.get("table").is_none()) {
        return Ok(None);
    }
    let layouts: Vec<Layout> = manifest::documents(text).map_err(anyhow::Error::msg)?;
    let (mut cases, mut room) = (Vec::new(), manifest::MAX_FILE);
    for (mut document, Layout { name, table, given, steps }) in documents.into_iter().zip(layouts) {
        let places = |parts: &[Spanned<Value>]| parts.iter().map(|part| part.referenced).collect();
        let filled =
            |case, place| Filled { case, place, places_of_given: places(&given), places_of_steps: places(&steps) };
        let Some(Spanned { value: rows, referenced, .. }) = table else {
            cases.push(filled(document, name.referenced));
            continue;
        };
        ensure!(
            (1..=MAX_ROWS).contains(&rows.len()),
            "line {}: give the table 1 to {MAX_ROWS} rows",
            referenced.line()
        );
        json::object_mut(&mut document).remove("table");
        for (index, row) in rows.iter().enumerate() {
            let mut case = fill_in(&document, &row.value, &mut room)
                .with_context(|| format!("line {}: row {} of the table", row.referenced.line(), index + 1))?;
            let stated = as_text(&case["name"]).unwrap_or_default();
            let names_row = case["name"] != document["name"];
            case["name"] = if names_row { stated } else { format!("{stated} (row {})", index + 1) }.into();
            cases.push(filled(case, row.referenced));
        }
    }
    Ok(Some(cases))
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
        Ok(filled?.unwrap().into_iter().map(|filled| filled.case).collect())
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
    fn each_row_gets_a_name_and_a_case_with_no_table_is_left_alone() {
        let rows = "table: [{who: 1}, {who: b}]\nsteps: [$(who)]";
        let text = format!("name: $(who)\n{rows}\n---\nname: plain\n{rows}\n---\nname: $(x)\nsteps: []");
        let names: Vec<_> = expand(&text).unwrap().unwrap().iter().map(|filled| filled.case["name"].clone()).collect();
        assert_eq!(names, ["1", "b", "plain (row 1)", "plain (row 2)", "$(x)"]);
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
