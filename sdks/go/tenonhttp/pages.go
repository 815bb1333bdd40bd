package tenonhttp

import (
	"slices"
	"strconv"
	"strings"
)

// nextQuery returns the query of the page after the one that query asked for. That page had inPage items, which made
// soFar in all.
func nextQuery(query string, headers map[string]string, inPage, soFar int) (next string, hasNext bool) {
	if link, found := nextLink(headers["link"]); found {
		// A server names itself by an address that the plugin does not know, so only the link's query is taken.
		_, next, _ = strings.Cut(link, "?")
		return next, true
	}
	if total, _ := strconv.Atoi(headers["x-total-count"]); inPage == 0 || soFar >= total {
		return "", false
	}
	page := 1
	for parameter := range strings.SplitSeq(query, "&") {
		if digits, isPage := strings.CutPrefix(parameter, "page="); isPage {
			page, _ = strconv.Atoi(digits)
		}
	}
	return withParameter(query, "page", strconv.Itoa(page+1)), true
}

func nextLink(header string) (url string, found bool) {
	for link := range strings.SplitSeq(header, "<") {
		url, parameters, _ := strings.Cut(link, ">")
		for parameter := range strings.SplitSeq(parameters, ";") {
			name, value, _ := strings.Cut(parameter, "=")
			relations := strings.FieldsFunc(value, func(letter rune) bool { return strings.ContainsRune(` ",`, letter) })
			if strings.TrimSpace(name) == "rel" && slices.Contains(relations, "next") {
				return url, true
			}
		}
	}
	return "", false
}

// withParameter sets one parameter of a query. The name and the value are escaped already.
func withParameter(query, name, value string) string {
	others := slices.DeleteFunc(strings.Split(query, "&"), func(parameter string) bool {
		return parameter == "" || strings.HasPrefix(parameter, name+"=")
	})
	return strings.Join(append(others, name+"="+value), "&")
}
