package tenontest

import (
	"cmp"
	"testing"
	"time"

	"tenon.dev/sdk/internal/codec"
	"tenon.dev/sdk/tenon"
)

// Outcome is how a call ended.
type Outcome string

// The five outcomes.
const (
	Ready       Outcome = "ready"
	Progressing Outcome = "progressing"
	Waiting     Outcome = "waiting"
	Invalid     Outcome = "invalid"
	Failed      Outcome = "failed"
)

// Run says how one call ended, and holds all that the plugin read and planned.
type Run struct {
	Outcome         Outcome
	Reason, Message string
	// Plan has each entry in order. [Applied] finds the object of one.
	Plan   []Entry
	Sends  []Sent
	Status tenon.Map
	// Conditions are keyed by their type.
	Conditions map[string]Condition
	Events     []Event
	// RequeueAfter is the shortest timer, or nil if the plugin asked for none.
	RequeueAfter *time.Duration
	// Reads has each read in order, such as "get Secret db", "list Secret * tier=gold", "serves Job" or
	// "gitea GET /orgs/acme".
	Reads []string

	// namespace is that of the reconciled object.
	namespace string
}

// Entry is one entry of a plan.
type Entry struct {
	// Action is apply, keep, patch, delete, barrier, owned-by or send.
	Action string
	// Target is the object. For a send it is the receipt, if there is one.
	Target tenon.Ref
	// Body is the manifest of an apply, or the fields of a patch.
	Body tenon.Map
	// Options are those of an apply, sorted.
	Options []tenon.ApplyOption
}

// Sent is a request that the plugin planned to send.
type Sent struct {
	Endpoint string
	// Request is the method and the URL, such as "POST /orgs".
	Request string
	// Headers has the names in lower case.
	Headers map[string]string
	Body    string
	// Receipt is the zero Ref for a send that has none.
	Receipt tenon.Ref
}

// Condition is a condition that the plugin set.
type Condition struct {
	Status          tenon.ConditionStatus
	Reason, Message string
}

// Event is an Event that the plugin recorded. Its Type is Normal or Warning.
type Event struct{ Type, Reason, Message string }

// Applied returns the object that the plan applies under this reference, as a T. The test fails if there is none.
func Applied[T any](t testing.TB, run Run, target tenon.Ref) T {
	t.Helper()
	inFull := func(ref tenon.Ref) tenon.Ref { return ref.In(cmp.Or(ref.Namespace, run.namespace)) }
	for _, entry := range run.Plan {
		if entry.Action == "apply" && inFull(entry.Target) == inFull(target) {
			return decode[T](t, encode(t, entry.Body))
		}
	}
	t.Fatalf("the plan does not apply %s. The call gave %+v", target, run)
	panic("unreachable")
}

func encode(t testing.TB, value any) []byte {
	t.Helper()
	text, err := codec.Encode(value)
	if err != nil {
		t.Fatalf("a %T cannot be written as JSON: %v", value, err)
	}
	return []byte(text)
}

func decode[T any](t testing.TB, text []byte) T {
	t.Helper()
	value, err := codec.Decode[T](text)
	if err != nil {
		t.Fatalf("%s does not fit a %T: %v", text, value, err)
	}
	return value
}
