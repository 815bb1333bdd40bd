// Package tenon is the SDK for writing a Tenon plugin in Go.
//
// Tenon's own process, the host, does the watching, queueing, writing and retrying. So a plugin is only a function. It
// is given one object, reads what else it needs with [Get] and [List], and states with [Apply] what should exist. The
// host calls it again when anything that it read changes.
//
//	type Greeting struct {
//		tenon.Object
//		Spec struct {
//			Who string `json:"who"`
//		} `json:"spec"`
//	}
//
//	func reconcile(greeting Greeting, _ tenon.NoConfig) (tenon.Outcome, error) {
//		return tenon.Ready(), tenon.Apply(tenon.Map{
//			"apiVersion": "v1",
//			"kind":       "ConfigMap",
//			"metadata":   tenon.Map{"name": greeting.Metadata.Name},
//			"data":       tenon.Map{"text": "Hello, " + greeting.Spec.Who},
//		})
//	}
//
//	func init() { tenon.Export(tenon.Plugin[Greeting, tenon.NoConfig]{Reconcile: reconcile}) }
//	func main() {}
//
// The same inputs must give the same plan. Go visits a map in a different order each time, so range over
// slices.Sorted(maps.Keys(m)) wherever the order reaches the plan.
package tenon

import (
	"time"

	"tenon.dev/sdk/internal/codec"
	"tenon.dev/sdk/internal/host"
)

// Plugin is a controller for the kinds that its Plugin object names. Each call runs in a fresh instance of the module,
// so a plugin keeps no state between calls.
//
// The reconciled object is decoded into an O, and the Plugin object's spec.config into a C. If one does not fit, the
// call ends as [Invalid], with the reason InvalidSpec or InvalidConfig.
type Plugin[O, C any] struct {
	// Reconcile plans everything that should exist for the object. If it returns no error, the host prunes the
	// children that the plan does not name. After an error, it prunes nothing.
	Reconcile func(object O, config C) (Outcome, error)
	// Finalize is optional. It cleans up while the object is being deleted, for a kind whose entry in the Plugin object
	// says `finalize: true`. The host lets the object go once it returns [Ready].
	Finalize func(object O, config C) (Outcome, error)
}

// NoConfig is the config of a plugin that takes none. It ignores whatever spec.config holds.
type NoConfig struct{}

// Export makes plugin the one that the host calls. Call it from an init function, because main never runs.
func Export[O, C any](plugin Plugin[O, C]) {
	host.Exported = plugin.exports()
}

// Now returns the time at which this call began, in UTC. Unlike time.Now, a unit test can set it. The clock does not
// advance during a call, so use [RequeueAfter] to act at a later time.
func Now() time.Time {
	return host.Current().Now().UTC()
}

func init() {
	host.ExportsOf = func(plugin any) host.Exports {
		return plugin.(interface{ exports() host.Exports }).exports()
	}
}

func (plugin Plugin[O, C]) exports() host.Exports {
	if plugin.Finalize == nil {
		plugin.Finalize = func(O, C) (Outcome, error) { return Ready(), nil }
	}
	return host.Exports{Reconcile: handler(plugin.Reconcile), Finalize: handler(plugin.Finalize)}
}

func handler[O, C any](function func(O, C) (Outcome, error)) host.Handler {
	return func(objectJSON, configJSON []byte) host.Outcome {
		config, err := codec.Decode[C](configJSON)
		if err != nil {
			return ending(Outcome{}, Invalid("InvalidConfig", "mend the Plugin's spec.config: "+err.Error()))
		}
		object, err := codec.Decode[O](objectJSON)
		if err != nil {
			return ending(Outcome{}, Invalid("InvalidSpec", err.Error()))
		}
		host.Unplanned.Store(nil)
		outcome, err := function(object, config)
		if unplanned := host.Unplanned.Load(); unplanned != nil && err == nil {
			err = *unplanned
		}
		return ending(outcome, err)
	}
}
