//! Reads JSON into a plugin's types, with errors that name the field and never its value.

use serde::de::DeserializeOwned;

/// Deserialises `text`. An error leaves the value out, since it may be secret and the message goes into a status.
pub fn json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(|error| explain(&error))
}

fn explain(error: &serde_path_to_error::Error<serde_json::Error>) -> String {
    let message = error.inner().to_string();
    let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(message, _)| message);
    let quotes_value =
        ["invalid type", "invalid value", "unknown variant"].iter().any(|lead| message.starts_with(lead));
    let cause = match message.rsplit_once(", expected ") {
        Some((_, expected)) if quotes_value => format!("expected {expected}"),
        _ => message.to_owned(),
    };
    if error.path().iter().next().is_some() { format!("{}: {cause}", error.path()) } else { cause }
}

#[cfg(test)]
mod tests {
    use crate::Object;

    #[derive(Debug, serde::Deserialize)]
    struct Spec {
        port: u16,
    }

    #[test]
    fn an_error_names_the_field_and_not_the_value() {
        let read = |rest: &str| super::json::<Object<Spec>>(&format!(r#"{{"metadata": {{"name": "a"}}{rest}}}"#));
        assert_eq!(read(r#", "spec": {"port": "hunter2"}"#).unwrap_err(), "spec.port: expected u16");
        assert_eq!(read("").unwrap_err(), "spec: missing field `port`");
        assert_eq!(read(r#", "spec": {"port": 80}"#).unwrap().spec.port, 80);
    }
}
