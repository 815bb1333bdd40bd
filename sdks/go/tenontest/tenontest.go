// Package tenontest calls a plugin from `go test`. None of it goes into the module.
//
// [Reconcile] runs the plugin as ordinary Go, so debuggers and coverage work, and a panic reaches the test. It applies
// nothing and checks no grant. [AssertCases] runs the YAML cases, which do both.
package tenontest

import (
	"cmp"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"tenon.dev/sdk/internal/host"
	"tenon.dev/sdk/tenon"
)

// Inputs are what a call can see besides its object. The zero value is an empty cluster.
type Inputs struct {
	// Given are the other objects that the plugin can read. One with no namespace is found from every namespace, as a
	// cluster-scoped one is. A Secret may have stringData.
	Given []any
	// Config is the Plugin's spec.config.
	Config any
	// Unserved are the kinds whose CRD is missing.
	Unserved []tenon.Kind
	// Replies answer the reads of outside services. A read with no reply fails the test.
	Replies []Reply
	// Now is what tenon.Now returns. The default is 2030-01-01T00:00:00Z.
	Now time.Time
	// Seed decides tenon.Password and tenon.RandomBytes.
	Seed uint64
}

// Reply is what an outside service answers to one request.
type Reply struct {
	Endpoint string
	// Request is the method and the URL, such as "GET /orgs/acme". One with no query stands for any query.
	Request string
	// Status is 200 by default.
	Status  int
	Headers map[string]string
	// Body is written as JSON, unless it is a []byte.
	Body any
}

// The SDK's functions reach the host through one variable, so the calls of parallel tests take turns.
var turn sync.Mutex

// Reconcile calls the plugin's Reconcile with an object, which may be a tenon.Map or a struct.
func Reconcile[O, C any](t testing.TB, plugin tenon.Plugin[O, C], object any, inputs Inputs) Run {
	t.Helper()
	return call(t, host.ExportsOf(plugin).Reconcile, object, inputs)
}

// Finalize calls the plugin's Finalize with an object.
func Finalize[O, C any](t testing.TB, plugin tenon.Plugin[O, C], object any, inputs Inputs) Run {
	t.Helper()
	return call(t, host.ExportsOf(plugin).Finalize, object, inputs)
}

func call(t testing.TB, handler host.Handler, object any, inputs Inputs) Run {
	t.Helper()
	fake, reconciled := newFakeHost(t, inputs), store(t, object)
	fake.put(reconciled)
	fake.run.namespace = reconciled.ref.Namespace
	if inputs.Config == nil {
		inputs.Config = tenon.Map{}
	}

	turn.Lock()
	defer turn.Unlock()
	host.Installed = fake
	defer func() { host.Installed = nil }()
	outcome := handler(reconciled.text, encode(t, inputs.Config))

	run := fake.run
	run.Outcome = []Outcome{Ready, Progressing, Waiting, Invalid, Failed}[outcome.Ending]
	run.Reason, run.Message = outcome.Reason, outcome.Message
	if outcome == (host.Outcome{Ending: host.Ready}) {
		run.Reason = "Reconciled"
	}
	return run
}

// AssertCases runs `tenon test` on the plugin in folder. The program is the one that the variable TENON names, or else
// that on the PATH.
func AssertCases(t testing.TB, folder string) {
	t.Helper()
	// `go test` repeats a cached result until a file that the test has looked at changes.
	listSources(folder)
	program := cmp.Or(os.Getenv("TENON"), "tenon")
	output, err := exec.Command(program, "test", folder).CombinedOutput()
	if _, hasRun := err.(*exec.ExitError); hasRun {
		t.Fatalf("`tenon test` failed:\n%s", output)
	} else if err != nil {
		t.Fatalf("cannot run %s (%v): put tenon on the PATH, or set TENON to it", program, err)
	}
	t.Logf("%s", output)
}

// listSources lists every folder of the plugin, and so shows `go test` the time and size of each file.
func listSources(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && name != "target" && name[0] != '.' {
			listSources(folder + "/" + name)
		}
	}
}
