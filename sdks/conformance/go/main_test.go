// What package tenontest shows of each function of the SDK.
package main

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"tenon.dev/sdk/tenon"
	"tenon.dev/sdk/tenontest"
)

func object(part any) tenon.Map {
	metadata := tenon.Map{"name": "first", "namespace": "shop"}
	return tenon.Map{"apiVersion": "example.com/v1", "kind": "Exercise", "metadata": metadata, "spec": tenon.Map{"part": part}}
}

func secret(namespace, name string, labels, values data) tenon.Map {
	metadata := tenon.Map{"name": name, "namespace": namespace, "labels": labels}
	return tenon.Map{"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestReadsAreAnsweredAndNoted(t *testing.T) {
	gold := data{"tier": "gold"}
	run := tenontest.Reconcile(t, plugin, object("read"), tenontest.Inputs{
		Given:    []any{secret("vault", "token", gold, data{"key": "é"}), secret("a", "z", gold, nil), secret("a", "b", nil, nil)},
		Config:   config{"red"},
		Unserved: []tenon.Kind{{APIVersion: "example.com/v1", Kind: "Nothing"}},
	})
	seen := data{"token": "é", "listed": "z token", "served": "true false", "config": "red"}
	equal(t, tenontest.Applied[configMap](t, run, named("seen").In("shop")).Data, seen)
	equal(t, run.Reads, []string{"get Secret vault/token", "list Secret * tier=gold", "serves Secret", "serves Nothing"})
	elsewhere := tenontest.Inputs{Given: []any{secret("shop", "token", nil, nil)}}
	equal(t, tenontest.Reconcile(t, plugin, object("read"), elsewhere).Outcome, tenontest.Waiting)
}

func TestARunHoldsEveryPartOfThePlan(t *testing.T) {
	run := tenontest.Reconcile(t, plugin, object("write"), tenontest.Inputs{})
	var entries []string
	for _, entry := range run.Plan {
		entries = append(entries, fmt.Sprint(entry.Action, " ", entry.Target.Name, entry.Options))
	}
	equal(t, strings.Join(entries, ", "), "keep so-far[], apply retained[retain], apply theirs[ifAbsent], "+
		"apply held[verbatim], barrier [], patch patched[], delete doomed[], owned-by owner[]")
	equal(t, run.Conditions["Maybe"], tenontest.Condition{Status: tenon.ConditionUnknown, Reason: "Stated"})
	equal(t, run.Events[1], tenontest.Event{Type: "Warning", Reason: "Odd", Message: "a Warning"})
	farewell := tenontest.Finalize(t, plugin, object("any"), tenontest.Inputs{})
	equal(t, tenontest.Applied[configMap](t, farewell, named("farewell")).Data, data{"to": "first"})
}

func TestAListObeysItsSelector(t *testing.T) {
	given := []any{
		secret("shop", "c", nil, nil), secret("shop", "a", data{"tier": "gold"}, nil),
		secret("shop", "b", data{"tier": "index", "x": ""}, nil), secret("far", "z", nil, nil),
	}
	for selector, want := range (data{
		"": "abc", "tier": "ab", "!tier": "c", "tier=gold": "a", "tier == index": "b", "tier!=gold": "bc",
		"tier in (gold, index),x=": "b", "tier notin (gold,index)": "c",
	}) {
		t.Run(selector, func(t *testing.T) {
			t.Parallel()
			lister := tenon.Plugin[exercise, config]{Reconcile: func(exercise, config) (tenon.Outcome, error) {
				found, err := tenon.List[tenon.Object](tenon.SecretKind, tenon.ListOptions{Selector: selector})
				names := ""
				for _, one := range found {
					names += one.Metadata.Name
				}
				return tenon.ReadyBecause("Listed", names), err
			}}
			equal(t, tenontest.Reconcile(t, lister, object(""), tenontest.Inputs{Given: given}).Message, want)
		})
	}
}

func TestTheClockAndTheSeedAreTheTests(t *testing.T) {
	drawn := func(seed uint64) data {
		run := tenontest.Reconcile(t, plugin, object("draw"), tenontest.Inputs{Seed: seed, Now: time.Unix(0, 0)})
		equal(t, *run.RequeueAfter, 24*time.Hour)
		return tenontest.Applied[configMap](t, run, named("drawn")).Data
	}
	equal(t, drawn(1)["day"], "1970-01-01")
	equal(t, []bool{drawn(1)["password"] == drawn(1)["password"], drawn(1)["password"] == drawn(2)["password"]}, []bool{true, false})
}

func TestRepliesAreGivenAndSendsAreNoted(t *testing.T) {
	inputs := tenontest.Inputs{Replies: []tenontest.Reply{
		{Endpoint: "api", Request: "GET /orgs/a%20b", Status: 404},
		{Endpoint: "api", Request: "GET /apps", Body: []item{{Name: "a"}}, Headers: data{"X-Total-Count": "3"}},
		{Endpoint: "api", Request: "GET /apps?q=%C3%A9%26&page=2", Body: []item{{Name: "b"}},
			Headers: data{"Link": `</apps?page=1>; rel="next-archive", <https://far/apps?at=c>; rel="next last"`}},
		{Endpoint: "api", Request: "GET /apps?at=c", Body: []byte(`[{"name": "c"}]`)},
	}}
	run := tenontest.Reconcile(t, plugin, object("http"), inputs)
	equal(t, []string{run.Reason, run.Message, run.Reads[0]}, []string{"Creating", "pending", "api GET /orgs/a%20b"})
	equal(t, run.Sends[1], tenontest.Sent{
		Endpoint: "api", Request: "POST /apps", Headers: data{"content-type": "application/json"},
		Body: `{"name":"mine"}`, Receipt: tenon.SecretKind.Named("receipt"),
	})
	inputs.Given = []any{secret("shop", "receipt", nil, data{"state": "answered", "status": "201", "body": `{"token": "t"}`})}
	run = tenontest.Reconcile(t, plugin, object("http"), inputs)
	equal(t, tenontest.Applied[configMap](t, run, named("app")).Data, data{"token": "t", "names": "a b c"})
}

func TestAMessageNamesAFieldAndNotItsValue(t *testing.T) {
	run := tenontest.Reconcile(t, plugin, object(12345), tenontest.Inputs{})
	equal(t, []any{run.Outcome, run.Reason, strings.ToLower(run.Message)}, []any{tenontest.Invalid, "InvalidSpec", "spec.part: expected string"})
	printed := fmt.Sprintf("%+v", tenon.NewSecret("a", tenon.SecretData{"key": []byte("x")}))
	equal(t, strings.Contains(printed, "(1 hidden values)"), true)
}

func TestAPanicReachesTheTest(t *testing.T) {
	defer func() { equal(t, recover(), any("open-sesame")) }()
	given := []any{secret("vault", "token", nil, data{"key": "open-sesame"})}
	tenontest.Reconcile(t, plugin, object("crash"), tenontest.Inputs{Given: given})
}
