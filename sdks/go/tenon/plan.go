package tenon

import (
	"math"
	"time"

	"tenon.dev/sdk/internal/codec"
	"tenon.dev/sdk/internal/host"
)

// ApplyOption changes how [Apply] treats a child.
type ApplyOption string

const (
	// Retain keeps the child for good: the host never prunes it, and it outlives its parent.
	Retain ApplyOption = "retain"
	// Recreate lets the host delete the child and create it again when the plan changes an immutable field.
	Recreate ApplyOption = "recreate"
	// IfAbsent only creates the child if it is missing. An existing object is left as it is, whoever made it.
	IfAbsent ApplyOption = "ifAbsent"
	// Verbatim applies the child's null values and its finalizers too. Without it the host drops both.
	Verbatim ApplyOption = "verbatim"
)

// Apply plans a child, which the host creates or updates by server-side apply. It needs a write grant.
//
// The object is the whole manifest, as a [Map] or a struct. Its namespace defaults to that of the reconciled object.
// The only error is that it cannot be written as JSON. That fails the call even if you ignore it.
//
// Like every function that adds to the plan, Apply changes nothing by itself. After the call returns, the host checks
// the whole plan against the grants, and writes its entries in order. A plan may name each object only once.
func Apply(object any, options ...ApplyOption) error {
	chosen := map[ApplyOption]bool{}
	for _, option := range options {
		chosen[option] = true
	}
	chosenJSON, _ := codec.Encode(chosen)
	return withJSON(object, func(text string) { host.Current().Apply(text, chosenJSON) })
}

// Keep leaves an existing child as it is, and keeps it from being pruned. It needs a write grant.
func Keep(target Ref) {
	host.Current().Keep(host.Ref(target))
}

// Patch plans a JSON merge patch to an existing object, which does not become a child. It needs a patch grant.
func Patch(target Ref, fields any) error {
	return withJSON(fields, func(text string) { host.Current().Patch(host.Ref(target), text) })
}

// Delete plans the deletion of a child, or of an object that the plugin could adopt. It needs a write grant.
func Delete(target Ref) {
	host.Current().Delete(host.Ref(target))
}

// Barrier makes the later entries wait for the earlier ones: they are written only if every earlier write succeeded.
func Barrier() {
	host.Current().Barrier()
}

// OwnedBy has Kubernetes delete the reconciled object when owner is deleted. It needs a write grant on the reconciled
// kind, and a read grant on the owner's.
func OwnedBy(owner Ref) {
	host.Current().OwnedBy(host.Ref(owner))
}

// SetStatus sets the plugin's own fields in the reconciled object's status. The last call wins. The host adds
// conditions and observedGeneration itself.
func SetStatus(status any) error {
	return withJSON(status, host.Current().SetStatus)
}

// ConditionStatus says whether a condition holds.
type ConditionStatus string

// The three values of a condition's status.
const (
	ConditionTrue    ConditionStatus = "True"
	ConditionFalse   ConditionStatus = "False"
	ConditionUnknown ConditionStatus = "Unknown"
)

// SetCondition sets a condition on the reconciled object, beside the host's Ready and Stalled. Any status but
// [ConditionTrue] and [ConditionFalse] counts as [ConditionUnknown].
func SetCondition(conditionType string, status ConditionStatus, reason, message string) {
	if status != ConditionTrue && status != ConditionFalse {
		status = ConditionUnknown
	}
	host.Current().SetCondition(conditionType, string(status), host.Cause{Reason: reason, Message: message})
}

// Event records a Normal Event on the reconciled object. It is sent once, however many calls in a row plan it.
func Event(reason, message string) {
	host.Current().EmitEvent(false, host.Cause{Reason: reason, Message: message})
}

// Warning records a Warning Event, as [Event] does a Normal one.
func Warning(reason, message string) {
	host.Current().EmitEvent(true, host.Cause{Reason: reason, Message: message})
}

// RequeueAfter asks the host to call the plugin again after delay, rounded up to seconds, even if nothing changes.
// If a call asks more than once, the shortest delay wins.
func RequeueAfter(delay time.Duration) {
	host.Current().RequeueAfter(uint32(min(max(math.Ceil(delay.Seconds()), 0), math.MaxUint32)))
}

func withJSON(value any, use func(text string)) error {
	text, err := codec.Encode(value)
	if err != nil {
		host.Unplanned.Store(&err)
		return err
	}
	use(text)
	return nil
}
