//! Strings that are written in a language of their own: URLs, durations and CEL.

use cel::parser::pratt_parser::{Lexer, PrattParser, TokenKind};
use http::Uri;

use super::duration::Duration;
use super::field::Field;

/// The parser limits brackets but not chains such as `a + a + …`, each link of which takes stack.
const CEL_OPERATORS: usize = 500;

/// Empty, or an absolute URL.
pub fn url(field: &Field) -> String {
    let text = field.text();
    if !text.is_empty() && !text.parse().is_ok_and(|uri| is_web_address(&uri)) {
        field.refuse("must be an absolute http or https URL");
    }
    text
}

fn is_web_address(uri: &Uri) -> bool {
    let (Some("http" | "https"), Some(authority)) = (uri.scheme_str(), uri.authority()) else { return false };
    // `Uri` takes any text for a port.
    let has_no_port = authority.as_str().ends_with(authority.host());
    !authority.host().is_empty() && (has_no_port || authority.port_u16().is_some())
}

/// Zero if it is absent.
pub fn duration(field: &Field) -> Duration {
    let duration = Duration::parse(&field.text());
    if duration.is_none() && field.is_given() {
        field.refuse("must be a duration in h, m, s, ms, us or ns, such as 1h30m");
    }
    duration.unwrap_or(Duration::ZERO)
}

/// `None` if it is empty. It is parsed and never evaluated.
pub fn cel(field: &Field) -> Option<String> {
    let text = Some(field.text()).filter(|text| !text.is_empty())?;
    if let Err(rule) = parse_cel(&text) {
        field.refuse(&rule);
    }
    Some(text)
}

fn parse_cel(text: &str) -> Result<(), String> {
    if chaining_operators(text) > CEL_OPERATORS {
        return Err(format!("has more than {CEL_OPERATORS} operators: split it into variables"));
    }
    // The crate's ANTLR parser would build its tables anew in every call, since each gets a fresh instance.
    let parser = PrattParser::new().enable_optional_syntax(true).enable_ident_escape_syntax(true);
    // The parser's own words quote the expression.
    parser.parse(text).map(drop).map_err(|failure| match failure.errors.first() {
        Some(error) if error.msg.starts_with("expression recursion limit") => "is nested too deeply: flatten it".into(),
        Some(error) if error.pos.0 > 0 => {
            format!("is not valid CEL, at its line {}, column {}", error.pos.0, error.pos.1)
        }
        _ => "is not valid CEL".into(),
    })
}

fn chaining_operators(text: &str) -> usize {
    use TokenKind::*;
    let mut lexer = Lexer::new(text);
    let tokens = std::iter::repeat_with(|| lexer.lex().kind).take(text.len()).take_while(|kind| *kind != TokEnd);
    let chains = |kind: &TokenKind| {
        matches!(kind, TokDot | TokLeftBracket | TokQuestion | TokIn)
            || matches!(kind, TokPlus | TokMinus | TokAsterisk | TokSlash | TokPercent)
            || matches!(
                kind,
                TokEqualEqual | TokExclamationEqual | TokLess | TokLessEqual | TokGreater | TokGreaterEqual
            )
    };
    tokens.filter(chains).count()
}
