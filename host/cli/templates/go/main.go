// This plugin keeps a ConfigMap with a greeting for each Greeting.
package main

import (
	"strings"

	"tenon.dev/sdk/tenon"
)

// Greeting has the fields of the custom resource that the plugin uses.
type Greeting struct {
	tenon.Object
	Spec struct {
		Who string `json:"who"`
	} `json:"spec"`
}

// reconcile states all that should exist, every time. The host writes what differs, and prunes what is left out.
func reconcile(greeting Greeting, _ tenon.NoConfig) (tenon.Outcome, error) {
	name, who := greeting.Metadata.Name, strings.TrimSpace(greeting.Spec.Who)
	if who == "" {
		return tenon.Outcome{}, tenon.Invalid("NobodyToGreet", "spec.who is empty: name someone")
	}
	err := tenon.Apply(tenon.Map{
		"apiVersion": "v1",
		"kind":       "ConfigMap",
		"metadata":   tenon.Map{"name": name},
		"data":       tenon.Map{"text": "Hello, " + who},
	})
	if err != nil {
		return tenon.Outcome{}, err
	}
	return tenon.Ready(), tenon.SetStatus(tenon.Map{"configMap": name})
}

var plugin = tenon.Plugin[Greeting, tenon.NoConfig]{Reconcile: reconcile}

func init() { tenon.Export(plugin) }

// The host calls the plugin directly, so main never runs.
func main() {}
