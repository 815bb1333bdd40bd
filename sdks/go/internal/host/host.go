// Package host is the contract between a plugin and Tenon, as wit/operator.wit states it.
//
// In a module, the real host is behind it. In a unit test, package tenontest stands in.
package host

import (
	"sync/atomic"
	"time"
)

// Ref names one object. An empty Namespace is that of the reconciled object.
type Ref struct{ APIVersion, Kind, Namespace, Name string }

// Cause is the reason and the message of a condition or an Event.
type Cause struct{ Reason, Message string }

// Ending is a case of the contract's outcome, in the contract's order.
type Ending uint32

const (
	Ready Ending = iota
	Progressing
	Waiting
	Invalid
	Failed
)

// Outcome is how a call ended. Only Ready may have an empty Cause.
type Outcome struct {
	Ending Ending
	Cause
}

// Header is a name and a value.
type Header [2]string

// Request is a request to one of the Plugin's endpoints.
type Request struct {
	Endpoint, Method, URL string
	Headers               []Header
	Body                  []byte
}

// Response is the reply to a Request.
type Response struct {
	Status  int
	Headers []Header
	Body    []byte
}

// Host has the contract's imports, a clock and a source of random bytes. Objects and options are JSON.
type Host interface {
	Get(target Ref) (object []byte, found bool)
	List(apiVersion, kind, namespace, selector string) [][]byte
	Serves(apiVersion, kind string) bool

	Apply(object, options string)
	Keep(target Ref)
	Patch(target Ref, fields string)
	Delete(target Ref)
	Barrier()
	OwnedBy(owner Ref)
	SetStatus(status string)
	SetCondition(conditionType, status string, cause Cause)
	EmitEvent(isWarning bool, cause Cause)
	RequeueAfter(seconds uint32)

	Read(request Request, options string) Response
	Send(request Request, options string)

	Now() time.Time
	FillRandom(buffer []byte)
}

// Handler is one of the contract's exports.
type Handler func(object, config []byte) Outcome

// Exports are the functions that the host calls.
type Exports struct{ Reconcile, Finalize Handler }

var (
	// Installed answers the plugin. Outside a module it is nil, except during a call by tenontest.
	Installed Host
	// Exported is what tenon.Export was given.
	Exported Exports
	// Unplanned is why something could not be added to the plan of this call. Go lets a plugin ignore that error, and
	// the host would then prune a child that the plugin meant to keep.
	Unplanned atomic.Pointer[error]
	// ExportsOf opens a tenon.Plugin for tenontest, so that the method need not be public.
	ExportsOf func(plugin any) Exports
)

// Current returns the host of the call that is under way.
func Current() Host {
	if Installed == nil {
		panic("tenon: there is no host here: call the plugin through package tenontest, or run `tenon test`")
	}
	return Installed
}
