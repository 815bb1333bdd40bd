package main

import (
	"testing"

	"tenon.dev/sdk/tenon"
	"tenon.dev/sdk/tenontest"
)

func greeting(who string) tenon.Map {
	return tenon.Map{
		"apiVersion": "example.com/v1",
		"kind":       "Greeting",
		"metadata":   tenon.Map{"name": "first"},
		"spec":       tenon.Map{"who": who},
	}
}

func TestTheYAMLCasesPass(t *testing.T) {
	tenontest.AssertCases(t, ".")
}

func TestTheConfigMapGreets(t *testing.T) {
	run := tenontest.Reconcile(t, plugin, greeting(" Ada "), tenontest.Inputs{})
	configMap := tenontest.Applied[struct{ Data map[string]string }](t, run, tenon.ConfigMapKind.Named("first"))
	if run.Outcome != tenontest.Ready || configMap.Data["text"] != "Hello, Ada" || run.Status["configMap"] != "first" {
		t.Errorf("got %+v", run)
	}
}

func TestNothingIsPlannedForNobody(t *testing.T) {
	run := tenontest.Reconcile(t, plugin, greeting(" "), tenontest.Inputs{})
	if run.Outcome != tenontest.Invalid || run.Reason != "NobodyToGreet" || len(run.Plan) != 0 {
		t.Errorf("got %+v", run)
	}
}
