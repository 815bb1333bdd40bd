package tenontest

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tenon.dev/sdk/internal/host"
	"tenon.dev/sdk/tenon"
)

// fakeHost answers a plugin from a test's inputs, and notes what it does.
type fakeHost struct {
	t       testing.TB
	inputs  Inputs
	objects []stored
	// mutex guards random and run, since a plugin may use goroutines.
	mutex  sync.Mutex
	random *rand.ChaCha8
	run    Run
}

func newFakeHost(t testing.TB, inputs Inputs) *fakeHost {
	t.Helper()
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], inputs.Seed)
	fake := &fakeHost{t: t, inputs: inputs, random: rand.NewChaCha8(seed), run: Run{Conditions: map[string]Condition{}}}
	for _, object := range inputs.Given {
		fake.put(store(t, object))
	}
	return fake
}

func (fake *fakeHost) put(object stored) {
	others := slices.DeleteFunc(fake.objects, func(other stored) bool { return other.ref == object.ref })
	fake.objects = append(others, object)
}

func (fake *fakeHost) note(change func(run *Run)) {
	fake.mutex.Lock()
	defer fake.mutex.Unlock()
	change(&fake.run)
}

func (fake *fakeHost) noteRead(words ...string) {
	line := strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
	fake.note(func(run *Run) { run.Reads = append(run.Reads, line) })
}

func (fake *fakeHost) add(entry Entry) {
	fake.note(func(run *Run) { run.Plan = append(run.Plan, entry) })
}

// visible returns the objects of a kind that are found from a namespace, by namespace and then by name.
func (fake *fakeHost) visible(apiVersion, kind, namespace string) []stored {
	if slices.Contains(fake.inputs.Unserved, tenon.Kind{APIVersion: apiVersion, Kind: kind}) {
		panic(kind + " is not served: ask tenon.Serves before you read it")
	}
	namespace = cmp.Or(namespace, fake.run.namespace)
	found := slices.DeleteFunc(slices.Clone(fake.objects), func(object stored) bool {
		isHere := namespace == tenon.AllNamespaces || object.ref.Namespace == "" || object.ref.Namespace == namespace
		return !isHere || object.ref.APIVersion != apiVersion || object.ref.Kind != kind
	})
	slices.SortFunc(found, func(one, other stored) int {
		return cmp.Or(cmp.Compare(one.ref.Namespace, other.ref.Namespace), cmp.Compare(one.ref.Name, other.ref.Name))
	})
	return found
}

func (fake *fakeHost) Get(target host.Ref) ([]byte, bool) {
	fake.noteRead("get", tenon.Ref(target).String())
	for _, object := range slices.Backward(fake.visible(target.APIVersion, target.Kind, target.Namespace)) {
		if object.ref.Name == target.Name {
			return object.text, true
		}
	}
	return nil, false
}

func (fake *fakeHost) List(apiVersion, kind, namespace, selector string) (texts [][]byte) {
	fake.noteRead("list", kind, namespace, selector)
	for _, object := range fake.visible(apiVersion, kind, namespace) {
		if matches(selector, object.labels) {
			texts = append(texts, object.text)
		}
	}
	return texts
}

func (fake *fakeHost) Serves(apiVersion, kind string) bool {
	fake.noteRead("serves", kind)
	return !slices.Contains(fake.inputs.Unserved, tenon.Kind{APIVersion: apiVersion, Kind: kind})
}

func (fake *fakeHost) Apply(object, options string) {
	chosen := slices.Sorted(maps.Keys(decode[map[tenon.ApplyOption]bool](fake.t, []byte(options))))
	target := decode[tenon.Object](fake.t, []byte(object)).Ref()
	fake.add(Entry{"apply", target, decode[tenon.Map](fake.t, []byte(object)), chosen})
}

func (fake *fakeHost) Patch(target host.Ref, fields string) {
	fake.add(Entry{Action: "patch", Target: tenon.Ref(target), Body: decode[tenon.Map](fake.t, []byte(fields))})
}

