//! Finds the next page of a list from a reply's headers.

use super::response::Response;

/// Returns the URL of the page after `url`, or `None` after the last. `count` is the number of items so far, unless this
/// page was empty. The error completes a sentence about the request.
pub fn next(url: &str, response: &Response, count: Option<usize>) -> Result<Option<String>, &'static str> {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    if let Some(link) = next_link(response) {
        // A server names itself by an address that the plugin does not know, so only the link's query is taken.
        let next = link.split_once('?').map(|(_, next)| next).filter(|next| *next != query);
        let next = next.ok_or("has a link to its next page with no new query: follow it with read")?;
        return Ok(Some(format!("{path}?{next}")));
    }
    let total = response.header("x-total-count").and_then(|total| total.parse::<usize>().ok());
    if count.zip(total).is_none_or(|(count, total)| count >= total) {
        return Ok(None);
    }
    let parameters = || query.split('&').filter(|parameter| !parameter.is_empty());
    let page = parameters().find_map(|parameter| parameter.strip_prefix("page=")?.parse::<u64>().ok()).unwrap_or(1);
    let others: String = parameters().filter(|it| !it.starts_with("page=")).map(|it| format!("{it}&")).collect();
    Ok(Some(format!("{path}?{others}page={}", page + 1)))
}

fn next_link(response: &Response) -> Option<&str> {
    let headers = response.headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("link"));
    let mut links = headers.flat_map(|(_, value)| value.split('<')).filter_map(|link| link.split_once('>'));
    let is_next = |parameter: &str| {
        let relations = parameter.split_once('=').filter(|(name, _)| name.trim() == "rel");
        relations.is_some_and(|(_, relations)| relations.split([' ', '"', ',']).any(|relation| relation == "next"))
    };
    links.find(|(_, parameters)| parameters.split(';').any(is_next)).map(|(url, _)| url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_comes_before_a_total_and_an_empty_page_is_the_last() {
        let both =
            r#"<https://git.test/api/a?page=1>; rel="prev", <https://git.test/api/a?l=1,2&page=3>; rel="next last""#;
        for (url, header, count, expected) in [
            ("/a?page=2", ("Link", both), Some(9), Ok(Some("/a?l=1,2&page=3"))),
            ("/a", ("link", "</a?cursor=x>; rel=next"), None, Ok(Some("/a?cursor=x"))),
            ("/a", ("link", r#"</a?next=1>; rel="prev"; title="next""#), Some(9), Ok(None)),
            ("/a", ("link", "</a/2>; rel=next"), Some(9), Err(())),
            ("/a?limit=2", ("x-total-count", "5"), Some(2), Ok(Some("/a?limit=2&page=2"))),
            ("/a?page=2&limit=2", ("x-total-count", "5"), Some(4), Ok(Some("/a?limit=2&page=3"))),
            ("/a?page=3", ("x-total-count", "5"), Some(5), Ok(None)),
            ("/a?page=3", ("x-total-count", "5"), None, Ok(None)),
        ] {
            let response = Response { headers: vec![(header.0.into(), header.1.into())], ..Response::default() };
            assert_eq!(
                next(url, &response, count).map_err(drop),
                expected.map(|next| next.map(String::from)),
                "{header:?}"
            );
        }
    }
}
