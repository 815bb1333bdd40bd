package host

import (
	"fmt"
	"os"
	"path"
	"runtime"
	"runtime/debug"
	"strings"
	"unsafe"
)

// The host reads the outcome after the export has returned, so both its layout and its text are kept here.
var (
	returned     [6]uint32
	returnedText Cause
)

//go:wasmexport tenon:operator/reconciler@1.1.0#reconcile
func reconcile(object, objectLength, config, configLength uint32) unsafe.Pointer {
	return lowerOutcome(call(Exported.Reconcile, span{object, objectLength}, span{config, configLength}))
}

//go:wasmexport tenon:operator/reconciler@1.1.0#finalize
func finalize(object, objectLength, config, configLength uint32) unsafe.Pointer {
	return lowerOutcome(call(Exported.Finalize, span{object, objectLength}, span{config, configLength}))
}

// call turns a panic into the outcome Failed. A panic's value may quote a Secret. So it goes to the output, which the
// host redacts, and only its place goes to the status.
func call(handler Handler, object, config span) (outcome Outcome) {
	if handler == nil {
		return Outcome{Failed, Cause{"NoOutcome", "the module exports no plugin: call tenon.Export in init, not in main"}}
	}
	defer func() {
		if value := recover(); value != nil {
			fmt.Fprintf(os.Stderr, "panic: %v\n\n%s", value, debug.Stack())
			message := "panic at " + placeOfPanic() + ": the stack is in the plugin's output, which the host logs"
			outcome = Outcome{Failed, Cause{"Error", message}}
		}
	}()
	return handler(itemsOf[byte](object), itemsOf[byte](config))
}

// placeOfPanic returns the innermost file and line that is neither the runtime's nor the SDK's.
func placeOfPanic() string {
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for {
		frame, hasMore := frames.Next()
		isOurs := func(prefix string) bool { return strings.HasPrefix(frame.Function, prefix) }
		if !hasMore || !(isOurs("runtime.") || isOurs("internal/") || isOurs("tenon.dev/sdk/")) {
			return fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
		}
	}
}

func lowerOutcome(outcome Outcome) unsafe.Pointer {
	returnedText = Cause{valid(outcome.Reason), valid(outcome.Message)}
	reason, message := spanOf(returnedText.Reason), spanOf(returnedText.Message)
	switch {
	case outcome.Ending != Ready:
		returned = [6]uint32{uint32(outcome.Ending), reason.address, reason.length, message.address, message.length}
	case outcome.Cause != Cause{}:
		returned = [6]uint32{uint32(Ready), 1, reason.address, reason.length, message.address, message.length}
	default:
		returned = [6]uint32{uint32(Ready), 0}
	}
	return unsafe.Pointer(&returned)
}