func (fake *fakeHost) Keep(target host.Ref) {
	fake.add(Entry{Action: "keep", Target: tenon.Ref(target)})
}
func (fake *fakeHost) Delete(target host.Ref) {
	fake.add(Entry{Action: "delete", Target: tenon.Ref(target)})
}
func (fake *fakeHost) OwnedBy(owner host.Ref) {
	fake.add(Entry{Action: "owned-by", Target: tenon.Ref(owner)})
}
func (fake *fakeHost) Barrier() { fake.add(Entry{Action: "barrier"}) }

func (fake *fakeHost) SetStatus(status string) {
	fake.note(func(run *Run) { run.Status = decode[tenon.Map](fake.t, []byte(status)) })
}

func (fake *fakeHost) SetCondition(conditionType, status string, cause host.Cause) {
	condition := Condition{tenon.ConditionStatus(status), cause.Reason, cause.Message}
	fake.note(func(run *Run) { run.Conditions[conditionType] = condition })
}

func (fake *fakeHost) EmitEvent(isWarning bool, cause host.Cause) {
	event := Event{"Normal", cause.Reason, cause.Message}
	if isWarning {
		event.Type = "Warning"
	}
	fake.note(func(run *Run) { run.Events = append(run.Events, event) })
}

func (fake *fakeHost) RequeueAfter(seconds uint32) {
	delay := time.Duration(seconds) * time.Second
	fake.note(func(run *Run) {
		if run.RequeueAfter == nil || delay < *run.RequeueAfter {
			run.RequeueAfter = &delay
		}
	})
}

func (fake *fakeHost) Read(request host.Request, options string) host.Response {
	line := request.Method + " " + request.URL
	fake.noteRead(request.Endpoint, line)
	withoutQuery, _, _ := strings.Cut(line, "?")
	for _, wanted := range []string{line, withoutQuery} {
		for _, reply := range fake.inputs.Replies {
			if reply.Endpoint == request.Endpoint && reply.Request == wanted {
				return fake.response(reply, decode[struct{ Accept []int }](fake.t, []byte(options)).Accept)
			}
		}
	}
	panic(fmt.Sprintf("the endpoint %s has no reply to %q: add one to Inputs.Replies", request.Endpoint, line))
}

func (fake *fakeHost) response(reply Reply, accepted []int) host.Response {
	response := host.Response{Status: cmp.Or(reply.Status, 200)}
	isOutage := response.Status >= 500 || slices.Contains([]int{401, 403, 429}, response.Status)
	if isOutage && !slices.Contains(accepted, response.Status) {
		panic(fmt.Sprintf("the host ends a call whose read gets a %d: test that in a YAML case", response.Status))
	}
	for name, value := range reply.Headers {
		response.Headers = append(response.Headers, host.Header{strings.ToLower(name), value})
	}
	var isRaw bool
	if response.Body, isRaw = reply.Body.([]byte); !isRaw && reply.Body != nil {
		response.Body = encode(fake.t, reply.Body)
	}
	return response
}

func (fake *fakeHost) Send(request host.Request, options string) {
	sent := Sent{request.Endpoint, request.Method + " " + request.URL, map[string]string{}, string(request.Body), tenon.Ref{}}
	for _, header := range request.Headers {
		sent.Headers[strings.ToLower(header[0])] = header[1]
	}
	if receipt := decode[struct{ Receipt *tenon.Metadata }](fake.t, []byte(options)).Receipt; receipt != nil {
		sent.Receipt = tenon.SecretKind.Named(receipt.Name).In(receipt.Namespace)
	}
	fake.note(func(run *Run) { run.Sends = append(run.Sends, sent) })
	fake.add(Entry{Action: "send", Target: sent.Receipt})
}

func (fake *fakeHost) Now() time.Time {
	if fake.inputs.Now.IsZero() {
		return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	return fake.inputs.Now
}

func (fake *fakeHost) FillRandom(buffer []byte) {
	fake.mutex.Lock()
	defer fake.mutex.Unlock()
	fake.random.Read(buffer)
}
