package tenontest

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"tenon.dev/sdk/tenon"
)

// stored is an object as a cluster would return it.
type stored struct {
	ref    tenon.Ref
	labels map[string]string
	text   []byte
}

// store checks that the object has a name, and turns a Secret's stringData into data.
func store(t testing.TB, object any) stored {
	t.Helper()
	text := encode(t, object)
	header := decode[tenon.Object](t, text)
	if header.APIVersion == "" || header.Kind == "" || header.Metadata.Name == "" {
		t.Fatalf("an object needs apiVersion, kind and metadata.name, and this one is %s", text)
	}
	if header.APIVersion == "v1" && header.Kind == "Secret" {
		values := decode[struct {
			Data       map[string][]byte
			StringData map[string]string
		}](t, text)
		if values.Data == nil {
			values.Data = map[string][]byte{}
		}
		for key, value := range values.StringData {
			values.Data[key] = []byte(value)
		}
		fields := decode[tenon.Map](t, text)
		delete(fields, "stringData")
		fields["data"] = values.Data
		text = encode(t, fields)
	}
	return stored{header.Ref(), header.Metadata.Labels, text}
}

// One requirement of a label selector: an optional "!", a key, and then an optional operator with its values.
var requirement = regexp.MustCompile(`(!?)\s*([\w./-]+)(?:\s*(!=|==?)([^,]*)|\s+(in|notin)\s*\(([^)]*)\))?`)

// matches reports whether labels meet a selector in the syntax of `kubectl -l`. Only the host checks that a selector is
// well formed.
func matches(selector string, labels map[string]string) bool {
	for _, parts := range requirement.FindAllStringSubmatch(selector, -1) {
		negation, key, operator, values := parts[1], parts[2], parts[3]+parts[5], parts[4]+parts[6]
		value, holds := labels[key]
		if operator != "" {
			holds = holds && slices.Contains(strings.Split(strings.ReplaceAll(values, " ", ""), ","), value)
		}
		if isNegated := negation == "!" || operator == "!=" || operator == "notin"; holds == isNegated {
			return false
		}
	}
	return true
}
