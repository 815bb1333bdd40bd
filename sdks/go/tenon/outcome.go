package tenon

import (
	"errors"
	"fmt"
	"os"

	"tenon.dev/sdk/internal/host"
)

// Outcome ends a call whose plan is complete. The host writes the plan, and prunes the children that it does not name.
// Beside an error, return the zero Outcome.
//
// Every reason in this package is one CamelCase word, as in any Kubernetes condition.
type Outcome struct{ stated *host.Outcome }

// Ready reports that the object is healthy, with the reason Reconciled.
func Ready() Outcome {
	return ReadyBecause("", "")
}

// ReadyBecause reports that the object is healthy, with a reason and a message of your own.
func ReadyBecause(reason, message string) Outcome {
	return Outcome{&host.Outcome{Ending: host.Ready, Cause: host.Cause{Reason: reason, Message: message}}}
}

// Progressing reports that the plan is complete but the object is not healthy yet, as during a rollout.
func Progressing(reason, message string) Outcome {
	return Outcome{&host.Outcome{Ending: host.Progressing, Cause: host.Cause{Reason: reason, Message: message}}}
}

// Error ends a call early, with nothing pruned. Its Reason and Message become those of the Ready condition, also when
// it is wrapped. Make one with [Waiting], [Invalid] or [Failed].
//
// Any other error ends the call as failed. Its text may quote a Secret, as that of strconv.Atoi does. So it goes to the
// plugin's output, which the host redacts, and not to the status.
type Error struct {
	Reason, Message string
	ending          host.Ending
}

func (err *Error) Error() string {
	return err.Reason + ": " + err.Message
}

// Waiting ends the call because something that it needs is not there yet. The host writes what is planned so far, and
// calls the plugin again when something that it read changes.
func Waiting(reason, message string) error {
	return &Error{reason, message, host.Waiting}
}

// Invalid ends the call because a person has to correct an input. The host writes only status and Events, and the
// object is Stalled until an input changes.
func Invalid(reason, message string) error {
	return &Error{reason, message, host.Invalid}
}

// Failed ends the call because of a failure that may be transient. The host writes only status and Events, and retries
// with back-off.
func Failed(reason, message string) error {
	return &Error{reason, message, host.Failed}
}

// ending turns what a plugin returned into the contract's outcome.
func ending(outcome Outcome, err error) host.Outcome {
	var stop *Error
	isStop := errors.As(err, &stop)
	switch {
	case err == nil && outcome.stated != nil:
		return *outcome.stated
	case err == nil:
		return ending(outcome, Failed("NoOutcome", "the plugin returned the zero Outcome and no error: return tenon.Ready()"))
	case isStop && stop.ending == host.Ready:
		// An Error that was written as a literal has no ending, and must not pass for a complete plan.
		return ending(outcome, Failed(stop.Reason, stop.Message))
	case isStop:
		return host.Outcome{Ending: stop.ending, Cause: host.Cause{Reason: stop.Reason, Message: stop.Message}}
	default:
		fmt.Fprintln(os.Stderr, "error:", err)
		message := fmt.Sprintf("the plugin returned a %T: its text is in the plugin's output, which the host logs", err)
		return ending(outcome, Failed("Error", message))
	}
}
